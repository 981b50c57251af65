//! Rewriting and casting Arrow types at any depth of nesting.

use std::sync::Arc;

use anyhow::Result;
use arrow_array::{Array, ArrayRef};
use arrow_cast::{CastOptions, cast_with_options};
use arrow_schema::{DataType, Field, FieldRef, Schema};

/// Applies `rewrite` to each type in `data_type`: children first, and from left to right.
pub fn rewrite_type(
    data_type: &DataType,
    rewrite: &mut dyn FnMut(DataType) -> DataType,
) -> DataType {
    use DataType as T;
    let mut visit = |field: &FieldRef| {
        Arc::new(Field::clone(field).with_data_type(rewrite_type(field.data_type(), rewrite)))
    };
    let rebuilt = match data_type {
        T::Struct(fields) => T::Struct(fields.iter().map(visit).collect()),
        T::List(item) => T::List(visit(item)),
        T::LargeList(item) => T::LargeList(visit(item)),
        T::ListView(item) => T::ListView(visit(item)),
        T::LargeListView(item) => T::LargeListView(visit(item)),
        T::FixedSizeList(item, len) => T::FixedSizeList(visit(item), *len),
        T::Map(entries, is_sorted) => T::Map(visit(entries), *is_sorted),
        T::RunEndEncoded(ends, values) => T::RunEndEncoded(Arc::clone(ends), visit(values)),
        T::Dictionary(index, values) => {
            T::Dictionary(index.clone(), Box::new(rewrite_type(values, rewrite)))
        }
        other => other.clone(),
    };
    rewrite(rebuilt)
}

/// Whether `predicate` holds for `data_type` or for any type nested in it.
pub fn contains_type(data_type: &DataType, predicate: impl Fn(&DataType) -> bool) -> bool {
    let mut is_found = false;
    rewrite_type(data_type, &mut |nested| {
        is_found |= predicate(&nested);
        nested
    });
    is_found
}

pub fn schema_contains_type(schema: &Schema, predicate: impl Fn(&DataType) -> bool) -> bool {
    schema.fields().iter().any(|field| contains_type(field.data_type(), &predicate))
}

/// The type of the values of a dictionary or a run-end array, and otherwise `data_type`.
pub fn strip_encoding(data_type: DataType) -> DataType {
    match data_type {
        DataType::Dictionary(_, values) => *values,
        DataType::RunEndEncoded(_, values) => values.data_type().clone(),
        other => other,
    }
}

/// Whether Parquet readers keep a dictionary of `values` as a dictionary.
pub fn is_byte_string(values: &DataType) -> bool {
    values.is_string() || is_variable_binary(values)
}

pub fn is_variable_binary(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Binary | DataType::LargeBinary | DataType::BinaryView)
}

/// Whether the order of `field`'s dictionary is the order of its values, as in pandas.
pub fn is_ordered_dictionary(field: &Field) -> bool {
    matches!(field.data_type(), DataType::Dictionary(_, values) if is_byte_string(values))
        && field.dict_is_ordered() == Some(true)
}

/// `field` as it is once its run ends are decoded. Its values carry any extension type.
pub fn decode_run_ends(field: &Field) -> Field {
    match field.data_type() {
        DataType::RunEndEncoded(_, values) => {
            Field::clone(values).with_name(field.name()).with_nullable(true)
        }
        _ => field.clone(),
    }
}

/// Casts `array`, and fails where Arrow's default would turn a value into a null.
pub fn cast_strictly(array: &dyn Array, data_type: &DataType) -> Result<ArrayRef> {
    let options = CastOptions { safe: false, ..CastOptions::default() };
    Ok(cast_with_options(array, data_type, &options)?)
}
