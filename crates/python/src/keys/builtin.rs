//! `int`, `str` and `bytes`, which most keys are, read with a call or two into the interpreter.
//!
//! PyO3's checked conversions and reference counts would take longer than the filter does.
#![allow(unsafe_code)]

use std::{slice, str};

use cuckoo_simd::Key;
use cuckoo_simd_arrow::{Digests, KeyType, Kind, Value};
use pyo3::{
    ffi,
    prelude::*,
    types::{PyBytes, PyInt, PyList, PyString},
};

use super::memory::allocate_vec;
use crate::worker::SIGNAL_PERIOD;

#[derive(Clone, Copy)]
pub enum BuiltinKey<'a> {
    Int(i64),
    /// An integer above `i64::MAX`.
    UInt(u64),
    Text(&'a str),
    Binary(&'a [u8]),
}

/// One bit for each set of keys that the key rules treat alike, so that one check covers the set.
/// The rules look at a key's kind, at which powers of two from 2^11 an integer reaches, and at how
/// text spells a UUID.
type KeyClass = u64;

impl<'a> BuiltinKey<'a> {
    /// It runs no Python code unless it returns `None`.
    #[inline(always)]
    pub fn read(key: &'a Bound<'_, PyAny>) -> Option<Self> {
        if key.is_exact_instance_of::<PyInt>() {
            let mut overflow = 0;
            // SAFETY: the object is a live `int`, for which the call cannot raise.
            let value =
                unsafe { ffi::PyLong_AsLongLongAndOverflow(key.as_ptr(), &raw mut overflow) };
            if overflow == 0 {
                return Some(Self::Int(value));
            }
            // SAFETY: the object is a live `int`.
            let value = unsafe { ffi::PyLong_AsSize_t(key.as_ptr()) };
            if value == usize::MAX {
                clear_exception(key.py())
            } else {
                Some(Self::UInt(value as u64))
            }
        } else if key.is_exact_instance_of::<PyString>() {
            let mut len = 0;
            // SAFETY: the object is a live `str`, which keeps its UTF-8 form while it lives.
            unsafe {
                let start = ffi::PyUnicode_AsUTF8AndSize(key.as_ptr(), &raw mut len);
                if start.is_null() {
                    return clear_exception(key.py());
                }
                let bytes = slice::from_raw_parts(start.cast(), len as usize);
                Some(Self::Text(str::from_utf8_unchecked(bytes)))
            }
        } else {
            key.cast_exact::<PyBytes>().ok().map(|bytes| Self::Binary(bytes.as_bytes()))
        }
    }

    #[inline(always)]
    pub fn value(self) -> Value<'a> {
        match self {
            Self::Int(value) => Value::Int(value.into()),
            Self::UInt(value) => Value::UInt(value.into()),
            Self::Text(text) => Value::Text(text),
            Self::Binary(bytes) => Value::Binary(bytes),
        }
    }

    #[inline(always)]
    fn get_class_and_digest(self) -> (KeyClass, u64) {
        match self {
            Self::Text(text) => (1 << Value::classify_text(text.as_bytes()), text.digest()),
            Self::Binary(bytes) => (1 << 9, bytes.digest()),
            Self::Int(value) => {
                (1 << (value.unsigned_abs() | 1 << 10).ilog2().min(62), value.digest())
            }
            Self::UInt(value) => (1 << 63, value.digest()),
        }
    }

    /// Whether a filter of type `stored_type` may store the key under another digest than its own.
    fn may_convert(self, stored_type: &KeyType) -> bool {
        match self {
            Self::Text(_) => stored_type.may_convert(Kind::Text),
            Self::Binary(_) => stored_type.may_convert(Kind::Binary),
            Self::Int(_) | Self::UInt(_) => false,
        }
    }
}

/// Clears the exception. The general path then reads the key, or raises the same one.
#[cold]
fn clear_exception<T>(_: Python<'_>) -> Option<T> {
    // SAFETY: the token proves that this thread is attached.
    unsafe { ffi::PyErr_Clear() };
    None
}

/// Reads `list` up to its first key that is not a [`BuiltinKey`], or that needs a conversion or is
/// incompatible with `stored_type` and the keys before it.
pub fn read_builtin_prefix(list: &Bound<'_, PyList>, stored_type: &KeyType) -> PyResult<Digests> {
    let mut digests = allocate_vec(list.len())?;
    let (mut samples, mut sampled) = (Digests::new(stored_type.clone()), 0);
    // With no GIL, another thread could change the list.
    let rows = if cfg!(Py_GIL_DISABLED) { 0 } else { list.len() };
    'list: for start in (0..rows).step_by(SIGNAL_PERIOD) {
        if start > 0 {
            list.py().check_signals()?;
            // A signal handler, or a thread that ran during one, may have resized the list.
            if list.len() != rows {
                break;
            }
        }
        for index in start..rows.min(start + SIGNAL_PERIOD) {
            // SAFETY: the GIL is held and no Python code has run since the length was read, so the
            // list keeps that length and its reference to the item.
            let key = unsafe {
                Borrowed::from_ptr(list.py(), ffi::PyList_GetItem(list.as_ptr(), index as isize))
            };
            let Some(key) = BuiltinKey::read(&key) else { break 'list };
            let (class, digest) = key.get_class_and_digest();
            if sampled & class == 0 && !add_sample(&mut samples, key) {
                break 'list;
            }
            sampled |= class;
            digests.push(digest);
        }
    }
    Ok(Digests::from_parts(samples.key_type().clone(), digests))
}

#[cold]
fn add_sample(samples: &mut Digests, key: BuiltinKey<'_>) -> bool {
    !key.may_convert(samples.key_type()) && samples.push(&[key.value()]).is_ok()
}
