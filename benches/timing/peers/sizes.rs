//! Key counts. In every module, `size` is the number of keys in the filter.

pub const DEFAULT_SIZES: [usize; 5] = [15_000, 240_000, 3_900_000, 62_000_000, 250_000_000];
/// Above this size only the `probe` and `update` sections run, without the slow peers.
pub const MAX_FULL_RUN_SIZE: usize = DEFAULT_SIZES[3];

/// Enough probes that a branch predictor cannot learn them, and that the buckets which they read in
/// a large table exceed the cache.
pub fn get_probe_count(size: usize) -> usize {
    if size < 1 << 20 { 1 << 18 } else { 1 << 21 }
}
