//! Probe times of one table with and without overflow entries.

use cuckoo_simd::{Builder, CuckooFilter};

use crate::{
    common::{build_filter, generate_members, generate_probes},
    comparison::{Comparison, DEFAULT_SCHEDULE},
    reference::Reference,
    report::{Report, Target::AtMost},
    sizes::get_probe_count,
};

const OVERFLOW_LEN: usize = 5;

/// Inserts keys that collide in the first buckets, until `OVERFLOW_LEN` entries have overflowed.
fn fill_overflow(filter: &mut CuckooFilter) {
    let reference = Reference::from_header(&filter.empty_like().unwrap().to_bytes());
    // The top 16 bits of a hash are its fingerprint, and a small one keeps both positions small.
    let hashes = (1..1024u64)
        .flat_map(|fingerprint| (0..fingerprint).map(move |step| fingerprint << 48 | step << 16));
    for key in hashes.map(|hash| reference.digest_with_hash(hash)) {
        if filter.overflow_len() == OVERFLOW_LEN {
            return;
        }
        if !filter.contains(&key) {
            filter.insert(&key).unwrap();
        }
    }
    panic!("overflow_len={}, expected {OVERFLOW_LEN}", filter.overflow_len());
}

pub fn measure_overflow(report: &mut Report, size: usize) {
    const BASELINE_CASE: &str = "no overflow";
    let name = &format!("{OVERFLOW_LEN} overflow entries");
    let baseline = build_filter(Builder::new(size), &generate_members(size - 500));
    let mut overflowing = baseline.clone();
    fill_overflow(&mut overflowing);
    let (keys, mut comparison) =
        (generate_probes(size, get_probe_count(size), 10), Comparison::default());
    comparison.add_batch_case(BASELINE_CASE, &baseline, &keys);
    comparison.add_batch_case(name, &overflowing, &keys);
    let timings = comparison.run_cases(DEFAULT_SCHEDULE);
    report.add_timings("Probe with overflow entries: ns per key", size, &timings);
    let ratio = timings.get_ratio(name, BASELINE_CASE);
    report.add_ratio(
        &format!("Probe with {name}: time relative to no overflow"),
        AtMost(1.1),
        size,
        ratio,
    );
}
