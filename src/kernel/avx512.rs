//! 512-bit vectors on x86-64.
#![allow(unsafe_code)]

use std::arch::x86_64::*;

use bytemuck::{cast, cast_slice, pod_read_unaligned};

use super::{
    Avx2, Kernel, inline_closure, match_by_equality,
    x86::{load_narrow_pair, load_wide_pair, materialize_512, mul_high16_512},
};
use crate::geometry::BucketShape;

/// A pair holds keys 0 to 7 and 8 to 15.
#[derive(Clone, Copy)]
pub(crate) struct Avx512(());

impl Avx512 {
    #[inline]
    pub fn detect() -> Option<Self> {
        let is_supported = Avx2::detect().is_some()
            && is_x86_feature_detected!("avx512f")
            && is_x86_feature_detected!("avx512bw")
            && is_x86_feature_detected!("avx512dq")
            && is_x86_feature_detected!("avx512vl");
        is_supported.then_some(Self(()))
    }
}

/// Calls intrinsics that touch no memory, in a method whose `self` is the kernel.
macro_rules! avx512 {
    ($call:expr) => {
        // SAFETY: a value of `Avx512` exists, so the CPU has AVX-512 F and BW, which is all the
        // call needs.
        unsafe { $call }
    };
}

const ASCENDING: [u32; 16] = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15];
const EVEN: [u32; 16] = [0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30];
const ODD: [u32; 16] = [1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31];
const LOWER_TWICE: [u32; 16] = [0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5, 6, 6, 7, 7];
const UPPER_TWICE: [u32; 16] = [8, 8, 9, 9, 10, 10, 11, 11, 12, 12, 13, 13, 14, 14, 15, 15];

impl Kernel for Avx512 {
    type Register = __m512i;
    const LANES: usize = 16;

    #[inline(always)]
    fn call_with_features<R>(self, body: impl FnOnce(Self) -> R) -> R {
        #[inline(never)]
        #[target_feature(enable = "avx512f,avx512bw,avx512dq,avx512vl,bmi1,bmi2,popcnt")]
        fn call_body<R>(kernel: Avx512, body: impl FnOnce(Avx512) -> R) -> R {
            body(kernel)
        }
        // SAFETY: `self` comes from `detect`, which found each of those features.
        unsafe { call_body(self, body) }
    }

    #[inline(always)]
    fn load64(self, lanes: &[u64]) -> [__m512i; 2] {
        pod_read_unaligned(cast_slice(&lanes[..16]))
    }

    #[inline(always)]
    unsafe fn load_buckets<S: BucketShape>(
        self,
        table: *const u8,
        indexes: &[u32],
    ) -> [[__m512i; 2]; 2] {
        let concatenate = inline_closure(
            #[inline(always)]
            |[low, high]: [__m256i; 2]| {
                avx512!(_mm512_inserti64x4::<1>(_mm512_castsi256_si512(low), high))
            },
        );
        if S::WORDS == 1 {
            // SAFETY: `self` proves AVX2, and the caller guarantees that the buckets are readable.
            let load_two = inline_closure(
                #[inline(always)]
                |lane: usize| unsafe {
                    load_narrow_pair::<S>(table, [indexes[lane], indexes[lane + 1]])
                },
            );
            let load_four = inline_closure(
                #[inline(always)]
                |lane| avx512!(_mm256_setr_m128i(load_two(lane), load_two(lane + 2))),
            );
            return [[
                concatenate([load_four(0), load_four(4)]),
                concatenate([load_four(8), load_four(12)]),
            ]; 2];
        }
        // SAFETY: as above, and `S::LOAD_BYTES` is 16 for a bucket of two words.
        let load_two = inline_closure(
            #[inline(always)]
            |lane: usize| unsafe { load_wide_pair::<S>(table, [indexes[lane], indexes[lane + 2]]) },
        );
        let load_four = inline_closure(
            #[inline(always)]
            |lane| concatenate([load_two(lane), load_two(lane + 4)]),
        );
        let align_second_word = inline_closure(
            #[inline(always)]
            |a| if S::BITS == 12 { avx512!(_mm512_bslli_epi128::<2>(a)) } else { a },
        );
        let (a, b, c, d) = (load_four(0), load_four(1), load_four(8), load_four(9));
        avx512!([
            [_mm512_unpacklo_epi64(a, b), _mm512_unpacklo_epi64(c, d)],
            [
                _mm512_unpackhi_epi64(align_second_word(a), align_second_word(b)),
                _mm512_unpackhi_epi64(align_second_word(c), align_second_word(d))
            ],
        ])
    }

    #[inline(always)]
    fn materialize_pair(self, pair: [__m512i; 2]) -> [__m512i; 2] {
        avx512!(materialize_512(pair))
    }

    #[inline(always)]
    fn load32(self, lanes: &[u32]) -> __m512i {
        pod_read_unaligned(cast_slice(&lanes[..16]))
    }

    #[inline(always)]
    fn store32(self, a: __m512i, lanes: &mut [u32]) {
        lanes[..16].copy_from_slice(&cast::<_, [u32; 16]>(a))
    }

    #[inline(always)]
    fn extract_low_halves(self, [a, b]: [__m512i; 2]) -> __m512i {
        avx512!(_mm512_permutex2var_epi32(a, cast(EVEN), b))
    }

    #[inline(always)]
    fn extract_high_halves(self, [a, b]: [__m512i; 2]) -> __m512i {
        avx512!(_mm512_permutex2var_epi32(a, cast(ODD), b))
    }

    #[inline(always)]
    fn widen_lanes(self, a: __m512i) -> [__m512i; 2] {
        avx512!([
            _mm512_permutexvar_epi32(cast(LOWER_TWICE), a),
            _mm512_permutexvar_epi32(cast(UPPER_TWICE), a)
        ])
    }

    #[inline(always)]
    fn mask_nonzero_lanes(self, [a, b]: [__m512i; 2]) -> u64 {
        u16::from_le_bytes(avx512!([_mm512_test_epi64_mask(a, a), _mm512_test_epi64_mask(b, b)]))
            .into()
    }

    #[inline(always)]
    fn and(self, a: __m512i, b: __m512i) -> __m512i {
        avx512!(_mm512_and_si512(a, b))
    }

    #[inline(always)]
    fn or(self, a: __m512i, b: __m512i) -> __m512i {
        avx512!(_mm512_or_si512(a, b))
    }

    #[inline(always)]
    fn xor(self, a: __m512i, b: __m512i) -> __m512i {
        avx512!(_mm512_xor_si512(a, b))
    }

    #[inline(always)]
    fn splat64(self, value: u64) -> __m512i {
        avx512!(_mm512_set1_epi64(value as i64))
    }

    #[inline(always)]
    fn sub64(self, a: __m512i, b: __m512i) -> __m512i {
        avx512!(_mm512_sub_epi64(a, b))
    }

    #[inline(always)]
    fn mul_halves(self, a: __m512i, b: __m512i) -> __m512i {
        avx512!(_mm512_mul_epu32(a, b))
    }

    #[inline(always)]
    fn swap_halves(self, a: __m512i) -> __m512i {
        avx512!(_mm512_shuffle_epi32::<0b10_11_00_01>(a))
    }

    #[inline(always)]
    fn splat32(self, value: u32) -> __m512i {
        avx512!(_mm512_set1_epi32(value as i32))
    }

    #[inline(always)]
    fn add32(self, a: __m512i, b: __m512i) -> __m512i {
        avx512!(_mm512_add_epi32(a, b))
    }

    #[inline(always)]
    fn sub32(self, a: __m512i, b: __m512i) -> __m512i {
        avx512!(_mm512_sub_epi32(a, b))
    }

    #[inline(always)]
    fn mul32(self, a: __m512i, b: __m512i) -> __m512i {
        avx512!(_mm512_mullo_epi32(a, b))
    }

    #[inline(always)]
    fn min32(self, a: __m512i, b: __m512i) -> __m512i {
        avx512!(_mm512_min_epu32(a, b))
    }

    #[inline(always)]
    fn max32(self, a: __m512i, b: __m512i) -> __m512i {
        avx512!(_mm512_max_epu32(a, b))
    }

    #[inline(always)]
    fn shl32(self, a: __m512i, bits: u32) -> __m512i {
        avx512!(_mm512_sll_epi32(a, _mm_cvtsi32_si128(bits as i32)))
    }

    #[inline(always)]
    fn shr32(self, a: __m512i, bits: u32) -> __m512i {
        avx512!(_mm512_srl_epi32(a, _mm_cvtsi32_si128(bits as i32)))
    }

    #[inline(always)]
    fn mul_high16(self, a: __m512i, b: __m512i) -> __m512i {
        avx512!(mul_high16_512(a, b))
    }

    /// The minimum of slot XOR fingerprint is zero on a match. That takes one move out of a mask
    /// register for 16 keys, where compare instructions would take one each.
    #[inline(always)]
    fn match_lanes<S: BucketShape>(self, pairs: &[[__m512i; 2]], fingerprints: __m512i) -> u64 {
        if S::BITS == 12 {
            return match_by_equality::<Self, S>(self, pairs, fingerprints);
        }
        let min = inline_closure(
            #[inline(always)]
            |(a, b)| match S::BITS {
                8 => avx512!(_mm512_min_epu8(a, b)),
                16 => avx512!(_mm512_min_epu16(a, b)),
                _ => self.min32(a, b),
            },
        );
        let patterns = self.repeat_in_slots::<S>(fingerprints);
        let mut minimums = [self.splat64(u64::MAX); 2];
        for pair in pairs {
            for half in 0..2 {
                minimums[half] = min((minimums[half], self.xor(pair[half], patterns[half])));
            }
        }
        let mut minimum = self.extract_low_halves(minimums);
        if S::BYTES > 4 {
            minimum = min((minimum, self.extract_high_halves(minimums)));
        }
        if S::BITS <= 16 {
            minimum = min((minimum, avx512!(_mm512_rol_epi32::<16>(minimum))));
        }
        if S::BITS == 8 {
            minimum = min((minimum, avx512!(_mm512_rol_epi32::<8>(minimum))));
        }
        avx512!(_mm512_testn_epi32_mask(minimum, minimum)).into()
    }

    #[inline(always)]
    fn write_set_bit_indexes(self, word: u64, base: u32, out: &mut [u32]) -> usize {
        let mut written_count = 0;
        for first_bit in [0, 16, 32, 48] {
            let (mask, rows) = (
                (word >> first_bit) as u16,
                self.add32(self.splat32(base + first_bit), cast(ASCENDING)),
            );
            self.store32(
                avx512!(_mm512_maskz_compress_epi32(mask, rows)),
                &mut out[written_count..],
            );
            written_count += mask.count_ones() as usize;
        }
        written_count
    }
}
