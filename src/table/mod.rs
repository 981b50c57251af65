//! A table's storage and counters, and the borrowed views that the engine operates on.

mod bucket;
mod journal;
mod memory;
mod metadata;
mod shards;
pub(crate) mod sync;

pub use memory::Memory;

pub(crate) use self::{
    bucket::Bucket,
    journal::RemovalJournal,
    metadata::{SegmentMetadata, Signature},
    shards::Shards,
};
use crate::{
    Backend, Error,
    error::{AllocationError, try_to_vec, try_with_capacity},
    geometry::Geometry,
};

/// The maximum length of a loaded or merged table. Later inserts then cannot overflow a `usize`.
pub(crate) const MAX_LEN: usize = usize::MAX / 4;

/// The parameters of a table, which are set when it is created.
#[derive(Clone, Debug)]
pub(crate) struct TableSettings {
    pub geometry: Geometry,
    /// The maximum number of entries.
    pub capacity: usize,
    pub backend: Backend,
    /// User-defined bytes, saved with the filter.
    pub tag: Vec<u8>,
}

/// Running totals over a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct TableCounters {
    /// Distinct signatures, in buckets or in overflow lists.
    pub entry_count: usize,
    /// Copies beyond the first, over all entries.
    pub extra_copy_count: usize,
    pub overflow_count: usize,
    /// The heap bytes of every [`SegmentMetadata`].
    pub metadata_bytes: usize,
}

impl TableCounters {
    pub fn len(&self) -> usize {
        self.entry_count + self.extra_copy_count
    }

    /// Adds `after - before`, the change that an operation on one partition made to its counters.
    #[cfg(feature = "rayon")]
    pub fn add_difference(&mut self, before: Self, after: Self) {
        let add_change = |total: usize, old, new| total.wrapping_add(new).wrapping_sub(old);
        self.entry_count = add_change(self.entry_count, before.entry_count, after.entry_count);
        self.extra_copy_count =
            add_change(self.extra_copy_count, before.extra_copy_count, after.extra_copy_count);
        self.overflow_count =
            add_change(self.overflow_count, before.overflow_count, after.overflow_count);
        self.metadata_bytes =
            add_change(self.metadata_bytes, before.metadata_bytes, after.metadata_bytes);
    }
}

impl TableSettings {
    pub fn try_clone(&self) -> Result<Self, AllocationError> {
        Ok(Self { tag: try_to_vec(&self.tag)?, ..*self })
    }

    /// The memory of a table with these settings and `counters`.
    pub fn size_in_bytes(&self, counters: TableCounters) -> usize {
        let geometry = &self.geometry;
        geometry.table_bytes()
            + geometry.segment_count() * size_of::<SegmentMetadata>()
            + counters.metadata_bytes
    }
}

/// A whole table. Its buckets are in `B`, which is borrowed only for a frozen filter.
#[derive(Clone)]
pub(crate) struct Table<B = Memory> {
    pub settings: TableSettings,
    pub buckets: B,
    /// One for each segment.
    pub metadata: Vec<SegmentMetadata>,
    pub counters: TableCounters,
}

impl Table {
    pub fn new(settings: TableSettings) -> Result<Self, Error> {
        Self::with_buckets(Memory::zeroed(settings.geometry.table_bytes())?, settings)
    }

    /// Copies `table`, which has these `settings`.
    pub fn try_from_view(table: TableRef, settings: &TableSettings) -> Result<Self, Error> {
        let mut buckets = Memory::zeroed(table.buckets.len())?;
        let mut metadata = try_with_capacity(table.metadata.len())?;
        for segment_metadata in table.metadata {
            metadata.push(segment_metadata.try_clone()?);
        }
        buckets.copy_from_slice(table.buckets);
        let counters = TableCounters {
            metadata_bytes: metadata.iter().map(SegmentMetadata::heap_bytes).sum(),
            ..*table.counters
        };
        Ok(Self { settings: settings.try_clone()?, buckets, metadata, counters })
    }

    #[inline]
    pub fn view_mut(&mut self) -> TableMut<'_> {
        TableMut {
            geometry: &self.settings.geometry,
            backend: self.settings.backend,
            buckets: &mut self.buckets,
            metadata: &mut self.metadata,
            counters: &mut self.counters,
            capacity: self.settings.capacity,
            copy_policy: CopyPolicy::Count { max_metadata_bytes: usize::MAX },
        }
    }
}

impl<B: AsRef<[u8]>> Table<B> {
    /// A table over `buckets`, with empty metadata and zero counters.
    pub fn with_buckets(buckets: B, settings: TableSettings) -> Result<Self, Error> {
        let segment_count = settings.geometry.segment_count();
        let mut metadata = try_with_capacity(segment_count)?;
        metadata.resize_with(segment_count, SegmentMetadata::default);
        Ok(Self { settings, buckets, metadata, counters: TableCounters::default() })
    }

    /// Discards the extra copies, for a filter that will never remove.
    pub fn drop_copies(&mut self) {
        self.metadata.iter_mut().for_each(SegmentMetadata::drop_copies);
        self.counters.extra_copy_count = 0;
        self.counters.metadata_bytes = self.metadata.iter().map(SegmentMetadata::heap_bytes).sum();
    }

    #[inline]
    pub fn view(&self) -> TableRef<'_> {
        TableRef {
            geometry: &self.settings.geometry,
            backend: self.settings.backend,
            buckets: self.buckets.as_ref(),
            metadata: &self.metadata,
            counters: &self.counters,
        }
    }

    pub fn backend_and_tag_mut(&mut self) -> (&mut Backend, &mut Vec<u8>) {
        (&mut self.settings.backend, &mut self.settings.tag)
    }

    pub fn map_buckets<C>(self, convert: impl FnOnce(B) -> C) -> Table<C> {
        let Self { settings, buckets, metadata, counters } = self;
        Table { settings, buckets: convert(buckets), metadata, counters }
    }
}

/// A shared view of a table or of one [partition](Geometry::get_partition). A partition has the
/// counters of the whole table.
#[derive(Clone, Copy)]
pub(crate) struct TableRef<'a> {
    pub geometry: &'a Geometry,
    pub backend: Backend,
    pub buckets: &'a [u8],
    pub metadata: &'a [SegmentMetadata],
    pub counters: &'a TableCounters,
}

/// How an insert handles a key that the table already contains.
#[derive(Clone, Copy)]
pub(crate) enum CopyPolicy<'a> {
    /// Counts it, unless [`TableCounters::metadata_bytes`] would exceed `max_metadata_bytes`.
    Count { max_metadata_bytes: usize },
    /// Counts it, in a batch remove that may be undone. A counter that reaches zero keeps its slot
    /// and is recorded in the journal.
    Journal(&'a RemovalJournal),
    /// Ignores it, which is correct only for a table that never removes.
    Ignore,
}

/// A mutable view of a table or of one [partition](Geometry::get_partition).
pub(crate) struct TableMut<'a> {
    pub geometry: &'a Geometry,
    pub backend: Backend,
    pub buckets: &'a mut [u8],
    pub metadata: &'a mut [SegmentMetadata],
    pub counters: &'a mut TableCounters,
    /// The limit on [`TableCounters::entry_count`].
    pub capacity: usize,
    pub copy_policy: CopyPolicy<'a>,
}

impl TableMut<'_> {
    #[inline]
    pub fn view(&self) -> TableRef<'_> {
        TableRef {
            geometry: self.geometry,
            backend: self.backend,
            buckets: self.buckets,
            metadata: self.metadata,
            counters: self.counters,
        }
    }

    /// Reborrows this view with another `copy_policy`.
    #[inline]
    pub fn with_copy_policy<'b>(&'b mut self, copy_policy: CopyPolicy<'b>) -> TableMut<'b> {
        let Self { geometry, backend, capacity, .. } = *self;
        let (buckets, metadata, counters) =
            (&mut *self.buckets, &mut *self.metadata, &mut *self.counters);
        TableMut { geometry, backend, buckets, metadata, counters, capacity, copy_policy }
    }

    /// Whether keys must be inserted one at a time: an overflow list is in use, or duplicates that
    /// a batch detects too late to reject could take the metadata past `max_metadata_bytes`.
    #[inline]
    pub fn requires_sequential_insert(&self) -> bool {
        /// An upper bound on what a batch's in-flight entries add, beyond doubling the metadata.
        const IN_FLIGHT_BYTES: usize = 16 << 10;
        let may_exceed = |limit| 2 * self.counters.metadata_bytes + IN_FLIGHT_BYTES > limit;
        self.counters.overflow_count > 0
            || matches!(
                self.copy_policy,
                CopyPolicy::Count { max_metadata_bytes } if may_exceed(max_metadata_bytes)
            )
    }

    /// Faults in the pages of an empty table, if `key_count` keys will access most of them.
    pub fn prefault_buckets(&mut self, key_count: usize) {
        if self.counters.entry_count == 0 && key_count >= self.buckets.len() / memory::HUGE_PAGE {
            memory::prefault_pages(self.buckets);
        }
    }

    pub fn make_full_error(&self) -> Error {
        Error::Full { inserted: 0, capacity: self.capacity }
    }

    /// Applies `update` to the metadata of `segment`, and counts the bytes that it allocates or
    /// frees.
    #[inline]
    fn update_metadata<R>(
        &mut self,
        segment: u32,
        update: impl FnOnce(&mut SegmentMetadata) -> R,
    ) -> R {
        let segment_metadata = &mut self.metadata[segment as usize];
        let before = segment_metadata.heap_bytes();
        let result = update(segment_metadata);
        self.counters.metadata_bytes =
            self.counters.metadata_bytes + segment_metadata.heap_bytes() - before;
        result
    }

    #[cold]
    pub fn add_overflow(&mut self, segment: u32, entry: Signature) -> Result<(), AllocationError> {
        self.update_metadata(segment, |metadata| metadata.add_overflow(entry))?;
        self.counters.overflow_count += 1;
        Ok(())
    }

    pub fn remove_overflow(&mut self, segment: u32, entry: Signature) {
        self.update_metadata(segment, |metadata| metadata.remove_overflow(entry));
        self.counters.overflow_count -= 1;
    }

    /// Reserves `entry_counts[i]` additional copy counters in each segment `i`.
    pub fn reserve_copies(&mut self, entry_counts: &[usize]) -> Result<(), Error> {
        if let CopyPolicy::Count { max_metadata_bytes } = self.copy_policy {
            let growth = self
                .metadata
                .iter()
                .zip(entry_counts)
                .map(|(metadata, &additional)| metadata.estimate_reserve_bytes(additional));
            if self.counters.metadata_bytes + growth.sum::<usize>() > max_metadata_bytes {
                return Err(self.make_full_error());
            }
        }
        let mut segments = (0..).zip(entry_counts);
        Ok(segments.try_for_each(|(segment, &additional)| {
            self.update_metadata(segment, |metadata| metadata.reserve_counters(additional))
        })?)
    }

    /// Counts one more copy of an entry, within the limit that [`CopyPolicy`] sets.
    #[inline(never)]
    pub fn try_add_copy(&mut self, segment: u32, entry: Signature) -> Result<(), Error> {
        let segment_metadata = &self.metadata[segment as usize];
        if let CopyPolicy::Count { max_metadata_bytes } = self.copy_policy
            && segment_metadata.needs_allocation_for(entry)
            && self.counters.metadata_bytes + segment_metadata.estimate_reserve_bytes(1)
                > max_metadata_bytes
        {
            return Err(self.make_full_error());
        }
        Ok(self.add_copies(segment, entry, 1)?)
    }

    /// Adds `copies` extra copies of `entry`, ignoring the memory limit.
    #[inline]
    pub fn add_copies(
        &mut self,
        segment: u32,
        entry: Signature,
        copies: u64,
    ) -> Result<(), AllocationError> {
        if !matches!(self.copy_policy, CopyPolicy::Ignore) {
            self.update_metadata(segment, |metadata| metadata.add_copies(entry, copies))?;
            self.counters.extra_copy_count += copies as usize;
        }
        Ok(())
    }

    /// Subtracts `copies` extra copies of `entry`. Returns `false` if it has fewer.
    #[inline(never)]
    pub fn remove_copies(&mut self, segment: u32, entry: Signature, copies: u64) -> bool {
        let segment_metadata = &mut self.metadata[segment as usize];
        let Some(reached_zero) = segment_metadata.subtract_copies(entry, copies) else {
            return false;
        };
        self.counters.extra_copy_count -= copies as usize;
        match self.copy_policy {
            _ if !reached_zero => {}
            CopyPolicy::Journal(journal) => journal.record_zero_count(segment, entry),
            _ => self.update_metadata(segment, |metadata| metadata.erase_zero_counts(entry)),
        }
        true
    }

    pub fn clear(&mut self) {
        self.buckets.fill(0);
        self.metadata.fill_with(SegmentMetadata::default);
        *self.counters = TableCounters::default();
    }
}

/// [`with_shape`](crate::geometry::with_shape) for one key. `$body` is inlined for the common
/// table, without the code that only other shapes, growth and overflow lists need.
macro_rules! inline_common_case {
    ($table:ident, $alias:ident => $body:expr) => {{
        let shape = $table.geometry.shape();
        let is_default = shape == $crate::geometry::Shape::DEFAULT;
        if is_default && !$table.geometry.has_grown() && $table.counters.overflow_count == 0 {
            type $alias = $crate::geometry::ConstShape<16, 4>;
            $body
        } else {
            $crate::table::call_out_of_line(
                move || $crate::geometry::with_shape!(shape, $alias => $body),
            )
        }
    }};
}
pub(crate) use inline_common_case;

#[inline(never)]
pub(crate) fn call_out_of_line<R>(body: impl FnOnce() -> R) -> R {
    body()
}
