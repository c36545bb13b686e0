//! The typed part of a cell, and the interface that hides its types.

use super::CellRef;
use crate::error::{Panic, TaskError};
use crate::lanes::Turn;
use crate::raw::closure::Closure;
use crate::sync::UnsafeCell;
use crate::unwind::{catch, contain, log_unseen};

/// What a cell does. All but `run` is called with the cell locked, and must not run users' code.
pub(crate) trait Work: Send + Sized {
    type Value: Send;

    fn run(self) -> Result<Self::Value, TaskError>;

    /// Links a new dependent to its inputs.
    fn link(&mut self, _this: &CellRef) -> Next {
        Next::Wait
    }

    /// One linked input is done.
    fn input_done(&mut self, _this: &CellRef, _failed: bool) -> Next {
        Next::Wait
    }

    /// Adds the cells that this is waiting for. Cancelling it cancels them too.
    fn inputs(&self, _inputs: &mut Vec<CellRef>) {}

    fn turn(&self) -> Option<Turn> {
        None
    }
}

/// What becomes of a dependent.
pub(crate) enum Next {
    Wait,
    /// It now waits for another input. A panic of the last one is to be logged.
    WaitForAnother(Option<Panic>),
    /// It is only the engine's bookkeeping, and runs on the thread that made it ready.
    RunHere,
    /// It is users' code, which this function gives to a pool.
    Schedule(fn(CellRef)),
}

/// A plain closure.
pub(crate) struct Call<F>(pub(crate) F);

impl<F: FnOnce() -> T + Send, T: Send> Work for Call<F> {
    type Value = T;

    #[inline(always)]
    fn run(self) -> Result<T, TaskError> {
        Ok(self.0())
    }
}

enum Stage<W: Work> {
    Work(W),
    Outcome(Option<Result<W::Value, TaskError>>),
}

/// A stage with its types erased. Every method requires that the caller owns the stage.
pub(super) trait Body {
    /// Returns whether the outcome that it stored is an error.
    unsafe fn run(&self) -> Result<bool, Panic>;
    /// The work must not borrow.
    unsafe fn detach(&self) -> Closure;
    /// Drops what the stage holds, and leaves `error` in it.
    unsafe fn reset(&self, error: Option<TaskError>);
    unsafe fn input_done(&self, this: &CellRef, failed: bool) -> Next;
    unsafe fn link(&self, this: &CellRef) -> Next;
    unsafe fn inputs(&self, inputs: &mut Vec<CellRef>);
    unsafe fn turn(&self) -> Option<Turn>;
}

pub(super) trait Yields<T>: Body {
    /// A pointer, so that the caller moves the outcome straight to where it is used.
    unsafe fn outcome(&self) -> *mut Option<Result<T, TaskError>>;
}

pub(super) struct Typed<W: Work>(UnsafeCell<Stage<W>>);

impl<W: Work> Typed<W> {
    #[inline(always)]
    pub(super) fn new(work: W) -> Self {
        Self(UnsafeCell::new(Stage::Work(work)))
    }

    /// The caller must own the stage.
    #[inline(always)]
    unsafe fn with_work<R>(&self, visit: impl FnOnce(&mut W) -> R) -> R {
        // SAFETY: the owner has the only access.
        self.0.with_mut(|stage| match unsafe { &mut *stage } {
            Stage::Work(work) => visit(work),
            Stage::Outcome(_) => unreachable!("a task is claimed once"),
        })
    }

    /// The caller must own the stage.
    #[inline(always)]
    unsafe fn take_work(&self) -> W {
        // SAFETY: the work that is read is overwritten. Moving it alone, and not the whole stage,
        // keeps it in registers.
        unsafe {
            let work = self.with_work(|work| std::ptr::read(work));
            self.0.with_mut(|stage| stage.write(Stage::Outcome(None)));
            work
        }
    }
}

impl<W: Work> Body for Typed<W> {
    unsafe fn run(&self) -> Result<bool, Panic> {
        // SAFETY: the caller owns the stage.
        let work = unsafe { self.take_work() };
        let outcome = catch(|| work.run())?;
        let failed = outcome.is_err();
        // SAFETY: as above. The stage is empty, so there is nothing to drop.
        self.0.with_mut(|stage| unsafe { stage.write(Stage::Outcome(Some(outcome))) });
        Ok(failed)
    }

    unsafe fn detach(&self) -> Closure {
        // SAFETY: the caller owns the stage.
        let work = unsafe { self.take_work() };
        // SAFETY: the caller knows that the work does not borrow.
        unsafe { Closure::unbounded(move || drop(work.run())) }
    }

    unsafe fn reset(&self, error: Option<TaskError>) {
        // SAFETY: the caller owns the stage.
        match self.0.with_mut(|stage| unsafe { stage.replace(Stage::Outcome(error.map(Err))) }) {
            Stage::Outcome(None) => {}
            Stage::Outcome(Some(Err(TaskError::Panicked(panic)))) => log_unseen("a task", panic),
            held => contain("a task's destructor", || drop(held)),
        }
    }

    unsafe fn input_done(&self, this: &CellRef, failed: bool) -> Next {
        // SAFETY: the caller owns the stage.
        unsafe { self.with_work(|work| work.input_done(this, failed)) }
    }

    unsafe fn link(&self, this: &CellRef) -> Next {
        // SAFETY: the caller owns the stage.
        unsafe { self.with_work(|work| work.link(this)) }
    }

    unsafe fn inputs(&self, inputs: &mut Vec<CellRef>) {
        // SAFETY: the caller owns the stage.
        unsafe { self.with_work(|work| work.inputs(inputs)) }
    }

    unsafe fn turn(&self) -> Option<Turn> {
        // SAFETY: the caller owns the stage.
        unsafe { self.with_work(|work| work.turn()) }
    }
}

impl<W: Work> Yields<W::Value> for Typed<W> {
    unsafe fn outcome(&self) -> *mut Option<Result<W::Value, TaskError>> {
        // SAFETY: the caller owns the stage.
        self.0.with_mut(|stage| match unsafe { &mut *stage } {
            Stage::Outcome(outcome) => std::ptr::from_mut(outcome),
            Stage::Work(_) => unreachable!("a task that is done has no work"),
        })
    }
}
