//! The delimiter and quoting of a text input, and the location of its quoted cells.
//!
//! `simd-csv` takes every quote for the start or end of a quoted cell. Here a quote opens one only
//! at the start of a cell, so that `5" nail` is text.

use std::{iter, ops::Range};

use memchr::{memchr, memchr_iter, memrchr_iter, memrchr2};

#[derive(Clone, Copy)]
pub struct Dialect {
    /// `None` makes each line one cell.
    pub delimiter: Option<u8>,
    pub has_quoting: bool,
}

impl Dialect {
    pub const LINES: Self = Self { delimiter: None, has_quoting: false };

    /// The length of the complete rows at the start of `text`, which may end inside a row.
    ///
    /// This runs on one thread at a time, so it scans only the last sixteenth if that suffices.
    pub fn find_last_row_end(self, text: &[u8]) -> usize {
        // A final CR may be the first byte of a CRLF.
        let text = text.trim_suffix(b"\r");
        let find_line_end = |range: Range<usize>| {
            memrchr2(b'\n', b'\r', &text[range.clone()]).map(|index| range.start + index + 1)
        };
        if !self.has_quoting {
            return find_line_end(0..text.len()).unwrap_or(0);
        }
        let scan = |start| self.find_unquoted_ranges(text, start).filter_map(find_line_end).last();
        // A single quote after cell text either closes the cell or is literal, whatever precedes.
        let unquoted_offset = memrchr_iter(b'"', &text[..text.len() / 16 * 15]).find(|&index| {
            !self.is_cell_start(text, index) && text[index - 1] != b'"' && text[index + 1] != b'"'
        });
        unquoted_offset.and_then(|index| scan(index + 1)).or_else(|| scan(0)).unwrap_or(0)
    }

    /// The ranges of `text` between quoted cells, from `start`, which must not be inside one.
    pub fn find_unquoted_ranges(
        self,
        text: &[u8],
        start: usize,
    ) -> impl Iterator<Item = Range<usize>> {
        let mut next_start = Some(start);
        iter::from_fn(move || {
            let start = next_start?;
            let mut quotes = memchr_iter(b'"', &text[start..]).map(|index| start + index);
            let opening = quotes.find(|&index| self.is_cell_start(text, index));
            next_start =
                opening.and_then(|index| Some(index + 2 + find_closing_quote(&text[index + 1..])?));
            Some(start..opening.unwrap_or(text.len()))
        })
    }

    fn is_cell_start(self, text: &[u8], index: usize) -> bool {
        let previous = self.trim_padding_end(&text[..index]).last();
        previous.is_none_or(|&byte| is_line_end(byte) || Some(byte) == self.delimiter)
    }

    /// The bytes of a quoted `cell` after its opening quote, without trailing padding.
    pub fn strip_opening_quote(self, cell: &[u8]) -> Option<&[u8]> {
        let start = cell.iter().position(|&byte| !self.is_padding(byte))?;
        self.trim_padding_end(&cell[start..]).strip_prefix(b"\"")
    }

    fn trim_padding_end(self, text: &[u8]) -> &[u8] {
        &text[..text.iter().rposition(|&byte| !self.is_padding(byte)).map_or(0, |index| index + 1)]
    }

    /// Whether `byte` is ignored before and after a quoted cell.
    fn is_padding(self, byte: u8) -> bool {
        byte == b' ' && self.delimiter != Some(b' ')
    }
}

/// The index of the first quote in `text` that is not escaped by doubling.
pub fn find_closing_quote(text: &[u8]) -> Option<usize> {
    let mut index = memchr(b'"', text)?;
    while text.get(index + 1) == Some(&b'"') {
        index += 2 + memchr(b'"', &text[index + 2..])?;
    }
    Some(index)
}

pub fn is_line_end(byte: u8) -> bool {
    byte == b'\n' || byte == b'\r'
}

/// The number of line ends in `text`: its LFs, or its CRs if it has no LF.
pub fn count_lines(text: &[u8]) -> u64 {
    match memchr_iter(b'\n', text).count() {
        0 => memchr_iter(b'\r', text).count() as u64,
        line_count => line_count as u64,
    }
}
