//! Probing a typed filter.

use std::borrow::Cow;

use arrow_array::{BooleanArray, RecordBatch, UInt32Array, cast::AsArray};
use arrow_buffer::{ArrowNativeType, BooleanBuffer, Buffer};
use arrow_select::filter::filter_record_batch;
use cuckoo_simd::{Backend, Bitmap, Probe};

use super::TypedFilter;
use crate::{
    Error, Keys, Value,
    batch::Batch,
    convert::{Candidates, convert_value, may_convert},
    digest::{self, with_indices},
    types::Forms,
};

/// Keys that can be compared with those of a filter, in the form in which it stores them.
pub(crate) struct ResolvedKeys<'a> {
    pub(crate) batch: Batch<'a>,
    pub(super) nulls_equal: bool,
    /// The first row of which the filter contains several candidates.
    pub(super) ambiguous_row: Option<usize>,
}

impl<F: Probe> TypedFilter<F> {
    /// Whether each row may be in the filter. The result has no nulls.
    pub fn contains_keys<'a>(&self, keys: impl Into<Keys<'a>>) -> Result<BooleanArray, Error> {
        Ok(self.probe_resolved(&self.resolve_keys(&keys.into())?)?.into())
    }

    /// The indices of the rows that may be in the filter, ascending.
    pub fn select_keys<'a>(&self, keys: impl Into<Keys<'a>>) -> Result<UInt32Array, Error> {
        let keys = keys.into();
        let keys = self.resolve_keys(&keys)?;
        if keys.batch.as_small_dictionary().is_some() && u32::try_from(keys.batch.rows()).is_ok() {
            return Ok(UInt32Array::from_iter_values(
                self.probe_resolved(&keys)?.set_indices_u32(),
            ));
        }
        let mut rows = Vec::new();
        keys.batch
            .with_column(keys.nulls_equal, |keys| self.select_column_into(keys, &mut rows))??;
        Ok(rows.into())
    }

    /// How many rows may be in the filter.
    pub fn count_keys<'a>(&self, keys: impl Into<Keys<'a>>) -> Result<usize, Error> {
        let keys = keys.into();
        let keys = self.resolve_keys(&keys)?;
        if keys.batch.as_small_dictionary().is_some() {
            return Ok(self.probe_resolved(&keys)?.count_set_bits());
        }
        keys.batch.with_column(keys.nulls_equal, |keys| self.count_column(keys))
    }

    /// The rows of `batch` whose key may be in the filter. `keys` has one for each row.
    pub fn filter_batch<'a>(
        &self,
        batch: &RecordBatch,
        keys: impl Into<Keys<'a>>,
    ) -> Result<RecordBatch, Error> {
        let mask = self.contains_keys(keys)?;
        check_row_count(mask.len(), batch)?;
        Ok(filter_record_batch(batch, &mask)?)
    }

    /// The `u64` key to pass to the filter's own `contains` or `count` for `value`. It is `None`
    /// for a null that matches nothing.
    ///
    /// ```
    /// use cuckoo_simd::CuckooFilter;
    /// use cuckoo_simd_arrow::{TypedFilter, Value};
    ///
    /// let mut filter = TypedFilter::new(CuckooFilter::with_capacity(10)?);
    /// filter.insert_value(Value::Int(7))?;
    /// let digest = filter.digest_value(Value::Float64(7.0))?;
    /// assert!(digest.is_some_and(|digest| filter.contains(&digest)));
    /// assert!(filter.digest_value(Value::Text("7")).is_err());
    /// # Ok::<(), cuckoo_simd_arrow::Error>(())
    /// ```
    #[inline(always)]
    pub fn digest_value(&self, value: Value<'_>) -> Result<Option<u64>, Error> {
        match self.get_only_field() {
            Some((stored, _)) if stored.always_matches(value.kind()) => Ok(Some(value.digest())),
            _ => self.digest_other_value(value),
        }
    }

    /// [`digest_value`](Self::digest_value) for a value that needs a check or a conversion.
    fn digest_other_value(&self, value: Value<'_>) -> Result<Option<u64>, Error> {
        match self.get_only_field() {
            Some((stored, nulls_equal)) if !may_convert(stored, value.kind()) => {
                return stored.union(value.field_type()).map(|_| value.key(nulls_equal));
            }
            Some((stored, _)) if stored.forms != Forms::ARBITRARY_TEXT => {
                let mut candidates = Candidates::new();
                convert_value(stored, value, &mut candidates)?;
                if let [digest] = candidates[..] {
                    return Ok(Some(digest));
                }
            }
            None if self.key_type()?.is_none() && value.kind().check_untyped().is_ok() => {
                return Ok(value.key(false));
            }
            _ => {}
        }
        let mut digests = self.new_digests()?;
        digests.push(&[value])?;
        Ok(self.digest_keys(digests)?.pop())
    }

    /// [`digest_value`](Self::digest_value) for each row, without those whose digest is `None`.
    pub fn digest_keys<'a>(&self, keys: impl Into<Keys<'a>>) -> Result<Vec<u64>, Error> {
        let (keys, mut digests) = (keys.into(), Vec::new());
        let ResolvedKeys { batch, nulls_equal, .. } = self.resolve_keys(&keys)?;
        batch.append_digests(nulls_equal, &mut digests).map(|()| digests)
    }

    pub(crate) fn resolve_keys<'a>(&self, keys: &'a Keys<'_>) -> Result<ResolvedKeys<'a>, Error> {
        let (mut batch, stored) = (keys.validate()?, self.get_effective_type()?);
        let is_untyped = stored.is_none() && !self.filter.is_empty();
        let stored = stored.unwrap_or_default();
        batch.check_untyped_uuids(&stored)?;
        batch.convert_to(&stored)?;
        let fields = batch.fields_against(&stored)?;
        if is_untyped {
            fields.iter().try_for_each(|field| field.kind.check_untyped())?;
        }
        stored.check(fields.into_iter())?;

        let selected = batch.digests().and_then(|digests| digests.select_candidates(&self.filter));
        let (batch, ambiguous_row) = match selected {
            Some((digests, row)) => (Batch::from_digests(Cow::Owned(digests)), row),
            None => (batch, None),
        };
        Ok(ResolvedKeys { batch, nulls_equal: stored.nulls_equal, ambiguous_row })
    }

    pub(crate) fn probe_resolved(&self, keys: &ResolvedKeys<'_>) -> Result<BooleanBuffer, Error> {
        let (mut hits, row_count) = (Bitmap::new(), keys.batch.rows());
        let Some(leaf) = keys.batch.as_small_dictionary() else {
            hits.try_reserve(row_count)?;
            keys.batch
                .with_column(keys.nulls_equal, |keys| self.contains_column_into(keys, &mut hits))?;
            return Ok(BooleanBuffer::new(Buffer::from_vec(hits.into_words()), 0, row_count));
        };

        let dictionary = leaf.array.as_any_dictionary();
        self.contains_column_into(&*digest::column(dictionary.values())?, &mut hits);
        let words = with_indices!(dictionary, |indices| gather_bits(hits.as_words(), indices));
        let mask = BooleanBuffer::new(Buffer::from_vec(words), 0, row_count);
        Ok(match &leaf.nulls {
            None => mask,
            Some(nulls) if keys.nulls_equal && self.count_column(&&[digest::NULL][..]) > 0 => {
                &mask | &!nulls.inner()
            }
            Some(nulls) => &mask & nulls.inner(),
        })
    }
}

/// Arrow's filter kernel would accept a short mask, and drop the rows past its end.
pub(crate) fn check_row_count(key_count: usize, batch: &RecordBatch) -> Result<(), Error> {
    let row_count = batch.num_rows();
    if key_count != row_count {
        return Err(Error::Invalid(format!("there are {key_count} keys for {row_count} rows")));
    }
    Ok(())
}

/// The bit of `bits` at each index. An index past the end, as under a null, gets any answer.
fn gather_bits(bits: &[u64], indices: &[impl ArrowNativeType]) -> Vec<u64> {
    let mut words = vec![0; indices.len().div_ceil(64)];
    Backend::best().vectorise(
        #[inline(always)]
        || {
            let Some(last) = bits.len().checked_sub(1) else { return };
            for (word, indices) in words.iter_mut().zip(indices.chunks(64)) {
                let rows = indices.iter().map(|index| index.as_usize()).enumerate();
                *word = rows.fold(0, |word, (row, index)| {
                    word | (bits[last.min(index / 64)] >> (index % 64) & 1) << row
                });
            }
        },
    );
    words
}
