//! The way in: the fast path, and the rejection policies behind it.

use std::io;
use std::sync::Arc;

use crate::admission::Obstacle;
use crate::error::RejectReason;
use crate::raw::cell::{self, Output};
use crate::raw::closure::Closure;
use crate::raw::entry::Entry;
use crate::settings::RejectionPolicy;
use crate::shared::{Locked, Shared};
use crate::sync::Deadline;
use crate::task::{Detached, Rejected, Task};
use crate::unwind::contain;
use crate::wait::Signal;

impl Shared {
    #[inline(always)]
    pub(crate) fn execute(
        self: &Arc<Self>,
        work: impl FnOnce() + Send + 'static,
    ) -> Result<(), Rejected> {
        if self.propagates_span {
            return self.offer_slowly(Entry::Call(Closure::new(in_current_span(work))));
        }
        self.offer(
            #[inline(always)]
            || Entry::Call(Closure::new(work)),
        )
    }

    #[inline(always)]
    pub(crate) fn submit<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Output<T>, Rejected> {
        let (cell, output) =
            if self.propagates_span { cell::new(in_current_span(work)) } else { cell::new(work) };
        self.offer(|| Entry::Cell(cell)).map(|()| output)
    }

    /// Takes a function so that the fast path builds the entry in its slot, not on the stack.
    #[inline(always)]
    fn offer(self: &Arc<Self>, entry: impl FnOnce() -> Entry) -> Result<(), Rejected> {
        if !self.is_in_forked_child() && self.ledger.take_permit() {
            self.enqueue(entry);
            Ok(())
        } else {
            self.admit(entry())
        }
    }

    #[inline(never)]
    fn offer_slowly(self: &Arc<Self>, entry: Entry) -> Result<(), Rejected> {
        self.offer(|| entry)
    }

    #[cold]
    fn admit(self: &Arc<Self>, entry: Entry) -> Result<(), Rejected> {
        if self.is_in_forked_child() {
            return Err(self.hand_back(entry, RejectReason::ShutDown, None));
        }
        let mut task = Some(entry);
        let mut locked = self.lock();
        loop {
            let obstacle = match self.try_accept(locked, &mut task) {
                Ok(()) => return Ok(()),
                Err(obstacle) => obstacle,
            };
            let entry = task.take().expect("a task that was not accepted is left");
            locked = match obstacle {
                Obstacle::ShutDown => {
                    return Err(self.refuse(self.lock(), entry, RejectReason::ShutDown, None));
                }
                Obstacle::SpawnFailed(cause) => {
                    return Err(self.refuse(
                        self.lock(),
                        entry,
                        RejectReason::SpawnFailed,
                        Some(cause),
                    ));
                }
                Obstacle::Saturated(locked) => locked,
            };
            match locked.settings.rejection {
                RejectionPolicy::Block if !self.owns_current_thread() => {
                    locked = self.wait_for_room(locked)
                }
                RejectionPolicy::DiscardOldest => match self.evict(&mut locked) {
                    Some(victim) => {
                        self.replace(locked, victim, entry);
                        return Ok(());
                    }
                    // The workers may have emptied the queue meanwhile.
                    None if locked.recall().in_flight < locked.places()
                        && locked.crew.size() > 0 => {}
                    None => return self.apply(RejectionPolicy::Discard, locked, entry),
                },
                policy => return self.apply(policy, locked, entry),
            }
            task = Some(entry);
        }
    }

    /// Applies a policy that needs no second attempt.
    fn apply(
        &self,
        policy: RejectionPolicy,
        locked: Locked<'_>,
        entry: Entry,
    ) -> Result<(), Rejected> {
        match policy {
            RejectionPolicy::Abort => {
                return Err(self.refuse(locked, entry, RejectReason::Saturated, None));
            }
            RejectionPolicy::Discard | RejectionPolicy::DiscardOldest => {
                discard(self.refuse(locked, entry, RejectReason::Saturated, None).into_task());
            }
            RejectionPolicy::CallerRuns => {
                self.count_rejection(locked, RejectReason::Saturated);
                contain("a task", || entry.into_linked_task().run());
            }
            // A worker that waited for room in its own pool might wait for itself.
            RejectionPolicy::Block => {
                drop(locked);
                self.run_nested(entry);
            }
            RejectionPolicy::Custom => {
                self.count_rejection(locked, RejectReason::Saturated);
                let handler =
                    self.hooks.rejection_handler.as_ref().expect("the settings were checked");
                return handler(entry.into_linked_task());
            }
        }
        Ok(())
    }

    fn count_rejection(&self, locked: Locked<'_>, reason: RejectReason) {
        self.count_rejection_after(locked, reason, || ());
    }

    /// `unlocked` runs once the lock is released, and before the hooks.
    fn count_rejection_after(
        &self,
        mut locked: Locked<'_>,
        reason: RejectReason,
        unlocked: impl FnOnce(),
    ) {
        locked.rejected += 1;
        let status = (!self.hooks.rejection.is_empty()).then(|| locked.status());
        drop(locked);
        unlocked();
        status.inspect(|status| self.hooks.rejection.call_each(|hook| hook(reason, status)));
    }

    fn refuse(
        &self,
        locked: Locked<'_>,
        entry: Entry,
        reason: RejectReason,
        cause: Option<io::Error>,
    ) -> Rejected {
        self.count_rejection(locked, reason);
        self.hand_back(entry, reason, cause)
    }

    fn hand_back(&self, entry: Entry, reason: RejectReason, cause: Option<io::Error>) -> Rejected {
        let task = entry.detach(reason).expect("nobody else has seen the task").tell_handle();
        Rejected::new(Arc::clone(&self.name), reason, cause, task)
    }

    /// Returns when it is worth trying again.
    fn wait_for_room<'a>(&'a self, mut locked: Locked<'a>) -> Locked<'a> {
        let (signal, waker) = Signal::with_waker();
        let ticket = locked.room_waiters.push(waker);
        locked.flag_room_waiters();
        // A worker that released a place before the flag went up has told nobody.
        if locked.recall().in_flight < locked.places() && locked.crew.size() > 0 {
            locked.room_waiters.remove(ticket);
            locked.flag_room_waiters();
            return locked;
        }
        drop(locked);
        signal.wait(Deadline::NEVER);
        self.lock()
    }

    /// Takes the oldest waiting task out of the queue. Its place stays taken.
    fn evict(&self, locked: &mut Locked<'_>) -> Option<Detached> {
        // With no more tasks than workers, each has a worker on its way and none is waiting.
        if locked.recall().in_flight <= locked.crew.size() {
            return None;
        }
        std::iter::from_fn(|| self.queues.take_oldest())
            .find_map(|entry| entry.detach(RejectReason::Saturated))
    }

    fn replace(&self, locked: Locked<'_>, victim: Detached, entry: Entry) {
        self.queues.inject(|| entry);
        // A hook may cancel or wait for the victim, so its handle is told first.
        self.count_rejection_after(locked, RejectReason::Saturated, || {
            discard(victim.tell_handle())
        });
    }
}

fn discard(task: Task) {
    contain("a task's destructor", || drop(task));
}

/// Wraps `work` so that it runs in the submitter's span, and reports to that span's subscriber.
fn in_current_span<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let span = tracing::Span::current();
    move || match span.with_subscriber(|(_, subscriber)| subscriber.clone()) {
        Some(subscriber) => tracing::dispatcher::with_default(&subscriber, || span.in_scope(work)),
        None => work(),
    }
}
