//! Real SQL over Parquet files, on several partitions.

use std::sync::Arc;

use cuckoo_simd::{CuckooFilter, FrozenFilter};
use cuckoo_simd_arrow::{ProbeKeys, UpdateKeys};
use cuckoo_simd_datafusion::{Filters, register};
use datafusion::{
    arrow::{
        array::{AsArray, FixedSizeBinaryArray, Int32Array, Int64Array, RecordBatch},
        compute::concat_batches,
        datatypes::{DataType, Field, Int64Type, Schema},
    },
    error::Result,
    prelude::{SessionConfig, SessionContext},
};
use tempfile::TempDir;

const PROBE_ROW_COUNT: i64 = 40_000;
/// `build` has the multiples of 20 twice each, and `probe` has every id. Both have null keys.
const MATCH_COUNT: i64 = PROBE_ROW_COUNT / 20;

struct Session {
    context: SessionContext,
    filters: Filters,
    directory: TempDir,
}

impl Session {
    async fn new() -> Self {
        let config = SessionConfig::new().with_target_partitions(4).with_batch_size(1000);
        let context = SessionContext::new_with_config(config);
        let session =
            Self { filters: register(&context), context, directory: TempDir::new().unwrap() };
        let make_query = |id: &str, rows: i64| {
            format!(
                "SELECT id, id % 7 AS shard, 'key-' || id AS text, CAST(id AS INT) AS narrow,
                        CAST(id AS DOUBLE) AS float, CAST(id AS DECIMAL(12, 0)) AS whole,
                        CAST(id AS DECIMAL(20, 3)) AS scaled,
                        arrow_cast(id, 'Timestamp(s)') AS seconds,
                        arrow_cast(id * 1000000, 'Timestamp(µs)') AS micros
                 FROM (SELECT CASE WHEN value < {rows} THEN {id} END AS id FROM range({rows} + 3))"
            )
        };
        session.create_table("build", &make_query("value / 2 * 20", 2 * MATCH_COUNT)).await;
        session.create_table("probe", &make_query("value", PROBE_ROW_COUNT)).await;
        session
    }

    /// Writes a query's result as Parquet files, and makes them a table.
    async fn create_table(&self, table: &str, query: &str) {
        let path = format!("{}/{table}/", self.directory.path().display());
        let rows = self.context.sql(query).await.unwrap();
        rows.write_parquet(&path, Default::default(), None).await.unwrap();
        self.context.register_parquet(table, &path, Default::default()).await.unwrap();
    }

    async fn run_query(&self, query: &str) -> Result<RecordBatch> {
        let rows = self.context.sql(query).await?;
        let schema = rows.schema().inner().clone();
        Ok(concat_batches(&schema, &rows.collect().await?)?)
    }

    async fn count_rows(&self, condition: &str) -> i64 {
        let query = format!("SELECT count(*) FROM probe p WHERE {condition}");
        self.run_query(&query).await.unwrap().column(0).as_primitive::<Int64Type>().value(0)
    }

    /// Checks that a condition keeps the matching rows, and at most a few false positives.
    async fn assert_selects_matches(&self, condition: &str) {
        assert_eq!(self.count_rows(&format!("id % 20 = 0 AND {condition}")).await, MATCH_COUNT);
        assert!(self.count_rows(condition).await < MATCH_COUNT + 30, "{condition}");
    }

    async fn get_error_message(&self, query: &str) -> String {
        self.run_query(query).await.unwrap_err().to_string()
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn joins_give_the_same_rows_with_and_without_the_filter() {
    let session = Session::new().await;
    let keys: [&[(&str, &str)]; 9] = [
        &[("id", "id")],
        &[("text", "text")],
        &[("narrow", "id")],
        &[("id", "float")],
        &[("float", "narrow")],
        &[("whole", "scaled")],
        &[("scaled", "id")],
        &[("seconds", "micros")],
        &[("narrow", "id"), ("text", "text")],
    ];
    for pairs in keys {
        let format_pairs = |separator, item: fn(&(&str, &str)) -> String| {
            pairs.iter().map(item).collect::<Vec<_>>().join(separator)
        };
        let on = format_pairs(" AND ", |(build, probe)| format!("b.{build} = p.{probe}"));
        let filter = format!(
            "cuckoo_contains((SELECT cuckoo_agg({}) FROM build), {})",
            format_pairs(", ", |(build, _)| build.to_string()),
            format_pairs(", ", |(_, probe)| format!("p.{probe}")),
        );
        let make_join = |condition: &str| {
            format!(
                "SELECT p.*, b.id AS b FROM probe p JOIN build b ON {on} WHERE {condition} ORDER BY 1"
            )
        };
        let expected = session.run_query(&make_join("true")).await.unwrap();
        assert_eq!(expected.num_rows() as i64, 2 * MATCH_COUNT, "{on}");
        assert_eq!(session.run_query(&make_join(&filter)).await.unwrap(), expected, "{on}");
        session.assert_selects_matches(&filter).await;
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn the_filter_runs_with_parquet_pushdown() {
    let session = Session::new().await;
    session.run_query("SET datafusion.execution.parquet.pushdown_filters = true").await.unwrap();
    session.assert_selects_matches("cuckoo_contains((SELECT cuckoo_agg(id) FROM build), id)").await;
}

#[tokio::test(flavor = "multi_thread")]
async fn nulls_match_only_when_declared_equal() {
    let session = Session::new().await;
    for (aggregate, nulls) in [("cuckoo_agg", 0), ("cuckoo_agg_nulls_equal", 3)] {
        let filter = format!("cuckoo_contains((SELECT {aggregate}(id) FROM build), id)");
        assert_eq!(session.count_rows(&format!("id IS NULL AND {filter}")).await, nulls);
    }
    assert_eq!(session.count_rows("cuckoo_contains(NULL, id) IS NULL").await, PROBE_ROW_COUNT + 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn an_empty_build_side_matches_nothing() {
    let session = Session::new().await;
    let filter = "cuckoo_contains((SELECT cuckoo_agg(id) FROM build WHERE id < 0), id)";
    assert_eq!(session.count_rows(&format!("NOT {filter}")).await, PROBE_ROW_COUNT + 3);
}

#[tokio::test(flavor = "multi_thread")]
async fn each_group_gets_its_own_filter() {
    let session = Session::new().await;
    let make_condition = |shard: &str| {
        format!(
            "EXISTS (SELECT 1 FROM (SELECT shard, cuckoo_agg(id) AS f FROM build GROUP BY shard) g
                     WHERE g.shard = {shard} AND cuckoo_contains(g.f, p.id))"
        )
    };
    session.assert_selects_matches(&make_condition("p.shard")).await;
    assert!(session.count_rows(&make_condition("(p.shard + 1) % 7")).await < 30);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_cross_join_repeats_the_filter_for_every_row() {
    let session = Session::new().await;
    let query = "SELECT count(*) FROM probe, (SELECT cuckoo_agg(id) AS f FROM build)
                 WHERE cuckoo_contains(f, id)";
    let count =
        session.run_query(query).await.unwrap().column(0).as_primitive::<Int64Type>().value(0);
    assert!((MATCH_COUNT..MATCH_COUNT + 30).contains(&count), "{count}");
}

#[tokio::test(flavor = "multi_thread")]
async fn each_row_can_name_its_filter() {
    let session = Session::new().await;
    session.filters.insert("low", FrozenFilter::from_keys(&[0, 1, 2]).unwrap());
    session.filters.insert("a name too long to inline", FrozenFilter::from_keys(&[7, 8]).unwrap());
    let name = "CASE shard WHEN 0 THEN 'low' WHEN 1 THEN 'a name too long to inline' END";
    for layout in ["Utf8", "LargeUtf8", "Utf8View", "Dictionary(Int32, Utf8)"] {
        let found = format!("cuckoo_contains(arrow_cast({name}, '{layout}'), id)");
        let query = format!("SELECT id FROM probe WHERE id < 14 AND {found} ORDER BY id");
        let ids = session.run_query(&query).await.unwrap();
        assert_eq!(ids.column(0).as_primitive::<Int64Type>().values(), &[0, 8], "{layout}");
        assert_eq!(
            session.count_rows(&format!("id < 14 AND {found} IS NULL")).await,
            10,
            "{layout}"
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_filter_round_trips_through_parquet_and_from_bytes() {
    let session = Session::new().await;
    session.create_table("stored", "SELECT cuckoo_agg(id) AS f FROM build").await;
    session.assert_selects_matches("cuckoo_contains((SELECT f FROM stored), id)").await;
    session
        .assert_selects_matches("cuckoo_contains((SELECT get_field(f, 'filter') FROM stored), id)")
        .await;

    let result =
        session.run_query("SELECT get_field(cuckoo_agg(id), 'filter') FROM build").await.unwrap();
    let filter = FrozenFilter::from_bytes(result.column(0).as_binary_view().value(0)).unwrap();
    assert_eq!(filter.key_type().unwrap().unwrap().to_string(), "int");
    assert_eq!(filter.count_keys(&Int32Array::from(vec![20, 21, 40])).unwrap(), 2);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_saved_filter_is_used_by_name() {
    let session = Session::new().await;
    let path = session.directory.path().join("ids.cf");
    let mut filter = CuckooFilter::with_capacity(MATCH_COUNT as usize).unwrap();
    filter.insert_keys(&Int64Array::from_iter_values((0..PROBE_ROW_COUNT).step_by(20))).unwrap();
    filter.save(&path).unwrap();
    session.filters.insert("ids", FrozenFilter::load(&path).unwrap());
    session.assert_selects_matches("cuckoo_contains('ids', narrow)").await;

    // A planned query keeps its filter, and the next one sees the replacement.
    let query = session.context.sql("SELECT id FROM probe WHERE cuckoo_contains('ids', id)");
    let plan = query.await.unwrap().create_physical_plan().await.unwrap();
    session.filters.insert("ids", FrozenFilter::from_keys::<u64>(&[]).unwrap());
    let rows = datafusion::physical_plan::collect(plan, session.context.task_ctx()).await.unwrap();
    assert!(rows.iter().map(RecordBatch::num_rows).sum::<usize>() >= MATCH_COUNT as usize);
    assert_eq!(session.count_rows("cuckoo_contains('ids', id)").await, 0);

    let error = session.get_error_message("SELECT cuckoo_contains('idz', id) FROM probe").await;
    assert!(error.contains(r#"no filter is named "idz"; the names are ["ids"]"#), "{error}");
}

#[tokio::test(flavor = "multi_thread")]
async fn invalid_arguments_return_errors_that_name_the_cause() {
    let session = Session::new().await;
    let make_query = |build: &str, probe: &str| {
        format!(
            "SELECT cuckoo_contains((SELECT cuckoo_agg({build}) FROM build), {probe}) FROM probe"
        )
    };
    for (query, cause) in [
        (make_query("text", "id"), "int keys with the filter's text keys"),
        (make_query("scaled", "float"), "float64 keys with the filter's decimal keys"),
        (make_query("id + 9007199254740993", "float + 9007199254740992"), "2^53"),
        (make_query("id, text", "id"), "2-column"),
        (make_query("INTERVAL '1 day'", "id"), "cannot be a key"),
        (make_query("100 / (id - 2000)", "id"), "Divide by zero"),
        ("SELECT cuckoo_contains(id, id) FROM probe".into(), "first argument"),
        ("SELECT cuckoo_contains('ids')".into(), "at least one column"),
        ("SELECT cuckoo_contains(X'00ff', id) FROM probe".into(), "not a valid filter"),
    ] {
        let error = session.get_error_message(&query).await;
        assert!(error.contains(cause), "{query}: {error}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn struct_keys_keep_the_rows_of_the_join_or_fail() {
    let session = Session::new().await;
    let key = "named_struct('a', nullif(id % 3, 0), 'b', id)";
    let filter =
        |probe_key| format!("cuckoo_contains((SELECT cuckoo_agg({key}) FROM build), {probe_key})");
    session.assert_selects_matches(&filter(key)).await;

    let reordered = filter("named_struct('b', id, 'a', nullif(id % 3, 0))");
    let message =
        session.get_error_message(&format!("SELECT count(*) FROM probe WHERE {reordered}")).await;
    assert!(message.contains("put the fields in one order"), "{message}");
}

#[tokio::test(flavor = "multi_thread")]
async fn extension_types_compare_by_logical_type() {
    let session = Session::new().await;
    let make_field = |name, data_type, extension| {
        Field::new(name, data_type, false).with_metadata([("ARROW:extension:name", extension)])
    };
    let schema = Schema::new(vec![
        make_field("id", DataType::FixedSizeBinary(16), "arrow.uuid"),
        make_field("month", DataType::Int64, "pandas.period"),
    ]);
    let ids = FixedSizeBinaryArray::try_from(vec![&[0xAB; 16], &[0xCD; 16]]).unwrap();
    let columns = vec![Arc::new(ids) as _, Arc::new(Int64Array::from(vec![1, 2])) as _];
    let batch = RecordBatch::try_new(schema.into(), columns).unwrap();
    session.context.register_batch("extensions", batch).unwrap();
    session.create_table("texts", "SELECT repeat('AB', 16) AS id").await;

    for (build, probe) in [("extensions", "texts"), ("texts", "extensions")] {
        let query = format!(
            "SELECT id FROM {probe} WHERE cuckoo_contains((SELECT cuckoo_agg(id) FROM {build}), id)"
        );
        assert_eq!(session.run_query(&query).await.unwrap().num_rows(), 1, "{query}");
    }
    let message = session.get_error_message("SELECT cuckoo_agg(month) FROM extensions").await;
    assert!(message.contains("pandas.period"), "{message}");
}
