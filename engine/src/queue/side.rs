//! The locked queue that workers serve first. It holds the survivors of a sweep, and what a
//! leaving worker had in its deque.

use std::collections::VecDeque;

use crate::raw::entry::Entry;

#[derive(Default)]
pub(super) struct Side(VecDeque<Entry>);

impl Side {
    pub(super) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(super) fn push(&mut self, entry: Entry) {
        self.0.push_back(entry);
    }

    pub(super) fn pop_next(&mut self) -> Option<Entry> {
        let entry = self.0.pop_front();
        if self.0.len() <= self.0.capacity() / 4 {
            self.0.shrink_to(self.0.len() * 2);
        }
        entry
    }

    pub(super) fn take_dead(&mut self) -> Vec<Entry> {
        let (live, dead): (Vec<_>, _) =
            std::mem::take(&mut self.0).into_iter().partition(Entry::is_live);
        self.0 = live.into();
        dead
    }
}
