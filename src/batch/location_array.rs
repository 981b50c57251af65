//! The buckets and fingerprints of several keys, laid out for vector loads and stores.

use super::locate::BucketLocation;
use crate::{
    geometry::BucketShape,
    kernel::{Kernel, MAX_LANES},
};

/// The number of keys in one step of an update. It is the same on every back end, so that all of
/// them evict entries in the same order and produce the same bytes.
pub(super) const GROUP_LEN: usize = MAX_LANES;

/// The locations of `N` keys, as a struct of arrays.
#[derive(Clone, Copy)]
#[repr(align(64))]
pub(super) struct LocationArray<const N: usize = GROUP_LEN>(pub BucketLocation<[u32; N]>);

impl<const N: usize> LocationArray<N> {
    pub const ZERO: Self = Self(BucketLocation {
        segment: [0; N],
        first: [0; N],
        second: [0; N],
        fingerprint: [0; N],
    });

    #[inline(always)]
    pub fn get(&self, key_index: usize) -> BucketLocation {
        let BucketLocation { segment, first, second, fingerprint } = &self.0;
        BucketLocation {
            segment: segment[key_index],
            first: first[key_index],
            second: second[key_index],
            fingerprint: fingerprint[key_index],
        }
    }

    /// Panics unless `S::LOAD_BYTES` at both buckets of the first `len` locations are inside
    /// `table`. It checks whole registers of locations, which is cheaper than a check at each
    /// access.
    #[inline(always)]
    pub fn assert_in_bounds<K: Kernel, S: BucketShape>(&self, k: K, len: usize, table: &[u8]) {
        let last_start = table.len().checked_sub(S::LOAD_BYTES).expect("a table has a bucket");
        let max_index = k.splat32(u32::try_from(last_start / S::BYTES).unwrap_or(u32::MAX));
        let mut highest_index = max_index;
        for key_index in (0..len.div_ceil(K::LANES)).map(|register| register * K::LANES) {
            let BucketLocation { first, second, .. } = self.load_lanes(k, key_index);
            highest_index = k.max32(highest_index, k.max32(first, second));
        }
        assert!(
            k.mask_nonzero_lanes([k.xor(highest_index, max_index); 2]) == 0,
            "a bucket index is outside the table"
        );
    }

    #[inline(always)]
    pub fn load_lanes<K: Kernel>(&self, k: K, key_index: usize) -> BucketLocation<K::Register> {
        BucketLocation {
            segment: k.load32(&self.0.segment[key_index..]),
            first: k.load32(&self.0.first[key_index..]),
            second: k.load32(&self.0.second[key_index..]),
            fingerprint: k.load32(&self.0.fingerprint[key_index..]),
        }
    }

    #[inline(always)]
    pub fn store_lanes<K: Kernel>(
        &mut self,
        k: K,
        key_index: usize,
        location: BucketLocation<K::Register>,
    ) {
        k.store32(location.segment, &mut self.0.segment[key_index..]);
        k.store32(location.first, &mut self.0.first[key_index..]);
        k.store32(location.second, &mut self.0.second[key_index..]);
        k.store32(location.fingerprint, &mut self.0.fingerprint[key_index..]);
    }
}

#[cfg(test)]
mod tests {
    use std::panic::catch_unwind;

    use super::*;
    use crate::{Backend, geometry::ConstShape, kernel::with_kernel};

    #[test]
    fn out_of_bounds_index_panics_in_every_lane() {
        // Ten buckets of 6 bytes. An 8-byte load of the last is out of bounds.
        let table = [0; 60];
        for backend in Backend::available() {
            let is_in_bounds = |locations: LocationArray| {
                catch_unwind(|| {
                    with_kernel!(backend, k => {
                        locations.assert_in_bounds::<_, ConstShape<12, 4>>(k, GROUP_LEN, &table)
                    });
                })
                .is_ok()
            };
            for key_index in 0..GROUP_LEN {
                for index in [8, 9, u32::MAX] {
                    let (mut in_first, mut in_second) = (LocationArray::ZERO, LocationArray::ZERO);
                    (in_first.0.first[key_index], in_second.0.second[key_index]) = (index, index);
                    assert_eq!([in_first, in_second].map(is_in_bounds), [index == 8; 2]);
                }
            }
        }
    }
}
