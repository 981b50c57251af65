//! Arrow IPC files and streams. Each chunk is a record batch.

use std::{iter, sync::Arc};

use anyhow::Result;
use arrow_array::{BooleanArray, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_ipc::reader::FileReaderBuilder;
use arrow_select::filter::filter_record_batch;
use parquet::file::reader::Length;

use super::{
    Chunk, ChunkIterator, InputDescriptor, KeyBatch, ReadRequest,
    columnar::ColumnarInput,
    concatenation,
    ipc_stream::{MultiStreamReader, TrackedInput},
    raw_input::RawInput,
};
use crate::{format::Format, pipeline::Emit};

pub fn read_chunks(raw_input: RawInput, request: Arc<ReadRequest>) -> Result<ChunkIterator> {
    let (name, reporter) = (raw_input.name.clone(), request.reporter.clone());
    let progress = reporter.progress_bar().clone();
    if Format::from_content(raw_input.prefix()) == Some(Format::Arrow) {
        let file = raw_input.into_seekable()?;
        // The default limit is for untrusted footers, and a valid wide table can exceed it.
        let builder = || FileReaderBuilder::new().with_max_footer_fb_tables(file.len() as usize);
        // A projection is chosen from the schema but given when opening, so it is opened twice.
        let schema = builder().build(file.clone())?.schema();
        concatenation::check_arrow_file(&file)?;
        let input = ColumnarInput::new(InputDescriptor::new(name, Format::Arrow, schema), request)?;
        let builder =
            get_projection(&input).into_iter().fold(builder(), FileReaderBuilder::with_projection);
        let reader = builder.build(file.clone())?;
        let bytes_per_batch = file.len() / reader.num_batches().max(1) as u64;
        let chunks = make_chunks(input, reader.map(|batch| Ok(batch?)))?;
        Ok(Box::new(chunks.inspect(move |_| progress.inc(bytes_per_batch))))
    } else {
        let file_name = raw_input.is_regular_file().then(|| name.clone());
        let mut stream = TrackedInput::new(progress.wrap_read(raw_input.into_stream()));
        let schema = stream.peek_schema()?;
        let descriptor = InputDescriptor::new(name, Format::ArrowStream, Arc::clone(&schema));
        let input = ColumnarInput::new(descriptor, request)?;
        let mut reader =
            MultiStreamReader::new(stream, schema, get_projection(&input), file_name, reporter)?;
        make_chunks(input, iter::from_fn(move || reader.read_batch().transpose()).fuse())
    }
}

fn get_projection(input: &ColumnarInput) -> Option<Vec<usize>> {
    (!input.request.reads_all_columns).then(|| input.projection.clone())
}

fn make_chunks(
    input: ColumnarInput,
    batches: impl Iterator<Item = Result<RecordBatch>> + Send + 'static,
) -> Result<ChunkIterator> {
    let mut schema = Arc::clone(&input.descriptor.schema);
    if let Some(projection) = get_projection(&input) {
        schema = Arc::new(schema.project(&projection)?);
    }
    let empty_batch = RecordBatch::new_empty(schema);
    let (input, mut rows_before) = (Arc::new(input), 0);
    Ok(Box::new(iter::once(Ok(empty_batch)).chain(batches).map(move |batch| {
        let chunk = IpcChunk { input: Arc::clone(&input), batch: batch?, rows_before };
        rows_before += chunk.batch.num_rows();
        Ok(Box::new(chunk) as _)
    })))
}

struct IpcChunk {
    input: Arc<ColumnarInput>,
    batch: RecordBatch,
    rows_before: usize,
}

impl Chunk for IpcChunk {
    fn descriptor(&self) -> &Arc<InputDescriptor> {
        &self.input.descriptor
    }

    fn read_keys(&mut self, emit: Emit<KeyBatch>) -> Result<()> {
        let Self { input, batch, rows_before } = self;
        let keys = if input.request.reads_all_columns {
            &batch.project(&input.projection)?
        } else {
            &*batch
        };
        emit(input.extract_keys(keys, *rows_before)?)
    }

    fn decoded_rows(&self) -> Option<&RecordBatch> {
        Some(&self.batch)
    }

    fn read_rows(&self, selection: &BooleanBuffer, emit: Emit<RecordBatch>) -> Result<()> {
        emit(filter_record_batch(&self.batch, &BooleanArray::from(selection.clone()))?)
    }
}
