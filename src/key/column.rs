//! Batches of keys that are not plain slices, and the walk that turns any batch into digests.

use std::{ops::Range, ptr};

use super::{Key, digest_rows};
use crate::{Backend, Error, bitmap};

/// How many keys are digested at a time. The digests stay in L1, on the stack.
pub(crate) const CHUNK: usize = 2048;
/// How many keys are probed at a time where they are their own digests, and need no buffer.
const READY_CHUNK: usize = 8 * CHUNK;

/// A batch of keys in any layout, for [`Probe`](crate::Probe) and [`Update`](crate::Update).
///
/// `&[K]`, `Vec<K>` and [`ByteColumn`](crate::ByteColumn) are columns. [`Masked`] and
/// [`Selected`] narrow a column down to some of its rows. Callers pass only rows below
/// [`rows`](Self::rows), and an implementation may panic on others.
pub trait Column {
    /// The number of rows, valid or not.
    fn rows(&self) -> usize;

    /// The [digest](Key::digest) of the key in `row`. Any value will do for an invalid row.
    fn digest_at(&self, row: usize) -> u64;

    /// Fills `out` with the digests of the rows from `start` on.
    #[inline]
    fn digest_into(&self, start: usize, out: &mut [u64], _backend: Backend) {
        digest_rows(
            out,
            |row| self.string_at(start + row),
            #[inline(always)]
            |row| self.digest_at(start + row),
        );
    }

    /// The bytes in `row`, in a column of strings. It is a hint that speeds up
    /// [`digest_into`](Self::digest_into) where strings are scattered or vary in length.
    #[inline]
    fn string_at(&self, _row: usize) -> Option<&[u8]> {
        None
    }

    /// All the digests, where they are already in memory.
    fn as_digests(&self) -> Option<&[u64]> {
        None
    }

    /// The memory that holds the keys of `rows`, if that is one piece. While it works on them, a
    /// batch prefetches as much again from the end of it. It is a hint, and is never read.
    fn memory(&self, _rows: Range<usize>) -> Range<*const u8> {
        ptr::null()..ptr::null()
    }

    /// Clears the bits of invalid rows in a bitmap whose first bit is row `start`.
    ///
    /// An invalid row probes absent, and an insert or a remove skips it.
    #[inline]
    fn retain_valid(&self, _start: usize, _bits: &mut [u64]) {}

    /// Turns this column's row numbers into those that a selection vector reports.
    fn relabel(&self, _rows: &mut [u32]) {}

    /// Whether an insert, a remove or a build should stop with [`Error::Cancelled`].
    ///
    /// They ask after reading each chunk of a few thousand rows, and before they use it. An insert
    /// keeps the earlier chunks, and a remove reads them again to put them back.
    #[inline]
    fn is_cancelled(&self) -> bool {
        false
    }
}

#[inline]
pub(crate) fn check_cancelled(keys: &dyn Column) -> Result<(), Error> {
    if keys.is_cancelled() { Err(Error::Cancelled { inserted: 0 }) } else { Ok(()) }
}

impl<K: Key> Column for &[K] {
    fn rows(&self) -> usize {
        self.len()
    }

    #[inline]
    fn digest_at(&self, row: usize) -> u64 {
        self[row].digest()
    }

    fn digest_into(&self, start: usize, out: &mut [u64], backend: Backend) {
        K::digest_all(&self[start..start + out.len()], out, backend);
    }

    fn as_digests(&self) -> Option<&[u64]> {
        K::as_digests(self)
    }

    fn memory(&self, rows: Range<usize>) -> Range<*const u8> {
        let Range { start, end } = self[rows].as_ptr_range();
        start.cast()..end.cast()
    }
}

impl<K: Key> Column for Vec<K> {
    fn rows(&self) -> usize {
        self.len()
    }

    #[inline]
    fn digest_at(&self, row: usize) -> u64 {
        self[row].digest()
    }

    fn digest_into(&self, start: usize, out: &mut [u64], backend: Backend) {
        self.as_slice().digest_into(start, out, backend);
    }

    fn as_digests(&self) -> Option<&[u64]> {
        K::as_digests(self)
    }

    fn memory(&self, rows: Range<usize>) -> Range<*const u8> {
        self.as_slice().memory(rows)
    }
}

/// A column with a validity mask in Arrow's bit order. Rows whose bit is unset are invalid.
///
/// ```
/// use cuckoo_simd::{FrozenFilter, Masked, Probe};
///
/// let filter = FrozenFilter::from_keys(&[1, 2, 3])?;
/// let keys = vec![1, 2, 3];
/// assert_eq!(filter.count_column(&Masked::new(&keys, &[0b101], 0)?), 2);
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
#[derive(Debug)]
pub struct Masked<'a, C: ?Sized> {
    column: &'a C,
    mask: &'a [u8],
    first_bit: usize,
}

impl<'a, C: Column + ?Sized> Masked<'a, C> {
    /// Row `i` is valid if bit `first_bit + i` of `mask` is set.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the mask is too short.
    pub fn new(column: &'a C, mask: &'a [u8], first_bit: usize) -> Result<Self, Error> {
        let rows = column.rows();
        if first_bit.checked_add(rows).is_none_or(|bits| bits.div_ceil(8) > mask.len()) {
            return Err(Error::InvalidInput(format!(
                "a mask of {} bytes does not cover {rows} rows from bit {first_bit}",
                mask.len()
            )));
        }
        Ok(Self { column, mask, first_bit })
    }

    /// The 64 mask bits from `row` on, with zeros past the end of the mask.
    #[inline]
    fn word(&self, row: usize) -> u64 {
        let bit = self.first_bit + row;
        let rest = &self.mask[bit / 8..];
        let window = match rest.first_chunk() {
            Some(bytes) => u128::from_le_bytes(*bytes),
            None => rest.iter().rfold(0, |window, &byte| window << 8 | u128::from(byte)),
        };
        (window >> (bit % 8)) as u64
    }
}

impl<C: Column + ?Sized> Column for Masked<'_, C> {
    fn rows(&self) -> usize {
        self.column.rows()
    }

    #[inline]
    fn digest_at(&self, row: usize) -> u64 {
        self.column.digest_at(row)
    }

    fn digest_into(&self, start: usize, out: &mut [u64], backend: Backend) {
        self.column.digest_into(start, out, backend);
    }

    fn as_digests(&self) -> Option<&[u64]> {
        self.column.as_digests()
    }

    fn memory(&self, rows: Range<usize>) -> Range<*const u8> {
        self.column.memory(rows)
    }

    #[inline]
    fn retain_valid(&self, start: usize, bits: &mut [u64]) {
        for (index, word) in bits.iter_mut().enumerate() {
            *word &= self.word(start + index * 64);
        }
        self.column.retain_valid(start, bits);
    }

    fn relabel(&self, rows: &mut [u32]) {
        self.column.relabel(rows);
    }

    fn is_cancelled(&self) -> bool {
        self.column.is_cancelled()
    }
}

/// The rows of a column that a selection vector names. No other row is read.
///
/// A bitmap gets one bit for each entry of the selection. A selection vector gets the entries
/// that pass, so that filters can be chained.
///
/// ```
/// use cuckoo_simd::{FrozenFilter, Probe, Selected};
///
/// let filter = FrozenFilter::from_keys(&[10, 30, 40])?;
/// let (keys, mut rows) = (vec![10, 20, 30, 40], Vec::new());
/// filter.select_column_into(&Selected::new(&keys, &[1, 3])?, &mut rows)?;
/// assert_eq!(rows, [3]);
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
#[derive(Debug)]
pub struct Selected<'a, C: ?Sized> {
    column: &'a C,
    selection: &'a [u32],
}

impl<'a, C: Column + ?Sized> Selected<'a, C> {
    /// The selection may be in any order, and may repeat rows.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if it names a row that the column does not have.
    pub fn new(column: &'a C, selection: &'a [u32]) -> Result<Self, Error> {
        match selection.iter().copied().max() {
            Some(row) if row as usize >= column.rows() => Err(Error::InvalidInput(format!(
                "the selection names row {row} of a column of {} rows",
                column.rows()
            ))),
            _ => Ok(Self { column, selection }),
        }
    }
}

impl<C: Column + ?Sized> Column for Selected<'_, C> {
    fn rows(&self) -> usize {
        self.selection.len()
    }

    #[inline]
    fn digest_at(&self, row: usize) -> u64 {
        self.column.digest_at(self.selection[row] as usize)
    }

    fn retain_valid(&self, start: usize, bits: &mut [u64]) {
        bitmap::retain(bits, |index| {
            let mut valid = [1];
            self.column.retain_valid(self.selection[start + index] as usize, &mut valid);
            valid == [1]
        });
    }

    fn relabel(&self, rows: &mut [u32]) {
        for row in rows.iter_mut() {
            *row = self.selection[*row as usize];
        }
        self.column.relabel(rows);
    }

    fn is_cancelled(&self) -> bool {
        self.column.is_cancelled()
    }
}

/// Lends a buffer of `len <= CHUNK` digests, without clearing a whole chunk for a short batch.
#[inline]
pub(crate) fn with_buffer<R>(len: usize, body: impl FnOnce(&mut [u64]) -> R) -> R {
    #[repr(align(64))]
    struct Aligned<const N: usize>([u64; N]);

    let (mut short, mut medium, mut long);
    body(if len <= 64 {
        short = Aligned([0; 64]);
        &mut short.0[..len]
    } else if len <= 384 {
        medium = Aligned([0; 384]);
        &mut medium.0[..len]
    } else {
        long = Aligned([0; CHUNK]);
        &mut long.0[..len]
    })
}

fn try_for_each_chunk<E>(
    column: &dyn Column,
    rows: Range<usize>,
    backend: Backend,
    ready_chunk: usize,
    mut visit: impl FnMut(usize, &[u64]) -> Result<(), E>,
) -> Result<(), E> {
    let mut start = rows.start;
    if let Some(digests) = column.as_digests() {
        while start < rows.end {
            visit(start, &digests[start..rows.end.min(start + ready_chunk)])?;
            start += ready_chunk;
        }
        return Ok(());
    }
    with_buffer(rows.len().min(CHUNK), |buffer| {
        while start < rows.end {
            let digests = &mut buffer[..(rows.end - start).min(CHUNK)];
            column.digest_into(start, digests, backend);
            visit(start, digests)?;
            start += CHUNK;
        }
        Ok(())
    })
}

/// Visits the digests of `rows`, valid or not, a chunk at a time, with each chunk's first row.
pub(crate) fn for_each_chunk(
    column: &dyn Column,
    rows: Range<usize>,
    backend: Backend,
    mut visit: impl FnMut(usize, &[u64]),
) {
    let Ok(()) = try_for_each_chunk::<!>(column, rows, backend, READY_CHUNK, |start, digests| {
        visit(start, digests);
        Ok(())
    });
}

/// Visits the digests of the valid ones among `rows`, a chunk at a time.
///
/// A position in the visitor's error counts digests of its chunk, and comes back as a row.
pub(crate) fn for_each_valid(
    column: &dyn Column,
    rows: Range<usize>,
    backend: Backend,
    visit: &mut dyn FnMut(&[u64]) -> Result<(), Error>,
) -> Result<(), Error> {
    try_for_each_chunk(column, rows, backend, CHUNK, |start, digests| {
        let mut words = [u64::MAX; CHUNK / 64];
        let valid = &mut words[..digests.len().div_ceil(64)];
        valid[valid.len() - 1] = bitmap::last_word(digests.len());
        column.retain_valid(start, valid);
        let count = bitmap::count_ones(valid);
        if count == digests.len() {
            return visit(digests).map_err(|error| error.map_position(|at| start + at));
        }
        let valid_rows = || bitmap::iter_ones(valid);
        with_buffer(count, |packed| {
            valid_rows().enumerate().for_each(|(at, row)| packed[at] = digests[row]);
            let row_of = |at| start + valid_rows().nth(at).unwrap_or(digests.len());
            visit(packed).map_err(|error| error.map_position(row_of))
        })
    })
}

impl<C: ?Sized> Clone for Masked<'_, C> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<C: ?Sized> Clone for Selected<'_, C> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}
