//! Capacity, duplicates and the overflow.

use cuckoo_simd::{Backend, Builder, CuckooFilter, Error};

use crate::{
    common::{SHAPES, build_with_keys, find_colliding_keys, generate_keys, make_shaped_builder},
    reference::Reference,
};

#[test]
fn every_small_capacity_fits_with_every_seed() {
    for shape in SHAPES {
        for capacity in (0..70).chain([129, 257, 1025]) {
            for seed in 0..20 {
                let keys = generate_keys(seed, capacity);
                let filter =
                    build_with_keys(make_shaped_builder(capacity, shape).seed(seed), &keys);
                assert_eq!(filter.count_batch(&keys), capacity);
            }
        }
    }
}

#[test]
fn full_filter_rejects_new_keys_and_loses_none() {
    for shape in SHAPES {
        let (mut filter, keys) =
            (make_shaped_builder(5000, shape).build().unwrap(), generate_keys(1, 9000));
        let Err(Error::Full { inserted, capacity: 5000 }) = filter.insert_batch(&keys) else {
            panic!("{filter:?} accepted all 9000 keys, expected `Error::Full`");
        };
        assert!(inserted >= 5000 && filter.len() == inserted);
        let mut accepted = keys[..inserted].to_vec();
        accepted.extend(keys[inserted..].iter().filter(|key| filter.insert(key).is_ok()));
        assert_eq!(filter.count_batch(&accepted), accepted.len());
        filter.remove_batch(&accepted).unwrap();
        assert!(filter.is_empty());
    }
}

#[test]
fn replacing_keys_at_capacity_succeeds_in_bounded_memory() {
    for shape in SHAPES {
        let keys = generate_keys(2, 150_000);
        let mut filter = build_with_keys(make_shaped_builder(5000, shape), &keys[..5000]);
        let size = filter.size_in_bytes();
        for start in (0..keys.len() - 5000).step_by(500) {
            filter.remove_batch(&keys[start..start + 500]).unwrap();
            filter.insert_batch(&keys[start + 5000..start + 5500]).unwrap();
        }
        assert_eq!(filter.count_batch(&keys[keys.len() - 5000..]), 5000);
        assert!(filter.size_in_bytes() < size * 3 / 2, "{filter:?}");
    }
}

#[test]
fn overflow_is_probed_counted_and_drained() {
    for shape in SHAPES {
        let empty = make_shaped_builder(200, shape).build().unwrap();
        let keys = find_colliding_keys(&empty, 8, 8 * shape.1 + 20);
        let mut filter = build_with_keys(make_shaped_builder(200, shape), &keys);
        assert!(filter.overflow_len() >= 20 && filter.size_in_bytes() > empty.size_in_bytes());
        assert_eq!(filter.count_batch(&keys), keys.len());
        assert_eq!(
            CuckooFilter::from_bytes(&filter.to_bytes()).unwrap().count_batch(&keys),
            keys.len()
        );

        filter.remove_batch(&keys[4..]).unwrap();
        assert_eq!((filter.overflow_len(), filter.size_in_bytes()), (0, empty.size_in_bytes()));
        assert_eq!(filter.count_batch(&keys[..4]), 4);
    }
}

#[test]
fn batches_find_exactly_the_overflow_entries_that_single_probes_find() {
    for shape in SHAPES {
        let empty = make_shaped_builder(2000, shape).build().unwrap();
        // A few entries are compared by tag. Over 128 are looked up for every key.
        for (excess, expected_overflow) in [(5, 5..64), (200, 129..300)] {
            let colliding_keys = find_colliding_keys(&empty, 64, 64 * shape.1 + excess);
            let mut filter = build_with_keys(make_shaped_builder(2000, shape), &colliding_keys);
            assert!(expected_overflow.contains(&filter.overflow_len()), "{filter:?}");
            // Sparse, so that most blocks of keys have no overflow entry.
            let mut keys = generate_keys(4, 37 * colliding_keys.len());
            keys.iter_mut()
                .step_by(37)
                .zip(&colliding_keys)
                .for_each(|(key, &member)| *key = member);
            for backend in Backend::available() {
                filter.set_backend(backend).unwrap();
                for keys in [&keys, &colliding_keys] {
                    let expected = keys.iter().map(|key| filter.contains(key));
                    assert!(filter.contains_batch(keys).iter().eq(expected), "{filter:?}");
                }
                assert_eq!(filter.count_batch(&colliding_keys), colliding_keys.len());
            }
        }
    }
}

#[test]
fn seven_copies_of_each_key_need_seven_removes() {
    let keys = generate_keys(3, 20_000);
    let adjacent: Vec<u64> = keys.iter().flat_map(|&key| [key; 7]).collect();
    for copies in [adjacent, keys.repeat(7)] {
        let mut filter = build_with_keys(Builder::new(keys.len()), &copies);
        assert_eq!(filter.len(), copies.len());
        for _ in 0..7 {
            assert_eq!(filter.count_batch(&keys), keys.len());
            filter.remove_batch(&keys).unwrap();
        }
        assert_eq!((filter.len(), filter.count_batch(&keys)), (0, 0));
    }
}

#[test]
fn one_key_a_million_times_takes_constant_memory() {
    let copies = vec![42; 1_000_000];
    let mut filter = build_with_keys(Builder::new(1), &copies);
    assert_eq!(filter.count(&42), copies.len());
    assert!(filter.size_in_bytes() < 512);
    filter.remove_batch(&copies[1..]).unwrap();
    assert!(filter.remove(&42) && !filter.remove(&42));
}

#[test]
fn failed_remove_counts_copies_and_changes_nothing() {
    let mut filter = build_with_keys(Builder::new(10), &[1, 2, 2]);
    assert!(matches!(filter.remove_batch(&[2, 1, 2, 2]), Err(Error::Absent { position: 3 })));
    assert_eq!((filter.count(&1), filter.count(&2)), (1, 2));
}

#[test]
fn keys_that_share_an_entry_are_removed_separately() {
    let mut filter = make_shaped_builder(10, (8, 4)).build().unwrap();
    let reference = Reference::from_header(&filter.to_bytes());
    let colliding_key =
        (1..).find(|&key| reference.locate_entry(key) == reference.locate_entry(0)).unwrap();
    filter.insert_batch(&[0, colliding_key]).unwrap();
    assert!(filter.remove(&0) && filter.contains(&colliding_key));
}

#[test]
fn key_whose_buckets_are_the_same_counts_once() {
    let mut filter = CuckooFilter::with_capacity(100).unwrap();
    let reference = Reference::from_header(&filter.to_bytes());
    let key = (0..).find(|&key| matches!(reference.locate_entry(key).1, [a, b] if a == b)).unwrap();
    filter.insert(&key).unwrap();
    assert_eq!(filter.count(&key), 1);
    assert!(filter.remove(&key) && !filter.contains(&key));
}

#[test]
fn all_zero_and_all_one_hashes_are_valid() {
    for shape in SHAPES {
        let mut filter = make_shaped_builder(100_000, shape).build().unwrap();
        let reference = Reference::from_header(&filter.to_bytes());
        let keys = [0, u64::MAX].map(|hash| reference.digest_with_hash(hash));
        assert_eq!(keys.map(|key| reference.locate_entry(key).2), [1, (1 << shape.0) - 1]);
        assert_eq!(filter.count_batch(&keys.repeat(20)), 0);
        filter.insert_batch(&keys).unwrap();
        assert_eq!(filter.count_batch(&keys.repeat(20)), 40);
        assert!(keys.iter().all(|key| filter.remove(key) && !filter.contains(key)));
    }
}

#[test]
fn numbered_strings_fit_their_capacity() {
    let keys: Vec<String> = (0..500_000).map(|n| format!("order_{n}")).collect();
    let mut filter = CuckooFilter::with_capacity(keys.len()).unwrap();
    filter.insert_batch(&keys).unwrap();
    assert_eq!((filter.count_batch(&keys), filter.overflow_len()), (keys.len(), 0));
}
