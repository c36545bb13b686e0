//! Whether this thread is a worker whose deque has overflowed. If so its children go straight to its
//! own injector, and it serves that injector first.

use std::cell::Cell;
use std::num::NonZeroUsize;
use std::ptr::NonNull;

use super::{Inlet, Queues};
use crate::attention::Flags;
use crate::sync::per_thread;

per_thread! {
    /// The address of the worker's queues, and its injector there.
    static SPILL: Cell<Option<(NonZeroUsize, Inlet)>> = Cell::new(None);
}

/// The thread must call [`end`] before it lets go of `queues`, whose address may be used again.
pub(super) fn begin(queues: &Queues, inlet: Inlet) {
    SPILL.with(|spill| spill.set(Some((NonNull::from(queues).addr(), inlet))));
}

pub(super) fn end() {
    SPILL.with(Cell::take);
}

impl Queues {
    /// Where this thread's tasks go, if it is a worker here and is spilling.
    #[inline(always)]
    pub(crate) fn spill_inlet(&self) -> Option<Inlet> {
        let (address, inlet) = SPILL.with(Cell::get)?;
        let is_here = address == NonNull::from(self).addr();
        (is_here && !self.attention.flags().any(Flags::EXACT_ORDER)).then_some(inlet)
    }
}
