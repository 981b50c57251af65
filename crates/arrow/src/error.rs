//! The crate's error type.

use std::fmt;

use arrow_schema::ArrowError;

/// The error of any operation in this crate.
///
/// ```
/// # use cuckoo_simd_arrow::*;
/// assert!(matches!("list".parse::<KeyType>(), Err(Error::Invalid(_))));
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub enum Error {
    /// The keys cannot be compared with those of the filter, or their type cannot be a key.
    Type(String),
    /// An argument is invalid, such as key columns of unequal length or an unknown type name.
    Invalid(String),
    /// A batch of a join's build side is missing, so the filter would drop matching rows.
    Incomplete(String),
    /// An error of the underlying filter, such as a full table or an absent key in a removal.
    Filter(cuckoo_simd::Error),
    /// An Arrow kernel failed.
    Arrow(ArrowError),
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Type(cause) | Self::Invalid(cause) => f.write_str(cause),
            Self::Incomplete(cause) => write!(f, "the build side is incomplete: {cause}"),
            Self::Filter(error) => error.fmt(f),
            Self::Arrow(error) => error.fmt(f),
        }
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        match self {
            Self::Filter(error) => error.source(),
            Self::Arrow(error) => error.source(),
            _ => None,
        }
    }
}

impl From<cuckoo_simd::Error> for Error {
    fn from(error: cuckoo_simd::Error) -> Self {
        Self::Filter(error)
    }
}

impl From<ArrowError> for Error {
    fn from(error: ArrowError) -> Self {
        Self::Arrow(error)
    }
}
