//! A batch of keys, as arrays or as digests.

use std::borrow::Cow;

use arrow_array::{Array, ArrayRef};
use arrow_buffer::NullBuffer;
use arrow_schema::{FieldRef, Fields};

use crate::{
    Digests, Error, PerColumn,
    batch::Batch,
    leaf::{Leaf, get_nulls},
};

/// A batch of keys, borrowed or owned. Methods take `impl Into<Keys>`, so pass any of these:
///
/// | argument | keys |
/// | --- | --- |
/// | `&Int64Array`, `&ArrayRef`, `&dyn Array`, … | one column |
/// | `&[ArrayRef]`, `&[&dyn Array]`, `&StructArray` | one key of several columns in each row |
/// | [`Keys::with_fields`], [`Keys::from_columns`] | the same, with extension types such as UUID |
/// | [`Digests`], `&Digests` | keys that were digested earlier |
/// | `&Keys` | the same keys, without a copy |
#[derive(Clone, Debug)]
pub struct Keys<'a> {
    data: KeyData<'a>,
    struct_nulls_equal: bool,
}

#[derive(Clone, Debug)]
enum KeyData<'a> {
    Borrowed(PerColumn<&'a dyn Array>, Option<&'a [FieldRef]>),
    Owned(Vec<ArrayRef>, Fields),
    Digests(Cow<'a, Digests>),
}

impl<'a, A: Array> From<&'a A> for Keys<'a> {
    fn from(array: &'a A) -> Self {
        Self::from(array as &dyn Array)
    }
}

impl<'a> From<&'a dyn Array> for Keys<'a> {
    fn from(array: &'a dyn Array) -> Self {
        Self::new(KeyData::Borrowed(PerColumn::inline([array]), None))
    }
}

impl<'a> From<&'a [ArrayRef]> for Keys<'a> {
    fn from(columns: &'a [ArrayRef]) -> Self {
        Self::new(KeyData::Borrowed(borrow_columns(columns), None))
    }
}

impl<'a> From<&[&'a dyn Array]> for Keys<'a> {
    fn from(columns: &[&'a dyn Array]) -> Self {
        Self::new(KeyData::Borrowed(columns.iter().copied().collect(), None))
    }
}

impl<'a> From<&'a Digests> for Keys<'a> {
    fn from(digests: &'a Digests) -> Self {
        Self::new(KeyData::Digests(Cow::Borrowed(digests)))
    }
}

impl From<Digests> for Keys<'_> {
    fn from(digests: Digests) -> Self {
        Self::new(KeyData::Digests(Cow::Owned(digests)))
    }
}

impl<'a> From<&'a Keys<'_>> for Keys<'a> {
    fn from(keys: &'a Keys<'_>) -> Self {
        let data = match &keys.data {
            KeyData::Borrowed(columns, fields) => {
                KeyData::Borrowed(columns.iter().copied().collect(), *fields)
            }
            KeyData::Owned(columns, fields) => {
                KeyData::Borrowed(borrow_columns(columns), Some(fields))
            }
            KeyData::Digests(digests) => KeyData::Digests(Cow::Borrowed(digests)),
        };
        Self { data, struct_nulls_equal: keys.struct_nulls_equal }
    }
}

impl<'a> Keys<'a> {
    fn new(data: KeyData<'a>) -> Self {
        Self { data, struct_nulls_equal: false }
    }

    /// Key columns with the field of each, which is where Arrow keeps an extension type.
    ///
    /// ```
    /// use std::sync::Arc;
    ///
    /// use arrow_array::{ArrayRef, FixedSizeBinaryArray, StringArray};
    /// use arrow_schema::Field;
    /// use cuckoo_simd::CuckooFilter;
    /// use cuckoo_simd_arrow::{Keys, ProbeKeys, UpdateKeys};
    ///
    /// let ids: ArrayRef = Arc::new(FixedSizeBinaryArray::try_from(vec![&[0xAB; 16]])?);
    /// let field = Field::new("id", ids.data_type().clone(), false)
    ///     .with_metadata([("ARROW:extension:name", "arrow.uuid")]);
    ///
    /// let mut filter = CuckooFilter::with_capacity(10)?;
    /// filter.insert_keys(Keys::with_fields(&[ids], &[field.into()]))?;
    /// let text = StringArray::from(vec!["ABABABAB-ABAB-ABAB-ABAB-ABABABABABAB"]);
    /// assert_eq!(filter.count_keys(&text)?, 1);
    /// # Ok::<(), cuckoo_simd_arrow::Error>(())
    /// ```
    pub fn with_fields(columns: &'a [ArrayRef], fields: &'a [FieldRef]) -> Self {
        Self::new(KeyData::Borrowed(borrow_columns(columns), Some(fields)))
    }

    /// [`with_fields`](Self::with_fields) for columns that the keys own.
    pub fn from_columns(columns: Vec<ArrayRef>, fields: Fields) -> Self {
        Self::new(KeyData::Owned(columns, fields))
    }

    /// Makes a null inside a struct a value that equals itself, as it is in a SQL join on that
    /// struct. A struct that is itself null stays a null. Use it to insert and to probe alike.
    #[must_use]
    pub fn with_struct_nulls_equal(self) -> Self {
        Self { struct_nulls_equal: true, ..self }
    }

    /// The number of rows, nulls included.
    pub fn len(&self) -> usize {
        match &self.data {
            KeyData::Borrowed(columns, _) => columns.first().map_or(0, |column| column.len()),
            KeyData::Owned(columns, _) => columns.first().map_or(0, Array::len),
            KeyData::Digests(digests) => digests.len(),
        }
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The arguments of [`from_columns`](Self::from_columns), if that made these keys.
    pub fn as_columns(&self) -> Option<(&[ArrayRef], &Fields)> {
        match &self.data {
            KeyData::Owned(columns, fields) => Some((columns, fields)),
            _ => None,
        }
    }

    /// The keys in pieces of up to `max_rows` rows, with no copy. There is at least one, and only
    /// keys [from owned columns](Self::from_columns) of equal length have more.
    pub fn split(&self, max_rows: usize) -> impl Iterator<Item = Keys<'_>> {
        let (row_count, max_rows) = (self.len(), max_rows.max(1));
        let sliced = self.as_columns().filter(|(columns, _)| {
            row_count > max_rows && columns.iter().all(|column| column.len() == row_count)
        });
        (0..sliced.map_or(1, |_| row_count)).step_by(max_rows).map(move |start| {
            let Some((columns, fields)) = sliced else { return self.into() };
            let len = max_rows.min(row_count - start);
            let columns = columns.iter().map(|column| column.slice(start, len)).collect();
            Keys { data: KeyData::Owned(columns, fields.clone()), ..*self }
        })
    }

    /// Checks the shape and the types of the columns.
    pub(crate) fn validate(&self) -> Result<Batch<'_>, Error> {
        match &self.data {
            KeyData::Borrowed(columns, fields) => self.flatten_columns(columns, *fields),
            KeyData::Owned(columns, fields) => {
                self.flatten_columns(&borrow_columns(columns), Some(fields))
            }
            KeyData::Digests(digests) => Ok(Batch::from_digests(Cow::Borrowed(digests))),
        }
    }

    fn flatten_columns<'b>(
        &self,
        columns: &[&'b dyn Array],
        fields: Option<&[FieldRef]>,
    ) -> Result<Batch<'b>, Error> {
        fields.map(|fields| check_fields(columns, fields)).transpose()?;
        if let Some(other) = columns.iter().find(|column| column.len() != columns[0].len()) {
            let (first, other) = (columns[0].len(), other.len());
            return Err(Error::Invalid(format!("key columns have {first} and {other} rows")));
        }
        let mut leaves = PerColumn::new();
        for (index, &column) in columns.iter().enumerate() {
            Leaf::collect(column, fields.map(|fields| &*fields[index]), None, 0, &mut leaves)?;
        }
        if leaves.is_empty() {
            return Err(Error::Invalid("a key needs at least one column".into()));
        }
        let union = |all: NullBuffer, next: NullBuffer| NullBuffer::new(all.inner() & next.inner());
        let nulls = if self.struct_nulls_equal {
            columns.iter().filter_map(|&column| get_nulls(column)).reduce(union)
        } else {
            leaves.iter().filter_map(|leaf| leaf.nulls.clone()).reduce(union)
        };
        Ok(Batch::from_leaves(leaves, nulls))
    }
}

fn borrow_columns(columns: &[ArrayRef]) -> PerColumn<&dyn Array> {
    columns.iter().map(AsRef::as_ref).collect()
}

fn check_fields(columns: &[&dyn Array], fields: &[FieldRef]) -> Result<(), Error> {
    if columns.len() != fields.len() {
        let (field_count, column_count) = (fields.len(), columns.len());
        return Err(Error::Invalid(format!("{field_count} fields for {column_count} key columns")));
    }
    for (column, field) in columns.iter().zip(fields) {
        let (actual, expected) = (column.data_type(), field.data_type());
        if field.extension_type_name().is_some() && !actual.equals_datatype(expected) {
            return Err(Error::Invalid(format!(
                "the key column {:?} has type {actual}, and its field has type {expected}",
                field.name()
            )));
        }
    }
    Ok(())
}
