//! Help, exit codes, summaries and the messages for common errors.

use crate::harness::{TestDir, join_lines};

#[test]
fn every_help_has_an_example() {
    for command in ["", "build", "probe", "add", "remove", "merge", "info"] {
        let help = TestDir::new().run(&format!("{command} --help")).expect_text();
        let (_, examples) = help.split_once("Example").unwrap();
        assert!(examples.contains(&format!("  cuckoo {command}")), "{help}");
    }
}

#[test]
fn a_usage_error_exits_with_2() {
    for args in [
        "",
        "frobnicate",
        "build keys",
        "build -o f.cf --fpr 2",
        "build -o f.cf --capacity many",
        "build -o f.cf --type blob",
        "probe f.cf --count -o kept.csv",
        "probe f.cf --threads 0",
    ] {
        let run = TestDir::new().run(args);
        assert_eq!((run.0.status.code(), run.0.stdout.len()), (Some(2), 0), "{args}");
    }
}

#[test]
fn the_summary_goes_only_to_standard_error() {
    let dir = TestDir::new();
    let built = dir.run_with_input("id,x\n1,a\n,b\n", "build --key id -o f.cf");
    assert_eq!(built.expect_text(), "");
    assert!(built.stderr().starts_with("read 2 rows and skipped 1 row with no key; f.cf holds 1"));

    let probed = dir.run_with_input("1\n2\n3\n", "probe f.cf --count");
    assert_eq!(probed.expect_text(), "1\n");
    assert!(probed.stderr().starts_with("1 of 3 rows probably in f.cf"));
    assert_eq!(probed.stderr().lines().count(), 1);

    let none = dir.run_with_input("2\n", "probe f.cf --count --quiet");
    assert_eq!((none.expect_count(), none.stderr().as_str()), (0, ""));
}

#[test]
fn info_prints_the_same_fields_as_text_and_json() {
    let dir = TestDir::new();
    dir.run_with_input(join_lines([1, 2, 2]), "build --type int --capacity 500 -o f.cf")
        .expect_text();
    let (json, text) = (dir.read_info("f.cf"), dir.run("info f.cf").expect_text());
    let text = text.split_whitespace().collect::<Vec<_>>().join(" ");
    assert_eq!(json["key_type"], "int");
    assert_eq!([&json["keys"], &json["distinct_keys"], &json["capacity"]], [3, 2, 500]);
    assert!(text.contains("key type int") && text.contains("keys 3 distinct keys 2 capacity 500"));
}

#[test]
fn an_invalid_path_or_filter_is_named() {
    let dir = TestDir::new();
    dir.write("keys", join_lines(0..100));
    dir.run("build keys -o f.cf").expect_text();
    dir.write("truncated.cf", &dir.read("f.cf")[..1000]);
    dir.run("build keys missing -o g.cf").expect_error(&["cannot read missing"]);
    dir.run("build . -o g.cf").expect_error(&["is a directory"]);
    dir.run("build keys -o missing/g.cf").expect_error(&["missing/g.cf"]);
    dir.run("probe f.cf keys -o kept.csv.gz").expect_error(&["cannot write .gz files"]);
    dir.run("add missing.cf keys").expect_error(&["missing.cf"]);
    dir.run("probe keys f.cf").expect_error(&["keys", "not a valid filter"]);
    dir.run("info truncated.cf").expect_error(&["truncated.cf", "not a valid filter"]);
}

#[test]
fn an_output_never_replaces_an_input() {
    let dir = TestDir::new();
    dir.write("keys", "a\nb\n");
    dir.run_with_input("a\n", "build -o f.cf").expect_text();
    for args in ["build keys -o ./keys", "probe f.cf keys -o keys", "probe f.cf keys -o f.cf"] {
        dir.run(args).expect_error(&["is also an input"]);
    }
    assert_eq!(dir.run("probe f.cf keys --absent").expect_text(), "b\n");
}

#[test]
fn a_failed_probe_leaves_an_existing_output_unchanged() {
    let dir = TestDir::new();
    dir.run_with_input(join_lines(0..50_000), "build --type int -o f.cf").expect_text();
    dir.write("kept", "old");
    dir.run_with_input(join_lines(0..50_000) + "x\n", "probe f.cf -o kept")
        .expect_error(&["line 50001"]);
    assert_eq!(dir.read("kept"), b"old");
    assert_eq!(dir.path("").read_dir().unwrap().count(), 2);
}

#[test]
fn a_cause_is_printed_once() {
    let dir = TestDir::new();
    dir.write("short.arrow", "ARROW1\0\0");
    let message = dir.run("build short.arrow -o f.cf").expect_error(&["short.arrow"]);
    assert_eq!(message.matches("truncated").count(), 1, "{message}");
}
