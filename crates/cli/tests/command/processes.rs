//! Signals, locks, pipes, terminals and memory.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    process::{Child, Command},
    thread,
};

use crate::harness::{CommandOutput, TestDir, join_lines};

/// Starts an update and writes more than a pipe's buffer, so that it holds the lock on return.
fn start_update(dir: &TestDir, args: &str, keys: std::ops::Range<u32>) -> Child {
    let mut child = dir.make_command(args).spawn().unwrap();
    let text = join_lines(keys) + &"\n".repeat(1 << 20);
    child.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    child
}

fn wait_for_output(child: Child) -> CommandOutput {
    CommandOutput(child.wait_with_output().unwrap())
}

fn read_first_line(stream: impl Read) -> String {
    BufReader::new(stream).lines().next().unwrap().unwrap()
}

/// Runs a shell script in which `$CUCKOO` is the command.
fn run_shell(dir: &TestDir, script: &str) -> CommandOutput {
    let mut shell = Command::new("bash");
    shell.args(["-c", script]).env("CUCKOO", env!("CARGO_BIN_EXE_cuckoo")).env("TERM", "xterm");
    CommandOutput(shell.current_dir(dir.path("")).output().unwrap())
}

#[test]
fn an_update_killed_while_reading_keeps_the_file_and_releases_the_lock() {
    let dir = TestDir::new();
    dir.run_with_input(join_lines(0..400_000), "build -o f.cf").expect_text();
    let before = dir.read("f.cf");
    for args in ["add f.cf", "remove f.cf"] {
        let mut child = start_update(&dir, args, 0..400_000);
        child.kill().unwrap();
        assert_eq!(child.wait().unwrap().code(), None);
        assert!(dir.read("f.cf") == before);
    }
    dir.run_with_input("new\n", "add f.cf").expect_text();
}

#[test]
fn an_update_killed_or_failing_while_saving_keeps_the_file() {
    let dir = TestDir::new();
    dir.run_with_input(join_lines(0..100_000), "build -o f.cf").expect_text();
    let before = dir.read("f.cf");
    for command in ["add", "remove"] {
        // A write past the size limit kills the process, or fails if the signal is ignored.
        let script = format!("ulimit -c 0 -f 64; exec $CUCKOO {command} f.cf <<< 7");
        assert_eq!(run_shell(&dir, &script).0.status.code(), None);
        run_shell(&dir, &format!("trap '' XFSZ; {script}")).expect_error(&["cannot save f.cf"]);
        assert!(dir.read("f.cf") == before);
    }
}

#[test]
fn a_blocked_update_locks_the_replacement_file() {
    let dir = TestDir::new();
    dir.run("build -o f.cf").expect_text();
    dir.write("third", join_lines(200..300));
    let first = start_update(&dir, "add f.cf", 0..100);
    let mut second = dir.make_command("add f.cf").spawn().unwrap();
    assert!(read_first_line(second.stderr.as_mut().unwrap()).starts_with("waiting"));
    wait_for_output(first).expect_text();

    let text = join_lines(100..200) + &"\n".repeat(1 << 20);
    second.stdin.as_mut().unwrap().write_all(text.as_bytes()).unwrap();
    // If the second still held only the old file's lock, the third would not wait for it.
    let mut third = dir.make_command("add f.cf third").spawn().unwrap();
    assert!(read_first_line(third.stderr.as_mut().unwrap()).starts_with("waiting"));
    assert_eq!(dir.count_matches("f.cf", 0..300), 100, "a probe does not wait");
    wait_for_output(second).expect_text();
    wait_for_output(third).expect_text();
    assert_eq!(dir.count_matches("f.cf", 0..300), 300);
}

#[test]
fn concurrent_updates_are_all_applied() {
    let dir = &TestDir::new();
    dir.run_with_input(join_lines(0..800), "build -o f.cf").expect_text();
    std::os::unix::fs::symlink("f.cf", dir.path("link.cf")).unwrap();
    thread::scope(|scope| {
        for part in 0..8 {
            let keys = move |from: usize| join_lines(from + part * 100..from + part * 100 + 100);
            scope.spawn(move || dir.run_with_input(keys(1000), "add f.cf").expect_text());
            scope.spawn(move || dir.run_with_input(keys(0), "remove link.cf").expect_text());
        }
    });
    assert_eq!(dir.count_matches("f.cf", 1000..1800), 800);
    assert_eq!(dir.read_info("f.cf")["keys"], 800);
}

#[test]
fn a_closed_pipe_exits_successfully_with_no_message() {
    let dir = TestDir::new();
    dir.write("keys", join_lines(0..100_000));
    dir.run("build keys -o f.cf").expect_text();
    let probes = ["", "--count", "--to csv", "--to parquet", "--to arrow", "--to arrow-stream"];
    let probes = probes.map(|flags| format!("probe f.cf keys {flags}"));
    for args in probes.iter().map(String::as_str).chain(["info f.cf", "build keys -o -"]) {
        let (_, closed) = std::io::pipe().unwrap();
        let run = CommandOutput(dir.make_command(args).stdout(closed).output().unwrap());
        assert_eq!((run.expect_text(), run.stderr()), Default::default(), "{args}");
    }
    let endless = run_shell(&dir, "yes 7 | $CUCKOO probe f.cf | head -1");
    assert_eq!((endless.expect_text().as_str(), endless.stderr().as_str()), ("7\n", ""));
}

#[test]
fn a_full_disk_is_an_error() {
    let dir = TestDir::new();
    dir.run_with_input("a\n", "build -o f.cf").expect_text();
    for flags in ["", "--count", "--to parquet", "--to arrow"] {
        let script = format!("$CUCKOO probe f.cf {flags} <<< a > /dev/full");
        run_shell(&dir, &script).expect_error(&["cannot write standard output"]);
    }
}

#[test]
fn rows_are_written_before_the_input_ends() {
    let dir = TestDir::new();
    dir.run_with_input("key\n", "build -o f.cf").expect_text();
    let mut child = dir.make_command("probe f.cf").spawn().unwrap();
    child.stdin.as_mut().unwrap().write_all(b"key\n").unwrap();
    assert_eq!(read_first_line(child.stdout.as_mut().unwrap()), "key");
    wait_for_output(child).expect_text();
}

#[test]
fn memory_does_not_grow_with_the_input() {
    let dir = TestDir::new();
    let megabyte_of_lines = format!("{:0999}\n", 7).repeat(1000);
    dir.run_with_input(&megabyte_of_lines, "build -o f.cf").expect_text();
    let mut child = dir.make_command("probe f.cf -j 2 -o /dev/null").spawn().unwrap();
    (0..100).for_each(|_| {
        child.stdin.as_mut().unwrap().write_all(megabyte_of_lines.as_bytes()).unwrap()
    });
    let status = fs::read_to_string(format!("/proc/{}/status", child.id())).unwrap();
    let peak = status.split_whitespace().skip_while(|&word| word != "VmHWM:").nth(1).unwrap();
    assert!(peak.parse::<u32>().unwrap() < 50_000, "{peak} kB");
    assert!(wait_for_output(child).stderr().starts_with("100,000 of 100,000 rows"));
}

#[test]
fn a_terminal_gets_a_progress_bar_and_no_binary_output() {
    let dir = TestDir::new();
    dir.write("keys", join_lines(0..100_000));
    let on_terminal = |args| run_shell(&dir, &format!("script -qec '$CUCKOO {args}' /dev/null"));
    assert!(on_terminal("build keys -o f.cf").expect_text().contains("% "));
    assert_eq!(on_terminal("build keys -o f.cf --quiet").expect_text(), "");
    let rejected = on_terminal("probe f.cf keys --to parquet").0;
    assert!(String::from_utf8_lossy(&rejected.stdout).contains("cannot be written to a terminal"));
}

#[test]
fn a_memory_limit_is_met_or_reported() {
    let dir = TestDir::new();
    let ids = std::sync::Arc::new(arrow_array::Int64Array::from_iter_values(0..100));
    dir.write_parquet("in.parquet", &crate::harness::make_batch([("id", ids)]));
    let run_limited =
        |args: &str| run_shell(&dir, &format!("ulimit -c 0 -d 24000; $CUCKOO {args}"));
    run_limited("build in.parquet -j 1 -o f.cf").expect_text();
    assert_eq!(run_limited("probe f.cf in.parquet -j 1 --count").expect_count(), 100);

    // The table fits once, so it must be written without a copy.
    run_limited("build in.parquet -j 1 --capacity 6_000_000 -o - > /dev/null").expect_text();
    run_limited("build in.parquet -j 1 --capacity 60_000_000 -o f.cf")
        .expect_error(&["cannot allocate"]);
    dir.write("long", vec![b'7'; 30 << 20]);
    run_limited("probe f.cf long -j 1").expect_error(&["long", "cannot allocate"]);
}
