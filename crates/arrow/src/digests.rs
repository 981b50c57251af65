//! Keys collected at 8 bytes each, with their type.

use arrow_buffer::{NullBuffer, NullBufferBuilder};
use cuckoo_simd::{Bitmap, FrozenFilter, Key, Probe};

use crate::{
    Error, KeyCollector, KeyType, Keys, Kind, PerColumn, TypedFilter, Value,
    convert::{Candidates, append_column, convert_value, may_convert},
    types::Forms,
};

/// Keys from any number of arrays or values, digested to 8 bytes each.
///
/// Use it to remove several chunks all or nothing, or to hash before taking a lock. A
/// [`KeyCollector`] is for more keys than fit in memory. `&Digests` goes wherever [`Keys`] do. Every row
/// keeps its position, nulls too, and the filter that they meet decides whether nulls are equal.
///
/// A digest cannot be converted, so start from [the filter's type](Self::new) where UUIDs may
/// meet text.
///
/// ```
/// use arrow_array::Int32Array;
/// use cuckoo_simd::CuckooFilter;
/// use cuckoo_simd_arrow::{Digests, UpdateKeys};
///
/// let mut digests = Digests::default();
/// digests.extend(&Int32Array::from(vec![1, 2]))?;
/// digests.extend(&Int32Array::from(vec![Some(3), None]))?;
///
/// let mut filter = CuckooFilter::with_capacity(digests.len())?;
/// filter.insert_keys(&digests)?;
/// assert_eq!(filter.len(), 3);
/// # Ok::<(), cuckoo_simd_arrow::Error>(())
/// ```
#[derive(Debug)]
pub struct Digests {
    key_type: KeyType,
    digests: Vec<u64>,
    /// Which rows have no null. It allocates only once there is one.
    valid: NullBufferBuilder,
    /// Further digests under which the key of a row may be stored, by ascending row.
    alternatives: Vec<(usize, u64)>,
}

impl Default for Digests {
    fn default() -> Self {
        Self::new(KeyType::default())
    }
}

impl Clone for Digests {
    fn clone(&self) -> Self {
        let mut valid = NullBufferBuilder::new(self.len());
        append_validity(&mut valid, self.nulls().as_ref(), self.len());
        let (digests, alternatives) = (self.digests.clone(), self.alternatives.clone());
        Self { key_type: self.key_type.clone(), digests, valid, alternatives }
    }
}

impl Digests {
    /// Starts from a declared type, which an empty filter with no type will adopt. Keys are
    /// converted to it, as they would be for a filter of that type.
    pub fn new(key_type: KeyType) -> Self {
        Self::from_parts(key_type, Vec::new())
    }

    /// Puts together what [`into_parts`](Self::into_parts) gave.
    pub fn from_parts(mut key_type: KeyType, digests: Vec<u64>) -> Self {
        for field in &mut key_type.fields {
            // A declared type says nothing about text that was digested elsewhere.
            if field.kind == Kind::Text && field.forms == Forms::NONE && !digests.is_empty() {
                field.forms = Forms::ARBITRARY_TEXT;
            }
        }
        let valid = NullBufferBuilder::new_with_len(digests.len());
        Self { key_type, digests, valid, alternatives: Vec::new() }
    }

    /// The type, and the `u64` keys that a filter of that type holds for these rows.
    ///
    /// Rows with a null are left out unless nulls were declared equal. Pass the parts to any of
    /// the core's builders: the type's [tag](KeyType::to_tag) to `tag`, and the rest as keys.
    pub fn into_parts(mut self) -> (KeyType, Vec<u64>) {
        if let Some(nulls) = self.valid.finish().filter(|_| !self.key_type.nulls_equal) {
            remove_null_rows(&mut self.digests, 0, &nulls);
        }
        (self.key_type, self.digests)
    }

    /// The `u64` keys to pass to `filter`'s own methods, as [`Value::key_for`] gives for one value.
    /// Rows with a null are left out unless the filter's nulls are equal.
    ///
    /// # Errors
    /// [`Error::Type`] if the keys cannot be compared with the filter's.
    pub fn into_keys_for(self, filter: &(impl Probe + ?Sized)) -> Result<Vec<u64>, Error> {
        TypedFilter::new(filter).digest_keys(self)
    }

    /// Builds a read-only filter of these keys with the default settings.
    ///
    /// # Errors
    /// [`Error::Filter`] if the filter cannot be allocated.
    pub fn freeze(self) -> Result<FrozenFilter, Error> {
        let (key_type, digests) = self.into_parts();
        KeyCollector::from_parts(key_type, digests).freeze().map(TypedFilter::into_inner)
    }

    /// Appends a batch of keys, which may be other `Digests`. An error changes nothing.
    ///
    /// # Errors
    /// [`Error::Type`] if they cannot be compared with the keys so far.
    pub fn extend<'a>(&mut self, keys: impl Into<Keys<'a>>) -> Result<(), Error> {
        let keys = keys.into();
        let mut batch = keys.validate()?;
        batch.convert_to(&self.key_type)?;
        let (start, rows) = (self.len(), batch.rows());
        self.reserve(rows)?;
        self.key_type.widen(batch.key_type()?.fields.into_iter())?;
        batch.append_digests(true, &mut self.digests)?;
        if let Some(other) = batch.digests() {
            let alternatives = other.alternatives.iter();
            self.alternatives.extend(alternatives.map(|&(row, digest)| (start + row, digest)));
        }
        append_validity(&mut self.valid, batch.nulls.as_ref(), rows);
        Ok(())
    }

    /// Appends one key, with a value for each column. An error changes nothing.
    ///
    /// # Errors
    /// [`Error::Type`] if it cannot be compared with the keys so far.
    #[inline]
    pub fn push(&mut self, key: &[Value<'_>]) -> Result<(), Error> {
        let mut columns = self.key_type.fields.iter().zip(key);
        if columns.any(|(&held, value)| may_convert(held, value.kind())) {
            return self.push_converted(key);
        }
        let Some(digest) = key.iter().map(Value::digest).reduce(|a, b| (a, b).digest()) else {
            return Err(Error::Invalid("a key needs at least one column".into()));
        };
        self.reserve(1)?;
        self.key_type.widen(key.iter().map(Value::field_type))?;
        self.digests.push(digest);
        self.valid.append(!key.iter().any(Value::is_null));
        Ok(())
    }

    fn push_converted(&mut self, key: &[Value<'_>]) -> Result<(), Error> {
        let (&[held], &[value]) = (&self.key_type.fields[..], key) else {
            return self
                .push_candidates(&key.iter().map(|&value| [value]).collect::<PerColumn<_>>());
        };
        let mut candidates = Candidates::new();
        let field = convert_value(held, value, &mut candidates)?;
        self.reserve(1)?;
        self.key_type.widen([field].into_iter())?;
        self.append_row(&candidates, true);
        Ok(())
    }

    /// Appends one key whose columns may each be any of several values, such as the readings of a
    /// text as each of [`KeyType::parse_kinds`]. An error changes nothing.
    ///
    /// A probe matches if any candidate does. An insert stores the first that can be compared with
    /// the keys so far.
    ///
    /// # Errors
    /// [`Error::Type`] if no candidate of some column can be compared with the keys so far.
    pub fn push_candidates<'a>(&mut self, key: &[impl AsRef<[Value<'a>]>]) -> Result<(), Error> {
        if key.is_empty() || key.iter().any(|values| values.as_ref().is_empty()) {
            return Err(Error::Invalid("a key needs at least one column, with a value".into()));
        }
        let (mut digests, mut fields, mut is_valid) = (Candidates::new(), PerColumn::new(), true);
        for (index, values) in key.iter().map(AsRef::as_ref).enumerate() {
            let held = self.key_type.fields.get(index).copied().unwrap_or_default();
            let is_comparable = |value: &Value<'_>| held.union(value.field_type()).is_ok();
            let first = match values {
                [_] => 0,
                _ => values.iter().position(is_comparable).unwrap_or(0),
            };
            let mut candidates = Candidates::new();
            fields.push(convert_value(held, values[first], &mut candidates)?);
            for digest in values.iter().filter(|_| values.len() > 1).map(Value::digest) {
                if !candidates.contains(&digest) {
                    candidates.push(digest);
                }
            }
            append_column(&mut digests, &candidates)?;
            is_valid &= !values[first].is_null();
        }
        self.reserve(1)?;
        self.key_type.widen(fields.iter().copied())?;
        self.append_row(&digests, is_valid);
        Ok(())
    }

    /// Makes room for `rows` more keys.
    ///
    /// # Errors
    /// [`Error::Filter`] if the memory cannot be had.
    #[inline]
    pub fn reserve(&mut self, rows: usize) -> Result<(), Error> {
        reserve_digests(&mut self.digests, rows)
    }

    /// The declared type, widened to hold every key so far.
    pub fn key_type(&self) -> &KeyType {
        &self.key_type
    }

    /// The number of rows, nulls included.
    pub fn len(&self) -> usize {
        self.digests.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.digests.is_empty()
    }

    /// The memory held.
    pub fn size_in_bytes(&self) -> usize {
        self.digests.capacity() * size_of::<u64>()
            + self.valid.allocated_size()
            + self.alternatives.capacity() * size_of::<(usize, u64)>()
    }

    /// Appends a row, and leaves the key type to the caller.
    #[inline]
    pub(crate) fn append_row(&mut self, candidates: &[u64], is_valid: bool) {
        let row = self.len();
        self.digests.push(candidates[0]);
        self.valid.append(is_valid);
        // A UUID with no letter is one text in both cases.
        for index in 1..candidates.len() {
            if !candidates[..index].contains(&candidates[index]) {
                self.alternatives.push((row, candidates[index]));
            }
        }
    }

    pub(crate) fn with_key_type(self, key_type: KeyType) -> Self {
        Self { key_type, ..self }
    }

    /// Gives each row the first of its candidates that `filter` contains, if any row needs that.
    /// It also returns the first row of which `filter` contains several.
    pub(crate) fn select_candidates(
        &self,
        filter: &(impl Probe + ?Sized),
    ) -> Option<(Self, Option<usize>)> {
        if self.alternatives.is_empty() {
            return None;
        }
        let probe = |digests: &[u64]| {
            let mut hits = Bitmap::new();
            filter.contains_column_into(&digests, &mut hits);
            hits
        };
        let (rows, alternatives): (Vec<_>, Vec<_>) = self.alternatives.iter().copied().unzip();
        let first_hits = probe(&self.digests);
        if rows.iter().all(|&row| first_hits.get(row)) {
            return None;
        }
        let mut selected = Self { alternatives: Vec::new(), ..self.clone() };
        let (mut previous_row, mut ambiguous_row) = (None, None);
        for index in probe(&alternatives).iter_ones() {
            let row = rows[index];
            if first_hits.get(row) || previous_row == Some(row) {
                ambiguous_row = ambiguous_row.or(Some(row));
            } else {
                selected.digests[row] = alternatives[index];
            }
            previous_row = Some(row);
        }
        Some((selected, ambiguous_row))
    }

    pub(crate) fn as_slice(&self) -> &[u64] {
        &self.digests
    }

    pub(crate) fn nulls(&self) -> Option<NullBuffer> {
        self.valid.finish_cloned()
    }
}

#[inline]
pub(crate) fn reserve_digests(digests: &mut Vec<u64>, additional: usize) -> Result<(), Error> {
    digests.try_reserve(additional).map_err(|_| {
        let bytes = digests.len().saturating_add(additional).saturating_mul(size_of::<u64>());
        cuckoo_simd::Error::OutOfMemory { bytes, inserted: 0 }.into()
    })
}

/// Removes the digests from index `start` on whose row is null.
pub(crate) fn remove_null_rows(digests: &mut Vec<u64>, start: usize, nulls: &NullBuffer) {
    let mut end = start;
    for row in nulls.valid_indices() {
        digests[end] = digests[start + row];
        end += 1;
    }
    digests.truncate(end);
}

fn append_validity(valid: &mut NullBufferBuilder, nulls: Option<&NullBuffer>, row_count: usize) {
    match nulls {
        Some(nulls) => valid.append_buffer(nulls),
        None => valid.append_n_non_nulls(row_count),
    }
}
