//! Detecting unsupported file formats, whose lines would otherwise be read as keys.

use std::path::Path;

use anyhow::{Result, bail};
use serde_json::{Deserializer, Value};

use super::dialect::is_line_end;
use crate::filter_file;

/// Each signature includes a byte that text does not have.
const BINARY_FORMATS: &[(&[u8], &str)] = &[
    (filter_file::SIGNATURE, "a filter, which does not store its keys; see `cuckoo merge`"),
    (b"\x1f\x8b", "compressed with gzip; pipe it in through zcat"),
    (b"\x1f\x9d", "compressed with compress; pipe it in through zcat"),
    (b"\x28\xb5\x2f\xfd", "compressed with Zstandard; pipe it in through zstdcat"),
    (b"\xfd7zXZ\0", "compressed with xz; pipe it in through xzcat"),
    (b"\x5d\0\0", "compressed with LZMA; pipe it in through xzcat"),
    (b"\x04\x22\x4d\x18", "compressed with LZ4; pipe it in through lz4cat"),
    (b"\xff\x06\0\0sNaPpY", "compressed with Snappy; decompress it"),
    (b"PK\x03\x04", "a ZIP archive or a workbook; unpack it, or save it as CSV"),
    (b"7z\xbc\xaf\x27\x1c", "a 7-Zip archive; unpack it"),
    (b"Rar!\x1a\x07", "a RAR archive; unpack it"),
    (b"\xd0\xcf\x11\xe0", "an Excel or other Office file; save it as CSV"),
    (b"Obj\x01", "an Avro file; convert it to Parquet or CSV"),
    (b"ORC\x11", "an ORC file; convert it to Parquet or CSV"),
    (b"FEA1\0", "a Feather version 1 file; convert it to Arrow IPC or Parquet"),
    (b"SQLite format 3\0", "a SQLite database; export the table as CSV"),
    (b"\x93NUMPY", "a NumPy array; convert it to Parquet or CSV"),
    (b"\x89HDF\r\n", "an HDF5 file; convert it to Parquet or CSV"),
    (b"\x80\x04\x95", "a Python pickle; convert it to Parquet or CSV"),
    (b"\x80\x05\x95", "a Python pickle; convert it to Parquet or CSV"),
    (b"\xff\xfe\0\0", "UTF-32 text; convert it to UTF-8"),
    (b"\0\0\xfe\xff", "UTF-32 text; convert it to UTF-8"),
];

/// A key could start like these, so `--format` overrides them.
const TEXT_FORMATS: &[(&[u8], &str)] = &[
    (b"%PDF-", "a PDF document"),
    (b"<?xml ", "XML"),
    (b"<!DOCTYPE html", "HTML"),
    (b"<!doctype html", "HTML"),
    (b"version https://git-lfs", "a Git LFS pointer"),
];

const JSON: &str = "JSON or JSON Lines";
const EXTENSIONS: &[(&str, &str)] =
    &[("json", JSON), ("jsonl", JSON), ("ndjson", JSON), ("orc", "an ORC file")];

/// How many leading bytes are parsed to recognise JSON.
const JSON_SAMPLE_LEN: usize = 4096;

/// Rejects an input whose first bytes, before decoding, are the signature of a binary format.
pub fn reject_binary_format(prefix: &[u8]) -> Result<()> {
    // The block size, a digit, is between the two parts of the bzip2 signature.
    if prefix.starts_with(b"BZh") && prefix.get(4..10) == Some(b"1AY&SY") {
        bail!("it is compressed with bzip2; pipe it in through bzcat");
    }
    match find_signature(BINARY_FORMATS, prefix) {
        Some(description) => bail!("it is {description}"),
        None => Ok(()),
    }
}

/// Rejects an input whose extension or first decoded `text` shows an unsupported format.
pub fn reject_text_format(path: &Path, text: &[u8]) -> Result<()> {
    let extension = path.extension().unwrap_or_default();
    let by_extension = EXTENSIONS.iter().find(|(other, _)| extension.eq_ignore_ascii_case(other));
    let text = text.trim_ascii_start();
    let description = find_signature(TEXT_FORMATS, text)
        .or_else(|| starts_with_json(text).then_some(JSON))
        .or(by_extension.map(|&(_, description)| description));
    match description {
        Some(description) => bail!(
            "it is {description}, which is not a supported format; convert it to Parquet or CSV, \
             or pass --format lines if each line is a key"
        ),
        None => Ok(()),
    }
}

fn find_signature(formats: &[(&[u8], &'static str)], prefix: &[u8]) -> Option<&'static str> {
    formats.iter().find(|(signature, _)| prefix.starts_with(signature)).map(|&(_, name)| name)
}

/// Whether `text` starts with a JSON object or array that ends a line or exceeds the sample.
fn starts_with_json(text: &[u8]) -> bool {
    if !matches!(text.first(), Some(b'{' | b'[')) {
        return false;
    }
    let sample = &text[..text.len().min(JSON_SAMPLE_LEN)];
    let mut values = Deserializer::from_slice(sample).into_iter::<Value>();
    match values.next() {
        Some(Ok(_)) => {
            let mut rest = sample[values.byte_offset()..].iter();
            rest.find(|&&byte| byte != b' ').is_none_or(|&byte| is_line_end(byte))
        }
        Some(Err(error)) => error.is_eof(),
        None => false,
    }
}
