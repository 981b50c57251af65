//! The bytes of one input: a file, a pipe or standard input.

use std::{
    fs::{self, File},
    io::{self, BufReader, Cursor, Read, Seek, SeekFrom},
    path::Path,
    sync::Arc,
};

use anyhow::{Context, Result, ensure};
use bytes::Bytes;
use parquet::file::reader::{ChunkReader, Length};

use crate::memory;

/// The length of the longest format signature.
const MAX_PREFIX_LEN: usize = 16;

pub fn format_input_name(path: &Path) -> String {
    if path == "-" { "standard input".into() } else { path.display().to_string() }
}

/// The size of a regular file, or `None` for a stream.
pub fn get_file_size(path: &Path) -> Result<Option<u64>> {
    if path == "-" {
        return Ok(None);
    }
    let name = path.display();
    let metadata = fs::metadata(path).with_context(|| format!("cannot read {name}"))?;
    ensure!(!metadata.is_dir(), "{name} is a directory; name its files, as in {name}/*");
    Ok(metadata.is_file().then_some(metadata.len()))
}

pub struct RawInput {
    pub name: String,
    prefix: Vec<u8>,
    /// `None` is standard input.
    file: Option<File>,
}

impl RawInput {
    pub fn open(path: &Path) -> Result<Self> {
        let file = (path != "-").then(|| File::open(path)).transpose()?;
        let mut prefix = Vec::new();
        // Reading single bytes avoids blocking after a short first line from a slow pipe.
        while prefix.len() < MAX_PREFIX_LEN && prefix.last() != Some(&b'\n') {
            let byte_count = match &file {
                Some(file) => file.take(1).read_to_end(&mut prefix)?,
                None => io::stdin().take(1).read_to_end(&mut prefix)?,
            };
            if byte_count == 0 {
                break;
            }
        }
        Ok(Self { name: format_input_name(path), prefix, file })
    }

    /// The leading bytes, which identify the format.
    pub fn prefix(&self) -> &[u8] {
        &self.prefix
    }

    /// Whether the input is a regular file, also if that was redirected to standard input.
    pub fn is_regular_file(&self) -> bool {
        match &self.file {
            Some(file) => is_regular(file),
            None => same_file::Handle::stdin().is_ok_and(|stdin| is_regular(stdin.as_file())),
        }
    }

    pub fn into_stream(self) -> Box<dyn Read + Send> {
        let prefix = Cursor::new(self.prefix);
        match self.file {
            Some(file) => Box::new(prefix.chain(file)),
            None => Box::new(prefix.chain(io::stdin())),
        }
    }

    /// For the formats that have a footer. A pipe is first copied to a temporary file.
    pub fn into_seekable(mut self) -> Result<SharedFile> {
        let file = match self.file.take_if(|file| is_regular(file)) {
            Some(file) => file,
            None => {
                let mut temporary_file =
                    tempfile::tempfile().context("cannot create a temporary file")?;
                io::copy(&mut self.into_stream(), &mut temporary_file)
                    .context("cannot copy it to a temporary file")?;
                temporary_file
            }
        };
        Ok(SharedFile { len: file.metadata()?.len(), file: Arc::new(file), position: 0 })
    }
}

fn is_regular(file: &File) -> bool {
    file.metadata().is_ok_and(|metadata| metadata.is_file())
}

/// A file whose clones each have their own position. Clones of a [`File`] share one, so threads
/// would race on it.
#[derive(Clone)]
pub struct SharedFile {
    file: Arc<File>,
    len: u64,
    position: u64,
}

impl SharedFile {
    fn make_truncation_error(&self) -> io::Error {
        let message = format!("the file is truncated or corrupt: it has {} bytes", self.len);
        io::Error::new(io::ErrorKind::UnexpectedEof, message)
    }
}

impl Read for SharedFile {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        #[cfg(unix)]
        let len = std::os::unix::fs::FileExt::read_at(&*self.file, buffer, self.position)?;
        #[cfg(windows)]
        let len = std::os::windows::fs::FileExt::seek_read(&*self.file, buffer, self.position)?;
        self.position += len as u64;
        Ok(len)
    }
}

impl Seek for SharedFile {
    fn seek(&mut self, target: SeekFrom) -> io::Result<u64> {
        let position = match target {
            SeekFrom::Start(position) => Some(position),
            SeekFrom::Current(offset) => self.position.checked_add_signed(offset),
            SeekFrom::End(offset) => self.len.checked_add_signed(offset),
        };
        self.position = position.ok_or_else(|| self.make_truncation_error())?;
        Ok(self.position)
    }
}

impl Length for SharedFile {
    fn len(&self) -> u64 {
        self.len
    }
}

impl ChunkReader for SharedFile {
    type T = BufReader<Self>;

    fn get_read(&self, position: u64) -> parquet::errors::Result<Self::T> {
        // Parquet reads only page headers this way, and they are short.
        Ok(BufReader::with_capacity(1024, Self { position, ..self.clone() }))
    }

    fn get_bytes(&self, position: u64, length: usize) -> parquet::errors::Result<Bytes> {
        // A corrupt file may claim any length, so it is checked before the allocation.
        if length as u64 > self.len.saturating_sub(position) {
            return Err(self.make_truncation_error().into());
        }
        let mut bytes = memory::allocate_zeroed(length)?;
        Self { position, ..self.clone() }.read_exact(&mut bytes)?;
        Ok(bytes.into())
    }
}
