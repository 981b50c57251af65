//! Sorting digests by their [partition](Geometry::get_partition) of the table.

use std::ops::Range;

use super::{
    pipeline::for_each_group,
    prefetch::{DigestSlice, Prefetcher},
};
use crate::{
    Backend,
    geometry::{Geometry, with_shape},
    kernel::with_kernel,
};

pub(crate) const MAX_PARTITIONS: usize = 64;

/// The end index of each partition in a sorted slice.
pub(crate) struct PartitionBounds([u32; MAX_PARTITIONS]);

impl PartitionBounds {
    pub fn get_range(&self, partition_index: usize) -> Range<usize> {
        partition_index.checked_sub(1).map_or(0, |previous| self.0[previous] as usize)
            ..self.0[partition_index] as usize
    }
}

/// A stable counting sort into `partition_count` partitions. It calls `move_digest(source_index,
/// target_index)` for each digest.
///
/// `scratch` is at least as long as `digests`.
#[inline]
pub(crate) fn partition_digests(
    (geometry, backend): (&Geometry, Backend),
    partition_count: usize,
    digests: &[u64],
    scratch: &mut [u8],
    mut move_digest: impl FnMut(usize, usize),
) -> PartitionBounds {
    let partition_indexes = &mut scratch[..digests.len()];
    compute_partition_indexes(
        geometry,
        backend,
        (geometry.segment_count() / partition_count).ilog2(),
        digests,
        partition_indexes,
    );

    let mut cursors = [0; MAX_PARTITIONS];
    for &partition_index in &*partition_indexes {
        cursors[usize::from(partition_index) % MAX_PARTITIONS] += 1;
    }
    let mut start = 0;
    for cursor in &mut cursors {
        start += std::mem::replace(cursor, start);
    }
    for (source_index, &partition_index) in partition_indexes.iter().enumerate() {
        let cursor = &mut cursors[usize::from(partition_index) % MAX_PARTITIONS];
        move_digest(source_index, *cursor as usize);
        *cursor += 1;
    }
    PartitionBounds(cursors)
}

fn compute_partition_indexes(
    geometry: &Geometry,
    backend: Backend,
    shift: u32,
    digests: &[u64],
    partition_indexes: &mut [u8],
) {
    let result = with_shape!(geometry.shape(), S => with_kernel!(backend, k => {
        for_each_group::<_, S>(
            k,
            geometry,
            Prefetcher::NONE,
            DigestSlice::new(digests),
            #[inline(always)]
            |start, group| {
                let indexes = group.locations.0.segment.map(|segment| (segment >> shift) as u8);
                match partition_indexes[start..].first_chunk_mut() {
                    Some(full_group) => *full_group = indexes,
                    None => partition_indexes[start..].copy_from_slice(&indexes[..group.len]),
                }
                Ok(())
            },
        )
    }));
    debug_assert!(result.is_ok());
}
