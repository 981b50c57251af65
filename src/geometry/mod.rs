//! The dimensions of a table, which determine the buckets of each key.
//!
//! A table is a power-of-two number of equal segments of any size. Both buckets of a key are in one
//! segment, so segments can be built, locked and split independently.

mod growth;
mod shape;
mod sizing;

use std::ops::RangeInclusive;

pub(crate) use self::{
    growth::GrowthPolicy,
    shape::{BucketShape, ConstShape, Shape, with_shape},
    sizing::{SizingRequest, check_capacity, check_rate},
};
pub use sizing::MAX_CAPACITY;

use crate::{Error, key::split_mix};

/// A position in a segment has 16 bits, so that scaling one fits a 32-bit lane.
const MAX_SEGMENT_BUCKETS: u32 = u16::MAX as u32;
/// Smaller segments would fill too unevenly. A table of one segment may be any size.
const MIN_SEGMENT_BUCKETS: u32 = 1024;

/// The numbers that a saved filter records about its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Dimensions {
    pub shape: Shape,
    pub seed: u64,
    pub segment_buckets: u32,
    /// The number of low bits of the segment index, which come from the hash alone.
    pub hash_segment_bits: u32,
    /// The number of high bits of the segment index, which are copied from the fingerprint. Each
    /// doubling of a growing filter adds one.
    pub fingerprint_segment_bits: u32,
    /// The lowest such bit, in a fingerprint aligned to the top of 32 bits.
    pub first_fingerprint_bit: u32,
}

/// Checked [`Dimensions`], with what the engine derives from them.
///
/// The fields are private because unchecked loads rely on them: any segment index within the two
/// masks, times `stride`, plus a position below `segment_buckets`, is a bucket of the table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Geometry {
    dimensions: Dimensions,
    salt: u64,
    stride: u32,
    hash_segment_mask: u32,
    fingerprint_segment_mask: u32,
}

impl Geometry {
    pub fn new(dimensions: Dimensions) -> Result<Self, Error> {
        let Dimensions {
            shape, segment_buckets, hash_segment_bits, fingerprint_segment_bits, ..
        } = dimensions;
        let first_bit = dimensions.first_fingerprint_bit;
        check_range("hash_segment_bits", hash_segment_bits, 0..=16)?;
        let max_bits = if shape.bits() >= 16 { 24 - hash_segment_bits } else { 0 };
        check_range("fingerprint_segment_bits", fingerprint_segment_bits, 0..=max_bits)?;
        check_range(
            "first_fingerprint_bit",
            first_bit,
            hash_segment_bits..=24 - fingerprint_segment_bits,
        )?;
        let min_buckets =
            if hash_segment_bits | fingerprint_segment_bits == 0 { 1 } else { MIN_SEGMENT_BUCKETS };
        check_range("segment_buckets", segment_buckets, min_buckets..=MAX_SEGMENT_BUCKETS)?;

        // 12-bit buckets are read with loads wider than they are. A padding bucket after each
        // segment keeps those loads inside it.
        let stride = segment_buckets + u32::from(shape.bits() == 12);
        let buckets = u64::from(stride) << (hash_segment_bits + fingerprint_segment_bits);
        let bytes = buckets * shape.bucket_bytes() as u64;
        if buckets > u32::MAX.into() || isize::try_from(bytes * 2).is_err() {
            let cause = format!(
                "invalid table geometry: bucket_count={buckets}, table_bytes={bytes}, expected at \
                 most {} buckets and {} bytes on a {}-bit target",
                u32::MAX,
                isize::MAX / 2,
                usize::BITS
            );
            return Err(Error::InvalidSetting(cause));
        }
        Ok(Self {
            dimensions,
            salt: split_mix(dimensions.seed),
            stride,
            hash_segment_mask: (1 << hash_segment_bits) - 1,
            fingerprint_segment_mask: ((1 << fingerprint_segment_bits) - 1) << hash_segment_bits,
        })
    }

    /// The geometry of each of `partition_count` equal ranges of segments, as a separate table.
    ///
    /// A key has the same buckets there, indexed from the start of its partition.
    pub fn get_partition(&self, partition_count: usize) -> Self {
        assert!(partition_count.is_power_of_two() && partition_count <= self.segment_count());
        let mask = (self.segment_count() / partition_count - 1) as u32;
        Self {
            hash_segment_mask: self.hash_segment_mask & mask,
            fingerprint_segment_mask: self.fingerprint_segment_mask & mask,
            ..*self
        }
    }

    /// The first segment as a [partition](Self::get_partition), with constant masks that let the
    /// compiler remove the arithmetic on segment indexes.
    #[inline(always)]
    pub fn get_first_segment(&self) -> Self {
        Self { hash_segment_mask: 0, fingerprint_segment_mask: 0, ..*self }
    }

    #[inline]
    pub fn dimensions(&self) -> &Dimensions {
        &self.dimensions
    }

    #[inline]
    pub fn shape(&self) -> Shape {
        self.dimensions.shape
    }

    /// The seed, mixed over all 64 bits.
    #[inline]
    pub fn salt(&self) -> u64 {
        self.salt
    }

    #[inline]
    pub fn segment_buckets(&self) -> u32 {
        self.dimensions.segment_buckets
    }

    /// The distance in buckets from one segment to the next.
    #[inline]
    pub fn stride(&self) -> u32 {
        self.stride
    }

    #[inline]
    pub fn hash_segment_mask(&self) -> u32 {
        self.hash_segment_mask
    }

    #[inline]
    pub fn fingerprint_segment_mask(&self) -> u32 {
        self.fingerprint_segment_mask
    }

    /// Whether the whole table has doubled, even if this is the geometry of a partition.
    #[inline]
    pub fn has_grown(&self) -> bool {
        self.dimensions.fingerprint_segment_bits != 0
    }

    /// The right shift that aligns a top-aligned fingerprint with `fingerprint_segment_mask`.
    #[inline]
    pub fn fingerprint_segment_shift(&self) -> u32 {
        self.dimensions.first_fingerprint_bit - self.dimensions.hash_segment_bits
    }

    #[inline]
    pub fn segment_count(&self) -> usize {
        (self.hash_segment_mask | self.fingerprint_segment_mask) as usize + 1
    }

    #[inline]
    pub fn segment_bytes(&self) -> usize {
        self.stride as usize * self.shape().bucket_bytes()
    }

    #[inline]
    pub fn table_bytes(&self) -> usize {
        self.segment_count() * self.segment_bytes()
    }

    /// Whether two growing tables have doubled from the same initial geometry.
    pub fn has_same_origin(&self, other: &Self) -> bool {
        let get_origin =
            |d: &Dimensions| (d.segment_buckets, d.hash_segment_bits, d.first_fingerprint_bit);
        get_origin(&self.dimensions) == get_origin(&other.dimensions)
    }

    /// The bytes of the whole table, even if this is the geometry of a partition.
    #[inline]
    pub fn whole_table_bytes(&self) -> usize {
        self.segment_bytes()
            << (self.dimensions.hash_segment_bits + self.dimensions.fingerprint_segment_bits)
    }

    /// Whether `buckets`, read with shape `S`, are a table of this geometry.
    #[inline]
    pub fn matches_buckets<S: BucketShape>(&self, buckets: &[u8]) -> bool {
        let shape = self.shape();
        (shape.bits(), shape.slots()) == (S::BITS, S::SLOTS as usize)
            && buckets.len() == self.table_bytes()
    }

    pub fn slot_count(&self) -> usize {
        self.segment_count() * self.segment_buckets() as usize * self.shape().slots()
    }

    /// The probability that an absent key matches one of `entry_count` distinct entries.
    pub fn false_positive_rate(&self, entry_count: usize) -> f64 {
        let Dimensions { shape, fingerprint_segment_bits, first_fingerprint_bit, .. } =
            self.dimensions;
        // Fingerprint bits that are copied to the segment index do not distinguish keys further.
        let lowest_stored = first_fingerprint_bit.max(32 - shape.bits());
        let redundant_bits =
            (first_fingerprint_bit + fingerprint_segment_bits).saturating_sub(lowest_stored);
        let load = entry_count as f64 / self.slot_count() as f64;
        load * sizing::compute_full_load_rate(shape.bits() - redundant_bits, shape.slots())
    }
}

fn check_range(name: &str, value: u32, expected: RangeInclusive<u32>) -> Result<(), Error> {
    expected.contains(&value).ok_or_else(|| {
        Error::InvalidSetting(format!(
            "invalid table geometry: {name}={value}, expected {expected:?}"
        ))
    })
}
