//! Fits a worker's batches to the length of its tasks.
//!
//! Batches pay only for tasks that are as short as a cache miss, and they reorder. So a batch is
//! what the worker gets through in some tens of microseconds, and longer tasks are taken singly.

use std::time::{Duration, Instant};

use crate::sync::{now, real_or_modelled};

const SMALLEST_BATCH: usize = real_or_modelled(1, 2);
const QUICK_ROUND: Duration = Duration::from_micros(25);
const SLOW_ROUND: Duration = Duration::from_micros(100);
/// The longest that a worker with work of its own ignores the deque of a blocked one.
const PATROL_INTERVAL: Duration = Duration::from_millis(1);

pub(super) struct Pace {
    batch: usize,
    round_start: Instant,
    last_patrol: Instant,
    just_patrolled: bool,
}

pub(super) struct Round {
    pub(super) batch: usize,
    /// Whether to look at the other workers' deques first.
    pub(super) patrol: bool,
}

impl Pace {
    pub(super) fn new() -> Self {
        let start = now();
        Self {
            batch: SMALLEST_BATCH,
            round_start: start,
            last_patrol: start,
            just_patrolled: false,
        }
    }

    pub(super) fn next_round(&mut self) -> Round {
        let start = now();
        let took = start - std::mem::replace(&mut self.round_start, start);
        if took < QUICK_ROUND {
            self.batch = (self.batch * 2).min(super::local::CAPACITY);
        } else if took > SLOW_ROUND {
            self.batch = SMALLEST_BATCH;
        }
        // Never twice running, or long tasks would leave no round for the injector.
        let patrol = !self.just_patrolled && start - self.last_patrol >= PATROL_INTERVAL;
        self.just_patrolled = patrol;
        if patrol {
            self.last_patrol = start;
        }
        Round { batch: self.batch, patrol }
    }
}
