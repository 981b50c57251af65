//! A key's digest depends on its value, not on its type.

use std::{collections::HashSet, net::Ipv4Addr};

use cuckoo_simd::{Backend, Builder, ByteColumn, Column, HashedFilter, Key, estimate_distinct};

#[test]
fn equal_values_are_one_key() {
    let seven = [
        7u8.digest(),
        7i16.digest(),
        7usize.digest(),
        7i128.digest(),
        7f32.digest(),
        (&&7.0).digest(),
    ];
    assert_eq!(seven, [7; 6]);
    assert_eq!([(-3i8).digest(), (-3i128).digest(), (-3f32).digest()], [(-3i64).digest(); 3]);
    assert_eq!((-0.0).digest(), 0.digest());
    assert_eq!(0.5f32.digest(), 0.5f64.digest());
    assert_eq!([f32::NAN.digest(), f64::from_bits(u64::MAX).digest()], [f64::NAN.digest(); 2]);
    for power in [53, 63, 64, 100] {
        assert_eq!((1u128 << power).digest(), 2f64.powi(power).digest());
        assert_eq!((-1i128 << power).digest(), (-(2f64.powi(power))).digest());
    }
    let text = [
        "é".to_owned().digest(),
        'é'.digest(),
        [0xC3u8, 0xA9].digest(),
        "é".as_bytes().to_vec().digest(),
    ];
    assert_eq!(text, ["é".digest(); 4]);
    assert_eq!((1u8, "a", 2.0).digest(), ((1i64, "a".to_owned()), 2).digest());
}

#[test]
fn different_values_are_different_keys() {
    let digests = [
        (-1).digest(),
        u64::MAX.digest(),
        u128::MAX.digest(),
        ((1u128 << 64) + 1).digest(),
        1.digest(),
        0.5.digest(),
        0.5f64.to_bits().digest(),
        f64::INFINITY.digest(),
        f64::NEG_INFINITY.digest(),
        "1".digest(),
        "".digest(),
        (1, 2).digest(),
        (2, 1).digest(),
        (1, (2, 3)).digest(),
        (2, (1, 3)).digest(),
        ("ab", "c").digest(),
        ("a", "bc").digest(),
    ];
    assert_eq!(HashSet::from(digests).len(), digests.len());
}

fn check_batch_against_single<K: Key + Copy>(special: &[K], ordinary: impl Fn(i32) -> K) {
    // Chunks with and without special values take different paths.
    let keys: Vec<K> = (-300..300).map(ordinary).chain(special.iter().copied()).collect();
    for backend in Backend::available() {
        let mut filter =
            Builder::new(keys.len()).fingerprint_bits(32).backend(backend).build().unwrap();
        filter.insert_batch(&keys).unwrap();
        assert!(
            keys.iter().all(|key| filter.remove(key)),
            "{} on {backend}",
            std::any::type_name::<K>()
        );
    }
}

#[test]
fn batch_digests_every_number_type_as_one_key_does() {
    check_batch_against_single(&[i8::MIN], |n| n as i8);
    check_batch_against_single(&[u16::MAX], |n| n as u16);
    check_batch_against_single(&[i32::MIN], |n| n);
    check_batch_against_single(&[u32::MAX], |n| n as u32);
    check_batch_against_single(&[i64::MIN, i64::MAX], i64::from);
    check_batch_against_single(&[i128::MIN, 1 << 63, -(1 << 63) - 1], i128::from);
    check_batch_against_single(&[u128::MAX, 1 << 64], |n| n.unsigned_abs().into());
    check_batch_against_single(&[f32::NAN, f32::MAX, -0.0, 1e10], |n| n as f32 / 4.0);
    let special_values =
        [f64::NAN, f64::INFINITY, -0.0, 5e-324, 2f64.powi(51), 2f64.powi(63), -(2f64.powi(63))];
    check_batch_against_single(&special_values, |n| f64::from(n) / 4.0);
    check_batch_against_single(&[], |n| {
        (2f64.powi(51) - 0.25 * f64::from(n.abs() + 1)) * f64::from(n.signum())
    });
}

#[test]
fn batch_digests_strings_of_any_mix_of_lengths_as_one_key_does() {
    let mut rng = fastrand::Rng::with_seed(1);
    for lengths in [20..21, 0..20, 0..70, 0..600] {
        let mut text = || (0..rng.usize(lengths.clone())).map(|_| rng.alphabetic()).collect();
        let texts: Vec<String> = (0..301).map(|_| text()).collect();
        let mut offsets = vec![0];
        texts.iter().for_each(|text| offsets.push(offsets[offsets.len() - 1] + text.len()));
        let bytes = texts.concat();
        let column = ByteColumn::new(&offsets, bytes.as_bytes()).unwrap();
        for column in [&texts as &dyn Column, &column] {
            let mut digests = [0; 300];
            column.digest_into(1, &mut digests, Backend::best());
            assert!(digests.into_iter().eq(texts[1..].iter().map(Key::digest)), "{lengths:?}");
        }
    }
}

#[test]
fn hashed_filter_takes_any_hashable_key() {
    let keys: Vec<_> = (0..20_000).map(|n| Some(Ipv4Addr::from_bits(n))).collect();
    let (present, absent) = keys.split_at(10_000);
    let mut filter = HashedFilter::with_capacity(10_000).unwrap();
    filter.insert_batch(present).unwrap();
    assert_eq!(filter.contains_batch(present).count_ones(), 10_000);
    assert!(filter.contains(&present[5]) && filter.count_batch(absent) < 20);
    assert!(filter.remove(&present[0]));
    filter.remove_batch(&present[1..]).unwrap();
    assert!(filter.is_empty());
}

#[test]
fn distinct_keys_are_estimated_closely() {
    for distinct in [0, 1, 10, 1000, 50_000, 120_000, 1_000_000] {
        let keys = (0..distinct).collect::<Vec<u32>>().repeat(2);
        let estimate = estimate_distinct(&keys) as f64;
        assert!(
            (estimate - f64::from(distinct)).abs() <= f64::from(distinct) * 0.03 + 1.0,
            "{estimate}"
        );
    }
}
