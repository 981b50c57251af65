//! Digests of strings and bytes, and columns of them.

use std::ops::Range;

use xxhash_rust::xxh3::xxh3_64;

use super::{
    Column, Key,
    rows::{digest_by_length, has_varying_lengths},
};
use crate::{Backend, Error};

macro_rules! impl_string_keys {
    ($($string:ty),*) => {$(
        impl Key for $string {
            #[inline(always)]
            fn digest(&self) -> u64 {
                xxh3_64(self.as_ref())
            }

            #[inline]
            fn string_bytes(&self) -> Option<&[u8]> {
                Some(self.as_ref())
            }
        }
    )*};
}
impl_string_keys!([u8], Vec<u8>, str, String);

impl<const N: usize> Key for [u8; N] {
    #[inline]
    fn digest(&self) -> u64 {
        self.as_slice().digest()
    }
}

impl Key for char {
    #[inline]
    fn digest(&self) -> u64 {
        self.encode_utf8(&mut [0; 4]).digest()
    }
}

/// String keys as Arrow lays them out: key `i` is `bytes[offsets[i]..offsets[i + 1]]`.
///
/// ```
/// use cuckoo_simd::{ByteColumn, CuckooFilter, Probe};
///
/// let mut filter = CuckooFilter::with_capacity(10)?;
/// filter.insert("pear")?;
/// let column = ByteColumn::new(&[0i32, 3, 7], b"figpear")?;
/// assert_eq!(filter.count_column(&column), 1);
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
#[derive(Clone, Copy, Debug)]
pub struct ByteColumn<'a, O> {
    offsets: &'a [O],
    bytes: &'a [u8],
}

impl<'a, O: Copy + Ord + TryInto<usize>> ByteColumn<'a, O> {
    /// Borrows a column whose offsets have any integer type.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] if the offsets descend or point outside `bytes`.
    pub fn new(offsets: &'a [O], bytes: &'a [u8]) -> Result<Self, Error> {
        if !offsets.is_sorted() {
            let index = offsets.windows(2).take_while(|pair| pair[0] <= pair[1]).count();
            return Err(Error::InvalidInput(format!(
                "offsets[{}] is less than offsets[{index}], expected ascending offsets",
                index + 1
            )));
        }
        if let Some(last_index) = offsets.len().checked_sub(1) {
            check_offset(last_index, offsets[last_index], bytes.len())?;
            check_offset(0, offsets[0], bytes.len())?;
        }
        Ok(Self { offsets, bytes })
    }
}

fn check_offset(index: usize, offset: impl TryInto<usize>, byte_count: usize) -> Result<(), Error> {
    let cause = match offset.try_into() {
        Ok(offset) if offset <= byte_count => return Ok(()),
        Ok(offset) => format!("offsets[{index}]={offset}"),
        Err(_) => format!("offsets[{index}] is not a valid usize"),
    };
    Err(Error::InvalidInput(format!("{cause}, expected 0..={byte_count}")))
}

/// Converts an offset that [`ByteColumn::new`] has validated.
#[inline(always)]
fn to_usize<O: TryInto<usize>>(offset: O) -> usize {
    offset.try_into().unwrap_or_else(|_| unreachable!("`ByteColumn::new` validated every offset"))
}

impl<O: Copy + Ord + TryInto<usize>> Column for ByteColumn<'_, O> {
    fn rows(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    #[inline(always)]
    fn digest_at(&self, row: usize) -> u64 {
        self.bytes[to_usize(self.offsets[row])..to_usize(self.offsets[row + 1])].digest()
    }

    fn digest_into(&self, start: usize, out: &mut [u64], _: Backend) {
        if out.is_empty() {
            return;
        }
        let slice = Self { offsets: &self.offsets[start..=start + out.len()], ..*self };
        let len = |row: usize| to_usize(slice.offsets[row + 1]) - to_usize(slice.offsets[row]);
        if has_varying_lengths(out.len(), len) {
            return digest_by_length(
                out,
                len,
                #[inline(always)]
                |row| slice.digest_at(row),
            );
        }
        for (digest, pair) in out.iter_mut().zip(slice.offsets.windows(2)) {
            *digest = slice.bytes[to_usize(pair[0])..to_usize(pair[1])].digest();
        }
    }

    fn memory(&self, rows: Range<usize>) -> Range<*const u8> {
        self.bytes[to_usize(self.offsets[rows.start])..to_usize(self.offsets[rows.end])]
            .as_ptr_range()
    }
}
