//! Named cases that are timed interleaved, in ns per key, and whose results are verified.

use std::time::Duration;

use cuckoo_simd::{Bitmap, CuckooFilter, Key};
use cuckoo_simd_harness::{Samples, Schedule, measure_seconds};

pub const DEFAULT_SCHEDULE: Schedule = Schedule {
    max_rounds: 25,
    time_budget: Duration::from_secs(3),
    has_warm_up_round: true,
    has_warm_up_pass: true,
    sample_duration: Duration::from_millis(4),
    ..Schedule::with_rounds(5)
};

/// Executes a case once, and returns the ns per key of the part that it timed.
type Pass<'a> = Box<dyn FnMut() -> f64 + 'a>;

#[derive(Default)]
pub struct Comparison<'a>(Vec<(String, Pass<'a>)>);

/// The name and the ns per key of each case.
pub struct Timings(pub Vec<(String, Samples)>);

/// Returns the result of `work`, and its duration in ns divided by `key_count`.
pub fn measure_ns_per_key<R>(key_count: usize, work: impl FnOnce() -> R) -> (R, f64) {
    let (result, seconds) = measure_seconds(work);
    (result, seconds * 1e9 / key_count as f64)
}

impl<'a> Comparison<'a> {
    pub fn add_case(&mut self, name: impl ToString, pass: impl FnMut() -> f64 + 'a) {
        self.0.push((name.to_string(), Box::new(pass)));
    }

    /// Adds a case in which `count` processes `key_count` keys and must return `expected`.
    pub fn add_count_case(
        &mut self,
        name: impl ToString,
        key_count: usize,
        expected: usize,
        mut count: impl FnMut() -> usize + 'a,
    ) {
        let name = name.to_string();
        self.add_case(name.clone(), move || {
            let (actual, time) = measure_ns_per_key(key_count, &mut count);
            assert_eq!(actual, expected, "wrong count in case {name:?}");
            time
        });
    }

    /// Adds a case in which `probe` fills a bitmap and must set `expected` bits.
    pub fn add_bitmap_case(
        &mut self,
        name: impl ToString,
        expected: usize,
        mut probe: impl FnMut(&mut Bitmap) + 'a,
    ) {
        let (name, mut hits) = (name.to_string(), Bitmap::new());
        self.add_case(name.clone(), move || {
            let ((), time) = measure_ns_per_key(1, || probe(&mut hits));
            assert_eq!(hits.count_ones(), expected, "wrong hit count in case {name:?}");
            time / hits.len() as f64
        });
    }

    /// Adds a batch probe, whose hit count must equal that of a single-key loop.
    pub fn add_batch_case<K: Key>(
        &mut self,
        name: impl ToString,
        filter: &'a CuckooFilter,
        keys: &'a [K],
    ) {
        let expected = keys.iter().filter(|key| filter.contains(key)).count();
        self.add_bitmap_case(name, expected, |hits| filter.contains_batch_into(keys, hits));
    }

    pub fn run_cases(mut self, schedule: Schedule) -> Timings {
        let samples = schedule.run_interleaved(&mut self.0, |(_, pass)| pass());
        Timings(self.0.into_iter().map(|(name, _)| name).zip(samples).collect())
    }
}

impl Timings {
    /// Returns the samples with the lowest median among those of `names` that ran.
    fn find_fastest(&self, names: &[&str]) -> Option<&Samples> {
        let cases = self.0.iter().filter(|(name, _)| names.contains(&name.as_str()));
        cases.map(|(_, samples)| samples).min_by(|a, b| a.get_median().total_cmp(&b.get_median()))
    }

    pub fn get_samples(&self, name: &str) -> &Samples {
        self.find_fastest(&[name]).unwrap_or_else(|| panic!("no case is named {name:?}"))
    }

    /// Returns the time of `name` divided by the time of `divisor`.
    pub fn get_ratio(&self, name: &str, divisor: &str) -> Samples {
        self.get_samples(name).divide_by(self.get_samples(divisor))
    }

    /// Returns the speedup of `name` over the fastest of `peers`, if both sides ran.
    pub fn get_speedup(&self, name: &str, peers: &[&str]) -> Option<Samples> {
        Some(self.find_fastest(peers)?.divide_by(self.find_fastest(&[name])?))
    }
}
