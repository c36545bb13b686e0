//! The tasks of a pool's ordered lanes. The first of a lane has a place like any task; the others
//! are parked here, where they use the queue's capacity but claim no worker.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::directory::PoolId;
use crate::raw::cell::CellRef;
use crate::sync::per_thread;

per_thread! {
    /// The lanes whose tasks are on this thread's stack.
    static INSIDE: RefCell<Vec<(PoolId, u64)>> = RefCell::new(Vec::new());
}

/// A task's position in its lane. `Relaxed`: the number is used only under the pool's lock.
#[derive(Clone)]
pub(crate) struct Turn {
    pub(crate) pool: PoolId,
    key: u64,
    /// Zero until the task is accepted.
    number: Arc<AtomicU64>,
}

impl Turn {
    pub(crate) fn new(pool: PoolId, key: u64) -> Self {
        Self { pool, key, number: Arc::default() }
    }

    /// Whether this thread is inside a task of this lane, for which this turn has to wait.
    pub(crate) fn is_behind_this_thread(&self) -> bool {
        INSIDE.try_with(|inside| inside.borrow().contains(&(self.pool, self.key))).unwrap_or(false)
    }

    pub(crate) fn take<R>(&self, task: impl FnOnce() -> R) -> R {
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                INSIDE.with(|inside| inside.borrow_mut().pop());
            }
        }
        let _leave = INSIDE
            .try_with(|inside| inside.borrow_mut().push((self.pool, self.key)))
            .map(|()| Leave);
        task()
    }

    fn position(&self) -> (u64, u64) {
        (self.key, self.number.load(Relaxed))
    }
}

struct Parked {
    key: u64,
    /// How many tasks the pool had given a place by then.
    placed_before: u64,
}

/// A key with no task has no entry.
#[derive(Default)]
pub(crate) struct Lanes {
    /// By key and number.
    tasks: BTreeMap<(u64, u64), CellRef>,
    /// By number, which is the order of arrival.
    parked: BTreeMap<u64, Parked>,
    last_number: u64,
}

impl Lanes {
    pub(crate) fn is_empty(&self) -> bool {
        self.tasks.is_empty()
    }

    pub(crate) fn parked(&self) -> usize {
        self.parked.len()
    }

    fn first(&self, key: u64) -> Option<(&(u64, u64), &CellRef)> {
        self.tasks.range((key, 0)..=(key, u64::MAX)).next()
    }

    pub(crate) fn is_busy(&self, turn: &Turn) -> bool {
        self.first(turn.key).is_some()
    }

    /// Puts a task at the end of its lane, parked unless it is the first.
    pub(crate) fn join(&mut self, turn: &Turn, cell: CellRef, placed_before: u64) {
        self.last_number += 1;
        if self.is_busy(turn) {
            self.parked.insert(self.last_number, Parked { key: turn.key, placed_before });
        }
        turn.number.store(self.last_number, Relaxed);
        self.tasks.insert(turn.position(), cell);
    }

    /// Takes a task out, if it is in. Returns the task whose turn has come, which needs a place.
    pub(crate) fn leave(&mut self, turn: &Turn) -> Option<CellRef> {
        let (key, number) = turn.position();
        self.tasks.remove(&(key, number))?;
        if self.parked.remove(&number).is_some() {
            return None;
        }
        let (next, cell) = self.first(key).map(|((_, next), cell)| (*next, cell.clone()))?;
        self.parked.remove(&next);
        Some(cell)
    }

    /// The tasks ahead of `turn`, the nearest first.
    pub(crate) fn ahead_of(&self, turn: &Turn) -> impl Iterator<Item = &CellRef> {
        self.tasks.range((turn.key, 0)..turn.position()).rev().map(|(_, cell)| cell)
    }

    /// Takes out the task that has been parked longest, if it came before the task that got the
    /// place with this ordinal.
    pub(crate) fn take_oldest_parked(&mut self, before_place: u64) -> Option<CellRef> {
        let oldest = self
            .parked
            .first_entry()
            .filter(|oldest| oldest.get().placed_before <= before_place)?;
        let (number, Parked { key, .. }) = oldest.remove_entry();
        self.tasks.remove(&(key, number))
    }
}
