//! One bucket, as an integer.
//!
//! Fingerprints are packed from the low end, newest first, and zero marks an empty slot. So the
//! less loaded of two buckets is the smaller integer, and an insert is a shift.
#![allow(unsafe_code)]

use std::marker::PhantomData;

use crate::geometry::BucketShape;

/// Every shape fits 128 bits. For the smaller ones the compiler drops the upper half.
#[derive(Clone, Copy)]
pub(crate) struct Bucket<S>(u128, PhantomData<S>);

impl<S: BucketShape> Bucket<S> {
    const SLOT_MASK: u128 = (1 << S::BITS) - 1;
    const MASK: u128 = S::LOW_BITS * Self::SLOT_MASK;
    const HIGH_BITS: u128 = S::LOW_BITS << (S::BITS - 1);

    #[inline(always)]
    fn new(bits: u128) -> Self {
        Self(bits & Self::MASK, PhantomData)
    }

    #[inline(always)]
    pub fn read(table: &[u8], index: u32) -> Self {
        let index = index as usize;
        // Indexing whole buckets takes a third of the instructions that a range of bytes does.
        Self::new(match S::BYTES {
            4 => u32::from_le_bytes(table.as_chunks().0[index]).into(),
            8 => u64::from_le_bytes(table.as_chunks().0[index]).into(),
            16 => u128::from_le_bytes(table.as_chunks().0[index]),
            _ => {
                let (mut bytes, width) = ([0; 16], S::LOAD_BYTES);
                bytes[..width].copy_from_slice(&table[index * S::BYTES..index * S::BYTES + width]);
                u128::from_le_bytes(bytes)
            }
        })
    }

    #[inline(always)]
    pub fn write(self, table: &mut [u8], index: u32) {
        let index = index as usize;
        let target: &mut [u8] = match S::BYTES {
            4 => &mut table.as_chunks_mut::<4>().0[index],
            8 => &mut table.as_chunks_mut::<8>().0[index],
            _ => &mut table[index * S::BYTES..(index + 1) * S::BYTES],
        };
        target.copy_from_slice(&self.0.to_le_bytes()[..S::BYTES]);
    }

    /// # Safety
    /// `S::LOAD_BYTES` at bucket `index` are inside `table`.
    #[inline(always)]
    pub unsafe fn read_unchecked(table: &[u8], index: u32) -> Self {
        let start = index as usize * S::BYTES;
        // SAFETY: the caller guarantees this range.
        Self::read(unsafe { table.get_unchecked(start..start + S::LOAD_BYTES) }, 0)
    }

    /// # Safety
    /// Bucket `index` is inside `table`.
    #[inline(always)]
    pub unsafe fn write_unchecked(self, table: &mut [u8], index: u32) {
        let start = index as usize * S::BYTES;
        // SAFETY: the caller guarantees this range.
        self.write(unsafe { table.get_unchecked_mut(start..start + S::BYTES) }, 0);
    }

    #[inline(always)]
    pub fn bits(self) -> u128 {
        self.0
    }

    /// `first` if `use_first`, else `second`, without a branch.
    #[inline(always)]
    pub fn select(use_first: bool, first: Self, second: Self) -> Self {
        Self::new(std::hint::select_unpredictable(use_first, first.0, second.0))
    }

    /// Nonzero if a slot holds `fingerprint`. Its lowest set bit is the top bit of the first such
    /// slot; a borrow can set higher ones wrongly.
    #[inline(always)]
    pub fn match_slots(self, fingerprint: u32) -> u128 {
        let difference = self.0 ^ (S::LOW_BITS * u128::from(fingerprint)) & Self::MASK;
        difference.wrapping_sub(S::LOW_BITS) & !difference & Self::HIGH_BITS
    }

    #[inline(always)]
    pub fn is_full(self) -> bool {
        self.get_slot(S::SLOTS - 1) != 0
    }

    /// Adds `fingerprint`. Also returns the oldest fingerprint if that is evicted, or else zero.
    #[inline(always)]
    pub fn push(self, fingerprint: u32) -> (Self, u32) {
        let evicted = (self.0 >> (S::BITS * (S::SLOTS - 1))) as u32;
        (Self::new(self.0 << S::BITS | u128::from(fingerprint)), evicted)
    }

    /// Removes the slot that starts at `bit`, and shifts the higher slots down.
    #[inline(always)]
    pub fn remove_slot(self, bit: u32) -> Self {
        let lower_mask =
            if S::WORDS == 1 { ((1u64 << (bit % 64)) - 1).into() } else { (1 << bit) - 1 };
        let shifted = self.0 >> S::BITS;
        Self::new(shifted ^ (self.0 ^ shifted) & lower_mask)
    }

    /// The fingerprint in `slot`, or zero.
    #[inline(always)]
    pub fn get_slot(self, slot: u32) -> u32 {
        (self.0 >> (slot * S::BITS) & Self::SLOT_MASK) as u32
    }

    #[inline(always)]
    pub fn count_occupied(self) -> u32 {
        let below_top = Self::MASK & !Self::HIGH_BITS;
        ((((self.0 & below_top) + below_top) | self.0) & Self::HIGH_BITS).count_ones()
    }
}
