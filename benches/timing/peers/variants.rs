//! Probe times by batch length, shape, number type and output, relative to the default.

use std::hint::black_box;

use cuckoo_simd::{Builder, Key, Masked, Probe};

use crate::{
    common::{SHAPES, build_filter, generate_members, generate_probes},
    comparison::{Comparison, DEFAULT_SCHEDULE},
    report::{
        Report,
        Target::{AtLeast, AtMost},
    },
    sizes::get_probe_count,
};

pub fn measure_batch_lengths(report: &mut Report, size: usize) {
    const LENGTHS: [usize; 6] = [1, 4, 16, 24, 100, 2048];
    let filter = &build_filter(Builder::new(size), &generate_members(size));
    let keys = &generate_probes(size, get_probe_count(size), 10);
    let (expected, mut comparison) = (filter.count_batch(keys), Comparison::default());
    for len in LENGTHS.into_iter().chain([keys.len()]) {
        let name = if len == keys.len() { "one batch".into() } else { format!("batches of {len}") };
        // `black_box` hides each batch's length from the optimiser, as for a caller's input.
        let iter_batches = move || keys.chunks(len).map(black_box);
        comparison.add_count_case(&name, keys.len(), expected, move || {
            iter_batches().map(|batch| black_box(filter).count_batch(batch)).sum()
        });
        let label = format!("{name}, single-key loop");
        comparison.add_count_case(label, keys.len(), expected, move || {
            let count_hits = |batch: &[u64]| {
                let filter = black_box(filter);
                batch.iter().filter(|key| filter.contains(key)).count()
            };
            iter_batches().map(count_hits).sum()
        });
    }
    let timings = comparison.run_cases(DEFAULT_SCHEDULE);
    report.add_timings("Hit count by batch length: ns per key", size, &timings);
    let ratio = timings.get_ratio("one batch", "batches of 2048");
    let label = "Batches of 2,048: throughput relative to one batch";
    report.add_ratio(label, AtLeast(0.85), size, ratio);
    for name in LENGTHS.map(|len| format!("batches of {len}")) {
        let ratio = timings.get_ratio(&name, &format!("{name}, single-key loop"));
        let label = "Batches of any length: time relative to a single-key loop";
        report.add_ratio(label, AtMost(1.0), size, ratio);
    }
}

pub fn measure_variants(report: &mut Report, size: usize) {
    const DEFAULT_CASE: &str = "16 bits in 4 slots";
    let keys = generate_probes(size, get_probe_count(size), 10);
    let shapes = SHAPES.map(|(bits, slots)| {
        // This key count gives a table of the same byte size as the default shape's.
        let key_count = size * 16 / bits;
        let builder = Builder::new(key_count).fingerprint_bits(bits).bucket_slots(slots);
        let filter = build_filter(builder, &generate_members(key_count));
        (format!("{bits} bits in {slots} slots"), bits * slots, filter)
    });
    let filter = &shapes[0].2;
    fn convert_keys<K: Key>(keys: &[u64], convert: fn(u64) -> K) -> Vec<K> {
        keys.iter().copied().map(convert).collect()
    }
    let i64s = convert_keys(&keys, |key| key as i64);
    let u32s = convert_keys(&keys, |key| key as u32);
    let i32s = convert_keys(&keys, |key| key as i32);
    let i128s = convert_keys(&keys, |key| i128::from(key as i64));
    let f64s = convert_keys(&keys, |key| (key >> 24) as f64 / 2.0);
    let f32s = convert_keys(&keys, |key| (key >> 8) as u32 as f32);
    let mask = vec![0b1110_1111; keys.len() / 8];
    let masked = Masked::new(&keys, &mask, 0).unwrap();

    let mut comparison = Comparison::default();
    shapes.iter().for_each(|(name, _, filter)| comparison.add_batch_case(name, filter, &keys));
    comparison.add_batch_case("`i64`", filter, &i64s);
    comparison.add_batch_case("`u32`", filter, &u32s);
    comparison.add_batch_case("`i32`", filter, &i32s);
    comparison.add_batch_case("`i128`", filter, &i128s);
    comparison.add_batch_case("`f64`", filter, &f64s);
    comparison.add_batch_case("`f32`", filter, &f32s);
    let (expected, mut rows) = (filter.contains_batch(&keys).count_ones(), Vec::new());
    comparison.add_count_case("hit count", keys.len(), expected, || filter.count_batch(&keys));
    let batch = &keys;
    comparison.add_count_case("selection vector", keys.len(), expected, move || {
        filter.select_batch_into(batch, &mut rows).unwrap();
        rows.len()
    });
    let valid_hits = filter.contains_batch(&keys).iter_ones().filter(|row| row % 8 != 4).count();
    comparison.add_bitmap_case("masked column", valid_hits, |hits| {
        filter.contains_column_into(&masked, hits)
    });
    let timings = comparison.run_cases(DEFAULT_SCHEDULE);
    let title = "Probe by shape, number type and output, at one table size: ns per key";
    report.add_timings(title, size, &timings);

    for (name, _) in &timings.0[1..] {
        let (group, limit) = match shapes.iter().find(|shape| shape.0 == *name) {
            Some((_, 65.., _)) => ("Buckets over 64 bits", 2.0),
            Some(_) => ("Other shapes", 1.5),
            None if name.starts_with('`') => ("Other number types", 1.5),
            None => ("Other outputs", 1.5),
        };
        let label = format!("{group}: time relative to the default");
        report.add_ratio(&label, AtMost(limit), size, timings.get_ratio(name, DEFAULT_CASE));
    }
}
