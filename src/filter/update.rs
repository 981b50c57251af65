//! The changes that [`CuckooFilter`](crate::CuckooFilter) and
//! [`GrowingFilter`](crate::GrowingFilter) take through `&mut self`.

use super::{
    Filter, Frozen, FrozenFilter, MembershipMut,
    store::{Exclusive, Load, check_equal_tags},
};
use crate::{Error, Key, Update, batch, table::Table};

impl<S: Exclusive> Filter<S> {
    /// Adds one copy of `key`.
    ///
    /// # Errors
    /// [`Error::Full`] or [`Error::OutOfMemory`], and the filter is then unchanged.
    #[inline]
    pub fn insert<K: Key + ?Sized>(&mut self, key: &K) -> Result<(), Error> {
        let digest = key.digest();
        match batch::insert(&mut self.0.view_mut(), digest) {
            Ok(()) => Ok(()),
            Err(refusal) => self.grow_and_insert(refusal, digest),
        }
    }

    #[cold]
    fn grow_and_insert(&mut self, refusal: Error, digest: u64) -> Result<(), Error> {
        self.0.grow(refusal)?;
        batch::insert(&mut self.0.view_mut(), digest)
    }

    /// Adds one copy of each of `keys`, in order.
    ///
    /// # Errors
    /// [`Error::Full`] or [`Error::OutOfMemory`], which say how many leading keys went in.
    pub fn insert_batch<K: Key>(&mut self, keys: &[K]) -> Result<(), Error> {
        self.insert_column(&keys)
    }

    /// [`insert_batch`](Self::insert_batch) for an iterator, which it reads in batches.
    /// [`Membership`](crate::Membership) and [`MembershipMut`] probe and remove with iterators.
    ///
    /// ```
    /// let mut filter = cuckoo_simd::CuckooFilter::with_capacity(1000)?;
    /// filter.try_extend((0..1000).map(|id| format!("order-{id}")))?;
    /// assert!(filter.contains("order-7"));
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for `insert_batch`. The iterator may have been read past the keys that were inserted.
    pub fn try_extend<K: Key>(&mut self, keys: impl IntoIterator<Item = K>) -> Result<(), Error> {
        MembershipMut::try_extend(self, keys)
    }

    /// Removes one copy of `key`, and says whether it probed present.
    ///
    /// **Remove only keys that were inserted.** A key that was not, but is a false positive,
    /// takes another key's fingerprint with it, and that key then probes absent. Where callers
    /// cannot promise this, use a [`VerifiedFilter`](crate::VerifiedFilter).
    #[inline]
    pub fn remove<K: Key + ?Sized>(&mut self, key: &K) -> bool {
        batch::remove(&mut self.0.view_mut(), key.digest())
    }

    /// Removes one copy of each of `keys`, or nothing at all.
    ///
    /// The refusal catches nearly every batch that has keys that were never inserted. It cannot
    /// catch one whose only strangers are false positives: see [`remove`](Self::remove).
    ///
    /// # Errors
    /// [`Error::Absent`] if a key probes absent, or comes more often than the filter has it.
    pub fn remove_batch<K: Key>(&mut self, keys: &[K]) -> Result<(), Error> {
        self.remove_column(&keys)
    }

    /// Removes every key, and keeps the table.
    pub fn clear(&mut self) {
        self.0.view_mut().clear();
    }

    /// Adds every key of `other`, with its copies.
    ///
    /// Filters are sure to merge if they come from equal [`Builder`](crate::Builder)s or from
    /// [`empty_like`](Self::empty_like), in any process and on any platform, and if that capacity
    /// covers their distinct keys together. Growing filters need not have grown alike.
    ///
    /// # Errors
    /// [`Error::Mismatch`] if shape, size, seed or tag differ, and [`Error::Full`] or
    /// [`Error::OutOfMemory`] if the keys do not fit. The filter is then unchanged.
    pub fn merge(&mut self, other: &Self) -> Result<(), Error> {
        check_equal_tags(self.tag(), other.tag())?;
        self.0.merge(&other.0)
    }

    /// Gives up inserts and removes, and with them the memory that counts copies.
    pub fn freeze(self) -> FrozenFilter {
        Filter(Frozen::new(self.0.into_table()))
    }
}

impl<S: super::Counting + Load> Filter<S> {
    /// An empty filter that is sure to [`merge`](crate::CuckooFilter::merge) with this one.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`].
    pub fn empty_like(&self) -> Result<Self, Error> {
        Ok(Self(S::from_table(self.0.kind(), Table::new(self.0.settings().try_clone()?)?)))
    }
}
