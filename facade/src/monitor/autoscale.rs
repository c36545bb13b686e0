//! Moves the core size between two limits.

use std::time::{Duration, Instant};

use threadpool_engine::PoolStatus;

/// A rule for [`Manager::autoscale`](crate::Manager::autoscale).
///
/// The core size goes up as soon as the backlog is reached. It comes down only when the lower
/// number of threads would have been enough for a whole cool-down, so it does not flap. The extra
/// threads then leave after the keep-alive.
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Autoscale {
    pub(super) low: usize,
    high: usize,
    backlog: usize,
    cool_down: Duration,
}

impl Autoscale {
    /// A core size of `low` while the pool keeps up, and of `high` while it does not.
    pub fn between(low: usize, high: usize) -> Self {
        Self { low, high, backlog: low.max(1), cool_down: Duration::from_secs(10) }
    }

    /// How many waiting tasks call for the higher size; by default as many as `low`. A full queue
    /// always does.
    pub fn at_backlog(self, tasks: usize) -> Self {
        Self { backlog: tasks, ..self }
    }

    /// How long the load must stay low before the size comes down; by default 10 s.
    pub fn cool_down(self, cool_down: Duration) -> Self {
        Self { cool_down, ..self }
    }

    pub(super) fn check(&self, max_threads: usize) -> Result<(), String> {
        let Self { low, high, backlog, .. } = *self;
        if low > high || high > max_threads {
            Err(format!(
                "autoscaling is between {low} and {high}, but it must be in order and at most max_threads ({max_threads})"
            ))
        } else if backlog == 0 {
            Err("at_backlog is 0, but it must be at least 1".into())
        } else {
            Ok(())
        }
    }
}

pub(super) struct Autoscaler {
    rule: Autoscale,
    /// The core size that it last set or found; `None` while it is switched off.
    core: Option<usize>,
    /// When the pool last needed more than the lower size.
    last_busy: Option<Instant>,
}

impl Autoscaler {
    pub(super) fn new(rule: Autoscale, core: usize) -> Self {
        Self { rule, core: Some(core), last_busy: None }
    }

    pub(super) fn is_on(&self) -> bool {
        self.core.is_some()
    }

    pub(super) fn suspend(&mut self) {
        self.core = None;
    }

    pub(super) fn resume(&mut self, core: usize) {
        *self = Self::new(self.rule, core);
    }

    /// The core size to change to, if any.
    pub(super) fn next_core(&mut self, status: &PoolStatus, now: Instant) -> Option<usize> {
        // Any other size was set by hand, on the pool itself.
        self.core = self.core.filter(|core| *core == status.core_threads);
        let (core, Autoscale { low, high, backlog, cool_down }) = (self.core?, self.rule);
        let backlog = status.queue_capacity.map_or(backlog, |capacity| backlog.min(capacity));
        let is_behind = status.queue_size >= backlog && (backlog > 0 || status.active_count > low);
        let is_high = self.last_busy.is_some_and(|busy| now - busy < cool_down);
        let is_busy = is_behind || (self.last_busy.is_some() && status.active_count > low);
        self.last_busy = if is_busy { Some(now) } else { self.last_busy.filter(|_| is_high) };
        self.core = Some(if self.last_busy.is_some() { high } else { low }.min(status.max_threads));
        self.core.filter(|wanted| *wanted != core)
    }
}

#[cfg(test)]
mod tests {
    use threadpool_engine::ThreadPool;

    use super::*;

    /// The core size after each second's active count and queue size.
    fn sizes(readings: &[(usize, usize)]) -> Vec<usize> {
        let mut status = ThreadPool::builder("scaled")
            .core_threads(20)
            .max_threads(40)
            .build()
            .unwrap()
            .status();
        let mut autoscaler =
            Autoscaler::new(Autoscale::between(20, 40).cool_down(Duration::from_secs(3)), 20);
        let start = Instant::now();
        let size = |(reading, second)| {
            (status.active_count, status.queue_size) = reading;
            let next = autoscaler.next_core(&status, start + Duration::from_secs(second));
            status.core_threads = next.unwrap_or(status.core_threads);
            status.core_threads
        };
        readings.iter().copied().zip(0..).map(size).collect()
    }

    #[test]
    fn it_goes_up_at_once_and_down_after_the_cool_down() {
        assert_eq!(
            sizes(&[(20, 19), (20, 20), (5, 0), (5, 0), (5, 0), (20, 19)]),
            [20, 40, 40, 40, 20, 20]
        );
    }

    #[test]
    fn it_does_not_flap() {
        assert_eq!(sizes(&[(20, 21), (20, 19)].repeat(10)), [40; 20]);
        // The higher size empties the queue, but the lower one would not.
        assert_eq!(sizes(&[[(20, 50)].as_slice(), &[(30, 0); 19]].concat()), [40; 20]);
    }
}
