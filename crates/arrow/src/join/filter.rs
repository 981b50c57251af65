//! The finished pre-filter.

use std::sync::{Mutex, MutexGuard, PoisonError};

use arrow_array::{BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_select::filter::filter_record_batch;
use cuckoo_simd::FrozenFilter;

use super::gate::{Gate, JoinStats};
use crate::{
    Error, Keys, TypedFilter,
    typed::{ResolvedKeys, check_row_count},
};

/// Drops probe-side rows that have no match, ahead of a join. Threads may share it.
///
/// It keeps every row that has a match. While nearly all rows pass, it steps aside and keeps
/// whole batches unprobed, so the join itself must still run.
///
/// ```
/// use arrow_array::{Int64Array, record_batch};
/// use cuckoo_simd_arrow::JoinFilterBuilder;
///
/// let builder = JoinFilterBuilder::default();
/// builder.add(&Int64Array::from(vec![10, 30]))?;
/// let filter = builder.finish()?;
///
/// let batch = record_batch!(("order", Int32, [10, 20, 30]), ("price", Int32, [5, 6, 7]))?;
/// assert_eq!(filter.filter_batch(&batch, batch.column(0))?.num_rows(), 2);
/// assert_eq!(filter.stats().rows_dropped, 1);
/// # Ok::<(), cuckoo_simd_arrow::Error>(())
/// ```
#[derive(Debug)]
pub struct JoinFilter {
    filter: TypedFilter<FrozenFilter>,
    gate: Mutex<Gate>,
}

impl From<FrozenFilter> for JoinFilter {
    /// Uses a filter that holds every key of the build side, such as a saved one.
    fn from(filter: FrozenFilter) -> Self {
        Self { filter: filter.into(), gate: Mutex::default() }
    }
}

impl JoinFilter {
    /// Which rows to keep. The result has no nulls.
    ///
    /// # Errors
    /// [`Error::Type`] if the keys cannot be compared with the build side's.
    pub fn mask<'a>(&self, keys: impl Into<Keys<'a>>) -> Result<BooleanArray, Error> {
        let keys = keys.into();
        let keys = self.filter.resolve_keys(&keys)?;
        Ok(self.probe(&keys)?.unwrap_or_else(|| BooleanBuffer::new_set(keys.batch.rows())).into())
    }

    /// The rows of `batch` to keep. `keys` has one for each row.
    ///
    /// # Errors
    /// [`Error::Type`] if the keys cannot be compared with the build side's.
    pub fn filter_batch<'a>(
        &self,
        batch: &RecordBatch,
        keys: impl Into<Keys<'a>>,
    ) -> Result<RecordBatch, Error> {
        let keys = keys.into();
        let keys = self.filter.resolve_keys(&keys)?;
        check_row_count(keys.batch.rows(), batch)?;
        match self.probe(&keys)? {
            Some(mask) => Ok(filter_record_batch(batch, &mask.into())?),
            None => Ok(batch.clone()),
        }
    }

    /// The rows seen and dropped so far, over all threads.
    pub fn stats(&self) -> JoinStats {
        self.gate().stats
    }

    /// The filter itself, to save it or to probe it without stepping aside.
    pub fn as_frozen(&self) -> &FrozenFilter {
        &self.filter
    }

    /// The rows to keep, or `None` to keep them all.
    fn probe(&self, keys: &ResolvedKeys<'_>) -> Result<Option<BooleanBuffer>, Error> {
        let rows = keys.batch.rows();
        if !self.gate().should_probe(rows as u64) {
            return Ok(None);
        }
        let mask = self.filter.probe_resolved(keys)?;
        let dropped = rows - mask.count_set_bits();
        self.gate().record(rows as u64, dropped as u64);
        Ok((dropped > 0).then_some(mask))
    }

    fn gate(&self) -> MutexGuard<'_, Gate> {
        // The gate holds only counters, and no value of theirs can lose a row.
        self.gate.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
