//! A worker's loop: take a task, run it, count it.

mod search;

use std::cell::{Cell, RefCell, RefMut};
use std::sync::Arc;

use crate::attention::Flags;
use crate::control::{Intake, Locked};
use crate::crew::Activity;
use crate::crowding::Crowding;
use crate::idle::Bed;
use crate::ledger::Pen;
use crate::queue::{Inlet, Local};
use crate::raw::block::{Receipts, Stored};
use crate::raw::cell::{CellRef, Claim, Intent, Ready};
use crate::raw::closure::InPlace;
use crate::raw::entry::{Entry, Opened};
use crate::shared::Shared;
use crate::spin::Spinner;
use crate::sync::atomic::Ordering::SeqCst;
use crate::sync::atomic::fence;

pub(crate) struct Worker {
    pub(crate) pool: Arc<Shared>,
    number: usize,
    own_inlet: Inlet,
    activity: Arc<Activity>,
    /// Never borrowed while users' code runs.
    local: RefCell<Local>,
    bed: Arc<Bed>,
    spinner: Cell<Spinner>,
    retired: Cell<bool>,
}

impl Worker {
    pub(crate) fn new(pool: Arc<Shared>, number: usize, activity: Arc<Activity>) -> Self {
        let own_inlet = Inlet::of_worker(number);
        Self {
            pool,
            number,
            own_inlet,
            activity,
            local: RefCell::new(Local::new(own_inlet)),
            bed: Arc::default(),
            spinner: Cell::new(Spinner::new()),
            retired: Cell::new(false),
        }
    }

    pub(crate) fn is_retired(&self) -> bool {
        self.retired.get()
    }

    #[inline(always)]
    pub(crate) fn inlet(&self) -> Inlet {
        if self.pool.flags().any(Flags::EXACT_ORDER) { Inlet::SHARED } else { self.own_inlet }
    }

    /// This worker's deque, unless its next task has to go to `inlet`.
    #[inline(always)]
    pub(crate) fn deque_with_room(&self, inlet: Inlet) -> Option<RefMut<'_, Local>> {
        let mut local = self.local.borrow_mut();
        (inlet == self.own_inlet && local.make_room(&self.pool.queues)).then_some(local)
    }

    pub(crate) fn work(&self, first_task: Option<Entry>) {
        let Shared { queues, hooks, .. } = &*self.pool;
        hooks.thread_start.call();
        self.local.borrow_mut().open(queues);
        // It may have been started for a task that was cancelled meanwhile.
        self.activity.set_busy(first_task.is_some());
        let mut next = first_task.map(|entry| self.local.borrow_mut().hold(entry));
        let (mut receipts, mut crowding) = (Receipts::default(), Crowding::new());
        let pen = self.pool.ledger.take_pen();
        while !self.is_retired() {
            let found = next.take().or_else(|| self.local.borrow_mut().next(queues));
            let Some(stored) = found.or_else(|| self.wait_for_work()) else { continue };
            let may_be_crowding = crowding.tick();
            if may_be_crowding {
                // It must not stand by with a task in hand.
                self.local.borrow_mut().end_run();
            }
            next = match stored.open(&mut receipts) {
                Opened::Call(closure) => self.run_call(closure, pen.as_ref()),
                Opened::Cell(cell) => self.run_cell(cell),
            };
            if may_be_crowding {
                self.stand_by_if_crowding(&mut crowding);
            }
        }
        if self.pool.flags().any(Flags::FORKED) {
            return;
        }
        self.local.borrow_mut().close(queues);
        hooks.thread_stop.call();
    }

    /// Returns the next task, if it is in a run of them.
    #[inline(always)]
    fn run_call(&self, closure: InPlace<'_>, pen: Option<&Pen<'_>>) -> Option<Stored> {
        let pool = &*self.pool;
        self.activity.set_busy(true);
        pool.run_closure(|| closure.call());
        let Some(pen) = pen.filter(|_| !pool.flags().any(Flags::SURPLUS | Flags::FORKED)) else {
            self.finish();
            return self.next_of_run();
        };
        self.activity.set_busy(false);
        pen.finish();
        let next = self.next_of_run();
        if next.is_none() {
            // SeqCst: a waiter for room looks at the ledger after its own fence.
            fence(SeqCst);
        }
        if pool.flags().any(Flags::ROOM_WANTED) {
            // It calls a waker, and the task in hand is in no queue.
            self.activity.set_busy(next.is_some());
            pool.offer_room();
        }
        next
    }

    #[inline(always)]
    fn run_cell(&self, cell: CellRef) -> Option<Stored> {
        let mut next = cell.claim(Intent::Run);
        if next.is_none() {
            // A first task makes its worker busy before it is claimed.
            self.activity.set_busy(false);
        }
        while let Some(claim) = next {
            self.activity.set_busy(true);
            let ended = self.pool.run_claim(claim);
            self.finish();
            next = ended.publish().and_then(|stage| self.go_on_with(stage));
        }
        self.next_of_run()
    }

    #[inline(always)]
    fn next_of_run(&self) -> Option<Stored> {
        if self.is_retired() {
            None
        } else {
            self.local.borrow_mut().next_of_run(&self.pool.queues)
        }
    }

    /// Keeps a chain on this worker, with its data in the cache, if a permit allows it.
    #[inline]
    fn go_on_with(&self, stage: Ready) -> Option<Claim> {
        let pool = &self.pool;
        let must_pause = pool.flags().any(Flags::PAUSE);
        if stage.pool() != pool.id || self.is_retired() || must_pause || !pool.take_permit() {
            return None;
        }
        let claim = stage.into_cell().claim(Intent::Run);
        if claim.is_none() {
            pool.release_dead();
        }
        claim
    }

    #[inline]
    fn finish(&self) {
        let pool = &*self.pool;
        self.activity.set_busy(false);
        if pool.flags().any(Flags::SURPLUS | Flags::FORKED) {
            return self.finish_as_surplus();
        }
        pool.ledger.finish();
        if pool.flags().any(Flags::ROOM_WANTED) {
            pool.offer_room();
        }
    }

    /// Retires and releases in one step, so that the place is never offered to a submitter.
    #[cold]
    fn finish_as_surplus(&self) {
        if self.pool.flags().any(Flags::FORKED) {
            return self.retired.set(true);
        }
        let locked = self.pool.lock();
        self.pool.ledger.finish();
        let is_spare = locked.crew.size() > locked.settings.max_threads;
        self.try_retire(locked, is_spare);
    }

    fn try_retire(&self, mut locked: Locked<'_>, is_spare: bool) {
        self.retired.set(locked.crew.retire(is_spare));
        locked.commit();
    }

    /// Gives up a worker that will never return to its loop, because it has called `exit`.
    pub(crate) fn desert(&self) {
        self.local.borrow_mut().close(&self.pool.queues);
        let mut locked = self.pool.lock();
        if self.activity.is_busy() {
            self.pool.ledger.remove(1);
        }
        if !self.retired.replace(true) {
            locked.crew.retire(true);
        }
        self.activity.set_busy(false);
        locked.crew.remove(self.number, false);
        locked.commit();
    }

    /// The thread's last act.
    pub(crate) fn sign_off(&self) {
        let mut locked = self.pool.lock();
        let to_be_joined = locked.intake != Intake::Everyone;
        locked.crew.remove(self.number, to_be_joined);
        locked.commit();
    }
}
