//! The handle's end of a cell.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use super::*;
use crate::error::TaskError;

/// The sole right to a cell's outcome. It holds one reference.
pub(crate) struct Output<T>(pub(super) NonNull<Header>, pub(super) PhantomData<*mut T>);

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
        // SAFETY: the output owns the stage once `DONE` is set.
        self.cell().is_done().then(|| unsafe { (*self.outcome()).take() })?
    }

    /// The output must own the stage.
    #[inline(always)]
    unsafe fn outcome(&self) -> *mut work::Outcome<T> {
        // SAFETY: passed on to the caller. `T` is the type of this cell's value.
        unsafe { (self.cell().table().outcome)(self.0).cast() }
    }

    /// The task must be done.
    #[inline(always)]
    pub(crate) fn into_outcome(self) -> Result<T, TaskError> {
        assert!(self.cell().is_done());
        let output = ManuallyDrop::new(self);
        let _reference = CellRef(output.0);
        // SAFETY: the output owns the stage once `DONE` is set, and nothing reads it after this.
        // A value that is read alone stays in registers.
        unsafe {
            match &*output.outcome() {
                Some(Ok(value)) => Ok(std::ptr::read(value)),
                Some(Err(error)) => Err(std::ptr::read(error)),
                None => panic!("the handle was already awaited to its end"),
            }
        }
    }

    /// Has `dependent` told when the task is done, unless this output is dropped first.
    #[inline]
    pub(crate) fn link(&mut self, dependent: &CellRef) -> Link {
        let cell = self.cell();
        // SAFETY: this is the output.
        if !cell.is_done() && unsafe { cell.link(dependent.clone()) }.is_ok() {
            return Link::Made;
        }
        Link::AlreadyDone { failed: cell.has_failed() }
    }
}

impl CellRef {
    /// The caller must have the output to itself. The dependent comes back if the task is done.
    #[inline(always)]
    pub(super) unsafe fn link(&self, dependent: Self) -> Result<(), Self> {
        // Acquire: a caller that finds the task done sees its outcome.
        let mut state = self.word().load(Acquire);
        assert!(state & LINKED == 0, "a task has one dependent");
        // SAFETY: `LINKED` is not set, so the link is the output's.
        self.header().dependent.with_mut(|link| unsafe { *link = Some(dependent.0) });
        while state & DONE == 0 {
            // Release: publishes the link, and with it the reference.
            match self.word().compare_exchange(state, state | LINKED, AcqRel, Acquire) {
                Ok(_) => {
                    std::mem::forget(dependent);
                    return Ok(());
                }
                Err(actual) => state = actual,
            }
        }
        Err(dependent)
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
            unsafe { (cell.table().drop_outcome)(cell.0) };
        } else if state & LINKED != 0 {
            // SAFETY: `ORPHANED` came before `DONE`, so the link is this thread's.
            drop(cell.header().dependent.with(|link| unsafe { *link }).map(CellRef));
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
