//! From winning a cell's work to publishing its outcome.

use std::cell::Cell as LocalCell;
use std::mem::ManuallyDrop;

use super::*;
use crate::error::{Abort, Panic};
use crate::raw::closure::Closure;
use crate::sync::{Snooze, per_thread};

per_thread! {
    /// The cell whose work is running on this thread.
    static RUNNING: LocalCell<Option<NonNull<Header>>> = LocalCell::new(None);
}

per_thread! {
    static ABORTING: LocalCell<bool> = LocalCell::new(false);
}

/// Whether this thread holds aborted cells that are not done yet, and so must wait for none.
pub(crate) fn is_aborting() -> bool {
    ABORTING.with(LocalCell::get)
}

/// `action` must not panic.
#[inline]
pub(crate) fn while_aborting<R>(action: impl FnOnce() -> R) -> R {
    let outer = ABORTING.with(|aborting| aborting.replace(true));
    let result = action();
    ABORTING.with(|aborting| aborting.set(outer));
    result
}

/// What a claimant will do with the work.
#[derive(Clone, Copy)]
pub(crate) enum Intent {
    Run,
    Abort,
}

impl Intent {
    /// The flags to set, and those that rule it out.
    #[inline(always)]
    fn flags(self) -> (u64, u64) {
        match self {
            Self::Run => (STARTED, CLAIMED),
            Self::Abort => (ABORTED | FAILED, CLAIMED | PINNED),
        }
    }
}

impl CellRef {
    pub(crate) fn running() -> Option<Self> {
        // The claim that set the pointer is further up this stack, and holds a reference.
        RUNNING.with(LocalCell::get).map(|cell| Self::clone(&ManuallyDrop::new(Self(cell))))
    }

    /// Wins the work, unless it has been won before. A pinned task cannot be aborted.
    #[inline]
    pub(crate) fn claim(self, intent: Intent) -> Option<Claim> {
        let (flags, barriers) = intent.flags();
        self.win(flags, barriers).then(|| Claim(self))
    }

    /// The same, with a new reference for the claim in the same step.
    #[inline]
    pub(crate) fn claim_shared(&self, intent: Intent) -> Option<Claim> {
        let (flags, barriers) = intent.flags();
        self.win(flags + REF, barriers).then(|| Claim(Self(self.0)))
    }

    /// Adds `change` once the cell is unlocked, unless one of `barriers` is set. Its flags are never
    /// set without one of those, or the lock.
    #[inline]
    pub(super) fn win(&self, change: u64, barriers: u64) -> bool {
        let (mut state, mut snooze) = (self.word().load(Relaxed), Snooze::default());
        while state & barriers == 0 {
            if state & LOCKED != 0 {
                snooze.wait();
                state = self.word().load(Relaxed);
                continue;
            }
            // AcqRel: the flag is a lock on the stage.
            match self.word().compare_exchange(state, state + change, AcqRel, Acquire) {
                Ok(_) => return true,
                Err(actual) => state = actual,
            }
        }
        false
    }
}

/// The sole right to work that has not run.
#[must_use]
pub(crate) struct Claim(pub(super) CellRef);

impl Claim {
    #[inline]
    pub(crate) fn cell(&self) -> &CellRef {
        &self.0
    }

    pub(crate) fn inputs(&self, inputs: &mut Vec<CellRef>) {
        // SAFETY: the claim owns the stage.
        unsafe { (self.0.table().inputs)(self.0.0, inputs) }
    }

    /// Runs the work. `on_panic` sees a panic before the handle does.
    #[inline(always)]
    pub(crate) fn run(self, on_panic: impl FnOnce(&Panic)) -> Ended {
        let outer = RUNNING.with(|running| running.replace(Some(self.0.0)));
        // SAFETY: the claim owns the stage. `run` catches panics, so `RUNNING` is restored.
        let result = unsafe { (self.0.table().run)(self.0.0) };
        RUNNING.with(|running| running.set(outer));
        match result {
            Ok(false) => Ended(self.0),
            Ok(true) => self.end_in_failure(),
            Err(panic) => {
                on_panic(&panic);
                // SAFETY: `run` has taken the work, and stored nothing.
                unsafe { (self.0.table().set_panic)(self.0.0, panic) };
                self.end_in_failure()
            }
        }
    }

    /// Drops the work.
    #[inline]
    pub(crate) fn fail(self, reason: Abort) -> Ended {
        // SAFETY: the claim owns the stage, and takes the work before it stores the error.
        unsafe {
            while_aborting(|| (self.0.table().drop_work)(self.0.0));
            self.end_with(reason)
        }
    }

    /// Moves the work out, to run with no handle.
    pub(crate) fn detach(self, reason: Abort) -> (Closure, Ended) {
        assert!(!self.0.is_pinned());
        // SAFETY: as in `fail`. Only pinned work borrows.
        unsafe { ((self.0.table().detach)(self.0.0), self.end_with(reason)) }
    }

    /// The work must have been taken, and no outcome stored.
    #[inline]
    unsafe fn end_with(self, reason: Abort) -> Ended {
        // SAFETY: the claim owns the stage.
        unsafe { (self.0.table().set_abort)(self.0.0, reason) };
        self.end_in_failure()
    }

    #[inline]
    fn end_in_failure(self) -> Ended {
        // Relaxed: it means nothing until `DONE` publishes it.
        if !self.0.has(FAILED) {
            self.0.word().fetch_or(FAILED, Relaxed);
        }
        Ended(self.0)
    }
}

/// An outcome that the handle cannot see yet, so that the pool can count the task first.
#[must_use]
pub(crate) struct Ended(CellRef);

impl Ended {
    /// Drops an outcome that nobody will take, while the task still holds its place.
    #[inline]
    pub(crate) fn discard_if_orphaned(&self) {
        if self.0.has(ORPHANED) {
            // SAFETY: `DONE` is not set, so this is still the owner of the stage.
            unsafe { (self.0.table().drop_outcome)(self.0.0) };
        }
    }

    /// Returns the stage that this made ready, if any. Dropping that schedules it.
    #[inline(always)]
    pub(crate) fn publish(self) -> Option<Ready> {
        self.reveal().deliver()
    }

    /// Marks the task as done, and returns what is left to do. An outcome that nobody will take is
    /// dropped first, because it may borrow from a scope that ends with this.
    #[inline(always)]
    pub(crate) fn reveal(self) -> Notice {
        let cell = ManuallyDrop::new(self);
        // Acquire, here and below: pairs with the output's link and its destructor.
        let mut state = cell.0.word().load(Acquire);
        loop {
            if state & ORPHANED != 0 {
                cell.discard_if_orphaned();
            }
            let is_linked = state & (LINKED | ORPHANED) == LINKED;
            // SAFETY: nothing writes the link once `LINKED` is set.
            let link = is_linked.then(|| cell.0.header().dependent.with(|link| unsafe { *link }));
            // With an output alive and nobody to wake, this reference can go in the same step.
            let is_needed = state & (ORPHANED | WATCHED | FOLLOWED) != 0;
            let next = (state | DONE) - if is_needed { 0 } else { REF };
            // Release: publishes the outcome.
            match cell.0.word().compare_exchange(state, next, AcqRel, Acquire) {
                Ok(_) => {
                    let (cell, dependent) =
                        (is_needed.then(|| CellRef(cell.0.0)), link.flatten().map(CellRef));
                    return Notice { cell, dependent, state };
                }
                Err(actual) => state = actual,
            }
        }
    }
}

/// What follows from a task being done.
#[must_use]
pub(crate) struct Notice {
    cell: Option<CellRef>,
    dependent: Option<CellRef>,
    /// The flags as `DONE` was set.
    state: u64,
}

impl Notice {
    #[inline(always)]
    pub(crate) fn deliver(self) -> Option<Ready> {
        let (dependent, failed) = self.wake_watchers()?;
        dependent.tell(failed)
    }

    /// Returns the dependent that is still to be told, and whether the task failed.
    #[inline(always)]
    pub(super) fn wake_watchers(self) -> Option<(CellRef, bool)> {
        let Self { cell, dependent, state } = self;
        cell.inspect(|cell| cell.notify(state));
        dependent.map(|dependent| (dependent, state & FAILED != 0))
    }
}
