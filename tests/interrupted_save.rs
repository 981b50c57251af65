//! A save that is interrupted by a full disk or a signal. It has its own binary, because it forks.
#![cfg(all(target_os = "linux", feature = "fs"))]
#![allow(unsafe_code)]

use std::{fs, path::Path};

use cuckoo_simd::{CuckooFilter, Error};

/// Saves in a child process with a file size limit of `limit` bytes, and returns its wait status.
/// At the limit the kernel kills the child or, if `signal` is `SIG_IGN`, fails the write.
fn save_with_size_limit(
    filter: &CuckooFilter,
    path: &Path,
    limit: libc::rlim_t,
    signal: libc::sighandler_t,
) -> i32 {
    let mut status = 0;
    // SAFETY: no other thread holds a lock, since this is the only test; the pointers are to
    // locals; and the child leaves by `_exit`.
    unsafe {
        let child = libc::fork();
        if child == 0 {
            libc::signal(libc::SIGXFSZ, signal);
            libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 });
            libc::setrlimit(libc::RLIMIT_FSIZE, &libc::rlimit { rlim_cur: limit, rlim_max: limit });
            libc::_exit(matches!(filter.save(path), Err(Error::Io(_))).into());
        }
        assert_eq!(libc::waitpid(child, &mut status, 0), child);
    }
    status
}

#[test]
fn interrupted_save_leaves_the_old_file() {
    let directory = tempfile::tempdir().unwrap();
    let path = &directory.path().join("filter.cf");
    let mut filter = CuckooFilter::with_capacity(300_000).unwrap();
    filter.save(path).unwrap();
    let old_bytes = filter.to_bytes();
    filter.insert(&1).unwrap();
    let len = old_bytes.len() as libc::rlim_t;
    let limits = [0, 1, 128, 300_000, len - 8, len - 1];

    for limit in limits {
        let status = save_with_size_limit(&filter, path, limit, libc::SIG_IGN);
        assert!(libc::WIFEXITED(status) && libc::WEXITSTATUS(status) == 1);
        assert!(fs::read(path).unwrap() == old_bytes);
        assert_eq!(
            fs::read_dir(&directory).unwrap().count(),
            1,
            "limit={limit}: a temporary file remains"
        );
    }
    for limit in limits {
        assert!(libc::WIFSIGNALED(save_with_size_limit(&filter, path, limit, libc::SIG_DFL)));
        assert!(fs::read(path).unwrap() == old_bytes);
    }
    assert_eq!(save_with_size_limit(&filter, path, len, libc::SIG_DFL), 0);
    assert!(CuckooFilter::load(path).unwrap().contains(&1));
}
