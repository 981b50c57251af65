//! Removes. An entry's extra copies are removed first, and the entry itself last.

use super::{
    eviction::{insert_with_eviction, restore_entry},
    locate::BucketLocation,
    location_array::GROUP_LEN,
    overflow::is_in_overflow,
    pipeline::{KeyGroup, for_each_group},
    prefetch::{DigestSlice, Prefetcher},
};
use crate::{
    Error,
    geometry::{BucketShape, with_shape},
    kernel::{Kernel, V128, with_kernel},
    table::{TableMut, call_out_of_line, inline_common_case},
};

/// Below this batch length, a scalar loop takes less time than the pipeline's startup.
const MIN_PIPELINE_LEN: usize = 24;

#[inline(always)]
pub(crate) fn remove_digest(table: &mut TableMut, digest: u64) -> bool {
    inline_common_case!(table, S => {
        remove_entry::<S>(table, BucketLocation::from_digest::<S>(table.geometry, digest))
    })
}

/// Removes one copy of the entry at `location`, and returns whether it was present.
#[inline(always)]
pub(super) fn remove_entry<S: BucketShape>(table: &mut TableMut, location: BucketLocation) -> bool {
    if table.metadata[location.segment as usize].may_have_copies(location.fingerprint)
        && table.remove_copies(location.segment, location.to_signature(table.geometry), 1)
    {
        return true;
    }
    if !remove_from_buckets::<_, S>(V128, table.buckets, location) {
        return remove_from_overflow(table, location);
    }
    table.counters.entry_count -= 1;
    if table.counters.overflow_count > 0 {
        reinsert_overflow_entry::<S>(table, location.segment);
    }
    true
}

/// Removes the keys of `group` in order. Stops at the first absent key, and returns its index.
#[inline(always)]
fn remove_group<K: Kernel, S: BucketShape>(
    k: K,
    table: &mut TableMut,
    group: &KeyGroup,
) -> Option<usize> {
    group.prefetch_upcoming::<S>(0..GROUP_LEN);
    let mut key_index = 0;
    loop {
        // Fast path: most removes change only a bucket.
        let (buckets, metadata, start) = (&mut *table.buckets, &*table.metadata, key_index);
        let has_overflow = table.counters.overflow_count > 0;
        while key_index < group.len.min(GROUP_LEN) {
            let location = group.locations.get(key_index);
            let segment_metadata = &metadata[location.segment as usize];
            if segment_metadata.may_have_copies(location.fingerprint)
                || has_overflow && !segment_metadata.overflow().is_empty()
                || !remove_from_buckets::<K, S>(k, buckets, location)
            {
                break;
            }
            key_index += 1;
        }
        table.counters.entry_count -= key_index - start;
        if key_index == group.len {
            return None;
        }
        let location = group.locations.get(key_index);
        if !call_out_of_line(|| remove_entry::<S>(table, location)) {
            return Some(key_index);
        }
        key_index += 1;
    }
}

#[inline(always)]
fn remove_from_buckets<K: Kernel, S: BucketShape>(
    k: K,
    buckets: &mut [u8],
    location: BucketLocation,
) -> bool {
    let pair = location.read_buckets::<S>(buckets);
    let Some(slot) = k.find_slot(pair, location.fingerprint) else { return false };
    let (index, bucket) = location.select_bucket(slot.in_first, pair);
    bucket.remove_slot(slot.bit).write(buckets, index);
    true
}

#[cold]
fn remove_from_overflow(table: &mut TableMut, location: BucketLocation) -> bool {
    let is_present = is_in_overflow(table.view(), location);
    if is_present {
        table.remove_overflow(location.segment, location.to_signature(table.geometry));
        table.counters.entry_count -= 1;
    }
    is_present
}

/// Reinserts one overflow entry of `segment` after a removal frees a slot.
#[cold]
fn reinsert_overflow_entry<S: BucketShape>(table: &mut TableMut, segment: u32) {
    let overflow = table.metadata[segment as usize].overflow();
    if !overflow.is_empty() {
        // Rotating the index keeps one entry that cannot be stored from starving the others.
        let signature = overflow[table.counters.entry_count % overflow.len()];
        table.remove_overflow(segment, signature);
        let location = BucketLocation::from_signature::<S>(table.geometry, segment, signature);
        if let Err(pending) = insert_with_eviction::<S>(table, location) {
            restore_entry::<S>(table, pending.location);
        }
    }
}

/// Removes `digests` in order, up to the first that is absent.
pub(crate) fn remove_digests(table: &mut TableMut, digests: &[u64]) -> Result<(), Error> {
    if digests.len() >= MIN_PIPELINE_LEN {
        return with_shape!(table.geometry.shape(), S => remove_with_shape::<S>(table, digests));
    }
    let absent_index = digests.iter().position(|&digest| !remove_digest(table, digest));
    absent_index.map_or(Ok(()), |position| Err(Error::Absent { position }))
}

fn remove_with_shape<S: BucketShape>(table: &mut TableMut, digests: &[u64]) -> Result<(), Error> {
    let (geometry, prefetcher) = (table.geometry, Prefetcher::new(table.geometry, table.buckets));
    with_kernel!(table.backend, k => {
        for_each_group::<_, S>(
            k,
            geometry,
            prefetcher,
            DigestSlice::new(digests),
            #[inline(always)]
            |_, group| {
                let absent_index = remove_group::<_, S>(k, table, group);
                absent_index.map_or(Ok(()), |position| Err(Error::Absent { position }))
            },
        )
    })
}

/// Removes `digests`, which the caller has inserted. It skips any that is absent.
#[cold]
pub(crate) fn undo_inserts(table: &mut TableMut, digests: &[u64]) {
    digests.iter().for_each(|&digest| _ = remove_digest(table, digest));
}
