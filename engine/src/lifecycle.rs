//! Adjusting a pool, shutting it down and waiting for it.

use std::sync::Arc;

use crate::control::Intake;
use crate::error::{ConfigError, RejectReason};
use crate::raw::entry::Entry;
use crate::settings::Adjustment;
use crate::shared::Shared;
use crate::status::PoolState;
use crate::sync::{Deadline, thread};
use crate::task::{Detached, Task};

impl Shared {
    pub(crate) fn adjust(self: &Arc<Self>, change: &Adjustment) -> Result<(), ConfigError> {
        let mut locked = self.lock();
        locked.settings =
            locked.settings.adjusted(change, self.hooks.rejection_handler.is_some())?;
        locked.commit();
        self.staff_backlog();
        Ok(())
    }

    /// A pool never opens up again.
    pub(crate) fn restrict_intake(&self, intake: Intake) {
        // First, so that the timers that are due still get in.
        self.closing.raise();
        let mut locked = self.lock();
        if locked.intake < intake {
            locked.intake = intake;
            locked.commit();
        }
    }

    pub(crate) fn shutdown_now(&self) -> Vec<Task> {
        self.restrict_intake(Intake::Nobody);
        let taking_back = self.taking_back.lock();
        let detach = |entry: Entry| entry.detach(RejectReason::ShutDown);
        let mut locked = self.lock();
        let parked = std::iter::from_fn(|| locked.lanes.take_oldest_parked(u64::MAX));
        let parked: Vec<_> = parked.map(Entry::Cell).filter_map(detach).collect();
        drop(locked);

        let (mut taken, mut scoped) = (Vec::new(), Vec::new());
        loop {
            let before = taken.len();
            for entry in self.queues.take_all() {
                match entry {
                    Entry::Cell(cell) if cell.is_pinned() => scoped.push(cell),
                    entry => taken.extend(detach(entry)),
                }
            }
            self.ledger.remove((taken.len() - before) as u64);

            let mut locked = self.lock();
            let in_flight = locked.recall().in_flight;
            scoped.retain(|cell| !cell.is_claimed());
            if in_flight <= locked.crew.busy() + scoped.len() {
                locked.commit();
                break;
            }
            // The rest is between two queues, in the hands of a submitter or a worker.
            drop(locked);
            thread::yield_now();
        }
        // They borrow, so they cannot be handed out.
        scoped.into_iter().for_each(|cell| self.enqueue(Entry::Cell(cell)));
        drop(taking_back);
        // Only now, or a task that stops would free its worker to start one of the others.
        self.stop.raise();
        taken.extend(parked);
        Detached::tell_handles(taken)
    }

    pub(crate) fn wait_idle(&self, deadline: Deadline) -> bool {
        // A caller that has just got the last value does not wait for that worker's last steps.
        !self.owns_current_thread()
            && (self.wait_until_quiet(deadline) || self.lock().backlog() == 0)
    }

    /// Waits until there is no task, and no worker is still completing the handle of one.
    pub(crate) fn wait_until_quiet(&self, deadline: Deadline) -> bool {
        let mut locked = self.lock();
        locked.idle_waiters += 1;
        locked.review();
        let is_idle = loop {
            let is_quiet = locked.backlog() == 0
                && locked.crew.planned() == locked.crew.size()
                && self.queues.idle.count() >= locked.crew.working();
            if is_quiet || deadline.has_passed() {
                break is_quiet;
            }
            locked = locked.wait(deadline);
        };
        locked.idle_waiters -= 1;
        locked.review();
        is_idle
    }

    pub(crate) fn await_termination(&self, deadline: Deadline) -> bool {
        if self.owns_current_thread() {
            return false;
        }
        let mut locked = self.lock();
        while locked.state() != PoolState::Terminated {
            if deadline.has_passed() {
                return false;
            }
            locked = locked.wait(deadline);
        }
        let departed = locked.crew.take_departed();
        drop(locked);
        for thread in departed {
            // An error is a panic in a custom spawner's own code, which `std` has printed.
            drop(thread.join());
        }
        true
    }
}
