//! How long tasks wait and run.

use std::time::Duration;

use threadpool_engine::TaskTiming;

/// The buckets' upper bounds.
const BOUNDS_IN_MICROSECONDS: [u64; 16] = [
    10,
    100,
    500,
    1_000,
    5_000,
    10_000,
    25_000,
    50_000,
    100_000,
    250_000,
    500_000,
    1_000_000,
    2_500_000,
    10_000_000,
    60_000_000,
    600_000_000,
];

/// Durations by size. The counts are estimates, scaled up from a sample of the tasks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Histogram {
    /// The last is for what is above every bound.
    counts: [u64; BOUNDS_IN_MICROSECONDS.len() + 1],
    sum: Duration,
}

impl Histogram {
    fn bounds() -> impl Iterator<Item = Duration> {
        BOUNDS_IN_MICROSECONDS.into_iter().map(Duration::from_micros)
    }

    fn record(&mut self, duration: Duration, weight: u32) {
        self.counts[Self::bounds().take_while(|bound| *bound < duration).count()] +=
            u64::from(weight);
        self.sum = self.sum.saturating_add(duration.saturating_mul(weight));
    }

    /// Each upper bound, from 10 µs to ten minutes, and the tasks between it and the one before.
    pub fn buckets(&self) -> impl Iterator<Item = (Duration, u64)> {
        Self::bounds().zip(self.counts)
    }

    /// The number of tasks, also those above the last bound.
    pub fn count(&self) -> u64 {
        self.counts.iter().sum()
    }

    /// All their durations together.
    pub fn sum(&self) -> Duration {
        self.sum
    }
}

/// A pool's histograms, from [`Manager::timings`](crate::Manager::timings).
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Timings {
    /// From a task's submit to its start.
    pub queue_wait: Histogram,
    /// From its start to its end.
    pub run_time: Histogram,
}

impl Timings {
    pub(super) fn record(&mut self, timing: TaskTiming) {
        self.queue_wait.record(timing.waited, timing.weight);
        self.run_time.record(timing.ran, timing.weight);
    }
}
