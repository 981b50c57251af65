//! Tuning glibc's allocator for the Parquet and Arrow decoders.

#![allow(unsafe_code)]

/// Blocks below this size are allocated from the heap, and reused once they are freed.
const MMAP_THRESHOLD_BYTES: libc::c_int = 30 << 20;

/// The decoders allocate and free about a megabyte for each page. By default glibc returns such a
/// block to the kernel each time, which doubles the time of a scan. Call this before any thread
/// starts. See mallopt(3).
pub fn raise_malloc_thresholds() {
    // SAFETY: `mallopt` takes no pointers, and no other thread is allocating yet. It rejects a
    // value that is out of range, which leaves the default.
    unsafe {
        libc::mallopt(libc::M_MMAP_THRESHOLD, MMAP_THRESHOLD_BYTES);
        libc::mallopt(libc::M_TRIM_THRESHOLD, 2 * MMAP_THRESHOLD_BYTES);
    }
}
