//! Measured error rates and loads against theory, on random and patterned keys.

use cuckoo_simd::{Builder, CuckooFilter};

use crate::common::{SHAPES, assert_poisson, build_with_keys, generate_keys, make_shaped_builder};

type Pattern = (&'static str, fn(u64) -> u64);

const PATTERNS: [Pattern; 9] = [
    ("sequential", |n| n),
    ("shifted by 16", |n| n << 16),
    ("shifted by 32", |n| n << 32),
    ("shifted by 42", |n| n << 42),
    ("bits reversed", u64::reverse_bits),
    ("both halves", |n| n << 32 | n),
    ("a grid", |n| (n / 1000) << 32 | (n % 1000)),
    ("milliseconds", |n| 1_700_000_000_000_000_000 + n * 1_000_000),
    ("floats", |n| (n as f64 + 0.5).to_bits()),
];

fn check_rates(builder: Builder, present: &[u64], absent: &[u64], label: &str) {
    let filter = build_with_keys(builder, present);
    let (label, rate) = (format!("{label} in {filter:?}"), filter.false_positive_rate());
    assert_eq!((filter.count_batch(present), filter.overflow_len()), (present.len(), 0), "{label}");
    assert!(filter.load_factor() > 0.92, "{label}");
    assert_poisson(filter.count_batch(absent), rate * absent.len() as f64, &label);
    assert_poisson(filter.len() - filter.distinct_len(), rate * present.len() as f64 / 2.0, &label);
}

#[test]
fn random_keys_meet_theory() {
    let keys = generate_keys(1, 2_200_000);
    for shape in SHAPES {
        check_rates(
            make_shaped_builder(200_000, shape),
            &keys[..200_000],
            &keys[200_000..],
            "random",
        );
    }
}

#[test]
fn patterned_keys_meet_theory() {
    for (name, pattern) in PATTERNS {
        let keys: Vec<u64> = (0..1_100_000).map(pattern).collect();
        for shape in SHAPES {
            check_rates(
                make_shaped_builder(100_000, shape),
                &keys[..100_000],
                &keys[100_000..],
                name,
            );
        }
    }
}

#[test]
fn another_seed_has_other_false_positives() {
    let keys: Vec<u64> = (0..1_000_000).collect();
    let [a, b] = [0, 1].map(|seed| {
        let filter =
            build_with_keys(make_shaped_builder(50_000, (8, 4)).seed(seed), &keys[..50_000]);
        (filter.contains_batch(&keys[50_000..]), filter.false_positive_rate())
    });
    let common_count = a.0.iter_ones().filter(|&row| b.0.get(row)).count();
    assert_poisson(common_count, a.1 * b.1 * 950_000.0, "false positives under both seeds");
}

#[test]
#[ignore = "takes 2 GiB and several minutes: cargo test --release -- --ignored"]
fn billion_keys_have_the_rate_of_a_million() {
    const STEP: u64 = 1_000_000;
    for (name, pattern) in &PATTERNS[..3] {
        let batch =
            |index: u64| (index * STEP..(index + 1) * STEP).map(pattern).collect::<Vec<_>>();
        let mut filter = CuckooFilter::with_capacity(1_000_000_000).unwrap();
        (0..1000).for_each(|index| filter.insert_batch(&batch(index)).unwrap());
        let false_positive_count =
            (1000..1100).map(|index| filter.count_batch(&batch(index))).sum();
        assert_poisson(false_positive_count, filter.false_positive_rate() * 1e8, name);
        assert!(filter.false_positive_rate() <= 0.000_125 && filter.overflow_len() == 0);
    }
}
