//! The Python objects that the extension calls.
//!
//! They are all imported with the module. A fork during another thread's first call would leave
//! a lazy import locked for ever in the child.

use pyo3::{panic::PanicException, prelude::*, sync::PyOnceLock, types::PyType};

use crate::error::{AbsentKeyError, BadFileError, FilterFullError};

pub struct Imports {
    pub classify_batch: Py<PyAny>,
    pub reduce_scalar: Py<PyAny>,
    pub numpy_empty: Py<PyAny>,
    pub numpy_integer: Py<PyType>,
    pub operator_index: Py<PyAny>,
}

#[inline]
pub fn get_imports(py: Python<'_>) -> PyResult<&'static Imports> {
    static IMPORTS: PyOnceLock<Imports> = PyOnceLock::new();
    IMPORTS.get_or_try_init(py, || {
        // PyO3 caches each exception type on first use, under a lock of the same kind.
        py.get_type::<AbsentKeyError>();
        py.get_type::<BadFileError>();
        py.get_type::<FilterFullError>();
        py.get_type::<PanicException>();
        let import = |module, name| py.import(module)?.getattr(name);
        Ok(Imports {
            classify_batch: import("cuckoo_simd._batches", "classify_batch")?.unbind(),
            reduce_scalar: import("cuckoo_simd._scalars", "reduce_scalar")?.unbind(),
            numpy_empty: import("numpy", "empty")?.unbind(),
            numpy_integer: import("numpy", "integer")?.cast_into()?.unbind(),
            operator_index: import("operator", "index")?.unbind(),
        })
    })
}
