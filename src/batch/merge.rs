//! Moving entries from one table to another without their keys, to merge or to grow.
//!
//! Both tables are traversed one segment at a time, so memory access is sequential.

use super::{
    insert::Inserter,
    locate::BucketLocation,
    location_array::{GROUP_LEN, LocationArray},
    pipeline::KeyGroup,
    probe::contains_entry,
};
use crate::{
    Error,
    error::try_with_capacity,
    geometry::{BucketShape, Geometry, with_shape},
    kernel::{Scalar, with_kernel},
    table::{Bucket, CopyPolicy, MAX_LEN, Signature, TableMut, TableRef},
};

/// The number of entries in the buckets of a table.
pub(crate) fn count_entries(table: TableRef) -> usize {
    let geometry = table.geometry;
    let segments = table.buckets.chunks(geometry.segment_bytes());
    with_shape!(geometry.shape(), S => segments.map(|segment| {
        table.backend.vectorise(#[inline(always)] || {
            let positions = 0..geometry.segment_buckets();
            let buckets = positions.map(|position| Bucket::<S>::read(segment, position));
            buckets.map(Bucket::count_occupied).sum::<u32>() as usize
        })
    }).sum())
}

/// Visits every entry of `source`, in chunks that each lie in one segment. An entry is passed as a
/// signature, but with either of its two positions.
fn for_each_entry_chunk(source: TableRef, visit: &mut dyn FnMut(u32, &[Signature])) {
    const CHUNK_LEN: usize = 1024;
    let geometry = source.geometry;
    let mut chunk = [Signature::new(0, 0); CHUNK_LEN + 8];
    let segments = source.buckets.chunks(geometry.segment_bytes()).zip(source.metadata);
    for (segment, (buckets, segment_metadata)) in (0..).zip(segments) {
        let mut len = 0;
        with_shape!(geometry.shape(), S => for position in 0..geometry.segment_buckets() {
            let bucket = Bucket::<S>::read(buckets, position);
            for fingerprint in (0..S::SLOTS).map(|slot| bucket.get_slot(slot)) {
                chunk[len] = Signature::new(position, fingerprint);
                len += usize::from(fingerprint != 0);
            }
            if len >= CHUNK_LEN {
                visit(segment, &chunk[..len]);
                len = 0;
            }
        });
        visit(segment, &chunk[..len]);
        visit(segment, segment_metadata.overflow());
    }
}

/// Visits each entry of `source` that has extra copies, with its location in `target`.
fn for_each_copy_count(
    source: TableRef,
    target: &Geometry,
    mut visit: impl FnMut(BucketLocation, u64),
) {
    let source_bits = source.geometry.shape().bits();
    for (segment, segment_metadata) in (0..).zip(source.metadata) {
        let copy_counts = segment_metadata.iter_copy_counts();
        with_shape!(target.shape(), S => for (entry, copies) in copy_counts {
            let location =
                BucketLocation::from_source_entry::<S>(target, segment, entry, source_bits);
            visit(location, copies);
        });
    }
}

/// Inserts every entry of `source`, with its copies. `table` must have capacity for them, and a
/// geometry that equals that of `source` or has doubled from it. An error is a failed allocation,
/// and leaves the keys of `table` unchanged.
pub(crate) fn insert_all_entries(table: &mut TableMut, source: TableRef) -> Result<(), Error> {
    let (geometry, backend) = (table.geometry, table.backend);
    let source_bits = source.geometry.shape().bits();
    (table.capacity, table.copy_policy) =
        (usize::MAX, CopyPolicy::Count { max_metadata_bytes: usize::MAX });

    let (mut inserter, mut locations) =
        (Inserter::new(table, source.counters.entry_count), LocationArray::ZERO);
    let (mut result, mut entry_count) = (Ok(()), 0);
    for_each_entry_chunk(source, &mut |segment, chunk| {
        if result.is_err() {
            return;
        }
        with_shape!(geometry.shape(), S => with_kernel!(backend, k => {
            for group in chunk.chunks(GROUP_LEN) {
                for (key_index, &entry) in group.iter().enumerate() {
                    let location = BucketLocation::from_source_entry::<S>(
                        geometry, segment, entry, source_bits,
                    );
                    locations.store_lanes(Scalar, key_index, location.into_lanes());
                }
                let group = KeyGroup::new(&locations, group.len());
                if let Err(error) = inserter.insert_group::<_, S>(k, &group) {
                    entry_count += error.position().unwrap_or(0);
                    result = Err(error.map_position(|_| 0));
                    break;
                }
                entry_count += group.len;
            }
        }));
    });
    let result = result.and(inserter.flush()).and_then(|()| add_all_copies(inserter.table, source));
    if result.is_err() {
        for_each_entry_chunk(source, &mut |segment, chunk| {
            let chunk = &chunk[..chunk.len().min(entry_count)];
            entry_count -= chunk.len();
            with_shape!(geometry.shape(), S => for &entry in chunk {
                let location =
                    BucketLocation::from_source_entry::<S>(geometry, segment, entry, source_bits);
                inserter.undo_entry::<S>(location);
            });
        });
    }
    result
}

/// Adds all the extra copies of `source`, or none.
fn add_all_copies(table: &mut TableMut, source: TableRef) -> Result<(), Error> {
    let (geometry, mut result, mut added_count) = (table.geometry, Ok(()), 0);
    for_each_copy_count(source, geometry, |location, copies| {
        if result.is_ok() {
            result = table.add_copies(location.segment, location.to_signature(geometry), copies);
            added_count += usize::from(result.is_ok());
        }
    });
    if result.is_err() {
        for_each_copy_count(source, geometry, |location, copies| {
            if added_count > 0 {
                added_count -= 1;
                table.remove_copies(location.segment, location.to_signature(geometry), copies);
            }
        });
    }
    Ok(result?)
}

/// [`insert_all_entries`], after checking the capacity and the memory limit. An error leaves
/// `table` unchanged.
pub(crate) fn merge_tables(table: &mut TableMut, source: TableRef) -> Result<(), Error> {
    if table.counters.len().checked_add(source.counters.len()).is_none_or(|len| len > MAX_LEN) {
        return Err(Error::Mismatch(format!(
            "their lengths are {} and {}, expected a sum of at most {MAX_LEN}",
            table.counters.len(),
            source.counters.len()
        )));
    }
    let (view, source_bits) = (table.view(), source.geometry.shape().bits());
    // For each segment, an upper bound on the number of entries that gain a copy counter.
    let mut new_counter_counts = try_with_capacity(view.metadata.len())?;
    new_counter_counts.resize(view.metadata.len(), 0);
    for_each_entry_chunk(source, &mut |segment, chunk| {
        with_shape!(view.geometry.shape(), S => for &entry in chunk {
            let location =
                BucketLocation::from_source_entry::<S>(view.geometry, segment, entry, source_bits);
            new_counter_counts[location.segment as usize] +=
                usize::from(contains_entry::<S>(view, location));
        });
    });
    let common_entry_count: usize = new_counter_counts.iter().sum();
    if table.counters.entry_count + source.counters.entry_count - common_entry_count
        > table.capacity
    {
        return Err(table.make_full_error());
    }
    for_each_copy_count(source, view.geometry, |location, _| {
        new_counter_counts[location.segment as usize] += 1
    });
    table.reserve_copies(&new_counter_counts)?;
    insert_all_entries(table, source)
}
