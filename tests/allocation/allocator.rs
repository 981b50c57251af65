//! A global allocator that counts or fails the allocations of the current thread.
#![allow(unsafe_code)]

use std::{
    alloc::{GlobalAlloc, Layout, System},
    cell::Cell,
    thread,
};

#[cfg(unix)]
use crate::guard_pages;

thread_local! {
    static REQUESTED_BYTES: Cell<usize> = const { Cell::new(0) };
    static REMAINING_COUNT: Cell<usize> = const { Cell::new(usize::MAX) };
    static MAX_ALLOCATION_BYTES: Cell<usize> = const { Cell::new(usize::MAX) };
}

struct InstrumentedAllocator;

// SAFETY: every allocation fails with a null pointer, is mapped with its alignment, or is passed
// unchanged to `System`.
unsafe impl GlobalAlloc for InstrumentedAllocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        REQUESTED_BYTES.set(REQUESTED_BYTES.get() + layout.size());
        let remaining_count = REMAINING_COUNT.replace(REMAINING_COUNT.get().saturating_sub(1));
        // A failed assertion needs memory for its message.
        if (layout.size() > MAX_ALLOCATION_BYTES.get() || remaining_count == 0)
            && !thread::panicking()
        {
            return std::ptr::null_mut();
        }
        #[cfg(unix)]
        if layout.align() == guard_pages::TABLE_ALIGNMENT {
            return guard_pages::allocate_guarded(layout.size());
        }
        // SAFETY: `System.alloc` has the same preconditions as this function.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        #[cfg(unix)]
        if layout.align() == guard_pages::TABLE_ALIGNMENT {
            // SAFETY: `alloc` got a block of this alignment and size from `guard_pages`.
            return unsafe { guard_pages::deallocate_guarded(block, layout.size()) };
        }
        // SAFETY: `alloc` got the block from the system.
        unsafe { System.dealloc(block, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: InstrumentedAllocator = InstrumentedAllocator;

pub fn measure_allocated_bytes(body: impl FnOnce()) -> usize {
    let before = REQUESTED_BYTES.get();
    body();
    REQUESTED_BYTES.get() - before
}

pub fn with_allocation_size_limit<R>(bytes: usize, body: impl FnOnce() -> R) -> R {
    MAX_ALLOCATION_BYTES.set(bytes);
    let result = body();
    MAX_ALLOCATION_BYTES.set(usize::MAX);
    result
}

/// Runs `body`, and fails every allocation after its first `count`.
pub fn fail_allocations_after<R>(count: usize, body: impl FnOnce() -> R) -> R {
    REMAINING_COUNT.set(count);
    let result = body();
    REMAINING_COUNT.set(usize::MAX);
    result
}
