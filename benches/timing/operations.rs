//! Criterion benchmarks of each operation, shape, key type and back end.
//!
//! `cargo bench --bench operations -- probe/avx2` runs those whose names match.

#[path = "../common/mod.rs"]
mod common;

use std::time::Duration;

use common::{SHAPES, build_filter, generate_members, generate_probes, generate_string};
use criterion::{
    BatchSize, BenchmarkGroup, Criterion, Throughput, criterion_group, criterion_main,
    measurement::WallTime,
};
use cuckoo_simd::{
    Backend, Bitmap, Builder, ByteColumn, Column, CuckooFilter, FrozenFilter, Key, Masked, Probe,
};

/// The default shape's table for this many keys fits in L2.
const KEY_COUNT: usize = 240_000;

type Group<'a> = BenchmarkGroup<'a, WallTime>;

fn create_group<'a>(criterion: &'a mut Criterion, name: &str) -> Group<'a> {
    let mut group = criterion.benchmark_group(name);
    group.throughput(Throughput::Elements(KEY_COUNT as u64));
    group
}

fn bench_probe(group: &mut Group, name: &str, filter: &dyn Probe, keys: &dyn Column) {
    let mut hits = Bitmap::new();
    group.bench_function(name, |b| b.iter(|| filter.contains_column_into(keys, &mut hits)));
}

/// Times `update` on a new clone of `filter`.
fn bench_update<F: Clone, R>(
    group: &mut Group,
    name: &str,
    filter: &F,
    update: impl Fn(&mut F) -> R,
) {
    group.bench_function(name, |b| {
        b.iter_batched_ref(|| filter.clone(), &update, BatchSize::PerIteration);
    });
}

fn bench_shapes_and_backends(criterion: &mut Criterion) {
    let (members, keys) = (generate_members(KEY_COUNT), generate_probes(KEY_COUNT, KEY_COUNT, 10));
    for backend in Backend::available() {
        for (bits, slots) in SHAPES {
            let name = &format!("{backend}/{bits}x{slots}");
            let builder =
                Builder::new(KEY_COUNT).fingerprint_bits(bits).bucket_slots(slots).backend(backend);
            let (empty, full) = (builder.clone().build().unwrap(), build_filter(builder, &members));
            bench_probe(&mut create_group(criterion, "probe"), name, &full, &keys);
            bench_update(&mut create_group(criterion, "insert"), name, &empty, |filter| {
                filter.insert_batch(&members).unwrap();
            });
            bench_update(&mut create_group(criterion, "remove"), name, &full, |filter| {
                filter.remove_batch(&members).unwrap();
            });
        }
    }
}

fn bench_key_types(criterion: &mut Criterion) {
    fn bench_key_type<K: Key>(group: &mut Group, name: &str, convert: fn(u64) -> K) {
        let convert_keys = |keys: Vec<u64>| keys.into_iter().map(convert).collect::<Vec<_>>();
        let mut filter =
            build_filter(Builder::new(KEY_COUNT), &convert_keys(generate_members(KEY_COUNT)));
        let keys = convert_keys(generate_probes(KEY_COUNT, KEY_COUNT, 10));
        for backend in Backend::available() {
            filter.set_backend(backend).unwrap();
            bench_probe(group, &format!("{backend}/{name}"), &filter, &keys);
        }
    }
    let group = &mut create_group(criterion, "keys");
    bench_key_type(group, "u32", |key| key as u32);
    bench_key_type(group, "i64", |key| key as i64);
    bench_key_type(group, "i128", |key| i128::from(key as i64));
    bench_key_type(group, "f32", |key| key as u32 as f32);
    bench_key_type(group, "f64", |key| (key >> 24) as f64 / 2.0);
    bench_key_type(group, "bytes", |key| (u128::from(key) * 3).to_le_bytes());
    bench_key_type(group, "string", generate_string);
    bench_key_type(group, "tuple", |key| (key as u32, key >> 32));

    let strings: Vec<_> = generate_members(KEY_COUNT).into_iter().map(generate_string).collect();
    let ends = strings.iter().scan(0, |end, text| {
        *end += text.len();
        Some(*end)
    });
    let (offsets, bytes) = ([0].into_iter().chain(ends).collect::<Vec<_>>(), strings.concat());
    let column = ByteColumn::new(&offsets, bytes.as_bytes()).unwrap();
    bench_probe(group, "byte_column", &build_filter(Builder::new(KEY_COUNT), &strings), &column);

    let mut hashed = Builder::new(KEY_COUNT).build_hashed().unwrap();
    hashed.insert_batch(&strings).unwrap();
    group.bench_function("hashed_string", |b| b.iter(|| hashed.count_batch(&strings)));
}

fn bench_outputs_and_single_keys(criterion: &mut Criterion) {
    let (members, keys) = (generate_members(KEY_COUNT), generate_probes(KEY_COUNT, KEY_COUNT, 10));
    let (empty, full) =
        (Builder::new(KEY_COUNT).build().unwrap(), build_filter(Builder::new(KEY_COUNT), &members));
    let (mask, mut rows) = (vec![0b1110_1111; KEY_COUNT / 8], Vec::new());
    {
        let group = &mut create_group(criterion, "output");
        group.bench_function("count", |b| b.iter(|| full.count_batch(&keys)));
        group.bench_function("selection", |b| b.iter(|| full.select_batch_into(&keys, &mut rows)));
        bench_probe(group, "masked", &full, &Masked::new(&keys, &mask, 0).unwrap());
    }
    let group = &mut create_group(criterion, "single");
    group.bench_function("contains", |b| {
        b.iter(|| keys.iter().filter(|key| full.contains(key)).count());
    });
    group.bench_function("count", |b| {
        b.iter(|| keys.iter().map(|key| full.count(key)).sum::<usize>());
    });
    bench_update(group, "insert", &empty, |filter| {
        members.iter().all(|key| filter.insert(key).is_ok())
    });
    bench_update(group, "remove", &full, |filter| members.iter().all(|key| filter.remove(key)));
}

fn bench_whole_filters(criterion: &mut Criterion) {
    let (members, group) = (generate_members(KEY_COUNT), &mut create_group(criterion, "whole"));
    let [left, right] = [0, KEY_COUNT / 2]
        .map(|start| build_filter(Builder::new(KEY_COUNT), &members[start..][..KEY_COUNT / 2]));
    bench_update(group, "merge", &left, |filter| filter.merge(&right).unwrap());
    bench_update(group, "grow", &Builder::new(1000).build_growing().unwrap(), |filter| {
        filter.insert_batch(&members).unwrap();
    });
    group.bench_function("freeze", |b| b.iter(|| FrozenFilter::from_keys(&members).unwrap()));
    let full = build_filter(Builder::new(KEY_COUNT), &members);
    let bytes = full.to_bytes();
    group.bench_function("to_bytes", |b| b.iter(|| full.to_bytes()));
    group.bench_function("from_bytes", |b| b.iter(|| CuckooFilter::from_bytes(&bytes).unwrap()));
}

criterion_group! {
    name = benches;
    config = Criterion::default()
        .sample_size(30)
        .warm_up_time(Duration::from_millis(200))
        .measurement_time(Duration::from_secs(1));
    targets = bench_shapes_and_backends, bench_key_types,
        bench_outputs_and_single_keys, bench_whole_filters
}
criterion_main!(benches);
