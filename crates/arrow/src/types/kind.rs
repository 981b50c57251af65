//! The logical types of key columns, and which of them compare.

use std::{fmt, str::FromStr};

use arrow_schema::{DataType, TimeUnit};

use crate::Error;

/// The logical type of a key column, independent of width, unit, scale or encoding.
///
/// The discriminants are part of the file format.
///
/// ```
/// # use {arrow_schema::DataType, cuckoo_simd_arrow::Kind};
/// assert_eq!(Kind::of(&DataType::Int8)?, Kind::Int);
/// assert_eq!("varchar".parse::<Kind>()?, Kind::Text);
/// # Ok::<(), cuckoo_simd_arrow::Error>(())
/// ```
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// A column with only nulls. It compares with every kind.
    #[default]
    Null = 0,
    /// Booleans, which equal 0 and 1.
    Bool = 1,
    /// Integers.
    Int = 2,
    /// Unsigned 64-bit integers. They differ from `Int` only in how text is parsed.
    UInt = 3,
    /// 16-bit floats.
    Float16 = 4,
    /// 32-bit floats.
    Float32 = 5,
    /// 64-bit floats.
    Float64 = 6,
    /// Decimals of any width and scale.
    Decimal = 7,
    /// Strings, compared bytewise.
    Text = 8,
    /// Byte strings, which equal the text that they encode in UTF-8.
    Binary = 9,
    /// Dates, which equal the naive timestamp of their midnight.
    Date = 10,
    /// Timestamps with no time zone.
    Timestamp = 11,
    /// Instants: timestamps in any time zone.
    TimestampTz = 12,
    /// Times of day.
    Time = 13,
    /// Durations.
    Duration = 14,
    /// UUIDs, which equal their 16 bytes, and their text in any spelling.
    Uuid = 15,
}

/// Every kind in the order of its discriminant, with its name and then its aliases.
const NAMES: [(Kind, &[&str]); 16] = [
    (Kind::Null, &["null"]),
    (Kind::Bool, &["bool", "boolean"]),
    (
        Kind::Int,
        &[
            "int", "integer", "bigint", "int8", "int16", "int32", "int64", "i8", "i16", "i32",
            "i64", "uint8", "uint16", "uint32", "u8", "u16", "u32",
        ],
    ),
    (Kind::UInt, &["uint", "uint64", "u64"]),
    (Kind::Float16, &["float16", "f16"]),
    (Kind::Float32, &["float32", "f32"]),
    (Kind::Float64, &["float64", "f64", "float", "double"]),
    (Kind::Decimal, &["decimal", "numeric"]),
    (Kind::Text, &["text", "string", "str", "utf8", "varchar"]),
    (Kind::Binary, &["binary", "bytes"]),
    (Kind::Date, &["date", "date32", "date64"]),
    (Kind::Timestamp, &["timestamp", "datetime"]),
    (Kind::TimestampTz, &["timestamptz"]),
    (Kind::Time, &["time"]),
    (Kind::Duration, &["duration"]),
    (Kind::Uuid, &["uuid", "guid"]),
];

impl Kind {
    /// The kind of an Arrow type. A dictionary has the kind of its values. A data type does not
    /// show an extension type, so prefer [`of_field`](Self::of_field).
    ///
    /// # Errors
    /// [`Error::Type`] for lists, intervals and other types that cannot be a key column.
    pub fn of(data_type: &DataType) -> Result<Self, Error> {
        use DataType as T;
        Ok(match data_type {
            T::Null => Self::Null,
            T::Boolean => Self::Bool,
            T::UInt64 => Self::UInt,
            integer if integer.is_integer() => Self::Int,
            T::Float16 => Self::Float16,
            T::Float32 => Self::Float32,
            T::Float64 => Self::Float64,
            T::Decimal32(..) | T::Decimal64(..) | T::Decimal128(..) | T::Decimal256(..) => {
                Self::Decimal
            }
            T::Utf8 | T::LargeUtf8 | T::Utf8View => Self::Text,
            T::Binary | T::LargeBinary | T::BinaryView | T::FixedSizeBinary(_) => Self::Binary,
            T::Date32 | T::Date64 => Self::Date,
            T::Timestamp(_, None) => Self::Timestamp,
            T::Timestamp(_, Some(_)) => Self::TimestampTz,
            T::Time32(_) | T::Time64(_) => Self::Time,
            T::Duration(_) => Self::Duration,
            T::Dictionary(_, values) => Self::of(values)?,
            other => return Err(Self::make_unsupported_error(other)),
        })
    }

    /// The Arrow type to parse text into: the one of this kind that keeps the most digits.
    pub fn data_type(self) -> DataType {
        match self {
            Self::Null => DataType::Null,
            Self::Bool => DataType::Boolean,
            Self::Int => DataType::Int64,
            Self::UInt => DataType::UInt64,
            Self::Float16 => DataType::Float16,
            Self::Float32 => DataType::Float32,
            Self::Float64 => DataType::Float64,
            Self::Decimal => DataType::Decimal256(76, 38),
            Self::Text => DataType::Utf8,
            Self::Binary => DataType::Binary,
            Self::Date => DataType::Date32,
            Self::Timestamp => DataType::Timestamp(TimeUnit::Nanosecond, None),
            Self::TimestampTz => DataType::Timestamp(TimeUnit::Nanosecond, Some("+00:00".into())),
            Self::Time => DataType::Time64(TimeUnit::Nanosecond),
            Self::Duration => DataType::Duration(TimeUnit::Nanosecond),
            Self::Uuid => DataType::FixedSizeBinary(16),
        }
    }

    /// The lower-case name that `Display` prints and `FromStr` reads.
    pub fn name(self) -> &'static str {
        NAMES[self as usize].1[0]
    }

    #[inline]
    pub(super) fn from_code(code: u8) -> Option<Self> {
        NAMES.get(usize::from(code)).map(|(kind, _)| *kind)
    }

    pub(crate) fn make_unsupported_error(data_type: &DataType) -> Error {
        Error::Type(format!("a column of type {data_type} cannot be a key"))
    }

    pub(super) fn is_integer(self) -> bool {
        matches!(self, Self::Bool | Self::Int | Self::UInt)
    }

    pub(super) fn is_float(self) -> bool {
        matches!(self, Self::Float16 | Self::Float32 | Self::Float64)
    }

    #[inline]
    pub(super) fn is_number(self) -> bool {
        self.is_integer() || self.is_float() || self == Self::Decimal
    }

    #[inline]
    pub(crate) fn is_instant(self) -> bool {
        matches!(self, Self::Date | Self::Timestamp | Self::TimestampTz)
    }

    /// The common supertype of `self` and `other`, or `None` if they cannot be compared.
    #[inline]
    pub(super) fn union(self, other: Self) -> Option<Self> {
        let (low, high) = if (self as u8) < other as u8 { (self, other) } else { (other, self) };
        match (low, high) {
            _ if low == high => Some(high),
            (Self::Null, _) | (Self::Text, Self::Binary) | (Self::Date, Self::Timestamp) => {
                Some(high)
            }
            (Self::Binary, Self::Uuid) => Some(low),
            _ if low.is_integer() && high.is_integer() => Some(Self::Int),
            _ if low.is_integer() && high == Self::Decimal => Some(high),
            _ if low.is_integer() && high.is_float() => Some(Self::Float64),
            _ if low.is_float() && high.is_float() => Some(high),
            _ => None,
        }
    }

    /// Checks that this kind has a [`cuckoo_simd::Key`] equivalent, which a filter with no key type
    /// requires.
    #[inline]
    pub(crate) fn check_untyped(self) -> Result<(), Error> {
        let is_bytes = matches!(self, Self::Null | Self::Text | Self::Binary | Self::Uuid);
        if is_bytes || self.is_integer() || self.is_float() {
            return Ok(());
        }
        Err(Error::Type(format!(
            "the filter has no key type, so it accepts only integers, floats, text and binary; \
             declare its key type to use {self} keys"
        )))
    }
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Kind {
    type Err = Error;

    /// Reads a name in any letter case. Common aliases such as `int64` and `string` work too.
    fn from_str(name: &str) -> Result<Self, Error> {
        let name = name.trim();
        let has_name = |names: &[&str]| names.iter().any(|known| known.eq_ignore_ascii_case(name));
        NAMES.iter().find(|(_, names)| has_name(names)).map(|(kind, _)| *kind).ok_or_else(|| {
            let names = NAMES.map(|(kind, _)| kind.name())[1..].join(", ");
            Error::Invalid(format!("no key type is named {name:?}; expected one of {names}"))
        })
    }
}
