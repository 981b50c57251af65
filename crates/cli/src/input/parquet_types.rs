//! The Arrow type of each Parquet column, where the `parquet` crate's default would lose values.

use std::sync::Arc;

use anyhow::{Result, anyhow};
use arrow_array::{
    ArrayRef, IntervalMonthDayNanoArray, RecordBatch, cast::AsArray, types::IntervalMonthDayNano,
};
use arrow_schema::{DataType, Field, IntervalUnit, Schema, SchemaRef, TimeUnit};
use base64::prelude::{BASE64_STANDARD, Engine};
use parquet::{
    arrow::{
        ARROW_SCHEMA_META_KEY,
        arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions},
        encode_arrow_schema,
    },
    basic::{ConvertedType, LogicalType},
    file::metadata::{FileMetaData, KeyValue, ParquetMetaData},
    schema::types::{SchemaDescPtr, Type},
};

use super::{int96, raw_input::SharedFile};
use crate::{
    data_types::{is_byte_string, is_ordered_dictionary, rewrite_type},
    parquet_schema::{is_int96, strip_logical_types},
    pipeline::catch_panic,
};

const INTERVAL: DataType = DataType::Interval(IntervalUnit::MonthDayNano);

pub struct ResolvedTypes {
    /// Decodes batches for [`convert_batch`].
    pub reader_metadata: ArrowReaderMetadata,
    pub schema: SchemaRef,
    /// The index of each column that Arrow cannot hold, with the reason.
    pub lossy_columns: Vec<(usize, String)>,
}

/// Resolves the columns. An `INT96` column has its unit only if it is in `key_indices`, or
/// with `reads_all_columns`.
pub fn resolve_types(
    file: &SharedFile,
    metadata: &Arc<ParquetMetaData>,
    key_indices: &[usize],
    reads_all_columns: bool,
) -> Result<ResolvedTypes> {
    let parquet_schema = metadata.file_metadata().schema_descr();
    let leaves = parquet_schema.columns();
    // The crate drops an interval's months, so intervals are decoded as bytes.
    let metadata = if leaves.iter().any(|leaf| is_interval(leaf.self_type()))
        || metadata.file_metadata().num_rows() != count_rows(metadata)
    {
        &replace_schema(metadata, strip_logical_types(parquet_schema, is_interval)?, None)
    } else {
        metadata
    };
    let mut lossy_columns = Vec::new();
    let default = load_default_types(metadata, &mut lossy_columns)?;

    let (mut decoded_fields, mut fields) = (Vec::new(), Vec::new());
    let roots = parquet_schema.root_schema().get_fields();
    let mut leaf_indices = (0..leaves.len()).peekable();
    for (index, (field, root)) in default.schema().fields().iter().zip(roots).enumerate() {
        let mut units = Vec::new();
        while let Some(leaf) =
            leaf_indices.next_if(|&leaf| parquet_schema.get_column_root_idx(leaf) == index)
        {
            let mut unit = None;
            if is_int96(leaves[leaf].self_type()) {
                if key_indices.contains(&index)
                    || reads_all_columns && !int96::is_written_by_spark(metadata)
                {
                    match int96::choose_unit(file, metadata, leaf)? {
                        Ok(chosen) => unit = Some(chosen),
                        Err(cause) => lossy_columns.push((index, cause.into())),
                    }
                } else {
                    unit = Some(TimeUnit::Microsecond);
                }
            } else if root.is_group() && is_interval(leaves[leaf].self_type()) {
                lossy_columns.push((index, "it has an interval inside a nested type".into()));
            }
            units.push(unit);
        }
        let mut units = units.into_iter();
        let data_type = rewrite_type(field.data_type(), &mut |nested| match nested {
            // The crate cannot decode dictionaries of every type, and PyArrow keeps only these.
            DataType::Dictionary(_, values) if !is_byte_string(&values) => *values,
            _ if nested.is_nested() || matches!(nested, DataType::Dictionary(..)) => nested,
            leaf => match (units.next().flatten(), leaf) {
                (Some(unit), DataType::Timestamp(TimeUnit::Nanosecond, zone)) => {
                    DataType::Timestamp(unit, zone)
                }
                (_, leaf) => leaf,
            },
        });
        let field = Field::clone(field).with_data_type(data_type);
        decoded_fields.push(field.clone());
        fields.push(annotate_field(field, root));
    }

    let make_schema =
        |fields| Arc::new(Schema::new_with_metadata(fields, default.schema().metadata().clone()));
    let (decoded_schema, schema) = (make_schema(decoded_fields), make_schema(fields));
    let reader_metadata = if decoded_schema == *default.schema() {
        default
    } else {
        ArrowReaderMetadata::try_new(
            Arc::clone(default.metadata()),
            ArrowReaderOptions::new().with_schema(decoded_schema),
        )?
    };
    Ok(ResolvedTypes { reader_metadata, schema, lossy_columns })
}

/// Applies the writer's Arrow schema, except to columns that have Polars's `Int128`, for which the
/// crate rejects all of it. Those are appended to `lossy_columns`.
fn load_default_types(
    metadata: &Arc<ParquetMetaData>,
    lossy_columns: &mut Vec<(usize, String)>,
) -> Result<ArrowReaderMetadata> {
    let load_metadata = |metadata: &Arc<ParquetMetaData>, options| {
        catch_panic(|| Ok(ArrowReaderMetadata::try_new(Arc::clone(metadata), options)?))
    };
    let error = match load_metadata(metadata, ArrowReaderOptions::new()) {
        Ok(loaded) => return Ok(loaded),
        Err(error) => error,
    };
    let physical =
        load_metadata(metadata, ArrowReaderOptions::new().with_skip_arrow_metadata(true))?;
    let mut key_values = metadata.file_metadata().key_value_metadata().cloned().unwrap_or_default();
    let Some(entry) = key_values.iter_mut().find(|entry| entry.key == ARROW_SCHEMA_META_KEY) else {
        return Err(error);
    };
    let bytes = BASE64_STANDARD.decode(entry.value.as_deref().unwrap_or_default())?;
    let message = arrow_ipc::root_as_message(bytes.get(8..).unwrap_or_default()).ok();
    let hints = message.and_then(|message| message.header_as_schema()?.fields()).ok_or(error)?;

    let mut fields = Vec::new();
    for (index, (hint, field)) in hints.iter().zip(physical.schema().fields()).enumerate() {
        if has_wide_integer(hint) {
            lossy_columns
                .push((index, "it has 128-bit integers, which Arrow does not define".into()));
            fields.push(Field::clone(field));
        } else {
            fields.push(catch_panic(|| Ok(Field::from(hint)))?);
        }
    }
    entry.value = Some(encode_arrow_schema(&Schema::new(fields)));
    let schema = metadata.file_metadata().schema_descr_ptr();
    load_metadata(&replace_schema(metadata, schema, Some(key_values)), ArrowReaderOptions::new())
}

fn has_wide_integer(hint: arrow_ipc::Field<'_>) -> bool {
    hint.type_as_int().is_some_and(|integer| integer.bitWidth() > 64)
        || hint.children().into_iter().flatten().any(has_wide_integer)
}

/// Decodes every column as its physical type. An ordered dictionary stays a dictionary.
pub fn load_physical_metadata(typed: &ArrowReaderMetadata) -> Result<ArrowReaderMetadata> {
    let schema = strip_logical_types(typed.parquet_schema(), |_| true)?;
    let metadata = replace_schema(typed.metadata(), schema, Some(Vec::new()));
    let plain = ArrowReaderMetadata::try_new(Arc::clone(&metadata), ArrowReaderOptions::new())?;
    let fields =
        plain.schema().fields().iter().zip(typed.schema().fields()).map(|(field, typed)| {
            let mut field = Field::clone(field);
            if is_ordered_dictionary(typed) {
                field.set_data_type(DataType::Dictionary(
                    DataType::Int32.into(),
                    DataType::Binary.into(),
                ));
            }
            field
        });
    let options =
        ArrowReaderOptions::new().with_schema(Schema::new(fields.collect::<Vec<_>>()).into());
    Ok(ArrowReaderMetadata::try_new(metadata, options)?)
}

/// Gives a decoded `batch` the types of `schema`, which has the same columns.
pub fn convert_batch(batch: RecordBatch, schema: &SchemaRef) -> Result<RecordBatch> {
    let convert = |(column, field): (&ArrayRef, &Arc<Field>)| -> Result<ArrayRef> {
        if field.data_type() != &INTERVAL {
            return Ok(Arc::clone(column));
        }
        let bytes = column.as_fixed_size_binary_opt().ok_or_else(|| {
            anyhow!(
                "column {:?} has type {}, expected an interval",
                field.name(),
                column.data_type()
            )
        })?;
        Ok(Arc::new(IntervalMonthDayNanoArray::from_unary(bytes, decode_interval)))
    };
    let columns = batch.columns().iter().zip(schema.fields()).map(convert);
    Ok(RecordBatch::try_new(Arc::clone(schema), columns.collect::<Result<_>>()?)?)
}

fn decode_interval(bytes: &[u8]) -> IntervalMonthDayNano {
    let &[months, days, milliseconds] = bytes.as_chunks().0 else {
        return IntervalMonthDayNano::ZERO;
    };
    let nanoseconds = i64::from(u32::from_le_bytes(milliseconds)) * 1_000_000;
    IntervalMonthDayNano::new(i32::from_le_bytes(months), i32::from_le_bytes(days), nanoseconds)
}

fn is_interval(node: &Type) -> bool {
    node.get_basic_info().converted_type() == ConvertedType::INTERVAL
}

/// Adds the logical type that the crate omits from a top-level `field`.
fn annotate_field(field: Field, root: &Type) -> Field {
    match root.get_basic_info().logical_type_ref() {
        Some(LogicalType::Variant(_)) => {
            field.with_metadata([("ARROW:extension:name", "arrow.parquet.variant")])
        }
        _ if is_interval(root) && field.data_type() == &DataType::FixedSizeBinary(12) => {
            field.with_data_type(INTERVAL)
        }
        _ => field,
    }
}

/// Some writers leave the footer's own total at 0, and the crate then decodes no row.
fn count_rows(metadata: &ParquetMetaData) -> i64 {
    metadata.row_groups().iter().map(|group| group.num_rows()).fold(0, i64::saturating_add)
}

/// A copy of `metadata` with `schema`, and with `key_values` if there are any.
fn replace_schema(
    metadata: &ParquetMetaData,
    schema: SchemaDescPtr,
    key_values: Option<Vec<KeyValue>>,
) -> Arc<ParquetMetaData> {
    let file = metadata.file_metadata();
    let created_by = file.created_by().map(Into::into);
    let key_values = key_values.or_else(|| file.key_value_metadata().cloned());
    let file = FileMetaData::new(
        file.version(),
        count_rows(metadata),
        created_by,
        key_values,
        schema,
        None,
    );
    Arc::new(ParquetMetaData::new(file, metadata.row_groups().to_vec()))
}
