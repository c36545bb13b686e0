//! Finds a wait that cannot succeed, because it needs a later task of a lane that this very thread
//! is holding up.

use crate::raw::cell::{CellRef, Needs};

pub(crate) fn is_behind_this_thread(cell: &CellRef) -> bool {
    !cell.is_placed() && cell.turn().is_some_and(|turn| turn.is_behind_this_thread())
}

/// A cell whose inputs are being looked at.
struct Frame {
    needs: Needs,
    inputs: Vec<CellRef>,
    has_stuck_input: bool,
    has_free_input: bool,
}

impl Frame {
    fn of(cell: &CellRef) -> Self {
        Self {
            needs: cell.needs(),
            inputs: cell.inputs(),
            has_stuck_input: is_behind_this_thread(cell),
            has_free_input: false,
        }
    }

    fn is_stuck(&self) -> bool {
        match self.needs {
            Needs::All => self.has_stuck_input,
            Needs::Any => self.has_stuck_input && !self.has_free_input,
            Needs::Nothing => false,
        }
    }
}

/// Whether `root` has no way to succeed before this thread has left its lanes.
pub(crate) fn is_stuck(root: &CellRef) -> bool {
    // A list, because a chain may be deeper than the stack.
    let mut path = vec![Frame::of(root)];
    loop {
        match path.last_mut().and_then(|frame| frame.inputs.pop()) {
            Some(input) if input.has_failed() => {}
            Some(input) => path.push(Frame::of(&input)),
            None => {
                let is_stuck = path.pop().is_some_and(|frame| frame.is_stuck());
                let Some(dependent) = path.last_mut() else { return is_stuck };
                dependent.has_stuck_input |= is_stuck;
                dependent.has_free_input |= !is_stuck;
            }
        }
    }
}
