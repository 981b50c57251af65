//! Filters that SQL can refer to by name.

use std::{
    collections::BTreeMap,
    sync::{Arc, PoisonError, RwLock},
};

use cuckoo_simd::FrozenFilter;
use cuckoo_simd_arrow::TypedFilter;

pub(crate) type SharedFilter = TypedFilter<Arc<FrozenFilter>>;
pub(crate) type Named = BTreeMap<String, SharedFilter>;

/// The filters that `cuckoo_contains('name', key)` can use. Clones share them.
///
/// A query uses the filters as they were when it was planned, so one can be replaced at any time.
///
/// ```no_run
/// use cuckoo_simd::FrozenFilter;
/// use datafusion::prelude::SessionContext;
///
/// let context = SessionContext::new();
/// let filters = cuckoo_simd_datafusion::register(&context);
/// filters.insert("orders", FrozenFilter::load("orders.cf")?);
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Filters(pub(crate) Arc<RwLock<Arc<Named>>>);

impl Filters {
    /// Gives a filter a name, which is case-sensitive. Returns the filter that had it before.
    pub fn insert(
        &self,
        name: impl Into<String>,
        filter: impl Into<Arc<FrozenFilter>>,
    ) -> Option<Arc<FrozenFilter>> {
        let filter = TypedFilter::new(filter.into());
        self.change(|named| named.insert(name.into(), filter)).map(TypedFilter::into_inner)
    }

    /// Forgets a name, and returns the filter that had it.
    pub fn remove(&self, name: &str) -> Option<Arc<FrozenFilter>> {
        self.change(|named| named.remove(name)).map(TypedFilter::into_inner)
    }

    pub(crate) fn snapshot(&self) -> Arc<Named> {
        Arc::clone(&self.0.read().unwrap_or_else(PoisonError::into_inner))
    }

    fn change<R>(&self, change: impl FnOnce(&mut Named) -> R) -> R {
        change(Arc::make_mut(&mut self.0.write().unwrap_or_else(PoisonError::into_inner)))
    }
}
