//! What stands behind a handle: first some [`Work`], then its outcome.
//!
//! One word holds the flags and the reference count. Who may touch the stage:
//!
//! | flags                 | owner of the stage                                   |
//! |-----------------------|------------------------------------------------------|
//! | none                  | nobody                                               |
//! | `LOCKED`              | the one `Inspection`; a claimant waits for it        |
//! | `STARTED` / `ABORTED` | the one [`Claim`], and then the [`Ended`] made of it |
//! | `DONE`                | the one [`Output`], or nobody if that is gone        |
//!
//! The link to a dependent belongs to the output until it sets `LINKED`, and then to whoever
//! comes first: the thread that sets `DONE`, or the output that sets `ORPHANED`.
//!
//! The last [`CellRef`] frees the cell.

mod claim;
mod dependent;
mod output;
mod work;

use std::alloc::Layout;
use std::ptr::NonNull;
use std::task::Waker;

use once_cell::race::OnceBox;

pub(crate) use claim::{Claim, Ended, Intent, Notice, is_aborting, while_aborting};
pub(crate) use dependent::Ready;
pub(crate) use output::{Borrowed, Link, Output};
pub(crate) use work::{Call, Next, Work};

use super::arena::{self, Origin};
use crate::directory::PoolId;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use crate::sync::{Mutex, UnsafeCell};
use crate::wait::{Ticket, WaitList, wake};
use work::{Body, Typed, Yields};

/// The task holds a place in its pool, which its claimant must release.
const PLACED: u64 = 1;
const STARTED: u64 = 1 << 1;
const ABORTED: u64 = 1 << 2;
const CLAIMED: u64 = STARTED | ABORTED;
const DONE: u64 = 1 << 3;
const FAILED: u64 = 1 << 4;
const STOP_REQUESTED: u64 = 1 << 5;
const WATCHED: u64 = 1 << 6;
/// A watcher also wants to know when the task gets a place, or waits for something else.
const FOLLOWED: u64 = 1 << 7;
const ORPHANED: u64 = 1 << 8;
const LINKED: u64 = 1 << 9;
const LOCKED: u64 = 1 << 10;
/// It is the rest of something that was accepted, so it must not be evicted.
const OWED: u64 = 1 << 11;
/// It borrows, so it must not leave the pool unrun.
const PINNED: u64 = 1 << 12;
/// One reference. The count has too many bits to overflow.
const REF: u64 = 1 << 13;
const SUBMITTED: u64 = PLACED | (2 * REF);

#[repr(C)]
struct Cell<B: ?Sized> {
    state: AtomicU64,
    pool: PoolId,
    origin: Origin,
    watchers: OnceBox<Mutex<WaitList>>,
    dependent: UnsafeCell<Option<CellRef>>,
    body: B,
}

/// A task for `pool`'s queue: the queue's end of it, and the handle's.
#[inline(always)]
pub(crate) fn submitted<W: Work + 'static>(pool: PoolId, work: W) -> (CellRef, Output<W::Value>) {
    // SAFETY: the work borrows nothing.
    unsafe { new(pool, work, SUBMITTED) }
}

/// A task that has no place yet, because it waits for a time, a turn or a promise.
#[inline]
pub(crate) fn waiting<W: Work + 'static>(pool: PoolId, work: W) -> (CellRef, Output<W::Value>) {
    // SAFETY: the work borrows nothing.
    unsafe { new(pool, work, 2 * REF) }
}

/// A task that can only be run, never aborted. Whatever it borrows must live until it is done.
#[inline]
pub(super) unsafe fn borrowing<W: Work>(
    pool: PoolId,
    work: W,
    placed: bool,
) -> (CellRef, Output<W::Value>) {
    // SAFETY: passed on to the caller.
    unsafe { new(pool, work, PINNED | if placed { SUBMITTED } else { 2 * REF }) }
}

/// `state` must count two references. Whatever the work borrows must live until the cell is done;
/// after that only the output, which has the value's lifetime, touches anything of it.
#[inline(always)]
unsafe fn new<W: Work>(pool: PoolId, work: W, state: u64) -> (CellRef, Output<W::Value>) {
    // SAFETY: a cell has a size.
    let (memory, origin) = unsafe { arena::allocate(Layout::new::<Cell<Typed<W>>>()) };
    let cell = memory.cast::<Cell<Typed<W>>>();
    let (state, watchers, dependent) =
        (AtomicU64::new(state), OnceBox::new(), UnsafeCell::new(None));
    // SAFETY: the memory was allocated for this type.
    unsafe {
        cell.write(Cell { state, pool, origin, watchers, dependent, body: Typed::new(work) })
    };
    let cell: NonNull<Cell<dyn Yields<W::Value> + '_>> = cell;
    // SAFETY: only the lifetime changes, for which the caller answers.
    let cell: NonNull<Cell<dyn Yields<W::Value>>> = unsafe { std::mem::transmute(cell) };
    (CellRef(cell), Output(cell))
}

/// A counted reference to a cell.
pub(crate) struct CellRef(NonNull<Cell<dyn Body>>);

// SAFETY: the work and the value are `Send`, and one thread at a time owns them.
unsafe impl Send for CellRef {}
// SAFETY: a shared reference reaches them only by winning that ownership.
unsafe impl Sync for CellRef {}

impl CellRef {
    #[inline]
    fn cell(&self) -> &Cell<dyn Body> {
        // SAFETY: this reference keeps the cell alive.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn word(&self) -> &AtomicU64 {
        &self.cell().state
    }

    #[inline]
    fn has(&self, flags: u64) -> bool {
        // Acquire: whoever sees a flag sees what came before it, the outcome above all.
        self.word().load(Acquire) & flags != 0
    }

    /// Tells live cells apart.
    pub(crate) fn address(&self) -> usize {
        self.0.addr().get()
    }

    #[inline]
    pub(crate) fn pool(&self) -> PoolId {
        self.cell().pool
    }

    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.has(DONE)
    }

    pub(crate) fn has_failed(&self) -> bool {
        self.has(FAILED)
    }

    pub(crate) fn is_claimed(&self) -> bool {
        self.has(CLAIMED)
    }

    pub(crate) fn is_aborted(&self) -> bool {
        self.has(ABORTED)
    }

    pub(crate) fn is_placed(&self) -> bool {
        self.has(PLACED)
    }

    pub(crate) fn is_pinned(&self) -> bool {
        self.has(PINNED)
    }

    pub(crate) fn is_evictable(&self) -> bool {
        !self.has(OWED | PINNED)
    }

    pub(crate) fn is_stop_requested(&self) -> bool {
        self.has(STOP_REQUESTED)
    }

    /// Marks a task that its pool refused.
    pub(crate) fn unplace(&self) {
        // Relaxed: no other thread can claim the cell yet.
        self.word().fetch_and(!PLACED, Relaxed);
    }

    /// Marks a task that its pool has just counted. False if it was aborted first, and so will
    /// never release the place. It wakes only the engine's own waiters.
    pub(crate) fn place(&self, owed: bool) -> bool {
        let flags = if owed { PLACED | OWED } else { PLACED };
        // AcqRel: a claimant that sees the flag sees the count; and it pairs with `follow`.
        let placed = self
            .word()
            .fetch_update(AcqRel, Acquire, |state| (state & CLAIMED == 0).then_some(state | flags));
        placed.inspect(|state| self.notify_if(state & FOLLOWED)).is_ok()
    }

    pub(crate) fn watchers(&self) -> &Mutex<WaitList> {
        self.cell().watchers.get_or_init(Box::default)
    }

    /// Has `waker` woken when the task is next done or asked to stop. The caller then looks again.
    pub(crate) fn watch(&self, waker: Waker) -> Ticket {
        self.register(waker, WATCHED)
    }

    /// As `watch`, but also when the task gets a place or waits for something else.
    pub(crate) fn follow(&self, waker: Waker) -> Ticket {
        self.register(waker, WATCHED | FOLLOWED)
    }

    fn register(&self, waker: Waker, flags: u64) -> Ticket {
        let ticket = self.watchers().lock().push(waker);
        // AcqRel: either the notifier sees this flag and the waker, or the caller sees its flag.
        self.word().fetch_or(flags, AcqRel);
        ticket
    }

    pub(crate) fn request_stop(&self) {
        // AcqRel: pairs with `register`.
        self.notify_if(self.word().fetch_or(STOP_REQUESTED, AcqRel) & WATCHED);
    }

    #[inline]
    fn notify_if(&self, flag: u64) {
        if flag != 0 {
            self.notify();
        }
    }

    #[cold]
    fn notify(&self) {
        let wakers = self.watchers().lock().take_all();
        wake(wakers);
    }
}

impl Clone for CellRef {
    #[inline]
    fn clone(&self) -> Self {
        // Relaxed: the reference in hand keeps the cell alive.
        self.word().fetch_add(REF, Relaxed);
        Self(self.0)
    }
}

impl Drop for CellRef {
    #[inline]
    fn drop(&mut self) {
        // Acquire and release: every use comes before the cell is freed. The only reference cannot
        // be copied meanwhile, so it needs no update.
        if self.word().load(Acquire) < 2 * REF || self.word().fetch_sub(REF, AcqRel) < 2 * REF {
            let (origin, layout) = (self.cell().origin, Layout::for_value(self.cell()));
            // SAFETY: this was the last reference to the cell that `new` made.
            unsafe {
                self.0.drop_in_place();
                arena::free(self.0.cast(), origin, layout);
            }
        }
    }
}
