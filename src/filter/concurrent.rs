//! The filter that threads share. `docs/design.md` explains its protocol.

use crossbeam_utils::CachePadded;

use super::{
    Builder, CuckooFilter, Filter, Fixed, MembershipMut, Merge,
    store::{
        CountingStore, LoadableStore, Store, check_equal_tags, check_mergeable,
        make_wrong_kind_error,
    },
};
use crate::{
    Backend, Column, Error, Key, Update,
    batch::{self, DigestSlice},
    bitmap,
    format::{CountPolicy, FilterKind},
    key::{CHUNK_LEN, check_cancelled, for_each_valid_chunk},
    table::{
        Shards, Table, TableCounters, TableMut, TableRef, TableSettings,
        sync::{AtomicUsize, Lock, Ordering::Relaxed},
    },
};

/// A [`CuckooFilter`] that supports inserts, removes and probes through `&self`.
///
/// A probe finds every key whose insert has returned and that is not removed, whatever other
/// threads are doing. The table has up to 16 shards, each with its own lock. It saves and loads
/// the same files as a `CuckooFilter`, and a save is a consistent [snapshot](Self::snapshot).
///
/// ```
/// use cuckoo_simd::ConcurrentFilter;
///
/// let filter = ConcurrentFilter::with_capacity(1000)?;
/// std::thread::scope(|scope| {
///     scope.spawn(|| filter.insert_batch(&[1, 2, 3]));
///     scope.spawn(|| filter.insert(&4));
/// });
/// assert_eq!(filter.count_batch(&[1, 2, 3, 4]), 4);
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
pub type ConcurrentFilter = Filter<Concurrent>;

/// The store of a [`ConcurrentFilter`].
///
/// ```
/// use cuckoo_simd::{CuckooFilter, Filter, store::Concurrent};
///
/// let filter: Filter<Concurrent> = CuckooFilter::try_from_iter([7])?.into();
/// assert!(filter.contains(&7));
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
pub struct Concurrent {
    shards: Shards,
    /// Held for reading by batch inserts that lock one shard at a time, so its writer never sees a
    /// partly inserted chunk. It is acquired before any shard's lock.
    batch_lock: CachePadded<Lock>,
    /// The number of such batch inserts in progress. Readers use it only as a hint.
    active_batch_count: CachePadded<AtomicUsize>,
    /// The entry count, plus the entries that writers have reserved capacity for and may still add.
    reserved_count: CachePadded<AtomicUsize>,
}

/// Below this batch length, sorting by shard costs more time than it saves.
const MIN_SORTED_BATCH_LEN: usize = 32;

impl ConcurrentFilter {
    /// A filter for `capacity` distinct keys, with at most 0.0125% false positives.
    ///
    /// # Errors
    /// As for [`Builder::build`].
    pub fn with_capacity(capacity: usize) -> Result<Self, Error> {
        Self::builder(capacity).build_concurrent()
    }

    /// Starts a filter with other settings than the defaults.
    pub fn builder(capacity: usize) -> Builder<Self> {
        Builder::with_capacity(capacity)
    }

    /// See [`CuckooFilter::try_from_iter`].
    ///
    /// # Errors
    /// The same.
    pub fn try_from_iter<K: Key>(keys: impl IntoIterator<Item = K>) -> Result<Self, Error> {
        CuckooFilter::try_from_iter(keys).map(Self::from)
    }

    /// [`CuckooFilter::try_extend`] through `&self`.
    ///
    /// # Errors
    /// The same.
    pub fn try_extend<K: Key>(&self, keys: impl IntoIterator<Item = K>) -> Result<(), Error> {
        MembershipMut::try_extend(&mut &*self, keys)
    }

    /// Adds one copy of `key`, under the lock of one shard.
    ///
    /// ```
    /// let filter = cuckoo_simd::ConcurrentFilter::with_capacity(100)?;
    /// std::thread::scope(|scope| scope.spawn(|| filter.insert("fig")).join().unwrap())?;
    /// assert!(filter.contains("fig"));
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`CuckooFilter::insert`].
    pub fn insert<K: Key + ?Sized>(&self, key: &K) -> Result<(), Error> {
        self.0.insert_digest(key.digest())
    }

    /// Adds one copy of each of `keys`, a shard at a time.
    ///
    /// ```
    /// let filter = cuckoo_simd::ConcurrentFilter::with_capacity(100)?;
    /// filter.insert_batch(&[1, 2, 3])?;
    /// assert_eq!(filter.len(), 3);
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`CuckooFilter::insert_batch`].
    pub fn insert_batch<K: Key>(&self, keys: &[K]) -> Result<(), Error> {
        self.insert_column(&keys)
    }

    /// [`Update::insert_column`] through `&self`.
    ///
    /// # Errors
    /// The same.
    pub fn insert_column(&self, keys: &dyn Column) -> Result<(), Error> {
        for_each_valid_chunk(keys, 0..keys.rows(), self.backend(), &mut |chunk| {
            check_cancelled(keys)?;
            self.0.insert_chunk(chunk)
        })
    }

    /// Removes one copy of `key`, which must have been inserted: see [`CuckooFilter::remove`].
    ///
    /// ```
    /// let filter = cuckoo_simd::ConcurrentFilter::try_from_iter(["fig"])?;
    /// assert!(filter.remove("fig") && filter.is_empty());
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    pub fn remove<K: Key + ?Sized>(&self, key: &K) -> bool {
        let (store, digest) = (&self.0, key.digest());
        store.with_key_shard_mut(digest, |table| {
            store.run_and_release(table, 0, |table| batch::remove_digest(table, digest))
        })
    }

    /// Removes one copy of each of `keys`, or nothing at all. No reader sees a partial removal, so
    /// it locks every shard until it returns.
    ///
    /// ```
    /// let filter = cuckoo_simd::ConcurrentFilter::try_from_iter([1, 2, 3])?;
    /// filter.remove_batch(&[1, 2])?;
    /// assert_eq!(filter.len(), 1);
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`CuckooFilter::remove_batch`].
    pub fn remove_batch<K: Key>(&self, keys: &[K]) -> Result<(), Error> {
        self.remove_column(&keys)
    }

    /// [`Update::remove_column`] through `&self`. It reads `keys` while it holds every shard, so
    /// they must not call this filter.
    ///
    /// # Errors
    /// The same.
    pub fn remove_column(&self, keys: &dyn Column) -> Result<(), Error> {
        self.0.with_exclusive_lock(|table| batch::remove_column(table, keys))
    }

    /// Removes every key, and keeps the table.
    pub fn clear(&self) {
        self.0.with_exclusive_lock(|table| table.clear());
    }

    /// Adds every key of a [`snapshot`](Self::snapshot) of `other`.
    ///
    /// ```
    /// let filter = cuckoo_simd::ConcurrentFilter::with_capacity(100)?;
    /// let other = filter.empty_like()?;
    /// other.insert(&7)?;
    /// filter.merge(&other)?;
    /// assert!(filter.contains(&7));
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`CuckooFilter::merge`].
    pub fn merge(&self, other: &Self) -> Result<(), Error> {
        check_equal_tags(self.tag(), other.tag())?;
        self.merge_tables(other)
    }

    fn merge_tables(&self, other: &Self) -> Result<(), Error> {
        check_mergeable(self.0.settings(), other.0.settings(), false)?;
        // Holding the locks of two filters at once could deadlock with a merge in the other
        // direction.
        let Filter(Fixed(other)) = other.snapshot()?;
        self.0.with_exclusive_lock(|table| batch::merge_tables(table, other.view()))
    }

    /// A consistent copy of the filter. It has every update that had returned by then, and a prefix
    /// of any batch insert in progress. Writers block while it is taken, and probes do not.
    ///
    /// ```
    /// let filter = cuckoo_simd::ConcurrentFilter::try_from_iter([7])?;
    /// let snapshot = filter.snapshot()?;
    /// filter.clear();
    /// assert!(snapshot.contains(&7));
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::OutOfMemory`].
    pub fn snapshot(&self) -> Result<CuckooFilter, Error> {
        Ok(Filter(Fixed(self.0.try_copy_table()?)))
    }
}

impl Concurrent {
    #[inline]
    fn get_shard_index(&self, digest: u64) -> usize {
        self.shards.get_shard_index(batch::compute_segment_index(&self.settings().geometry, digest))
    }

    /// Calls `body` with the shard of `digest` under its write lock. During a save the writer
    /// blocks on `batch_lock`, because blocking on the shard's lock would block probes until the
    /// save ends.
    #[inline]
    fn with_key_shard_mut<R>(&self, digest: u64, body: impl FnOnce(&mut TableMut) -> R) -> R {
        self.shards.with_shard_mut_under(&self.batch_lock, self.get_shard_index(digest), body)
    }

    /// Reserves capacity for `entry_count` entries. It can fail because of other reservations that
    /// will not be used.
    #[inline]
    fn try_reserve_entries(&self, entry_count: usize) -> bool {
        let add_if_within_capacity = |reserved_count: usize| {
            Some(reserved_count + entry_count).filter(|&sum| sum <= self.settings().capacity)
        };
        self.reserved_count.try_update(Relaxed, Relaxed, add_if_within_capacity).is_ok()
    }

    /// Runs `update`, and then replaces `reservation` with the number of entries that it added or
    /// removed.
    #[inline]
    fn run_and_release<R>(
        &self,
        table: &mut TableMut,
        reservation: usize,
        update: impl FnOnce(&mut TableMut) -> R,
    ) -> R {
        let expected = table.counters.entry_count + reservation;
        let result = update(table);
        if table.counters.entry_count != expected {
            self.reserved_count
                .fetch_add(table.counters.entry_count.wrapping_sub(expected), Relaxed);
        }
        result
    }

    /// Calls `update` with the whole table and no outstanding reservation, so its counters are
    /// exact.
    fn with_exclusive_lock<R>(&self, update: impl FnOnce(&mut TableMut) -> R) -> R {
        let _guard = self.batch_lock.write();
        self.shards.with_all_shards_mut(|table| {
            // This also releases the reservation of a writer that panicked.
            self.reserved_count.store(table.counters.entry_count, Relaxed);
            self.run_and_release(table, 0, update)
        })
    }

    /// Runs `update` on a shard, and lets it add at most the `reservation` entries that were
    /// reserved.
    #[inline]
    fn run_with_reservation<R>(
        &self,
        table: &mut TableMut,
        reservation: usize,
        update: impl FnOnce(&mut TableMut) -> R,
    ) -> R {
        table.capacity = table.counters.entry_count + reservation;
        self.run_and_release(table, reservation, update)
    }

    fn insert_digest(&self, digest: u64) -> Result<(), Error> {
        // Reserving under the shard's lock excludes `with_exclusive_lock` without taking
        // `batch_lock`.
        let result = self.with_key_shard_mut(digest, |table| {
            self.run_with_reservation(table, self.try_reserve_entries(1).into(), |table| {
                batch::insert_digest(table, digest)
            })
        });
        result.or_else(|_| self.with_exclusive_lock(|table| batch::insert_digest(table, digest)))
    }

    fn insert_chunk(&self, digests: &[u64]) -> Result<(), Error> {
        if digests.len() < MIN_SORTED_BATCH_LEN {
            return digests.iter().enumerate().try_for_each(|(index, &digest)| {
                self.insert_digest(digest).map_err(|error| error.map_position(|_| index))
            });
        }
        if self.shards.shard_count() > 1 {
            let mut sorted = [0; CHUNK_LEN];
            let bounds = self.sort_by_shard(digests, |source_index, target_index| {
                sorted[target_index] = digests[source_index]
            });
            let _guard = self.batch_lock.read();
            if self.try_reserve_entries(digests.len())
                && self.insert_reserved(&sorted, &bounds).is_ok()
            {
                return Ok(());
            }
        }
        // Near capacity or out of memory, the keys must be inserted in input order to find the
        // prefix that fits.
        self.with_exclusive_lock(|table| batch::insert_digests(table, digests))
    }

    /// Inserts every key, or none if an allocation fails. Either way it releases their reservation.
    fn insert_reserved(
        &self,
        sorted: &[u64],
        bounds: &batch::PartitionBounds,
    ) -> Result<(), Error> {
        let (shard_count, other_batch_count) =
            (self.shards.shard_count(), self.active_batch_count.fetch_add(1, Relaxed));
        // Concurrent writers start at distant shards, so that they do not contend for every lock.
        let first_shard = other_batch_count.reverse_bits() >> (usize::BITS - shard_count.ilog2());
        let order = (first_shard..shard_count).chain(0..first_shard);
        let result = order.clone().try_for_each(|shard| {
            let shard_digests = &sorted[bounds.get_range(shard)];
            let result = self.shards.with_shard_mut(shard, |table| {
                self.run_with_reservation(table, shard_digests.len(), |table| {
                    // The reservation covers the slice, so no group needs the slow path of a full
                    // table.
                    table.capacity = usize::MAX;
                    batch::insert_digests(table, shard_digests)
                })
            });
            result.map_err(|error| (shard, error))
        });
        let result = result.map_err(|(failed_shard, error)| {
            let mut has_failed = false;
            for shard in order {
                let shard_digests = &sorted[bounds.get_range(shard)];
                let (reservation, inserted_count) = match shard == failed_shard {
                    true => (0, error.position().unwrap_or(0)),
                    false if has_failed => (shard_digests.len(), 0),
                    false => (0, shard_digests.len()),
                };
                has_failed |= shard == failed_shard;
                self.shards.with_shard_mut(shard, |table| {
                    self.run_and_release(table, reservation, |table| {
                        batch::undo_inserts(table, &shard_digests[..inserted_count])
                    });
                });
            }
            error
        });
        self.active_batch_count.fetch_sub(1, Relaxed);
        result
    }

    fn sort_by_shard(
        &self,
        digests: &[u64],
        move_digest: impl FnMut(usize, usize),
    ) -> batch::PartitionBounds {
        let TableSettings { geometry, backend, .. } = self.settings();
        batch::partition_digests(
            (geometry, *backend),
            self.shards.shard_count(),
            digests,
            &mut [0; CHUNK_LEN],
            move_digest,
        )
    }

    /// Probes one shard at a time, so that it blocks only on a writer in the same shard.
    fn probe_by_shard(&self, digests: &[u64], hits: &mut [u64]) {
        let (mut sorted, mut rows) = ([0; CHUNK_LEN], [0u16; CHUNK_LEN]);
        let bounds = self.sort_by_shard(digests, |source_index, target_index| {
            (sorted[target_index], rows[target_index]) =
                (digests[source_index], source_index as u16)
        });
        hits.fill(0);
        for shard in (0..self.shards.shard_count()).rev() {
            let (range, mut words) = (bounds.get_range(shard), [0; CHUNK_LEN / 64]);
            let shard_hits = &mut words[..range.len().div_ceil(64)];
            let digests = DigestSlice::new(&sorted[range.clone()]);
            self.shards.with_shard(shard, |table| batch::probe_batch(table, digests, shard_hits));
            for row in
                bitmap::iter_ones(shard_hits).map(|index| usize::from(rows[range.start + index]))
            {
                hits[row / 64] |= 1 << (row % 64);
            }
        }
    }
}

impl Store for Concurrent {
    fn kind(&self) -> FilterKind {
        FilterKind::Fixed
    }

    fn type_name(&self) -> &'static str {
        "ConcurrentFilter"
    }

    #[inline]
    fn settings(&self) -> &TableSettings {
        self.shards.settings()
    }

    fn counters(&self) -> TableCounters {
        self.shards.counters()
    }

    fn backend_and_tag_mut(&mut self) -> (&mut Backend, &mut Vec<u8>) {
        self.shards.backend_and_tag_mut()
    }

    fn with_table<R>(&self, body: impl FnOnce(TableRef) -> R) -> R {
        let _guard = self.batch_lock.write();
        self.shards.with_all_shards(body)
    }

    #[inline]
    fn contains_digest(&self, digest: u64) -> bool {
        self.shards
            .with_shard(self.get_shard_index(digest), |table| batch::contains_digest(table, digest))
    }

    fn probe_batch(&self, input @ DigestSlice { digests, .. }: DigestSlice, hits: &mut [u64]) {
        if digests.len() < self.shards.shard_count() {
            hits.fill(bitmap::pack_bits(digests, |&digest| self.contains_digest(digest)));
        } else if self.active_batch_count.load(Relaxed) == 0 {
            self.shards.with_all_shards(|table| batch::probe_batch(table, input, hits));
        } else {
            for (digests, hits) in digests.chunks(CHUNK_LEN).zip(hits.chunks_mut(CHUNK_LEN / 64)) {
                self.probe_by_shard(digests, hits);
            }
        }
    }
}

impl CountingStore for Concurrent {
    fn count_copies(&self, digest: u64) -> usize {
        self.shards
            .with_shard(self.get_shard_index(digest), |table| batch::count_copies(table, digest))
    }
}

impl LoadableStore for Concurrent {
    fn check_kind(kind: FilterKind) -> Result<CountPolicy, Error> {
        if kind == FilterKind::Fixed {
            Ok(CountPolicy::Keep)
        } else {
            Err(make_wrong_kind_error(kind, "ConcurrentFilter"))
        }
    }

    fn from_table(_: FilterKind, table: Table) -> Self {
        Self {
            batch_lock: CachePadded::new(Lock::new()),
            active_batch_count: CachePadded::new(AtomicUsize::new(0)),
            reserved_count: CachePadded::new(AtomicUsize::new(table.counters.entry_count)),
            shards: Shards::new(table),
        }
    }
}

impl Update for ConcurrentFilter {
    fn insert_column(&mut self, keys: &dyn Column) -> Result<(), Error> {
        ConcurrentFilter::insert_column(self, keys)
    }

    fn remove_column(&mut self, keys: &dyn Column) -> Result<(), Error> {
        ConcurrentFilter::remove_column(self, keys)
    }

    fn set_tag(&mut self, tag: &[u8]) -> Result<(), Error> {
        Filter::set_tag(self, tag)
    }
}

impl Merge for ConcurrentFilter {
    fn merge_ignoring_tags(&mut self, other: &Self) -> Result<(), Error> {
        self.merge_tables(other)
    }
}

impl Clone for Concurrent {
    fn clone(&self) -> Self {
        let table = self.try_copy_table().unwrap_or_else(|error| panic!("{error}"));
        Self::from_table(FilterKind::Fixed, table)
    }
}

impl From<CuckooFilter> for ConcurrentFilter {
    fn from(Filter(Fixed(table)): CuckooFilter) -> Self {
        Self::from_saved((FilterKind::Fixed, table))
    }
}

impl From<ConcurrentFilter> for CuckooFilter {
    fn from(filter: ConcurrentFilter) -> Self {
        Self(Fixed(filter.0.shards.into_table()))
    }
}
