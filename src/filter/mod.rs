//! The public types. Each is a [`Filter`] over its own kind of store, or is built on one.
#![allow(private_bounds, reason = "the traits of a store are sealed")]

mod any;
mod builder;
mod capacity;
mod column;
mod concurrent;
mod fixed;
mod frozen;
mod growing;
mod hashed;
mod membership;
#[cfg(all(test, cuckoo_loom))]
mod model_check;
#[cfg(feature = "rayon")]
mod parallel;
mod persist;
#[cfg(feature = "serde")]
mod serde;
mod store;
mod update;
mod verified;

use std::fmt;

use self::store::{CountingStore, LoadableStore, Store};
pub use self::{
    any::AnyFilter,
    builder::Builder,
    capacity::build_to_fit,
    column::{Merge, Probe, Update},
    concurrent::{Concurrent, ConcurrentFilter},
    fixed::{CuckooFilter, Fixed},
    frozen::{Frozen, FrozenFilter},
    growing::{Growing, GrowingFilter},
    hashed::HashedFilter,
    membership::{FilterStats, Membership, MembershipMut},
    verified::{KeyCounts, VerifiedFilter},
};
use crate::{Backend, Bitmap, Error, Key, batch, bitmap, error::try_reserve, format};

/// What [`CuckooFilter`], [`GrowingFilter`], [`FrozenFilter`] and [`ConcurrentFilter`] share.
///
/// Programs name those aliases. Code that serves every filter type takes a [`Membership`], or a
/// [`Probe`] for columns.
///
/// ```
/// use cuckoo_simd::{CuckooFilter, Filter, store::Fixed};
///
/// let filter: Filter<Fixed> = CuckooFilter::with_capacity(100)?;
/// assert_eq!((filter.len(), filter.capacity()), (0, 100));
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
#[derive(Clone)]
pub struct Filter<S>(S);

impl<S: Store> Filter<S> {
    /// Whether `key` may be in the filter. `false` is always correct.
    ///
    /// ```
    /// let filter = cuckoo_simd::FrozenFilter::from_keys(&["fig", "pear"])?;
    /// assert!(filter.contains("fig") && !filter.contains("plum"));
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    #[inline]
    pub fn contains<K: Key + ?Sized>(&self, key: &K) -> bool {
        self.0.contains_digest(key.digest())
    }

    /// [`contains`](Self::contains) for each of `keys`, many times faster than a loop.
    ///
    /// ```
    /// let filter = cuckoo_simd::FrozenFilter::from_keys(&[10, 30])?;
    /// let hits = filter.contains_batch(&[10, 20, 30]);
    /// assert_eq!(Vec::from_iter(hits), [true, false, true]);
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    pub fn contains_batch<K: Key>(&self, keys: &[K]) -> Bitmap {
        let mut hits = Bitmap::new();
        self.contains_batch_into(keys, &mut hits);
        hits
    }

    /// [`contains_batch`](Self::contains_batch) into a bitmap whose memory is reused.
    ///
    /// ```
    /// let filter = cuckoo_simd::FrozenFilter::from_keys(&[10, 30])?;
    /// let mut hits = cuckoo_simd::Bitmap::new();
    /// for batch in [10, 20, 30, 40].chunks(2) {
    ///     filter.contains_batch_into(batch, &mut hits);
    ///     assert_eq!(hits.as_words(), [0b01]);
    /// }
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    #[inline]
    pub fn contains_batch_into<K: Key>(&self, keys: &[K], hits: &mut Bitmap) {
        if !keys.is_empty() && batch::is_short_batch(self.backend(), keys.len()) {
            hits.resize_for_overwrite(keys.len())[0] =
                bitmap::pack_bits(keys, |key| self.contains(key));
        } else {
            self.contains_column_into(&keys, hits);
        }
    }

    /// Replaces `rows` with the positions of the keys that may be in the filter, ascending.
    ///
    /// ```
    /// let filter = cuckoo_simd::FrozenFilter::from_keys(&[10, 30])?;
    /// let mut rows = Vec::new();
    /// filter.select_batch_into(&[10, 20, 30], &mut rows)?;
    /// assert_eq!(rows, [0, 2]);
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::InvalidInput`] for a batch of more than 2^32 keys, or [`Error::OutOfMemory`].
    pub fn select_batch_into<K: Key>(&self, keys: &[K], rows: &mut Vec<u32>) -> Result<(), Error> {
        self.select_column_into(&keys, rows)
    }

    /// How many of `keys` may be in the filter.
    ///
    /// ```
    /// let filter = cuckoo_simd::FrozenFilter::from_keys(&[10, 30])?;
    /// assert_eq!(filter.count_batch(&[10, 20, 30]), 2);
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    #[inline]
    pub fn count_batch<K: Key>(&self, keys: &[K]) -> usize {
        if batch::is_short_batch(self.backend(), keys.len()) {
            return keys.iter().filter(|key| self.contains(key)).count();
        }
        self.count_column(&keys)
    }

    /// The number of keys, with copies counted. A frozen filter counts no copies.
    ///
    /// ```
    /// let filter = cuckoo_simd::CuckooFilter::try_from_iter([7, 7, 9])?;
    /// assert_eq!((filter.len(), filter.distinct_len()), (3, 2));
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    pub fn len(&self) -> usize {
        self.0.counters().len()
    }

    /// Whether the filter holds no key.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The number of keys that count against the capacity. Copies do not, nor does a key that was a
    /// false positive when it was inserted.
    pub fn distinct_len(&self) -> usize {
        self.0.counters().entry_count
    }

    /// The maximum number of distinct keys in the table. A growing filter doubles this as needed.
    ///
    /// ```
    /// let mut filter = cuckoo_simd::CuckooFilter::with_capacity(1)?;
    /// filter.insert_batch(&[7, 7, 7])?;
    /// assert_eq!(filter.distinct_len(), filter.capacity());
    /// assert!(filter.insert(&9).is_err());
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    pub fn capacity(&self) -> usize {
        self.0.settings().capacity
    }

    /// The memory of the table, its overflow and its counts of copies.
    ///
    /// It does not count the rounding of a large table to whole huge pages, which is under 2 MiB
    /// and at most an eighth of the table.
    ///
    /// ```
    /// let filter = cuckoo_simd::CuckooFilter::with_capacity(1_000_000)?;
    /// assert!(filter.size_in_bytes() * 8 <= 17 * filter.capacity());
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    pub fn size_in_bytes(&self) -> usize {
        self.0.settings().size_in_bytes(self.0.counters())
    }

    /// The fraction of the slots that are in use.
    pub fn load_factor(&self) -> f64 {
        self.distinct_len() as f64 / self.0.settings().geometry.slot_count() as f64
    }

    /// The probability, at the current load, that an absent key probes present.
    ///
    /// ```
    /// let mut filter = cuckoo_simd::CuckooFilter::with_capacity(1000)?;
    /// assert_eq!(filter.false_positive_rate(), 0.0);
    /// filter.try_extend(0..500)?;
    /// assert!(filter.false_positive_rate() < filter.max_false_positive_rate());
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    pub fn false_positive_rate(&self) -> f64 {
        self.0.settings().geometry.false_positive_rate(self.distinct_len())
    }

    /// The maximum of [`false_positive_rate`](Self::false_positive_rate).
    pub fn max_false_positive_rate(&self) -> f64 {
        match self.0.kind() {
            format::FilterKind::Growing(growth) => growth.rate,
            _ => self.0.settings().geometry.false_positive_rate(self.capacity()),
        }
    }

    /// The number of entries that are in an overflow list and not in a bucket. Nearly always zero.
    pub fn overflow_len(&self) -> usize {
        self.0.counters().overflow_count
    }

    /// The bits of a stored fingerprint.
    pub fn fingerprint_bits(&self) -> usize {
        self.0.settings().geometry.shape().bits() as usize
    }

    /// The number of slots per bucket.
    pub fn bucket_slots(&self) -> usize {
        self.0.settings().geometry.shape().slots()
    }

    /// The seed of the hash.
    pub fn seed(&self) -> u64 {
        self.0.settings().geometry.dimensions().seed
    }

    /// The instruction set that batches run on.
    pub fn backend(&self) -> Backend {
        self.0.settings().backend
    }

    /// Runs batches on `backend` from now on. A loaded filter starts on the best.
    ///
    /// ```
    /// use cuckoo_simd::{Backend, CuckooFilter};
    ///
    /// let mut filter = CuckooFilter::with_capacity(100)?;
    /// filter.set_backend(Backend::Scalar)?;
    /// assert_eq!(filter.backend(), Backend::Scalar);
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::BackendUnavailable`] if this CPU lacks it.
    pub fn set_backend(&mut self, backend: Backend) -> Result<(), Error> {
        *self.0.backend_and_tag_mut().0 = backend.check_available()?;
        Ok(())
    }

    /// User-defined bytes, which are saved with the filter.
    pub fn tag(&self) -> &[u8] {
        &self.0.settings().tag
    }

    /// Replaces the tag. Filters merge only if their tags are equal.
    ///
    /// ```
    /// use cuckoo_simd::CuckooFilter;
    ///
    /// let mut filter = CuckooFilter::with_capacity(100)?;
    /// filter.set_tag(b"order_id")?;
    /// assert_eq!(CuckooFilter::from_bytes(&filter.to_bytes())?.tag(), b"order_id");
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::InvalidSetting`] past [`MAX_TAG_LEN`](crate::MAX_TAG_LEN) bytes, or
    /// [`Error::OutOfMemory`].
    pub fn set_tag(&mut self, tag: &[u8]) -> Result<(), Error> {
        format::check_tag(tag)?;
        let stored = self.0.backend_and_tag_mut().1;
        try_reserve(stored, tag.len().saturating_sub(stored.len()))?;
        tag.clone_into(stored);
        Ok(())
    }
}

impl<S: Store + LoadableStore> Filter<S> {
    /// A copy of the filter. Unlike `clone`, it does not abort when memory runs out.
    ///
    /// ```
    /// let mut filter = cuckoo_simd::CuckooFilter::try_from_iter([7])?;
    /// let copy = filter.try_clone()?;
    /// filter.clear();
    /// assert!(copy.contains(&7));
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::OutOfMemory`].
    pub fn try_clone(&self) -> Result<Self, Error> {
        Ok(Self(S::from_table(self.0.kind(), self.0.try_copy_table()?)))
    }
}

impl<S: CountingStore> Filter<S> {
    /// The number of copies of `key`. Like a probe, it can overcount but never undercounts.
    ///
    /// ```
    /// let filter = cuckoo_simd::CuckooFilter::try_from_iter(["fig", "pear", "fig"])?;
    /// assert_eq!((filter.count("fig"), filter.count("plum")), (2, 0));
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    pub fn count<K: Key + ?Sized>(&self, key: &K) -> usize {
        self.0.count_copies(key.digest())
    }
}

impl<S: Store> fmt::Debug for Filter<S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(self.0.type_name())
            .field("len", &self.len())
            .field("capacity", &self.capacity())
            .field("fingerprint_bits", &self.fingerprint_bits())
            .field("bucket_slots", &self.bucket_slots())
            .field("backend", &self.backend())
            .finish_non_exhaustive()
    }
}
