//! The filter for any `T: Hash`.

use std::hash::{self, BuildHasher, Hash};

use ahash::RandomState;

use super::{Builder, CuckooFilter};
use crate::{Bitmap, Column, Error, Probe, Update};

/// A [`CuckooFilter`] for any `T: Hash`, which can be neither saved nor merged.
///
/// Its `ahash` digests differ between filters, processes and CPUs. Keys are equal as `Hash` sees
/// them, so `1u32` and `1u64` may be two keys. Each method is that of `CuckooFilter`.
///
/// ```
/// use std::{net::Ipv4Addr, path::Path};
///
/// let mut filter = cuckoo_simd::HashedFilter::with_capacity(100)?;
/// filter.insert(&(Ipv4Addr::LOCALHOST, Path::new("index.html")))?;
/// assert!(filter.contains(&(Ipv4Addr::LOCALHOST, Path::new("index.html"))));
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
///
/// ```compile_fail
/// cuckoo_simd::HashedFilter::with_capacity(100).unwrap().to_bytes();
/// ```
#[derive(Clone, Debug)]
pub struct HashedFilter {
    pub(super) filter: CuckooFilter,
    pub(super) hasher: RandomState,
}

struct Hashed<'a, T>(&'a RandomState, &'a [T]);

impl<T: Hash> Column for Hashed<'_, T> {
    fn rows(&self) -> usize {
        self.1.len()
    }

    #[inline]
    fn digest_at(&self, row: usize) -> u64 {
        self.0.hash_one(&self.1[row])
    }
}

impl HashedFilter {
    /// A filter for `capacity` distinct keys. [`Builder`](crate::Builder) has other settings.
    ///
    /// # Errors
    /// As for [`Builder::build`](crate::Builder::build).
    pub fn with_capacity(capacity: usize) -> Result<Self, Error> {
        CuckooFilter::with_capacity(capacity).map(Self::over)
    }

    /// Starts a filter for `capacity` distinct keys, with other settings than the defaults.
    pub fn builder(capacity: usize) -> Builder<Self> {
        Builder::with_capacity(capacity)
    }

    /// See [`CuckooFilter::try_from_iter`].
    ///
    /// # Errors
    /// The same.
    pub fn try_from_iter<T: Hash>(keys: impl IntoIterator<Item = T>) -> Result<Self, Error> {
        let hasher = make_random_hasher();
        let filter = CuckooFilter::try_from_iter(keys.into_iter().map(|key| hasher.hash_one(key)))?;
        Ok(Self { filter, hasher })
    }

    pub(super) fn over(filter: CuckooFilter) -> Self {
        Self { filter, hasher: make_random_hasher() }
    }

    /// [`insert_batch`](Self::insert_batch) for an iterator, which it reads in batches.
    ///
    /// # Errors
    /// As for [`CuckooFilter::try_extend`].
    pub fn try_extend<T: Hash>(&mut self, keys: impl IntoIterator<Item = T>) -> Result<(), Error> {
        self.filter.try_extend(keys.into_iter().map(|key| self.hasher.hash_one(key)))
    }

    /// Adds one copy of `key`.
    ///
    /// # Errors
    /// As for [`CuckooFilter::insert`].
    pub fn insert<T: Hash + ?Sized>(&mut self, key: &T) -> Result<(), Error> {
        self.filter.insert(&self.hasher.hash_one(key))
    }

    /// Whether `key` may be in the filter.
    pub fn contains<T: Hash + ?Sized>(&self, key: &T) -> bool {
        self.filter.contains(&self.hasher.hash_one(key))
    }

    /// How many copies of `key` the filter holds, or more.
    pub fn count<T: Hash + ?Sized>(&self, key: &T) -> usize {
        self.filter.count(&self.hasher.hash_one(key))
    }

    /// Removes one copy of `key`, which must have been inserted: see [`CuckooFilter::remove`].
    pub fn remove<T: Hash + ?Sized>(&mut self, key: &T) -> bool {
        self.filter.remove(&self.hasher.hash_one(key))
    }

    /// Adds one copy of each of `keys`, in order.
    ///
    /// # Errors
    /// As for [`CuckooFilter::insert_batch`].
    pub fn insert_batch<T: Hash>(&mut self, keys: &[T]) -> Result<(), Error> {
        self.filter.insert_column(&Hashed(&self.hasher, keys))
    }

    /// Removes one copy of each of `keys`, or nothing at all.
    ///
    /// # Errors
    /// As for [`CuckooFilter::remove_batch`].
    pub fn remove_batch<T: Hash>(&mut self, keys: &[T]) -> Result<(), Error> {
        self.filter.remove_column(&Hashed(&self.hasher, keys))
    }

    /// A bit for each of `keys`, set if it may be in the filter.
    pub fn contains_batch<T: Hash>(&self, keys: &[T]) -> Bitmap {
        let mut hits = Bitmap::new();
        self.contains_batch_into(keys, &mut hits);
        hits
    }

    /// [`contains_batch`](Self::contains_batch) into a bitmap whose memory is reused.
    pub fn contains_batch_into<T: Hash>(&self, keys: &[T], hits: &mut Bitmap) {
        self.filter.contains_column_into(&Hashed(&self.hasher, keys), hits);
    }

    /// Replaces `rows` with the positions of the keys that may be in the filter.
    ///
    /// # Errors
    /// As for [`CuckooFilter::select_batch_into`].
    pub fn select_batch_into<T: Hash>(&self, keys: &[T], rows: &mut Vec<u32>) -> Result<(), Error> {
        self.filter.select_column_into(&Hashed(&self.hasher, keys), rows)
    }

    /// How many of `keys` may be in the filter.
    pub fn count_batch<T: Hash>(&self, keys: &[T]) -> usize {
        self.filter.count_column(&Hashed(&self.hasher, keys))
    }

    /// Removes every key, and keeps the table.
    pub fn clear(&mut self) {
        self.filter.clear();
    }

    /// The number of keys, with copies counted.
    pub fn len(&self) -> usize {
        self.filter.len()
    }

    /// Whether the filter holds no key.
    pub fn is_empty(&self) -> bool {
        self.filter.is_empty()
    }

    /// How many distinct keys the filter takes.
    pub fn capacity(&self) -> usize {
        self.filter.capacity()
    }

    /// The memory of the table, its overflow and its counts of copies.
    pub fn size_in_bytes(&self) -> usize {
        self.filter.size_in_bytes()
    }

    /// The share of the slots that are in use.
    pub fn load_factor(&self) -> f64 {
        self.filter.load_factor()
    }

    /// The chance, at the present load, that a key that is not there probes present.
    pub fn false_positive_rate(&self) -> f64 {
        self.filter.false_positive_rate()
    }

    /// The highest that [`false_positive_rate`](Self::false_positive_rate) can get.
    pub fn max_false_positive_rate(&self) -> f64 {
        self.filter.max_false_positive_rate()
    }
}

/// Seeds `ahash` from the standard library's entropy, which saves a dependency on `getrandom`.
fn make_random_hasher() -> RandomState {
    let entropy = hash::RandomState::new();
    let [a, b, c, d] = [0u8, 1, 2, 3].map(|index| entropy.hash_one(index));
    RandomState::with_seeds(a, b, c, d)
}
