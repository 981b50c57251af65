//! Text against filters of each key type.

use std::sync::Arc;

use arrow_array::*;
use cuckoo_simd::CuckooFilter;

use crate::harness::{TestDir, make_batch};

#[test]
fn text_keys_stay_text_unless_a_type_is_given() {
    let dir = TestDir::new();
    dir.run_with_input("007\n", "build -o text.cf").expect_text();
    dir.run_with_input("007\n", "build --type int -o int.cf").expect_text();
    let as_text = dir.run_with_input("7\n007\n7.0\n", "probe text.cf");
    assert_eq!(as_text.expect_text(), "007\n");
    assert!(as_text.stderr().starts_with("warning: standard input, line 3: keys are text"));
    assert_eq!(
        dir.run_with_input("7\n007\n7.0\n70\n", "probe int.cf").expect_text(),
        "7\n007\n7.0\n"
    );
    dir.run_with_input("7\n", "probe text.cf --type int").expect_error(&["int keys", "text keys"]);
}

#[test]
fn text_is_parsed_as_the_type_that_the_filter_was_built_on() {
    let cents = Decimal128Array::from(vec![1250]).with_precision_and_scale(9, 2).unwrap();
    let hour = || TimestampMillisecondArray::from(vec![3_600_000]);
    // A column, spellings of its value, another value, and an invalid cell.
    let cases: [(ArrayRef, &[&str], &str, &str); 9] = [
        (Arc::new(Int32Array::from(vec![-12])), &["-12", " -012 ", "-12.0"], "12", "-12.000"),
        (Arc::new(UInt64Array::from(vec![u64::MAX])), &["18446744073709551615"], "-1", "1e"),
        (Arc::new(Float32Array::from(vec![0.1])), &["0.1", "1e-1"], "0.2", "0,1"),
        (Arc::new(cents), &["12.5", "12.500", "1.25e1"], "12.501", "12,50"),
        (Arc::new(BooleanArray::from(vec![true])), &["true", "TRUE", "1"], "false", "2"),
        (
            Arc::new(Date32Array::from(vec![31])),
            &["1970-02-01", "1970/02/01", "1.2.1970", "1 Feb 1970", "February 1, 1970"],
            "1970-01-02",
            "01/02/70",
        ),
        (
            Arc::new(hour()),
            &["1970-01-01 01:00:00", "1970/01/01 1:00"],
            "1970-01-01",
            "1970-01-01T01:00:00Z",
        ),
        (
            Arc::new(hour().with_timezone("UTC")),
            &["1970-01-01T01:00:00Z", "1970-01-01 03:00:00+02:00"],
            "1970-01-01T01:00:00.0001Z",
            "1970-01-01 01:00:00",
        ),
        (Arc::new(Time32SecondArray::from(vec![60])), &["00:01:00", "12:01 AM"], "01:00", "noon"),
    ];
    for (column, equal_spellings, other, invalid) in cases {
        let dir = TestDir::new();
        dir.write_parquet("in.parquet", &make_batch([("key", column)]));
        dir.run("build in.parquet -o f.cf").expect_text();
        assert_eq!(
            dir.count_matches("f.cf", equal_spellings),
            equal_spellings.len(),
            "{equal_spellings:?}"
        );
        assert_eq!(dir.count_matches("f.cf", [other]), 0, "{other}");
        dir.run_with_input(format!("{other}\n\n{invalid}\n"), "probe f.cf")
            .expect_error(&["line 3", invalid]);
    }
}

#[test]
fn an_invalid_cell_is_reported_with_its_line_number() {
    let dir = TestDir::new();
    dir.write("in.csv", format!("id,note\r\n{}NULL,x\r\n", "1,\"a\r\nb\"\r\n".repeat(40_000)));
    let build = "build in.csv --key id --type int -o f.cf";
    dir.run(build).expect_error(&["in.csv, line 80002", "\"NULL\"", "--null"]);
    assert!(dir.run(&format!("{build} --null NULL")).stderr().contains("skipped 1 row"));
}

#[test]
fn a_filter_with_no_key_type_needs_one_for_text() {
    let dir = TestDir::new();
    let mut filter = CuckooFilter::with_capacity(10).unwrap();
    filter.insert(&7).unwrap();
    filter.insert(&"8").unwrap();
    filter.save(dir.path("f.cf")).unwrap();
    for command in ["probe", "add", "remove"] {
        dir.run_with_input("7\n", &format!("{command} f.cf"))
            .expect_error(&["--type int", "--type text"]);
    }
    assert_eq!(dir.run_with_input("7\n8\n", "probe f.cf --type int").expect_text(), "7\n");
    assert_eq!(dir.run_with_input("7\n8\n", "probe f.cf --type text").expect_text(), "8\n");

    dir.write_parquet("in.parquet", &make_batch([("id", Arc::new(Int8Array::from(vec![7, 8])))]));
    assert_eq!(dir.run("probe f.cf in.parquet").expect_text(), "id\n7\n");
}

#[test]
fn columns_of_another_type_are_rejected_or_converted_on_request() {
    let dir = TestDir::new();
    dir.write_parquet("int.parquet", &make_batch([("id", Arc::new(Int64Array::from(vec![7, 8])))]));
    dir.write_parquet(
        "text.parquet",
        &make_batch([("id", Arc::new(StringArray::from(vec!["07"])))]),
    );
    dir.run_with_input("7\n", "build -o text.cf").expect_text();
    dir.run("build int.parquet -o int.cf").expect_text();
    dir.run("probe text.cf int.parquet").expect_error(&[
        "int.parquet",
        "int keys",
        "text keys",
        "--type",
    ]);
    dir.run("probe int.cf text.parquet").expect_error(&["text.parquet", "int keys", "text keys"]);
    dir.run("build int.parquet text.parquet -o f.cf").expect_error(&["text.parquet"]);
    assert_eq!(dir.run("probe text.cf int.parquet --type text").expect_text(), "id\n7\n");
    assert_eq!(dir.run("probe int.cf text.parquet --type int").expect_text(), "id\n07\n");
}

#[test]
fn a_key_of_several_columns_matches_across_formats() {
    let dir = TestDir::new();
    let shop = Arc::new(StringArray::from(vec![Some("a"), Some("b"), None]));
    let sku = Arc::new(Int16Array::from(vec![1, 2, 3]));
    dir.write_parquet("in.parquet", &make_batch([("shop", shop), ("sku", sku)]));
    dir.run("build in.parquet --key sku,shop -o f.cf").expect_text();
    let rows = "shop,sku\na,01\na,2\nb,2\n,3\n";
    assert_eq!(
        dir.run_with_input(rows, "probe f.cf -k sku -k shop").expect_text(),
        "shop,sku\na,01\nb,2\n"
    );
    assert_eq!(
        dir.run_with_input(rows, "probe f.cf -k sku,shop --absent").expect_text(),
        "shop,sku\na,2\n,3\n"
    );
    dir.run_with_input(rows, "probe f.cf -k sku").expect_error(&["1-column", "2-column"]);
}
