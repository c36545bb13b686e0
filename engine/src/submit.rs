//! The fast way in.

use std::sync::Arc;

use crate::admission::Route;
use crate::raw::cell::{self, Call, CellRef, Output};
use crate::raw::closure::Closure;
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
    pub(crate) fn offer<W>(&self, task: W, into_entry: impl FnOnce(W) -> Entry) -> Option<W> {
        if self.is_in_forked_child() {
            return Some(task);
        }
        self.push(Fare::OnePermit, task, into_entry)
    }

    /// Queues a task that has been accepted.
    pub(crate) fn enqueue(&self, entry: Entry) {
        self.push(Fare::Paid, entry, |entry| entry);
    }

    #[inline(always)]
    pub(crate) fn execute(
        self: &Arc<Self>,
        work: impl FnOnce() + Send + 'static,
    ) -> Result<(), Rejected> {
        let carrying = self.needs_carrying();
        let left = match carrying {
            None => self.offer(
                work,
                #[inline(always)]
                |work| Entry::Call(Closure::new(work)),
            ),
            Some(_) => Some(work),
        };
        match left {
            None => Ok(()),
            Some(work) => self.execute_slowly(Closure::new(work), carrying),
        }
    }

    /// Not generic, so that the fast path stays small enough to be inlined into its callers.
    #[cold]
    fn execute_slowly(
        self: &Arc<Self>,
        work: Closure,
        carrying: Option<u32>,
    ) -> Result<(), Rejected> {
        let work = match carrying {
            Some(weight) => Closure::new(self.carried(weight).wrap(|| work.call())),
            None => work,
        };
        self.offer_by(Route::PLAIN, Entry::Call(work))
    }

    #[inline(always)]
    pub(crate) fn submit<T: Send + 'static>(
        self: &Arc<Self>,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<Output<T>, Rejected> {
        let (cell, output) = self.new_cell(work);
        if let Some(cell) = self.offer(cell, Entry::Cell) {
            self.admit(Entry::Cell(cell), Route::PLAIN)?;
        }
        Ok(output)
    }

    #[inline(always)]
    pub(crate) fn new_call(&self, work: impl FnOnce() + Send + 'static) -> Entry {
        Entry::Call(if let Some(weight) = self.needs_carrying() {
            Closure::new(self.carried(weight).wrap(work))
        } else {
            Closure::new(work)
        })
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

    /// `route` must not be a lane, which always needs a decision.
    pub(crate) fn offer_by(
        self: &Arc<Self>,
        route: Route<'_>,
        entry: Entry,
    ) -> Result<(), Rejected> {
        if self.take_permit() {
            self.enqueue_by(route, entry);
            Ok(())
        } else {
            self.admit(entry, route)
        }
    }
}
