//! Inserting the inputs' keys, for `build` and `add`.

use anyhow::{Context, Result, bail};
use cuckoo_simd::{AnyFilter, Backend, Error, build_to_fit, estimate_distinct};
use cuckoo_simd_arrow::{KeyCollector, TypedFilter};

use crate::{
    distinct::DistinctCounter,
    input::InputChunks,
    memory, pipeline,
    reporter::format_count,
    sizing::{SizingFlags, compute_spare_capacity},
};

/// A build with fewer bytes of digests needs no temporary file.
const COLLECTOR_MEMORY_LIMIT: usize = 1 << 20;

/// How many keys to insert at a time: enough to divide among threads, but small relative to the
/// filter, since the core sorts a copy of them. It determines the filter's bytes, so it does not
/// depend on the thread count.
fn choose_insert_len(filter: &AnyFilter) -> usize {
    (filter.capacity() / 8).clamp(1 << 17, 1 << 22)
}

/// Digests the inputs on all threads, and adds their keys to `collector` in order. `after_batch`
/// gets the number of rows so far, which is also returned.
fn collect_keys(
    inputs: InputChunks,
    collector: &mut KeyCollector,
    mut after_batch: impl FnMut(&mut KeyCollector, usize) -> Result<()>,
) -> Result<usize> {
    let (key_type, mut row_count) = (collector.key_type().clone(), 0);
    pipeline::run_ordered(
        inputs,
        move |mut chunk, emit| chunk.read_keys(&mut |batch| emit(batch.into_digested(&key_type)?)),
        |batch| {
            row_count += batch.len();
            batch.with_keys(|keys| collector.extend(keys))?;
            after_batch(collector, row_count)
        },
    )?;
    Ok(row_count)
}

/// Reads all the keys, and then builds a filter of their size. Also returns the number of rows.
pub fn build_sized_filter(
    inputs: InputChunks,
    sizing: SizingFlags,
) -> Result<(TypedFilter<AnyFilter>, usize)> {
    let mut collector = KeyCollector::default().with_memory_limit(COLLECTOR_MEMORY_LIMIT);
    let row_count = collect_keys(inputs, &mut collector, |_, _| Ok(()))?;
    let filter = collector.build_with(|keys| {
        let (estimate, key_count) = (estimate_distinct(keys), keys.rows());
        build_to_fit(estimate, compute_spare_capacity(estimate), key_count, |capacity| {
            let mut filter = SizingFlags { capacity, ..sizing }.build_filter()?;
            filter.set_tag(&collector.key_type().to_tag())?;
            let insert_len = choose_insert_len(&filter);
            let mut digests = memory::allocate_zeroed(insert_len.min(key_count))?;
            for start in (0..key_count).step_by(insert_len) {
                digests.truncate(key_count - start);
                keys.digest_into(start, &mut digests, Backend::best());
                filter.par_insert_batch(&digests)?;
            }
            Ok(filter)
        })
    });
    Ok((filter.context("cannot insert the keys")?.into(), row_count))
}

/// Inserts the inputs in constant memory, and returns the number of rows.
pub fn insert_inputs(filter: &mut TypedFilter<AnyFilter>, inputs: InputChunks) -> Result<usize> {
    let (old_distinct_len, insert_len) = (filter.distinct_len(), choose_insert_len(filter));
    // Starting from the filter's type makes a type error name its input.
    let mut collector = KeyCollector::new(filter.key_type()?.cloned().unwrap_or_default());
    // Once the filter is full, the remaining keys are only counted, to recommend a capacity.
    let mut rejected_keys: Option<DistinctCounter> = None;
    let mut flush = |collector: &mut KeyCollector| {
        filter.insert_collected(collector, |filter, digests| {
            let counter = match &mut rejected_keys {
                Some(counter) => counter,
                None => match filter.par_insert_batch(digests) {
                    Err(Error::Full { .. }) => rejected_keys.insert(DistinctCounter::default()),
                    result => return result,
                },
            };
            digests.iter().filter(|key| !filter.contains(key)).for_each(|&key| counter.insert(key));
            Ok(())
        })
    };
    let mut flushed_row_count = 0;
    let row_count = collect_keys(inputs, &mut collector, |collector, row_count| {
        if row_count - flushed_row_count >= insert_len {
            flushed_row_count = row_count;
            flush(collector)?;
        }
        Ok(())
    })?;
    flush(&mut collector)?;

    let Some(rejected_keys) = rejected_keys else { return Ok(row_count) };
    // False positives hide that fraction of the rejected keys.
    let rejected_count =
        rejected_keys.estimate_count() as f64 / (1.0 - filter.false_positive_rate());
    let required_capacity = filter.distinct_len() + rejected_count as usize;
    bail!(
        "the input has about {}, and the filter has capacity for {} more; build it with {}",
        format_count(required_capacity - old_distinct_len, "new distinct key"),
        filter.capacity().saturating_sub(old_distinct_len),
        SizingFlags::from_filter(filter, required_capacity),
    )
}
