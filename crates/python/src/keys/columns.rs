//! Arrow arrays over the caller's memory, from a PyCapsule or from a NumPy buffer.
#![allow(unsafe_code)]

use std::{mem::DropGuard, panic::AssertUnwindSafe, ptr::NonNull, sync::Arc, time::Instant};

use arrow_array::{
    Array, ArrayRef,
    cast::AsArray,
    ffi::{FFI_ArrowArray, FFI_ArrowSchema, from_ffi_and_data_type},
    ffi_stream::{ArrayStreamReader, FFI_ArrowArrayStream},
    make_array, new_empty_array,
};
use arrow_buffer::Buffer;
use arrow_data::ArrayData;
use arrow_schema::{ArrowError, DataType, Field, FieldRef};
use cuckoo_simd_arrow::Kind;
use pyo3::{
    buffer::PyUntypedBuffer,
    exceptions::{PyTypeError, PyValueError},
    prelude::*,
    types::{PyCapsule, PyTuple},
};

use crate::{error::convert_error, worker::SIGNAL_INTERVAL};

/// A column's field and its chunks, of which there is at least one.
pub type Column = (FieldRef, Vec<ArrayRef>);

/// Reads one column, or each column of a table.
pub fn read_columns(source: &Bound<'_, PyAny>) -> PyResult<Vec<Column>> {
    let (field, chunks) = if source.is_instance_of::<PyTuple>() {
        let array = from_buffers(source)?;
        (Field::new("", array.data_type().clone(), true).into(), vec![array])
    } else if let Some(export) = source.getattr_opt("__arrow_c_array__")? {
        let (schema, array) = export.call0()?.extract()?;
        from_array(&schema, &array)?
    } else {
        from_stream(source.call_method0("__arrow_c_stream__")?.cast()?)?
    };
    // A table arrives as a struct that is not nullable. Its columns pair by position alone, whereas
    // the field names of a struct column are checked.
    let is_table = !field.is_nullable()
        && field.extension_type_name().is_none()
        && chunks.iter().all(|chunk| chunk.null_count() == 0);
    Ok(match field.data_type() {
        DataType::Struct(fields) if is_table && !fields.is_empty() => {
            let get_chunks = |index| {
                chunks.iter().map(|chunk| Arc::clone(chunk.as_struct().column(index))).collect()
            };
            fields
                .iter()
                .enumerate()
                .map(|(index, field)| (Arc::clone(field), get_chunks(index)))
                .collect()
        }
        _ => vec![(field, chunks)],
    })
}

/// Reads a `Buffers` tuple from `_columns.py`.
fn from_buffers(column: &Bound<'_, PyAny>) -> PyResult<ArrayRef> {
    let (data_type, rows, values, valid): (String, usize, Option<_>, Option<_>) =
        column.extract()?;
    let data = ArrayData::builder(data_type.parse().map_err(convert_error)?)
        .len(rows)
        .buffers(values.iter().map(borrow_buffer).collect::<PyResult<_>>()?)
        .null_bit_buffer(valid.as_ref().map(borrow_buffer).transpose()?)
        .align_buffers(true);
    data.build().map(make_array).map_err(convert_error)
}

/// The bytes of a contiguous array, which stays alive for as long as they do.
pub fn borrow_buffer(array: &Bound<'_, PyAny>) -> PyResult<Buffer> {
    let view = PyUntypedBuffer::get(array)?;
    if !view.is_c_contiguous() {
        return Err(PyValueError::new_err(format!(
            "the buffer is not contiguous: strides={:?}",
            view.strides()
        )));
    }
    let (start, len) = (NonNull::new(view.buf_ptr().cast()), view.len_bytes());
    let Some(start) = start else { return Ok(Buffer::default()) };
    // SAFETY: the view keeps its `len` bytes in place during the call, and `Cancellation` ends all
    // reads before an interrupted call returns. Another thread may still write to them, as it may
    // during any NumPy call that releases the GIL. They are only ever read as numbers or bytes, for
    // which every bit pattern is valid, and every hash maps into the table, so such a race changes
    // which keys are seen and nothing else. Validity bits are a private copy.
    Ok(unsafe { Buffer::from_custom_allocation(start, len, Arc::new(AssertUnwindSafe(view))) })
}

fn from_array(schema: &Bound<'_, PyCapsule>, array: &Bound<'_, PyCapsule>) -> PyResult<Column> {
    let schema = schema.pointer_checked(Some(c"arrow_schema"))?.cast::<FFI_ArrowSchema>();
    let array = array.pointer_checked(Some(c"arrow_array"))?.cast::<FFI_ArrowArray>();
    // SAFETY: capsules of these names hold these structs, which the caller keeps alive. Moving the
    // array out marks the capsule's copy as released.
    let (schema, array) = unsafe { (schema.as_ref(), FFI_ArrowArray::from_raw(array.as_ptr())) };
    if schema.release().is_none() || array.is_released() {
        return Err(PyValueError::new_err("the Arrow array has already been consumed"));
    }
    let field =
        Field::new("", DataType::try_from(schema).map_err(make_type_error)?, schema.nullable());
    // Metadata that is not UTF-8 belongs to no extension type that has a rule.
    let field = field.with_metadata(schema.metadata().unwrap_or_default());
    check_type(&field)?;
    // SAFETY: the producer guarantees that the array is valid for its schema.
    let data = unsafe { from_ffi_and_data_type(array, field.data_type().clone()) };
    Ok((field.into(), vec![make_array(data.map_err(convert_error)?)]))
}

fn from_stream(capsule: &Bound<'_, PyCapsule>) -> PyResult<Column> {
    let stream = capsule.pointer_checked(Some(c"arrow_array_stream"))?.cast();
    // SAFETY: a capsule of this name holds this struct. Moving it out marks that as released.
    let stream = unsafe { FFI_ArrowArrayStream::from_raw(stream.as_ptr()) };
    // The producer may be a query whose own threads need the GIL.
    let py = capsule.py();
    let reader = py.detach(|| ArrayStreamReader::try_new(stream)).map_err(make_type_error)?;
    let field = Arc::clone(arrow_array::ArrayReader::field(&reader));
    let mut reader = DropGuard::new(reader, |reader| py.detach(|| drop(reader)));
    check_type(&field)?;
    let (reader, mut chunks) = (&mut *reader, Vec::new());
    while py.detach(|| read_chunks(reader, &mut chunks)).map_err(convert_error)? {
        py.check_signals()?;
    }
    if chunks.is_empty() {
        chunks.push(new_empty_array(field.data_type()));
    }
    Ok((field, chunks))
}

/// Appends chunks for up to [`SIGNAL_INTERVAL`], and returns whether the stream may have more.
fn read_chunks(
    reader: &mut ArrayStreamReader,
    chunks: &mut Vec<ArrayRef>,
) -> Result<bool, ArrowError> {
    let start = Instant::now();
    while start.elapsed() < SIGNAL_INTERVAL {
        let Some(chunk) = reader.next() else { return Ok(false) };
        chunks.push(chunk?);
    }
    Ok(true)
}

/// Rejects a column that cannot be a key before any of it is read.
fn check_type(field: &Field) -> PyResult<()> {
    match field.data_type() {
        DataType::Struct(fields) => fields.iter().try_for_each(|field| check_type(field)),
        _ => Kind::of_field(field).map(drop).map_err(convert_error),
    }
}

fn make_type_error(error: ArrowError) -> PyErr {
    PyTypeError::new_err(format!("cannot read the type of the keys: {error}"))
}
