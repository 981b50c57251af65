//! The settings of a new filter.

use std::{fmt, marker::PhantomData};

use super::{
    ConcurrentFilter, CuckooFilter, Filter, Fixed, Frozen, FrozenFilter, Growing, GrowingFilter,
    HashedFilter, VerifiedFilter, build_to_fit, store::Load,
};
use crate::{
    Backend, Column, Error, batch,
    error::try_to_vec,
    estimate_distinct,
    format::{Kind, check_tag},
    geometry::{Geometry, Growth, Request},
    table::{Copies, Settings, Table, TableMut, Tally},
};

/// The rate of a growing filter that is given none: what the default shape promises.
const DEFAULT_RATE: f64 = 0.000_125;

/// The settings of a filter of type `F`. Equal builders give filters that merge, on any platform.
///
/// ```
/// use cuckoo_simd::CuckooFilter;
///
/// let filter = CuckooFilter::builder(1_000_000).false_positive_rate(0.002).build()?;
/// assert_eq!(filter.fingerprint_bits(), 12);
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
#[must_use]
pub struct Builder<F = CuckooFilter> {
    request: Request,
    backend: Option<Backend>,
    max_bytes: Option<usize>,
    tag: Vec<u8>,
    output: PhantomData<fn() -> F>,
}

/// A filter type that a [`Builder`] makes.
pub(crate) trait Build: Sized {
    /// Whether the first table is that of a growing filter.
    const GROWS: bool = false;

    fn build(builder: Builder<Self>) -> Result<Self, Error>;
}

impl Builder {
    /// The default settings for `capacity` distinct keys.
    pub fn new(capacity: usize) -> Self {
        Self::with_capacity(capacity)
    }
}

impl<F: Build> Builder<F> {
    /// Makes an empty filter of the type whose `builder` function started this one.
    ///
    /// ```
    /// use cuckoo_simd::GrowingFilter;
    ///
    /// let filter: GrowingFilter = GrowingFilter::builder(1000).max_bytes(1 << 20).build()?;
    /// assert_eq!(filter.max_bytes(), Some(1 << 20));
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::InvalidSetting`], [`Error::BackendUnavailable`] or [`Error::OutOfMemory`].
    pub fn build(self) -> Result<F, Error> {
        F::build(self)
    }

    /// The [`size_in_bytes`](Filter::size_in_bytes) of the table that [`build`](Self::build) would
    /// allocate. A [`VerifiedFilter`] adds its copy of the keys.
    ///
    /// ```
    /// let builder = cuckoo_simd::CuckooFilter::builder(100_000_000).false_positive_rate(0.002);
    /// assert_eq!(builder.size_in_bytes()? / 10_000_000, 15);
    /// assert!(builder.max_false_positive_rate()? <= 0.002);
    /// # Ok::<(), cuckoo_simd::Error>(())
    /// ```
    ///
    /// # Errors
    /// [`Error::InvalidSetting`] or [`Error::BackendUnavailable`].
    pub fn size_in_bytes(&self) -> Result<usize, Error> {
        let settings = match F::GROWS {
            true => self.resolve_growing_settings()?.1,
            false => self.resolve_fixed_settings(self.request.capacity)?,
        };
        Ok(settings.size_in_bytes(Tally::default()))
    }

    /// The [`max_false_positive_rate`](Filter::max_false_positive_rate) of that table.
    ///
    /// # Errors
    /// [`Error::InvalidSetting`] or [`Error::BackendUnavailable`].
    pub fn max_false_positive_rate(&self) -> Result<f64, Error> {
        if F::GROWS {
            return Ok(self.resolve_growing_settings()?.0.rate);
        }
        let Settings { geometry, capacity, .. } =
            self.resolve_fixed_settings(self.request.capacity)?;
        Ok(geometry.false_positive_rate(capacity))
    }
}

impl<F> Builder<F> {
    pub(super) fn with_capacity(capacity: usize) -> Self {
        let request = Request { capacity, ..Request::default() };
        Self { request, backend: None, max_bytes: None, tag: Vec::new(), output: PhantomData }
    }

    /// Takes the least memory that has at most this share of false positives when full.
    ///
    /// A width or a number of slots that is also set narrows the choice.
    pub fn false_positive_rate(mut self, rate: f64) -> Self {
        self.request.rate = Some(rate);
        self
    }

    /// Sets the width of a fingerprint: 8, 12, 16 (the default) or 32 bits.
    pub fn fingerprint_bits(mut self, bits: usize) -> Self {
        self.request.bits = Some(bits);
        self
    }

    /// Sets the fingerprints in a bucket: 4 (the default), or 8 for widths up to 16 bits.
    pub fn bucket_slots(mut self, slots: usize) -> Self {
        self.request.slots = Some(slots);
        self
    }

    /// Sets the seed of the hash, which decides which keys are false positives. The default is 0.
    pub fn seed(mut self, seed: u64) -> Self {
        self.request.seed = seed;
        self
    }

    /// Forces an instruction set for the filter's batch operations, in place of [`Backend::best`].
    ///
    /// It does not govern single keys and short batches, which use the target's baseline
    /// instructions, nor [`estimate_distinct`] and loading, which use the best back end.
    pub fn backend(mut self, backend: Backend) -> Self {
        self.backend = Some(backend);
        self
    }

    /// Sets the [`tag`](Filter::tag).
    pub fn tag(mut self, tag: &[u8]) -> Self {
        self.tag = tag.to_vec();
        self
    }

    /// Sets a ceiling on the [`size_in_bytes`](Filter::size_in_bytes) of a growing filter.
    ///
    /// While it doubles, the filter briefly holds its old table as well.
    pub fn max_bytes(mut self, bytes: usize) -> Self {
        self.max_bytes = Some(bytes);
        self
    }

    /// Makes an empty [`ConcurrentFilter`].
    ///
    /// # Errors
    /// As for [`build`](Self::build).
    pub fn build_concurrent(self) -> Result<ConcurrentFilter, Error> {
        self.build_fixed().map(ConcurrentFilter::from)
    }

    /// Makes an empty [`HashedFilter`].
    ///
    /// # Errors
    /// As for [`build`](Self::build).
    pub fn build_hashed(self) -> Result<HashedFilter, Error> {
        self.build_fixed().map(HashedFilter::over)
    }

    /// Makes an empty [`VerifiedFilter`].
    ///
    /// # Errors
    /// As for [`build`](Self::build).
    pub fn build_verified<K>(self) -> Result<VerifiedFilter<K>, Error> {
        VerifiedFilter::behind(self.build_hashed()?)
    }

    /// Makes an empty [`GrowingFilter`], whose rate is 0.0125% unless one was set.
    ///
    /// # Errors
    /// As for [`build`](Self::build). A rate below 0.0028%, a shape, and a ceiling below the first
    /// table are invalid settings.
    pub fn build_growing(self) -> Result<GrowingFilter, Error> {
        let (growth, settings) = self.resolve_growing_settings()?;
        Ok(Filter(Growing::from_table(Kind::Growing(growth), self.allocate_table(settings)?)))
    }

    /// Makes a [`FrozenFilter`] of the valid rows of `keys`, sized for the distinct ones. The
    /// builder's capacity is not used.
    ///
    /// # Errors
    /// As for [`build`](Self::build).
    pub fn build_frozen(self, keys: &dyn Column) -> Result<FrozenFilter, Error> {
        self.freeze_with(keys, |table| batch::insert_column(table, keys, 0..keys.rows()))
    }

    pub(super) fn freeze_with(
        self,
        keys: &dyn Column,
        insert: impl Fn(&mut TableMut) -> Result<(), Error>,
    ) -> Result<FrozenFilter, Error> {
        build_to_fit(estimate_distinct(keys), 0, keys.rows(), |capacity| {
            let mut table = self.allocate_table(self.resolve_fixed_settings(capacity)?)?;
            insert(&mut TableMut { copies: Copies::Ignore, ..table.view_mut() })?;
            Ok(Filter(Frozen::new(table)))
        })
    }

    fn build_fixed(self) -> Result<CuckooFilter, Error> {
        let settings = self.resolve_fixed_settings(self.request.capacity)?;
        Ok(Filter(Fixed(self.allocate_table(settings)?)))
    }

    fn allocate_table(&self, settings: Settings) -> Result<Table, Error> {
        Table::new(Settings { tag: try_to_vec(&self.tag)?, ..settings })
    }

    fn resolve_fixed_settings(&self, capacity: usize) -> Result<Settings, Error> {
        if self.max_bytes.is_some() {
            return Err(Error::InvalidSetting("only a growing filter takes a ceiling".into()));
        }
        self.resolve_settings(Request { capacity, ..self.request }.geometry()?, capacity)
    }

    fn resolve_growing_settings(&self) -> Result<(Growth, Settings), Error> {
        let Request { capacity, bits, slots, rate, seed } = self.request;
        if bits.or(slots).is_some() {
            let cause = "a growing filter chooses its own shape; give it a false-positive rate";
            return Err(Error::InvalidSetting(cause.into()));
        }
        let max_bytes = self.max_bytes.unwrap_or(usize::MAX);
        let growth = Growth { rate: rate.unwrap_or(DEFAULT_RATE), max_bytes };
        let (geometry, capacity) = growth.start(capacity, seed)?;
        let settings = self.resolve_settings(geometry, capacity)?;
        let needed = settings.size_in_bytes(Tally::default());
        if needed > max_bytes {
            return Err(Error::InvalidSetting(format!(
                "the first table takes {needed} bytes, which is past the ceiling of {max_bytes}"
            )));
        }
        Ok((growth, settings))
    }

    /// The settings without the tag, so that nothing is allocated.
    fn resolve_settings(&self, geometry: Geometry, capacity: usize) -> Result<Settings, Error> {
        check_tag(&self.tag)?;
        let backend = self.backend.map_or(Ok(Backend::best()), Backend::checked)?;
        Ok(Settings { geometry, capacity, backend, tag: Vec::new() })
    }
}

impl<F> Clone for Builder<F> {
    fn clone(&self) -> Self {
        Self { tag: self.tag.clone(), ..*self }
    }
}

impl<F> fmt::Debug for Builder<F> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Builder")
            .field("request", &self.request)
            .field("backend", &self.backend)
            .field("max_bytes", &self.max_bytes)
            .field("tag", &self.tag)
            .finish()
    }
}

impl Build for CuckooFilter {
    fn build(builder: Builder<Self>) -> Result<Self, Error> {
        builder.build_fixed()
    }
}

impl Build for GrowingFilter {
    const GROWS: bool = true;

    fn build(builder: Builder<Self>) -> Result<Self, Error> {
        builder.build_growing()
    }
}

impl Build for ConcurrentFilter {
    fn build(builder: Builder<Self>) -> Result<Self, Error> {
        builder.build_concurrent()
    }
}

impl Build for FrozenFilter {
    fn build(builder: Builder<Self>) -> Result<Self, Error> {
        builder.build_fixed().map(Filter::freeze)
    }
}

impl Build for HashedFilter {
    fn build(builder: Builder<Self>) -> Result<Self, Error> {
        builder.build_hashed()
    }
}

impl<K> Build for VerifiedFilter<K> {
    fn build(builder: Builder<Self>) -> Result<Self, Error> {
        builder.build_verified()
    }
}
