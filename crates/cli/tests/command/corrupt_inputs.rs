//! Parquet and Arrow inputs that are truncated, concatenated or corrupt.

use std::{ops::Range, sync::Arc};

use arrow_array::{Int64Array, RecordBatch};
use arrow_ipc::{
    MetadataVersion,
    writer::{FileWriter, IpcWriteOptions, StreamWriter},
};
use bytes::Bytes;
use parquet::{
    arrow::ArrowWriter,
    column::{page::Page, writer::ColumnCloseResult},
    file::{
        reader::{FileReader, SerializedFileReader},
        writer::SerializedFileWriter,
    },
};

use crate::harness::{TestDir, join_lines, make_batch};

const END_MARKER_LEN: usize = 8;

fn make_id_batch(ids: Range<i64>) -> RecordBatch {
    make_batch([("id", Arc::new(Int64Array::from_iter_values(ids)))])
}

fn encode_stream_with(batch: &RecordBatch, options: IpcWriteOptions) -> Vec<u8> {
    let mut writer =
        StreamWriter::try_new_with_options(Vec::new(), &batch.schema(), options).unwrap();
    writer.write(batch).unwrap();
    writer.into_inner().unwrap()
}

fn encode_stream(ids: Range<i64>) -> Vec<u8> {
    encode_stream_with(&make_id_batch(ids), IpcWriteOptions::default())
}

fn encode_arrow_file(ids: Range<i64>) -> Vec<u8> {
    let batch = make_id_batch(ids);
    let mut writer = FileWriter::try_new(Vec::new(), &batch.schema()).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

fn encode_parquet(ids: Range<i64>) -> Vec<u8> {
    let batch = make_id_batch(ids);
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), None).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}

/// Rewrites a Parquet file of a dictionary page and a data page with page checksums, which the
/// Rust writer cannot produce. Returns the file, and the offset of the last byte of each page.
fn add_page_checksums(file: Vec<u8>) -> (Vec<u8>, Vec<usize>) {
    let reader = SerializedFileReader::new(Bytes::from(file.clone())).unwrap();
    let (metadata, group) = (reader.metadata(), reader.get_row_group(0).unwrap());
    let column = metadata.row_group(0).column(0);
    let pages: Vec<Page> = group.get_column_page_reader(0).unwrap().map(Result::unwrap).collect();
    let (start, len) = column.byte_range();
    let bounds =
        [start, column.data_page_offset() as u64, start + len].map(|offset| offset as usize);

    let (mut output, mut page_ends) = (b"PAR1".to_vec(), Vec::new());
    for (page, bounds) in pages.iter().zip(bounds.windows(2)) {
        let bytes = &file[bounds[0]..bounds[1]];
        // Field 4 goes after three fields of a tag and a varint each.
        let (index, _) = bytes.iter().enumerate().filter(|(_, byte)| **byte < 0x80).nth(6).unwrap();
        output.extend(&bytes[..index]);
        output.push(0x15);
        let checksum = crc32fast::hash(page.buffer()).cast_signed();
        let mut zigzag = ((checksum << 1) ^ (checksum >> 31)).cast_unsigned();
        while zigzag >= 0x80 {
            output.push(zigzag as u8 | 0x80);
            zigzag >>= 7;
        }
        // The next tag holds the difference of field ids, which is now one less.
        output.extend([zigzag as u8, bytes[index] - 0x10]);
        output.extend(&bytes[index + 1..]);
        page_ends.push(output.len() - 1);
    }

    let column = column.clone().into_builder().set_data_page_offset(page_ends[0] as i64 + 1);
    let closed = ColumnCloseResult {
        bytes_written: output.len() as u64 - 4,
        rows_written: metadata.row_group(0).num_rows() as u64,
        metadata: column.set_total_compressed_size(output.len() as i64 - 4).build().unwrap(),
        bloom_filter: None,
        column_index: None,
        offset_index: None,
    };
    let schema = metadata.file_metadata().schema_descr().root_schema_ptr();
    let mut writer = SerializedFileWriter::new(Vec::new(), schema, Arc::default()).unwrap();
    let mut group = writer.next_row_group().unwrap();
    group.append_column(&Bytes::from(output), closed).unwrap();
    group.close().unwrap();
    (writer.into_inner().unwrap(), page_ends)
}

/// Asserts that piping `input` to `build` and to `add` fails with `phrases`, and keeps the filter.
#[track_caller]
fn assert_rejected(input: &[u8], phrases: &[&str]) {
    let dir = TestDir::new();
    dir.run_with_input("1\n", "build --type int -o f.cf").expect_text();
    let before = dir.read("f.cf");
    for command in ["build -o f.cf", "add f.cf"] {
        dir.run_with_input(input, command).expect_error(phrases);
        assert!(dir.read("f.cf") == before);
    }
}

#[test]
fn concatenated_streams_are_all_read() {
    let dir = TestDir::new();
    let input = [0..10, 10..10, 10..30].map(encode_stream).concat();
    dir.run_with_input(&input, "build -o f.cf").expect_text();
    assert_eq!(
        dir.run_with_input(&input, "probe f.cf --to lines").expect_text(),
        join_lines(0..30)
    );

    let legacy = IpcWriteOptions::try_new(8, true, MetadataVersion::V4).unwrap();
    let input = encode_stream_with(&make_id_batch(0..10), legacy).repeat(2);
    assert_eq!(dir.run_with_input(input, "probe f.cf --format arrow --count").expect_count(), 20);
}

#[test]
fn a_later_stream_must_have_the_same_columns() {
    let other = make_batch([("other", Arc::new(Int64Array::from(vec![1])))]);
    let other = encode_stream_with(&other, IpcWriteOptions::default());
    assert_rejected(&[encode_stream(0..10), other].concat(), &["\"other\"", "\"id\""]);
}

#[test]
fn a_stream_needs_its_end_marker_in_a_pipe_but_not_in_a_file() {
    let stream = encode_stream(0..10);
    let unfinished = &stream[..stream.len() - END_MARKER_LEN];
    assert_rejected(unfinished, &["no end marker"]);

    let dir = TestDir::new();
    dir.write("in.arrows", unfinished);
    assert!(dir.run("build in.arrows -o f.cf").stderr().starts_with("warning: in.arrows"));
    assert_eq!(dir.count_matches("f.cf", 0..10), 10);
    for missing_len in [1, 4, 6, 20] {
        dir.write("in.arrows", &stream[..stream.len() - missing_len]);
        dir.run("build in.arrows -o f.cf").expect_error(&["truncated"]);
    }
}

#[test]
fn trailing_bytes_are_rejected() {
    for trailer in [&b"\n"[..], b"error: connection lost\n", &[0; 8]] {
        assert_rejected(&[&encode_stream(0..10), trailer].concat(), &["after the end marker"]);
        assert_rejected(&[&encode_arrow_file(0..10), trailer].concat(), &["footer"]);
        assert_rejected(&[&encode_parquet(0..10), trailer].concat(), &["footer"]);
    }
}

#[test]
fn concatenated_files_are_rejected() {
    for encode in [encode_parquet, encode_arrow_file] {
        for (first, last) in [(0..10, 10..20), (0..50_000, 0..0), (0..50_000, 50_000..100_000)] {
            let first = encode(first);
            let offset = format!("another file starts at byte {}", first.len());
            assert_rejected(&[first, encode(last)].concat(), &[&offset]);
        }
    }
}

#[test]
fn page_checksums_are_verified_even_if_the_whole_dictionary_matches() {
    let dir = TestDir::new();
    let (file, page_ends) = add_page_checksums(encode_parquet(0..64));
    dir.run_with_input(&file, "build -o f.cf").expect_text();
    assert_eq!(dir.run_with_input(&file, "probe f.cf --count").expect_count(), 64);
    for offset in page_ends {
        let mut corrupt = file.clone();
        corrupt[offset] ^= 1;
        assert_rejected(&corrupt, &["checksum"]);
        dir.run_with_input(&corrupt, "probe f.cf --count")
            .expect_error(&["row group 1", "checksum"]);
    }
}
