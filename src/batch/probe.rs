//! Lookups, which compare a key in each vector lane.
#![allow(unsafe_code)]

use super::{
    locate::BucketLocation,
    location_array::LocationArray,
    overflow::{EntryTags, MAX_BLOCK_KEYS, compute_tags, is_in_overflow, mark_overflow_hits},
    pipeline::for_each_step,
    prefetch::{DigestSlice, Prefetcher},
};
use crate::{
    Backend, bitmap,
    geometry::{BucketShape, ConstShape, Shape, with_shape},
    kernel::{Kernel, V128, with_kernel},
    table::{Bucket, Signature, TableRef, inline_common_case},
};

/// Whether a scalar loop probes `len` keys faster than the pipeline, whose startup takes about 80
/// ns. The hits of such a batch fit in one word.
#[inline(always)]
pub(crate) fn is_short_batch(backend: Backend, len: usize) -> bool {
    len < 20
        || match backend {
            Backend::Avx512 | Backend::Avx2 => false,
            Backend::Sse2 | Backend::Neon => len < 36,
            Backend::Scalar => len <= 64,
        }
}

/// Sets bit `i` of `hits` to whether `table` contains digest `i`, and clears the remaining bits.
pub(crate) fn probe_batch(
    table: TableRef,
    input @ DigestSlice { digests, .. }: DigestSlice,
    hits: &mut [u64],
) {
    if is_short_batch(table.backend, digests.len()) {
        return hits.fill(bitmap::pack_bits(digests, |&digest| contains_digest(table, digest)));
    }
    if table.counters.overflow_count > 0 {
        return probe_with_overflow(table, input, hits);
    }
    // With neither vectors nor prefetches, the pipeline is slower than the inlined single-key code.
    if table.backend == Backend::Scalar
        && table.geometry.shape() == Shape::DEFAULT
        && !table.geometry.has_grown()
        && !Prefetcher::new(table.geometry, table.buckets).is_enabled()
    {
        return probe_sequentially::<ConstShape<16, 4>>(table, digests, hits);
    }
    probe_buckets(table, input, hits, &mut []);
}

/// [`probe_buckets`] as a plain loop, for a table that has not grown.
#[inline(never)]
fn probe_sequentially<S: BucketShape>(table: TableRef, digests: &[u64], hits: &mut [u64]) {
    // With `geometry` copied to the stack, the compiler can prove that `hits` does not alias it.
    let (geometry, buckets) = (&{ *table.geometry }, table.buckets);
    assert!(geometry.matches_buckets::<S>(buckets) && !geometry.has_grown());
    // SAFETY: as in `match_locations`; each index is computed from `geometry`, which was asserted
    // to describe `buckets`.
    let read_bucket = |index| unsafe { Bucket::<S>::read_unchecked(buckets, index) };
    for (word, digests) in hits.iter_mut().zip(digests.chunks(64)) {
        *word = bitmap::pack_bits(digests, |&digest| {
            let location = BucketLocation::from_digest::<S>(geometry, digest);
            V128.contains_fingerprint(
                [read_bucket(location.first), read_bucket(location.second)],
                location.fingerprint,
            )
        });
    }
}

#[inline(never)]
fn probe_with_overflow(table: TableRef, input: DigestSlice, hits: &mut [u64]) {
    /// The number of keys whose tags are recorded at a time. The tags stay in L1.
    const CHUNK_KEYS: usize = 8 * MAX_BLOCK_KEYS;
    #[repr(align(64))]
    struct KeyTags([u32; CHUNK_KEYS]);

    let Some(entry_tags) = EntryTags::from_table(table, input.digests.len()) else {
        probe_buckets(table, input, hits, &mut []);
        return mark_overflow_hits(table, input.digests, 0..input.digests.len(), hits);
    };
    let KeyTags(key_tags) = &mut KeyTags([0; CHUNK_KEYS]);
    for (input, hits) in input.chunks(CHUNK_KEYS).zip(hits.chunks_mut(CHUNK_KEYS / 64)) {
        probe_buckets(table, input, hits, key_tags);
        entry_tags.mark_hits(table, input.digests, key_tags, hits);
    }
}

/// [`probe_batch`] without the overflow lists. It also records key tags, up to `tags.len()`.
fn probe_buckets(table: TableRef, input: DigestSlice, hits: &mut [u64], tags: &mut [u32]) {
    let bytes = bytemuck::cast_slice_mut(hits);
    with_shape!(table.geometry.shape(), S => probe_with_shape::<S>(table, input, bytes, tags));
    hits[hits.len() - 1] &= bitmap::make_last_word_mask(input.digests.len());
}

/// The shape is a type parameter so that profiles and the regression gate can identify each loop.
fn probe_with_shape<S: BucketShape>(
    table: TableRef,
    input: DigestSlice,
    hits: &mut [u8],
    tags: &mut [u32],
) {
    /// The shortest steps interleave hashing and loads best: one register, or one byte of `hits`.
    #[inline(always)]
    fn probe_with_step_len<K: Kernel, S: BucketShape>(
        k: K,
        table: TableRef,
        input: DigestSlice,
        hits: &mut [u8],
        tags: &mut [u32],
    ) {
        if const { K::LANES > 8 } {
            probe_steps::<K, S, 16, 2>(
                k,
                table,
                input,
                hits.as_chunks_mut().0,
                tags.as_chunks_mut().0,
            );
        } else {
            probe_steps::<K, S, 8, 1>(
                k,
                table,
                input,
                hits.as_chunks_mut().0,
                tags.as_chunks_mut().0,
            );
        }
    }
    with_kernel!(table.backend, k => probe_with_step_len::<_, S>(k, table, input, hits, tags));
}

#[inline(always)]
fn probe_steps<K: Kernel, S: BucketShape, const STEP: usize, const STEP_BYTES: usize>(
    k: K,
    table: TableRef,
    input: DigestSlice,
    hits: &mut [[u8; STEP_BYTES]],
    tags: &mut [[u32; STEP]],
) {
    let TableRef { geometry, buckets, .. } = table;
    assert!(
        geometry.matches_buckets::<S>(buckets) && hits.len() >= input.digests.len().div_ceil(STEP)
    );
    for_each_step::<K, S, STEP>(
        k,
        geometry,
        Prefetcher::new(geometry, buckets),
        input,
        #[inline(always)]
        |step, locations| {
            if let Some(tags) = tags.get_mut(step) {
                for key_index in (0..STEP / K::LANES).map(|register| register * K::LANES) {
                    k.store32(
                        compute_tags::<K, S>(k, locations.load_lanes(k, key_index)),
                        &mut tags[key_index..],
                    );
                }
            }
            // SAFETY: every location is computed from `geometry`, which describes `buckets`.
            let hit_mask = unsafe { match_locations::<K, S, STEP>(k, buckets, locations) };
            // SAFETY: `step` is below the step count of `input`, and so below `hits.len()`.
            let bytes = unsafe { hits.get_unchecked_mut(step) };
            bytes.copy_from_slice(&hit_mask.to_le_bytes()[..STEP_BYTES]);
        },
    );
}

/// Bit `i` is set if either bucket of location `i` contains its fingerprint.
///
/// # Safety
/// `locations` are computed from a geometry that
/// [describes](crate::geometry::Geometry::matches_buckets) `buckets`.
#[inline(always)]
unsafe fn match_locations<K: Kernel, S: BucketShape, const STEP: usize>(
    k: K,
    buckets: &[u8],
    LocationArray(locations): &LocationArray<STEP>,
) -> u64 {
    let is_readable = |&index: &u32| index as usize * S::BYTES + S::LOAD_BYTES <= buckets.len();
    debug_assert!(locations.first.iter().chain(&locations.second).all(is_readable));
    let mut hit_mask = 0;
    for key_index in (0..STEP / K::LANES).rev().map(|register| register * K::LANES) {
        // SAFETY: the buckets are inside the table. Only a 12-bit bucket is read past its end, by a
        // third of its length, and `Geometry` adds a padding bucket to each segment of those.
        let (first, second) = unsafe {
            (
                k.load_buckets::<S>(buckets.as_ptr(), &locations.first[key_index..]),
                k.load_buckets::<S>(buckets.as_ptr(), &locations.second[key_index..]),
            )
        };
        let pairs = &[first[0], second[0], first[1], second[1]][..2 * S::WORDS];
        hit_mask = hit_mask << K::LANES
            | k.match_lanes::<S>(pairs, k.load32(&locations.fingerprint[key_index..]));
    }
    hit_mask
}

/// Whether `table` contains the entry at `location`.
#[inline(always)]
pub(super) fn contains_entry<S: BucketShape>(table: TableRef, location: BucketLocation) -> bool {
    // `|` and not `||`: whether a key is found is the one branch that cannot be predicted.
    V128.contains_fingerprint::<S>(location.read_buckets(table.buckets), location.fingerprint)
        | is_in_overflow(table, location)
}

#[inline(always)]
pub(crate) fn contains_digest(table: TableRef, digest: u64) -> bool {
    inline_common_case!(table, S => {
        contains_entry::<S>(table, BucketLocation::from_digest::<S>(table.geometry, digest))
    })
}

pub(crate) fn count_copies(table: TableRef, digest: u64) -> usize {
    with_shape!(table.geometry.shape(), S => {
        let location = BucketLocation::from_digest::<S>(table.geometry, digest);
        if !contains_entry::<S>(table, location) {
            return 0;
        }
        let signature = location.to_signature(table.geometry);
        1 + table.metadata[location.segment as usize].get_extra_copies(signature) as usize
    })
}

/// Whether `signature`, whose position is in range, is that of an entry of `segment`.
pub(crate) fn contains_signature(table: TableRef, segment: u32, signature: Signature) -> bool {
    with_shape!(table.geometry.shape(), S => {
        let location = BucketLocation::from_signature::<S>(table.geometry, segment, signature);
        location.to_signature(table.geometry) == signature && contains_entry::<S>(table, location)
    })
}
