//! The methods that change a filter.

use cuckoo_simd::AnyFilter;
use cuckoo_simd_arrow::Error;
use pyo3::{exceptions::PyTypeError, prelude::*};

use super::{Filter, concrete::wrap_filter};
use crate::{
    NativeFilter,
    cancel::Cancellation,
    error::{AbsentKeyError, convert_error},
    keys::{Batch, BuiltinKey, Scalar},
    shared::CallDuration,
    worker,
};

/// The base of `CuckooFilter` and `GrowingFilter`, which insert and remove.
///
/// They are multisets: a key that was added twice must be removed twice, and `len` counts both.
#[pyclass(frozen, subclass, extends = Filter, module = "cuckoo_simd")]
pub struct MutableFilter;

#[inline(always)]
fn get_base<'a>(filter: &'a Bound<'_, MutableFilter>) -> &'a Filter {
    filter.as_super().get()
}

#[pymethods]
impl MutableFilter {
    /// Add one copy of `key`. A full filter raises `FilterFullError`, and loses nothing.
    #[pyo3(signature = (key, /))]
    fn add(slf: &Bound<'_, Self>, key: &Bound<'_, PyAny>) -> PyResult<()> {
        let (py, this) = (slf.py(), get_base(slf));
        let estimate_duration = |filter: &NativeFilter| estimate_insert_duration(filter, 1);
        let added = if let Some(builtin) = BuiltinKey::read(key) {
            this.0.write(py, estimate_duration, |filter| filter.insert_value(builtin.value()))
        } else if let Some(scalar) = Scalar::read_single_column(key)? {
            let value = scalar.value()?;
            this.0.write(py, estimate_duration, |filter| filter.insert_value(value))
        } else {
            let digests = this.read_key(key)?;
            this.0.write(py, estimate_duration, |filter| filter.insert_keys(digests))
        };
        added?.map_err(convert_error)
    }

    /// Remove one copy of `key` and return `True`, or raise `AbsentKeyError` if it probes absent.
    ///
    /// Unless nulls are equal, a missing value is skipped, as in `add`, and the result is `False`.
    ///
    /// Remove only keys that were added. Removing a false positive deletes the fingerprint of
    /// another key, which then probes absent.
    #[pyo3(signature = (key, /))]
    fn remove(slf: &Bound<'_, Self>, key: &Bound<'_, PyAny>) -> PyResult<bool> {
        let (py, this) = (slf.py(), get_base(slf));
        let Some(digest) = this.digest_key(key)? else { return Ok(false) };
        if this.0.write(py, |_| CallDuration::Short, |filter| filter.remove_digest(digest))? {
            return Ok(true);
        }
        let message = format!("the key {key:?} is not in the filter; nothing was removed");
        Err(AbsentKeyError::new_err((message, 0)))
    }

    /// Return how many copies of `key` the filter holds. The count is an upper bound.
    #[pyo3(signature = (key, /))]
    fn count(slf: &Bound<'_, Self>, key: &Bound<'_, PyAny>) -> PyResult<usize> {
        let (py, this) = (slf.py(), get_base(slf));
        this.digest_key(key)?.map_or(Ok(0), |digest| this.read(py, |filter| filter.count(&digest)))
    }

    /// Add one copy of each of `keys`, which take the same forms as in `contains_batch`.
    ///
    /// Missing values are skipped unless nulls are equal. A full filter raises `FilterFullError`,
    /// whose `inserted` counts the leading keys that were added. Ctrl-C also leaves a prefix.
    fn insert_batch(slf: &Bound<'_, Self>, keys: &Bound<'_, PyAny>) -> PyResult<()> {
        update_filter(get_base(slf), keys, Batch::insert_into)
    }

    /// Remove one copy of each of `keys`, which must have been added: see `remove`.
    ///
    /// If any of them probes absent, this raises `AbsentKeyError` and removes nothing. After Ctrl-C
    /// it has removed every key or none.
    fn remove_batch(slf: &Bound<'_, Self>, keys: &Bound<'_, PyAny>) -> PyResult<()> {
        update_filter(get_base(slf), keys, Batch::remove_from)
    }

    /// Add every key of `other`, a filter of the same class that was made with the same arguments.
    ///
    /// Other settings raise `ValueError`, and too many keys `FilterFullError`. Neither changes it.
    fn merge(slf: &Bound<'_, Self>, other: &Bound<'_, Filter>) -> PyResult<()> {
        let (class, other_class) = (slf.get_type(), other.get_type());
        if !class.is(&other_class) {
            let (name, other_name) = (class.name()?, other_class.name()?);
            return Err(PyTypeError::new_err(format!(
                "only filters of the same class can be merged, not {name} and {other_name}"
            )));
        }
        let merged =
            get_base(slf).0.write_from(slf.py(), &other.get().0, |filter, other| match other {
                Some(other) => filter.merge(other),
                None => filter.merge(&filter.try_clone()?.into()),
            });
        merged?.map_err(convert_error)
    }

    /// Remove every key. The table and the key type stay.
    fn clear(slf: &Bound<'_, Self>) -> PyResult<()> {
        get_base(slf)
            .0
            .write(slf.py(), |_| CallDuration::Long, |filter| filter.modify(AnyFilter::clear))?
            .map_err(convert_error)
    }

    /// Return a read-only copy, which needs no memory for repeated keys.
    fn freeze<'py>(slf: &Bound<'py, Self>) -> PyResult<Bound<'py, PyAny>> {
        let freeze = |filter: &NativeFilter| filter.try_clone().map(AnyFilter::freeze);
        let frozen =
            get_base(slf).0.read(slf.py(), CallDuration::Long, freeze)?.map_err(convert_error)?;
        wrap_filter(slf.py(), frozen.into())
    }
}

/// An insert of a few keys is long if the table may have to double.
#[inline(always)]
fn estimate_insert_duration(filter: &AnyFilter, key_count: usize) -> CallDuration {
    match filter {
        AnyFilter::Growing(filter) if filter.distinct_len() + key_count > filter.capacity() => {
            CallDuration::Long
        }
        _ => CallDuration::Short,
    }
}

/// Runs `update` on this thread or, for a batch that must respond to Ctrl-C, on a worker.
fn update_filter(
    filter: &Filter,
    keys: &Bound<'_, PyAny>,
    update: fn(&Batch, &mut NativeFilter, &Cancellation) -> Result<(), Error>,
) -> PyResult<()> {
    let py = keys.py();
    let batch = Batch::read(keys, &filter.get_key_type(py)?, false)?;
    let updated = if batch.len() < worker::MIN_ROWS {
        let estimate_duration = |filter: &NativeFilter| match batch.estimate_duration() {
            CallDuration::Short => estimate_insert_duration(filter, batch.len()),
            CallDuration::Long => CallDuration::Long,
        };
        filter
            .0
            .write(py, estimate_duration, |filter| update(&batch, filter, &Cancellation::default()))
    } else {
        let writer = filter.0.begin_write(py)?;
        worker::run(py, batch, move |batch, cancellation| {
            writer.run(|filter| update(batch, filter, cancellation))
        })
    };
    updated?.map_err(convert_error)
}
