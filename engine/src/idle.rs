//! The sleep handshake between submitters and workers.
//!
//! A worker is busy, searching or asleep. No wake-up is lost because of three rules:
//!
//! 1. Whoever makes a task visible passes a full fence and calls [`Idle::notify`], which wakes a
//!    sleeper unless a worker is searching. The woken worker counts as searching from then on.
//! 2. A searcher that goes to sleep says so, passes a full fence and looks for work once more.
//! 3. The last searcher to stop says so, passes a full fence and, if work is left, calls `notify`.
//!
//! Of two fences one comes first. So the submitter sees that nobody is searching, and wakes a
//! sleeper; or the searcher that it relied on sees the task, and takes it or passes the duty on.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_utils::CachePadded;

use crate::sync::atomic::Ordering::{Acquire, Relaxed, SeqCst};
use crate::sync::atomic::{AtomicBool, AtomicU64, fence};
use crate::sync::{Condvar, Deadline, Mutex};

const SEARCHER: u64 = 1;
const SLEEPER: u64 = 1 << 32;

#[derive(Clone, Copy)]
struct Counts(u64);

impl Counts {
    #[inline]
    fn searching(self) -> u64 {
        self.0 % SLEEPER
    }

    #[inline]
    fn asleep(self) -> u64 {
        self.0 / SLEEPER
    }

    #[inline]
    fn needs_waking(self) -> bool {
        self.searching() == 0 && self.asleep() > 0
    }
}

/// Where one worker sleeps.
#[derive(Default)]
pub(crate) struct Bed {
    /// Used only under the dormitory's lock, so `Relaxed` is enough.
    occupied: AtomicBool,
    alarm: Condvar,
}

#[derive(Default)]
struct Dormitory {
    /// The latest sleeper is woken first, so that the others can reach their keep-alive.
    beds: Vec<Arc<Bed>>,
    /// `None` while no thread may leave.
    keep_alive: Option<Duration>,
}

#[derive(Default)]
pub(crate) struct Idle {
    counts: CachePadded<AtomicU64>,
    dormitory: Mutex<Dormitory>,
}

pub(crate) enum Awoke {
    ForWork,
    AsAsked,
    Expired,
}

impl Idle {
    /// The workers that are searching or asleep.
    pub(crate) fn count(&self) -> usize {
        // Acquire: whoever sees a worker idle sees its last handle completed.
        let counts = Counts(self.counts.load(Acquire));
        (counts.searching() + counts.asleep()) as usize
    }

    /// Rule 1. The caller has passed a full fence since it made work visible.
    #[inline]
    pub(crate) fn notify(&self) {
        // SeqCst: the fence may have been a `SeqCst` update of the injector.
        if Counts(self.counts.load(SeqCst)).needs_waking() {
            self.wake_one();
        }
    }

    #[cold]
    fn wake_one(&self) {
        let mut dormitory = self.dormitory.lock();
        // Relaxed: a searcher that has appeared since takes over the duty, under rules 2 and 3.
        if Counts(self.counts.load(Relaxed)).needs_waking() {
            let latest = dormitory.beds.len() - 1;
            let bed = self.vacate(&mut dormitory, latest);
            drop(dormitory);
            bed.alarm.notify_all();
        }
    }

    /// Turns a sleeper into a searcher.
    fn vacate(&self, dormitory: &mut Dormitory, index: usize) -> Arc<Bed> {
        let bed = dormitory.beds.remove(index);
        bed.occupied.store(false, Relaxed);
        // SeqCst, here and below: all changes of the counts take part in the handshake.
        self.counts.fetch_sub(SLEEPER - SEARCHER, SeqCst);
        bed
    }

    /// Returns how many others are searching.
    pub(crate) fn start_searching(&self) -> u64 {
        Counts(self.counts.fetch_add(SEARCHER, SeqCst)).searching()
    }

    /// Rule 3.
    pub(crate) fn stop_searching(&self, has_work: impl FnOnce() -> bool) {
        if Counts(self.counts.fetch_sub(SEARCHER, SeqCst) - SEARCHER).needs_waking() {
            fence(SeqCst);
            if has_work() {
                self.wake_one();
            }
        }
    }

    /// Rule 2. The caller is a searcher, and is one again on return.
    pub(crate) fn sleep(
        &self,
        bed: &Arc<Bed>,
        idle_since: Instant,
        at_most: Option<Duration>,
        has_work: impl FnOnce() -> bool,
    ) -> Awoke {
        let mut dormitory = self.dormitory.lock();
        dormitory.beds.push(Arc::clone(bed));
        bed.occupied.store(true, Relaxed);
        self.counts.fetch_add(SLEEPER - SEARCHER, SeqCst);
        drop(dormitory);

        fence(SeqCst);
        let has_work = has_work();

        let mut dormitory = self.dormitory.lock();
        while bed.occupied.load(Relaxed) {
            let limit = at_most.into_iter().chain(dormitory.keep_alive).min();
            let deadline = limit.map_or(Deadline::NEVER, |idle| Deadline::since(idle_since, idle));
            if has_work || deadline.has_passed() {
                let index = dormitory.beds.iter().rposition(|other| Arc::ptr_eq(other, bed));
                self.vacate(&mut dormitory, index.expect("an occupied bed is listed"));
                return match (has_work, limit == at_most) {
                    (true, _) => Awoke::ForWork,
                    (false, true) => Awoke::AsAsked,
                    (false, false) => Awoke::Expired,
                };
            }
            dormitory = bed.alarm.wait(dormitory, deadline);
        }
        Awoke::ForWork
    }

    pub(crate) fn set_keep_alive(&self, keep_alive: Option<Duration>) {
        let mut dormitory = self.dormitory.lock();
        dormitory.keep_alive = keep_alive;
        if keep_alive.is_some() {
            // The sleepers stay in bed, and work out their deadlines again.
            dormitory.beds.iter().for_each(|bed| bed.alarm.notify_all());
        }
    }
}
