//! Digests of integers and floats. Equal values get equal digests, whatever their types.

use bytemuck::{Pod, cast_slice};

use super::{Key, append_field};
use crate::Backend;

// Each class of value that a `u64` cannot hold is XORed with its own constant, so that it does not
// collide with the `u64` of the same bits: -1 is not `u64::MAX`.
const NEGATIVE_SALT: u64 = 0x5851_F42D_4C95_7F2D;
const FLOAT_SALT: u64 = 0xA076_1D64_78BD_642F;
const WIDE_SALT: u64 = 0xE703_7ED1_A0B4_28DB;

const TWO_TO_63: f64 = (1u64 << 63) as f64;
const CANONICAL_NAN: u64 = 0x7FF8 << 48;

impl Key for u64 {
    #[inline]
    fn digest(&self) -> u64 {
        *self
    }

    #[inline]
    fn as_digests(keys: &[u64]) -> Option<&[u64]> {
        Some(keys)
    }
}

#[inline(always)]
fn digest_signed(value: i64) -> u64 {
    value as u64 ^ if value < 0 { NEGATIVE_SALT } else { 0 }
}

macro_rules! impl_integer_keys {
    ($($integer:ty),* => |$value:ident| $digest:expr) => {$(
        impl Key for $integer {
            #[inline(always)]
            fn digest(&self) -> u64 {
                let $value = *self;
                $digest
            }

            fn digest_all(keys: &[Self], out: &mut [u64], backend: Backend) {
                backend.vectorise(#[inline(always)] || {
                    for (digest, key) in out.iter_mut().zip(keys) {
                        *digest = key.digest();
                    }
                });
            }
        }
    )*};
}
impl_integer_keys!(bool, u8, u16, u32, usize => |value| value as u64);
impl_integer_keys!(i8, i16, i32, i64, isize => |value| digest_signed(value as i64));

/// The digest of an integer outside the range of both `i64` and `u64`.
#[cold]
fn digest_wide_integer(is_negative: bool, magnitude: u128) -> u64 {
    let significant_bits = magnitude.bit_width() - magnitude.trailing_zeros();
    if significant_bits <= f64::MANTISSA_DIGITS {
        let float = magnitude as f64;
        return if is_negative { -float } else { float }.digest();
    }
    let high = append_field(WIDE_SALT ^ u64::from(is_negative), (magnitude >> 64) as u64);
    append_field(high, magnitude as u64)
}

/// Digests `keys` with `fast_path`, which is branch-free so that the loop vectorises, and which
/// also returns whether its result is valid. A chunk with any invalid result is digested again, key
/// by key.
#[inline(always)]
fn digest_with_fast_path<K: Key + Pod, Raw: Pod>(
    keys: &[K],
    out: &mut [u64],
    backend: Backend,
    fast_path: impl Fn(Raw) -> (u64, bool),
) {
    const CHUNK_LEN: usize = 256;
    backend.vectorise(
        #[inline(always)]
        || {
            for (out, keys) in out.chunks_mut(CHUNK_LEN).zip(keys.chunks(CHUNK_LEN)) {
                let mut invalid_mask = 0u64;
                for (digest, &key) in out.iter_mut().zip(cast_slice(keys)) {
                    let (fast_digest, is_valid) = fast_path(key);
                    *digest = fast_digest;
                    invalid_mask |= if is_valid { 0 } else { u64::MAX };
                }
                if invalid_mask != 0 {
                    for (digest, key) in out.iter_mut().zip(keys) {
                        *digest = key.digest();
                    }
                }
            }
        },
    );
}

impl Key for u128 {
    #[inline]
    fn digest(&self) -> u64 {
        u64::try_from(*self).unwrap_or_else(|_| digest_wide_integer(false, *self))
    }

    fn digest_all(keys: &[Self], out: &mut [u64], backend: Backend) {
        // Loops over 64-bit halves vectorise, and loops over 128-bit integers do not.
        digest_with_fast_path(keys, out, backend, |[low, high]: [u64; 2]| (low, high == 0));
    }
}

impl Key for i128 {
    #[inline]
    fn digest(&self) -> u64 {
        match i64::try_from(*self) {
            Ok(value) => digest_signed(value),
            Err(_) if *self < 0 => digest_wide_integer(true, self.unsigned_abs()),
            Err(_) => self.unsigned_abs().digest(),
        }
    }

    fn digest_all(keys: &[Self], out: &mut [u64], backend: Backend) {
        digest_with_fast_path(keys, out, backend, |[low, high]: [i64; 2]| {
            (digest_signed(low), high == low >> 63)
        });
    }
}

/// The digest of a float below 2^51 in magnitude, and whether `value` is one.
///
/// Adding 1.5 * 2^52 leaves the nearest integer in the low mantissa bits. AVX2 has no conversion
/// from floats to 64-bit integers, but it has this.
#[inline(always)]
fn digest_small_float(value: f64) -> (u64, bool) {
    const ROUNDING_BIAS: f64 = (3u64 << 51) as f64;
    let shifted = value + ROUNDING_BIAS;
    let integer = shifted.to_bits().wrapping_sub(ROUNDING_BIAS.to_bits()) as i64;
    let is_integer = shifted - ROUNDING_BIAS == value;
    let digest = if is_integer { digest_signed(integer) } else { value.to_bits() ^ FLOAT_SALT };
    (digest, value.abs() < (1u64 << 51) as f64)
}

impl Key for f64 {
    #[inline]
    fn digest(&self) -> u64 {
        let value = *self;
        if (-TWO_TO_63..TWO_TO_63).contains(&value) && value as i64 as f64 == value {
            digest_signed(value as i64)
        } else if (TWO_TO_63..2.0 * TWO_TO_63).contains(&value) {
            value as u64
        } else if value.is_nan() {
            CANONICAL_NAN ^ FLOAT_SALT
        } else {
            value.to_bits() ^ FLOAT_SALT
        }
    }

    fn digest_all(keys: &[Self], out: &mut [u64], backend: Backend) {
        digest_with_fast_path(keys, out, backend, digest_small_float);
    }
}

impl Key for f32 {
    #[inline]
    fn digest(&self) -> u64 {
        f64::from(*self).digest()
    }

    fn digest_all(keys: &[Self], out: &mut [u64], backend: Backend) {
        digest_with_fast_path(keys, out, backend, |key: f32| digest_small_float(key.into()));
    }
}
