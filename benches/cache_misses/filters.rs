//! The filters that are measured. They are built outside Valgrind, and loaded inside it.

use std::{error::Error, fs, path::PathBuf};

use cuckoo_simd::{
    Backend, Builder, ConcurrentFilter, CuckooFilter, FrozenFilter, GrowingFilter, Update,
    VerifiedFilter,
};

use crate::{bloom::Bloom, common::generate_members};

#[derive(Clone, Copy, Debug)]
pub enum Size {
    /// Small enough that a probe does not prefetch, in the 256 KiB of L2 that Valgrind reports.
    Tiny = 15_000,
    /// The default shape takes 0.4 MiB, inside the simulated last-level cache.
    Small = 200_000,
    /// The default shape takes 32 MiB, which is 32 times that cache.
    Large = 16_000_000,
}

impl Size {
    fn get_capacity(self) -> usize {
        self as usize
    }

    /// Returns the initial key count of each filter: 80% of its capacity.
    pub fn get_member_count(self) -> usize {
        self.get_capacity() / 5 * 4
    }

    fn get_path(self, kind: &str) -> PathBuf {
        [env!("CARGO_TARGET_TMPDIR"), &format!("cache_misses-{kind}-{self:?}")].iter().collect()
    }
}

pub fn save_filters() -> Result<(), Box<dyn Error>> {
    fn build_bloom_cells<const CELL_BITS: usize>(size: Size, keys: &[u64]) -> Vec<u8> {
        let mut bloom = Bloom::<CELL_BITS>::new(size.get_capacity());
        keys.iter().for_each(|&key| bloom.insert(key));
        bloom.0
    }
    for size in [Size::Tiny, Size::Small, Size::Large] {
        let keys = generate_members(size.get_member_count());
        let mut fixed = CuckooFilter::with_capacity(size.get_capacity())?;
        fixed.insert_batch(&keys)?;
        fixed.save(size.get_path("fixed"))?;
        let mut growing = GrowingFilter::new(size.get_capacity() / 16, 0.001)?;
        growing.insert_batch(&keys)?;
        growing.save(size.get_path("growing"))?;
        fs::write(size.get_path("bloom-1"), build_bloom_cells::<1>(size, &keys))?;
        fs::write(size.get_path("bloom-4"), build_bloom_cells::<4>(size, &keys))?;
    }
    Ok(())
}

pub trait MeasuredFilter {
    fn count_hits(&self, keys: &[u64]) -> usize;

    fn insert_keys(&mut self, _keys: &[u64]) {
        unreachable!("no case inserts into this filter");
    }

    fn remove_keys(&mut self, _keys: &[u64]) {
        unreachable!("no case removes from this filter");
    }
}

struct Batched<F>(F);

impl<F: Update> MeasuredFilter for Batched<F> {
    fn count_hits(&self, keys: &[u64]) -> usize {
        self.0.count_column(&keys)
    }

    fn insert_keys(&mut self, keys: &[u64]) {
        self.0.insert_column(&keys).unwrap();
    }

    fn remove_keys(&mut self, keys: &[u64]) {
        self.0.remove_column(&keys).unwrap();
    }
}

/// One key at a time.
impl MeasuredFilter for CuckooFilter {
    fn count_hits(&self, keys: &[u64]) -> usize {
        keys.iter().filter(|key| self.contains(key)).count()
    }

    fn insert_keys(&mut self, keys: &[u64]) {
        keys.iter().for_each(|key| self.insert(key).unwrap());
    }

    fn remove_keys(&mut self, keys: &[u64]) {
        assert!(keys.iter().all(|key| self.remove(key)));
    }
}

impl MeasuredFilter for FrozenFilter {
    fn count_hits(&self, keys: &[u64]) -> usize {
        self.count_batch(keys)
    }
}

impl MeasuredFilter for VerifiedFilter<u64> {
    fn count_hits(&self, keys: &[u64]) -> usize {
        self.count_batch(keys)
    }

    fn insert_keys(&mut self, keys: &[u64]) {
        self.insert_batch(keys).unwrap();
    }

    fn remove_keys(&mut self, keys: &[u64]) {
        self.remove_batch(keys).unwrap();
    }
}

impl<const CELL_BITS: usize> MeasuredFilter for Bloom<CELL_BITS> {
    fn count_hits(&self, keys: &[u64]) -> usize {
        keys.iter().filter(|&&key| self.contains(key)).count()
    }

    fn insert_keys(&mut self, keys: &[u64]) {
        keys.iter().for_each(|&key| self.insert(key));
    }

    fn remove_keys(&mut self, keys: &[u64]) {
        keys.iter().for_each(|&key| self.remove(key));
    }
}

fn load_fixed(backend: Backend, size: Size) -> CuckooFilter {
    let mut filter = CuckooFilter::load(size.get_path("fixed")).unwrap();
    filter.set_backend(backend).unwrap();
    filter
}

pub fn load_scalar(size: Size) -> Box<dyn MeasuredFilter> {
    Box::new(Batched(load_fixed(Backend::Scalar, size)))
}

pub fn load_avx2(size: Size) -> Box<dyn MeasuredFilter> {
    Box::new(Batched(load_fixed(Backend::Avx2, size)))
}

pub fn load_single(size: Size) -> Box<dyn MeasuredFilter> {
    Box::new(load_fixed(Backend::Avx2, size))
}

pub fn load_concurrent(size: Size) -> Box<dyn MeasuredFilter> {
    Box::new(Batched(ConcurrentFilter::from(load_fixed(Backend::Avx2, size))))
}

pub fn load_frozen(size: Size) -> Box<dyn MeasuredFilter> {
    Box::new(load_fixed(Backend::Avx2, size).freeze())
}

pub fn load_growing(size: Size) -> Box<dyn MeasuredFilter> {
    let mut filter = GrowingFilter::load(size.get_path("growing")).unwrap();
    filter.set_backend(Backend::Avx2).unwrap();
    Box::new(Batched(filter))
}

/// A `VerifiedFilter` has no file format, so it is built inside Valgrind.
pub fn build_verified(size: Size) -> Box<dyn MeasuredFilter> {
    let mut filter =
        Builder::new(size.get_capacity()).backend(Backend::Avx2).build_verified().unwrap();
    filter.insert_batch(&generate_members(size.get_member_count())).unwrap();
    Box::new(filter)
}

pub fn load_bloom<const CELL_BITS: usize>(size: Size) -> Box<dyn MeasuredFilter> {
    // The copy warms the simulated cache, as the checksum does when a cuckoo filter is loaded.
    let cells = fs::read(size.get_path(&format!("bloom-{CELL_BITS}"))).unwrap();
    Box::new(Bloom::<CELL_BITS>(std::hint::black_box(&cells).clone()))
}
