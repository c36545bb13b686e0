//! From winning a cell's work to publishing its outcome.

use std::cell::Cell as LocalCell;
use std::mem::{self, ManuallyDrop};

use super::*;
use crate::error::{Panic, TaskError};
use crate::raw::closure::Closure;
use crate::sync::{Snooze, per_thread};

per_thread! {
    /// The cell whose work is running on this thread.
    static RUNNING: LocalCell<Option<NonNull<Cell<dyn Body>>>> = LocalCell::new(None);
}

per_thread! {
    static ABORTING: LocalCell<bool> = LocalCell::new(false);
}

/// Whether this thread holds aborted cells that are not done yet, and so must wait for none.
pub(crate) fn is_aborting() -> bool {
    ABORTING.with(LocalCell::get)
}

/// `action` must not panic.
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

impl CellRef {
    pub(crate) fn running() -> Option<Self> {
        // The claim that set the pointer is further up this stack, and holds a reference.
        RUNNING.with(LocalCell::get).map(|cell| Self::clone(&ManuallyDrop::new(Self(cell))))
    }

    /// Wins the work, unless it has been won before. A pinned task cannot be aborted.
    #[inline]
    pub(crate) fn claim(self, intent: Intent) -> Option<Claim> {
        self.claim_or_else(intent, |_| ())
    }

    #[inline]
    pub(crate) fn claim_or_else(self, intent: Intent, lost: impl FnOnce(&Self)) -> Option<Claim> {
        let won = match intent {
            Intent::Run => self.win(STARTED, CLAIMED, SUBMITTED),
            Intent::Abort => self.win(ABORTED, CLAIMED | PINNED, SUBMITTED),
        };
        if !won {
            lost(&self);
        }
        won.then(|| Claim(self))
    }

    /// Sets `flag` once the cell is unlocked, unless one of `barriers` is set. A good `guess` of
    /// the state fetches the cache line once, for writing.
    #[inline]
    pub(super) fn win(&self, flag: u64, barriers: u64, guess: u64) -> bool {
        let (mut state, mut snooze) = (guess, Snooze::default());
        while state & barriers == 0 {
            if state & LOCKED != 0 {
                snooze.wait();
                state = self.word().load(Relaxed);
                continue;
            }
            // AcqRel: the flag is a lock on the stage.
            match self.word().compare_exchange(state, state | flag, AcqRel, Acquire) {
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
    pub(crate) fn cell(&self) -> &CellRef {
        &self.0
    }

    pub(crate) fn inputs(&self, inputs: &mut Vec<CellRef>) {
        // SAFETY: the claim owns the stage.
        unsafe { self.0.cell().body.inputs(inputs) }
    }

    /// Runs the work. `on_panic` sees a panic before the handle does.
    #[inline]
    pub(crate) fn run(self, on_panic: impl FnOnce(&Panic)) -> Ended {
        let outer = RUNNING.with(|running| running.replace(Some(self.0.0)));
        // SAFETY: the claim owns the stage. `run` catches panics, so `RUNNING` is restored.
        let result = unsafe { self.0.cell().body.run() };
        RUNNING.with(|running| running.set(outer));
        match result {
            Ok(failed) => Ended { cell: self.0, failed },
            Err(panic) => {
                on_panic(&panic);
                self.fail(TaskError::Panicked(panic))
            }
        }
    }

    /// Drops the work.
    pub(crate) fn fail(self, error: TaskError) -> Ended {
        // SAFETY: the claim owns the stage.
        while_aborting(|| unsafe { self.0.cell().body.reset(Some(error)) });
        Ended { cell: self.0, failed: true }
    }

    /// Moves the work out, to run with no handle.
    pub(crate) fn detach(self, error: TaskError) -> (Closure, Ended) {
        assert!(!self.0.is_pinned());
        // SAFETY: the claim owns the stage, and only pinned work borrows.
        (unsafe { self.0.cell().body.detach() }, self.fail(error))
    }
}

/// An outcome that the handle cannot see yet, so that the pool can count the task first.
#[must_use]
pub(crate) struct Ended {
    cell: CellRef,
    failed: bool,
}

impl Ended {
    /// Drops an outcome that nobody will take, while the task still holds its place.
    #[inline]
    pub(crate) fn discard_if_orphaned(&self) {
        if self.cell.has(ORPHANED) {
            // SAFETY: `DONE` is not set, so this is still the owner of the stage.
            unsafe { self.cell.cell().body.reset(None) };
        }
    }

    /// Returns the stage that this made ready, if any. Dropping that schedules it.
    #[inline]
    pub(crate) fn publish(self) -> Option<Ready> {
        self.reveal()?.deliver()
    }

    /// Marks the task as done, and returns what is left to do. An outcome that nobody will take is
    /// dropped first, because it may borrow from a scope that ends with this.
    #[inline]
    pub(crate) fn reveal(self) -> Option<Notice> {
        let done = if self.failed { DONE | FAILED } else { DONE };
        // Acquire: pairs with the output's destructor.
        let mut state = self.cell.word().load(Acquire);
        loop {
            if state & ORPHANED != 0 {
                self.discard_if_orphaned();
            }
            // If there is no more to do, the output is alive, and this reference can go as well.
            let is_all = state & (ORPHANED | WATCHED | LINKED) == 0;
            let next = (state | done) - if is_all { REF } else { 0 };
            // Release: publishes the outcome. Acquire: pairs with watchers and the output.
            match self.cell.word().compare_exchange(state, next, AcqRel, Acquire) {
                Ok(_) if is_all => {
                    mem::forget(self);
                    return None;
                }
                Ok(_) => return Some(Notice { cell: self.cell, state: next }),
                Err(actual) => state = actual,
            }
        }
    }
}

/// What follows from a task being done.
#[must_use]
pub(crate) struct Notice {
    cell: CellRef,
    /// The flags as `DONE` was set.
    state: u64,
}

impl Notice {
    /// Tells the watchers and the dependents, however long their line, without recursion.
    pub(crate) fn deliver(mut self) -> Option<Ready> {
        loop {
            let Self { cell, state } = self;
            cell.notify_if(state & WATCHED);
            if state & (LINKED | ORPHANED) != LINKED {
                return None;
            }
            // SAFETY: `DONE` came before `ORPHANED`, so the link is this thread's.
            let dependent = cell.cell().dependent.with_mut(|link| unsafe { (*link).take() })?;
            drop(cell);
            match dependent.input_done(state & FAILED != 0)? {
                dependent::Due::Here(claim) => self = claim.run(|_| {}).reveal()?,
                dependent::Due::OnPool(ready) => return Some(ready),
            }
        }
    }
}
