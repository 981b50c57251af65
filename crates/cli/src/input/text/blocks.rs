//! A text stream, decoded to UTF-8 and split into blocks of complete rows.

use std::{
    io::{self, BufRead, BufReader, Read},
    mem,
};

use anyhow::{Result, bail, ensure};
use encoding_rs::{Encoding, UTF_8};
use encoding_rs_rw::{DecodingReader, MalformedError};

use super::dialect::{Dialect, count_lines};
use crate::memory;

/// A block and its digests fit in L2.
const BLOCK_BYTES: usize = 64 << 10;
/// Without a limit, one unclosed quote would buffer the whole input.
const MAX_ROW_BYTES: usize = 64 << 20;

pub struct TextBlock {
    pub text: Vec<u8>,
    first_line_number: u64,
    pub line_count: u64,
}

impl TextBlock {
    /// The line number of the byte at `offset`.
    pub fn get_line_number(&self, offset: usize) -> u64 {
        self.first_line_number + count_lines(&self.text[..offset])
    }
}

pub struct BlockReader {
    reader: BufReader<Box<dyn Read + Send>>,
    encoding: &'static Encoding,
    buffer: Vec<u8>,
    /// The line number of the first byte of `buffer`.
    line_number: u64,
    is_at_end: bool,
}

impl BlockReader {
    /// `prefix` is the start of `stream`. A byte-order mark there overrides `encoding`.
    pub fn new(
        mut stream: impl Read + Send + 'static,
        prefix: &[u8],
        encoding: Option<&'static Encoding>,
    ) -> io::Result<Self> {
        let (encoding, bom_len) =
            Encoding::for_bom(prefix).unwrap_or((encoding.unwrap_or(UTF_8), 0));
        stream.read_exact(&mut [0; 3][..bom_len])?;
        // UTF-8 is not validated here, so that an invalid byte outside the key is preserved.
        let decoded: Box<dyn Read + Send> = if encoding == UTF_8 {
            Box::new(stream)
        } else {
            let stream = BufReader::with_capacity(BLOCK_BYTES, stream);
            Box::new(DecodingReader::new(stream, encoding.new_decoder_without_bom_handling()))
        };
        let reader = BufReader::with_capacity(BLOCK_BYTES, decoded);
        Ok(Self { reader, encoding, buffer: Vec::new(), line_number: 1, is_at_end: false })
    }

    /// The bytes that are read but not yet in a block.
    pub fn buffer(&self) -> &[u8] {
        &self.buffer
    }

    pub fn is_at_end(&self) -> bool {
        self.is_at_end
    }

    /// The complete rows at the start of the buffer.
    pub fn peek_rows(&self, dialect: Dialect) -> &[u8] {
        let buffer = self.buffer();
        if self.is_at_end { buffer } else { &buffer[..dialect.find_last_row_end(buffer)] }
    }

    /// Appends the available bytes without waiting for a full block, so that a slow pipe streams.
    pub fn fill_buffer(&mut self) -> Result<()> {
        let len = self.buffer.len();
        ensure!(
            len <= MAX_ROW_BYTES,
            "the row at line {} is longer than the limit of {} MiB, or has a quote that never \
             closes",
            self.line_number,
            MAX_ROW_BYTES >> 20
        );
        // A long row is rescanned after each call, so the buffer doubles to keep that linear.
        let target_len = if len > BLOCK_BYTES { (2 * len).min(MAX_ROW_BYTES) } else { len };
        while !self.is_at_end && self.buffer.len() <= target_len {
            let bytes = match self.reader.fill_buf() {
                Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                Err(error) if MalformedError::wrapped_in(&error).is_some() => bail!(
                    "line {} is not valid {}; check the --encoding",
                    self.line_number + count_lines(&self.buffer),
                    self.encoding.name()
                ),
                bytes => bytes?,
            };
            let byte_count = bytes.len();
            memory::reserve(&mut self.buffer, byte_count)?;
            self.buffer.extend_from_slice(bytes);
            self.reader.consume(byte_count);
            self.is_at_end = byte_count == 0;
        }
        Ok(())
    }

    /// Removes the first `len` bytes of the buffer.
    pub fn take_block(&mut self, len: usize) -> TextBlock {
        let rest = self.buffer.split_off(len);
        let text = mem::replace(&mut self.buffer, rest);
        let (first_line_number, line_count) = (self.line_number, count_lines(&text));
        self.line_number += line_count;
        TextBlock { text, first_line_number, line_count }
    }

    pub fn read_block(&mut self, dialect: Dialect) -> Result<Option<TextBlock>> {
        loop {
            match self.peek_rows(dialect).len() {
                0 if self.is_at_end => return Ok(None),
                0 => self.fill_buffer()?,
                len => return Ok(Some(self.take_block(len))),
            }
        }
    }
}
