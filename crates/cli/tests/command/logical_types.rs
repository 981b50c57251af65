//! Keys matched by logical type, across formats. The Python tests compare these with DuckDB and
//! PyArrow.

use std::sync::Arc;

use arrow_array::*;
use arrow_ipc::writer::StreamWriter;
use arrow_schema::{Field, Schema};

use crate::harness::{TestDir, join_lines, make_batch};

const UUID: &str = "cfcd2084-95d5-65ef-66e7-dff9f98764da";
const OTHER_UUID: &str = "00000000-0000-0000-0000-00000000000a";

fn make_keys(keys: impl Array + 'static) -> RecordBatch {
    make_batch([("key", Arc::new(keys))])
}

fn make_uuid_bytes() -> FixedSizeBinaryArray {
    FixedSizeBinaryArray::try_from(vec![uuid::Uuid::try_parse(UUID).unwrap().as_bytes()]).unwrap()
}

fn make_extension_keys(keys: impl Array + 'static, name: &str) -> RecordBatch {
    let field = Field::new("key", keys.data_type().clone(), true);
    let schema = Schema::new(vec![field.with_metadata([("ARROW:extension:name", name)])]);
    RecordBatch::try_new(schema.into(), vec![Arc::new(keys)]).unwrap()
}

fn encode_stream(rows: &RecordBatch) -> Vec<u8> {
    let mut writer = StreamWriter::try_new(Vec::new(), &rows.schema()).unwrap();
    writer.write(rows).unwrap();
    writer.into_inner().unwrap()
}

#[test]
fn uuids_match_between_parquet_and_text() {
    let dir = TestDir::new();
    dir.write_parquet("uuid.parquet", &make_extension_keys(make_uuid_bytes(), "arrow.uuid"));
    dir.write_parquet("bytes.parquet", &make_keys(make_uuid_bytes()));
    let spellings =
        [UUID.into(), UUID.to_uppercase(), UUID.replace('-', ""), format!("{{{UUID}}}")];

    for source in
        ["uuid.parquet", "bytes.parquet", "bytes.parquet --type uuid", "uuid.parquet --type binary"]
    {
        dir.run(&format!("build {source} -o f.cf")).expect_text();
        assert_eq!(dir.count_matches("f.cf", &spellings), 4, "{source}");
        assert_eq!(
            dir.run_with_input(join_lines(&spellings), "probe f.cf --trim --count").expect_count(),
            4,
            "{source}"
        );
        assert_eq!(dir.count_matches("f.cf", [OTHER_UUID]), 0, "{source}");
        assert_eq!(
            dir.run("probe f.cf uuid.parquet").expect_text(),
            format!("key\n{UUID}\n"),
            "{source}"
        );
    }
    for spelling in &spellings {
        for flags in ["", "--type uuid", "--type binary", "--trim"] {
            dir.run_with_input(
                join_lines([OTHER_UUID, spelling]),
                &format!("build -o f.cf {flags}"),
            )
            .expect_text();
            assert_eq!(
                dir.run("probe f.cf uuid.parquet --count").expect_count(),
                1,
                "{spelling} {flags}"
            );
            assert_eq!(dir.run("probe f.cf uuid.parquet --null x --count").expect_count(), 1);
            dir.run("remove f.cf uuid.parquet").expect_text();
            dir.run("add f.cf uuid.parquet").expect_text();
            assert_eq!(
                dir.run("probe f.cf uuid.parquet --count").expect_count(),
                1,
                "{spelling} {flags}"
            );
        }
    }

    let mixed = [b"caf\xE9\nfig\n", UUID.as_bytes()].concat();
    dir.run_with_input(&mixed, "build --type binary -o f.cf").expect_text();
    assert_eq!(dir.run("probe f.cf uuid.parquet --count").expect_count(), 1);
    dir.run("build bytes.parquet -o f.cf").expect_text();
    assert_eq!(dir.run_with_input(&mixed, "probe f.cf --count").expect_count(), 1);

    dir.run("build uuid.parquet -o f.cf").expect_text();
    assert_eq!(dir.read_info("f.cf")["key_type"], "uuid");
    dir.run_with_input(join_lines([UUID, "fig"]), "probe f.cf")
        .expect_error(&["line 2", "not a key of type uuid"]);
    dir.run_with_input(join_lines([UUID, "fig"]), "build -o f.cf").expect_text();
    dir.run("probe f.cf uuid.parquet").expect_error(&["spelling", "--type"]);
}

#[test]
fn an_extension_type_with_no_equality_is_rejected_by_name() {
    let dir = TestDir::new();
    dir.write_parquet(
        "in.parquet",
        &make_extension_keys(Int64Array::from(vec![1]), "pandas.period"),
    );
    dir.run_with_input("1\n", "build --type int -o f.cf").expect_text();
    for args in [
        "build in.parquet -o g.cf",
        "probe f.cf in.parquet --count",
        "probe f.cf in.parquet --type int --count",
    ] {
        dir.run(args).expect_error(&["pandas.period"]);
    }
}

#[test]
fn text_keys_still_match_after_adding_other_numeric_types() {
    for (kind, key) in
        [("float16", "0.1"), ("float32", "0.1"), ("bool", "true"), ("int", "9007199254740993")]
    {
        let dir = TestDir::new();
        dir.run_with_input(key, &format!("build --type {kind} -o f.cf")).expect_text();
        assert_eq!(dir.count_matches("f.cf", [key]), 1, "{kind}");
        dir.run_with_input("3", "add f.cf --type int").expect_text();
        assert_eq!(dir.count_matches("f.cf", [key, "3"]), 2, "{kind}");
        dir.run_with_input("0.7", "add f.cf --type float64").expect_text();
        dir.run_with_input("0.9", "add f.cf").expect_text();
        assert_eq!(dir.count_matches("f.cf", [key, "3", "0.7", "0.9"]), 4, "{kind}");
        assert_eq!(dir.count_matches("f.cf", ["0.2", "4", ""]), 0, "{kind}");
        dir.run_with_input(key, "remove f.cf").expect_text();
        assert_eq!(dir.count_matches("f.cf", [key, "3"]), 1, "{kind}");
    }
}

#[test]
fn a_float_column_widens_by_value() {
    let dir = TestDir::new();
    dir.write_parquet("in.parquet", &make_keys(Float32Array::from(vec![0.1, 0.2])));
    for (build_flags, probe_flags) in [("--type float", ""), ("", "--type float")] {
        dir.run(&format!("build in.parquet -o f.cf {build_flags}")).expect_text();
        assert_eq!(
            dir.run(&format!("probe f.cf in.parquet --count {probe_flags}")).expect_count(),
            2
        );
    }
}

#[test]
fn a_duration_needs_its_unit() {
    let dir = TestDir::new();
    dir.write_parquet(
        "in.parquet",
        &make_keys(DurationMillisecondArray::from(vec![500, i64::MIN])),
    );
    dir.run("build in.parquet -o f.cf").expect_text();
    let rows = dir.run("probe f.cf in.parquet --to lines").expect_text();
    assert_eq!(rows, "0.5 seconds\n-9223372036854775.808 seconds\n");
    assert_eq!(dir.count_matches("f.cf", rows.lines().chain(["500 ms"])), 3);
    for cell in ["0.5", "1 day 0.5", "1 month"] {
        dir.run_with_input(cell, "probe f.cf").expect_error(&["not a key of type duration"]);
    }
}

#[test]
fn every_format_gets_the_warnings_about_text_keys() {
    for (key, warning) in [
        ("7.0", "keys are text"),
        (" a", "white space"),
        ("", "empty key"),
        ("\u{FEFF}a", "byte-order mark"),
    ] {
        let dir = TestDir::new();
        let dictionary: DictionaryArray<types::Int8Type> = ["x", key].into_iter().collect();
        dir.write("in.csv", format!("key\nx\n\"{key}\"\n"));
        dir.write_parquet("in.parquet", &make_keys(StringArray::from(vec!["x", key])));
        dir.write("in.arrows", encode_stream(&make_keys(dictionary)));
        for (input, location) in
            [("in.csv", "line 3"), ("in.parquet", "row 2"), ("in.arrows", "row 2")]
        {
            let run = dir.run(&format!("build {input} --key key -o f.cf"));
            run.expect_text();
            let message = run.stderr();
            assert!(message.contains(location) && message.contains(warning), "{message}");
        }
    }
}

#[test]
fn inputs_that_cannot_share_an_output_are_rejected_before_any_row() {
    let dir = TestDir::new();
    let ids = || Arc::new(Int64Array::from(vec![1])) as ArrayRef;
    let texts = || Arc::new(StringArray::from(vec!["1"])) as ArrayRef;
    dir.write_parquet("a.parquet", &make_batch([("id", ids()), ("value", ids())]));
    dir.write_parquet("value.parquet", &make_batch([("id", ids()), ("value", texts())]));
    dir.write_parquet("key.parquet", &make_batch([("id", texts()), ("value", ids())]));
    dir.write_parquet("name.parquet", &make_batch([("id", ids()), ("other", ids())]));
    dir.run("build a.parquet --key id -o f.cf").expect_text();

    let probe = |args: &str| dir.run(&format!("probe f.cf --key id a.parquet {args}"));
    assert_eq!(probe("value.parquet").expect_text(), "id,value\n1,1\n1,1\n");
    for (args, cause) in [
        ("value.parquet --to parquet", "same columns"),
        ("name.parquet", "same columns"),
        ("key.parquet", "text keys"),
    ] {
        let run = probe(args);
        run.expect_error(&[cause]);
        assert_eq!(run.0.stdout, b"", "{args}");
    }
}

#[test]
fn a_big_endian_stream_is_rejected() {
    let mut builder = flatbuffers::FlatBufferBuilder::new();
    let fields = builder.create_vector::<flatbuffers::WIPOffset<arrow_ipc::Field>>(&[]);
    let arguments = arrow_ipc::SchemaArgs {
        endianness: arrow_ipc::Endianness::Big,
        fields: Some(fields),
        ..Default::default()
    };
    let schema = arrow_ipc::Schema::create(&mut builder, &arguments);
    let arguments = arrow_ipc::MessageArgs {
        version: arrow_ipc::MetadataVersion::V5,
        header_type: arrow_ipc::MessageHeader::Schema,
        header: Some(schema.as_union_value()),
        ..Default::default()
    };
    let message = arrow_ipc::Message::create(&mut builder, &arguments);
    builder.finish(message, None);
    let message = builder.finished_data();
    let stream = [&[0xFF; 4], &(message.len() as u32).to_le_bytes(), message].concat();
    TestDir::new().run_with_input(stream, "build -o f.cf").expect_error(&["big-endian"]);
}
