//! Cells that wait for other cells.

use std::mem::ManuallyDrop;

use super::*;
use crate::lanes::Turn;
use crate::unwind::log_unseen;

impl<T> Output<T> {
    /// A cell that [`Work::link`] ties to its inputs.
    #[inline]
    pub(crate) fn dependent<W: Work<Value = T> + 'static>(pool: PoolId, work: W) -> Self {
        // SAFETY: the work borrows nothing.
        let (cell, output) = unsafe { new(pool, work, LOCKED | (2 * REF)) };
        // SAFETY: the cell was born locked, so this is the owner of its stage.
        let next = unsafe { cell.cell().body.link(&cell) };
        if let Some(Due::Here(claim)) = Inspection(cell).end(next) {
            claim.run(|_| {}).publish();
        }
        output
    }
}

impl CellRef {
    fn inspect(self) -> Option<Inspection> {
        self.win(LOCKED, CLAIMED, self.word().load(Relaxed)).then(|| Inspection(self))
    }

    pub(super) fn input_done(self, failed: bool) -> Option<Due> {
        let inspection = self.inspect()?;
        // SAFETY: the inspection owns the stage.
        let next = unsafe { inspection.0.cell().body.input_done(&inspection.0, failed) };
        inspection.end(next)
    }

    /// The cells that this one is waiting for; none once it is claimed.
    pub(crate) fn inputs(&self) -> Vec<Self> {
        let mut inputs = Vec::new();
        // SAFETY: `while_locked` owns the stage.
        self.while_locked(|body| unsafe { body.inputs(&mut inputs) });
        inputs
    }

    /// Its position in a lane; none once it is claimed.
    pub(crate) fn turn(&self) -> Option<Turn> {
        // SAFETY: `while_locked` owns the stage.
        self.while_locked(|body| unsafe { body.turn() })?
    }

    fn while_locked<R>(&self, look: impl FnOnce(&dyn Body) -> R) -> Option<R> {
        let inspection = self.clone().inspect()?;
        let seen = look(&self.cell().body);
        inspection.end(Next::Wait);
        Some(seen)
    }
}

/// Holds `LOCKED` on a cell that has not been claimed.
struct Inspection(CellRef);

pub(super) enum Due {
    Here(Claim),
    OnPool(Ready),
}

impl Inspection {
    #[inline]
    fn end(self, next: Next) -> Option<Due> {
        let cell = self.0;
        let change = if matches!(next, Next::RunHere) { LOCKED - STARTED } else { LOCKED };
        // AcqRel: unlocks the stage, or turns the lock into a claim; and it pairs with `follow`.
        let state = cell.word().fetch_sub(change, AcqRel);
        match next {
            Next::Wait => None,
            Next::WaitForAnother(panic) => {
                cell.notify_if(state & FOLLOWED);
                panic.into_iter().for_each(|panic| log_unseen("a task", panic));
                None
            }
            Next::RunHere => Some(Due::Here(Claim(cell))),
            Next::Schedule(schedule) => Some(Due::OnPool(Ready(ManuallyDrop::new(cell), schedule))),
        }
    }
}

/// A stage whose input is done. Dropping it schedules it, so it cannot be lost.
pub(crate) struct Ready(ManuallyDrop<CellRef>, fn(CellRef));

impl Ready {
    #[inline]
    pub(crate) fn pool(&self) -> PoolId {
        self.0.pool()
    }

    /// For a worker that runs the stage itself.
    #[inline]
    pub(crate) fn into_cell(self) -> CellRef {
        // SAFETY: the destructor does not run, so this is the reference's last use.
        unsafe { ManuallyDrop::take(&mut ManuallyDrop::new(self).0) }
    }
}

impl Drop for Ready {
    fn drop(&mut self) {
        // SAFETY: this is the reference's last use.
        self.1(unsafe { ManuallyDrop::take(&mut self.0) });
    }
}
