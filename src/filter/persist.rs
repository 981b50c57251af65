//! Saving and loading, for every filter with the stable hash.

use std::io::{Read, Write};
#[cfg(feature = "fs")]
use std::path::Path;

use super::{
    Filter,
    store::{Load, Store},
};
use crate::{
    Error,
    format::{self, Image, Kind, SortBuffer},
    table::Table,
};

impl<S: Store> Filter<S> {
    /// The bytes of a saved filter, which load on any platform and in every later release.
    ///
    /// # Panics
    /// If memory runs out, which [`try_to_bytes`](Self::try_to_bytes) returns as an error.
    pub fn to_bytes(&self) -> Vec<u8> {
        self.try_to_bytes().unwrap_or_else(|error| panic!("{error}"))
    }

    /// [`to_bytes`](Self::to_bytes), for a caller that handles a lack of memory.
    ///
    /// # Errors
    /// [`Error::OutOfMemory`].
    pub fn try_to_bytes(&self) -> Result<Vec<u8>, Error> {
        self.with_image(format::to_bytes)
    }

    /// Writes what [`to_bytes`](Self::to_bytes) returns, without holding it in memory.
    ///
    /// # Errors
    /// [`Error::Io`] or [`Error::OutOfMemory`].
    pub fn write_to(&self, mut writer: impl Write) -> Result<(), Error> {
        self.with_image(|image| Ok(format::write_to(image, &mut writer)?))
    }

    /// Saves the filter durably. A kill or a full disk leaves either the old file or the new one.
    ///
    /// It keeps an old file's permissions, and writes through a symbolic link. A kill can also
    /// leave a `.cuckoo-*.tmp` file in the same directory, which is safe to delete.
    ///
    /// # Errors
    /// [`Error::Io`] or [`Error::OutOfMemory`].
    #[cfg(feature = "fs")]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        self.with_image(|image| Ok(format::save(image, path.as_ref())?))
    }

    fn with_image<R>(&self, body: impl FnOnce(Image) -> Result<R, Error>) -> Result<R, Error> {
        let (kind, settings) = (self.0.kind(), self.0.settings());
        self.0.inspect(|table| {
            let sort_buffer = &SortBuffer::new(table.sides)?;
            body(Image { kind, settings, table, sort_buffer })
        })
    }
}

impl<S: Load> Filter<S> {
    /// Copies a filter out of what [`to_bytes`](Self::to_bytes) returned.
    ///
    /// # Errors
    /// [`Error::Corrupt`], [`Error::NewerVersion`], [`Error::Unsupported`], [`Error::WrongKind`]
    /// or [`Error::OutOfMemory`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        format::from_bytes(bytes, S::accept).map(Self::from_saved)
    }

    /// Reads one filter from a stream, and leaves whatever follows it unread.
    ///
    /// # Errors
    /// [`Error::Io`], and those of [`from_bytes`](Self::from_bytes).
    pub fn read_from(mut reader: impl Read) -> Result<Self, Error> {
        format::read_from(&mut reader, None, S::accept).map(Self::from_saved)
    }

    /// Loads what [`save`](Self::save) wrote.
    ///
    /// # Errors
    /// [`Error::Io`], and those of [`from_bytes`](Self::from_bytes).
    #[cfg(feature = "fs")]
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        format::load(path.as_ref(), S::accept).map(Self::from_saved)
    }

    pub(super) fn from_saved((kind, table): (Kind, Table)) -> Self {
        Self(S::from_table(kind, table))
    }
}
