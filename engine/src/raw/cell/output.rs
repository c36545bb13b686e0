//! The handle's end of a cell.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use super::*;
use crate::error::TaskError;

/// The sole right to a cell's outcome. It holds one reference.
pub(crate) struct Output<T>(pub(super) NonNull<Cell<dyn Yields<T>>>);

// SAFETY: there are outputs only of `Send` values.
unsafe impl<T> Send for Output<T> {}
// SAFETY: a shared reference reaches no more than a `CellRef` does.
unsafe impl<T> Sync for Output<T> {}

/// What came of linking a dependent.
#[derive(Clone, Copy)]
pub(crate) enum Link {
    /// It will be told.
    Made,
    AlreadyDone {
        failed: bool,
    },
}

impl<T> Output<T> {
    /// This output's own reference, on loan.
    #[inline]
    pub(crate) fn cell(&self) -> Borrowed<'_> {
        Borrowed(ManuallyDrop::new(CellRef(self.0)), PhantomData)
    }

    /// The outcome, once, after the task is done.
    #[inline]
    pub(crate) fn take(&mut self) -> Option<Result<T, TaskError>> {
        // SAFETY: the output keeps the cell alive, and owns the stage once `DONE` is set.
        self.cell().is_done().then(|| unsafe { (*self.0.as_ref().body.outcome()).take() })?
    }

    /// The task must be done.
    #[inline]
    pub(crate) fn into_outcome(mut self) -> Result<T, TaskError> {
        self.take().expect("the handle was already awaited to its end")
    }

    /// Has `dependent` told when the task is done, unless this output is dropped first.
    #[inline]
    pub(crate) fn link(&mut self, dependent: &CellRef) -> Link {
        let cell = self.cell();
        assert!(!cell.has(LINKED), "a task has one dependent");
        if !cell.is_done() {
            let link = &cell.cell().dependent;
            // SAFETY: `LINKED` is not set, so the link is this output's.
            link.with_mut(|link| unsafe { *link = Some(dependent.clone()) });
            // Release: publishes the link.
            let linked = cell.word().fetch_update(AcqRel, Acquire, |state| {
                (state & DONE == 0).then_some(state | LINKED)
            });
            if linked.is_ok() {
                return Link::Made;
            }
            // SAFETY: `LINKED` is still not set.
            link.with_mut(|link| unsafe { *link = None });
        }
        Link::AlreadyDone { failed: cell.has_failed() }
    }
}

impl<T> Drop for Output<T> {
    #[inline]
    fn drop(&mut self) {
        let cell = CellRef(self.0);
        // AcqRel: of this and `reveal`, the later one sees the other and drops the outcome.
        let state = if cell.is_done() { DONE } else { cell.word().fetch_or(ORPHANED, AcqRel) };
        if state & DONE != 0 {
            // SAFETY: `DONE` was set first, so the output owns the stage.
            unsafe {
                if (*self.0.as_ref().body.outcome()).is_some() {
                    cell.cell().body.reset(None);
                }
            }
        } else if state & LINKED != 0 {
            // SAFETY: `ORPHANED` came before `DONE`, so the link is this thread's.
            drop(cell.cell().dependent.with_mut(|link| unsafe { (*link).take() }));
        }
    }
}

pub(crate) struct Borrowed<'a>(ManuallyDrop<CellRef>, PhantomData<&'a CellRef>);

impl std::ops::Deref for Borrowed<'_> {
    type Target = CellRef;

    #[inline]
    fn deref(&self) -> &CellRef {
        &self.0
    }
}
