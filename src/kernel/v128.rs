//! 128-bit vectors through `wide`: NEON on AArch64, and SSE2 on x86-64.
#![allow(unsafe_code)]

use bytemuck::{cast, cast_slice, pod_read_unaligned};
use wide::{u8x16, u16x8, u32x4, u64x2};

use super::{Kernel, Scalar, SlotMatch, compare_slots_by_borrow, inline_closure, load_words};
use crate::{geometry::BucketShape, table::Bucket};

/// Both instruction sets are part of their architecture's baseline, so no detection is needed.
#[derive(Clone, Copy)]
pub(crate) struct V128;

#[inline(always)]
fn as_u64_lanes(a: u32x4) -> u64x2 {
    cast(a)
}

/// All ones in each slot where `a` and `b` are equal, for slots of 8, 16 or 32 bits.
#[inline(always)]
fn compare_lanes<S: BucketShape>(a: u32x4, b: u32x4) -> u32x4 {
    match S::BITS {
        8 => cast(cast::<_, u8x16>(a).simd_eq(cast::<_, u8x16>(b))),
        16 => cast(cast::<_, u16x8>(a).simd_eq(cast::<_, u16x8>(b))),
        _ => a.simd_eq(b),
    }
}

/// Selects the lanes at `indexes` from the concatenation of `pair`.
#[inline(always)]
fn shuffle_lanes(pair: [u32x4; 2], indexes: [usize; 4]) -> u32x4 {
    let lanes: [u32; 8] = cast(pair);
    u32x4::from_array([lanes[indexes[0]], lanes[indexes[1]], lanes[indexes[2]], lanes[indexes[3]]])
}

impl Kernel for V128 {
    type Register = u32x4;
    const LANES: usize = 4;

    #[inline(always)]
    unsafe fn load_buckets<S: BucketShape>(
        self,
        table: *const u8,
        indexes: &[u32],
    ) -> [[u32x4; 2]; 2] {
        if S::BYTES == 16 {
            // Word by word, NEON would move these through general registers.
            // SAFETY: the caller guarantees that the buckets are readable.
            let load = inline_closure(
                #[inline(always)]
                |lane: usize| unsafe {
                    table.cast::<u64x2>().add(indexes[lane] as usize).read_unaligned()
                },
            );
            let [a, b, c, d] = [load(0), load(1), load(2), load(3)];
            return cast([
                [a.interleave_low(b), c.interleave_low(d)],
                [a.interleave_high(b), c.interleave_high(d)],
            ]);
        }
        // SAFETY: the caller guarantees that the buckets are readable.
        let load = inline_closure(
            #[inline(always)]
            |lane: usize| unsafe { load_words::<S>(table, indexes[lane]) },
        );
        let [a, b, c, d] = [load(0), load(1), load(2), load(3)];
        if S::BYTES == 4 {
            // NEON loads a 32-bit lane directly, but widens one only through a general register.
            return [self.widen_lanes(u32x4::from_array([
                a[0] as u32,
                b[0] as u32,
                c[0] as u32,
                d[0] as u32,
            ])); 2];
        }
        cast([[a[0], b[0], c[0], d[0]], [a[1], b[1], c[1], d[1]]])
    }

    #[inline(always)]
    fn load64(self, lanes: &[u64]) -> [u32x4; 2] {
        pod_read_unaligned(cast_slice(&lanes[..4]))
    }

    #[inline(always)]
    fn load32(self, lanes: &[u32]) -> u32x4 {
        u32x4::from_array([lanes[0], lanes[1], lanes[2], lanes[3]])
    }

    #[inline(always)]
    fn store32(self, a: u32x4, lanes: &mut [u32]) {
        lanes[..4].copy_from_slice(a.as_array())
    }

    #[inline(always)]
    fn extract_low_halves(self, pair: [u32x4; 2]) -> u32x4 {
        shuffle_lanes(pair, [0, 2, 4, 6])
    }

    #[inline(always)]
    fn extract_high_halves(self, pair: [u32x4; 2]) -> u32x4 {
        shuffle_lanes(pair, [1, 3, 5, 7])
    }

    #[inline(always)]
    fn widen_lanes(self, a: u32x4) -> [u32x4; 2] {
        [a.interleave_low(a), a.interleave_high(a)]
    }

    #[inline(always)]
    fn mask_nonzero_lanes(self, pair: [u32x4; 2]) -> u64 {
        let folded = self.extract_low_halves(pair) | self.extract_high_halves(pair);
        u64::from(folded.simd_eq(u32x4::splat(0)).to_bitmask()) ^ 0xF
    }

    #[inline(always)]
    fn and(self, a: u32x4, b: u32x4) -> u32x4 {
        a & b
    }

    #[inline(always)]
    fn or(self, a: u32x4, b: u32x4) -> u32x4 {
        a | b
    }

    #[inline(always)]
    fn xor(self, a: u32x4, b: u32x4) -> u32x4 {
        a ^ b
    }

    #[inline(always)]
    fn splat64(self, value: u64) -> u32x4 {
        cast(u64x2::splat(value))
    }

    #[inline(always)]
    fn sub64(self, a: u32x4, b: u32x4) -> u32x4 {
        cast(as_u64_lanes(a) - as_u64_lanes(b))
    }

    #[inline(always)]
    fn swap_halves(self, a: u32x4) -> u32x4 {
        shuffle_lanes([a, a], [1, 0, 3, 2])
    }

    #[inline(always)]
    fn mul_halves(self, a: u32x4, b: u32x4) -> u32x4 {
        cfg_select! {
            // `wide` lacks this multiply, and the portable form takes three more shuffles.
            target_arch = "x86_64" => {
                // SAFETY: every x86-64 has SSE2.
                cast(unsafe { std::arch::x86_64::_mm_mul_epu32(cast(a), cast(b)) })
            }
            _ => {
                let low_a = shuffle_lanes([a, a], [0, 2, 0, 2]);
                let products = low_a.widening_mul(shuffle_lanes([b, b], [0, 2, 0, 2]));
                cast::<_, [u32x4; 2]>(products)[0]
            }
        }
    }

    /// SSE2 has no 32-bit multiply.
    #[cfg(target_arch = "x86_64")]
    #[inline(always)]
    fn mul_high16(self, a: u32x4, b: u32x4) -> u32x4 {
        cast(cast::<_, u16x8>(a).mul_keep_high(cast(b)))
    }

    #[inline(always)]
    fn splat32(self, value: u32) -> u32x4 {
        u32x4::splat(value)
    }

    #[inline(always)]
    fn add32(self, a: u32x4, b: u32x4) -> u32x4 {
        a + b
    }

    #[inline(always)]
    fn sub32(self, a: u32x4, b: u32x4) -> u32x4 {
        a - b
    }

    #[inline(always)]
    fn mul32(self, a: u32x4, b: u32x4) -> u32x4 {
        a * b
    }

    #[inline(always)]
    fn min32(self, a: u32x4, b: u32x4) -> u32x4 {
        a.min(b)
    }

    #[inline(always)]
    fn max32(self, a: u32x4, b: u32x4) -> u32x4 {
        a.max(b)
    }

    #[inline(always)]
    fn shl32(self, a: u32x4, bits: u32) -> u32x4 {
        a << bits
    }

    #[inline(always)]
    fn shr32(self, a: u32x4, bits: u32) -> u32x4 {
        a >> bits
    }

    #[inline(always)]
    fn compare_slots<S: BucketShape>(self, words: u32x4, pattern: u32x4) -> u32x4 {
        match S::BITS {
            12 => compare_slots_by_borrow::<Self, S>(self, words, pattern),
            _ => compare_lanes::<S>(words, pattern),
        }
    }
}

/// All ones in each slot of `buckets` that holds `fingerprint`, for slots of 8, 16 or 32 bits.
/// Buckets of one word share the first register.
#[inline(always)]
fn compare_buckets<S: BucketShape>(buckets: [Bucket<S>; 2], fingerprint: u32) -> [u32x4; 2] {
    let pattern: u32x4 = match S::BITS {
        8 => cast(u8x16::splat(fingerprint as u8)),
        16 => cast(u16x8::splat(fingerprint as u16)),
        _ => u32x4::splat(fingerprint),
    };
    let compare =
        |low: u128, high: u128| compare_lanes::<S>(cast([low as u64, high as u64]), pattern);
    let (first, second) = (buckets[0].bits(), buckets[1].bits());
    match S::WORDS {
        1 => [compare(first, second), u32x4::splat(0)],
        _ => [compare(first, first >> 64), compare(second, second >> 64)],
    }
}

/// [`Kernel::find_slot`] for every vector kernel: one key's buckets fill at most two registers.
#[inline(always)]
pub(super) fn find_slot<S: BucketShape>(
    buckets: [Bucket<S>; 2],
    fingerprint: u32,
) -> Option<SlotMatch> {
    if S::BITS == 12 {
        return Scalar.find_slot(buckets, fingerprint);
    }
    let [low, high]: [u8x16; 2] = cast(compare_buckets(buckets, fingerprint));
    let bytes = low.to_bitmask() | if S::WORDS == 1 { 0 } else { high.to_bitmask() << 16 };
    let (bit, bucket_bits) = (bytes.trailing_zeros() * 8, S::WORDS as u32 * 64);
    (bytes != 0).then_some(SlotMatch { in_first: bit < bucket_bits, bit: bit % bucket_bits })
}

/// [`Kernel::contains_fingerprint`] for every vector kernel. NEON takes five instructions to make
/// the bit mask that [`find_slot`] needs, and two to test a register.
#[inline(always)]
pub(super) fn contains_fingerprint<S: BucketShape>(
    buckets: [Bucket<S>; 2],
    fingerprint: u32,
) -> bool {
    if S::BITS == 12 {
        return Scalar.contains_fingerprint(buckets, fingerprint);
    }
    let [low, high] = compare_buckets(buckets, fingerprint);
    cast::<_, u8x16>(low | high).any()
}
