//! Probe times of this crate, every peer and both baselines.

use cuckoo_simd::{Backend, Builder, ByteColumn, Probe};

use crate::{
    baselines::{BatchedBloom, MemoryLimit},
    common::{build_filter, generate_key, generate_members, generate_probes, generate_string},
    comparison::{Comparison, DEFAULT_SCHEDULE, Timings, measure_ns_per_key},
    crates::{
        ALL_CRATES, DELETING_CRATES, DynPeer, EightBitFilter, Peer, SINGLE_KEY_CASE, build_peers,
    },
    report::{
        Report,
        Target::{AtLeast, AtMost},
    },
    results::{BATCH_CASE, CHART_TABLE_TITLE, Summary},
    sizes::get_probe_count,
};

const BLOOM_CASE: &str = "batched Bloom baseline";
const MEMORY_LIMIT_CASE: &str = "memory limit";
/// The number of absent keys with which a false-positive rate is measured.
const ABSENT_KEY_COUNT: usize = 1 << 22;

/// Adds a case that probes `peer` with `keys`, after checking that it contains all of `members`.
fn add_peer_case<'a, K>(
    comparison: &mut Comparison<'a>,
    peer: &'a dyn DynPeer<K>,
    keys: &'a [K],
    members: &[K],
) {
    assert_eq!(peer.count_hits(members), members.len(), "false negatives in {}", peer.get_name());
    comparison.add_count_case(peer.get_name(), keys.len(), peer.count_hits(keys), || {
        peer.count_hits(keys)
    });
}

/// Records a filter's bits per key, and its false-positive rate among `ABSENT_KEY_COUNT` keys.
fn add_size_and_rate(report: &mut Report, name: &str, size: usize, bytes: usize, hit_count: usize) {
    let (bits, percent) =
        (bytes as f64 * 8.0 / size as f64, hit_count as f64 * 100.0 / ABSENT_KEY_COUNT as f64);
    let max_percent = if bits < 12.0 { 4.0 } else { 0.03 };
    assert!(percent < max_percent, "{name}: {percent}% false positives, expected < {max_percent}%");
    report.add_value("Bits per key", name, size, Summary::from_constant(bits));
    report.add_value("Measured false positives: %", name, size, Summary::from_constant(percent));
}

fn count_ones(words: &[u64]) -> usize {
    words.iter().map(|word| word.count_ones() as usize).sum()
}

pub fn measure_integers(report: &mut Report, size: usize) {
    let (members, probe_count) = (generate_members(size), get_probe_count(size));
    let filter = build_filter(Builder::new(size), &members);
    let other_backends = Backend::available().into_iter().skip(1).map(|backend| {
        let mut filter = filter.clone();
        filter.set_backend(backend).unwrap();
        (format!("{BATCH_CASE}, {backend}"), filter)
    });
    let other_backends: Vec<_> = other_backends.collect();
    let (peers, bloom) = (build_peers(&members), BatchedBloom::new(&members));
    let limit = MemoryLimit::new(filter.size_in_bytes());
    drop(members);
    let count_bloom_hits = |keys: &[u64]| {
        let mut hits = vec![0; keys.len() / 64];
        bloom.probe_batch(keys, &mut hits);
        count_ones(&hits)
    };

    let absent_keys = generate_probes(size, ABSENT_KEY_COUNT, 0);
    let present_keys = generate_probes(size, probe_count, 100);
    let hit_counts = [filter.count_batch(&present_keys), count_bloom_hits(&present_keys)];
    assert_eq!(hit_counts, [probe_count; 2], "false negatives in {BATCH_CASE} or {BLOOM_CASE}");
    let mut add_row = |name, bytes, hits| add_size_and_rate(report, name, size, bytes, hits);
    add_row(BATCH_CASE, filter.size_in_bytes(), filter.count_batch(&absent_keys));
    add_row(BLOOM_CASE, bloom.get_size_in_bytes(), count_bloom_hits(&absent_keys));
    for peer in &peers {
        add_row(peer.get_name(), peer.get_size_in_bytes(), peer.count_hits(&absent_keys));
    }

    for percent in [10, 0, 100] {
        let (keys, mut comparison) =
            (&generate_probes(size, probe_count, percent), Comparison::default());
        comparison.add_batch_case(BATCH_CASE, &filter, keys);
        other_backends
            .iter()
            .for_each(|(name, filter)| comparison.add_batch_case(name, filter, keys));
        add_peer_case(&mut comparison, &filter, keys, &present_keys);
        let (bloom, expected, mut hits) =
            (&bloom, count_bloom_hits(keys), vec![0; probe_count / 64]);
        comparison.add_case(BLOOM_CASE, move || {
            let ((), time) = measure_ns_per_key(probe_count, || bloom.probe_batch(keys, &mut hits));
            assert_eq!(count_ones(&hits), expected, "wrong hit count in case {BLOOM_CASE:?}");
            time
        });
        comparison.add_count_case(MEMORY_LIMIT_CASE, probe_count, 2 * probe_count, || {
            limit.read_random_words(keys)
        });
        peers.iter().for_each(|peer| add_peer_case(&mut comparison, &**peer, keys, &present_keys));
        let timings = comparison.run_cases(DEFAULT_SCHEDULE);
        let title = CHART_TABLE_TITLE.replace("10%", &format!("{percent}%"));
        report.add_timings(&title, size, &timings);
        add_integer_ratios(report, size, filter.size_in_bytes(), &timings);
    }
}

fn add_integer_ratios(report: &mut Report, size: usize, table_bytes: usize, timings: &Timings) {
    let mut add_ratio = |name, target, ratio| report.add_ratio(name, target, size, ratio);
    let (deleting_target, any_target) =
        if Backend::best() == Backend::Avx512 { (20.0, 2.5) } else { (12.0, 2.0) };
    let speedup = timings.get_speedup(BATCH_CASE, &DELETING_CRATES);
    let name = "Batch probe: speedup over the fastest filter that deletes";
    add_ratio(name, AtLeast(deleting_target), speedup);
    let speedup = timings.get_speedup(BATCH_CASE, &ALL_CRATES);
    add_ratio("Batch probe: speedup over the fastest crate", AtLeast(any_target), speedup);
    let bloom_target = match table_bytes >> 20 {
        0 => 2.0,
        1..32 => 1.5,
        _ => {
            let ratio = timings.get_speedup(BATCH_CASE, &[MEMORY_LIMIT_CASE]);
            add_ratio("Batch probe: throughput relative to the memory limit", AtLeast(0.8), ratio);
            1.0
        }
    };
    let bloom = timings.get_speedup(BATCH_CASE, &[BLOOM_CASE]);
    add_ratio("Batch probe: speedup over the batched Bloom baseline", AtLeast(bloom_target), bloom);
    let single = timings.get_speedup(SINGLE_KEY_CASE, &DELETING_CRATES);
    add_ratio("`contains`: speedup over the fastest filter that deletes", AtLeast(3.0), single);

    // The cases start with each back end, widest first.
    let backends = &timings.0[..Backend::available().len()];
    for [(wider, _), (narrower, _)] in backends.array_windows() {
        let ratio = timings.get_ratio(wider, narrower);
        add_ratio("A back end: time relative to the next narrower one", AtMost(1.0), Some(ratio));
    }
    for (name, _) in backends {
        let ratio = timings.get_ratio(name, SINGLE_KEY_CASE);
        let label = "The slowest back end: time relative to a single-key loop";
        add_ratio(label, AtMost(1.0), Some(ratio));
    }
}

pub fn measure_strings(report: &mut Report, size: usize) {
    const COLUMN_CASE: &str = "cuckoo-simd, `ByteColumn`";
    /// Returns the strings of `keys`, their offsets, and the contiguous buffer behind them.
    /// The buffer is leaked, since the peers need `'static` keys.
    fn build_string_column(
        keys: impl Iterator<Item = u64>,
    ) -> (Vec<&'static str>, Vec<usize>, &'static str) {
        let (mut bytes, mut offsets) = (String::new(), vec![0]);
        for key in keys {
            bytes += &generate_string(key);
            offsets.push(bytes.len());
        }
        let bytes: &str = bytes.leak();
        (offsets.windows(2).map(|ends| &bytes[ends[0]..ends[1]]).collect(), offsets, bytes)
    }
    let (members, ..) = build_string_column((0..size).map(generate_key));
    let (keys, offsets, bytes) =
        build_string_column(generate_probes(size, get_probe_count(size), 10).into_iter());
    let (filter, peers) = (build_filter(Builder::new(size), &members), build_peers(&members));
    let column = ByteColumn::new(&offsets, bytes.as_bytes()).unwrap();

    let mut comparison = Comparison::default();
    comparison.add_batch_case(BATCH_CASE, &filter, &keys);
    comparison.add_bitmap_case(COLUMN_CASE, filter.count_batch(&keys), |hits| {
        filter.contains_column_into(&column, hits)
    });
    peers.iter().for_each(|peer| {
        add_peer_case(&mut comparison, &**peer, &keys, &members[..size.min(1 << 18)])
    });
    let timings = comparison.run_cases(DEFAULT_SCHEDULE);
    report.add_timings("Probe, strings of 8 to 64 bytes, 10% hits: ns per key", size, &timings);
    for case in [BATCH_CASE, COLUMN_CASE] {
        let mut add_ratio = |name, target, peers| {
            report.add_ratio(name, AtLeast(target), size, timings.get_speedup(case, peers));
        };
        let label = "String probe: speedup over the fastest filter that deletes";
        add_ratio(label, 4.0, &DELETING_CRATES);
        add_ratio("String probe: speedup over the fastest crate", 1.0, &ALL_CRATES);
    }
}

/// Compares the 8-bit shape with `cuckoofilter`, which has no other fingerprint width.
pub fn measure_8_bit_shape(report: &mut Report, size: usize) {
    const EIGHT_BIT_CASE: &str = "cuckoo-simd, 8 bits";
    let members = generate_members(size);
    let keys = generate_probes(size, get_probe_count(size), 10);
    let absent_keys = generate_probes(size, ABSENT_KEY_COUNT, 0);
    let filter = build_filter(Builder::new(size).fingerprint_bits(8), &members);
    let peer: &dyn DynPeer<u64> = &EightBitFilter::<u64>::build(&members);
    let mut add_row = |name, bytes, hits| add_size_and_rate(report, name, size, bytes, hits);
    add_row(EIGHT_BIT_CASE, filter.size_in_bytes(), filter.count_batch(&absent_keys));
    add_row(peer.get_name(), peer.get_size_in_bytes(), peer.count_hits(&absent_keys));
    let mut comparison = Comparison::default();
    comparison.add_batch_case(EIGHT_BIT_CASE, &filter, &keys);
    add_peer_case(&mut comparison, peer, &keys, &members[..size.min(1 << 18)]);
    let timings = comparison.run_cases(DEFAULT_SCHEDULE);
    report.add_timings("Probe, 8-bit fingerprints, 10% hits: ns per key", size, &timings);
}
