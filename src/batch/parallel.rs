//! Probing and building on rayon's threads.
//!
//! A build sorts each round of keys by partition of the table, and assigns each partition to one
//! thread. The sizes of rounds and partitions depend only on the table, so the table's bytes do not
//! depend on the thread count.

use rayon::prelude::*;

use super::{
    insert::{Inserter, insert_column},
    partition::{MAX_PARTITIONS, PartitionBounds, partition_digests},
    remove::undo_inserts,
};
use crate::{
    Backend, Error, Key,
    error::try_with_capacity,
    geometry::Geometry,
    table::{CopyPolicy, Memory, TableMut},
};

/// The number of keys that one task probes or sorts.
const TASK_LEN: usize = 1 << 15;
/// A shorter probe takes less time than waking the other threads.
const MIN_PARALLEL_PROBE_LEN: usize = 4 * TASK_LEN;
/// A shorter build runs on one thread.
const MIN_PARALLEL_BUILD_LEN: usize = 16 * TASK_LEN;

/// Calls `probe` with chunks of `keys` and the corresponding chunks of `words`.
pub(crate) fn probe_keys<K: Sync>(
    keys: &[K],
    words: &mut [u64],
    probe: impl Fn(&[K], &mut [u64]) + Sync,
) {
    if keys.len() < MIN_PARALLEL_PROBE_LEN {
        return probe(keys, words);
    }
    let chunks = keys.par_chunks(TASK_LEN).zip(words.par_chunks_mut(TASK_LEN / 64));
    chunks.for_each(|(keys, words)| probe(keys, words));
}

/// Has the contract of [`insert_column`].
pub(crate) fn insert_keys<K: Key + Sync>(table: &mut TableMut, keys: &[K]) -> Result<(), Error> {
    let mut inserted_count = 0;
    // A partition cannot see how much of a memory limit the other partitions have used.
    let has_memory_limit =
        matches!(table.copy_policy, CopyPolicy::Count { max_metadata_bytes: ..usize::MAX });
    if table.geometry.segment_count() > 1
        && !has_memory_limit
        && count_insertable(table, keys) >= MIN_PARALLEL_BUILD_LEN
    {
        // Running the loop inside the pool keeps its threads awake, and on the same partitions.
        inserted_count = rayon::scope(|_| insert_rounds(table, keys))?;
    }
    insert_column(table, &keys, inserted_count..keys.len())
}

/// The number of leading `keys` that cannot exceed the table's capacity.
fn count_insertable<K>(table: &TableMut, keys: &[K]) -> usize {
    keys.len().min(table.capacity - table.counters.entry_count)
}

/// Inserts rounds of leading keys while at least [`TASK_LEN`] remain, and returns their number.
fn insert_rounds<K: Key + Sync>(table: &mut TableMut, keys: &[K]) -> Result<usize, Error> {
    let (geometry, backend) = (table.geometry, table.backend);
    let partition_count = geometry.segment_count().min(MAX_PARTITIONS);
    // The sorted keys of a round take a quarter of the table's memory, from 2 to 16 MiB.
    let round_len = (table.geometry.table_bytes() / 32 / TASK_LEN).clamp(8, 64) * TASK_LEN;
    // The second half is for digests. It is never accessed if the keys are their own digests.
    let mut buffers = Memory::zeroed(2 * round_len * size_of::<u64>())?;
    let (sorted, digests) = bytemuck::cast_slice_mut(&mut buffers).split_at_mut(round_len);

    let mut bounds = try_with_capacity(round_len / TASK_LEN)?;
    let mut inserted_count = 0;
    while let len @ TASK_LEN.. = count_insertable(table, &keys[inserted_count..]).min(round_len) {
        keys[inserted_count..inserted_count + len]
            .par_chunks(TASK_LEN)
            .zip(digests.par_chunks_mut(TASK_LEN).zip(sorted.par_chunks_mut(TASK_LEN)))
            .map(|(keys, (digests, sorted))| {
                sort_keys(geometry, backend, partition_count, keys, digests, sorted)
            })
            .collect_into_vec(&mut bounds);
        let chunks = || sorted.chunks(TASK_LEN).zip(&bounds);
        let get_slices = |partition_index| {
            chunks().map(move |(chunk, bounds)| &chunk[bounds.get_range(partition_index)])
        };
        insert_round(table, partition_count, get_slices)
            .map_err(|error| error.map_position(|_| inserted_count))?;
        inserted_count += len;
    }
    Ok(inserted_count)
}

fn sort_keys<K: Key>(
    geometry: &Geometry,
    backend: Backend,
    partition_count: usize,
    keys: &[K],
    digests: &mut [u64],
    sorted: &mut [u64],
) -> PartitionBounds {
    let digests = K::as_digests(keys).unwrap_or_else(|| {
        K::digest_all(keys, &mut digests[..keys.len()], backend);
        &digests[..keys.len()]
    });
    partition_digests(
        (geometry, backend),
        partition_count,
        digests,
        &mut [0; TASK_LEN],
        |source_index, target_index| sorted[target_index] = digests[source_index],
    )
}

/// Inserts the digests that `get_slices` yields for every partition, or none if an allocation
/// fails.
fn insert_round<'d, R: Iterator<Item = &'d [u64]>>(
    table: &mut TableMut,
    partition_count: usize,
    get_slices: impl Fn(usize) -> R + Sync,
) -> Result<(), Error> {
    let results = for_each_partition(table, partition_count, |partition_index, table| {
        let (mut inserter, mut inserted_count) =
            (Inserter::new(table, MIN_PARALLEL_BUILD_LEN / partition_count), 0);
        let result = get_slices(partition_index).try_for_each(|slice| {
            let result = inserter.insert_digests(slice);
            inserted_count += result
                .as_ref()
                .map_or_else(|error| error.position().unwrap_or(0), |()| slice.len());
            result
        });
        result.and(inserter.flush()).inspect_err(|_| {
            for slice in get_slices(partition_index) {
                let slice = &slice[..slice.len().min(inserted_count)];
                inserted_count -= slice.len();
                inserter.undo_digests(slice);
            }
        })
    });
    let has_succeeded = results.each_ref().map(Result::is_ok);
    results.into_iter().collect::<Result<(), _>>().inspect_err(|_| {
        _ = for_each_partition(table, partition_count, |partition_index, table| {
            if has_succeeded[partition_index] {
                get_slices(partition_index).for_each(|slice| undo_inserts(table, slice));
            }
            Ok(())
        });
    })
}

fn for_each_partition(
    table: &mut TableMut,
    partition_count: usize,
    operation: impl Fn(usize, &mut TableMut) -> Result<(), Error> + Sync,
) -> [Result<(), Error>; MAX_PARTITIONS] {
    let (geometry, before) = (&table.geometry.get_partition(partition_count), *table.counters);
    let TableMut { backend, capacity, copy_policy, .. } = *table;
    let (mut results, mut partition_counters) =
        ([const { Ok(()) }; MAX_PARTITIONS], [before; MAX_PARTITIONS]);
    let buckets = table.buckets.par_chunks_mut(geometry.table_bytes());
    let storage = buckets.zip(table.metadata.par_chunks_mut(geometry.segment_count()));
    let outputs = results.par_iter_mut().zip(&mut partition_counters);
    storage.zip(outputs).enumerate().for_each(
        |(partition_index, ((buckets, metadata), (result, counters)))| {
            let mut table =
                TableMut { geometry, backend, buckets, metadata, counters, capacity, copy_policy };
            *result = operation(partition_index, &mut table);
        },
    );
    partition_counters.into_iter().for_each(|after| table.counters.add_difference(before, after));
    results
}
