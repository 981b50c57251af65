//! Warnings about text keys that are probably unintended, for every input format.

use arrow_array::{Array, cast::AsArray};
use arrow_schema::DataType;
use arrow_select::take::take;
use cuckoo_simd_arrow::Kind;

use crate::args;

/// The warning for a text key, unless a flag already handles its cause.
#[inline]
fn get_key_warning(key: &[u8], options: &args::InputOptions) -> Option<&'static str> {
    match key {
        [] if !options.nulls.iter().any(String::is_empty) => {
            Some("\"\" is an empty key and not a missing one; pass --null '' to skip it")
        }
        [b' ' | b'\t', ..] | [.., b' ' | b'\t'] if !options.trim => Some(
            "a key starts or ends with white space, which counts as part of it; \
             pass --trim to ignore it",
        ),
        [0xEF, 0xBB, 0xBF, ..] => Some(
            "a key starts with a byte-order mark, which counts as part of it; \
             pass files one by one instead of concatenating them",
        ),
        [digits @ .., b'.', b'0']
            if options.types.is_empty() && digits.iter().all(u8::is_ascii_digit) =>
        {
            Some("keys are text, so 12.0 is not 12; build with --type int if they are numbers")
        }
        _ => None,
    }
}

/// The first row of `keys` that has a warning, with that warning.
pub fn find_key_warning(
    keys: impl IntoIterator<Item = Option<impl AsRef<[u8]>>>,
    options: &args::InputOptions,
) -> Option<(usize, &'static str)> {
    let mut keys = keys.into_iter().enumerate();
    keys.find_map(|(row, key)| Some((row, get_key_warning(key?.as_ref(), options)?)))
}

/// [`find_key_warning`] for a column of any type. Only text has warnings.
pub fn check_text_column(
    keys: &dyn Array,
    options: &args::InputOptions,
) -> Option<(usize, &'static str)> {
    match keys.data_type() {
        DataType::Utf8 => find_key_warning(keys.as_string::<i32>(), options),
        DataType::LargeUtf8 => find_key_warning(keys.as_string::<i64>(), options),
        DataType::Utf8View => find_key_warning(keys.as_string_view(), options),
        DataType::Dictionary(..)
            if Kind::of(keys.data_type()).is_ok_and(|kind| kind == Kind::Text) =>
        {
            let dictionary = keys.as_any_dictionary();
            // Many batches may share one long dictionary, so it is not scanned for each.
            if dictionary.values().len() <= keys.len() {
                check_text_column(dictionary.values(), options)?;
            }
            check_text_column(&take(dictionary.values(), dictionary.keys(), None).ok()?, options)
        }
        _ => None,
    }
}
