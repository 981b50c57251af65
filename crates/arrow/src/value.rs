//! One key that is in no array.

use arrow_buffer::i256;
use cuckoo_simd::{Key, Probe};
use half::f16;

use crate::{
    Error, Kind, TypedFilter, digest,
    types::{FieldType, Forms, Large},
    uuid::{Spelling, parse_uuid},
};

pub(crate) const NANOSECONDS_A_DAY: i64 = 86_400_000_000_000;

/// One value of a key column. It matches the equal element of any array.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value<'a> {
    /// A missing value.
    Null,
    /// A boolean.
    Bool(bool),
    /// An integer.
    Int(i128),
    /// An integer that may be above `i128::MAX`.
    UInt(u128),
    /// A 16-bit float.
    Float16(f16),
    /// A 32-bit float.
    Float32(f32),
    /// A 64-bit float.
    Float64(f64),
    /// The number `digits * 10^-scale`.
    Decimal {
        /// The digits, without the point.
        digits: i256,
        /// How many of them follow the point. It may be negative.
        scale: i32,
    },
    /// A string.
    Text(&'a str),
    /// A byte string.
    Binary(&'a [u8]),
    /// Days since 1970-01-01.
    Date(i64),
    /// Nanoseconds since 1970-01-01 00:00, in no time zone.
    Timestamp(i128),
    /// Nanoseconds since 1970-01-01 00:00 UTC.
    TimestampTz(i128),
    /// Nanoseconds since midnight.
    Time(i64),
    /// Nanoseconds.
    Duration(i128),
    /// The bytes of a UUID, in the order of its text.
    Uuid([u8; 16]),
}

impl<'a> Value<'a> {
    /// Parses a UUID in any letter case, with or without braces and hyphens.
    pub fn parse_uuid(text: &str) -> Option<Self> {
        parse_uuid(text.as_bytes()).map(Self::Uuid)
    }

    /// Classifies UTF-8 `text` from 0 to 8. Strings of one class change a [`KeyType`] alike, so a
    /// caller that digests strings itself need only [`push`](Digests::push) one of each.
    #[inline]
    pub fn classify_text(text: &[u8]) -> u8 {
        Spelling::detect(text).map_or(Spelling::COUNT, |spelling| spelling.0)
    }

    /// The `u64` key to pass to `filter`'s own `contains`, `count` or `remove` for this value.
    /// It is `None` for a null that matches nothing.
    ///
    /// ```
    /// use cuckoo_simd::CuckooFilter;
    /// use cuckoo_simd_arrow::{UpdateKeys, Value};
    ///
    /// let mut filter = CuckooFilter::with_capacity(10)?;
    /// filter.insert_value(Value::Int(7))?;
    /// assert!(Value::Float64(7.0).key_for(&filter)?.is_some_and(|key| filter.contains(&key)));
    /// assert!(Value::Text("7").key_for(&filter).is_err());
    /// # Ok::<(), cuckoo_simd_arrow::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Type`] if the value cannot be compared with the filter's keys.
    #[inline]
    pub fn key_for(&self, filter: &(impl Probe + ?Sized)) -> Result<Option<u64>, Error> {
        TypedFilter::new(filter).digest_value(*self)
    }

    #[inline]
    pub(crate) fn key(&self, nulls_equal: bool) -> Option<u64> {
        (nulls_equal || !self.is_null()).then(|| self.digest())
    }

    #[inline]
    pub(crate) fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    #[inline(always)]
    pub(crate) fn digest(&self) -> u64 {
        match *self {
            Self::Null => digest::NULL,
            Self::Bool(value) => value.digest(),
            Self::UInt(value) => value.digest(),
            Self::Float16(value) => value.to_f64().digest(),
            Self::Float32(value) => value.digest(),
            Self::Float64(value) => value.digest(),
            Self::Decimal { digits, scale } => digest::decimal(digits, scale.into()),
            Self::Text(text) => text.digest(),
            Self::Binary(bytes) => bytes.digest(),
            Self::Uuid(bytes) => bytes.digest(),
            Self::Date(days) => convert_days(days).digest(),
            Self::Time(nanoseconds) => nanoseconds.digest(),
            Self::Int(value)
            | Self::Timestamp(value)
            | Self::TimestampTz(value)
            | Self::Duration(value) => value.digest(),
        }
    }

    #[inline(always)]
    pub(crate) fn kind(&self) -> Kind {
        match self {
            Self::Null => Kind::Null,
            Self::Bool(_) => Kind::Bool,
            Self::Int(_) => Kind::Int,
            Self::UInt(_) => Kind::UInt,
            Self::Float16(_) => Kind::Float16,
            Self::Float32(_) => Kind::Float32,
            Self::Float64(_) => Kind::Float64,
            Self::Decimal { .. } => Kind::Decimal,
            Self::Text(_) => Kind::Text,
            Self::Binary(_) => Kind::Binary,
            Self::Date(_) => Kind::Date,
            Self::Timestamp(_) => Kind::Timestamp,
            Self::TimestampTz(_) => Kind::TimestampTz,
            Self::Time(_) => Kind::Time,
            Self::Duration(_) => Kind::Duration,
            Self::Uuid(_) => Kind::Uuid,
        }
    }

    #[inline(always)]
    pub(crate) fn field_type(&self) -> FieldType {
        let mut field = FieldType::from(self.kind());
        match *self {
            Self::Int(value) => field.large = Large::integer(value.unsigned_abs()),
            Self::UInt(value) => field.large = Large::integer(value),
            Self::Float16(value) => field.large = Large::float(Kind::Float16, value.into()),
            Self::Float32(value) => field.large = Large::float(Kind::Float32, value.into()),
            Self::Float64(value) => field.large = Large::float(Kind::Float64, value),
            Self::Text(text) => field.forms = Forms::from_text(text.as_bytes()),
            Self::Date(days) => field.forms = Forms::from_instant(convert_days(days)),
            Self::Timestamp(nanoseconds) | Self::TimestampTz(nanoseconds) => {
                field.forms = Forms::from_instant(nanoseconds);
            }
            _ => {}
        }
        field
    }
}

/// Converts days to nanoseconds.
#[inline]
fn convert_days(days: i64) -> i128 {
    i128::from(days) * i128::from(NANOSECONDS_A_DAY)
}
