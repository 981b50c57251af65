//! Counting the distinct keys of a stream in constant memory.

use std::{
    collections::BTreeSet,
    hash::{BuildHasher, BuildHasherDefault, DefaultHasher},
};

/// The count is exact below this, and has a standard error of 0.4% above it.
const SAMPLE_LEN: usize = 1 << 16;

/// A k-minimum-values sketch. `estimate_distinct` would need all the keys at once.
#[derive(Default)]
pub struct DistinctCounter {
    smallest_hashes: BTreeSet<u64>,
}

impl DistinctCounter {
    pub fn insert(&mut self, digest: u64) {
        let hash = BuildHasherDefault::<DefaultHasher>::new().hash_one(digest);
        if self.get_threshold().is_none_or(|threshold| hash < threshold)
            && self.smallest_hashes.insert(hash)
            && self.smallest_hashes.len() > SAMPLE_LEN
        {
            self.smallest_hashes.pop_last();
        }
    }

    pub fn estimate_count(&self) -> usize {
        self.get_threshold().map_or(self.smallest_hashes.len(), |threshold| {
            ((SAMPLE_LEN - 1) as f64 * (u64::MAX as f64 / threshold as f64)) as usize
        })
    }

    /// The largest sampled hash, once the sample is full.
    fn get_threshold(&self) -> Option<u64> {
        self.smallest_hashes.last().copied().filter(|_| self.smallest_hashes.len() >= SAMPLE_LEN)
    }
}
