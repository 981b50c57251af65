//! Choosing the output's format and columns before any row is written, and encoding rows for it.

use std::{
    io::{self, IsTerminal, Write},
    iter,
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use arrow_array::RecordBatch;
use arrow_buffer::BooleanBuffer;
use arrow_ipc::writer::{FileWriter, StreamWriter};
use arrow_schema::{DataType, Field, FieldRef, Schema, SchemaRef};

use super::{
    EncodedRows, RowWriter,
    metadata::{encode_key_values, merge_metadata},
    parquet::{ParquetWriter, check_annotations, check_parquet_column},
    schema::{
        cast_column, coerce_to_parquet, may_exceed_parquet_type, unify_fields, unify_types,
        widen_for_parquet,
    },
    text,
};
use crate::{
    data_types::{decode_run_ends, rewrite_type, schema_contains_type, strip_encoding},
    format::Format,
    input::{Chunk, InputChunks, InputDescriptor, is_same_name},
    pipeline::Emit,
};

/// Extensions of formats that cannot be written. They are rejected instead of getting plain text.
const UNSUPPORTED_EXTENSIONS: [&str; 10] =
    ["json", "jsonl", "ndjson", "xlsx", "orc", "avro", "gz", "zst", "xz", "zip"];

/// How rows are copied from the inputs to the output.
#[derive(Clone, Copy, PartialEq, Eq)]
enum TransferMode {
    /// Text is copied byte for byte.
    Verbatim,
    /// Parquet is copied as its physical values, under the schema that all inputs share.
    Physical,
    /// Rows are decoded to Arrow's types.
    Typed,
}

pub struct RowEncoder {
    format: Format,
    mode: TransferMode,
    /// The first input, whose column names the output has.
    first: Arc<InputDescriptor>,
    /// The types that hold the values of all inputs.
    unified_fields: Vec<Field>,
    schema: SchemaRef,
    /// Whether each chunk needs a row group of its own. A reader gives a dictionary column the
    /// index type that it was written with, and the values of several chunks may overflow that.
    splits_row_groups: bool,
}

impl RowEncoder {
    /// `descriptors` is the result of [`InputChunks::read_descriptors`].
    pub fn new(
        inputs: &InputChunks,
        descriptors: &[Arc<InputDescriptor>],
        path: Option<&Path>,
        format: Option<Format>,
    ) -> Result<Self> {
        let first = Arc::clone(&descriptors[0]);
        let format = choose_format(&first, path, format)?;
        let shares_parquet_schema = |other: &Arc<InputDescriptor>| {
            let schemas = first.parquet.as_ref().zip(other.parquet.as_ref());
            schemas.is_some_and(|(a, b)| {
                a.schema.root_schema().get_fields() == b.schema.root_schema().get_fields()
            }) && first.schema.fields() == other.schema.fields()
        };
        let mode = match format {
            _ if format.is_text() && format == first.format => TransferMode::Verbatim,
            Format::Parquet
                if !inputs.has_later_streams() && descriptors.iter().all(shares_parquet_schema) =>
            {
                TransferMode::Physical
            }
            _ => TransferMode::Typed,
        };
        let unified_fields = first.schema.fields().iter().map(|field| {
            // A stream that is not open yet may have nulls where the others cannot.
            Field::clone(field).with_nullable(field.is_nullable() || inputs.has_later_streams())
        });
        let (unified_fields, schema) = (unified_fields.collect(), Arc::clone(&first.schema));
        let mut encoder =
            Self { format, mode, first, unified_fields, schema, splits_row_groups: false };
        for descriptor in descriptors {
            encoder.unified_fields = encoder.unify_columns(descriptor)?;
        }
        if !format.is_text() {
            let fields = match mode {
                TransferMode::Typed => encoder.choose_fields(inputs, descriptors)?.into(),
                _ => encoder.first.schema.fields().clone(),
            };
            let metadata = merge_metadata(&encoder.first, &descriptors[1..])?;
            encoder.schema = Arc::new(Schema::new_with_metadata(fields, metadata));
        }
        encoder.splits_row_groups = format == Format::Parquet
            && schema_contains_type(&encoder.schema, is_narrow_dictionary);
        Ok(encoder)
    }

    /// The columns so far, widened for those of `descriptor`. All rows share one header.
    fn unify_columns(&self, descriptor: &InputDescriptor) -> Result<Vec<Field>> {
        if self.mode == TransferMode::Typed
            && let Some((index, cause)) =
                descriptor.parquet.iter().flat_map(|parquet| &parquet.lossy_columns).next()
        {
            bail!(
                "{}: column {:?} can only be written to Parquet, with inputs of one schema: \
                 {cause}",
                descriptor.name,
                descriptor.schema.field(*index).name()
            );
        }
        if (self.mode, self.format) == (TransferMode::Typed, Format::Parquet)
            && let Some(footer) = &descriptor.parquet
        {
            check_annotations(&footer.schema).with_context(|| descriptor.name.clone())?;
        }
        let (first, fields) = (&self.first, descriptor.schema.fields());
        let unify = |(current, other): (&Field, &FieldRef)| match self.format.is_text() {
            _ if !is_same_name(current.name(), other.name()) => None,
            true => Some(current.clone()),
            false => unify_fields(current, other),
        };
        let unified: Option<Vec<_>> = iter::zip(&self.unified_fields, fields).map(unify).collect();
        let unified = unified.filter(|_| fields.len() == self.unified_fields.len());
        let unified = unified.with_context(|| self.describe_mismatch(descriptor))?;
        ensure!(
            self.mode != TransferMode::Verbatim || first.delimiter == descriptor.delimiter,
            "{} and {} have different delimiters or formats ({} and {}), so their rows cannot be \
             copied to one output",
            first.name,
            descriptor.name,
            describe_delimiter(first.delimiter),
            describe_delimiter(descriptor.delimiter)
        );
        if self.format.is_text() {
            let empty_batch = RecordBatch::new_empty(Arc::clone(&descriptor.schema));
            text::encode_rows(&empty_batch, self.format)?;
        }
        Ok(unified)
    }

    fn describe_mismatch(&self, descriptor: &InputDescriptor) -> String {
        let describe = |descriptor: &InputDescriptor| {
            let columns = descriptor.schema.fields().iter().map(|field| {
                let data_type = field
                    .extension_type_name()
                    .map_or_else(|| field.data_type().to_string(), Into::into);
                format!("{:?} {data_type}", field.name())
            });
            format!("{} has {}", descriptor.name, columns.collect::<Vec<_>>().join(", "))
        };
        format!(
            "inputs need the same columns to share an output: {}, but {}",
            describe(&self.first),
            describe(descriptor)
        )
    }

    /// The unified columns, in types that the output's format has.
    fn choose_fields(
        &self,
        inputs: &InputChunks,
        descriptors: &[Arc<InputDescriptor>],
    ) -> Result<Vec<Field>> {
        let mut fields = self.unified_fields.clone();
        match self.format {
            // An Arrow file has one dictionary per column, and the inputs may have many.
            Format::Arrow if self.first.format != Format::Arrow || inputs.has_multiple_files() => {
                let mut strip_dictionary = |nested| match nested {
                    DataType::Dictionary(_, values) => *values,
                    other => other,
                };
                for field in &mut fields {
                    field.set_data_type(rewrite_type(field.data_type(), &mut strip_dictionary));
                }
            }
            Format::Parquet => {
                let needs_scan = |descriptor: &InputDescriptor| {
                    let mut types =
                        descriptor.schema.fields().iter().map(|field| field.data_type());
                    descriptor.parquet.is_none() && types.any(may_exceed_parquet_type)
                };
                if descriptors.iter().any(|descriptor| needs_scan(descriptor)) {
                    inputs.scan_files(needs_scan, |batch| {
                        for (field, column) in iter::zip(&mut fields, batch.columns()) {
                            let Some(wider) = widen_for_parquet(column) else { continue };
                            field.set_data_type(
                                unify_types(field.data_type(), &wider).unwrap_or(wider),
                            );
                        }
                    })?;
                }
                for field in &mut fields {
                    *field = decode_run_ends(field);
                    field.set_data_type(coerce_to_parquet(field.data_type()));
                    check_parquet_column(field)?;
                }
            }
            _ => {}
        }
        Ok(fields)
    }

    /// Starts the output with its header.
    pub fn create_writer<W: Write + Send>(&self, mut sink: W) -> Result<RowWriter<W>> {
        let schema = &self.schema;
        Ok(match (self.format, &self.first.parquet) {
            (Format::Parquet, Some(footer)) if self.mode == TransferMode::Physical => {
                let is_unchanged = schema.metadata() == self.first.schema.metadata();
                let key_values = if is_unchanged {
                    footer.key_values.clone()
                } else {
                    encode_key_values(schema)
                };
                let writer =
                    ParquetWriter::for_physical_values(sink, &footer.schema, schema, key_values)?;
                RowWriter::Parquet(Box::new(writer))
            }
            (Format::Parquet, _) => {
                RowWriter::Parquet(Box::new(ParquetWriter::new(sink, Arc::clone(schema))?))
            }
            (Format::Arrow, _) => RowWriter::ArrowFile(FileWriter::try_new_buffered(sink, schema)?),
            (Format::ArrowStream, _) => {
                RowWriter::ArrowStream(StreamWriter::try_new_buffered(sink, schema)?)
            }
            _ => {
                match self.mode {
                    TransferMode::Verbatim => sink.write_all(&self.first.header)?,
                    _ => sink.write_all(&text::encode_header(schema, self.format))?,
                }
                RowWriter::Text(sink)
            }
        })
    }

    /// Emits the rows of `chunk` whose bit is set.
    pub fn encode_chunk(
        &self,
        chunk: &dyn Chunk,
        selection: &BooleanBuffer,
        emit: Emit<EncodedRows>,
    ) -> Result<()> {
        // Each input starts with an empty chunk. Only a stream's columns can be new here.
        if selection.is_empty() {
            let unified = self.unify_columns(chunk.descriptor())?;
            let is_unchanged = |(current, widened): (&Field, &Field)| {
                let strip = |field: &Field| rewrite_type(field.data_type(), &mut strip_encoding);
                strip(current) == strip(widened)
            };
            ensure!(
                iter::zip(&self.unified_fields, &unified).all(is_unchanged),
                self.describe_mismatch(chunk.descriptor())
            );
        }
        if self.mode == TransferMode::Verbatim
            && let Some(rows) = chunk.copy_raw_rows(selection)
        {
            return emit(EncodedRows::Text(rows));
        }
        let mut encode_batch = |batch: RecordBatch| match self.mode {
            _ if batch.num_rows() == 0 => Ok(()),
            TransferMode::Physical => emit(EncodedRows::Batch(batch)),
            _ if self.format.is_text() => {
                emit(EncodedRows::Text(text::encode_rows(&batch, self.format)?))
            }
            _ => emit(EncodedRows::Batch(self.cast_batch(&batch)?)),
        };
        match self.mode {
            TransferMode::Physical => chunk.read_physical_rows(selection, &mut encode_batch)?,
            _ => chunk.read_rows(selection, &mut encode_batch)?,
        }
        if self.splits_row_groups { emit(EncodedRows::RowGroupEnd) } else { Ok(()) }
    }

    fn cast_batch(&self, batch: &RecordBatch) -> Result<RecordBatch> {
        let columns = iter::zip(batch.columns(), self.schema.fields())
            .map(|(column, field)| cast_column(column, field, self.format == Format::Parquet));
        Ok(RecordBatch::try_new(Arc::clone(&self.schema), columns.collect::<Result<_>>()?)?)
    }
}

fn choose_format(
    first: &InputDescriptor,
    path: Option<&Path>,
    format: Option<Format>,
) -> Result<Format> {
    let default = if first.format.is_text() { first.format } else { Format::Csv };
    let extension = path.and_then(Path::extension).unwrap_or_default();
    ensure!(
        format.is_some()
            || !UNSUPPORTED_EXTENSIONS.iter().any(|other| extension.eq_ignore_ascii_case(other)),
        "cannot write .{} files; use .parquet, .arrow, .csv or .tsv, or standard output",
        extension.display()
    );
    let format = format.or(path.and_then(Format::from_path)).unwrap_or(default);
    ensure!(
        format.is_text() || path.is_some() || !io::stdout().is_terminal(),
        "the binary format {format:?} cannot be written to a terminal; redirect it, \
         or pass --output"
    );
    let column_count = first.schema.fields().len();
    ensure!(
        format != Format::Lines || column_count == 1,
        "a line holds one column, and {} has {column_count}",
        first.name
    );
    Ok(format)
}

fn describe_delimiter(delimiter: Option<u8>) -> String {
    delimiter.map_or("no delimiter".into(), |byte| format!("{:?}", char::from(byte)))
}

fn is_narrow_dictionary(data_type: &DataType) -> bool {
    matches!(data_type, DataType::Dictionary(index, _) if index.primitive_width() < Some(4))
}
