//! Building a filter whose number of distinct keys is only estimated.

use crate::{Error, MAX_CAPACITY};

/// Calls `try_build` with a capacity for about `distinct_estimate` keys, and again with larger ones
/// for as long as it returns [`Error::Full`].
///
/// The first capacity exceeds the estimate by `spare_capacity` or by 3%, whichever is more.
/// `key_count` bounds the distinct keys, and no capacity exceeds it by more than `spare_capacity`.
///
/// ```
/// use cuckoo_simd::{CuckooFilter, build_to_fit, estimate_distinct};
///
/// let keys: Vec<u32> = (0..10_000).map(|row| row % 1000).collect();
/// let filter = build_to_fit(estimate_distinct(&keys), 500, keys.len(), |capacity| {
///     let mut filter = CuckooFilter::with_capacity(capacity)?;
///     filter.insert_batch(&keys).map(|()| filter)
/// })?;
/// assert!((1450..1550).contains(&filter.capacity()));
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
///
/// # Errors
/// Those of `try_build`. [`Error::Full`] is returned only from the largest capacity.
pub fn build_to_fit<F>(
    distinct_estimate: usize,
    spare_capacity: usize,
    key_count: usize,
    mut try_build: impl FnMut(usize) -> Result<F, Error>,
) -> Result<F, Error> {
    let max_capacity = key_count.saturating_add(spare_capacity).min(MAX_CAPACITY);
    // This is four standard errors of `estimate_distinct`, so a second attempt is rare. Only
    // adversarial keys need a third, and doubling the margin bounds their attempts.
    let mut margin = (distinct_estimate / 32 + 2).max(spare_capacity);
    let mut capacity = distinct_estimate;
    loop {
        capacity = capacity.saturating_add(margin).min(max_capacity);
        match try_build(capacity) {
            Err(Error::Full { .. }) if capacity < max_capacity => margin = margin.saturating_mul(2),
            result => return result,
        }
    }
}
