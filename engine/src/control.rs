//! What lies behind a pool's lock, where every exact decision is made.

use std::ops::{Deref, DerefMut};
use std::time::Duration;

use crate::attention::Flags;
use crate::crew::Crew;
use crate::lanes::Lanes;
use crate::ledger::{Granted, Reading};
use crate::queue::Queues;
use crate::settings::Settings;
use crate::shared::Shared;
use crate::status::{PoolState, PoolStatus};
use crate::sync::{Deadline, MutexGuard};
use crate::wait::{WaitList, wake};

/// From whom a pool accepts tasks.
#[derive(Clone, Copy, PartialEq, PartialOrd)]
pub(crate) enum Intake {
    Everyone,
    /// It is being drained together with other pools.
    Workers,
    Nobody,
}

pub(crate) struct Control {
    pub(crate) settings: Settings,
    pub(crate) intake: Intake,
    pub(crate) granted: Granted,
    pub(crate) crew: Crew,
    pub(crate) lanes: Lanes,
    pub(crate) room_waiters: WaitList,
    pub(crate) idle_waiters: usize,
    pub(crate) panicked: u64,
    pub(crate) rejected: u64,
    /// A drop gave up waiting, so the exit does not wait again.
    pub(crate) abandoned: bool,
    /// What the sleepers were last told.
    keep_alive: Option<Duration>,
    removed_at_sweep: u64,
    released_at_last_reading: u64,
    /// Whether any permit may be out.
    has_granted: bool,
}

impl Control {
    pub(crate) fn new(settings: Settings) -> Self {
        Self {
            settings,
            intake: Intake::Everyone,
            granted: Granted::default(),
            crew: Crew::default(),
            lanes: Lanes::default(),
            room_waiters: WaitList::default(),
            idle_waiters: 0,
            panicked: 0,
            rejected: 0,
            abandoned: false,
            keep_alive: None,
            removed_at_sweep: 0,
            released_at_last_reading: 0,
            has_granted: false,
        }
    }

    /// How many tasks may be in flight.
    pub(crate) fn places(&self) -> usize {
        let capacity = self.settings.queue_capacity.unwrap_or(usize::MAX);
        self.crew.size().saturating_add(capacity.saturating_sub(self.lanes.parked()))
    }

    pub(crate) fn may_grow(&self) -> bool {
        self.crew.size() < self.settings.max_threads
    }

    /// Whether the pool would let an idle worker go after the keep-alive.
    pub(crate) fn can_shrink(&self) -> bool {
        self.settings.allow_core_timeout || self.crew.size() > self.settings.core_threads
    }
}

/// A pool with its lock held. No user code may run while this lives, destructors included.
pub(crate) struct Locked<'a> {
    pool: &'a Shared,
    control: MutexGuard<'a, Control>,
}

impl<'a> Locked<'a> {
    pub(crate) fn new(pool: &'a Shared, control: MutexGuard<'a, Control>) -> Self {
        Self { pool, control }
    }

    /// An exact reading. Nothing is accepted from now until the lock is released.
    pub(crate) fn recall(&mut self) -> Reading {
        self.take_back_permits();
        self.upper_bound()
    }

    /// A reading that counts the permits that are out as tasks in flight.
    pub(crate) fn upper_bound(&mut self) -> Reading {
        let reading = self.pool.ledger.upper_bound(&self.granted);
        self.released_at_last_reading = self.granted.total() - reading.in_flight as u64;
        reading
    }

    /// No fewer than the tasks in flight, without a look at the ledger.
    pub(crate) fn stale_bound(&self) -> usize {
        (self.granted.total() - self.released_at_last_reading).try_into().unwrap_or(usize::MAX)
    }

    /// Returns whether there were any. If not, the ledger's upper bound was exact already.
    pub(crate) fn take_back_permits(&mut self) -> bool {
        if !std::mem::take(&mut self.has_granted) {
            return false;
        }
        let unused = self.pool.queues.inlets.take_all_permits();
        self.granted.take_back(unused);
        unused > 0
    }

    /// Puts part of `room` at this thread's inlet, and leaves the rest for the others.
    pub(crate) fn grant(&mut self, room: usize) {
        if room > 0 {
            let injector = &self.pool.queues.inlets[self.pool.inlet()];
            self.granted.add(injector.add_permits(room.div_ceil(2) as u64));
            self.has_granted = true;
        }
    }

    /// The tasks that are running or waiting, in a lane or elsewhere.
    pub(crate) fn backlog(&mut self) -> usize {
        self.recall().in_flight + self.lanes.parked()
    }

    /// Keeps a worker that a shutdown has dismissed, if one more task would need it.
    pub(crate) fn reinstate_if_needed(&mut self) {
        if self.crew.has_dismissed()
            && self.may_grow()
            && self.recall().in_flight >= self.crew.size()
        {
            self.crew.reinstate();
            self.pool.queues.attention.set(Flags::DISMISSAL, self.crew.has_dismissed());
        }
    }

    pub(crate) fn wait(self, deadline: Deadline) -> Self {
        Self { pool: self.pool, control: self.pool.changed.wait(self.control, deadline) }
    }

    pub(crate) fn flag_room_waiters(&self) {
        let Queues { attention, inlets, .. } = &self.pool.queues;
        let (was_up, is_up) =
            (attention.flags().any(Flags::ROOM_WANTED), !self.room_waiters.is_empty());
        attention.set(Flags::ROOM_WANTED, is_up);
        if is_up && !was_up {
            // A worker in a run of tasks passes no fence between a release and its look at the flag.
            inlets.meet_consumers();
        }
    }

    /// Brings the flags, the number of workers and the sleepers' keep-alive in line with the state.
    pub(crate) fn review(&mut self) {
        let Queues { attention, idle, .. } = &self.pool.queues;
        let Settings { max_threads, keep_alive, .. } = self.settings;
        let closed = self.intake == Intake::Nobody;

        // The flags go up before the ledger is read, so a worker is seen there or reports itself.
        attention.set(Flags::IDLE_WANTED, closed || self.idle_waiters > 0);
        attention.set(Flags::SURPLUS, self.crew.size() > max_threads);
        let in_flight = self.recall().in_flight;
        self.crew.dismiss_down_to(in_flight.max(if closed { 0 } else { max_threads }));
        attention.set(Flags::SURPLUS, self.crew.size() > max_threads);
        attention.set(Flags::DISMISSAL, self.crew.has_dismissed());
        attention.set(Flags::EXACT_ORDER, self.settings.needs_exact_order());

        let keep_alive = self.can_shrink().then_some(keep_alive);
        if std::mem::replace(&mut self.keep_alive, keep_alive) != keep_alive {
            idle.set_keep_alive(keep_alive);
        }
        if self.crew.has_dismissed() {
            // Each worker that leaves wakes the next.
            self.pool.queues.announce();
        }
        if in_flight == 0 && (self.idle_waiters > 0 || self.crew.is_gone()) {
            self.pool.changed.notify_all();
        }
    }

    /// Ends a change of the settings, the intake or the crew: everyone who waits looks again.
    pub(crate) fn commit(mut self) {
        self.review();
        let waiters = self.room_waiters.take_all();
        self.flag_room_waiters();
        self.pool.changed.notify_all();
        drop(self);
        wake(waiters);
    }

    /// Whether dead entries may outnumber live ones. If so the caller sweeps, which then costs no
    /// more than the removals did.
    pub(crate) fn take_turn_to_sweep(&mut self) -> bool {
        let Reading { in_flight, removed, .. } = self.recall();
        let due = removed - self.removed_at_sweep >= in_flight as u64;
        if due {
            self.removed_at_sweep = removed;
        }
        due
    }

    pub(crate) fn state(&mut self) -> PoolState {
        let intake = self.intake;
        match intake {
            Intake::Everyone => PoolState::Running,
            Intake::Nobody if self.crew.is_gone() && self.backlog() == 0 => PoolState::Terminated,
            _ => PoolState::ShuttingDown,
        }
    }

    pub(crate) fn status(&mut self) -> PoolStatus {
        let Reading { in_flight, completed, .. } = self.recall();
        let settings = self.settings.clone();
        let pool_size = self.crew.size();
        // A task that the queue has no room for belongs to a worker that is on its way to it.
        let overflow = in_flight.saturating_sub(self.places() - pool_size);
        let backlog = in_flight + self.lanes.parked();
        let active_count = self.crew.busy().max(overflow).min(pool_size).min(in_flight);
        PoolStatus {
            name: self.pool.name.to_string(),
            state: self.state(),
            core_threads: settings.core_threads,
            max_threads: settings.max_threads,
            pool_size,
            active_count,
            largest_pool_size: self.crew.largest(),
            queue_size: backlog - active_count,
            queue_capacity: settings.queue_capacity,
            keep_alive: settings.keep_alive,
            allow_core_timeout: settings.allow_core_timeout,
            growth: settings.growth,
            rejection: settings.rejection,
            shutdown_timeout: settings.shutdown_timeout,
            thread_name_prefix: settings.thread_name_prefix.to_string(),
            stack_size: settings.stack_size,
            propagates_span: self.pool.id.propagates_span(),
            task_count: completed + backlog as u64,
            completed_count: completed,
            // A panic is counted just before its task is.
            panicked_count: self.panicked.min(completed),
            rejected_count: self.rejected,
        }
    }
}

impl Deref for Locked<'_> {
    type Target = Control;

    fn deref(&self) -> &Control {
        &self.control
    }
}

impl DerefMut for Locked<'_> {
    fn deref_mut(&mut self) -> &mut Control {
        &mut self.control
    }
}
