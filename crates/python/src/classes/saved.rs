//! Reading saved filters.

use std::path::{Path, PathBuf};

use cuckoo_simd::AnyFilter;
use pyo3::{
    prelude::*,
    types::{PyBytes, PyMemoryView, PyType},
};

use super::{CuckooFilter, Filter, FrozenFilter, GrowingFilter, concrete::wrap_filter};
use crate::error::{convert_error, convert_file_error};

/// Read a saved filter, and return a `CuckooFilter`, `GrowingFilter` or `FrozenFilter` to match.
#[pyfunction]
pub fn load(py: Python<'_>, path: PathBuf) -> PyResult<Bound<'_, PyAny>> {
    SavedFilter::File(&path).open_as(&py.get_type::<Filter>())
}

/// Read what `to_bytes` returned, as `load` reads a file.
#[pyfunction]
pub fn from_bytes<'py>(data: &Bound<'py, PyAny>) -> PyResult<Bound<'py, PyAny>> {
    SavedFilter::with_bytes(data, |saved| saved.open_as(&data.py().get_type::<Filter>()))
}

#[derive(Clone, Copy)]
pub(super) enum SavedFilter<'a> {
    File(&'a Path),
    Bytes(&'a [u8]),
}

impl SavedFilter<'_> {
    /// Borrows any bytes-like object. One that could change during the read is copied first.
    pub(super) fn with_bytes<R>(
        data: &Bound<'_, PyAny>,
        body: impl FnOnce(SavedFilter<'_>) -> PyResult<R>,
    ) -> PyResult<R> {
        let bytes = match data.cast::<PyBytes>() {
            Ok(bytes) => bytes.clone(),
            Err(_) => PyMemoryView::from(data)?.call_method0("tobytes")?.cast_into()?,
        };
        body(SavedFilter::Bytes(bytes.as_bytes()))
    }

    /// Reads a filter of `class`, or of any kind if that is a base class.
    pub(super) fn open_as<'py>(self, class: &Bound<'py, PyType>) -> PyResult<Bound<'py, PyAny>> {
        let py = class.py();
        macro_rules! open {
            ($type:ty) => {
                py.detach(|| match self {
                    Self::File(path) => <$type>::load(path),
                    Self::Bytes(bytes) => <$type>::from_bytes(bytes),
                })
            };
        }
        let filter = if class.is_subclass_of::<CuckooFilter>()? {
            open!(cuckoo_simd::CuckooFilter).map(AnyFilter::Fixed)
        } else if class.is_subclass_of::<GrowingFilter>()? {
            open!(cuckoo_simd::GrowingFilter).map(AnyFilter::Growing)
        } else if class.is_subclass_of::<FrozenFilter>()? {
            open!(cuckoo_simd::FrozenFilter).map(AnyFilter::Frozen)
        } else {
            open!(AnyFilter)
        };
        let filter = filter.map_err(|error| match self {
            Self::File(path) => convert_file_error(py, error, path),
            Self::Bytes(_) => convert_error(error),
        });
        wrap_filter(py, filter?)
    }
}
