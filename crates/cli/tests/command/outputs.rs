//! Which files a command may replace, and what a replacement keeps.

use std::{fs::File, io::Write};

use crate::harness::{CommandOutput, TestDir, join_lines};

fn create_files() -> TestDir {
    let dir = TestDir::new();
    dir.write("a.csv", "id\na\n");
    dir.write("b.csv", "id\nb\n");
    dir.run("build a.csv --key id -o f.cf").expect_text();
    dir
}

fn run_appending(dir: &TestDir, args: &str, name: &str) -> CommandOutput {
    let stdout = File::options().append(true).open(dir.path(name)).unwrap();
    CommandOutput(dir.make_command(args).stdout(stdout).output().unwrap())
}

#[test]
fn a_filter_never_replaces_a_file_of_another_kind() {
    let dir = create_files();
    // The last two inputs do not exist, so the error comes before any input is read.
    for args in [
        "build --key id -o a.csv b.csv",
        "merge f.cf f.cf -o a.csv",
        "build missing -o a.csv",
        "merge missing -o a.csv",
    ] {
        dir.run(args).expect_error(&["a.csv exists and is not a filter"]);
        assert_eq!(dir.read("a.csv"), b"id\na\n");
    }
}

#[test]
fn an_empty_file_or_a_corrupt_filter_is_rebuilt() {
    let dir = create_files();
    let filter = dir.read("f.cf");
    for len in [0, 3, 8, 200] {
        dir.write("f.cf", &filter[..len]);
        dir.run("build a.csv --key id -o f.cf").expect_text();
        assert!(dir.read("f.cf") == filter);
    }
}

#[test]
fn rows_never_replace_a_filter() {
    let dir = create_files();
    dir.write("g.cf", dir.read("f.cf"));
    dir.run("probe f.cf a.csv --key id -o g.cf").expect_error(&["g.cf is a filter"]);
    assert!(dir.read("g.cf") == dir.read("f.cf"));
}

#[test]
fn a_redirected_input_is_never_the_output() {
    let dir = create_files();
    let filter = dir.read("f.cf");
    for args in ["build --key id -o a.csv", "probe f.cf --key id -o a.csv"] {
        let stdin = File::open(dir.path("a.csv")).unwrap();
        CommandOutput(dir.make_command(args).stdin(stdin).output().unwrap())
            .expect_error(&["is also an input"]);
    }
    for (args, name) in [
        ("probe f.cf a.csv --key id", "a.csv"),
        ("probe f.cf a.csv --key id --count", "a.csv"),
        ("probe f.cf a.csv --key id", "f.cf"),
        ("build a.csv --key id -o -", "a.csv"),
        ("merge f.cf -o -", "f.cf"),
        ("info f.cf", "f.cf"),
    ] {
        run_appending(&dir, args, name).expect_error(&["standard output is also an input", name]);
    }
    assert!(dir.read("a.csv") == b"id\na\n" && dir.read("f.cf") == filter);
}

#[test]
#[cfg(unix)]
fn standard_output_by_name_is_appended_to() {
    let dir = create_files();
    std::os::unix::fs::symlink("/dev/stdout", dir.path("link")).unwrap();
    for name in ["/dev/stdout", "/dev/fd/1", "link"] {
        dir.write("log", "old\n");
        run_appending(&dir, &format!("probe f.cf a.csv --key id -o {name}"), "log").expect_text();
        assert_eq!(dir.read("log"), b"old\nid\na\n", "{name}");
    }
    dir.write("log", "old\n");
    run_appending(&dir, "build a.csv --key id -o /dev/stdout", "log").expect_text();
    assert!(dir.read("log") == [b"old\n".to_vec(), dir.read("f.cf")].concat());
}

#[test]
#[cfg(target_os = "linux")]
fn a_filter_is_not_changed_through_a_file_descriptor() {
    let dir = create_files();
    let (before, stdin) = (dir.read("f.cf"), File::open(dir.path("f.cf")).unwrap());
    let output = dir.make_command("add /dev/stdin b.csv --key id").stdin(stdin).output();
    CommandOutput(output.unwrap()).expect_error(&["file descriptor"]);
    assert!(dir.read("f.cf") == before);
}

#[test]
#[cfg(unix)]
fn probe_output_keeps_links_owner_and_permissions() {
    use std::{
        fs::{self, Permissions},
        os::unix::fs::{MetadataExt, PermissionsExt, chown, symlink},
    };

    let dir = create_files();
    let (link, target) = (dir.path("link.csv"), dir.path("target.csv"));
    symlink("target.csv", &link).unwrap();
    dir.run("probe f.cf a.csv --key id -o link.csv").expect_text();
    assert!(link.is_symlink() && dir.read("target.csv") == b"id\na\n");

    fs::set_permissions(&target, Permissions::from_mode(0o640)).unwrap();
    if target.metadata().unwrap().uid() == 0 {
        chown(&target, Some(1234), Some(5678)).unwrap();
    }
    let get_owner_and_mode =
        || target.metadata().map(|file| (file.uid(), file.gid(), file.mode())).unwrap();
    let expected = get_owner_and_mode();
    dir.run("probe f.cf b.csv --key id -o link.csv").expect_text();
    assert_eq!((dir.read("target.csv"), get_owner_and_mode()), (b"id\n".to_vec(), expected));
}

#[test]
fn a_locked_filter_is_probed_and_a_second_update_waits() {
    let dir = create_files();
    let mut first = dir.make_command("add f.cf").spawn().unwrap();
    // This exceeds a pipe's buffer, so the write returns only once `first` has the lock.
    let text = join_lines(0..10) + &"\n".repeat(1 << 20);
    first.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    assert_eq!(dir.count_matches("f.cf", ["a", "0"]), 1);

    let mut second = dir.make_command("add f.cf b.csv --key id").spawn().unwrap();
    let mut message = [0; 7];
    std::io::Read::read_exact(second.stderr.as_mut().unwrap(), &mut message).unwrap();
    assert_eq!(&message, b"waiting");
    for child in [first, second] {
        CommandOutput(child.wait_with_output().unwrap()).expect_text();
    }
    assert_eq!(dir.count_matches("f.cf", ["a", "0", "b"]), 3);
    assert_eq!(dir.list_files(), ["a.csv", "b.csv", "f.cf"]);
}

#[cfg(unix)]
#[test]
fn an_update_replaces_only_the_file_that_it_loaded() {
    use std::{io::Write, os::unix::fs::symlink};

    let dir = TestDir::new();
    dir.run_with_input("a\n", "build -o first.cf").expect_text();
    dir.run_with_input("b\n", "build -o second.cf").expect_text();
    symlink("first.cf", dir.path("current.cf")).unwrap();
    let mut child = dir.make_command("add current.cf").spawn().unwrap();
    // This exceeds a pipe's buffer, so the command has loaded the filter when it returns.
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all("c\n".repeat(1 << 20).as_bytes()).unwrap();
    std::fs::remove_file(dir.path("current.cf")).unwrap();
    symlink("second.cf", dir.path("current.cf")).unwrap();
    drop(stdin);
    crate::harness::CommandOutput(child.wait_with_output().unwrap())
        .expect_error(&["another program replaced it"]);
    assert_eq!(dir.count_matches("second.cf", ["a", "b"]), 1);

    dir.write("keys.txt", "d\n");
    dir.run_with_input(dir.read("first.cf"), "add /dev/stdin keys.txt")
        .expect_error(&["not a regular file"]);
    dir.run("build keys.txt -o keys.txt/.").expect_error(&["cannot save"]);
    assert_eq!(dir.read("keys.txt"), b"d\n");
}
