//! A global allocator that gives the peers huge pages from the same size as this crate's tables.
#![allow(unsafe_code)]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    ptr,
};

const HUGE_PAGE_SIZE: usize = 2 << 20;

#[global_allocator]
static ALLOCATOR: HugePageAllocator = HugePageAllocator;

struct HugePageAllocator;

fn is_mapped(layout: Layout) -> bool {
    layout.size() >= HUGE_PAGE_SIZE && layout.align() <= HUGE_PAGE_SIZE
}

/// Maps zeroed, whole huge pages for at least `size` bytes, or returns null.
fn map_huge_pages(size: usize) -> *mut u8 {
    let len = size.next_multiple_of(HUGE_PAGE_SIZE);
    let (protection, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANONYMOUS);
    // SAFETY: the mapping is new, and every range below is inside it.
    unsafe {
        let mapping = libc::mmap(ptr::null_mut(), len + HUGE_PAGE_SIZE, protection, flags, -1, 0);
        if mapping == libc::MAP_FAILED {
            return ptr::null_mut();
        }
        let padding = mapping.addr().wrapping_neg() % HUGE_PAGE_SIZE;
        let start = mapping.byte_add(padding);
        if padding > 0 {
            libc::munmap(mapping, padding);
        }
        libc::munmap(start.byte_add(len), HUGE_PAGE_SIZE - padding);
        libc::madvise(start, len, libc::MADV_HUGEPAGE);
        start.cast()
    }
}

// SAFETY: the layout alone selects `mmap` or `System`, so the same one allocates and frees a block.
unsafe impl GlobalAlloc for HugePageAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        if is_mapped(layout) {
            return map_huge_pages(layout.size());
        }
        // SAFETY: the caller's guarantees are those that `System` needs.
        unsafe { System.alloc(layout) }
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        if is_mapped(layout) {
            return map_huge_pages(layout.size());
        }
        // SAFETY: the caller's guarantees are those that `System` needs.
        unsafe { System.alloc_zeroed(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: `block` came from this allocator, with this layout.
        unsafe {
            if is_mapped(layout) {
                libc::munmap(block.cast(), layout.size().next_multiple_of(HUGE_PAGE_SIZE));
            } else {
                System.dealloc(block, layout);
            }
        }
    }
}
