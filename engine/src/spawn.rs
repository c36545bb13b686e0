//! Adds a thread to a pool.
//!
//! The spawn runs outside the lock. The new thread then waits in its seat until the spawner has
//! entered it in the crew, so a thread adds room only once it is known to exist.

use std::io;
use std::sync::Arc;

use crate::admission::Route;
use crate::context::become_worker;
use crate::control::{Intake, Locked};
use crate::crew::Activity;
use crate::ledger::assign_shard;
use crate::raw::entry::Entry;
use crate::settings::Growth;
use crate::shared::Shared;
use crate::sync::{Condvar, Deadline, Mutex};
use crate::worker::Worker;

/// Carries one message between two threads.
struct Seat<T> {
    message: Mutex<Option<T>>,
    sent: Condvar,
}

impl<T> Seat<T> {
    fn new() -> Arc<Self> {
        Arc::new(Self { message: Mutex::new(None), sent: Condvar::default() })
    }

    fn send(&self, message: T) {
        *self.message.lock() = Some(message);
        self.sent.notify_all();
    }

    fn receive(&self) -> T {
        let mut slot = self.message.lock();
        loop {
            match slot.take() {
                Some(message) => return message,
                None => slot = self.sent.wait(slot, Deadline::NEVER),
            }
        }
    }
}

enum Orders {
    Work { first_task: Option<Entry> },
    Leave,
}

/// Reports whether a custom spawner's thread ran the body that it was given, or dropped it.
struct Arrival {
    report_to: Option<Arc<Seat<bool>>>,
    arrived: bool,
}

impl Arrival {
    fn confirm(mut self) {
        self.arrived = true;
    }
}

impl Drop for Arrival {
    fn drop(&mut self) {
        if let Some(seat) = &self.report_to {
            seat.send(self.arrived);
        }
    }
}

impl Shared {
    /// Starts a worker. On success it has taken `first_task`, which is then accepted.
    pub(crate) fn start_worker(
        self: &Arc<Self>,
        mut locked: Locked<'_>,
        first_task: &mut Option<Entry>,
        route: Route<'_>,
    ) -> io::Result<()> {
        let number = locked.crew.begin_spawn(first_task.is_some());
        let settings = locked.settings.clone();
        drop(locked);

        let activity = Arc::<Activity>::default();
        activity.set_busy(first_task.is_some());
        let orders = Seat::new();
        let arrival = self.threads.spawner.is_some().then(Seat::new);
        let body = {
            let (pool, activity, orders) =
                (Arc::clone(self), Arc::clone(&activity), Arc::clone(&orders));
            let arrival = Arrival { report_to: arrival.clone(), arrived: false };
            move || {
                arrival.confirm();
                if let Orders::Work { first_task } = orders.receive() {
                    assign_shard();
                    become_worker(Worker::new(pool, number, activity), first_task);
                }
            }
        };
        let spawned = self.threads.spawn(&settings, number, Box::new(body)).and_then(|thread| {
            if arrival.is_none_or(|arrival| arrival.receive()) {
                Ok(thread)
            } else {
                Err(io::Error::other("the spawner's thread did not run the worker"))
            }
        });

        let mut locked = self.lock();
        locked.crew.end_spawn(first_task.is_some());
        let (decision, result) = match spawned {
            Ok(thread) => {
                locked.crew.spawned(number, activity, thread);
                let first_task = first_task.take().filter(|entry| locked.accept(entry, route));
                (Orders::Work { first_task }, Ok(()))
            }
            Err(error) => (Orders::Leave, Err(error)),
        };
        locked.commit();
        orders.send(decision);
        result
    }

    /// Starts workers with no first task while `wanted`, or until a spawn fails. Returns how many.
    fn start_workers(self: &Arc<Self>, wanted: impl Fn(&mut Locked<'_>, usize) -> bool) -> usize {
        let mut started = 0;
        while !self.is_in_forked_child() {
            let mut locked = self.lock();
            if !wanted(&mut locked, started)
                || self.start_worker(locked, &mut None, Route::PLAIN).is_err()
            {
                break;
            }
            started += 1;
        }
        started
    }

    pub(crate) fn prestart_core_threads(self: &Arc<Self>) -> usize {
        // The second limit ends the loop when threads expire as fast as they start.
        self.start_workers(|locked, started| {
            locked.intake == Intake::Everyone
                && locked.crew.planned().max(started) < locked.settings.core_threads
        })
    }

    /// Starts the threads that the waiting tasks would have got under the present settings.
    pub(crate) fn staff_backlog(self: &Arc<Self>) {
        self.start_workers(|locked, _| {
            let limit = match locked.settings.growth {
                Growth::QueueFirst => locked.settings.core_threads.max(1),
                Growth::ThreadsFirst => locked.settings.max_threads,
            };
            locked.crew.planned() < limit && is_short_of_workers(locked)
        });
    }

    /// Starts a thread in place of one that was lost, if a task is waiting for it.
    pub(crate) fn replace_worker(self: &Arc<Self>) {
        self.start_workers(|locked, started| {
            started == 0
                && locked.crew.planned() < locked.settings.max_threads
                && is_short_of_workers(locked)
        });
    }
}

fn is_short_of_workers(locked: &mut Locked<'_>) -> bool {
    locked.crew.planned_for_backlog() < locked.recall().in_flight
}
