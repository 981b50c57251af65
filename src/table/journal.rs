//! The copy counters that a batch remove decremented to zero.
//!
//! They keep their slots until the batch ends, so that undoing it allocates nothing.

use std::sync::{Mutex, PoisonError};

use super::{SegmentMetadata, Signature, TableMut};

/// The segment and signature of each counter, or `None` after the list failed to allocate.
///
/// One thread uses it. The mutex only lets [`CopyPolicy`](super::CopyPolicy) be `Sync`.
pub(crate) struct RemovalJournal(Mutex<Option<Vec<(u32, Signature)>>>);

impl RemovalJournal {
    pub fn new() -> Self {
        Self(Mutex::new(Some(Vec::new())))
    }

    pub(super) fn record_zero_count(&self, segment: u32, entry: Signature) {
        let mut counters = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        counters.take_if(|counters| counters.try_reserve(1).is_err());
        if let Some(counters) = &mut *counters {
            counters.push((segment, entry));
        }
    }

    /// Frees the recorded counters that are still zero.
    pub fn erase_zero_counts(&self, table: &mut TableMut) {
        match &*self.0.lock().unwrap_or_else(PoisonError::into_inner) {
            Some(counters) => {
                for &(segment, entry) in counters {
                    table.update_metadata(segment, |metadata| metadata.erase_zero_counts(entry));
                }
            }
            None => {
                for segment in 0..table.metadata.len() as u32 {
                    table.update_metadata(segment, SegmentMetadata::erase_all_zero_counts);
                }
            }
        }
    }
}
