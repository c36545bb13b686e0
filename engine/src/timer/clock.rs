//! The one timer thread. It hands due cells to their pools, and runs no user code.

use std::io;
use std::sync::Arc;
use std::task::{Wake, Waker};
use std::time::{Duration, Instant};

use super::agenda::{Agenda, Key};
use crate::cancel::abort;
use crate::directory::PoolId;
use crate::error::{Abort, RejectReason};
use crate::fork::{Generation, PerProcess};
use crate::owed::alarm_pool;
use crate::raw::cell::CellRef;
use crate::shared::Shared;
use crate::sync::{Condvar, Deadline, Mutex, MutexGuard, now};

/// Nanoseconds on the monotonic clock, so the wall clock has no effect. The largest never comes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Time(u64);

impl Time {
    #[inline]
    pub(super) fn now() -> Self {
        let start = clock().start;
        Self(0).plus(now() - start)
    }

    #[inline]
    pub(super) fn plus(self, delay: Duration) -> Self {
        Self(self.0.saturating_add(delay.as_nanos().try_into().unwrap_or(u64::MAX)))
    }
}

/// What to do with a cell when its time has come. It must not run users' code.
pub(super) type Ring = fn(CellRef);

struct Alarm {
    cell: CellRef,
    ring: Ring,
    /// The pool whose shutdown ends it.
    owner: PoolId,
}

#[derive(Default)]
struct State {
    agenda: Agenda<Alarm>,
    has_thread: bool,
    /// Until when the thread sleeps; zero while it is awake.
    asleep_until: u64,
}

struct Clock {
    start: Instant,
    state: Mutex<State>,
    changed: Condvar,
    /// Held from taking an alarm until it has rung, so that a shutdown misses none.
    ringing: Mutex<()>,
}

#[inline]
fn clock() -> &'static Clock {
    static CLOCK: PerProcess<Clock> = PerProcess::new();
    CLOCK.get_or_init(|| {
        // The thread will need it, and building a pool is what makes forks known.
        alarm_pool();
        Clock {
            start: now(),
            state: Mutex::default(),
            changed: Condvar::default(),
            ringing: Mutex::default(),
        }
    })
}

/// Takes its alarm out when it is dropped. The cell's work holds it.
pub(super) struct Armed(Key, Generation);

impl Drop for Armed {
    #[inline]
    fn drop(&mut self) {
        // In a forked child, the lock may be held for ever.
        if self.1.is_current() {
            let _dropped_after_the_lock = clock().state.lock_in_runs().agenda.remove(self.0);
        }
    }
}

/// The right to set one alarm. It holds the lock, so no user code may run meanwhile.
pub(super) struct Setting {
    clock: &'static Clock,
    state: MutexGuard<'static, State>,
    owner: PoolId,
}

pub(super) type Refusal = (RejectReason, Option<io::Error>);

impl Setting {
    /// For an alarm that ends with `owner`'s shutdown, if it has one.
    #[inline]
    pub(super) fn begin(owner: Option<&Shared>) -> Result<Self, Refusal> {
        let clock = clock();
        let shut_down = (RejectReason::ShutDown, None);
        if owner.is_some_and(Shared::is_in_forked_child) {
            return Err(shut_down);
        }
        let mut state = clock.state.lock_in_runs();
        if let Some(pool) = owner {
            pool.closing.watch_once(|| Waker::from(Arc::new(Closing(pool.id))));
            // Under the lock: a shutdown that comes later will find this alarm.
            if pool.closing.is_raised() {
                return Err(shut_down);
            }
        }
        if !state.has_thread {
            let thread =
                std::thread::Builder::new().name("pool-timer".into()).spawn(|| clock.run());
            thread.map_err(|error| (RejectReason::SpawnFailed, Some(error)))?;
            state.has_thread = true;
        }
        Ok(Self { clock, state, owner: owner.map_or(PoolId::NONE, |pool| pool.id) })
    }

    /// `make` builds the cell, whose work must keep the guard.
    #[inline(always)]
    pub(super) fn set<R>(
        self,
        time: Time,
        ring: Ring,
        make: impl FnOnce(Armed) -> (CellRef, R),
    ) -> R {
        let Self { clock, mut state, owner } = self;
        let (cell, made) = make(Armed(state.agenda.next_key(), Generation::current()));
        state.agenda.add(time.0, Alarm { cell, ring, owner });
        if time.0 < state.asleep_until {
            state.asleep_until = 0;
            drop(state);
            clock.changed.notify_all();
        }
        made
    }
}

impl Clock {
    fn run(&self) {
        loop {
            let ringing = self.ringing.lock();
            let mut state = self.state.lock_in_runs();
            state.asleep_until = 0;
            if let Some(Alarm { cell, ring, .. }) = state.agenda.pop_due(Time::now().0) {
                drop(state);
                ring(cell);
                continue;
            }
            drop(ringing);
            let first = state.agenda.first_time();
            state.asleep_until = first.unwrap_or(u64::MAX);
            let deadline = first.map_or(Deadline::NEVER, |time| {
                Deadline::since(self.start, Duration::from_nanos(time))
            });
            drop(self.changed.wait(state, deadline));
        }
    }
}

/// Ends a pool's timers, just before the pool stops accepting tasks.
struct Closing(PoolId);

impl Wake for Closing {
    fn wake(self: Arc<Self>) {
        let (clock, now) = (clock(), Time::now().0);
        let ringing = clock.ringing.lock();
        let alarms = clock.state.lock().agenda.extract(|alarm| alarm.owner == self.0);
        drop(ringing);
        for (time, Alarm { cell, ring, .. }) in alarms {
            if time <= now {
                ring(cell);
            } else {
                abort(&cell, Abort::Rejected(RejectReason::ShutDown));
            }
        }
    }
}
