//! A filter whose kind is known only at run time.

use std::io::{Read, Write};
#[cfg(feature = "fs")]
use std::path::Path;

use super::{CuckooFilter, Filter, FrozenFilter, GrowingFilter, MembershipMut, Merge};
use crate::{
    Backend, Bitmap, Column, Error, Key, Probe, Update,
    format::{self, Counts, Kind},
    table::Table,
};

/// Whichever type a file was saved from, for tools that open any of them.
///
/// Each method is that of [`Filter`], with its errors. A change to a frozen filter returns
/// [`Error::Frozen`]. A program that only probes can load every kind as a [`FrozenFilter`].
///
/// ```
/// use cuckoo_simd::{AnyFilter, Error, GrowingFilter};
///
/// let mut filter = AnyFilter::from_bytes(&GrowingFilter::default().to_bytes())?;
/// filter.insert_batch(&[1, 2])?;
/// assert!(filter.contains(&2) && filter.len() == 2);
///
/// let mut frozen = AnyFilter::from(filter.freeze());
/// assert!(matches!(frozen.insert(&3), Err(Error::Frozen)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone, Debug)]
pub enum AnyFilter {
    /// Saved from a [`CuckooFilter`] or a [`ConcurrentFilter`](crate::ConcurrentFilter).
    Fixed(CuckooFilter),
    /// Saved from a [`GrowingFilter`].
    Growing(GrowingFilter),
    /// Saved from a [`FrozenFilter`].
    Frozen(FrozenFilter),
}

/// Evaluates `$body` with the filter inside, or `$frozen` for a frozen one if that is given.
macro_rules! dispatch {
    ($any:expr, |$filter:ident| $body:expr) => {
        dispatch!($any, |$filter| $body, |$filter| $body)
    };
    ($any:expr, |$filter:ident| $body:expr, |$frozen_filter:pat_param| $frozen:expr) => {
        match $any {
            AnyFilter::Fixed($filter) => $body,
            AnyFilter::Growing($filter) => $body,
            AnyFilter::Frozen($frozen_filter) => $frozen,
        }
    };
}

/// Loading and saving. No kind of file is [`Error::WrongKind`].
impl AnyFilter {
    /// See [`Filter::from_bytes`].
    pub fn from_bytes(bytes: &[u8]) -> Result<Self, Error> {
        format::from_bytes(bytes, |_| Ok(Counts::Keep)).map(Self::from_saved)
    }

    /// See [`Filter::read_from`].
    pub fn read_from(mut reader: impl Read) -> Result<Self, Error> {
        format::read_from(&mut reader, None, |_| Ok(Counts::Keep)).map(Self::from_saved)
    }

    /// See [`Filter::load`].
    #[cfg(feature = "fs")]
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Error> {
        format::load(path.as_ref(), |_| Ok(Counts::Keep)).map(Self::from_saved)
    }

    /// See [`Filter::to_bytes`].
    pub fn to_bytes(&self) -> Vec<u8> {
        dispatch!(self, |filter| filter.to_bytes())
    }

    /// See [`Filter::try_to_bytes`].
    pub fn try_to_bytes(&self) -> Result<Vec<u8>, Error> {
        dispatch!(self, |filter| filter.try_to_bytes())
    }

    /// See [`Filter::write_to`].
    pub fn write_to(&self, writer: impl Write) -> Result<(), Error> {
        dispatch!(self, |filter| filter.write_to(writer))
    }

    /// See [`Filter::save`].
    #[cfg(feature = "fs")]
    pub fn save(&self, path: impl AsRef<Path>) -> Result<(), Error> {
        dispatch!(self, |filter| filter.save(path))
    }

    /// See [`Filter::try_clone`].
    pub fn try_clone(&self) -> Result<Self, Error> {
        dispatch!(self, |filter| filter.try_clone().map(Self::from))
    }

    fn from_saved(saved: (Kind, Table)) -> Self {
        match saved.0 {
            Kind::Fixed => Self::Fixed(Filter::from_saved(saved)),
            Kind::Growing(_) => Self::Growing(Filter::from_saved(saved)),
            Kind::Frozen => Self::Frozen(Filter::from_saved(saved)),
        }
    }
}

/// Probes and properties.
impl AnyFilter {
    /// See [`Filter::contains`].
    #[inline]
    pub fn contains<K: Key + ?Sized>(&self, key: &K) -> bool {
        dispatch!(self, |filter| filter.contains(key))
    }

    /// See [`Filter::count`]. A frozen filter counts no copies, and so returns 0 or 1.
    pub fn count<K: Key + ?Sized>(&self, key: &K) -> usize {
        dispatch!(self, |filter| filter.count(key), |frozen| frozen.contains(key).into())
    }

    /// See [`Filter::contains_batch`].
    pub fn contains_batch<K: Key>(&self, keys: &[K]) -> Bitmap {
        dispatch!(self, |filter| filter.contains_batch(keys))
    }

    /// See [`Filter::contains_batch_into`].
    pub fn contains_batch_into<K: Key>(&self, keys: &[K], hits: &mut Bitmap) {
        dispatch!(self, |filter| filter.contains_batch_into(keys, hits));
    }

    /// See [`Filter::select_batch_into`].
    pub fn select_batch_into<K: Key>(&self, keys: &[K], rows: &mut Vec<u32>) -> Result<(), Error> {
        dispatch!(self, |filter| filter.select_batch_into(keys, rows))
    }

    /// See [`Filter::count_batch`].
    pub fn count_batch<K: Key>(&self, keys: &[K]) -> usize {
        dispatch!(self, |filter| filter.count_batch(keys))
    }

    /// See [`Filter::len`].
    pub fn len(&self) -> usize {
        dispatch!(self, |filter| filter.len())
    }

    /// See [`Filter::is_empty`].
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// See [`Filter::distinct_len`].
    #[inline]
    pub fn distinct_len(&self) -> usize {
        dispatch!(self, |filter| filter.distinct_len())
    }

    /// See [`Filter::capacity`].
    #[inline]
    pub fn capacity(&self) -> usize {
        dispatch!(self, |filter| filter.capacity())
    }

    /// See [`Filter::size_in_bytes`].
    pub fn size_in_bytes(&self) -> usize {
        dispatch!(self, |filter| filter.size_in_bytes())
    }

    /// See [`Filter::load_factor`].
    pub fn load_factor(&self) -> f64 {
        dispatch!(self, |filter| filter.load_factor())
    }

    /// See [`Filter::false_positive_rate`].
    pub fn false_positive_rate(&self) -> f64 {
        dispatch!(self, |filter| filter.false_positive_rate())
    }

    /// See [`Filter::max_false_positive_rate`].
    pub fn max_false_positive_rate(&self) -> f64 {
        dispatch!(self, |filter| filter.max_false_positive_rate())
    }

    /// See [`Filter::overflow_len`].
    pub fn overflow_len(&self) -> usize {
        dispatch!(self, |filter| filter.overflow_len())
    }

    /// See [`Filter::fingerprint_bits`].
    pub fn fingerprint_bits(&self) -> usize {
        dispatch!(self, |filter| filter.fingerprint_bits())
    }

    /// See [`Filter::bucket_slots`].
    pub fn bucket_slots(&self) -> usize {
        dispatch!(self, |filter| filter.bucket_slots())
    }

    /// See [`Filter::seed`].
    pub fn seed(&self) -> u64 {
        dispatch!(self, |filter| filter.seed())
    }

    /// See [`Filter::backend`].
    pub fn backend(&self) -> Backend {
        dispatch!(self, |filter| filter.backend())
    }

    /// See [`Filter::set_backend`].
    pub fn set_backend(&mut self, backend: Backend) -> Result<(), Error> {
        dispatch!(self, |filter| filter.set_backend(backend))
    }

    /// See [`Filter::tag`].
    pub fn tag(&self) -> &[u8] {
        dispatch!(self, |filter| filter.tag())
    }

    /// See [`Filter::set_tag`].
    pub fn set_tag(&mut self, tag: &[u8]) -> Result<(), Error> {
        dispatch!(self, |filter| filter.set_tag(tag))
    }
}

/// Changes.
impl AnyFilter {
    /// The filter to insert into and remove from, unless it is frozen.
    pub fn as_update(&mut self) -> Option<&mut dyn Update> {
        dispatch!(self, |filter| Some(filter), |_| None)
    }

    /// See [`Filter::insert`].
    #[inline]
    pub fn insert<K: Key + ?Sized>(&mut self, key: &K) -> Result<(), Error> {
        dispatch!(self, |filter| filter.insert(key), |_| Err(Error::Frozen))
    }

    /// See [`Filter::insert_batch`].
    pub fn insert_batch<K: Key>(&mut self, keys: &[K]) -> Result<(), Error> {
        self.insert_column(&keys)
    }

    /// See [`Filter::par_insert_batch`].
    #[cfg(feature = "rayon")]
    pub fn par_insert_batch<K: Key + Sync>(&mut self, keys: &[K]) -> Result<(), Error> {
        dispatch!(self, |filter| filter.par_insert_batch(keys), |_| Err(Error::Frozen))
    }

    /// See [`Filter::try_extend`].
    pub fn try_extend<K: Key>(&mut self, keys: impl IntoIterator<Item = K>) -> Result<(), Error> {
        MembershipMut::try_extend(self, keys)
    }

    /// See [`Filter::remove`]. A frozen filter removes nothing, and so returns `false`.
    #[inline]
    pub fn remove<K: Key + ?Sized>(&mut self, key: &K) -> bool {
        dispatch!(self, |filter| filter.remove(key), |_| false)
    }

    /// See [`Filter::remove_batch`].
    pub fn remove_batch<K: Key>(&mut self, keys: &[K]) -> Result<(), Error> {
        self.remove_column(&keys)
    }

    /// See [`Filter::clear`].
    pub fn clear(&mut self) -> Result<(), Error> {
        dispatch!(self, |filter| filter.clear(), |_| return Err(Error::Frozen));
        Ok(())
    }

    /// See [`Filter::merge`]. Filters of different kinds return [`Error::Mismatch`].
    pub fn merge(&mut self, other: &Self) -> Result<(), Error> {
        super::store::check_equal_tags(self.tag(), other.tag())?;
        self.merge_ignoring_tags(other)
    }

    /// See [`Filter::empty_like`].
    pub fn empty_like(&self) -> Result<Self, Error> {
        dispatch!(self, |filter| filter.empty_like().map(Self::from), |_| Err(Error::Frozen))
    }

    /// See [`Filter::freeze`].
    pub fn freeze(self) -> FrozenFilter {
        dispatch!(self, |filter| filter.freeze(), |frozen| frozen)
    }
}

impl From<CuckooFilter> for AnyFilter {
    fn from(filter: CuckooFilter) -> Self {
        Self::Fixed(filter)
    }
}

impl From<GrowingFilter> for AnyFilter {
    fn from(filter: GrowingFilter) -> Self {
        Self::Growing(filter)
    }
}

impl From<FrozenFilter> for AnyFilter {
    fn from(filter: FrozenFilter) -> Self {
        Self::Frozen(filter)
    }
}

impl Probe for AnyFilter {
    fn contains_column_into(&self, keys: &dyn Column, hits: &mut Bitmap) {
        dispatch!(self, |filter| filter.contains_column_into(keys, hits));
    }

    fn select_column_into(&self, keys: &dyn Column, rows: &mut Vec<u32>) -> Result<(), Error> {
        dispatch!(self, |filter| filter.select_column_into(keys, rows))
    }

    fn count_column(&self, keys: &dyn Column) -> usize {
        dispatch!(self, |filter| filter.count_column(keys))
    }

    fn tag(&self) -> &[u8] {
        AnyFilter::tag(self)
    }

    fn is_empty(&self) -> bool {
        AnyFilter::is_empty(self)
    }
}

impl Update for AnyFilter {
    fn insert_column(&mut self, keys: &dyn Column) -> Result<(), Error> {
        self.as_update().ok_or(Error::Frozen)?.insert_column(keys)
    }

    fn remove_column(&mut self, keys: &dyn Column) -> Result<(), Error> {
        self.as_update().ok_or(Error::Frozen)?.remove_column(keys)
    }

    fn set_tag(&mut self, tag: &[u8]) -> Result<(), Error> {
        AnyFilter::set_tag(self, tag)
    }

    #[inline]
    fn insert_digest(&mut self, digest: u64) -> Result<(), Error> {
        self.insert(&digest)
    }
}

impl Merge for AnyFilter {
    fn merge_ignoring_tags(&mut self, other: &Self) -> Result<(), Error> {
        match (self, other) {
            (Self::Fixed(filter), Self::Fixed(other)) => filter.merge_ignoring_tags(other),
            (Self::Growing(filter), Self::Growing(other)) => filter.merge_ignoring_tags(other),
            (Self::Frozen(_), _) | (_, Self::Frozen(_)) => Err(Error::Frozen),
            _ => Err(Error::Mismatch("one is a GrowingFilter and the other a CuckooFilter".into())),
        }
    }
}
