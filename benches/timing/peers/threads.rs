//! Times on two threads, relative to one.

use std::thread;

use cuckoo_simd::{Builder, ConcurrentFilter};
use cuckoo_simd_harness::Schedule;

use crate::{
    common::{build_filter, generate_key, generate_members, generate_probes},
    comparison::{Comparison, DEFAULT_SCHEDULE},
    crates::create_atomic_filter,
    report::{
        Report,
        Target::{AtLeast, AtMost},
    },
};

/// Large enough that the cost of spawning a thread is negligible.
const PROBE_COUNT: usize = 1 << 22;
const BATCH_LEN: usize = 2048;
/// Times on two threads have the highest variance, so they get more rounds.
const SCHEDULE: Schedule = Schedule { min_rounds: 21, ..DEFAULT_SCHEDULE };

#[cfg(not(feature = "rayon"))]
pub fn measure_parallel(_: &mut Report, _: usize) {
    eprintln!("skipped: the `threads` section requires --features rayon");
}

#[cfg(feature = "rayon")]
pub fn measure_parallel(report: &mut Report, size: usize) {
    let _ = rayon::ThreadPoolBuilder::new().num_threads(2).build_global();
    let (members, keys) = (generate_members(size), generate_probes(size, PROBE_COUNT, 10));
    let (filter, mut comparison) =
        (build_filter(Builder::new(size), &members), Comparison::default());
    comparison.add_batch_case("probe", &filter, &keys);
    let expected = filter.count_batch(&keys);
    comparison.add_bitmap_case("parallel probe", expected, |hits| {
        filter.par_contains_batch_into(&keys, hits)
    });
    comparison
        .add_count_case("build", size, size, || build_filter(Builder::new(size), &members).len());
    comparison.add_count_case("parallel build", size, size, || {
        let mut filter = Builder::new(size).build().unwrap();
        filter.par_insert_batch(&members).unwrap();
        filter.len()
    });
    let timings = comparison.run_cases(SCHEDULE);
    report.add_timings_with_quartiles("`rayon` on two threads: ns per key", size, &timings);
    let speedup = timings.get_ratio("probe", "parallel probe");
    report.add_ratio("Parallel probe: speedup over serial", AtLeast(1.7), size, speedup);
    let target = AtLeast(if size > 1 << 20 { 1.7 } else { 1.0 });
    let speedup = timings.get_ratio("build", "parallel build");
    report.add_ratio("Parallel build: speedup over serial", target, size, speedup);
}

/// Runs `work` on two threads, with half of `keys` each, and returns the sum of the results.
fn run_on_two_threads(keys: &[u64], work: impl Fn(usize, &[u64]) -> usize + Sync) -> usize {
    let (left, right) = keys.split_at(keys.len() / 2);
    thread::scope(|scope| {
        let other = scope.spawn(|| work(1, right));
        work(0, left) + other.join().unwrap()
    })
}

/// Of every 20 batches, one is inserted, one removed and 18 probed. Returns the hit count.
fn run_mixed_workload(
    keys: &[u64],
    new_keys: &[u64],
    insert: impl Fn(&[u64]),
    remove: impl Fn(&[u64]),
    count: impl Fn(&[u64]) -> usize,
) -> usize {
    let rounds = keys.chunks(20 * BATCH_LEN).zip(new_keys.chunks(BATCH_LEN).cycle());
    let run_round = |(keys, new_keys): (&[u64], &[u64])| {
        let probe = |keys: &[u64]| keys.chunks(BATCH_LEN).take(9).map(&count).sum::<usize>();
        let (first, second) = keys.split_at(keys.len() / 2);
        insert(new_keys);
        let hit_count = probe(first);
        remove(new_keys);
        hit_count + probe(second)
    };
    rounds.map(run_round).sum()
}

pub fn measure_concurrent(report: &mut Report, size: usize) {
    // Both filters have spare capacity for one inserted batch per thread.
    let members = generate_members(size.max(3 * BATCH_LEN) - 2 * BATCH_LEN);
    let capacity = members.len() + 2 * BATCH_LEN;
    let (plain, atomic) =
        (build_filter(Builder::new(capacity), &members), create_atomic_filter::<u64>(capacity));
    members.iter().for_each(|key| atomic.insert(key).unwrap());
    let concurrent = ConcurrentFilter::from(plain.clone());
    let keys = generate_probes(members.len(), PROBE_COUNT, 10);
    let present_keys = generate_probes(members.len(), 100 * 20 * BATCH_LEN, 100);
    let new_keys = [1, 2].map(|thread| {
        (0..50 * BATCH_LEN).map(|index| generate_key((thread << 40) + index)).collect::<Vec<_>>()
    });

    let (expected, mut comparison) = (plain.count_batch(&keys), Comparison::default());
    comparison
        .add_count_case("`CuckooFilter` probe", PROBE_COUNT, expected, || plain.count_batch(&keys));
    comparison.add_count_case("probe", PROBE_COUNT, expected, || concurrent.count_batch(&keys));
    comparison.add_count_case("probe, two threads", PROBE_COUNT, expected, || {
        run_on_two_threads(&keys, |_, keys| concurrent.count_batch(keys))
    });
    let read_count = present_keys.len() / 10 * 9;
    comparison.add_count_case("90% reads, two threads", present_keys.len(), read_count, || {
        let insert = |keys: &[u64]| concurrent.insert_batch(keys).unwrap();
        let remove = |keys: &[u64]| concurrent.remove_batch(keys).unwrap();
        run_on_two_threads(&present_keys, |thread, keys| {
            run_mixed_workload(keys, &new_keys[thread], insert, remove, |keys| {
                concurrent.count_batch(keys)
            })
        })
    });
    let label = "atomic-cuckoo-filter, 90% reads, two threads";
    comparison.add_count_case(label, present_keys.len(), read_count, || {
        let insert = |keys: &[u64]| keys.iter().for_each(|key| atomic.insert(key).unwrap());
        let remove = |keys: &[u64]| assert!(keys.iter().all(|key| atomic.remove(key)));
        let count = |keys: &[u64]| keys.iter().filter(|key| atomic.contains(key)).count();
        run_on_two_threads(&present_keys, |thread, keys| {
            run_mixed_workload(keys, &new_keys[thread], insert, remove, count)
        })
    });
    let timings = comparison.run_cases(SCHEDULE);
    report.add_timings_with_quartiles("`ConcurrentFilter`: ns per key", size, &timings);
    let [plain, one_thread, two_threads, mixed, atomic] =
        std::array::from_fn(|case| &timings.0[case].1);
    let mut add_ratio = |name, target, ratio| {
        report.add_ratio(&format!("`ConcurrentFilter` {name}"), target, size, ratio)
    };
    add_ratio("probe: time relative to `CuckooFilter`", AtMost(1.5), one_thread.divide_by(plain));
    let speedup = one_thread.divide_by(two_threads);
    add_ratio("probe: speedup of two threads over one", AtLeast(1.7), speedup);
    let speedup = atomic.divide_by(mixed);
    add_ratio("on 90% reads: speedup over atomic-cuckoo-filter", AtLeast(5.0), speedup);
}
