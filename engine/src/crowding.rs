//! Finds out whether a worker is making its pool slower.
//!
//! Very short tasks that share a counter or a lock run faster on one core than on two, because the
//! cache line no longer travels. So a worker in such a crowd now and then stands by, awake and
//! counted as searching, for as long as the pool does as well without it. If the others slow down
//! or block, it is back within [`MOST_CREDIT`].

use std::time::{Duration, Instant};

use crate::spin::yield_until;
use crate::sync::now;

/// Tasks that complete further apart than this are worth every worker.
const SHORT_TASK: Duration = Duration::from_nanos(250);
/// A worker tries standing by after this many tasks of its own, and less often while that fails.
const FEWEST_TASKS: u32 = 512;
const MOST_TASKS: u32 = 128 * 1024;
const SAMPLE: Duration = Duration::from_micros(10);
/// The others may be in the middle of a longer task just as the worker steps aside.
const HEAD_START: Duration = Duration::from_micros(30);
/// How far the others' lead is remembered, to ride out a page fault or an interrupt.
const MOST_CREDIT: Duration = Duration::from_micros(200);
/// After this long the worker joins in again, in case the tasks have changed.
const LONGEST_STAND_BY: Duration = Duration::from_millis(10);

pub(crate) struct Crowding {
    interval: u32,
    countdown: u32,
    /// When this interval began, and how many tasks the whole pool had completed by then.
    start: (Instant, u64),
}

impl Crowding {
    pub(crate) fn new() -> Self {
        Self { interval: FEWEST_TASKS, countdown: FEWEST_TASKS, start: (now(), 0) }
    }

    /// Counts one task. True if it is time for [`pace_in_crowd`](Self::pace_in_crowd).
    #[inline]
    pub(crate) fn tick(&mut self) -> bool {
        self.countdown -= 1;
        self.countdown == 0
    }

    /// Begins a new interval. Returns the pool's seconds per task in the last one, if its tasks
    /// were short and others ran a good part of them.
    pub(crate) fn pace_in_crowd(&mut self, completed: u64) -> Option<f64> {
        let (began, before) = std::mem::replace(&mut self.start, (now(), completed));
        self.countdown = self.interval;
        let tasks = (completed - before) as f64;
        let pace = (self.start.0 - began).as_secs_f64() / tasks;
        let crowded = tasks > f64::from(self.interval) * 1.25;
        if pace >= SHORT_TASK.as_secs_f64() {
            (self.interval, self.countdown) = (FEWEST_TASKS, FEWEST_TASKS);
            return None;
        }
        crowded.then_some(pace)
    }

    /// Returns when the pool falls behind `pace`.
    pub(crate) fn stand_by(&mut self, pace: f64, completed: impl Fn() -> u64) {
        let began = self.start.0;
        let mut credit = HEAD_START.as_secs_f64();
        let mut has_gained = false;
        while credit >= 0.0 && self.start.0 - began < LONGEST_STAND_BY {
            yield_until(self.start.0 + SAMPLE);
            let (earlier, before) = std::mem::replace(&mut self.start, (now(), completed()));
            credit += (self.start.1 - before) as f64 * pace
                - (self.start.0 - earlier).as_secs_f64() * 0.9;
            credit = credit.min(MOST_CREDIT.as_secs_f64());
            has_gained |= credit > 2.0 * HEAD_START.as_secs_f64();
        }
        self.interval = if has_gained { FEWEST_TASKS } else { (self.interval * 2).min(MOST_TASKS) };
        self.countdown = self.interval;
    }
}
