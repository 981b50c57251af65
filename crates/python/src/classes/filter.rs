//! The methods that every filter has.

use std::{path::PathBuf, sync::Arc};

use cuckoo_simd_arrow::{Digests, Error, KeyType, Kind, Value};
use pyo3::{
    exceptions::PyValueError,
    prelude::*,
    types::{PyBytes, PyType},
};

use super::{concrete::wrap_filter, saved::SavedFilter};
use crate::{
    NativeFilter,
    cancel::Cancellation,
    error::{convert_error, convert_file_error},
    keys::{Batch, BuiltinKey, NanPolicy, Scalar, read_objects},
    mask::{self, MaskBuffer},
    shared::{CallDuration, Shared},
    worker,
};

/// The base of every filter: a set of keys that may answer "present" wrongly, but never "absent".
///
/// A key is a number, string, date or time, or a tuple of those. Equal values are one key, whatever
/// their type. Threads may share a filter.
#[pyclass(frozen, subclass, weakref, module = "cuckoo_simd")]
pub struct Filter(pub(super) Arc<Shared<NativeFilter>>);

impl Filter {
    /// A short read of the filter.
    #[inline(always)]
    pub(super) fn read<R: Send>(
        &self,
        py: Python<'_>,
        body: impl FnOnce(&NativeFilter) -> R + Send,
    ) -> PyResult<R> {
        self.0.read(py, CallDuration::Short, body)
    }

    /// The type of the keys, which has no columns if none is recorded.
    pub(super) fn get_key_type(&self, py: Python<'_>) -> PyResult<KeyType> {
        self.read(py, |filter| Ok::<_, Error>(filter.key_type()?.cloned().unwrap_or_default()))?
            .map_err(convert_error)
    }

    /// Reads one key of any type.
    #[cold]
    pub(super) fn read_key(&self, key: &Bound<'_, PyAny>) -> PyResult<Digests> {
        let stored_type = self.get_key_type(key.py())?;
        let digests = Digests::new(stored_type.clone());
        read_objects(digests, std::iter::once(Ok(key.clone())), NanPolicy::ByColumn(&stored_type))
    }

    /// The digest of `key` in the filter, or `None` for a null that matches nothing.
    #[inline(never)]
    pub(super) fn digest_key(&self, key: &Bound<'_, PyAny>) -> PyResult<Option<u64>> {
        let py = key.py();
        let digest = if let Some(builtin) = BuiltinKey::read(key) {
            self.read(py, |filter| filter.digest_value(builtin.value()))
        } else if let Some(scalar) = Scalar::read_single_column(key)? {
            let value = scalar.value()?;
            self.read(py, |filter| filter.digest_value(value))
        } else {
            let digests = self.read_key(key)?;
            self.read(py, |filter| Ok(filter.digest_keys(digests)?.pop()))
        };
        digest?.map_err(convert_error)
    }

    #[inline(never)]
    fn contains_object(&self, key: &Bound<'_, PyAny>) -> PyResult<bool> {
        let digest = self.digest_key(key)?;
        self.read(key.py(), |filter| digest.is_some_and(|digest| filter.contains(&digest)))
    }

    /// Whether the filter contains NaN and not null. A NaN from pandas must then probe as a key.
    fn contains_only_nan(&self, py: Python<'_>, stored_type: &KeyType) -> PyResult<bool> {
        let floats = [Kind::Float16, Kind::Float32, Kind::Float64];
        let contains =
            |value| self.read(py, |filter| contains_value(filter, value))?.map_err(convert_error);
        Ok(floats.into_iter().any(|float| stored_type.kinds().eq([float]))
            && contains(Value::Float64(f64::NAN))?
            && !contains(Value::Null)?)
    }
}

#[inline(always)]
fn contains_value(filter: &NativeFilter, value: Value<'_>) -> Result<bool, Error> {
    Ok(filter.digest_value(value)?.is_some_and(|digest| filter.contains(&digest)))
}

#[pymethods]
impl Filter {
    fn __contains__(&self, key: &Bound<'_, PyAny>) -> PyResult<bool> {
        let Some(builtin) = BuiltinKey::read(key) else { return self.contains_object(key) };
        let found = self.read(
            key.py(),
            #[inline(always)]
            move |filter| contains_value(filter, builtin.value()).map_err(Box::new),
        );
        found?.map_err(|error| convert_error(*error))
    }

    /// Return a NumPy array of booleans that says which of `keys` may be in the filter.
    ///
    /// `keys` is a NumPy array, an Arrow, Polars or pandas column, or any iterable. A table or a
    /// data frame gives one key of several columns for each row. A missing value probes false
    /// unless nulls are equal. Keys that cannot be compared with the filter's raise `TypeError`.
    ///
    /// A column of over half a million rows is probed on every core, or on up to `threads`.
    #[pyo3(signature = (keys, *, threads = None))]
    fn contains_batch<'py>(
        &self,
        keys: &Bound<'py, PyAny>,
        threads: Option<isize>,
    ) -> PyResult<Bound<'py, PyAny>> {
        if let Some(threads @ ..1) = threads {
            return Err(PyValueError::new_err(format!("threads must be 1 or more, not {threads}")));
        }
        let threads = threads.map(isize::unsigned_abs);
        let py = keys.py();
        let stored_type = self.get_key_type(py)?;
        let batch = Batch::read(keys, &stored_type, self.contains_only_nan(py, &stored_type)?)?;
        let (mask, mut buffer) = MaskBuffer::new(py, batch.len())?;
        let probed = if batch.len() < worker::MIN_ROWS {
            let (out, cancellation) = (buffer.as_uninit(), &Cancellation::default());
            self.0.read(py, batch.estimate_duration(), |filter| {
                mask::probe_batch(filter, &batch, threads, cancellation, out)
            })
        } else {
            let reader = self.0.begin_read(py)?;
            worker::run(py, (batch, buffer), move |(batch, buffer), cancellation| {
                let out = buffer.as_uninit();
                reader.run(|filter| mask::probe_batch(filter, batch, threads, cancellation, out))
            })
        };
        probed?.map_err(convert_error).map(|()| mask)
    }

    fn __len__(&self, py: Python<'_>) -> PyResult<usize> {
        self.read(py, |filter| filter.len())
    }

    /// How many distinct keys the table takes. A growing filter doubles this as needed.
    #[getter]
    fn capacity(&self, py: Python<'_>) -> PyResult<usize> {
        self.read(py, |filter| filter.capacity())
    }

    /// The memory that the filter holds.
    #[getter]
    fn size_in_bytes(&self, py: Python<'_>) -> PyResult<usize> {
        self.read(py, |filter| filter.size_in_bytes())
    }

    /// The share of the table's slots that are in use.
    #[getter]
    fn load_factor(&self, py: Python<'_>) -> PyResult<f64> {
        self.read(py, |filter| filter.load_factor())
    }

    /// The chance, at the present load, that a key that is not there probes present.
    #[getter]
    fn false_positive_rate(&self, py: Python<'_>) -> PyResult<f64> {
        self.read(py, |filter| filter.false_positive_rate())
    }

    /// The highest that `false_positive_rate` can get.
    #[getter]
    fn max_false_positive_rate(&self, py: Python<'_>) -> PyResult<f64> {
        self.read(py, |filter| filter.max_false_positive_rate())
    }

    /// The seed of the hash.
    #[getter]
    fn seed(&self, py: Python<'_>) -> PyResult<u64> {
        self.read(py, |filter| filter.seed())
    }

    /// The instruction set that batches run on, such as `"avx2"`.
    #[getter]
    fn backend(&self, py: Python<'_>) -> PyResult<String> {
        self.read(py, |filter| filter.backend().to_string())
    }

    /// What the keys are, such as `"int"` or `"text,date"`, or `None` if that is not recorded.
    #[getter]
    fn key_type(&self, py: Python<'_>) -> PyResult<Option<String>> {
        let stored_type = self.get_key_type(py)?;
        Ok((stored_type.kinds().len() > 0).then(|| stored_type.to_string()))
    }

    /// Whether a missing value is a key that equals itself.
    #[getter]
    fn nulls_equal(&self, py: Python<'_>) -> PyResult<bool> {
        Ok(self.get_key_type(py)?.nulls_equal())
    }

    /// Record the type of the keys.
    ///
    /// A filter that was filled from Rust has none. It then takes numbers and strings unchecked,
    /// and refuses dates, times and decimals.
    #[pyo3(signature = (key_type, *, nulls_equal = false))]
    fn declare_key_type(&self, py: Python<'_>, key_type: &str, nulls_equal: bool) -> PyResult<()> {
        let declared =
            key_type.parse::<KeyType>().map_err(convert_error)?.with_nulls_equal(nulls_equal);
        self.0
            .write(py, |_| CallDuration::Short, |filter| filter.declare_key_type(&declared))?
            .map_err(convert_error)
    }

    /// Write the filter to a file that Rust and the `cuckoo` command can read too.
    ///
    /// A crash or a full disk leaves either the old file or the new one.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        let saved = self.0.read(py, CallDuration::Long, |filter| filter.save(&path))?;
        saved.map_err(|error| convert_file_error(py, error, &path))
    }

    /// Return the bytes that `save` would write.
    fn to_bytes<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let bytes = self
            .0
            .read(py, CallDuration::Long, |filter| filter.try_to_bytes())?
            .map_err(convert_error)?;
        PyBytes::new_with(py, bytes.len(), |out| {
            out.copy_from_slice(&bytes);
            Ok(())
        })
    }

    /// Read a saved filter. A damaged file raises `BadFileError`.
    ///
    /// `FrozenFilter` reads a file of any kind, and the other classes read their own.
    /// `cuckoo_simd.load` returns whichever kind the file holds.
    #[classmethod]
    fn load<'py>(class: &Bound<'py, PyType>, path: PathBuf) -> PyResult<Bound<'py, PyAny>> {
        SavedFilter::File(&path).open_as(class)
    }

    /// Read what `to_bytes` returned, as `load` reads a file.
    #[classmethod]
    fn from_bytes<'py>(
        class: &Bound<'py, PyType>,
        data: &Bound<'py, PyAny>,
    ) -> PyResult<Bound<'py, PyAny>> {
        SavedFilter::with_bytes(data, |saved| saved.open_as(class))
    }

    /// Return an independent filter with the same keys.
    fn copy<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        wrap_filter(
            py,
            self.0
                .read(py, CallDuration::Long, |filter| filter.try_clone())?
                .map_err(convert_error)?,
        )
    }

    fn __copy__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyAny>> {
        self.copy(py)
    }

    fn __reduce__<'py>(
        &self,
        py: Python<'py>,
    ) -> PyResult<(Bound<'py, PyAny>, (Bound<'py, PyBytes>,))> {
        Ok((py.import("cuckoo_simd")?.getattr("from_bytes")?, (self.to_bytes(py)?,)))
    }

    fn __sizeof__(&self, py: Python<'_>) -> PyResult<usize> {
        Ok(size_of::<Shared<NativeFilter>>() + self.size_in_bytes(py)?)
    }

    fn __repr__(slf: &Bound<'_, Self>) -> PyResult<String> {
        let (py, this) = (slf.py(), slf.get());
        // A key type from a later release must not make the filter unprintable.
        let stored_type = this.get_key_type(py).unwrap_or_default();
        Ok(format!(
            "<{} len={} capacity={} key_type={stored_type}{} false_positive_rate={:.1e} size_in_bytes={}>",
            slf.get_type().name()?,
            this.__len__(py)?,
            this.capacity(py)?,
            if stored_type.nulls_equal() { " nulls_equal=True" } else { "" },
            this.false_positive_rate(py)?,
            this.size_in_bytes(py)?,
        ))
    }
}
