//! Each segment's overflow list and copy counts, as sorted 64-bit words.

use std::{cell::RefCell, io};

use super::ensure_valid;
use crate::{
    Error, batch,
    error::try_with_capacity,
    geometry::Geometry,
    table::{MAX_LEN, SegmentMetadata, Signature, Table},
};

/// Whether a file's copy counts are loaded after validation.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum CountPolicy {
    Keep,
    /// For a filter that never removes. They can take many times the table's memory.
    Skip,
}

/// A record has a signature in its upper 48 bits and a count in its lower 16. A larger count is
/// stored as zero, followed by a word with the full count.
const MAX_SHORT_COUNT: u64 = 0xFFFF;

fn pack_record(entry: Signature, count: u64) -> u64 {
    u64::from(entry.position()) << 48 | u64::from(entry.fingerprint()) << 16 | count
}

pub(super) fn compute_encoded_len(segment_metadata: &SegmentMetadata) -> u64 {
    let long_counts =
        segment_metadata.iter_copy_counts().filter(|&(_, count)| count > MAX_SHORT_COUNT).count();
    8 * (2
        + segment_metadata.overflow().len()
        + segment_metadata.iter_copy_counts().len()
        + long_counts) as u64
}

/// A buffer to sort the counts of any one segment. It is allocated before the first byte is
/// written.
pub(crate) struct SortBuffer(RefCell<Vec<(Signature, u64)>>);

impl SortBuffer {
    pub fn new(metadata: &[SegmentMetadata]) -> Result<Self, Error> {
        let capacity = metadata
            .iter()
            .map(|segment_metadata| segment_metadata.iter_copy_counts().len())
            .max()
            .unwrap_or(0);
        Ok(Self(RefCell::new(try_with_capacity(capacity)?)))
    }
}

/// Calls `write_word` with each word of `segment_metadata`.
pub(super) fn encode_metadata(
    segment_metadata: &SegmentMetadata,
    sort_buffer: &SortBuffer,
    mut write_word: impl FnMut(u64) -> io::Result<()>,
) -> io::Result<()> {
    let mut copy_counts = sort_buffer.0.borrow_mut();
    copy_counts.extend(segment_metadata.iter_copy_counts());
    copy_counts.sort_unstable_by_key(|&(entry, _)| entry);
    write_word(segment_metadata.overflow().len() as u64)?;
    write_word(copy_counts.len() as u64)?;
    segment_metadata.overflow().iter().try_for_each(|&entry| write_word(pack_record(entry, 0)))?;
    for (entry, count) in copy_counts.drain(..) {
        if count > MAX_SHORT_COUNT {
            write_word(pack_record(entry, 0))?;
            write_word(count)?;
        } else {
            write_word(pack_record(entry, count))?;
        }
    }
    Ok(())
}

struct WordReader<'a>(&'a [u8]);

impl WordReader<'_> {
    fn read_word(&mut self) -> Result<u64, Error> {
        let make_error = || {
            Error::Corrupt(format!(
                "truncated metadata: found {} bytes, expected a word of 8",
                self.0.len()
            ))
        };
        let (word, rest) = self.0.split_first_chunk().ok_or_else(make_error)?;
        self.0 = rest;
        Ok(u64::from_le_bytes(*word))
    }

    /// Reads the next record, which must be in range and greater than `previous`.
    fn read_record(
        &mut self,
        geometry: &Geometry,
        previous: &mut Option<Signature>,
    ) -> Result<(Signature, u64), Error> {
        let word = self.read_word()?;
        let entry = Signature::new((word >> 48) as u32, (word >> 16) as u32);
        let fingerprints = 1..1u64 << geometry.shape().bits();
        let positions = 0..geometry.segment_buckets();
        ensure_valid!(
            positions.contains(&entry.position())
                && fingerprints.contains(&entry.fingerprint().into()),
            "metadata record out of range: {entry}, expected {positions:?} and {fingerprints:?}"
        );
        if let Some(previous) = previous.replace(entry) {
            ensure_valid!(
                previous < entry,
                "unsorted metadata records: {entry} follows {previous}"
            );
        }
        Ok((entry, word & MAX_SHORT_COUNT))
    }
}

/// Fills the empty metadata of `table`, and updates its counters. Returns the number of extra
/// copies in the file.
pub(super) fn decode_metadata<B: AsRef<[u8]>>(
    bytes: &[u8],
    table: &mut Table<B>,
    count_policy: CountPolicy,
) -> Result<usize, Error> {
    let mut extra_copy_count = 0;
    let (mut reader, geometry) = (WordReader(bytes), table.settings.geometry);
    for segment in 0..geometry.segment_count() {
        let (overflow_count, counter_count) = (reader.read_word()?, reader.read_word()?);
        let mut previous = None;
        for _ in 0..overflow_count {
            let (entry, count) = reader.read_record(&geometry, &mut previous)?;
            let is_new = !batch::contains_signature(table.view(), segment as u32, entry);
            table.metadata[segment].add_overflow(entry)?;
            table.counters.overflow_count += 1;
            table.counters.entry_count += 1;
            let is_found = batch::contains_signature(table.view(), segment as u32, entry);
            ensure_valid!(
                count == 0 && is_new && is_found,
                "invalid overflow entry: segment={segment}, {entry}, count={count}, expected \
                 count=0 and the lower position of an entry that is in no bucket"
            );
        }

        let word_count = reader.0.len() as u64 / 8;
        ensure_valid!(
            counter_count <= word_count,
            "truncated metadata: segment={segment} has {counter_count} copy counts, but \
             {word_count} words remain"
        );
        if count_policy == CountPolicy::Keep {
            table.metadata[segment].reserve_counters(counter_count as usize)?;
        }
        previous = None;
        for _ in 0..counter_count {
            let (entry, short_count) = reader.read_record(&geometry, &mut previous)?;
            let count = if short_count > 0 { short_count } else { reader.read_word()? };
            let min_count = if short_count > 0 { 1 } else { MAX_SHORT_COUNT + 1 };
            let expected = min_count..=(MAX_LEN - extra_copy_count) as u64;
            ensure_valid!(
                expected.contains(&count),
                "copy count out of range: segment={segment}, {entry}, count={count}, expected \
                 {expected:?}"
            );
            let is_found = batch::contains_signature(table.view(), segment as u32, entry);
            ensure_valid!(is_found, "copy count of an absent entry: segment={segment}, {entry}");
            extra_copy_count += count as usize;
            if count_policy == CountPolicy::Keep {
                table.metadata[segment].add_copies(entry, count)?;
                table.counters.extra_copy_count = extra_copy_count;
            }
        }
        table.counters.metadata_bytes += table.metadata[segment].heap_bytes();
    }
    ensure_valid!(
        reader.0.is_empty(),
        "trailing metadata: found {} bytes, expected 0",
        reader.0.len()
    );
    Ok(extra_copy_count)
}
