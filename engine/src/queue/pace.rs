//! Fits a worker's batches to the length of its tasks.
//!
//! Batches pay only for tasks that are as short as a cache miss, and they reorder. So a batch is
//! what the worker gets through in some tens of microseconds, and longer tasks are taken singly.

use std::time::{Duration, Instant};

use crate::sync::{now, pause, real_or_modelled};

const SMALLEST_BATCH: usize = real_or_modelled(1, 2);
const QUICK_ROUND: Duration = Duration::from_micros(25);
const SLOW_ROUND: Duration = Duration::from_micros(100);
/// The longest that a worker with work of its own ignores the deque of a blocked one.
const PATROL_INTERVAL: Duration = Duration::from_millis(1);

/// A worker that takes tasks on the heels of their producer takes its cache lines too, and slows it
/// several times over. So while tasks pour in, the worker looks only this often…
const LOOK_INTERVAL: Duration = Duration::from_nanos(real_or_modelled(3_000, 0));
/// …and as long as each look finds this many more…
const POURING: u64 = 8;
/// …it lets up to this many gather…
const WORTH_TAKING: u64 = 512;
/// …for about as long as waking a thread would take.
const MOST_LOOKS: u32 = 16;

/// A burst of fewer tasks than this is taken at once, because its submitter may be waiting for it.
const STREAM: u64 = 128;

pub(super) struct Pace {
    next_look: Option<Instant>,
    /// The tasks that the last look left to gather; `None` if they were not pouring in.
    gathered: Option<u64>,
    looks: u32,
    /// The tasks found since the worker last ran dry.
    streak: u64,
    batch: usize,
    round_start: Instant,
    last_patrol: Instant,
    just_patrolled: bool,
    /// Since when the worker has served only its own children.
    favouring_since: Option<Instant>,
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
            next_look: None,
            gathered: None,
            looks: 0,
            streak: 0,
            batch: SMALLEST_BATCH,
            round_start: start,
            last_patrol: start,
            just_patrolled: false,
            favouring_since: None,
        }
    }

    pub(super) fn may_look(&mut self) -> bool {
        self.next_look.take_if(|due| now() >= *due);
        self.next_look.is_none()
    }

    /// Whether to take the tasks that a look has found.
    pub(super) fn looked(&mut self, found: u64) -> bool {
        if self.streak < STREAM {
            self.streak += found;
            return true;
        }
        let pouring = self.gathered.is_some_and(|before| found >= before + POURING);
        let take = !pouring || found >= WORTH_TAKING || self.looks == MOST_LOOKS;
        self.looks = if take { 0 } else { self.looks + 1 };
        self.gathered = (found > 1).then_some(if take { 0 } else { found });
        if found > 1 {
            self.next_look =
                Some(now() + LOOK_INTERVAL * found.min(POURING) as u32 / POURING as u32);
        }
        take
    }

    /// For tasks that cannot be counted without taking them.
    pub(super) fn let_gather(&mut self) {
        self.streak += POURING;
        if self.streak >= STREAM {
            self.next_look = Some(now() + LOOK_INTERVAL);
            self.linger();
        }
    }

    pub(super) fn ran_dry(&mut self) {
        (self.streak, self.gathered) = (0, None);
    }

    pub(super) fn linger(&mut self) -> bool {
        let must_wait = self.next_look.is_some();
        while !self.may_look() {
            pause(4);
        }
        must_wait
    }

    /// Whether this round may go to the worker's own children, and not to older tasks.
    pub(super) fn may_favour_own(&mut self) -> bool {
        let since = *self.favouring_since.get_or_insert(self.round_start);
        self.favouring_since.take_if(|_| self.round_start - since >= SLOW_ROUND).is_none()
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
