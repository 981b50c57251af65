//! A table that threads share. Each shard is a range of segments with its own lock.
//!
//! The buckets stay contiguous, so that a reader that holds every lock can run the ordinary
//! pipeline over them. A thread that holds several locks acquired them in ascending order, and a
//! thread that holds one waits for no other, so there is no deadlock.
#![allow(unsafe_code)]

use std::{array, ops::Range, slice};

use crossbeam_utils::CachePadded;

use super::{
    CopyPolicy, SegmentMetadata, Table, TableCounters, TableMut, TableRef, TableSettings,
    sync::{AtomicUsize, Lock, Ordering::Relaxed},
};
use crate::{Backend, geometry::Geometry};

/// A model check uses two shards, because each lock adds to its run time.
const MAX_SHARDS: usize = if cfg!(cuckoo_loom) { 2 } else { 16 };

pub(crate) struct Shards {
    /// Owns the storage. Its buckets and metadata are accessed only through the two pointers, and
    /// its counters are stale.
    table: Table,
    buckets: *mut u8,
    metadata: *mut SegmentMetadata,
    /// The geometry of one shard.
    shard_geometry: Geometry,
    shard_count: usize,
    /// Lock `i` guards the buckets and metadata of shard `i`. Inline, so that `new` cannot fail.
    locks: [CachePadded<Lock>; MAX_SHARDS],
    counters: SharedCounters,
}

// SAFETY: the pointers are into storage that `table` owns, which is `Send`.
unsafe impl Send for Shards {}
// SAFETY: `&Shards` accesses that storage only under the locks, and `SegmentMetadata` is `Send` and
// `Sync`.
unsafe impl Sync for Shards {}

/// Each change is added while its shard is still locked. So the holder of a lock reads totals that
/// include every change to that shard, and the lock provides the memory ordering.
struct SharedCounters {
    entry_count: AtomicUsize,
    extra_copy_count: AtomicUsize,
    metadata_bytes: AtomicUsize,
    /// On its own cache line, because every probe reads it and it rarely changes.
    overflow_count: CachePadded<AtomicUsize>,
}

/// A writer's copy of the counters. Dropping it publishes the changes, also on a panic.
struct CounterGuard<'a> {
    shared: &'a SharedCounters,
    before: TableCounters,
    current: TableCounters,
}

impl Drop for CounterGuard<'_> {
    #[inline]
    fn drop(&mut self) {
        let Self { shared, before, current } = *self;
        for (total, before, current) in [
            (&shared.entry_count, before.entry_count, current.entry_count),
            (&shared.extra_copy_count, before.extra_copy_count, current.extra_copy_count),
            (&shared.metadata_bytes, before.metadata_bytes, current.metadata_bytes),
            (&*shared.overflow_count, before.overflow_count, current.overflow_count),
        ] {
            if current != before {
                total.fetch_add(current.wrapping_sub(before), Relaxed);
            }
        }
    }
}

impl Shards {
    pub fn new(mut table: Table) -> Self {
        let (geometry, counters) = (table.settings.geometry, table.counters);
        assert!(table.buckets.len() == geometry.table_bytes());
        assert!(table.metadata.len() == geometry.segment_count());
        let shard_count = geometry.segment_count().min(MAX_SHARDS);
        Self {
            buckets: table.buckets.base_ptr(),
            metadata: table.metadata.as_mut_ptr(),
            table,
            shard_geometry: geometry.get_partition(shard_count),
            shard_count,
            locks: array::from_fn(|_| CachePadded::new(Lock::new())),
            counters: SharedCounters {
                entry_count: AtomicUsize::new(counters.entry_count),
                extra_copy_count: AtomicUsize::new(counters.extra_copy_count),
                metadata_bytes: AtomicUsize::new(counters.metadata_bytes),
                overflow_count: CachePadded::new(AtomicUsize::new(counters.overflow_count)),
            },
        }
    }

    pub fn into_table(self) -> Table {
        Table { counters: self.counters(), ..self.table }
    }

    #[inline]
    pub fn settings(&self) -> &TableSettings {
        &self.table.settings
    }

    pub fn backend_and_tag_mut(&mut self) -> (&mut Backend, &mut Vec<u8>) {
        self.table.backend_and_tag_mut()
    }

    #[inline]
    pub fn shard_count(&self) -> usize {
        self.shard_count
    }

    #[inline]
    pub fn get_shard_index(&self, segment: usize) -> usize {
        segment >> self.shard_geometry.segment_count().ilog2()
    }

    /// Exact while no writer is active.
    #[inline]
    pub fn counters(&self) -> TableCounters {
        TableCounters {
            entry_count: self.counters.entry_count.load(Relaxed),
            extra_copy_count: self.counters.extra_copy_count.load(Relaxed),
            metadata_bytes: self.counters.metadata_bytes.load(Relaxed),
            overflow_count: self.counters.overflow_count.load(Relaxed),
        }
    }

    /// Calls `body` with `shard` under its read lock. Only `overflow_count` is set in the view's
    /// counters, because a probe reads no other.
    #[inline]
    pub fn with_shard<R>(&self, shard: usize, body: impl FnOnce(TableRef) -> R) -> R {
        let _guard = self.locks[..self.shard_count][shard].read();
        let counters = TableCounters {
            overflow_count: self.counters.overflow_count.load(Relaxed),
            ..TableCounters::default()
        };
        // SAFETY: the shard's lock is held until `body` returns.
        body(unsafe { self.make_view(shard..shard + 1, &counters) })
    }

    pub fn with_all_shards<R>(&self, body: impl FnOnce(TableRef) -> R) -> R {
        let _guards: [_; MAX_SHARDS] =
            array::from_fn(|index| (index < self.shard_count).then(|| self.locks[index].read()));
        let counters = self.counters();
        // SAFETY: every lock is held until `body` returns.
        body(unsafe { self.make_view(0..self.shard_count(), &counters) })
    }

    #[inline]
    pub fn with_shard_mut<R>(&self, shard: usize, body: impl FnOnce(&mut TableMut) -> R) -> R {
        let _guard = self.locks[..self.shard_count][shard].write();
        // SAFETY: the shard's lock is held for writing until `body` returns.
        unsafe { self.with_view_mut(shard..shard + 1, body) }
    }

    /// [`with_shard_mut`](Self::with_shard_mut) for a caller that does not hold `batch_lock`: see
    /// [`Lock::write_with_outer_lock`].
    #[inline]
    pub fn with_shard_mut_under<R>(
        &self,
        batch_lock: &Lock,
        shard: usize,
        body: impl FnOnce(&mut TableMut) -> R,
    ) -> R {
        let _guard = self.locks[..self.shard_count][shard].write_with_outer_lock(batch_lock);
        // SAFETY: the shard's lock is held for writing until `body` returns.
        unsafe { self.with_view_mut(shard..shard + 1, body) }
    }

    pub fn with_all_shards_mut<R>(&self, body: impl FnOnce(&mut TableMut) -> R) -> R {
        let _guards: [_; MAX_SHARDS] =
            array::from_fn(|index| (index < self.shard_count).then(|| self.locks[index].write()));
        // SAFETY: every lock is held for writing until `body` returns.
        unsafe { self.with_view_mut(0..self.shard_count(), body) }
    }

    /// The geometry of `shards`, which is one shard or all, and the start of their storage.
    #[inline]
    fn get_storage(&self, shards: Range<usize>) -> (&Geometry, *mut u8, *mut SegmentMetadata) {
        let geometry =
            if shards.len() == 1 { &self.shard_geometry } else { &self.settings().geometry };
        let buckets = self.buckets.wrapping_add(shards.start * self.shard_geometry.table_bytes());
        (
            geometry,
            buckets,
            self.metadata.wrapping_add(shards.start * self.shard_geometry.segment_count()),
        )
    }

    /// # Safety
    /// `shards` is one shard or all, and the caller holds their locks for the lifetime of the view.
    #[inline]
    unsafe fn make_view<'a>(
        &'a self,
        shards: Range<usize>,
        counters: &'a TableCounters,
    ) -> TableRef<'a> {
        let (geometry, buckets, metadata) = self.get_storage(shards);
        // SAFETY: `new` checked that the storage consists of equal shards, and the locks exclude
        // writers.
        let (buckets, metadata) = unsafe {
            let buckets = slice::from_raw_parts(buckets, geometry.table_bytes());
            (buckets, slice::from_raw_parts(metadata, geometry.segment_count()))
        };
        TableRef { geometry, backend: self.settings().backend, buckets, metadata, counters }
    }

    /// # Safety
    /// `shards` is one shard or all, and the caller holds their write locks.
    #[inline]
    unsafe fn with_view_mut<R>(
        &self,
        shards: Range<usize>,
        body: impl FnOnce(&mut TableMut) -> R,
    ) -> R {
        let (geometry, buckets, metadata) = self.get_storage(shards);
        // SAFETY: `new` checked that the storage consists of equal shards, and the locks exclude
        // all other access.
        let (buckets, metadata) = unsafe {
            let buckets = slice::from_raw_parts_mut(buckets, geometry.table_bytes());
            (buckets, slice::from_raw_parts_mut(metadata, geometry.segment_count()))
        };
        let (before, TableSettings { backend, capacity, .. }) = (self.counters(), self.settings());
        let mut guard = CounterGuard { shared: &self.counters, before, current: before };
        body(&mut TableMut {
            geometry,
            backend: *backend,
            buckets,
            metadata,
            counters: &mut guard.current,
            capacity: *capacity,
            copy_policy: CopyPolicy::Count { max_metadata_bytes: usize::MAX },
        })
    }
}
