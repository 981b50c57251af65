//! The read-only filter.

#[cfg(feature = "mmap")]
use std::{fs::File, path::Path};

#[cfg(feature = "mmap")]
use memmap2::Mmap;

use super::{
    Builder, Filter,
    membership::try_collect,
    store::{Load, Plain},
};
use crate::{
    Column, Error, Key,
    format::{self, Counts, Kind, Window},
    table::{Memory, Table},
};

/// A read-only filter: the one to put in front of a join, and the view of a mapped file.
///
/// It keeps one fingerprint for all the copies of a key, so it has no `remove`. It loads a file
/// of any kind, and no type that can remove loads its files. `B` holds the table.
///
/// ```
/// use cuckoo_simd::FrozenFilter;
///
/// let filter = FrozenFilter::from_keys(&[7, 7, 7, 9])?;
/// assert_eq!(filter.len(), 2);
///
/// let bytes = filter.to_bytes();
/// assert!(FrozenFilter::view(&bytes)?.contains(&9));
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
///
/// ```compile_fail
/// cuckoo_simd::FrozenFilter::from_keys(&[7]).unwrap().remove(&7);
/// ```
pub type FrozenFilter<B = Memory> = Filter<Frozen<B>>;

/// The store of a [`FrozenFilter`].
#[derive(Clone)]
pub struct Frozen<B = Memory>(Table<Window<B>>);

impl FrozenFilter {
    /// A filter sized for the distinct ones among `keys`, with at most 0.0125% false positives.
    ///
    /// # Errors
    /// As for [`Builder::build`].
    pub fn from_keys<K: Key>(keys: &[K]) -> Result<Self, Error> {
        Self::from_column(&keys)
    }

    /// [`from_keys`](Self::from_keys) for the valid rows of a column.
    ///
    /// # Errors
    /// As for [`Builder::build`].
    pub fn from_column(keys: &dyn Column) -> Result<Self, Error> {
        Self::builder().build_frozen(keys)
    }

    /// Starts a filter with other settings than the defaults. End with [`Builder::build_frozen`].
    pub fn builder() -> Builder<Self> {
        Builder::with_capacity(0)
    }

    /// [`from_keys`](Self::from_keys) for an iterator. It holds 8 bytes for each key while it builds.
    ///
    /// ```
    /// let filter = cuckoo_simd::FrozenFilter::try_from_iter((0..1000).map(|row| row % 10))?;
    /// assert_eq!(filter.len(), 10);
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Builder::build`].
    pub fn try_from_iter<K: Key>(keys: impl IntoIterator<Item = K>) -> Result<Self, Error> {
        Self::from_keys(&try_collect(keys.into_iter().map(|key| key.digest()))?)
    }
}

impl Default for FrozenFilter {
    /// The filter of no keys.
    fn default() -> Self {
        Self::builder().build().unwrap_or_else(|error| panic!("{error}"))
    }
}

impl<B: AsRef<[u8]>> FrozenFilter<B> {
    /// Checks a saved filter of any kind, once, and then probes its table where it lies.
    ///
    /// `bytes` may be borrowed or owned, and need no alignment.
    ///
    /// # Errors
    /// [`Error::Corrupt`], [`Error::NewerVersion`], [`Error::Unsupported`] or
    /// [`Error::OutOfMemory`].
    pub fn view(bytes: B) -> Result<Self, Error> {
        Ok(Self(Frozen(format::view(bytes)?)))
    }
}

#[cfg(feature = "mmap")]
impl FrozenFilter<Mmap> {
    /// A [`view`](Self::view) of a file that is mapped into memory, which processes can share.
    ///
    /// # Safety
    /// Nothing may write to the file or truncate it while the filter lives. [`save`](Self::save)
    /// does neither: it puts a new file in its place, and the mapping keeps the old one.
    ///
    /// # Errors
    /// [`Error::Io`], and those of [`view`](Self::view).
    #[allow(unsafe_code)]
    pub unsafe fn map(path: impl AsRef<Path>) -> Result<Self, Error> {
        let file = File::open(path)?;
        // SAFETY: the caller promises that the file will not change.
        Self::view(unsafe { Mmap::map(&file) }?)
    }
}

impl Frozen {
    pub(super) fn new(mut table: Table) -> Self {
        table.drop_copies();
        Self(table.map_buckets(Window::whole))
    }
}

impl<B: AsRef<[u8]>> Plain for Frozen<B> {
    type Buckets = Window<B>;

    fn table_kind(&self) -> Kind {
        Kind::Frozen
    }

    #[inline]
    fn table(&self) -> &Table<Window<B>> {
        &self.0
    }

    fn table_mut(&mut self) -> &mut Table<Window<B>> {
        &mut self.0
    }
}

impl Load for Frozen {
    fn accept(_: Kind) -> Result<Counts, Error> {
        Ok(Counts::Skip)
    }

    fn from_table(_: Kind, table: Table) -> Self {
        Self::new(table)
    }
}
