//! Loading filter files, and saving them under a lock.

use std::{fs::File, mem, path::Path};

use anyhow::{Context, Result, ensure};
use cuckoo_simd::AnyFilter;
use cuckoo_simd_arrow::TypedFilter;
use same_file::Handle;

use crate::{
    lock::lock_file,
    output::{OutputStream, OutputTarget, replace_file},
    reporter::Reporter,
};

/// The first bytes of every filter file, in every format version.
pub const SIGNATURE: &[u8] = b"\x89CUCKOO\n";

pub const FROZEN_ERROR: &str =
    "the filter is frozen, so it can only be probed; `cuckoo build` writes one that can change";

pub fn load_filter(path: &Path) -> Result<TypedFilter<AnyFilter>> {
    AnyFilter::load(path).map(TypedFilter::new).with_context(|| describe_load_failure(path))
}

pub fn describe_load_failure(path: &Path) -> String {
    format!("cannot load the filter {}", path.display())
}

/// The exclusive lock for replacing a filter file. Readers need none, since a save is a rename.
pub struct FilterLock<'a> {
    target: OutputTarget<'a>,
    lock: Option<File>,
    /// The file that was at the path when the lock was taken.
    locked_file: Option<Handle>,
}

impl<'a> FilterLock<'a> {
    /// Waits for any other command that is updating the file.
    pub fn acquire(target: OutputTarget<'a>, reporter: &Reporter) -> Result<Self> {
        let Some(path) = target.path() else {
            return Ok(Self { target, lock: None, locked_file: None });
        };
        let mut has_waited = false;
        let on_wait = || {
            if !mem::replace(&mut has_waited, true) {
                reporter
                    .print_note(format_args!("waiting for another change to {}", path.display()));
            }
        };
        let lock = lock_file(path, on_wait)
            .with_context(|| format!("cannot change {}", path.display()))?;
        let locked_file = lock.as_ref().map(|_| Handle::from_path(path)).transpose()?;
        Ok(Self { target, lock, locked_file })
    }

    pub fn save_filter(self, filter: &AnyFilter) -> Result<()> {
        let Some(path) = self.target.path() else {
            return OutputStream::write_with(None, |sink| Ok(filter.write_to(sink)?));
        };
        // Another program may have written the file since the command started.
        self.target.check_accepts_filter()?;
        let describe_failure = || format!("cannot save {}", path.display());
        let has_contents = self.lock.is_some() && path.metadata().is_ok_and(|old| old.len() > 0);
        replace_file(path, describe_failure, |file| {
            ensure!(
                file.temporary_path().is_some() || !has_contents,
                "{}: a filter cannot be replaced through a file descriptor; give its path",
                describe_failure()
            );
            filter.write_to(file).with_context(describe_failure)?;
            // Other programs take no lock, and a link can be pointed at another filter.
            // The handle closes here, since Windows may refuse to rename over an open file.
            ensure!(
                self.locked_file.is_none_or(
                    |expected| Handle::from_path(path).is_ok_and(|current| current == expected)
                ),
                "{}: another program replaced it during this command",
                describe_failure()
            );
            Ok(())
        })
    }
}
