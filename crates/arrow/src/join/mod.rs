//! The join pre-filter: collect the build side, finish, then filter the probe side.

mod builder;
mod bypass;
mod filter;

pub use self::{builder::JoinFilterBuilder, bypass::JoinStats, filter::JoinFilter};
