//! Decides what happens to a task whose submitter found no permit: a new thread, a place in the
//! queue, or a refusal.

use std::io;
use std::sync::Arc;

use crate::context::current_worker;
use crate::ledger::assign_shard;
use crate::raw::entry::Entry;
use crate::settings::{Growth, Settings};
use crate::shared::{Intake, Locked, Shared};
use crate::sync::Deadline;

/// Why a task was not accepted.
pub(crate) enum Obstacle<'a> {
    /// The lock is still held, so that a policy acts on the state that made it necessary.
    Saturated(Locked<'a>),
    ShutDown,
    SpawnFailed(io::Error),
}

enum Step {
    StartThread,
    /// Queue the task. This many more could follow it with no other decision.
    Queue {
        spare: usize,
    },
    /// The answer depends on how a spawn in progress ends.
    AwaitThread,
    Saturated,
}

/// Java's rules, in Java's order.
fn next_step(locked: &Locked<'_>, in_flight: usize, may_spawn: bool) -> Step {
    let Settings { core_threads, max_threads, growth, .. } = locked.settings;
    let (size, planned) = (locked.crew.size(), locked.crew.planned());
    let below_core = planned < core_threads.max(1);
    let grows_first = growth == Growth::ThreadsFirst && planned < max_threads;
    let room = locked.places().saturating_sub(in_flight);

    if may_spawn
        && (below_core
            || (grows_first && in_flight >= size)
            || (room == 0 && planned < max_threads))
    {
        Step::StartThread
    } else if planned > size && (size == 0 || room == 0) {
        Step::AwaitThread
    } else if size == 0 || room == 0 {
        Step::Saturated
    } else if below_core || locked.intake != Intake::Everyone {
        Step::Queue { spare: 0 }
    } else if grows_first {
        Step::Queue { spare: size.saturating_sub(in_flight + 1) }
    } else {
        Step::Queue { spare: room - 1 }
    }
}

impl Shared {
    /// On success the task has been taken out of `task`.
    pub(crate) fn try_accept<'a>(
        self: &'a Arc<Self>,
        mut locked: Locked<'a>,
        task: &mut Option<Entry>,
    ) -> Result<(), Obstacle<'a>> {
        assign_shard();
        let mut spawn_error = None;
        loop {
            match locked.intake {
                Intake::Everyone => {}
                Intake::Workers if current_worker().is_some() => {}
                _ => return Err(Obstacle::ShutDown),
            }
            let may_spawn = spawn_error.is_none();
            // Other threads keep their permits unless the pool is too full to decide without them.
            let bound = self.ledger.upper_bound(&locked.granted).in_flight;
            let mut step = next_step(&locked, bound, may_spawn);
            if !matches!(step, Step::Queue { .. }) {
                let in_flight = locked.recall().in_flight;
                step = next_step(&locked, in_flight, may_spawn);
            }
            match step {
                Step::StartThread => match self.start_worker(locked, task) {
                    Ok(()) => return Ok(()),
                    Err(error) => (spawn_error, locked) = (Some(error), self.lock()),
                },
                Step::Queue { spare } => {
                    locked.granted.accept(1);
                    self.ledger.grant(&mut locked.granted, spare);
                    drop(locked);
                    task.take().into_iter().for_each(|entry| self.enqueue(|| entry));
                    return Ok(());
                }
                Step::AwaitThread => locked = locked.wait(Deadline::NEVER),
                Step::Saturated => {
                    return Err(match spawn_error {
                        Some(error) => Obstacle::SpawnFailed(error),
                        None => Obstacle::Saturated(locked),
                    });
                }
            }
        }
    }
}
