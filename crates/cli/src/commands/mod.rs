//! The subcommands.

mod build;
mod info;
mod insert;
mod merge;
mod probe;
mod update;

use std::path::Path;

use cuckoo_simd::AnyFilter;
use indicatif::{HumanBytes, HumanCount};

pub use self::{
    build::run_build,
    info::run_info,
    merge::run_merge,
    probe::run_probe,
    update::{run_add, run_remove},
};
use crate::reporter::format_count;

/// The end of a summary: the filter's key count, size and spare capacity.
fn describe_filter(path: &Path, filter: &AnyFilter) -> String {
    format!(
        "{} holds {} in {}, with capacity for {} more",
        path.display(),
        format_count(filter.len(), "key"),
        HumanBytes(filter.size_in_bytes() as u64),
        HumanCount(filter.capacity().saturating_sub(filter.distinct_len()) as u64),
    )
}

/// The part of a summary about the rows that had no key.
fn describe_skipped_rows(row_count: usize, key_count: usize) -> String {
    if row_count == key_count {
        return String::new();
    }
    format!(" and skipped {} with no key", format_count(row_count - key_count, "row"))
}
