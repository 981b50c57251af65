//! One or more concatenated Arrow IPC streams, read to the end of the input.

use std::{
    io::{self, BufRead, BufReader, Read},
    mem,
};

use anyhow::{Context, Result, ensure};
use arrow_array::RecordBatch;
use arrow_ipc::{reader::StreamReader, root_as_message};
use arrow_schema::SchemaRef;

use crate::reporter::Reporter;

/// `StreamReader` stops in the same way at an end marker and at the end of its input, and ignores
/// what follows a marker. This reader distinguishes those cases.
pub struct MultiStreamReader {
    reader: StreamReader<TrackedInput>,
    /// The first stream's schema, before projection.
    schema: SchemaRef,
    projection: Option<Vec<usize>>,
    /// The name of the input if it is a regular file, which may omit the end marker.
    file_name: Option<String>,
    reporter: Reporter,
}

impl MultiStreamReader {
    /// `schema` is the result of [`TrackedInput::peek_schema`].
    pub fn new(
        input: TrackedInput,
        schema: SchemaRef,
        projection: Option<Vec<usize>>,
        file_name: Option<String>,
        reporter: Reporter,
    ) -> Result<Self> {
        let reader = StreamReader::try_new(input, projection.clone())?;
        Ok(Self { reader, schema, projection, file_name, reporter })
    }

    /// Returns `None` at the end of the input, after which it must not be called.
    pub fn read_batch(&mut self) -> Result<Option<RecordBatch>> {
        const NO_MARKER: &str = "the Arrow stream has no end marker, so it may be incomplete";
        loop {
            if self.reader.get_mut().is_at_end()? {
                // The format lets a writer omit the marker, but a pipe also ends this way when
                // its writer fails.
                let name = self.file_name.as_ref().with_context(|| {
                    format!("{NO_MARKER}; if its writer omits the marker, save it to a file first")
                })?;
                self.reporter.add_warning(0, format!("{name}: {NO_MARKER}"));
                return Ok(None);
            }
            let batch = self.reader.next().transpose();
            let input = self.reader.get_mut();
            ensure!(
                !input.has_read_past_end,
                "the Arrow stream is truncated at byte {}",
                input.offset
            );
            if let Some(batch) = batch? {
                return Ok(Some(batch));
            }
            if input.is_at_end()? {
                return Ok(None);
            }
            self.open_next_stream()?;
        }
    }

    fn open_next_stream(&mut self) -> Result<()> {
        let mut input = mem::replace(self.reader.get_mut(), TrackedInput::new(io::empty()));
        let offset = input.offset;
        let schema = input.peek_schema().with_context(|| {
            format!("the data after the end marker, at byte {offset}, is not an Arrow stream")
        })?;
        ensure!(
            schema.fields() == self.schema.fields(),
            "the Arrow stream at byte {offset} has the columns {:?}, but the first has {:?}",
            schema.fields(),
            self.schema.fields()
        );
        self.reader = StreamReader::try_new(input, self.projection.clone())?;
        Ok(())
    }
}

/// A stream that records its offset and whether it has ended.
pub struct TrackedInput {
    /// Bytes that were peeked, to be read again before `stream`.
    peeked: io::Cursor<Vec<u8>>,
    stream: BufReader<Box<dyn Read + Send>>,
    /// The bytes read so far, during [`peek_schema`](Self::peek_schema).
    recorded: Option<Vec<u8>>,
    offset: u64,
    /// Whether a read has asked for bytes past the end of the input.
    has_read_past_end: bool,
}

impl TrackedInput {
    pub fn new(stream: impl Read + Send + 'static) -> Self {
        let (peeked, stream) = (io::Cursor::default(), BufReader::new(Box::new(stream) as _));
        Self { peeked, stream, recorded: None, offset: 0, has_read_past_end: false }
    }

    fn is_at_end(&mut self) -> io::Result<bool> {
        Ok(self.peeked.fill_buf()?.is_empty() && self.stream.fill_buf()?.is_empty())
    }

    /// Decodes the next message as a schema without consuming it. A projection is chosen from the
    /// schema, but must be given to `StreamReader` before that reads it.
    pub fn peek_schema(&mut self) -> Result<SchemaRef> {
        self.recorded = Some(Vec::new());
        let schema = StreamReader::try_new(&mut *self, None).map(|reader| reader.schema());
        let bytes = self.recorded.take().unwrap_or_default();
        self.offset -= bytes.len() as u64;
        // Unlike the file reader, `StreamReader` reads big-endian values as little-endian.
        let message = bytes.strip_prefix(&[0xFF; 4]).unwrap_or(&bytes).get(4..);
        let header = message.and_then(|bytes| root_as_message(bytes).ok()?.header_as_schema());
        ensure!(
            header.is_none_or(|header| header.endianness().equals_to_target_endianness()),
            "the Arrow stream is big-endian; rewrite it with PyArrow first"
        );
        self.peeked = io::Cursor::new(bytes);
        Ok(schema?)
    }
}

impl Read for TrackedInput {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let len = (&mut self.peeked).chain(&mut self.stream).read(buffer)?;
        if let Some(recorded) = &mut self.recorded {
            recorded.try_reserve(len)?;
            recorded.extend_from_slice(&buffer[..len]);
        }
        self.offset += len as u64;
        self.has_read_past_end |= len == 0 && !buffer.is_empty();
        Ok(len)
    }
}
