//! Lookups in the overflow lists, which hold the entries that are in no bucket.
//!
//! In a batch, an exact lookup for every key would take several times as long as the probe itself.
//! So the probe records a 16-bit tag for each key, and looks up only keys whose tag equals that of
//! an overflow entry.

use std::ops::Range;

use super::locate::BucketLocation;
use crate::{
    geometry::{BucketShape, ConstShape, with_shape},
    kernel::{Kernel, MAX_LANES, Scalar, with_kernel},
    table::TableRef,
};

/// With more entries, comparing tags costs as much as the lookups that it avoids.
const MAX_ENTRY_TAGS: usize = 128;
/// The number of registers of key tags that are compared with an entry tag at a time. Each lane
/// holds two tags.
const BLOCK_REGISTERS: usize = 8;
/// Key tags are read in multiples of this length.
pub(super) const MAX_BLOCK_KEYS: usize = 2 * BLOCK_REGISTERS * MAX_LANES;

/// Whether the entry at `location` is in its segment's overflow list.
#[inline(always)]
pub(super) fn is_in_overflow(table: TableRef, location: BucketLocation) -> bool {
    table.counters.overflow_count > 0
        && table.metadata[location.segment as usize]
            .contains_overflow_entry(location.to_signature(table.geometry))
}

/// The tag of each lane's entry. It does not depend on which of the two buckets comes first.
#[inline(always)]
pub(super) fn compute_tags<K: Kernel, S: BucketShape>(
    k: K,
    location: BucketLocation<K::Register>,
) -> K::Register {
    let bits = match S::BITS {
        16 => return location.fingerprint,
        32 => location.fingerprint,
        _ => k.xor(
            k.xor(location.first, location.second),
            k.shl32(location.fingerprint, 16 - S::BITS),
        ),
    };
    k.and(bits, k.splat32(0xFFFF))
}

/// The tags of a table's overflow entries.
pub(super) struct EntryTags {
    tags: [u32; MAX_ENTRY_TAGS],
    len: usize,
}

impl EntryTags {
    /// `None` if looking up each of `key_count` keys is faster.
    pub fn from_table(table: TableRef, key_count: usize) -> Option<Self> {
        if table.metadata.len() > key_count {
            return None;
        }
        let (mut tags, mut len) = ([0; MAX_ENTRY_TAGS], 0);
        for (segment, segment_metadata) in (0..).zip(table.metadata) {
            for &entry in segment_metadata.overflow() {
                *tags.get_mut(len)? = with_shape!(table.geometry.shape(), S => {
                    let location =
                        BucketLocation::from_signature::<S>(table.geometry, segment, entry);
                    compute_tags::<_, S>(Scalar, location.into_lanes()) as u32
                });
                len += 1;
            }
        }
        Some(Self { tags, len })
    }

    /// [`mark_overflow_hits`] for the keys whose tag in `key_tags` is an entry's. `key_tags` is
    /// padded to a multiple of [`MAX_BLOCK_KEYS`].
    pub fn mark_hits(&self, table: TableRef, digests: &[u64], key_tags: &[u32], hits: &mut [u64]) {
        let entry_tags = &self.tags[..self.len];
        let mut mark_block = |key_indexes: Range<usize>| {
            let candidates =
                key_indexes.filter(|&key_index| entry_tags.contains(&key_tags[key_index]));
            mark_overflow_hits(table, digests, candidates, hits);
        };
        with_kernel!(table.backend, k => {
            for_each_matching_block(k, key_tags, digests.len(), entry_tags, &mut mark_block);
        });
    }
}

#[inline(always)]
fn for_each_matching_block<K: Kernel>(
    k: K,
    key_tags: &[u32],
    key_count: usize,
    entry_tags: &[u32],
    visit: &mut dyn FnMut(Range<usize>),
) {
    let block_len = 2 * BLOCK_REGISTERS * K::LANES;
    for start in (0..key_count).step_by(block_len) {
        if has_common_tag(k, &key_tags[start..start + block_len], entry_tags) {
            visit(start..key_count.min(start + block_len));
        }
    }
}

/// Returns `true` if any of a block of `key_tags` is in `entry_tags`. It can be a false positive.
#[inline(always)]
fn has_common_tag<K: Kernel>(k: K, key_tags: &[u32], entry_tags: &[u32]) -> bool {
    let mut block = [k.splat32(0); BLOCK_REGISTERS];
    for (register, tags) in block.iter_mut().zip(key_tags.chunks_exact(2 * K::LANES)) {
        *register = k.or(k.load32(tags), k.shl32(k.load32(&tags[K::LANES..]), 16));
    }
    let mut match_mask = k.splat64(0);
    for &tag in entry_tags {
        let pattern = k.splat64(u64::from(tag) * ConstShape::<16, 4>::WORD_LOW_BITS);
        for register in block {
            match_mask = k.or(match_mask, k.compare_slots::<ConstShape<16, 4>>(register, pattern));
        }
    }
    k.mask_nonzero_lanes([match_mask; 2]) != 0
}

/// Sets bit `i` of `hits` for each `i` in `key_indexes` where `digests[i]` has an overflow entry.
#[cold]
pub(super) fn mark_overflow_hits(
    table: TableRef,
    digests: &[u64],
    key_indexes: impl Iterator<Item = usize>,
    hits: &mut [u64],
) {
    with_shape!(table.geometry.shape(), S => for key_index in key_indexes {
        let location = BucketLocation::from_digest::<S>(table.geometry, digests[key_index]);
        hits[key_index / 64] |= u64::from(is_in_overflow(table, location)) << (key_index % 64);
    });
}
