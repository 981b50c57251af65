//! Counts the instructions and simulated cache misses of each operation. `.ci/perf` divides them
//! by the number of keys and compares them between revisions; see `docs/regressions.md`.

mod bloom;
mod cases;
#[path = "../common/mod.rs"]
mod common;
mod filters;

use cases::operations;

iai_callgrind::main!(
    config = cases::create_config();
    setup = filters::save_filters().expect("cannot save the filters in CARGO_TARGET_TMPDIR");
    library_benchmark_groups = operations
);
