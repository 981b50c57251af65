//! Digest loops over rows that may be strings, which prefetch them and group them by length.

use wide::u8x16;

use crate::{bitmap, cache::prefetch};

/// Sets `out[row]` to `digest(row)`. `get_string` returns the bytes of a row that is a string.
#[inline(always)]
pub(super) fn digest_rows<'a>(
    out: &mut [u64],
    get_string: impl Fn(usize) -> Option<&'a [u8]>,
    digest: impl Fn(usize) -> u64,
) {
    const PREFETCH_DISTANCE: usize = 32;
    let get_len = |row| get_string(row).map_or(0, |bytes| bytes.len());
    let prefetch_row = |row| get_string(row).into_iter().for_each(|bytes| prefetch(bytes.as_ptr()));
    if has_varying_lengths(out.len(), get_len) {
        let prefetch_and_get_len = |row| {
            prefetch_row(row);
            get_len(row)
        };
        return digest_by_length(out, prefetch_and_get_len, digest);
    }
    for row in 0..out.len() {
        prefetch_row((row + PREFETCH_DISTANCE).min(out.len() - 1));
        out[row] = digest(row);
    }
}

/// Whether the first 32 rows often take a different XXH3 branch than the preceding row.
#[inline(always)]
pub(super) fn has_varying_lengths(row_count: usize, get_len: impl Fn(usize) -> usize) -> bool {
    let get_length_class = |row| get_len(row).next_power_of_two();
    (1..row_count.min(32)).filter(|&row| get_length_class(row - 1) != get_length_class(row)).count()
        >= 8
}

/// Digests strings in groups that take the same XXH3 branches, which makes those predictable.
#[inline(always)]
pub(super) fn digest_by_length(
    out: &mut [u64],
    get_len: impl Fn(usize) -> usize,
    digest: impl Fn(usize) -> u64,
) {
    for (first_row, out) in (0..).step_by(64).zip(out.chunks_mut(64)) {
        let mut lens = [0; 64];
        for (row, truncated_len) in lens[..out.len()].iter_mut().enumerate() {
            *truncated_len = get_len(first_row + row) as u8;
        }
        let mut remaining_mask = bitmap::make_last_word_mask(out.len());
        for max_len in [8, 16, 32, 64, u8::MAX].map(u8x16::splat) {
            let length_mask =
                bytemuck::cast::<_, [u8x16; 4]>(lens).iter().rfold(0, |word, &lens| {
                    word << 16 | u64::from(lens.min(max_len).simd_eq(lens).to_bitmask())
                });
            for row in bitmap::iter_word_ones(remaining_mask & length_mask) {
                out[row] = digest(first_row + row);
            }
            remaining_mask &= !length_mask;
        }
    }
}
