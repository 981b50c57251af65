//! Digests of decimals. Equal values get equal digests, whatever their width and scale.
//!
//! The digest is of the digits with no trailing zero. Zeros are found with no division: modulo a
//! power of two, multiplying by the inverse of 5^k divides each multiple of 5^k exactly, and takes
//! every other number beyond the largest of those quotients.

use std::{hint::select_unpredictable, sync::LazyLock};

use arrow_buffer::i256;
use cuckoo_simd::Key;

use super::adapt::{AnyColumn, make_simd_column, make_value_column};

/// Separates the digest of a fraction from that of the composite key `(scale, digits)`.
const FRACTION_DOMAIN: u64 = 0xC2B2_AE3D_27D4_EB4F;
/// Modulo 2^64.
const INVERSE_OF_FIVE: i64 = 0xCCCC_CCCC_CCCC_CCCD_u64 as i64;

/// A column of decimals that are up to 128 bits wide.
pub(super) fn make_decimal_column<N: Copy + Into<i128> + Key>(
    digits: &[N],
    scale: i8,
) -> AnyColumn<'_> {
    #[inline(always)]
    fn digest_fast<const MAX_ZEROS: u32>(digits: i128, scale: i64) -> (u64, bool) {
        let (low, high) = (digits as i64, (digits >> 64) as i64);
        (digest_i64::<MAX_ZEROS>(low, scale), high == low >> 63)
    }
    let scale = i64::from(scale);
    let slow_path = move |digits: N| digest_decimal(i256::from_i128(digits.into()), scale);
    match scale {
        ..0 => make_value_column(digits, slow_path),
        0 => Box::new(digits),
        1..4 => make_simd_column(
            digits,
            #[inline(always)]
            move |n| digest_fast::<3>(n.into(), scale),
            slow_path,
        ),
        4..10 => make_simd_column(
            digits,
            #[inline(always)]
            move |n| digest_fast::<18>(n.into(), scale),
            slow_path,
        ),
        10.. => {
            // At this scale the digits overflow 64 bits, but most values have many trailing zeros.
            let zeros = (scale as u32 - 6).min(18);
            let (power, inverse) = (10i64.pow(zeros), INVERSE_OF_FIVE.wrapping_pow(zeros));
            make_simd_column(
                digits,
                #[inline(always)]
                move |digits| {
                    let digits: i128 = digits.into();
                    let quotient = ((digits >> zeros) as i64).wrapping_mul(inverse);
                    let is_divisible = i128::from(quotient) * i128::from(power) == digits;
                    let digits = select_unpredictable(is_divisible, quotient.into(), digits);
                    digest_fast::<18>(digits, scale - i64::from(is_divisible) * i64::from(zeros))
                },
                slow_path,
            )
        }
    }
}

/// The digest of `digits * 10^-scale`. An integral value has the digest of that integer.
pub(crate) fn digest_decimal(mut digits: i256, mut scale: i64) -> u64 {
    for divisor in &*DIVISORS {
        let i64_digits = digits.to_i128().and_then(|digits| i64::try_from(digits).ok());
        if let Some(digits) = i64_digits.filter(|&digits| scale >= 0 || digits == 0) {
            return digest_i64::<18>(digits, scale);
        }
        if let Some(quotient) = divisor.divide_exact(digits) {
            digits = quotient;
            scale -= i64::from(divisor.zeros);
        }
    }
    let power = u32::try_from(-scale).ok().and_then(|zeros| i256::from_i128(10).checked_pow(zeros));
    let integer_digest = power.and_then(|power| digits.checked_mul(power)).and_then(digest_integer);
    integer_digest.unwrap_or_else(|| {
        let digits = digest_integer(digits).unwrap_or_else(|| digits.to_le_bytes().digest());
        (FRACTION_DOMAIN, scale, digits).digest()
    })
}

/// [`digest_decimal`] in machine words and with no branch, for a scale that is not negative. Either
/// the scale or the count of trailing zeros is at most `MAX_ZEROS`.
#[inline(always)]
fn digest_i64<const MAX_ZEROS: u32>(mut digits: i64, mut scale: i64) -> u64 {
    if MAX_ZEROS > 3 {
        strip_zeros::<16>(&mut digits, &mut scale);
        strip_zeros::<8>(&mut digits, &mut scale);
        strip_zeros::<4>(&mut digits, &mut scale);
    }
    strip_zeros::<2>(&mut digits, &mut scale);
    strip_zeros::<1>(&mut digits, &mut scale);
    let fraction = (FRACTION_DOMAIN, scale, digits).digest();
    select_unpredictable((scale == 0) | (digits == 0), digits.digest(), fraction)
}

/// Removes `ZEROS` trailing zeros, if there are as many after the point.
#[inline(always)]
fn strip_zeros<const ZEROS: u32>(digits: &mut i64, scale: &mut i64) {
    let inverse = const { INVERSE_OF_FIVE.wrapping_pow(ZEROS) };
    let quotient = (*digits >> ZEROS).wrapping_mul(inverse);
    let is_divisible = (*digits & ((1 << ZEROS) - 1) == 0)
        & (quotient.unsigned_abs() <= const { (1 << 63) / 5u64.pow(ZEROS) })
        & (*scale >= ZEROS.into());
    *digits = select_unpredictable(is_divisible, quotient, *digits);
    *scale -= i64::from(is_divisible) * i64::from(ZEROS);
}

/// A power of ten to divide 256-bit digits by.
struct Divisor {
    zeros: u32,
    /// The inverse of 5^zeros, and the largest quotient of a division by it.
    inverse: i256,
    limit: i256,
}

/// Applied in order, they strip up to 76 trailing zeros, the maximum for 256 bits.
static DIVISORS: LazyLock<[Divisor; 7]> = LazyLock::new(|| {
    let inverse = i256::from_le_bytes([0xCC; 32]) + i256::ONE;
    [32, 32, 16, 8, 4, 2, 1].map(|zeros| Divisor {
        zeros,
        inverse: inverse.wrapping_pow(zeros),
        limit: i256::MAX / i256::from_i128(5i128.pow(zeros)),
    })
});

impl Divisor {
    /// The quotient, if there is no remainder.
    #[inline]
    fn divide_exact(&self, digits: i256) -> Option<i256> {
        let has_zero_bits = digits.trailing_zeros() >= self.zeros;
        let quotient =
            has_zero_bits.then(|| (digits >> self.zeros as u8).wrapping_mul(self.inverse));
        quotient.filter(|quotient| (self.limit.wrapping_neg()..=self.limit).contains(quotient))
    }
}

/// The core's digest of an integer, if it fits `u128` or `i128`.
fn digest_integer(value: i256) -> Option<u64> {
    match value.to_parts() {
        (unsigned, 0) => Some(unsigned.digest()),
        _ => value.to_i128().map(|signed| signed.digest()),
    }
}
