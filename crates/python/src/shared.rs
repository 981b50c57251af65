//! A value that Python threads share, with no lock on an uncontended short call.
//!
//! Long calls release the GIL and take a lock. Short calls skip the lock, which would cost as much
//! as a probe, whenever no long call conflicts with them: the GIL then keeps new ones out.
//!
//! No thread waits for the lock while it has the GIL, or for the GIL while it has the lock, so the
//! two cannot deadlock. That needs closures which never call into Python. `Send` keeps the token
//! and every `Bound` out of them.
//!
//! A forked child inherits the lock and the counts, but not the threads that would release them.
//! Its first long call resets them, unless the value was in the middle of a change.
#![allow(unsafe_code)]

use std::{
    cell::UnsafeCell,
    mem::{DropGuard, ManuallyDrop},
    process, ptr,
    sync::{
        Arc, PoisonError, RwLock,
        atomic::{AtomicBool, AtomicU32, AtomicUsize, Ordering},
    },
    thread,
};

use pyo3::{exceptions::PyRuntimeError, prelude::*};

/// How long a call takes.
#[derive(Clone, Copy, PartialEq)]
pub enum CallDuration {
    /// Less time than releasing and reacquiring the GIL.
    Short,
    Long,
}

/// The `process_id` while a thread of a forked child resets the lock.
const RESETTING: u32 = 0;

pub struct Shared<T> {
    value: UnsafeCell<ManuallyDrop<T>>,
    lock: UnsafeCell<RwLock<()>>,
    /// The calls that have released the GIL to read or to write. Each is counted before it does.
    reader_count: AtomicUsize,
    writer_count: AtomicUsize,
    /// Whether one of those writers has the lock.
    is_changing: AtomicBool,
    /// The process whose threads the lock and the counts refer to.
    process_id: AtomicU32,
}

// SAFETY: as in an `RwLock`, a `&mut T` never coexists with another reference; see each method.
unsafe impl<T: Send + Sync> Sync for Shared<T> {}

impl<T: Send + Sync> Shared<T> {
    pub fn new(value: T) -> Arc<Self> {
        Arc::new(Self {
            value: UnsafeCell::new(ManuallyDrop::new(value)),
            lock: UnsafeCell::default(),
            reader_count: AtomicUsize::new(0),
            writer_count: AtomicUsize::new(0),
            is_changing: AtomicBool::new(false),
            process_id: AtomicU32::new(process::id()),
        })
    }

    #[inline(always)]
    pub fn read<R: Send>(
        self: &Arc<Self>,
        py: Python<'_>,
        duration: CallDuration,
        body: impl FnOnce(&T) -> R + Send,
    ) -> PyResult<R> {
        if duration == CallDuration::Short && is_idle(&self.writer_count) {
            // SAFETY: no writer is running, and none can start while this thread has the GIL.
            return Ok(body(unsafe { &*self.value.get() }));
        }
        run_detached(py, || self.begin_read(py), move |reader| reader.run(body))
    }

    /// `estimate_duration` determines from the current value how long `body` would take.
    #[inline(always)]
    pub fn write<R: Send>(
        self: &Arc<Self>,
        py: Python<'_>,
        estimate_duration: impl FnOnce(&T) -> CallDuration,
        body: impl FnOnce(&mut T) -> R + Send,
    ) -> PyResult<R> {
        if is_idle(&self.writer_count) && is_idle(&self.reader_count) {
            // SAFETY: no other call is running, and none can start while this thread has the GIL.
            let value = unsafe { &mut *self.value.get() };
            if estimate_duration(value) == CallDuration::Short {
                return Ok(body(value));
            }
        }
        run_detached(py, || self.begin_write(py), move |writer| writer.run(body))
    }

    /// A long write that also reads `other`, which is `None` if it is this same value.
    pub fn write_from<R: Send>(
        self: &Arc<Self>,
        py: Python<'_>,
        other: &Arc<Self>,
        body: impl FnOnce(&mut T, Option<&T>) -> R + Send,
    ) -> PyResult<R> {
        if Arc::ptr_eq(self, other) {
            return self.write(py, |_| CallDuration::Long, |value| body(value, None));
        }
        let (writer, reader) = (self.begin_write(py)?, other.begin_read(py)?);
        // Locking in order of address lets `a.merge(b)` run beside `b.merge(a)`.
        Ok(py.detach(move || {
            if Arc::as_ptr(self) < Arc::as_ptr(other) {
                writer.run(|value| reader.run(|other| body(value, Some(other))))
            } else {
                reader.run(|other| writer.run(|value| body(value, Some(other))))
            }
        }))
    }

    /// Counts a long read, which any thread may then run without the GIL.
    pub fn begin_read(self: &Arc<Self>, _: Python<'_>) -> PyResult<LongRead<T>> {
        self.reset_after_fork()?;
        // Releasing the GIL publishes this.
        self.reader_count.fetch_add(1, Ordering::Relaxed);
        Ok(LongRead(Arc::clone(self)))
    }

    /// The same for a long write.
    pub fn begin_write(self: &Arc<Self>, _: Python<'_>) -> PyResult<LongWrite<T>> {
        self.reset_after_fork()?;
        self.writer_count.fetch_add(1, Ordering::Relaxed);
        Ok(LongWrite(Arc::clone(self)))
    }

    fn reset_after_fork(&self) -> PyResult<()> {
        let current_id = process::id();
        loop {
            match self.process_id.load(Ordering::Acquire) {
                id if id == current_id => return Ok(()),
                // Only an interpreter with no GIL can see this.
                RESETTING => thread::yield_now(),
                id if self.is_changing.load(Ordering::Acquire)
                    && self.process_id.load(Ordering::Acquire) == id =>
                {
                    return Err(PyRuntimeError::new_err(format!(
                        "this filter is unusable in process {current_id}: a thread of process {id} \
                         was changing it during the fork"
                    )));
                }
                id => {
                    let (success, failure) = (Ordering::Acquire, Ordering::Relaxed);
                    if self.process_id.compare_exchange(id, RESETTING, success, failure).is_ok() {
                        // SAFETY: a thread reaches the lock only after `process_id` has named its
                        // process, so this process has no other reference to it.
                        unsafe { ptr::write(self.lock.get(), RwLock::new(())) };
                        self.reader_count.store(0, Ordering::Relaxed);
                        self.writer_count.store(0, Ordering::Relaxed);
                        self.process_id.store(current_id, Ordering::Release);
                    }
                }
            }
        }
    }
}

impl<T> Drop for Shared<T> {
    fn drop(&mut self) {
        // A value that a fork caught in mid-change may have dangling pointers, so it is leaked.
        if !*self.is_changing.get_mut() {
            // SAFETY: nothing uses the value after this.
            unsafe { ManuallyDrop::drop(self.value.get_mut()) }
        }
    }
}

/// A read that is counted in `reader_count` until it is dropped.
pub struct LongRead<T>(Arc<Shared<T>>);

impl<T> LongRead<T> {
    /// The count ends here, before the wait to get the GIL back. Otherwise threads that make short
    /// calls would keep each other on this path.
    pub fn run<R>(self, body: impl FnOnce(&T) -> R) -> R {
        // SAFETY: `begin_read` finished any reset, and nothing else writes to the cell.
        let _lock = unsafe { &*self.0.lock.get() }.read().unwrap_or_else(PoisonError::into_inner);
        // SAFETY: the lock keeps long writers out, and the count keeps short ones out.
        body(unsafe { &*self.0.value.get() })
    }
}

impl<T> Drop for LongRead<T> {
    fn drop(&mut self) {
        self.0.reader_count.fetch_sub(1, Ordering::Release);
    }
}

/// A write that is counted in `writer_count` until it is dropped.
pub struct LongWrite<T>(Arc<Shared<T>>);

impl<T> LongWrite<T> {
    pub fn run<R>(self, body: impl FnOnce(&mut T) -> R) -> R {
        let Shared { lock, value, is_changing, .. } = &*self.0;
        // SAFETY: `begin_write` finished any reset, and nothing else writes to the cell.
        let _lock = unsafe { &*lock.get() }.write().unwrap_or_else(PoisonError::into_inner);
        // A swap, so that no write of `body` can move ahead of it.
        is_changing.swap(true, Ordering::AcqRel);
        let _changing = DropGuard::new(is_changing, |flag| flag.store(false, Ordering::Release));
        // SAFETY: the lock keeps long calls out, and the count keeps short ones out.
        body(unsafe { &mut *value.get() })
    }
}

impl<T> Drop for LongWrite<T> {
    fn drop(&mut self) {
        self.0.writer_count.fetch_sub(1, Ordering::Release);
    }
}

#[inline(always)]
fn is_idle(calls: &AtomicUsize) -> bool {
    cfg!(not(Py_GIL_DISABLED)) && calls.load(Ordering::Acquire) == 0
}

/// Runs `begin` with the GIL, and then `body` without it.
#[cold]
#[inline(never)]
fn run_detached<C: Send, R: Send>(
    py: Python<'_>,
    begin: impl FnOnce() -> PyResult<C>,
    body: impl FnOnce(C) -> R + Send,
) -> PyResult<R> {
    let guard = begin()?;
    Ok(py.detach(move || body(guard)))
}
