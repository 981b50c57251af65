//! Times the command and its peers as processes: `grep -Fxf` on lines, and on TPC-H a bare
//! Parquet decoder and DuckDB. Every answer is checked against the exact one.
//!
//! ```sh
//! cargo bench -p cuckoo-simd-cli -- lines          # needs GNU grep and GNU time
//! cargo bench -p cuckoo-simd-cli -- tpch DIRECTORY # needs a python3 that has duckdb
//! ```

use std::{
    env,
    fs::{self, File},
    path::{Path, PathBuf},
    process::Command,
    thread,
};

use cuckoo_simd_harness::{Schedule, measure_seconds};
use parquet::{
    arrow::{ProjectionMask, arrow_reader::*},
    file::metadata::ParquetStatisticsPolicy::SkipAll,
};
use rayon::prelude::*;

const CUCKOO: &str = env!("CARGO_BIN_EXE_cuckoo");
/// Up to 7 runs of each program, as long as they add up to less than 8 seconds.
const SCHEDULE: Schedule = Schedule { case_budget: 8.0, ..Schedule::with_rounds(7) };

fn main() {
    let args: Vec<_> = env::args().skip(1).filter(|arg| arg != "--bench").collect();
    let create_directory = || tempfile::tempdir().unwrap();
    match args.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        [] | ["lines"] => print_lines_table(create_directory().path()),
        ["tpch", tables] => {
            print_tpch_table(&fs::canonicalize(tables).unwrap(), create_directory().path())
        }
        ["decode", file, column] => decode_column(file, column),
        _ => panic!("invalid arguments {args:?}, expected `lines` or `tpch DIRECTORY`"),
    }
}

struct ProgramRun {
    seconds: f64,
    peak_mib: f64,
    output: String,
}

/// Runs a program in `directory`, under GNU time.
fn run_program(directory: &Path, arguments: &[&str]) -> ProgramRun {
    let mut command = Command::new("time");
    // `grep` is at its fastest in the C locale.
    command.args(["-f", "%M"]).args(arguments).current_dir(directory).env("LC_ALL", "C");
    let (output, seconds) = measure_seconds(|| command.output().expect("cannot run GNU `time`"));
    let stderr = String::from_utf8_lossy(&output.stderr);
    assert!(output.status.success(), "{arguments:?} failed: {stderr}");
    let peak_mib = stderr.lines().last().unwrap().parse::<f64>().unwrap() / 1024.0;
    ProgramRun { seconds, peak_mib, output: String::from_utf8(output.stdout).unwrap() }
}

/// Runs `programs` interleaved, and returns the fastest run of each.
fn find_fastest_runs<const N: usize>(directory: &Path, programs: [&[&str]; N]) -> [ProgramRun; N] {
    let mut cases = programs.map(|arguments| (arguments, None::<ProgramRun>));
    SCHEDULE.run_interleaved(&mut cases, |(arguments, fastest)| {
        let latest = run_program(directory, arguments);
        let seconds = latest.seconds;
        fastest.take_if(|fastest| seconds < fastest.seconds);
        fastest.get_or_insert(latest);
        seconds
    });
    cases.map(|(_, fastest)| fastest.unwrap())
}

/// Allows twice the default false-positive rate, since one key can repeat over many rows.
fn check_hit_count(hit_count: usize, exact_count: usize, row_count: usize) {
    let expected = exact_count..=exact_count + (row_count - exact_count) / 4000;
    assert!(expected.contains(&hit_count), "hit_count={hit_count}, expected {expected:?}");
}

fn print_lines_table(directory: &Path) {
    const KEY_COUNT: usize = 1_000_000;
    let format_number: fn(u64) -> String = |id| format!("{id}\n");
    let format_address =
        |id| format!("user{}@example.com\n", fastrand::Rng::with_seed(id).u64(..1 << 44));
    println!("| keys | lines | build + probe | grep -Fxf | speedup | memory | grep | ratio |");
    println!("| --- | --- | --- | --- | --- | --- | --- | --- |");
    for (name, format_line, row_count) in [
        ("numbers", format_number, KEY_COUNT),
        ("numbers", format_number, 10 * KEY_COUNT),
        ("addresses", format_address, KEY_COUNT),
    ] {
        let keys: String = (0..KEY_COUNT as u64).map(format_line).collect();
        fs::write(directory.join("keys"), keys).unwrap();
        // One line in ten matches.
        let mut rng = fastrand::Rng::with_seed(1);
        let text: String =
            (0..row_count).map(|_| format_line(rng.u64(..10 * KEY_COUNT as u64))).collect();
        fs::write(directory.join("rows"), text).unwrap();
        let [build, probe, grep] = find_fastest_runs(
            directory,
            [
                &[CUCKOO, "build", "keys", "-o", "keys.cf"],
                &[CUCKOO, "probe", "keys.cf", "rows"],
                &["grep", "-Fxf", "keys", "rows"],
            ],
        );
        check_hit_count(probe.output.lines().count(), grep.output.lines().count(), row_count);
        let (seconds, mib) = (build.seconds + probe.seconds, build.peak_mib.max(probe.peak_mib));
        println!(
            "| {name} | {row_count} | {seconds:.3} s | {:.2} s | {:.1}x | {mib:.0} MiB \
             | {:.0} MiB | {:.1}x |",
            grep.seconds,
            grep.seconds / seconds,
            grep.peak_mib,
            grep.peak_mib / mib,
        );
    }
}

/// Runs a statement three times on one connection, and prints its first value and its minimum time,
/// which excludes Python's startup and a cold cache.
const DUCKDB_SCRIPT: &str = "
import duckdb, sys, timeit
db = duckdb.connect(config={'threads': sys.argv[1]})
db.execute('SET enable_progress_bar = false')
db.execute('SET parquet_metadata_cache = true')
rows = []
seconds = timeit.repeat(lambda: rows.extend(db.execute(sys.argv[2]).fetchone()), number=1, repeat=3)
print(rows[0], min(seconds))
";

fn run_duckdb(directory: &Path, statement: &str) -> (usize, f64) {
    let threads = thread::available_parallelism().unwrap().to_string();
    let output =
        run_program(directory, &["python3", "-c", DUCKDB_SCRIPT, &threads, statement]).output;
    let (value, seconds) = output.trim().split_once(' ').unwrap();
    (value.parse().unwrap(), seconds.parse().unwrap())
}

fn print_tpch_table(tables: &Path, directory: &Path) {
    let to_string = |path: PathBuf| path.into_os_string().into_string().unwrap();
    let get_table_path = |name: &str| to_string(tables.join(name).with_extension("parquet"));
    let quote_sql = |path: &str| format!("'{}'", path.replace('\'', "''"));
    let (lineitem, current_exe) =
        (get_table_path("lineitem"), to_string(env::current_exe().unwrap()));
    println!(
        "| keys | probe | decode only | probe / decode | DuckDB | DuckDB / probe | build \
         | DuckDB / both |"
    );
    println!("| --- | --- | --- | --- | --- | --- | --- | --- |");
    for (name, key, probe_key, condition) in [
        ("orders", "o_orderkey", "l_orderkey", None),
        ("orders", "o_orderkey", "l_orderkey", Some("year(o_orderdate) = 1995")),
        ("orders", "o_orderkey", "l_orderkey", Some("o_totalprice > 400000")),
        ("part", "p_partkey", "l_partkey", None),
        ("part", "p_partkey", "l_partkey", Some("p_name LIKE '%green%'")),
    ] {
        let mut keys = get_table_path(name);
        if let Some(condition) = condition {
            let query = format!("SELECT {key} FROM {} WHERE {condition}", quote_sql(&keys));
            run_duckdb(directory, &format!("COPY ({query}) TO 'subset.parquet'"));
            keys = "subset.parquet".into();
        }
        let [build, probe, decode] = find_fastest_runs(
            directory,
            [
                &[CUCKOO, "build", &keys, "--key", key, "-o", "keys.cf"],
                &[CUCKOO, "probe", "keys.cf", &lineitem, "--key", probe_key, "--count"],
                &[&current_exe, "decode", &lineitem, probe_key],
            ],
        );
        let (left, right) = (quote_sql(&lineitem), quote_sql(&keys));
        let sql = format!("SELECT count(*) FROM {left} SEMI JOIN {right} ON {probe_key} = {key}");
        let (exact_count, join_seconds) = run_duckdb(directory, &sql);
        let parse_count = |run: &ProgramRun| run.output.trim().parse().unwrap();
        check_hit_count(parse_count(&probe), exact_count, parse_count(&decode));
        let [build, probe, decode] = [build, probe, decode].map(|run| run.seconds);
        println!(
            "| {name}, {} | {probe:.3} s | {decode:.3} s | {:.2}x | {join_seconds:.3} s | {:.1}x \
             | {build:.3} s | {:.1}x |",
            condition.unwrap_or("all"),
            probe / decode,
            join_seconds / probe,
            join_seconds / (build + probe),
        );
    }
}

/// Decodes one column on all cores with the fastest settings found, and prints its length.
fn decode_column(path: &str, column: &str) {
    // As in the command, this stops glibc from unmapping the buffer of each Parquet page.
    drop(std::hint::black_box(Vec::<u8>::with_capacity(30 << 20)));
    let options = ArrowReaderOptions::new()
        .with_column_stats_policy(SkipAll)
        .with_size_stats_policy(SkipAll)
        .with_encoding_stats_policy(SkipAll);
    let metadata = ArrowReaderMetadata::load(&File::open(path).unwrap(), options).unwrap();
    let count_rows = |index| -> usize {
        let file = File::open(path).unwrap();
        let reader = ParquetRecordBatchReaderBuilder::new_with_metadata(file, metadata.clone())
            .with_projection(ProjectionMask::columns(metadata.parquet_schema(), [column]))
            .with_row_groups(vec![index])
            .with_batch_size(16_384);
        reader.build().unwrap().map(|batch| batch.unwrap().num_rows()).sum()
    };
    let groups = 0..metadata.metadata().num_row_groups();
    println!("{}", groups.into_par_iter().map(count_rows).sum::<usize>());
}
