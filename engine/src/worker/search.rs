//! A worker without a task: it searches, stands by, sleeps, and in the end retires.

use std::time::Duration;

use super::Worker;
use crate::attention::Flags;
use crate::crowding::Crowding;
use crate::idle::Awoke;
use crate::raw::block::Stored;
use crate::raw::os;
use crate::shared::Shared;
use crate::sync::{fence_after_rmw, now, thread};

/// How long a worker must have been idle after a large backlog before it gives memory back.
const TRIM_DELAY: Duration = Duration::from_secs(3);

enum Found {
    Task(Stored),
    Dismissal,
    /// The burst is over.
    Rest,
    /// For a whole keep-alive.
    Nothing,
}

impl Worker {
    #[inline(never)]
    pub(super) fn wait_for_work(&self) -> Option<Stored> {
        let pool = &*self.pool;
        if pool.flags().any(Flags::FORKED) {
            self.retired.set(true);
            return None;
        }
        if pool.flags().any(Flags::DISMISSAL) {
            self.try_retire(pool.lock(), false);
            return None;
        }
        let idle = &pool.queues.idle;
        let is_first = idle.start_searching() == 0;
        fence_after_rmw();
        if pool.flags().any(Flags::IDLE_WANTED | Flags::SURPLUS) {
            pool.lock().review();
        }
        let next = self.search(is_first);
        idle.stop_searching(|| self.has_work());
        match next {
            Found::Task(entry) => return Some(entry),
            Found::Dismissal => {}
            Found::Rest => os::return_free_memory(),
            Found::Nothing => self.expire(),
        }
        None
    }

    #[cold]
    pub(super) fn stand_by_if_crowding(&self, crowding: &mut Crowding) {
        let Shared { ledger, queues, .. } = &*self.pool;
        if let Some(pace) = crowding.pace_in_crowd(ledger.progress()).filter(|_| !self.is_retired())
        {
            queues.idle.start_searching();
            crowding.stand_by(pace, || ledger.progress());
            queues.idle.stop_searching(|| self.has_work());
        }
    }

    fn has_work(&self) -> bool {
        self.local.borrow_mut().has_work(&self.pool.queues)
    }

    fn search(&self, is_first: bool) -> Found {
        let queues = &self.pool.queues;
        let since = now();
        let mut spinner = self.spinner.get();
        loop {
            let gathering = self.local.borrow_mut().linger();
            if !gathering && !spinner.spin(since, 8, is_first, || self.has_work()) {
                let last_look = || {
                    let has_work = self.has_work();
                    self.local.borrow_mut().forget_victims();
                    has_work
                };
                let after_a_burst = self.local.borrow_mut().take_burst().then_some(TRIM_DELAY);
                match queues.idle.sleep(&self.bed, since, after_a_burst, last_look) {
                    Awoke::ForWork => self.local.borrow_mut().note_burst(after_a_burst.is_some()),
                    Awoke::AsAsked => return Found::Rest,
                    Awoke::Expired => return Found::Nothing,
                }
                spinner.slept(since);
            }
            self.spinner.set(spinner);
            if let Some(entry) = self.local.borrow_mut().next(queues) {
                return Found::Task(entry);
            }
            if self.pool.flags().any(Flags::DISMISSAL) {
                return Found::Dismissal;
            }
        }
    }

    /// The keep-alive has passed. The worker stays if a task has been accepted on its account.
    fn expire(&self) {
        let mut locked = self.pool.lock();
        let is_spare = locked.can_shrink() && locked.recall().in_flight < locked.crew.size();
        self.try_retire(locked, is_spare);
        if !self.is_retired() {
            // That task's submitter has yet to push it, and may need this CPU.
            thread::yield_now();
        }
    }
}
