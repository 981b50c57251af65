//! The join pre-filter.

use std::{panic, sync::Arc, thread};

use arrow_array::{ArrayRef, Int64Array, RecordBatch, StringArray};
use cuckoo_simd_arrow::{Error, JoinFilter, JoinFilterBuilder, KeyType, Keys};

const BATCH_LEN: i64 = 4096;

fn make_ids(start: i64) -> Int64Array {
    Int64Array::from_iter_values(start..start + BATCH_LEN)
}

/// Contains the ids of the first `batch_count` batches, each added by its own thread.
fn build_filter(batch_count: i64) -> JoinFilter {
    let builder = JoinFilterBuilder::default();
    thread::scope(|scope| {
        for batch in 0..batch_count {
            let builder = &builder;
            scope.spawn(move || builder.add(&make_ids(batch * BATCH_LEN)).unwrap());
        }
    });
    builder.finish().unwrap()
}

fn count_kept_rows(filter: &JoinFilter, start: i64) -> i64 {
    let batch =
        RecordBatch::try_from_iter([("id", Arc::new(make_ids(start)) as ArrayRef)]).unwrap();
    filter.filter_batch(&batch, batch.columns()).unwrap().num_rows() as i64
}

#[test]
fn keeps_every_match_and_counts_what_it_drops() {
    let filter = build_filter(8);
    let kept = count_kept_rows(&filter, 8 * BATCH_LEN - 100);
    assert!((100..110).contains(&kept));
    let stats = filter.stats();
    assert_eq!(
        (stats.rows_seen, stats.rows_dropped),
        (BATCH_LEN as u64, (BATCH_LEN - kept) as u64)
    );
    for batch in 0..8 {
        assert_eq!(
            filter.mask(&make_ids(batch * BATCH_LEN)).unwrap().true_count(),
            BATCH_LEN as usize
        );
    }
    assert_eq!(count_kept_rows(&build_filter(0), 0), 0);
}

#[test]
fn bypasses_probing_at_a_low_drop_rate_and_resumes() {
    let filter = build_filter(1);
    for _ in 0..500 {
        assert!(count_kept_rows(&filter, 40) >= BATCH_LEN - 40);
    }
    let stats = filter.stats();
    assert!(stats.rows_bypassed * 100 > stats.rows_seen * 97, "{stats:?}");
    assert!(matches!(filter.mask(&StringArray::from(vec!["1"])), Err(Error::Type(_))));

    let kept_counts: Vec<_> = (0..100).map(|_| count_kept_rows(&filter, BATCH_LEN)).collect();
    assert!(kept_counts[64..].iter().all(|&rows| rows < 10), "{kept_counts:?}");
}

#[test]
fn nulls_pass_only_when_declared_equal() {
    let null = Int64Array::from(vec![None]);
    for nulls_equal in [false, true] {
        let builder = JoinFilterBuilder::new(KeyType::default().with_nulls_equal(nulls_equal));
        builder.add(&null).unwrap();
        assert_eq!(builder.finish().unwrap().mask(&null).unwrap().value(0), nulls_equal);
    }
}

#[test]
fn a_failed_build_returns_no_filter() {
    struct PanickingKeys;
    impl From<PanickingKeys> for Keys<'_> {
        fn from(_: PanickingKeys) -> Self {
            panic!("no keys")
        }
    }
    type Failure = fn(&JoinFilterBuilder);
    let failures: [(Failure, &str); 3] = [
        (|builder| assert!(builder.add(&StringArray::from(vec!["1"])).is_err()), "text"),
        (|builder| builder.fail("scan failed"), "scan failed"),
        (
            |builder| assert!(panic::catch_unwind(|| builder.add(PanickingKeys)).is_err()),
            "panicked",
        ),
    ];
    for (fail, cause) in failures {
        let builder = JoinFilterBuilder::default();
        builder.add(&make_ids(0)).unwrap();
        fail(&builder);
        builder.add(&make_ids(BATCH_LEN)).unwrap();
        let Err(Error::Incomplete(message)) = builder.finish() else { panic!("{cause}") };
        assert!(message.contains(cause), "{message}");
    }
}
