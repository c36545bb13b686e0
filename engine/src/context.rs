//! Which worker, if any, the current thread is.

use std::cell::RefCell;
use std::mem::ManuallyDrop;
use std::ptr;
use std::rc::Rc;
use std::sync::Arc;

use crate::directory::PoolId;
use crate::queue::Inlet;
use crate::raw::entry::Entry;
use crate::raw::tail::Fare;
use crate::shared::{POOLS, Shared};
use crate::sync::per_thread;
use crate::unwind::contain;
use crate::worker::Worker;

per_thread! {
    /// It has no destructor, so it can be read from other destructors and from exit hooks.
    static WORKER: ManuallyDrop<RefCell<Option<Rc<Worker>>>> = ManuallyDrop::new(RefCell::new(None));
}

#[inline(always)]
pub(crate) fn current_worker() -> Option<Rc<Worker>> {
    WORKER.with(|worker| worker.borrow().clone())
}

/// Makes this thread an ordinary one again.
pub(crate) fn leave_worker() -> Option<Rc<Worker>> {
    WORKER.with(|worker| worker.take())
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
    let worker = Rc::new(worker);
    WORKER.with(|slot| slot.replace(Some(Rc::clone(&worker))));
    worker.work(first_task);
}

struct Farewell;

impl Drop for Farewell {
    fn drop(&mut self) {
        // `exit` runs this too, from inside `work`, which has the worker on loan. The exit hook
        // deals with that.
        let worker =
            WORKER.with(|slot| slot.borrow_mut().take_if(|worker| Rc::strong_count(worker) == 1));
        match worker {
            Some(worker) if worker.pool.is_in_forked_child() => std::mem::forget(worker),
            Some(worker) => {
                worker.sign_off();
                // This may be the pool's last reference, and so drop its hooks.
                contain("a hook's destructor", || drop(worker));
            }
            None => {}
        }
    }
}

/// Visits the pool with this id, if it still exists.
#[inline]
pub(crate) fn with_pool<R>(id: PoolId, visit: impl FnOnce(Option<&Arc<Shared>>) -> R) -> R {
    match current_worker().filter(|worker| worker.pool.id == id) {
        Some(worker) => visit(Some(&worker.pool)),
        None => visit(POOLS.find(id).as_ref()),
    }
}

impl Shared {
    #[inline(always)]
    fn own_worker(&self) -> Option<Rc<Worker>> {
        current_worker().filter(|worker| ptr::eq(&*worker.pool, self))
    }

    pub(crate) fn owns_current_thread(&self) -> bool {
        self.own_worker().is_some()
    }

    /// Where this thread finds its permits.
    #[inline]
    pub(crate) fn inlet(&self) -> Inlet {
        self.own_worker().map_or(Inlet::SHARED, |worker| worker.inlet())
    }

    /// Queues a task: in the current thread's deque if it has one with room, else in its injector.
    /// The task comes back if there is no permit for its fare.
    #[inline(always)]
    pub(crate) fn push<W>(
        &self,
        fare: Fare,
        task: W,
        into_entry: impl FnOnce(W) -> Entry,
    ) -> Option<W> {
        let mut inlet = Inlet::SHARED;
        if let Some(own) = self.queues.spill_inlet() {
            inlet = own;
        } else if let Some(worker) = self.own_worker() {
            inlet = worker.inlet();
            if let Some(mut local) = worker.deque_with_room(inlet) {
                if matches!(fare, Fare::OnePermit) && !self.queues.inlets[inlet].take_permit() {
                    return Some(task);
                }
                local.push(&self.queues, || into_entry(task));
                return None;
            }
        }
        self.queues.inject(inlet, fare, task, into_entry)
    }
}
