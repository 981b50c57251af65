//! Every interleaving of short races on a [`ConcurrentFilter`], under loom. `.ci/run` has the
//! command. It is in the crate because it needs two shards with a capacity of a few keys.

use std::sync::Arc;

use super::{ConcurrentFilter, Filter, Probe};
use crate::{
    Backend, Error, batch,
    format::FilterKind,
    geometry::{Dimensions, Geometry, Shape},
    table::{Table, TableSettings},
};

/// A batch that is long enough to be sorted and inserted one shard at a time.
const BATCH_LEN: usize = 32;

fn make_geometry() -> Geometry {
    let (shape, segment_buckets) = (Shape::WIDEST, 1024);
    let dimensions = Dimensions {
        shape,
        seed: 0,
        segment_buckets,
        hash_segment_bits: 1,
        fingerprint_segment_bits: 0,
        first_fingerprint_bit: 1,
    };
    Geometry::new(dimensions).unwrap()
}

fn find_key(shard: usize, nth: usize) -> u64 {
    (0..)
        .filter(|&key| batch::compute_segment_index(&make_geometry(), key) == shard)
        .nth(nth)
        .unwrap()
}

fn make_two_shard_batch(nth: usize) -> Vec<u64> {
    [find_key(0, nth), find_key(1, nth)].repeat(BATCH_LEN / 2)
}

type Step = fn(&ConcurrentFilter);

/// Runs `before`, then `concurrent_steps` on one thread each, and then `after`.
fn check_interleavings(
    capacity: usize,
    before: Step,
    concurrent_steps: &'static [Step],
    after: Step,
) {
    let spawn = |filter: &Arc<ConcurrentFilter>, step: Step| {
        let filter = Arc::clone(filter);
        loom::thread::Builder::new().stack_size(1 << 20).spawn(move || step(&filter)).unwrap()
    };
    let mut model = loom::model::Builder::new();
    (model.preemption_bound, model.max_branches) = (Some(3), 10_000);
    model.check(move || {
        let settings = TableSettings {
            geometry: make_geometry(),
            capacity,
            backend: Backend::Scalar,
            tag: Vec::new(),
        };
        let filter =
            Arc::new(Filter::from_saved((FilterKind::Fixed, Table::new(settings).unwrap())));
        // loom allows only a few threads, and its main one has a stack too small for a batch.
        let shared_filter = Arc::clone(&filter);
        let main = loom::thread::Builder::new().stack_size(1 << 20).spawn(move || {
            before(&shared_filter);
            let threads: Vec<_> =
                concurrent_steps[1..].iter().map(|&step| spawn(&shared_filter, step)).collect();
            concurrent_steps[0](&shared_filter);
            threads.into_iter().for_each(|thread| thread.join().unwrap());
            after(&shared_filter);
        });
        main.unwrap().join().unwrap();
    });
}

#[test]
fn failed_remove_is_invisible_to_readers() {
    check_interleavings(
        100,
        |filter| filter.insert_batch(&[find_key(0, 0), find_key(1, 0)]).unwrap(),
        &[
            |filter| {
                assert!(
                    filter.remove_batch(&[find_key(0, 0), find_key(1, 0), find_key(1, 1)]).is_err()
                )
            },
            |filter| assert_eq!(filter.count_column(&make_two_shard_batch(0)), BATCH_LEN),
            |filter| assert!(filter.contains(&find_key(0, 0))),
        ],
        |filter| assert_eq!(filter.len(), 2),
    );
}

#[test]
fn reader_finds_its_keys_during_a_batch_insert() {
    check_interleavings(
        100,
        |filter| filter.insert_batch(&[find_key(0, 0), find_key(1, 0)]).unwrap(),
        &[
            |filter| filter.insert_batch(&make_two_shard_batch(1)).unwrap(),
            |filter| assert_eq!(filter.count_column(&make_two_shard_batch(0)), BATCH_LEN),
        ],
        |filter| assert_eq!(filter.len(), 2 + BATCH_LEN),
    );
}

#[test]
fn unused_reservation_rejects_no_insert() {
    check_interleavings(
        BATCH_LEN,
        |_| {},
        &[
            |filter| filter.insert_batch(&make_two_shard_batch(0)).unwrap(),
            |filter| filter.insert(&find_key(0, 1)).unwrap(),
            |filter| filter.insert_batch(&make_two_shard_batch(2)).unwrap(),
        ],
        |filter| assert_eq!((filter.distinct_len(), filter.len()), (5, 2 * BATCH_LEN + 1)),
    );
}

#[test]
fn only_one_writer_gets_the_last_entry() {
    fn try_insert(filter: &ConcurrentFilter, key: u64) {
        assert!(matches!(filter.insert(&key), Ok(()) | Err(Error::Full { .. })));
    }
    check_interleavings(
        1,
        |_| {},
        &[|filter| try_insert(filter, find_key(0, 0)), |filter| try_insert(filter, find_key(1, 0))],
        |filter| {
            assert_eq!(
                (filter.len(), filter.count_batch(&[find_key(0, 0), find_key(1, 0)])),
                (1, 1)
            )
        },
    );
}

#[test]
fn snapshot_has_all_of_a_short_batch_or_none() {
    check_interleavings(
        100,
        |_| {},
        &[
            |filter| filter.insert_batch(&make_two_shard_batch(0)).unwrap(),
            |filter| {
                let snapshot = filter.snapshot().unwrap();
                let counts = (snapshot.len(), snapshot.count_batch(&make_two_shard_batch(0)));
                assert!([(0, 0), (BATCH_LEN, BATCH_LEN)].contains(&counts));
            },
        ],
        |filter| assert_eq!(filter.len(), BATCH_LEN),
    );
}
