use std::collections::HashMap;

use cuckoo_simd::{Builder, Error, VerifiedFilter};

#[test]
fn verified_filter_is_exact_despite_false_positives() {
    let mut filter = Builder::new(3000).fingerprint_bits(8).build_verified::<u32>().unwrap();
    let (mut model, mut rng) = (HashMap::<u32, usize>::new(), fastrand::Rng::with_seed(1));
    let (universe, mut rows): (Vec<u32>, _) = ((0..9000).collect(), Vec::new());
    for round in 0..60 {
        let keys: Vec<u32> = (0..rng.usize(..3000)).map(|_| rng.u32(..9000)).collect();
        if round % 2 == 0 {
            let inserted = match filter.insert_batch(&keys) {
                Err(Error::Full { inserted, .. }) => inserted,
                result => result.map(|()| keys.len()).unwrap(),
            };
            keys[..inserted].iter().for_each(|&key| *model.entry(key).or_default() += 1);
            assert!(inserted == keys.len() || model.len() == 3000);
        } else {
            let mut removed_keys = Vec::new();
            for key in keys {
                let copies = model.get_mut(&key).filter(|copies| **copies > 0);
                match copies.map(|copies| *copies -= 1) {
                    Some(()) if round % 4 == 1 => removed_keys.push(key),
                    None if removed_keys.contains(&key) => {}
                    decremented => assert_eq!(filter.remove(&key), decremented.is_some()),
                }
            }
            let result = filter.remove_batch(&[&removed_keys[..], &[9000]].concat());
            assert!(
                matches!(result, Err(Error::Absent { position }) if position == removed_keys.len())
            );
            filter.remove_batch(&removed_keys).unwrap();
            model.retain(|_, copies| *copies > 0);
        }
        assert_eq!(
            filter.iter().map(|(&key, copies)| (key, copies)).collect::<HashMap<_, _>>(),
            model
        );
        filter.select_batch_into(&universe, &mut rows).unwrap();
        assert!(rows.iter().eq(universe.iter().filter(|key| model.contains_key(key))));
        assert_eq!(
            (filter.len(), filter.count_batch(&universe)),
            (model.values().sum(), model.len())
        );
    }
}

#[test]
fn verified_filter_accepts_owned_and_borrowed_keys() {
    let mut filter = VerifiedFilter::<String>::with_capacity(2).unwrap();
    filter.insert("a").unwrap();
    filter.insert(&"a".to_owned()).unwrap();
    assert_eq!((filter.count("a"), filter.contains("b")), (2, false));
    assert_eq!(filter.contains_batch(&["b".into(), "a".into()]).as_words(), [0b10]);
    filter.clear();
    assert!(filter.is_empty() && !filter.contains("a"));
}
