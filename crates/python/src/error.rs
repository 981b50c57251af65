//! From the Rust crates' errors to Python's exceptions.

use std::path::Path;

use cuckoo_simd::Error as CoreError;
use cuckoo_simd_arrow::Error as ArrowError;
use pyo3::{
    exceptions::{PyMemoryError, PyOSError, PyTypeError, PyValueError},
    import_exception,
    prelude::*,
};

import_exception!(cuckoo_simd._errors, AbsentKeyError);
import_exception!(cuckoo_simd._errors, BadFileError);
import_exception!(cuckoo_simd._errors, FilterFullError);

/// The Python exception for `error`.
pub fn convert_error(error: impl Into<ArrowError>) -> PyErr {
    let error = error.into();
    let message = error.to_string();
    match error {
        ArrowError::Type(_) => PyTypeError::new_err(message),
        ArrowError::Filter(CoreError::Full { inserted, capacity }) => {
            FilterFullError::new_err((message, inserted, capacity))
        }
        ArrowError::Filter(CoreError::Absent { position }) => {
            AbsentKeyError::new_err((message, position))
        }
        ArrowError::Filter(CoreError::OutOfMemory { .. }) => PyMemoryError::new_err(message),
        ArrowError::Filter(
            CoreError::Corrupt(_) | CoreError::NewerVersion { .. } | CoreError::Unsupported(_),
        ) => BadFileError::new_err(message),
        ArrowError::Filter(CoreError::WrongKind(_)) => {
            BadFileError::new_err(format!("{message}; cuckoo_simd.load opens any kind"))
        }
        ArrowError::Filter(CoreError::Io(error)) => error.into(),
        _ => PyValueError::new_err(message),
    }
}

/// As [`convert_error`], but an `OSError` has the number and the file name that `open` would give it.
pub fn convert_file_error(py: Python<'_>, error: CoreError, path: &Path) -> PyErr {
    let CoreError::Io(cause) = &error else { return convert_error(error) };
    let Some(number) = cause.raw_os_error().filter(|_| cfg!(unix)) else {
        let named = std::io::Error::new(cause.kind(), format!("{}: {cause}", path.display()));
        return named.into();
    };
    match py.import("os").and_then(|os| os.call_method1("strerror", (number,))) {
        Ok(text) => PyOSError::new_err((number, text.unbind(), path.as_os_str().to_owned())),
        Err(error) => error,
    }
}
