//! The bucket shapes, as run-time values and as types to specialise the engine on.

use std::fmt;

use crate::Error;

/// A fingerprint width and a number of slots per bucket.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[repr(align(2))] // One load compares both fields.
pub(crate) struct Shape {
    bits: u8,
    slots: u8,
}

impl Shape {
    pub const DEFAULT: Self = Self { bits: 16, slots: 4 };
    pub const WIDEST: Self = Self { bits: 32, slots: 4 };
    pub const ALL: [Self; 7] = [
        Self { bits: 8, slots: 4 },
        Self { bits: 8, slots: 8 },
        Self { bits: 12, slots: 4 },
        Self { bits: 12, slots: 8 },
        Self::DEFAULT,
        Self { bits: 16, slots: 8 },
        Self::WIDEST,
    ];

    pub fn new(bits: usize, slots: usize) -> Result<Self, Error> {
        let matches = |shape: &Self| (shape.bits() as usize, shape.slots()) == (bits, slots);
        Self::ALL.into_iter().find(matches).ok_or_else(|| {
            Error::InvalidSetting(format!(
                "unsupported bucket shape: fingerprint_bits={bits}, bucket_slots={slots}, expected \
                 8, 12 or 16 bits in 4 or 8 slots, or 32 bits in 4 slots"
            ))
        })
    }

    #[inline]
    pub fn bits(self) -> u32 {
        self.bits.into()
    }

    #[inline]
    pub fn slots(self) -> usize {
        self.slots.into()
    }

    pub fn bucket_bytes(self) -> usize {
        usize::from(self.bits) * self.slots() / 8
    }
}

impl fmt::Display for Shape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} bits in {} slots", self.bits, self.slots)
    }
}

/// A [`Shape`] known at compile time.
pub(crate) trait BucketShape: Copy {
    const BITS: u32;
    const SLOTS: u32;
    const BYTES: usize = (Self::BITS * Self::SLOTS / 8) as usize;
    /// The width of a bucket's load. That of a 12-bit bucket extends into the next bucket.
    const LOAD_BYTES: usize = Self::BYTES.next_power_of_two();
    /// How many 64-bit lanes a bucket takes in a vector compare.
    const WORDS: usize = Self::BYTES.div_ceil(8);
    /// The lowest bit of every slot.
    const LOW_BITS: u128 =
        (u128::MAX >> (128 - Self::BITS * Self::SLOTS)) / ((1 << Self::BITS) - 1);
    /// The lowest bit of every slot in one of those lanes.
    const WORD_LOW_BITS: u64 =
        Self::LOW_BITS as u64 & u64::MAX >> (64 - Self::BYTES / Self::WORDS * 8);
}

#[derive(Clone, Copy)]
pub(crate) struct ConstShape<const BITS: u32, const SLOTS: u32>;

impl<const BITS: u32, const SLOTS: u32> BucketShape for ConstShape<BITS, SLOTS> {
    const BITS: u32 = BITS;
    const SLOTS: u32 = SLOTS;
}

/// Evaluates `$body` with the type `$alias` set to the [`BucketShape`] of `$shape`.
macro_rules! with_shape {
    ($shape:expr, $alias:ident => $body:expr) => {
        $crate::geometry::with_shape!(
            $shape, $alias => $body; (8, 4) (8, 8) (12, 4) (12, 8) (16, 4) (16, 8) (32, 4)
        )
    };
    ($shape:expr, $alias:ident => $body:expr; $(($bits:literal, $slots:literal))*) => {
        match ($shape.bits(), $shape.slots()) {
            $(($bits, $slots) => {
                type $alias = $crate::geometry::ConstShape<$bits, $slots>;
                $body
            })*
            _ => unreachable!("`Shape::new` accepts no other shape"),
        }
    };
}
pub(crate) use with_shape;
