//! The methods of [`TypedFilter`] on a bare filter, which parse its tag on each call.

use arrow_array::{BooleanArray, RecordBatch, UInt32Array};
use cuckoo_simd::{Probe, Update};

use super::TypedFilter;
use crate::{Error, KeyType, Keys, Value};

/// Probes any [`Probe`] with Arrow keys. The crate's documentation has an example.
pub trait ProbeKeys: Probe {
    /// See [`TypedFilter::key_type`].
    fn key_type(&self) -> Result<Option<KeyType>, Error> {
        KeyType::from_tag(self.tag())
    }

    /// See [`TypedFilter::contains_keys`].
    fn contains_keys<'a>(&self, keys: impl Into<Keys<'a>>) -> Result<BooleanArray, Error> {
        TypedFilter::new(self).contains_keys(keys)
    }

    /// See [`TypedFilter::select_keys`].
    fn select_keys<'a>(&self, keys: impl Into<Keys<'a>>) -> Result<UInt32Array, Error> {
        TypedFilter::new(self).select_keys(keys)
    }

    /// See [`TypedFilter::count_keys`].
    fn count_keys<'a>(&self, keys: impl Into<Keys<'a>>) -> Result<usize, Error> {
        TypedFilter::new(self).count_keys(keys)
    }

    /// See [`TypedFilter::filter_batch`].
    fn filter_batch<'a>(
        &self,
        batch: &RecordBatch,
        keys: impl Into<Keys<'a>>,
    ) -> Result<RecordBatch, Error> {
        TypedFilter::new(self).filter_batch(batch, keys)
    }
}

impl<F: Probe + ?Sized> ProbeKeys for F {}

/// Changes any [`Update`] with Arrow keys. The crate's documentation has an example.
pub trait UpdateKeys: Update {
    /// See [`TypedFilter::declare_key_type`].
    fn declare_key_type(&mut self, key_type: &KeyType) -> Result<(), Error> {
        TypedFilter::new(self).declare_key_type(key_type)
    }

    /// See [`TypedFilter::insert_keys`].
    fn insert_keys<'a>(&mut self, keys: impl Into<Keys<'a>>) -> Result<(), Error> {
        TypedFilter::new(self).insert_keys(keys)
    }

    /// See [`TypedFilter::insert_value`].
    #[inline]
    fn insert_value(&mut self, value: Value<'_>) -> Result<(), Error> {
        TypedFilter::new(self).insert_value(value)
    }

    /// See [`TypedFilter::remove_keys`].
    fn remove_keys<'a>(&mut self, keys: impl Into<Keys<'a>>) -> Result<(), Error> {
        TypedFilter::new(self).remove_keys(keys)
    }

    /// [`TypedFilter::merge`] by way of the filter's own `merge`, which needs equal tags.
    ///
    /// ```
    /// use cuckoo_simd::CuckooFilter;
    /// use cuckoo_simd_arrow::{UpdateKeys, Value};
    ///
    /// let mut all = CuckooFilter::with_capacity(10)?;
    /// let mut part = CuckooFilter::with_capacity(10)?;
    /// all.insert_value(Value::Int(1))?;
    /// part.insert_value(Value::Int(1 << 60))?;
    /// all.merge_keys(&part, CuckooFilter::merge)?;
    /// assert_eq!(all.len(), 2);
    /// # Ok::<(), cuckoo_simd_arrow::Error>(())
    /// ```
    fn merge_keys<O: Probe + ?Sized>(
        &mut self,
        other: &O,
        merge: impl FnOnce(&mut Self, &O) -> Result<(), cuckoo_simd::Error>,
    ) -> Result<(), Error> {
        let Some(tag) = TypedFilter::new(&*self).get_merged_tag(&TypedFilter::new(other))? else {
            return Ok(merge(self, other)?);
        };
        let old_tag = self.tag().to_vec();
        self.set_tag(other.tag())?;
        let result = merge(self, other);
        self.set_tag(if result.is_ok() { &tag } else { &old_tag })?;
        Ok(result?)
    }
}

impl<F: Update + ?Sized> UpdateKeys for F {}
