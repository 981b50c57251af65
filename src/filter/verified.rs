//! The exact multiset behind a filter.

use std::{borrow::Borrow, fmt, hash::Hash, mem::take};

use ahash::RandomState;
use hashbrown::{HashTable, hash_table};

use super::{
    Builder, CuckooFilter, HashedFilter, MembershipMut, membership::try_collect, store::Exclusive,
};
use crate::{
    Bitmap, Column, Error, Probe, batch, bitmap,
    key::{CHUNK, with_buffer},
};

/// An exact multiset of keys, with a filter in front that turns most absent keys away.
///
/// It has no false positives, and removing a key that is not there is harmless. It pays for that
/// with a copy of every distinct key. It hashes with `ahash` and cannot be saved; save the keys
/// from [`iter`](Self::iter) instead.
///
/// ```
/// use cuckoo_simd::VerifiedFilter;
///
/// let mut users = VerifiedFilter::<String>::with_capacity(100)?;
/// users.insert("ada")?;
/// assert!(!users.remove("grace"));
/// assert!(users.contains("ada"));
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
#[derive(Clone)]
pub struct VerifiedFilter<K> {
    /// Has one copy of the hash of each distinct key.
    filter: CuckooFilter,
    hasher: RandomState,
    keys: HashTable<(K, usize)>,
    len: usize,
}

/// One chunk of a batch insert. Its keys go into the exact table first, and then into the filter.
/// Dropping it does the latter, also when a key's `Hash` or `Clone` panics.
struct PendingInserts<'a, K: Hash + Eq> {
    set: &'a mut VerifiedFilter<K>,
    keys: &'a [K],
    /// How many leading `keys` the exact table has counted.
    key_count: usize,
    /// The first `hash_count` are those of the new ones among them.
    hashes: &'a mut [u64],
    hash_count: usize,
}

impl<K: Hash + Eq> PendingInserts<'_, K> {
    /// Adds the hashes to the filter. If memory runs out, it undoes the whole chunk.
    fn flush(&mut self) -> Result<(), Error> {
        let (set, keys) = (&mut *self.set, &self.keys[..take(&mut self.key_count)]);
        let hashes = &self.hashes[..take(&mut self.hash_count)];
        batch::insert_digests(&mut set.filter.0.view_mut(), hashes).map_err(|error| {
            remove_hashes(&mut set.filter, &hashes[..error.position().unwrap_or(0)]);
            keys.iter().for_each(|key| _ = set.remove_exact(set.hasher.hash_one(key), key));
            error.map_position(|_| 0)
        })
    }
}

impl<K: Hash + Eq> Drop for PendingInserts<'_, K> {
    fn drop(&mut self) {
        _ = self.flush();
    }
}

/// The hashes of keys that have left the exact table. Dropping it updates the filter, also when a
/// key's `Hash` panics.
struct PendingRemoves<'a> {
    filter: &'a mut CuckooFilter,
    hashes: &'a mut [u64],
    hash_count: usize,
}

impl PendingRemoves<'_> {
    fn push(&mut self, hash: u64) {
        self.hashes[self.hash_count] = hash;
        self.hash_count += 1;
        if self.hash_count == self.hashes.len() {
            remove_hashes(self.filter, &self.hashes[..take(&mut self.hash_count)]);
        }
    }
}

impl Drop for PendingRemoves<'_> {
    fn drop(&mut self) {
        remove_hashes(self.filter, &self.hashes[..self.hash_count]);
    }
}

fn remove_hashes(filter: &mut CuckooFilter, hashes: &[u64]) {
    let removed = batch::remove_digests(&mut filter.0.view_mut(), hashes);
    debug_assert!(removed.is_ok(), "the filter has every key of the exact table");
}

fn is<K: Borrow<Q>, Q: Eq + ?Sized>(key: &Q) -> impl Fn(&(K, usize)) -> bool {
    move |(held, _)| held.borrow() == key
}

/// Counts a copy of `key`, and returns its hash if the key is new.
fn add<K: Borrow<Q> + Hash, Q: Hash + Eq + ToOwned<Owned = K> + ?Sized>(
    (keys, hasher): (&mut HashTable<(K, usize)>, &RandomState),
    key: &Q,
    capacity: usize,
    inserted: usize,
) -> Result<Option<u64>, Error> {
    let hash = hasher.hash_one(key);
    if let Some((_, copies)) = keys.find_mut(hash, is(key)) {
        *copies += 1;
        return Ok(None);
    }
    if keys.len() >= capacity {
        return Err(Error::Full { inserted, capacity });
    }
    let rehash = |(held, _): &(K, usize)| hasher.hash_one(held);
    let bytes = 2 * keys.allocation_size();
    keys.try_reserve(1, rehash).map_err(|_| Error::OutOfMemory { bytes, inserted })?;
    keys.insert_unique(hash, (key.to_owned(), 1), rehash);
    Ok(Some(hash))
}

impl<K> VerifiedFilter<K> {
    /// A multiset for `capacity` distinct keys. [`Builder`](crate::Builder) has other settings.
    ///
    /// # Errors
    /// As for [`Builder::build`](crate::Builder::build).
    pub fn with_capacity(capacity: usize) -> Result<Self, Error> {
        Self::behind(HashedFilter::with_capacity(capacity)?)
    }

    /// Starts a multiset for `capacity` distinct keys, with other settings than the defaults.
    pub fn builder(capacity: usize) -> Builder<Self> {
        Builder::with_capacity(capacity)
    }

    pub(super) fn behind(HashedFilter { filter, hasher }: HashedFilter) -> Result<Self, Error> {
        let mut keys = HashTable::new();
        let bytes = filter.capacity().saturating_mul(size_of::<(K, usize)>());
        keys.try_reserve(filter.capacity(), |_| unreachable!("the table is empty"))
            .map_err(|_| Error::out_of_memory(bytes))?;
        Ok(Self { filter, hasher, keys, len: 0 })
    }

    /// Each distinct key with its number of copies, in no fixed order.
    pub fn iter(&self) -> KeyCounts<'_, K> {
        KeyCounts(self.keys.iter())
    }

    /// Removes every key, and keeps the tables.
    pub fn clear(&mut self) {
        self.keys.clear();
        self.filter.clear();
        self.len = 0;
    }

    /// The number of keys, with copies counted.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether the multiset holds no key.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// How many distinct keys the multiset takes.
    pub fn capacity(&self) -> usize {
        self.filter.capacity()
    }

    /// The memory of the filter and the exact table, without what the keys own on the heap.
    pub fn size_in_bytes(&self) -> usize {
        self.filter.size_in_bytes() + self.keys.allocation_size()
    }

    /// The share of the filter's slots that are in use.
    pub fn load_factor(&self) -> f64 {
        self.filter.load_factor()
    }

    /// Zero, since every answer is exact.
    pub fn false_positive_rate(&self) -> f64 {
        0.0
    }

    /// Zero, also when the multiset is full.
    pub fn max_false_positive_rate(&self) -> f64 {
        0.0
    }
}

impl<K: Hash + Eq + Clone> VerifiedFilter<K> {
    /// A multiset of `keys`, whose capacity is their number.
    ///
    /// # Errors
    /// As for [`Builder::build`].
    pub fn try_from_iter(keys: impl IntoIterator<Item = K>) -> Result<Self, Error> {
        let keys = try_collect(keys)?;
        let mut filter = Self::with_capacity(keys.len())?;
        filter.insert_batch(&keys).map(|()| filter)
    }

    /// [`insert_batch`](Self::insert_batch) for an iterator, which it reads in batches.
    ///
    /// # Errors
    /// As for [`CuckooFilter::try_extend`].
    pub fn try_extend(&mut self, keys: impl IntoIterator<Item = K>) -> Result<(), Error> {
        MembershipMut::try_extend(self, keys)
    }
}

impl<K: Hash + Eq> VerifiedFilter<K> {
    /// Adds one copy of `key`, which is cloned if it is new.
    ///
    /// # Errors
    /// As for [`CuckooFilter::insert`].
    pub fn insert<Q>(&mut self, key: &Q) -> Result<(), Error>
    where
        K: Borrow<Q>,
        Q: Hash + Eq + ToOwned<Owned = K> + ?Sized,
    {
        let new = add((&mut self.keys, &self.hasher), key, self.filter.capacity(), 0)?;
        self.len += 1;
        if let Some(hash) = new {
            self.filter.insert(&hash).inspect_err(|_| _ = self.remove_exact(hash, key))?;
        }
        Ok(())
    }

    /// Adds one copy of each of `keys`, in order.
    ///
    /// # Errors
    /// As for [`CuckooFilter::insert_batch`].
    pub fn insert_batch(&mut self, keys: &[K]) -> Result<(), Error>
    where
        K: Clone,
    {
        let capacity = self.capacity();
        with_buffer(keys.len().min(CHUNK), |hashes| {
            (0..).step_by(CHUNK).zip(keys.chunks(CHUNK)).try_for_each(|(start, keys)| {
                let mut pending =
                    PendingInserts { set: self, keys, key_count: 0, hashes, hash_count: 0 };
                let counted = keys.iter().try_for_each(|key| {
                    let exact = (&mut pending.set.keys, &pending.set.hasher);
                    if let Some(hash) = add(exact, key, capacity, pending.key_count)? {
                        pending.hashes[pending.hash_count] = hash;
                        pending.hash_count += 1;
                    }
                    pending.key_count += 1;
                    pending.set.len += 1;
                    Ok(())
                });
                pending.flush().and(counted).map_err(|error| error.map_position(|at| start + at))
            })
        })
    }

    /// Whether `key` is in the multiset.
    pub fn contains<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        self.count(key) > 0
    }

    /// How many copies of `key` the multiset holds.
    pub fn count<Q: Hash + Eq + ?Sized>(&self, key: &Q) -> usize
    where
        K: Borrow<Q>,
    {
        self.keys.find(self.hasher.hash_one(key), is(key)).map_or(0, |&(_, copies)| copies)
    }

    /// Removes one copy of `key`, and says whether there was one.
    pub fn remove<Q: Hash + Eq + ?Sized>(&mut self, key: &Q) -> bool
    where
        K: Borrow<Q>,
    {
        let hash = self.hasher.hash_one(key);
        let Some(removed) = self.remove_exact(hash, key) else { return false };
        // The key is dropped after the filter has changed, in case that panics.
        if removed.is_some() {
            remove_hashes(&mut self.filter, &[hash]);
        }
        true
    }

    /// Removes one copy from the exact table, if it has one. With the last copy it returns the key.
    fn remove_exact<Q: Eq + ?Sized>(&mut self, hash: u64, key: &Q) -> Option<Option<K>>
    where
        K: Borrow<Q>,
    {
        let mut entry = self.keys.find_entry(hash, is(key)).ok()?;
        // A key's `Hash` that panics inside `remove_batch` leaves entries with no copies.
        let copies = entry.get().1.checked_sub(1)?;
        entry.get_mut().1 = copies;
        self.len -= 1;
        Some((copies == 0).then(|| entry.remove().0.0))
    }

    /// Removes one copy of each of `keys`, or nothing at all.
    ///
    /// # Errors
    /// [`Error::Absent`] if a key is absent, or comes more often than the multiset has it.
    pub fn remove_batch(&mut self, keys: &[K]) -> Result<(), Error> {
        // Counts go down first and keys go only once all have, so a refusal has nothing to clone.
        for (position, key) in keys.iter().enumerate() {
            if !self.recount(key, -1) {
                keys[..position].iter().for_each(|key| _ = self.recount(key, 1));
                return Err(Error::Absent { position });
            }
        }
        with_buffer(keys.len().min(CHUNK), |hashes| {
            let mut pending = PendingRemoves { filter: &mut self.filter, hashes, hash_count: 0 };
            for key in keys {
                let hash = self.hasher.hash_one(key);
                let is_removed = |held: &(K, usize)| held.1 == 0 && held.0 == *key;
                if let Ok(entry) = self.keys.find_entry(hash, is_removed) {
                    pending.push(hash);
                    entry.remove();
                }
            }
        });
        Ok(())
    }

    /// Changes the count of a key that has an entry, unless that would take it below zero.
    fn recount(&mut self, key: &K, change: isize) -> bool {
        let entry = self.keys.find_mut(self.hasher.hash_one(key), is(key));
        let Some((_, copies)) = entry else { return false };
        let Some(changed) = copies.checked_add_signed(change) else { return false };
        (*copies, self.len) = (changed, self.len.wrapping_add_signed(change));
        true
    }

    /// A bit for each of `keys`, set if it is in the multiset.
    pub fn contains_batch(&self, keys: &[K]) -> Bitmap {
        let mut hits = Bitmap::new();
        self.contains_batch_into(keys, &mut hits);
        hits
    }

    /// [`contains_batch`](Self::contains_batch) into a bitmap whose memory is reused.
    pub fn contains_batch_into(&self, keys: &[K], hits: &mut Bitmap) {
        self.filter.contains_column_into(&self.verifying(keys), hits);
    }

    /// Replaces `rows` with the positions of the keys that are in the multiset.
    ///
    /// # Errors
    /// As for [`CuckooFilter::select_batch_into`].
    pub fn select_batch_into(&self, keys: &[K], rows: &mut Vec<u32>) -> Result<(), Error> {
        self.filter.select_column_into(&self.verifying(keys), rows)
    }

    /// How many of `keys` are in the multiset.
    pub fn count_batch(&self, keys: &[K]) -> usize {
        self.filter.count_column(&self.verifying(keys))
    }

    fn verifying<'a>(&'a self, keys: &'a [K]) -> Verifying<'a, K> {
        Verifying { exact: self, keys }
    }
}

/// A batch in which only the keys of the exact table are valid. A probe asks about validity
/// after the filter has answered, and so only for the few keys that passed.
struct Verifying<'a, K> {
    exact: &'a VerifiedFilter<K>,
    keys: &'a [K],
}

impl<K: Hash + Eq> Column for Verifying<'_, K> {
    fn rows(&self) -> usize {
        self.keys.len()
    }

    #[inline]
    fn digest_at(&self, row: usize) -> u64 {
        self.exact.hasher.hash_one(&self.keys[row])
    }

    fn retain_valid(&self, start: usize, bits: &mut [u64]) {
        bitmap::retain(bits, |row| self.exact.contains(&self.keys[start + row]));
    }
}

impl<K> fmt::Debug for VerifiedFilter<K> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut fields = f.debug_struct("VerifiedFilter");
        fields.field("len", &self.len).field("capacity", &self.capacity()).finish_non_exhaustive()
    }
}

/// Each distinct key of a [`VerifiedFilter`] with its number of copies.
///
/// ```
/// let filter = cuckoo_simd::VerifiedFilter::try_from_iter(["fig", "fig"])?;
/// assert_eq!(Vec::from_iter(&filter), [(&"fig", 2)]);
/// assert_eq!(Vec::from_iter(filter), [("fig", 2)]);
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct KeyCounts<'a, K>(hash_table::Iter<'a, (K, usize)>);

impl<'a, K> Iterator for KeyCounts<'a, K> {
    type Item = (&'a K, usize);

    fn next(&mut self) -> Option<Self::Item> {
        self.0.next().map(|(key, count)| (key, *count))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl<K> ExactSizeIterator for KeyCounts<'_, K> {}

impl<'a, K> IntoIterator for &'a VerifiedFilter<K> {
    type Item = (&'a K, usize);
    type IntoIter = KeyCounts<'a, K>;

    fn into_iter(self) -> KeyCounts<'a, K> {
        self.iter()
    }
}

impl<K> IntoIterator for VerifiedFilter<K> {
    type Item = (K, usize);
    type IntoIter = hash_table::IntoIter<(K, usize)>;

    fn into_iter(self) -> Self::IntoIter {
        self.keys.into_iter()
    }
}
