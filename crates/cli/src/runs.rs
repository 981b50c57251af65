//! Probing once for each run of equal keys.
//!
//! The rows of one order or one session are adjacent in most files. Their duplicates would fill
//! the filter's prefetch window with buckets that are already requested.

use arrow_array::{
    Array, ArrayRef, ArrowPrimitiveType, PrimitiveArray,
    cast::AsArray,
    types::{Int32Type, Int64Type},
};
use arrow_buffer::{BooleanBuffer, Buffer};
use cuckoo_simd::Backend;

/// How many leading rows decide whether a batch has runs.
const SAMPLE_ROWS: usize = 256;

pub struct KeyRuns {
    /// The key of each run.
    pub keys: ArrayRef,
    /// The first row of each run, and then the number of rows.
    starts: Vec<u32>,
}

impl KeyRuns {
    /// The runs of an integer column with no nulls, if they seem to average two rows or more.
    pub fn detect(column: &dyn Array) -> Option<Self> {
        if column.null_count() > 0 || !(SAMPLE_ROWS..=u32::MAX as usize).contains(&column.len()) {
            return None;
        }
        match column.as_primitive_opt::<Int64Type>() {
            Some(column) => Self::find_in_primitive(column),
            None => Self::find_in_primitive(column.as_primitive_opt::<Int32Type>()?),
        }
    }

    fn find_in_primitive<T: ArrowPrimitiveType>(column: &PrimitiveArray<T>) -> Option<Self> {
        let values = &column.values()[..];
        if values[..SAMPLE_ROWS].chunk_by(T::Native::eq).count() > SAMPLE_ROWS / 2 {
            return None;
        }
        let mut starts = Vec::with_capacity(values.len() + 1);
        starts.push(0);
        Backend::best().vectorise(
            #[inline(always)]
            || {
                let (words, remainder) = values[1..].as_chunks::<64>();
                let mut row = 1;
                for (word, previous) in words.iter().zip(values.as_chunks::<64>().0) {
                    let mut changes = 0u64;
                    (0..64).for_each(|bit| changes |= u64::from(word[bit] != previous[bit]) << bit);
                    starts.extend((0..changes.count_ones()).map(|_| {
                        let bit = changes.trailing_zeros();
                        changes &= changes - 1;
                        row + bit
                    }));
                    row += 64;
                }
                // The last few rows count as a run each.
                starts.extend(row..row + remainder.len() as u32);
            },
        );
        let keys = starts.iter().map(|&row| values[row as usize]);
        let keys = std::sync::Arc::new(PrimitiveArray::<T>::from_iter_values(keys));
        starts.push(values.len() as u32);
        Some(Self { keys, starts })
    }

    /// Expands a bit for each run to a bit for each row.
    pub fn expand_to_rows(&self, hits: &BooleanBuffer) -> BooleanBuffer {
        let row_count = self.starts[self.keys.len()] as usize;
        let mut words = vec![0u64; row_count / 64 + 1];
        // Mark the rows at which the answer changes. A prefix XOR then fills the rows between.
        for run in hits.set_slices().flat_map(<[usize; 2]>::from) {
            let row = self.starts[run] as usize;
            words[row / 64] |= 1 << (row % 64);
        }
        let mut carry = 0;
        for word in &mut words {
            let prefix_xor = (0..6).fold(*word ^ carry, |bits, step| bits ^ bits << (1 << step));
            (*word, carry) = (prefix_xor, prefix_xor >> 63);
        }
        BooleanBuffer::new(Buffer::from_vec(words), 0, row_count)
    }
}

#[cfg(test)]
mod tests {
    use std::iter::repeat_n;

    use arrow_array::Int32Array;

    use super::*;

    #[test]
    fn each_row_gets_the_result_for_its_own_key() {
        let mut random = fastrand::Rng::with_seed(1);
        let mark_odd_keys =
            |keys: &Int32Array| keys.values().iter().map(|key| key % 2 == 1).collect();
        for row_count in SAMPLE_ROWS..SAMPLE_ROWS + 200 {
            let max_run_len = random.usize(7..200);
            let keys = (0..).flat_map(|_| repeat_n(random.i32(0..9), random.usize(1..max_run_len)));
            let column = Int32Array::from_iter_values(keys.take(row_count));
            let runs = KeyRuns::detect(&column).unwrap();
            assert_eq!(
                runs.expand_to_rows(&mark_odd_keys(runs.keys.as_primitive())),
                mark_odd_keys(&column)
            );
        }
    }
}
