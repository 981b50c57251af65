//! Per-segment metadata: the overflow list, and the counts of extra copies.

use std::fmt;

use ahash::RandomState;
use hashbrown::HashTable;

use crate::error::{AllocationError, try_reserve, try_to_vec};

/// An entry of a segment: the lower of its two bucket positions, and its fingerprint.
///
/// Keys with one signature are one entry to the filter, which counts them as copies.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Signature(u64);

impl Signature {
    #[inline]
    pub fn new(position: u32, fingerprint: u32) -> Self {
        Self(u64::from(position) << 32 | u64::from(fingerprint))
    }

    pub fn position(self) -> u32 {
        (self.0 >> 32) as u32
    }

    pub fn fingerprint(self) -> u32 {
        self.0 as u32
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "position={}, fingerprint={}", self.position(), self.fingerprint())
    }
}

/// In a word of `copy_counts`, the signature takes the upper 48 bits and its count the rest.
const COUNT_BITS: u32 = 16;
const MAX_PACKED_COUNT: u64 = (1 << COUNT_BITS) - 1;
const SUMMARY_WORDS: usize = 8;
const HASHER: RandomState = RandomState::with_seeds(1, 2, 3, 4);

fn unpack_signature(packed: u64) -> Signature {
    Signature(packed >> COUNT_BITS)
}

#[inline]
fn compute_summary_bits(fingerprint: u32) -> (usize, u64) {
    let bits = 1 << (fingerprint % 64) | 1 << ((fingerprint >> 9) % 64);
    ((fingerprint >> 6) as usize % SUMMARY_WORDS, bits)
}

fn hash_signature(signature: Signature) -> u64 {
    HASHER.hash_one(signature.0)
}

fn hash_packed(packed: &u64) -> u64 {
    hash_signature(unpack_signature(*packed))
}

fn hash_excess(&(signature, _): &(Signature, u64)) -> u64 {
    hash_signature(signature)
}

/// Reserves capacity for `additional` more items in `table`.
fn reserve_items<T>(
    table: &mut HashTable<T>,
    additional: usize,
    hasher: impl Fn(&T) -> u64,
) -> Result<(), AllocationError> {
    let bytes = table.len().saturating_add(additional).saturating_mul(2 * size_of::<T>());
    table.try_reserve(additional, hasher).map_err(|_| AllocationError { bytes })
}

/// Copies `table` into one of `capacity` items, which is at least its length.
fn copy_items<T: Copy>(
    table: &HashTable<T>,
    capacity: usize,
    hasher: impl Fn(&T) -> u64,
) -> Result<HashTable<T>, AllocationError> {
    let mut copy = HashTable::new();
    reserve_items(&mut copy, capacity, &hasher)?;
    table.iter().for_each(|item| _ = copy.insert_unique(hasher(item), *item, &hasher));
    Ok(copy)
}

#[derive(Clone, Debug, Default)]
pub(crate) struct SegmentMetadata {
    /// Entries that are in no bucket. Sorted, and nearly always empty. It retains its capacity, so
    /// undoing a removal cannot fail.
    overflow: Vec<Signature>,
    /// The number of copies beyond the first, for each entry that has any. Probes never read it.
    copy_counts: HashTable<u64>,
    /// The part of each count above [`MAX_PACKED_COUNT`].
    excess: HashTable<(Signature, u64)>,
    /// A Bloom filter of the fingerprints in `copy_counts`. It lets most removes skip the lookup.
    summary: [u64; SUMMARY_WORDS],
}

impl SegmentMetadata {
    pub fn try_clone(&self) -> Result<Self, AllocationError> {
        Ok(Self {
            overflow: try_to_vec(&self.overflow)?,
            copy_counts: copy_items(&self.copy_counts, self.copy_counts.capacity(), hash_packed)?,
            excess: copy_items(&self.excess, self.excess.len(), hash_excess)?,
            summary: self.summary,
        })
    }

    pub fn heap_bytes(&self) -> usize {
        // Lengths and not capacities, so that a clone has the same size.
        self.overflow.len() * 16 + self.copy_counts.allocation_size() + self.excess.len() * 32
    }

    #[inline]
    pub fn overflow(&self) -> &[Signature] {
        &self.overflow
    }

    #[inline]
    pub fn contains_overflow_entry(&self, signature: Signature) -> bool {
        self.overflow.binary_search(&signature).is_ok()
    }

    pub fn add_overflow(&mut self, signature: Signature) -> Result<(), AllocationError> {
        try_reserve(&mut self.overflow, 1)?;
        let index = self.overflow.partition_point(|&item| item < signature);
        self.overflow.insert(index, signature);
        Ok(())
    }

    pub fn remove_overflow(&mut self, signature: Signature) {
        if let Ok(index) = self.overflow.binary_search(&signature) {
            self.overflow.remove(index);
        }
    }

    #[inline]
    pub fn may_have_copies(&self, fingerprint: u32) -> bool {
        let (word, bits) = compute_summary_bits(fingerprint);
        self.summary[word] & bits == bits
    }

    fn add_to_summary(summary: &mut [u64], signature: Signature) {
        let (word, bits) = compute_summary_bits(signature.fingerprint());
        summary[word] |= bits;
    }

    fn unpack_count(&self, packed: u64) -> (Signature, u64) {
        let signature = unpack_signature(packed);
        let count = packed & MAX_PACKED_COUNT;
        if count < MAX_PACKED_COUNT {
            return (signature, count);
        }
        let excess = self.excess.find(hash_signature(signature), |item| item.0 == signature);
        (signature, count + excess.map_or(0, |item| item.1))
    }

    pub fn get_extra_copies(&self, signature: Signature) -> u64 {
        let found = self
            .copy_counts
            .find(hash_signature(signature), |&item| unpack_signature(item) == signature);
        found.map_or(0, |&packed| self.unpack_count(packed).1)
    }

    /// Every signature that has extra copies, with their count, in unspecified order.
    pub fn iter_copy_counts(&self) -> impl ExactSizeIterator<Item = (Signature, u64)> + '_ {
        self.copy_counts.iter().map(|&packed| self.unpack_count(packed))
    }

    /// Whether counting a copy of `signature` would allocate.
    #[inline]
    pub fn needs_allocation_for(&self, signature: Signature) -> bool {
        self.copy_counts.len() == self.copy_counts.capacity()
            && self
                .copy_counts
                .find(hash_signature(signature), |&item| unpack_signature(item) == signature)
                .is_none()
    }

    /// An upper bound on the bytes that [`reserve_counters`](Self::reserve_counters) would
    /// allocate.
    pub fn estimate_reserve_bytes(&self, additional: usize) -> usize {
        let required_len = self.copy_counts.len() + additional;
        if required_len <= self.copy_counts.capacity() {
            return 0;
        }
        // A table has a power of two of 9-byte slots, and fills seven eighths of them.
        let new_bytes = (required_len * 8).div_ceil(7).next_power_of_two().max(8) * 9 + 16;
        new_bytes
            .saturating_sub(self.copy_counts.allocation_size())
            .max(self.copy_counts.allocation_size())
    }

    /// Reserves copy counters for `additional` more entries.
    pub fn reserve_counters(&mut self, additional: usize) -> Result<(), AllocationError> {
        reserve_items(&mut self.copy_counts, additional, hash_packed)
    }

    /// Adds `count` extra copies. An error changes no count.
    pub fn add_copies(&mut self, signature: Signature, count: u64) -> Result<(), AllocationError> {
        let hash = hash_signature(signature);
        let found = self.copy_counts.find_mut(hash, |&item| unpack_signature(item) == signature);
        let packed_count = found.as_ref().map_or(0, |packed| **packed & MAX_PACKED_COUNT);
        let packed_increment = count.min(MAX_PACKED_COUNT - packed_count);
        match found {
            Some(packed) => {
                Self::add_excess(&mut self.excess, signature, count - packed_increment)?;
                *packed += packed_increment;
            }
            None => {
                self.reserve_counters(1)?;
                Self::add_excess(&mut self.excess, signature, count - packed_increment)?;
                Self::add_to_summary(&mut self.summary, signature);
                self.copy_counts.insert_unique(
                    hash,
                    signature.0 << COUNT_BITS | packed_increment,
                    hash_packed,
                );
            }
        }
        Ok(())
    }

    #[inline]
    fn add_excess(
        excess: &mut HashTable<(Signature, u64)>,
        signature: Signature,
        count: u64,
    ) -> Result<(), AllocationError> {
        if count == 0 {
            return Ok(());
        }
        if let Some(item) = excess.find_mut(hash_signature(signature), |item| item.0 == signature) {
            item.1 += count;
        } else {
            reserve_items(excess, 1, hash_excess)?;
            excess.insert_unique(hash_signature(signature), (signature, count), hash_excess);
        }
        Ok(())
    }

    /// Subtracts `count` extra copies, or returns `None` if `signature` has fewer.
    ///
    /// `Some(true)` means that a counter reached zero. It keeps its slot, so that adding the copies
    /// back allocates nothing, until [`erase_zero_counts`](Self::erase_zero_counts).
    pub fn subtract_copies(&mut self, signature: Signature, count: u64) -> Option<bool> {
        let hash = hash_signature(signature);
        let packed =
            self.copy_counts.find_mut(hash, |&item| unpack_signature(item) == signature)?;
        let packed_count = *packed & MAX_PACKED_COUNT;
        let mut no_excess = 0;
        let excess = match packed_count {
            MAX_PACKED_COUNT => self.excess.find_mut(hash, |item| item.0 == signature),
            _ => None,
        };
        let excess = excess.map_or(&mut no_excess, |item| &mut item.1);
        let from_excess = count.min(*excess);
        let remaining = packed_count.checked_sub(count - from_excess)?;
        *excess -= from_excess;
        *packed -= count - from_excess;
        Some(remaining == 0 || from_excess > 0 && *excess == 0)
    }

    /// Frees the counters of `signature` that are zero.
    pub fn erase_zero_counts(&mut self, signature: Signature) {
        let hash = hash_signature(signature);
        if let Ok(entry) = self.excess.find_entry(hash, |&item| item == (signature, 0)) {
            entry.remove();
        }
        if let Ok(entry) =
            self.copy_counts.find_entry(hash, |&item| item == signature.0 << COUNT_BITS)
        {
            entry.remove();
            self.shrink_counts();
        }
    }

    /// Frees every counter that is zero.
    pub fn erase_all_zero_counts(&mut self) {
        self.excess.retain(|item| item.1 != 0);
        self.copy_counts.retain(|packed| *packed & MAX_PACKED_COUNT != 0);
        self.shrink_counts();
    }

    pub fn drop_copies(&mut self) {
        *self = Self { overflow: std::mem::take(&mut self.overflow), ..Self::default() };
    }

    /// Shrinks `copy_counts` and rebuilds `summary` after removals.
    fn shrink_counts(&mut self) {
        // If the smaller table cannot be allocated, the current one is kept.
        if self.copy_counts.len() * 8 < self.copy_counts.capacity()
            && let Ok(smaller) =
                copy_items(&self.copy_counts, self.copy_counts.len() * 2, hash_packed)
        {
            self.copy_counts = smaller;
        }
        // With many entries every summary bit is set anyway.
        if self.copy_counts.len() <= 64 {
            self.summary = Default::default();
            for &packed in &self.copy_counts {
                Self::add_to_summary(&mut self.summary, unpack_signature(packed));
            }
        }
    }
}
