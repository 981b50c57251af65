//! The vector operations of the pipelines, with one file per instruction set.
#![allow(unsafe_code)]

#[cfg(target_arch = "x86_64")]
mod avx2;
#[cfg(target_arch = "x86_64")]
mod avx512;
mod detect;
mod scalar;
mod v128;
#[cfg(target_arch = "x86_64")]
mod x86;

#[cfg(target_arch = "x86_64")]
pub(crate) use self::{avx2::Avx2, avx512::Avx512};
pub(crate) use self::{detect::with_kernel, scalar::Scalar, v128::V128};
use crate::{geometry::BucketShape, table::Bucket};

/// The maximum of [`Kernel::LANES`] over all kernels.
pub(crate) const MAX_LANES: usize = 16;

/// An instruction set. A value of a kernel type is proof that the CPU has it.
///
/// A register holds one 32-bit lane for each of [`LANES`](Self::LANES) keys. A pair of registers
/// holds a 64-bit lane for each, and the order of keys in a pair is specific to the kernel. Every
/// method must be `#[inline(always)]`, to be compiled with the target features of the entry point
/// that calls it.
pub(crate) trait Kernel: Copy {
    type Register: Copy;
    const LANES: usize;

    /// Runs `body`, which must be `#[inline(always)]`, in a separate function that is compiled for
    /// this instruction set. A loop there shares no registers or stack frame with its caller.
    #[inline(never)]
    fn call_with_features<R>(self, body: impl FnOnce(Self) -> R) -> R {
        body(self)
    }

    /// Returns `pair` through an optimisation barrier. The compiler would otherwise sink the
    /// computation to its first use, which merges two stages of the pipeline. A narrow kernel needs
    /// no barrier, because its steps span several registers and store their pairs in memory.
    #[inline(always)]
    fn materialize_pair(self, pair: [Self::Register; 2]) -> [Self::Register; 2] {
        pair
    }

    // Moving between memory, 64-bit lanes and 32-bit lanes.

    /// A pair of the first `LANES` of `lanes`.
    fn load64(self, lanes: &[u64]) -> [Self::Register; 2];
    /// A pair for each of the `S::WORDS` words of key `i`'s bucket, which is `indexes[i]` of
    /// `table`. Above 12-bit slots a lane has unspecified bits, and above a 4-byte bucket it has
    /// zeros or the bucket again.
    ///
    /// # Safety
    /// `S::LOAD_BYTES` are readable at each of the first `LANES` of `indexes`.
    unsafe fn load_buckets<S: BucketShape>(
        self,
        table: *const u8,
        indexes: &[u32],
    ) -> [[Self::Register; 2]; 2];
    fn load32(self, lanes: &[u32]) -> Self::Register;
    fn store32(self, a: Self::Register, lanes: &mut [u32]);
    fn extract_low_halves(self, pair: [Self::Register; 2]) -> Self::Register;
    fn extract_high_halves(self, pair: [Self::Register; 2]) -> Self::Register;
    /// Each 32-bit lane in both halves of a 64-bit lane.
    fn widen_lanes(self, a: Self::Register) -> [Self::Register; 2];
    /// Bit `i` is set if key `i` has a nonzero lane.
    fn mask_nonzero_lanes(self, pair: [Self::Register; 2]) -> u64;

    // Lanes of either width.

    fn and(self, a: Self::Register, b: Self::Register) -> Self::Register;
    fn or(self, a: Self::Register, b: Self::Register) -> Self::Register;
    fn xor(self, a: Self::Register, b: Self::Register) -> Self::Register;

    // 64-bit lanes.

    fn splat64(self, value: u64) -> Self::Register;
    fn sub64(self, a: Self::Register, b: Self::Register) -> Self::Register;
    /// The full product of the low halves.
    fn mul_halves(self, a: Self::Register, b: Self::Register) -> Self::Register;
    fn swap_halves(self, a: Self::Register) -> Self::Register;

    // 32-bit lanes.

    fn splat32(self, value: u32) -> Self::Register;
    fn add32(self, a: Self::Register, b: Self::Register) -> Self::Register;
    fn sub32(self, a: Self::Register, b: Self::Register) -> Self::Register;
    fn mul32(self, a: Self::Register, b: Self::Register) -> Self::Register;
    fn min32(self, a: Self::Register, b: Self::Register) -> Self::Register;
    fn max32(self, a: Self::Register, b: Self::Register) -> Self::Register;
    fn shl32(self, a: Self::Register, bits: u32) -> Self::Register;
    fn shr32(self, a: Self::Register, bits: u32) -> Self::Register;

    /// `a * b >> 16`, for lanes below 2^16.
    #[inline(always)]
    fn mul_high16(self, a: Self::Register, b: Self::Register) -> Self::Register {
        self.shr32(self.mul32(a, b), 16)
    }

    // Compares.

    /// A pair in which each key's fingerprint fills every slot of its 64-bit lane.
    #[inline(always)]
    fn repeat_in_slots<S: BucketShape>(self, fingerprints: Self::Register) -> [Self::Register; 2] {
        repeat_by_shifts::<Self, S>(self, fingerprints)
    }

    /// Nonzero in each 64-bit lane where a slot of `words` equals that slot of `pattern`.
    #[inline(always)]
    fn compare_slots<S: BucketShape>(
        self,
        words: Self::Register,
        pattern: Self::Register,
    ) -> Self::Register {
        compare_slots_by_borrow::<Self, S>(self, words, pattern)
    }

    /// Bit `i` is set if a slot in key `i`'s lane of any of `pairs` holds its fingerprint.
    #[inline(always)]
    fn match_lanes<S: BucketShape>(
        self,
        pairs: &[[Self::Register; 2]],
        fingerprints: Self::Register,
    ) -> u64 {
        match_by_equality::<Self, S>(self, pairs, fingerprints)
    }

    /// Finds one key's fingerprint in its two buckets.
    #[inline(always)]
    fn find_slot<S: BucketShape>(
        self,
        buckets: [Bucket<S>; 2],
        fingerprint: u32,
    ) -> Option<SlotMatch> {
        v128::find_slot(buckets, fingerprint)
    }

    /// Whether [`find_slot`](Self::find_slot) finds `fingerprint`.
    #[inline(always)]
    fn contains_fingerprint<S: BucketShape>(
        self,
        buckets: [Bucket<S>; 2],
        fingerprint: u32,
    ) -> bool {
        v128::contains_fingerprint(buckets, fingerprint)
    }

    // Results.

    /// Writes `base` plus the index of each set bit of `word` to `out`, and returns their number.
    /// It may overwrite the next [`MAX_LANES`] elements, which `out` must have.
    #[inline(always)]
    fn write_set_bit_indexes(self, word: u64, base: u32, out: &mut [u32]) -> usize {
        let mut written_count = 0;
        for (index, byte) in (0..).zip(word.to_le_bytes()) {
            let positions =
                SET_BIT_POSITIONS[usize::from(byte)].map(|bit| base + index * 8 + u32::from(bit));
            out[written_count..written_count + 8].copy_from_slice(&positions);
            written_count += byte.count_ones() as usize;
        }
        written_count
    }
}

/// The words of bucket `index`, for a kernel that has no gather instruction to avoid. A bucket of
/// one word gives it twice.
///
/// # Safety
/// `S::LOAD_BYTES` are readable at `index`.
#[inline(always)]
unsafe fn load_words<S: BucketShape>(table: *const u8, index: u32) -> [u64; 2] {
    // SAFETY: the last word starts at least 8 bytes before the end of those bytes.
    unsafe {
        let start = table.add(index as usize * S::BYTES);
        if S::LOAD_BYTES == 4 {
            return [start.cast::<u32>().read_unaligned().into(); 2];
        }
        let last = start.add(S::BYTES - S::BYTES / S::WORDS);
        [start.cast::<u64>().read_unaligned(), last.cast::<u64>().read_unaligned()]
    }
}

/// The identity function. It lets a named closure be `#[inline(always)]`, an attribute that only a
/// closure in argument position can have.
#[inline(always)]
pub(crate) fn inline_closure<F>(closure: F) -> F {
    closure
}

/// The slot that holds a key's fingerprint, in one of its two buckets.
#[derive(Clone, Copy)]
pub(crate) struct SlotMatch {
    pub in_first: bool,
    /// The slot's lowest bit in its bucket.
    pub bit: u32,
}

/// [`Kernel::repeat_in_slots`] for slots of any width.
#[inline(always)]
fn repeat_by_shifts<K: Kernel, S: BucketShape>(
    k: K,
    fingerprints: K::Register,
) -> [K::Register; 2] {
    let duplicate_bits = |a, bits| if bits < 32 { k.or(a, k.shl32(a, bits)) } else { a };
    let two_slots = duplicate_bits(fingerprints, S::BITS);
    if S::BITS == 12 {
        // Two slots are 24 bits, and a multiply by 2^24 + 1 makes them four.
        let ([a, b], multiplier) = (k.widen_lanes(two_slots), k.splat64(1 << 24 | 1));
        return [k.mul_halves(a, multiplier), k.mul_halves(b, multiplier)];
    }
    k.widen_lanes(duplicate_bits(two_slots, 2 * S::BITS))
}

/// [`Kernel::match_lanes`] as the union of [`Kernel::compare_slots`].
#[inline(always)]
fn match_by_equality<K: Kernel, S: BucketShape>(
    k: K,
    pairs: &[[K::Register; 2]],
    fingerprints: K::Register,
) -> u64 {
    let patterns = k.repeat_in_slots::<S>(fingerprints);
    let mut match_masks = [k.splat64(0); 2];
    for pair in pairs {
        for half in 0..2 {
            match_masks[half] =
                k.or(match_masks[half], k.compare_slots::<S>(pair[half], patterns[half]));
        }
    }
    k.mask_nonzero_lanes(match_masks)
}

/// [`Kernel::compare_slots`] for slots of any width: only a zero slot borrows when one is
/// subtracted from it. That is exact for "any slot", though not for counting them.
#[inline(always)]
fn compare_slots_by_borrow<K: Kernel, S: BucketShape>(
    k: K,
    words: K::Register,
    pattern: K::Register,
) -> K::Register {
    let difference = k.xor(words, pattern);
    let borrowed = k.sub64(difference, k.splat64(S::WORD_LOW_BITS));
    let flipped = k.and(borrowed, k.xor(difference, k.splat64(u64::MAX)));
    k.and(flipped, k.splat64(S::WORD_LOW_BITS << (S::BITS - 1)))
}

/// The positions of the set bits of each byte, padded with zeros.
static SET_BIT_POSITIONS: [[u8; 8]; 256] = {
    let (mut table, mut byte) = ([[0; 8]; 256], 0usize);
    while byte < 256 {
        let (mut remaining_bits, mut position_count) = (byte, 0);
        while remaining_bits != 0 {
            table[byte][position_count] = remaining_bits.trailing_zeros() as u8;
            (remaining_bits, position_count) =
                (remaining_bits & (remaining_bits - 1), position_count + 1);
        }
        byte += 1;
    }
    table
};
