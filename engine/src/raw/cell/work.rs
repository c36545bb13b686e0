//! The typed part of a cell, and the table of functions that hides its types.
//!
//! The table is written out, and not a trait object, so that a reference to a cell is one word.

use std::alloc::Layout;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;

use super::{CLAIMED, CellRef, Header};
use crate::error::{Abort, Panic, TaskError};
use crate::lanes::Turn;
use crate::raw::arena;
use crate::raw::closure::Closure;
use crate::sync::UnsafeCell;
use crate::unwind::{catch, contain, log_unseen};

/// What a cell does. All but `run` is called with the cell locked, and must not run users' code.
pub(crate) trait Work: Send + Sized {
    type Value: Send;

    /// Gives a stage to a pool, once its input is done.
    const SCHEDULE: fn(CellRef) = |_| unreachable!("only a stage is scheduled");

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

    fn needs(&self) -> Needs {
        Needs::All
    }

    fn turn(&mut self) -> Option<&mut Turn> {
        None
    }
}

/// Which of its inputs a cell must hear from.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Needs {
    All,
    /// Or just one that ends in this way.
    AllOrOne {
        failed: bool,
    },
    /// It ends in time whatever they do.
    Nothing,
}

/// What becomes of a dependent.
pub(crate) enum Next {
    Wait,
    /// It now waits for another input. A panic of the last one is to be logged.
    WaitForAnother(Option<Panic>),
    /// It is only the engine's bookkeeping, and runs on the thread that made it ready.
    RunHere,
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

pub(super) type Outcome<T> = Option<Result<T, TaskError>>;

/// The work until its claimant takes it, which is the first thing that a claimant does to it.
union Stage<W: Work> {
    work: ManuallyDrop<W>,
    outcome: ManuallyDrop<Outcome<W::Value>>,
}

#[repr(C)]
pub(super) struct Cell<W: Work> {
    header: Header,
    stage: UnsafeCell<Stage<W>>,
}

type Erased = NonNull<Header>;

/// Each function takes a live cell of the table's type, whose stage the caller owns. Those of the
/// first group need the work to be there, and those of the second need it gone.
pub(super) struct Table {
    /// Returns whether the outcome that it stored is an error.
    pub(super) run: unsafe fn(Erased) -> Result<bool, Panic>,
    /// The work must not borrow.
    pub(super) detach: unsafe fn(Erased) -> Closure,
    pub(super) drop_work: unsafe fn(Erased),
    pub(super) link: unsafe fn(Erased, &CellRef) -> Next,
    pub(super) input_done: unsafe fn(Erased, &CellRef, bool) -> Next,
    pub(super) inputs: unsafe fn(Erased, &mut Vec<CellRef>),
    pub(super) needs: unsafe fn(Erased) -> Needs,
    pub(super) turn: unsafe fn(Erased) -> Option<NonNull<Turn>>,

    /// Points to an `Outcome<W::Value>`.
    pub(super) outcome: unsafe fn(Erased) -> *mut (),
    /// The outcome must be `None`.
    pub(super) set_abort: unsafe fn(Erased, Abort),
    /// The outcome must be `None`.
    pub(super) set_panic: unsafe fn(Erased, Panic),
    pub(super) drop_outcome: unsafe fn(Erased),

    /// Takes the last reference, and the flags. Any outcome has been taken or dropped.
    pub(super) destroy: unsafe fn(Erased, u64),
    pub(super) schedule: fn(CellRef),
}

impl<W: Work> Cell<W> {
    pub(super) const TABLE: &'static Table = &Table {
        // SAFETY: the work is there.
        run: |cell| unsafe { Self::run(cell) },
        // SAFETY: the work is there, and does not borrow.
        detach: |cell| unsafe {
            let work = Self::take_work(cell);
            Closure::unbounded(move || drop(work.run()))
        },
        // SAFETY: the work is there.
        drop_work: |cell| unsafe { Self::drop_work(cell) },
        // SAFETY: the work is there.
        link: |cell, this| unsafe { (*Self::work(cell)).link(this) },
        // SAFETY: the work is there.
        input_done: |cell, this, failed| unsafe { (*Self::work(cell)).input_done(this, failed) },
        // SAFETY: the work is there.
        inputs: |cell, inputs| unsafe { (*Self::work(cell)).inputs(inputs) },
        // SAFETY: the work is there.
        needs: |cell| unsafe { (*Self::work(cell)).needs() },
        // SAFETY: the work is there.
        turn: |cell| unsafe { (*Self::work(cell)).turn().map(NonNull::from) },
        // SAFETY: the cell is alive.
        outcome: |cell| unsafe { Self::outcome(cell).cast() },
        // SAFETY: the outcome is `None`, so there is nothing to drop.
        set_abort: |cell, reason| unsafe { Self::outcome(cell).write(Some(Err(reason.into()))) },
        // SAFETY: as above.
        set_panic: |cell, panic| unsafe {
            Self::outcome(cell).write(Some(Err(TaskError::Panicked(panic))))
        },
        // SAFETY: the work is gone, so the stage holds an outcome.
        drop_outcome: |cell| match unsafe { &mut *Self::outcome(cell) } {
            None | Some(Err(TaskError::Cancelled)) => {}
            outcome => drop_unseen(outcome),
        },
        // SAFETY: this is the last reference, and an unclaimed cell still has its work.
        destroy: |cell, state| unsafe {
            if state & CLAIMED == 0 {
                Self::drop_work(cell);
            }
            let origin = cell.as_ref().origin;
            cell.cast::<Self>().drop_in_place();
            arena::free(cell.cast(), origin, Layout::new::<Self>());
        },
        schedule: W::SCHEDULE,
    };

    #[inline(always)]
    pub(super) fn new(header: Header, work: ManuallyDrop<W>) -> Self {
        Self { header, stage: UnsafeCell::new(Stage { work }) }
    }

    #[inline(always)]
    unsafe fn stage(cell: Erased) -> *mut Stage<W> {
        // SAFETY: the cell is alive, and of this type.
        unsafe { (*cell.cast::<Self>().as_ptr()).stage.with_mut(|stage| stage) }
    }

    #[inline(always)]
    unsafe fn work(cell: Erased) -> *mut W {
        // SAFETY: as in `stage`; nothing is read.
        unsafe { (&raw mut (*Self::stage(cell)).work).cast() }
    }

    #[inline(always)]
    unsafe fn outcome(cell: Erased) -> *mut Outcome<W::Value> {
        // SAFETY: as in `stage`; nothing is read.
        unsafe { (&raw mut (*Self::stage(cell)).outcome).cast() }
    }

    #[inline(always)]
    unsafe fn take_work(cell: Erased) -> W {
        // SAFETY: the caller owns the work, and what is read is overwritten.
        unsafe {
            let work = Self::work(cell).read();
            Self::outcome(cell).write(None);
            work
        }
    }

    unsafe fn drop_work(cell: Erased) {
        // SAFETY: the caller owns the work, and it is overwritten next.
        contain("a task's destructor", || unsafe { Self::work(cell).drop_in_place() });
        // SAFETY: the work has been dropped, even if that panicked.
        unsafe { Self::outcome(cell).write(None) };
    }

    #[inline(always)]
    unsafe fn run(cell: Erased) -> Result<bool, Panic> {
        // SAFETY: the caller owns the work.
        let work = unsafe { Self::take_work(cell) };
        // Writing from inside keeps the value out of the memory that `catch` passes it through.
        catch(|| match work.run() {
            Ok(value) => {
                // SAFETY: the outcome is `None`, so there is nothing to drop.
                unsafe { Self::outcome(cell).write(Some(Ok(value))) };
                false
            }
            Err(error) => {
                // SAFETY: as above.
                unsafe { Self::outcome(cell).write(Some(Err(error))) };
                true
            }
        })
    }
}

fn drop_unseen<T>(outcome: &mut Outcome<T>) {
    match outcome.take() {
        Some(Err(TaskError::Panicked(panic))) => log_unseen("a task", panic),
        other => contain("a task's destructor", || drop(other)),
    }
}
