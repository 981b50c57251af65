//! A batch of keys in whatever form the caller has it, and the operations that take one.

use arrow_array::{Array, ArrayRef};
use arrow_schema::Fields;
use cuckoo_simd::Error as CoreError;
use cuckoo_simd_arrow::{Digests, Error, KeyCollector, KeyType, Keys, Kind};
use pyo3::{
    prelude::*,
    types::{PyList, PyString},
};

use super::{
    builtin::read_builtin_prefix,
    columns::read_columns,
    objects::{NanPolicy, read_objects},
    strings::read_strings,
};
use crate::{
    NativeFilter, cancel::Cancellation, imports::get_imports, shared::CallDuration, worker,
};

/// The rows that are read at a time. Ctrl-C waits for them, and their results stay in cache.
pub const PIECE_ROWS: usize = 1 << 17;

/// Keys that can be read without the GIL: chunks of the caller's columns, or one chunk of digests.
pub struct Batch(Vec<Keys<'static>>);

impl Batch {
    /// Reads keys for a filter whose type is `stored_type`. `nan_is_key` makes a NaN in a pandas float column a key.
    pub fn read(
        keys: &Bound<'_, PyAny>,
        stored_type: &KeyType,
        nan_is_key: bool,
    ) -> PyResult<Self> {
        if keys.is_exact_instance_of::<PyList>() {
            return Self::from_objects(keys, stored_type, NanPolicy::ByColumn(stored_type));
        }
        let classify_batch = get_imports(keys.py())?.classify_batch.bind(keys.py());
        let (form, keys): (Bound<'_, PyString>, Bound<'_, PyAny>) =
            classify_batch.call1((keys, nan_is_key))?.extract()?;
        let strings = |kind| {
            if stored_type.may_convert(kind) {
                return Self::from_objects(&keys, stored_type, NanPolicy::Missing);
            }
            let width = keys.getattr("itemsize")?.extract()?;
            read_strings(&keys, kind, width).map(Self::from_digests)
        };
        match form.to_str()? {
            "columns" => {
                let mut columns = Vec::new();
                for column in keys.try_iter()? {
                    columns.extend(read_columns(&column?)?);
                }
                let (fields, columns): (Vec<_>, _) = columns.into_iter().unzip();
                let (fields, chunks) = (Fields::from(fields), align_chunks(columns).into_iter());
                Ok(Self(chunks.map(|chunk| Keys::from_columns(chunk, fields.clone())).collect()))
            }
            "fixed text" => strings(Kind::Text),
            "fixed bytes" => strings(Kind::Binary),
            "pandas objects" => Self::from_objects(&keys, stored_type, NanPolicy::Missing),
            _ => Self::from_objects(&keys, stored_type, NanPolicy::ByColumn(stored_type)),
        }
    }

    fn from_objects(
        keys: &Bound<'_, PyAny>,
        stored_type: &KeyType,
        nan: NanPolicy<'_>,
    ) -> PyResult<Self> {
        let Ok(list) = keys.cast_exact::<PyList>() else {
            return read_objects(Digests::new(stored_type.clone()), keys.try_iter()?, nan)
                .map(Self::from_digests);
        };
        let digests = read_builtin_prefix(list, stored_type)?;
        let rest = list.iter().skip(digests.len()).map(Ok);
        read_objects(digests, rest, nan).map(Self::from_digests)
    }

    fn from_digests(digests: Digests) -> Self {
        Self(vec![digests.into()])
    }

    /// The keys, if they are digests and so do not refer to the caller's memory.
    pub fn as_digests(&self) -> Option<&Keys<'static>> {
        self.0.first().filter(|keys| keys.as_columns().is_none())
    }

    pub fn len(&self) -> usize {
        self.0.iter().map(Keys::len).sum()
    }

    /// Whether the batch is long enough to release the GIL for.
    pub fn estimate_duration(&self) -> CallDuration {
        if self.len() < 256 { CallDuration::Short } else { CallDuration::Long }
    }

    /// The keys in pieces of up to `max_rows` rows. Slicing a column reads its validity bits, so
    /// advance the iterator only inside [`Cancellation::read_input`].
    pub fn split(&self, max_rows: usize) -> impl Iterator<Item = Keys<'_>> {
        self.0.iter().flat_map(move |keys| keys.split(max_rows))
    }

    /// Calls `visit` with each piece, inside [`Cancellation::read_input`].
    fn visit_pieces(
        &self,
        max_rows: usize,
        cancellation: &Cancellation,
        mut visit: impl FnMut(Keys<'_>) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut pieces = self.split(max_rows);
        while let Some(result) = cancellation.read_input(|| pieces.next().map(&mut visit))? {
            result?;
        }
        Ok(())
    }

    pub fn insert_into(
        &self,
        filter: &mut NativeFilter,
        cancellation: &Cancellation,
    ) -> Result<(), Error> {
        // Ctrl-C waits for the type check of a piece. For numbers that check is fast, and with one
        // piece it rejects the whole batch.
        let has_only_numbers = (self.0.first().and_then(Keys::as_columns))
            .is_some_and(|(_, fields)| fields.iter().all(|field| field.data_type().is_primitive()));
        let max_rows = if has_only_numbers { usize::MAX } else { worker::MIN_ROWS };
        let (mut first_row, old_len, old_tag) = (0, filter.len(), filter.tag().to_vec());
        let result = self.visit_pieces(max_rows, cancellation, |keys| {
            let mut result = filter
                .insert_keys_with(&keys, |filter, keys| cancellation.insert_column(filter, keys));
            if let Err(Error::Filter(
                CoreError::Full { inserted, .. } | CoreError::OutOfMemory { inserted, .. },
            )) = &mut result
            {
                *inserted += first_row;
            }
            first_row += keys.len();
            result
        });
        // The key type widens before the first key is inserted, and Ctrl-C may arrive in between.
        if cancellation.is_cancelled() && filter.len() == old_len {
            filter.modify(|filter| filter.set_tag(&old_tag))?;
        }
        result
    }

    /// Removes every key or none.
    ///
    /// A rollback reads the keys again, so they are digested first. Otherwise a thread that changed
    /// the caller's keys in between would cause false negatives.
    pub fn remove_from(
        &self,
        filter: &mut NativeFilter,
        cancellation: &Cancellation,
    ) -> Result<(), Error> {
        let keys = match self.as_digests() {
            Some(digests) => Keys::from(digests),
            None => {
                let mut digests = filter.new_digests()?;
                digests.reserve(self.len())?;
                self.visit_pieces(PIECE_ROWS, cancellation, |keys| digests.extend(keys))?;
                digests.into()
            }
        };
        filter.remove_keys_with(keys, |filter, keys| cancellation.remove_column(filter, keys))
    }

    /// Collects the keys, starting from the declared `key_type`.
    pub fn collect_keys(
        &self,
        key_type: KeyType,
        cancellation: &Cancellation,
    ) -> Result<KeyCollector, Error> {
        let mut collector = KeyCollector::new(key_type);
        collector.reserve(self.len())?;
        self.visit_pieces(PIECE_ROWS, cancellation, |keys| collector.extend(keys))?;
        Ok(collector)
    }
}

/// Splits chunked columns of equal length wherever any of them has a boundary.
fn align_chunks(mut columns: Vec<Vec<ArrayRef>>) -> Vec<Vec<ArrayRef>> {
    columns.iter_mut().for_each(|chunks| chunks.reverse());
    let mut runs = Vec::new();
    // A column with no chunk left counts as `None`, which is less than any length.
    while let Some(Some(rows)) = columns.iter().map(|chunks| Some(chunks.last()?.len())).min() {
        let take_rows = |chunks: &mut Vec<ArrayRef>| {
            let chunk = chunks.pop()?;
            if chunk.len() == rows {
                return Some(chunk);
            }
            chunks.push(chunk.slice(rows, chunk.len() - rows));
            Some(chunk.slice(0, rows))
        };
        runs.push(columns.iter_mut().filter_map(take_rows).collect());
    }
    runs
}
