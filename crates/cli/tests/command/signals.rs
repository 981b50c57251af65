//! Signals that arrive while a file is being replaced.

use std::{
    io::Write,
    os::unix::process::ExitStatusExt,
    process::{Child, Command, Stdio},
    time::{Duration, Instant},
};

use crate::harness::{CommandOutput, TestDir};

const TIMEOUT: Duration = Duration::from_secs(60);
/// Elsewhere, SIGHUP is handled only on a terminal.
const SIGNALS: &[i32] = if cfg!(target_os = "linux") { &[2, 15, 1] } else { &[2, 15] };

/// Starts `cuckoo` with `args`, after `launcher`.
fn start_command(dir: &TestDir, launcher: &[&str], args: &str) -> Child {
    let mut command = Command::new(launcher[0]);
    command.args(&launcher[1..]).arg(env!("CARGO_BIN_EXE_cuckoo")).args(args.split_whitespace());
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command.current_dir(dir.path("")).spawn().unwrap()
}

/// Tests that run as a background job inherit an ignored SIGINT, which GNU `env` can reset.
const DEFAULT_SIGNALS: &[&str] =
    if cfg!(target_os = "linux") { &["env", "--default-signal"] } else { &["env"] };

fn has_temporary_file(dir: &TestDir) -> bool {
    dir.list_files().iter().any(|name| name.ends_with(".tmp"))
}

/// Returns false if `child` exits first.
fn wait_for_temporary_file(dir: &TestDir, child: &mut Child) -> bool {
    let start = Instant::now();
    while !has_temporary_file(dir) {
        assert!(start.elapsed() < TIMEOUT, "no temporary file appeared");
        if child.try_wait().unwrap().is_some() {
            return false;
        }
        std::thread::sleep(Duration::from_millis(1));
    }
    true
}

fn send_signal(child: &Child, signal: i32) {
    let script = format!("kill -{signal} {}", child.id());
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

fn start_probe(dir: &TestDir, launcher: &[&str]) -> Child {
    dir.run_with_input("a\n", "build -o f.cf").expect_text();
    dir.write("kept", "old");
    let mut child = start_command(dir, launcher, "probe f.cf -o kept");
    child.stdin.as_mut().unwrap().write_all(b"a\n").unwrap();
    assert!(wait_for_temporary_file(dir, &mut child));
    child
}

#[test]
fn an_interrupted_probe_keeps_the_old_output_and_no_temporary_file() {
    for &signal in SIGNALS {
        for closes_input in [false, true] {
            let dir = TestDir::new();
            let mut child = start_probe(&dir, DEFAULT_SIGNALS);
            let stdin = child.stdin.take();
            send_signal(&child, signal);
            let _open_stdin = stdin.filter(|_| !closes_input);
            assert_eq!(child.wait().unwrap().signal(), Some(signal));
            assert_eq!(dir.list_files(), ["f.cf", "kept"]);
            assert_eq!(dir.read("kept"), b"old");
        }
    }
}

#[test]
fn an_interrupted_save_keeps_the_old_filter_and_no_temporary_file() {
    const MAX_ATTEMPT_COUNT: usize = 10;
    let dir = TestDir::new();
    dir.write("keys", "a\n");
    // A save takes milliseconds, so a signal can be too late for it.
    let interrupt_save = |signal| {
        dir.run("build keys -o f.cf").expect_text();
        let before = dir.read("f.cf");
        let args = "build keys --capacity 30_000_000 -o f.cf";
        let mut child = start_command(&dir, DEFAULT_SIGNALS, args);
        if wait_for_temporary_file(&dir, &mut child) {
            send_signal(&child, signal);
        }
        let status = child.wait().unwrap();
        assert_eq!(dir.list_files(), ["f.cf", "keys"]);
        status.signal() == Some(signal) && dir.read("f.cf") == before
    };
    for &signal in SIGNALS {
        assert!((0..MAX_ATTEMPT_COUNT).any(|_| interrupt_save(signal)), "signal {signal}");
    }
}

#[test]
fn sighup_does_not_terminate_a_command_under_nohup() {
    let dir = TestDir::new();
    let child = start_probe(&dir, &["nohup"]);
    send_signal(&child, 1);
    CommandOutput(child.wait_with_output().unwrap()).expect_text();
    assert_eq!(dir.read("kept"), b"a\n");
}
