//! A typed filter that threads change through a shared reference.

use std::{
    ops::Deref,
    sync::{PoisonError, RwLock},
};

use cuckoo_simd::ConcurrentFilter;

use super::{TypedFilter, probe::ResolvedKeys, update::PreparedInsert};
use crate::{Error, Keys};

/// A [`ConcurrentFilter`] that several threads update and probe with Arrow keys.
///
/// Inserts run concurrently. One that widens the key type, as the first does, has exclusive access.
///
/// ```
/// use arrow_array::Int64Array;
/// use cuckoo_simd::ConcurrentFilter;
/// use cuckoo_simd_arrow::ConcurrentTypedFilter;
///
/// let filter = ConcurrentTypedFilter::new(ConcurrentFilter::with_capacity(1000)?);
/// std::thread::scope(|scope| {
///     let keys = [0..500, 500..1000].map(Int64Array::from_iter_values);
///     let threads = keys.map(|keys| scope.spawn(|| filter.insert_keys(&{ keys })));
///     threads.into_iter().try_for_each(|thread| thread.join().unwrap())
/// })?;
/// assert_eq!(filter.read().count_keys(&Int64Array::from(vec![1, 999]))?, 2);
/// # Ok::<(), cuckoo_simd_arrow::Error>(())
/// ```
#[derive(Debug)]
pub struct ConcurrentTypedFilter(RwLock<TypedFilter<ConcurrentFilter>>);

// A panic cannot leave the tag and the key type different, so poisoning is ignored.
impl ConcurrentTypedFilter {
    /// See [`TypedFilter::new`].
    pub fn new(filter: ConcurrentFilter) -> Self {
        Self(RwLock::new(TypedFilter::new(filter)))
    }

    /// The filter, to probe or save it. An insert that widens the key type waits until the
    /// returned guard is dropped, so a thread must drop it before it calls any other method.
    pub fn read(&self) -> impl Deref<Target = TypedFilter<ConcurrentFilter>> + '_ {
        self.0.read().unwrap_or_else(PoisonError::into_inner)
    }

    /// The filter, whose tag records the key type.
    pub fn into_inner(self) -> ConcurrentFilter {
        self.0.into_inner().unwrap_or_else(PoisonError::into_inner).into_inner()
    }

    /// See [`TypedFilter::insert_keys`].
    pub fn insert_keys<'a>(&self, keys: impl Into<Keys<'a>>) -> Result<(), Error> {
        let (keys, typed) = (keys.into(), self.read());
        if let PreparedInsert { batch, nulls_equal, new_tag: None } = typed.prepare_insert(&keys)? {
            return Ok(batch.with_column(nulls_equal, |keys| typed.filter.insert_column(keys))??);
        }
        drop(typed);
        self.0.write().unwrap_or_else(PoisonError::into_inner).insert_keys(&keys)
    }

    /// See [`TypedFilter::remove_keys`].
    pub fn remove_keys<'a>(&self, keys: impl Into<Keys<'a>>) -> Result<(), Error> {
        let (keys, typed) = (keys.into(), self.read());
        let ResolvedKeys { batch, nulls_equal, .. } = typed.prepare_removal(&keys)?;
        Ok(batch.with_column(nulls_equal, |keys| typed.filter.remove_column(keys))??)
    }
}
