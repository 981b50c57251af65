//! One key at a time. Single-key operations locate their key with it on every back end.
#![allow(unsafe_code)]

use std::hint::select_unpredictable;

use super::{Kernel, SlotMatch, load_words};
use crate::{geometry::BucketShape, table::Bucket};

/// The one lane is in the first register of a pair, and the compiler drops the second.
#[derive(Clone, Copy)]
pub(crate) struct Scalar;

impl Kernel for Scalar {
    type Register = u64;
    const LANES: usize = 1;

    #[inline(always)]
    unsafe fn load_buckets<S: BucketShape>(
        self,
        table: *const u8,
        indexes: &[u32],
    ) -> [[u64; 2]; 2] {
        // SAFETY: the caller guarantees that the bucket is readable.
        let [low, high] = unsafe { load_words::<S>(table, indexes[0]) };
        [[low, 0], [high, 0]]
    }

    #[inline(always)]
    fn load64(self, lanes: &[u64]) -> [u64; 2] {
        [lanes[0], 0]
    }

    #[inline(always)]
    fn load32(self, lanes: &[u32]) -> u64 {
        lanes[0].into()
    }

    #[inline(always)]
    fn store32(self, a: u64, lanes: &mut [u32]) {
        lanes[0] = a as u32
    }

    #[inline(always)]
    fn extract_low_halves(self, [a, _]: [u64; 2]) -> u64 {
        (a as u32).into()
    }

    #[inline(always)]
    fn extract_high_halves(self, [a, _]: [u64; 2]) -> u64 {
        a >> 32
    }

    #[inline(always)]
    fn widen_lanes(self, a: u64) -> [u64; 2] {
        [a << 32 | a, 0]
    }

    #[inline(always)]
    fn mask_nonzero_lanes(self, [a, _]: [u64; 2]) -> u64 {
        (a != 0).into()
    }

    #[inline(always)]
    fn and(self, a: u64, b: u64) -> u64 {
        a & b
    }

    #[inline(always)]
    fn or(self, a: u64, b: u64) -> u64 {
        a | b
    }

    #[inline(always)]
    fn xor(self, a: u64, b: u64) -> u64 {
        a ^ b
    }

    #[inline(always)]
    fn splat64(self, value: u64) -> u64 {
        value
    }

    #[inline(always)]
    fn sub64(self, a: u64, b: u64) -> u64 {
        a.wrapping_sub(b)
    }

    #[inline(always)]
    fn mul_halves(self, a: u64, b: u64) -> u64 {
        u64::from(a as u32) * u64::from(b as u32)
    }

    #[inline(always)]
    fn swap_halves(self, a: u64) -> u64 {
        a.rotate_left(32)
    }

    #[inline(always)]
    fn splat32(self, value: u32) -> u64 {
        value.into()
    }

    #[inline(always)]
    fn add32(self, a: u64, b: u64) -> u64 {
        (a as u32).wrapping_add(b as u32).into()
    }

    #[inline(always)]
    fn sub32(self, a: u64, b: u64) -> u64 {
        (a as u32).wrapping_sub(b as u32).into()
    }

    #[inline(always)]
    fn mul32(self, a: u64, b: u64) -> u64 {
        (a as u32).wrapping_mul(b as u32).into()
    }

    #[inline(always)]
    fn min32(self, a: u64, b: u64) -> u64 {
        (a as u32).min(b as u32).into()
    }

    #[inline(always)]
    fn max32(self, a: u64, b: u64) -> u64 {
        (a as u32).max(b as u32).into()
    }

    #[inline(always)]
    fn shl32(self, a: u64, bits: u32) -> u64 {
        ((a as u32) << bits).into()
    }

    #[inline(always)]
    fn shr32(self, a: u64, bits: u32) -> u64 {
        (a as u32 >> bits).into()
    }

    #[inline(always)]
    fn repeat_in_slots<S: BucketShape>(self, fingerprint: u64) -> [u64; 2] {
        [fingerprint * S::WORD_LOW_BITS, 0]
    }

    #[inline(always)]
    fn contains_fingerprint<S: BucketShape>(
        self,
        buckets: [Bucket<S>; 2],
        fingerprint: u32,
    ) -> bool {
        buckets[0].match_slots(fingerprint) | buckets[1].match_slots(fingerprint) != 0
    }

    #[inline(always)]
    fn find_slot<S: BucketShape>(
        self,
        buckets: [Bucket<S>; 2],
        fingerprint: u32,
    ) -> Option<SlotMatch> {
        let (first, second) =
            (buckets[0].match_slots(fingerprint), buckets[1].match_slots(fingerprint));
        if first | second == 0 {
            return None;
        }
        let matches = select_unpredictable(first != 0, first, second);
        let top_bit = if S::WORDS == 1 {
            (matches as u64).trailing_zeros()
        } else {
            matches.trailing_zeros()
        };
        Some(SlotMatch { in_first: first != 0, bit: top_bit + 1 - S::BITS })
    }
}
