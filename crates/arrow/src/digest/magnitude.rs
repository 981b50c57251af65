//! Scans an array for the numbers that make integers and floats unsafe to compare.

use std::ops::BitOr;

use arrow_array::{Array, cast::AsArray, downcast_integer_array};
use arrow_buffer::NullBuffer;
use arrow_schema::DataType;
use arrow_select::take::take;
use cuckoo_simd::Backend;
use half::f16;

use super::array::get_values;
use crate::{Error, Kind, types::MagnitudeFlags};

/// The magnitude flags of the rows of `array` that are valid in `nulls`.
pub(crate) fn find_magnitude_flags(
    array: &dyn Array,
    nulls: Option<&NullBuffer>,
) -> Result<MagnitudeFlags, Error> {
    Ok(match array.data_type() {
        DataType::Float16 => reduce_or(get_values::<f16>(array), nulls, |value| {
            MagnitudeFlags::from_float(Kind::Float16, value.into())
        }),
        DataType::Float32 => reduce_or(get_values::<f32>(array), nulls, |value| {
            MagnitudeFlags::from_float(Kind::Float32, value.into())
        }),
        DataType::Float64 => reduce_or(get_values::<f64>(array), nulls, |value| {
            MagnitudeFlags::from_float(Kind::Float64, value)
        }),
        DataType::Dictionary(..) => {
            let dictionary = array.as_any_dictionary();
            let values = dictionary.values();
            // Many batches may share one long dictionary, so it is not scanned in full for each.
            if values.len() <= array.len()
                && find_magnitude_flags(values, None)? == MagnitudeFlags::default()
            {
                return Ok(MagnitudeFlags::default());
            }
            // Only the values that a row refers to count.
            find_magnitude_flags(&take(values, dictionary.keys(), None)?, nulls)?
        }
        _ => downcast_integer_array!(
            array => MagnitudeFlags::from_integer(
                reduce_or(array.values(), nulls, |value| value.abs_diff(0)).into(),
            ),
            _ => MagnitudeFlags::default(),
        ),
    })
}

/// The bitwise OR of `bits` over the valid values.
pub(super) fn reduce_or<N: Copy, B>(
    values: &[N],
    nulls: Option<&NullBuffer>,
    bits: impl Fn(N) -> B,
) -> B
where
    B: Default + BitOr<Output = B>,
{
    Backend::best().vectorise(
        #[inline(always)]
        || {
            let mut result = B::default();
            let Some(nulls) = nulls else {
                return values.iter().fold(result, |result, &value| result | bits(value));
            };
            for (values, valid) in values.chunks(64).zip(nulls.inner().bit_chunks().iter_padded()) {
                for (row, &value) in values.iter().enumerate() {
                    result =
                        result | if valid >> row & 1 == 1 { bits(value) } else { B::default() };
                }
            }
            result
        },
    )
}
