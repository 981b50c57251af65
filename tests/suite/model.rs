//! Seeded sequences of operations against the reference, on every shape and back end.

use cuckoo_simd::{Backend, ConcurrentFilter, CuckooFilter, Error};
use fastrand::Rng;

use crate::{
    common::{SHAPES, find_colliding_keys, generate_keys, make_shaped_builder},
    reference::Reference,
};

fn get_error_position(result: Result<(), Error>) -> Option<usize> {
    match result {
        Ok(()) => None,
        Err(Error::Full { inserted: position, .. } | Error::Absent { position }) => Some(position),
        Err(other) => panic!("{other}"),
    }
}

/// Runs the operation sequence of `$seed` on keys from `$universe`. It is a macro because the
/// filter types have these methods as inherent ones.
macro_rules! run_operations {
    ($filter:ident, $universe:expr, $seed:expr) => {{
        let (universe, mut rng): (&[u64], _) = ($universe, Rng::with_seed($seed));
        let mut model = Reference::from_header(&$filter.to_bytes());
        let mut inserted_keys = Vec::new();
        for _ in 0..120 {
            let max_batch_len = if rng.bool() { 40 } else { universe.len().min(1500) };
            let count = rng.usize(1..=max_batch_len);
            let keys: Vec<u64> =
                (0..count).map(|_| universe[rng.usize(..universe.len())]).collect();
            match rng.u32(..100) {
                0..35 => {
                    let error_position = model.insert_all(&keys);
                    assert_eq!(get_error_position($filter.insert_batch(&keys)), error_position);
                    inserted_keys.extend(&keys[..error_position.unwrap_or(count)]);
                }
                35..50 => {
                    for key in keys {
                        let is_inserted = model.insert(key);
                        assert_eq!($filter.insert(&key).is_ok(), is_inserted);
                        inserted_keys.extend(is_inserted.then_some(key));
                    }
                }
                choice @ 50..90 => {
                    let selected_keys = (0..count.min(inserted_keys.len()))
                        .map(|_| inserted_keys.swap_remove(rng.usize(..inserted_keys.len())));
                    let removed_keys: Vec<u64> = selected_keys.collect();
                    assert_eq!(model.remove_all(&removed_keys), None);
                    if choice < 75 {
                        $filter.remove_batch(&removed_keys).unwrap();
                    } else {
                        assert!(removed_keys.iter().all(|key| $filter.remove(key)));
                    }
                }
                90..99 => {
                    let failing_batch = [&inserted_keys[..], &keys[..1]].concat();
                    assert_eq!(model.remove_all(&failing_batch), Some(inserted_keys.len()));
                    assert_eq!(
                        get_error_position($filter.remove_batch(&failing_batch)),
                        Some(inserted_keys.len())
                    );
                }
                _ => {
                    $filter.clear();
                    model.clear();
                    inserted_keys.clear();
                }
            }
            assert_eq!(($filter.len(), $filter.distinct_len()), (model.len(), model.entry_count()));
            assert_eq!($filter.count_batch(&inserted_keys), inserted_keys.len());
        }
        let hits = $filter.contains_batch(universe);
        for (key, hit) in universe.iter().zip(hits.iter()) {
            let count = model.count(*key);
            assert_eq!(
                ($filter.count(key), $filter.contains(key), hit),
                (count, count > 0, count > 0)
            );
        }
        $filter.to_bytes()
    }};
}

fn check_against_reference(capacity: usize, universe: impl Fn(&CuckooFilter) -> Vec<u64>) {
    for (seed, shape) in (0..).zip(SHAPES) {
        let builder = make_shaped_builder(capacity, shape).seed(seed);
        let universe = universe(&builder.clone().build().unwrap());
        let mut files = Backend::available().into_iter().map(|backend| {
            let mut filter = builder.clone().backend(backend).build().unwrap();
            run_operations!(filter, &universe, seed)
        });
        let first = files.next().unwrap();
        assert!(
            files.all(|file| file == first),
            "back ends produced different bytes for {shape:?}"
        );
        assert_eq!(CuckooFilter::from_bytes(&first).unwrap().to_bytes(), first);

        let shared = ConcurrentFilter::from(builder.build().unwrap());
        run_operations!(shared, &universe, seed);
    }
}

#[test]
fn tiny_full_table_matches_reference() {
    check_against_reference(17, |_| generate_keys(1, 60));
}

#[test]
fn filling_and_emptying_table_matches_reference() {
    check_against_reference(2000, |_| generate_keys(2, 6000));
}

#[test]
fn multi_segment_table_matches_reference() {
    check_against_reference(150_000, |_| generate_keys(3, 20_000));
}

#[test]
fn overflowing_table_matches_reference() {
    check_against_reference(150, |filter| find_colliding_keys(filter, 8, 80));
}
