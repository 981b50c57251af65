//! Allocates each table just before a guard page, so that an out-of-bounds access faults.
#![allow(unsafe_code)]

use std::{cell::Cell, ptr};

use cuckoo_simd::{AnyFilter, Backend, Builder, Probe};

use crate::{
    common::{SHAPES, make_shaped_builder},
    reference::Reference,
};

/// Tables under 2 MiB come from the global allocator, with this alignment.
pub const TABLE_ALIGNMENT: usize = 64;
/// A multiple of every page size.
const GUARD_BYTES: usize = 1 << 16;

thread_local! {
    /// The size of this thread's latest guarded block.
    static LAST_BLOCK_BYTES: Cell<usize> = const { Cell::new(0) };
}

/// The offsets of a block and of its guard in their mapping.
fn compute_offsets(size: usize) -> (usize, usize) {
    let guard_offset = size.next_multiple_of(GUARD_BYTES);
    (guard_offset - size.next_multiple_of(TABLE_ALIGNMENT), guard_offset)
}

/// A block that ends at a guard page if `size` is a multiple of the alignment, or else just before.
pub fn allocate_guarded(size: usize) -> *mut u8 {
    let (block_offset, guard_offset) = compute_offsets(size);
    let (access, flags) = (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_PRIVATE | libc::MAP_ANON);
    LAST_BLOCK_BYTES.set(size);
    // SAFETY: the mapping is new, and both offsets are inside it.
    unsafe {
        let base = libc::mmap(ptr::null_mut(), guard_offset + GUARD_BYTES, access, flags, -1, 0);
        if base == libc::MAP_FAILED
            || libc::mprotect(base.byte_add(guard_offset), GUARD_BYTES, libc::PROT_NONE) != 0
        {
            return ptr::null_mut();
        }
        base.byte_add(block_offset).cast()
    }
}

/// # Safety
/// `block` came from [`allocate_guarded`] with this `size`, and is not used again.
pub unsafe fn deallocate_guarded(block: *mut u8, size: usize) {
    let (block_offset, guard_offset) = compute_offsets(size);
    // SAFETY: this is the whole of the mapping that `allocate_guarded` made.
    unsafe { libc::munmap(block.sub(block_offset).cast(), guard_offset + GUARD_BYTES) };
}

/// The first filter, from `min_capacity` up, whose table ends exactly at its guard page.
fn build_guarded(min_capacity: usize, build: impl Fn(usize) -> AnyFilter) -> (usize, AnyFilter) {
    let mut filters = (min_capacity..min_capacity + 2000).map(|capacity| {
        LAST_BLOCK_BYTES.set(0);
        (capacity, build(capacity))
    });
    let is_guarded = |_: &(usize, AnyFilter)| {
        let size = LAST_BLOCK_BYTES.get();
        size > 0 && size.is_multiple_of(TABLE_ALIGNMENT)
    };
    filters.find(is_guarded).expect("a table should be a guarded block of whole cache lines")
}

/// Keys of the table's last bucket, enough of them to evict from it.
fn find_last_bucket_keys(file: &[u8]) -> Vec<u64> {
    let reference = Reference::from_header(file);
    let last_segment = (1 << (file[17] + file[18])) - 1;
    let last_position = u64::from(u16::from_le_bytes([file[20], file[21]])) - 1;
    let is_in_last_bucket = |&key: &u64| {
        let (segment, [_, position], _) = reference.locate_entry(key);
        (segment, position) == (last_segment, last_position)
    };
    (1 << 40..).filter(is_in_last_bucket).take(41).collect()
}

/// Runs every batch operation on keys of the last bucket, on each back end.
fn check_last_bucket_access(min_capacity: usize, build: impl Fn(usize, Backend) -> AnyFilter) {
    let (capacity, filter) =
        build_guarded(min_capacity, |capacity| build(capacity, Backend::Scalar));
    let last_bucket_keys = find_last_bucket_keys(&filter.to_bytes());
    // 41 is odd, so the repetitions put each key in every lane of the steady-state loop.
    let probes = last_bucket_keys.repeat(16);
    let keys: Vec<u64> = (0..capacity.min(2000) as u64 - 41).chain(last_bucket_keys).collect();
    for backend in Backend::available() {
        let mut filter = build(capacity, backend);
        assert_eq!(filter.count_column(&probes), 0);
        let filter = filter.as_update().unwrap();
        filter.insert_column(&keys).unwrap();
        assert_eq!(filter.count_column(&probes), probes.len());
        filter.remove_column(&keys).unwrap();
        assert_eq!(filter.count_column(&probes), 0);
    }
}

#[test]
fn no_batch_reads_or_writes_past_the_table() {
    // A table of one segment, and a table of several.
    for min_capacity in [200, 130_000] {
        for shape in SHAPES {
            check_last_bucket_access(min_capacity, |capacity, backend| {
                AnyFilter::Fixed(
                    make_shaped_builder(capacity, shape).backend(backend).build().unwrap(),
                )
            });
        }
    }
}

#[test]
fn no_batch_reads_or_writes_past_a_table_that_has_doubled() {
    check_last_bucket_access(4000, |capacity, backend| {
        let mut filter = Builder::new(capacity).backend(backend).build_growing().unwrap();
        filter.insert_batch(&(0..capacity as u64 + 100).collect::<Vec<_>>()).unwrap();
        assert_eq!(filter.capacity(), 2 * capacity);
        filter.clear();
        AnyFilter::Growing(filter)
    });
}
