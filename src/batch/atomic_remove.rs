//! All-or-nothing removal of a column of keys.

use std::mem::DropGuard;

use super::{
    eviction::restore_entry, insert::insert_digests, locate::BucketLocation, remove::remove_digests,
};
use crate::{
    Error,
    geometry::with_shape,
    key::{Column, check_cancelled, for_each_valid_chunk},
    table::{CopyPolicy, RemovalJournal, TableMut},
};

/// Removes every valid row, or none.
///
/// Validating first would take a second pass, and a count of each key's duplicates in the batch. So
/// this removes in one pass, and on the rare error reinserts the removed keys.
pub(crate) fn remove_column(table: &mut TableMut, keys: &dyn Column) -> Result<(), Error> {
    let (backend, journal) = (table.backend, RemovalJournal::new());
    let table = table.with_copy_policy(CopyPolicy::Journal(&journal));
    let mut table = DropGuard::new(table, |mut table| journal.erase_zero_counts(&mut table));
    let result = for_each_valid_chunk(keys, 0..keys.rows(), backend, &mut |digests| {
        check_cancelled(keys)?;
        remove_digests(&mut table, digests)
    });
    let Err(error) = result else { return Ok(()) };
    table.capacity = usize::MAX;
    for_each_valid_chunk(keys, 0..error.position().unwrap_or(0), backend, &mut |digests| {
        undo_removes(&mut table, digests);
        Ok(())
    })?;
    Err(if matches!(error, Error::Absent { .. }) { error } else { error.map_position(|_| 0) })
}

/// Reinserts `digests`, which were removed under a [`RemovalJournal`].
#[cold]
fn undo_removes(table: &mut TableMut, digests: &[u64]) {
    let Err(error) = insert_digests(table, digests) else { return };
    with_shape!(table.geometry.shape(), S => {
        for &digest in &digests[error.position().unwrap_or(0)..] {
            restore_entry::<S>(table, BucketLocation::from_digest::<S>(table.geometry, digest));
        }
    });
}
