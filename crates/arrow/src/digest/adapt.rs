//! Columns whose digests come from a closure.

use std::{marker::PhantomData, ops::Range};

use cuckoo_simd::{Backend, Column, Key};

pub(crate) type AnyColumn<'a> = Box<dyn Column + 'a>;

/// The address range of the keys of some rows, which the core prefetches.
pub(super) type AddressRange = Range<*const u8>;

pub(super) fn get_address_range<T>(values: &[T]) -> AddressRange {
    let Range { start, end } = values.as_ptr_range();
    start.cast()..end.cast()
}

/// A column that digests one row at a time.
pub(super) fn make_row_column<'a>(
    row_count: usize,
    digest: impl Fn(usize) -> u64 + 'a,
    memory: impl Fn(Range<usize>) -> AddressRange + 'a,
) -> AnyColumn<'a> {
    struct RowColumn<D, M>(usize, D, M);

    impl<D: Fn(usize) -> u64, M: Fn(Range<usize>) -> AddressRange> Column for RowColumn<D, M> {
        fn rows(&self) -> usize {
            self.0
        }

        #[inline(always)]
        fn digest_at(&self, row: usize) -> u64 {
            self.1(row)
        }

        fn memory(&self, rows: Range<usize>) -> AddressRange {
            self.2(rows)
        }
    }
    Box::new(RowColumn(row_count, digest, memory))
}

/// A column of byte strings. The core hashes strings of similar length together.
pub(super) fn make_string_column<'a>(
    row_count: usize,
    string: impl Fn(usize) -> &'a [u8] + 'a,
    memory: impl Fn(Range<usize>) -> AddressRange + 'a,
) -> AnyColumn<'a> {
    struct StringColumn<'a, S, M>(usize, S, M, PhantomData<&'a [u8]>);

    impl<'a, S: Fn(usize) -> &'a [u8], M: Fn(Range<usize>) -> AddressRange> Column
        for StringColumn<'a, S, M>
    {
        fn rows(&self) -> usize {
            self.0
        }

        #[inline(always)]
        fn digest_at(&self, row: usize) -> u64 {
            self.1(row).digest()
        }

        #[inline(always)]
        fn string_at(&self, row: usize) -> Option<&[u8]> {
            Some(self.1(row))
        }

        fn memory(&self, rows: Range<usize>) -> AddressRange {
            self.2(rows)
        }
    }
    Box::new(StringColumn(row_count, string, memory, PhantomData))
}

/// A column that digests one value at a time.
pub(crate) fn make_value_column<'a, N: Copy>(
    values: &'a [N],
    digest: impl Fn(N) -> u64 + 'a,
) -> AnyColumn<'a> {
    make_row_column(
        values.len(),
        move |row| digest(values[row]),
        |rows| get_address_range(&values[rows]),
    )
}

/// A column whose common values have a digest that vectorises.
///
/// `fast_path` is branchless, and returns a digest and whether it is valid. A chunk with an
/// invalid digest is recomputed with `slow_path`.
pub(super) fn make_simd_column<'a, N: Copy>(
    values: &'a [N],
    fast_path: impl Fn(N) -> (u64, bool) + Copy + 'a,
    slow_path: impl Fn(N) -> u64 + 'a,
) -> AnyColumn<'a> {
    Box::new(SimdColumn { values, fast_path, slow_path })
}

struct SimdColumn<'a, N, F, S> {
    values: &'a [N],
    fast_path: F,
    slow_path: S,
}

impl<N: Copy, F: Fn(N) -> (u64, bool) + Copy, S: Fn(N) -> u64> Column for SimdColumn<'_, N, F, S> {
    fn rows(&self) -> usize {
        self.values.len()
    }

    fn digest_at(&self, row: usize) -> u64 {
        (self.slow_path)(self.values[row])
    }

    fn memory(&self, rows: Range<usize>) -> AddressRange {
        get_address_range(&self.values[rows])
    }

    fn digest_into(&self, start: usize, out: &mut [u64], backend: Backend) {
        /// The number of values that one invalid digest sends to `slow_path`.
        const CHUNK_LEN: usize = 256;
        let fast_path = self.fast_path;
        for (out, values) in out.chunks_mut(CHUNK_LEN).zip(self.values[start..].chunks(CHUNK_LEN)) {
            let any_invalid = backend.vectorise(
                #[inline(always)]
                || {
                    let mut any_invalid = 0;
                    for (digest, &value) in out.iter_mut().zip(values) {
                        let is_valid;
                        (*digest, is_valid) = fast_path(value);
                        any_invalid |= u64::from(!is_valid);
                    }
                    any_invalid
                },
            );
            if any_invalid != 0 {
                out.iter_mut().zip(values).for_each(|(out, &value)| *out = (self.slow_path)(value));
            }
        }
    }
}
