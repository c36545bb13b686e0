//! The tasks of a pool's ordered lanes. The first of a lane has a place like any task; the others
//! are parked here, where they use the queue's capacity but claim no worker.

use std::cell::RefCell;
use std::collections::{BTreeMap, HashMap, VecDeque};
use std::hash::{BuildHasherDefault, Hasher};

use crate::directory::PoolId;
use crate::raw::cell::CellRef;
use crate::sync::per_thread;

per_thread! {
    /// The turns whose tasks are on this thread's stack.
    static INSIDE: RefCell<Vec<Turn>> = RefCell::new(Vec::new());
}

pub(crate) fn is_inside_a_lane() -> bool {
    INSIDE.try_with(|inside| !inside.borrow().is_empty()).unwrap_or(false)
}

/// Whether this thread is inside a task of one of the pool's lanes.
pub(crate) fn is_inside_a_lane_of(pool: PoolId) -> bool {
    INSIDE.try_with(|inside| inside.borrow().iter().any(|turn| turn.pool == pool)).unwrap_or(false)
}

/// A task's position in its lane.
#[derive(Clone, Copy)]
pub(crate) struct Turn {
    pub(crate) pool: PoolId,
    key: u64,
    /// Zero until the task is accepted.
    number: u64,
}

impl Turn {
    pub(crate) fn new(pool: PoolId, key: u64) -> Self {
        Self { pool, key, number: 0 }
    }

    /// Asks about each turn of the same lane whose task is on this thread's stack.
    pub(crate) fn any_on_this_thread(&self, test: impl Fn(Self) -> bool) -> bool {
        let in_lane = |own: &Self| (own.pool, own.key) == (self.pool, self.key);
        let own = INSIDE
            .try_with(|inside| Vec::from_iter(inside.borrow().iter().copied().filter(in_lane)));
        own.into_iter().flatten().any(test)
    }

    #[inline(always)]
    pub(crate) fn take<R>(&self, task: impl FnOnce() -> R) -> R {
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                INSIDE.with(|inside| inside.borrow_mut().pop());
            }
        }
        let _leave = INSIDE.try_with(|inside| inside.borrow_mut().push(*self)).map(|()| Leave);
        task()
    }
}

/// Keys are hashes already.
#[derive(Default)]
struct Unhashed(u64);

impl Hasher for Unhashed {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = u64::from_ne_bytes(bytes.try_into().expect("a key is one number"));
    }
}

struct Member {
    number: u64,
    /// How many tasks the pool had given a place when it came.
    placed_before: u64,
    /// `None` once it has left from the middle. The first member is always there.
    cell: Option<CellRef>,
}

#[derive(Default)]
struct Lane {
    members: VecDeque<Member>,
    gaps: usize,
}

impl Lane {
    fn find(&self, number: u64) -> Result<usize, usize> {
        match self.members.front() {
            Some(first) if first.number == number => Ok(0),
            _ => self.members.binary_search_by_key(&number, |member| member.number),
        }
    }

    /// Returns the task, and whether it was the first.
    fn remove(&mut self, number: u64) -> Option<(CellRef, bool)> {
        let index = self.find(number).ok()?;
        let cell = self.members[index].cell.take()?;
        self.gaps += 1;
        while self.members.pop_front_if(|member| member.cell.is_none()).is_some() {
            self.gaps -= 1;
        }
        let staying = self.members.len() - self.gaps;
        if self.members.capacity() > 4 * staying + 64 {
            self.members.retain(|member| member.cell.is_some());
            self.members.shrink_to(2 * staying);
            self.gaps = 0;
        }
        Some((cell, index == 0))
    }
}

/// A key with no task has no entry.
#[derive(Default)]
pub(crate) struct Lanes {
    by_key: HashMap<u64, Lane, BuildHasherDefault<Unhashed>>,
    parked: usize,
    /// The parked tasks' keys and `placed_before`, by number, which is their order of arrival. It is
    /// empty until a task has to be taken out by age, and again once none is parked.
    by_age: BTreeMap<u64, (u64, u64)>,
    last_number: u64,
}

impl Lanes {
    pub(crate) fn is_empty(&self) -> bool {
        self.by_key.is_empty()
    }

    pub(crate) fn parked(&self) -> usize {
        self.parked
    }

    pub(crate) fn is_busy(&self, turn: &Turn) -> bool {
        self.by_key.contains_key(&turn.key)
    }

    pub(crate) fn is_first(&self, turn: &Turn) -> bool {
        self.by_key.get(&turn.key).is_some_and(|lane| lane.find(turn.number) == Ok(0))
    }

    /// Puts a task at the end of its lane, parked unless it is the first. Returns its turn, which
    /// the task is told too.
    pub(crate) fn join(&mut self, turn: Turn, cell: CellRef, placed_before: u64) -> Turn {
        self.last_number += 1;
        let (number, members) =
            (self.last_number, &mut self.by_key.entry(turn.key).or_default().members);
        let turn = Turn { number, ..turn };
        cell.with_turn(|own| *own = turn);
        members.push_back(Member { number, placed_before, cell: Some(cell) });
        if members.len() > 1 {
            self.parked += 1;
            if !self.by_age.is_empty() {
                self.by_age.insert(number, (turn.key, placed_before));
            }
        }
        turn
    }

    /// Takes a task out, if it is in. Returns the task whose turn has come, which needs a place.
    pub(crate) fn leave(&mut self, turn: &Turn) -> Option<CellRef> {
        let (lane, number) = (self.by_key.get_mut(&turn.key)?, turn.number);
        let (_, was_first) = lane.remove(number)?;
        let Some(first) = lane.members.front() else {
            self.by_key.remove(&turn.key);
            if self.by_key.capacity() > 8 * self.by_key.len() + 64 {
                self.by_key.shrink_to(2 * self.by_key.len());
            }
            return None;
        };
        self.parked -= 1;
        if !self.by_age.is_empty() {
            self.by_age.remove(if was_first { &first.number } else { &number });
        }
        was_first.then(|| first.cell.clone())?
    }

    /// The tasks ahead of `turn`, the nearest first.
    pub(crate) fn ahead_of(&self, turn: &Turn) -> impl Iterator<Item = &CellRef> {
        let number = turn.number;
        let ahead = self
            .by_key
            .get(&turn.key)
            .map(|lane| lane.members.range(..lane.find(number).unwrap_or(0)));
        ahead.into_iter().flatten().rev().filter_map(|member| member.cell.as_ref())
    }

    /// Takes out the task that has been parked longest, if it came before the task that got the
    /// place with this ordinal.
    pub(crate) fn take_oldest_parked(&mut self, before_place: u64) -> Option<CellRef> {
        if self.by_age.len() < self.parked {
            for (key, lane) in &self.by_key {
                let parked = lane.members.iter().skip(1).filter(|member| member.cell.is_some());
                self.by_age
                    .extend(parked.map(|member| (member.number, (*key, member.placed_before))));
            }
        }
        let oldest = self.by_age.first_entry().filter(|oldest| oldest.get().1 <= before_place)?;
        let (number, (key, _)) = oldest.remove_entry();
        self.parked -= 1;
        Some(self.by_key.get_mut(&key)?.remove(number)?.0)
    }
}
