use cuckoo_simd::{Builder, Error, FrozenFilter, GrowingFilter};

use crate::common::{build_with_keys, generate_keys, make_shaped_builder};

fn run_on_threads<R: Send>(thread_count: usize, body: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new().num_threads(thread_count).build().unwrap().install(body)
}

#[test]
fn parallel_build_does_not_depend_on_the_thread_count() {
    let distinct = generate_keys(1, 1_250_000);
    let keys = [&distinct[..50_001], &distinct[..1_150_000]].concat();
    for shape in [(16, 4), (12, 8)] {
        let [mut one, three] = [1, 3].map(|thread_count| {
            let mut filter = make_shaped_builder(1_150_000, shape).build().unwrap();
            run_on_threads(thread_count, || filter.par_insert_batch(&keys)).unwrap();
            filter
        });
        assert_eq!(one.to_bytes(), three.to_bytes());
        let serial = build_with_keys(make_shaped_builder(1_150_000, shape), &keys);
        for len in [0, 100, 131_073, 400_000] {
            assert_eq!(
                one.par_contains_batch(&distinct[..len]),
                serial.contains_batch(&distinct[..len])
            );
        }
        one.remove_batch(&keys).unwrap();
        assert!(one.is_empty());
    }
}

#[test]
fn parallel_build_stops_where_a_serial_one_does() {
    let keys: Vec<i32> = (0..800_000).collect();
    let [mut serial, mut parallel] = [(); 2].map(|()| Builder::new(650_000).build().unwrap());
    let results = [serial.insert_batch(&keys), parallel.par_insert_batch(&keys)];
    assert!(matches!(
        results,
        [Err(Error::Full { inserted: a, .. }), Err(Error::Full { inserted: b, .. })] if a == b
    ));
    assert_eq!(parallel.contains_batch(&keys), serial.contains_batch(&keys));
}

#[test]
fn growing_and_frozen_filters_build_in_parallel() {
    let keys = generate_keys(2, 2_000_000);
    let mut growing = GrowingFilter::new(4000, 0.001).unwrap();
    growing.par_insert_batch(&keys).unwrap();
    growing.remove_batch(&keys).unwrap();
    let frozen = FrozenFilter::builder().par_build_frozen(&keys.repeat(2)).unwrap();
    assert!(growing.is_empty() && frozen.capacity() < 2_150_000);
    assert_eq!(frozen.par_contains_batch(&keys).count_ones(), keys.len());
}

#[test]
fn parallel_build_respects_the_memory_limit() {
    let builder = Builder::new(1_000_000);
    let memory_limit = builder.clone().build_growing().unwrap().size_in_bytes() + 500_000;
    let mut filter = builder.max_bytes(memory_limit).build_growing().unwrap();
    let pairs: Vec<u32> = (0..1_200_000).map(|row| row / 2).collect();
    assert!(matches!(filter.par_insert_batch(&pairs), Err(Error::Full { .. })));
    assert!(filter.size_in_bytes() <= memory_limit);
}
