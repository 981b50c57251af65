//! The forms in which a column's keys were stored.
//!
//! A [`Kind`] determines what a column compares with, and inserts can widen it. Equal keys can be
//! stored under different digests, so the forms are recorded separately and only accumulate.

use super::Kind;
use crate::{uuid::Spelling, value::NANOSECONDS_PER_DAY};

/// DuckDB's `infinity` in nanoseconds: the largest date, and the largest timestamp of each unit.
const INFINITIES: [u128; 5] = [
    i32::MAX as u128 * NANOSECONDS_PER_DAY as u128,
    i64::MAX as u128 * 1_000_000_000,
    i64::MAX as u128 * 1_000_000,
    i64::MAX as u128 * 1_000,
    i64::MAX as u128,
];

/// Numeric kinds, in the order in which text is parsed as them.
const NUMBER_KINDS: [Kind; 6] =
    [Kind::Float64, Kind::Float32, Kind::Float16, Kind::Decimal, Kind::Int, Kind::Bool];

/// A bit set whose members depend on the column's kind. The low byte is part of the file format.
///
/// | kind | members |
/// | --- | --- |
/// | numbers | the kinds that were inserted, since `0.1` has one digest per float width |
/// | text, binary | the [`Spelling`]s of UUIDs that were inserted as text |
/// | dates, timestamps | the units in which `infinity` was inserted |
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Forms(u16);

impl Forms {
    pub(crate) const NONE: Self = Self(0);
    /// Text that is not known to consist of regularly spelled UUIDs.
    pub(crate) const ARBITRARY_TEXT: Self = Self(1 << 8);

    /// The forms of a column of `kind` that has no keys yet.
    #[inline]
    pub(crate) fn from_kind(kind: Kind) -> Self {
        match kind {
            Kind::UInt => Self(1 << Kind::Int as u8),
            _ if kind.is_number() => Self(1 << kind as u8),
            _ => Self::NONE,
        }
    }

    #[inline]
    pub(crate) fn from_text(text: &[u8]) -> Self {
        Spelling::detect(text).map_or(Self::ARBITRARY_TEXT, Self::from_spelling)
    }

    pub(crate) fn from_spelling(spelling: Spelling) -> Self {
        Self(1 << spelling.0)
    }

    /// The forms of a date or timestamp of `nanoseconds` since the epoch.
    #[inline]
    pub(crate) fn from_instant(nanoseconds: i128) -> Self {
        let unit = INFINITIES.iter().position(|&infinity| infinity == nanoseconds.unsigned_abs());
        unit.map_or(Self::NONE, |index| Self(1 << index))
    }

    /// Decodes the forms `byte` of a tag. 0 selects the default, which a version 1 tag implies.
    #[inline]
    pub(super) fn decode(kind: Kind, byte: u8) -> Self {
        match (kind, byte) {
            (Kind::Text, 0) | (Kind::Binary, u8::MAX) => Self::ARBITRARY_TEXT,
            (_, 0) => Self::from_kind(kind),
            _ => Self(byte.into()),
        }
    }

    pub(super) fn encode(self, kind: Kind) -> u8 {
        match (kind, self) {
            (Kind::Binary, Self::ARBITRARY_TEXT) => u8::MAX,
            _ if self == Self::from_kind(kind) => 0,
            _ => self.0 as u8,
        }
    }

    /// The forms of a column of `kind` with the keys of `self` and `other`.
    #[inline]
    pub(crate) fn union(self, other: Self, kind: Kind) -> Self {
        let all = self.0 | other.0;
        match kind {
            Kind::Text | Kind::Binary if all >= Self::ARBITRARY_TEXT.0 => Self::ARBITRARY_TEXT,
            // Parsing a decimal reads every integer exactly.
            Kind::Decimal => Self(all & !Self::from_kind(Kind::Int).0),
            _ => Self(all),
        }
    }

    #[inline]
    pub(crate) fn has_spellings(self) -> bool {
        self.0 as u8 != 0
    }

    pub(crate) fn iter_spellings(self) -> impl Iterator<Item = Spelling> {
        (0..Spelling::COUNT).filter(move |index| self.0 >> index & 1 == 1).map(Spelling)
    }

    pub(super) fn iter_number_kinds(self) -> impl Iterator<Item = Kind> {
        NUMBER_KINDS.into_iter().filter(move |&kind| self.0 >> kind as u8 & 1 == 1)
    }
}
