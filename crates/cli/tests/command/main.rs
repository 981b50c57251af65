//! Tests of the real binary. They are one program, so that Parquet is linked only once.

mod columnar;
mod corrupt_inputs;
mod harness;
mod key_types;
mod logical_types;
mod outputs;
#[cfg(target_os = "linux")]
mod processes;
#[cfg(unix)]
mod signals;
mod text;
mod updates;
mod usage;
