//! Parquet and Arrow IPC, in and out.

use std::{io::Cursor, ops::Range, sync::Arc};

use arrow_array::{types::*, *};
use arrow_ipc::{reader, writer};
use arrow_select::concat::concat_batches;
use bytes::Bytes;
use parquet::{
    arrow::{ArrowWriter, arrow_reader::ParquetRecordBatchReaderBuilder as Parquet},
    file::properties::WriterProperties,
};

use crate::harness::{TestDir, join_lines, make_batch};

const FORMATS: [&str; 3] = ["parquet", "arrow", "arrows"];

fn make_rows(ids: impl Iterator<Item = i64> + Clone) -> RecordBatch {
    let notes = ids.clone().map(|id| (id % 7 != 0).then(|| format!("note {id}")));
    let lists = ids.clone().map(|id| Some([Some(id), None]));
    make_batch([
        ("note", Arc::new(notes.collect::<StringArray>())),
        ("id", Arc::new(Int64Array::from_iter_values(ids))),
        ("list", Arc::new(ListArray::from_iter_primitive::<Int64Type, _, _>(lists))),
    ])
}

fn write_input(dir: &TestDir, name: &str, rows: &RecordBatch) {
    let (mut bytes, schema) = (Vec::new(), rows.schema());
    let halves = [rows.slice(0, 5), rows.slice(5, rows.num_rows() - 5)];
    if name.ends_with(".arrow") {
        let mut file = writer::FileWriter::try_new(&mut bytes, &schema).unwrap();
        halves.iter().try_for_each(|half| file.write(half)).and_then(|()| file.finish()).unwrap();
    } else if name.ends_with(".arrows") {
        let mut file = writer::StreamWriter::try_new(&mut bytes, &schema).unwrap();
        halves.iter().try_for_each(|half| file.write(half)).and_then(|()| file.finish()).unwrap();
    } else {
        return dir.write_parquet(name, rows);
    }
    dir.write(name, bytes);
}

fn decode_output(bytes: Vec<u8>, format: &str) -> RecordBatch {
    let reader: Box<dyn RecordBatchReader> = match format {
        "arrow" => Box::new(reader::FileReader::try_new(Cursor::new(bytes), None).unwrap()),
        "arrows" => Box::new(reader::StreamReader::try_new(Cursor::new(bytes), None).unwrap()),
        _ => Box::new(Parquet::try_new(Bytes::from(bytes)).unwrap().build().unwrap()),
    };
    concat_batches(&reader.schema(), &reader.map(Result::unwrap).collect::<Vec<_>>()).unwrap()
}

/// Builds a filter whose rate is low enough that these tests have no false positive.
fn build_filter(dir: &TestDir, ids: Range<i64>, step: usize) {
    dir.run_with_input(join_lines(ids.step_by(step)), "build --type int --fpr 1e-8 -o f.cf")
        .expect_text();
}

#[test]
fn whole_rows_keep_their_order_from_any_format_to_any_other() {
    let dir = TestDir::new();
    build_filter(&dir, 0..30_000, 3);
    let expected = make_rows((0..30_000).step_by(3));
    for from in FORMATS {
        write_input(&dir, &format!("a.{from}"), &make_rows(0..20_000));
        write_input(&dir, &format!("b.{from}"), &make_rows(20_000..40_000));
        let probe = format!("probe f.cf a.{from} b.{from} --key id -j 4");
        assert_eq!(dir.run(&format!("{probe} --count")).expect_count(), 10_000);
        assert_eq!(dir.run(&format!("{probe} --count --absent")).expect_count(), 30_000);
        for to in FORMATS {
            dir.run(&format!("{probe} -o kept.{to}")).expect_text();
            let kept = decode_output(dir.read(&format!("kept.{to}")), to);
            assert!(kept.columns() == expected.columns(), "{from} to {to}");
        }
    }
}

#[test]
fn all_rows_of_a_key_run_get_the_same_result() {
    let dir = TestDir::new();
    build_filter(&dir, 0..1000, 3);
    let ids = (0..5000).map(|row| row / 5);
    write_input(&dir, "in.parquet", &make_rows(ids.clone()));
    let kept = decode_output(
        dir.run("probe f.cf in.parquet --key id --to parquet").expect_bytes(),
        "parquet",
    );
    assert!(kept.columns() == make_rows(ids.filter(|id| id % 3 == 0)).columns());
}

#[test]
fn the_dictionary_fast_path_counts_nulls_and_plain_pages() {
    let dir = TestDir::new();
    build_filter(&dir, 0..5000, 1);
    for absent_key in [None, Some(-1)] {
        let ids = || (0..5000).map(|id| if id == 3500 { absent_key } else { Some(id) });
        let narrow = Int32Array::from_iter(ids());
        let wide = Int64Array::from_iter(ids().map(|id| id.map(i64::from)));
        let rows = make_batch([("narrow", Arc::new(narrow)), ("wide", Arc::new(wide))]);
        dir.write_parquet("groups.parquet", &rows);

        // This dictionary fills up, and the absent key is in a plain page after it.
        let small = WriterProperties::builder().set_dictionary_page_size_limit(100).build();
        let mut file = ArrowWriter::try_new(Vec::new(), rows.schema(), Some(small)).unwrap();
        file.write(&rows).unwrap();
        dir.write("full.parquet", file.into_inner().unwrap());

        for key in ["narrow", "wide"] {
            let probe = format!("probe f.cf groups.parquet full.parquet --key {key} --count");
            assert_eq!(dir.run(&probe).expect_count(), 9998);
            assert_eq!(dir.run(&format!("{probe} --absent")).expect_count(), 2);
        }
    }
}

#[test]
fn every_format_is_recognised_on_standard_input() {
    let dir = TestDir::new();
    for format in FORMATS {
        let name = format!("in.{format}");
        write_input(&dir, &name, &make_rows(0..3000));
        dir.run_with_input(dir.read(&name), "build --key id -o f.cf").expect_text();
        let kept =
            dir.run_with_input(dir.read(&name), "probe f.cf --key id --to parquet").expect_bytes();
        assert!(decode_output(kept, "parquet").columns() == make_rows(0..3000).columns());
    }
    dir.run_with_input("PAR1\nARROW1\n", "build -o f.cf").expect_text();
    assert_eq!(dir.count_matches("f.cf", ["ARROW1", "PAR1"]), 2);
}

#[test]
fn no_match_gives_a_valid_file_with_the_same_columns() {
    let dir = TestDir::new();
    build_filter(&dir, 0..0, 1);
    write_input(&dir, "in.parquet", &make_rows(0..10));
    for to in FORMATS {
        dir.run(&format!("probe f.cf in.parquet --key id -o kept.{to}")).expect_text();
        let kept = decode_output(dir.read(&format!("kept.{to}")), to);
        assert_eq!((kept.num_rows(), kept.schema()), (0, make_rows(0..10).schema()));
    }
}

#[test]
fn columns_go_to_standard_output_as_csv_and_a_null_key_is_absent() {
    let dir = TestDir::new();
    let names: DictionaryArray<Int8Type> = [Some("a,b"), None, Some("c")].into_iter().collect();
    let ids = Int8Array::from(vec![1, 2, 3]);
    dir.write_parquet(
        "in.parquet",
        &make_batch([("name", Arc::new(names)), ("id", Arc::new(ids))]),
    );
    dir.run("build in.parquet --key name -o f.cf").expect_text();
    assert_eq!(dir.run("probe f.cf in.parquet -k name").expect_text(), "name,id\n\"a,b\",1\nc,3\n");
    assert_eq!(
        dir.run("probe f.cf in.parquet -k name -v --to tsv").expect_text(),
        "name\tid\n\t2\n"
    );
}

#[test]
fn only_the_key_column_is_decoded_for_a_build_or_a_count() {
    let dir = TestDir::new();
    write_input(&dir, "in.parquet", &make_rows(0..1000));
    let mut bytes = dir.read("in.parquet");
    bytes[5..200].fill(0xff);
    dir.write("in.parquet", bytes);
    dir.run("build in.parquet --key id -o f.cf").expect_text();
    assert_eq!(dir.run("probe f.cf in.parquet --key id --count").expect_count(), 1000);
    dir.run("probe f.cf in.parquet --key id -o kept.parquet")
        .expect_error(&["in.parquet, row group 1"]);
}

#[test]
fn errors_name_the_file_and_the_cause() {
    let dir = TestDir::new();
    build_filter(&dir, 0..10, 1);
    for format in FORMATS {
        let name = format!("in.{format}");
        write_input(&dir, &name, &make_rows(0..1000));
        let columns = r#"the columns are "note", "id", "list""#;
        dir.run(&format!("probe f.cf {name} --key di")).expect_error(&[&name, "\"di\"", columns]);
        dir.run(&format!("build {name} -o g.cf")).expect_error(&["--key", columns]);
        dir.run(&format!("build {name} --key list -o g.cf")).expect_error(&["cannot be a key"]);
        dir.run(&format!("remove f.cf {name} --key id")).expect_error(&["row 11", "\"10\""]);
        dir.write(&name, &dir.read(&name)[..5000]);
        dir.run(&format!("build {name} --key id -o g.cf")).expect_error(&[&name]);
    }
}

#[test]
fn inputs_with_other_columns_do_not_share_an_output() {
    let dir = TestDir::new();
    build_filter(&dir, 0..10, 1);
    write_input(&dir, "a.parquet", &make_rows(0..10));
    write_input(&dir, "b.parquet", &make_rows(0..10).project(&[1, 0]).unwrap());
    let probe = "probe f.cf a.parquet b.parquet --key id";
    assert_eq!(dir.run(&format!("{probe} --count")).expect_count(), 20);
    dir.run(&format!("{probe} -o kept.parquet")).expect_error(&["same columns", "b.parquet"]);
}
