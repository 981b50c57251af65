//! Changing a typed filter.

use std::borrow::Cow;

use cuckoo_simd::{Column, MembershipMut, Merge, Probe, Update};

use super::{TypedFilter, probe::ResolvedKeys};
use crate::{
    Digests, Error, KeyCollector, KeyType, Keys, Value, batch::Batch, convert::may_convert,
};

/// Keys in the form in which a filter will store them.
pub(super) struct PreparedInsert<'a> {
    pub(super) batch: Batch<'a>,
    pub(super) nulls_equal: bool,
    /// The tag that the filter needs first, if it is not the one that it has.
    pub(super) new_tag: Option<Vec<u8>>,
}

/// Rows with a null are skipped unless nulls are equal. A position in an [`Error::Filter`] counts
/// rows, nulls included.
impl<F: Update> TypedFilter<F> {
    /// Declares the key type ahead of the keys, which is how nulls are made equal.
    /// [`KeyType::tag_for`] has the rules.
    pub fn declare_key_type(&mut self, key_type: &KeyType) -> Result<(), Error> {
        self.write_tag(&key_type.tag_for(&self.filter)?)
    }

    /// Inserts each row. An empty filter with no tag adopts the type of the keys.
    pub fn insert_keys<'a>(&mut self, keys: impl Into<Keys<'a>>) -> Result<(), Error> {
        self.insert_keys_with(keys, F::insert_column)
    }

    /// [`insert_keys`](Self::insert_keys), with `insert` in place of [`Update::insert_column`], as
    /// to insert in parallel. The key type widens first, so that it covers a partial insert.
    pub fn insert_keys_with<'a>(
        &mut self,
        keys: impl Into<Keys<'a>>,
        insert: impl FnOnce(&mut F, &dyn Column) -> Result<(), cuckoo_simd::Error>,
    ) -> Result<(), Error> {
        let keys = keys.into();
        let PreparedInsert { batch, nulls_equal, new_tag } = self.prepare_insert(&keys)?;
        if let Some(tag) = new_tag {
            self.write_tag(&tag)?;
        }
        Ok(batch.with_column(nulls_equal, |keys| insert(&mut self.filter, keys))??)
    }

    /// Widens the key type for the keys of `collector`, and passes their digests to `insert`. The
    /// collector is then empty, and keeps its memory for the next keys.
    pub fn insert_collected(
        &mut self,
        collector: &mut KeyCollector,
        insert: impl FnOnce(&mut F, &[u64]) -> Result<(), cuckoo_simd::Error>,
    ) -> Result<(), Error> {
        let key_type = collector.key_type().clone();
        // The collector has already dropped or kept its nulls, so the filter must agree about them.
        match self.key_type()? {
            Some(stored) => stored.check_nulls_equal(&key_type)?,
            None if self.is_blank() => {}
            None => KeyType::default().check_nulls_equal(&key_type)?,
        }
        self.insert_keys(Digests::new(key_type))?;
        collector.drain(|digests| Ok(insert(&mut self.filter, digests)?))
    }

    /// Inserts one key of one column.
    #[inline(always)]
    pub fn insert_value(&mut self, value: Value<'_>) -> Result<(), Error> {
        match self.get_only_field() {
            Some((stored, _))
                if stored.always_matches(value.kind()) && stored.covers(value.field_type()) =>
            {
                Ok(self.filter.insert_digest(value.digest())?)
            }
            _ => self.insert_other_value(value),
        }
    }

    /// [`insert_value`](Self::insert_value) for a value that needs a check or a conversion.
    fn insert_other_value(&mut self, value: Value<'_>) -> Result<(), Error> {
        let field = value.field_type();
        let nulls_equal = match self.get_only_field() {
            Some((stored, nulls_equal))
                if !may_convert(stored, field.kind) && stored.union(field)? == stored =>
            {
                nulls_equal
            }
            None if self.key_type()?.is_none() && !self.is_blank() => {
                field.kind.check_untyped().map(|()| false)?
            }
            _ => {
                let mut digests = self.new_digests()?;
                digests.push(&[value])?;
                return self.insert_keys(digests);
            }
        };
        Ok(value.key(nulls_equal).map_or(Ok(()), |digest| self.filter.insert_digest(digest))?)
    }

    /// Removes one copy of each row, or nothing if any of them probes absent.
    ///
    /// To remove several chunks all or nothing, add them to [`new_digests`](Self::new_digests).
    /// A key that was never inserted can be a false positive, and removing it then deletes
    /// another key.
    pub fn remove_keys<'a>(&mut self, keys: impl Into<Keys<'a>>) -> Result<(), Error> {
        self.remove_keys_with(keys, F::remove_column)
    }

    /// [`remove_keys`](Self::remove_keys), with `remove` in place of [`Update::remove_column`].
    pub fn remove_keys_with<'a>(
        &mut self,
        keys: impl Into<Keys<'a>>,
        remove: impl FnOnce(&mut F, &dyn Column) -> Result<(), cuckoo_simd::Error>,
    ) -> Result<(), Error> {
        let keys = keys.into();
        let ResolvedKeys { batch, nulls_equal, .. } = self.prepare_removal(&keys)?;
        Ok(batch.with_column(nulls_equal, |keys| remove(&mut self.filter, keys))??)
    }

    /// Removes one copy of the key from [`digest_value`](Self::digest_value), and returns whether
    /// it was found.
    #[inline]
    pub fn remove_digest(&mut self, digest: u64) -> bool
    where
        F: MembershipMut<u64>,
    {
        self.filter.remove(&digest)
    }

    /// Adds every key of `other`, and widens the key type to that of both.
    ///
    /// ```
    /// use cuckoo_simd::CuckooFilter;
    /// use cuckoo_simd_arrow::{TypedFilter, Value};
    ///
    /// let mut all = TypedFilter::new(CuckooFilter::with_capacity(10)?);
    /// let mut part = all.clone();
    /// all.insert_value(Value::Int(1))?;
    /// part.insert_value(Value::Float64(0.5))?;
    /// all.merge(&part)?;
    /// assert_eq!((all.len(), all.key_type()?), (2, Some(&"float64".parse()?)));
    /// # Ok::<(), cuckoo_simd_arrow::Error>(())
    /// ```
    pub fn merge(&mut self, other: &Self) -> Result<(), Error>
    where
        F: Merge,
    {
        let Some(tag) = self.get_merged_tag(other)? else {
            return Err(cuckoo_simd::Error::Mismatch("their tags differ".into()).into());
        };
        // A tag that is set first cannot fail to be set once the keys are in.
        let old_tag = self.filter.tag().to_vec();
        self.write_tag(&tag)?;
        let result = self.filter.merge_ignoring_tags(&other.filter);
        result.or_else(|error| self.write_tag(&old_tag).and(Err(error.into())))
    }

    fn write_tag(&mut self, tag: &[u8]) -> Result<(), Error> {
        Ok(self.modify(|filter| filter.set_tag(tag))?)
    }
}

impl<F: Probe> TypedFilter<F> {
    pub(super) fn prepare_insert<'a>(
        &self,
        keys: &'a Keys<'_>,
    ) -> Result<PreparedInsert<'a>, Error> {
        let mut batch = keys.validate()?;
        let key_type = match self.get_effective_type()?.map(Cow::into_owned) {
            Some(mut stored) => {
                batch.convert_to(&stored)?;
                stored.widen(batch.key_type()?.fields.into_iter()).map(|()| stored)?
            }
            None if self.is_blank() => batch.key_type()?,
            None => {
                batch.key_type()?.kinds().try_for_each(|kind| kind.check_untyped())?;
                return Ok(PreparedInsert { batch, nulls_equal: false, new_tag: None });
            }
        };
        let new_tag = Some(key_type.to_tag()).filter(|tag| tag != self.filter.tag());
        Ok(PreparedInsert { batch, nulls_equal: key_type.nulls_equal, new_tag })
    }

    /// Rejects a key of which the filter contains several candidates: one may be a false positive,
    /// and removing that would delete another key.
    pub(super) fn prepare_removal<'a>(
        &self,
        keys: &'a Keys<'_>,
    ) -> Result<ResolvedKeys<'a>, Error> {
        let keys = self.resolve_keys(keys)?;
        match keys.ambiguous_row {
            None => Ok(keys),
            Some(row) => Err(Error::Type(format!(
                "the key at position {row} matches in several forms; \
                 remove it as the type that it was inserted with"
            ))),
        }
    }

    /// The tag of a filter with the keys of both, or `None` if they have no key type and
    /// different tags.
    pub(super) fn get_merged_tag(
        &self,
        other: &TypedFilter<impl Probe>,
    ) -> Result<Option<Vec<u8>>, Error> {
        let (tag, other_tag) = (self.filter.tag(), other.filter.tag());
        Ok(match (self.get_effective_type()?, other.get_effective_type()?) {
            (Some(key_type), Some(other_type)) => Some(key_type.union(&other_type)?.to_tag()),
            _ if self.is_blank() => Some(other_tag.to_vec()),
            _ if other.is_blank() => Some(tag.to_vec()),
            (None, None) => (tag == other_tag).then(|| tag.to_vec()),
            (Some(key_type), None) | (None, Some(key_type)) => {
                return Err(Error::Type(format!(
                    "one filter has {key_type} keys and the other has no key type; declare it first"
                )));
            }
        })
    }
}
