//! Parquet input. Each chunk is a row group.

use std::sync::{Arc, OnceLock};

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow_array::{ArrayRef, Int32Array, Int64Array, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, SchemaRef};
use parquet::{
    arrow::{
        ProjectionMask,
        arrow_reader::{ArrowReaderMetadata, ParquetRecordBatchReaderBuilder, RowSelection},
    },
    basic::{Compression, Encoding, Type},
    column::page::{Page, PageReader},
    file::{
        metadata::{
            ColumnChunkMetaData, KeyValue, ParquetMetaDataOptions, ParquetMetaDataReader,
            ParquetStatisticsPolicy::SkipAll,
        },
        reader::ChunkReader,
        serialized_reader::SerializedPageReader,
    },
    schema::types::SchemaDescPtr,
};

use super::{
    Chunk, ChunkIterator, InputDescriptor, KeyBatch, ReadRequest,
    columnar::ColumnarInput,
    columns, concatenation,
    parquet_types::{ResolvedTypes, convert_batch, load_physical_metadata, resolve_types},
    raw_input::{RawInput, SharedFile},
};
use crate::{
    format::Format,
    pipeline::{Emit, catch_panic},
};

/// Keys are probed while they are still in the cache that they were decoded into.
const KEY_BATCH_ROWS: usize = 16_384;
const FULL_BATCH_ROWS: usize = 8192;

/// The parts of an input's footer that a Parquet output preserves.
pub struct ParquetFooter {
    pub schema: SchemaDescPtr,
    pub key_values: Vec<KeyValue>,
    /// The index of each column that has no lossless Arrow type, with the reason.
    pub lossy_columns: Vec<(usize, String)>,
}

struct ParquetFile {
    file: SharedFile,
    metadata: ArrowReaderMetadata,
    physical_metadata: OnceLock<Result<ArrowReaderMetadata>>,
    key_schema: SchemaRef,
    input: ColumnarInput,
}

pub fn read_chunks(raw_input: RawInput, request: Arc<ReadRequest>) -> Result<ChunkIterator> {
    let name = raw_input.name.clone();
    let file = raw_input.into_seekable()?;
    let options = ParquetMetaDataOptions::new().with_size_stats_policy(SkipAll);
    let metadata = ParquetMetaDataReader::new().with_metadata_options(Some(options));
    let metadata = Arc::new(metadata.parse_and_finish(&file).context(
        "cannot decode the Parquet footer; if another program reads the file, rewrite it with that",
    )?);
    concatenation::check_parquet_file(&file, &metadata)?;

    let parquet_schema = metadata.file_metadata().schema_descr_ptr();
    let names: Vec<_> =
        parquet_schema.root_schema().get_fields().iter().map(|root| root.name()).collect();
    let key_indices = columns::resolve_key_indices(&request.options.keys, &names)?;
    let ResolvedTypes { reader_metadata, schema, lossy_columns } =
        resolve_types(&file, &metadata, &key_indices, request.reads_all_columns)?;
    if let Some((index, cause)) =
        lossy_columns.iter().find(|(index, _)| key_indices.contains(index))
    {
        bail!("column {:?} cannot be a key: {cause}", names[*index]);
    }
    let key_values = metadata.file_metadata().key_value_metadata().cloned().unwrap_or_default();
    let footer = ParquetFooter { schema: Arc::clone(&parquet_schema), key_values, lossy_columns };
    let mut descriptor = InputDescriptor::new(name, Format::Parquet, schema);
    descriptor.parquet = Some(footer);
    let input = ColumnarInput::new(descriptor, request)?;
    let key_schema = Arc::new(input.descriptor.schema.project(&input.projection)?);
    let (metadata, physical_metadata) = (reader_metadata, OnceLock::new());
    let file = Arc::new(ParquetFile { file, metadata, physical_metadata, key_schema, input });

    let mut rows_before = 0;
    let groups = (0..file.metadata.metadata().num_row_groups()).map(Some);
    Ok(Box::new([None].into_iter().chain(groups).map(move |index| {
        let group = index.map(|index| file.metadata.metadata().row_group(index));
        let (row_count, byte_count) =
            group.map_or((0, 0), |group| (group.num_rows(), group.compressed_size()));
        file.input.request.reporter.progress_bar().inc(byte_count as u64);
        let chunk = RowGroupChunk {
            file: Arc::clone(&file),
            index,
            row_count: row_count.try_into()?,
            rows_before,
        };
        rows_before += chunk.row_count;
        Ok(Box::new(chunk) as _)
    })))
}

struct RowGroupChunk {
    file: Arc<ParquetFile>,
    /// `None` is the chunk with no rows that starts every file.
    index: Option<usize>,
    row_count: usize,
    rows_before: usize,
}

type ReaderBuilder = ParquetRecordBatchReaderBuilder<SharedFile>;

impl RowGroupChunk {
    /// Decodes the rows and columns that `configure` selects, and checks the row count.
    fn decode_batches(
        &self,
        metadata: &ArrowReaderMetadata,
        configure: impl FnOnce(ReaderBuilder) -> ReaderBuilder,
        expected_row_count: usize,
        emit: Emit<RecordBatch>,
    ) -> Result<()> {
        let ParquetFile { file, input, .. } = &*self.file;
        let format_location =
            || format!("{}, row group {}", input.descriptor.name, self.index.unwrap_or(0) + 1);
        let builder = ReaderBuilder::new_with_metadata(file.clone(), metadata.clone())
            .with_row_groups(self.index.into_iter().collect());
        let mut reader =
            catch_panic(|| Ok(configure(builder).build()?)).with_context(format_location)?;
        let mut row_count = 0;
        while let Some(batch) =
            catch_panic(|| Ok(reader.next().transpose()?)).with_context(format_location)?
        {
            row_count += batch.num_rows();
            emit(batch)?;
        }
        ensure!(
            row_count == expected_row_count,
            "{}: it is corrupt, with {row_count} of {expected_row_count} rows",
            format_location()
        );
        Ok(())
    }

    fn decode_kept_rows(
        &self,
        metadata: &ArrowReaderMetadata,
        selection: &BooleanBuffer,
        emit: Emit<RecordBatch>,
    ) -> Result<()> {
        let kept_count = selection.count_set_bits();
        if kept_count == 0 {
            return Ok(());
        }
        let selection = RowSelection::from_boolean_buffer(selection.clone());
        self.decode_batches(
            metadata,
            |builder| builder.with_row_selection(selection).with_batch_size(FULL_BATCH_ROWS),
            kept_count,
            emit,
        )
    }
}

impl Chunk for RowGroupChunk {
    fn descriptor(&self) -> &Arc<InputDescriptor> {
        &self.file.input.descriptor
    }

    fn read_keys(&mut self, emit: Emit<KeyBatch>) -> Result<()> {
        let ParquetFile { metadata, key_schema, input, .. } = &*self.file;
        if self.row_count == 0 {
            return emit(input.extract_keys(&RecordBatch::new_empty(Arc::clone(key_schema)), 0)?);
        }
        let mask = ProjectionMask::roots(metadata.parquet_schema(), input.projection.clone());
        let configure =
            |builder: ReaderBuilder| builder.with_projection(mask).with_batch_size(KEY_BATCH_ROWS);
        let mut rows_before = self.rows_before;
        self.decode_batches(metadata, configure, self.row_count, &mut |batch| {
            let batch = convert_batch(batch, key_schema)?;
            emit(input.extract_keys(&batch, rows_before)?)?;
            rows_before += batch.num_rows();
            Ok(())
        })
    }

    /// Any error in the file is left for [`read_keys`](Self::read_keys) to report.
    fn read_key_dictionary(&self) -> Option<(ArrayRef, usize)> {
        let ParquetFile { file, metadata, input, .. } = &*self.file;
        let (key, leaves) = (input.get_plain_key_index()?, metadata.parquet_schema());
        let leaf =
            (0..leaves.num_columns()).find(|&leaf| leaves.get_column_root_idx(leaf) == key)?;
        let column = metadata.metadata().row_group(self.index?).column(leaf);

        // A writer falls back to plain pages once its dictionary is full, and omits nulls from it.
        let encodings = column.page_encoding_stats_mask()?;
        let is_complete = (encodings.is_only(Encoding::RLE_DICTIONARY)
            || encodings.is_only(Encoding::PLAIN_DICTIONARY))
            && column.num_values() == self.row_count as i64
            && (column.column_descr().max_def_level() == 0
                || column.statistics()?.null_count_opt() == Some(0));
        let decode_page: fn(&[u8]) -> ArrayRef =
            match (input.descriptor.schema.field(key).data_type(), column.column_type()) {
                (DataType::Int64, Type::INT64) if is_complete => |page| {
                    let values = page.as_chunks().0.iter().copied().map(i64::from_le_bytes);
                    Arc::new(Int64Array::from_iter_values(values))
                },
                (DataType::Int32, Type::INT32) if is_complete => |page| {
                    let values = page.as_chunks().0.iter().copied().map(i32::from_le_bytes);
                    Arc::new(Int32Array::from_iter_values(values))
                },
                _ => return None,
            };
        let pages = SerializedPageReader::new(Arc::new(file.clone()), column, self.row_count, None);
        let Page::DictionaryPage { buf, num_values, .. } = pages.ok()?.get_next_page().ok()??
        else {
            return None;
        };
        verify_checksums(file, column, self.row_count).ok()?;
        Some((decode_page(&buf), self.row_count))
            .filter(|(keys, _)| keys.len() == num_values as usize)
    }

    fn read_rows(&self, selection: &BooleanBuffer, emit: Emit<RecordBatch>) -> Result<()> {
        let ParquetFile { metadata, input, .. } = &*self.file;
        self.decode_kept_rows(metadata, selection, &mut |batch| {
            emit(convert_batch(batch, &input.descriptor.schema)?)
        })
    }

    fn read_physical_rows(&self, selection: &BooleanBuffer, emit: Emit<RecordBatch>) -> Result<()> {
        let ParquetFile { metadata, physical_metadata, input, .. } = &*self.file;
        let metadata = physical_metadata.get_or_init(|| load_physical_metadata(metadata));
        let metadata =
            metadata.as_ref().map_err(|error| anyhow!("{}: {error}", input.descriptor.name))?;
        self.decode_kept_rows(metadata, selection, emit)
    }
}

/// Verifies the checksums of all the pages of `column`, if its first page has one.
fn verify_checksums(
    file: &SharedFile,
    column: &ColumnChunkMetaData,
    row_count: usize,
) -> Result<()> {
    // The page reader does not expose checksums. In Thrift's compact encoding, a page header starts
    // with three `i32` fields, and the checksum is a fourth. Each is this tag and a varint, and
    // only the last byte of either is below 0x80.
    const NEXT_I32_FIELD: u8 = 0x15;
    const MAX_PREFIX_LEN: u64 = 3 * (1 + 5) + 1;
    let (offset, len) = column.byte_range();
    let header = file.get_bytes(offset, len.min(MAX_PREFIX_LEN) as usize)?;
    if header.iter().filter(|&&byte| byte < 0x80).nth(2 * 3) != Some(&NEXT_I32_FIELD) {
        return Ok(());
    }
    // A checksum covers the compressed bytes, so the pages need no decompression.
    let column =
        column.clone().into_builder().set_compression(Compression::UNCOMPRESSED).build()?;
    let mut pages = SerializedPageReader::new(Arc::new(file.clone()), &column, row_count, None)?;
    Ok(pages.try_for_each(|page| page.map(drop))?)
}
