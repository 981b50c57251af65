//! The lock and atomics of a shared table, which are replaced by loom's in a model check.

#[cfg(not(cuckoo_loom))]
use std::sync;
use std::sync::{LockResult, PoisonError, TryLockResult};

#[cfg(cuckoo_loom)]
use loom::sync;
pub(crate) use sync::atomic::{AtomicUsize, Ordering};

/// The number of non-blocking attempts before a thread blocks. Locks are held for microseconds,
/// which is less than a sleep and a wake-up take. With only the shorter spin of `RwLock` or of
/// `crossbeam_utils::Backoff`, a two-thread mix of reads and writes is about 15% slower.
const SPIN_LIMIT: usize = if cfg!(cuckoo_loom) { 0 } else { 400 };

/// A readers-writer lock for data that is stored outside it.
///
/// It ignores poisoning: a panic under it comes from a caller's keys or stream, between two
/// complete updates of the table.
pub(crate) struct Lock(sync::RwLock<()>);

impl Lock {
    pub fn new() -> Self {
        Self(sync::RwLock::new(()))
    }

    #[inline]
    pub fn read(&self) -> impl Sized + '_ {
        spin_then_block(|| self.0.try_read(), || self.0.read())
    }

    #[inline]
    pub fn write(&self) -> impl Sized + '_ {
        spin_then_block(|| self.0.try_write(), || self.0.write())
    }

    /// [`write`](Self::write), but it holds `outer` for reading whenever it has to block.
    ///
    /// A blocked writer blocks new readers. This one cannot block on `self` while `outer` has a
    /// writer.
    #[inline]
    pub fn write_with_outer_lock<'a>(&'a self, outer: &Self) -> impl Sized + use<'a> {
        self.0.try_write().unwrap_or_else(|_| {
            let lock_blocking = || {
                let _outer = outer.read();
                self.0.write()
            };
            spin_then_block(|| self.0.try_write(), lock_blocking)
        })
    }
}

#[inline]
fn spin_then_block<G>(
    try_lock: impl Fn() -> TryLockResult<G>,
    lock_blocking: impl FnOnce() -> LockResult<G>,
) -> G {
    #[allow(clippy::reversed_empty_ranges, reason = "a model check does not spin")]
    for _ in 0..SPIN_LIMIT {
        if let Ok(guard) = try_lock() {
            return guard;
        }
        std::hint::spin_loop();
    }
    lock_blocking().unwrap_or_else(PoisonError::into_inner)
}
