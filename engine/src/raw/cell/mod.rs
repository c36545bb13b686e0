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
mod stage;
mod work;

use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ptr::NonNull;
use std::task::Waker;

use once_cell::race::OnceBox;

pub(crate) use claim::{Claim, Ended, Intent, Notice, is_aborting, while_aborting};
pub(crate) use dependent::Ready;
pub(crate) use output::{Borrowed, Link, Output};
pub(crate) use stage::{NeedsWorker, Scheduler};
pub(crate) use work::{Call, Needs, Next, Work};

use super::arena::{self, Origin};
use crate::directory::PoolId;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use crate::sync::{Mutex, UnsafeCell};
use crate::wait::{Ticket, WaitList, wake};
use work::{Cell, Table};

/// The task holds a place in its pool, which its claimant must release.
const PLACED: u64 = 1;
const STARTED: u64 = 1 << 1;
const ABORTED: u64 = 1 << 2;
const CLAIMED: u64 = STARTED | ABORTED;
const DONE: u64 = 1 << 3;
const FAILED: u64 = 1 << 4;
const STOP_REQUESTED: u64 = 1 << 5;
const WATCHED: u64 = 1 << 6;
/// A follower wants to know when the task gets a place, or waits for something else.
const FOLLOWED: u64 = 1 << 7;
const ORPHANED: u64 = 1 << 8;
const LINKED: u64 = 1 << 9;
const LOCKED: u64 = 1 << 10;
/// It is the rest of something that was accepted, so it must not be evicted.
const OWED: u64 = 1 << 11;
/// It borrows, so it must not leave the pool unrun.
const PINNED: u64 = 1 << 12;
const STAGE: u64 = 1 << 13;
const WORKER_ON_SUCCESS: u64 = 1 << 14;
const WORKER_ON_FAILURE: u64 = 1 << 15;
const TIED: u64 = 1 << 16;
const PARTLY_TIED: u64 = 1 << 17;
/// One reference. The count has too many bits to overflow.
const REF: u64 = 1 << 18;
const SUBMITTED: u64 = PLACED | (2 * REF);

struct Header {
    state: AtomicU64,
    table: &'static Table,
    pool: PoolId,
    origin: Origin,
    lists: OnceBox<Lists>,
    /// Holds a reference while `LINKED` is set and neither `DONE` nor `ORPHANED` is.
    dependent: UnsafeCell<Option<NonNull<Header>>>,
}

#[derive(Default)]
struct Lists {
    watchers: Mutex<WaitList>,
    /// Only the engine's own waiters, which may be woken under a lock.
    followers: Mutex<WaitList>,
}

/// What dropping a cell's handle cancels.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Ties(u64);

impl Ties {
    pub(crate) const NONE: Self = Self(0);
    /// The cell, and all that it waits for.
    pub(crate) const WHOLE: Self = Self(TIED);
    /// Those of the cells behind it that are tied.
    pub(crate) const PARTS: Self = Self(PARTLY_TIED);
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
    // With no destructor to run on the way, it goes from registers straight into the cell.
    let work = ManuallyDrop::new(work);
    // SAFETY: a cell has a size.
    let (memory, origin) = unsafe { arena::allocate(Layout::new::<Cell<W>>()) };
    let (state, lists, dependent) = (AtomicU64::new(state), OnceBox::new(), UnsafeCell::new(None));
    let header = Header { state, table: Cell::<W>::TABLE, pool, origin, lists, dependent };
    // SAFETY: the memory was allocated for this type, which begins with its header.
    unsafe { memory.cast().write(Cell::new(header, work)) };
    (CellRef(memory.cast()), Output(memory.cast(), PhantomData))
}

/// A counted reference to a cell.
pub(crate) struct CellRef(NonNull<Header>);

// SAFETY: the work and the value are `Send`, and one thread at a time owns them.
unsafe impl Send for CellRef {}
// SAFETY: a shared reference reaches them only by winning that ownership.
unsafe impl Sync for CellRef {}

impl CellRef {
    #[inline]
    fn header(&self) -> &Header {
        // SAFETY: this reference keeps the cell alive.
        unsafe { self.0.as_ref() }
    }

    #[inline]
    fn word(&self) -> &AtomicU64 {
        &self.header().state
    }

    #[inline]
    fn has(&self, flags: u64) -> bool {
        // Acquire: whoever sees a flag sees what came before it, the outcome above all.
        self.word().load(Acquire) & flags != 0
    }

    #[inline]
    fn table(&self) -> &'static Table {
        self.header().table
    }

    #[inline]
    pub(crate) fn ties(&self) -> Ties {
        // Relaxed: only the holder of the handle sets them.
        let state = self.word().load(Relaxed);
        if state & TIED != 0 { Ties::WHOLE } else { Ties(state & PARTLY_TIED) }
    }

    pub(crate) fn tie(&self) {
        // Relaxed: as in `ties`.
        self.word().fetch_or(TIED, Relaxed);
    }

    /// Tells live cells apart.
    pub(crate) fn address(&self) -> usize {
        self.0.addr().get()
    }

    #[inline]
    pub(crate) fn pool(&self) -> PoolId {
        self.header().pool
    }

    #[inline]
    pub(crate) fn is_done(&self) -> bool {
        self.has(DONE)
    }

    #[inline]
    pub(crate) fn has_failed(&self) -> bool {
        // Acquire: as in `has`.
        self.word().load(Acquire) & (DONE | FAILED) == DONE | FAILED
    }

    pub(crate) fn is_claimed(&self) -> bool {
        self.has(CLAIMED)
    }

    pub(crate) fn is_aborted(&self) -> bool {
        self.has(ABORTED)
    }

    #[inline]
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
        placed.inspect(|state| self.notify(state & FOLLOWED)).is_ok()
    }

    pub(crate) fn watchers(&self) -> &Mutex<WaitList> {
        &self.header().lists.get_or_init(Box::default).watchers
    }

    pub(crate) fn followers(&self) -> &Mutex<WaitList> {
        &self.header().lists.get_or_init(Box::default).followers
    }

    /// Has `waker` woken when the task is next done or asked to stop. The caller then looks again.
    pub(crate) fn watch(&self, waker: Waker) -> Ticket {
        self.register(self.watchers(), waker, WATCHED)
    }

    /// Has `waker` woken when the task is next done, gets a place or waits for something else.
    pub(crate) fn follow(&self, waker: Waker) -> Ticket {
        self.register(self.followers(), waker, FOLLOWED)
    }

    fn register(&self, list: &Mutex<WaitList>, waker: Waker, flag: u64) -> Ticket {
        let ticket = list.lock().push(waker);
        // AcqRel: either the notifier sees this flag and the waker, or the caller sees its flag.
        self.word().fetch_or(flag, AcqRel);
        ticket
    }

    pub(crate) fn request_stop(&self) {
        // AcqRel: pairs with `register`.
        self.notify(self.word().fetch_or(STOP_REQUESTED, AcqRel) & WATCHED);
    }

    /// Wakes the lists whose flags are given.
    #[inline]
    fn notify(&self, flags: u64) {
        #[cold]
        fn wake_all(list: &Mutex<WaitList>) {
            let wakers = list.lock().take_all();
            wake(wakers);
        }
        if flags & FOLLOWED != 0 {
            wake_all(self.followers());
        }
        if flags & WATCHED != 0 {
            wake_all(self.watchers());
        }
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
        let mut state = self.word().load(Acquire);
        if state >= 2 * REF {
            state = self.word().fetch_sub(REF, AcqRel);
        }
        if state < 2 * REF {
            // SAFETY: this was the last reference. The output or the claim has seen to the outcome.
            unsafe { (self.table().destroy)(self.0, state) };
        }
    }
}
