//! `cuckoo merge`.

use std::path::Path;

use anyhow::{Context, Result, bail};
use cuckoo_simd::{AnyFilter, Error};
use cuckoo_simd_arrow::TypedFilter;

use super::describe_filter;
use crate::{
    args,
    filter_file::{FROZEN_ERROR, FilterLock, load_filter},
    output::OutputTarget,
    reporter::{Reporter, format_count},
    sizing::SizingFlags,
};

pub fn run_merge(args: &args::MergeArgs, reporter: &Reporter) -> Result<()> {
    let target = OutputTarget::new(&args.output);
    target.check_accepts_filter()?;
    if let OutputTarget::Stdout = target {
        target.check_distinct_from(&args.inputs)?;
    }
    // The output may be one of the inputs, so it is locked before any is read.
    let filter_lock = FilterLock::acquire(target, reporter)?;
    let mut merged = load_filter(&args.inputs[0])?;
    for path in &args.inputs[1..] {
        let describe_failure =
            || format!("cannot merge {} with {}", path.display(), args.inputs[0].display());
        if let Some(cause) =
            try_merge(&mut merged, &load_filter(path)?).with_context(describe_failure)?
        {
            let flags = SizingFlags::from_filter(&merged, sum_distinct_counts(&args.inputs)?);
            bail!("{}: {cause}; build every part with {flags}", describe_failure());
        }
    }
    filter_lock.save_filter(&merged)?;
    let filter_count = format_count(args.inputs.len(), "filter");
    let contents = describe_filter(&args.output, &merged);
    reporter.print_summary(format_args!("merged {filter_count}; {contents}"));
    Ok(())
}

/// Merges `other` into `merged`, or returns the cause of a failure that other flags would avoid.
fn try_merge(
    merged: &mut TypedFilter<AnyFilter>,
    other: &TypedFilter<AnyFilter>,
) -> Result<Option<String>> {
    use AnyFilter::{Fixed, Frozen, Growing};
    use cuckoo_simd_arrow::Error::Filter;
    let result = match (&**merged, &**other) {
        (Frozen(_), _) | (_, Frozen(_)) => bail!(FROZEN_ERROR),
        (Fixed(_), Fixed(_)) | (Growing(_), Growing(_)) => merged.merge(other),
        _ => return Ok(Some("only one of them was built with --grow".into())),
    };
    Ok(match result {
        Err(Filter(Error::Mismatch(cause))) => Some(cause),
        Err(Filter(Error::Full { capacity, .. })) => {
            Some(format!("their keys do not fit in a capacity of {capacity}"))
        }
        result => result.map(|()| None)?,
    })
}

/// The number of distinct keys in the filters, assuming that they are disjoint.
fn sum_distinct_counts(paths: &[impl AsRef<Path>]) -> Result<usize> {
    paths.iter().map(|path| Ok(load_filter(path.as_ref())?.distinct_len())).sum()
}
