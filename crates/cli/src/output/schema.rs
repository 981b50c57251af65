//! The column types of an Arrow or Parquet output: those that hold every input's values.

use std::sync::Arc;

use anyhow::{Context, Result, ensure};
use arrow_array::{
    Array, ArrayRef,
    cast::AsArray,
    types::{
        Date64Type, Decimal32Type, Decimal64Type, Decimal128Type, Decimal256Type, DecimalType,
    },
};
use arrow_schema::{DataType, Field, Fields, Metadata, TimeUnit};

use crate::data_types::{
    cast_strictly, contains_type, is_variable_binary, rewrite_type, strip_encoding,
};

const MILLISECONDS_PER_DAY: i64 = 86_400_000;

/// The field that holds the values of both with no loss, under the name of `first`.
pub fn unify_fields(first: &Field, second: &Field) -> Option<Field> {
    let is_nullable = first.is_nullable() || second.is_nullable();
    let field = match (first.data_type(), second.data_type()) {
        (_, DataType::Null) => first.clone().with_nullable(true),
        (DataType::Null, _) => second.clone().with_name(first.name()).with_nullable(true),
        _ if first.extension_type_name() != second.extension_type_name() => return None,
        (a, b) if first.extension_type_name().is_some() && a != b && !a.is_string() => return None,
        (a, b) => first.clone().with_data_type(unify_types(a, b)?).with_nullable(is_nullable),
    };
    if first.data_type().is_null() || second.data_type().is_null() {
        return Some(field);
    }
    // An entry that differs, such as the values of a Polars enum, is false for some rows.
    let is_shared = |(key, value): &(&String, &String)| second.metadata().get(key) == Some(*value);
    let shared =
        first.metadata().iter().filter(is_shared).map(|(key, value)| (key.clone(), value.clone()));
    let [first_metadata, second_metadata] =
        [first, second].map(|input| input.extension_type_metadata().unwrap_or_default());
    (first_metadata == second_metadata).then(|| field.with_metadata(shared.collect::<Metadata>()))
}

pub fn unify_types(first: &DataType, second: &DataType) -> Option<DataType> {
    use DataType as T;
    Some(match (first, second) {
        _ if first == second => first.clone(),
        (T::Dictionary(_, values), other) => return unify_types(values, other),
        (other, T::Dictionary(_, values)) => return unify_types(other, values),
        (a, b) if a.is_string() && b.is_string() => a.clone(),
        (a, b) if is_variable_binary(a) && is_variable_binary(b) => a.clone(),
        (a, b) if a.is_integer() && b.is_integer() => unify_integers(a, b),
        (a, b) if a.is_floating() && b.is_floating() => {
            if a.primitive_width() < b.primitive_width() { b.clone() } else { a.clone() }
        }
        (T::Date32 | T::Date64, T::Date32 | T::Date64) => T::Date64,
        (T::Timestamp(a, zone), T::Timestamp(b, other_zone))
            if zone.is_some() == other_zone.is_some() =>
        {
            T::Timestamp(*a.max(b), zone.clone())
        }
        (T::Duration(a), T::Duration(b)) => T::Duration(*a.max(b)),
        (T::Time32(a) | T::Time64(a), T::Time32(b) | T::Time64(b)) => {
            (if a < b { second } else { first }).clone()
        }
        (T::List(a), T::List(b) | T::LargeList(b)) => T::List(unify_fields(a, b)?.into()),
        (T::LargeList(a), T::List(b) | T::LargeList(b)) => T::LargeList(unify_fields(a, b)?.into()),
        (T::FixedSizeList(a, len), T::FixedSizeList(b, other_len)) if len == other_len => {
            T::FixedSizeList(unify_fields(a, b)?.into(), *len)
        }
        (T::Map(a, _), T::Map(b, _)) if a.data_type().equals_datatype(b.data_type()) => {
            first.clone()
        }
        (T::Struct(a), T::Struct(b)) if a.len() == b.len() => {
            let unify = |(a, b): (&Arc<Field>, &Arc<Field>)| {
                unify_fields(a, b).filter(|_| a.name() == b.name())
            };
            T::Struct(a.iter().zip(b).map(unify).collect::<Option<Fields>>()?)
        }
        _ => return unify_decimals(first, second),
    })
}

fn unify_integers(first: &DataType, second: &DataType) -> DataType {
    let is_signed = first.is_signed_integer() || second.is_signed_integer();
    let count_bytes = |integer: &DataType| {
        integer.primitive_width().unwrap_or_default()
            << usize::from(is_signed && integer.is_unsigned_integer())
    };
    match (count_bytes(first).max(count_bytes(second)), is_signed) {
        (2, true) => DataType::Int16,
        (4, true) => DataType::Int32,
        (8, true) => DataType::Int64,
        (2, false) => DataType::UInt16,
        (4, false) => DataType::UInt32,
        (8, false) => DataType::UInt64,
        _ => DataType::Decimal128(20, 0),
    }
}

fn unify_decimals(first: &DataType, second: &DataType) -> Option<DataType> {
    use DataType as T;
    let split_digits = |decimal: &T| match *decimal {
        T::Decimal32(precision, scale)
        | T::Decimal64(precision, scale)
        | T::Decimal128(precision, scale)
        | T::Decimal256(precision, scale) => Some((i16::from(precision) - i16::from(scale), scale)),
        _ if decimal.is_integer() => Some((20, 0)),
        _ => None,
    };
    let ((a_whole, a_scale), (b_whole, b_scale)) = (split_digits(first)?, split_digits(second)?);
    let scale = a_scale.max(b_scale);
    match u8::try_from(a_whole.max(b_whole) + i16::from(scale)).ok()? {
        precision @ ..=38 => Some(T::Decimal128(precision, scale)),
        precision @ 39..=76 => Some(T::Decimal256(precision, scale)),
        _ => None,
    }
}

/// Replaces the types that Parquet lacks, which the `parquet` crate would write as bare integers.
pub fn coerce_to_parquet(data_type: &DataType) -> DataType {
    rewrite_type(data_type, &mut |nested| match nested {
        DataType::Timestamp(TimeUnit::Second, zone) => {
            DataType::Timestamp(TimeUnit::Millisecond, zone)
        }
        DataType::Time32(TimeUnit::Second) => DataType::Time32(TimeUnit::Millisecond),
        DataType::Date64 => DataType::Date32,
        DataType::RunEndEncoded(..) => strip_encoding(nested),
        DataType::Dictionary(_, values) if values.is_nested() || values.is_null() => *values,
        other => other,
    })
}

/// Whether [`widen_for_parquet`] depends on the values of a column of this type.
pub fn may_exceed_parquet_type(data_type: &DataType) -> bool {
    data_type.is_decimal() || data_type == &DataType::Date64
}

/// The type that `column` needs in Parquet, if it has values that its own type should not have: a
/// date with a time of day, or more digits than its precision. Arrow keeps both.
pub fn widen_for_parquet(column: &dyn Array) -> Option<DataType> {
    use DataType as T;
    fn is_valid<D: DecimalType>(column: &dyn Array, precision: u8) -> bool {
        column.as_primitive::<D>().validate_decimal_precision(precision).is_ok()
    }
    let (fits, wider) = match *column.data_type() {
        T::Date64 => {
            let mut dates = column.as_primitive::<Date64Type>().iter().flatten();
            let is_whole_days = dates.all(|date| date % MILLISECONDS_PER_DAY == 0);
            (is_whole_days, T::Timestamp(TimeUnit::Millisecond, None))
        }
        T::Decimal32(precision, scale) => {
            (is_valid::<Decimal32Type>(column, precision), T::Decimal128(38, scale))
        }
        T::Decimal64(precision, scale) => {
            (is_valid::<Decimal64Type>(column, precision), T::Decimal128(38, scale))
        }
        T::Decimal128(precision @ ..38, scale) => {
            (is_valid::<Decimal128Type>(column, precision), T::Decimal128(38, scale))
        }
        T::Decimal256(precision @ ..76, scale) => {
            (is_valid::<Decimal256Type>(column, precision), T::Decimal256(76, scale))
        }
        _ => return None,
    };
    (!fits).then_some(wider)
}

/// Casts `column` to the type of `field`, or fails if that would change a value.
pub fn cast_column(column: &ArrayRef, field: &Field, is_parquet: bool) -> Result<ArrayRef> {
    let try_cast = || {
        let (from, to) = (column.data_type(), field.data_type());
        let cast = cast_strictly(column, to)?;
        let loses_time = contains_type(from, |nested| nested == &DataType::Date64)
            && contains_type(to, |nested| nested == &DataType::Date32)
            && &cast_strictly(&cast, from)? != column;
        ensure!(
            !loses_time && !(is_parquet && widen_for_parquet(&cast).is_some()),
            "it has a value that {to} cannot hold; its input type is {from}"
        );
        Ok(cast)
    };
    try_cast().with_context(|| format!("cannot write column {:?}", field.name()))
}
