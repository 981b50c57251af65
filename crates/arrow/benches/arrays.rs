//! Probing Arrow arrays against probing a slice, and a hash join with and without the pre-filter.
//!
//! An argument selects one table: `layouts`, `batches`, `builds` or `joins`.

use std::{env, hint::black_box, sync::Arc};

use arrow_array::{cast::AsArray, types::*, *};
use cuckoo_simd::{FrozenFilter, Key};
use cuckoo_simd_arrow::{Digests, JoinFilterBuilder, ProbeKeys};
use cuckoo_simd_harness::{Samples, Schedule, measure_seconds};
use hashbrown::HashMap;

const BATCH_LEN: usize = 8192;
const ROW_COUNT: usize = 256 * BATCH_LEN;

/// Returns the seconds that each of `cases` takes in each round.
fn time_cases(round_count: usize, cases: &mut [&dyn Fn() -> usize]) -> Vec<Samples> {
    Schedule::with_rounds(round_count).run_interleaved(cases, |case| measure_seconds(case).1)
}

/// Formats the minimum ns per row of the first case, and its median ratio to each other case.
fn format_cell(samples: &[Samples]) -> String {
    let format_ratio = |other| format!("{:.2}x", samples[0].divide_by(other).get_median());
    let ratios: Vec<_> = samples[1..].iter().map(format_ratio).collect();
    format!("{:.2} ({})", samples[0].get_minimum() * 1e9 / ROW_COUNT as f64, ratios.join(", "))
}

/// Returns `row_count` random ids, of which the fraction `hit_rate` is below `member_count`.
fn generate_ids(row_count: usize, member_count: usize, hit_rate: f64) -> Int64Array {
    let end = (member_count as f64 * hit_rate.recip()) as i64;
    let mut rng = fastrand::Rng::with_seed(1);
    (0..row_count).map(|_| rng.i64(0..end)).collect()
}

fn split_batches(ids: &Int64Array, batch_len: usize) -> impl Iterator<Item = Int64Array> + '_ {
    let starts = (0..ids.len()).step_by(batch_len);
    starts.map(move |start| ids.slice(start, batch_len.min(ids.len() - start)))
}

/// Converts ids to the key columns of one array layout.
type Layout = fn(&Int64Array) -> Vec<ArrayRef>;

fn to_columns(array: impl Array + 'static) -> Vec<ArrayRef> {
    vec![Arc::new(array)]
}

fn format_names(ids: &Int64Array) -> impl Iterator<Item = String> + '_ {
    ids.values().iter().map(|id| format!("Customer#{id:09}"))
}

fn to_decimals(cents: &Int64Array, precision: u8, scale: i8) -> Vec<ArrayRef> {
    let cent = 10i128.pow(scale as u32 - 2);
    let digits = cents.unary::<_, Decimal128Type>(|cents| i128::from(cents) * cent);
    to_columns(digits.with_precision_and_scale(precision, scale).unwrap())
}

fn to_dictionary(ids: &Int64Array, value_count: i64) -> Vec<ArrayRef> {
    let indices = ids.unary::<_, Int32Type>(|id| (id % value_count) as i32);
    let values = StringArray::from_iter_values(format_names(&(0..value_count).collect()));
    to_columns(DictionaryArray::new(indices, Arc::new(values)))
}

const LAYOUTS: [(&str, Layout); 14] = [
    ("Int64", |ids| to_columns(ids.clone())),
    ("Int64, 10% nulls", |ids| {
        let valid = ids.values().iter().map(|id| id % 10 != 3).collect();
        to_columns(Int64Array::new(ids.values().clone(), Some(valid)))
    }),
    ("Int32", |ids| to_columns(ids.unary::<_, Int32Type>(|id| id as i32))),
    ("Float64", |ids| to_columns(ids.unary::<_, Float64Type>(|id| id as f64))),
    ("Date32", |ids| to_columns(ids.unary::<_, Date32Type>(|id| (id % 100_000) as i32))),
    ("Timestamp, µs", |ids| to_columns(ids.reinterpret_cast::<TimestampMicrosecondType>())),
    ("Decimal128(15, 2)", |ids| to_decimals(ids, 15, 2)),
    ("Decimal128(38, 18)", |ids| to_decimals(ids, 38, 18)),
    ("two Int64 columns", |ids| [to_columns(ids.clone()), to_columns(ids.clone())].concat()),
    ("Utf8, 18 bytes", |ids| to_columns(StringArray::from_iter_values(format_names(ids)))),
    ("Utf8View, 18 bytes", |ids| to_columns(StringViewArray::from_iter_values(format_names(ids)))),
    ("Utf8View, up to 8 bytes", |ids| {
        to_columns(StringViewArray::from_iter_values(ids.values().iter().map(i64::to_string)))
    }),
    ("dictionary of 100 strings", |ids| to_dictionary(ids, 100)),
    ("dictionary of 5,000 strings", |ids| to_dictionary(ids, 5000)),
];

fn probe_slices(filter: &FrozenFilter, keys: &[impl Key], batch_len: usize) -> usize {
    keys.chunks(batch_len).map(|keys| black_box(filter.contains_batch(keys)).len()).sum()
}

/// Prints the ns per key of a probe, and its ratio to an `i64` slice and to a `u64` slice.
fn print_probe_cell(layout: Layout, member_count: usize, batch_len: usize) {
    let member_ids: Int64Array = (0..member_count as i64).collect();
    let mut digests = Digests::default();
    digests.extend(&layout(&member_ids)[..]).unwrap();
    let filter = digests.freeze().unwrap();
    let slice_filter = FrozenFilter::from_keys(member_ids.values()).unwrap();

    let ids = generate_ids(ROW_COUNT, member_count, 0.1);
    let unsigned: Vec<_> = ids.values().iter().map(|&id| id as u64).collect();
    let arrays: Vec<_> = split_batches(&ids, batch_len).map(|ids| layout(&ids)).collect();
    let probe_array = |keys: &Vec<_>| black_box(filter.contains_keys(&keys[..]).unwrap()).len();
    let probe_arrays = || arrays.iter().map(probe_array).sum();
    let probe_signed = || probe_slices(&slice_filter, ids.values(), batch_len);
    let probe_unsigned = || probe_slices(&slice_filter, &unsigned, batch_len);
    let samples = time_cases(15, &mut [&probe_arrays, &probe_signed, &probe_unsigned]);
    print!(" {} |", format_cell(&samples));
}

fn print_layout_table() {
    const SIZES: [usize; 3] = [15_000, 240_000, 3_900_000];
    println!("| ns per key (ratio to an `i64` slice, a `u64` slice) | {SIZES:?} keys |");
    for (name, layout) in LAYOUTS {
        print!("| {name} |");
        SIZES.into_iter().for_each(|size| print_probe_cell(layout, size, BATCH_LEN));
        println!();
    }
}

fn print_batch_table() {
    const SIZES: [usize; 4] = [64, 256, 1024, 65_536];
    println!("| ns per key (ratio to an `i64` slice, a `u64` slice) | {SIZES:?} rows per batch |");
    for &(name, layout) in &LAYOUTS[..2] {
        print!("| {name} |");
        SIZES.into_iter().for_each(|batch_len| print_probe_cell(layout, 240_000, batch_len));
        println!();
    }
}

fn print_build_table() {
    println!("| join filter of {ROW_COUNT} rows | ns per row (ratio to a `u64` slice) |");
    let ids: Int64Array = (0..ROW_COUNT as i64).collect();
    let slice: Vec<_> = (0..ROW_COUNT as u64).collect();
    for (name, layout) in LAYOUTS {
        let arrays: Vec<_> = split_batches(&ids, BATCH_LEN).map(|ids| layout(&ids)).collect();
        let build = || {
            let builder = JoinFilterBuilder::default();
            arrays.iter().for_each(|keys| builder.add(&keys[..]).unwrap());
            builder.finish().unwrap().as_frozen().len()
        };
        let build_from_slice = || FrozenFilter::from_keys(&slice).unwrap().len();
        println!("| {name} | {} |", format_cell(&time_cases(5, &mut [&build, &build_from_slice])));
    }
}

/// A hash join that sums a column of each side, over the matching rows.
fn run_join(build: &Int64Array, probe: &[RecordBatch], prefilter: bool) -> usize {
    let builder = JoinFilterBuilder::default();
    let mut table = HashMap::with_capacity(build.len());
    for start in (0..build.len()).step_by(BATCH_LEN) {
        let keys = build.slice(start, BATCH_LEN.min(build.len() - start));
        table.extend(keys.values().iter().copied().zip(start..));
        if prefilter {
            builder.add(&keys).unwrap();
        }
    }
    let filter = prefilter.then(|| builder.finish().unwrap());
    let mut sum = 0;
    for batch in probe {
        let filtered =
            filter.as_ref().map(|filter| filter.filter_batch(batch, batch.column(0)).unwrap());
        let batch = filtered.as_ref().unwrap_or(batch);
        let [keys, amounts] =
            [0, 1].map(|index| batch.column(index).as_primitive::<Int64Type>().values());
        for (key, &amount) in keys.iter().zip(amounts) {
            sum += table.get(key).map_or(0, |row| row + amount as usize);
        }
    }
    sum
}

fn print_join_table() {
    const HIT_RATES: [f64; 4] = [0.05, 0.5, 0.95, 1.0];
    println!("| build rows: join time, filtered / unfiltered | {HIT_RATES:?} hit rate |");
    for member_count in [100_000, 2_000_000] {
        print!("| {member_count} |");
        let build = (0..member_count as i64).collect();
        for hit_rate in HIT_RATES {
            let ids = generate_ids(10 * ROW_COUNT, member_count, hit_rate);
            let create_batch = |ids| {
                let keys = Arc::new(ids) as ArrayRef;
                RecordBatch::try_from_iter([("key", keys.clone()), ("amount", keys)]).unwrap()
            };
            let probe: Vec<_> = split_batches(&ids, BATCH_LEN).map(create_batch).collect();
            let compute_sum = |prefilter| run_join(&build, &probe, prefilter);
            assert_eq!(compute_sum(true), compute_sum(false), "the pre-filter changed the sum");
            let samples = time_cases(15, &mut [&|| compute_sum(true), &|| compute_sum(false)]);
            print!(" {:.2} |", samples[0].divide_by(&samples[1]).get_median());
        }
        println!();
    }
}

fn main() {
    let selected = env::args().skip(1).find(|argument| !argument.starts_with("--"));
    let tables: [(&str, fn()); 4] = [
        ("layouts", print_layout_table),
        ("batches", print_batch_table),
        ("builds", print_build_table),
        ("joins", print_join_table),
    ];
    for (name, print_table) in tables {
        if selected.as_ref().is_none_or(|selected| selected == name) {
            print_table();
            println!();
        }
    }
}
