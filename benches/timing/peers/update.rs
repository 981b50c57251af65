//! Building to full capacity, allocation included, and then removing every key.

use std::{cell::RefCell, rc::Rc};

use cuckoo_simd::{Builder, CuckooFilter};
use cuckoo_simd_harness::Schedule;

use crate::{
    common::{build_filter, generate_members},
    comparison::{Comparison, DEFAULT_SCHEDULE, Timings, measure_ns_per_key},
    crates::{
        AtomicFilter, DELETING_CRATES, DeletingPeer, ExactSet, Qfilter, SINGLE_KEY_CASE,
        ScalableFilter,
    },
    report::{
        Report,
        Target::{AtLeast, AtMost},
    },
    results::BATCH_CASE,
    sizes::MAX_FULL_RUN_SIZE,
};

/// From this size on, a pass is so long that the initial contents of the cache do not matter.
const LARGE_SIZE: usize = 1 << 20;
/// Above this size the only peer is `qfilter`, the fastest to build.
const MAX_ALL_PEERS_SIZE: usize = 16_000_000;

/// Adds a case for `build`, and one that removes every key from the filter that it built.
fn add_update_cases<'a, F: 'a>(
    comparison: &mut Comparison<'a>,
    name: &'static str,
    keys: &'a [u64],
    build: impl Fn() -> F + Copy + 'a,
    remove: impl Fn(&mut F) -> usize + 'a,
) {
    let last_filter = Rc::new(RefCell::new(None));
    let build_output = last_filter.clone();
    comparison.add_case(name, move || {
        build_output.take();
        let (filter, time) = measure_ns_per_key(keys.len(), build);
        build_output.replace(Some(filter));
        time
    });
    comparison.add_case(name, move || {
        let mut filter = last_filter.take().unwrap_or_else(build);
        let (removed_count, time) = measure_ns_per_key(keys.len(), || remove(&mut filter));
        assert_eq!(removed_count, keys.len(), "wrong count of removed keys in case {name:?}");
        time
    });
}

fn add_peer_cases<'a, P: DeletingPeer<u64> + 'a>(comparison: &mut Comparison<'a>, keys: &'a [u64]) {
    let remove = |filter: &mut P| keys.iter().filter(|key| filter.remove_key(key)).count();
    add_update_cases(comparison, P::NAME, keys, || P::build(keys), remove);
}

pub fn measure_updates(report: &mut Report, size: usize) {
    let keys = &generate_members(size);
    let schedule = Schedule { has_warm_up_pass: size < LARGE_SIZE, ..DEFAULT_SCHEDULE };
    let mut comparison = Comparison::default();
    let remove = |filter: &mut CuckooFilter| {
        filter.remove_batch(keys).unwrap();
        size - filter.len()
    };
    let build = || build_filter(Builder::new(size), keys);
    add_update_cases(&mut comparison, BATCH_CASE, keys, build, remove);
    if size <= MAX_FULL_RUN_SIZE {
        add_peer_cases::<CuckooFilter>(&mut comparison, keys);
        add_peer_cases::<Qfilter<u64>>(&mut comparison, keys);
    }
    if size <= MAX_ALL_PEERS_SIZE {
        add_peer_cases::<AtomicFilter<u64>>(&mut comparison, keys);
        add_peer_cases::<ScalableFilter<u64>>(&mut comparison, keys);
        add_peer_cases::<ExactSet<u64>>(&mut comparison, keys);
    }
    let cases = comparison.run_cases(schedule).0;
    let [builds, removes] =
        [0, 1].map(|first| Timings(cases.iter().skip(first).step_by(2).cloned().collect()));
    report.add_timings("Build, allocation included: ns per key", size, &builds);
    report.add_timings("Remove: ns per key", size, &removes);

    for (operation, timings, case, target) in [
        ("Batch build", &builds, BATCH_CASE, 8.0),
        ("`insert`", &builds, SINGLE_KEY_CASE, 3.0),
        ("`remove`", &removes, SINGLE_KEY_CASE, 3.0),
    ] {
        let name = format!("{operation}: speedup over the fastest filter that deletes");
        report.add_ratio(&name, AtLeast(target), size, timings.get_speedup(case, &DELETING_CRATES));
    }
    let ratio = removes.get_samples(BATCH_CASE).divide_by(builds.get_samples(BATCH_CASE));
    report.add_ratio("Batch remove: time relative to a batch build", AtMost(1.5), size, ratio);
}
