//! A column of digests for each Arrow layout. The digest of a null slot is arbitrary.

use arrow_array::{
    Array, GenericByteArray, GenericByteViewArray,
    cast::AsArray,
    downcast_integer_array, downcast_primitive_array,
    types::{ByteArrayType, ByteViewType},
};
use arrow_buffer::{ArrowNativeType, i256};
use arrow_schema::{DataType, TimeUnit};
use cuckoo_simd::{Backend, Key};
use half::f16;

use super::{
    adapt::{
        AnyColumn, get_address_range, make_row_column, make_simd_column, make_string_column,
        make_value_column,
    },
    decimal::{digest_decimal, make_decimal_column},
};
use crate::{Error, Kind, value::NANOSECONDS_PER_DAY};

/// Evaluates `$body` with a dictionary's indices as a slice of their own integer type.
macro_rules! with_indices {
    ($dictionary:expr, |$indices:ident| $body:expr) => {{
        let keys = $dictionary.keys();
        arrow_array::downcast_integer_array!(
            keys => {
                let $indices = &keys.values()[..];
                $body
            }
            other => unreachable!("Arrow has no dictionary with {other} indices"),
        )
    }};
}
pub(crate) use with_indices;

/// Views `array` as digests.
pub(crate) fn make_column(array: &dyn Array) -> Result<AnyColumn<'_>, Error> {
    use DataType as T;
    Ok(match array.data_type() {
        T::Null => make_row_column(array.len(), |_| 0, |_| Default::default()),
        T::Boolean => {
            let bits = array.as_boolean().values();
            make_row_column(bits.len(), |row| bits.value(row).digest(), |_| Default::default())
        }
        T::Float16 => make_value_column(get_values::<f16>(array), |value| value.to_f64().digest()),
        T::Float32 => Box::new(get_values::<f32>(array)),
        T::Float64 => Box::new(get_values::<f64>(array)),
        &T::Decimal32(_, scale) => make_decimal_column(get_values::<i32>(array), scale),
        &T::Decimal64(_, scale) => make_decimal_column(get_values::<i64>(array), scale),
        &T::Decimal128(_, scale) => make_decimal_column(get_values::<i128>(array), scale),
        &T::Decimal256(_, scale) => make_value_column(get_values::<i256>(array), move |digits| {
            digest_decimal(digits, scale.into())
        }),
        T::Utf8 => make_bytes_column(array.as_string::<i32>()),
        T::LargeUtf8 => make_bytes_column(array.as_string::<i64>()),
        T::Binary => make_bytes_column(array.as_binary::<i32>()),
        T::LargeBinary => make_bytes_column(array.as_binary::<i64>()),
        T::Utf8View => make_view_column(array.as_string_view()),
        T::BinaryView => make_view_column(array.as_binary_view()),
        T::FixedSizeBinary(_) => {
            let array = array.as_fixed_size_binary();
            let (data, width) = (array.value_data(), array.value_length() as usize);
            make_row_column(
                array.len(),
                |row| array.value(row).digest(),
                move |rows| get_address_range(&data[rows.start * width..rows.end * width]),
            )
        }
        T::Date32 => make_temporal_column::<i32>(array, NANOSECONDS_PER_DAY),
        T::Date64 => {
            make_temporal_column::<i64>(array, get_unit_nanoseconds(TimeUnit::Millisecond))
        }
        T::Time32(unit) => make_temporal_column::<i32>(array, get_unit_nanoseconds(*unit)),
        T::Timestamp(unit, _) | T::Time64(unit) | T::Duration(unit) => {
            make_temporal_column::<i64>(array, get_unit_nanoseconds(*unit))
        }
        T::Dictionary(..) => make_dictionary_column(array)?,
        _ => downcast_integer_array!(
            array => Box::new(&array.values()[..]),
            other => return Err(Kind::make_unsupported_error(other)),
        ),
    })
}

/// The values of a primitive `array` whose native type is `N`.
pub(super) fn get_values<N: ArrowNativeType>(array: &dyn Array) -> &[N] {
    let buffer = downcast_primitive_array!(
        array => array.values().inner(),
        other => unreachable!("expected a primitive array, found {other}"),
    );
    buffer.typed_data()
}

fn make_bytes_column<T: ByteArrayType>(array: &GenericByteArray<T>) -> AnyColumn<'_> {
    let get_offset = |row: usize| array.value_offsets()[row].as_usize();
    make_string_column(
        array.len(),
        #[inline(always)]
        |row| AsRef::<[u8]>::as_ref(array.value(row)),
        move |rows| {
            get_address_range(&array.value_data()[get_offset(rows.start)..get_offset(rows.end)])
        },
    )
}

fn make_view_column<T: ByteViewType>(array: &GenericByteViewArray<T>) -> AnyColumn<'_> {
    make_string_column(
        array.len(),
        #[inline(always)]
        |row| AsRef::<[u8]>::as_ref(array.value(row)),
        |rows| get_address_range(&array.views()[rows]),
    )
}

/// The number of nanoseconds per `unit`.
pub(super) fn get_unit_nanoseconds(unit: TimeUnit) -> i64 {
    match unit {
        TimeUnit::Second => 1_000_000_000,
        TimeUnit::Millisecond => 1_000_000,
        TimeUnit::Microsecond => 1_000,
        TimeUnit::Nanosecond => 1,
    }
}

/// Digests each temporal value as its count of nanoseconds, so that units compare.
fn make_temporal_column<N: ArrowNativeType + Into<i64> + Key>(
    array: &dyn Array,
    unit_nanoseconds: i64,
) -> AnyColumn<'_> {
    let values = get_values::<N>(array);
    if unit_nanoseconds == 1 {
        return Box::new(values);
    }
    // 64 bits of nanoseconds span the years 1678 to 2261.
    let limit = (i64::MAX / unit_nanoseconds).unsigned_abs();
    let fast_path = move |value: N| {
        let value: i64 = value.into();
        (value.wrapping_mul(unit_nanoseconds).digest(), value.unsigned_abs() <= limit)
    };
    make_simd_column(values, fast_path, move |value| {
        (i128::from(value.into()) * i128::from(unit_nanoseconds)).digest()
    })
}

fn make_dictionary_column(array: &dyn Array) -> Result<AnyColumn<'_>, Error> {
    let dictionary = array.as_any_dictionary();
    let values = make_column(dictionary.values())?;
    let value_count = values.rows();
    // The index in a null slot may be out of range.
    Ok(if value_count <= array.len() {
        let mut digests = vec![0; value_count];
        values.digest_into(0, &mut digests, Backend::best());
        with_indices!(dictionary, |indices| make_value_column(indices, move |index| {
            digests.get(index.as_usize()).copied().unwrap_or(0)
        }))
    } else {
        with_indices!(dictionary, |indices| make_value_column(indices, move |index| {
            if index.as_usize() < value_count { values.digest_at(index.as_usize()) } else { 0 }
        }))
    })
}
