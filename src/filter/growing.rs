//! The filter that doubles when it is full. [`Growth`] decides the tables that it passes through.

use super::{
    Builder, Filter,
    store::{Counting, Exclusive, Load, Plain, check_mergeable, wrong_kind},
};
use crate::{
    Error, Key, batch,
    error::try_to_vec,
    format::{Counts, Kind},
    geometry::Growth,
    table::{Copies, Memory, Settings, Table, TableMut, Tally},
};

/// A [`CuckooFilter`](crate::CuckooFilter) that grows by at least 10,000x without its keys, and
/// holds its false-positive rate throughout.
///
/// It stays one table, so a probe reads two buckets however far it has grown. It is full once a
/// further doubling would pass the rate, the ceiling from [`Builder::max_bytes`], or 15 billion keys.
/// On a 32-bit target, its table also stays under 1 GiB.
///
/// ```
/// use cuckoo_simd::GrowingFilter;
///
/// let mut filter = GrowingFilter::new(1000, 0.001)?;
/// let keys: Vec<u32> = (0..100_000).collect();
/// filter.insert_batch(&keys)?;
/// assert_eq!(filter.count_batch(&keys), keys.len());
/// assert!(filter.false_positive_rate() <= 0.001);
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
pub type GrowingFilter = Filter<Growing>;

const DEFAULT_INITIAL_CAPACITY: usize = 100_000;

/// The store of a [`GrowingFilter`].
#[derive(Clone)]
pub struct Growing {
    table: Table,
    growth: Growth,
}

impl GrowingFilter {
    /// A filter that takes at least `initial_capacity` distinct keys before it first grows.
    ///
    /// # Errors
    /// As for [`Builder::build_growing`].
    pub fn new(initial_capacity: usize, false_positive_rate: f64) -> Result<Self, Error> {
        Self::builder(initial_capacity).false_positive_rate(false_positive_rate).build()
    }

    /// Starts a filter with more settings.
    pub fn builder(initial_capacity: usize) -> Builder<Self> {
        Builder::with_capacity(initial_capacity)
    }

    /// A filter of `keys` with at most 0.0125% false positives, which it reads in batches. Its
    /// initial capacity is the iterator's lower bound, and at least that of the default filter.
    ///
    /// ```
    /// let filter = cuckoo_simd::GrowingFilter::try_from_iter((0..50_000).filter(|id| id % 2 == 0))?;
    /// assert_eq!(filter.len(), 25_000);
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    ///
    /// # Errors
    /// As for [`Builder::build_growing`] and [`try_extend`](Self::try_extend).
    pub fn try_from_iter<K: Key>(keys: impl IntoIterator<Item = K>) -> Result<Self, Error> {
        let keys = keys.into_iter();
        let mut filter = Self::builder(keys.size_hint().0.max(DEFAULT_INITIAL_CAPACITY)).build()?;
        filter.try_extend(keys).map(|()| filter)
    }

    /// The capacity at which the filter's rate or its ceiling stops it from growing.
    pub fn max_capacity(&self) -> usize {
        let first = Settings { tag: Vec::new(), ..self.0.table.settings };
        let tables = std::iter::successors(Some(first), |settings| self.0.next_settings(settings));
        tables.last().map_or(0, |settings| settings.capacity)
    }

    /// The ceiling on [`size_in_bytes`](Self::size_in_bytes), if there is one.
    pub fn max_bytes(&self) -> Option<usize> {
        Some(self.0.growth.max_bytes).filter(|&bytes| bytes < usize::MAX)
    }
}

impl Default for GrowingFilter {
    /// An empty filter with at most 0.0125% false positives, which can grow to a billion keys.
    fn default() -> Self {
        Self::builder(DEFAULT_INITIAL_CAPACITY).build().unwrap_or_else(|error| panic!("{error}"))
    }
}

impl Growing {
    /// The settings after a doubling, without the tag.
    fn next_settings(&self, settings: &Settings) -> Option<Settings> {
        let (geometry, capacity) = self.growth.doubled(&settings.geometry, settings.capacity)?;
        let next = Settings { geometry, capacity, tag: Vec::new(), ..*settings };
        (next.size_in_bytes(Tally::default()) <= self.growth.max_bytes).then_some(next)
    }

    /// The same keys in a table of twice the capacity, unless that is past a limit.
    fn doubled(&self) -> Result<Self, Error> {
        let full = || Error::Full { inserted: 0, capacity: self.table.settings.capacity };
        let settings = self.next_settings(&self.table.settings).ok_or_else(full)?;
        let tag = try_to_vec(&self.table.settings.tag)?;
        let mut table = Table::new(Settings { tag, ..settings })?;
        batch::absorb(&mut table.view_mut(), self.table.view())?;
        let fits = table.settings.size_in_bytes(table.tally) <= self.growth.max_bytes;
        if fits { Ok(Self { table, growth: self.growth }) } else { Err(full()) }
    }

    fn doublings(&self) -> u32 {
        self.table.settings.geometry.dimensions().borrowed_bits
    }

    /// Merges without growing.
    fn merge_in_place(&mut self, other: &Self) -> Result<(), Error> {
        if self.doublings() < other.doublings() {
            return Err(self.view_mut().full());
        }
        batch::merge(&mut self.view_mut(), other.table.view())
    }
}

impl Plain for Growing {
    type Buckets = Memory;

    fn table_kind(&self) -> Kind {
        Kind::Growing(self.growth)
    }

    #[inline]
    fn table(&self) -> &Table {
        &self.table
    }

    fn table_mut(&mut self) -> &mut Table {
        &mut self.table
    }
}

impl Counting for Growing {}

impl Exclusive for Growing {
    #[inline]
    fn view_mut(&mut self) -> TableMut<'_> {
        let fixed_bytes = self.table.settings.size_in_bytes(Tally::default());
        let max_side_bytes = match self.growth.max_bytes {
            usize::MAX => usize::MAX,
            ceiling => ceiling.saturating_sub(fixed_bytes),
        };
        TableMut { copies: Copies::Count { max_side_bytes }, ..self.table.view_mut() }
    }

    fn into_table(self) -> Table {
        self.table
    }

    fn grow(&mut self, refusal: Error) -> Result<(), Error> {
        // Below capacity it was a count of copies that did not fit, which no doubling helps.
        if self.table.tally.entries < self.table.settings.capacity {
            return Err(refusal);
        }
        *self = self.doubled()?;
        Ok(())
    }

    fn merge(&mut self, other: &Self) -> Result<(), Error> {
        let (ours, theirs) = (&self.table.settings, &other.table.settings);
        check_mergeable(ours, theirs, true)?;
        if self.growth.rate != other.growth.rate || !ours.geometry.started_like(&theirs.geometry) {
            let cause = "they did not start with the same capacity and false-positive rate";
            return Err(Error::Mismatch(cause.into()));
        }
        let capacity = ours.capacity;
        // Growing happens in a copy, so that a refusal leaves even the size as it was.
        let mut grown: Option<Self> = None;
        loop {
            let target = grown.as_mut().unwrap_or(self);
            match target.merge_in_place(other) {
                Ok(()) => break,
                Err(Error::Full { .. }) => match target.doubled() {
                    Err(Error::Full { .. }) => return Err(Error::Full { inserted: 0, capacity }),
                    doubled => grown = Some(doubled?),
                },
                Err(error) => return Err(error),
            }
        }
        if let Some(grown) = grown {
            *self = grown;
        }
        Ok(())
    }
}

impl Load for Growing {
    fn accept(kind: Kind) -> Result<Counts, Error> {
        if matches!(kind, Kind::Growing(_)) {
            Ok(Counts::Keep)
        } else {
            Err(wrong_kind(kind, "GrowingFilter"))
        }
    }

    fn from_table(kind: Kind, table: Table) -> Self {
        let Kind::Growing(growth) = kind else { unreachable!("`accept` refuses other kinds") };
        Self { table, growth }
    }
}
