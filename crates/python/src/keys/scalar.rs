//! One Python object as one [`Value`].

use arrow_buffer::i256;
use cuckoo_simd_arrow::Value;
use half::f16;
use pyo3::{
    exceptions::PyOverflowError,
    prelude::*,
    types::{PyBool, PyBytes, PyFloat, PyInt, PyString, PyTuple},
};

use super::builtin::BuiltinKey;
use crate::imports::get_imports;

/// A value, or the object that one borrows from.
pub enum Scalar<'py> {
    Owned(Value<'static>),
    Text(Bound<'py, PyString>),
    Binary(Bound<'py, PyBytes>),
}

impl<'py> Scalar<'py> {
    pub fn read(key: &Bound<'py, PyAny>) -> PyResult<Self> {
        let py = key.py();
        Ok(Self::Owned(if let Some(BuiltinKey::Int(value)) = BuiltinKey::read(key) {
            Value::Int(value.into())
        } else if key.is_none() {
            Value::Null
        } else if let Ok(text) = key.cast::<PyString>() {
            return Ok(Self::Text(text.clone()));
        } else if let Ok(bytes) = key.cast::<PyBytes>() {
            return Ok(Self::Binary(bytes.clone()));
        } else if let Ok(value) = key.cast::<PyBool>() {
            Value::Bool(value.is_true())
        } else if let Ok(value) = key.cast::<PyFloat>() {
            Value::Float64(value.value())
        } else if key.is_instance_of::<PyInt>() {
            read_integer(key)?
        } else if key.get_type().is_subclass(get_imports(py)?.numpy_integer.bind(py))?
            // NumPy counts a `timedelta64` among its integers, but gives it no `__index__`.
            && let Ok(value) = read_integer(key)
        {
            value
        } else {
            return Self::read_other(key);
        }))
    }

    /// Reads a key of one column, unless it is a NaN, whose meaning depends on the filter.
    pub fn read_single_column(key: &Bound<'py, PyAny>) -> PyResult<Option<Self>> {
        if key.is_instance_of::<PyTuple>() {
            return Ok(None);
        }
        Ok(Some(Self::read(key)?).filter(|scalar| !scalar.is_nan()))
    }

    /// Reads the types that `_scalars.py` knows.
    fn read_other(key: &Bound<'py, PyAny>) -> PyResult<Self> {
        let reduce_scalar = get_imports(key.py())?.reduce_scalar.bind(key.py());
        let (kind, value): (Bound<'_, PyString>, Bound<'_, PyAny>) =
            reduce_scalar.call1((key,))?.extract()?;
        Ok(Self::Owned(match kind.to_str()? {
            "float16" => Value::Float16(f16::from_f32(value.extract()?)),
            "uuid" => Value::Uuid(value.extract()?),
            "float32" => Value::Float32(value.extract()?),
            "decimal" => {
                let (digits, scale) = value.extract()?;
                read_decimal(&digits, scale)?
            }
            "date" => Value::Date(value.extract()?),
            "timestamp" => Value::Timestamp(value.extract()?),
            "timestamptz" => Value::TimestampTz(value.extract()?),
            "time" => Value::Time(value.extract()?),
            "duration" => Value::Duration(value.extract()?),
            _ => return Self::read(&value),
        }))
    }

    #[inline]
    pub fn value(&self) -> PyResult<Value<'_>> {
        Ok(match self {
            Self::Owned(value) => *value,
            Self::Text(text) => Value::Text(text.to_str()?),
            Self::Binary(bytes) => Value::Binary(bytes.as_bytes()),
        })
    }

    #[inline]
    pub fn is_nan(&self) -> bool {
        match self {
            Self::Owned(Value::Float16(value)) => value.is_nan(),
            Self::Owned(Value::Float32(value)) => value.is_nan(),
            Self::Owned(Value::Float64(value)) => value.is_nan(),
            _ => false,
        }
    }
}

fn read_integer(key: &Bound<'_, PyAny>) -> PyResult<Value<'static>> {
    let key = get_imports(key.py())?.operator_index.bind(key.py()).call1((key,))?;
    if let Some(BuiltinKey::Int(value)) = BuiltinKey::read(&key) {
        return Ok(Value::Int(value.into()));
    }
    match key.extract::<i128>() {
        // As in a `uint64` array, so that the command parses text for the filter as unsigned.
        Ok(value) if value > i64::MAX.into() => Ok(Value::UInt(value.unsigned_abs())),
        Ok(value) => Ok(Value::Int(value)),
        Err(_) => key.extract().map(Value::UInt).or_else(|_| read_decimal(&key, 0)),
    }
}

fn read_decimal(digits: &Bound<'_, PyAny>, scale: i32) -> PyResult<Value<'static>> {
    let high = digits.rshift(128)?.extract().map_err(|_| {
        PyOverflowError::new_err("a number of over 255 bits cannot be a key; pass its bytes")
    })?;
    Ok(Value::Decimal {
        digits: i256::from_parts(digits.bitand(u128::MAX)?.extract()?, high),
        scale,
    })
}
