//! Keys and settings that many tests use.

use cuckoo_simd::{Backend, Builder, CuckooFilter};

use crate::reference::Reference;

pub const SHAPES: [(usize, usize); 7] =
    [(8, 4), (8, 8), (12, 4), (12, 8), (16, 4), (16, 8), (32, 4)];

pub fn generate_keys(seed: u64, count: usize) -> Vec<u64> {
    let mut rng = fastrand::Rng::with_seed(seed);
    (0..count).map(|_| rng.u64(..)).collect()
}

pub fn make_shaped_builder(capacity: usize, (bits, slots): (usize, usize)) -> Builder {
    Builder::new(capacity).fingerprint_bits(bits).bucket_slots(slots)
}

pub fn iter_shapes_and_backends(capacity: usize) -> impl Iterator<Item = Builder> {
    SHAPES.into_iter().flat_map(move |shape| {
        Backend::available()
            .into_iter()
            .map(move |backend| make_shaped_builder(capacity, shape).backend(backend))
    })
}

pub fn build_with_keys(builder: Builder, keys: &[u64]) -> CuckooFilter {
    let mut filter = builder.build().unwrap();
    filter.insert_batch(keys).unwrap();
    filter
}

/// Returns `count` keys with distinct entries in `filter`, whose buckets are all among the first
/// `bucket_count` of the table. Those beyond the slots of these buckets must overflow.
pub fn find_colliding_keys(filter: &CuckooFilter, bucket_count: u64, count: usize) -> Vec<u64> {
    let mut reference = Reference::from_header(&filter.to_bytes());
    let colliding_keys = (0..).filter(|&key| {
        let (segment, positions, _) = reference.locate_entry(key);
        let is_in_range = segment == 0 && positions.iter().all(|&position| position < bucket_count);
        is_in_range && reference.count(key) == 0 && reference.insert(key)
    });
    colliding_keys.take(count).collect()
}

/// Asserts that `observed` is within five standard deviations of the Poisson mean `expected`.
#[track_caller]
pub fn assert_poisson(observed: usize, expected: f64, label: &str) {
    let tolerance = 5.0 * expected.sqrt() + 0.03 * expected + 2.0;
    assert!(
        (observed as f64 - expected).abs() <= tolerance,
        "{label}: observed {observed}, expected {expected:.1}"
    );
}
