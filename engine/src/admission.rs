//! Decides what happens to a task that has no permit: a new thread, a place in the queue, a place in
//! its lane, or nothing.

use std::cell::Cell;
use std::io;
use std::sync::Arc;
use std::task::Waker;

use crate::context::current_worker;
use crate::control::{Intake, Locked};
use crate::error::RejectReason;
use crate::lanes::{Turn, is_inside_a_lane_of};
use crate::ledger::assign_shard;
use crate::raw::entry::Entry;
use crate::settings::{Growth, RejectionPolicy, Settings};
use crate::shared::Shared;
use crate::status::PoolState;
use crate::sync::Deadline;
use crate::wait::{Signal, Ticket};

/// How a task is to wait.
#[derive(Clone, Copy)]
pub(crate) enum Route<'a> {
    /// Zero for a plain task.
    Priority(u32),
    /// Joining the lane gives the turn its number.
    Lane(&'a Cell<Turn>),
    /// The rest of something that was accepted: a stage, or a timer that is due. It needs no room,
    /// and gets in until the pool has terminated.
    Owed,
    /// A task of a lane whose turn has come. It needs no room, having had some all along.
    Promoted,
}

impl Route<'_> {
    pub(crate) const PLAIN: Self = Self::Priority(0);

    fn needs_room(self) -> bool {
        matches!(self, Self::Priority(_) | Self::Lane(_))
    }
}

/// Why a task was not accepted.
pub(crate) enum Obstacle<'a> {
    /// The lock is still held, so that a policy acts on the state that made it necessary.
    Saturated(Locked<'a>),
    Refused(RejectReason, Option<io::Error>),
}

enum Step {
    StartThread,
    /// Queue the task. This many more could follow it with no other decision.
    Queue {
        spare: usize,
    },
    /// The answer depends on how a spawn in progress ends.
    AwaitThread,
    Park,
    Saturated,
}

/// Java's rules, in Java's order.
#[inline(always)]
fn next_step(locked: &Locked<'_>, route: Route<'_>, in_flight: usize, may_spawn: bool) -> Step {
    let Settings { core_threads, max_threads, growth, .. } = locked.settings;
    let (size, planned) = (locked.crew.size(), locked.crew.planned());
    // A pool that is shut down lets idle threads go at once, so it must not start any that it can
    // do without.
    let (core_threads, max_threads) =
        if locked.intake == Intake::Nobody { (1, 1) } else { (core_threads, max_threads) };
    let below_core = planned < core_threads.max(1);
    let grows_first = growth == Growth::ThreadsFirst && planned < max_threads;
    let room = locked.places().saturating_sub(in_flight);

    if locked.must_park(route) {
        // Neither a free worker nor a new one is of any use to it.
        if locked.places() > in_flight.max(size) { Step::Park } else { Step::Saturated }
    } else if may_spawn
        && (below_core
            || (grows_first && in_flight >= size)
            || (room == 0 && planned < max_threads))
    {
        Step::StartThread
    } else if planned > size && (size == 0 || (room == 0 && route.needs_room())) {
        Step::AwaitThread
    } else if size == 0 || (room == 0 && route.needs_room()) {
        Step::Saturated
    } else if below_core || locked.intake != Intake::Everyone {
        Step::Queue { spare: 0 }
    } else if grows_first {
        Step::Queue { spare: size.saturating_sub(in_flight + 1) }
    } else {
        Step::Queue { spare: room.saturating_sub(1) }
    }
}

impl Locked<'_> {
    fn is_open_for(&mut self, route: Route<'_>) -> bool {
        match (route, self.intake) {
            (Route::Promoted, _) | (_, Intake::Everyone) => true,
            (Route::Owed, _) => self.state() != PoolState::Terminated,
            (_, Intake::Workers) => current_worker().is_some(),
            (_, Intake::Nobody) => false,
        }
    }

    /// Whether the task would overtake another of its lane if it ran now.
    pub(crate) fn must_park(&self, route: Route<'_>) -> bool {
        matches!(route, Route::Lane(turn) if self.lanes.is_busy(&turn.get()))
    }

    /// Decides from the cheapest count that is good enough. The cheaper ones are upper bounds, and
    /// leave the workers their cache lines and the other submitters their permits.
    fn decide(&mut self, route: Route<'_>, may_spawn: bool) -> Step {
        let is_safe = |locked: &Self, step: &Step, bound: usize| match step {
            Step::Queue { .. } => bound < locked.places(),
            // An eviction compares the ages of parked and queued tasks by the exact count.
            Step::Park => locked.settings.rejection != RejectionPolicy::DiscardOldest,
            _ => false,
        };
        if matches!(route, Route::Lane(_) | Route::Promoted) {
            let bound = self.stale_bound();
            let step = next_step(self, route, bound, may_spawn);
            if is_safe(self, &step, bound) {
                return step;
            }
        }
        let bound = self.upper_bound().in_flight;
        let step = next_step(self, route, bound, may_spawn);
        if is_safe(self, &step, bound) || !self.take_back_permits() {
            return step;
        }
        let in_flight = self.upper_bound().in_flight;
        next_step(self, route, in_flight, may_spawn)
    }

    pub(crate) fn is_full_for(&mut self, route: Route<'_>) -> bool {
        let in_flight = self.recall().in_flight;
        matches!(next_step(self, route, in_flight, true), Step::Saturated)
    }

    /// Has `waker` woken when it is worth trying again. It comes back if that is so already.
    pub(crate) fn wait_for_room(
        &mut self,
        route: Route<'_>,
        waker: Waker,
    ) -> Result<Ticket, Option<Waker>> {
        let ticket = self.room_waiters.push(waker);
        self.flag_room_waiters();
        // A worker that released a place before the flag went up has told nobody.
        if self.is_full_for(route) {
            return Ok(ticket);
        }
        let waker = self.room_waiters.remove(ticket);
        self.flag_room_waiters();
        Err(waker)
    }

    /// Counts a task as having a place, unless it was cancelled on its way here.
    pub(crate) fn accept(&mut self, entry: &Entry, route: Route<'_>) -> bool {
        let is_live = match entry {
            Entry::Cell(cell) if !cell.is_placed() => cell.place(matches!(route, Route::Owed)),
            _ => true,
        };
        self.granted.add(is_live.into());
        is_live
    }

    pub(crate) fn join_lane(&mut self, turn: &Cell<Turn>, entry: &Entry) {
        let Entry::Cell(cell) = entry else { unreachable!("a task of a lane is a cell") };
        let placed_before = self.granted.total();
        turn.set(self.lanes.join(turn.get(), cell.clone(), placed_before));
    }
}

impl Shared {
    /// On success the task has been taken out of `task`.
    #[inline(always)]
    pub(crate) fn try_accept<'a>(
        self: &'a Arc<Self>,
        mut locked: Locked<'a>,
        task: &mut Option<Entry>,
        mut route: Route<'_>,
    ) -> Result<(), Obstacle<'a>> {
        assign_shard();
        let mut spawn_error = None;
        loop {
            let entry = task.as_ref().expect("a task is left until it is accepted");
            if !locked.is_open_for(route) {
                return Err(Obstacle::Refused(RejectReason::ShutDown, None));
            }
            if !route.needs_room() {
                locked.reinstate_if_needed();
            }
            let may_spawn = spawn_error.is_none();
            let step = locked.decide(route, may_spawn);
            if let (Route::Lane(turn), Step::StartThread | Step::Queue { .. } | Step::Park) =
                (route, &step)
            {
                locked.join_lane(turn, entry);
                // Others may park behind it while its thread starts, so it cannot go back.
                route = Route::Promoted;
            }
            match step {
                Step::StartThread => match self.start_worker(locked, task, route) {
                    Ok(()) => return Ok(()),
                    Err(error) => (spawn_error, locked) = (Some(error), self.lock()),
                },
                Step::Queue { spare } => {
                    let is_live = locked.accept(entry, route);
                    // A lane's tasks take no permits, so theirs would only pile up.
                    locked.grant(if matches!(route, Route::Promoted) { 0 } else { spare });
                    if !is_live {
                        // A worker may have been kept for it.
                        locked.review();
                    }
                    drop(locked);
                    task.take()
                        .filter(|_| is_live)
                        .into_iter()
                        .for_each(|entry| self.enqueue_by(route, entry));
                    return Ok(());
                }
                Step::Park => {
                    *task = None;
                    return Ok(());
                }
                Step::AwaitThread => locked = locked.wait(Deadline::NEVER),
                Step::Saturated if may_spawn => return Err(Obstacle::Saturated(locked)),
                Step::Saturated => {
                    return Err(Obstacle::Refused(RejectReason::SpawnFailed, spawn_error));
                }
            }
        }
    }

    /// As [`try_accept`](Self::try_accept), but waits for room while `may_wait`. A worker never
    /// waits for room in its own pool, because it might wait for itself. Nor does a lane's task
    /// that runs on its submitter: the room may all be taken by the tasks parked behind it.
    #[inline(always)]
    pub(crate) fn accept_waiting<'a>(
        self: &'a Arc<Self>,
        task: &mut Option<Entry>,
        route: Route<'_>,
        may_wait: impl Fn(&Locked<'_>) -> bool,
    ) -> Result<(), Obstacle<'a>> {
        if self.is_in_forked_child() {
            return Err(Obstacle::Refused(RejectReason::ShutDown, None));
        }
        loop {
            match self.try_accept(self.lock(), task, route) {
                Err(Obstacle::Saturated(mut locked))
                    if may_wait(&locked)
                        && !self.owns_current_thread()
                        && !is_inside_a_lane_of(self.id) =>
                {
                    let (signal, waker) = Signal::with_waker();
                    if locked.wait_for_room(route, waker).is_ok() {
                        drop(locked);
                        signal.wait(Deadline::NEVER);
                    }
                }
                decided => return decided,
            }
        }
    }

    pub(crate) fn enqueue_by(&self, route: Route<'_>, entry: Entry) {
        match route {
            Route::Priority(priority @ 1..) => self.queues.push_with_priority(priority, || entry),
            _ => self.enqueue(entry),
        }
    }
}
