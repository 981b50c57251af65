//! The three forms of a probe's result: a bitmap, a selection vector and a count.

use std::ops::Range;

use super::prefetch::DigestSlice;
use crate::{
    Backend, Error,
    bitmap::count_ones,
    error::try_reserve,
    kernel::{MAX_LANES, with_kernel},
    key::{Column, for_each_chunk, with_stack_buffer},
};

/// A probe function, and the back end that digests its keys and processes its results.
#[derive(Clone, Copy)]
pub(crate) struct Prober<'a> {
    pub backend: Backend,
    /// Has the contract of [`probe_batch`](super::probe_batch).
    pub probe: &'a dyn Fn(DigestSlice, &mut [u64]),
}

/// Writes the bits of `rows`, which start at a multiple of 64, to `words`.
pub(crate) fn write_bitmap(
    prober: Prober,
    keys: &dyn Column,
    rows: Range<usize>,
    words: &mut [u64],
) {
    let first_row = rows.start;
    for_each_chunk(keys, rows, prober.backend, |start, digests| {
        let hits = &mut words[(start - first_row) / 64..][..digests.len().div_ceil(64)];
        (prober.probe)(DigestSlice::from_column(keys, start, digests), hits);
        keys.retain_valid(start, hits);
    });
}

fn for_each_bitmap(prober: Prober, keys: &dyn Column, mut visit: impl FnMut(usize, &[u64])) {
    for_each_chunk(keys, 0..keys.rows(), prober.backend, |start, digests| {
        with_stack_buffer(digests.len().div_ceil(64), |hits| {
            (prober.probe)(DigestSlice::from_column(keys, start, digests), hits);
            keys.retain_valid(start, hits);
            visit(start, hits);
        });
    });
}

fn count_set_bits(backend: Backend, hits: &[u64]) -> usize {
    backend.vectorise(
        #[inline(always)]
        || count_ones(hits),
    )
}

pub(crate) fn count_hits(prober: Prober, keys: &dyn Column) -> usize {
    let mut total = 0;
    for_each_bitmap(prober, keys, |_, hits| total += count_set_bits(prober.backend, hits));
    total
}

pub(crate) fn write_selection(
    prober: Prober,
    keys: &dyn Column,
    rows: &mut Vec<u32>,
) -> Result<(), Error> {
    if keys.rows() as u64 > 1 << 32 {
        return Err(Error::InvalidInput(format!(
            "too many rows for a selection vector: row_count={}, expected at most 2^32",
            keys.rows()
        )));
    }
    // The contents of `rows` are overwritten in place, which avoids zeroing a reused vector.
    let (mut len, mut reserve_result) = (0, Ok(()));
    for_each_bitmap(prober, keys, |start, hits| {
        let end = len + count_set_bits(prober.backend, hits);
        if rows.len() < end + MAX_LANES {
            reserve_result =
                reserve_result.and_then(|()| try_reserve(rows, end + MAX_LANES - rows.len()));
            if reserve_result.is_err() {
                return;
            }
            rows.resize(end + MAX_LANES, 0);
        }
        with_kernel!(prober.backend, k => {
            let out = &mut rows[len..];
            let mut written_count = 0;
            for (index, &word) in hits.iter().enumerate() {
                let base = (start + index * 64) as u32;
                written_count += k.write_set_bit_indexes(word, base, &mut out[written_count..]);
            }
        });
        len = end;
    });
    rows.truncate(if reserve_result.is_ok() { len } else { 0 });
    keys.relabel(rows);
    Ok(reserve_result?)
}
