//! `cuckoo add` and `cuckoo remove`. Both update a copy in memory, and save it only on success.

use anyhow::{Context, Result, bail, ensure};
use cuckoo_simd::AnyFilter;
use cuckoo_simd_arrow::TypedFilter;

use super::{describe_filter, describe_skipped_rows, insert};
use crate::{
    args,
    filter_file::{self, FROZEN_ERROR, FilterLock},
    input::{InputChunks, ReadRequest},
    output::OutputTarget,
    pipeline,
    reporter::{Reporter, format_count},
};

pub fn run_add(args: args::UpdateArgs, reporter: &Reporter) -> Result<()> {
    update_filter(args, reporter, "added", insert::insert_inputs)
}

pub fn run_remove(args: args::UpdateArgs, reporter: &Reporter) -> Result<()> {
    update_filter(args, reporter, "removed", remove_inputs)
}

/// `apply` returns the number of rows that it read.
fn update_filter(
    args: args::UpdateArgs,
    reporter: &Reporter,
    verb: &str,
    apply: fn(&mut TypedFilter<AnyFilter>, InputChunks) -> Result<usize>,
) -> Result<()> {
    let args::UpdateArgs { filter: path, input } = args;
    let target = OutputTarget::Path(&path);
    target.check_distinct_from(&input.files)?;
    ensure!(
        path.is_file() || !path.exists(),
        "cannot change {}: it is not a regular file",
        path.display()
    );
    let filter_lock = FilterLock::acquire(target, reporter)?;
    let mut filter = filter_file::load_filter(&path)?;
    let old_len = filter.len();

    let try_update = || {
        ensure!(!matches!(*filter, AnyFilter::Frozen(_)), FROZEN_ERROR);
        let inputs = InputChunks::open(ReadRequest::new(input, reporter).for_filter(&filter)?)?;
        inputs.show_progress();
        apply(&mut filter, inputs)
    };
    let row_count = try_update().with_context(|| format!("nothing was {verb}"))?;
    filter_lock.save_filter(&filter)?;

    let key_count = filter.len().abs_diff(old_len);
    let keys = format_count(key_count, "key");
    let skipped = describe_skipped_rows(row_count, key_count);
    let contents = describe_filter(&path, &filter);
    reporter.print_summary(format_args!("{verb} {keys}{skipped}; {contents}"));
    Ok(())
}

fn remove_inputs(filter: &mut TypedFilter<AnyFilter>, inputs: InputChunks) -> Result<usize> {
    use cuckoo_simd::Error::Absent;
    let mut row_count = 0;
    pipeline::run_ordered(
        inputs,
        |mut chunk, emit| chunk.read_keys(emit),
        |batch| {
            row_count += batch.len();
            match filter.remove_keys(batch.keys()) {
                Err(cuckoo_simd_arrow::Error::Filter(Absent { position })) => bail!(
                    "{}: the key is not in the filter, or occurs more often than it was added",
                    batch.locate_row(position)
                ),
                result => batch.with_keys(|_| result),
            }
        },
    )?;
    Ok(row_count)
}
