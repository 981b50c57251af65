//! Files of every kind and shape that a release has written. Every later release must load them, so
//! a new format version adds a directory and changes none.

use std::{fs, path::PathBuf};

use cuckoo_simd::{AnyFilter, Bitmap, Builder, Key, Probe, Update};

use crate::{
    common::{SHAPES, build_with_keys, find_colliding_keys, make_shaped_builder},
    reference::Reference,
};

/// A key of every class of digest, small integers, and copies with short and long counts.
fn make_keys(integer_count: u64) -> Vec<u64> {
    let long = "long ".repeat(100);
    let classes = [
        (-1).digest(),
        i128::MIN.digest(),
        u128::MAX.digest(),
        0.5.digest(),
        f64::NAN.digest(),
        "".digest(),
        "fig".digest(),
        "twenty bytes of text".digest(),
        long.digest(),
        (7, "fig").digest(),
    ];
    classes.into_iter().chain(0..integer_count).chain([3; 2]).chain(vec![4; 70_000]).collect()
}

fn make_cases() -> Vec<(String, Vec<u64>, AnyFilter)> {
    let mut cases = Vec::new();
    for shape @ (bits, slots) in SHAPES {
        let (builder, keys) =
            (make_shaped_builder(500, shape).seed(7).tag(b"golden"), make_keys(400));
        let frozen = AnyFilter::Frozen(builder.clone().build_frozen(&keys).unwrap());
        cases.push((format!("frozen-{bits}x{slots}"), keys.clone(), frozen));
        let keys = [keys, find_colliding_keys(&builder.clone().build().unwrap(), 8, 8 * slots + 4)]
            .concat();
        cases.push((
            format!("fixed-{bits}x{slots}"),
            keys.clone(),
            AnyFilter::Fixed(build_with_keys(builder, &keys)),
        ));
    }
    for shape @ (bits, slots) in [(12, 4), (32, 4)] {
        let filter = build_with_keys(make_shaped_builder(62_000, shape), &make_keys(1000));
        cases.push((format!("segments-{bits}x{slots}"), make_keys(1000), AnyFilter::Fixed(filter)));
    }
    for (name, rate, integer_count) in
        [("new", 0.001, 1000), ("grown", 0.001, 10_000), ("narrowed", 0.03, 240_000)]
    {
        let mut filter = Builder::new(3690)
            .false_positive_rate(rate)
            .max_bytes(1 << 30)
            .build_growing()
            .unwrap();
        filter.insert_column(&make_keys(integer_count)).unwrap();
        assert_eq!(filter.fingerprint_bits() == 16, name == "narrowed");
        // A sparse table compresses well in version control.
        filter.remove_batch(&(1000..integer_count).collect::<Vec<_>>()).unwrap();
        cases.push((format!("growing-{name}"), make_keys(1000), AnyFilter::Growing(filter)));
    }
    cases
}

fn get_directory() -> PathBuf {
    [env!("CARGO_MANIFEST_DIR"), "tests", "golden", "v1"].iter().collect()
}

pub fn read_files() -> Vec<Vec<u8>> {
    let mut paths: Vec<_> =
        fs::read_dir(get_directory()).unwrap().map(|entry| entry.unwrap().path()).collect();
    paths.sort();
    paths.iter().map(|path| fs::read(path).unwrap()).collect()
}

#[test]
fn golden_files_round_trip_and_match_the_reference() {
    let (probes, mut hits) = ((0..20_000).collect::<Vec<u64>>(), Bitmap::new());
    for (name, keys, rebuilt) in make_cases() {
        let path = get_directory().join(format!("{name}.cf"));
        if !path.exists() && std::env::var_os("CUCKOO_SIMD_ADD_GOLDEN").is_some() {
            fs::write(&path, rebuilt.to_bytes()).unwrap();
        }
        let file = fs::read(&path).unwrap();
        let mut filter = AnyFilter::from_bytes(&file).unwrap();
        assert_eq!(filter.to_bytes(), file, "{name}");
        assert_eq!(
            rebuilt.to_bytes()[..128],
            file[..128],
            "{name} has another header than a new filter, so they would not merge"
        );

        let mut model = Reference::from_header(&file);
        assert_eq!(model.insert_all(&keys), None);
        filter.contains_column_into(&probes, &mut hits);
        assert!(hits.iter().eq(probes.iter().map(|&key| model.count(key) > 0)), "{name}");
        assert_eq!(filter.count_column(&keys), keys.len(), "{name}");
        if let Some(filter) = filter.as_update() {
            filter.remove_column(&keys).unwrap();
            assert_eq!(filter.count_column(&keys), 0, "{name}");
        }
    }
}
