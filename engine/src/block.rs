//! Blocks a thread until a task is done.

use std::cell::Cell;

use crate::raw::cell::CellRef;
use crate::spin::Spinner;
use crate::sync::{Deadline, now, per_thread};
use crate::wait::{Registration, Signal};

per_thread! {
    static SPINNER: Cell<Spinner> = Cell::new(Spinner::new());
}

/// False if the deadline came first.
pub(crate) fn until_done(cell: &CellRef, deadline: Deadline) -> bool {
    if cell.is_done() || deadline.has_passed() {
        return cell.is_done();
    }
    let since = now();
    let mut spinner = SPINNER.with(Cell::get);
    if spinner.spin(since, 2, true, || cell.is_done()) {
        SPINNER.with(|remembered| remembered.set(spinner));
        return true;
    }
    while !cell.is_done() && !deadline.has_passed() {
        let (signal, waker) = Signal::with_waker();
        let _watching = Registration::new(cell.watchers(), cell.watch(waker));
        if !cell.is_done() {
            signal.wait(deadline);
        }
    }
    spinner.slept(since);
    SPINNER.with(|remembered| remembered.set(spinner));
    cell.is_done()
}
