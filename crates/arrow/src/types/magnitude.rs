//! The rule for integers against floats.
//!
//! A SQL join rounds the integer to the float's type, so 2^53 + 1 equals the float 2^53. Digests
//! are exact and would miss that pair. It needs a large number on both sides, so each side
//! records whether it has one, and only then is the comparison rejected.

use std::ops::BitOr;

use super::Kind;

/// The float kinds, with the power of two from which each cannot represent every integer.
const FLOAT_PRECISIONS: [(Kind, u32); 3] =
    [(Kind::Float16, 11), (Kind::Float32, 24), (Kind::Float64, 53)];

/// The precision limits that a column's values reach. Bit `i` of each mask is for `FLOATS[i]`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct MagnitudeFlags {
    /// An integer has reached that float kind's limit.
    pub(super) integers: u8,
    /// A float of that kind has reached it.
    pub(super) floats: u8,
}

impl MagnitudeFlags {
    const ALL: u8 = 0b111;

    /// The flags of an integer of `magnitude`, which may be the bitwise OR of many magnitudes.
    #[inline]
    pub(crate) fn from_integer(magnitude: u128) -> Self {
        let get_flag =
            |index: usize| u8::from(magnitude >> FLOAT_PRECISIONS[index].1 != 0) << index;
        Self { integers: get_flag(0) | get_flag(1) | get_flag(2), floats: 0 }
    }

    /// The flags of a `value` that was widened from `kind`.
    #[inline]
    pub(crate) fn from_float(kind: Kind, value: f64) -> Self {
        let index = kind as usize - Kind::Float16 as usize;
        let limit = (1u64 << FLOAT_PRECISIONS[index].1) as f64;
        // Only a 16-bit float is so narrow that integers round to its infinity.
        let is_large = (value.abs() >= limit) & (value.is_finite() | (kind == Kind::Float16));
        Self { integers: 0, floats: u8::from(is_large) << index }
    }

    /// The worst-case flags of a column of `kind` whose values are unknown.
    pub(crate) fn from_unknown_values(kind: Kind) -> Self {
        match kind {
            Kind::Int | Kind::UInt => Self { integers: Self::ALL, floats: 0 },
            _ if kind.is_float() => Self::from_float(kind, f64::MAX),
            _ => Self::default(),
        }
    }

    /// The float kind whose rounding could make a value of each side equal, and its limit.
    #[inline]
    pub(crate) fn find_rounding_conflict(self, other: Self) -> Option<(Kind, u32)> {
        let both = self.integers & other.floats | self.floats & other.integers;
        FLOAT_PRECISIONS.get(both.trailing_zeros() as usize).copied()
    }
}

impl BitOr for MagnitudeFlags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self { integers: self.integers | other.integers, floats: self.floats | other.floats }
    }
}
