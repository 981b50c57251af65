//! The inner loop of a batch insert: push entries into buckets, and queue those that they evict.
#![allow(unsafe_code)]

use std::{hint::cold_path, ops::Range};

use super::{
    location_array::{GROUP_LEN, LocationArray},
    pipeline::KeyGroup,
};
use crate::{
    geometry::BucketShape,
    kernel::{Kernel, inline_closure},
    table::Bucket,
};

pub(super) const QUEUE_CAPACITY: usize = 64;
/// The number of entries per iteration. LLVM does not unroll a loop that has a branch.
const UNROLL_FACTOR: usize = 4;

/// Evicted entries. `first` is the bucket from which each was evicted.
pub(super) struct EvictedEntries {
    pub locations: LocationArray<QUEUE_CAPACITY>,
    pub len: usize,
}

impl EvictedEntries {
    /// [`push_entries`](Self::push_entries) for a group of new entries.
    #[inline(always)]
    pub fn push_group<K: Kernel, S: BucketShape>(
        &mut self,
        k: K,
        buckets: &mut [u8],
        group: &KeyGroup,
    ) -> u64 {
        // Inside the pipeline's function, the loop would keep most of its variables on the stack.
        k.call_with_features(
            #[inline(always)]
            move |k| {
                let group = *group;
                let prefetch = inline_closure(
                    #[inline(always)]
                    |key_indexes| group.prefetch_upcoming::<S>(key_indexes),
                );
                // A constant length removes most bounds checks and loop overhead.
                match group.len {
                    GROUP_LEN => self.push_entries::<K, S, false, GROUP_LEN>(
                        k,
                        buckets,
                        group.locations,
                        GROUP_LEN,
                        prefetch,
                    ),
                    len => self.push_entries::<K, S, false, GROUP_LEN>(
                        k,
                        buckets,
                        group.locations,
                        len,
                        prefetch,
                    ),
                }
            },
        )
    }

    /// Pushes each of `len` entries into a bucket, and queues the entries that this evicts. Returns
    /// a mask of the duplicates: entries that were skipped because their buckets contain them.
    ///
    /// A new entry goes to its less loaded bucket, and with `IS_EVICTED` to its first. `prefetch`
    /// is called before each full iteration of [`UNROLL_FACTOR`] entries, with their indexes.
    #[inline(always)]
    pub fn push_entries<K: Kernel, S: BucketShape, const IS_EVICTED: bool, const N: usize>(
        &mut self,
        k: K,
        buckets: &mut [u8],
        entries: &LocationArray<N>,
        len: usize,
        prefetch: impl Fn(Range<usize>),
    ) -> u64 {
        assert!(len <= N && self.len <= QUEUE_CAPACITY && len <= QUEUE_CAPACITY - self.len);
        entries.assert_in_bounds::<K, S>(k, len, buckets);
        let (mut queue_len, mut duplicate_mask) = (self.len, 0);
        let mut push_entry = inline_closure(
            #[inline(always)]
            |key_index: usize| {
                let location = entries.get(key_index);
                // SAFETY: both buckets of each of `len` entries were asserted to be in bounds.
                let pair = unsafe {
                    [
                        Bucket::<S>::read_unchecked(buckets, location.first),
                        Bucket::read_unchecked(buckets, location.second),
                    ]
                };
                if k.contains_fingerprint(pair, location.fingerprint) {
                    cold_path();
                    duplicate_mask |= 1 << key_index;
                    return;
                }
                let (index, bucket) = if IS_EVICTED {
                    (location.first, pair[0])
                } else {
                    location.select_least_loaded(pair)
                };
                let (bucket, evicted) = bucket.push(location.fingerprint);
                let queue = &mut self.locations.0;
                // SAFETY: `index` is one of those two buckets. Each entry increments `queue_len` at
                // most once, and the queue was asserted to have capacity for all of them.
                unsafe {
                    bucket.write_unchecked(buckets, index);
                    // Written unconditionally and kept only after an eviction, to avoid a branch.
                    *queue.segment.get_unchecked_mut(queue_len) = location.segment;
                    *queue.first.get_unchecked_mut(queue_len) = index;
                    *queue.fingerprint.get_unchecked_mut(queue_len) = evicted;
                }
                queue_len += usize::from(evicted != 0);
            },
        );
        for start in (0..len / UNROLL_FACTOR).map(|iteration| iteration * UNROLL_FACTOR) {
            prefetch(start..start + UNROLL_FACTOR);
            push_entry(start);
            push_entry(start + 1);
            push_entry(start + 2);
            push_entry(start + 3);
        }
        for key_index in len - len % UNROLL_FACTOR..len {
            push_entry(key_index);
        }
        self.len = queue_len;
        duplicate_mask
    }
}
