//! Computes the smallest table for a capacity, and a shape or a false-positive rate.
//!
//! Filters that are built separately and then merged must get the same table on every platform, so
//! this module uses only floating-point operations that IEEE 754 defines exactly.

use super::{Dimensions, Geometry, MAX_SEGMENT_BUCKETS, Shape};
use crate::Error;

/// The largest capacity of a filter: 16 billion keys, or what a 32-bit address space allows.
pub const MAX_CAPACITY: usize =
    if usize::BITS >= 64 { 16_000_000_000u64 } else { 200_000_000 } as usize;

/// Segments are the unit of parallelism, so a table is split into up to this many while they stay
/// large enough to fill evenly.
const TARGET_SEGMENT_COUNT: usize = 16;
const MIN_BUCKETS_TO_SPLIT: u64 = 1 << 14;
/// Below this load an exact set is smaller than the filter.
const MIN_LOAD_FACTOR: f64 = 0.05;
/// The average cost of one entry in a segment's table of extra copies.
const COPY_COUNT_BITS: f64 = 120.0;

/// The sizing parameters of a builder.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct SizingRequest {
    pub capacity: usize,
    pub bits: Option<usize>,
    pub slots: Option<usize>,
    pub rate: Option<f64>,
    pub seed: u64,
}

impl SizingRequest {
    pub fn compute_geometry(&self) -> Result<Geometry, Error> {
        check_capacity(self.capacity)?;
        let (shape, load) = self.select_shape_and_load()?;
        let is_sufficient = |segment_count: usize| {
            let buckets = compute_segment_buckets(self.capacity, segment_count, shape, load);
            buckets <= MAX_SEGMENT_BUCKETS.into()
                && (segment_count >= TARGET_SEGMENT_COUNT || buckets < MIN_BUCKETS_TO_SPLIT)
        };
        let hash_segment_bits =
            (0..=16).find(|bits| is_sufficient(1 << bits)).ok_or_else(|| {
                Error::InvalidSetting(format!(
                    "capacity={} needs more than the limit of 2^32 buckets at the load factor of \
                 {load:.3} that its false-positive rate allows",
                    self.capacity
                ))
            })?;
        Geometry::new(Dimensions {
            shape,
            seed: self.seed,
            segment_buckets: compute_segment_buckets(
                self.capacity,
                1 << hash_segment_bits,
                shape,
                load,
            ) as u32,
            hash_segment_bits,
            fingerprint_segment_bits: 0,
            first_fingerprint_bit: hash_segment_bits,
        })
    }

    fn select_shape_and_load(&self) -> Result<(Shape, f64), Error> {
        let default = Shape::DEFAULT;
        let requested_shape = Shape::new(
            self.bits.unwrap_or(default.bits() as usize),
            self.slots.unwrap_or(default.slots()),
        )?;
        let Some(rate) = self.rate else {
            return Ok((requested_shape, get_max_load_factor(requested_shape)));
        };
        check_rate(rate)?;

        let allowed_shapes = Shape::ALL.into_iter().filter(|shape| {
            self.bits.is_none_or(|bits| bits == shape.bits() as usize)
                && self.slots.is_none_or(|slots| slots == shape.slots())
        });
        let full_rate = |shape: Shape| compute_full_load_rate(shape.bits(), shape.slots());
        // Keys whose fingerprint and buckets collide need a copy counter in the metadata.
        let bits_per_key = |&(shape, load): &(Shape, f64)| {
            f64::from(shape.bits()) / load + load * full_rate(shape) / 2.0 * COPY_COUNT_BITS
        };
        allowed_shapes
            .clone()
            .map(|shape| {
                (shape, get_max_load_factor(shape).min(rate / full_rate(shape) * (1.0 - 1e-9)))
            })
            .filter(|&(_, load)| load >= MIN_LOAD_FACTOR)
            .min_by(|a, b| bits_per_key(a).total_cmp(&bits_per_key(b)))
            .ok_or_else(|| {
                let min_rate = allowed_shapes.map(full_rate).fold(1.0, f64::min) * MIN_LOAD_FACTOR;
                Error::InvalidSetting(format!(
                    "false_positive_rate={rate:e} is below {min_rate:.1e}, the lowest that the \
                     permitted bucket shapes reach"
                ))
            })
    }
}

pub(crate) fn check_capacity(capacity: usize) -> Result<(), Error> {
    if capacity > MAX_CAPACITY {
        let cause = format!("capacity={capacity} exceeds the limit of {MAX_CAPACITY} keys");
        return Err(Error::InvalidSetting(cause));
    }
    Ok(())
}

pub(crate) fn check_rate(rate: f64) -> Result<(), Error> {
    if !(rate > 0.0 && rate < 1.0) {
        let cause = format!("false_positive_rate={rate}, expected a value above 0 and below 1");
        return Err(Error::InvalidSetting(cause));
    }
    Ok(())
}

/// The false-positive rate at a load factor of 1. A probe compares two buckets of fingerprints.
/// Zero marks an empty slot and is stored as one, which raises the collision probability as much as
/// removing two values would.
pub(super) fn compute_full_load_rate(bits: u32, slots: usize) -> f64 {
    (2 * slots) as f64 / ((1u64 << bits) - 2) as f64
}

/// The load factor of a large table at capacity. Evictions rise steeply with it, so each shape goes
/// only as high as its documented bits per key require.
fn get_max_load_factor(shape: Shape) -> f64 {
    match (shape.bits(), shape.slots()) {
        (12, 4) => 0.952,
        (_, 4) => 0.945,
        _ => 0.98,
    }
}

fn compute_segment_buckets(capacity: usize, segment_count: usize, shape: Shape, load: f64) -> u64 {
    let keys_per_segment = capacity as f64 / segment_count as f64;
    // Insertion fails near these load factors. The threshold of a small table varies randomly, and
    // one segment among several can also receive more than its share of the keys.
    let threshold = if shape.slots() == 4 { 0.975 } else { 0.995 };
    let deviations = if segment_count == 1 { 2.0 } else { 4.5 };
    let slots_with_margin =
        (keys_per_segment + deviations * keys_per_segment.sqrt() + 4.0) / threshold;
    (slots_with_margin.max(keys_per_segment / load) / shape.slots() as f64).ceil() as u64
}
