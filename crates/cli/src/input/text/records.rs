//! Parsing text into rows and cells with `simd-csv`.
//!
//! That parser supports neither CR line ends nor literal quotes. It reads a copy of the text in
//! which those bytes are replaced, and the cells are sliced from the original at the same offsets.

use std::{borrow::Cow, io::Read, ops::Range};

use memchr::{memchr, memchr_iter, memchr2_iter};
use simd_csv::{ZeroCopyByteRecord, ZeroCopyReaderBuilder, unescape};

use super::dialect::{Dialect, find_closing_quote, is_line_end};

/// Replaces a literal quote. It is not ASCII, so it is never the delimiter.
const MASK_BYTE: u8 = 0xFF;
/// The parser's quote when quoting is off. Each CR in its input is then replaced.
const UNUSED_BYTE: u8 = b'\r';
/// Precedes the parser's input, because it copies its first row and strips a byte-order mark.
const DUMMY_HEADER: &[u8] = b"header\n";

pub struct Record<'a> {
    /// The byte range of the row in the text, with its line end.
    pub span: Range<usize>,
    quoting: Quoting,
    row: &'a [u8],
    /// `None` if the row is a line, which is one cell.
    masked_cells: Option<&'a ZeroCopyByteRecord<'a>>,
    dialect: Dialect,
}

/// How a row uses quotes.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Quoting {
    None,
    /// Each quote is the first or last byte of a quoted cell.
    Enclosing,
    /// There are also escaped quotes, or padding around quoted cells.
    Escaped,
    Invalid,
}

impl<'a> Record<'a> {
    pub fn len(&self) -> usize {
        self.masked_cells.map_or(1, ZeroCopyByteRecord::len)
    }

    /// Whether a cell opens a quote that does not close at the cell's end.
    pub fn has_unclosed_quote(&self) -> bool {
        self.quoting == Quoting::Invalid
    }

    /// The cell as written, with any quotes. It is empty if the row has no such column.
    #[inline]
    pub fn get_raw_cell(&self, column: usize) -> &'a [u8] {
        let Some(cells) = self.masked_cells else { return self.row };
        let Some(cell) = cells.get(column) else { return &[] };
        let start = cell.as_ptr().addr() - cells.as_slice().as_ptr().addr();
        &self.row[start..start + cell.len()]
    }

    pub fn get_cell(&self, column: usize) -> Cow<'a, [u8]> {
        self.unquote_cell(self.get_raw_cell(column))
    }

    /// The value of a raw `cell` of this row.
    #[inline(always)]
    pub fn unquote_cell(&self, cell: &'a [u8]) -> Cow<'a, [u8]> {
        match (self.quoting, cell) {
            (Quoting::Enclosing, [b'"', value @ .., b'"']) => value.into(),
            (Quoting::None | Quoting::Enclosing, _) => cell.into(),
            _ => unescape_cell(cell, self.dialect),
        }
    }

    pub fn is_blank(&self, column: usize) -> bool {
        self.get_cell(column).trim_ascii().is_empty()
    }
}

/// Calls `visit` on each row of `text`, which starts at a row boundary, until it returns an error.
/// Rows of only white space and delimiters are skipped.
#[inline]
pub fn try_for_each_record<E>(
    text: &[u8],
    dialect: Dialect,
    mut visit: impl FnMut(&Record) -> Result<(), E>,
) -> Result<(), E> {
    let mut start = 0;
    let Some(delimiter) = dialect.delimiter else {
        for end in memchr2_iter(b'\n', b'\r', text).chain([text.len()]) {
            let (row, span) = (&text[start..end], start..skip_line_end(text, end));
            start = end + 1;
            if !row.iter().all(u8::is_ascii_whitespace) {
                visit(&Record { span, quoting: Quoting::None, row, masked_cells: None, dialect })?;
            }
        }
        return Ok(());
    };
    let has_quotes = dialect.has_quoting && memchr(b'"', text).is_some();
    let mut builder = ZeroCopyReaderBuilder::new();
    builder.flexible(true).delimiter(delimiter).quote(if dialect.has_quoting {
        b'"'
    } else {
        UNUSED_BYTE
    });
    let mut masked = Cow::Borrowed(text);
    if memchr(b'\r', text).is_some() && (!dialect.has_quoting || has_bare_cr(text)) {
        let replace_cr = |(index, &byte): (usize, &u8)| {
            let is_kept = dialect.has_quoting && text.get(index + 1) == Some(&b'\n');
            if byte == b'\r' && !is_kept { b'\n' } else { byte }
        };
        masked = text.iter().enumerate().map(replace_cr).collect();
    }
    // Literal quotes are rare, so they are masked only after a row fails validation.
    for are_quotes_masked in [false, true] {
        let mut reader = builder.from_reader(DUMMY_HEADER.chain(&masked[start..]));
        // Reading a slice cannot fail. The result is borrowed, since a move stalls on each row.
        while let Ok(Some(masked_cells)) = &reader.read_byte_record() {
            let quoting =
                if has_quotes { classify_quotes(masked_cells, dialect) } else { Quoting::None };
            if quoting == Quoting::Invalid && !are_quotes_masked {
                break;
            }
            while is_line_end(text[start]) {
                start += 1;
            }
            let end = start + masked_cells.as_slice().len();
            let (row, span) = (&text[start..end], start..skip_line_end(text, end));
            start = span.end;
            if !row.iter().all(|&byte| byte.is_ascii_whitespace() || byte == delimiter) {
                visit(&Record { span, quoting, row, masked_cells: Some(masked_cells), dialect })?;
            }
        }
        for range in dialect.find_unquoted_ranges(text, start) {
            for index in memchr_iter(b'"', &text[range.clone()]) {
                masked.to_mut()[range.start + index] = MASK_BYTE;
            }
        }
    }
    Ok(())
}

/// Whether a CR has no LF after it. The fold has no early exit, so that it is vectorised.
fn has_bare_cr(text: &[u8]) -> bool {
    text.array_windows().fold(text.ends_with(b"\r"), |is_found, &[byte, next]| {
        is_found | ((byte == b'\r') & (next != b'\n'))
    })
}

/// The offset after the line end at `offset`, which may also be the end of `text`.
#[inline]
fn skip_line_end(text: &[u8], offset: usize) -> usize {
    if text[offset..].starts_with(b"\r\n") { offset + 2 } else { text.len().min(offset + 1) }
}

#[inline]
fn classify_quotes(cells: &ZeroCopyByteRecord, dialect: Dialect) -> Quoting {
    let is_enclosed = |cell: &&[u8]| matches!(cell, [b'"', .., b'"']);
    let is_valid = |cell| match dialect.strip_opening_quote(cell) {
        Some(quoted) => find_closing_quote(quoted).is_some_and(|index| index + 1 == quoted.len()),
        None => memchr(b'"', cell).is_none(),
    };
    match bytecount::count(cells.as_slice(), b'"') {
        0 => Quoting::None,
        count if count == 2 * cells.iter().filter(is_enclosed).count() => Quoting::Enclosing,
        _ if cells.iter().all(is_valid) => Quoting::Escaped,
        _ => Quoting::Invalid,
    }
}

/// The value of any raw `cell`. Text after an early closing quote is kept as it is.
fn unescape_cell(cell: &[u8], dialect: Dialect) -> Cow<'_, [u8]> {
    let Some(quoted) = dialect.strip_opening_quote(cell) else { return cell.into() };
    match find_closing_quote(quoted) {
        Some(index) if index + 1 == quoted.len() => unescape(&quoted[..index], b'"'),
        Some(index) => [&unescape(&quoted[..index], b'"'), &quoted[index + 1..]].concat().into(),
        None => unescape(quoted, b'"'),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CSV: Dialect = Dialect { delimiter: Some(b','), has_quoting: true };

    /// The cells, the bytes and `has_unclosed_quote` of each row.
    fn parse_rows(text: &[u8]) -> Vec<(Vec<Vec<u8>>, Vec<u8>, bool)> {
        let mut rows = Vec::new();
        let Ok(()) = try_for_each_record(text, CSV, |record| {
            let cells = (0..record.len()).map(|column| record.get_cell(column).to_vec()).collect();
            rows.push((cells, text[record.span.clone()].to_vec(), record.has_unclosed_quote()));
            Ok::<_, !>(())
        });
        rows
    }

    #[test]
    fn splitting_at_the_last_row_end_changes_no_row() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let text: Vec<u8> =
                (0..random.usize(..48)).map(|_| b"ab ,,\"\"\n\r"[random.usize(..9)]).collect();
            let prefix = &text[..random.usize(..=text.len())];
            let (head, tail) = text.split_at(CSV.find_last_row_end(prefix));
            let rows = [parse_rows(head), parse_rows(tail)].concat();
            assert_eq!(rows, parse_rows(&text), "{}", text.escape_ascii());
        }
    }

    #[test]
    fn random_cells_round_trip() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let (mut text, mut expected) = (String::new(), Vec::new());
            for _ in 0..8 {
                text += random.choice(["\n", "\r\n", "\r"]).unwrap();
                text += "first";
                let mut row = vec![b"first".to_vec()];
                for _ in 0..random.usize(..4) {
                    let fragments = ["", "a", &"b".repeat(70), " ", ",", "\"", "\n", "\r"];
                    let cell = [0; 2].map(|_| random.choice(fragments).unwrap()).concat();
                    text += &match cell.contains([',', '"', '\n', '\r']) || random.bool() {
                        true => format!(",\"{}\"", cell.replace('"', "\"\"")),
                        false => format!(",{cell}"),
                    };
                    row.push(cell.into_bytes());
                }
                expected.push((row, false));
            }
            let rows = parse_rows(text.as_bytes()).into_iter();
            assert!(rows.map(|(row, _, is_unclosed)| (row, is_unclosed)).eq(expected), "{text:?}");
        }
    }

    #[test]
    fn enclosing_quotes_are_removed_and_unclosed_quotes_are_detected() {
        let rows = parse_rows(b"5\" nail, \"a,\"\"b\"\"\n\" ,\"\"\r\n\"open,1\n\"next,2");
        assert_eq!(rows[0].0, [&b"5\" nail"[..], b"a,\"b\"\n", b""]);
        assert_eq!((rows.len(), rows[0].2, rows[1].2), (2, false, true));
    }

    #[test]
    fn a_byte_order_mark_at_the_start_of_a_block_is_part_of_its_cell() {
        assert_eq!(parse_rows("\u{feff}a,b".as_bytes())[0].0, ["\u{feff}a".as_bytes(), b"b"]);
    }
}
