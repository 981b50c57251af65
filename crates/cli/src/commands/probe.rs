//! `cuckoo probe`.

use std::{
    io::{self, IsTerminal},
    sync::atomic::{AtomicBool, Ordering::Relaxed},
};

use anyhow::{Context, Result};
use arrow_buffer::{BooleanBuffer, BooleanBufferBuilder};
use cuckoo_simd::FrozenFilter;
use cuckoo_simd_arrow::TypedFilter;
use indicatif::HumanCount;

use crate::{
    args,
    filter_file::describe_load_failure,
    input::{Chunk, InputChunks, ReadRequest},
    output::{EncodedRows, OutputStream, OutputTarget, RowEncoder, print_stdout},
    pipeline,
    reporter::{Reporter, format_count},
};

#[derive(Default)]
struct RowCounts {
    total: usize,
    kept: usize,
}

pub fn run_probe(args: args::ProbeArgs, reporter: &Reporter) -> Result<()> {
    let target = args.output.as_deref().map_or(OutputTarget::Stdout, OutputTarget::new);
    target.check_distinct_from(&args.input.files)?;
    target.check_distinct_from(&[&args.filter])?;
    target.check_accepts_rows()?;
    let output = target.path();
    let filter =
        FrozenFilter::load(&args.filter).with_context(|| describe_load_failure(&args.filter))?;
    let filter = TypedFilter::new(filter);
    let request = ReadRequest::new(args.input, reporter).for_filter(&filter)?.with_empty_tables();
    let inputs = InputChunks::open(if args.count { request } else { request.with_all_columns() })?;
    // A progress bar would interleave with rows on the same terminal.
    if args.count || output.is_some() || !io::stdout().is_terminal() {
        inputs.show_progress();
    }

    let row_filter =
        RowFilter { filter, keeps_absent: args.absent, all_matched: AtomicBool::new(true) };
    let counts = if args.count {
        let counts = filter_rows(row_filter, inputs, None, |_| Ok(()))?;
        reporter.finish();
        print_stdout(format!("{}\n", counts.kept))?;
        counts
    } else {
        let descriptors =
            inputs.read_descriptors(&mut |keys| keys.probe_filter(&row_filter.filter).map(drop))?;
        let encoder = RowEncoder::new(&inputs, &descriptors, output, args.to)?;
        OutputStream::write_with(output, |sink| {
            let mut writer = encoder.create_writer(sink)?;
            let counts = filter_rows(row_filter, inputs, Some(encoder), |rows| writer.write(rows))?;
            writer.finish()?;
            Ok(counts)
        })?
    };
    let relation = if args.absent { "absent from" } else { "probably in" };
    reporter.print_summary(format_args!(
        "{} of {} {relation} {}",
        HumanCount(counts.kept as u64),
        format_count(counts.total, "row"),
        args.filter.display()
    ));
    Ok(())
}

/// Decides which rows to keep.
struct RowFilter {
    filter: TypedFilter<FrozenFilter>,
    keeps_absent: bool,
    /// Whether every row of the latest chunk matched, as when a foreign key is checked.
    all_matched: AtomicBool,
}

impl RowFilter {
    fn select_rows(&self, chunk: &mut dyn Chunk) -> Result<BooleanBuffer> {
        let mut hits = BooleanBufferBuilder::new(0);
        // If all of a dictionary matches then so do its rows, and they need no decoding.
        if self.all_matched.load(Relaxed)
            && let Some((keys, row_count)) = chunk.read_key_dictionary()
            && self.filter.count_keys(&keys).is_ok_and(|match_count| match_count == keys.len())
        {
            hits.append_n(row_count, true);
        } else {
            chunk.read_keys(&mut |batch| {
                hits.append_buffer(&batch.probe_filter(&self.filter)?);
                Ok(())
            })?;
        }
        let hits = hits.finish();
        self.all_matched.store(hits.count_set_bits() == hits.len(), Relaxed);
        Ok(if self.keeps_absent { !&hits } else { hits })
    }
}

/// Probes the inputs on all threads. With an `encoder`, passes the kept rows to `write` in order.
fn filter_rows(
    row_filter: RowFilter,
    inputs: InputChunks,
    encoder: Option<RowEncoder>,
    mut write: impl FnMut(EncodedRows) -> Result<()>,
) -> Result<RowCounts> {
    enum Message {
        Rows(EncodedRows),
        Counts { total: usize, kept: usize },
    }
    let mut counts = RowCounts::default();
    pipeline::run_ordered(
        inputs,
        move |mut chunk, emit| {
            let selection = row_filter.select_rows(&mut *chunk)?;
            if let Some(encoder) = &encoder {
                encoder.encode_chunk(&*chunk, &selection, &mut |rows| emit(Message::Rows(rows)))?;
            }
            emit(Message::Counts { total: selection.len(), kept: selection.count_set_bits() })
        },
        |message| match message {
            Message::Rows(rows) => write(rows),
            Message::Counts { total, kept } => {
                counts.total += total;
                counts.kept += kept;
                Ok(())
            }
        },
    )?;
    Ok(counts)
}
