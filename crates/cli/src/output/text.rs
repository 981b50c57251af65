//! Encoding rows as CSV, TSV or lines.
//!
//! A null is an empty cell, and empty text is `""`. `simd-csv` and `arrow-csv` write the two
//! alike.

use anyhow::{Context, Result, ensure};
use arrow_array::{Array, RecordBatch};
use arrow_schema::Schema;

use crate::{display::format_column, format::Format, reporter::format_excerpt};

pub fn encode_header(schema: &Schema, format: Format) -> Vec<u8> {
    let mut text = Vec::new();
    if format != Format::Lines {
        let names = schema.fields().iter().map(|field| Some(field.name().as_bytes()));
        write_row(names, format, &mut text);
    }
    text
}

pub fn encode_rows(batch: &RecordBatch, format: Format) -> Result<Vec<u8>> {
    let columns = batch.schema_ref().fields().iter().zip(batch.columns());
    let columns = columns.map(|(field, column)| format_column(field, column));
    let columns = columns
        .collect::<Result<Vec<_>>>()
        .context("cannot write these rows as text; choose an --output such as rows.parquet")?;
    let mut text = Vec::with_capacity(
        columns.iter().map(|cells| cells.value_data().len() + cells.len()).sum(),
    );
    for row in 0..batch.num_rows() {
        let mut cells = columns.iter().map(|cells| cells.is_valid(row).then(|| cells.value(row)));
        if format != Format::Lines {
            write_row(cells, format, &mut text);
            continue;
        }
        if let Some(line) = cells.next().flatten() {
            ensure!(
                !line.is_empty(),
                "a value is empty in column {:?}, and an empty line is not a row; use --to csv",
                batch.schema_ref().field(0).name()
            );
            ensure!(
                !line.contains(&b'\n') && !line.contains(&b'\r'),
                "a value has a line end in it: {}; use --to csv",
                format_excerpt(line)
            );
            text.extend(line);
        }
        text.push(b'\n');
    }
    Ok(text)
}

fn write_row<'a>(
    cells: impl Iterator<Item = Option<&'a [u8]>>,
    format: Format,
    text: &mut Vec<u8>,
) {
    let delimiter = if format == Format::Tsv { b'\t' } else { b',' };
    for (index, cell) in cells.enumerate() {
        if index > 0 {
            text.push(delimiter);
        }
        match cell {
            Some(cell) if needs_quotes(cell, delimiter) => {
                text.push(b'"');
                for part in cell.split_inclusive(|&byte| byte == b'"') {
                    text.extend(part);
                    text.extend(part.last().filter(|&&byte| byte == b'"'));
                }
                text.push(b'"');
            }
            _ => text.extend(cell.unwrap_or_default()),
        }
    }
    text.push(b'\n');
}

fn needs_quotes(cell: &[u8], delimiter: u8) -> bool {
    let is_special =
        |byte: u8| (byte == delimiter) | (byte == b'"') | (byte == b'\n') | (byte == b'\r');
    // A reader skips a row of unquoted white space.
    cell.trim_ascii_start().is_empty()
        || cell.iter().fold(false, |any, &byte| any | is_special(byte))
}
