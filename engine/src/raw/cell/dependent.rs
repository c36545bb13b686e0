//! Cells that wait for other cells.

use std::mem::ManuallyDrop;

use super::*;
use crate::lanes::Turn;
use crate::sync::atomic::Ordering::Release;
use crate::unwind::log_unseen;

impl<T> Output<T> {
    /// A cell that [`Work::link`] ties to its inputs.
    #[inline]
    pub(crate) fn dependent<W: Work<Value = T> + 'static>(
        pool: PoolId,
        ties: Ties,
        work: W,
    ) -> Self {
        // SAFETY: the work borrows nothing.
        let (cell, output) = unsafe { new(pool, work, LOCKED | ties.0 | (2 * REF)) };
        // SAFETY: the cell was born locked, so this is the owner of its stage.
        let next = unsafe { (cell.table().link)(cell.0, &cell) };
        if let Some(claim) = Inspection(cell).end(next) {
            claim.run(|_| {}).publish();
        }
        output
    }
}

impl CellRef {
    /// Tells this dependent that an input is done, and then those that are done because of that,
    /// however long their line, without recursion. Returns the stage that needs a worker, if any.
    #[inline(always)]
    pub(super) fn tell(self, failed: bool) -> Option<Ready> {
        match self.stage_needs_worker(failed) {
            Some(true) => Some(Ready(ManuallyDrop::new(self))),
            _ => self.tell_in_turn(failed),
        }
    }

    fn tell_in_turn(mut self, mut failed: bool) -> Option<Ready> {
        loop {
            let claim = match self.stage_needs_worker(failed) {
                Some(true) => return Some(Ready(ManuallyDrop::new(self))),
                Some(false) => self.claim(Intent::Run)?,
                None => {
                    let inspection = self.inspect()?;
                    let cell = &inspection.0;
                    // SAFETY: the inspection owns the stage.
                    let next = unsafe { (cell.table().input_done)(cell.0, cell, failed) };
                    inspection.end(next)?
                }
            };
            (self, failed) = claim.run(|_| {}).reveal().wake_watchers()?;
        }
    }

    fn inspect(self) -> Option<Inspection> {
        self.win(LOCKED, CLAIMED).then(|| Inspection(self))
    }

    /// The cells that this one is waiting for; none once it is claimed.
    pub(crate) fn inputs(&self) -> Vec<Self> {
        let mut inputs = Vec::new();
        // SAFETY: `while_locked` owns the stage.
        self.while_locked(|| unsafe { (self.table().inputs)(self.0, &mut inputs) });
        inputs
    }

    pub(crate) fn needs(&self) -> Needs {
        // SAFETY: `while_locked` owns the stage.
        self.while_locked(|| unsafe { (self.table().needs)(self.0) }).unwrap_or(Needs::Nothing)
    }

    /// Its position in a lane; none once it is claimed.
    pub(crate) fn turn(&self) -> Option<Turn> {
        self.with_turn(|turn| *turn)
    }

    /// `visit` must not run users' code.
    #[inline]
    pub(crate) fn with_turn<R>(&self, visit: impl FnOnce(&mut Turn) -> R) -> Option<R> {
        // SAFETY: `while_locked` owns the stage, in which the turn lies.
        self.while_locked(|| unsafe { Some(visit((self.table().turn)(self.0)?.as_mut())) })?
    }

    #[inline]
    fn while_locked<R>(&self, look: impl FnOnce() -> R) -> Option<R> {
        let seen = self.win(LOCKED, CLAIMED).then(look)?;
        // Release: unlocks the stage.
        self.word().fetch_sub(LOCKED, Release);
        Some(seen)
    }
}

/// Holds `LOCKED` on a cell that has not been claimed.
struct Inspection(CellRef);

impl Inspection {
    #[inline]
    fn end(self, next: Next) -> Option<Claim> {
        let cell = self.0;
        let change = if matches!(next, Next::RunHere) { LOCKED - STARTED } else { LOCKED };
        // AcqRel: unlocks the stage, or turns the lock into a claim; and it pairs with `follow`.
        let state = cell.word().fetch_sub(change, AcqRel);
        match next {
            Next::Wait => None,
            Next::WaitForAnother(panic) => {
                cell.notify(state & FOLLOWED);
                panic.into_iter().for_each(|panic| log_unseen("a task", panic));
                None
            }
            Next::RunHere => Some(Claim(cell)),
        }
    }
}

/// A stage whose input is done. Dropping it schedules it, so it cannot be lost.
pub(crate) struct Ready(ManuallyDrop<CellRef>);

impl Ready {
    #[inline]
    pub(crate) fn pool(&self) -> PoolId {
        self.0.pool()
    }

    /// For a worker that runs the stage itself.
    #[inline]
    pub(crate) fn into_cell(self) -> CellRef {
        CellRef(ManuallyDrop::new(self).0.0)
    }
}

impl Drop for Ready {
    fn drop(&mut self) {
        (self.0.table().schedule)(CellRef(self.0.0));
    }
}
