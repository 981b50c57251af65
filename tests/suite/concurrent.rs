//! Stress tests, which `.ci/run` repeats under ThreadSanitizer. The model check is in the crate.

use std::{
    io::{self, Write},
    mem::DropGuard,
    sync::{
        atomic::{AtomicUsize, Ordering::SeqCst},
        mpsc,
    },
    thread,
    time::Duration,
};

use cuckoo_simd::{Builder, ConcurrentFilter, CuckooFilter, Error};

use crate::common::generate_keys;

const READER_COUNT: usize = 2;
/// Only a failing test waits this long.
const TIMEOUT: Duration = Duration::from_secs(60);

/// Repeats `read` on each reader thread while `writers` run.
///
/// The writers run again until every reader has started a `read` while a writer was active, so each
/// must be repeatable. Panics after `MAX_ROUNDS` rounds.
fn run_interleaved(writers: &[&(dyn Fn() + Sync)], read: impl Fn() + Sync) {
    const MAX_ROUNDS: usize = 200;
    let active_writer_count = AtomicUsize::new(0);
    let read_counts = [const { AtomicUsize::new(0) }; READER_COUNT];
    for _ in 0..MAX_ROUNDS {
        thread::scope(|scope| {
            let spawn_writer = |writer| {
                let writer: &(dyn Fn() + Sync) = writer;
                active_writer_count.fetch_add(1, SeqCst);
                let guard = DropGuard::new(&active_writer_count, |count| {
                    count.fetch_sub(1, SeqCst);
                });
                scope.spawn(move || {
                    let _guard = guard;
                    writer();
                });
            };
            writers.iter().copied().for_each(spawn_writer);
            for read_count in &read_counts {
                scope.spawn(|| {
                    while active_writer_count.load(SeqCst) > 0 {
                        read();
                        read_count.fetch_add(1, SeqCst);
                    }
                });
            }
        });
        if read_counts.iter().all(|count| count.load(SeqCst) > 0) {
            return;
        }
    }
    panic!("a reader never overlapped a writer in {MAX_ROUNDS} rounds: {read_counts:?}");
}

#[test]
fn readers_find_every_key_during_evictions_and_failed_removes() {
    let keys = generate_keys(1, 140_000);
    let (stable_keys, transient_keys) = keys.split_at(130_000);
    let filter =
        Builder::new(keys.len()).bucket_slots(8).fingerprint_bits(12).build_concurrent().unwrap();
    filter.insert_batch(stable_keys).unwrap();
    let absent_key = (0..)
        .find(|key: &u64| !CuckooFilter::from_bytes(&filter.to_bytes()).unwrap().contains(key));
    let update_in_batches = |keys: &[u64]| {
        for _ in 0..30 {
            filter.insert_batch(keys).unwrap();
            filter.remove_batch(keys).unwrap();
        }
    };
    let update_single_keys = || {
        for _ in 0..10 {
            transient_keys[8000..].iter().for_each(|key| filter.insert(key).unwrap());
            assert!(transient_keys[8000..].iter().all(|key| filter.remove(key)));
        }
    };
    let run_failing_removes = || {
        let failing_batch = [&stable_keys[..3000], &[absent_key.unwrap(); 50]].concat();
        (0..30).for_each(|_| {
            assert!(matches!(filter.remove_batch(&failing_batch), Err(Error::Absent { .. })))
        });
    };
    run_interleaved(
        &[
            &|| update_in_batches(&transient_keys[..4000]),
            &|| update_in_batches(&transient_keys[4000..8000]),
            &update_single_keys,
            &run_failing_removes,
        ],
        || {
            assert_eq!(filter.count_batch(&stable_keys[..20_000]), 20_000);
            assert_eq!(filter.count_batch(&stable_keys[..7]), 7);
            assert!(stable_keys[..500].iter().all(|key| filter.contains(key)));
        },
    );
    filter.remove_batch(stable_keys).unwrap();
    assert!(filter.is_empty());
}

#[test]
fn concurrent_writers_fill_exactly_the_capacity() {
    let keys = generate_keys(2, 240_000);
    let filter = Builder::new(150_000).fingerprint_bits(32).build_concurrent().unwrap();
    let insert_until_full = |keys: &[u64]| match filter.insert_batch(keys) {
        Ok(()) => keys.to_vec(),
        Err(Error::Full { inserted, capacity: 150_000 }) => keys[..inserted].to_vec(),
        Err(other) => panic!("{other}"),
    };
    let accepted: Vec<u64> = thread::scope(|scope| {
        let writers: Vec<_> =
            keys.chunks(60_000).map(|keys| scope.spawn(|| insert_until_full(keys))).collect();
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });
    assert_eq!(
        (accepted.len(), filter.len(), filter.count_batch(&accepted)),
        (150_000, 150_000, 150_000)
    );
}

#[test]
fn snapshot_contains_a_prefix_of_a_batch() {
    let keys = generate_keys(3, 200_000);
    let filter = Builder::new(keys.len()).fingerprint_bits(32).build_concurrent().unwrap();
    let refill = || {
        filter.clear();
        filter.insert_batch(&keys).unwrap();
    };
    run_interleaved(&[&refill], || {
        for copy in
            [filter.snapshot().unwrap(), CuckooFilter::from_bytes(&filter.to_bytes()).unwrap()]
        {
            assert_eq!(copy.count_batch(&keys[..copy.len()]), copy.len());
        }
    });
    let loaded = ConcurrentFilter::from_bytes(&filter.to_bytes()).unwrap();
    assert_eq!(CuckooFilter::from(loaded).count_batch(&keys), keys.len());
}

/// Calls a function at the first write, when the save holds its locks.
struct FirstWriteHook<F>(Option<F>);

impl<F: FnOnce()> Write for FirstWriteHook<F> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if let Some(hook) = self.0.take() {
            hook();
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[test]
fn probes_continue_during_a_save_with_writers_waiting() {
    let keys = generate_keys(4, 1000);
    let filter = &Builder::new(200_000).fingerprint_bits(32).build_concurrent().unwrap();
    filter.insert_batch(&keys).unwrap();
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        let during_save = || {
            scope.spawn(|| filter.insert(&keys[0]).unwrap());
            scope.spawn(|| assert!(filter.remove(&keys[1])));
            scope.spawn(|| filter.insert_batch(&keys[2..]).unwrap());
            scope.spawn(|| filter.remove_batch(&keys[2..100]).unwrap());
            // The writers' waiting cannot be observed, so the probes repeat while they start.
            for _ in 0..10 {
                thread::sleep(Duration::from_millis(10));
                scope.spawn(|| sender.send((filter.contains(&keys[0]), filter.count_batch(&keys))));
                assert_eq!(receiver.recv_timeout(TIMEOUT), Ok((true, keys.len())));
            }
        };
        filter.write_to(FirstWriteHook(Some(during_save))).unwrap();
    });
    assert_eq!(filter.len(), 1000 + 998 - 98);
}
