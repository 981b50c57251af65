//! The tests of the public API. They are one binary, which builds and emulates quickly.

mod atomic_file;
mod backends;
mod batches;
mod cancellation;
mod common;
mod concurrent;
mod corrupt;
mod exercise;
mod files;
mod frozen;
mod generic;
mod golden;
mod growing;
mod keys;
mod merge;
mod model;
#[cfg(feature = "rayon")]
mod parallel;
mod reference;
mod sizing;
mod table;
mod theory;
mod verified;
