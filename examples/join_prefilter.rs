//! Joins TPC-H `lineitem` to filtered `part` and `orders`, with and without a filter in front.
//!
//! ```text
//! cargo run --release --example join_prefilter [SCALE]
//! ```

use std::{
    error::Error,
    hint::black_box,
    time::{Duration, Instant},
};

use cuckoo_simd::FrozenFilter;
use hashbrown::HashMap;
use tpchgen::generators::{LineItemGenerator, OrderGenerator, PartGenerator};

/// The rows that a database engine passes from one operator to the next.
const BATCH: usize = 2048;

/// The two columns of a table that a join reads.
struct Table {
    keys: Vec<i64>,
    values: Vec<i64>,
}

impl Table {
    fn batches(&self) -> impl Iterator<Item = (&[i64], &[i64])> {
        self.keys.chunks(BATCH).zip(self.values.chunks(BATCH))
    }
}

impl FromIterator<(i64, i64)> for Table {
    fn from_iter<I: IntoIterator<Item = (i64, i64)>>(rows: I) -> Self {
        let (keys, values) = rows.into_iter().unzip();
        Self { keys, values }
    }
}

/// `SELECT count(*), sum(build.value * probe.value)`
#[derive(Debug, Default, PartialEq)]
struct Answer {
    rows: usize,
    sum: i128,
}

/// A hash join that works a batch at a time: it finds the matches, and then fetches their values.
struct HashJoin {
    table: HashMap<i64, i64>,
    matches: Vec<(usize, i64)>,
    answer: Answer,
}

impl HashJoin {
    fn new(build: &Table) -> Self {
        let rows = build.keys.iter().copied().zip(build.values.iter().copied());
        Self { table: rows.collect(), matches: Vec::new(), answer: Answer::default() }
    }

    fn probe(&mut self, keys: &[i64], values: &[i64], rows: impl Iterator<Item = usize>) {
        self.matches.extend(rows.filter_map(|row| Some((row, *self.table.get(&keys[row])?))));
        self.answer.rows += self.matches.len();
        let products = self.matches.drain(..).map(|(row, other)| i128::from(values[row] * other));
        self.answer.sum += products.sum::<i128>();
    }
}

fn plain_join(build: &Table, probe: &Table) -> Answer {
    let mut join = HashJoin::new(build);
    for (keys, values) in probe.batches() {
        join.probe(keys, values, 0..keys.len());
    }
    join.answer
}

fn filtered_join(build: &Table, probe: &Table) -> Result<Answer, cuckoo_simd::Error> {
    let (mut join, filter) = (HashJoin::new(build), FrozenFilter::from_keys(&build.keys)?);
    let mut rows = Vec::new();
    for (keys, values) in probe.batches() {
        filter.select_batch_into(keys, &mut rows)?;
        join.probe(keys, values, rows.iter().map(|&row| row as usize));
    }
    Ok(join.answer)
}

/// The best times of two jobs that take turns.
fn race<A, B>(mut first: impl FnMut() -> A, mut second: impl FnMut() -> B) -> [f64; 2] {
    fn time<R>(job: impl FnOnce() -> R) -> Duration {
        let start = Instant::now();
        black_box(job());
        start.elapsed()
    }
    let turns = (0..7).map(|_| [time(&mut first), time(&mut second)]);
    let best = turns.fold([Duration::MAX; 2], |best, turn| [0, 1].map(|at| best[at].min(turn[at])));
    best.map(|time| time.as_secs_f64())
}

fn compare(title: &str, build: &Table, probe: &Table) -> Result<(), Box<dyn Error>> {
    let answer = plain_join(build, probe);
    assert_eq!(filtered_join(build, probe)?, answer, "the filter changed the result");

    let filter = FrozenFilter::from_keys(&build.keys)?;
    let (rows, passed) = (probe.keys.len(), filter.count_batch(&probe.keys));
    let [batch, looped] = race(
        || filter.count_batch(&probe.keys),
        || probe.keys.iter().filter(|key| filter.contains(key)).count(),
    )
    .map(|seconds| seconds * 1e9 / rows as f64);
    let [plain, filtered] = race(|| plain_join(build, probe), || filtered_join(build, probe))
        .map(|seconds| seconds * 1e3);

    let percent = |count: usize| count as f64 * 100.0 / rows as f64;
    let (dropped, wrong) = (rows - passed, passed - answer.rows);
    println!("\nlineitem ({rows} rows) joined to {title} ({} rows)", build.keys.len());
    println!("  result           {} rows, equal with and without the filter", answer.rows);
    println!("  back end         {}", filter.backend());
    println!("  rows dropped     {dropped} ({:.1}%)", percent(dropped));
    println!("  false positives  {wrong} ({:.4}%)", percent(wrong));
    println!(
        "  probe            {batch:.2} ns a key, {:.1}x a loop over `contains`",
        looped / batch
    );
    println!("  join, no filter  {plain:.1} ms");
    println!("  join with filter {filtered:.1} ms, its build included: {:.1}x", plain / filtered);
    Ok(())
}

fn main() -> Result<(), Box<dyn Error>> {
    let scale = match std::env::args().nth(1).map_or(Ok(1.0), |text| text.parse()) {
        Ok(scale @ 0.001..=100.0) => scale,
        _ => return Err("the scale must be a number from 0.001 to 100".into()),
    };
    println!("Generating TPC-H data at scale {scale}");
    let (by_part, by_order): (Vec<_>, Vec<_>) = LineItemGenerator::new(scale, 1, 1)
        .iter()
        .map(|item| ((item.l_partkey, item.l_quantity), (item.l_orderkey, item.l_quantity)))
        .unzip();
    let parts = PartGenerator::new(scale, 1, 1)
        .iter()
        .filter(|part| part.p_name.to_string().contains("green"))
        .map(|part| (part.p_partkey, part.p_retailprice.0));
    // Years count from 1900.
    let orders = OrderGenerator::new(scale, 1, 1)
        .iter()
        .filter(|order| matches!(order.o_orderdate.to_ymd(), (95, 1..=4, _)))
        .map(|order| (order.o_orderkey, order.o_totalprice.0));

    compare("parts named green", &parts.collect(), &Table::from_iter(by_part))?;
    compare("orders of January to April 1995", &orders.collect(), &Table::from_iter(by_order))
}
