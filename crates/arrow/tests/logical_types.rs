//! Keys compare by logical type: extension types, struct fields, infinity and float widths.

use std::sync::Arc;

use arrow_array::{types::Int8Type, *};
use arrow_buffer::NullBuffer;
use arrow_schema::{DataType, Field, FieldRef};
use cuckoo_simd::CuckooFilter;
use cuckoo_simd_arrow::{
    Digests, Error, JoinFilterBuilder, KeyType, Keys, Kind, ProbeKeys, UpdateKeys, Value,
};

const UUIDS: [u128; 3] = [0xcfcd2084_95d5_65ef_66e7_dff9f98764da, 0x1234, u128::MAX - 0xAB];

/// A column with its field.
struct Column([ArrayRef; 1], [FieldRef; 1]);

impl Column {
    fn new(array: impl Array + 'static) -> Self {
        let field = Field::new("key", array.data_type().clone(), true);
        Self([Arc::new(array)], [field.into()])
    }

    fn with_extension(array: impl Array + 'static, name: &str) -> Self {
        let Self(array, [field]) = Self::new(array);
        Self(array, [Field::clone(&field).with_metadata([("ARROW:extension:name", name)]).into()])
    }
}

impl<'a> From<&'a Column> for Keys<'a> {
    fn from(column: &'a Column) -> Self {
        Keys::with_fields(&column.0, &column.1)
    }
}

fn make_uuid_bytes(uuids: &[u128]) -> FixedSizeBinaryArray {
    FixedSizeBinaryArray::try_from_iter(uuids.iter().map(|uuid| uuid.to_be_bytes())).unwrap()
}

fn make_uuids(uuids: &[u128]) -> Column {
    Column::with_extension(make_uuid_bytes(uuids), "arrow.uuid")
}

/// Spellings 0 to 7 are the regular ones.
fn format_uuid(uuid: u128, spelling: usize) -> String {
    let mut text = format!("{uuid:032x}");
    let hyphens: &[usize] = match spelling {
        8 => &[28, 24, 20, 16, 12, 8, 4],
        _ if spelling & 2 == 0 => &[20, 16, 12, 8],
        _ => &[],
    };
    hyphens.iter().for_each(|&index| text.insert(index, '-'));
    match spelling {
        9 => text[..3].make_ascii_uppercase(),
        _ if spelling & 1 == 1 => text.make_ascii_uppercase(),
        _ => {}
    }
    if spelling & 4 == 0 { text } else { format!("{{{text}}}") }
}

fn make_texts(uuids: &[u128], spelling: usize) -> StringArray {
    uuids.iter().map(|&uuid| Some(format_uuid(uuid, spelling))).collect()
}

/// Wide fingerprints, so that no assertion encounters a false positive.
fn build_filter<'a>(keys: impl Into<Keys<'a>>) -> CuckooFilter {
    let mut filter = CuckooFilter::builder(1000).fingerprint_bits(32).build().unwrap();
    filter.insert_keys(keys).unwrap();
    CuckooFilter::from_bytes(&filter.to_bytes()).unwrap()
}

/// A filter as a release with version 1 tags saved it.
fn build_version_1_filter(keys: &dyn Array) -> CuckooFilter {
    let mut filter = build_filter(keys);
    let kind = Kind::of(keys.data_type()).unwrap();
    filter.set_tag(&[b"\0key\x01\x00", &[kind as u8, 0, 0][..]].concat()).unwrap();
    filter
}

fn probe_keys<'a>(filter: &CuckooFilter, keys: impl Into<Keys<'a>>) -> Vec<u32> {
    let keys = keys.into();
    let rows = filter.select_keys(keys.clone()).unwrap().values().to_vec();
    let mask = filter.contains_keys(keys.clone()).unwrap();
    assert_eq!(mask.values().set_indices_u32().collect::<Vec<_>>(), rows);

    let mut digests = Digests::new(filter.key_type().unwrap().unwrap());
    digests.extend(keys).unwrap();
    assert_eq!(filter.count_keys(&digests).unwrap(), rows.len());
    rows
}

fn contains_value(filter: &CuckooFilter, value: Value<'_>) -> bool {
    filter.contains(&value.key_for(filter).unwrap().unwrap())
}

#[track_caller]
fn assert_type_error<T: std::fmt::Debug>(result: Result<T, Error>, expected: &str) {
    assert!(matches!(&result, Err(Error::Type(cause)) if cause.contains(expected)), "{result:?}");
}

#[test]
fn uuids_match_their_text_in_any_spelling_and_their_bytes() {
    let mut filter = build_filter(&make_uuids(&UUIDS[..2]));
    assert_eq!(filter.key_type().unwrap(), Some(KeyType::new([Kind::Uuid])));
    assert_eq!(probe_keys(&filter, &make_uuid_bytes(&UUIDS)), [0, 1]);
    for spelling in 0..10 {
        let texts = make_texts(&UUIDS, spelling);
        assert_eq!(probe_keys(&filter, &texts), [0, 1], "{texts:?}");
        assert_eq!(probe_keys(&filter, &BinaryArray::from(texts.clone())), [0, 1]);
        assert!(contains_value(&filter, Value::Text(texts.value(0))));
    }
    let text = format_uuid(UUIDS[1], 3);
    let dictionary = DictionaryArray::<Int8Type>::from_iter([None, Some(&*text), Some(&*text)]);
    assert_eq!(probe_keys(&filter, &dictionary), [1, 2]);

    filter.insert_keys(&make_texts(&UUIDS[2..], 5)).unwrap();
    filter.remove_keys(&make_texts(&UUIDS[..1], 2)).unwrap();
    assert_eq!(probe_keys(&filter, &make_uuids(&UUIDS)), [1, 2]);
    for text in ["", "fig", &"g".repeat(32), &"a".repeat(33), &format!("{{{}", "a".repeat(32))] {
        assert_type_error(filter.count_keys(&StringArray::from(vec![text])), "not a UUID");
    }
}

#[test]
fn text_in_regular_spellings_matches_uuids_and_stays_bytewise() {
    for spelling in 0..8 {
        let filter = build_filter(&make_texts(&UUIDS[..2], spelling));
        assert_eq!(probe_keys(&filter, &make_uuids(&UUIDS)), [0, 1], "spelling {spelling}");
        assert_eq!(probe_keys(&filter, &make_uuid_bytes(&UUIDS)), [0, 1]);
        assert!(contains_value(&filter, Value::Uuid(UUIDS[0].to_be_bytes())));
        assert!(filter.contains(format_uuid(UUIDS[0], spelling).as_str()));
        assert!(probe_keys(&filter, &make_texts(&UUIDS[..1], spelling ^ 1)).is_empty());
    }

    let mut filter = build_filter(&make_texts(&UUIDS[..1], 7));
    filter.insert_value(Value::Text(&format_uuid(UUIDS[1], 2))).unwrap();
    filter.insert_keys(&make_uuids(&UUIDS[2..])).unwrap();
    assert_eq!(probe_keys(&filter, &make_uuids(&UUIDS)), [0, 1, 2]);
    filter.remove_keys(&make_uuids(&UUIDS[..2])).unwrap();
    assert_eq!(probe_keys(&filter, &make_uuids(&UUIDS)), [2]);

    // Removing either spelling could remove a false positive.
    filter.insert_keys(&make_texts(&UUIDS[..1], 5)).unwrap();
    filter.insert_keys(&make_texts(&UUIDS[..1], 7)).unwrap();
    assert_type_error(filter.remove_keys(&make_uuids(&UUIDS[..1])), "several forms");
}

#[test]
fn text_of_unknown_spelling_rejects_uuids() {
    let mut mixed = build_filter(&make_texts(&UUIDS, 0));
    mixed.insert_value(Value::Text("fig")).unwrap();
    let mut extended = build_version_1_filter(&make_texts(&UUIDS, 1));
    extended.insert_keys(&make_texts(&UUIDS, 0)).unwrap();
    let mut widened = build_version_1_filter(&make_texts(&UUIDS, 0));
    widened.insert_value(Value::Binary(b"\xFF")).unwrap();
    assert_type_error(widened.count_keys(&make_uuids(&UUIDS)), "spelling");
    let digested = Digests::from_parts(KeyType::new([Kind::Text]), vec![1]);
    let irregular = [8, 9].map(|spelling| build_filter(&make_texts(&UUIDS, spelling)));
    for filter in [mixed, extended, build_filter(&digested)].iter().chain(&irregular) {
        assert_type_error(filter.count_keys(&make_uuids(&UUIDS)), "spelling");
        assert_type_error(filter.count_keys(&make_uuid_bytes(&UUIDS)), "spelling");
        assert_type_error(Value::Uuid([0; 16]).key_for(filter), "spelling");
    }
}

#[test]
fn binary_filters_match_uuids_as_bytes_and_as_text() {
    let mut filter = build_version_1_filter(&make_uuid_bytes(&UUIDS[..1]));
    filter.insert_keys(&make_texts(&UUIDS[1..2], 6)).unwrap();
    filter.insert_keys(&StringArray::from(vec!["fig"])).unwrap();
    filter.insert_value(Value::Text("plum")).unwrap();
    assert_eq!(probe_keys(&filter, &make_uuids(&UUIDS)), [0, 1]);
    assert_eq!(probe_keys(&filter, &make_texts(&UUIDS, 6)), [0, 1]);
    assert_eq!(probe_keys(&filter, &BinaryArray::from(make_texts(&UUIDS, 6))), [1]);
    assert!(contains_value(&filter, Value::Text(&format_uuid(UUIDS[0], 0))));
}

#[test]
fn uuids_convert_in_keys_of_several_columns() {
    let numbers: ArrayRef = Arc::new(Int32Array::from(vec![Some(1), Some(2), None]));
    let mixed: StringArray = (0..3).map(|row| Some(format_uuid(UUIDS[row], row + 1))).collect();
    let builder = JoinFilterBuilder::default();
    builder.add(&[&mixed as &dyn Array, &numbers, &mixed][..]).unwrap();
    let filter = builder.finish().unwrap();

    let Column([uuids], [field]) = make_uuids(&UUIDS);
    let fields = [field.clone(), Field::new("n", DataType::Int32, true).into(), field];
    let mask = filter.mask(Keys::with_fields(&[uuids.clone(), numbers, uuids], &fields)).unwrap();
    assert_eq!(mask, BooleanArray::from(vec![true, true, false]));
}

#[test]
fn other_extension_types_match_by_logical_type_or_are_rejected_by_name() {
    let bytes = || Int8Array::from(vec![0, 1, -7]);
    let filter = build_filter(&BooleanArray::from(vec![true]));
    assert_eq!(probe_keys(&filter, &Column::with_extension(bytes(), "arrow.bool8")), [1, 2]);
    assert_eq!(probe_keys(&filter, &Column::with_extension(bytes(), "example.flag")), [1]);
    for name in ["pandas.period", "arrow.opaque", "arrow.parquet.variant"] {
        assert_type_error(filter.count_keys(&Column::with_extension(bytes(), name)), name);
    }

    let instants = TimestampSecondArray::from(vec![5, 5, 6]).with_timezone("UTC");
    let filter = build_filter(&instants.slice(0, 1));
    let parts =
        make_struct([("timestamp", &instants), ("offset", &Int16Array::from(vec![0, 60, 0]))]);
    assert_eq!(
        probe_keys(&filter, &Column::with_extension(parts, "arrow.timestamp_with_offset")),
        [0, 1]
    );
}

fn make_struct<const N: usize>(fields: [(&str, &dyn Array); N]) -> StructArray {
    let fields = fields.map(|(name, array)| (name, array.slice(0, array.len())));
    StructArray::try_from(fields.to_vec()).unwrap()
}

#[test]
fn struct_fields_in_another_order_are_rejected() {
    let (one, two) = (Int32Array::from(vec![1]), Int32Array::from(vec![2]));
    let filter = build_filter(&make_struct([("a", &one), ("b", &two)]));
    assert_type_error(filter.count_keys(&make_struct([("B", &two), ("a", &one)])), "one order");
    assert_eq!(probe_keys(&filter, &make_struct([("A", &one), ("b", &two)])), [0]);
    assert_eq!(probe_keys(&filter, &make_struct([("x", &one), ("y", &two)])), [0]);
    assert_eq!(probe_keys(&filter, make_struct([("b", &one), ("a", &two)]).columns()), [0]);
}

#[test]
fn nulls_inside_a_struct_can_be_values() {
    let (fields, columns, _) = make_struct([
        ("a", &Int32Array::new(vec![7, 8, 9].into(), Some(NullBuffer::new_null(3)))),
        ("b", &Int32Array::from(vec![1, 1, 2])),
    ])
    .into_parts();
    let rows = StructArray::new(fields, columns, Some(vec![true, true, false].into()));
    let filter = build_filter(Keys::from(&rows.slice(0, 1)).with_struct_nulls_equal());
    assert_eq!(probe_keys(&filter, Keys::from(&rows).with_struct_nulls_equal()), [0, 1]);
    assert!(probe_keys(&filter, &rows).is_empty());
    assert_eq!(build_filter(Keys::from(&rows).with_struct_nulls_equal()).len(), 2);
}

#[test]
fn infinity_in_two_units_is_rejected() {
    let dates = Date32Array::from(vec![i32::MAX, 1]);
    let micros = TimestampMicrosecondArray::from(vec![-i64::MAX, 86_400_000_000]);
    let nanos = TimestampNanosecondArray::from(vec![i64::MAX]);
    let filter = build_filter(&dates);
    assert_eq!(probe_keys(&filter, &dates), [0, 1]);
    assert_eq!(probe_keys(&filter, &micros.slice(1, 1)), [0]);
    assert_type_error(filter.count_keys(&micros), "infinity");
    assert_type_error(Value::Timestamp(i64::MAX.into()).key_for(&filter), "infinity");
    assert_type_error(build_filter(&micros).count_keys(&nanos), "infinity");
}

#[test]
fn the_kinds_to_parse_text_as_only_accumulate() {
    let mut filter = build_filter(&Float32Array::from(vec![0.1]));
    let get_kinds = |filter: &CuckooFilter| filter.key_type().unwrap().unwrap().parse_kinds(0);
    assert_eq!(get_kinds(&filter), [Kind::Float32]);
    filter.insert_value(Value::Int(3)).unwrap();
    assert_eq!(get_kinds(&filter), [Kind::Float32, Kind::Int]);
    filter.insert_value(Value::Float64(0.2)).unwrap();
    assert_eq!(get_kinds(&filter), [Kind::Float64, Kind::Float32, Kind::Int]);
    assert_eq!(filter.tag(), b"\0key\x02\x00\x06\x00\x00\x64\x00\x00\x00\x00");

    let mut digests = Digests::default();
    for number in [0.1, 0.2, 0.3] {
        digests
            .push_candidates(&[[Value::Float64(number), Value::Float32(number as f32)]])
            .unwrap();
    }
    assert_eq!(probe_keys(&filter, &digests), [0, 1]);
}
