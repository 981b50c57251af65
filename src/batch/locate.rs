//! Maps digests to buckets and fingerprints. Every step here is part of the file format.
//!
//! The same code runs in vector lanes for a batch, and on the scalar kernel for one key.

use std::hint::cold_path;

use crate::{
    geometry::{BucketShape, Geometry, with_shape},
    kernel::{Kernel, Scalar},
    table::{Bucket, Signature},
};

/// One multiplier for each round of the hash. Each is even, which makes its round a bijection.
const HASH_MULTIPLIERS: [u32; 4] = [0x9E37_79B6, 0x85EB_CA6A, 0xC2B2_AE36, 0xD35A_2D96];
/// Spreads the values of a short fingerprint over the 16 bits that select the second bucket.
const OFFSET_MULTIPLIER: u32 = 0x9E3B;

/// A key's segment, buckets and fingerprint. `T` is `u32` for one key, and a register or an array
/// for several.
#[derive(Clone, Copy)]
pub(crate) struct BucketLocation<T = u32> {
    pub segment: T,
    /// The indexes of the two buckets, from the start of the table. They may be equal.
    pub first: T,
    pub second: T,
    /// Never zero.
    pub fingerprint: T,
}

/// Mixes 64-bit lanes with 32-bit multiplies, which every vector instruction set has.
#[inline(always)]
fn hash_lanes<K: Kernel>(k: K, digests: K::Register, salt: u64) -> K::Register {
    let mut state = k.xor(digests, k.splat64(salt));
    for (round, multiplier) in HASH_MULTIPLIERS.into_iter().enumerate() {
        if round > 0 {
            state = k.swap_halves(state);
        }
        state = k.xor(state, k.mul_halves(state, k.splat64(multiplier.into())));
    }
    state
}

/// The alternate position of `fingerprint` in its segment: `(offset - position) mod buckets`.
///
/// Like the textbook XOR this is its own inverse, but it works for any number of buckets.
#[inline(always)]
fn compute_alternate_position<K: Kernel, S: BucketShape>(
    k: K,
    geometry: &Geometry,
    position: K::Register,
    fingerprint: K::Register,
) -> K::Register {
    let offset_hash = if S::BITS >= 16 {
        k.shr32(fingerprint, S::BITS - 16)
    } else {
        // Evenly spaced offsets would split the segment into disconnected components, which fill
        // independently.
        let product = k.and(k.mul32(fingerprint, k.splat32(OFFSET_MULTIPLIER)), k.splat32(0xFFFF));
        k.xor(product, k.shr32(product, 7))
    };
    let buckets = k.splat32(geometry.segment_buckets());
    let difference = k.sub32(k.mul_high16(offset_hash, buckets), position);
    // A negative difference wraps to a large value, and adding the modulus wraps it back.
    k.min32(difference, k.add32(difference, buckets))
}

/// The bits of the segment index that a grown table takes from `upper`, the upper half of the hash,
/// whose top bits are the fingerprint.
#[inline(always)]
fn extract_fingerprint_segment<K: Kernel, S: BucketShape>(
    k: K,
    geometry: &Geometry,
    upper: K::Register,
    fingerprint: K::Register,
) -> K::Register {
    // A fingerprint of 0 is stored as 1, and later doublings read only the stored value.
    let stored_bits = k.or(upper, k.shl32(fingerprint, 32 - S::BITS));
    k.and(
        k.shr32(stored_bits, geometry.fingerprint_segment_shift()),
        k.splat32(geometry.fingerprint_segment_mask()),
    )
}

/// Hashes the first `K::LANES` of `digests`.
#[inline(always)]
pub(super) fn hash_digests<K: Kernel>(k: K, salt: u64, digests: &[u64]) -> [K::Register; 2] {
    let [a, b] = k.load64(digests);
    [hash_lanes(k, a, salt), hash_lanes(k, b, salt)]
}

/// Locates one key in each lane. Both buckets are inside a table of `geometry`, for any `hashes`.
#[inline(always)]
pub(super) fn locate_keys<K: Kernel, S: BucketShape>(
    k: K,
    geometry: &Geometry,
    hashes: [K::Register; 2],
) -> BucketLocation<K::Register> {
    let upper = k.extract_high_halves(hashes);
    let fingerprint = k.max32(k.shr32(upper, 32 - S::BITS), k.splat32(1));

    let buckets = k.splat64(geometry.segment_buckets().into());
    let first =
        k.extract_high_halves([k.mul_halves(hashes[0], buckets), k.mul_halves(hashes[1], buckets)]);
    let second = compute_alternate_position::<K, S>(k, geometry, first, fingerprint);

    // `upper` has unused bits below a short fingerprint, and none below a 32-bit one. A grown table
    // started with 32 bits, and its keys must keep their hash segment bits when it narrows to 16.
    let hash_segment_mask = k.splat32(geometry.hash_segment_mask());
    let grown_segment = k.or(
        k.and(k.xor(upper, k.extract_low_halves(hashes)), hash_segment_mask),
        extract_fingerprint_segment::<K, S>(k, geometry, upper, fingerprint),
    );
    let segment = match S::BITS {
        32 => grown_segment,
        16 if geometry.has_grown() => {
            cold_path();
            grown_segment
        }
        _ => k.and(upper, hash_segment_mask),
    };
    let start = k.mul32(segment, k.splat32(geometry.stride()));
    BucketLocation {
        segment,
        first: k.add32(start, first),
        second: k.add32(start, second),
        fingerprint,
    }
}

/// The segment index of `digest`.
pub(crate) fn compute_segment_index(geometry: &Geometry, digest: u64) -> usize {
    with_shape!(geometry.shape(), S => {
        BucketLocation::from_digest::<S>(geometry, digest).segment as usize
    })
}

impl<R: Copy> BucketLocation<R> {
    /// The location of a fingerprint evicted from `source_bucket`. Its alternate bucket is `first`.
    #[inline(always)]
    pub(super) fn from_evicted_lanes<K: Kernel<Register = R>, S: BucketShape>(
        k: K,
        geometry: &Geometry,
        segment: R,
        source_bucket: R,
        fingerprint: R,
    ) -> Self {
        let start = k.mul32(segment, k.splat32(geometry.stride()));
        let alternate = compute_alternate_position::<K, S>(
            k,
            geometry,
            k.sub32(source_bucket, start),
            fingerprint,
        );
        Self { segment, first: k.add32(start, alternate), second: source_bucket, fingerprint }
    }

    #[inline(always)]
    fn map_fields<T>(self, convert: impl Fn(R) -> T) -> BucketLocation<T> {
        BucketLocation {
            segment: convert(self.segment),
            first: convert(self.first),
            second: convert(self.second),
            fingerprint: convert(self.fingerprint),
        }
    }
}

impl BucketLocation {
    #[inline(always)]
    pub(super) fn from_digest<S: BucketShape>(geometry: &Geometry, digest: u64) -> Self {
        let hashes = hash_digests(Scalar, geometry.salt(), &[digest]);
        locate_keys::<Scalar, S>(Scalar, geometry, hashes).map_fields(|lane| lane as u32)
    }

    /// This location in registers of the scalar kernel.
    #[inline(always)]
    pub(super) fn into_lanes(self) -> BucketLocation<u64> {
        self.map_fields(u64::from)
    }

    /// [`from_evicted_lanes`](Self::from_evicted_lanes), for one entry.
    #[inline(always)]
    pub(super) fn from_evicted<S: BucketShape>(
        geometry: &Geometry,
        segment: u32,
        source_bucket: u32,
        fingerprint: u32,
    ) -> Self {
        BucketLocation::from_evicted_lanes::<_, S>(
            Scalar,
            geometry,
            segment.into(),
            source_bucket.into(),
            fingerprint.into(),
        )
        .map_fields(|lane| lane as u32)
    }

    #[inline(always)]
    pub(super) fn from_signature<S: BucketShape>(
        geometry: &Geometry,
        segment: u32,
        entry: Signature,
    ) -> Self {
        let bucket = segment * geometry.stride() + entry.position();
        Self::from_evicted::<S>(geometry, segment, bucket, entry.fingerprint())
    }

    /// The location of `entry`, which had `source_bits` fingerprint bits, in a table of shape `S`
    /// that has doubled zero or more times since.
    #[inline(always)]
    pub(super) fn from_source_entry<S: BucketShape>(
        geometry: &Geometry,
        segment: u32,
        entry: Signature,
        source_bits: u32,
    ) -> Self {
        let upper = entry.fingerprint() << (32 - source_bits);
        let fingerprint = (upper >> (32 - S::BITS)).max(1);
        let segment_high_bits =
            extract_fingerprint_segment::<_, S>(Scalar, geometry, upper.into(), fingerprint.into());
        let entry = Signature::new(entry.position(), fingerprint);
        Self::from_signature::<S>(geometry, segment | segment_high_bits as u32, entry)
    }

    #[inline(always)]
    pub(super) fn to_signature(self, geometry: &Geometry) -> Signature {
        let position = self.first.min(self.second) - self.segment * geometry.stride();
        Signature::new(position, self.fingerprint)
    }

    #[inline(always)]
    pub(super) fn read_buckets<S: BucketShape>(self, table: &[u8]) -> [Bucket<S>; 2] {
        [Bucket::read(table, self.first), Bucket::read(table, self.second)]
    }

    /// The index and contents of the first bucket if `use_first`, else the second, without a
    /// branch.
    #[inline(always)]
    pub(super) fn select_bucket<S: BucketShape>(
        self,
        use_first: bool,
        pair: [Bucket<S>; 2],
    ) -> (u32, Bucket<S>) {
        let index = std::hint::select_unpredictable(use_first, self.first, self.second);
        (index, Bucket::select(use_first, pair[0], pair[1]))
    }

    #[inline(always)]
    pub(super) fn select_least_loaded<S: BucketShape>(
        self,
        pair: [Bucket<S>; 2],
    ) -> (u32, Bucket<S>) {
        self.select_bucket(pair[0].bits() <= pair[1].bits(), pair)
    }
}
