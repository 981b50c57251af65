//! 256-bit vectors on x86-64.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::{cast, cast_slice, pod_read_unaligned};

use super::{
    Kernel, compare_slots_by_borrow, inline_closure, repeat_by_shifts,
    x86::{load_narrow_pair, load_wide_pair, materialize_256, mul_high16_256, shuffle_bytes_256},
};
use crate::geometry::BucketShape;

/// A pair holds keys 0, 1, 4, 5 and 2, 3, 6, 7, so that no shuffle crosses a 128-bit half.
#[derive(Clone, Copy)]
pub(crate) struct Avx2(());

impl Avx2 {
    #[inline]
    pub fn detect() -> Option<Self> {
        // The loads in `x86` address memory through whole registers, which x32 leaves undefined.
        let is_supported = cfg!(target_pointer_width = "64")
            && is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("bmi1")
            && is_x86_feature_detected!("bmi2")
            && is_x86_feature_detected!("popcnt");
        is_supported.then_some(Self(()))
    }
}

/// Calls intrinsics that touch no memory, in a method whose `self` is the kernel.
macro_rules! avx2 {
    ($call:expr) => {
        // SAFETY: a value of `Avx2` exists, so the CPU has AVX2, which is all the call needs.
        unsafe { $call }
    };
}

impl Kernel for Avx2 {
    type Register = __m256i;
    const LANES: usize = 8;

    #[inline(always)]
    fn call_with_features<R>(self, body: impl FnOnce(Self) -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx2,bmi1,bmi2,popcnt")]
        fn call_body<R>(kernel: Avx2, body: impl FnOnce(Avx2) -> R) -> R {
            body(kernel)
        }
        // SAFETY: `self` comes from `detect`, which found each of those features.
        unsafe { call_body(self, body) }
    }

    #[inline(always)]
    fn load64(self, lanes: &[u64]) -> [__m256i; 2] {
        let [a, b, c, d]: [__m128i; 4] = pod_read_unaligned(cast_slice(&lanes[..8]));
        avx2!([_mm256_setr_m128i(a, c), _mm256_setr_m128i(b, d)])
    }

    #[inline(always)]
    unsafe fn load_buckets<S: BucketShape>(
        self,
        table: *const u8,
        indexes: &[u32],
    ) -> [[__m256i; 2]; 2] {
        if S::WORDS == 1 {
            // SAFETY: `self` proves AVX2, and the caller guarantees that the buckets are readable.
            let load_two = inline_closure(
                #[inline(always)]
                |lane: usize| unsafe {
                    load_narrow_pair::<S>(table, [indexes[lane], indexes[lane + 1]])
                },
            );
            return [avx2!([
                _mm256_setr_m128i(load_two(0), load_two(4)),
                _mm256_setr_m128i(load_two(2), load_two(6))
            ]); 2];
        }
        // SAFETY: as above, and `S::LOAD_BYTES` is 16 for a bucket of two words.
        let load_two = inline_closure(
            #[inline(always)]
            |lane: usize| unsafe { load_wide_pair::<S>(table, [indexes[lane], indexes[lane + 4]]) },
        );
        let align_second_word = inline_closure(
            #[inline(always)]
            |a| if S::BITS == 12 { avx2!(_mm256_bslli_epi128::<2>(a)) } else { a },
        );
        let (a, b, c, d) = (load_two(0), load_two(1), load_two(2), load_two(3));
        avx2!([
            [_mm256_unpacklo_epi64(a, b), _mm256_unpacklo_epi64(c, d)],
            [
                _mm256_unpackhi_epi64(align_second_word(a), align_second_word(b)),
                _mm256_unpackhi_epi64(align_second_word(c), align_second_word(d))
            ],
        ])
    }

    #[inline(always)]
    fn materialize_pair(self, pair: [__m256i; 2]) -> [__m256i; 2] {
        avx2!(materialize_256(pair))
    }

    #[inline(always)]
    fn load32(self, lanes: &[u32]) -> __m256i {
        pod_read_unaligned(cast_slice(&lanes[..8]))
    }

    #[inline(always)]
    fn store32(self, a: __m256i, lanes: &mut [u32]) {
        lanes[..8].copy_from_slice(&cast::<_, [u32; 8]>(a))
    }

    #[inline(always)]
    fn extract_low_halves(self, [a, b]: [__m256i; 2]) -> __m256i {
        cast(avx2!(_mm256_shuffle_ps::<0b10_00_10_00>(cast(a), cast(b))))
    }

    #[inline(always)]
    fn extract_high_halves(self, [a, b]: [__m256i; 2]) -> __m256i {
        cast(avx2!(_mm256_shuffle_ps::<0b11_01_11_01>(cast(a), cast(b))))
    }

    #[inline(always)]
    fn widen_lanes(self, a: __m256i) -> [__m256i; 2] {
        avx2!([_mm256_unpacklo_epi32(a, a), _mm256_unpackhi_epi32(a, a)])
    }

    #[inline(always)]
    fn mask_nonzero_lanes(self, [a, b]: [__m256i; 2]) -> u64 {
        // A saturating pack keeps every nonzero half nonzero.
        let zero = avx2!(_mm256_cmpeq_epi32(_mm256_packs_epi32(a, b), _mm256_setzero_si256()));
        avx2!(_mm256_movemask_ps(cast(zero))) as u64 ^ 0xFF
    }

    #[inline(always)]
    fn and(self, a: __m256i, b: __m256i) -> __m256i {
        avx2!(_mm256_and_si256(a, b))
    }

    #[inline(always)]
    fn or(self, a: __m256i, b: __m256i) -> __m256i {
        avx2!(_mm256_or_si256(a, b))
    }

    #[inline(always)]
    fn xor(self, a: __m256i, b: __m256i) -> __m256i {
        avx2!(_mm256_xor_si256(a, b))
    }

    #[inline(always)]
    fn splat64(self, value: u64) -> __m256i {
        avx2!(_mm256_set1_epi64x(value as i64))
    }

    #[inline(always)]
    fn sub64(self, a: __m256i, b: __m256i) -> __m256i {
        avx2!(_mm256_sub_epi64(a, b))
    }

    #[inline(always)]
    fn mul_halves(self, a: __m256i, b: __m256i) -> __m256i {
        avx2!(_mm256_mul_epu32(a, b))
    }

    #[inline(always)]
    fn swap_halves(self, a: __m256i) -> __m256i {
        avx2!(_mm256_shuffle_epi32::<0b10_11_00_01>(a))
    }

    #[inline(always)]
    fn splat32(self, value: u32) -> __m256i {
        avx2!(_mm256_set1_epi32(value as i32))
    }

    #[inline(always)]
    fn add32(self, a: __m256i, b: __m256i) -> __m256i {
        avx2!(_mm256_add_epi32(a, b))
    }

    #[inline(always)]
    fn sub32(self, a: __m256i, b: __m256i) -> __m256i {
        avx2!(_mm256_sub_epi32(a, b))
    }

    #[inline(always)]
    fn mul32(self, a: __m256i, b: __m256i) -> __m256i {
        avx2!(_mm256_mullo_epi32(a, b))
    }

    #[inline(always)]
    fn min32(self, a: __m256i, b: __m256i) -> __m256i {
        avx2!(_mm256_min_epu32(a, b))
    }

    #[inline(always)]
    fn max32(self, a: __m256i, b: __m256i) -> __m256i {
        avx2!(_mm256_max_epu32(a, b))
    }

    #[inline(always)]
    fn shl32(self, a: __m256i, bits: u32) -> __m256i {
        avx2!(_mm256_sll_epi32(a, _mm_cvtsi32_si128(bits as i32)))
    }

    #[inline(always)]
    fn shr32(self, a: __m256i, bits: u32) -> __m256i {
        avx2!(_mm256_srl_epi32(a, _mm_cvtsi32_si128(bits as i32)))
    }

    #[inline(always)]
    fn mul_high16(self, a: __m256i, b: __m256i) -> __m256i {
        avx2!(mul_high16_256(a, b))
    }

    #[inline(always)]
    fn repeat_in_slots<S: BucketShape>(self, fingerprints: __m256i) -> [__m256i; 2] {
        // The bytes of the first 32-bit lane that fill a 64-bit lane.
        let bytes: u64 = match S::BITS {
            8 => 0,
            16 => 0x0100_0100_0100_0100,
            _ => return repeat_by_shifts::<Self, S>(self, fingerprints),
        };
        let lane = |index: u64| bytes + index * 0x0404_0404_0404_0404;
        avx2!([
            shuffle_bytes_256(fingerprints, cast([[lane(0), lane(1)]; 2])),
            shuffle_bytes_256(fingerprints, cast([[lane(2), lane(3)]; 2])),
        ])
    }

    #[inline(always)]
    fn compare_slots<S: BucketShape>(self, words: __m256i, pattern: __m256i) -> __m256i {
        match S::BITS {
            8 => avx2!(_mm256_cmpeq_epi8(words, pattern)),
            16 => avx2!(_mm256_cmpeq_epi16(words, pattern)),
            32 => avx2!(_mm256_cmpeq_epi32(words, pattern)),
            _ => compare_slots_by_borrow::<Self, S>(self, words, pattern),
        }
    }
}
