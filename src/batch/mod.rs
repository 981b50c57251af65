//! The engine: probe, insert, remove and merge, each generic over a kernel and a bucket shape.
//!
//! It takes keys only as digests, so it is compiled once and not for each key type.

mod atomic_remove;
mod eviction;
mod insert;
mod locate;
mod location_array;
mod merge;
mod output;
mod overflow;
#[cfg(feature = "rayon")]
pub(crate) mod parallel;
mod partition;
mod pipeline;
mod prefetch;
mod probe;
mod push;
mod queue;
mod recovery;
mod remove;

pub(crate) use self::{
    atomic_remove::remove_column,
    insert::{insert_column, insert_digest, insert_digests},
    locate::compute_segment_index,
    merge::{count_entries, insert_all_entries, merge_tables},
    output::{Prober, count_hits, write_bitmap, write_selection},
    partition::{PartitionBounds, partition_digests},
    prefetch::DigestSlice,
    probe::{contains_digest, contains_signature, count_copies, is_short_batch, probe_batch},
    remove::{remove_digest, remove_digests, undo_inserts},
};
