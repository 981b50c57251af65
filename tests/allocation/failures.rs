//! Fails each allocation of each operation in turn, and checks that no key is lost.

use cuckoo_simd::{AnyFilter, Builder, CuckooFilter, Error, FrozenFilter, GrowingFilter, Update};

use crate::{
    allocator::fail_allocations_after,
    common::{build_with_keys, find_colliding_keys, generate_keys},
};

/// Calls `attempt` with allocation limits from 0 up, until it returns `true` for success.
fn sweep_allocation_limits(mut attempt: impl FnMut(usize) -> bool) {
    let limit = (0..1000).find(|&limit| attempt(limit)).expect("1000 allocations are enough");
    assert!(limit > 0, "the operation allocated nothing, so no failure was tested");
}

fn get_inserted_count(result: &Result<(), Error>, key_count: usize) -> usize {
    match *result {
        Ok(()) => key_count,
        Err(Error::OutOfMemory { inserted, .. }) => inserted,
        Err(ref other) => panic!("{other}"),
    }
}

/// Asserts that `filter` has exactly the copies in `expected`, by removing them.
#[track_caller]
fn assert_contents(filter: &mut dyn Update, expected: &[&[u64]]) {
    let expected = expected.concat();
    assert_eq!(filter.count_column(&expected), expected.len());
    filter.remove_column(&expected).unwrap();
    assert!(filter.is_empty());
}

/// Each key twice, `distance` keys apart, so that the first may still be in the eviction queue.
fn repeat_at_distance(keys: &[u64], distance: usize) -> Vec<u64> {
    keys.chunks(distance).flat_map(|chunk| chunk.repeat(2)).collect()
}

/// Batches that need memory for counts, for a count past 16 bits, and for the overflow.
fn make_batches(builder: &Builder) -> [Vec<u64>; 4] {
    let colliding_keys = find_colliding_keys(&builder.clone().build().unwrap(), 16, 120);
    [
        repeat_at_distance(&generate_keys(1, 400), 20),
        vec![7; 66_000],
        repeat_at_distance(&colliding_keys, 30),
        [colliding_keys, generate_keys(2, 100)].concat(),
    ]
}

fn make_builder() -> Builder {
    Builder::new(1500).tag(b"tag")
}

#[test]
fn failed_insert_keeps_exactly_the_reported_prefix() {
    let existing_keys = generate_keys(3, 1000);
    let original = build_with_keys(make_builder(), &existing_keys);
    for keys in make_batches(&make_builder()) {
        for batch_len in [1, keys.len()] {
            sweep_allocation_limits(|limit| {
                let (mut filter, mut inserted) = (original.clone(), 0);
                let result = fail_allocations_after(limit, || {
                    keys.chunks(batch_len).try_for_each(|batch| {
                        let result = filter.insert_batch(batch);
                        inserted += get_inserted_count(&result, batch.len());
                        result
                    })
                });
                assert_contents(&mut filter, &[&existing_keys, &keys[..inserted]]);
                result.is_ok()
            });
        }
    }
}

#[test]
fn duplicate_of_queued_entry_is_counted() {
    // The batch's only duplicate arrives while the earlier copy may be in the eviction queue.
    let keys = generate_keys(4, 1500);
    let (existing_keys, new_keys) = keys.split_at(1400);
    let original = build_with_keys(make_builder(), existing_keys);
    for &duplicate_key in existing_keys {
        let (mut filter, batch) = (original.clone(), [new_keys, &[duplicate_key]].concat());
        let result = fail_allocations_after(0, || filter.insert_batch(&batch[20..]));
        assert!(result.is_err());
        let inserted = get_inserted_count(&result, 0);
        assert_contents(&mut filter, &[existing_keys, &batch[20..][..inserted]]);
    }
}

#[test]
fn failed_concurrent_insert_keeps_the_prefix_and_the_capacity() {
    let (capacity, keys) = (130_000, repeat_at_distance(&generate_keys(5, 3000), 1500));
    let distinct = generate_keys(6, capacity);
    sweep_allocation_limits(|limit| {
        let mut filter = Builder::new(capacity).fingerprint_bits(32).build_concurrent().unwrap();
        let result = fail_allocations_after(limit, || filter.insert_batch(&keys));
        assert_contents(&mut filter, &[&keys[..get_inserted_count(&result, keys.len())]]);
        if limit == 0 {
            filter.insert_batch(&distinct).unwrap();
            assert!(matches!(filter.insert(&0), Err(Error::Full { .. })));
        }
        result.is_ok()
    });
}

#[test]
fn failed_doubling_keeps_the_counts() {
    let keys = repeat_at_distance(&generate_keys(7, 9000), 50);
    sweep_allocation_limits(|limit| {
        let mut filter = Builder::new(1).tag(b"tag").build_growing().unwrap();
        let result = fail_allocations_after(limit, || filter.insert_batch(&keys));
        assert_contents(&mut filter, &[&keys[..get_inserted_count(&result, keys.len())]]);
        result.is_ok()
    });
}

#[test]
fn removes_and_their_rollbacks_need_no_memory() {
    let existing_keys = generate_keys(8, 1000);
    for keys in make_batches(&make_builder()) {
        let original = build_with_keys(make_builder(), &[&existing_keys[..], &keys].concat());
        let absent_key = (1 << 40..).find(|key: &u64| !original.contains(key)).unwrap();
        let failing_batch = [&existing_keys[..], &keys, &[absent_key]].concat();
        for limit in [0, 1, usize::MAX] {
            let mut filter = original.clone();
            let result = fail_allocations_after(limit, || filter.remove_batch(&failing_batch));
            assert!(matches!(result, Err(Error::Absent { .. })));
            let mut reloaded = CuckooFilter::from_bytes(&filter.to_bytes()).unwrap();
            assert_contents(&mut reloaded, &[&existing_keys, &keys]);

            fail_allocations_after(limit, || filter.remove_batch(&keys)).unwrap();
            let mut reloaded = CuckooFilter::from_bytes(&filter.to_bytes()).unwrap();
            assert_contents(&mut reloaded, &[&existing_keys]);
        }
        let mut filter = original.clone();
        assert!(fail_allocations_after(0, || keys.iter().all(|key| filter.remove(key))));
        assert_contents(&mut filter, &[&existing_keys]);
    }
}

#[test]
fn rollback_refills_full_buckets_without_a_larger_overflow() {
    // The keys fill 1,000 buckets so tightly that an eviction chain can miss the last free slots.
    for seed in 0..4 {
        let builder = Builder::new(8000).seed(seed);
        let keys =
            find_colliding_keys(&builder.clone().build().unwrap(), 1000, 3900 + 30 * seed as usize);
        // The overflow of a clone has no spare capacity.
        let mut filter = build_with_keys(builder, &keys).clone();
        let absent_key = (1 << 40..).find(|key: &u64| !filter.contains(key)).unwrap();
        let mut failing_batch = [&keys[..], &[absent_key]].concat();
        for _ in 0..10 {
            fastrand::Rng::with_seed(seed).shuffle(&mut failing_batch[..keys.len()]);
            let result = fail_allocations_after(0, || filter.remove_batch(&failing_batch));
            assert!(matches!(result, Err(Error::Absent { .. })));
        }
        assert_contents(&mut filter, &[&keys]);
    }
}

#[test]
fn failed_merge_changes_nothing() {
    let existing_keys = generate_keys(9, 900);
    for keys in make_batches(&make_builder()) {
        let keys = [&keys[..], &existing_keys[..100]].concat();
        let (original, other) = (
            build_with_keys(make_builder(), &existing_keys),
            build_with_keys(make_builder(), &keys),
        );
        sweep_allocation_limits(|limit| {
            let mut filter = original.clone();
            let result = fail_allocations_after(limit, || filter.merge(&other));
            assert_contents(
                &mut filter,
                &[&existing_keys, &keys[..get_inserted_count(&result, keys.len())]],
            );
            result.is_ok()
        });
    }
}

#[test]
fn failed_growing_merge_changes_nothing() {
    let keys = repeat_at_distance(&generate_keys(10, 6000), 50);
    let [original, other] = [&keys[..7000], &keys[5000..]].map(|keys| {
        let mut filter = GrowingFilter::new(1, 0.001).unwrap();
        filter.insert_batch(keys).unwrap();
        filter
    });
    sweep_allocation_limits(|limit| {
        let mut filter = original.clone();
        let result = fail_allocations_after(limit, || filter.merge(&other));
        let merged = &keys[5000..][..get_inserted_count(&result, 7000)];
        assert_contents(&mut filter, &[&keys[..7000], merged]);
        result.is_ok()
    });
}

#[test]
fn verified_filter_stays_consistent_with_its_exact_table() {
    // 8-bit fingerprints make distinct keys share entries, which the filter must count.
    let keys = repeat_at_distance(&generate_keys(11, 5000), 50);
    for batch_len in [1, keys.len()] {
        sweep_allocation_limits(|limit| {
            let mut set = Builder::new(5000).fingerprint_bits(8).build_verified().unwrap();
            let mut inserted = 0;
            let result = fail_allocations_after(limit, || {
                keys.chunks(batch_len).try_for_each(|batch| {
                    let result = match batch {
                        [key] => set.insert(key),
                        _ => set.insert_batch(batch),
                    };
                    inserted += get_inserted_count(&result, batch.len());
                    result
                })
            });
            assert_eq!((set.len(), set.count_batch(&keys[..inserted])), (inserted, inserted));
            fail_allocations_after(0, || set.remove_batch(&keys[..inserted])).unwrap();
            assert_eq!((set.iter().len(), set.load_factor()), (0, 0.0));
            result.is_ok()
        });
    }
}

#[test]
fn copies_files_and_builds_report_a_failed_allocation() {
    fn check_operation<T>(
        operation: impl Fn() -> Result<T, Error>,
        is_expected: impl Fn(T) -> bool,
    ) {
        sweep_allocation_limits(|limit| match fail_allocations_after(limit, &operation) {
            Err(Error::OutOfMemory { .. }) => false,
            result => {
                assert!(is_expected(result.unwrap()));
                true
            }
        });
    }
    let [duplicate_keys, one_key, colliding_keys, _] = make_batches(&make_builder());
    let keys = [duplicate_keys, one_key, colliding_keys].concat();
    let filter = build_with_keys(make_builder(), &keys);
    let (any, bytes) = (AnyFilter::Fixed(filter.clone()), filter.to_bytes());
    let shared = cuckoo_simd::ConcurrentFilter::from(filter.clone());

    check_operation(|| any.try_clone(), |copy| copy.to_bytes() == bytes);
    check_operation(|| any.try_to_bytes(), |copy| copy == bytes);
    check_operation(|| shared.snapshot(), |copy| copy.to_bytes() == bytes);
    check_operation(|| shared.try_clone(), |copy| copy.to_bytes() == bytes);
    check_operation(|| shared.empty_like(), |empty| empty.is_empty());
    check_operation(|| AnyFilter::read_from(&bytes[..]), |copy| copy.to_bytes() == bytes);
    check_operation(|| FrozenFilter::view(&bytes), |view| view.len() == filter.distinct_len());
    check_operation(
        || FrozenFilter::from_keys(&keys),
        |frozen| frozen.count_batch(&keys) == keys.len(),
    );
    let select = || {
        let mut rows = Vec::new();
        filter.select_batch_into(&keys, &mut rows).map(|()| rows)
    };
    check_operation(select, |rows| rows.len() == keys.len());
}

#[test]
#[cfg(feature = "rayon")]
fn failed_parallel_insert_keeps_exactly_the_reported_prefix() {
    let keys = repeat_at_distance(&generate_keys(12, 270_000), 50);
    let mut filter = Builder::new(keys.len()).build().unwrap();
    // One thread runs every partition, and reaches the limit after the first has succeeded.
    let pool = rayon::ThreadPoolBuilder::new().num_threads(1).build().unwrap();
    let result = pool.install(|| fail_allocations_after(25, || filter.par_insert_batch(&keys)));
    assert!(result.is_err());
    assert_contents(&mut filter, &[&keys[..get_inserted_count(&result, 0)]]);
}
