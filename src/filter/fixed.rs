//! The plain filter.

use super::{
    Builder, Filter, build_to_fit,
    membership::try_collect,
    store::{Counting, Exclusive, Load, Plain, check_mergeable, wrong_kind},
};
use crate::{
    Column, Error, Key, Update, batch, estimate_distinct,
    format::{Counts, Kind},
    table::{Memory, Table, TableMut},
};

/// A multiset of keys, of fixed capacity, that may answer "present" wrongly but never "absent".
///
/// ```
/// use cuckoo_simd::CuckooFilter;
///
/// let mut filter = CuckooFilter::with_capacity(1000)?;
/// filter.insert_batch(&["fig", "pear", "fig"])?;
/// assert_eq!(filter.count("fig"), 2);
/// assert!(filter.remove("pear"));
/// assert_eq!(filter.contains_batch(&["fig", "pear"]).iter_ones().collect::<Vec<_>>(), [0]);
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
pub type CuckooFilter = Filter<Fixed>;

/// The store of a [`CuckooFilter`].
#[derive(Clone)]
pub struct Fixed(pub(super) Table);

impl CuckooFilter {
    /// A filter for `capacity` distinct keys, with at most 0.0125% false positives.
    ///
    /// # Errors
    /// As for [`Builder::build`].
    pub fn with_capacity(capacity: usize) -> Result<Self, Error> {
        Self::builder(capacity).build()
    }

    /// Starts a filter for `capacity` distinct keys, with other settings than the defaults.
    pub fn builder(capacity: usize) -> Builder {
        Builder::new(capacity)
    }

    /// A filter of `keys`, with a capacity about 3% above the distinct ones. It holds 8 bytes for
    /// each key while it builds. To leave room for more keys, use [`try_extend`](Self::try_extend).
    ///
    /// ```
    /// let filter = cuckoo_simd::CuckooFilter::try_from_iter("to be or not to be".split(' '))?;
    /// assert_eq!((filter.len(), filter.count("be")), (6, 2));
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Builder::build`].
    pub fn try_from_iter<K: Key>(keys: impl IntoIterator<Item = K>) -> Result<Self, Error> {
        let digests = try_collect(keys.into_iter().map(|key| key.digest()))?;
        build_to_fit(estimate_distinct(&digests), 0, digests.rows(), |capacity| {
            let mut filter = Self::with_capacity(capacity)?;
            filter.insert_column(&digests).map(|()| filter)
        })
    }
}

impl Plain for Fixed {
    type Buckets = Memory;

    fn table_kind(&self) -> Kind {
        Kind::Fixed
    }

    #[inline]
    fn table(&self) -> &Table {
        &self.0
    }

    fn table_mut(&mut self) -> &mut Table {
        &mut self.0
    }
}

impl Counting for Fixed {}

impl Exclusive for Fixed {
    #[inline]
    fn view_mut(&mut self) -> TableMut<'_> {
        self.0.view_mut()
    }

    fn into_table(self) -> Table {
        self.0
    }

    fn merge(&mut self, other: &Self) -> Result<(), Error> {
        check_mergeable(&self.0.settings, &other.0.settings, false)?;
        batch::merge(&mut self.view_mut(), other.0.view())
    }
}

impl Load for Fixed {
    fn accept(kind: Kind) -> Result<Counts, Error> {
        if kind == Kind::Fixed { Ok(Counts::Keep) } else { Err(wrong_kind(kind, "CuckooFilter")) }
    }

    fn from_table(_: Kind, table: Table) -> Self {
        Self(table)
    }
}
