//! SQL functions that build [`cuckoo_simd`] filters in DataFusion, and pre-filter joins with them.
//!
//! | function | result |
//! | --- | --- |
//! | `cuckoo_agg(key, …)` | a filter of all rows' keys, across partitions |
//! | `cuckoo_agg_nulls_equal(key, …)` | the same, for joins on `IS NOT DISTINCT FROM` |
//! | `cuckoo_contains(filter, key, …)` | whether the key may be in the filter |
//!
//! `filter` is an aggregate's result, the bytes of a saved filter, or a name in [`Filters`].
//! Keys compare by the rules of [`cuckoo_simd_arrow`].
//!
//! ```
//! use datafusion::prelude::SessionContext;
//!
//! # #[tokio::main]
//! # async fn main() -> datafusion::error::Result<()> {
//! let context = SessionContext::new();
//! cuckoo_simd_datafusion::register(&context);
//! let rows = context.sql("
//!     SELECT value FROM range(1000)
//!     WHERE cuckoo_contains((SELECT cuckoo_agg(value * 10) FROM range(5)), value)
//! ").await?;
//! assert_eq!(rows.count().await?, 5);
//! # Ok(())
//! # }
//! ```

mod aggregate;
mod cache;
mod contains;
mod filters;
mod value;

use datafusion::{
    arrow::{
        array::{ArrayRef, new_empty_array},
        datatypes::{DataType, Field, FieldRef},
    },
    error::{DataFusionError, Result},
    logical_expr::{AggregateUDF, ScalarUDF},
    prelude::SessionContext,
};

use cuckoo_simd_arrow::{KeyCollector, KeyType, Keys};

pub use self::filters::Filters;
use self::{aggregate::CuckooAgg, contains::CuckooContains};

/// Adds the functions to a session, and returns the place to name its saved filters.
pub fn register(context: &SessionContext) -> Filters {
    let filters = Filters::default();
    context.register_udaf(cuckoo_agg());
    context.register_udaf(cuckoo_agg_nulls_equal());
    context.register_udf(cuckoo_contains(&filters));
    filters
}

/// The aggregate `cuckoo_agg`, for the `DataFrame` API or another function registry.
pub fn cuckoo_agg() -> AggregateUDF {
    CuckooAgg::new(false).into()
}

/// The aggregate `cuckoo_agg_nulls_equal`, in whose filter a null matches a null.
pub fn cuckoo_agg_nulls_equal() -> AggregateUDF {
    CuckooAgg::new(true).into()
}

/// The scalar function `cuckoo_contains`, which looks up names in `filters`.
pub fn cuckoo_contains(filters: &Filters) -> ScalarUDF {
    CuckooContains::new(filters).into()
}

/// Key columns as DataFusion's joins compare them.
fn make_keys<'a>(columns: &'a [ArrayRef], fields: &'a [FieldRef]) -> Keys<'a> {
    Keys::with_fields(columns, fields).with_struct_nulls_equal()
}

/// The type of a key with these columns, or an error if they cannot be one.
fn resolve_key_type(fields: &[FieldRef]) -> Result<KeyType> {
    let columns: Vec<_> = fields.iter().map(|field| new_empty_array(field.data_type())).collect();
    let mut collector = KeyCollector::default();
    let extended = collector.extend(make_keys(&columns, fields));
    extended.map_err(|error| DataFusionError::Plan(error.to_string()))?;
    Ok(collector.key_type().clone())
}

/// Checks at planning that columns of these types can be a key.
fn check_key_types(data_types: &[DataType]) -> Result<()> {
    let make_field = |data_type: &DataType| Field::new("", data_type.clone(), true).into();
    resolve_key_type(&data_types.iter().map(make_field).collect::<Vec<_>>()).map(drop)
}

/// Wraps an error of the crates below, so that callers can still downcast to it.
fn external(error: impl Into<cuckoo_simd_arrow::Error>) -> DataFusionError {
    DataFusionError::External(Box::new(error.into()))
}
