//! Allocation that raises `MemoryError` where `Vec` would abort.

use cuckoo_simd::Error;
use pyo3::PyResult;

use crate::error::convert_error;

pub fn allocate_vec<T>(capacity: usize) -> PyResult<Vec<T>> {
    let mut items = Vec::new();
    reserve_items(&mut items, capacity).map(|()| items)
}

pub fn reserve_items<T>(items: &mut Vec<T>, additional: usize) -> PyResult<()> {
    items.try_reserve(additional).map_err(|_| {
        let bytes = items.len().saturating_add(additional).saturating_mul(size_of::<T>());
        convert_error(Error::OutOfMemory { bytes, inserted: 0 })
    })
}
