//! `AtomicFile`, apart from the filters that it saves.

use std::{fs, io::Write};

use cuckoo_simd::AtomicFile;

#[test]
fn only_a_commit_replaces_the_file_and_no_temporary_file_remains() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("rows");
    fs::write(&path, "old").unwrap();
    for (commits, expected) in [(false, "old"), (true, "new")] {
        let mut file = AtomicFile::create(&path).unwrap();
        file.write_all(b"new").unwrap();
        assert_eq!(fs::read(file.temporary_path().unwrap()).unwrap(), b"new");
        if commits {
            file.commit().unwrap()
        } else {
            drop(file)
        }
        assert_eq!(fs::read_to_string(&path).unwrap(), expected);
        assert_eq!(fs::read_dir(&directory).unwrap().count(), 1);
    }
}

#[test]
#[cfg(unix)]
fn file_descriptor_is_appended_to() {
    use std::os::fd::AsRawFd;

    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("log");
    fs::write(&path, "old").unwrap();
    let log = fs::File::options().append(true).open(&path).unwrap();
    let mut file = AtomicFile::create(format!("/dev/fd/{}", log.as_raw_fd())).unwrap();
    assert_eq!(file.temporary_path(), None);
    file.write_all(b"new").unwrap();
    file.commit().unwrap();
    assert_eq!(fs::read(&path).unwrap(), b"oldnew");
}
