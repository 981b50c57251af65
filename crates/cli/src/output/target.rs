//! The `--output` target, and checks that writing to it destroys no data.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use anyhow::{Context, Result, ensure};
use same_file::Handle;

use crate::filter_file::SIGNATURE;

const STANDARD_OUTPUT_NAMES: [&str; 4] = ["-", "/dev/stdout", "/dev/fd/1", "/proc/self/fd/1"];

#[derive(Clone, Copy)]
pub enum OutputTarget<'a> {
    Stdout,
    Path(&'a Path),
}

impl<'a> OutputTarget<'a> {
    pub fn new(path: &'a Path) -> Self {
        // Opening standard output again would lose its file offset, and fails for a socket.
        let is_stdout = STANDARD_OUTPUT_NAMES.iter().any(|name| path == Path::new(name));
        if is_stdout { Self::Stdout } else { Self::Path(path) }
    }

    pub fn path(self) -> Option<&'a Path> {
        match self {
            Self::Stdout => None,
            Self::Path(path) => Some(path),
        }
    }

    /// Rejects a target that is the same regular file as one of `inputs`, where `-` is standard
    /// input.
    pub fn check_distinct_from(self, inputs: &[impl AsRef<Path>]) -> Result<()> {
        let Some(output) = open_regular_file(self.path(), Handle::stdout) else { return Ok(()) };
        for input in inputs.iter().map(AsRef::as_ref) {
            let path = Some(input).filter(|&input| input != "-");
            ensure!(
                open_regular_file(path, Handle::stdin).is_none_or(|input| input != output),
                "{} is also an input ({}); write to another file",
                self.path().unwrap_or("standard output".as_ref()).display(),
                path.unwrap_or("standard input".as_ref()).display(),
            );
        }
        Ok(())
    }

    /// Rejects an existing file unless it is empty or a filter, which may be corrupt.
    pub fn check_accepts_filter(self) -> Result<()> {
        let Some(path) = self.path() else { return Ok(()) };
        let prefix =
            read_prefix(path).with_context(|| format!("cannot read {}", path.display()))?;
        ensure!(
            SIGNATURE.starts_with(&prefix),
            "{} exists and is not a filter; choose another --output, or delete it first",
            path.display()
        );
        Ok(())
    }

    /// Rejects an existing filter file.
    pub fn check_accepts_rows(self) -> Result<()> {
        let Some(path) = self.path() else { return Ok(()) };
        ensure!(
            !read_prefix(path).is_ok_and(|prefix| prefix == SIGNATURE),
            "{} is a filter, and a probe writes rows; choose another --output",
            path.display()
        );
        Ok(())
    }
}

/// Opens `path`, or a standard stream for `None`, if that is a regular file.
fn open_regular_file(
    path: Option<&Path>,
    open_stream: fn() -> io::Result<Handle>,
) -> Option<Handle> {
    match path {
        // Opening a named pipe can block, or end its stream.
        Some(path) => path.is_file().then(|| Handle::from_path(path).ok()).flatten(),
        None => open_stream()
            .ok()
            .filter(|stream| stream.as_file().metadata().is_ok_and(|metadata| metadata.is_file())),
    }
}

/// As many leading bytes as a filter's signature has, or none if `path` is not a regular file.
fn read_prefix(path: &Path) -> io::Result<Vec<u8>> {
    let mut prefix = Vec::new();
    if path.is_file() {
        File::open(path)?.take(SIGNATURE.len() as u64).read_to_end(&mut prefix)?;
    }
    Ok(prefix)
}
