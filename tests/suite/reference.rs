//! A reference model of a filter's answers, false positives included, from `docs/format.md` alone.
//!
//! It has no buckets and no evictions: a filter is a count for each entry.

use std::collections::HashMap;

const MULTIPLIERS: [u64; 4] = [0x9E37_79B6, 0x85EB_CA6A, 0xC2B2_AE36, 0xD35A_2D96];

pub struct Reference {
    bits: u32,
    hash_segment_bits: u32,
    fingerprint_segment_bits: u32,
    first_fingerprint_bit: u32,
    segment_buckets: u64,
    seed: u64,
    capacity: usize,
    counts: HashMap<(u64, [u64; 2], u64), usize>,
}

impl Reference {
    /// An empty model of the table that a file's header describes.
    pub fn from_header(file: &[u8]) -> Self {
        let read_word =
            |offset: usize| u64::from_le_bytes(file[offset..offset + 8].try_into().unwrap());
        Self {
            bits: file[15].into(),
            hash_segment_bits: file[17].into(),
            fingerprint_segment_bits: file[18].into(),
            first_fingerprint_bit: file[19].into(),
            segment_buckets: read_word(20) % (1 << 32),
            seed: read_word(24),
            capacity: read_word(32) as usize,
            counts: HashMap::new(),
        }
    }

    fn compute_salt(&self) -> u64 {
        let mut salt = self.seed.wrapping_add(0x9E37_79B9_7F4A_7C15);
        salt = (salt ^ salt >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        salt = (salt ^ salt >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        salt ^ salt >> 31
    }

    /// Inverts the hash. Each iteration of the inner loop recovers one more low bit.
    pub fn digest_with_hash(&self, mut hash: u64) -> u64 {
        for multiplier in MULTIPLIERS.into_iter().rev() {
            let mixed = hash;
            for _ in 0..33 {
                hash = mixed ^ (hash % (1 << 32) * multiplier);
            }
            hash = hash.rotate_left(32);
        }
        hash.rotate_left(32) ^ self.compute_salt()
    }

    /// The segment of a digest, its two positions in ascending order, and its fingerprint.
    pub fn locate_entry(&self, digest: u64) -> (u64, [u64; 2], u64) {
        let mut hash = (digest ^ self.compute_salt()).rotate_left(32);
        for multiplier in MULTIPLIERS {
            hash = hash.rotate_left(32);
            hash ^= hash % (1 << 32) * multiplier;
        }
        let (upper, lower) = (hash >> 32, hash % (1 << 32));

        let fingerprint = (upper >> (32 - self.bits)).max(1);
        let first = (lower * self.segment_buckets) >> 32;
        let offset_hash = if self.bits >= 16 {
            fingerprint >> (self.bits - 16)
        } else {
            let product = fingerprint * 0x9E3B % 65536;
            product ^ product >> 7
        };
        let second = (offset_hash * self.segment_buckets / 65536 + self.segment_buckets - first)
            % self.segment_buckets;

        let segment_hash = if self.bits == 32 || self.fingerprint_segment_bits > 0 {
            upper ^ lower
        } else {
            upper
        };
        let segment_low = segment_hash % (1 << self.hash_segment_bits);
        let stored = upper | fingerprint << (32 - self.bits);
        let segment_high =
            (stored >> self.first_fingerprint_bit) % (1 << self.fingerprint_segment_bits);
        (
            segment_low | segment_high << self.hash_segment_bits,
            [first.min(second), first.max(second)],
            fingerprint,
        )
    }

    pub fn count(&self, digest: u64) -> usize {
        self.counts.get(&self.locate_entry(digest)).copied().unwrap_or(0)
    }

    pub fn insert(&mut self, digest: u64) -> bool {
        let has_capacity = self.count(digest) > 0 || self.counts.len() < self.capacity;
        if has_capacity {
            *self.counts.entry(self.locate_entry(digest)).or_default() += 1;
        }
        has_capacity
    }

    pub fn remove(&mut self, digest: u64) -> bool {
        let entry = self.locate_entry(digest);
        let Some(count) = self.counts.remove(&entry) else { return false };
        if count > 1 {
            self.counts.insert(entry, count - 1);
        }
        true
    }

    /// The position of the first key that does not fit, if any.
    pub fn insert_all(&mut self, digests: &[u64]) -> Option<usize> {
        digests.iter().position(|&digest| !self.insert(digest))
    }

    /// The position of the first key that is absent, if any, and then nothing is removed.
    pub fn remove_all(&mut self, digests: &[u64]) -> Option<usize> {
        let absent = digests.iter().position(|&digest| !self.remove(digest))?;
        assert_eq!(self.insert_all(&digests[..absent]), None);
        Some(absent)
    }

    pub fn len(&self) -> usize {
        self.counts.values().sum()
    }

    pub fn entry_count(&self) -> usize {
        self.counts.len()
    }

    pub fn clear(&mut self) {
        self.counts.clear();
    }
}
