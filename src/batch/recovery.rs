//! Recovery from a failed allocation in the middle of an insert.
//!
//! An evicted entry may need an allocation, for the overflow list or for a copy counter, long after
//! the key that evicted it was accepted. If that fails, the entry is *pending*: it is kept on the
//! stack while the latest keys are undone. In the worst case all keys of the call are undone, and
//! the table then has its previous entries, which fit without an allocation.

use super::{
    eviction::{PendingEntry, restore_entry, try_store_entry},
    locate::BucketLocation,
    probe::contains_entry,
    push::QUEUE_CAPACITY,
    remove::remove_entry,
};
use crate::{error::AllocationError, geometry::BucketShape, table::TableMut};

/// The pending copies of a batch: at most the two eviction rounds that were in flight.
pub(super) struct PendingList {
    locations: [BucketLocation; 2 * QUEUE_CAPACITY],
    len: usize,
    pub cause: AllocationError,
}

impl PendingList {
    #[cold]
    pub fn push(list: &mut Option<Self>, PendingEntry { location, cause }: PendingEntry) {
        let list =
            list.get_or_insert(Self { locations: [location; 2 * QUEUE_CAPACITY], len: 0, cause });
        list.locations[list.len] = location;
        list.len += 1;
    }

    /// Removes one copy of the entry at `location`, from this list or else from the table.
    pub fn remove_copy<S: BucketShape>(&mut self, table: &mut TableMut, location: BucketLocation) {
        let geometry = table.geometry;
        let get_entry_id =
            |location: BucketLocation| (location.segment, location.to_signature(geometry));
        let mut matches = (0..self.len)
            .filter(|&index| get_entry_id(self.locations[index]) == get_entry_id(location));
        let (index, has_several) = (matches.next(), matches.next().is_some());
        // A second instance would need a counter, so it is removed first. A sole instance is
        // removed last, after the extra copies that the table counts for it.
        let is_duplicate =
            has_several || index.is_some() && contains_entry::<S>(table.view(), location);
        if (is_duplicate || !remove_entry::<S>(table, location))
            && let Some(index) = index
        {
            self.len -= 1;
            self.locations[index] = self.locations[self.len];
        }
    }

    /// Tries once to store each copy, and returns whether the list is then empty.
    pub fn try_store_all<S: BucketShape>(&mut self, table: &mut TableMut) -> bool {
        for index in 0..std::mem::take(&mut self.len) {
            if let Err(PendingEntry { location, .. }) =
                try_store_entry::<S>(table, self.locations[index])
            {
                self.locations[self.len] = location;
                self.len += 1;
            }
        }
        self.len == 0
    }

    /// [`restore_entry`] for each copy.
    #[cold]
    pub fn restore_all<S: BucketShape>(&self, table: &mut TableMut) {
        self.locations[..self.len].iter().for_each(|&location| restore_entry::<S>(table, location));
    }
}

/// Undoes the insert of the new entry at `location`, whose eviction chain left `pending` outside
/// the table.
#[cold]
#[inline(never)]
pub(super) fn undo_single_insert<S: BucketShape>(
    table: &mut TableMut,
    location: BucketLocation,
    pending: BucketLocation,
) {
    // The new entry is absent from the table only if it is `pending` itself.
    if remove_entry::<S>(table, location) {
        restore_entry::<S>(table, pending);
    }
}
