//! The three classes that can be instantiated.

use cuckoo_simd::{AnyFilter, Builder};
use cuckoo_simd_arrow::KeyType;
use pyo3::{exceptions::PyValueError, prelude::*, types::PyFloat};

use super::{Filter, MutableFilter};
use crate::{cancel::Cancellation, error::convert_error, keys::Batch, shared::Shared, worker};

/// A filter for up to `capacity` distinct keys, which can insert and remove.
///
/// `false_positive_rate` is the most that it may have when full. The default is 0.000125, at about
/// 17 bits a key. `key_type`, such as `"int"` or `"text,date"`, is otherwise taken from the first
/// keys. With `nulls_equal`, a missing value is a key that equals itself. `seed` decides which keys
/// are false positives.
#[pyclass(frozen, extends = MutableFilter, module = "cuckoo_simd")]
pub struct CuckooFilter;

#[pymethods]
impl CuckooFilter {
    #[new]
    #[pyo3(signature = (
        capacity, false_positive_rate = None, *, key_type = None, nulls_equal = false, seed = 0
    ))]
    fn new(
        capacity: Size,
        false_positive_rate: Option<f64>,
        key_type: Option<&str>,
        nulls_equal: bool,
        seed: u64,
    ) -> PyResult<PyClassInitializer<Self>> {
        let builder = configure_builder(Builder::new(capacity.0), false_positive_rate, seed);
        let filter =
            builder.tag(&encode_tag(key_type, nulls_equal)?).build().map_err(convert_error)?;
        Ok(init_mutable(filter.into()).add_subclass(Self))
    }
}

/// A filter that doubles when it is full, and keeps its false-positive rate throughout.
///
/// It can grow at least 10,000-fold, or until it would pass `max_bytes`. The other arguments are
/// those of `CuckooFilter`.
#[pyclass(frozen, extends = MutableFilter, module = "cuckoo_simd")]
pub struct GrowingFilter;

#[pymethods]
impl GrowingFilter {
    #[new]
    #[pyo3(signature = (
        initial_capacity = Size(100_000), false_positive_rate = None, *,
        max_bytes = None, key_type = None, nulls_equal = false, seed = 0
    ))]
    fn new(
        initial_capacity: Size,
        false_positive_rate: Option<f64>,
        max_bytes: Option<Size>,
        key_type: Option<&str>,
        nulls_equal: bool,
        seed: u64,
    ) -> PyResult<PyClassInitializer<Self>> {
        let builder = cuckoo_simd::GrowingFilter::builder(initial_capacity.0);
        let mut builder = configure_builder(builder, false_positive_rate, seed);
        if let Some(Size(bytes)) = max_bytes {
            builder = builder.max_bytes(bytes);
        }
        let filter =
            builder.tag(&encode_tag(key_type, nulls_equal)?).build().map_err(convert_error)?;
        Ok(init_mutable(filter.into()).add_subclass(Self))
    }
}

/// A read-only filter, to pre-filter a join. Make one with `from_keys` or `load`.
#[pyclass(frozen, extends = Filter, module = "cuckoo_simd")]
pub struct FrozenFilter;

#[pymethods]
impl FrozenFilter {
    /// Return a filter that is sized for the distinct ones among `keys`.
    ///
    /// `keys` take the same forms as in `contains_batch`. The other arguments are those of
    /// `CuckooFilter`.
    #[staticmethod]
    #[pyo3(signature = (
        keys, false_positive_rate = None, *, key_type = None, nulls_equal = false, seed = 0
    ))]
    fn from_keys<'py>(
        keys: &Bound<'py, PyAny>,
        false_positive_rate: Option<f64>,
        key_type: Option<&str>,
        nulls_equal: bool,
        seed: u64,
    ) -> PyResult<Bound<'py, PyAny>> {
        let declared = parse_key_type(key_type, nulls_equal)?;
        let mut batch = Batch::read(keys, &declared, false)?;
        let build = move |batch: &mut Batch, cancellation: &Cancellation| {
            let builder = cuckoo_simd::FrozenFilter::builder();
            let builder = configure_builder(builder, false_positive_rate, seed);
            let collector = batch.collect_keys(declared, cancellation)?;
            collector.build_frozen_until(builder, || cancellation.is_cancelled())
        };
        let filter = if batch.len() < worker::MIN_ROWS {
            keys.py().detach(|| build(&mut batch, &Cancellation::default()))
        } else {
            worker::run(keys.py(), batch, build)?
        };
        wrap_filter(keys.py(), filter.map_err(convert_error)?.into_inner().into())
    }
}

/// Call `try_build(capacity)` with increasing capacities until it returns anything but `None`.
#[pyfunction]
pub fn build_to_fit<'py>(
    distinct_estimate: usize,
    spare_capacity: usize,
    try_build: &Bound<'py, PyAny>,
) -> PyResult<Bound<'py, PyAny>> {
    let try_build = |capacity| match try_build.call1((capacity,)) {
        Ok(filter) if filter.is_none() => Err(cuckoo_simd::Error::Full { inserted: 0, capacity }),
        result => Ok(result),
    };
    cuckoo_simd::build_to_fit(distinct_estimate, spare_capacity, usize::MAX, try_build)
        .map_err(convert_error)?
}

/// Makes an object of the class for the filter's kind.
pub(super) fn wrap_filter(py: Python<'_>, filter: AnyFilter) -> PyResult<Bound<'_, PyAny>> {
    Ok(match filter {
        AnyFilter::Fixed(_) => {
            Bound::new(py, init_mutable(filter).add_subclass(CuckooFilter))?.into_any()
        }
        AnyFilter::Growing(_) => {
            Bound::new(py, init_mutable(filter).add_subclass(GrowingFilter))?.into_any()
        }
        AnyFilter::Frozen(_) => {
            Bound::new(py, init_base(filter).add_subclass(FrozenFilter))?.into_any()
        }
    })
}

fn init_base(filter: AnyFilter) -> PyClassInitializer<Filter> {
    Filter(Shared::new(filter.into())).into()
}

fn init_mutable(filter: AnyFilter) -> PyClassInitializer<MutableFilter> {
    init_base(filter).add_subclass(MutableFilter)
}

fn configure_builder<F>(builder: Builder<F>, rate: Option<f64>, seed: u64) -> Builder<F> {
    match rate {
        Some(rate) => builder.seed(seed).false_positive_rate(rate),
        None => builder.seed(seed),
    }
}

fn parse_key_type(key_type: Option<&str>, nulls_equal: bool) -> PyResult<KeyType> {
    let key_type: Option<KeyType> = key_type.map(str::parse).transpose().map_err(convert_error)?;
    Ok(key_type.unwrap_or_default().with_nulls_equal(nulls_equal))
}

/// With nothing declared there is no tag, so that the filter merges with one from Rust.
fn encode_tag(key_type: Option<&str>, nulls_equal: bool) -> PyResult<Vec<u8>> {
    let key_type = parse_key_type(key_type, nulls_equal)?;
    Ok(if key_type == KeyType::default() { Vec::new() } else { key_type.to_tag() })
}

/// A count of keys or bytes, which may be written as `1e6`. Out of range it is a `ValueError`,
/// like every other bad setting.
struct Size(usize);

impl FromPyObject<'_, '_> for Size {
    type Error = PyErr;

    fn extract(size: Borrowed<'_, '_, PyAny>) -> PyResult<Self> {
        if let Ok(float) = size.cast::<PyFloat>() {
            if float.value().fract() != 0.0 {
                let message =
                    format!("a capacity or a size must be a whole number, not {}", *float);
                return Err(PyValueError::new_err(message));
            }
            return float.call_method0("__int__")?.extract();
        }
        size.extract().map(Self).map_err(|error: PyErr| {
            if error.is_instance_of::<pyo3::exceptions::PyOverflowError>(size.py()) {
                PyValueError::new_err(format!(
                    "a capacity or a size must be in 0..={}, not {}",
                    usize::MAX,
                    *size
                ))
            } else {
                error
            }
        })
    }
}
