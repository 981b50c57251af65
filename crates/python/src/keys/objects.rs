//! Python objects, one for each key, as digests. A tuple is a key of several columns.

use cuckoo_simd_arrow::{Digests, KeyType, Kind, Value};
use pyo3::{
    exceptions::{PyRecursionError, PyTypeError},
    prelude::*,
    types::PyTuple,
};

use super::{builtin::BuiltinKey, memory::reserve_items, scalar::Scalar};
use crate::{error::convert_error, worker::SIGNAL_PERIOD};

const MAX_NESTING: usize = 32;

/// What a NaN among the objects means.
#[derive(Clone, Copy)]
pub enum NanPolicy<'a> {
    /// It is always a null, as in pandas.
    Missing,
    /// It is a key in a column of numbers, and a null in any other. This is the filter's type.
    ByColumn(&'a KeyType),
}

/// Appends `keys` to `digests`.
pub fn read_objects<'py>(
    mut digests: Digests,
    keys: impl Iterator<Item = PyResult<Bound<'py, PyAny>>>,
    nan: NanPolicy<'_>,
) -> PyResult<Digests> {
    let mut keys = keys.fuse();
    let mut reader = ObjectReader { nan, row: Vec::new(), nan_is_key: Vec::new() };
    while let Some(key) = keys.next().transpose()? {
        poll_signals(key.py(), digests.len())?;
        if let Some(key) = BuiltinKey::read(&key) {
            push_key(&mut digests, &[key.value()])?;
            continue;
        }
        reader.read(&key)?;
        if reader.resolve_nans(digests.key_type()) {
            reader.push_to(&mut digests)?;
            continue;
        }
        // A NaN precedes every value that determines its column's type, so look ahead.
        let mut lookahead = Vec::new();
        for key in std::iter::once(Ok(key)).chain(&mut keys) {
            let key = key?;
            poll_signals(key.py(), lookahead.len())?;
            let is_known = reader.classify_columns(&key)?;
            reserve_items(&mut lookahead, 1)?;
            lookahead.push(key);
            if is_known {
                break;
            }
        }
        for key in lookahead {
            poll_signals(key.py(), digests.len())?;
            reader.read(&key)?;
            reader.resolve_nans(digests.key_type());
            reader.push_to(&mut digests)?;
        }
    }
    Ok(digests)
}

#[inline]
fn poll_signals(py: Python<'_>, key_count: usize) -> PyResult<()> {
    if key_count % SIGNAL_PERIOD == SIGNAL_PERIOD - 1 { py.check_signals() } else { Ok(()) }
}

#[inline]
fn push_key(digests: &mut Digests, key: &[Value<'_>]) -> PyResult<()> {
    digests.push(key).map_err(|error| match error {
        cuckoo_simd_arrow::Error::Type(cause) if !digests.is_empty() => {
            PyTypeError::new_err(format!(
                "the key at position {} is incompatible with the keys before it: {cause}",
                digests.len()
            ))
        }
        other => convert_error(other),
    })
}

struct ObjectReader<'a, 'py> {
    nan: NanPolicy<'a>,
    /// The columns of the key that was read last.
    row: Vec<Scalar<'py>>,
    /// For each column, once it is known.
    nan_is_key: Vec<Option<bool>>,
}

impl<'py> ObjectReader<'_, 'py> {
    fn read(&mut self, key: &Bound<'py, PyAny>) -> PyResult<()> {
        self.row.clear();
        flatten_key(key, MAX_NESTING, &mut self.row)?;
        if self.nan_is_key.len() < self.row.len() {
            let known = matches!(self.nan, NanPolicy::Missing).then_some(false);
            self.nan_is_key.resize(self.row.len(), known);
        }
        Ok(())
    }

    /// Replaces each NaN of the row that is not a key with a null, and returns whether the meaning of each NaN was known.
    fn resolve_nans(&mut self, batch_type: &KeyType) -> bool {
        let Self { nan, row, nan_is_key } = self;
        let mut is_resolved = true;
        for (column, scalar) in row.iter_mut().enumerate().filter(|(_, scalar)| scalar.is_nan()) {
            if let (None, NanPolicy::ByColumn(stored_type)) = (nan_is_key[column], *nan) {
                let kinds =
                    [batch_type, stored_type].into_iter().filter_map(|of| of.kinds().nth(column));
                nan_is_key[column] =
                    kinds.filter(|&kind| kind != Kind::Null).map(can_contain_nan).next();
            }
            match nan_is_key[column] {
                Some(true) => {}
                Some(false) => *scalar = Scalar::Owned(Value::Null),
                None => is_resolved = false,
            }
        }
        is_resolved
    }

    /// Classifies each column by its first value that is neither missing nor NaN, which may be in
    /// `key`. Returns whether every column is then known.
    fn classify_columns(&mut self, key: &Bound<'py, PyAny>) -> PyResult<bool> {
        self.read(key)?;
        for (scalar, known) in self.row.iter().zip(&mut self.nan_is_key) {
            let value = scalar.value()?;
            if known.is_none() && !scalar.is_nan() && value != Value::Null {
                let mut sample = Digests::default();
                push_key(&mut sample, &[value])?;
                *known = Some(sample.key_type().kinds().all(can_contain_nan));
            }
        }
        Ok(self.nan_is_key.iter().all(Option::is_some))
    }

    fn push_to(&self, digests: &mut Digests) -> PyResult<()> {
        match &self.row[..] {
            [only] => push_key(digests, &[only.value()?]),
            row => push_key(digests, &row.iter().map(Scalar::value).collect::<PyResult<Vec<_>>>()?),
        }
    }
}

/// Whether a column of `kind` can contain a NaN. In any other, such as text, a NaN is a null.
fn can_contain_nan(kind: Kind) -> bool {
    KeyType::new([kind]).union(&KeyType::new([Kind::Float64])).is_ok()
}

/// Nested tuples count as their leaves, as nested structs do.
fn flatten_key<'py>(
    key: &Bound<'py, PyAny>,
    depth: usize,
    row: &mut Vec<Scalar<'py>>,
) -> PyResult<()> {
    let Ok(columns) = key.cast::<PyTuple>() else {
        row.push(Scalar::read(key)?);
        return Ok(());
    };
    let depth = depth.checked_sub(1).ok_or_else(|| {
        PyRecursionError::new_err(format!("a key's tuples nest over {MAX_NESTING} deep"))
    })?;
    columns.iter().try_for_each(|column| flatten_key(&column, depth, row))
}
