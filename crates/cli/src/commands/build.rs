//! `cuckoo build`.

use anyhow::Result;
use cuckoo_simd_arrow::TypedFilter;

use super::{describe_filter, describe_skipped_rows, insert};
use crate::{
    args,
    filter_file::FilterLock,
    input::{InputChunks, ReadRequest},
    output::OutputTarget,
    reporter::{Reporter, format_count},
    sizing::SizingFlags,
};

pub fn run_build(args: args::BuildArgs, reporter: &Reporter) -> Result<()> {
    let target = OutputTarget::new(&args.output);
    target.check_distinct_from(&args.input.files)?;
    target.check_accepts_filter()?;
    let sizing =
        SizingFlags { capacity: args.capacity.unwrap_or(0), fpr: args.fpr, grow: args.grow };
    // This also rejects an unattainable rate before any input is read.
    let mut filter = TypedFilter::new(sizing.build_filter()?);

    let inputs = InputChunks::open(ReadRequest::new(args.input, reporter))?;
    inputs.show_progress();
    let (filter, row_count) = match args.capacity {
        Some(_) => {
            insert::insert_inputs(&mut filter, inputs).map(|row_count| (filter, row_count))?
        }
        None => insert::build_sized_filter(inputs, sizing)?,
    };

    FilterLock::acquire(target, reporter)?.save_filter(&filter)?;
    let skipped = describe_skipped_rows(row_count, filter.len());
    let contents = describe_filter(&args.output, &filter);
    let rows = format_count(row_count, "row");
    reporter.print_summary(format_args!("read {rows}{skipped}; {contents}"));
    Ok(())
}
