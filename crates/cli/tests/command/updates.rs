//! Sizing a filter, and updating it with `add`, `remove` and `merge`.

use cuckoo_simd::{CuckooFilter, FrozenFilter};

use crate::harness::{TestDir, join_lines};

/// The flags that end a message.
fn extract_suggested_flags(message: &str) -> &str {
    message[message.rfind("--capacity").unwrap()..].trim_end()
}

#[test]
fn a_default_build_has_capacity_for_later_updates() {
    for keys in [0, 1, 17, 100_000] {
        let dir = TestDir::new();
        let added = keys..keys + (keys / 5).max(5000);
        dir.run_with_input(join_lines(0..keys), "build -o f.cf").expect_text();
        dir.run_with_input(join_lines(added.clone()), "add f.cf").expect_text();
        assert_eq!(dir.count_matches("f.cf", 0..added.end), added.end);

        dir.run_with_input(join_lines(0..keys), "remove f.cf").expect_text();
        assert_eq!(dir.count_matches("f.cf", added.clone()), added.len());
        assert!(dir.count_matches("f.cf", 0..keys) <= keys / 4000);
        assert_eq!(dir.read_info("f.cf")["keys"], added.len());
    }
}

#[test]
fn false_positives_stay_under_the_default_or_the_chosen_rate() {
    let dir = TestDir::new();
    dir.write("keys", join_lines(0..100_000));
    dir.run("build keys -o default.cf").expect_text();
    dir.run("build keys --fpr 0.2% -o high_rate.cf").expect_text();
    assert!(dir.read_info("default.cf")["max_false_positive_rate"].as_f64().unwrap() <= 0.000_125);
    assert!(dir.count_matches("default.cf", 100_000..900_000) <= 100);
    assert!((101..=1600).contains(&dir.count_matches("high_rate.cf", 100_000..900_000)));
    assert!(dir.read("high_rate.cf").len() < dir.read("default.cf").len());
}

#[test]
fn duplicate_keys_use_no_capacity_and_need_as_many_removes() {
    let dir = TestDir::new();
    dir.run_with_input(join_lines((0..100_000).map(|row| row % 10)), "build -o f.cf").expect_text();
    assert!(dir.read_info("f.cf")["capacity"].as_u64().unwrap() < 11_000);
    dir.run_with_input("7\n".repeat(9999), "remove f.cf").expect_text();
    assert_eq!(dir.count_matches("f.cf", [7]), 1);
    dir.run_with_input("7\n7\n", "remove f.cf").expect_error(&["line 2", "more often"]);
    dir.run_with_input("7\n", "remove f.cf").expect_text();
    assert_eq!(dir.count_matches("f.cf", 0..10), 9);
}

#[test]
fn the_file_does_not_depend_on_the_number_of_threads() {
    let dir = TestDir::new();
    dir.write("keys", join_lines(0..600_000));
    for flags in ["", "--capacity 700_000"] {
        dir.run(&format!("build keys {flags} -j 1 -o one.cf")).expect_text();
        dir.run(&format!("build keys {flags} -j 5 -o five.cf")).expect_text();
        assert!(dir.read("one.cf") == dir.read("five.cf"), "{flags}");
    }
}

#[test]
fn an_add_over_capacity_suggests_sufficient_flags() {
    for flags in ["", "--fpr 0.002", "--fpr 3%", "--fpr 1e-7"] {
        let dir = TestDir::new();
        dir.write("old", join_lines(0..1000));
        dir.write("new", join_lines(1000..50_000));
        dir.run(&format!("build old {flags} -o f.cf")).expect_text();
        let (before, bits) = (dir.read("f.cf"), dir.read_info("f.cf")["fingerprint_bits"].clone());
        let message =
            dir.run("add f.cf new").expect_error(&["nothing was added", "new distinct keys"]);
        assert!(dir.read("f.cf") == before);
        assert_eq!(
            extract_suggested_flags(&message).contains("--fpr"),
            !flags.is_empty(),
            "{message}"
        );

        dir.run(&format!("build old {} -o f.cf", extract_suggested_flags(&message))).expect_text();
        dir.run("add f.cf new").expect_text();
        assert_eq!(dir.count_matches("f.cf", 0..50_000), 50_000);
        assert_eq!(dir.read_info("f.cf")["fingerprint_bits"], bits);
    }
}

#[test]
fn a_build_over_capacity_suggests_sufficient_flags() {
    let dir = TestDir::new();
    dir.write("keys", join_lines(0..5000));
    let message = dir
        .run("build keys --capacity 100 -o f.cf")
        .expect_error(&["about 5,000 new distinct keys"]);
    assert!(!dir.path("f.cf").exists());
    dir.run(&format!("build keys {} -o f.cf", extract_suggested_flags(&message))).expect_text();
}

#[test]
fn the_suggested_capacity_counts_distinct_keys_and_not_rows() {
    for (distinct_count, copy_count) in [(2000, 200), (150_000, 3)] {
        let dir = TestDir::new();
        dir.write("keys", join_lines(0..distinct_count).repeat(copy_count));
        dir.run_with_input(join_lines(0..1000), "build --capacity 1000 -o f.cf").expect_text();
        for args in ["build keys --capacity 1000 -o g.cf", "add f.cf keys"] {
            let message = dir.run(args).expect_error(&["distinct keys"]);
            let capacity: f64 =
                extract_suggested_flags(&message)["--capacity ".len()..].parse().unwrap();
            let expected = f64::from(distinct_count + (distinct_count / 4).max(10_000));
            assert!((capacity / expected - 1.0).abs() < 0.02, "{message}");
        }
    }
}

#[test]
#[cfg(unix)]
fn only_a_large_build_with_no_capacity_needs_a_temporary_directory() {
    let dir = TestDir::new();
    dir.write("few", join_lines(0..1000));
    dir.write("many", join_lines(0..200_000));
    let run = |args| {
        crate::harness::CommandOutput(
            dir.make_command(args).env("TMPDIR", "missing").output().unwrap(),
        )
    };
    run("build few -o f.cf").expect_text();
    run("build many --capacity 200000 -o f.cf").expect_text();
    run("build many -o f.cf").expect_error(&["TMPDIR", "--capacity"]);
}

#[test]
fn a_growing_filter_accepts_an_add_over_its_capacity() {
    let dir = TestDir::new();
    dir.run_with_input(join_lines(0..10), "build --grow -o f.cf").expect_text();
    dir.run_with_input(join_lines(10..200_000), "add f.cf").expect_text();
    dir.run_with_input(join_lines(0..100_000), "remove f.cf").expect_text();
    assert_eq!(dir.count_matches("f.cf", 100_000..200_000), 100_000);
}

#[test]
fn one_absent_key_fails_the_whole_remove() {
    let dir = TestDir::new();
    dir.write("keys", join_lines(0..100_000));
    dir.write("more", "\nabsent_key\n");
    dir.run("build keys -o f.cf").expect_text();
    let before = dir.read("f.cf");
    dir.run("remove f.cf keys more").expect_error(&[
        "nothing was removed",
        "more, line 2",
        "absent_key",
    ]);
    assert!(dir.read("f.cf") == before);
}

#[test]
fn a_late_error_leaves_the_file_unchanged() {
    let dir = TestDir::new();
    dir.run_with_input(join_lines(0..300_000), "build --type int -o f.cf").expect_text();
    let before = dir.read("f.cf");
    for command in ["add f.cf", "remove f.cf", "build --type int -o f.cf"] {
        dir.run_with_input(join_lines(0..300_000) + "x\n", command).expect_error(&["line 300001"]);
        assert!(dir.read("f.cf") == before);
    }
}

#[test]
fn parts_built_with_one_capacity_merge() {
    let dir = TestDir::new();
    dir.run_with_input(join_lines(0..6000), "build --capacity 10000 -o a.cf").expect_text();
    dir.run_with_input(join_lines(4000..9000), "build --capacity 10000 -o b.cf").expect_text();
    dir.run("build --capacity 10000 -o none.cf").expect_text();
    dir.run("merge a.cf b.cf none.cf -o a.cf").expect_text();
    assert_eq!(dir.count_matches("a.cf", 0..9000), 9000);
    dir.run_with_input(join_lines(0..6000), "remove a.cf").expect_text();
    assert_eq!(dir.count_matches("a.cf", 4000..9000), 5000);
}

#[test]
fn a_merge_over_capacity_suggests_sufficient_flags() {
    let dir = TestDir::new();
    dir.write("a", join_lines(0..20_000));
    dir.write("b", join_lines(20_000..50_000));
    let merge = |a: &str, b: &str| {
        dir.run(&format!("build a {a} -o a.cf")).expect_text();
        dir.run(&format!("build b {b} -o b.cf")).expect_text();
        dir.run("merge a.cf b.cf -o all.cf")
    };
    for (a, b) in [("", ""), ("--capacity 30000", "--capacity 30000"), ("--fpr 1%", "--grow")] {
        let message = merge(a, b).expect_error(&["a.cf", "b.cf", "build every part with"]);
        merge(extract_suggested_flags(&message), extract_suggested_flags(&message)).expect_text();
        assert_eq!(dir.count_matches("all.cf", 0..50_000), 50_000);
    }
}

#[test]
fn parts_of_different_key_types_do_not_merge() {
    let dir = TestDir::new();
    dir.run_with_input("1\n", "build --capacity 10 -o text.cf").expect_text();
    dir.run_with_input("1\n", "build --capacity 10 --type int -o int.cf").expect_text();
    dir.run("merge text.cf int.cf -o all.cf").expect_error(&["int keys", "text keys"]);
    assert!(!dir.path("all.cf").exists());
}

#[test]
fn a_frozen_filter_can_only_be_probed() {
    let dir = TestDir::new();
    FrozenFilter::from_keys(&["a"]).unwrap().save(dir.path("f.cf")).unwrap();
    assert_eq!(dir.run_with_input("a\nb\n", "probe f.cf --type text").expect_text(), "a\n");
    for command in ["add f.cf --type text", "remove f.cf --type text", "merge f.cf f.cf -o g.cf"] {
        dir.run_with_input("a\n", command).expect_error(&["frozen"]);
    }
}

#[test]
fn the_library_loads_what_the_command_built() {
    let dir = TestDir::new();
    dir.run_with_input("5\n-6\n", "build --type int -o f.cf").expect_text();
    let filter = CuckooFilter::load(dir.path("f.cf")).unwrap();
    assert!(filter.contains(&5u8) && filter.contains(&-6i64) && !filter.contains(&6));
}
