//! Probing a batch into a NumPy array of booleans, which every data frame library accepts.
#![allow(unsafe_code)]

use std::{mem::MaybeUninit, slice, sync::Mutex, thread};

use arrow_buffer::BooleanBuffer;
use cuckoo_simd_arrow::Error;
use pyo3::{buffer::PyUntypedBuffer, prelude::*, types::PyBool};

use crate::{
    NativeFilter,
    cancel::Cancellation,
    imports::get_imports,
    keys::{Batch, PIECE_ROWS},
};

/// Starting a thread costs about a tenth of probing this many keys.
const MIN_ROWS_PER_THREAD: usize = 1 << 18;

/// The eight booleans of each byte of a bitmap.
static BYTE_TO_BOOLEANS: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut index = 0;
    while index < 256 * 8 {
        table[index / 8][index % 8] = ((index / 8) >> (index % 8) & 1) as u8;
        index += 1;
    }
    table
};

/// The memory of a new array of booleans, which it keeps alive.
pub struct MaskBuffer(PyUntypedBuffer);

impl MaskBuffer {
    /// An uninitialised array of `rows` booleans, which no Python code may get until it is filled.
    pub fn new(py: Python<'_>, rows: usize) -> PyResult<(Bound<'_, PyAny>, Self)> {
        // NumPy allocates, since it asks for huge pages and reports a lack of memory.
        let mask = get_imports(py)?.numpy_empty.bind(py).call1((rows, py.get_type::<PyBool>()))?;
        let buffer = Self(PyUntypedBuffer::get(&mask)?);
        Ok((mask, buffer))
    }

    pub fn as_uninit(&mut self) -> &mut [MaybeUninit<u8>] {
        // SAFETY: the array is new, so it is contiguous and writable, and nothing else reads it.
        unsafe { slice::from_raw_parts_mut(self.0.buf_ptr().cast(), self.0.len_bytes()) }
    }
}

/// Writes a boolean for each row of `batch`, on up to `threads` threads or else one for each core.
///
/// The threads end with the call. A pool would hang in a process that `multiprocessing` forked.
pub fn probe_batch(
    filter: &NativeFilter,
    batch: &Batch,
    threads: Option<usize>,
    cancellation: &Cancellation,
    mut mask: &mut [MaybeUninit<u8>],
) -> Result<(), Error> {
    if let Some(digests) = batch.as_digests() {
        return filter.contains_keys(digests).map(|hits| unpack_bits(hits.values(), mask));
    }
    let cores = || thread::available_parallelism().map_or(1, usize::from);
    let threads = match mask.len() / MIN_ROWS_PER_THREAD {
        0 | 1 => 1,
        most => threads.unwrap_or_else(cores).min(most),
    };
    let pieces = Mutex::new(batch.split(PIECE_ROWS).map(move |keys| {
        let out = mask.split_off_mut(..keys.len()).unwrap_or_default();
        (keys, out)
    }));
    let probe_next_piece = || {
        let (keys, out) = pieces.lock().ok()?.next()?;
        Some((filter.contains_keys(keys), out))
    };
    let work = || {
        while let Some((hits, out)) = cancellation.read_input(probe_next_piece)? {
            unpack_bits(hits?.values(), out);
        }
        Ok(())
    };
    thread::scope(|scope| {
        // If the system cannot start a thread, the others take its pieces.
        let spawn = |_| thread::Builder::new().spawn_scoped(scope, work).ok();
        let helpers: Vec<_> = (1..threads).filter_map(spawn).collect();
        work()?;
        helpers.into_iter().try_for_each(|helper| {
            helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    })
}

fn unpack_bits(bits: &BooleanBuffer, out: &mut [MaybeUninit<u8>]) {
    let bytes = bits.sliced();
    let (whole, tail) = out.as_chunks_mut::<8>();
    for (out, &byte) in whole.iter_mut().zip(bytes.iter()) {
        out.write_copy_of_slice(&BYTE_TO_BOOLEANS[usize::from(byte)]);
    }
    if let Some(&byte) = bytes.get(whole.len()) {
        tail.write_copy_of_slice(&BYTE_TO_BOOLEANS[usize::from(byte)][..tail.len()]);
    }
}
