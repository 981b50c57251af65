//! What a [`Filter`](super::Filter) needs from the store of its table.

use crate::{
    Backend, Column, Error,
    batch::{self, DigestSlice, Prober},
    format::{CountPolicy, FilterKind},
    table::{Table, TableCounters, TableMut, TableRef, TableSettings},
};

pub(crate) trait Store {
    fn kind(&self) -> FilterKind;
    fn settings(&self) -> &TableSettings;
    fn counters(&self) -> TableCounters;
    /// The two settings that can change: the back end and the tag.
    fn backend_and_tag_mut(&mut self) -> (&mut Backend, &mut Vec<u8>);
    /// Calls `body` with the whole table, while no writer is changing it.
    fn with_table<R>(&self, body: impl FnOnce(TableRef) -> R) -> R;

    /// A copy of the table, taken while no writer is changing it.
    fn try_copy_table(&self) -> Result<Table, Error> {
        self.with_table(|table| Table::try_from_view(table, self.settings()))
    }

    fn type_name(&self) -> &'static str {
        self.kind().type_name()
    }

    #[inline(always)]
    fn contains_digest(&self, digest: u64) -> bool {
        self.with_table(
            #[inline(always)]
            |table| batch::contains_digest(table, digest),
        )
    }

    /// Has the contract of [`batch::probe_batch`].
    fn probe_batch(&self, input: DigestSlice, hits: &mut [u64]) {
        self.with_table(|table| batch::probe_batch(table, input, hits));
    }

    #[inline]
    fn with_prober<R>(&self, body: impl FnOnce(Prober) -> R) -> R {
        body(Prober {
            backend: self.settings().backend,
            probe: &|input, hits| self.probe_batch(input, hits),
        })
    }
}

/// A store that has one table and no locks.
pub(crate) trait UnlockedStore {
    type Buckets: AsRef<[u8]>;
    fn table_kind(&self) -> FilterKind;
    fn table(&self) -> &Table<Self::Buckets>;
    fn table_mut(&mut self) -> &mut Table<Self::Buckets>;
}

impl<S: UnlockedStore> Store for S {
    fn kind(&self) -> FilterKind {
        self.table_kind()
    }

    #[inline]
    fn settings(&self) -> &TableSettings {
        &self.table().settings
    }

    #[inline]
    fn counters(&self) -> TableCounters {
        self.table().counters
    }

    fn backend_and_tag_mut(&mut self) -> (&mut Backend, &mut Vec<u8>) {
        self.table_mut().backend_and_tag_mut()
    }

    #[inline(always)]
    fn with_table<R>(&self, body: impl FnOnce(TableRef) -> R) -> R {
        body(self.table().view())
    }
}

/// A store that counts copies, and so can remove.
pub(crate) trait CountingStore: Store {
    fn count_copies(&self, digest: u64) -> usize {
        self.with_table(|table| batch::count_copies(table, digest))
    }
}

/// A store that changes through `&mut`.
pub(crate) trait ExclusiveStore: CountingStore + Sized {
    fn view_mut(&mut self) -> TableMut<'_>;
    fn into_table(self) -> Table;
    fn merge_store(&mut self, other: &Self) -> Result<(), Error>;

    /// Grows the table after an insert returned `error`, or returns that error.
    fn try_grow(&mut self, error: Error) -> Result<(), Error> {
        Err(error)
    }

    /// Calls `insert` with row 0, and again with the row of each error while the store can grow.
    fn insert_rows(
        &mut self,
        insert: impl Fn(&mut TableMut, usize) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let mut row = 0;
        while let Err(error) = insert(&mut self.view_mut(), row) {
            if matches!(error, Error::Cancelled { .. }) {
                return Err(error);
            }
            row = error.position().unwrap_or(row);
            self.try_grow(error).map_err(|error| error.map_position(|_| row))?;
        }
        Ok(())
    }

    fn insert_column(&mut self, keys: &dyn Column) -> Result<(), Error> {
        self.insert_rows(|table, row| batch::insert_column(table, keys, row..keys.rows()))
    }
}

/// A store that a file can be read into.
pub(crate) trait LoadableStore: Sized {
    fn check_kind(kind: FilterKind) -> Result<CountPolicy, Error>;
    /// Wraps a table whose kind passed [`check_kind`](Self::check_kind).
    fn from_table(kind: FilterKind, table: Table) -> Self;
}

pub(super) fn make_wrong_kind_error(found: FilterKind, expected: &str) -> Error {
    let reason = match found {
        FilterKind::Frozen => "it has no copy counts, so a remove could lose a key",
        _ => "they size their tables differently",
    };
    Error::WrongKind(format!(
        "a saved {} cannot be loaded as a {expected}: {reason}",
        found.type_name()
    ))
}

pub(super) fn check_equal_tags(tag: &[u8], other_tag: &[u8]) -> Result<(), Error> {
    if tag == other_tag {
        return Ok(());
    }
    let [tag, other_tag] = [tag, other_tag].map(<[u8]>::escape_ascii);
    Err(Error::Mismatch(format!("their tags differ: \"{tag}\" and \"{other_tag}\"")))
}

/// Checks what any merge needs, except for the tags. A growing filter checks its own size.
pub(super) fn check_mergeable(
    settings: &TableSettings,
    other_settings: &TableSettings,
    can_grow: bool,
) -> Result<(), Error> {
    let (a, b) = (settings.geometry.dimensions(), other_settings.geometry.dimensions());
    let cause = if a.seed != b.seed {
        format!("their seeds are {} and {}", a.seed, b.seed)
    } else if can_grow || a == b {
        return Ok(());
    } else if a.shape != b.shape {
        format!("their shapes are {} and {}", a.shape, b.shape)
    } else {
        format!(
            "their tables differ in size, at capacities {} and {}; build every filter with the \
             same capacity and false-positive rate",
            settings.capacity, other_settings.capacity
        )
    };
    Err(Error::Mismatch(cause))
}
