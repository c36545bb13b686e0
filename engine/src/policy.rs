//! The rejection policies.

use std::io;
use std::sync::Arc;

use crate::admission::{Obstacle, Route};
use crate::control::Locked;
use crate::error::RejectReason;
use crate::raw::cell::CellRef;
use crate::raw::entry::Entry;
use crate::settings::RejectionPolicy;
use crate::shared::Shared;
use crate::task::{Detached, Rejected, Task};
use crate::unwind::contain;

impl Shared {
    /// The slow way in.
    #[inline(always)]
    pub(crate) fn admit(self: &Arc<Self>, entry: Entry, route: Route<'_>) -> Result<(), Rejected> {
        self.admit_in_place(&mut Some(entry), route)
    }

    /// The task stays where it is for as long as it can, because each move stalls on the last.
    #[cold]
    fn admit_in_place(
        self: &Arc<Self>,
        task: &mut Option<Entry>,
        route: Route<'_>,
    ) -> Result<(), Rejected> {
        let may_wait = |locked: &Locked<'_>| match locked.settings.rejection {
            RejectionPolicy::CallerRuns => locked.must_park(route),
            policy => policy == RejectionPolicy::Block,
        };
        loop {
            let mut locked = match self.accept_waiting(task, route, may_wait) {
                Ok(()) => return Ok(()),
                Err(Obstacle::Saturated(locked)) => locked,
                Err(Obstacle::Refused(reason, cause)) => {
                    return Err(self.refuse(left_over(task), reason, cause));
                }
            };
            if locked.settings.rejection == RejectionPolicy::DiscardOldest {
                if let Some(victim) = self.evict(&mut locked, route) {
                    self.replace(locked, victim, left_over(task), route);
                    return Ok(());
                }
                // The workers may have emptied the queue meanwhile.
                if !locked.is_full_for(route) {
                    continue;
                }
            }
            return self.apply_policy(locked, task, route);
        }
    }

    pub(crate) fn accept_or_abort(self: &Arc<Self>, cell: CellRef) -> Result<(), Rejected> {
        let Some(cell) = self.enqueue_with_permit(cell, false) else { return Ok(()) };
        let mut task = Some(Entry::Cell(cell));
        let (reason, cause) = match self.accept_waiting(&mut task, Route::PLAIN, |_| false) {
            Ok(()) => return Ok(()),
            Err(Obstacle::Saturated(_)) => (RejectReason::Saturated, None),
            Err(Obstacle::Refused(reason, cause)) => (reason, cause),
        };
        Err(self.refuse(left_over(&mut task), reason, cause))
    }

    #[inline(always)]
    fn apply_policy(
        &self,
        mut locked: Locked<'_>,
        task: &mut Option<Entry>,
        route: Route<'_>,
    ) -> Result<(), Rejected> {
        use RejectionPolicy::{Abort, Block, CallerRuns, Custom, Discard, DiscardOldest};
        let mut policy = locked.settings.rejection;
        if let (Block | CallerRuns | Custom, Route::Lane(turn), Some(entry)) =
            (policy, route, &task)
        {
            // Its submitter may not wait, and to run it now would be to overtake.
            if locked.must_park(route) { policy = Abort } else { locked.join_lane(turn, entry) }
        }
        if policy == Block {
            drop(locked);
            self.run_nested(left_over(task));
            return Ok(());
        }
        self.count_rejection(locked, RejectReason::Saturated, || ());
        match policy {
            Abort | Block => {
                return Err(self.hand_back(left_over(task), RejectReason::Saturated, None));
            }
            Discard | DiscardOldest => discard(unseen(left_over(task), RejectReason::Saturated)),
            CallerRuns => contain("a task", || left_over(task).into_linked_task().run()),
            Custom => {
                let handler =
                    self.hooks.rejection_handler.as_ref().expect("the settings were checked");
                return handler(left_over(task).into_linked_task());
            }
        }
        Ok(())
    }

    /// `unlocked` runs once the lock is released, and before the hooks.
    pub(crate) fn count_rejection(
        &self,
        mut locked: Locked<'_>,
        reason: RejectReason,
        unlocked: impl FnOnce(),
    ) {
        locked.rejected += 1;
        if self.hooks.rejection.is_empty() {
            drop(locked);
            return unlocked();
        }
        let status = locked.status();
        drop(locked);
        unlocked();
        self.hooks.rejection.call_each(|hook| hook(reason, &status));
    }

    /// Counts the refusal, and applies no policy.
    pub(crate) fn refuse(
        &self,
        entry: Entry,
        reason: RejectReason,
        cause: Option<io::Error>,
    ) -> Rejected {
        if !self.is_in_forked_child() {
            self.count_rejection(self.lock(), reason, || ());
        }
        self.hand_back(entry, reason, cause)
    }

    fn hand_back(&self, entry: Entry, reason: RejectReason, cause: Option<io::Error>) -> Rejected {
        Rejected::new(Arc::clone(&self.name), reason, cause, unseen(entry, reason))
    }

    /// Takes out the oldest waiting task of the lowest level that is not above the new task's.
    fn evict(&self, locked: &mut Locked<'_>, route: Route<'_>) -> Option<Detached> {
        let priority = if let Route::Priority(priority) = route { priority } else { 0 };
        loop {
            // The others each have a worker on its way.
            let queued = locked.recall().in_flight.saturating_sub(locked.crew.size());
            let oldest_queued = locked.granted.total() - queued as u64;
            let entry = (locked.lanes.take_oldest_parked(oldest_queued).map(Entry::Cell))
                .or_else(|| (queued > 0).then(|| self.queues.take_oldest_plain())?)
                .or_else(|| locked.lanes.take_oldest_parked(u64::MAX).map(Entry::Cell))
                .or_else(|| (queued > 0).then(|| self.queues.take_lowest(priority))?)?;
            if let Some(victim) = entry.detach(RejectReason::Saturated) {
                self.ledger.remove(victim.had_place.into());
                return Some(victim);
            }
        }
    }

    fn replace(&self, mut locked: Locked<'_>, victim: Detached, entry: Entry, route: Route<'_>) {
        let parks = locked.must_park(route);
        if let Route::Lane(turn) = route {
            locked.join_lane(turn, &entry);
        }
        if !parks && locked.accept(&entry, route) {
            self.enqueue_by(route, entry);
        }
        // A hook may cancel or wait for the victim, so its handle is told first.
        self.count_rejection(locked, RejectReason::Saturated, || discard(victim.tell_handle()));
    }
}

#[inline(always)]
pub(crate) fn left_over(task: &mut Option<Entry>) -> Entry {
    task.take().expect("a task that was not accepted is left")
}

/// The task of an entry whose handle has not been given out.
#[inline]
fn unseen(entry: Entry, reason: RejectReason) -> Task {
    entry.detach(reason).expect("nobody else can abort the task").tell_handle()
}

#[inline]
fn discard(task: Task) {
    contain("a task's destructor", || drop(task));
}
