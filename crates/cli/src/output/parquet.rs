//! A Parquet writer that encodes its columns on all threads.

use std::{
    io::{self, Write},
    mem,
    sync::Arc,
};

use anyhow::{Context, Result, bail, ensure};
use arrow_array::RecordBatch;
use arrow_schema::{DataType, Field, Schema, SchemaRef};
use parquet::{
    arrow::{
        ArrowWriter,
        arrow_writer::{
            ArrowColumnWriter, ArrowRowGroupWriterFactory, ArrowWriterOptions, compute_leaves,
        },
        parquet_to_arrow_schema,
    },
    basic::{Compression, ConvertedType, LogicalType, Type as PhysicalType},
    file::{
        metadata::{ColumnChunkMetaData, KeyValue},
        properties::{EnabledStatistics, WriterProperties, WriterPropertiesBuilder},
        writer::SerializedFileWriter,
    },
    schema::types::{ColumnDescPtr, SchemaDescriptor, Type},
};
use rayon::prelude::*;

use super::{metadata::encode_key_values, ordered_column::OrderedColumn};
use crate::{
    data_types::{contains_type, is_ordered_dictionary, schema_contains_type},
    parquet_schema::{is_int96, strip_logical_types},
    pipeline::catch_panic,
};

/// Batches are buffered up to this size, to amortise the cost of encoding in parallel.
const MAX_BUFFERED_BYTES: usize = 8 << 20;
/// A row group is held in memory until it ends, at whichever of these it reaches first.
const MAX_ROW_GROUP_ROWS: usize = 1 << 20;
const MAX_ROW_GROUP_BYTES: usize = 64 << 20;

pub struct ParquetWriter<W: Write + Send> {
    file: SerializedFileWriter<W>,
    factory: ArrowRowGroupWriterFactory,
    /// The open row group, with one writer for each leaf column.
    columns: Vec<ArrowColumnWriter>,
    /// For each top-level column, the encoder that replaces its leaf's writer, if any.
    ordered_columns: Vec<Option<OrderedColumn>>,
    row_count: usize,
    buffered_batches: Vec<RecordBatch>,
    buffered_bytes: usize,
}

impl<W: Write + Send> ParquetWriter<W> {
    /// A writer of batches of `schema`.
    pub fn new(sink: W, schema: SchemaRef) -> Result<Self> {
        let properties = make_properties(&schema, encode_key_values(&schema)).build();
        let options =
            ArrowWriterOptions::new().with_properties(properties).with_skip_arrow_metadata(true);
        let writer = ArrowWriter::try_new_with_options(sink, Arc::clone(&schema), options)?;
        let (file, factory) = writer.into_serialized_writer()?;
        Self::from_parts(file, factory, &schema)
    }

    /// A writer of the physical values of `parquet_schema`, which Arrow reads as `typed_schema`.
    pub fn for_physical_values(
        sink: W,
        parquet_schema: &SchemaDescriptor,
        typed_schema: &Schema,
        key_values: Vec<KeyValue>,
    ) -> Result<Self> {
        let batch_schema =
            parquet_to_arrow_schema(&*strip_logical_types(parquet_schema, |_| true)?, None)?;
        let mut properties = make_properties(&batch_schema, key_values);
        for leaf in parquet_schema.columns() {
            if !has_physical_sort_order(leaf.self_type()) {
                properties = properties
                    .set_column_statistics_enabled(leaf.path().clone(), EnabledStatistics::None);
            }
        }
        let properties = Arc::new(properties.build());
        // A logical type that is newer than the `parquet` crate cannot be written.
        let schema = strip_logical_types(parquet_schema, |node| {
            matches!(node.get_basic_info().logical_type_ref(), Some(LogicalType::_Unknown { .. }))
        })?;
        let file =
            SerializedFileWriter::new(sink, schema.root_schema_ptr(), Arc::clone(&properties))?;

        // The crate's encoders take Arrow arrays for every physical type but `INT96`.
        let encoded_schema = strip_logical_types(&schema, is_int96)?.root_schema_ptr();
        let template = SerializedFileWriter::new(io::sink(), encoded_schema, properties)?;
        let factory = ArrowRowGroupWriterFactory::try_new(&template, batch_schema.into())?;
        Self::from_parts(file, factory, typed_schema)
    }

    fn from_parts(
        file: SerializedFileWriter<W>,
        factory: ArrowRowGroupWriterFactory,
        schema: &Schema,
    ) -> Result<Self> {
        let columns = factory.create_column_writers(0)?;
        let ordered_columns = schema
            .fields()
            .iter()
            .map(|field| is_ordered_dictionary(field).then(OrderedColumn::default));
        Ok(Self {
            file,
            factory,
            columns,
            ordered_columns: ordered_columns.collect(),
            row_count: 0,
            buffered_batches: Vec::new(),
            buffered_bytes: 0,
        })
    }

    pub fn write(&mut self, batch: RecordBatch) -> Result<()> {
        self.row_count += batch.num_rows();
        self.buffered_bytes += batch.get_array_memory_size();
        self.buffered_batches.push(batch);
        if self.buffered_bytes >= MAX_BUFFERED_BYTES {
            self.encode_buffered_batches()?;
            let bytes: usize = self.columns.iter().map(ArrowColumnWriter::memory_size).sum();
            if self.row_count >= MAX_ROW_GROUP_ROWS || bytes >= MAX_ROW_GROUP_BYTES {
                self.flush_row_group()?;
            }
        }
        Ok(())
    }

    pub fn finish(mut self) -> Result<()> {
        self.flush_row_group()?;
        self.file.close()?;
        Ok(())
    }

    fn encode_buffered_batches(&mut self) -> Result<()> {
        let mut leaf_queues: Vec<_> = self.columns.iter().map(|_| Vec::new()).collect();
        for batch in self.buffered_batches.drain(..) {
            let mut queues = leaf_queues.iter_mut();
            let columns = batch.schema_ref().fields().iter().zip(batch.columns());
            for ((field, column), ordered) in columns.zip(&mut self.ordered_columns) {
                if let Some(ordered) = ordered {
                    ordered.append(column)?;
                    queues.next();
                    continue;
                }
                let leaves = compute_leaves(field, column)?;
                leaves.into_iter().zip(&mut queues).for_each(|(leaf, queue)| queue.push(leaf));
            }
        }
        self.buffered_bytes = 0;
        let columns = self.columns.par_iter_mut().zip(leaf_queues).with_max_len(1);
        Ok(columns.try_for_each(|(column, leaves)| {
            leaves.iter().try_for_each(|leaf| column.write(leaf))
        })?)
    }

    /// Writes the open row group, if it has rows.
    pub fn flush_row_group(&mut self) -> Result<()> {
        if self.row_count == 0 {
            return Ok(());
        }
        self.encode_buffered_batches()?;
        let next = self.factory.create_column_writers(self.file.flushed_row_groups().len() + 1)?;
        let columns = mem::replace(&mut self.columns, next).into_par_iter();
        let chunks: Vec<_> = columns.map(ArrowColumnWriter::close).collect::<Result<_, _>>()?;
        let schema = self.file.schema_descr().clone();
        let mut group = self.file.next_row_group()?;
        for (index, (mut chunk, leaf)) in chunks.into_iter().zip(schema.columns()).enumerate() {
            if let Some(ordered) = &mut self.ordered_columns[schema.get_column_root_idx(index)] {
                let (bytes, result) = mem::take(ordered).encode(leaf)?;
                group.append_column(&bytes, result)?;
                continue;
            }
            if is_int96(leaf.self_type()) {
                chunk.close_mut().metadata = retype_chunk(&chunk.close().metadata, leaf)?;
            }
            chunk.append_to_row_group(&mut group)?;
        }
        group.close()?;
        self.row_count = 0;
        Ok(())
    }
}

/// Fails if Parquet cannot hold the values of `field` for other readers.
pub fn check_parquet_column(field: &Field) -> Result<()> {
    let data_type = field.data_type();
    let check = || {
        // Parquet's interval is unsigned and has no nanoseconds, and PyArrow reads it as bytes.
        let is_unsupported =
            |nested: &DataType| matches!(nested, DataType::Interval(_) | DataType::Union(..));
        ensure!(!contains_type(data_type, is_unsupported), "Parquet has no such type");
        ParquetWriter::new(io::sink(), Schema::new(vec![field.clone()]).into()).map(drop)
    };
    catch_panic(check).with_context(|| {
        format!(
            "cannot write column {:?} of type {data_type} to Parquet; \
             choose an --output such as rows.arrow",
            field.name()
        )
    })
}

/// Fails if `schema` has a logical type that decoding to Arrow and encoding again would drop.
pub fn check_annotations(schema: &SchemaDescriptor) -> Result<()> {
    for (index, leaf) in schema.columns().iter().enumerate() {
        let root = schema.get_column_root(index);
        for node in [root, leaf.self_type()] {
            let name = match node.get_basic_info().logical_type_ref() {
                Some(LogicalType::Variant(_)) => "VARIANT",
                Some(LogicalType::Geometry(_) | LogicalType::Geography(_)) => "geospatial",
                Some(LogicalType::Time(time)) if time.is_adjusted_to_u_t_c => "zoned TIME",
                Some(LogicalType::Enum) => "ENUM",
                Some(LogicalType::Bson) => "BSON",
                _ => continue,
            };
            bail!(
                "column {:?} keeps its {name} type only if all inputs are files of one schema",
                root.name()
            );
        }
    }
    Ok(())
}

fn make_properties(schema: &Schema, key_values: Vec<KeyValue>) -> WriterPropertiesBuilder {
    const MAX_STATISTICS_LEN: i32 = 64;
    // The crate truncates the statistics of fixed-length columns too, which makes them invalid.
    let is_wide = |data_type: &DataType| match *data_type {
        DataType::FixedSizeBinary(len) => len > MAX_STATISTICS_LEN,
        _ => false,
    };
    let truncate_len =
        (!schema_contains_type(schema, is_wide)).then_some(MAX_STATISTICS_LEN as usize);
    WriterProperties::builder()
        .set_compression(Compression::SNAPPY)
        .set_statistics_truncate_length(truncate_len)
        .set_column_index_truncate_length(truncate_len)
        .set_key_value_metadata(Some(key_values).filter(|entries| !entries.is_empty()))
}

/// Whether the encoder of a leaf's physical type finds its true minimum and maximum.
fn has_physical_sort_order(leaf: &Type) -> bool {
    let info = leaf.get_basic_info();
    match leaf.get_physical_type() {
        PhysicalType::INT96 => false,
        PhysicalType::BYTE_ARRAY => {
            info.converted_type() != ConvertedType::DECIMAL
                && !matches!(
                    info.logical_type_ref(),
                    Some(
                        LogicalType::Geometry(_)
                            | LogicalType::Geography(_)
                            | LogicalType::_Unknown { .. }
                    )
                )
        }
        _ => true,
    }
}

/// The metadata of `chunk`, which has no statistics, as that of the column `leaf`.
fn retype_chunk(chunk: &ColumnChunkMetaData, leaf: &ColumnDescPtr) -> Result<ColumnChunkMetaData> {
    Ok(ColumnChunkMetaData::builder(Arc::clone(leaf))
        .set_compression(chunk.compression())
        .set_encodings_mask(*chunk.encodings_mask())
        .set_num_values(chunk.num_values())
        .set_total_compressed_size(chunk.compressed_size())
        .set_total_uncompressed_size(chunk.uncompressed_size())
        .set_data_page_offset(chunk.data_page_offset())
        .set_dictionary_page_offset(chunk.dictionary_page_offset())
        .build()?)
}
