//! The plain workloads. `java/Peers.java` has their twins.
//!
//! Every closure is 24 bytes, and every run checks that its tasks ran.

use std::hint::black_box;
use std::sync::Barrier;
use std::thread;
use std::time::{Duration, Instant};

use crate::latch::Latch;
use crate::pools::Pool;
use crate::table::timed;

/// The children of each parent in [`Workload::FanOut`].
const CHILDREN: usize = 1_000;

/// One way to use a pool.
#[derive(Clone, Copy)]
pub enum Workload {
    /// This many threads call `execute`.
    Producers(usize),
    /// Submit every task, and then get every value.
    SubmitThenGet,
    /// Submit one task and get its value, again and again.
    RoundTrip,
    /// Each task starts two more, down to the leaves.
    Tree,
    /// Tasks from outside each start a thousand more.
    FanOut,
}

impl Workload {
    /// Every workload, with its label and its usual number of tasks.
    pub const ALL: [(Self, &str, usize); 6] = [
        (Self::Producers(1), "1 producer", 500_000),
        (Self::Producers(4), "4 producers", 500_000),
        (Self::SubmitThenGet, "submit, then get all", 200_000),
        (Self::RoundTrip, "round trip", 10_000),
        (Self::Tree, "spawned from tasks: tree", 500_000),
        (Self::FanOut, "spawned from tasks: fan-out", 500_000),
    ];

    /// The command and the size that run its twin on the JVM.
    pub fn jvm_command(self) -> (&'static str, usize) {
        match self {
            Self::Producers(count) => ("producers", count),
            Self::SubmitThenGet => ("submit-then-get", 0),
            Self::RoundTrip => ("round-trip", 0),
            Self::Tree => ("tree", 0),
            Self::FanOut => ("fan-out", CHILDREN),
        }
    }

    /// The time from the first submit until the last of `tasks` tasks has run.
    pub fn run(self, pool: &'static impl Pool, tasks: usize) -> Duration {
        match self {
            Self::Producers(count) => producers(pool, count, tasks),
            Self::SubmitThenGet => summed(tasks, || {
                let handles: Vec<_> =
                    (0..tasks).map(|index| pool.submit(yielding(index))).collect();
                handles.into_iter().map(|get| get()).sum()
            }),
            Self::RoundTrip => {
                summed(tasks, || (0..tasks).map(|index| pool.submit(yielding(index))()).sum())
            }
            Self::Tree => counted(tasks, |latch| tree(pool, latch, tasks)),
            Self::FanOut => counted(tasks, |latch| {
                for first in (0..tasks).step_by(CHILDREN) {
                    let children = CHILDREN.min(tasks - first);
                    pool.execute(move || {
                        (0..children).for_each(|index| pool.execute(counting(latch, index)))
                    });
                }
            }),
        }
    }
}

/// A task that counts itself.
#[inline]
pub fn counting(latch: &'static Latch, index: usize) -> impl FnOnce() + Send + 'static {
    let payload = [index; 2];
    move || {
        black_box(payload);
        latch.count_down();
    }
}

/// A task whose value is its index.
#[inline]
pub fn yielding(index: usize) -> impl FnOnce() -> u64 + Send + 'static {
    let payload = [index as u64; 3];
    move || black_box(payload)[0]
}

/// Times `start` and the tasks that it leads to.
pub fn counted(tasks: usize, start: impl FnOnce(&'static Latch)) -> Duration {
    let (latch, finished) = Latch::new(tasks);
    timed(|| {
        start(latch);
        finished.recv().unwrap();
    })
}

/// Times `sum`, which adds up the values of `tasks` [`yielding`] tasks.
pub fn summed(tasks: usize, sum: impl FnOnce() -> u64) -> Duration {
    let mut total = 0;
    let took = timed(|| total = sum());
    assert_eq!(total, (0..tasks as u64).sum::<u64>());
    took
}

fn producers(pool: &impl Pool, count: usize, tasks: usize) -> Duration {
    let (latch, finished) = Latch::new(tasks);
    let ready = Barrier::new(count);
    thread::scope(|scope| {
        let produce = |first| {
            let ready = &ready;
            scope.spawn(move || {
                ready.wait();
                let began = Instant::now();
                (first..tasks)
                    .step_by(count)
                    .for_each(|index| pool.execute(counting(latch, index)));
                began
            })
        };
        let producers: Vec<_> = (0..count).map(produce).collect();
        finished.recv().unwrap();
        let ended = Instant::now();
        ended - producers.into_iter().map(|producer| producer.join().unwrap()).min().unwrap()
    })
}

fn tree(pool: &'static impl Pool, latch: &'static Latch, size: usize) {
    if size > 0 {
        pool.execute(move || {
            tree(pool, latch, size / 2);
            tree(pool, latch, (size - 1) / 2);
            latch.count_down();
        });
    }
}
