//! `cuckoo_simd._native`: the filters as Python classes.
//!
//! This crate only converts keys and results. Hashing and filtering are in `cuckoo-simd`,
//! and the rules for which keys compare are in `cuckoo-simd-arrow`.

mod cancel;
mod classes;
mod error;
mod imports;
mod keys;
mod mask;
mod shared;
mod worker;

/// The Rust value inside every Python filter.
type NativeFilter = cuckoo_simd_arrow::TypedFilter<cuckoo_simd::AnyFilter>;

#[pyo3::pymodule(gil_used = true)]
mod _native {
    use pyo3::prelude::*;

    #[pymodule_export]
    use crate::classes::{
        CuckooFilter, Filter, FrozenFilter, GrowingFilter, MutableFilter, build_to_fit, from_bytes,
        load,
    };

    #[pymodule_export]
    #[allow(non_upper_case_globals)]
    const __version__: &str = env!("CARGO_PKG_VERSION");

    #[pymodule_init]
    fn init(module: &Bound<'_, PyModule>) -> PyResult<()> {
        crate::imports::get_imports(module.py()).map(drop)
    }
}
