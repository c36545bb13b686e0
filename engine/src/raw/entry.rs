//! What a queue holds.

use super::block::{Receipts, Stored};
use super::cell::CellRef;
use super::closure::{Closure, InPlace};

pub(crate) enum Entry {
    /// From `execute`.
    Call(Closure),
    /// From `submit`. It stays queued, dead, if it is cancelled or run by its waiter.
    Cell(CellRef),
}

/// An entry that is about to run, with its closure still where the submitter wrote it.
pub(crate) enum Opened<'a> {
    Call(InPlace<'a>),
    Cell(CellRef),
}

impl Stored<Entry> {
    #[inline(always)]
    pub(crate) fn open(self, receipts: &mut Receipts<Entry>) -> Opened<'_> {
        match &mut **self.lend(receipts) {
            // SAFETY: nothing else uses or drops the lent entry.
            Entry::Call(closure) => Opened::Call(unsafe { InPlace::new(closure) }),
            // SAFETY: nothing else uses or drops the lent entry.
            Entry::Cell(cell) => Opened::Cell(unsafe { std::ptr::read(cell) }),
        }
    }
}
