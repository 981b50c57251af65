//! The output stream: an atomically replaced file, a device, or standard output.

use std::{
    fmt,
    io::{self, Write},
    path::Path,
};

use anyhow::{Context, Result};

use super::replace_file;

/// Standard output is a closed pipe, which ends the command with status 0.
#[derive(Debug)]
pub struct ClosedPipe;

impl fmt::Display for ClosedPipe {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("standard output is closed")
    }
}

pub fn print_stdout(text: impl AsRef<[u8]>) -> Result<()> {
    OutputStream::write_with(None, |sink| Ok(sink.write_all(text.as_ref())?))
}

/// An output whose errors contain its name.
pub struct OutputStream<'a> {
    /// `None` is standard output, which is flushed at each write.
    path: Option<&'a Path>,
    sink: &'a mut (dyn Write + Send),
    /// Each format's writer wraps I/O errors in its own way, so the failing write sets this.
    is_pipe_closed: bool,
}

impl OutputStream<'_> {
    /// Lets `body` write to `path`, or to standard output. If it fails, a file is unchanged.
    pub fn write_with<T>(
        path: Option<&Path>,
        body: impl FnOnce(&mut OutputStream) -> Result<T>,
    ) -> Result<T> {
        let write = |sink: &mut (dyn Write + Send)| {
            let mut stream = OutputStream { path, sink, is_pipe_closed: false };
            let result = body(&mut stream);
            if stream.is_pipe_closed { result.context(ClosedPipe) } else { result }
        };
        match path {
            Some(file) => replace_file(file, || describe_failure(path), |sink| write(sink)),
            None => write(&mut io::stdout()),
        }
    }
}

impl Write for OutputStream<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let result = match self.path {
            Some(_) => self.sink.write(bytes),
            None => self.sink.write_all(bytes).and_then(|()| self.flush()).map(|()| bytes.len()),
        };
        result.map_err(|error| {
            self.is_pipe_closed |= self.path.is_none() && error.kind() == io::ErrorKind::BrokenPipe;
            io::Error::new(error.kind(), format!("{}: {error}", describe_failure(self.path)))
        })
    }

    fn flush(&mut self) -> io::Result<()> {
        self.sink.flush()
    }
}

fn describe_failure(path: Option<&Path>) -> String {
    format!("cannot write {}", path.unwrap_or("standard output".as_ref()).display())
}
