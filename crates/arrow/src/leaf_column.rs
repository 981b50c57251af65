//! The columns of a key, with structs flattened and extension types resolved.

use arrow_array::{Array, cast::AsArray, types::Int8Type};
use arrow_buffer::NullBuffer;
use arrow_schema::Field;
use cuckoo_simd::Key;

use crate::{
    Error, Kind, PerColumn,
    digest::{self, AnyColumn},
    types::{FieldType, MagnitudeFlags},
};

/// A key column that is not a struct.
pub(crate) struct LeafColumn<'a> {
    pub(crate) array: &'a dyn Array,
    pub(crate) kind: Kind,
    /// Includes the nulls of enclosing structs and of a dictionary's values.
    pub(crate) nulls: Option<NullBuffer>,
    /// See [`FieldType::name_hash`].
    pub(crate) name_hash: u32,
}

impl<'a> LeafColumn<'a> {
    /// Appends the leaves of `array`, recursively. If `name_hash` is not 0, `array` is a field of
    /// a struct whose nulls are `outer_nulls`.
    pub(crate) fn append_leaves(
        array: &'a dyn Array,
        field: Option<&Field>,
        outer_nulls: Option<&NullBuffer>,
        name_hash: u32,
        leaves: &mut PerColumn<Self>,
    ) -> Result<(), Error> {
        let mut nulls = get_nulls(array);
        if outer_nulls.is_some() {
            nulls = NullBuffer::union(outer_nulls, nulls.as_ref());
        }
        let extension_kind = field.map(Kind::of_extension).transpose()?.flatten();
        let Some(parts) = array.as_struct_opt() else {
            let kind = extension_kind.map_or_else(|| Kind::of(array.data_type()), Ok)?;
            leaves.push(Self { array, kind, nulls, name_hash });
            return Ok(());
        };
        if extension_kind.is_some() {
            return Self::append_leaves(parts.column(0), None, nulls.as_ref(), name_hash, leaves);
        }
        parts.columns().iter().zip(parts.fields()).try_for_each(|(array, field)| {
            let name_hash = (name_hash, field.name().to_lowercase().as_str()).digest() as u32 | 1;
            Self::append_leaves(array, Some(field), nulls.as_ref(), name_hash, leaves)
        })
    }

    pub(crate) fn is_valid(&self, row: usize) -> bool {
        self.nulls.as_ref().is_none_or(|nulls| nulls.is_valid(row))
    }

    /// The column's type. Its values are read only if `scan_values`.
    pub(crate) fn field_type(&self, scan_values: bool) -> Result<FieldType, Error> {
        let mut field = FieldType { name_hash: self.name_hash, ..self.kind.into() };
        let (array, nulls) = (self.array, self.nulls.as_ref());
        match self.kind {
            _ if !scan_values => {}
            Kind::Text => field.forms = digest::find_spellings(array, nulls)?,
            kind if kind.is_instant() => field.forms = digest::find_infinity(array, nulls)?,
            kind if MagnitudeFlags::from_unknown_values(kind) != field.magnitude => {
                field.magnitude = digest::find_magnitude_flags(array, nulls)?;
            }
            _ => {}
        }
        Ok(field)
    }

    /// Views the column as digests. The digest of a null is arbitrary.
    pub(crate) fn digest_column(&self) -> Result<AnyColumn<'a>, Error> {
        if self.kind == Kind::Bool
            && let Some(bytes) = self.array.as_primitive_opt::<Int8Type>()
        {
            return Ok(digest::make_value_column(bytes.values(), |byte| (byte != 0).digest()));
        }
        digest::make_column(self.array)
    }
}

/// The nulls of `array` and of a dictionary's values, if there are any.
pub(crate) fn get_nulls(array: &dyn Array) -> Option<NullBuffer> {
    array.logical_nulls().filter(|nulls| nulls.null_count() > 0)
}
