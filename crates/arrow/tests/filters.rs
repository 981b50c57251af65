//! The key type over a filter's lifecycle: adopted, declared, saved and merged.

use arrow_array::{
    Date32Array, Float64Array, Int32Array, Int64Array, StringArray, UInt64Array, record_batch,
};
use arrow_buffer::i256;
use cuckoo_simd::{
    ConcurrentFilter, CuckooFilter, Error as CoreError, FrozenFilter, GrowingFilter,
};
use cuckoo_simd_arrow::{
    ConcurrentTypedFilter, Digests, Error, KeyCollector, KeyType, Kind, ProbeKeys, TypedFilter,
    UpdateKeys, Value,
};

fn make_empty_filter() -> CuckooFilter {
    CuckooFilter::with_capacity(1000).unwrap()
}

fn make_filter_with(value: Value) -> CuckooFilter {
    let mut filter = make_empty_filter();
    filter.insert_value(value).unwrap();
    filter
}

#[test]
fn the_tag_and_the_digests_are_as_documented() {
    let mut digests = Digests::new(KeyType::default().with_nulls_equal(true));
    digests.push(&[Value::Int(1 << 30), Value::Float32(1e9), Value::Text("")]).unwrap();
    let tag = b"\0key\x01\x01\x02\x03\x00\x05\x00\x02\x08\x00\x00";
    assert_eq!(digests.key_type().to_tag(), tag);
    assert_eq!(KeyType::from_tag(tag).unwrap().as_ref(), Some(digests.key_type()));

    let mut filter = make_empty_filter();
    filter.declare_key_type(&KeyType::default().with_nulls_equal(true)).unwrap();
    let get_digest = |value: Value| value.key_for(&filter).unwrap().unwrap();
    assert_eq!(get_digest(Value::Null), 0x8F1B_BCDC_A54F_F53A);
    assert_eq!(get_digest(Value::Date(1)), 86_400_000_000_000);
    let fraction = cuckoo_simd::Key::digest(&(0xC2B2_AE3D_27D4_EB4F_u64, 1, 15));
    assert_eq!(get_digest(Value::Decimal { digits: i256::from_i128(150), scale: 2 }), fraction);
}

#[test]
fn a_tag_that_cannot_be_read_is_an_error() {
    for tag in [&b"\0key"[..], b"\0key\x01\x02", b"\0key\x01\x00\x02", b"\0key\x01\x00\x63\0\0"] {
        assert!(matches!(KeyType::from_tag(tag), Err(Error::Invalid(_))), "{tag:?}");
    }
    let message = KeyType::from_tag(b"\0key\x07\x00").unwrap_err().to_string();
    assert!(message.contains("version 7") && message.contains("version 1 to 2"), "{message}");
}

#[test]
fn every_kind_keeps_its_name_code_and_arrow_type() {
    for code in 0..16 {
        let tag = [&b"\0key\x01\x00"[..], &[code, 0, 0]].concat();
        let key_type = KeyType::from_tag(&tag).unwrap().unwrap();
        let kind = key_type.kinds().next().unwrap();
        assert_eq!(kind as u8, code);
        assert_eq!(key_type.to_string().to_uppercase().parse::<KeyType>().unwrap(), key_type);
        assert_eq!(key_type.to_tag(), tag);
        let storage_kind = if kind == Kind::Uuid { Kind::Binary } else { kind };
        assert_eq!(Kind::of(&kind.data_type()).unwrap(), storage_kind);
    }
    assert!("int,".parse::<KeyType>().unwrap_err().to_string().contains("timestamptz"));
}

#[test]
fn an_untyped_filter_accepts_primitive_keys_and_stays_untyped() {
    let mut filter = make_empty_filter();
    filter.insert_batch(&[-7, 8]).unwrap();
    filter.insert("fig").unwrap();
    filter.insert_keys(&Int32Array::from(vec![9])).unwrap();
    assert!(filter.contains(&9) && filter.key_type().unwrap().is_none());
    assert_eq!(filter.count_keys(&Float64Array::from(vec![-7.0, 8.5])).unwrap(), 1);
    assert_eq!(filter.count_keys(&StringArray::from(vec!["fig", "8"])).unwrap(), 1);
    assert!(matches!(filter.count_keys(&Date32Array::from(vec![8])), Err(Error::Type(_))));
    assert!(matches!(filter.insert_value(Value::Date(8)), Err(Error::Type(_))));

    // The magnitude of the integers inserted before the declaration is unknown.
    filter.declare_key_type(&KeyType::new([Kind::Int])).unwrap();
    assert!(matches!(Value::Text("fig").key_for(&filter), Err(Error::Type(_))));
    assert!(matches!(Value::Float64(1e18).key_for(&filter), Err(Error::Type(_))));
    assert!(matches!(filter.declare_key_type(&KeyType::new([Kind::Text])), Err(Error::Type(_))));
}

#[test]
fn a_foreign_tag_is_preserved() {
    let mut filter = CuckooFilter::builder(10).tag(b"mine").build().unwrap();
    filter.insert_value(Value::Int(1)).unwrap();
    assert_eq!(filter.tag(), b"mine");
}

#[test]
fn removal_is_atomic_across_chunks() {
    let mut filter = GrowingFilter::new(10, 1e-4).unwrap();
    filter.insert_keys(&Int64Array::from_iter_values(0..5000)).unwrap();
    let mut chunks = Digests::default();
    chunks.extend(&Int32Array::from(vec![Some(1), None])).unwrap();
    chunks.extend(&UInt64Array::from(vec![2])).unwrap();
    filter.remove_keys(&chunks).unwrap();
    assert_eq!(filter.len(), 4998);

    let mut chunks = Digests::default();
    chunks.extend(&Int32Array::from(vec![Some(3), None])).unwrap();
    chunks.extend(&Int32Array::from(vec![4, 3])).unwrap();
    let result = filter.remove_keys(&chunks);
    assert!(matches!(result, Err(Error::Filter(CoreError::Absent { position: 3 }))), "{result:?}");
    assert_eq!(filter.count_keys(&chunks).unwrap(), 3);
}

#[test]
fn a_partial_insert_records_the_key_type() {
    let mut filter = CuckooFilter::with_capacity(10).unwrap();
    let result = filter.insert_keys(&Int64Array::from_iter_values(0..10_000));
    assert!(matches!(result, Err(Error::Filter(CoreError::Full { .. }))));
    assert!(matches!(Value::Text("1").key_for(&filter), Err(Error::Type(_))));
}

#[test]
fn merge_takes_the_union_of_the_key_types() {
    let mut merged = make_empty_filter();
    for part in [
        make_filter_with(Value::Int(1)),
        make_empty_filter(),
        make_filter_with(Value::UInt(1 << 60)),
    ] {
        merged.merge_keys(&part, CuckooFilter::merge).unwrap();
    }
    assert_eq!(merged.count_keys(&Int64Array::from(vec![1, 1 << 60])).unwrap(), 2);
    assert!(matches!(Value::Float64(1e18).key_for(&merged), Err(Error::Type(_))));

    let before = merged.to_bytes();
    let mut other_seed = CuckooFilter::builder(1000).seed(9).build().unwrap();
    other_seed.insert_value(Value::Float64(0.5)).unwrap();
    let mut untyped = make_empty_filter();
    untyped.insert(&1).unwrap();
    let mut nulls_equal = make_empty_filter();
    nulls_equal.declare_key_type(&KeyType::default().with_nulls_equal(true)).unwrap();
    for other in [other_seed, untyped, nulls_equal] {
        assert!(merged.merge_keys(&other, CuckooFilter::merge).is_err());
        assert_eq!(merged.to_bytes(), before);
    }
}

#[test]
fn digests_freeze_into_a_typed_filter_that_filters_batches() {
    let mut digests = Digests::default();
    digests.extend(&Int64Array::from(vec![None, Some(1), Some(3)])).unwrap();
    assert!(digests.extend(&StringArray::from(vec!["2"])).is_err());
    assert!(digests.push(&[Value::Text("2")]).is_err());
    assert_eq!(digests.len(), 3);
    let filter = FrozenFilter::from_bytes(&digests.freeze().unwrap().to_bytes()).unwrap();

    let batch = record_batch!(("id", Int32, [Some(1), None, Some(2), Some(3)])).unwrap();
    let kept = record_batch!(("id", Int32, [1, 3])).unwrap();
    assert_eq!(filter.filter_batch(&batch, batch.columns()).unwrap(), kept);
    assert!(matches!(filter.filter_batch(&batch, kept.columns()), Err(Error::Invalid(_))));
    assert!(matches!(Value::Text("1").key_for(&filter), Err(Error::Type(_))));
}

#[test]
fn a_collector_builds_the_same_filter_whether_or_not_it_spills() {
    let batches = [0, 5000, 10_000].map(|start| {
        Int64Array::from_iter((start..start + 5000).map(|key| (key % 7 != 0).then_some(key / 2)))
    });
    let mut digests = Digests::default();
    batches.iter().for_each(|batch| digests.extend(batch).unwrap());
    let expected = digests.clone().freeze().unwrap().to_bytes();

    for memory_limit in [0, 40_000, usize::MAX] {
        let mut collector = KeyCollector::default().with_memory_limit(memory_limit);
        batches.iter().for_each(|batch| collector.extend(batch).unwrap());
        assert!(collector.extend(&StringArray::from(vec!["2"])).is_err());
        assert_eq!(collector.size_in_bytes() < 8 * collector.len(), memory_limit < usize::MAX);
        assert_eq!(collector.build_frozen(FrozenFilter::builder()).unwrap().to_bytes(), expected);

        let cancelled = collector.build_frozen_until(FrozenFilter::builder(), || true);
        assert!(matches!(cancelled, Err(Error::Filter(CoreError::Cancelled { .. }))));
        assert_eq!(collector.take_digests().unwrap(), digests.clone().into_parts().1);
        assert!(collector.is_empty());
    }
}

#[test]
fn a_typed_filter_keeps_its_tag_equal_to_its_key_type() {
    let assert_key_type = |filter: &TypedFilter<CuckooFilter>, expected: &str| {
        assert_eq!(filter.key_type().unwrap().unwrap().to_string(), expected);
        assert_eq!(KeyType::from_tag(filter.tag()).unwrap().as_ref(), filter.key_type().unwrap());
    };
    let mut filter = TypedFilter::new(make_empty_filter());
    filter.insert_value(Value::Bool(true)).unwrap();
    assert_key_type(&filter, "bool");

    let mut collector = KeyCollector::default();
    collector.extend(&Int32Array::from(vec![5])).unwrap();
    filter.insert_collected(&mut collector, |filter, keys| filter.insert_batch(keys)).unwrap();
    assert!(collector.is_empty() && filter.contains(&5));
    assert_key_type(&filter, "int");
    let mut with_nulls = KeyCollector::new(KeyType::default().with_nulls_equal(true));
    let result = filter.insert_collected(&mut with_nulls, |_, _| Ok(()));
    assert!(matches!(result, Err(Error::Type(_))));

    let mut other_seed = TypedFilter::new(CuckooFilter::builder(1000).seed(9).build().unwrap());
    other_seed.insert_value(Value::Float64(0.5)).unwrap();
    assert!(matches!(filter.merge(&other_seed), Err(Error::Filter(CoreError::Mismatch(_)))));
    assert_key_type(&filter, "int");
    filter.merge(&make_filter_with(Value::Float64(0.5)).into()).unwrap();
    assert_key_type(&filter, "float64");

    filter.modify(|filter| filter.set_tag(b"\0key\x09\x00")).unwrap();
    assert!(matches!(filter.digest_value(Value::Int(5)), Err(Error::Invalid(_))));
}

#[test]
fn threads_insert_arrays_and_widen_the_key_type() {
    let filter = ConcurrentTypedFilter::new(ConcurrentFilter::with_capacity(10_000).unwrap());
    let make_keys = |thread: i64, batch: i64| {
        Int64Array::from_iter_values((0..100).map(|row| (100 * batch + row + 1) << (15 * thread)))
    };
    std::thread::scope(|scope| {
        for thread in 0..4 {
            let filter = &filter;
            scope.spawn(move || {
                for batch in 0..20 {
                    let keys = make_keys(thread, batch);
                    filter.insert_keys(&keys).unwrap();
                    assert_eq!(filter.read().count_keys(&keys).unwrap(), 100);
                }
                filter.remove_keys(&make_keys(thread, 0)).unwrap();
            });
        }
    });
    assert!(matches!(filter.insert_keys(&StringArray::from(vec!["1"])), Err(Error::Type(_))));
    let saved = FrozenFilter::from_bytes(&filter.read().to_bytes()).unwrap();
    assert!(matches!(Value::Float64(1e18).key_for(&saved), Err(Error::Type(_))));
    assert_eq!(filter.into_inner().len(), 4 * 19 * 100);
}

#[test]
fn single_numbers_give_the_results_and_bytes_of_one_row_batches() {
    let large = 1 << 60;
    let values = [
        Value::Int(1),
        Value::UInt(2),
        Value::Int(large),
        Value::UInt(1 << 63),
        Value::Float32(0.25),
        Value::Float64(0.5),
        Value::Float64(large as f64),
    ];
    for index in 0..values.len().pow(3) {
        let keys = [0, 1, 2].map(|digit| values[index / values.len().pow(digit) % values.len()]);
        let [mut single, mut batched] = [(); 2].map(|()| TypedFilter::new(make_empty_filter()));
        for value in keys {
            let mut row = Digests::default();
            row.push(&[value]).unwrap();
            let expected = batched.digest_keys(&row).ok().map(|mut digests| digests.pop());
            assert_eq!(single.digest_value(value).ok(), expected, "{keys:?}");
            let is_inserted = batched.insert_keys(&row).is_ok();
            assert_eq!(single.insert_value(value).is_ok(), is_inserted, "{keys:?}");
            assert!(single.to_bytes() == batched.to_bytes(), "{keys:?}");
        }
    }
}
