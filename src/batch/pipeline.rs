//! The software pipeline of every batch. Each step hashes some keys, locates earlier ones,
//! prefetches the buckets of still earlier ones, and passes the earliest to a consumer.

use std::{marker::PhantomData, ops::Range};

use super::{
    locate::{hash_digests, locate_keys},
    location_array::{GROUP_LEN, LocationArray},
    prefetch::{DigestSlice, Prefetcher},
};
use crate::{
    Error,
    geometry::{BucketShape, Geometry},
    kernel::Kernel,
};

/// The number of keys located between a key and its prefetch. Its bucket indexes have been stored
/// by then, so the prefetch does not stall on the hash.
const PREFETCH_DELAY_KEYS: usize = 16;
/// The steps from a key's prefetch to its use. More would evict buckets from L1 before their use.
const STEPS_IN_FLIGHT: usize = 4;
const RING_STEPS: usize = 8;

/// The keys in flight, `STEP` per stage. Every location in the ring is valid for the table's
/// geometry, including those before the first key and after the last.
struct Pipeline<'a, K: Kernel, S, const STEP: usize> {
    k: K,
    input: DigestSlice<'a>,
    /// The number of steps that hash the input.
    input_steps: usize,
    /// Only the first `STEP / K::LANES` are used.
    hashes: [[K::Register; 2]; STEP],
    /// Borrowed, because an inline array with a run-time index would keep the other fields in
    /// memory.
    buffers: &'a mut Buffers<STEP>,
    shape: PhantomData<S>,
}

struct Buffers<const STEP: usize> {
    ring: [LocationArray<STEP>; RING_STEPS],
    /// The digests of a short last step, padded with zeros.
    last_digests: [u64; STEP],
}

impl<const STEP: usize> Buffers<STEP> {
    const ZERO: Self = Self { ring: [LocationArray::ZERO; RING_STEPS], last_digests: [0; STEP] };
}

impl<'a, K: Kernel, S: BucketShape, const STEP: usize> Pipeline<'a, K, S, STEP> {
    // The steps by which each stage lags behind the hash. Locating a step later than hashing
    // splits a dependency chain that would otherwise fill the CPU's scheduler.
    const LOCATE_LAG: usize = 1;
    const PREFETCH_LAG: usize = Self::LOCATE_LAG + PREFETCH_DELAY_KEYS / STEP;
    const OUTPUT_LAG: usize = Self::PREFETCH_LAG + STEPS_IN_FLIGHT;

    #[inline(always)]
    fn new(k: K, input: DigestSlice<'a>, buffers: &'a mut Buffers<STEP>) -> Self {
        assert!(Self::OUTPUT_LAG - Self::LOCATE_LAG < RING_STEPS && STEP.is_multiple_of(K::LANES));
        let remainder = input.digests.as_chunks::<STEP>().1;
        buffers.last_digests[..remainder.len()].copy_from_slice(remainder);
        let input_steps = input.digests.len().div_ceil(STEP);
        Self {
            k,
            input,
            input_steps,
            hashes: [[k.splat64(0); 2]; STEP],
            buffers,
            shape: PhantomData,
        }
    }

    /// The locations of the keys that were hashed `lag` steps before `step`.
    #[inline(always)]
    fn get_locations(&self, step: usize, lag: usize) -> &LocationArray<STEP> {
        &self.buffers.ring[step.wrapping_sub(lag) % RING_STEPS]
    }

    /// Runs the stages that have keys in `step`.
    #[inline(always)]
    fn run_step(&mut self, step: usize, geometry: &Geometry, prefetcher: Prefetcher) {
        let has_locations = step.wrapping_sub(Self::PREFETCH_LAG) < self.input_steps;
        let prefetcher = if has_locations { prefetcher } else { Prefetcher::NONE };
        if step < self.input_steps + Self::LOCATE_LAG {
            let digests = self.input.digests.as_chunks().0.get(step);
            self.run_stages(step, digests, geometry, prefetcher);
        } else {
            let locations = &self.get_locations(step, Self::PREFETCH_LAG).0;
            prefetcher.prefetch_buckets::<S>(&locations.first);
            prefetcher.prefetch_buckets::<S>(&locations.second);
        }
    }

    /// Runs every stage of `step`, on `digests`, or on `last_digests` if that is `None`.
    #[inline(always)]
    fn run_stages(
        &mut self,
        step: usize,
        digests: Option<&[u64; STEP]>,
        geometry: &Geometry,
        prefetcher: Prefetcher,
    ) {
        // Two short bursts of prefetches stall less than one long one.
        prefetcher.prefetch_buckets::<S>(&self.get_locations(step, Self::PREFETCH_LAG).0.first);
        self.input.prefetch_upcoming_keys::<STEP>();
        let (k, Buffers { ring, last_digests }) = (self.k, &mut *self.buffers);
        let digests = digests.unwrap_or(last_digests);
        let locations = &mut ring[step.wrapping_sub(Self::LOCATE_LAG) % RING_STEPS];
        for (register, hashes) in self.hashes[..STEP / K::LANES].iter_mut().enumerate() {
            let key_index = register * K::LANES;
            locations.store_lanes(k, key_index, locate_keys::<K, S>(k, geometry, *hashes));
            *hashes = k.materialize_pair(hash_digests(k, geometry.salt(), &digests[key_index..]));
        }
        prefetcher.prefetch_buckets::<S>(&self.get_locations(step, Self::PREFETCH_LAG).0.second);
    }

    /// Runs the steps in which every stage has a whole step of keys, and returns the next one.
    #[inline(always)]
    fn run_full_steps(
        &mut self,
        geometry: &Geometry,
        prefetcher: Prefetcher,
        consume: &mut impl FnMut(usize, &LocationArray<STEP>),
    ) -> usize {
        let steps = self.input.digests.as_chunks().0.get(Self::OUTPUT_LAG..).unwrap_or_default();
        for (index, digests) in steps.iter().enumerate() {
            let step = index + Self::OUTPUT_LAG;
            self.run_stages(step, Some(digests), geometry, prefetcher);
            consume(index, self.get_locations(step, Self::OUTPUT_LAG));
        }
        Self::OUTPUT_LAG + steps.len()
    }
}

/// Calls `consume` with the step index and the locations of each `STEP` keys, in order. Every
/// location is valid for `geometry`, including the padding of a short last step.
///
/// A probe takes so few instructions per key that each branch is measurable. Its steady state
/// therefore runs in a loop that is specialised on prefetching and on the segment count.
#[inline(always)]
pub(super) fn for_each_step<K: Kernel, S: BucketShape, const STEP: usize>(
    k: K,
    geometry: &Geometry,
    prefetcher: Prefetcher,
    input: DigestSlice,
    mut consume: impl FnMut(usize, &LocationArray<STEP>),
) {
    // With `geometry` copied to the stack, the compiler can prove that no output aliases it.
    let (geometry, buffers) = (&{ *geometry }, &mut { Buffers::ZERO });
    let mut pipeline = Pipeline::<K, S, STEP>::new(k, input, buffers);
    let lag = Pipeline::<K, S, STEP>::OUTPUT_LAG;
    let mut step = 0;
    while step < pipeline.input_steps + lag {
        pipeline.run_step(step, geometry, prefetcher);
        if step >= lag {
            consume(step - lag, pipeline.get_locations(step, lag));
        }
        step += 1;
        if const { K::LANES > 1 } && step == lag {
            step = if prefetcher.is_enabled() {
                pipeline.run_full_steps(geometry, prefetcher, &mut consume)
            } else if geometry.segment_count() == 1 {
                let geometry = &geometry.get_first_segment();
                pipeline.run_full_steps(geometry, Prefetcher::NONE, &mut consume)
            } else {
                pipeline.run_full_steps(geometry, Prefetcher::NONE, &mut consume)
            };
        }
    }
}

/// The keys of one step of an update.
#[derive(Clone, Copy)]
pub(super) struct KeyGroup<'a> {
    pub locations: &'a LocationArray,
    pub len: usize,
    /// A later group, whose prefetches the consumer interleaves with its own work.
    upcoming: &'a LocationArray,
    prefetcher: Prefetcher,
}

impl<'a> KeyGroup<'a> {
    /// A group that is not part of a pipeline, and has nothing to prefetch.
    #[inline(always)]
    pub fn new(locations: &'a LocationArray, len: usize) -> Self {
        Self { locations, len, upcoming: locations, prefetcher: Prefetcher::NONE }
    }

    /// Prefetches the buckets of the keys at `key_indexes` in the later group.
    #[inline(always)]
    pub fn prefetch_upcoming<S: BucketShape>(&self, key_indexes: Range<usize>) {
        self.prefetcher.prefetch_buckets::<S>(&self.upcoming.0.first[key_indexes.clone()]);
        self.prefetcher.prefetch_buckets::<S>(&self.upcoming.0.second[key_indexes]);
    }
}

/// Calls `consume` with each group and its first position, in order. For each key that it
/// handles, `consume` calls [`KeyGroup::prefetch_upcoming`].
///
/// `consume` reports an error position relative to its group. The returned position is relative to
/// `input`.
#[inline(always)]
pub(super) fn for_each_group<K: Kernel, S: BucketShape>(
    k: K,
    geometry: &Geometry,
    prefetcher: Prefetcher,
    input: DigestSlice,
    mut consume: impl FnMut(usize, &KeyGroup) -> Result<(), Error>,
) -> Result<(), Error> {
    // With `geometry` copied to the stack, the compiler can prove that the table does not alias it.
    let (geometry, buffers) = (&{ *geometry }, &mut { Buffers::ZERO });
    let mut pipeline = Pipeline::<K, S, GROUP_LEN>::new(k, input, buffers);
    let lag = Pipeline::<K, S, GROUP_LEN>::OUTPUT_LAG;
    for step in 0..pipeline.input_steps + lag {
        pipeline.run_step(step, geometry, if step < lag { prefetcher } else { Prefetcher::NONE });
        if let Some(index) = step.checked_sub(lag) {
            let start = index * GROUP_LEN;
            let has_upcoming = index + STEPS_IN_FLIGHT < pipeline.input_steps;
            let group = KeyGroup {
                locations: pipeline.get_locations(step, lag),
                len: (input.digests.len() - start).min(GROUP_LEN),
                upcoming: pipeline.get_locations(step, Pipeline::<K, S, GROUP_LEN>::PREFETCH_LAG),
                prefetcher: if has_upcoming { prefetcher } else { Prefetcher::NONE },
            };
            consume(start, &group)
                .map_err(|error| error.map_position(|position| start + position))?;
        }
    }
    Ok(())
}
