//! Collecting keys until their number is known.

use std::{
    cell::OnceCell,
    fs::File,
    io::{self, Read, Seek, SeekFrom, Write},
    ops::Range,
    sync::{Mutex, PoisonError},
};

use cuckoo_simd::{Backend, Builder, Column, FrozenFilter};

use crate::{Error, KeyType, Keys, TypedFilter, digests::reserve_digests};

/// The digests of keys from any number of batches, to build a filter of the right size from.
///
/// It stores 8 bytes per key, in memory or in a temporary file. Rows with a null are dropped,
/// unless its key type makes nulls equal.
///
/// ```
/// use arrow_array::Int64Array;
/// use cuckoo_simd::FrozenFilter;
/// use cuckoo_simd_arrow::KeyCollector;
///
/// let mut collector = KeyCollector::default().with_memory_limit(1 << 16);
/// for start in [0, 10_000] {
///     collector.extend(&Int64Array::from_iter_values(start..start + 10_000))?;
/// }
/// let filter = collector.build_frozen(FrozenFilter::builder().false_positive_rate(0.01))?;
/// assert_eq!(filter.count_keys(&Int64Array::from(vec![0, 19_999]))?, 2);
/// # Ok::<(), cuckoo_simd_arrow::Error>(())
/// ```
#[derive(Debug, Default)]
pub struct KeyCollector {
    key_type: KeyType,
    /// The digests after those in `spill_file`.
    digests: Vec<u64>,
    memory_limit: Option<usize>,
    spill_file: Option<Mutex<File>>,
    spilled_count: usize,
}

impl KeyCollector {
    /// Starts from a declared type, to which keys are converted. The default has none.
    pub fn new(key_type: KeyType) -> Self {
        Self::from_parts(key_type, Vec::new())
    }

    pub(crate) fn from_parts(key_type: KeyType, digests: Vec<u64>) -> Self {
        Self { key_type, digests, ..Self::default() }
    }

    /// Moves the digests to a file in [the temporary directory](std::env::temp_dir) whenever they
    /// exceed `bytes`, before the next batch. There is no limit by default.
    #[must_use]
    pub fn with_memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Appends a batch of keys. An error adds none of them.
    ///
    /// # Errors
    /// [`Error::Type`] if they cannot be compared with the existing keys, or [`Error::Filter`] if
    /// memory or the temporary file fails.
    pub fn extend<'a>(&mut self, keys: impl Into<Keys<'a>>) -> Result<(), Error> {
        let keys = keys.into();
        let mut batch = keys.validate()?;
        batch.convert_to(&self.key_type)?;
        self.prepare_append(batch.row_count())?;
        self.key_type.widen(batch.key_type()?.fields.into_iter())?;
        batch.append_digests(self.key_type.nulls_equal, &mut self.digests)
    }

    /// Appends what another collector's [`take_digests`](Self::take_digests) returned. `key_type`
    /// is that collector's, and is ignored if there are no digests.
    ///
    /// # Errors
    /// As for [`extend`](Self::extend).
    pub fn extend_digests(&mut self, key_type: &KeyType, digests: &[u64]) -> Result<(), Error> {
        // A tag encodes an empty text column as arbitrary text, which would erase the spellings.
        if !digests.is_empty() {
            self.prepare_append(digests.len())?;
            self.key_type = self.key_type.union(key_type)?;
            self.digests.extend_from_slice(digests);
        }
        Ok(())
    }

    fn prepare_append(&mut self, key_count: usize) -> Result<(), Error> {
        if self.memory_limit.is_some_and(|limit| size_of_val(&self.digests[..]) > limit) {
            self.spill_digests().map_err(|error| make_spill_error("write", &error))?;
        }
        self.reserve(key_count)
    }

    /// Reserves memory for `key_count` more keys.
    ///
    /// # Errors
    /// [`Error::Filter`] if the memory cannot be allocated.
    pub fn reserve(&mut self, key_count: usize) -> Result<(), Error> {
        reserve_digests(&mut self.digests, key_count)
    }

    /// The declared type, widened to cover every key.
    pub fn key_type(&self) -> &KeyType {
        &self.key_type
    }

    /// The number of keys, duplicates included.
    pub fn len(&self) -> usize {
        self.spilled_count + self.digests.len()
    }

    /// Whether there are no keys.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The allocated size, excluding the temporary file.
    pub fn size_in_bytes(&self) -> usize {
        self.digests.capacity() * size_of::<u64>()
    }

    /// Removes every key, and returns their digests. The key type stays.
    ///
    /// # Errors
    /// [`Error::Filter`] if memory or the temporary file fails.
    pub fn take_digests(&mut self) -> Result<Vec<u64>, Error> {
        if self.spilled_count == 0 {
            return Ok(std::mem::take(&mut self.digests));
        }
        let mut digests = Vec::new();
        reserve_digests(&mut digests, self.len())?;
        digests.resize(self.len(), 0);
        self.read_digests(0, &mut digests).map_err(|error| make_spill_error("read", &error))?;
        (self.digests, self.spill_file, self.spilled_count) = Default::default();
        Ok(digests)
    }

    /// Passes all the digests to `consume` and removes them, keeping their memory.
    pub(crate) fn drain_digests(
        &mut self,
        consume: impl FnOnce(&[u64]) -> Result<(), Error>,
    ) -> Result<(), Error> {
        self.digests = self.take_digests()?;
        let result = consume(&self.digests);
        self.digests.clear();
        result
    }

    /// Builds a read-only filter, sized for the distinct keys, and records their type in it.
    ///
    /// # Errors
    /// [`Error::Filter`] for the errors of `builder` and of the temporary file.
    pub fn build_frozen(
        &self,
        builder: Builder<FrozenFilter>,
    ) -> Result<TypedFilter<FrozenFilter>, Error> {
        self.build_frozen_until(builder, || false)
    }

    /// [`build_frozen`](Self::build_frozen), which stops once `is_cancelled` returns `true`.
    ///
    /// # Errors
    /// The same, and [`cuckoo_simd::Error::Cancelled`].
    pub fn build_frozen_until(
        &self,
        mut builder: Builder<FrozenFilter>,
        is_cancelled: impl Fn() -> bool,
    ) -> Result<TypedFilter<FrozenFilter>, Error> {
        if self.key_type != KeyType::default() {
            builder = builder.tag(&self.key_type.to_tag());
        }
        self.read_column(&is_cancelled, |keys| builder.build_frozen(keys)).map(TypedFilter::new)
    }

    /// Calls `build` with the digests, to build any other filter. Give that filter the
    /// [tag](KeyType::to_tag) of [`key_type`](Self::key_type). To remove keys, use
    /// [`take_digests`](Self::take_digests), since a rollback must be able to read them again.
    ///
    /// ```
    /// # use {arrow_array::*, cuckoo_simd::*, cuckoo_simd_arrow::*};
    /// let mut collector = KeyCollector::default();
    /// collector.extend(&Int32Array::from(vec![1, 2]))?;
    /// let builder = CuckooFilter::builder(collector.len()).tag(&collector.key_type().to_tag());
    /// let mut filter = builder.build()?;
    /// collector.build_with(|keys| filter.insert_column(keys))?;
    /// assert_eq!(filter.len(), 2);
    /// # Ok::<(), cuckoo_simd_arrow::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Filter`] for the errors of `build`, and if a read of the temporary file failed.
    pub fn build_with<F>(
        &self,
        build: impl FnOnce(&dyn Column) -> Result<F, cuckoo_simd::Error>,
    ) -> Result<F, Error> {
        self.read_column(&|| false, build)
    }

    /// Builds with the default settings. With no key type, the filter still has a tag.
    pub(crate) fn freeze(&self) -> Result<TypedFilter<FrozenFilter>, Error> {
        self.build_frozen(FrozenFilter::builder().tag(&self.key_type.to_tag()))
    }

    fn read_column<F>(
        &self,
        is_cancelled: &dyn Fn() -> bool,
        build: impl FnOnce(&dyn Column) -> Result<F, cuckoo_simd::Error>,
    ) -> Result<F, Error> {
        let column = CollectedColumn { collector: self, is_cancelled, error: OnceCell::new() };
        let result = build(&column);
        Ok(column.error.get().map_or(result, |error| Err(make_spill_error("read", error)))?)
    }

    fn spill_digests(&mut self) -> io::Result<()> {
        let file = match &mut self.spill_file {
            Some(file) => file,
            None => self.spill_file.insert(Mutex::new(tempfile::tempfile()?)),
        };
        let file = file.get_mut().unwrap_or_else(PoisonError::into_inner);
        seek_to_row(file, self.spilled_count)?;
        file.write_all(bytemuck::cast_slice(&self.digests))?;
        self.spilled_count += self.digests.len();
        self.digests.clear();
        Ok(())
    }

    fn read_digests(&self, start: usize, out: &mut [u64]) -> io::Result<()> {
        let (spilled, rest) =
            out.split_at_mut(self.spilled_count.saturating_sub(start).min(out.len()));
        rest.copy_from_slice(
            &self.digests[start.saturating_sub(self.spilled_count)..][..rest.len()],
        );
        let Some(file) = self.spill_file.as_ref().filter(|_| !spilled.is_empty()) else {
            return Ok(());
        };
        let mut file = file.lock().unwrap_or_else(PoisonError::into_inner);
        seek_to_row(&mut file, start)?;
        file.read_exact(bytemuck::cast_slice_mut(spilled))
    }
}

fn seek_to_row(file: &mut File, row: usize) -> io::Result<u64> {
    file.seek(SeekFrom::Start(row as u64 * size_of::<u64>() as u64))
}

fn make_spill_error(operation: &str, error: &io::Error) -> cuckoo_simd::Error {
    let directory = std::env::temp_dir();
    let message =
        format!("cannot {operation} a temporary file of keys in {}: {error}", directory.display());
    io::Error::new(error.kind(), message).into()
}

/// A collector as a column, which cancels the build on a read error and stores that error.
struct CollectedColumn<'a> {
    collector: &'a KeyCollector,
    is_cancelled: &'a dyn Fn() -> bool,
    error: OnceCell<io::Error>,
}

impl Column for CollectedColumn<'_> {
    fn rows(&self) -> usize {
        self.collector.len()
    }

    fn digest_at(&self, row: usize) -> u64 {
        let mut digest = [0];
        self.digest_into(row, &mut digest, Backend::best());
        digest[0]
    }

    fn digest_into(&self, start: usize, out: &mut [u64], _: Backend) {
        if let Err(error) = self.collector.read_digests(start, out) {
            self.error.get_or_init(|| error);
        }
    }

    fn as_digests(&self) -> Option<&[u64]> {
        (self.collector.spilled_count == 0).then_some(&self.collector.digests)
    }

    fn memory(&self, rows: Range<usize>) -> Range<*const u8> {
        self.as_digests().map(|digests| digests.memory(rows)).unwrap_or_default()
    }

    fn is_cancelled(&self) -> bool {
        self.error.get().is_some() || (self.is_cancelled)()
    }
}

#[cfg(test)]
mod tests {
    use arrow_array::Int64Array;
    use cuckoo_simd::{CuckooFilter, Update};

    use super::*;

    #[test]
    fn a_read_error_stops_an_insert_before_it_uses_unread_digests() {
        let mut collector = KeyCollector::default().with_memory_limit(0);
        for _ in 0..2 {
            collector.extend(&Int64Array::from_iter_values(1..1000)).unwrap();
        }
        collector.spill_file.as_ref().unwrap().lock().unwrap().set_len(0).unwrap();
        let mut filter = CuckooFilter::with_capacity(2000).unwrap();
        let error = collector.build_with(|keys| filter.insert_column(keys)).unwrap_err();
        assert!(error.to_string().contains("cannot read a temporary file"), "{error}");
        assert!(filter.is_empty());
    }
}
