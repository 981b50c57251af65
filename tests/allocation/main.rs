//! Tests that count or fail allocations, and so need their own binary.

mod allocator;
#[path = "../suite/common.rs"]
#[allow(dead_code, reason = "the suite uses the rest")]
mod common;
mod failures;
#[cfg(unix)]
mod guard_pages;
#[path = "../suite/reference.rs"]
#[allow(dead_code, reason = "the suite uses the rest")]
mod reference;

use cuckoo_simd::{Bitmap, ConcurrentFilter, CuckooFilter, Error, FrozenFilter, GrowingFilter};

use crate::allocator::{measure_allocated_bytes, with_allocation_size_limit};

#[test]
fn probe_into_reused_buffers_does_not_allocate() {
    let keys: Vec<i32> = (0..100_000).collect();
    let strings: Vec<String> = keys.iter().map(i32::to_string).collect();
    let mut filter = CuckooFilter::with_capacity(keys.len()).unwrap();
    filter.insert_batch(&keys).unwrap();
    let shared = ConcurrentFilter::from(filter.clone());
    let (mut hits, mut rows) = (Bitmap::new(), Vec::new());
    let mut probe = || {
        filter.contains_batch_into(&strings, &mut hits);
        filter.select_batch_into(&keys, &mut rows).unwrap();
        shared.contains_batch_into(&keys, &mut hits);
        assert_eq!(filter.count_batch(&keys), keys.len());
    };
    assert!(measure_allocated_bytes(&mut probe) > 0);
    assert_eq!(measure_allocated_bytes(&mut probe), 0);
}

#[test]
fn failed_allocation_returns_error_and_loses_no_key() {
    let result = with_allocation_size_limit(10_000, || CuckooFilter::with_capacity(100_000));
    assert!(matches!(result, Err(Error::OutOfMemory { .. })));

    let distinct: Vec<u32> = (0..100_000).collect();
    let pairs = distinct.iter().flat_map(|&key| [key, key / 2]).collect();
    for (keys, capacity) in [(distinct, 4000), (pairs, 100_000)] {
        let mut filter = GrowingFilter::new(capacity, 0.001).unwrap();
        let result = with_allocation_size_limit(100_000, || filter.insert_batch(&keys));
        let Err(Error::OutOfMemory { inserted: inserted @ 1.., .. }) = result else {
            panic!("{result:?}")
        };
        filter.remove_batch(&keys[..inserted]).unwrap();
        assert!(filter.is_empty());
    }
}

#[test]
fn header_without_table_allocates_under_2000_bytes() {
    let mut header = [0; 128];
    let large_filter = CuckooFilter::with_capacity(900_000).unwrap();
    assert!(large_filter.write_to(&mut header[..]).is_err());
    let requested_bytes = measure_allocated_bytes(|| {
        assert!(matches!(CuckooFilter::from_bytes(&header), Err(Error::Corrupt(_))));
        assert!(matches!(CuckooFilter::read_from(&header[..]), Err(Error::Corrupt(_))));
    });
    assert!(requested_bytes < 2000, "{requested_bytes}");
}

#[test]
fn save_and_load_allocate_no_second_table() {
    let filter = CuckooFilter::with_capacity(900_000).unwrap();
    let bytes = filter.to_bytes();
    assert!(measure_allocated_bytes(|| filter.write_to(std::io::sink()).unwrap()) < 10_000);
    let load_bytes = measure_allocated_bytes(|| drop(CuckooFilter::from_bytes(&bytes).unwrap()));
    assert!((bytes.len() - 1000..bytes.len() + 10_000).contains(&load_bytes));
}

#[test]
fn frozen_load_builds_no_counts() {
    let mut filter = CuckooFilter::with_capacity(100_000).unwrap();
    filter.insert_batch(&(0..200_000).map(|row| row / 2).collect::<Vec<u32>>()).unwrap();
    let bytes = filter.to_bytes();
    assert!(measure_allocated_bytes(|| drop(FrozenFilter::view(&bytes).unwrap())) < 1000);
}
