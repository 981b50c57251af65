//! The eviction queue of a batch insert.
//!
//! Evicted entries are reinserted in prefetched rounds, so that the cache misses of many eviction
//! chains overlap.

use super::{
    eviction::{MAX_EVICTIONS, convert_to_copy, insert_with_eviction},
    locate::BucketLocation,
    location_array::{GROUP_LEN, LocationArray},
    prefetch::Prefetcher,
    probe::contains_entry,
    push::{EvictedEntries, QUEUE_CAPACITY},
    recovery::PendingList,
};
use crate::{bitmap, geometry::BucketShape, kernel::Kernel, table::TableMut};

/// The queue length that starts a round. A shorter queue has capacity for one group's evictions.
const ROUND_THRESHOLD: usize = QUEUE_CAPACITY - GROUP_LEN;

/// The entries that a batch has counted but that are currently in no bucket.
pub(super) struct EvictionQueue {
    pub evicted: EvictedEntries,
    /// Double buffer: one round is prefetched while the other is inserted.
    rounds: [LocationArray<QUEUE_CAPACITY>; 2],
    ready_round: usize,
    ready_len: usize,
    /// Entries that could not be stored because an allocation failed. Once this is `Some`, no
    /// further group is queued.
    pub pending: Option<PendingList>,
}

impl EvictionQueue {
    #[inline(always)]
    pub fn new() -> Self {
        let evicted = EvictedEntries { locations: LocationArray::ZERO, len: 0 };
        Self {
            evicted,
            rounds: [LocationArray::ZERO; 2],
            ready_round: 0,
            ready_len: 0,
            pending: None,
        }
    }

    #[inline(always)]
    pub fn is_empty(&self) -> bool {
        self.evicted.len + self.ready_len == 0
    }

    /// Runs eviction rounds until the queue has capacity for another group or, with `drain_all`,
    /// until it is empty.
    #[inline(always)]
    pub fn drain_evictions<K: Kernel, S: BucketShape>(
        &mut self,
        k: K,
        table: &mut TableMut,
        drain_all: bool,
    ) {
        let needs_round = move |queue: &Self| {
            queue.evicted.len >= ROUND_THRESHOLD || drain_all && !queue.is_empty()
        };
        if !needs_round(self) {
            return;
        }
        k.call_with_features(
            #[inline(always)]
            move |k| {
                let mut round_count = 0;
                while needs_round(self) {
                    if round_count == MAX_EVICTIONS || table.counters.overflow_count > 0 {
                        return self.drain_sequentially::<S>(table);
                    }
                    self.run_eviction_round::<K, S>(k, table);
                    round_count += 1;
                }
            },
        );
    }

    #[inline(always)]
    fn run_eviction_round<K: Kernel, S: BucketShape>(&mut self, k: K, table: &mut TableMut) {
        let (geometry, evicted) = (*table.geometry, &self.evicted.locations.0);
        let (next_round, next_len) = (&mut self.rounds[self.ready_round ^ 1], self.evicted.len);
        for key_index in (0..next_len).step_by(K::LANES) {
            let segment = k.load32(&evicted.segment[key_index..]);
            let (source_bucket, fingerprint) =
                (&evicted.first[key_index..], &evicted.fingerprint[key_index..]);
            let (source_bucket, fingerprint) = (k.load32(source_bucket), k.load32(fingerprint));
            next_round.store_lanes(
                k,
                key_index,
                BucketLocation::from_evicted_lanes::<K, S>(
                    k,
                    &geometry,
                    segment,
                    source_bucket,
                    fingerprint,
                ),
            );
        }
        Prefetcher::new(&geometry, table.buckets)
            .prefetch_buckets::<S>(&next_round.0.first[..next_len]);

        self.evicted.len = 0;
        let ready = &self.rounds[self.ready_round];
        let duplicate_mask = self.evicted.push_entries::<K, S, true, QUEUE_CAPACITY>(
            k,
            table.buckets,
            ready,
            self.ready_len,
            drop,
        );
        for key_index in bitmap::iter_word_ones(duplicate_mask) {
            convert_queued_to_copy(table, ready.get(key_index), &mut self.pending);
        }
        (self.ready_round, self.ready_len) = (self.ready_round ^ 1, next_len);
    }

    /// Empties the queue one eviction chain at a time. A chain that finds no free slot ends in the
    /// overflow list.
    #[cold]
    pub fn drain_sequentially<S: BucketShape>(&mut self, table: &mut TableMut) {
        let geometry = table.geometry;
        let ready =
            (0..self.ready_len).map(|key_index| self.rounds[self.ready_round].get(key_index));
        let evicted = (0..self.evicted.len).map(|key_index| {
            let BucketLocation { segment, first, fingerprint, .. } =
                self.evicted.locations.get(key_index);
            BucketLocation::from_evicted::<S>(geometry, segment, first, fingerprint)
        });
        for location in ready.chain(evicted) {
            if contains_entry::<S>(table.view(), location) {
                convert_queued_to_copy(table, location, &mut self.pending);
            } else if let Err(entry) = insert_with_eviction::<S>(table, location) {
                PendingList::push(&mut self.pending, entry);
            }
        }
        (self.evicted.len, self.ready_len) = (0, 0);
    }
}

#[cold]
#[inline(never)]
fn convert_queued_to_copy(
    table: &mut TableMut,
    location: BucketLocation,
    pending: &mut Option<PendingList>,
) {
    if let Err(copy) = convert_to_copy(table, location) {
        PendingList::push(pending, copy);
    }
}
