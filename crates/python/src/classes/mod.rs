//! The Python classes. Their doc comments are the docstrings, and `_native.pyi` has their types.
//!
//! ```text
//! Filter ── FrozenFilter
//!    └───── MutableFilter ── CuckooFilter, GrowingFilter
//! ```

mod concrete;
mod filter;
mod mutable;
mod saved;

pub use self::{
    concrete::{CuckooFilter, FrozenFilter, GrowingFilter, build_to_fit},
    filter::Filter,
    mutable::MutableFilter,
    saved::{from_bytes, load},
};
