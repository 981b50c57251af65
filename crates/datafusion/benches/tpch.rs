//! Times TPC-H joins with and without the pre-filter, its build included.
//!
//! `TPCH_DIR` names a directory with `lineitem.parquet`, `orders.parquet` and `part.parquet`.
//! Arguments keep only the cases whose name contains one of them.

use std::{env, error::Error};

use cuckoo_simd_harness::{Schedule, measure_seconds};
use datafusion::{
    datasource::MemTable,
    prelude::{SessionConfig, SessionContext},
};

const SCHEDULE: Schedule = Schedule::with_rounds(3);

struct Join {
    name: &'static str,
    table: &'static str,
    /// The build side's key, and the column of `lineitem` that it equals.
    keys: (&'static str, &'static str),
    /// A column of the build side for the result, so that the join cannot be a semi-join.
    payload: &'static str,
    condition: &'static str,
}

const fn join_orders(name: &'static str, condition: &'static str) -> Join {
    let keys = ("o_orderkey", "l_orderkey");
    Join { name, table: "orders", keys, payload: "o_custkey", condition }
}

const fn join_part(name: &'static str, condition: &'static str) -> Join {
    Join { name, table: "part", keys: ("p_partkey", "l_partkey"), payload: "p_size", condition }
}

const JOINS: [Join; 7] = [
    join_part("part 0.1%", "p_brand = 'Brand#23' AND p_container = 'MED BOX'"),
    join_part("part 5%", "p_name LIKE '%green%'"),
    join_part("part 20%", "p_size <= 10"),
    join_orders(
        "orders 4%",
        "o_orderdate >= DATE '1993-10-01' AND o_orderdate < DATE '1994-01-01'",
    ),
    join_orders(
        "orders 15%",
        "o_orderdate >= DATE '1994-01-01' AND o_orderdate < DATE '1995-01-01'",
    ),
    join_orders("orders 49%", "o_orderdate < DATE '1995-03-15'"),
    join_orders("orders 100%", "o_orderdate < DATE '2000-01-01'"),
];

impl Join {
    /// The query without the pre-filter, and with it.
    fn format_queries(&self) -> [String; 2] {
        let Self { table, keys: (build, probe), payload, condition, .. } = self;
        let plain = format!(
            "SELECT count(*), sum(l_extendedprice), sum({payload})
             FROM {table} JOIN lineitem ON {build} = {probe} WHERE {condition}"
        );
        let filter = format!("(SELECT cuckoo_agg({build}) FROM {table} WHERE {condition})");
        let filtered = format!("{plain} AND cuckoo_contains({filter}, {probe})");
        [plain, filtered]
    }
}

async fn create_context(directory: &str, source: &str) -> Result<SessionContext, Box<dyn Error>> {
    let context = SessionContext::new_with_config(SessionConfig::from_env()?);
    cuckoo_simd_datafusion::register(&context);
    for (table, columns) in [
        ("lineitem", "l_orderkey, l_partkey, l_extendedprice"),
        ("orders", "o_orderkey, o_custkey, o_orderdate"),
        ("part", "p_partkey, p_name, p_brand, p_container, p_size"),
    ] {
        let path = format!("{directory}/{table}.parquet");
        context.register_parquet(table, &path, Default::default()).await?;
        if source == "memory" {
            let rows = context.sql(&format!("SELECT {columns} FROM {table}")).await?;
            let schema = rows.schema().inner().clone();
            let loaded = MemTable::try_new(schema, rows.collect_partitioned().await?)?;
            context.deregister_table(table)?;
            context.register_table(table, std::sync::Arc::new(loaded))?;
        }
    }
    Ok(context)
}

fn main() -> Result<(), Box<dyn Error>> {
    let runtime = tokio::runtime::Runtime::new()?;
    let directory = env::var("TPCH_DIR")
        .map_err(|error| format!("TPCH_DIR: {error}; see docs/datafusion.md"))?;
    let patterns: Vec<_> =
        env::args().skip(1).filter(|argument| !argument.starts_with("--")).collect();
    println!("| source, build side | plain, ms | pre-filtered, ms | speedup |");
    println!("| --- | --- | --- | --- |");
    for source in ["parquet", "memory"] {
        let cases = JOINS.iter().map(|join| (format!("{source}, {}", join.name), join));
        let is_selected = |name: &str| {
            patterns.is_empty() || patterns.iter().any(|pattern| name.contains(pattern))
        };
        let cases: Vec<_> = cases.filter(|(name, _)| is_selected(name)).collect();
        if cases.is_empty() {
            continue;
        }
        let context = runtime.block_on(create_context(&directory, source))?;
        for (name, join) in cases {
            let mut expected = None;
            let samples = SCHEDULE.run_interleaved(&mut join.format_queries(), |query| {
                let execute = async { context.sql(query).await?.collect().await };
                let (result, seconds) = measure_seconds(|| runtime.block_on(execute));
                let result = result.unwrap_or_else(|error| panic!("{query} failed: {error}"));
                let expected = expected.get_or_insert_with(|| result.clone());
                assert_eq!(&result, expected, "the results of case {name:?} differ");
                seconds * 1e3
            });
            let [plain, filtered] = [0, 1].map(|index| samples[index].get_minimum());
            println!("| {name} | {plain:.0} | {filtered:.0} | {:.2}x |", plain / filtered);
        }
    }
    Ok(())
}
