//! Detecting a table's header row and delimiter.
//!
//! The header is the first row that contains the `--key` name, and the delimiter is the one under
//! which that name is a cell.

use std::{cmp::Reverse, ops::Range};

use anyhow::{Result, bail};

use super::{
    blocks::BlockReader,
    dialect::{Dialect, count_lines},
    records::try_for_each_record,
};
use crate::{args, format::Format, input::columns};

const DELIMITERS: [u8; 4] = *b",\t;|";
/// The maximum number of rows above the header.
const MAX_TITLE_ROWS: usize = 30;

pub struct Header {
    pub dialect: Dialect,
    /// The header's cells, or the column numbers with `--no-header`.
    pub names: Vec<String>,
    pub key_indices: Vec<usize>,
    /// The header's byte range in the reader's buffer. The data starts at its end.
    pub span: Range<usize>,
}

/// Buffers the input up to its header. Returns `None` if the input has no rows.
pub fn find_header(
    reader: &mut BlockReader,
    format: Option<Format>,
    options: &args::InputOptions,
) -> Result<Option<Header>> {
    let default_delimiter = if format == Some(Format::Tsv) { b'\t' } else { b',' };
    let mut delimiters = options.delimiter.map_or(DELIMITERS.to_vec(), |chosen| vec![chosen]);
    delimiters.sort_by_key(|&delimiter| delimiter != default_delimiter);
    let has_quoting = !options.no_quotes;
    loop {
        let samples: Vec<_> = delimiters
            .iter()
            .map(|&delimiter| Dialect { delimiter: Some(delimiter), has_quoting })
            .map(|dialect| RowSample::parse(reader.peek_rows(dialect), dialect))
            .collect();
        let is_complete =
            reader.is_at_end() || samples.iter().any(|sample| sample.rows.len() > MAX_TITLE_ROWS);
        let header = match options.no_header {
            true if is_complete => make_numbered_header(&samples, &options.keys)?,
            true => None,
            false => find_named_header(&samples, &options.keys)?,
        };
        match header {
            None if is_complete => return reject_missing_header(&samples, &options.keys),
            None => reader.fill_buffer()?,
            header => return Ok(header),
        }
    }
}

/// The first rows of the input, parsed in one dialect.
struct RowSample {
    dialect: Dialect,
    rows: Vec<SampleRow>,
}

struct SampleRow {
    cells: Vec<String>,
    /// The number of non-blank cells, or 0 in a comment or a row with an unclosed quote.
    value_count: usize,
    span: Range<usize>,
    follows_blank_row: bool,
}

impl RowSample {
    fn parse(text: &[u8], dialect: Dialect) -> Self {
        let mut rows: Vec<SampleRow> = Vec::new();
        let _ = try_for_each_record(text, dialect, |record| {
            let (columns, span) = (0..record.len(), record.span.clone());
            let is_ignored = record.has_unclosed_quote() || record.get_cell(0).starts_with(b"# ");
            let value_count =
                columns.clone().filter(|&column| !is_ignored && !record.is_blank(column)).count();
            let previous_end = rows.last().map_or(0, |row| row.span.end);
            let follows_blank_row = count_lines(&text[previous_end..span.start]) > 0
                || rows.last().is_some_and(|row| row.cells.concat().trim().is_empty());
            let cells =
                columns.map(|column| String::from_utf8_lossy(&record.get_cell(column)).into());
            rows.push(SampleRow { cells: cells.collect(), value_count, span, follows_blank_row });
            if rows.len() > MAX_TITLE_ROWS { Err(()) } else { Ok(()) }
        });
        Self { dialect, rows }
    }

    /// The rows that have only titles above them. Below rows that form a table, a cell that matches
    /// the key's name is data, and using its row as the header would drop those rows.
    fn iter_header_candidates(&self) -> impl Iterator<Item = &SampleRow> {
        self.rows.iter().enumerate().filter_map(|(index, row)| {
            let full_rows =
                self.rows[..index].iter().filter(|above| above.value_count >= row.value_count);
            let table_rows = full_rows.clone().filter(|above| above.cells.len() == row.cells.len());
            (full_rows.count() == 0 || row.follows_blank_row && table_rows.count() <= 1)
                .then_some(row)
        })
    }
}

/// The first row that names `keys`, under the delimiter that gives it the most cells.
fn find_named_header(samples: &[RowSample], keys: &[String]) -> Result<Option<Header>> {
    let mut headers = Vec::new();
    for sample in samples.iter().filter(|_| !keys.is_empty()) {
        for row in sample.iter_header_candidates() {
            if let Some(key_indices) = columns::find_key_indices(keys, &row.cells)? {
                let (names, span) = (row.cells.clone(), row.span.clone());
                headers.push(Header { dialect: sample.dialect, names, key_indices, span });
                break;
            }
        }
    }
    Ok(headers.into_iter().min_by_key(|header| (header.span.start, Reverse(header.names.len()))))
}

/// With `--no-header`, any delimiter but the format's default must be given explicitly.
fn make_numbered_header(samples: &[RowSample], keys: &[String]) -> Result<Option<Header>> {
    let Some(first_row) = samples[0].rows.first() else { return Ok(None) };
    let splits_all_rows = |sample: &&RowSample| sample.rows.iter().all(|row| row.cells.len() > 1);
    if let (1, Some(other)) = (first_row.cells.len(), samples[1..].iter().find(splits_all_rows)) {
        let other = char::from(other.dialect.delimiter.unwrap_or_default());
        bail!("every row has a {other:?}, which may separate its cells; name the --delimiter");
    }
    let names: Vec<_> = (1..=first_row.cells.len()).map(|column| column.to_string()).collect();
    let key_indices = columns::resolve_key_indices(keys, &names)?;
    Ok(Some(Header { dialect: samples[0].dialect, names, key_indices, span: 0..0 }))
}

/// Fails with the cells of the most likely header row, unless there are no rows.
fn reject_missing_header(samples: &[RowSample], keys: &[String]) -> Result<Option<Header>> {
    let candidates = samples.iter().flat_map(RowSample::iter_header_candidates);
    let Some(row) = candidates.min_by_key(|row| (Reverse(row.value_count), row.span.start)) else {
        return Ok(None);
    };
    match columns::resolve_key_indices(keys, &row.cells) {
        Err(error) => bail!("{error} (if that row is data, see --no-header)"),
        // A single column needs no name, but its first row could be a header or a key.
        Ok(_) => bail!(
            "pass --key {} if that is the header, or else --no-header",
            columns::format_names(&row.cells)
        ),
    }
}
