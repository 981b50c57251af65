//! The growing and verified filters, and files.

use std::{fs, io::Write};

use cuckoo_simd::{Builder, CuckooFilter, VerifiedFilter};

use crate::{
    common::{build_filter, generate_members, generate_probes},
    comparison::{Comparison, DEFAULT_SCHEDULE, measure_ns_per_key},
    crates::{DynPeer, ExactSet, Peer},
    report::{
        Report,
        Target::{AtLeast, AtMost},
    },
    results::Summary,
    sizes::{DEFAULT_SIZES, get_probe_count},
};

/// Compares a filter that has grown 100x with a fixed filter for the same keys and rate.
pub fn measure_growing(report: &mut Report, size: usize) {
    let (members, keys) =
        (generate_members(size), generate_probes(size, get_probe_count(size), 10));
    for rate in [Some(0.03), Some(0.002), None, Some(0.000_03)] {
        let create_builder = |capacity| match rate {
            Some(rate) => Builder::new(capacity).false_positive_rate(rate),
            None => Builder::new(capacity),
        };
        let fixed = build_filter(create_builder(size), &members);
        let mut grown = create_builder(size / 100).build_growing().unwrap();
        grown.insert_batch(&members).unwrap();
        let mut comparison = Comparison::default();
        comparison.add_batch_case("fixed", &fixed, &keys);
        let expected = keys.iter().filter(|key| grown.contains(key)).count();
        comparison
            .add_bitmap_case("grown", expected, |hits| grown.contains_batch_into(&keys, hits));
        let time =
            Summary::from(&comparison.run_cases(DEFAULT_SCHEDULE).get_ratio("grown", "fixed"));
        let memory =
            Summary::from_constant(grown.size_in_bytes() as f64 / fixed.size_in_bytes() as f64);
        let row = rate.map_or("default rate".into(), |rate| format!("rate {rate}"));
        for (metric, ratio, limit) in [("probe time", time, 2.0), ("memory", memory, 4.0)] {
            let name = format!("`GrowingFilter` grown 100x: {metric} relative to a fixed filter");
            report.add_value(&name, &row, size, ratio);
            report.add_ratio_summary(&name, AtMost(limit), size, ratio);
        }
    }
}

/// The target is defined at 10 million keys, so this runs once, with that key count.
pub fn measure_verified(report: &mut Report, size: usize) {
    if size != DEFAULT_SIZES[2] {
        return;
    }
    let members = generate_members(10_000_000);
    let (exact, mut filter) =
        (ExactSet::<u64>::build(&members), VerifiedFilter::with_capacity(members.len()).unwrap());
    filter.insert_batch(&members).unwrap();
    for percent in [1, 10] {
        let (keys, mut comparison) =
            (generate_probes(members.len(), 1 << 22, percent), Comparison::default());
        let (name, expected) =
            (format!("`VerifiedFilter`, {percent}% hits"), exact.count_hits(&keys));
        comparison.add_bitmap_case(name, expected, |hits| filter.contains_batch_into(&keys, hits));
        let name = format!("hashbrown, {percent}% hits");
        comparison.add_count_case(name, keys.len(), expected, || exact.count_hits(&keys));
        let timings = comparison.run_cases(DEFAULT_SCHEDULE);
        report.add_timings("Exact probe: ns per key", members.len(), &timings);
        let name = format!("`VerifiedFilter` of 10M keys, {percent}% hits: speedup over hashbrown");
        report.add_ratio(&name, AtLeast(3.0), size, timings.0[1].1.divide_by(&timings.0[0].1));
    }
}

pub fn measure_files(report: &mut Report, size: usize) {
    let (filter, directory) =
        (build_filter(Builder::new(size), &generate_members(size)), tempfile::tempdir().unwrap());
    let [filter_path, copy_path] = ["saved", "copied"].map(|name| directory.path().join(name));
    let (bytes, mut comparison) = (filter.to_bytes(), Comparison::default());
    comparison.add_case("plain write with fsync", || {
        let write_file = || {
            let mut file = fs::File::create(&copy_path)?;
            file.write_all(&bytes)?;
            file.sync_all()
        };
        measure_ns_per_key(size, || write_file().unwrap()).1
    });
    comparison
        .add_case("`save`", || measure_ns_per_key(size, || filter.save(&filter_path).unwrap()).1);
    comparison
        .add_count_case("`load`", size, size, || CuckooFilter::load(&filter_path).unwrap().len());
    let timings = comparison.run_cases(DEFAULT_SCHEDULE);
    report.add_timings("Files: ns per key", size, &timings);
    for name in ["`save`", "`load`"] {
        let ratio = timings.get_ratio("plain write with fsync", name);
        let label = format!("{name}: throughput relative to a plain write with fsync");
        report.add_ratio(&label, AtLeast(0.5), size, ratio);
    }
}
