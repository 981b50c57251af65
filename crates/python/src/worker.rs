//! Long batch calls run on a worker thread, so that the calling thread can handle Ctrl-C.
//!
//! A signal handler is Python code, and may use the filter, so the thread that has the filter's
//! lock cannot run it. And some steps cannot stop at once: a doubling, or the rollback of a
//! remove. The worker finishes those under the lock, after the caller has raised.

use std::{
    mem,
    panic::{AssertUnwindSafe, catch_unwind, resume_unwind},
    process,
    sync::{
        Arc,
        mpsc::{self, RecvTimeoutError, SendError},
    },
    thread,
    time::Duration,
};

use pyo3::{exceptions::PyRuntimeError, prelude::*};

use crate::cancel::Cancellation;

/// A shorter batch ends within about 0.1 s, and would notice the cost of a thread.
pub const MIN_ROWS: usize = 1 << 21;
/// The time between checks for Ctrl-C.
pub const SIGNAL_INTERVAL: Duration = Duration::from_millis(20);
/// The number of Python objects that are read between checks for Ctrl-C.
pub const SIGNAL_PERIOD: usize = 1 << 13;

/// Runs `work` on another thread. If a signal handler raises, it cancels `work` and returns that
/// exception as soon as `work` has stopped reading the keys.
///
/// `input` is whatever owns Python's memory. It is dropped with the GIL.
pub fn run<I: Send + 'static, R: Send + 'static, F>(
    py: Python<'_>,
    mut input: I,
    work: F,
) -> PyResult<R>
where
    F: FnOnce(&mut I, &Cancellation) -> R + Send + 'static,
{
    let cancellation = Arc::new(Cancellation::default());
    let (job_sender, job_receiver) = mpsc::channel::<(I, F, Arc<Cancellation>)>();
    // With no buffer, a result that the caller has abandoned comes back to the worker.
    let (sender, mut receiver) = mpsc::sync_channel(0);
    let spawned = thread::Builder::new().name("cuckoo-simd".into()).spawn(move || {
        let Ok((mut input, work, cancellation)) = job_receiver.recv() else { return };
        let result = catch_unwind(AssertUnwindSafe(|| work(&mut input, &cancellation)));
        if let Err(SendError((_, input))) = sender.send((result, input)) {
            // An interpreter that is shutting down can no longer release a buffer.
            let input = mem::ManuallyDrop::new(input);
            Python::try_attach(|_| drop(mem::ManuallyDrop::into_inner(input)));
        }
    });
    if spawned.is_err() {
        return Ok(py.detach(|| work(&mut input, &cancellation)));
    }
    job_sender
        .send((input, work, Arc::clone(&cancellation)))
        .expect("the worker waits for its job");

    let process_id = process::id();
    loop {
        let waiting = &mut receiver;
        match py.detach(move || waiting.recv_timeout(SIGNAL_INTERVAL)) {
            Ok((result, _input)) => return Ok(result.unwrap_or_else(|panic| resume_unwind(panic))),
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => unreachable!("the worker always sends a result"),
        }
        let handled = py.check_signals();
        if process::id() != process_id {
            // The worker is not in this process, and may have held the channels' locks.
            mem::forget((job_sender, receiver));
            handled?;
            return Err(PyRuntimeError::new_err("a signal handler forked during a batch call"));
        }
        handled.inspect_err(|_| py.detach(|| cancellation.cancel()))?;
    }
}
