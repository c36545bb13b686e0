//! Counts the tasks that a pool has accepted and not yet released.
//!
//! Room is handed out ahead of time as permits, which lie at the injectors' tails. To submit, a
//! thread takes one; to finish, a worker adds one to its own shard's count. No cache line is written
//! by both. Any decision that needs the exact figure takes the pool's lock and recalls the unused
//! permits, so that nothing more can be accepted while it looks.

use std::cell::Cell;
use std::sync::atomic::AtomicUsize;

use crossbeam_utils::CachePadded;

use crate::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicBool, AtomicU64};
use crate::sync::{fence_after_rmw, per_thread, real_or_modelled};

/// Few, because an exact reading visits them all.
const SHARDS: usize = real_or_modelled(8, 1);

per_thread! {
    /// This thread's shard, plus one. Zero until it is assigned, which borrows the last shard.
    static SHARD: Cell<usize> = Cell::new(0);
}

#[inline]
fn shard() -> usize {
    SHARD.with(Cell::get).wrapping_sub(1) % SHARDS
}

/// Gives this thread a shard, in turn, if it has none yet.
pub(crate) fn assign_shard() {
    static NEXT: AtomicUsize = AtomicUsize::new(0);
    if SHARD.with(Cell::get) == 0 {
        // Relaxed: any shard is correct.
        SHARD.with(|shard| shard.set(NEXT.fetch_add(1, Relaxed) % SHARDS + 1));
    }
}

#[derive(Default)]
struct Totals {
    /// Ran, and released a place.
    finished: AtomicU64,
    /// The same, counted by the holder of this shard's [`Pen`].
    finished_by_pen: AtomicU64,
    pen_is_taken: AtomicBool,
    /// Released a place without having run.
    removed: AtomicU64,
    /// Ran without a place, on a worker's stack inside another task.
    nested: AtomicU64,
}

/// The sole right to one count of finished tasks, which then needs no atomic update.
pub(crate) struct Pen<'a>(&'a Totals);

impl Pen<'_> {
    /// As [`Ledger::finish`], but it is no fence. The caller passes one before it looks for waiters.
    #[inline(always)]
    pub(crate) fn finish(&self) {
        let finished = &self.0.finished_by_pen;
        // Relaxed: nobody else writes it. Release: pairs with `upper_bound`.
        finished.store(finished.load(Relaxed) + 1, Release);
    }
}

impl Drop for Pen<'_> {
    fn drop(&mut self) {
        // Release: the next holder sees the count.
        self.0.pen_is_taken.store(false, Release);
    }
}

#[derive(Default)]
pub(crate) struct Ledger {
    totals: [CachePadded<Totals>; SHARDS],
}

/// The tasks ever accepted plus the permits that are out. It lives under the pool's lock.
#[derive(Default)]
pub(crate) struct Granted(u64);

impl Granted {
    pub(crate) fn total(&self) -> u64 {
        self.0
    }

    /// Counts new permits, or tasks that are accepted without one.
    pub(crate) fn add(&mut self, places: u64) {
        self.0 += places;
    }

    pub(crate) fn take_back(&mut self, permits: u64) {
        self.0 -= permits;
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Reading {
    /// Accepted and not released: running or waiting.
    pub(crate) in_flight: usize,
    pub(crate) completed: u64,
    pub(crate) removed: u64,
}

impl Ledger {
    /// `None` if another worker has the pen of this thread's shard.
    pub(crate) fn take_pen(&self) -> Option<Pen<'_>> {
        let totals = &self.totals[shard()];
        // Acquire: pairs with the last holder's drop.
        (!totals.pen_is_taken.swap(true, Acquire)).then(|| Pen(totals))
    }

    /// A reading that counts the permits that are out as tasks in flight.
    pub(crate) fn upper_bound(&self, granted: &Granted) -> Reading {
        let (mut finished, mut removed, mut nested) = (0, 0, 0);
        for totals in &self.totals {
            // Acquire: whoever sees a task counted sees what it did.
            finished += totals.finished.load(Acquire) + totals.finished_by_pen.load(Acquire);
            removed += totals.removed.load(Acquire);
            nested += totals.nested.load(Acquire);
        }
        let in_flight = (granted.0 - finished - removed) as usize;
        Reading { in_flight, completed: finished + nested, removed }
    }

    /// The tasks that have run, roughly.
    pub(crate) fn progress(&self) -> u64 {
        // Relaxed: it only steers a heuristic.
        self.totals
            .iter()
            .map(|totals| totals.finished.load(Relaxed) + totals.finished_by_pen.load(Relaxed))
            .sum()
    }

    /// Releases the place of a task that ran.
    #[inline]
    pub(crate) fn finish(&self) {
        // SeqCst: the caller looks for waiters next, and a waiter looks here after its fence.
        self.totals[shard()].finished.fetch_add(1, SeqCst);
        fence_after_rmw();
    }

    /// Releases the places of tasks that have not run. Returns this shard's total of those.
    pub(crate) fn remove(&self, tasks: u64) -> u64 {
        // SeqCst: as in `finish`.
        let before = self.totals[shard()].removed.fetch_add(tasks, SeqCst);
        fence_after_rmw();
        before + tasks
    }

    pub(crate) fn count_nested(&self) {
        // Release: pairs with `upper_bound`.
        self.totals[shard()].nested.fetch_add(1, Release);
    }
}
