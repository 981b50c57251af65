//! The lock that serialises updates of one filter file. It never blocks a reader.
//!
//! The system releases it when its file closes, also if the process is killed.

use std::{fs::File, io, path::Path};

/// Locks the regular file at `path`, if there is one. `on_wait` is called before each wait.
#[cfg(not(windows))]
pub fn lock_file(path: &Path, mut on_wait: impl FnMut()) -> io::Result<Option<File>> {
    use std::fs::TryLockError;

    use same_file::Handle;

    while path.is_file() {
        let file = File::options().read(true).write(true).open(path)?;
        match file.try_lock() {
            Err(TryLockError::WouldBlock) => {
                on_wait();
                file.lock()?;
            }
            result => result?,
        }
        // The previous holder may have renamed a new file to `path`, which leaves this lock on
        // an unlinked file.
        if Handle::from_file(file.try_clone()?)? == Handle::from_path(path)? {
            return Ok(Some(file));
        }
    }
    Ok(None)
}

/// Locks the regular file at `path`, if there is one. `on_wait` is called before each wait.
///
/// A Windows lock on the filter itself would fail every read through another handle. So the lock
/// is an unshared handle to a file beside the filter, which is deleted when the handle closes.
#[cfg(windows)]
pub fn lock_file(path: &Path, mut on_wait: impl FnMut()) -> io::Result<Option<File>> {
    use std::{fs, os::windows::fs::OpenOptionsExt, thread, time::Duration};

    const FILE_FLAG_DELETE_ON_CLOSE: u32 = 0x0400_0000;
    const ERROR_SHARING_VIOLATION: i32 = 32;
    const ERROR_DELETE_PENDING: i32 = 303;
    const POLL_INTERVAL: Duration = Duration::from_millis(20);
    const MAX_DENIAL_COUNT: u32 = 25;

    if !path.is_file() {
        return Ok(None);
    }
    let lock_path = fs::canonicalize(path)?.with_added_extension("cuckoo-lock");
    let mut options = File::options();
    options.write(true).create(true).share_mode(0).custom_flags(FILE_FLAG_DELETE_ON_CLOSE);
    let mut denial_count = 0;
    loop {
        let error = match options.open(&lock_path) {
            Ok(file) => return Ok(Some(file)),
            Err(error) => error,
        };
        if matches!(error.raw_os_error(), Some(ERROR_SHARING_VIOLATION | ERROR_DELETE_PENDING)) {
            denial_count = 0;
            on_wait();
        } else if error.kind() == io::ErrorKind::PermissionDenied && denial_count < MAX_DENIAL_COUNT
        {
            // Access is also denied while the previous holder's file is being deleted.
            denial_count += 1;
        } else {
            return Err(error);
        }
        thread::sleep(POLL_INTERVAL);
    }
}
