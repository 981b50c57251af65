#![doc = include_str!("../README.md")]

#[cfg(target_endian = "big")]
compile_error!("cuckoo-simd supports only little-endian targets");

// Each module imports only from those after it, except for the names of back ends and errors.
mod filter;

mod format;

mod batch;

mod kernel;

mod table;

#[cfg(feature = "fs")]
mod atomic_file;
mod backend;
mod bitmap;
mod cache;
mod error;
mod geometry;
mod key;

#[cfg(feature = "fs")]
pub use crate::atomic_file::AtomicFile;
pub use crate::{
    backend::Backend,
    bitmap::{Bitmap, Bits},
    error::Error,
    filter::{
        AnyFilter, Builder, ConcurrentFilter, CuckooFilter, Filter, FilterStats, FrozenFilter,
        GrowingFilter, HashedFilter, KeyCounts, Membership, MembershipMut, Merge, Probe, Update,
        VerifiedFilter, build_to_fit,
    },
    format::MAX_TAG_LEN,
    geometry::MAX_CAPACITY,
    key::{ByteColumn, Column, Key, Masked, Selected, estimate_distinct},
};

/// What tells the aliases of [`Filter`] apart. Programs seldom need to name these.
pub mod store {
    #[cfg(feature = "mmap")]
    pub use memmap2::Mmap;

    pub use crate::{
        filter::{Concurrent, Fixed, Frozen, Growing},
        table::Memory,
    };
}
