//! What one worker has seen in the injectors, and which of them it serves next.

use super::inlets::{INLETS, Inlet, InletSet, Inlets};
use crate::raw::injector::Bookmark;

#[derive(Clone, Copy)]
pub(super) struct Sources {
    bookmarks: [Bookmark; INLETS],
    /// Those that may still hold something that the last look found.
    stocked: InletSet,
    last_served: Inlet,
}

impl Sources {
    pub(super) fn new() -> Self {
        Self { bookmarks: Default::default(), stocked: InletSet::NONE, last_served: Inlet::SHARED }
    }

    #[inline(always)]
    pub(super) fn bookmark(&mut self, inlet: Inlet) -> &mut Bookmark {
        &mut self.bookmarks[inlet.index()]
    }

    /// Returns about how many tasks it found.
    pub(super) fn look_at_all(&mut self, inlets: &Inlets) -> u64 {
        let look = |inlet| {
            let found = inlets[inlet].look(self.bookmark(inlet));
            self.stocked.set(inlet, found > 0);
            found
        };
        inlets.used().map(look).sum()
    }

    /// For an injector that is served out of turn. It gives up its turn, or it would never run
    /// empty and the others would never be looked at again.
    pub(super) fn look_out_of_turn(&mut self, inlets: &Inlets, inlet: Inlet) {
        inlets[inlet].look(self.bookmark(inlet));
        self.pass_over(inlet);
    }

    /// The injectors take turns.
    pub(super) fn next_in_turn(&mut self) -> Option<Inlet> {
        self.last_served = self.stocked.next_after(self.last_served)?;
        Some(self.last_served)
    }

    /// The workers' injectors come before the shared one.
    pub(super) fn oldest(&mut self) -> Option<Inlet> {
        self.stocked.next_after(Inlet::SHARED)
    }

    pub(super) fn pass_over(&mut self, inlet: Inlet) {
        self.stocked.set(inlet, false);
    }
}
