//! CSV, TSV and line input. Each chunk is a block of complete rows.

mod blocks;
mod dialect;
mod header;
mod records;
mod unsupported_formats;

use std::{iter, ops::Range, path::Path, sync::Arc};

use anyhow::{Context, Result, anyhow, bail, ensure};
use arrow_array::{
    RecordBatch,
    builder::{LargeBinaryBuilder, StringBuilder},
};
use arrow_buffer::BooleanBuffer;
use arrow_schema::{DataType, Field, Schema};
use cuckoo_simd_arrow::Kind;
use memchr::{memchr, memchr_iter, memchr2};

use self::{
    blocks::{BlockReader, TextBlock},
    dialect::{Dialect, count_lines, is_line_end},
    header::{Header, find_header},
    records::{Record, try_for_each_record},
    unsupported_formats::{reject_binary_format, reject_text_format},
};
use super::{
    Chunk, ChunkIterator, InputDescriptor, KeyBatch, ReadRequest,
    convert::{CandidateKinds, parse_keys},
    raw_input::RawInput,
    warning::find_key_warning,
};
use crate::{
    format::Format,
    pipeline::Emit,
    reporter::{format_count, format_excerpt},
};

/// How many leading bytes are searched for the zero bytes of UTF-16 and binary data.
const NUL_SAMPLE_LEN: usize = 64;
/// Bounds the preallocation for a block, since one long row can have millions of lines.
const MAX_RESERVED_ROWS: u64 = 1 << 15;
const NOT_UTF_8_ERROR: &str = "it starts with zero bytes, so it is binary data or not UTF-8 text; \
                         name its --encoding, such as utf-16le, or its --format";
const UNCLOSED_QUOTE_ERROR: &str = "a quote does not close at the end of its cell; \
                              if quotes are plain text here, pass --no-quotes";

/// The state that the chunks of one text input share.
struct TextInput {
    descriptor: Arc<InputDescriptor>,
    dialect: Dialect,
    key_indices: Vec<usize>,
    candidate_kinds: Vec<CandidateKinds>,
    /// A row may omit trailing columns that have no name.
    min_cell_count: usize,
    request: Arc<ReadRequest>,
}

pub fn read_chunks(
    raw_input: RawInput,
    format: Option<Format>,
    request: Arc<ReadRequest>,
) -> Result<ChunkIterator> {
    reject_binary_format(raw_input.prefix())?;
    let (name, prefix, options) =
        (raw_input.name.clone(), raw_input.prefix().to_vec(), &request.options);
    let stream = request.reporter.progress_bar().wrap_read(raw_input.into_stream());
    let mut reader = BlockReader::new(stream, &prefix, options.encoding)?;
    while reader.peek_rows(Dialect::LINES).is_empty() && !reader.is_at_end() {
        reader.fill_buffer()?;
    }
    let is_detected = options.format.is_none();
    if is_detected {
        reject_text_format(Path::new(&name), reader.buffer())?;
    }
    let sample = reader.buffer().iter().take(NUL_SAMPLE_LEN).copied();
    let has_nul = is_detected && sample.clone().any(|byte| byte == 0);
    let first_line_has_nul =
        has_nul && sample.take_while(|&byte| !is_line_end(byte)).any(|byte| byte == 0);

    let has_table_flags = !options.keys.is_empty() || options.delimiter.is_some();
    let is_table = format.map_or(has_table_flags, |format| format != Format::Lines);
    let (descriptor, dialect, key_indices) = if is_table {
        let header = match find_header(&mut reader, format, options) {
            Err(_) if first_line_has_nul => bail!(NOT_UTF_8_ERROR),
            header => header?,
        };
        let Some(header) = header else {
            const EMPTY: &str = "it is empty, with no header row";
            if !options.no_header {
                ensure!(request.allows_empty_tables, EMPTY);
                request.reporter.add_warning(u64::MAX, format!("{name}: {EMPTY}"));
            }
            return Ok(Box::new(iter::empty()));
        };
        // A header that names the key confirms the encoding. Without one, the keys are checked.
        ensure!(!(has_nul && options.no_header && has_nul_key(&reader, &header)), NOT_UTF_8_ERROR);
        let mut block = reader.take_block(header.span.end);
        check_header_quotes(&block, &header, options.format)?;
        let delimiter = header.dialect.delimiter;
        let detected_format = if delimiter == Some(b'\t') { Format::Tsv } else { Format::Csv };
        let descriptor = InputDescriptor {
            header: terminate_last_line(block.text.split_off(header.span.start)),
            delimiter,
            ..make_descriptor(name, format.unwrap_or(detected_format), &header.names)
        };
        (descriptor, header.dialect, header.key_indices)
    } else {
        ensure!(!has_nul, NOT_UTF_8_ERROR);
        ensure!(
            options.keys.is_empty(),
            "lines have no columns; leave out --key {}",
            options.keys.join(",")
        );
        (make_lines_descriptor(name), Dialect::LINES, vec![0])
    };

    let candidate_kinds = request.choose_candidate_kinds(key_indices.len())?;
    let last_named = descriptor.schema.fields().iter().rposition(|field| !field.name().is_empty());
    let min_cell_count = key_indices.iter().copied().chain(last_named).max().unwrap_or(0) + 1;
    let descriptor = Arc::new(descriptor);
    let input = Arc::new(TextInput {
        descriptor,
        dialect,
        key_indices,
        candidate_kinds,
        min_cell_count,
        request,
    });

    let empty_block = iter::once(Ok(reader.take_block(0)));
    let blocks = empty_block.chain(iter::from_fn(move || reader.read_block(dialect).transpose()));
    Ok(Box::new(blocks.map(move |block| {
        let (input, block) = (Arc::clone(&input), Arc::new(block?));
        Ok(Box::new(TextChunk { input, block, spans: Arc::default() }) as _)
    })))
}

/// Whether a key cell of the first buffered row contains a zero byte.
fn has_nul_key(reader: &BlockReader, header: &Header) -> bool {
    let result = try_for_each_record(reader.peek_rows(header.dialect), header.dialect, |record| {
        Err(header.key_indices.iter().any(|&index| record.get_raw_cell(index).contains(&0)))
    });
    result == Err(true)
}

/// Whether quoting applies to tab-separated text without a `--format csv` that requests it.
fn has_ambiguous_quotes(dialect: Dialect, format: Option<Format>) -> bool {
    dialect.has_quoting && dialect.delimiter == Some(b'\t') && format != Some(Format::Csv)
}

/// Rejects a TSV `row` in which several lines have `column_count` cells each. Many TSV writers
/// quote nothing, so these lines may be rows between two literal quotes.
fn reject_joined_rows(row: &[u8], column_count: usize) -> Result<()> {
    let is_row = |line: &&[u8]| memchr_iter(b'\t', line).count() + 1 >= column_count.max(2);
    let row_count = row.split(|&byte| is_line_end(byte)).filter(is_row).count();
    ensure!(
        row_count < 2,
        "a quote joins {row_count} lines that could each be a row; pass --no-quotes if quotes are \
         plain text here, or --format csv --delimiter tab if they enclose one cell"
    );
    Ok(())
}

/// Rejects a header in which a quote has joined data rows to a column name.
fn check_header_quotes(block: &TextBlock, header: &Header, format: Option<Format>) -> Result<()> {
    let row = &block.text[header.span.clone()];
    let result = try_for_each_record(row, header.dialect, |record| {
        ensure!(!record.has_unclosed_quote(), UNCLOSED_QUOTE_ERROR);
        if has_ambiguous_quotes(header.dialect, format) {
            reject_joined_rows(row, record.len())?;
        }
        Ok(())
    });
    result.with_context(|| format!("line {}", block.get_line_number(header.span.start)))
}

pub fn make_lines_descriptor(name: String) -> InputDescriptor {
    make_descriptor(name, Format::Lines, &["key".into()])
}

fn make_descriptor(name: String, format: Format, column_names: &[String]) -> InputDescriptor {
    let fields = column_names.iter().map(|name| Field::new(name.trim(), DataType::Utf8, true));
    InputDescriptor::new(name, format, Arc::new(Schema::new(fields.collect::<Vec<_>>())))
}

/// The last row of a file may lack its line end, and another file's rows may follow it.
fn terminate_last_line(mut rows: Vec<u8>) -> Vec<u8> {
    if rows.last().is_some_and(|&byte| !is_line_end(byte)) {
        rows.push(b'\n');
    }
    rows
}

struct TextChunk {
    input: Arc<TextInput>,
    block: Arc<TextBlock>,
    /// The byte range of each row in `block`, once the keys have been read.
    spans: Arc<Vec<Range<u32>>>,
}

impl TextChunk {
    fn format_location(&self, offset: usize) -> String {
        format!("{}, line {}", self.input.descriptor.name, self.block.get_line_number(offset))
    }

    fn add_warning(&self, offset: usize, warning: &str) {
        let warning = format!("{}: {warning}", self.format_location(offset));
        self.input.request.reporter.add_warning(self.block.get_line_number(offset), warning);
    }

    #[cold]
    fn make_row_error(&self, record: &Record, column_count: usize) -> anyhow::Error {
        let location = self.format_location(record.span.start);
        if record.has_unclosed_quote() {
            return anyhow!("{location}: {UNCLOSED_QUOTE_ERROR}");
        }
        let row = format_excerpt(self.block.text[record.span.clone()].trim_ascii_end());
        let (cells, columns) =
            (format_count(record.len(), "cell"), format_count(column_count, "column"));
        anyhow!("{location}: {row} has {cells}, but the table has {columns}")
    }

    /// Checks the TSV rows, among `spans`, that have a line end inside quotes.
    fn check_multiline_rows(&self, spans: &[Range<u32>]) -> Result<()> {
        let (text, min_cell_count) = (&self.block.text, self.input.min_cell_count);
        // Most blocks have no quote, or one line for each row.
        if memchr(b'"', text).is_none() || count_lines(text.trim_ascii_end()) < spans.len() as u64 {
            return Ok(());
        }
        for span in spans {
            let (start, row) = (span.start as usize, &text[span.start as usize..span.end as usize]);
            if memchr2(b'\n', b'\r', row.trim_suffix(b"\n").trim_suffix(b"\r")).is_none() {
                continue;
            }
            reject_joined_rows(row, min_cell_count).with_context(|| self.format_location(start))?;
            // With one column any line could be a row, so an error would reject valid files.
            if min_cell_count == 1 {
                self.add_warning(
                    start,
                    "a quoted key spans several lines; if quotes are plain text here, \
                     pass --no-quotes",
                );
                break;
            }
        }
        Ok(())
    }
}

impl Chunk for TextChunk {
    fn descriptor(&self) -> &Arc<InputDescriptor> {
        &self.input.descriptor
    }

    fn read_keys(&mut self, emit: Emit<KeyBatch>) -> Result<()> {
        let TextInput {
            descriptor,
            dialect,
            key_indices,
            candidate_kinds,
            min_cell_count,
            request,
        } = &*self.input;
        let (text, options) = (&self.block.text, &request.options);
        let (column_count, min_cell_count) = (descriptor.schema.fields().len(), *min_cell_count);
        let row_capacity = self.block.line_count.min(MAX_RESERVED_ROWS) as usize + 1;
        let mut spans = Vec::with_capacity(row_capacity);
        let make_builder = |_| LargeBinaryBuilder::with_capacity(row_capacity, 8 * row_capacity);
        let mut columns: Vec<_> = key_indices.iter().map(make_builder).collect();
        try_for_each_record(
            text,
            *dialect,
            #[inline(always)]
            |record| {
                if record.has_unclosed_quote()
                    || record.len() < min_cell_count
                    || (column_count..record.len()).any(|column| !record.is_blank(column))
                {
                    return Err(self.make_row_error(record, column_count));
                }
                for (&index, column) in iter::zip(key_indices, &mut columns) {
                    let raw_cell = record.get_raw_cell(index);
                    if raw_cell.is_empty() || options.trim && raw_cell.trim_ascii().is_empty() {
                        column.append_null();
                    } else {
                        column.append_value(&*record.unquote_cell(raw_cell));
                    }
                }
                spans.push(record.span.start as u32..record.span.end as u32);
                Ok(())
            },
        )?;
        if has_ambiguous_quotes(*dialect, options.format) {
            self.check_multiline_rows(&spans)?;
        }
        let columns: Vec<_> = columns.iter_mut().map(LargeBinaryBuilder::finish).collect();
        let warnings = iter::zip(&columns, candidate_kinds)
            .filter(|(_, kinds)| kinds[0] == Kind::Text)
            .filter_map(|(column, _)| find_key_warning(column, options));
        if let Some((row, warning)) = warnings.min_by_key(|&(row, _)| row) {
            self.add_warning(spans[row].start as usize, warning);
        }
        let locate_row = |row: usize| self.format_location(spans[row].start as usize);
        let keys = parse_keys(&columns, candidate_kinds, request, locate_row)?;
        self.spans = Arc::new(spans);

        let (block, spans) = (Arc::clone(&self.block), Arc::clone(&self.spans));
        let describe_row = Box::new(move |row: usize| {
            let (start, end) = (spans[row].start as usize, spans[row].end as usize);
            let row = format_excerpt(block.text[start..end].trim_ascii_end());
            format!("line {} ({row})", block.get_line_number(start))
        });
        emit(KeyBatch { keys, descriptor: Arc::clone(descriptor), describe_row })
    }

    fn read_rows(&self, selection: &BooleanBuffer, emit: Emit<RecordBatch>) -> Result<()> {
        let (schema, row_count) = (&self.input.descriptor.schema, selection.count_set_bits());
        let make_builder = |_| StringBuilder::with_capacity(row_count, 8 * row_count);
        let mut columns: Vec<_> = schema.fields().iter().map(make_builder).collect();
        let mut selection = selection.iter();
        try_for_each_record(&self.block.text, self.input.dialect, |record| {
            if selection.next() != Some(true) {
                return anyhow::Ok(());
            }
            for (index, column) in columns.iter_mut().enumerate() {
                let raw_cell = record.get_raw_cell(index);
                let cell = record.unquote_cell(raw_cell);
                let text = str::from_utf8(&cell).ok().with_context(|| {
                    let location = self.format_location(record.span.start);
                    format!("{location}: column {} is not UTF-8; name the --encoding", index + 1)
                })?;
                column.append_option((!raw_cell.is_empty()).then_some(text));
            }
            Ok(())
        })?;
        let columns = columns.iter_mut().map(|column| Arc::new(column.finish()) as _).collect();
        emit(RecordBatch::try_new(Arc::clone(schema), columns)?)
    }

    fn copy_raw_rows(&self, selection: &BooleanBuffer) -> Option<Vec<u8>> {
        let mut rows = Vec::new();
        for Range { start, end } in selection.set_indices().map(|row| self.spans[row].clone()) {
            rows.extend_from_slice(&self.block.text[start as usize..end as usize]);
        }
        Some(terminate_last_line(rows))
    }
}
