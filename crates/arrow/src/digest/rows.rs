//! Keys of one or several nullable columns, as one column of digests.

use std::ops::Range;

use arrow_buffer::NullBuffer;
use cuckoo_simd::{Backend, Column, Key};

use super::{
    NULL_DIGEST,
    adapt::{AddressRange, AnyColumn},
};

/// The length of the stack buffer for the digests of each column after the first.
const CHUNK_LEN: usize = 512;

/// One column of a key.
pub(crate) struct NullableColumn<'a> {
    pub(crate) column: AnyColumn<'a>,
    /// The rows whose digest is replaced by that of a null.
    pub(crate) nulls: Option<&'a NullBuffer>,
}

impl NullableColumn<'_> {
    fn digest_at(&self, row: usize) -> u64 {
        let is_null = self.nulls.is_some_and(|nulls| nulls.is_null(row));
        if is_null { NULL_DIGEST } else { self.column.digest_at(row) }
    }

    fn digest_into(&self, start: usize, out: &mut [u64], backend: Backend) {
        self.column.digest_into(start, out, backend);
        let Some(nulls) = self.nulls else { return };
        let words = nulls.buffer().bit_chunks(nulls.offset() + start, out.len());
        for (out, valid) in out.chunks_mut(64).zip(words.iter_padded()) {
            let mut null_bits = !valid & u64::MAX >> (64 - out.len());
            while null_bits != 0 {
                out[null_bits.trailing_zeros() as usize] = NULL_DIGEST;
                null_bits &= null_bits - 1;
            }
        }
    }
}

/// The key of each row is the tuple of its fields.
pub(crate) struct CompositeColumn<'a> {
    pub(crate) first: NullableColumn<'a>,
    pub(crate) rest: Vec<NullableColumn<'a>>,
}

impl Column for CompositeColumn<'_> {
    fn rows(&self) -> usize {
        self.first.column.rows()
    }

    fn digest_at(&self, row: usize) -> u64 {
        let first = self.first.digest_at(row);
        self.rest.iter().fold(first, |prefix, field| (prefix, field.digest_at(row)).digest())
    }

    fn digest_into(&self, start: usize, out: &mut [u64], backend: Backend) {
        self.first.digest_into(start, out, backend);
        for field in &self.rest {
            let mut buffer = [0; CHUNK_LEN];
            for (index, prefixes) in out.chunks_mut(CHUNK_LEN).enumerate() {
                let digests = &mut buffer[..prefixes.len()];
                field.digest_into(start + index * CHUNK_LEN, digests, backend);
                backend.vectorise(
                    #[inline(always)]
                    || {
                        for (prefix, digest) in prefixes.iter_mut().zip(digests) {
                            *prefix = (*prefix, *digest).digest();
                        }
                    },
                );
            }
        }
    }

    fn memory(&self, rows: Range<usize>) -> AddressRange {
        self.first.column.memory(rows)
    }

    fn as_digests(&self) -> Option<&[u64]> {
        let is_unmodified = self.rest.is_empty() && self.first.nulls.is_none();
        self.first.column.as_digests().filter(|_| is_unmodified)
    }
}
