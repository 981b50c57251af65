//! What every filter type shares: the traits, iterators and builders.

use cuckoo_simd::{
    AnyFilter, ConcurrentFilter, CuckooFilter, Error, FrozenFilter, GrowingFilter, HashedFilter,
    Membership, MembershipMut, VerifiedFilter, build_to_fit,
};

/// More than two batches of an iterator, and no multiple of 64.
const KEY_COUNT: u64 = 20_001;

/// The keys, from an iterator that does not know its length.
fn generate_keys() -> impl Iterator<Item = u64> + Clone {
    (0..2 * KEY_COUNT).filter(|key| key % 2 == 0)
}

fn assert_holds_keys(filter: &impl Membership<u64>) {
    let probes: Vec<_> = (0..2 * KEY_COUNT).collect();
    let hits = filter.contains_iter(probes.iter().copied());
    assert_eq!(hits, filter.contains_batch(&probes));
    assert!(hits.iter().eq(probes.iter().map(|key| filter.contains(key))));
    assert_eq!(filter.count_iter(generate_keys()), KEY_COUNT as usize);
    assert!(hits.count_ones() < KEY_COUNT as usize + 30);
    assert!(filter.capacity() >= filter.len() - 30 && filter.size_in_bytes() > filter.len());
}

fn check_updates(mut filter: impl MembershipMut<u64>) {
    filter.try_extend(generate_keys()).unwrap();
    assert_holds_keys(&filter);

    let absent_key = (1..).step_by(2).find(|key| !filter.contains(key)).unwrap();
    let result = filter.remove_iter(generate_keys().chain([absent_key]));
    assert!(matches!(result, Err(Error::Absent { position }) if position == KEY_COUNT as usize));
    filter.insert(&absent_key).unwrap();
    assert!(filter.remove(&absent_key));
    filter.remove_iter(generate_keys()).unwrap();
    assert!(filter.is_empty());
}

#[test]
fn one_function_updates_every_type_that_can_change() {
    let capacity = KEY_COUNT as usize + 1;
    check_updates(CuckooFilter::builder(capacity).build().unwrap());
    check_updates(GrowingFilter::builder(1).build().unwrap());
    check_updates(ConcurrentFilter::builder(capacity).build().unwrap());
    check_updates(&ConcurrentFilter::with_capacity(capacity).unwrap());
    check_updates(HashedFilter::builder(capacity).build().unwrap());
    check_updates(VerifiedFilter::builder(capacity).build().unwrap());
    check_updates(AnyFilter::from(GrowingFilter::default()));
}

#[test]
fn every_type_builds_from_an_iterator() {
    assert_holds_keys(&CuckooFilter::try_from_iter(generate_keys()).unwrap());
    assert_holds_keys(&GrowingFilter::try_from_iter(generate_keys()).unwrap());
    assert_holds_keys(&ConcurrentFilter::try_from_iter(generate_keys()).unwrap().clone());
    assert_holds_keys(&HashedFilter::try_from_iter(generate_keys()).unwrap());
    assert_holds_keys(&VerifiedFilter::try_from_iter(generate_keys()).unwrap());

    let frozen = FrozenFilter::try_from_iter(generate_keys()).unwrap();
    let from_slice = FrozenFilter::from_keys(&Vec::from_iter(generate_keys())).unwrap();
    assert_eq!(frozen.to_bytes(), from_slice.to_bytes());
    assert_holds_keys(&AnyFilter::from(frozen));
}

#[test]
fn a_full_filter_counts_the_leading_keys_of_an_endless_iterator() {
    let mut filter = CuckooFilter::with_capacity(KEY_COUNT as usize).unwrap();
    let Err(Error::Full { inserted, .. }) = filter.try_extend(0u64..) else { panic!("it fits") };
    assert_eq!(inserted, filter.len());
    assert_eq!(filter.count_iter(0..inserted as u64), inserted);
}

#[test]
fn a_builder_predicts_its_size_and_rate() {
    for rate in [0.03, 0.002, 0.000_1] {
        let fixed = CuckooFilter::builder(50_000).false_positive_rate(rate).tag(b"tag");
        let filter = fixed.clone().build().unwrap();
        assert_eq!(fixed.size_in_bytes().unwrap(), filter.size_in_bytes());
        assert_eq!(fixed.max_false_positive_rate().unwrap(), filter.max_false_positive_rate());

        let growing = GrowingFilter::builder(50_000).false_positive_rate(rate);
        assert_eq!(
            growing.size_in_bytes().unwrap(),
            growing.clone().build().unwrap().size_in_bytes()
        );
        assert_eq!(growing.max_false_positive_rate().unwrap(), rate);
    }
    let invalid = CuckooFilter::builder(10).fingerprint_bits(7);
    assert!(matches!(invalid.size_in_bytes(), Err(Error::InvalidSetting(_))));
    assert!(GrowingFilter::default().max_capacity() >= 100_000_000);
    let frozen: FrozenFilter = FrozenFilter::builder().build().unwrap();
    assert_eq!(frozen.to_bytes(), FrozenFilter::from_keys::<u64>(&[]).unwrap().to_bytes());
}

#[test]
fn any_filter_merges_only_its_own_kind_and_never_changes_when_frozen() {
    let mut fixed = AnyFilter::from(CuckooFilter::with_capacity(10).unwrap());
    let mut part = fixed.empty_like().unwrap();
    part.insert("fig").unwrap();
    fixed.merge(&part).unwrap();
    fixed.merge(&part).unwrap();
    assert_eq!((fixed.len(), fixed.distinct_len(), fixed.count("fig")), (2, 1, 2));
    assert!(matches!(fixed.merge(&GrowingFilter::default().into()), Err(Error::Mismatch(_))));

    let mut frozen = AnyFilter::from(part.freeze());
    for result in [
        fixed.merge(&frozen),
        frozen.insert_batch(&[1]),
        frozen.remove_batch(&["fig"]),
        frozen.clear(),
    ] {
        assert!(matches!(result, Err(Error::Frozen)), "{result:?}");
    }
    assert!(!frozen.remove("fig") && frozen.contains("fig"));
}

#[test]
fn build_to_fit_doubles_its_margin_up_to_the_key_count() {
    let mut capacities = Vec::new();
    let result = build_to_fit::<()>(100, 50, 500, |capacity| {
        capacities.push(capacity);
        Err(Error::Full { inserted: 0, capacity })
    });
    assert_eq!(capacities, [150, 250, 450, 550]);
    assert!(matches!(result, Err(Error::Full { capacity: 550, .. })));
}
