//! The checks that the fuzzer and its seeded test run on arbitrary bytes.

use cuckoo_simd::{AnyFilter, ConcurrentFilter, FrozenFilter, Probe, Update};

/// Recomputes both checksums of a file that has been edited.
pub fn update_checksums(file: &mut [u8]) {
    if file.len() >= 136 {
        for end in [120, file.len() - 8] {
            let checksum = xxhash_rust::xxh3::xxh3_64(&file[..end]);
            file[end..end + 8].copy_from_slice(&checksum.to_le_bytes());
        }
    }
}

/// Returns whether `file` loads. Asserts that every loader agrees, and that a loaded filter works.
pub fn check_load(file: &[u8]) -> bool {
    let (loaded, mut stream) = (AnyFilter::from_bytes(file), file);
    assert_eq!(FrozenFilter::view(file).is_ok(), loaded.is_ok());
    assert_eq!(AnyFilter::read_from(&mut stream).is_ok() && stream.is_empty(), loaded.is_ok());
    let Ok(mut filter) = loaded else { return false };

    let keys: Vec<u64> = (0..200).collect();
    assert_eq!(filter.count_column(&keys), FrozenFilter::view(file).unwrap().count_batch(&keys));
    if let Some(filter) = filter.as_update() {
        insert_and_remove(filter, &keys);
    }
    match &mut filter {
        AnyFilter::Fixed(filter) => {
            insert_and_remove(&mut ConcurrentFilter::from(filter.clone()), &keys);
            drop(filter.merge(&filter.clone()));
        }
        AnyFilter::Growing(filter) => drop(filter.merge(&filter.clone())),
        AnyFilter::Frozen(_) => {}
    }
    AnyFilter::from_bytes(&filter.to_bytes()).expect("a loaded filter must save and load again");
    true
}

fn insert_and_remove(filter: &mut dyn Update, keys: &[u64]) {
    if filter.insert_column(&keys).is_ok() {
        assert_eq!(filter.count_column(&keys), keys.len());
        filter.remove_column(&keys).unwrap();
    }
}
