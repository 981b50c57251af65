//! A parallel pipeline that delivers results in job order, through bounded queues.

use std::{
    panic::{self, AssertUnwindSafe},
    sync::{
        Arc, Mutex,
        mpsc::{Receiver, SyncSender, sync_channel},
    },
    thread,
};

use anyhow::{Context, Result, anyhow};

/// How many results of one job may be queued. A Parquet row group can be of any size,
/// so it is results that are bounded, and not only jobs.
const MAX_QUEUED_RESULTS: usize = 32;
/// How many jobs may be queued after the one being consumed, for each thread.
const QUEUED_JOBS_PER_THREAD: usize = 2;

pub const SPAWN_ERROR: &str = "cannot start a thread; pass a lower --threads";

/// A callback that receives one result of a job.
pub type Emit<'a, T> = &'a mut dyn FnMut(T) -> Result<()>;

/// Runs `work` on each of `jobs`, and gives what it emits to `consume` in the order of the jobs.
///
/// The first error in that order ends the run. The threads are then not joined, because one of
/// them may be blocked on standard input.
pub fn run_ordered<J: 'static, T: Send + 'static>(
    jobs: impl Iterator<Item = Result<J>> + Send + 'static,
    work: impl Fn(J, Emit<T>) -> Result<()> + Send + Sync + 'static,
    mut consume: impl FnMut(T) -> Result<()>,
) -> Result<()> {
    let thread_count = rayon::current_num_threads();
    let (receiver_queue, receivers) = sync_channel(QUEUED_JOBS_PER_THREAD * thread_count);
    let shared =
        Arc::new((Mutex::new(JobQueue { jobs, receiver_queue: Some(receiver_queue) }), work));
    for _ in 0..thread_count {
        let shared = Arc::clone(&shared);
        thread::Builder::new()
            .spawn(move || {
                let (queue, work) = &*shared;
                while let Some((job, results)) =
                    queue.lock().ok().and_then(|mut queue| queue.take_job())
                {
                    let mut emit = |result| {
                        results.send(Ok(result)).map_err(|_| anyhow!("the consumer has stopped"))
                    };
                    if let Err(error) = catch_panic(|| work(job?, &mut emit)) {
                        let _ = results.send(Err(error));
                        return;
                    }
                }
            })
            .context(SPAWN_ERROR)?;
    }
    drop(shared);
    receivers.into_iter().flatten().try_for_each(|result| consume(result?))
}

struct JobQueue<I, T> {
    jobs: I,
    /// `None` once there are no more jobs, which ends the consumer's loop.
    receiver_queue: Option<SyncSender<Receiver<Result<T>>>>,
}

impl<J, I: Iterator<Item = Result<J>>, T> JobQueue<I, T> {
    /// The next job, and the sender of its results, whose receiver is already queued.
    fn take_job(&mut self) -> Option<(Result<J>, SyncSender<Result<T>>)> {
        let receiver_queue = self.receiver_queue.take()?;
        let (sender, receiver) = sync_channel(MAX_QUEUED_RESULTS);
        // Sending before the job is read wakes the consumer once for each job instead of twice.
        receiver_queue.send(receiver).ok()?;
        let job = catch_panic(|| self.jobs.next().transpose()).transpose()?;
        self.receiver_queue = job.is_ok().then_some(receiver_queue);
        Some((job, sender))
    }
}

/// Converts a panic to an error. The Parquet and Arrow decoders panic on some corrupt files, and a
/// thread that exited silently would look like the end of the input.
pub fn catch_panic<T>(body: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(body)).unwrap_or_else(|panic| {
        let text = panic.downcast_ref::<String>().map(String::as_str);
        let cause = text.or(panic.downcast_ref::<&str>().copied()).unwrap_or("no cause given");
        Err(anyhow!("a file is corrupt, or this is a bug in cuckoo: {cause}"))
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn collect_results(
        work: impl Fn(u32, Emit<u32>) -> Result<()> + Send + Sync + 'static,
    ) -> (Vec<u32>, Result<()>) {
        let mut results = Vec::new();
        let status = run_ordered((0..200).map(Ok), work, |result| {
            results.push(result);
            Ok(())
        });
        (results, status)
    }

    #[test]
    fn results_keep_their_order_when_a_job_exceeds_its_queue() {
        let (results, status) =
            collect_results(|job, emit| (job * 100..job * 100 + 100).try_for_each(emit));
        status.unwrap();
        assert!(results.into_iter().eq(0..20_000));
    }

    #[test]
    fn a_panic_is_an_error_in_job_order() {
        let (results, status) =
            collect_results(|job, emit| if job == 50 { panic!("test panic") } else { emit(job) });
        assert!(results.into_iter().eq(0..50));
        assert!(status.unwrap_err().to_string().ends_with("test panic"));
    }
}
