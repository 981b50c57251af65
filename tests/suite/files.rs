//! Saving and loading intact filters.

use std::{fs, io::Read};

use cuckoo_simd::{AnyFilter, Builder, CuckooFilter, Error, FrozenFilter, GrowingFilter, Probe};

use crate::common::{SHAPES, build_with_keys, generate_keys, make_shaped_builder};

#[test]
fn every_load_method_round_trips() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("filter.cf");
    let keys = [generate_keys(1, 150_000), generate_keys(1, 40_000), vec![5; 70_000]].concat();
    for shape in SHAPES {
        let filter =
            build_with_keys(make_shaped_builder(150_001, shape).seed(9).tag(b"tag"), &keys);
        let bytes = filter.to_bytes();
        filter.save(&path).unwrap();
        assert_eq!(fs::read(&path).unwrap(), bytes);
        let mut stream = bytes.chain(&b"rest"[..]);
        for loaded in [
            CuckooFilter::load(&path),
            CuckooFilter::from_bytes(&bytes),
            CuckooFilter::read_from(&mut stream),
        ] {
            let mut loaded = loaded.unwrap();
            assert_eq!(
                (loaded.to_bytes(), loaded.seed(), loaded.tag()),
                (bytes.clone(), 9, &b"tag"[..])
            );
            loaded.remove_batch(&keys).unwrap();
            assert!(loaded.is_empty());
        }
        assert_eq!(std::io::read_to_string(stream).unwrap(), "rest");
    }
    assert_eq!(fs::read_dir(directory.path()).unwrap().count(), 1);
}

#[test]
fn file_keeps_its_kind() {
    let mut growing = GrowingFilter::new(10, 0.01).unwrap();
    growing.insert(&1).unwrap();
    let bytes = growing.to_bytes();
    assert!(matches!(CuckooFilter::from_bytes(&bytes), Err(Error::WrongKind(_))));
    assert!(FrozenFilter::from_bytes(&bytes).unwrap().contains(&1));

    let mut any = AnyFilter::from_bytes(&bytes).unwrap();
    let keys = generate_keys(2, 50_000);
    any.as_update().unwrap().insert_column(&keys).unwrap();
    assert!(matches!(any, AnyFilter::Growing(_)) && any.count_column(&keys) == keys.len());
    assert!(AnyFilter::from_bytes(&growing.freeze().to_bytes()).unwrap().as_update().is_none());
}

#[test]
fn stream_that_fails_is_an_io_error() {
    let filter = Builder::new(1000).build().unwrap();
    assert!(matches!(filter.write_to(&mut [0; 500][..]), Err(Error::Io(_))));
    assert!(matches!(filter.save("no/such/directory/filter.cf"), Err(Error::Io(_))));
    assert!(matches!(CuckooFilter::load("no/such/filter.cf"), Err(Error::Io(_))));
}

#[test]
#[cfg(unix)]
fn save_keeps_links_and_permissions() {
    use std::os::unix::fs::{PermissionsExt, symlink};

    let directory = tempfile::tempdir().unwrap();
    let [link, target] = ["link.cf", "target.cf"].map(|name| directory.path().join(name));
    symlink("target.cf", &link).unwrap();
    build_with_keys(Builder::new(1), &[1]).save(&link).unwrap();
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    build_with_keys(Builder::new(1), &[2]).save(&link).unwrap();
    assert!(link.is_symlink() && CuckooFilter::load(&target).unwrap().contains(&2));
    assert_eq!(fs::metadata(&target).unwrap().permissions().mode() & 0o777, 0o640);
}

#[test]
fn concurrent_load_never_reads_a_partial_save() {
    let directory = tempfile::tempdir().unwrap();
    let path = directory.path().join("filter.cf");
    let filter = build_with_keys(Builder::new(300_000), &[1]);
    filter.save(&path).unwrap();
    std::thread::scope(|scope| {
        let saver = scope.spawn(|| (0..20).for_each(|_| filter.save(&path).unwrap()));
        while !saver.is_finished() {
            assert!(CuckooFilter::load(&path).unwrap().contains(&1));
        }
    });
}

#[test]
#[cfg(feature = "serde")]
fn serde_round_trips_the_file_bytes() {
    let filter = build_with_keys(Builder::new(10), &[1, 1]);
    let json = serde_json::to_string(&filter).unwrap();
    assert_eq!(serde_json::from_str::<CuckooFilter>(&json).unwrap().count(&1), 2);
    assert_eq!(serde_json::from_str::<AnyFilter>(&json).unwrap().to_bytes(), filter.to_bytes());
    assert!(
        serde_json::from_str::<GrowingFilter>(&json)
            .unwrap_err()
            .to_string()
            .contains("CuckooFilter")
    );
}
