//! The locked queue that workers serve first: tasks with a priority, the survivors of a sweep, and
//! what a leaving worker had in its deque.

use std::collections::btree_map::OccupiedEntry;
use std::collections::{BTreeMap, VecDeque};
use std::convert::identity;

use crate::raw::entry::Entry;

/// Tasks and their priorities, in the order of their submits.
pub(super) type Arrivals = Vec<(u32, Entry)>;

#[derive(Default)]
pub(super) struct Side {
    /// No level is empty.
    levels: BTreeMap<u32, VecDeque<Entry>>,
    /// The small buffers of a few levels that have emptied, for the next ones.
    buffers: Vec<VecDeque<Entry>>,
    /// Plain tasks that an eviction had to pass over. They are older than all the others.
    spared: VecDeque<Entry>,
    plain: VecDeque<Entry>,
    /// A small, empty list to leave in exchange for the next arrivals.
    spare_arrivals: Arrivals,
}

impl Side {
    pub(super) fn is_empty(&self) -> bool {
        self.levels.is_empty() && self.spared.is_empty() && self.plain.is_empty()
    }

    pub(super) fn push(&mut self, entry: Entry) {
        self.plain.push_back(entry);
    }

    pub(super) fn sort_in(&mut self, exchange: impl FnOnce(Arrivals) -> Arrivals) {
        let mut arrivals = exchange(std::mem::take(&mut self.spare_arrivals));
        for (priority, entry) in arrivals.drain(..) {
            let level = self.levels.entry(priority);
            level.or_insert_with(|| self.buffers.pop().unwrap_or_default()).push_back(entry);
        }
        if arrivals.capacity() <= 256 {
            self.spare_arrivals = arrivals;
        }
    }

    pub(super) fn spare(&mut self, entry: Entry) {
        self.spared.push_back(entry);
    }

    /// The entry goes straight to `keep`, because each move on the way would stall on the last.
    #[inline(always)]
    pub(super) fn pop_next<R>(&mut self, keep: impl FnOnce(Entry) -> R) -> Option<R> {
        match self.levels.last_entry() {
            Some(highest) => pop_level(highest, &mut self.buffers, keep),
            None if self.spared.is_empty() => pop(&mut self.plain, keep),
            None => pop(&mut self.spared, keep),
        }
    }

    pub(super) fn pop_plain(&mut self) -> Option<Entry> {
        pop(&mut self.plain, identity)
    }

    /// The oldest entry of the lowest level, unless that is above `limit`.
    pub(super) fn pop_lowest(&mut self, limit: u32) -> Option<Entry> {
        pop_level(
            self.levels.first_entry().filter(|lowest| *lowest.key() <= limit)?,
            &mut self.buffers,
            identity,
        )
    }

    pub(super) fn take_dead(&mut self) -> Vec<Entry> {
        let mut dead = Vec::new();
        for queue in self.levels.values_mut().chain([&mut self.spared, &mut self.plain]) {
            for entry in std::mem::take(queue) {
                if entry.is_live() { queue.push_back(entry) } else { dead.push(entry) }
            }
        }
        self.levels.retain(|_, level| !level.is_empty());
        dead
    }
}

#[inline(always)]
fn pop_level<R>(
    mut level: OccupiedEntry<'_, u32, VecDeque<Entry>>,
    buffers: &mut Vec<VecDeque<Entry>>,
    keep: impl FnOnce(Entry) -> R,
) -> Option<R> {
    let entry = pop(level.get_mut(), keep);
    if level.get().is_empty() {
        let buffer = level.remove();
        buffers.extend((buffers.len() < 8).then_some(buffer));
    }
    entry
}

/// Gives memory back as the queue empties.
#[inline(always)]
fn pop<R>(queue: &mut VecDeque<Entry>, keep: impl FnOnce(Entry) -> R) -> Option<R> {
    let entry = queue.pop_front().map(keep);
    if queue.capacity() > 64 && queue.len() <= queue.capacity() / 4 {
        queue.shrink_to(queue.len() * 2);
    }
    entry
}
