//! Atomic replacement of a file.

use std::{
    fs::{self, File, Metadata},
    io::{self, Write},
    path::{Path, PathBuf},
};

use tempfile::TempPath;

/// The maximum number of symbolic links to resolve, as in Linux.
const MAX_LINKS: usize = 40;

/// A writer whose output replaces a file completely or not at all. Every `save` uses one.
///
/// It writes a temporary file beside the target, which [`commit`](Self::commit) syncs and renames.
/// Dropping it uncommitted deletes that file. It writes through a symbolic link, even a dangling
/// one, and keeps an old file's permissions, and its owner and group where the process may.
///
/// A pipe or a device is written directly, and a path that names a file descriptor, such as
/// `/dev/stdout`, is appended to. Those writes are not atomic.
///
/// ```
/// use std::io::Write;
///
/// # let directory = tempfile::tempdir()?;
/// # let path = directory.path().join("rows.csv");
/// let mut file = cuckoo_simd::AtomicFile::create(&path)?;
/// file.write_all(b"id\n7\n")?;
/// assert!(!path.exists());
/// file.commit()?;
/// assert_eq!(std::fs::read(&path)?, b"id\n7\n");
/// # Ok::<(), std::io::Error>(())
/// ```
#[derive(Debug)]
#[must_use = "the target is replaced only by `commit`"]
pub struct AtomicFile {
    file: File,
    /// `None` if `file` is the target itself.
    rename: Option<PendingRename>,
}

#[derive(Debug)]
struct PendingRename {
    temporary_path: TempPath,
    target_path: PathBuf,
}

impl AtomicFile {
    /// Starts a replacement for the file at `path`, which need not exist.
    ///
    /// # Errors
    /// If `path` is a directory or a loop of links, or no file can be created beside it.
    pub fn create(path: impl AsRef<Path>) -> io::Result<Self> {
        let path = path.as_ref();
        let old_metadata = match fs::metadata(path) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => None,
            // Windows has no metadata for some devices.
            Err(_) if cfg!(windows) => None,
            old_metadata => Some(old_metadata?),
        };
        if old_metadata.as_ref().is_some_and(|old_metadata| !old_metadata.is_file()) {
            // A pipe or a device has no old contents to keep, and a rename would destroy it.
            return Ok(Self { file: File::create(path)?, rename: None });
        }
        let Some(target_path) = resolve_symlinks(path)? else {
            // The process that opened the descriptor has already chosen whether to truncate it.
            return Ok(Self { file: File::options().append(true).open(path)?, rename: None });
        };
        let (file, temporary_path) = tempfile::Builder::new()
            .prefix(".cuckoo-")
            .suffix(".tmp")
            .make_in(get_directory(&target_path), |path| {
                let mut options = File::options();
                // The new file must never have wider permissions than the old one.
                #[cfg(unix)]
                if old_metadata.is_some() {
                    std::os::unix::fs::OpenOptionsExt::mode(&mut options, 0o600);
                }
                options.write(true).create_new(true).open(path)
            })?
            .into_parts();
        if let Some(old_metadata) = old_metadata {
            copy_access_rights(&old_metadata, &file)?;
        }
        Ok(Self { file, rename: Some(PendingRename { temporary_path, target_path }) })
    }

    /// The temporary file, or `None` if the target is written directly.
    ///
    /// This crate installs no signal handlers. A program that handles signals can delete this file
    /// before it exits.
    pub fn temporary_path(&self) -> Option<&Path> {
        self.rename.as_ref().map(|rename| &*rename.temporary_path)
    }

    /// Syncs the written bytes to the disk, and then replaces the target with them.
    ///
    /// # Errors
    /// If the sync or the rename fails. The target is then the old file.
    pub fn commit(self) -> io::Result<()> {
        let Some(PendingRename { mut temporary_path, target_path }) = self.rename else {
            return Ok(());
        };
        self.file.sync_all()?;
        drop(self.file);
        // Unlike `TempPath::persist`, this replaces a file that a reader has open on Windows.
        fs::rename(&temporary_path, &target_path)?;
        temporary_path.disable_cleanup(true);
        // The target is already replaced, so an error would make the caller repeat its change. Not
        // every directory can be opened or synced, and a crash then leaves the old file at worst.
        if cfg!(unix) {
            let _ = File::open(get_directory(&target_path)).and_then(|parent| parent.sync_all());
        }
        Ok(())
    }
}

impl Write for AtomicFile {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.file.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        self.file.flush()
    }
}

fn copy_access_rights(old_metadata: &Metadata, new_file: &File) -> io::Result<()> {
    // Only a privileged process may change a file's owner. Any other keeps the group if it can.
    #[cfg(unix)]
    {
        use std::os::unix::fs::{MetadataExt, fchown};
        let _ = fchown(new_file, Some(old_metadata.uid()), Some(old_metadata.gid()))
            .or_else(|_| fchown(new_file, None, Some(old_metadata.gid())));
    }
    new_file.set_permissions(old_metadata.permissions())
}

fn get_directory(path: &Path) -> &Path {
    path.parent().unwrap_or(path)
}

/// The absolute path that a write to `path` would reach, whether or not a file is there yet, or
/// `None` if it leads to a file descriptor.
fn resolve_symlinks(original_path: &Path) -> io::Result<Option<PathBuf>> {
    let mut path = std::path::absolute(original_path)?;
    for _ in 0..MAX_LINKS {
        if is_descriptor(&path) {
            return Ok(None);
        }
        let Ok(target) = fs::read_link(&path) else { return Ok(Some(path)) };
        path.pop();
        path.push(target);
    }
    Err(io::Error::other(format!(
        "too many levels of symbolic links: path={}, limit={MAX_LINKS}",
        original_path.display()
    )))
}

fn is_descriptor(path: &Path) -> bool {
    cfg!(unix)
        && fs::canonicalize(get_directory(path)).is_ok_and(|directory| {
            directory == Path::new("/dev/fd")
                || directory.starts_with("/proc") && directory.ends_with("fd")
        })
}
