//! The sequence of tables that a growing filter passes through.
//!
//! It starts with 32-bit fingerprints, far more than its rate needs. Each doubling splits every
//! segment by one stored fingerprint bit, so it needs no keys. The false-positive rate doubles with
//! the keys, and growth ends before it would exceed the requested rate. Narrowing to 16-bit slots
//! can make two entries equal, and they then become one entry with the copies of both.

use super::{
    Dimensions, Geometry, MAX_SEGMENT_BUCKETS, MIN_SEGMENT_BUCKETS, Shape, check_capacity,
    check_rate, sizing::compute_full_load_rate,
};
use crate::Error;

/// The maximum load factor. It is lower than a fixed table's, because small segments fill unevenly.
const MAX_LOAD_FACTOR: f64 = 0.9;
/// 2^14 is the first power of two above the guaranteed growth of 10,000x.
const GUARANTEED_DOUBLINGS: u32 = 14;
/// From this rate up a fixed filter has 8-bit slots, and 32-bit ones would take over four times its
/// memory. Such a filter takes segment bits from fingerprint bit 9 up, and so can narrow to 16 bits
/// after growing 128x.
const NARROWING_RATE: f64 = 0.02;
const NARROWING_FIRST_BIT: u32 = 9;

/// The limits within which a filter grows.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct GrowthPolicy {
    pub rate: f64,
    pub max_bytes: usize,
}

impl GrowthPolicy {
    /// The geometry and capacity of the first table.
    pub fn compute_initial_table(
        &self,
        initial_capacity: usize,
        seed: u64,
    ) -> Result<(Geometry, usize), Error> {
        check_capacity(initial_capacity)?;
        check_rate(self.rate)?;
        let shape = Shape::WIDEST;
        let min_rate = MAX_LOAD_FACTOR
            * compute_full_load_rate(shape.bits() - GUARANTEED_DOUBLINGS, shape.slots());
        if self.rate < min_rate {
            return Err(Error::InvalidSetting(format!(
                "false_positive_rate={:e} is below {min_rate:.2e}, the lowest that a growing \
                 filter maintains over 10,000x growth",
                self.rate
            )));
        }

        let count_buckets = |key_count: usize| {
            (key_count as f64 / MAX_LOAD_FACTOR / shape.slots() as f64).ceil() as u64
        };
        let (mut capacity, mut initial_doublings) = (initial_capacity.max(1), 0);
        while count_buckets(capacity) < MIN_SEGMENT_BUCKETS.into() {
            capacity *= 2;
            initial_doublings += 1;
        }
        let segments =
            count_buckets(capacity).div_ceil(MAX_SEGMENT_BUCKETS.into()).next_power_of_two();
        let hash_segment_bits = segments.ilog2();
        let geometry = Geometry::new(Dimensions {
            shape,
            seed,
            segment_buckets: count_buckets(capacity).div_ceil(segments) as u32,
            hash_segment_bits,
            fingerprint_segment_bits: 0,
            // Counting all initial doublings as growth would stop a tiny filter too early.
            first_fingerprint_bit: if self.can_narrow(hash_segment_bits) {
                NARROWING_FIRST_BIT + initial_doublings.min(2)
            } else {
                hash_segment_bits
            },
        })?;
        Ok((geometry, capacity))
    }

    /// The geometry and capacity after a doubling, or `None` if that would exceed `rate` or the
    /// maximum table size.
    pub fn compute_doubled_table(
        &self,
        geometry: &Geometry,
        capacity: usize,
    ) -> Option<(Geometry, usize)> {
        let mut dimensions = *geometry.dimensions();
        // The next segment bit must be in the stored fingerprint. Only a crafted file violates
        // this.
        if dimensions.first_fingerprint_bit + dimensions.fingerprint_segment_bits
            < 32 - dimensions.shape.bits()
        {
            return None;
        }
        dimensions.fingerprint_segment_bits += 1;
        let is_low_half_consumed =
            dimensions.first_fingerprint_bit + dimensions.fingerprint_segment_bits >= 16;
        if is_low_half_consumed && self.can_narrow(dimensions.hash_segment_bits) {
            dimensions.shape = Shape::DEFAULT;
        }
        let (doubled, capacity) = (Geometry::new(dimensions).ok()?, capacity.checked_mul(2)?);
        (doubled.false_positive_rate(capacity) <= self.rate).then_some((doubled, capacity))
    }

    fn can_narrow(&self, hash_segment_bits: u32) -> bool {
        self.rate >= NARROWING_RATE && hash_segment_bits <= NARROWING_FIRST_BIT
    }
}
