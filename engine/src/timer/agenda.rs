//! The pending timers, by time. Adding and cancelling take constant time on average.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

/// Below this size, tidying up is not worth it.
const SMALL: usize = 1024;

/// Finds an entry again.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Key {
    /// First, so that entries with the same time keep their order.
    serial: u64,
    slot: usize,
}

pub(super) struct Agenda<T> {
    slots: Vec<Option<(u64, T)>>,
    /// Empty slots. It may also list some that have been cut off the end, but never as its last.
    free: Vec<usize>,
    /// A cancelled entry's key stays here until it comes to the top, or the next tidying.
    by_time: BinaryHeap<Reverse<(u64, Key)>>,
    last_serial: u64,
    entries: usize,
}

impl<T> Default for Agenda<T> {
    fn default() -> Self {
        Self {
            slots: Vec::new(),
            free: Vec::new(),
            by_time: BinaryHeap::new(),
            last_serial: 0,
            entries: 0,
        }
    }
}

fn holds<T>(slots: &[Option<(u64, T)>], key: Key) -> bool {
    matches!(slots.get(key.slot), Some(Some((serial, _))) if *serial == key.serial)
}

impl<T> Agenda<T> {
    /// The key that the next entry will have.
    pub(super) fn next_key(&self) -> Key {
        Key {
            serial: self.last_serial + 1,
            slot: self.free.last().copied().unwrap_or(self.slots.len()),
        }
    }

    #[inline(always)]
    pub(super) fn add(&mut self, time: u64, entry: T) {
        let key = self.next_key();
        (self.last_serial, self.entries) = (key.serial, self.entries + 1);
        if self.free.pop().is_none() {
            self.slots.push(None);
        }
        self.slots[key.slot] = Some((key.serial, entry));
        self.skip_cut_slots();
        self.by_time.push(Reverse((time, key)));
    }

    #[inline(always)]
    pub(super) fn remove(&mut self, key: Key) -> Option<T> {
        let (_, entry) =
            self.slots.get_mut(key.slot)?.take_if(|(serial, _)| *serial == key.serial)?;
        self.entries -= 1;
        if self.entries == 0 && self.slots.len() > SMALL {
            *self = Self { last_serial: self.last_serial, ..Self::default() };
            return Some(entry);
        }
        self.free.push(key.slot);
        while self.slots.pop_if(|slot| slot.is_none()).is_some() {}
        self.skip_cut_slots();
        if self.by_time.len() + self.free.len() > 4 * self.slots.len() + SMALL
            || self.slots.capacity() > 4 * self.slots.len() + SMALL
        {
            self.tidy();
        }
        Some(entry)
    }

    fn skip_cut_slots(&mut self) {
        while self.free.pop_if(|slot| *slot >= self.slots.len()).is_some() {}
    }

    /// Drops the keys of cancelled entries, and gives memory back.
    #[cold]
    fn tidy(&mut self) {
        self.slots.shrink_to(self.slots.len() * 2);
        self.by_time.retain(|Reverse((_, key))| holds(&self.slots, *key));
        self.by_time.shrink_to(self.by_time.len() * 2);
        // The lowest slots are used first, so that the highest come free.
        self.free =
            (0..self.slots.len()).rev().filter(|slot| self.slots[*slot].is_none()).collect();
    }

    /// The time of the earliest entry.
    pub(super) fn first_time(&mut self) -> Option<u64> {
        loop {
            let Reverse((time, key)) = *self.by_time.peek()?;
            if holds(&self.slots, key) {
                return Some(time);
            }
            self.by_time.pop();
        }
    }

    pub(super) fn pop_due(&mut self, now: u64) -> Option<T> {
        self.first_time().filter(|time| *time <= now)?;
        let Reverse((_, key)) = self.by_time.pop()?;
        self.remove(key)
    }

    /// Takes out the entries that are `chosen`, with their times, the earliest first.
    pub(super) fn extract(&mut self, chosen: impl Fn(&T) -> bool) -> Vec<(u64, T)> {
        let is_chosen = |key: Key| {
            holds(&self.slots, key)
                && self.slots[key.slot].as_ref().is_some_and(|(_, entry)| chosen(entry))
        };
        let mut keys: Vec<_> =
            self.by_time.iter().map(|key| key.0).filter(|(_, key)| is_chosen(*key)).collect();
        keys.sort_unstable();
        keys.into_iter().filter_map(|(time, key)| Some((time, self.remove(key)?))).collect()
    }
}
