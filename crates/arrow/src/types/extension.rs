//! Arrow extension types, which include Parquet's logical types, resolved to a [`Kind`].

use arrow_schema::{DataType, Field};

use super::Kind;
use crate::Error;

/// Extension types in these namespaces do not compare as their storage, unless listed below: a
/// pandas period, for example, is an integer whose unit is in the metadata.
const RESERVED_NAMESPACES: [&str; 5] = ["arrow.", "parquet.", "geoarrow.", "duckdb.", "pandas."];

impl Kind {
    /// The kind of a column, by its extension type if it has one, and otherwise [`of`](Self::of)
    /// its data type. An application's own extension type has the kind of its storage, as Arrow
    /// specifies for a reader that does not know it.
    ///
    /// ```
    /// use arrow_schema::{DataType, Field};
    /// use cuckoo_simd_arrow::Kind;
    ///
    /// let field = Field::new("id", DataType::FixedSizeBinary(16), false);
    /// assert_eq!(Kind::of_field(&field)?, Kind::Binary);
    /// let field = field.with_metadata([("ARROW:extension:name", "arrow.uuid")]);
    /// assert_eq!(Kind::of_field(&field)?, Kind::Uuid);
    /// # Ok::<(), cuckoo_simd_arrow::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::Type`] for a type that cannot be a key column. A struct is several columns.
    pub fn of_field(field: &Field) -> Result<Self, Error> {
        Self::of_extension(field)?.map_or_else(|| Self::of(field.data_type()), Ok)
    }

    /// The kind of `field`, if its extension type overrides the kind of its storage type.
    pub(crate) fn of_extension(field: &Field) -> Result<Option<Self>, Error> {
        let Some(name) = field.extension_type_name() else { return Ok(None) };
        let mut storage = field.data_type();
        while let DataType::Dictionary(_, values) = storage {
            storage = values;
        }
        Ok(match (name, storage) {
            ("arrow.uuid", DataType::FixedSizeBinary(16)) => Some(Self::Uuid),
            ("arrow.bool8", _) if field.data_type() == &DataType::Int8 => Some(Self::Bool),
            // The first field is the instant in UTC, and the second the offset to display it in.
            ("arrow.timestamp_with_offset", DataType::Struct(parts))
                if parts.first().is_some_and(|part| {
                    matches!(part.data_type(), DataType::Timestamp(_, Some(_)))
                }) =>
            {
                Some(Self::TimestampTz)
            }
            // A cast can leave the name of an extension on another type.
            ("arrow.uuid" | "arrow.bool8", _) => None,
            // SQL engines compare these bytewise.
            ("arrow.json" | "geoarrow.wkb" | "geoarrow.wkt", _) => None,
            _ if RESERVED_NAMESPACES.iter().any(|namespace| name.starts_with(namespace)) => {
                let details = field.extension_type_metadata().unwrap_or_default();
                return Err(Error::Type(format!(
                    "a column of extension type {name}{details:.100} cannot be a key; \
                     cast it to a plain type"
                )));
            }
            _ => None,
        })
    }
}
