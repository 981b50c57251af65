//! Key column selection and `--type` conversion for Parquet and Arrow inputs.

use std::{iter, sync::Arc};

use anyhow::{Context, Result};
use arrow_array::{ArrayRef, LargeBinaryArray, RecordBatch};
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_schema::Field;
use cuckoo_simd_arrow::{Keys, Kind};

use super::{
    InputDescriptor, KeyBatch, ReadRequest, columns,
    convert::{CandidateKinds, parse_keys},
    warning::check_text_column,
};
use crate::{
    data_types::cast_strictly,
    display::{format_column, format_uuids},
    reporter::format_excerpt,
};

pub struct ColumnarInput {
    pub descriptor: Arc<InputDescriptor>,
    /// The index of each key column, in the key's order.
    key_indices: Vec<usize>,
    /// The same indices, sorted and deduplicated, as a reader projects them.
    pub projection: Vec<usize>,
    /// The kinds to convert the keys to, if `--type` differs from the file.
    target_kinds: Option<Vec<CandidateKinds>>,
    pub request: Arc<ReadRequest>,
}

impl ColumnarInput {
    pub fn new(descriptor: InputDescriptor, request: Arc<ReadRequest>) -> Result<Self> {
        let schema = &descriptor.schema;
        let names: Vec<_> = schema.fields().iter().map(|field| field.name()).collect();
        let key_indices = columns::resolve_key_indices(&request.options.keys, &names)?;
        let mut projection = key_indices.clone();
        projection.sort_unstable();
        projection.dedup();

        let file_kinds = key_indices.iter().map(|&key| Kind::of_field(schema.field(key)).ok());
        let declared = request.get_declared_kinds(key_indices.len())?.map(<[Kind]>::to_vec);
        let options = &request.options;
        let target_kinds = match declared {
            // These two flags apply to text, so they need the keys as text.
            _ if options.trim || !options.nulls.is_empty() => {
                const MESSAGE: &str =
                    "--trim and --null need key columns that have text, not structs";
                let keys: Vec<_> = key_indices.iter().map(|&key| names[key]).collect();
                let describe = || format!("{MESSAGE}; the key is {}", columns::format_names(&keys));
                Some(declared.or(file_kinds.collect()).with_context(describe)?)
            }
            declared => declared.filter(|kinds| file_kinds.ne(kinds.iter().copied().map(Some))),
        };
        let target_kinds =
            target_kinds.map(|kinds| kinds.into_iter().map(|kind| vec![kind]).collect());
        Ok(Self {
            descriptor: Arc::new(descriptor),
            key_indices,
            projection,
            target_kinds,
            request,
        })
    }

    /// The index of the key column, if there is only one and it needs no conversion.
    pub fn get_plain_key_index(&self) -> Option<usize> {
        let &[key] = &self.key_indices[..] else { return None };
        let is_extension = self.descriptor.schema.field(key).extension_type_name().is_some();
        (self.target_kinds.is_none() && !is_extension).then_some(key)
    }

    /// The keys of a batch that has the columns of the [`projection`](Self::projection).
    pub fn extract_keys(&self, projected: &RecordBatch, rows_before: usize) -> Result<KeyBatch> {
        let get_projected_index = |key| self.projection.partition_point(|column| column < key);
        let columns = projected
            .project(&self.key_indices.iter().map(get_projected_index).collect::<Vec<_>>())?;
        let name = &self.descriptor.name;
        let locate_row = |row| format!("{name}, row {}", rows_before + row + 1);
        for (index, column) in columns.columns().iter().enumerate() {
            if self.target_kinds.as_ref().is_none_or(|kinds| kinds[index] == [Kind::Text])
                && let Some((row, warning)) = check_text_column(column, &self.request.options)
            {
                let warning = format!("{}: {warning}", locate_row(row));
                self.request.reporter.add_warning((rows_before + row) as u64, warning);
            }
        }
        let fields = columns.schema_ref().fields();
        let keys = match &self.target_kinds {
            Some(candidate_kinds) => {
                // Through text, a value converts exactly as it would from CSV, or not at all.
                let keys = iter::zip(fields, columns.columns()).zip(candidate_kinds);
                let texts =
                    keys.map(|((field, column), kinds)| format_key(field, column, kinds[0]));
                let texts = texts.collect::<Result<Vec<_>>>().with_context(|| name.clone())?;
                parse_keys(&texts, candidate_kinds, &self.request, locate_row)?
            }
            None => Keys::from_columns(columns.columns().into(), fields.clone()),
        };
        let describe_row = Box::new(move |row| {
            format!("row {} ({})", rows_before + row + 1, format_row(columns.columns(), row))
        });
        Ok(KeyBatch { keys, descriptor: Arc::clone(&self.descriptor), describe_row })
    }
}

/// The text that parses as `kind` to the values of `column`.
fn format_key(field: &Field, column: &ArrayRef, kind: Kind) -> Result<LargeBinaryArray> {
    match (Kind::of_field(field)?, kind) {
        // A float's text is the shortest for its own width, and another number at a wider one.
        (Kind::Float16 | Kind::Float32, Kind::Float32 | Kind::Float64) => {
            format_column(field, &cast_strictly(column, &kind.data_type())?)
        }
        (Kind::Uuid, Kind::Binary) => {
            format_column(&Field::new(field.name(), field.data_type().clone(), true), column)
        }
        (Kind::Binary, Kind::Uuid) => format_uuids(&format_column(field, column)?),
        _ => format_column(field, column),
    }
}

fn format_row(columns: &[ArrayRef], row: usize) -> String {
    let options = FormatOptions::default();
    let formatters =
        columns.iter().filter_map(|column| ArrayFormatter::try_new(column, &options).ok());
    let cells: Vec<_> = formatters.map(|formatter| formatter.value(row).to_string()).collect();
    format_excerpt(cells.join(",").as_bytes())
}
