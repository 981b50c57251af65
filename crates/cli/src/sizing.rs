//! A filter's capacity, and the flags to recommend when it is exceeded.

use std::fmt;

use cuckoo_simd::{AnyFilter, Builder, Error, MAX_CAPACITY};

/// A quarter of a small filter would be too little spare capacity. These take 21 kB.
const MIN_SPARE_CAPACITY: usize = 10_000;

/// The capacity that a filter of `distinct_count` keys gets for keys that are added later.
pub fn compute_spare_capacity(distinct_count: usize) -> usize {
    (distinct_count / 4).max(MIN_SPARE_CAPACITY)
}

/// The flags of `cuckoo build` that decide a filter's table.
#[derive(Clone, Copy)]
pub struct SizingFlags {
    pub capacity: usize,
    pub fpr: Option<f64>,
    pub grow: bool,
}

impl SizingFlags {
    /// Flags for a filter like this one, for `distinct_count` keys and the usual spare capacity.
    pub fn from_filter(filter: &AnyFilter, distinct_count: usize) -> Self {
        // A file records its table, and not the rate that was asked for.
        let rate = filter.max_false_positive_rate();
        let default_rate = Builder::new(filter.capacity()).max_false_positive_rate();
        let capacity = distinct_count.saturating_add(compute_spare_capacity(distinct_count));
        Self {
            capacity: capacity.min(MAX_CAPACITY).max(distinct_count),
            fpr: (default_rate.ok() != Some(rate)).then(|| round_rate_up(rate)),
            grow: matches!(filter, AnyFilter::Growing(_)),
        }
    }

    pub fn build_filter(self) -> Result<AnyFilter, Error> {
        let builder =
            self.fpr.into_iter().fold(Builder::new(self.capacity), Builder::false_positive_rate);
        Ok(if self.grow { builder.build_growing()?.into() } else { builder.build()?.into() })
    }
}

impl fmt::Display for SizingFlags {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "--capacity {}", self.capacity)?;
        if let Some(fpr) = self.fpr {
            write!(f, " --fpr {fpr}")?;
        }
        f.write_str(if self.grow { " --grow" } else { "" })
    }
}

/// Rounds to three significant digits, and never to a rate that needs a wider fingerprint.
fn round_rate_up(rate: f64) -> f64 {
    let scale = 10f64.powi(2 - rate.log10().floor() as i32);
    (rate * scale - 1e-6).ceil() / scale
}
