//! Storing one entry, by evicting entries from full buckets to their alternate buckets.

use super::{locate::BucketLocation, probe::contains_entry};
use crate::{
    cache::prefetch,
    error::AllocationError,
    geometry::BucketShape,
    key::split_mix,
    table::{Bucket, TableMut},
};

/// Far above the length of any terminating eviction chain, at the load factors of a sized table.
pub(super) const MAX_EVICTIONS: usize = 2000;

/// One copy of an entry that is neither stored in the table nor included in its counters.
#[derive(Clone, Copy)]
pub(super) struct PendingEntry {
    pub location: BucketLocation,
    pub cause: AllocationError,
}

/// Stores the entry at `location` in its first bucket, and reinserts each entry that this evicts.
///
/// Each step reads the alternate buckets of all entries in the bucket, so that their cache misses
/// overlap, and evicts an entry whose alternate has a free slot, or else the oldest. The entry in
/// an error may be any entry of the eviction chain.
#[inline]
pub(super) fn insert_with_eviction<S: BucketShape>(
    table: &mut TableMut,
    mut location: BucketLocation,
) -> Result<(), PendingEntry> {
    let (geometry, buckets) = (table.geometry, &mut *table.buckets);
    for _ in 0..MAX_EVICTIONS {
        let bucket = Bucket::<S>::read(buckets, location.first);
        if !bucket.is_full() {
            bucket.push(location.fingerprint).0.write(buckets, location.first);
            return Ok(());
        }
        let locate_alternate = |slot| {
            BucketLocation::from_evicted::<S>(
                geometry,
                location.segment,
                location.first,
                bucket.get_slot(slot),
            )
        };
        let mut movable_mask = 1u32 << (S::SLOTS - 1);
        for slot in 0..S::SLOTS - 1 {
            movable_mask |=
                u32::from(!Bucket::<S>::read(buckets, locate_alternate(slot).first).is_full())
                    << slot;
        }
        prefetch(
            buckets.as_ptr().wrapping_add(locate_alternate(S::SLOTS - 1).first as usize * S::BYTES),
        );
        let slot = movable_mask.trailing_zeros();
        let (updated_bucket, _) = bucket.remove_slot(slot * S::BITS).push(location.fingerprint);
        updated_bucket.write(buckets, location.first);
        location = locate_alternate(slot);
    }
    // Only a crafted file stores an entry twice, and saving its table must still give a valid file.
    if contains_entry::<S>(table.view(), location) {
        return convert_to_copy(table, location);
    }
    table.add_overflow(location.segment, location.to_signature(geometry)).map_err(|cause| {
        table.counters.entry_count -= 1;
        PendingEntry { location, cause }
    })
}

/// Converts a duplicate entry to an extra copy. A key that is inserted again while its entry is in
/// the eviction queue is first counted as a new entry.
#[cold]
pub(super) fn convert_to_copy(
    table: &mut TableMut,
    location: BucketLocation,
) -> Result<(), PendingEntry> {
    table.counters.entry_count -= 1;
    let result = table.add_copies(location.segment, location.to_signature(table.geometry), 1);
    result.map_err(|cause| PendingEntry { location, cause })
}

/// Adds one copy of the entry at `location`, ignoring the table's capacity and memory limit.
pub(super) fn try_store_entry<S: BucketShape>(
    table: &mut TableMut,
    location: BucketLocation,
) -> Result<(), PendingEntry> {
    if contains_entry::<S>(table.view(), location) {
        let result = table.add_copies(location.segment, location.to_signature(table.geometry), 1);
        return result.map_err(|cause| PendingEntry { location, cause });
    }
    table.counters.entry_count += 1;
    insert_with_eviction::<S>(table, location)
}

/// Reinserts a copy that the table stored earlier, and that therefore needs no allocation.
///
/// The deterministic eviction order can cycle without reaching the free slot, so this falls back to
/// a random walk.
#[cold]
#[inline(never)]
pub(super) fn restore_entry<S: BucketShape>(table: &mut TableMut, mut location: BucketLocation) {
    let mut step = 0;
    while let Err(pending) = try_store_entry::<S>(table, location) {
        // Only a copy that the table never stored needs a new counter: one from a batch whose
        // column panicked or changed. Discarding it loses no earlier key.
        if contains_entry::<S>(table.view(), pending.location) {
            return;
        }
        step += 1;
        location = swap_with_stored_entry::<S>(table, pending.location, split_mix(step));
    }
}

/// Swaps the entry at `location` with one in its buckets or in the overflow list, selected by
/// `random`. Returns the location of the entry that is now outside the table.
fn swap_with_stored_entry<S: BucketShape>(
    table: &mut TableMut,
    location: BucketLocation,
    random: u64,
) -> BucketLocation {
    let (geometry, segment, random_index) =
        (table.geometry, location.segment, (random >> 32) as u32);
    let overflow = table.metadata[segment as usize].overflow();
    if random & 1 == 0 && !overflow.is_empty() {
        let stored_entry = overflow[random_index as usize % overflow.len()];
        table.remove_overflow(segment, stored_entry);
        let result = table.add_overflow(segment, location.to_signature(geometry));
        debug_assert!(
            result.is_ok(),
            "the overflow list of segment {segment} must retain its capacity"
        );
        return BucketLocation::from_signature::<S>(geometry, segment, stored_entry);
    }
    let index = if random & 2 == 0 { location.first } else { location.second };
    let (bucket, slot) = (Bucket::<S>::read(table.buckets, index), random_index % S::SLOTS);
    if !bucket.is_full() {
        return BucketLocation {
            first: index,
            second: location.first ^ location.second ^ index,
            ..location
        };
    }
    bucket.remove_slot(slot * S::BITS).push(location.fingerprint).0.write(table.buckets, index);
    BucketLocation::from_evicted::<S>(geometry, segment, index, bucket.get_slot(slot))
}
