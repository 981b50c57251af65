//! Values that are equal in a SQL join match or give an error, whatever their types and layouts.

use std::sync::Arc;

use arrow_array::{cast::AsArray, types::*, *};
use arrow_buffer::{NullBuffer, i256};
use arrow_select::take::take;
use cuckoo_simd::CuckooFilter;
use cuckoo_simd_arrow::{Digests, Error, KeyType, Keys, Kind, ProbeKeys, UpdateKeys, Value};

type Half = <Float16Type as ArrowPrimitiveType>::Native;

macro_rules! arrays {
    ($($array:expr),* $(,)?) => { vec![$(Arc::new($array) as ArrayRef),*] };
}

/// Wide fingerprints, so that no assertion encounters a false positive.
fn build_filter<'a>(keys: impl Into<Keys<'a>>, nulls_equal: bool) -> CuckooFilter {
    let mut filter = CuckooFilter::builder(10_000).fingerprint_bits(32).build().unwrap();
    filter.declare_key_type(&KeyType::default().with_nulls_equal(nulls_equal)).unwrap();
    filter.insert_keys(keys).unwrap();
    CuckooFilter::from_bytes(&filter.to_bytes()).unwrap()
}

/// Probes in every output form, and through `Digests`, and checks that they agree.
fn probe_keys<'a>(filter: &CuckooFilter, keys: impl Into<Keys<'a>>) -> Vec<bool> {
    let keys = keys.into();
    let mask = filter.contains_keys(keys.clone()).unwrap();
    let rows: Vec<_> = mask.values().set_indices_u32().collect();
    assert_eq!(filter.select_keys(keys.clone()).unwrap().values(), &rows);
    assert_eq!(filter.count_keys(keys.clone()).unwrap(), rows.len());
    let mut digests = Digests::default();
    digests.extend(keys).unwrap();
    assert_eq!(filter.contains_keys(&digests).unwrap(), mask);
    mask.iter().map(Option::unwrap).collect()
}

/// Each array holds the same two values, of which `first` is the first.
fn assert_all_match(first: Value, arrays: Vec<ArrayRef>) {
    for build in &arrays {
        let filter = build_filter(&build.slice(0, 1), false);
        assert!(filter.contains(&first.key_for(&filter).unwrap().unwrap()), "{build:?}");
        for probe in &arrays {
            assert_eq!(probe_keys(&filter, probe), [true, false], "{build:?} against {probe:?}");
        }
    }
}

fn make_decimals<T: DecimalType>(digits: [T::Native; 2], scale: i8) -> PrimitiveArray<T> {
    let array = PrimitiveArray::<T>::from_iter_values(digits);
    array.with_precision_and_scale(T::MAX_PRECISION, scale).unwrap()
}

fn append_zeros(digits: [i128; 2], zeros: u32) -> [i256; 2] {
    digits.map(|digits| i256::from_i128(digits) * i256::from_i128(10).wrapping_pow(zeros))
}

fn assert_rejected(left: &dyn Array, right: &dyn Array, expected: &[&str]) {
    for (build, keys) in [(left, right), (right, left)] {
        let mut filter = build_filter(build, false);
        let before = filter.to_bytes();
        for result in [
            filter.contains_keys(keys).map(drop),
            filter.insert_keys(keys),
            filter.remove_keys(keys),
            filter.merge_keys(&build_filter(keys, false), CuckooFilter::merge),
        ] {
            let Err(Error::Type(message)) = result else { panic!("{keys:?} gave {result:?}") };
            assert!(expected.iter().all(|text| message.contains(text)), "{message}");
        }
        assert_eq!(filter.to_bytes(), before);
    }
}

#[test]
fn numbers_match_across_types() {
    assert_all_match(
        Value::Int(1),
        arrays![
            BooleanArray::from(vec![true, false]),
            Int8Array::from(vec![1, 0]),
            Int16Array::from(vec![1, 0]),
            Int32Array::from(vec![1, 0]),
            Int64Array::from(vec![1, 0]),
            UInt8Array::from(vec![1, 0]),
            UInt16Array::from(vec![1, 0]),
            UInt32Array::from(vec![1, 0]),
            UInt64Array::from(vec![1, 0]),
            Float16Array::from(vec![Half::ONE, Half::ZERO]),
            Float32Array::from(vec![1.0, 0.0]),
            Float64Array::from(vec![1.0, -0.0]),
        ],
    );
    let zeros = arrays![Float64Array::from(vec![-0.0, 0.5]), Float32Array::from(vec![0.0, 0.5])];
    assert_all_match(Value::Int(0), zeros);
    let payload_nan = f64::from_bits(0xFFF0_0000_0000_0123);
    let nans =
        arrays![Float64Array::from(vec![payload_nan, 1.]), Float32Array::from(vec![f32::NAN, 1.])];
    assert_all_match(Value::Float64(f64::NAN), nans);
    let minus_one = build_filter(&Int64Array::from(vec![-1]), false);
    assert_eq!(probe_keys(&minus_one, &UInt64Array::from(vec![u64::MAX])), [false]);
}

#[test]
fn decimals_match_across_widths_and_scales() {
    assert_all_match(
        Value::Decimal { digits: i256::from_i128(-1500), scale: 3 },
        arrays![
            make_decimals::<Decimal32Type>([-15, -150], 1),
            make_decimals::<Decimal64Type>([-1500, -15_000], 3),
            make_decimals::<Decimal128Type>([-15 * 10i128.pow(29), -15 * 10i128.pow(30)], 30),
            make_decimals::<Decimal256Type>(append_zeros([-15, -150], 69), 70),
        ],
    );
    assert_all_match(
        Value::Int(700),
        arrays![
            Int16Array::from(vec![700, 0]),
            make_decimals::<Decimal32Type>([7, 0], -2),
            make_decimals::<Decimal128Type>([700, 0], 0),
            make_decimals::<Decimal128Type>([70_000, 0], 2),
            make_decimals::<Decimal256Type>(append_zeros([700, 0], 38), 38),
        ],
    );
    assert_all_match(
        Value::Decimal { digits: i256::ONE, scale: -60 },
        arrays![
            make_decimals::<Decimal128Type>([100, 101], -58),
            make_decimals::<Decimal256Type>(append_zeros([100, 101], 58), 0),
            make_decimals::<Decimal256Type>(append_zeros([100, 101], 63), 5),
        ],
    );
}

#[test]
fn random_decimals_keep_their_digest_when_rescaled() {
    let mut random = fastrand::Rng::with_seed(1);
    let filter = build_filter(&make_decimals::<Decimal32Type>([0, 1], 0), false);
    let get_digest = |digits, scale| Value::Decimal { digits, scale }.key_for(&filter).unwrap();
    for _ in 0..5000 {
        let digits = random.i128(..) >> random.u32(..128);
        let (scale, zeros) = (random.i32(-40..40), random.u32(..38));
        let [same, next] = append_zeros([digits, digits ^ 1], zeros);
        let expected = get_digest(i256::from_i128(digits), scale);
        assert_eq!(get_digest(same, scale + zeros as i32), expected);
        assert_ne!(get_digest(next, scale + zeros as i32), expected);
    }
}

#[test]
fn array_digests_equal_scalar_digests() {
    let mut random = fastrand::Rng::with_seed(3);
    let assert_same_digests = |array: &dyn Array, values: Vec<Value>| {
        let (mut from_array, mut from_values) = (Digests::default(), Digests::default());
        from_array.extend(array).unwrap();
        values.iter().for_each(|&value| from_values.push(&[value]).unwrap());
        assert_eq!(from_array.into_parts(), from_values.into_parts(), "{}", array.data_type());
    };
    // The first rows take the SIMD fast path, and the later rows the slow path.
    for scale in [-2, 0, 1, 3, 4, 10, 18, 38] {
        let mut generate_digits = |bits: u32, zeros: u32| {
            let power = 10i128.pow(random.u32(..=zeros));
            (random.i128(..) >> random.u32(128 - bits..128)) / power * power
        };
        let mut digits: Vec<_> = (0..1000).map(|_| generate_digits(64, 18)).collect();
        let unit = 10i128.pow((scale - 6).clamp(0, 18) as u32);
        digits.extend((0..600).map(|_| generate_digits(64, 18) * unit));
        digits.extend([i64::MIN.into(), i64::MAX.into(), 1 << 63]);
        digits.extend((0..300).map(|_| generate_digits(126, 37)));
        let array = Decimal128Array::from(digits.clone());
        let value = |&n| Value::Decimal { digits: i256::from_i128(n), scale: scale.into() };
        let values = digits.iter().map(value).collect();
        assert_same_digests(&array.with_precision_and_scale(38, scale).unwrap(), values);
    }
    let limit = i64::MAX / 1000;
    for last in [limit, -limit, limit + 1, -limit - 1, i64::MIN] {
        let micros: Vec<_> = (0..600).map(|_| random.i64(-limit..limit)).chain([last]).collect();
        let values = micros.iter().map(|&n| Value::Timestamp(i128::from(n) * 1000)).collect();
        assert_same_digests(&TimestampMicrosecondArray::from(micros), values);
    }
}

#[test]
fn times_match_across_units() {
    // 9999-12-31 is beyond 64 bits of nanoseconds.
    for day in [-3, 2_932_896] {
        let make_values = |per_second: i64| vec![i64::from(day) * 86_400 * per_second, 0];
        let mut dates = arrays![
            Date32Array::from(vec![day, 0]),
            Date64Array::from(make_values(1000)),
            TimestampSecondArray::from(make_values(1)),
            TimestampMillisecondArray::from(make_values(1000)),
            TimestampMicrosecondArray::from(make_values(1_000_000)),
        ];
        if day < 0 {
            dates.push(Arc::new(TimestampNanosecondArray::from(make_values(1_000_000_000))));
        }
        assert_all_match(Value::Date(day.into()), dates);
    }
    assert_all_match(
        Value::TimestampTz(5_000_000_000),
        arrays![
            TimestampSecondArray::from(vec![5, 6]).with_timezone("+02:00"),
            TimestampMillisecondArray::from(vec![5000, 6000]).with_timezone("Asia/Tokyo"),
        ],
    );
    assert_all_match(
        Value::Time(5_000_000_000),
        arrays![
            Time32SecondArray::from(vec![5, 6]),
            Time32MillisecondArray::from(vec![5000, 6000]),
            Time64MicrosecondArray::from(vec![5_000_000, 6_000_000]),
            Time64NanosecondArray::from(vec![5_000_000_000, 6_000_000_000]),
        ],
    );
    assert_all_match(
        Value::Duration(-5_000_000_000),
        arrays![
            DurationSecondArray::from(vec![-5, 6]),
            DurationMillisecondArray::from(vec![-5000, 6000]),
            DurationMicrosecondArray::from(vec![-5_000_000, 6_000_000]),
            DurationNanosecondArray::from(vec![-5_000_000_000, 6_000_000_000]),
        ],
    );
}

#[test]
fn strings_match_bytewise_across_layouts() {
    for strings in [["fig", "Fig"], ["longer than a view holds", "longer than a view hold "]] {
        let bytes = strings.map(str::as_bytes);
        assert_all_match(
            Value::Text(strings[0]),
            arrays![
                StringArray::from_iter_values(strings),
                LargeStringArray::from_iter_values(strings),
                StringViewArray::from_iter_values(strings),
                BinaryArray::from_iter_values(bytes),
                LargeBinaryArray::from_iter_values(bytes),
                BinaryViewArray::from_iter_values(bytes),
                FixedSizeBinaryArray::try_from_iter(bytes.into_iter()).unwrap(),
                DictionaryArray::<UInt8Type>::from_iter(strings),
            ],
        );
    }
}

#[test]
fn types_that_cannot_be_compared_are_rejected_by_name() {
    let (int, float) = (Int32Array::from(vec![1]), Float64Array::from(vec![1.0]));
    let (naive, date) = (TimestampSecondArray::from(vec![1]), Date32Array::from(vec![1]));
    assert_rejected(&StringArray::from(vec!["1"]), &int, &["text", "int"]);
    assert_rejected(&make_decimals::<Decimal128Type>([1, 2], 0), &float, &["decimal", "float64"]);
    assert_rejected(&naive.clone().with_timezone_utc(), &naive, &["timestamptz", "time zone"]);
    assert_rejected(&naive.clone().with_timezone_utc(), &date, &["timestamptz", "date"]);
    assert_rejected(&date, &int, &["date", "int"]);
    assert_rejected(&naive, &DurationSecondArray::from(vec![1]), &["timestamp", "duration"]);

    // Integers compare with both floats and decimals, but comparability is not transitive.
    let mut mixed = build_filter(&int, false);
    mixed.insert_keys(&float).unwrap();
    assert!(matches!(
        mixed.count_keys(&make_decimals::<Decimal32Type>([1, 2], 1)),
        Err(Error::Type(_))
    ));

    let list = ListArray::from_iter_primitive::<Int32Type, _, _>([Some([Some(1)])]);
    assert!(mixed.count_keys(&list).unwrap_err().to_string().contains("cannot be a key"));
}

#[test]
fn integers_and_floats_are_rejected_only_where_rounding_could_hide_a_match() {
    let make_int64 = |value: i64| Int64Array::from(vec![value]);
    let make_float64 = |value: i64| Float64Array::from(vec![value as f64]);
    let make_float32 = |value: i64| Float32Array::from(vec![value as f32]);
    for sign in [1, -1] {
        let (float64_limit, float32_limit) = (sign << 53, sign << 24);
        assert_rejected(
            &make_int64(float64_limit + sign),
            &make_float64(float64_limit),
            &["int", "float64", "2^53"],
        );
        assert_rejected(
            &make_int64(float32_limit + sign),
            &make_float32(float32_limit),
            &["int", "float32", "2^24"],
        );
        assert_all_match(Value::Int((float64_limit - sign).into()), {
            let pair = [float64_limit - sign, 1];
            arrays![
                Int64Array::from(pair.to_vec()),
                Float64Array::from(pair.map(|v| v as f64).to_vec())
            ]
        });
        assert_eq!(
            probe_keys(
                &build_filter(&make_int64(float32_limit + sign), false),
                &make_float64(float32_limit + sign)
            ),
            [true]
        );
        assert_eq!(
            probe_keys(&build_filter(&make_int64(float64_limit), false), &make_float64(7)),
            [false]
        );
        assert_eq!(
            probe_keys(&build_filter(&make_int64(7), false), &make_float64(float64_limit)),
            [false]
        );
    }

    assert_rejected(
        &make_int64(70_000),
        &Float16Array::from(vec![Half::INFINITY]),
        &["float16", "2^11"],
    );

    // Numbers in a null slot, or in a dictionary with no row that refers to them, do not count.
    let filter = build_filter(&Int64Array::from(vec![7, i64::MAX]), false);
    let values = Float64Array::from(vec![7.0, 1e18]);
    let masked = Float64Array::new(values.values().clone(), Some(vec![true, false].into()));
    assert_eq!(probe_keys(&filter, &masked), [true, false]);
    let dictionary = DictionaryArray::new(Int8Array::from(vec![0, 1]), Arc::new(values));
    assert_eq!(probe_keys(&filter, &dictionary.slice(0, 1)), [true]);
    assert!(matches!(filter.count_keys(&dictionary), Err(Error::Type(_))));
    assert!(matches!(Value::Float64(1e18).key_for(&filter), Err(Error::Type(_))));
}

#[test]
fn nulls_match_nothing_unless_declared_equal() {
    let build = Int64Array::from(vec![Some(0), None]);
    let no_nulls = Int64Array::from(vec![0]);
    let values = Arc::new(Int64Array::from(vec![Some(0), None]));
    // The index in a null slot is out of range, as Arrow allows.
    let indices =
        Int8Array::new(vec![0, 1, 99, 0].into(), Some(vec![true, true, false, true].into()));
    let plain = Int64Array::from(vec![Some(0), None, None, Some(0)]);
    for probe in arrays![plain, DictionaryArray::new(indices, values)] {
        assert_eq!(probe_keys(&build_filter(&build, false), &probe), [true, false, false, true]);
        assert_eq!(probe_keys(&build_filter(&no_nulls, true), &probe), [true, false, false, true]);
        assert_eq!(probe_keys(&build_filter(&build, true), &probe), [true; 4]);
        assert_eq!(build_filter(&probe, false).len(), 2);
    }
    assert_eq!(probe_keys(&build_filter(&build, true), &NullArray::new(1)), [true]);
    let no_values = DictionaryArray::new(Int8Array::new_null(2), Arc::new(no_nulls.slice(0, 0)));
    assert_eq!(probe_keys(&build_filter(&build, true), &no_values), [true; 2]);
    assert_eq!(probe_keys(&build_filter(&no_values, false), &no_values), [false; 2]);
    assert_eq!(probe_keys(&build_filter(&NullArray::new(1), false), &no_nulls), [false]);
    assert_eq!(Value::Null.key_for(&build_filter(&build, false)).unwrap(), None);
    let filter = build_filter(&build, true);
    assert!(filter.contains(&Value::Null.key_for(&filter).unwrap().unwrap()));
}

#[test]
fn keys_of_several_columns_match_column_by_column() {
    let build = arrays![
        Int8Array::from(vec![Some(1), Some(2), None]),
        StringArray::from(vec!["a", "b", "c"]),
    ];
    let probe = arrays![
        Float64Array::from(vec![Some(1.0), Some(1.0), None, None]),
        StringViewArray::from(vec!["a", "b", "c", "a"]),
    ];
    let filter = build_filter(&build[..], false);
    assert_eq!(probe_keys(&filter, &probe[..]), [true, false, false, false]);
    assert_eq!(probe_keys(&build_filter(&build[..], true), &probe[..]), [true, false, true, false]);
    assert!(filter.contains(&(2, "b")));
    assert_eq!(filter.key_type().unwrap(), Some(KeyType::new([Kind::Int, Kind::Text])));

    let (fields, columns, _) =
        StructArray::try_from(vec![("x", build[0].clone()), ("y", build[1].clone())])
            .unwrap()
            .into_parts();
    let rows = StructArray::new(fields, columns, Some(NullBuffer::from(vec![true, false, true])));
    assert_eq!(probe_keys(&filter, &rows), [true, false, false]);

    let mut values = Digests::default();
    values.push(&[Value::Int(2), Value::Binary(b"b")]).unwrap();
    values.push(&[Value::Null, Value::Text("c")]).unwrap();
    assert_eq!(probe_keys(&filter, &values), [true, false]);

    assert!(matches!(filter.count_keys(&probe[0]), Err(Error::Type(_))));
    assert!(matches!(filter.count_keys(&[&*probe[1], &*probe[0]][..]), Err(Error::Type(_))));
    assert!(matches!(filter.count_keys(&[&*probe[0], &*build[1]][..]), Err(Error::Invalid(_))));
    assert!(matches!(filter.count_keys(&probe[..0]), Err(Error::Invalid(_))));
}

#[test]
fn sliced_arrays_match_at_every_offset() {
    const ROW_COUNT: usize = 2300;
    let mut random = fastrand::Rng::with_seed(2);
    let ids: Vec<_> =
        (0..ROW_COUNT).map(|_| Some(random.i32(0..40)).filter(|&id| id != 1)).collect();
    let indices = Int32Array::from(ids.clone());
    let strings: ArrayRef =
        Arc::new(StringArray::from_iter_values((0..4000).map(|n| format!("{n:0>0$}", n % 20))));
    let text = take(&strings, &indices, None).unwrap();
    let digits = ids.iter().map(|id| id.map(|id| i128::from(id) * 10));
    let mut columns = arrays![
        indices.clone(),
        Decimal128Array::from_iter(digits),
        indices.reinterpret_cast::<Date32Type>(),
        StringViewArray::from(text.as_string::<i32>()),
        LargeStringArray::from_iter(text.as_string::<i32>()),
        DictionaryArray::new(indices.clone(), strings.slice(0, 40)),
        DictionaryArray::new(indices.clone(), strings),
    ];
    columns.push(text);

    let is_member = |id: &Option<i32>| id.is_none_or(|id| id % 3 == 0);
    let members = (0..ROW_COUNT as u32).filter(|&row| is_member(&ids[row as usize]));
    let members = UInt32Array::from_iter_values(members);
    for key in columns.chunks(1).chain([&columns[..]]) {
        for nulls_equal in [false, true] {
            let build: Vec<_> = key.iter().map(|c| take(c, &members, None).unwrap()).collect();
            let filter = build_filter(&build[..], nulls_equal);
            let expected = ids.iter().map(|id| is_member(id) && (nulls_equal || id.is_some()));
            let expected: Vec<_> = expected.collect();
            for offset in 0..=65 {
                let len = if offset % 16 == 1 { ROW_COUNT - offset } else { offset * 2 };
                let slices: Vec<_> = key.iter().map(|c| c.slice(offset, len)).collect();
                assert_eq!(probe_keys(&filter, &slices[..]), expected[offset..][..len], "{offset}");
            }
        }
    }
}
