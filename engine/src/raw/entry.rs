//! What a queue holds.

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
