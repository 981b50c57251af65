//! The keys and filters of the core's benchmarks.
#![allow(dead_code, reason = "each benchmark uses a subset")]

use cuckoo_simd::{Builder, CuckooFilter, Key};

/// Each bucket shape as `(fingerprint_bits, bucket_slots)`. The first is the default.
pub const SHAPES: [(usize, usize); 7] =
    [(16, 4), (8, 4), (8, 8), (12, 4), (12, 8), (16, 8), (32, 4)];

/// Returns a pseudorandom key that is unique to `index`.
pub fn generate_key(index: usize) -> u64 {
    let x = (index as u64 + 1).wrapping_mul(0xD1B5_4A32_D192_ED03);
    let x = (x ^ x >> 32).wrapping_mul(0xAEF1_7502_108E_F2D9);
    x ^ x >> 29
}

/// Returns the keys with the indexes `0..member_count`.
pub fn generate_members(member_count: usize) -> Vec<u64> {
    (0..member_count).map(generate_key).collect()
}

/// Returns `probe_count` keys, about `hit_percent`% of them among the first `member_count` keys.
pub fn generate_probes(member_count: usize, probe_count: usize, hit_percent: u32) -> Vec<u64> {
    let mut rng = fastrand::Rng::with_seed(hit_percent.into());
    let select_index = |row| {
        if rng.u32(..100) < hit_percent { rng.usize(..member_count) } else { member_count + row }
    };
    (0..probe_count).map(select_index).map(generate_key).collect()
}

/// Returns a string of 8 to 64 bytes that is derived from `key`.
pub fn generate_string(key: u64) -> String {
    let get_digit = |index: u64| char::from(b'0' + (key.rotate_right(6 * index as u32) % 64) as u8);
    (0..8 + (key >> 48) % 57).map(get_digit).collect()
}

/// Builds a filter, and inserts `keys` as one batch.
pub fn build_filter<K: Key>(builder: Builder, keys: &[K]) -> CuckooFilter {
    let mut filter = builder.build().unwrap();
    filter.insert_batch(keys).unwrap();
    filter
}
