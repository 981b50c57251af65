//! Validated keys, viewed as the core's column.

use std::borrow::Cow;

use arrow_array::{Array, cast::AsArray};
use arrow_buffer::NullBuffer;
use cuckoo_simd::{Backend, Column, Masked};

use crate::{
    Digests, Error, KeyType, Kind, PerColumn,
    convert::{Candidates, append_column, convert_bytes, may_convert},
    digest::{self, CompositeColumn, NullableColumn},
    digests::{remove_null_rows, reserve_digests},
    leaf_column::LeafColumn,
    types::{FieldType, Forms, MagnitudeFlags},
    uuid::parse_uuid,
};

/// Validated keys: at least one leaf column, all of one length, or else digests.
pub(crate) struct ValidatedKeys<'a> {
    leaves: PerColumn<LeafColumn<'a>>,
    digests: Option<Cow<'a, Digests>>,
    /// The rows that are skipped unless nulls are equal.
    pub(crate) nulls: Option<NullBuffer>,
}

impl<'a> ValidatedKeys<'a> {
    pub(crate) fn from_leaves(
        leaves: PerColumn<LeafColumn<'a>>,
        nulls: Option<NullBuffer>,
    ) -> Self {
        Self { leaves, digests: None, nulls }
    }

    pub(crate) fn from_digests(digests: Cow<'a, Digests>) -> Self {
        Self { leaves: PerColumn::new(), nulls: digests.to_null_buffer(), digests: Some(digests) }
    }

    pub(crate) fn as_digests(&self) -> Option<&Digests> {
        self.digests.as_deref()
    }

    pub(crate) fn row_count(&self) -> usize {
        self.as_digests().map_or_else(|| self.leaves[0].array.len(), Digests::len)
    }

    /// The only key column, if it is a dictionary so small that probing its values is faster.
    pub(crate) fn as_small_dictionary(&self) -> Option<&LeafColumn<'a>> {
        let [leaf] = &self.leaves[..] else { return None };
        let value_count = leaf.array.as_any_dictionary_opt()?.values().len();
        (value_count <= leaf.array.len() / 2 && leaf.name_hash == 0).then_some(leaf)
    }

    /// Appends the digest of each row, without those of [`nulls`](Self::nulls) unless `keep_nulls`.
    pub(crate) fn append_digests(&self, keep_nulls: bool, out: &mut Vec<u64>) -> Result<(), Error> {
        let start = out.len();
        reserve_digests(out, self.row_count())?;
        self.with_column(true, |column| match column.as_digests() {
            Some(digests) => out.extend_from_slice(digests),
            None => {
                out.resize(start + column.rows(), 0);
                column.digest_into(0, &mut out[start..], Backend::best());
            }
        })?;
        if let Some(nulls) = self.nulls.as_ref().filter(|_| !keep_nulls) {
            remove_null_rows(out, start, nulls);
        }
        Ok(())
    }

    /// The type of a filter with only these keys.
    pub(crate) fn key_type(&self) -> Result<KeyType, Error> {
        if let Some(digests) = self.as_digests() {
            return Ok(digests.key_type().clone());
        }
        let fields = self.leaves.iter().map(|leaf| leaf.field_type(true));
        Ok(KeyType { fields: fields.collect::<Result<_, _>>()?, nulls_equal: false })
    }

    /// The column types, as far as a comparison with `stored` depends on them.
    pub(crate) fn get_comparison_fields(
        &self,
        stored: &KeyType,
    ) -> Result<PerColumn<FieldType>, Error> {
        if let Some(digests) = self.as_digests() {
            return Ok(digests.key_type().fields.clone());
        }
        let get_field = |(index, leaf): (usize, &LeafColumn<'_>)| {
            let may_conflict = |stored: &FieldType| {
                stored.has_infinity()
                    || stored
                        .magnitude
                        .find_rounding_conflict(MagnitudeFlags::from_unknown_values(leaf.kind))
                        .is_some()
            };
            leaf.field_type(stored.fields.get(index).is_some_and(may_conflict))
        };
        self.leaves.iter().enumerate().map(get_field).collect()
    }

    /// Calls `body` with the keys as a column. Null rows are masked unless `nulls_equal`.
    pub(crate) fn with_column<R>(
        &self,
        nulls_equal: bool,
        body: impl FnOnce(&dyn Column) -> R,
    ) -> Result<R, Error> {
        let (rows, digests);
        let column: &dyn Column = if let Some(collected) = self.as_digests() {
            digests = collected.as_slice();
            &digests
        } else {
            let leaves = &self.leaves;
            let make_column = |index: usize| {
                // A null is a value in a row that stays valid, as one inside a struct may.
                let leaf = &leaves[index];
                let nulls = leaf.nulls.as_ref().filter(|_| nulls_equal || leaf.name_hash != 0);
                leaf.digest_column().map(|column| NullableColumn { column, nulls })
            };
            let rest = (1..leaves.len()).map(make_column).collect::<Result<_, _>>()?;
            rows = CompositeColumn { first: make_column(0)?, rest };
            &rows
        };
        Ok(match self.nulls.as_ref().filter(|_| !nulls_equal) {
            Some(nulls) => body(&Masked::new(column, nulls.validity(), nulls.offset())?),
            None => body(column),
        })
    }

    /// Rejects a binary column that appears to contain UUIDs, if it probes text of unknown
    /// spelling. Many programs drop the extension type, and the bytes would match nothing.
    #[inline]
    pub(crate) fn check_untyped_uuids(&self, stored: &KeyType) -> Result<(), Error> {
        for (leaf, stored) in self.leaves.iter().zip(&stored.fields) {
            if leaf.kind == Kind::Binary
                && (stored.kind, stored.forms) == (Kind::Text, Forms::ARBITRARY_TEXT)
                && !has_matching_row(leaf, |bytes| bytes.len() != 16)?
                && has_matching_row(leaf, |bytes| str::from_utf8(bytes).is_err())?
            {
                return Err(stored.make_type_error(Kind::Uuid.into()));
            }
        }
        Ok(())
    }

    /// Converts arrays to the form of `stored`, if theirs differs.
    #[inline]
    pub(crate) fn convert_to(&mut self, stored: &KeyType) -> Result<(), Error> {
        let leaves = &mut self.leaves;
        for (leaf, stored) in leaves.iter_mut().zip(&stored.fields) {
            // Text with no UUID in it adds only its bytes to a binary column.
            if (stored.kind, leaf.kind) == (Kind::Binary, Kind::Text)
                && !has_matching_row(leaf, |text| parse_uuid(text).is_some())?
            {
                leaf.kind = Kind::Binary;
            }
        }
        if leaves.len() == stored.fields.len()
            && leaves
                .iter()
                .zip(&stored.fields)
                .any(|(leaf, &stored)| may_convert(stored, leaf.kind))
            && let Some(digests) = self.convert_rows(stored)?
        {
            *self = Self::from_digests(Cow::Owned(digests));
        }
        Ok(())
    }

    fn convert_rows(&self, stored: &KeyType) -> Result<Option<Digests>, Error> {
        let (mut columns, mut fields) = (Vec::new(), PerColumn::new());
        for (leaf, &stored) in self.leaves.iter().zip(&stored.fields) {
            let is_converted = match (stored.kind, leaf.kind) {
                _ if !may_convert(stored, leaf.kind) => false,
                (Kind::Text | Kind::Binary, Kind::Binary) => {
                    has_matching_row(leaf, |bytes| bytes.len() == 16)?
                }
                _ => true,
            };
            let read_bytes = is_converted.then(|| digest::make_bytes_reader(leaf.array));
            columns.push((leaf, stored, read_bytes.transpose()?, leaf.digest_column()?));
            let field = if is_converted { stored } else { leaf.field_type(true)? };
            fields.push(FieldType { name_hash: leaf.name_hash, ..field });
        }
        if columns.iter().all(|(.., read_bytes, _)| read_bytes.is_none()) {
            return Ok(None);
        }

        let (mut digests, nulls) = (Digests::default(), &self.nulls);
        digests.reserve(self.row_count())?;
        let (mut key, mut candidates) = (Candidates::new(), Candidates::new());
        for row in 0..self.row_count() {
            key.clear();
            for ((leaf, stored, read_bytes, column), field) in columns.iter().zip(&mut fields) {
                candidates.clear();
                match read_bytes {
                    _ if !leaf.is_valid(row) => candidates.push(digest::NULL_DIGEST),
                    None => candidates.push(column.digest_at(row)),
                    Some(read_bytes) => {
                        let converted =
                            convert_bytes(*stored, leaf.kind, read_bytes(row), &mut candidates)?;
                        if !field.covers(converted) {
                            *field = field.union(converted)?;
                        }
                    }
                }
                append_column(&mut key, &candidates)?;
            }
            digests.append_row(&key, nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row)));
        }
        Ok(Some(digests.with_key_type(KeyType { fields, nulls_equal: false })))
    }
}

/// Whether `predicate` holds for the bytes of any valid row.
fn has_matching_row(
    leaf: &LeafColumn<'_>,
    predicate: impl Fn(&[u8]) -> bool,
) -> Result<bool, Error> {
    let read_bytes = digest::make_bytes_reader(leaf.array)?;
    Ok((0..leaf.array.len()).any(|row| leaf.is_valid(row) && predicate(read_bytes(row))))
}
