//! The batch operations over any layout of keys, as traits that every filter shares.

use super::{
    Filter,
    store::{Exclusive, Store},
};
use crate::{Bitmap, Column, Error, batch};

/// Probes with a [`Column`]: strings in Arrow's layout, or keys under a mask or a selection.
///
/// An invalid row probes absent. No method allocates once its output has grown large enough.
pub trait Probe {
    /// Replaces `hits` with a bit for each row, set if its key may be in the filter.
    fn contains_column_into(&self, keys: &dyn Column, hits: &mut Bitmap);

    /// Replaces `rows` with the rows whose keys may be in the filter, in order.
    ///
    /// # Errors
    /// [`Error::InvalidInput`] for a column of more than 2^32 rows, or [`Error::OutOfMemory`].
    fn select_column_into(&self, keys: &dyn Column, rows: &mut Vec<u32>) -> Result<(), Error>;

    /// The number of rows whose keys may be in the filter.
    fn count_column(&self, keys: &dyn Column) -> usize;

    /// See [`Filter::tag`].
    fn tag(&self) -> &[u8];

    /// Whether the filter holds no key.
    fn is_empty(&self) -> bool;
}

/// Inserts and removes the valid rows of a [`Column`].
pub trait Update: Probe {
    /// [`insert_batch`](crate::CuckooFilter::insert_batch) for a column.
    ///
    /// # Errors
    /// As for `insert_batch`. The count of leading keys includes invalid rows.
    /// [`Error::Cancelled`] if the column [asks to stop](Column::is_cancelled).
    fn insert_column(&mut self, keys: &dyn Column) -> Result<(), Error>;

    /// [`remove_batch`](crate::CuckooFilter::remove_batch) for a column.
    ///
    /// # Errors
    /// [`Error::Absent`] with the first row that probes absent, or [`Error::Cancelled`]. Nothing is
    /// then removed.
    fn remove_column(&mut self, keys: &dyn Column) -> Result<(), Error>;

    /// See [`Filter::set_tag`].
    ///
    /// # Errors
    /// [`Error::InvalidSetting`] if the tag is too long.
    fn set_tag(&mut self, tag: &[u8]) -> Result<(), Error>;

    /// [`insert`](crate::CuckooFilter::insert) for the key that has this digest.
    ///
    /// # Errors
    /// As for `insert`.
    fn insert_digest(&mut self, digest: u64) -> Result<(), Error> {
        self.insert_column(&&[digest][..])
    }
}

/// Merges filters for a caller that reconciles their [tags](Filter::tag) itself.
///
/// ```
/// use cuckoo_simd::{CuckooFilter, Merge};
///
/// let mut all = CuckooFilter::builder(10).tag(b"all").build()?;
/// let mut part = CuckooFilter::builder(10).tag(b"part").build()?;
/// part.insert(&7)?;
/// assert!(all.merge(&part).is_err());
/// all.merge_ignoring_tags(&part)?;
/// assert!(all.contains(&7));
/// # Ok::<(), cuckoo_simd::Error>(())
/// ```
pub trait Merge: Update {
    /// [`merge`](crate::CuckooFilter::merge), without comparing the tags or changing this one's.
    ///
    /// # Errors
    /// The other errors of `merge`.
    fn merge_ignoring_tags(&mut self, other: &Self) -> Result<(), Error>;
}

impl<S: Store> Probe for Filter<S> {
    #[inline]
    fn contains_column_into(&self, keys: &dyn Column, hits: &mut Bitmap) {
        let rows = keys.rows();
        self.0.with_prober(|prober| batch::write_bitmap(prober, keys, 0..rows, hits.reset(rows)));
    }

    fn select_column_into(&self, keys: &dyn Column, rows: &mut Vec<u32>) -> Result<(), Error> {
        self.0.with_prober(|prober| batch::write_selection(prober, keys, rows))
    }

    fn count_column(&self, keys: &dyn Column) -> usize {
        self.0.with_prober(|prober| batch::count_hits(prober, keys))
    }

    fn tag(&self) -> &[u8] {
        Filter::tag(self)
    }

    fn is_empty(&self) -> bool {
        Filter::is_empty(self)
    }
}

impl<S: Exclusive> Update for Filter<S> {
    fn insert_column(&mut self, keys: &dyn Column) -> Result<(), Error> {
        self.0.insert_column(keys)
    }

    fn remove_column(&mut self, keys: &dyn Column) -> Result<(), Error> {
        batch::remove_column(&mut self.0.view_mut(), keys)
    }

    fn set_tag(&mut self, tag: &[u8]) -> Result<(), Error> {
        Filter::set_tag(self, tag)
    }

    #[inline]
    fn insert_digest(&mut self, digest: u64) -> Result<(), Error> {
        self.insert(&digest)
    }
}

impl<S: Exclusive> Merge for Filter<S> {
    fn merge_ignoring_tags(&mut self, other: &Self) -> Result<(), Error> {
        self.0.merge(&other.0)
    }
}

/// Implements [`Probe`] for a pointer to a filter.
macro_rules! forward_probe {
    ($($pointer:ty),*) => {$(
        impl<F: Probe + ?Sized> Probe for $pointer {
            #[inline]
            fn contains_column_into(&self, keys: &dyn Column, hits: &mut Bitmap) {
                F::contains_column_into(self, keys, hits);
            }

            fn select_column_into(
                &self,
                keys: &dyn Column,
                rows: &mut Vec<u32>,
            ) -> Result<(), Error> {
                F::select_column_into(self, keys, rows)
            }

            fn count_column(&self, keys: &dyn Column) -> usize {
                F::count_column(self, keys)
            }

            #[inline]
            fn tag(&self) -> &[u8] {
                F::tag(self)
            }

            fn is_empty(&self) -> bool {
                F::is_empty(self)
            }
        }
    )*};
}

forward_probe!(&F, &mut F, std::sync::Arc<F>);

impl<F: Update + ?Sized> Update for &mut F {
    fn insert_column(&mut self, keys: &dyn Column) -> Result<(), Error> {
        F::insert_column(self, keys)
    }

    fn remove_column(&mut self, keys: &dyn Column) -> Result<(), Error> {
        F::remove_column(self, keys)
    }

    fn set_tag(&mut self, tag: &[u8]) -> Result<(), Error> {
        F::set_tag(self, tag)
    }

    #[inline]
    fn insert_digest(&mut self, digest: u64) -> Result<(), Error> {
        F::insert_digest(self, digest)
    }
}
