//! A filter with its parsed key type: the one path from keys to a filter.

mod concurrent;
mod probe;
mod traits;
mod update;

use std::{borrow::Cow, ops::Deref};

use cuckoo_simd::Probe;

pub(crate) use self::probe::{ResolvedKeys, check_row_count};
pub use self::{
    concurrent::ConcurrentTypedFilter,
    traits::{ProbeKeys, UpdateKeys},
};
use crate::{Digests, Error, KeyType, types::FieldType};

/// A filter with its [`KeyType`], which it parses once and keeps equal to the filter's tag.
///
/// Each method returns [`Error::Type`], and changes nothing, if the keys cannot be compared with
/// the filter's. `F` may be a reference. The filter's own read-only methods, such as `len` and
/// `save`, are available through `Deref`.
///
/// ```
/// use arrow_array::{BooleanArray, Int8Array, Int64Array};
/// use cuckoo_simd::CuckooFilter;
/// use cuckoo_simd_arrow::TypedFilter;
///
/// let mut filter = TypedFilter::new(CuckooFilter::with_capacity(1000)?);
/// filter.insert_keys(&Int8Array::from(vec![1, 2, 3]))?;
///
/// let loaded = TypedFilter::new(CuckooFilter::from_bytes(&filter.to_bytes())?);
/// assert_eq!(loaded.key_type()?, Some(&"int".parse()?));
/// let hits = loaded.contains_keys(&Int64Array::from(vec![3, 4]))?;
/// assert_eq!(hits, BooleanArray::from(vec![true, false]));
/// # Ok::<(), cuckoo_simd_arrow::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct TypedFilter<F> {
    filter: F,
    /// The error is the message for a tag that this release cannot read.
    key_type: Result<Option<KeyType>, String>,
}

impl<F: Probe> TypedFilter<F> {
    /// Parses the tag of `filter`. If it is from a later release, each use of keys is an error.
    #[inline(always)]
    pub fn new(filter: F) -> Self {
        Self { key_type: parse_tag(filter.tag()), filter }
    }

    /// The filter, whose tag records the key type.
    pub fn into_inner(self) -> F {
        self.filter
    }

    /// The type of the filter's keys, or `None` if it records none.
    ///
    /// # Errors
    /// [`Error::Invalid`] for a key type that this release cannot read.
    #[inline]
    pub fn key_type(&self) -> Result<Option<&KeyType>, Error> {
        self.key_type.as_ref().map(Option::as_ref).map_err(|cause| Error::Invalid(cause.clone()))
    }

    /// Empty digests that convert the keys added to them to the form of this filter's.
    ///
    /// # Errors
    /// As for [`key_type`](Self::key_type).
    pub fn new_digests(&self) -> Result<Digests, Error> {
        Ok(Digests::new(self.get_effective_type()?.map(Cow::into_owned).unwrap_or_default()))
    }

    /// Calls `change` with the inner filter, for example to clear it, and then parses its tag
    /// again. Keys that `change` inserts do not widen the key type.
    pub fn modify<R>(&mut self, change: impl FnOnce(&mut F) -> R) -> R {
        let result = change(&mut self.filter);
        self.key_type = parse_tag(self.filter.tag());
        result
    }

    /// The key type without the spellings of text, if the filter is empty.
    #[inline]
    fn get_effective_type(&self) -> Result<Option<Cow<'_, KeyType>>, Error> {
        Ok(self.key_type()?.map(|key_type| match key_type.has_text() && self.filter.is_empty() {
            true => Cow::Owned(key_type.without_spellings()),
            false => Cow::Borrowed(key_type),
        }))
    }

    /// The column of a one-column key type, and whether nulls are equal.
    #[inline(always)]
    fn get_only_field(&self) -> Option<(FieldType, bool)> {
        let Ok(Some(KeyType { fields, nulls_equal })) = &self.key_type else { return None };
        let &[field] = &fields[..] else { return None };
        Some((field, *nulls_equal))
    }

    /// Whether the filter may adopt the type of its first keys.
    fn can_adopt_type(&self) -> bool {
        self.filter.tag().is_empty() && self.filter.is_empty()
    }
}

impl<F> Deref for TypedFilter<F> {
    type Target = F;

    #[inline(always)]
    fn deref(&self) -> &F {
        &self.filter
    }
}

impl<F: Probe> From<F> for TypedFilter<F> {
    fn from(filter: F) -> Self {
        Self::new(filter)
    }
}

impl<F: Probe + Default> Default for TypedFilter<F> {
    fn default() -> Self {
        Self::new(F::default())
    }
}

#[inline(always)]
fn parse_tag(tag: &[u8]) -> Result<Option<KeyType>, String> {
    KeyType::from_tag(tag).map_err(|error| error.to_string())
}
