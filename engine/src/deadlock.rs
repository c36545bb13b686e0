//! Finds a wait that cannot end, because it needs a later task of a lane that this very thread is
//! holding up.

use crate::context::with_pool;
use crate::lanes::Turn;
use crate::raw::cell::{CellRef, Needs};

pub(crate) fn is_behind_this_thread(cell: &CellRef) -> bool {
    // A task that was handed back and is run by hand has left its lane.
    let holds_its_lane = |own: Turn| {
        with_pool(own.pool, |pool| {
            pool.is_some_and(|pool| !pool.is_in_forked_child() && pool.lock().lanes.is_first(&own))
        })
    };
    !cell.is_placed() && cell.turn().is_some_and(|turn| turn.any_on_this_thread(holds_its_lane))
}

/// Knows when a waiter's roots are worth another look, so that a long wait stays linear.
#[derive(Default)]
pub(crate) struct Suspicion {
    has_new_cause: bool,
    /// For each group with a stuck member, the other members that may still end it.
    hopes: Vec<Vec<CellRef>>,
}

impl Suspicion {
    /// The waiter has met a task that [`is_behind_this_thread`].
    pub(crate) fn raise(&mut self) {
        self.has_new_cause = true;
    }

    /// If so, the caller asks [`is_stuck`](Self::is_stuck) about each root.
    pub(crate) fn take_turn_to_look(&mut self) -> bool {
        let is_lost = |members: &mut Vec<CellRef>| {
            while members.pop_if(|member| member.is_done()).is_some() {}
            members.is_empty()
        };
        let is_due = std::mem::take(&mut self.has_new_cause) || self.hopes.iter_mut().any(is_lost);
        if is_due {
            self.hopes.clear();
        }
        is_due
    }

    /// Whether `root` has no way to end before this thread has left its lanes.
    pub(crate) fn is_stuck(&mut self, root: &CellRef) -> bool {
        // A list, because a chain may be deeper than the stack.
        let mut path = vec![Frame::of(root.clone())];
        loop {
            let frame = path.last_mut().expect("the root is the last to leave");
            match frame.inputs.pop() {
                Some(input) if input.is_done() => frame.hear_of(&input),
                Some(input) => path.push(Frame::of(input)),
                None => {
                    let is_stuck = frame.conclude(&mut self.hopes);
                    let input = path.pop().map(|frame| frame.cell);
                    let Some(dependent) = path.last_mut() else { return is_stuck };
                    dependent.is_held |= is_stuck;
                    dependent.pending.extend(input.filter(|_| !is_stuck));
                }
            }
        }
    }
}

/// A cell whose inputs are being looked at.
struct Frame {
    cell: CellRef,
    needs: Needs,
    inputs: Vec<CellRef>,
    /// By this thread, or by an input that is stuck.
    is_held: bool,
    /// The inputs that are neither stuck nor done.
    pending: Vec<CellRef>,
}

impl Frame {
    fn of(cell: CellRef) -> Self {
        let (needs, inputs, is_held) = (cell.needs(), cell.inputs(), is_behind_this_thread(&cell));
        Self { cell, needs, inputs, is_held, pending: Vec::new() }
    }

    fn hear_of(&mut self, done: &CellRef) {
        if self.needs == (Needs::AllOrOne { failed: done.has_failed() }) {
            self.needs = Needs::Nothing;
        }
    }

    fn conclude(&mut self, hopes: &mut Vec<Vec<CellRef>>) -> bool {
        match self.needs {
            Needs::AllOrOne { .. } if self.is_held && !self.pending.is_empty() => {
                hopes.push(std::mem::take(&mut self.pending));
                false
            }
            needs => self.is_held && needs != Needs::Nothing,
        }
    }
}
