use cuckoo_simd::{Builder, ConcurrentFilter, CuckooFilter, Error, FrozenFilter, GrowingFilter};

use crate::common::{SHAPES, build_with_keys, generate_keys, make_shaped_builder};

#[test]
fn frozen_filter_is_sized_for_distinct_keys() {
    for distinct in [0, 1, 7, 100, 5000, 300_000] {
        let expected_bytes = CuckooFilter::with_capacity(distinct).unwrap().size_in_bytes();
        for copies in [1, 3] {
            let keys = generate_keys(distinct as u64, distinct).repeat(copies);
            let filter = FrozenFilter::from_keys(&keys).unwrap();
            assert_eq!(filter.count_batch(&keys), keys.len());
            assert!(filter.size_in_bytes() * 100 <= expected_bytes * 115, "{filter:?}");
            assert!(filter.false_positive_rate() <= 0.000_125);
        }
    }
}

#[test]
fn underestimated_keys_are_all_inserted() {
    // Each of these keys alone leaves the HyperLogLog registers unchanged.
    let base: Vec<u64> = (0..3000).collect();
    let estimate =
        |extra: u64| cuckoo_simd::estimate_distinct(&[&base[..], &[extra; 2000]].concat());
    let base_estimate = estimate(0);
    let uncounted_keys = (3000..).filter(|&key| estimate(key) == base_estimate).take(400);
    let keys: Vec<u64> = base.iter().copied().chain(uncounted_keys).collect();
    assert!(cuckoo_simd::estimate_distinct(&keys) < 3200);
    assert_eq!(FrozenFilter::from_keys(&keys).unwrap().count_batch(&keys), keys.len());
}

#[test]
fn view_matches_its_source_at_any_alignment() {
    let keys = generate_keys(1, 6000);
    for (offset, shape) in SHAPES.into_iter().enumerate() {
        let source = build_with_keys(make_shaped_builder(3000, shape), &keys[..3000].repeat(2));
        let bytes = [vec![0; offset], source.to_bytes()].concat();
        let view = FrozenFilter::view(&bytes[offset..]).unwrap();
        assert_eq!(view.contains_batch(&keys), source.contains_batch(&keys));
        assert_eq!(view.to_bytes(), source.freeze().to_bytes());
    }
}

#[test]
#[cfg(all(feature = "fs", feature = "mmap"))]
#[allow(unsafe_code)]
fn mapped_file_outlives_a_save_over_it() {
    let directory = tempfile::tempdir().unwrap();
    let (path, keys) = (directory.path().join("mapped.cf"), generate_keys(2, 1000));
    FrozenFilter::from_keys(&keys).unwrap().save(&path).unwrap();
    // SAFETY: the file is only ever replaced by `save`.
    let mapped = unsafe { FrozenFilter::map(&path) }.unwrap();
    FrozenFilter::from_keys(&[0]).unwrap().save(&path).unwrap();
    assert_eq!(mapped.count_batch(&keys), keys.len());
}

#[test]
fn mutable_types_reject_a_frozen_file() {
    let bytes = Builder::new(0).build_frozen(&vec![1, 1, 2]).unwrap().to_bytes();
    for error in [
        CuckooFilter::from_bytes(&bytes).unwrap_err(),
        GrowingFilter::from_bytes(&bytes).unwrap_err(),
        ConcurrentFilter::from_bytes(&bytes).unwrap_err(),
    ] {
        assert!(matches!(error, Error::WrongKind(_)) && error.to_string().contains("FrozenFilter"));
    }
}
