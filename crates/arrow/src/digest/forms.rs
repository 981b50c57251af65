//! Scans an array for the [`Forms`] of its keys, and reads byte strings by row.

use arrow_array::{Array, cast::AsArray};
use arrow_buffer::{ArrowNativeType, NullBuffer};
use arrow_schema::DataType;
use arrow_select::take::take;

use super::{
    array::{get_unit_nanoseconds, get_values},
    magnitude::reduce_or,
    with_indices,
};
use crate::{Error, Kind, types::Forms, value::NANOSECONDS_PER_DAY};

/// Returns the bytes at a row that is not null.
pub(crate) type BytesReader<'a> = Box<dyn Fn(usize) -> &'a [u8] + 'a>;

/// A reader for an array of text or binary in any layout.
pub(crate) fn make_bytes_reader(array: &dyn Array) -> Result<BytesReader<'_>, Error> {
    macro_rules! read {
        ($array:expr) => {{
            let array = $array;
            Box::new(move |row| AsRef::<[u8]>::as_ref(array.value(row)))
        }};
    }
    Ok(match array.data_type() {
        DataType::Utf8 => read!(array.as_string::<i32>()),
        DataType::LargeUtf8 => read!(array.as_string::<i64>()),
        DataType::Utf8View => read!(array.as_string_view()),
        DataType::Binary => read!(array.as_binary::<i32>()),
        DataType::LargeBinary => read!(array.as_binary::<i64>()),
        DataType::BinaryView => read!(array.as_binary_view()),
        DataType::FixedSizeBinary(_) => read!(array.as_fixed_size_binary()),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let read_value = make_bytes_reader(dictionary.values())?;
            with_indices!(dictionary, |indices| Box::new(move |row| {
                read_value(indices[row].as_usize())
            }))
        }
        other => return Err(Kind::make_unsupported_error(other)),
    })
}

/// The spellings of UUIDs in the valid rows of a text array. It stops at the first other text.
pub(crate) fn find_spellings(
    array: &dyn Array,
    nulls: Option<&NullBuffer>,
) -> Result<Forms, Error> {
    let (read_bytes, mut forms) = (make_bytes_reader(array)?, Forms::NONE);
    for row in (0..array.len()).filter(|&row| nulls.is_none_or(|nulls| nulls.is_valid(row))) {
        forms = forms.union(Forms::from_text(read_bytes(row)), Kind::Text);
        if forms == Forms::ARBITRARY_TEXT {
            break;
        }
    }
    Ok(forms)
}

/// The unit of an array of dates or timestamps, if a valid row is `infinity` or `-infinity`.
pub(crate) fn find_infinity(array: &dyn Array, nulls: Option<&NullBuffer>) -> Result<Forms, Error> {
    let (is_found, nanoseconds) = match array.data_type() {
        DataType::Date32 => (
            reduce_or(get_values::<i32>(array), nulls, |days| days.wrapping_abs() == i32::MAX),
            i128::from(i32::MAX) * i128::from(NANOSECONDS_PER_DAY),
        ),
        &DataType::Timestamp(unit, _) => (
            reduce_or(get_values::<i64>(array), nulls, |value| value.wrapping_abs() == i64::MAX),
            i128::from(i64::MAX) * i128::from(get_unit_nanoseconds(unit)),
        ),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            return find_infinity(&take(dictionary.values(), dictionary.keys(), None)?, nulls);
        }
        _ => (false, 0),
    };
    Ok(if is_found { Forms::from_instant(nanoseconds) } else { Forms::NONE })
}
