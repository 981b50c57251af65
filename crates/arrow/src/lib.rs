//! Build, probe and update [`cuckoo_simd`] filters with Arrow arrays.
//!
//! Values that a SQL join finds equal either match or give an [`Error::Type`], never a silent
//! miss. To that end a filter remembers its [`KeyType`] in its tag, which is saved with it.
//!
//! ```
//! use arrow_array::{BooleanArray, Int8Array, Int64Array, StringArray};
//! use cuckoo_simd::CuckooFilter;
//! use cuckoo_simd_arrow::{ProbeKeys, UpdateKeys};
//!
//! let mut filter = CuckooFilter::with_capacity(1000)?;
//! filter.insert_keys(&Int8Array::from(vec![1, 2, 3]))?;
//!
//! let hits = filter.contains_keys(&Int64Array::from(vec![Some(3), None, Some(4)]))?;
//! assert_eq!(hits, BooleanArray::from(vec![true, false, false]));
//! assert!(filter.contains_keys(&StringArray::from(vec!["3"])).is_err());
//! # Ok::<(), cuckoo_simd_arrow::Error>(())
//! ```
//!
//! | to | use |
//! | --- | --- |
//! | probe, insert, remove, merge | [`TypedFilter`], or [`ProbeKeys`] and [`UpdateKeys`] on a bare filter |
//! | insert from several threads | [`ConcurrentTypedFilter`] |
//! | collect keys before the capacity is known | [`KeyCollector`] |
//! | digest a batch ahead of its use, or from several chunks | [`Digests`] |
//! | work with one key that is in no array | [`Value`] |
//! | pre-filter a join | [`JoinFilterBuilder`], [`JoinFilter`] |

mod batch;
mod collector;
mod convert;
mod digest;
mod digests;
mod error;
mod join;
mod keys;
mod leaf;
mod typed;
mod types;
mod uuid;
mod value;

/// One item for each column of a key. Most keys are short, and small batches feel each allocation.
type PerColumn<T> = smallvec::SmallVec<T, 2>;

pub use self::{
    collector::KeyCollector,
    digests::Digests,
    error::Error,
    join::{JoinFilter, JoinFilterBuilder, JoinStats},
    keys::Keys,
    typed::{ConcurrentTypedFilter, ProbeKeys, TypedFilter, UpdateKeys},
    types::{KeyType, Kind},
    value::Value,
};
