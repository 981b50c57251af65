//! The instructions that the AVX2 and AVX-512 kernels need exactly as written.
//!
//! LLVM rewrites plain bucket loads, and even volatile ones, as `vpinsrd` and gathers, which take
//! twice as long on Zen 5. It also expands some intrinsics and then fails to recombine them.
#![allow(unsafe_code)]

use std::arch::{asm, x86_64::*};

use crate::geometry::BucketShape;

/// Defines `$name` as the one instruction `$mnemonic`, on two registers of class `$class`.
macro_rules! define_instruction {
    ($name:ident, $mnemonic:literal, $features:literal, $class:ident, $register:ty) => {
        #[inline]
        #[target_feature(enable = $features)]
        pub(super) fn $name(a: $register, b: $register) -> $register {
            let result;
            // SAFETY: the instruction needs only these features, and touches only its operands.
            unsafe {
                asm!(
                    concat!($mnemonic, " {}, {}, {}"),
                    lateout($class) result,
                    in($class) a,
                    in($class) b,
                    options(pure, nomem, nostack, preserves_flags),
                );
            }
            result
        }
    };
}

define_instruction!(mul_high16_256, "vpmulhuw", "avx2", ymm_reg, __m256i);
define_instruction!(shuffle_bytes_256, "vpshufb", "avx2", ymm_reg, __m256i);
define_instruction!(mul_high16_512, "vpmulhuw", "avx512bw", zmm_reg, __m512i);

/// Defines `$name` as an optimisation barrier on a pair of registers.
macro_rules! define_barrier {
    ($name:ident, $features:literal, $class:ident, $register:ty) => {
        #[inline]
        #[target_feature(enable = $features)]
        pub(super) fn $name([mut a, mut b]: [$register; 2]) -> [$register; 2] {
            // SAFETY: there is no instruction.
            unsafe {
                asm!(
                    "/* {} {} */",
                    inout($class) a,
                    inout($class) b,
                    options(nomem, nostack, preserves_flags),
                );
            }
            [a, b]
        }
    };
}

define_barrier!(materialize_256, "avx2", ymm_reg, __m256i);
define_barrier!(materialize_512, "avx512f", zmm_reg, __m512i);

/// The largest scale of an x86 address that divides the size of a bucket.
const fn get_scale<S: BucketShape>() -> usize {
    (S::BYTES | 8).isolate_lowest_one()
}

/// Loads the two buckets of shape `$shape` at `$indexes` into one register of class `$class`.
macro_rules! load_pair {
    ($shape:ident, $table:ident, $indexes:ident, $class:ident, $($instruction:literal),+) => {{
        let [low, high] = $indexes;
        let multiplier = $shape::BYTES / get_scale::<$shape>();
        let pair;
        // SAFETY: the caller guarantees that these bytes are readable, and nothing is written.
        unsafe {
            asm!(
                $($instruction),+,
                pair = out($class) pair,
                table = in(reg) $table,
                low = in(reg) low as usize * multiplier,
                high = in(reg) high as usize * multiplier,
                scale = const get_scale::<$shape>(),
                options(pure, readonly, nostack, preserves_flags),
            );
        }
        pair
    }};
}

/// Loads two buckets of up to 8 bytes, one into each 64-bit lane.
///
/// # Safety
/// `S::LOAD_BYTES` are readable at both `indexes` of `table`.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) unsafe fn load_narrow_pair<S: BucketShape>(
    table: *const u8,
    indexes: [u32; 2],
) -> __m128i {
    if S::LOAD_BYTES == 4 {
        load_pair!(
            S,
            table,
            indexes,
            xmm_reg,
            "vmovd {pair}, dword ptr [{table} + {scale} * {low}]",
            "vinsertps {pair}, {pair}, dword ptr [{table} + {scale} * {high}], 0x20"
        )
    } else {
        load_pair!(
            S,
            table,
            indexes,
            xmm_reg,
            "vmovq {pair}, qword ptr [{table} + {scale} * {low}]",
            "vmovhps {pair}, {pair}, qword ptr [{table} + {scale} * {high}]"
        )
    }
}

/// Loads two buckets of over 8 bytes, one into each 128-bit lane.
///
/// # Safety
/// 16 bytes are readable at both `indexes` of `table`.
#[inline]
#[target_feature(enable = "avx2")]
pub(super) unsafe fn load_wide_pair<S: BucketShape>(
    table: *const u8,
    indexes: [u32; 2],
) -> __m256i {
    load_pair!(
        S,
        table,
        indexes,
        ymm_reg,
        "vmovdqu {pair:x}, xmmword ptr [{table} + {scale} * {low}]",
        "vinserti128 {pair}, {pair}, xmmword ptr [{table} + {scale} * {high}], 1"
    )
}
