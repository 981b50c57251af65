//! From Python objects to the keys of `cuckoo-simd-arrow`.

mod batch;
mod builtin;
mod columns;
mod memory;
mod objects;
mod scalar;
mod strings;

pub use self::{
    batch::{Batch, PIECE_ROWS},
    builtin::BuiltinKey,
    objects::{NanPolicy, read_objects},
    scalar::Scalar,
};
