use cuckoo_simd::{Builder, CuckooFilter, Error, MAX_CAPACITY, MAX_TAG_LEN};

use crate::common::{SHAPES, build_with_keys, generate_keys, make_shaped_builder};

fn compute_bits_per_key(filter: &CuckooFilter) -> f64 {
    filter.size_in_bytes() as f64 * 8.0 / filter.capacity() as f64
}

#[test]
fn documented_bits_per_key_hold_from_a_million_keys() {
    for (shape, max_bits, max_rate) in [((16, 4), 17.0, 0.000_125), ((12, 4), 12.8, 0.0019)] {
        let full =
            build_with_keys(make_shaped_builder(1_000_000, shape), &generate_keys(1, 1_000_000));
        let empty = [(1 << 20) + 1, 3_962_000, 3_964_000, 40_000_000]
            .map(|n| make_shaped_builder(n, shape).build().unwrap());
        for filter in empty.iter().chain([&full]) {
            assert!(
                compute_bits_per_key(filter) <= max_bits,
                "{filter:?}: {}",
                compute_bits_per_key(filter)
            );
            assert!(filter.max_false_positive_rate() <= max_rate);
        }
    }
}

#[test]
fn rate_gets_the_least_memory_that_meets_it() {
    for rate in [0.5, 0.03, 0.02, 0.01, 0.002, 0.0015, 0.001, 1e-4, 7e-5, 1e-5, 1e-9] {
        let chosen = Builder::new(1_000_000).false_positive_rate(rate).build().unwrap();
        assert!(chosen.max_false_positive_rate() <= rate);
        // Narrow fingerprints collide, and the copy counters of those keys take memory at capacity.
        let get_collision_bits = |filter: &CuckooFilter| filter.max_false_positive_rate() * 60.0;
        for shape in SHAPES {
            if let Ok(other) =
                make_shaped_builder(1_000_000, shape).false_positive_rate(rate).build()
            {
                let [a, b] = [&chosen, &other]
                    .map(|filter| compute_bits_per_key(filter) + get_collision_bits(filter));
                assert!(a <= b * 1.01, "{rate}: {chosen:?} is larger than {other:?}");
            }
        }
    }
    let lower_load = Builder::new(1_000_000).false_positive_rate(1e-4).build().unwrap();
    assert!(lower_load.fingerprint_bits() == 16 && compute_bits_per_key(&lower_load) < 20.0);
}

#[test]
fn invalid_settings_report_their_cause() {
    let rate = |rate| Builder::new(10).false_positive_rate(rate);
    for (builder, cause) in [
        (make_shaped_builder(10, (7, 4)), "fingerprint_bits=7"),
        (make_shaped_builder(10, (32, 8)), "bucket_slots=8"),
        (rate(0.0), "above 0"),
        (rate(1.0), "below 1"),
        (rate(f64::NAN), "NaN"),
        (rate(1e-15), "lowest"),
        (rate(1e-6).fingerprint_bits(8), "lowest"),
        (Builder::new(MAX_CAPACITY + 1), "limit"),
        (Builder::new(usize::MAX), "limit"),
        (Builder::new(10).tag(&[0; MAX_TAG_LEN + 1]), "tag"),
        (Builder::new(10).max_bytes(1 << 20), "growing"),
    ] {
        let error = builder.build().unwrap_err();
        assert!(
            matches!(error, Error::InvalidSetting(_)) && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn largest_capacity_is_a_valid_setting() {
    // A table is not backed by memory until it is written, but the allocation may still fail.
    match CuckooFilter::with_capacity(MAX_CAPACITY) {
        Ok(mut filter) => {
            filter.insert_batch(&[1, 2]).unwrap();
            assert_eq!(filter.count_batch(&[1, 2, 3].repeat(10)), 20);
        }
        Err(error) => assert!(matches!(error, Error::OutOfMemory { .. }), "{error}"),
    }
}
