//! Zeroed, cache-line-aligned storage, on huge pages where it is large enough.
#![allow(unsafe_code)]

use std::{
    alloc::{self, Layout},
    ops::{Deref, DerefMut},
    ptr::NonNull,
    slice,
};

#[cfg(feature = "mmap")]
use memmap2::MmapMut;

use crate::{Error, cache::CACHE_LINE};

pub(super) const HUGE_PAGE: usize = 2 << 20;

/// The bytes of a table that a filter owns.
#[derive(Debug)]
pub struct Memory {
    start: NonNull<u8>,
    len: usize,
    allocation: Allocation,
}

#[derive(Debug)]
enum Allocation {
    Heap(Layout),
    #[cfg(feature = "mmap")]
    Mapped {
        _unmaps_on_drop: MmapMut,
    },
}

// SAFETY: `Memory` owns its bytes alone, as a `Box<[u8]>` would.
unsafe impl Send for Memory {}
// SAFETY: as for `Send`; `&Memory` gives safe code read access only.
unsafe impl Sync for Memory {}

impl Memory {
    pub(crate) fn zeroed(len: usize) -> Result<Self, Error> {
        #[cfg(feature = "mmap")]
        if cfg!(any(unix, windows)) && len >= HUGE_PAGE {
            return Self::map(len).ok_or(Error::out_of_memory(len));
        }
        Self::allocate(len).ok_or(Error::out_of_memory(len))
    }

    fn allocate(len: usize) -> Option<Self> {
        let layout = Layout::from_size_align(len.max(1), CACHE_LINE).ok()?;
        // SAFETY: the layout's size is not zero.
        let start = NonNull::new(unsafe { alloc::alloc_zeroed(layout) })?;
        Some(Self { start, len, allocation: Allocation::Heap(layout) })
    }

    #[cfg(feature = "mmap")]
    fn map(len: usize) -> Option<Self> {
        let mapped_len = round_to_huge_pages(len);
        // Only aligned ranges get huge pages. The margin is never touched, so it takes no memory.
        let mut map = MmapMut::map_anon(mapped_len.checked_add(HUGE_PAGE)?).ok()?;
        let margin = map.as_ptr().addr().wrapping_neg() % HUGE_PAGE;
        // A kernel may refuse either piece of advice, and the table still works.
        #[cfg(target_os = "linux")]
        {
            let _ = map.advise_range(memmap2::Advice::HugePage, margin, mapped_len);
            // The small pages after the last huge one would each fault twice, to read and to write.
            let tail = mapped_len % HUGE_PAGE;
            let _ =
                map.advise_range(memmap2::Advice::PopulateWrite, margin + mapped_len - tail, tail);
        }
        let start = NonNull::from(&mut map[margin..margin + len]).cast();
        Some(Self { start, len, allocation: Allocation::Mapped { _unmaps_on_drop: map } })
    }

    /// The first byte, valid for reads and writes of the whole length while `self` lives.
    pub(super) fn start(&self) -> *mut u8 {
        self.start.as_ptr()
    }
}

/// Rounds `len` up to whole huge pages if that adds at most an eighth. A tail of small pages costs
/// a probe in L3 up to a fifth of its time, in TLB misses.
#[cfg(feature = "mmap")]
fn round_to_huge_pages(len: usize) -> usize {
    len.checked_next_multiple_of(HUGE_PAGE)
        .filter(|rounded| rounded - len <= len / 8)
        .unwrap_or(len)
}

/// Writes to each huge page of a table that is all zeros, before anything reads it.
///
/// A read would map a shared page of zeros, which the first write must then replace on every core.
pub(super) fn commit_zeros(table: &mut [u8]) {
    table.iter_mut().step_by(HUGE_PAGE).for_each(|byte| *byte = 0);
}

impl Deref for Memory {
    type Target = [u8];

    #[inline]
    fn deref(&self) -> &[u8] {
        // SAFETY: `start` points to `len` initialised bytes that live as long as `self`.
        unsafe { slice::from_raw_parts(self.start.as_ptr(), self.len) }
    }
}

impl DerefMut for Memory {
    #[inline]
    fn deref_mut(&mut self) -> &mut [u8] {
        // SAFETY: as in `deref`, and `&mut self` makes the borrow exclusive.
        unsafe { slice::from_raw_parts_mut(self.start.as_ptr(), self.len) }
    }
}

impl AsRef<[u8]> for Memory {
    #[inline]
    fn as_ref(&self) -> &[u8] {
        self
    }
}

impl Clone for Memory {
    /// Like every `Clone`, this has no way to report a failed allocation.
    fn clone(&self) -> Self {
        let mut copy = Self::zeroed(self.len)
            .unwrap_or_else(|_| alloc::handle_alloc_error(Layout::for_value(&**self)));
        copy.copy_from_slice(self);
        copy
    }
}

impl Drop for Memory {
    fn drop(&mut self) {
        match self.allocation {
            // SAFETY: `allocate` got `start` from the global allocator with this layout.
            Allocation::Heap(layout) => unsafe { alloc::dealloc(self.start.as_ptr(), layout) },
            #[cfg(feature = "mmap")]
            Allocation::Mapped { .. } => {}
        }
    }
}

#[cfg(all(test, feature = "mmap"))]
mod tests {
    use super::*;

    #[test]
    fn rounding_to_huge_pages_adds_at_most_an_eighth() {
        for len in [HUGE_PAGE, HUGE_PAGE + 1, HUGE_PAGE / 2 * 7, usize::MAX] {
            assert_eq!(round_to_huge_pages(len), len);
        }
        assert_eq!(round_to_huge_pages(HUGE_PAGE / 10 * 19), 2 * HUGE_PAGE);
        assert_eq!(round_to_huge_pages(8 * HUGE_PAGE + 1), 9 * HUGE_PAGE);
    }
}
