//! From a table to bytes and back. `docs/format.md` specifies them.

#[cfg(feature = "fs")]
mod file;
mod header;
mod read;
mod sides;
mod write;

#[cfg(feature = "fs")]
pub(crate) use self::file::{load, save};
pub(crate) use self::{
    header::Kind,
    read::{Counts, Window, from_bytes, read_from, view},
    sides::SortBuffer,
    write::{Image, to_bytes, write_to},
};

use crate::Error;

/// The most bytes that a filter's tag may have.
pub const MAX_TAG_LEN: usize = 1024;

/// The table is hashed and copied in pieces that stay in the cache between the two.
const PIECE: usize = 256 << 10;
const CHECKSUM_LEN: usize = 8;

pub(crate) fn check_tag(tag: &[u8]) -> Result<(), Error> {
    if tag.len() > MAX_TAG_LEN {
        let cause = format!("a tag of {} bytes is past the limit of {MAX_TAG_LEN}", tag.len());
        return Err(Error::InvalidSetting(cause));
    }
    Ok(())
}

fn require(holds: bool, cause: &str) -> Result<(), Error> {
    holds.ok_or_else(|| Error::Corrupt(cause.into()))
}
