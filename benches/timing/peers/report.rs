//! The figures of one run, and the targets that they miss.

use std::collections::BTreeMap;

use cuckoo_simd_harness::Samples;

use crate::{
    comparison::Timings,
    results::{Machine, RATIO_TABLE_TITLE, Results, Summary, format_size, format_value},
};

#[derive(Clone, Copy)]
pub enum Target {
    AtLeast(f64),
    AtMost(f64),
}

pub struct Report {
    pub results: Results,
    /// A line for each ratio and size that misses its target.
    pub missed_targets: BTreeMap<(String, usize), String>,
}

impl Target {
    /// Above 1 if `ratio` misses the target.
    fn get_shortfall(self, ratio: Summary) -> f64 {
        match self {
            Self::AtLeast(bound) => bound / ratio.median,
            Self::AtMost(bound) => ratio.median / bound,
        }
    }
}

impl Report {
    pub fn new() -> Self {
        let results = Results { machine: Machine::detect(), tables: Vec::new() };
        Self { results, missed_targets: BTreeMap::new() }
    }

    pub fn add_value(&mut self, title: &str, name: &str, size: usize, value: Summary) {
        self.results.set_cell((title, false), name, size, value);
    }

    pub fn add_timings(&mut self, title: &str, size: usize, timings: &Timings) {
        for (name, samples) in &timings.0 {
            self.add_value(title, name, size, samples.into());
        }
    }

    /// [`add_timings`](Self::add_timings) for a table that prints its quartiles.
    pub fn add_timings_with_quartiles(&mut self, title: &str, size: usize, timings: &Timings) {
        for (name, samples) in &timings.0 {
            self.results.set_cell((title, true), name, size, samples.into());
        }
    }

    /// Adds the summary of `ratio`, which is `None` if one of its cases did not run.
    pub fn add_ratio(
        &mut self,
        name: &str,
        target: Target,
        size: usize,
        ratio: impl Into<Option<Samples>>,
    ) {
        if let Some(ratio) = ratio.into() {
            self.add_ratio_summary(name, target, size, Summary::from(&ratio));
        }
    }

    /// Of several ratios with the same `name` and `size`, the worst is kept.
    pub fn add_ratio_summary(&mut self, name: &str, target: Target, size: usize, ratio: Summary) {
        let previous = self.results.get_cell(RATIO_TABLE_TITLE, name, size);
        if previous
            .is_some_and(|previous| target.get_shortfall(previous) >= target.get_shortfall(ratio))
        {
            return;
        }
        self.results.set_cell((RATIO_TABLE_TITLE, true), name, size, ratio);
        if target.get_shortfall(ratio) > 1.0 {
            let expected = match target {
                Target::AtLeast(bound) => format!("at least {bound}"),
                Target::AtMost(bound) => format!("at most {bound}"),
            };
            let (keys, measured) = (format_size(size), format_value(ratio.median));
            let line = format!("{name}, {keys} keys: {measured}, expected {expected}");
            self.missed_targets.insert((name.into(), size), line);
        }
    }
}
