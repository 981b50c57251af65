//! A HyperLogLog count, to size a filter for keys that repeat.

use super::{Column, for_each_valid_chunk, split_mix};
use crate::Backend;

/// Estimates how many distinct keys the valid rows of `keys` hold, in one pass.
///
/// From 1,000 distinct keys up the standard error is at most 0.8%, and an error of 3% is rare. A
/// smaller count can be off by about ten. The estimate is never above the number of valid rows.
///
/// ```
/// let keys: Vec<u32> = (0..100_000).map(|row| row % 1000).collect();
/// assert!((970..1030).contains(&cuckoo_simd::estimate_distinct(&keys)));
/// ```
pub fn estimate_distinct(keys: &dyn Column) -> usize {
    // A short batch needs few registers for the same accuracy, and zeroing more would cost time.
    let index_bits = (keys.rows().max(1).ilog2() + 4).clamp(8, 15);
    let (mut small_registers, mut large_registers);
    let registers = if index_bits <= 12 {
        small_registers = [0u8; 1 << 12];
        &mut small_registers[..1 << index_bits]
    } else {
        large_registers = [0u8; 1 << 15];
        &mut large_registers[..1 << index_bits]
    };
    let (mut valid_row_count, backend) = (0, Backend::best());
    let result = for_each_valid_chunk(keys, 0..keys.rows(), backend, &mut |digests| {
        valid_row_count += digests.len();
        backend.vectorise(
            #[inline(always)]
            || update_registers(registers, index_bits, digests),
        );
        Ok(())
    });
    debug_assert!(result.is_ok());

    let (register_count, zero_count) =
        (registers.len() as f64, registers.iter().filter(|&&rank| rank == 0).count());
    // Linear counting is more accurate while over 1/32 of the registers are zero.
    let estimate = if zero_count * 32 > registers.len() {
        register_count * (register_count / zero_count as f64).ln()
    } else {
        let harmonic_sum: u128 = registers.iter().map(|rank| u128::from(1u64 << (63 - rank))).sum();
        0.7213 * register_count * register_count * 2f64.powi(63) / harmonic_sum as f64
    };
    (estimate.round() as usize).min(valid_row_count)
}

/// Raises each digest's register to its rank. Hashing is a separate loop so that it vectorises.
#[inline(always)]
fn update_registers(registers: &mut [u8], index_bits: u32, digests: &[u64]) {
    let mut hashes = [0; 64];
    for digests in digests.chunks(hashes.len()) {
        for (hash, &digest) in hashes.iter_mut().zip(digests) {
            *hash = split_mix(digest) | 1 << 48;
        }
        for hash in &hashes[..digests.len()] {
            let register = &mut registers[(hash >> (64 - index_bits)) as usize];
            *register = (*register).max(hash.trailing_zeros() as u8 + 1);
        }
    }
}
