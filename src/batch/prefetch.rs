//! Prefetching of the table's buckets and of the next keys.

use std::hint::cold_path;

use super::location_array::GROUP_LEN;
use crate::{
    Column,
    cache::{CACHE_LINE, get_l2_bytes, prefetch},
    geometry::{BucketShape, Geometry},
};

/// How many keys ahead of the hash a slice of digests is prefetched.
const DIGEST_PREFETCH_DISTANCE: usize = 256;

/// Prefetches the buckets of a table, if it is large enough to benefit.
#[derive(Clone, Copy)]
pub(super) struct Prefetcher(Option<*const u8>);

impl Prefetcher {
    pub const NONE: Self = Self(None);

    #[inline(always)]
    pub fn new(geometry: &Geometry, table: &[u8]) -> Self {
        // A smaller table stays in L2 with the keys, where a prefetch costs more time than it
        // saves.
        Self((geometry.whole_table_bytes() >= get_l2_bytes() / 4 * 3).then_some(table.as_ptr()))
    }

    #[inline(always)]
    pub fn is_enabled(self) -> bool {
        self.0.is_some()
    }

    #[inline(always)]
    pub fn prefetch_buckets<S: BucketShape>(self, buckets: &[u32]) {
        let Some(table) = self.0 else { return };
        for &bucket in buckets {
            let start = table.wrapping_add(bucket as usize * S::BYTES);
            prefetch(start);
            if S::LOAD_BYTES > S::BYTES {
                // The load of such a bucket may reach into the next cache line.
                prefetch(start.wrapping_add(S::LOAD_BYTES - 1));
            }
        }
    }
}

/// A slice of digests, and the address of the keys to prefetch while it is processed.
#[derive(Clone, Copy)]
pub(crate) struct DigestSlice<'a> {
    pub digests: &'a [u64],
    upcoming: *const u8,
    bytes_per_group: usize,
}

impl<'a> DigestSlice<'a> {
    /// For digests that are the keys themselves. They are prefetched [`DIGEST_PREFETCH_DISTANCE`]
    /// keys ahead.
    #[inline]
    pub fn new(digests: &'a [u64]) -> Self {
        let upcoming = digests.as_ptr().wrapping_add(DIGEST_PREFETCH_DISTANCE).cast();
        Self { digests, upcoming, bytes_per_group: GROUP_LEN * size_of::<u64>() }
    }

    /// The digests of the rows of `keys` from `start` on.
    #[inline]
    pub fn from_column(keys: &dyn Column, start: usize, digests: &'a [u64]) -> Self {
        let memory = keys.memory(start..start + digests.len());
        if memory.start.is_null() || memory.start == digests.as_ptr().cast() {
            return Self::new(digests);
        }
        let bytes_per_group =
            memory.end.addr().wrapping_sub(memory.start.addr()) / digests.len().div_ceil(GROUP_LEN);
        // The hardware prefetcher covers the remaining bytes of long keys.
        Self {
            digests,
            upcoming: memory.end,
            bytes_per_group: bytes_per_group.min(16 * CACHE_LINE),
        }
    }

    /// Splits the slice into chunks of `len` digests. `len` is a multiple of [`GROUP_LEN`].
    pub fn chunks(self, len: usize) -> impl Iterator<Item = Self> {
        self.digests.chunks(len).enumerate().map(move |(index, digests)| {
            let upcoming =
                self.upcoming.wrapping_add(index * len / GROUP_LEN * self.bytes_per_group);
            Self { digests, upcoming, ..self }
        })
    }

    /// Prefetches the memory of the next `STEP` upcoming keys.
    #[inline(always)]
    pub(super) fn prefetch_upcoming_keys<const STEP: usize>(&mut self) {
        let (bytes, common_bytes) =
            (self.bytes_per_group * STEP / GROUP_LEN, STEP * size_of::<u64>());
        for offset in (0..common_bytes).step_by(CACHE_LINE) {
            prefetch(self.upcoming.wrapping_add(offset));
        }
        let mut offset = common_bytes;
        while offset < bytes {
            cold_path();
            prefetch(self.upcoming.wrapping_add(offset));
            offset += CACHE_LINE;
        }
        self.upcoming = self.upcoming.wrapping_add(bytes);
    }
}
