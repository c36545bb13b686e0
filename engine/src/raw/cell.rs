//! What stands behind a submitted task: first its closure, then its outcome.
//!
//! One word holds the flags and the reference count. Who may touch the stage:
//!
//! | flags                 | owner of the stage                                  |
//! |-----------------------|-----------------------------------------------------|
//! | none                  | nobody                                              |
//! | `STARTED` / `ABORTED` | the one [`Claim`], and then the [`Ended`] made of it |
//! | `DONE`                | the one [`Output`]                                  |
//! | `ORPHANED`            | the claim, for good: the output was dropped first   |
//!
//! The last [`CellRef`] frees the cell.

use std::alloc::Layout;
use std::cell::Cell as LocalCell;
use std::mem::{self, ManuallyDrop};
use std::ptr::NonNull;
use std::task::Waker;

use once_cell::race::OnceBox;

use super::arena::{self, Origin};
use super::closure::Closure;
use crate::error::{Panic, TaskError};
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use crate::sync::{Mutex, UnsafeCell, per_thread};
use crate::unwind::{catch, contain, log_unseen};
use crate::wait::{Ticket, WaitList, wake};

/// The task holds a place in its pool, which its claimant must release.
const PLACED: u64 = 1;
const STARTED: u64 = 1 << 1;
const ABORTED: u64 = 1 << 2;
const DONE: u64 = 1 << 3;
const STOP_REQUESTED: u64 = 1 << 4;
const WATCHED: u64 = 1 << 5;
const ORPHANED: u64 = 1 << 6;
/// One reference. The count has too many bits to overflow.
const REF: u64 = 1 << 7;
const NEW: u64 = PLACED | (2 * REF);

struct Cell<B: ?Sized> {
    state: AtomicU64,
    origin: Origin,
    watchers: OnceBox<Mutex<WaitList>>,
    body: B,
}

enum Stage<F, T> {
    Work(F),
    Outcome(Option<Result<T, TaskError>>),
}

/// A stage with its types erased. Every method requires that the caller owns the stage.
trait Body {
    unsafe fn run(&self) -> Result<(), Panic>;
    unsafe fn detach(&self) -> Closure;
    /// Drops what the stage holds, and leaves `error` in it.
    unsafe fn reset(&self, error: Option<TaskError>);
}

trait Yields<T>: Body {
    /// A pointer, so that the caller moves the outcome straight to where it is used.
    unsafe fn outcome(&self) -> *mut Option<Result<T, TaskError>>;
}

struct Typed<F, T>(UnsafeCell<Stage<F, T>>);

impl<F, T> Typed<F, T> {
    /// The caller must own the stage.
    #[inline]
    unsafe fn replace(&self, next: Stage<F, T>) -> Stage<F, T> {
        // SAFETY: the owner has the only access.
        self.0.with_mut(|stage| unsafe { stage.replace(next) })
    }

    /// The caller must own the stage.
    #[inline]
    unsafe fn take_work(&self) -> F {
        // SAFETY: the owner has the only access, and the closure that it reads is overwritten.
        // Moving the closure alone, and not the whole stage, keeps it in registers.
        self.0.with_mut(|stage| unsafe {
            let Stage::Work(work) = &*stage else { unreachable!("a task is claimed once") };
            let work = std::ptr::read(work);
            stage.write(Stage::Outcome(None));
            work
        })
    }
}

impl<F: FnOnce() -> T + Send + 'static, T> Body for Typed<F, T> {
    unsafe fn run(&self) -> Result<(), Panic> {
        // SAFETY: the caller owns the stage.
        let value = catch(unsafe { self.take_work() })?;
        // SAFETY: as above. The stage is empty, so there is nothing to drop.
        mem::forget(unsafe { self.replace(Stage::Outcome(Some(Ok(value)))) });
        Ok(())
    }

    unsafe fn detach(&self) -> Closure {
        // SAFETY: the caller owns the stage.
        let work = unsafe { self.take_work() };
        Closure::new(move || drop(work()))
    }

    unsafe fn reset(&self, error: Option<TaskError>) {
        // SAFETY: the caller owns the stage.
        match unsafe { self.replace(Stage::Outcome(error.map(Err))) } {
            Stage::Outcome(None) => {}
            Stage::Outcome(Some(Err(TaskError::Panicked(panic)))) => log_unseen("a task", panic),
            held => contain("a task's destructor", || drop(held)),
        }
    }
}

impl<F: FnOnce() -> T + Send + 'static, T> Yields<T> for Typed<F, T> {
    unsafe fn outcome(&self) -> *mut Option<Result<T, TaskError>> {
        // SAFETY: the caller owns the stage.
        self.0.with_mut(|stage| match unsafe { &mut *stage } {
            Stage::Outcome(outcome) => std::ptr::from_mut(outcome),
            Stage::Work(_) => unreachable!("a task that is done has no closure"),
        })
    }
}

/// Makes a cell that holds a place in a pool: the queue's end of it, and the handle's.
#[inline(always)]
pub(crate) fn new<F, T>(work: F) -> (CellRef, Output<T>)
where
    F: FnOnce() -> T + Send + 'static,
    T: Send + 'static,
{
    // SAFETY: a cell has a size.
    let (memory, origin) = unsafe { arena::allocate(Layout::new::<Cell<Typed<F, T>>>()) };
    let cell = memory.cast::<Cell<Typed<F, T>>>();
    let body = Typed(UnsafeCell::new(Stage::Work(work)));
    // SAFETY: the memory was allocated for this type.
    unsafe {
        cell.write(Cell { state: AtomicU64::new(NEW), origin, watchers: OnceBox::new(), body })
    };
    (CellRef(cell), Output(cell))
}

/// A counted reference to a cell.
pub(crate) struct CellRef(NonNull<Cell<dyn Body>>);

// SAFETY: the closure and the value are `Send`, and one thread at a time owns them.
unsafe impl Send for CellRef {}
// SAFETY: a shared reference reaches only the atomic word and the locked list.
unsafe impl Sync for CellRef {}

per_thread! {
    /// The cell whose closure is running on this thread.
    static RUNNING: LocalCell<Option<NonNull<Cell<dyn Body>>>> = LocalCell::new(None);
}

per_thread! {
    static DROPPING: LocalCell<bool> = LocalCell::new(false);
}

/// Whether this thread is inside the destructor of a closure that will never run.
pub(crate) fn is_dropping_a_closure() -> bool {
    DROPPING.with(LocalCell::get)
}

/// What a claimant will do with the closure.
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

    #[inline]
    fn cell(&self) -> &Cell<dyn Body> {
        // SAFETY: this reference keeps the cell alive.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn has(&self, flags: u64) -> bool {
        // Acquire: whoever sees a flag sees what came before it, the outcome above all.
        self.cell().state.load(Acquire) & flags != 0
    }

    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.has(DONE)
    }

    pub(crate) fn is_claimed(&self) -> bool {
        self.has(STARTED | ABORTED)
    }

    pub(crate) fn is_aborted(&self) -> bool {
        self.has(ABORTED)
    }

    pub(crate) fn is_placed(&self) -> bool {
        self.has(PLACED)
    }

    pub(crate) fn is_stop_requested(&self) -> bool {
        self.has(STOP_REQUESTED)
    }

    /// Marks a task that its pool refused.
    pub(crate) fn unplace(&self) {
        // Relaxed: no other thread knows the cell yet.
        self.cell().state.fetch_and(!PLACED, Relaxed);
    }

    /// Wins the closure, unless it has been won before.
    #[inline]
    pub(crate) fn claim(self, intent: Intent) -> Option<Claim> {
        let flag = match intent {
            Intent::Run => STARTED,
            Intent::Abort => ABORTED,
        };
        // Guessing the state fetches the cache line once, for writing.
        let mut state = NEW;
        while state & (STARTED | ABORTED) == 0 {
            // AcqRel: the claim is a lock on the stage.
            match self.cell().state.compare_exchange(state, state | flag, AcqRel, Acquire) {
                Ok(_) => return Some(Claim(self)),
                Err(actual) => state = actual,
            }
        }
        None
    }

    pub(crate) fn watchers(&self) -> &Mutex<WaitList> {
        self.cell().watchers.get_or_init(Box::default)
    }

    /// Has `waker` woken when the task is next done or asked to stop. The caller then looks again.
    pub(crate) fn watch(&self, waker: Waker) -> Ticket {
        let ticket = self.watchers().lock().push(waker);
        // AcqRel: either the notifier sees this flag and the waker, or the caller sees its flag.
        self.cell().state.fetch_or(WATCHED, AcqRel);
        ticket
    }

    pub(crate) fn request_stop(&self) {
        // AcqRel: pairs with `watch`.
        self.notify(self.cell().state.fetch_or(STOP_REQUESTED, AcqRel));
    }

    fn notify(&self, state: u64) {
        if state & WATCHED != 0 {
            let wakers = self.watchers().lock().take_all();
            wake(wakers);
        }
    }
}

impl Clone for CellRef {
    #[inline]
    fn clone(&self) -> Self {
        // Relaxed: the reference in hand keeps the cell alive.
        self.cell().state.fetch_add(REF, Relaxed);
        Self(self.0)
    }
}

impl Drop for CellRef {
    #[inline]
    fn drop(&mut self) {
        let state = &self.cell().state;
        // Acquire and release: every use comes before the cell is freed. The only reference cannot
        // be copied meanwhile, so it needs no update.
        if state.load(Acquire) < 2 * REF || state.fetch_sub(REF, AcqRel) < 2 * REF {
            let (origin, layout) = (self.cell().origin, Layout::for_value(self.cell()));
            // SAFETY: this was the last reference to the cell that `new` made.
            unsafe {
                self.0.drop_in_place();
                arena::free(self.0.cast(), origin, layout);
            }
        }
    }
}

/// The sole right to a closure that has not run.
#[must_use]
pub(crate) struct Claim(CellRef);

impl Claim {
    pub(crate) fn is_placed(&self) -> bool {
        self.0.is_placed()
    }

    /// Runs the closure. `on_panic` sees a panic before the handle does.
    #[inline]
    pub(crate) fn run(self, on_panic: impl FnOnce(&Panic)) -> Ended {
        let outer = RUNNING.with(|running| running.replace(Some(self.0.0)));
        // SAFETY: the claim owns the stage. `run` catches panics, so `RUNNING` is restored.
        let result = unsafe { self.0.cell().body.run() };
        RUNNING.with(|running| running.set(outer));
        match result {
            Ok(()) => Ended(self.0),
            Err(panic) => {
                on_panic(&panic);
                self.fail(TaskError::Panicked(panic))
            }
        }
    }

    /// Drops the closure.
    pub(crate) fn fail(self, error: TaskError) -> Ended {
        let outer = DROPPING.with(|dropping| dropping.replace(true));
        // SAFETY: the claim owns the stage.
        unsafe { self.0.cell().body.reset(Some(error)) };
        DROPPING.with(|dropping| dropping.set(outer));
        Ended(self.0)
    }

    /// Moves the closure out, to run with no handle.
    pub(crate) fn detach(self, error: TaskError) -> (Closure, Ended) {
        // SAFETY: the claim owns the stage.
        (unsafe { self.0.cell().body.detach() }, self.fail(error))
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
            unsafe { self.0.cell().body.reset(None) };
        }
    }

    #[inline]
    pub(crate) fn publish(self) {
        if let Some(notice) = self.reveal() {
            notice.deliver();
        }
    }

    /// Marks the task as done, and returns what is left to do. It runs no user code.
    #[inline]
    pub(crate) fn reveal(self) -> Option<Notice> {
        let word = &self.0.cell().state;
        let usual = NEW | STARTED;
        // Release: publishes the outcome. The same step gives up this reference; the output holds
        // the other one.
        if word.compare_exchange(usual, (usual | DONE) - REF, AcqRel, Relaxed).is_ok() {
            mem::forget(self);
            return None;
        }
        // AcqRel: as above, and pairs with `watch` and with the output's destructor.
        let state = word.fetch_or(DONE, AcqRel);
        Some(Notice { cell: self.0, state })
    }
}

/// What follows from a task being done.
#[must_use]
pub(crate) struct Notice {
    cell: CellRef,
    /// The flags just before `DONE`.
    state: u64,
}

impl Notice {
    pub(crate) fn deliver(self) {
        if self.state & ORPHANED != 0 {
            // SAFETY: the output went first, and left the stage to the claim.
            unsafe { self.cell.cell().body.reset(None) };
        }
        self.cell.notify(self.state);
    }
}

/// The sole right to a cell's outcome. It holds one reference.
pub(crate) struct Output<T>(NonNull<Cell<dyn Yields<T>>>);

// SAFETY: `new` makes an output only for a `Send` value.
unsafe impl<T> Send for Output<T> {}
// SAFETY: a shared reference reaches no more than a `CellRef` does.
unsafe impl<T> Sync for Output<T> {}

impl<T> Output<T> {
    /// This output's own reference, on loan.
    #[inline]
    pub(crate) fn cell(&self) -> Borrowed<'_> {
        Borrowed(ManuallyDrop::new(CellRef(self.0)), std::marker::PhantomData)
    }

    /// The outcome, once, after the task is done.
    #[inline]
    pub(crate) fn take(&mut self) -> Option<Result<T, TaskError>> {
        // SAFETY: the output keeps the cell alive, and owns the stage once `DONE` is set.
        self.cell().is_done().then(|| unsafe { (*self.0.as_ref().body.outcome()).take() })?
    }
}

impl<T> Drop for Output<T> {
    #[inline]
    fn drop(&mut self) {
        let cell = CellRef(self.0);
        // AcqRel: of this and `publish`, the later one sees the other and drops the outcome.
        if cell.is_done() || cell.cell().state.fetch_or(ORPHANED, AcqRel) & DONE != 0 {
            // SAFETY: `DONE` was set first, so the output owns the stage.
            unsafe {
                if (*self.0.as_ref().body.outcome()).is_some() {
                    cell.cell().body.reset(None);
                }
            }
        }
    }
}

pub(crate) struct Borrowed<'a>(ManuallyDrop<CellRef>, std::marker::PhantomData<&'a CellRef>);

impl std::ops::Deref for Borrowed<'_> {
    type Target = CellRef;

    #[inline]
    fn deref(&self) -> &CellRef {
        &self.0
    }
}
