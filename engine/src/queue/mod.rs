//! Where accepted tasks wait: the injectors, the workers' deques and the side queue.
//!
//! Nothing here knows a bound. An entry has been admitted already, or pays with a permit.

mod deques;
mod inlets;
mod local;
mod pace;
mod side;
mod sources;
mod spill;

pub(crate) use inlets::Inlet;
pub(crate) use local::Local;

use crossbeam_utils::CachePadded;

use crate::attention::{Attention, Flags};
use crate::idle::Idle;
use crate::raw::entry::Entry;
use crate::raw::tail::Fare;
use crate::sync::atomic::Ordering::SeqCst;
use crate::sync::atomic::fence;
use crate::sync::{Mutex, fence_after_rmw, real_or_modelled};
use deques::Deques;
use inlets::Inlets;
use side::{Arrivals, Side};

/// Workers that keep up with their submitters leave no more entries than this waiting.
const LONG: u64 = real_or_modelled(768, 0);

pub(crate) struct Queues {
    pub(crate) inlets: Inlets,
    deques: Deques,
    side: CachePadded<Mutex<Side>>,
    /// Tasks with a priority wait here to be sorted, so that their submitters and the workers do not
    /// take turns at one lock.
    arrivals: CachePadded<Mutex<Arrivals>>,
    pub(crate) attention: Attention,
    pub(crate) idle: Idle,
}

impl Queues {
    pub(crate) fn new() -> Self {
        Self {
            inlets: Inlets::new(),
            deques: Deques::default(),
            side: CachePadded::default(),
            arrivals: CachePadded::default(),
            attention: Attention::default(),
            idle: Idle::default(),
        }
    }

    /// Takes a function so that the entry is built in its slot, and not copied there. The task
    /// comes back if there is no permit for its fare.
    #[inline(always)]
    pub(crate) fn inject<W>(
        &self,
        inlet: Inlet,
        fare: Fare,
        task: W,
        into_entry: impl FnOnce(W) -> Entry,
    ) -> Option<W> {
        let Some(vacancy) = self.inlets[inlet].reserve(fare) else { return Some(task) };
        vacancy.fill(into_entry(task));
        fence_after_rmw();
        self.idle.notify();
        None
    }

    /// Follows every other way of making work visible.
    #[inline]
    pub(crate) fn announce(&self) {
        // SeqCst: rule 1 of the sleep handshake.
        fence(SeqCst);
        self.idle.notify();
    }

    /// Works on the side queue. Workers look there before they take anything else, so they wait at
    /// its lock and cannot overtake a task that `edit` moves there from the injector.
    #[inline]
    fn edit_side<R>(&self, edit: impl FnOnce(&mut Side) -> R) -> R {
        let mut side = self.side.lock_in_runs();
        self.attention.set(Flags::SIDE_QUEUE, true);
        self.sort_arrivals(&mut side);
        let result = edit(&mut side);
        let stocked = !side.is_empty();
        self.attention.set(Flags::SIDE_QUEUE, stocked);
        drop(side);
        if stocked {
            self.announce();
        }
        result
    }

    #[inline]
    fn take_from_side<R>(&self, keep: impl FnOnce(Entry) -> R) -> Option<R> {
        let mut side = self.side.lock_giving_way();
        self.sort_arrivals(&mut side);
        let entry = side.pop_next(keep);
        self.attention.set(Flags::SIDE_QUEUE, !side.is_empty());
        entry
    }

    #[inline]
    fn sort_arrivals(&self, side: &mut Side) {
        if self.attention.flags().any(Flags::ARRIVALS) {
            // One of the two flags stays up, so no worker overlooks these tasks.
            self.attention.set(Flags::SIDE_QUEUE, true);
            side.sort_in(|empty| {
                let mut arrivals = self.arrivals.lock();
                self.attention.set(Flags::ARRIVALS, false);
                std::mem::replace(&mut *arrivals, empty)
            });
        }
    }

    /// False if there are too few entries to be worth a sweep.
    pub(crate) fn may_be_long(&self) -> bool {
        self.attention.flags().any(Flags::URGENT) || self.inlets.len() > LONG
    }

    /// Moves the live entries to the side queue and returns the dead ones, to be dropped outside
    /// the locks.
    #[must_use]
    pub(crate) fn sweep(&self) -> Vec<Entry> {
        self.edit_side(|side| {
            self.gather(side);
            side.take_dead()
        })
    }

    /// Takes every entry that is in a queue now, in the order in which they would have run.
    pub(crate) fn take_all(&self) -> Vec<Entry> {
        self.edit_side(|side| {
            self.gather(side);
            std::iter::from_fn(|| side.pop_next(std::convert::identity)).collect()
        })
    }

    fn gather(&self, side: &mut Side) {
        self.deques.steal_all(|entry| side.push(entry));
        self.inlets.take_present().for_each(|entry| side.push(entry));
    }

    /// Takes a function, as [`inject`](Self::inject) does.
    #[inline(always)]
    pub(crate) fn push_with_priority(&self, priority: u32, entry: impl FnOnce() -> Entry) {
        let mut arrivals = self.arrivals.lock();
        arrivals.extend(std::iter::once_with(|| (priority, entry())));
        self.attention.set(Flags::ARRIVALS, true);
        drop(arrivals);
        self.announce();
    }

    /// The oldest entry without a priority that may be evicted. It may be dead.
    pub(crate) fn take_oldest_plain(&self) -> Option<Entry> {
        let injected = || self.inlets.take_present().next();
        self.edit_side(|side| {
            loop {
                match side.pop_plain().or_else(|| self.deques.steal_any()).or_else(injected)? {
                    Entry::Cell(cell) if !cell.is_evictable() => side.spare(Entry::Cell(cell)),
                    entry => return Some(entry),
                }
            }
        })
    }

    /// The oldest entry of the lowest priority, unless that is above `limit`. It may be dead.
    pub(crate) fn take_lowest(&self, limit: u32) -> Option<Entry> {
        self.edit_side(|side| side.pop_lowest(limit))
    }
}
