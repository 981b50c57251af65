//! The traits that every filter type implements for its keys, and the iterator operations.

use std::hash::Hash;

use super::{
    AnyFilter, ConcurrentFilter, Filter, HashedFilter, VerifiedFilter,
    store::{Exclusive, Store},
};
use crate::{Bitmap, Error, Key, error::try_reserve};

/// The keys that are taken from an iterator for one batch. It is a multiple of a bitmap's word.
const ITERATOR_BATCH_LEN: usize = 8192;

/// The size and the error rate of any filter. Each method is that of [`Filter`].
///
/// ```
/// use cuckoo_simd::{FilterStats, GrowingFilter, VerifiedFilter};
///
/// fn is_exact(filter: &dyn FilterStats) -> bool {
///     filter.max_false_positive_rate() == 0.0
/// }
/// assert!(is_exact(&VerifiedFilter::<u64>::with_capacity(10)?));
/// assert!(!is_exact(&GrowingFilter::default()));
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
pub trait FilterStats {
    /// The number of keys, with copies counted.
    fn len(&self) -> usize;

    /// Whether the filter holds no key.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// How many distinct keys the table takes.
    fn capacity(&self) -> usize;

    /// The memory of the filter.
    fn size_in_bytes(&self) -> usize;

    /// The false-positive rate of the filter when it is full.
    fn max_false_positive_rate(&self) -> f64;
}

/// Probes with keys of type `K`. Every filter type implements it for the keys that it takes.
///
/// ```
/// use cuckoo_simd::{FrozenFilter, HashedFilter, Membership, VerifiedFilter};
///
/// fn count_small_members(filter: &impl Membership<u64>) -> usize {
///     filter.count_iter(0..10)
/// }
/// assert_eq!(count_small_members(&FrozenFilter::from_keys(&[3, 30])?), 1);
/// assert_eq!(count_small_members(&HashedFilter::try_from_iter([3u64, 30])?), 1);
/// assert_eq!(count_small_members(&VerifiedFilter::try_from_iter([3, 30])?), 1);
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
pub trait Membership<K>: FilterStats {
    /// Whether `key` may be in the filter. `false` is always right.
    fn contains(&self, key: &K) -> bool;

    /// Replaces `hits` with a bit for each of `keys`, set if it may be in the filter.
    fn contains_batch_into(&self, keys: &[K], hits: &mut Bitmap);

    /// How many of `keys` may be in the filter.
    fn count_batch(&self, keys: &[K]) -> usize;

    /// A bit for each of `keys`, set if it may be in the filter.
    fn contains_batch(&self, keys: &[K]) -> Bitmap {
        let mut hits = Bitmap::new();
        self.contains_batch_into(keys, &mut hits);
        hits
    }

    /// [`contains_batch`](Self::contains_batch) for an iterator, which it reads in batches.
    ///
    /// ```
    /// use cuckoo_simd::{FrozenFilter, Membership};
    ///
    /// let filter = FrozenFilter::try_from_iter("a fig".split(' '))?;
    /// let hits = filter.contains_iter("a ripe fig".split(' '));
    /// assert_eq!(Vec::from_iter(hits), [true, false, true]);
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    fn contains_iter(&self, keys: impl IntoIterator<Item = K>) -> Bitmap
    where
        Self: Sized,
    {
        let (mut hits, mut batch_hits) = (Bitmap::new(), Bitmap::new());
        let mut batches = Batches::new(keys);
        while let Some(batch) = batches.read_next() {
            self.contains_batch_into(batch, &mut batch_hits);
            hits.append_aligned(&batch_hits);
        }
        hits
    }

    /// [`count_batch`](Self::count_batch) for an iterator, which it reads in batches.
    fn count_iter(&self, keys: impl IntoIterator<Item = K>) -> usize
    where
        Self: Sized,
    {
        let mut batches = Batches::new(keys);
        std::iter::from_fn(|| batches.read_next().map(|batch| self.count_batch(batch))).sum()
    }
}

/// Inserts and removes keys of type `K`. Every filter type that can change implements it, and so
/// does `&ConcurrentFilter`. The methods for slices have the errors of [`Filter`]'s.
///
/// ```
/// use cuckoo_simd::{ConcurrentFilter, Error, MembershipMut, VerifiedFilter};
///
/// fn slide_window(filter: &mut impl MembershipMut<u32>) -> Result<usize, Error> {
///     filter.try_extend(0..100)?;
///     filter.remove_iter(0..40)?;
///     Ok(filter.len())
/// }
/// assert_eq!(slide_window(&mut VerifiedFilter::with_capacity(100)?)?, 60);
/// assert_eq!(slide_window(&mut &ConcurrentFilter::with_capacity(100)?)?, 60);
/// # Ok::<(), Error>(())
/// ```
pub trait MembershipMut<K>: Membership<K> {
    /// Adds one copy of `key`.
    fn insert(&mut self, key: &K) -> Result<(), Error>;

    /// Adds one copy of each of `keys`, in order.
    fn insert_batch(&mut self, keys: &[K]) -> Result<(), Error>;

    /// Removes one copy of `key`, which must have been inserted, and returns whether it was found.
    fn remove(&mut self, key: &K) -> bool;

    /// Removes one copy of each of `keys`, or nothing at all.
    fn remove_batch(&mut self, keys: &[K]) -> Result<(), Error>;

    /// [`insert_batch`](Self::insert_batch) for an iterator, which it reads in batches.
    ///
    /// An error counts the leading keys that were inserted. The iterator may have been read
    /// further.
    fn try_extend(&mut self, keys: impl IntoIterator<Item = K>) -> Result<(), Error>
    where
        Self: Sized,
    {
        let (mut batches, mut inserted_count) = (Batches::new(keys), 0);
        while let Some(batch) = batches.read_next() {
            self.insert_batch(batch)
                .map_err(|error| error.map_position(|index| inserted_count + index))?;
            inserted_count += batch.len();
        }
        Ok(())
    }

    /// [`remove_batch`](Self::remove_batch) for an iterator. It collects the keys first, since it
    /// removes all of them or none.
    fn remove_iter(&mut self, keys: impl IntoIterator<Item = K>) -> Result<(), Error>
    where
        Self: Sized,
    {
        self.remove_batch(&try_collect(keys)?)
    }
}

/// `collect`, with an error in place of an abort.
pub(super) fn try_collect<T>(items: impl IntoIterator<Item = T>) -> Result<Vec<T>, Error> {
    let (mut items, mut collected) = (items.into_iter().peekable(), Vec::new());
    while items.peek().is_some() {
        try_reserve(&mut collected, items.size_hint().0)?;
        let spare_len = collected.capacity() - collected.len();
        collected.extend(items.by_ref().take(spare_len));
    }
    Ok(collected)
}

/// An iterator of keys as slices of one reused buffer.
struct Batches<I: Iterator> {
    keys: std::iter::Fuse<I>,
    buffer: Vec<I::Item>,
}

impl<I: Iterator> Batches<I> {
    fn new(keys: impl IntoIterator<IntoIter = I>) -> Self {
        Self { keys: keys.into_iter().fuse(), buffer: Vec::new() }
    }

    #[inline]
    fn read_next(&mut self) -> Option<&[I::Item]> {
        self.buffer.clear();
        self.buffer.extend(self.keys.by_ref().take(ITERATOR_BATCH_LEN));
        Some(&self.buffer[..]).filter(|batch| !batch.is_empty())
    }
}

/// Implements the traits by the inherent methods of `$inherent`, which take precedence in a path.
macro_rules! implement_by_inherent_methods {
    (FilterStats for $type:ty as $inherent:ty, [$($generics:tt)*]) => {
        impl<$($generics)*> FilterStats for $type {
            fn len(&self) -> usize {
                <$inherent>::len(self)
            }

            fn capacity(&self) -> usize {
                <$inherent>::capacity(self)
            }

            fn size_in_bytes(&self) -> usize {
                <$inherent>::size_in_bytes(self)
            }

            fn max_false_positive_rate(&self) -> f64 {
                <$inherent>::max_false_positive_rate(self)
            }
        }
    };
    (Membership for $type:ty as $inherent:ty, [$($generics:tt)*]) => {
        impl<$($generics)*> Membership<K> for $type {
            #[inline]
            fn contains(&self, key: &K) -> bool {
                <$inherent>::contains(self, key)
            }

            fn contains_batch_into(&self, keys: &[K], hits: &mut Bitmap) {
                <$inherent>::contains_batch_into(self, keys, hits);
            }

            fn count_batch(&self, keys: &[K]) -> usize {
                <$inherent>::count_batch(self, keys)
            }
        }
    };
    (MembershipMut for $type:ty as $inherent:ty, [$($generics:tt)*]) => {
        impl<$($generics)*> MembershipMut<K> for $type {
            #[inline]
            fn insert(&mut self, key: &K) -> Result<(), Error> {
                <$inherent>::insert(self, key)
            }

            fn insert_batch(&mut self, keys: &[K]) -> Result<(), Error> {
                <$inherent>::insert_batch(self, keys)
            }

            #[inline]
            fn remove(&mut self, key: &K) -> bool {
                <$inherent>::remove(self, key)
            }

            fn remove_batch(&mut self, keys: &[K]) -> Result<(), Error> {
                <$inherent>::remove_batch(self, keys)
            }
        }
    };
}

implement_by_inherent_methods!(FilterStats for Filter<S> as Filter<S>, [S: Store]);
implement_by_inherent_methods!(FilterStats for &ConcurrentFilter as ConcurrentFilter, []);
implement_by_inherent_methods!(FilterStats for AnyFilter as AnyFilter, []);
implement_by_inherent_methods!(FilterStats for HashedFilter as HashedFilter, []);
implement_by_inherent_methods!(FilterStats for VerifiedFilter<K> as Self, [K]);

implement_by_inherent_methods!(Membership for Filter<S> as Filter<S>, [S: Store, K: Key]);
implement_by_inherent_methods!(Membership for &ConcurrentFilter as ConcurrentFilter, [K: Key]);
implement_by_inherent_methods!(Membership for AnyFilter as AnyFilter, [K: Key]);
implement_by_inherent_methods!(Membership for HashedFilter as HashedFilter, [K: Hash]);
implement_by_inherent_methods!(Membership for VerifiedFilter<K> as Self, [K: Hash + Eq]);

implement_by_inherent_methods!(MembershipMut for Filter<S> as Filter<S>, [S: Exclusive, K: Key]);
implement_by_inherent_methods!(MembershipMut for ConcurrentFilter as ConcurrentFilter, [K: Key]);
implement_by_inherent_methods!(MembershipMut for &ConcurrentFilter as ConcurrentFilter, [K: Key]);
implement_by_inherent_methods!(MembershipMut for AnyFilter as AnyFilter, [K: Key]);
implement_by_inherent_methods!(MembershipMut for HashedFilter as HashedFilter, [K: Hash]);
implement_by_inherent_methods!(MembershipMut for VerifiedFilter<K> as Self, [K: Hash + Eq + Clone]);
