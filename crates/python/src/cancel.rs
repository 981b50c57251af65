//! A flag that stops a batch, and the columns that pass it to the core.

use std::{
    mem::DropGuard,
    ops::Range,
    sync::atomic::{AtomicBool, AtomicUsize, Ordering::SeqCst},
    thread,
    time::Duration,
};

use cuckoo_simd::{Backend, Column, Error, Update};

/// An interrupted caller may free or unmap its keys as soon as the call raises, whatever references
/// the worker holds. So every read of them is inside [`read_input`](Self::read_input).
#[derive(Default)]
pub struct Cancellation {
    is_cancelled: AtomicBool,
    reader_count: AtomicUsize,
}

impl Cancellation {
    /// Returns once no thread is reading the caller's keys, and none will again.
    pub fn cancel(&self) {
        self.is_cancelled.store(true, SeqCst);
        while self.reader_count.load(SeqCst) > 0 {
            thread::sleep(Duration::from_micros(100));
        }
    }

    pub fn is_cancelled(&self) -> bool {
        self.is_cancelled.load(SeqCst)
    }

    /// Runs `read`, which may use the caller's keys, unless the call is cancelled.
    pub fn read_input<R>(&self, read: impl FnOnce() -> R) -> Result<R, Error> {
        // Either `cancel` sees this count, or this call sees its flag.
        self.reader_count.fetch_add(1, SeqCst);
        let _count = DropGuard::new((), |()| _ = self.reader_count.fetch_sub(1, SeqCst));
        if self.is_cancelled() { Err(Error::Cancelled { inserted: 0 }) } else { Ok(read()) }
    }

    /// Inserts the caller's keys until the call is cancelled. It must be the last step of a
    /// [`read_input`](Self::read_input), which it suspends so that `cancel` need not wait for the
    /// table to double.
    pub fn insert_column(&self, filter: &mut impl Update, keys: &dyn Column) -> Result<(), Error> {
        self.reader_count.fetch_sub(1, SeqCst);
        let _count = DropGuard::new((), |()| _ = self.reader_count.fetch_add(1, SeqCst));
        filter.insert_column(&CallerColumn(keys, self))
    }

    /// Removes private digests, or none of them if the call is cancelled.
    pub fn remove_column(&self, filter: &mut impl Update, keys: &dyn Column) -> Result<(), Error> {
        filter.remove_column(&PrivateColumn(keys, self))
    }
}

/// A column that stays readable after cancellation, as the rollback of a removal requires.
struct PrivateColumn<'a>(&'a dyn Column, &'a Cancellation);

impl Column for PrivateColumn<'_> {
    fn rows(&self) -> usize {
        self.0.rows()
    }

    fn digest_at(&self, row: usize) -> u64 {
        self.0.digest_at(row)
    }

    fn digest_into(&self, start: usize, out: &mut [u64], backend: Backend) {
        self.0.digest_into(start, out, backend);
    }

    fn memory(&self, rows: Range<usize>) -> Range<*const u8> {
        self.0.memory(rows)
    }

    fn retain_valid(&self, start: usize, bits: &mut [u64]) {
        self.0.retain_valid(start, bits);
    }

    fn is_cancelled(&self) -> bool {
        self.1.is_cancelled()
    }
}

/// A column over the caller's keys, which has no valid row once it is cancelled.
///
/// It has no `as_digests`, so the core copies each chunk and then checks for cancellation.
struct CallerColumn<'a>(&'a dyn Column, &'a Cancellation);

impl Column for CallerColumn<'_> {
    fn rows(&self) -> usize {
        self.0.rows()
    }

    fn digest_at(&self, row: usize) -> u64 {
        self.1.read_input(|| self.0.digest_at(row)).unwrap_or_default()
    }

    fn digest_into(&self, start: usize, out: &mut [u64], backend: Backend) {
        let _ = self.1.read_input(|| self.0.digest_into(start, out, backend));
    }

    fn memory(&self, rows: Range<usize>) -> Range<*const u8> {
        self.1.read_input(|| self.0.memory(rows)).unwrap_or_default()
    }

    fn retain_valid(&self, start: usize, bits: &mut [u64]) {
        if self.1.read_input(|| self.0.retain_valid(start, bits)).is_err() {
            bits.fill(0);
        }
    }

    fn is_cancelled(&self) -> bool {
        self.1.is_cancelled()
    }
}
