//! Writing a table as a stream, with no second copy of it.

use std::io::{self, Write};

use xxhash_rust::xxh3::Xxh3Default;

use super::{CHUNK_BYTES, FilterKind, SortBuffer, header::Header, metadata};
use crate::{
    Error,
    error::try_with_capacity,
    table::{TableRef, TableSettings},
};

/// The number of metadata words that are buffered on the stack between writes.
const BUFFER_WORDS: usize = 2048;

/// Everything that a file records.
#[derive(Clone, Copy)]
pub(crate) struct FileContents<'a> {
    pub kind: FilterKind,
    pub settings: &'a TableSettings,
    pub table: TableRef<'a>,
    pub sort_buffer: &'a SortBuffer,
}

impl FileContents<'_> {
    fn make_header(&self) -> Header {
        Header {
            kind: self.kind,
            geometry: self.settings.geometry,
            capacity: self.settings.capacity,
            tag_len: self.settings.tag.len(),
            metadata_len: self.table.metadata.iter().map(metadata::compute_encoded_len).sum(),
        }
    }
}

pub(crate) fn write_to(contents: FileContents, out: &mut dyn Write) -> io::Result<()> {
    let mut checksum = Xxh3Default::new();
    let mut write = |bytes: &[u8]| {
        checksum.update(bytes);
        out.write_all(bytes)
    };
    write(&contents.make_header().encode())?;
    contents.table.buckets.chunks(CHUNK_BYTES).try_for_each(&mut write)?;
    write(&contents.settings.tag)?;

    let (mut buffer, mut len) = ([[0; 8]; BUFFER_WORDS], 0);
    for segment_metadata in contents.table.metadata {
        metadata::encode_metadata(segment_metadata, contents.sort_buffer, |word| {
            buffer[len] = word.to_le_bytes();
            len = (len + 1) % BUFFER_WORDS;
            if len == 0 { write(buffer.as_flattened()) } else { Ok(()) }
        })?;
    }
    write(buffer[..len].as_flattened())?;
    out.write_all(&checksum.digest().to_le_bytes())?;
    out.flush()
}

pub(crate) fn to_bytes(contents: FileContents) -> Result<Vec<u8>, Error> {
    let len = usize::try_from(contents.make_header().file_len()).unwrap_or(usize::MAX);
    let mut bytes = try_with_capacity(len)?;
    write_to(contents, &mut bytes)?;
    Ok(bytes)
}
