//! The `cuckoo` command.
//!
//! [`input`] splits files into chunks, [`pipeline`] processes them in parallel and restores their
//! order, and [`output`] writes the kept rows. Each module of [`commands`] combines these.
//! Key types and their comparison rules are defined in `cuckoo-simd-arrow`.

#[cfg(all(target_os = "linux", target_env = "gnu"))]
mod allocator;
mod args;
mod commands;
mod data_types;
mod display;
mod distinct;
mod filter_file;
mod format;
mod input;
mod lock;
mod memory;
mod output;
mod parquet_schema;
mod pipeline;
mod reporter;
mod runs;
mod sizing;

use std::{panic, process::ExitCode};

use anyhow::{Context, Result};
use clap::Parser;

use crate::{
    args::{Cli, Command},
    output::ClosedPipe,
    reporter::Reporter,
};

fn main() -> ExitCode {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    allocator::raise_malloc_thresholds();
    let cli = Cli::parse();
    // A panic is reported as an error: see `pipeline::catch_panic`.
    if std::env::var_os("RUST_BACKTRACE").is_none() {
        panic::set_hook(Box::new(|_| {}));
    }
    let reporter = Reporter::new(cli.quiet);
    match pipeline::catch_panic(|| run_command(cli, &reporter)) {
        Err(error) if !error.is::<ClosedPipe>() => {
            reporter.print_error(&error);
            ExitCode::FAILURE
        }
        _ => ExitCode::SUCCESS,
    }
}

fn run_command(cli: Cli, reporter: &Reporter) -> Result<()> {
    // If it started lazily, the pool would panic if the system refused a thread.
    if !matches!(cli.command, Command::Merge(_) | Command::Info(_)) {
        let thread_count = cli.threads.map_or(0, usize::from);
        let pool = rayon::ThreadPoolBuilder::new().num_threads(thread_count);
        pool.build_global().context(pipeline::SPAWN_ERROR)?;
    }
    match cli.command {
        Command::Build(args) => commands::run_build(args, reporter),
        Command::Probe(args) => commands::run_probe(args, reporter),
        Command::Add(args) => commands::run_add(args, reporter),
        Command::Remove(args) => commands::run_remove(args, reporter),
        Command::Merge(args) => commands::run_merge(&args, reporter),
        Command::Info(args) => commands::run_info(&args),
    }
}
