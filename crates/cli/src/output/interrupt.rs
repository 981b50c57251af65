//! Writing an [`AtomicFile`] whose temporary file is deleted if a signal ends the process.
//!
//! Handlers are installed with the first temporary file. Until then, the default action applies.

use std::{
    fs, io,
    path::{Path, PathBuf},
    sync::{Mutex, MutexGuard, Once, PoisonError},
};

use anyhow::{Context, Result};
use cuckoo_simd::AtomicFile;

/// The command writes one file at a time.
static TEMPORARY_PATH: Mutex<Option<PathBuf>> = Mutex::new(None);

/// Lets `body` write a replacement for `path`, and commits it unless `body` fails or a signal has
/// arrived. `describe_failure` gives the context of an error in creating or committing the file.
pub fn replace_file<T>(
    path: &Path,
    describe_failure: impl Fn() -> String,
    body: impl FnOnce(&mut AtomicFile) -> Result<T>,
) -> Result<T> {
    let mut file = create_file(path).with_context(&describe_failure)?;
    let result = body(&mut file);
    // Ctrl-C also ends the writer of a piped input, which `body` sees as the end of the input.
    platform::exit_if_signalled();
    let result = result.and_then(|value| {
        file.commit().with_context(&describe_failure)?;
        Ok(value)
    });
    platform::exit_if_signalled();
    *lock_temporary_path() = None;
    result
}

fn create_file(path: &Path) -> io::Result<AtomicFile> {
    // Opening a named pipe can block, and a handler must not wait for that.
    if fs::metadata(path).is_ok_and(|metadata| !metadata.is_file()) {
        return AtomicFile::create(path);
    }
    static INSTALL: Once = Once::new();
    let mut install_result = Ok(());
    INSTALL.call_once(|| install_result = platform::install_handlers());
    install_result?;
    let mut temporary_path = lock_temporary_path();
    let file = AtomicFile::create(path)?;
    *temporary_path = file.temporary_path().map(Path::to_owned);
    Ok(file)
}

fn lock_temporary_path() -> MutexGuard<'static, Option<PathBuf>> {
    TEMPORARY_PATH.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Holding the returned guard until the process ends keeps any other file from being created.
fn delete_temporary_file() -> MutexGuard<'static, Option<PathBuf>> {
    let temporary_path = lock_temporary_path();
    if let Some(path) = &*temporary_path {
        // The file is already gone if it was committed.
        let _ = fs::remove_file(path);
    }
    temporary_path
}

#[cfg(unix)]
mod platform {
    use std::{
        ffi::c_int,
        fs,
        io::{self, IsTerminal},
        process,
        sync::{
            Arc, LazyLock,
            atomic::{AtomicUsize, Ordering},
        },
        thread,
    };

    use signal_hook::{
        consts::{SIGHUP, SIGINT, SIGTERM},
        flag,
        iterator::Signals,
        low_level::emulate_default_handler,
    };

    /// The signal that has arrived, or 0. The handler sets it before the signal thread wakes.
    static RECEIVED_SIGNAL: LazyLock<Arc<AtomicUsize>> = LazyLock::new(Arc::default);

    pub fn install_handlers() -> io::Result<()> {
        let mut handled_signals = vec![SIGINT, SIGTERM, SIGHUP];
        handled_signals.retain(|&signal| !is_ignored(signal));
        let mut signals = Signals::new(&handled_signals)?;
        for signal in handled_signals {
            flag::register_usize(signal, Arc::clone(&RECEIVED_SIGNAL), signal as usize)?;
        }
        thread::Builder::new().spawn(move || {
            if let Some(signal) = signals.forever().next() {
                exit_by_signal(signal);
            }
        })?;
        Ok(())
    }

    pub fn exit_if_signalled() {
        match RECEIVED_SIGNAL.load(Ordering::SeqCst) {
            0 => {}
            signal => exit_by_signal(signal as c_int),
        }
    }

    fn exit_by_signal(signal: c_int) -> ! {
        let _guard = super::delete_temporary_file();
        let _ = emulate_default_handler(signal);
        process::exit(128 + signal)
    }

    /// Whether `signal` is ignored, as under `nohup`. Installing a handler would undo that.
    fn is_ignored(signal: c_int) -> bool {
        let status = fs::read_to_string("/proc/self/status").unwrap_or_default();
        let mask = status.lines().find_map(|line| line.strip_prefix("SigIgn:"));
        match mask.and_then(|mask| u128::from_str_radix(mask.trim(), 16).ok()) {
            Some(mask) => mask >> (signal - 1) & 1 == 1,
            // Without `/proc`, infer `nohup` from a standard error that is not a terminal.
            None => signal == SIGHUP && !io::stderr().is_terminal(),
        }
    }
}

#[cfg(windows)]
mod platform {
    use std::{
        io, process,
        sync::atomic::{AtomicBool, Ordering},
    };

    const STATUS_CONTROL_C_EXIT: u32 = 0xC000_013A;

    static IS_INTERRUPTED: AtomicBool = AtomicBool::new(false);

    pub fn install_handlers() -> io::Result<()> {
        let handler = || {
            IS_INTERRUPTED.store(true, Ordering::SeqCst);
            exit_if_signalled();
        };
        ctrlc::set_handler(handler).map_err(io::Error::other)
    }

    pub fn exit_if_signalled() {
        if IS_INTERRUPTED.load(Ordering::SeqCst) {
            let _guard = super::delete_temporary_file();
            process::exit(STATUS_CONTROL_C_EXIT.cast_signed());
        }
    }
}
