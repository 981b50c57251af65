//! The command line, and its help.

use std::{num::NonZeroUsize, path::PathBuf};

use clap::{Args, Parser, Subcommand};
use cuckoo_simd_arrow::Kind;
use encoding_rs::Encoding;

use crate::format::Format;

/// Build a compact filter of keys, and keep the rows of other files whose key may be in it.
///
/// A probe never drops a row whose key is in the filter. By default its false-positive rate is
/// at most 1 in 8,000.
#[derive(Debug, Parser)]
#[command(
    name = "cuckoo",
    version,
    max_term_width = 100,
    after_help = "\
Examples:
  cuckoo build orders.parquet --key o_orderkey -o orders.cf
  cuckoo probe orders.cf lineitem.parquet --key l_orderkey -o kept.parquet
  cuckoo add orders.cf new.csv --key id
  cuckoo info orders.cf

Exit status: 0 on success, whether or not a row matched; 1 on an error; 2 on a usage error."
)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    /// Use this many threads [default: one per core]
    #[arg(short = 'j', long, global = true, value_name = "N", help_heading = "General")]
    pub threads: Option<NonZeroUsize>,
    /// Show no progress bar and no summary
    #[arg(short, long, global = true, help_heading = "General")]
    pub quiet: bool,
}

#[derive(Debug, Subcommand)]
pub enum Command {
    /// Build a filter from the keys in files
    #[command(after_help = "\
Examples:
  cuckoo build orders.parquet --key o_orderkey -o orders.cf
  cuckoo build ids.txt --type int --fpr 0.002 -o ids.cf
  cuckoo build jan.csv feb.csv --key shop,sku --capacity 5_000_000 -o sold.cf
  cut -f2 visits.tsv | cuckoo build --grow -o seen.cf")]
    Build(BuildArgs),
    /// Keep the rows whose key may be in a filter
    #[command(after_help = "\
Examples:
  cuckoo probe orders.cf lineitem.parquet --key l_orderkey -o kept.parquet
  cuckoo probe orders.cf part-*.parquet --key l_orderkey --count
  cuckoo probe seen.cf visits.csv --key url --absent > new.csv
  zcat ids.gz | cuckoo probe ids.cf | head")]
    Probe(ProbeArgs),
    /// Add keys to a filter: all of them, or on any error none
    #[command(after_help = "Example:\n  cuckoo add orders.cf new.csv --key id")]
    Add(UpdateArgs),
    /// Remove keys from a filter: all of them, or none if any probes absent
    ///
    /// Remove only keys that were added. One that was not, but is a false positive, removes another
    /// key instead. A key that was added twice stays until it is removed twice.
    #[command(after_help = "Example:\n  cuckoo remove orders.cf cancelled.csv --key id")]
    Remove(UpdateArgs),
    /// Combine filters that were built with one --capacity
    #[command(after_help = "\
Example:
  cuckoo build a.csv --key id --capacity 2_000_000 -o a.cf
  cuckoo build b.csv --key id --capacity 2_000_000 -o b.cf
  cuckoo merge a.cf b.cf -o all.cf")]
    Merge(MergeArgs),
    /// Describe a filter
    #[command(after_help = "Example:\n  cuckoo info orders.cf --json")]
    Info(InfoArgs),
}

#[derive(Debug, Args)]
pub struct BuildArgs {
    /// Where to save the filter
    #[arg(short, long, value_name = "FILTER")]
    pub output: PathBuf,
    /// The highest false-positive rate, such as 0.002 or 0.2% [default: 0.0125%]
    #[arg(long, value_name = "RATE", value_parser = parse_rate)]
    pub fpr: Option<f64>,
    /// The capacity, in distinct keys [default: those read, plus 25%]
    #[arg(long, value_name = "KEYS", value_parser = parse_count)]
    pub capacity: Option<usize>,
    /// Let the filter grow past its capacity, for about twice the size
    #[arg(long)]
    pub grow: bool,
    #[command(flatten)]
    pub input: InputOptions,
}

#[derive(Debug, Args)]
pub struct ProbeArgs {
    /// The filter to probe
    pub filter: PathBuf,
    /// Write the rows here, in the format of the extension [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Write this format [default: text as it was read, and other input as CSV]
    #[arg(long, value_name = "FORMAT", ignore_case = true)]
    pub to: Option<Format>,
    /// Print only the number of rows
    #[arg(short, long, conflicts_with_all = ["output", "to"])]
    pub count: bool,
    /// Keep the rows whose key is certainly not in the filter
    #[arg(short = 'v', long)]
    pub absent: bool,
    #[command(flatten)]
    pub input: InputOptions,
}

#[derive(Debug, Args)]
pub struct UpdateArgs {
    /// The filter to update
    pub filter: PathBuf,
    #[command(flatten)]
    pub input: InputOptions,
}

#[derive(Debug, Args)]
pub struct MergeArgs {
    /// The filters to combine
    #[arg(required = true, value_name = "FILTER")]
    pub inputs: Vec<PathBuf>,
    /// Where to save the result, which may be one of the inputs
    #[arg(short, long, value_name = "FILTER")]
    pub output: PathBuf,
}

#[derive(Debug, Args)]
pub struct InfoArgs {
    /// The filter to describe
    pub filter: PathBuf,
    /// Print one JSON object
    #[arg(long)]
    pub json: bool,
}

/// The input files, and how to read their keys.
#[derive(Clone, Debug, Args)]
#[command(next_help_heading = "Input")]
pub struct InputOptions {
    /// Parquet, Arrow IPC, CSV, TSV, or one key per line; - is standard input
    #[arg(value_name = "FILE", default_value = "-", help_heading = None)]
    pub files: Vec<PathBuf>,
    /// The key column; for a key of several, repeat this or use commas
    #[arg(short, long = "key", value_name = "COLUMN")]
    pub keys: Vec<String>,
    /// Read each key column as text, int, uint, float, decimal, bool, date, timestamp,
    /// timestamptz, time, duration, uuid or binary [default for text: the filter's type, or text]
    #[arg(short, long = "type", value_name = "TYPE", value_delimiter = ',')]
    pub types: Vec<Kind>,
    /// Read this format [default: by content or extension; other text is CSV if there is a --key]
    #[arg(short, long, value_name = "FORMAT", ignore_case = true)]
    pub format: Option<Format>,
    /// The character between cells [default: the comma, semicolon, tab or | in the header]
    #[arg(short, long, value_name = "CHAR", value_parser = parse_delimiter)]
    pub delimiter: Option<u8>,
    /// The first row is data, and the columns are named 1, 2, 3 and so on
    #[arg(long)]
    pub no_header: bool,
    /// Read double quotes in CSV or TSV as plain text
    #[arg(long)]
    pub no_quotes: bool,
    /// Ignore white space around text keys
    #[arg(long)]
    pub trim: bool,
    /// Text that represents a null key, such as NULL or NA; may be repeated
    #[arg(long = "null", value_name = "TEXT")]
    pub nulls: Vec<String>,
    /// The encoding of text with no byte-order mark, such as windows-1252 [default: UTF-8]
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    pub encoding: Option<&'static Encoding>,
}

fn parse_rate(text: &str) -> Result<f64, &'static str> {
    let (number, divisor) = text.strip_suffix('%').map_or((text, 1.0), |number| (number, 100.0));
    let rate = number.trim().parse().ok().map(|number: f64| number / divisor);
    rate.filter(|&rate| rate > 0.0 && rate < 1.0)
        .ok_or("a rate is above 0 and below 1, such as 0.002 or 0.2%")
}

fn parse_count(text: &str) -> Result<usize, &'static str> {
    text.replace('_', "").parse().or(Err("a count is a whole number, such as 5000 or 2_000_000"))
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"\\t" | b"tab" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("a delimiter is `tab`, or one ASCII character other than a quote or a line end"),
    }
}

fn parse_encoding(label: &str) -> Result<&'static Encoding, &'static str> {
    Encoding::for_label_no_replacement(label.as_bytes())
        .ok_or("use a name such as utf-8, utf-16le, windows-1252, shift_jis or gbk")
}
