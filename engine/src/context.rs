//! Which worker, if any, the current thread is.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ptr;

use crate::shared::Shared;
use crate::sync::per_thread;
use crate::task::Entry;
use crate::worker::Worker;

per_thread! {
    /// It has no destructor, so it can be read from other destructors and from exit hooks.
    static WORKER: ManuallyDrop<RefCell<Option<Box<Worker>>>> = ManuallyDrop::new(RefCell::new(None));
}

#[inline]
pub(crate) fn with_worker<R>(visit: impl FnOnce(Option<&Worker>) -> R) -> R {
    WORKER.with(|worker| visit(worker.borrow().as_deref()))
}

/// Makes this thread `worker` until its thread-locals have been destroyed.
pub(crate) fn become_worker(worker: Worker, first_task: Option<Entry>) {
    #[cfg(loom)]
    let _farewell = Farewell;
    #[cfg(not(loom))]
    {
        // Destructors run in reverse order, so this one follows those that tasks register.
        std::thread_local!(static FAREWELL: Farewell = const { Farewell });
        FAREWELL.with(|_| {});
    }
    WORKER.with(|slot| slot.replace(Some(Box::new(worker))));
    with_worker(|worker| worker.expect("it was just set").work(first_task));
}

struct Farewell;

impl Drop for Farewell {
    fn drop(&mut self) {
        // `exit` runs this too, from inside `work`, which has the worker on loan. The exit hook
        // deals with that.
        let worker = WORKER.with(|slot| slot.try_borrow_mut().ok()?.take());
        match worker {
            Some(worker) if worker.pool.is_in_forked_child() => std::mem::forget(worker),
            Some(worker) => worker.sign_off(),
            None => {}
        }
    }
}

impl Shared {
    pub(crate) fn owns_current_thread(&self) -> bool {
        with_worker(|worker| worker.is_some_and(|worker| ptr::eq(&*worker.pool, self)))
    }

    /// Queues an accepted task: in the current thread's deque if it has one, else in the injector.
    #[inline(always)]
    pub(crate) fn enqueue(&self, entry: Entry) {
        if with_worker(|worker| worker.is_some()) {
            self.enqueue_from_worker(entry);
        } else {
            self.queues.inject(entry);
        }
    }

    #[inline]
    fn enqueue_from_worker(&self, entry: Entry) {
        with_worker(|worker| match worker.filter(|worker| ptr::eq(&*worker.pool, self)) {
            Some(worker) => worker.push(entry),
            None => self.queues.inject(entry),
        });
    }
}
