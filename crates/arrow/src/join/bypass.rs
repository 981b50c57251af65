//! Bypasses probing while the drop rate is low, and counts rows.

/// The minimum number of probed rows from which the drop rate is estimated.
const MIN_WINDOW_ROWS: u64 = 2048;
/// Below a drop rate of 1 in this many, copying the kept rows costs more than the join saves.
const MAX_ROWS_PER_DROP: u64 = 8;
/// After a window with a low drop rate, `backoff` times its row count is bypassed. `backoff`
/// doubles with each such window. Its maximum bounds the sampling cost and the delay to resume.
const MIN_BACKOFF: u64 = 2;
const MAX_BACKOFF: u64 = 64;

/// The cumulative row counts of a [`JoinFilter`](super::JoinFilter).
///
/// ```
/// # use {arrow_array::*, cuckoo_simd::*, cuckoo_simd_arrow::*};
/// let filter = JoinFilter::from(FrozenFilter::from_keys(&[1])?);
/// assert_eq!(filter.mask(&Int32Array::from(vec![1, 2, 3]))?.true_count(), 1);
/// assert_eq!((filter.stats().rows_seen, filter.stats().rows_dropped), (3, 2));
/// # Ok::<(), cuckoo_simd_arrow::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct JoinStats {
    /// Probe-side input rows.
    pub rows_seen: u64,
    /// Rows that were kept without a probe, because the drop rate was low.
    pub rows_bypassed: u64,
    /// Rows that were probed and had no match.
    pub rows_dropped: u64,
}

#[derive(Debug, Default)]
pub(super) struct BypassState {
    pub(super) stats: JoinStats,
    window_rows: u64,
    window_dropped: u64,
    backoff: u64,
    rows_to_bypass: u64,
}

impl BypassState {
    /// Counts a batch, and returns whether to probe it.
    pub(super) fn should_probe(&mut self, row_count: u64) -> bool {
        self.stats.rows_seen += row_count;
        if self.rows_to_bypass == 0 {
            return true;
        }
        self.rows_to_bypass = self.rows_to_bypass.saturating_sub(row_count);
        self.stats.rows_bypassed += row_count;
        false
    }

    /// Counts a probed batch, and updates the backoff at the end of a window.
    pub(super) fn record_probe(&mut self, row_count: u64, dropped_count: u64) {
        self.stats.rows_dropped += dropped_count;
        self.window_rows += row_count;
        self.window_dropped += dropped_count;
        if self.window_rows >= MIN_WINDOW_ROWS {
            let is_drop_rate_low = self.window_dropped * MAX_ROWS_PER_DROP < self.window_rows;
            let next_backoff = (self.backoff * 2).clamp(MIN_BACKOFF, MAX_BACKOFF);
            self.backoff = if is_drop_rate_low { next_backoff } else { 0 };
            self.rows_to_bypass = self.backoff * self.window_rows;
            (self.window_rows, self.window_dropped) = (0, 0);
        }
    }
}
