use cuckoo_simd::{Builder, ConcurrentFilter, Error, GrowingFilter};

use crate::common::{
    SHAPES, build_with_keys, find_colliding_keys, generate_keys, make_shaped_builder,
};

#[test]
fn merge_equals_inserting_both_inputs() {
    let keys = generate_keys(1, 150_000);
    let (left, right) =
        (keys[..90_000].to_vec(), [&keys[60_000..], &keys[80_000..100_000]].concat());
    for shape in SHAPES {
        let builder = make_shaped_builder(keys.len(), shape);
        let mut merged = build_with_keys(builder.clone(), &left);
        merged.merge(&build_with_keys(builder, &right)).unwrap();
        assert_eq!(merged.len(), left.len() + right.len());
        merged.remove_batch(&left).unwrap();
        merged.remove_batch(&right).unwrap();
        assert!(merged.is_empty());
    }
}

#[test]
fn merge_includes_overflow_entries() {
    let mut merged = Builder::new(200).build().unwrap();
    let keys = find_colliding_keys(&merged, 8, 90);
    for batch in [&keys[..60], &keys[30..]] {
        merged.merge(&build_with_keys(Builder::new(200), batch)).unwrap();
    }
    assert!(keys.iter().map(|key| merged.count(key)).eq([[1; 30], [2; 30], [1; 30]].concat()));
}

#[test]
fn failed_merge_reports_its_cause_and_changes_nothing() {
    let keys = generate_keys(2, 1200);
    let builder = || Builder::new(1000);
    let mut filter = build_with_keys(builder(), &keys[..600]);
    let before = filter.to_bytes();
    for (other, cause) in [
        (builder().seed(1), "seeds"),
        (builder().tag(b"other"), "tags"),
        (builder().fingerprint_bits(8), "shapes"),
        (Builder::new(2000), "size"),
        (builder(), "full"),
    ] {
        let error = filter.merge(&build_with_keys(other, &keys[600..])).unwrap_err();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(filter.to_bytes(), before);
    }
}

#[test]
fn counts_cannot_be_merged_past_their_range() {
    let mut filter = build_with_keys(Builder::new(1), &[7]);
    let error = (0..usize::BITS).find_map(|_| filter.merge(&filter.clone()).err());
    assert!(matches!(error, Some(Error::Mismatch(_))));
    assert_eq!(
        cuckoo_simd::CuckooFilter::from_bytes(&filter.to_bytes()).unwrap().count(&7),
        filter.len()
    );
}

#[test]
fn growing_filters_of_different_sizes_merge() {
    let keys = generate_keys(3, 700_000);
    for (split, rate) in [(100, 0.001), (400_000, 0.001), (699_000, 0.03), (1000, 0.03)] {
        let [mut left, right] = [&keys[..split], &keys[split..]].map(|keys| {
            let mut filter = GrowingFilter::new(4000, rate).unwrap();
            filter.insert_batch(keys).unwrap();
            filter
        });
        left.merge(&right).unwrap();
        left.remove_batch(&keys).unwrap();
        assert!(left.is_empty());
        assert!(matches!(
            left.merge(&GrowingFilter::new(5000, rate).unwrap()),
            Err(Error::Mismatch(_))
        ));
    }
}

#[test]
fn concurrent_filter_merges_with_itself() {
    let filter = ConcurrentFilter::from(build_with_keys(Builder::new(100), &[1, 2]));
    filter.merge(&filter).unwrap();
    filter.merge(&filter.empty_like().unwrap()).unwrap();
    assert_eq!((filter.count(&1), filter.len()), (2, 4));
}
