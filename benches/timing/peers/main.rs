//! Times this crate and its peers, interleaved in one process, and checks every answer.
//!
//! ```text
//! cargo bench --bench peers --features rayon -- [SECTION]... [KEYS]... [--record]
//! cargo bench --bench peers -- --write-pages
//! ```
//!
//! With no section or size it runs them all. `--record` saves the figures in `docs/results`, and
//! `--write-pages` only generates the pages there again. `docs/benchmarks.md` has the method.

#[cfg(target_os = "linux")]
mod allocator;
mod baselines;
mod chart;
#[path = "../../common/mod.rs"]
mod common;
mod comparison;
mod crates;
mod filter_types;
mod hasher;
mod overflow;
mod pages;
mod probe;
#[allow(dead_code, reason = "only the inverse of the hash is needed")]
#[path = "../../../tests/suite/reference.rs"]
mod reference;
mod report;
mod results;
mod sizes;
mod threads;
mod update;
mod variants;

use report::Report;
use sizes::{DEFAULT_SIZES, MAX_FULL_RUN_SIZE};

type Section = fn(&mut Report, usize);

const SECTIONS: [(&str, Section); 12] = [
    ("probe", probe::measure_integers),
    ("update", update::measure_updates),
    ("strings", probe::measure_strings),
    ("narrow", probe::measure_8_bit_shape),
    ("overflow", overflow::measure_overflow),
    ("lengths", variants::measure_batch_lengths),
    ("forms", variants::measure_variants),
    ("threads", threads::measure_parallel),
    ("shared", threads::measure_concurrent),
    ("growing", filter_types::measure_growing),
    ("verified", filter_types::measure_verified),
    ("files", filter_types::measure_files),
];

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let (mut sections, mut sizes, mut should_record) = (Vec::new(), Vec::new(), false);
    for argument in std::env::args().skip(1).filter(|argument| argument != "--bench") {
        if let Some(section) = SECTIONS.iter().find(|(name, _)| *name == argument) {
            sections.push(*section);
        } else if let Ok(size @ 1000..) = argument.parse() {
            sizes.push(size);
        } else if argument == "--record" {
            should_record = true;
        } else if argument == "--write-pages" {
            return pages::write_pages();
        } else {
            let names = SECTIONS.map(|(name, _)| name).join(", ");
            let expected =
                format!("a key count >= 1000, --record, --write-pages or one of {names}");
            return Err(format!("invalid argument `{argument}`, expected {expected}").into());
        }
    }

    let mut report = Report::new();
    for &size in if sizes.is_empty() { &DEFAULT_SIZES[..] } else { &sizes } {
        for (name, section) in if sections.is_empty() { &SECTIONS[..] } else { &sections } {
            if size <= MAX_FULL_RUN_SIZE || ["probe", "update"].contains(name) {
                eprintln!("{name}, {size} keys");
                section(&mut report, size);
            }
        }
    }
    println!("{}\n## Missed targets: {}\n", report.results, report.missed_targets.len());
    report.missed_targets.values().for_each(|line| println!("- {line}"));
    if should_record {
        pages::record_results(report.results)?;
        pages::write_pages()?;
    }
    Ok(())
}
