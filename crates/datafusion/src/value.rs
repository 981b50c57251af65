//! A filter as a SQL value: `Struct(filter: BinaryView)`, which holds the bytes of a saved filter.
//!
//! DataFusion copies a binary scalar for every batch, and a binary column for every joined row.
//! It shares a struct scalar and a view's buffer, so this representation avoids both copies.

use std::sync::Arc;

use datafusion::{
    arrow::{
        array::{
            Array, ArrayRef, AsArray, BinaryViewArray, BinaryViewBuilder, ByteView,
            MAX_INLINE_VIEW_LEN, StructArray,
        },
        buffer::Buffer,
        compute::{cast, nullif},
        datatypes::{DataType, Field, Fields},
    },
    common::{ScalarValue, exec_err},
    error::Result,
};

fn make_fields() -> Fields {
    vec![Field::new("filter", DataType::BinaryView, true)].into()
}

pub(crate) fn make_data_type() -> DataType {
    DataType::Struct(make_fields())
}

pub(crate) fn to_scalar(bytes: Vec<u8>) -> Result<ScalarValue> {
    // Arrow's format gives a view a signed 32-bit length.
    let Ok(len) = i32::try_from(bytes.len()) else {
        return exec_err!(
            "a filter of {} bytes exceeds the 2 GiB limit of a SQL value",
            bytes.len()
        );
    };
    let mut views = BinaryViewBuilder::with_capacity(1);
    let block = views.append_block(Buffer::from_vec(bytes));
    views.try_append_view(block, 0, len as u32)?;
    let value = StructArray::try_new(make_fields(), vec![Arc::new(views.finish())], None)?;
    Ok(ScalarValue::Struct(Arc::new(value)))
}

/// Whether a value of this type is the name of a filter.
pub(crate) fn is_name(data_type: &DataType) -> bool {
    match data_type {
        DataType::Dictionary(_, values) => is_name(values),
        other => other.is_string(),
    }
}

/// Whether a value of this type holds a filter's bytes. Storage may have changed their layout.
pub(crate) fn is_encoded(data_type: &DataType) -> bool {
    match data_type {
        DataType::Struct(fields) => matches!(&fields[..], [only] if only.data_type().is_binary()),
        other => other.is_binary() || other.is_null(),
    }
}

/// The bytes in each row of a column that [`is_name`] or [`is_encoded`], without a copy.
pub(crate) fn to_binary_view(column: &ArrayRef) -> Result<BinaryViewArray> {
    let inner = column.as_struct_opt().map_or(column, |wrapper| wrapper.column(0));
    let views = cast(inner, &DataType::BinaryView)?;
    let views = match column.nulls() {
        Some(nulls) => nullif(&views, &(!nulls.inner()).into())?,
        None => views,
    };
    Ok(views.as_binary_view().clone())
}

/// The bytes in one row, as a slice of the array's buffer.
pub(crate) fn slice_row(bytes: &BinaryViewArray, row: usize) -> Buffer {
    let view = ByteView::from(bytes.views()[row]);
    if view.length <= MAX_INLINE_VIEW_LEN {
        return bytes.value(row).into();
    }
    let buffer = &bytes.data_buffers()[view.buffer_index as usize];
    buffer.slice_with_length(view.offset as usize, view.length as usize)
}
