//! The table metadata of an output that has the rows of several inputs.

use std::sync::Arc;

use anyhow::{Result, ensure};
use arrow_schema::{Metadata, Schema};
use parquet::{
    arrow::{ARROW_SCHEMA_META_KEY, encode_arrow_schema},
    file::metadata::KeyValue,
};
use serde_json::Value;

use crate::input::InputDescriptor;

/// The entries of `first` that hold for the rows of `others` too.
pub fn merge_metadata(
    first: &InputDescriptor,
    others: &[Arc<InputDescriptor>],
) -> Result<Metadata> {
    let mut entries = Vec::new();
    for (key, value) in first.schema.metadata().iter() {
        let mut values = others.iter().map(|other| (other, other.schema.metadata().get(key)));
        // pandas describes columns, and ignores a row range that does not fit.
        if key == "pandas" || values.clone().all(|(_, other)| other == Some(value)) {
            entries.push((key.clone(), value.clone()));
        } else if key == "geo" {
            let columns = remove_geo_statistics(value);
            values.try_for_each(|(other, value)| {
                ensure!(
                    columns.is_some()
                        && value.and_then(|value| remove_geo_statistics(value)) == columns,
                    "{} and {} have different GeoParquet columns or coordinate systems",
                    first.name,
                    other.name
                );
                Ok(())
            })?;
            entries.extend(columns.map(|columns| (key.clone(), columns.to_string())));
        }
    }
    Ok(entries.into_iter().collect())
}

/// GeoParquet metadata without what depends on the rows.
fn remove_geo_statistics(json: &str) -> Option<Value> {
    let mut geo: Value = serde_json::from_str(json).ok()?;
    for column in geo.get_mut("columns")?.as_object_mut()?.values_mut() {
        let column = column.as_object_mut()?;
        column.remove("bbox");
        column.insert("geometry_types".into(), Value::Array(Vec::new()));
    }
    Some(geo)
}

/// The footer entries for `schema`. Readers that do not know Arrow see only the plain ones.
pub fn encode_key_values(schema: &Schema) -> Vec<KeyValue> {
    let entries = schema.metadata().iter().filter(|(key, _)| *key != ARROW_SCHEMA_META_KEY);
    let entries = entries.map(|(key, value)| KeyValue::new(key.clone(), value.clone()));
    entries
        .chain([KeyValue::new(ARROW_SCHEMA_META_KEY.into(), encode_arrow_schema(schema))])
        .collect()
}
