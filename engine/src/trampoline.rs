//! Flattens steps that set each other off through users' destructors.

use std::cell::RefCell;
use std::mem::ManuallyDrop;

use crate::sync::per_thread;

type Steps = Vec<Box<dyn FnOnce()>>;

per_thread! {
    /// Set while a step runs on this thread. It is `None` otherwise, so it needs no destructor.
    static LATER: ManuallyDrop<RefCell<Option<Steps>>> = ManuallyDrop::new(RefCell::new(None));
}

/// Runs `step`, which must not panic. Inside another step, it runs when that one has returned.
pub(crate) fn without_recursion(step: impl FnOnce() + 'static) {
    if LATER.with(|later| later.borrow().is_some()) {
        return LATER.with(|later| later.borrow_mut().get_or_insert_default().push(Box::new(step)));
    }
    LATER.with(|later| later.replace(Some(Steps::new())));
    step();
    while let Some(step) = LATER.with(|later| later.borrow_mut().as_mut()?.pop()) {
        step();
    }
    LATER.with(|later| later.take());
}
