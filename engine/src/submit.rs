//! The fast way in.

use std::sync::Arc;

use crate::admission::Route;
use crate::raw::cell::{self, Call, CellRef, Output};
use crate::raw::closure::{Closure, boxed, fits};
use crate::raw::entry::Entry;
use crate::raw::tail::Fare;
use crate::shared::Shared;
use crate::task::Rejected;

impl Shared {
    /// Accepts one task, if that needs no decision.
    #[inline(always)]
    pub(crate) fn take_permit(&self) -> bool {
        !self.is_in_forked_child() && self.queues.inlets[self.inlet()].take_permit()
    }

    /// Accepts and queues one task, if that needs no decision. Otherwise it comes back.
    #[inline(always)]
    pub(crate) fn offer<W>(
        &self,
        priority: u32,
        task: W,
        into_entry: impl FnOnce(W) -> Entry,
    ) -> Option<W> {
        if self.is_in_forked_child() {
            return Some(task);
        }
        if priority == 0 {
            return self.push(Fare::OnePermit, task, into_entry);
        }
        if !self.take_permit() {
            return Some(task);
        }
        self.queues.push_with_priority(priority, || into_entry(task));
        None
    }

    #[inline(always)]
    fn offer_or_admit<W>(
        self: &Arc<Self>,
        priority: u32,
        task: W,
        into_entry: impl Fn(W) -> Entry,
    ) -> Result<(), Rejected> {
        match self.offer(priority, task, &into_entry) {
            None => Ok(()),
            Some(task) => self.admit(into_entry(task), Route::Priority(priority)),
        }
    }

    /// Queues a task that has been accepted.
    pub(crate) fn enqueue(&self, entry: Entry) {
        self.push(Fare::Paid, entry, |entry| entry);
    }

    #[inline(always)]
    pub(crate) fn execute<F: FnOnce() + Send + 'static>(
        self: &Arc<Self>,
        priority: u32,
        work: F,
    ) -> Result<(), Rejected> {
        if fits::<F>() {
            self.execute_small(priority, work)
        } else {
            // Now, because a worker may be waiting for the slot once that is reserved.
            self.execute_small(priority, boxed(work))
        }
    }

    #[inline(always)]
    fn execute_small(
        self: &Arc<Self>,
        priority: u32,
        work: impl FnOnce() + Send + 'static,
    ) -> Result<(), Rejected> {
        let carrying = self.needs_carrying();
        let left = match carrying {
            None => self.offer(
                priority,
                work,
                #[inline(always)]
                |work| Entry::Call(Closure::new(work)),
            ),
            Some(_) => Some(work),
        };
        match left {
            None => Ok(()),
            Some(work) => self.execute_slowly(priority, Closure::new(work), carrying),
        }
    }

    /// Not generic, so that the fast path stays small enough to be inlined into its callers.
    #[cold]
    fn execute_slowly(
        self: &Arc<Self>,
        priority: u32,
        work: Closure,
        carrying: Option<u32>,
    ) -> Result<(), Rejected> {
        let Some(weight) = carrying else {
            return self.admit(Entry::Call(work), Route::Priority(priority));
        };
        let carried = Closure::new(self.carried(weight).wrap(|| work.call()));
        self.offer_or_admit(priority, carried, Entry::Call)
    }

    #[inline(always)]
    pub(crate) fn submit<T: Send + 'static>(
        self: &Arc<Self>,
        priority: u32,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Output<T>, Rejected> {
        let (cell, output) = self.new_cell(work);
        self.offer_or_admit(priority, cell, Entry::Cell).map(|()| output)
    }

    #[inline(always)]
    pub(crate) fn new_cell<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> (CellRef, Output<T>) {
        if let Some(weight) = self.needs_carrying() {
            cell::submitted(self.id, Call(self.carried(weight).wrap(work)))
        } else {
            cell::submitted(self.id, Call(work))
        }
    }

    /// Gives a place to a cell that others may know of. It comes back if there is no permit.
    pub(crate) fn enqueue_with_permit(&self, cell: CellRef, owed: bool) -> Option<CellRef> {
        if !self.take_permit() {
            return Some(cell);
        }
        if cell.is_placed() || cell.place(owed) {
            self.enqueue(Entry::Cell(cell));
        } else {
            self.release_dead();
        }
        None
    }
}
