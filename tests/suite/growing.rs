use cuckoo_simd::{Builder, Error, GrowingFilter};

use crate::{
    common::{assert_poisson, generate_keys},
    reference::Reference,
};

#[test]
fn rate_is_maintained_through_10000x_growth() {
    let keys: Vec<u64> = (0..1_500_000).collect();
    let (present, absent) = keys.split_at(1_000_000);
    for rate in [0.05, 0.002, 0.000_03] {
        let mut filter = GrowingFilter::new(100, rate).unwrap();
        for batch in present.chunks(125_000) {
            filter.insert_batch(batch).unwrap();
            assert!(filter.false_positive_rate() <= rate);
            assert_poisson(
                filter.count_batch(absent),
                filter.false_positive_rate() * 5e5,
                "growing",
            );
        }
        assert_eq!(filter.count_batch(present), present.len());
    }
}

#[test]
fn every_accepted_setting_can_grow_ten_thousandfold() {
    let size_limit = if usize::BITS == 32 { 120_000_000 } else { 7_500_000_000 };
    for capacity in [0, 1, 100, 4000, 100_000, 1_000_000] {
        for rate in [0.9, 0.05, 0.02, 0.019, 0.001, 0.000_028] {
            let max_capacity = GrowingFilter::new(capacity, rate).unwrap().max_capacity();
            assert!(
                max_capacity as u64 >= (capacity as u64 * 10_000).min(size_limit),
                "{capacity} keys at {rate} reach {max_capacity}"
            );
        }
    }
}

#[test]
fn grown_table_matches_the_reference() {
    let keys = generate_keys(1, 1_300_000);
    for rate in [0.001, 0.03] {
        let mut filter = GrowingFilter::new(4000, rate).unwrap();
        filter.insert_batch(&keys[..300_000]).unwrap();
        keys[300_000..].iter().for_each(|key| filter.insert(key).unwrap());
        assert_eq!(filter.fingerprint_bits(), if rate < 0.02 { 32 } else { 16 });
        let mut model = Reference::from_header(&filter.to_bytes());
        assert_eq!(model.insert_all(&keys), None);
        assert_eq!(filter.distinct_len(), model.entry_count());
        assert!(keys.iter().step_by(7).all(|key| filter.count(key) == model.count(*key)));
    }
}

#[test]
fn narrowing_a_multi_segment_table_keeps_its_keys() {
    let keys = generate_keys(5, 16_000_000);
    let mut filter = GrowingFilter::new(240_000, 0.02).unwrap();
    let mut small_filter = filter.empty_like().unwrap();
    small_filter.insert_batch(&keys[..1000]).unwrap();
    filter.insert_batch(&keys[1000..]).unwrap();
    filter.merge(&small_filter).unwrap();
    assert_eq!((small_filter.fingerprint_bits(), filter.fingerprint_bits()), (32, 16));
    assert_eq!(filter.count_batch(&keys), keys.len());
    assert!(keys[..2000].iter().all(|key| filter.remove(key)));
}

#[test]
fn removal_across_growth_loses_nothing() {
    let keys = generate_keys(2, 600_000);
    for rate in [0.002, 0.05] {
        let mut filter = GrowingFilter::new(1000, rate).unwrap();
        filter.insert_batch(&keys).unwrap();
        filter.remove_batch(&keys[..300_000]).unwrap();
        assert_eq!(filter.count_batch(&keys[300_000..]), 300_000);
        filter.insert_batch(&keys[..300_000]).unwrap();
        assert!(keys.iter().all(|key| filter.remove(key)) && filter.is_empty());
    }
}

#[test]
fn duplicates_and_key_replacement_do_not_cause_growth() {
    let mut filter = GrowingFilter::new(5000, 0.001).unwrap();
    let (keys, size) = (generate_keys(3, 200_000), filter.size_in_bytes());
    filter.insert_batch(&keys[..5000]).unwrap();
    filter.insert_batch(&vec![keys[0]; 1_000_000]).unwrap();
    filter.remove_batch(&vec![keys[0]; 1_000_000]).unwrap();
    for start in (0..195_000).step_by(1000) {
        filter.remove_batch(&keys[start..start + 1000]).unwrap();
        filter.insert_batch(&keys[start + 5000..start + 6000]).unwrap();
    }
    assert_eq!((filter.capacity(), filter.size_in_bytes()), (5000, size));
}

#[test]
fn memory_limit_applies_to_new_keys_and_copies() {
    let distinct = generate_keys(4, 100_000);
    let pairs = distinct.iter().flat_map(|&key| [key; 2]).collect();
    let late_copies = [&distinct[..30_000], &distinct].concat();
    for keys in [distinct, pairs, late_copies] {
        let mut filter = Builder::new(4000).max_bytes(200_000).build_growing().unwrap();
        let Err(Error::Full { inserted, .. }) = filter.insert_batch(&keys) else {
            panic!("{filter:?}")
        };
        assert!(
            (100_000..=200_000).contains(&filter.size_in_bytes()),
            "{}",
            filter.size_in_bytes()
        );
        assert_eq!(
            GrowingFilter::from_bytes(&filter.to_bytes()).unwrap().max_bytes(),
            Some(200_000)
        );
        filter.remove_batch(&keys[..inserted]).unwrap();
        assert!(filter.is_empty());
    }
}

#[test]
fn unsupported_growth_settings_are_rejected() {
    let builder = || Builder::new(1000);
    for builder in
        [builder().false_positive_rate(1e-6), builder().max_bytes(100), builder().bucket_slots(8)]
    {
        assert!(matches!(builder.build_growing(), Err(Error::InvalidSetting(_))));
    }
}
