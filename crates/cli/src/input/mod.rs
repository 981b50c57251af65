//! Files of any format, as one sequence of [`Chunk`]s that threads decode in parallel.

mod batch;
mod cell;
mod columnar;
mod columns;
mod concatenation;
mod convert;
mod int96;
mod ipc;
mod ipc_stream;
mod parquet;
mod parquet_types;
mod raw_input;
mod text;
mod warning;

use std::{
    iter,
    path::{Path, PathBuf},
    sync::Arc,
    vec,
};

use anyhow::{Context, Result, bail, ensure};
use arrow_array::{ArrayRef, RecordBatch};
use arrow_buffer::BooleanBuffer;
use arrow_schema::SchemaRef;
use cuckoo_simd::Probe;
use cuckoo_simd_arrow::{KeyType, Kind, TypedFilter};

pub use self::{batch::KeyBatch, columns::is_same_name, parquet::ParquetFooter};
use self::{convert::CandidateKinds, raw_input::RawInput};
use crate::{
    args,
    format::Format,
    pipeline::{Emit, catch_panic},
    reporter::{Reporter, format_count},
};

/// Consecutive rows of one input: a Parquet row group, an Arrow batch or a block of text.
///
/// Each input starts with a chunk even if it has no rows, so that its columns are always checked.
pub trait Chunk: Send {
    fn descriptor(&self) -> &Arc<InputDescriptor>;

    /// Emits the key of every row, in order, and decodes no other column.
    fn read_keys(&mut self, emit: Emit<KeyBatch>) -> Result<()>;

    /// A superset of the rows' keys, and the row count, if the file stores a complete dictionary.
    fn read_key_dictionary(&self) -> Option<(ArrayRef, usize)> {
        None
    }

    /// All the rows, if they are already decoded, as those of Arrow inputs are.
    fn decoded_rows(&self) -> Option<&RecordBatch> {
        None
    }

    /// Emits the rows whose bit is set. For text, call it after [`read_keys`](Self::read_keys).
    fn read_rows(&self, selection: &BooleanBuffer, emit: Emit<RecordBatch>) -> Result<()>;

    /// The same rows as Parquet's physical values, if the descriptor has a [`ParquetFooter`].
    fn read_physical_rows(
        &self,
        _selection: &BooleanBuffer,
        _emit: Emit<RecordBatch>,
    ) -> Result<()> {
        bail!("{} is no longer a Parquet file", self.descriptor().name)
    }

    /// The same rows as they were written, if they are text.
    fn copy_raw_rows(&self, _selection: &BooleanBuffer) -> Option<Vec<u8>> {
        None
    }
}

type ChunkIterator = Box<dyn Iterator<Item = Result<Box<dyn Chunk>>> + Send>;

/// The name, format and columns of one input.
pub struct InputDescriptor {
    /// The input's name in messages.
    pub name: String,
    pub format: Format,
    pub schema: SchemaRef,
    /// The header of text as it was written, which is empty if there is none.
    pub header: Vec<u8>,
    pub delimiter: Option<u8>,
    pub parquet: Option<ParquetFooter>,
}

impl InputDescriptor {
    fn new(name: String, format: Format, schema: SchemaRef) -> Self {
        Self { name, format, schema, header: Vec::new(), delimiter: None, parquet: None }
    }
}

/// What a command reads from its inputs, and how.
#[derive(Clone)]
pub struct ReadRequest {
    options: args::InputOptions,
    /// The type of the filter's keys, or `None` if it holds keys whose type was not recorded.
    filter_type: Option<KeyType>,
    reads_all_columns: bool,
    /// Whether a table that lacks even its header gets a warning instead of an error.
    allows_empty_tables: bool,
    reporter: Reporter,
}

impl ReadRequest {
    /// Requests keys that will start a new filter.
    pub fn new(options: args::InputOptions, reporter: &Reporter) -> Self {
        let (filter_type, reporter) = (Some(KeyType::default()), reporter.clone());
        Self {
            options,
            filter_type,
            reads_all_columns: false,
            allows_empty_tables: false,
            reporter,
        }
    }

    /// Requests keys that will be compared with those of `filter`.
    pub fn for_filter(self, filter: &TypedFilter<impl Probe>) -> Result<Self> {
        let filter_type = filter.key_type()?.cloned().or(filter.is_empty().then(KeyType::default));
        Ok(Self { filter_type, ..self })
    }

    /// Requests the other columns too.
    pub fn with_all_columns(self) -> Self {
        Self { reads_all_columns: true, ..self }
    }

    /// Skips tables with no header. No key is lost by that unless a filter is being written.
    pub fn with_empty_tables(self) -> Self {
        Self { allows_empty_tables: true, ..self }
    }

    /// The kinds that `--type` gives a key of `column_count` columns.
    fn get_declared_kinds(&self, column_count: usize) -> Result<Option<&[Kind]>> {
        let types = &self.options.types[..];
        ensure!(
            types.is_empty() || types.len() == column_count,
            "--type names {} for {}",
            format_count(types.len(), "type"),
            format_count(column_count, "key column")
        );
        Ok(Some(types).filter(|types| !types.is_empty()))
    }

    /// The filter's type, if it has `column_count` columns. A key with another column count is
    /// rejected when it is compared with the filter.
    fn get_filter_type(&self, column_count: usize) -> Option<&KeyType> {
        self.filter_type.as_ref().filter(|key_type| key_type.kinds().len() == column_count)
    }

    /// How to parse each column of a text key.
    fn choose_candidate_kinds(&self, column_count: usize) -> Result<Vec<CandidateKinds>> {
        if let Some(kinds) = self.get_declared_kinds(column_count)? {
            return Ok(kinds.iter().map(|&kind| vec![kind]).collect());
        }
        ensure!(
            self.filter_type.is_some(),
            "the filter does not record whether its keys are numbers or text; \
             say which with --type int or --type text"
        );
        let choose = |index| {
            let kinds =
                self.get_filter_type(column_count).map(|key_type| key_type.parse_kinds(index));
            kinds
                .filter(|kinds| !matches!(kinds[..], [] | [Kind::Null]))
                .unwrap_or_else(|| vec![Kind::Text])
        };
        Ok((0..column_count).map(choose).collect())
    }
}

/// The chunks of all the inputs. One file is open at a time.
pub struct InputChunks {
    request: Arc<ReadRequest>,
    /// The size of each input that is a regular file, which can be opened more than once.
    file_sizes: Vec<Option<u64>>,
    first: Arc<InputDescriptor>,
    current_chunks: ChunkIterator,
    remaining_paths: vec::IntoIter<PathBuf>,
}

impl InputChunks {
    /// Checks that every file exists, and opens the first that is not empty.
    pub fn open(request: ReadRequest) -> Result<Self> {
        let files = request.options.files.clone();
        let file_sizes: Vec<_> =
            files.iter().map(|path| raw_input::get_file_size(path)).collect::<Result<_>>()?;
        let mut inputs = Self {
            request: Arc::new(request),
            file_sizes,
            first: Arc::new(text::make_lines_descriptor(String::new())),
            current_chunks: Box::new(iter::empty()),
            remaining_paths: files.into_iter(),
        };
        if let Some(chunk) = inputs.next().transpose()? {
            inputs.first = Arc::clone(chunk.descriptor());
            inputs.current_chunks = Box::new(iter::once(Ok(chunk)).chain(inputs.current_chunks));
        }
        Ok(inputs)
    }

    pub fn has_multiple_files(&self) -> bool {
        self.request.options.files.len() > 1
    }

    pub fn show_progress(&self) {
        self.request.reporter.show_progress(self.file_sizes.iter().copied().sum());
    }

    /// Whether an input after the first is a stream, whose columns are unknown until it is read.
    pub fn has_later_streams(&self) -> bool {
        self.file_sizes.iter().skip(1).any(Option::is_none)
    }

    /// The descriptors of the first input and of all later regular files. `check_keys` gets an
    /// empty key batch of each later file, so that a wrong type fails before any output.
    pub fn read_descriptors(
        &self,
        check_keys: Emit<KeyBatch>,
    ) -> Result<Vec<Arc<InputDescriptor>>> {
        let mut descriptors = vec![Arc::clone(&self.first)];
        for chunks in self.reopen_files(1) {
            if let Some(mut chunk) = chunks?.next().transpose()? {
                chunk.read_keys(check_keys)?;
                descriptors.push(Arc::clone(chunk.descriptor()));
            }
        }
        Ok(descriptors)
    }

    /// Passes every row of the regular files that `is_selected` to `inspect`, in an extra pass.
    pub fn scan_files(
        &self,
        is_selected: impl Fn(&InputDescriptor) -> bool,
        mut inspect: impl FnMut(&RecordBatch),
    ) -> Result<()> {
        for chunks in self.reopen_files(0) {
            for chunk in chunks? {
                let chunk = chunk?;
                let Some(batch) = chunk.decoded_rows().filter(|_| is_selected(chunk.descriptor()))
                else {
                    break;
                };
                inspect(batch);
            }
        }
        Ok(())
    }

    /// The chunks of each regular file from index `start`, read with no progress or warning.
    fn reopen_files(&self, start: usize) -> impl Iterator<Item = Result<ChunkIterator>> {
        let request = Arc::new(ReadRequest {
            reporter: Reporter::new(true),
            ..ReadRequest::clone(&self.request)
        });
        let files = iter::zip(&self.request.options.files, &self.file_sizes).skip(start);
        files.filter(|(_, size)| size.is_some()).map(move |(path, _)| open_chunks(path, &request))
    }
}

impl Iterator for InputChunks {
    type Item = Result<Box<dyn Chunk>>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(chunk) = self.current_chunks.next() {
                return Some(chunk);
            }
            self.current_chunks = match open_chunks(&self.remaining_paths.next()?, &self.request) {
                Ok(chunks) => chunks,
                Err(error) => return Some(Err(error)),
            };
        }
    }
}

/// The chunks of one input, whose errors have its name.
fn open_chunks(path: &Path, request: &Arc<ReadRequest>) -> Result<ChunkIterator> {
    let name = raw_input::format_input_name(path);
    let mut chunks = catch_panic(|| read_chunks(path, request)).with_context(|| name.clone())?;
    Ok(Box::new(iter::from_fn(move || {
        catch_panic(|| chunks.next().transpose()).with_context(|| name.clone()).transpose()
    })))
}

fn read_chunks(path: &Path, request: &Arc<ReadRequest>) -> Result<ChunkIterator> {
    let raw_input = RawInput::open(path)?;
    let (options, request) = (&request.options, Arc::clone(request));
    let detected_format = Format::from_content(raw_input.prefix());
    match options.format.or(detected_format).or(Format::from_path(path)) {
        Some(Format::Parquet) => parquet::read_chunks(raw_input, request),
        Some(Format::Arrow | Format::ArrowStream) => ipc::read_chunks(raw_input, request),
        format => text::read_chunks(raw_input, format, request),
    }
}
