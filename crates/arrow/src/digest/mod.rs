//! From Arrow arrays to the core's columns of digests, without copying.

mod adapt;
mod array;
mod decimal;
mod forms;
mod magnitude;
mod rows;

pub(crate) use self::{
    adapt::{AnyColumn, make_value_column},
    array::{make_column, with_indices},
    decimal::digest_decimal,
    forms::{find_infinity, find_spellings, make_bytes_reader},
    magnitude::find_magnitude_flags,
    rows::{CompositeColumn, NullableColumn},
};

/// The digest of a null, where nulls are equal. It is part of the file format.
pub(crate) const NULL_DIGEST: u64 = 0x8F1B_BCDC_A54F_F53A;
