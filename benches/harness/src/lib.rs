//! Interleaved timing: each round samples every case once, so that a change in the machine's speed
//! affects all cases equally.

use std::{
    hint::black_box,
    time::{Duration, Instant},
};

/// Returns the result of `work`, and its duration in seconds.
pub fn measure_seconds<R>(work: impl FnOnce() -> R) -> (R, f64) {
    let start = Instant::now();
    let result = black_box(work());
    (result, start.elapsed().as_secs_f64())
}

/// How many rounds to run, and how to take each sample. A pass is one execution of a case.
#[derive(Clone, Copy, Debug)]
pub struct Schedule {
    /// The number of rounds that run regardless of `time_budget`.
    pub min_rounds: usize,
    /// The number of rounds that run if `time_budget` allows.
    pub max_rounds: usize,
    /// After `min_rounds`, no round starts once the rounds have taken this long.
    pub time_budget: Duration,
    /// A case skips round `n`, counted from 1, if `n` times its smallest sample reaches this
    /// budget. The unit is that of the samples. Every case runs in the first round.
    pub case_budget: f64,
    /// Whether one discarded pass of every case precedes the first round.
    pub has_warm_up_round: bool,
    /// Whether a discarded pass precedes each sample, to reload the case's data into the cache.
    pub has_warm_up_pass: bool,
    /// A sample is the median of the passes that fill this duration, and of at least one.
    pub sample_duration: Duration,
}

impl Schedule {
    /// Exactly `round_count` rounds, with one pass per sample and no warm-up.
    pub const fn with_rounds(round_count: usize) -> Self {
        Self {
            min_rounds: round_count,
            max_rounds: round_count,
            time_budget: Duration::MAX,
            case_budget: f64::INFINITY,
            has_warm_up_round: false,
            has_warm_up_pass: false,
            sample_duration: Duration::ZERO,
        }
    }

    /// Returns the samples of each of `cases`. `run_pass` executes a case once and returns the time
    /// that it measured, so it can exclude setup and verification.
    pub fn run_interleaved<C>(
        &self,
        cases: &mut [C],
        mut run_pass: impl FnMut(&mut C) -> f64,
    ) -> Vec<Samples> {
        if self.has_warm_up_round {
            cases.iter_mut().for_each(|case| _ = run_pass(case));
        }
        let mut samples_by_case = vec![Samples::default(); cases.len()];
        let start = Instant::now();
        for round in 1..=self.max_rounds {
            if round > self.min_rounds && start.elapsed() > self.time_budget {
                break;
            }
            for (case, samples) in cases.iter_mut().zip(&mut samples_by_case) {
                if round == 1 || samples.get_minimum() * (round as f64) < self.case_budget {
                    samples.0.push(self.take_sample(|| run_pass(case)));
                }
            }
        }
        samples_by_case
    }

    fn take_sample(&self, mut run_pass: impl FnMut() -> f64) -> f64 {
        if self.has_warm_up_pass {
            run_pass();
        }
        let (start, mut passes) = (Instant::now(), Samples::default());
        while passes.0.is_empty() || start.elapsed() < self.sample_duration {
            passes.0.push(run_pass());
        }
        passes.get_median()
    }
}

/// One value per round. The statistics panic if there is none.
#[derive(Clone, Debug, Default)]
pub struct Samples(pub Vec<f64>);

impl Samples {
    /// Returns the smallest sample.
    pub fn get_minimum(&self) -> f64 {
        self.get_quartile(0)
    }

    /// Returns the median, or the lower of the two middle samples.
    pub fn get_median(&self) -> f64 {
        self.get_quartile(2)
    }

    /// Returns quartile `0..=4`, with the rank rounded down.
    pub fn get_quartile(&self, quartile: usize) -> f64 {
        let mut sorted = self.0.clone();
        sorted.sort_by(f64::total_cmp);
        sorted[(sorted.len() - 1) * quartile / 4]
    }

    /// Returns the ratio within each round, which cancels most of the drift in the machine's speed.
    pub fn divide_by(&self, divisor: &Self) -> Self {
        assert_eq!(self.0.len(), divisor.0.len(), "dividend and divisor differ in round count");
        Self(self.0.iter().zip(&divisor.0).map(|(a, b)| a / b).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns the order of the passes of the cases `a` and `b`, which measure 1 and 3.
    fn trace_passes(schedule: Schedule) -> String {
        let mut trace = String::new();
        schedule.run_interleaved(&mut [('a', 1.0), ('b', 3.0)], |&mut (name, time)| {
            trace.push(name);
            time
        });
        trace
    }

    #[test]
    fn warm_ups_precede_interleaved_samples() {
        let schedule = Schedule::with_rounds(2);
        assert_eq!(trace_passes(schedule), "abab");
        assert_eq!(trace_passes(Schedule { has_warm_up_round: true, ..schedule }), "ababab");
        assert_eq!(trace_passes(Schedule { has_warm_up_pass: true, ..schedule }), "aabbaabb");
    }

    #[test]
    fn case_budget_stops_only_the_slow_case() {
        let schedule = Schedule { case_budget: 8.0, ..Schedule::with_rounds(4) };
        assert_eq!(trace_passes(schedule), "ababaa");
    }

    #[test]
    fn time_budget_applies_after_min_rounds() {
        let schedule =
            Schedule { max_rounds: 9, time_budget: Duration::ZERO, ..Schedule::with_rounds(2) };
        let samples = schedule.run_interleaved(&mut [()], |()| {
            measure_seconds(|| std::thread::sleep(Duration::from_millis(1))).1
        });
        assert_eq!(samples[0].0.len(), 2);
    }

    #[test]
    fn ratios_are_taken_within_each_round() {
        let ratios = Samples(vec![8.0, 2.0, 9.0]).divide_by(&Samples(vec![2.0, 2.0, 1.0]));
        assert_eq!((ratios.get_minimum(), ratios.get_median()), (1.0, 4.0));
    }
}
