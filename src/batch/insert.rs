//! Inserts. A new entry goes to the less loaded of its buckets, and a duplicate increments a count.

use std::ops::Range;

use super::{
    eviction::insert_with_eviction,
    locate::BucketLocation,
    location_array::LocationArray,
    overflow::is_in_overflow,
    pipeline::{KeyGroup, for_each_group},
    prefetch::{DigestSlice, Prefetcher},
    queue::EvictionQueue,
    recovery::undo_single_insert,
    remove::remove_entry,
};
use crate::{
    Error, bitmap,
    geometry::{BucketShape, with_shape},
    kernel::{Kernel, V128, with_kernel},
    key::{CHUNK_LEN, Column, check_cancelled, for_each_valid_chunk},
    table::{CopyPolicy, TableMut, inline_common_case},
};

/// Below this batch length, a scalar loop takes less time than the pipeline's startup.
const MIN_PIPELINE_LEN: usize = 32;

#[inline(always)]
pub(crate) fn insert_digest(table: &mut TableMut, digest: u64) -> Result<(), Error> {
    inline_common_case!(table, S => {
        insert_entry::<S>(table, BucketLocation::from_digest::<S>(table.geometry, digest))
    })
}

#[inline(always)]
fn insert_entry<S: BucketShape>(
    table: &mut TableMut,
    location: BucketLocation,
) -> Result<(), Error> {
    let pair = location.read_buckets::<S>(table.buckets);
    if V128.contains_fingerprint(pair, location.fingerprint)
        || is_in_overflow(table.view(), location)
    {
        return table.try_add_copy(location.segment, location.to_signature(table.geometry));
    }
    if table.counters.entry_count >= table.capacity {
        return Err(table.make_full_error());
    }
    table.counters.entry_count += 1;
    let (index, bucket) = location.select_least_loaded(pair);
    if bucket.is_full() {
        if let Err(pending) = insert_with_eviction::<S>(table, location) {
            undo_single_insert::<S>(table, location, pending.location);
            return Err(pending.cause.into());
        }
    } else {
        bucket.push(location.fingerprint).0.write(table.buckets, index);
    }
    Ok(())
}

/// Inserts slices of digests, and carries the eviction queue from one slice to the next. Dropping
/// it stores the queued entries.
///
/// The owner calls [`flush`](Self::flush) before the drop, and undoes keys if that fails.
pub(super) struct Inserter<'t, 'a> {
    pub table: &'t mut TableMut<'a>,
    queue: EvictionQueue,
}

impl<'t, 'a> Inserter<'t, 'a> {
    /// `key_count` is an estimate of the number of keys that will be inserted.
    #[inline]
    pub fn new(table: &'t mut TableMut<'a>, key_count: usize) -> Self {
        table.prefault_buckets(key_count);
        Self { table, queue: EvictionQueue::new() }
    }

    pub fn insert_digests(&mut self, digests: &[u64]) -> Result<(), Error> {
        with_shape!(self.table.geometry.shape(), S => self.insert_with_shape::<S>(digests))
    }

    fn insert_with_shape<S: BucketShape>(&mut self, digests: &[u64]) -> Result<(), Error> {
        let geometry = self.table.geometry;
        let prefetcher = Prefetcher::new(geometry, self.table.buckets);
        with_kernel!(self.table.backend, k => {
            for_each_group::<_, S>(
                k,
                geometry,
                prefetcher,
                DigestSlice::new(digests),
                #[inline(always)]
                |_, group| self.insert_group::<_, S>(k, group),
            )
        })
    }

    #[inline(always)]
    pub fn insert_group<K: Kernel, S: BucketShape>(
        &mut self,
        k: K,
        group: &KeyGroup,
    ) -> Result<(), Error> {
        let (table, &KeyGroup { locations, len, .. }) = (&mut *self.table, group);
        if table.counters.entry_count + len > table.capacity
            || table.requires_sequential_insert()
            || self.queue.pending.is_some()
        {
            return self.insert_sequentially::<S>(group);
        }
        let duplicate_mask = self.queue.evicted.push_group::<K, S>(k, table.buckets, group);
        table.counters.entry_count += len - duplicate_mask.count_ones() as usize;
        if duplicate_mask != 0 && !matches!(table.copy_policy, CopyPolicy::Ignore) {
            self.count_duplicates::<S>(locations, len, duplicate_mask)?;
        }
        self.queue.drain_evictions::<K, S>(k, self.table, false);
        Ok(())
    }

    /// The path for a table that may reach its capacity within `group`, that requires sequential
    /// inserts, or for which an allocation has failed.
    #[inline(never)]
    fn insert_sequentially<S: BucketShape>(&mut self, group: &KeyGroup) -> Result<(), Error> {
        if !self.queue.is_empty() {
            self.queue.drain_sequentially::<S>(self.table);
        }
        self.check_no_pending()?;
        (0..group.len).try_for_each(|key_index| {
            group.prefetch_upcoming::<S>(key_index..key_index + 1);
            insert_entry::<S>(self.table, group.locations.get(key_index))
                .map_err(|error| error.map_position(|_| key_index))
        })
    }

    #[inline(never)]
    fn count_duplicates<S: BucketShape>(
        &mut self,
        locations: &LocationArray,
        len: usize,
        duplicate_mask: u64,
    ) -> Result<(), Error> {
        for key_index in bitmap::iter_word_ones(duplicate_mask) {
            let location = locations.get(key_index);
            let signature = location.to_signature(self.table.geometry);
            if let Err(error) = self.table.try_add_copy(location.segment, signature) {
                // Only the keys before `key_index` may remain inserted.
                self.queue.drain_sequentially::<S>(self.table);
                for later_index in
                    (key_index..len).filter(|later_index| duplicate_mask >> later_index & 1 == 0)
                {
                    self.undo_entry::<S>(locations.get(later_index));
                }
                return Err(error.map_position(|_| key_index));
            }
        }
        Ok(())
    }

    fn check_no_pending(&self) -> Result<(), Error> {
        self.queue.pending.as_ref().map_or(Ok(()), |pending| Err(pending.cause.into()))
    }

    /// Drains the queue. An error means that an allocation failed and some entries are pending.
    pub fn flush(&mut self) -> Result<(), Error> {
        if !self.queue.is_empty() {
            with_shape!(self.table.geometry.shape(), S => with_kernel!(self.table.backend, k => {
                self.queue.drain_evictions::<_, S>(k, self.table, true);
            }));
        }
        self.check_no_pending()
    }

    /// Removes one copy of an entry that this inserter accepted. The queue must be empty.
    #[cold]
    #[inline(never)]
    pub fn undo_entry<S: BucketShape>(&mut self, location: BucketLocation) {
        match &mut self.queue.pending {
            Some(pending) => pending.remove_copy::<S>(self.table, location),
            None => _ = remove_entry::<S>(self.table, location),
        }
    }

    /// [`undo_entry`](Self::undo_entry) for each of `digests`.
    #[cold]
    pub fn undo_digests(&mut self, digests: &[u64]) {
        let geometry = self.table.geometry;
        with_shape!(geometry.shape(), S => for &digest in digests {
            self.undo_entry::<S>(BucketLocation::from_digest::<S>(geometry, digest));
        });
    }

    /// Completes an insert of `rows` of `keys` that returned `result`. On return, the table
    /// contains a prefix of `rows`.
    #[inline]
    fn finish_insert(
        &mut self,
        result: Result<(), Error>,
        keys: &dyn Column,
        rows: Range<usize>,
    ) -> Result<(), Error> {
        let Err(error) = self.flush() else { return result };
        let end = result.err().and_then(|error| error.position()).unwrap_or(rows.end);
        let inserted_count = self.undo_until_stored(keys, rows.start..end);
        Err(error.map_position(|_| inserted_count))
    }

    /// Undoes `rows` in reverse until no entry is pending, and returns the lowest row undone.
    #[cold]
    fn undo_until_stored(&mut self, keys: &dyn Column, mut rows: Range<usize>) -> usize {
        while !rows.is_empty() {
            let start = rows.end - rows.len().min(CHUNK_LEN);
            let undo_result =
                for_each_valid_chunk(keys, start..rows.end, self.table.backend, &mut |digests| {
                    self.undo_digests(digests);
                    Ok(())
                });
            debug_assert!(undo_result.is_ok());
            rows.end = start;
            let table = &mut *self.table;
            if self.queue.pending.as_mut().is_none_or(|pending| {
                with_shape!(table.geometry.shape(), S => pending.try_store_all::<S>(table))
            }) {
                break;
            }
        }
        rows.end
    }
}

impl Drop for Inserter<'_, '_> {
    fn drop(&mut self) {
        if self.flush().is_err()
            && let Some(pending) = &self.queue.pending
        {
            with_shape!(self.table.geometry.shape(), S => pending.restore_all::<S>(self.table));
        }
    }
}

/// Inserts `digests` in order. An error has the index of the first digest that was not inserted.
pub(crate) fn insert_digests(table: &mut TableMut, digests: &[u64]) -> Result<(), Error> {
    if digests.len() >= MIN_PIPELINE_LEN {
        let mut inserter = Inserter::new(table, digests.len());
        let result = inserter.insert_digests(digests);
        return inserter.finish_insert(result, &digests, 0..digests.len());
    }
    digests.iter().enumerate().try_for_each(|(key_index, &digest)| {
        insert_digest(table, digest).map_err(|error| error.map_position(|_| key_index))
    })
}

/// Inserts the valid rows in `rows`. An error has the first row that was not inserted.
pub(crate) fn insert_column(
    table: &mut TableMut,
    keys: &dyn Column,
    rows: Range<usize>,
) -> Result<(), Error> {
    let backend = table.backend;
    if rows.len() < MIN_PIPELINE_LEN {
        return for_each_valid_chunk(keys, rows, backend, &mut |digests| {
            check_cancelled(keys)?;
            insert_digests(table, digests)
        });
    }
    let mut inserter = Inserter::new(table, rows.len());
    let result = for_each_valid_chunk(keys, rows.clone(), backend, &mut |digests| {
        check_cancelled(keys)?;
        inserter.insert_digests(digests)
    });
    inserter.finish_insert(result, keys, rows)
}
