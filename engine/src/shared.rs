//! The state of one pool, which its handles and its workers share.

use std::sync::Arc;

use crate::alert::Alert;
use crate::attention::Flags;
use crate::control::{Control, Locked};
use crate::directory::{Directory, PoolId};
use crate::fork::Generation;
use crate::hooks::Hooks;
use crate::ledger::Ledger;
use crate::queue::Queues;
use crate::settings::Settings;
use crate::sync::{Condvar, Mutex, real_or_modelled};
use crate::threads::ThreadFactory;
use crate::timing::Timing;
use crate::wait::wake;

/// How many removals on one shard pass between two checks for dead entries.
const SWEEP_INTERVAL: u64 = real_or_modelled(256, 1);

pub(crate) static POOLS: Directory<Shared> = Directory::new();

pub(crate) struct Shared {
    pub(crate) id: PoolId,
    pub(crate) name: Arc<str>,
    pub(crate) ledger: Ledger,
    pub(crate) queues: Queues,
    pub(crate) hooks: Hooks,
    pub(crate) threads: ThreadFactory,
    pub(crate) timing: Timing,
    /// Raised just before the pool stops accepting tasks from everyone.
    pub(crate) closing: Alert,
    /// Asks all the running tasks to stop.
    pub(crate) stop: Alert,
    /// Held by `shutdown_now` while it has tasks in hand that must go back.
    pub(crate) taking_back: Mutex<()>,
    generation: Generation,
    control: Mutex<Control>,
    /// Signals a finished spawn, an idle pool and termination.
    pub(crate) changed: Condvar,
}

impl Shared {
    pub(crate) fn new(
        name: &str,
        settings: Settings,
        hooks: Hooks,
        threads: ThreadFactory,
        propagates_span: bool,
    ) -> Arc<Self> {
        let (ledger, queues, control) =
            (Ledger::default(), Queues::new(), Mutex::new(Control::new(settings)));
        let (closing, stop, changed) = (Alert::new(), Alert::new(), Condvar::default());
        let (name, generation) = (name.into(), Generation::current());
        POOLS.add(propagates_span, |id| Self {
            id,
            name,
            ledger,
            queues,
            hooks,
            threads,
            timing: Timing::new(propagates_span),
            closing,
            stop,
            taking_back: Mutex::default(),
            generation,
            control,
            changed,
        })
    }

    pub(crate) fn lock(&self) -> Locked<'_> {
        Locked::new(self, self.control.lock_in_runs())
    }

    /// For a worker that takes the lock for each task, while a submitter may be doing the same.
    pub(crate) fn lock_giving_way(&self) -> Locked<'_> {
        Locked::new(self, self.control.lock_giving_way())
    }

    #[inline]
    pub(crate) fn flags(&self) -> Flags {
        self.queues.attention.flags()
    }

    /// If so the tasks are the parent's, and any lock may be held for ever.
    #[inline]
    pub(crate) fn is_in_forked_child(&self) -> bool {
        !self.generation.is_current()
    }

    /// Lets one blocked submitter try again, after one place was released.
    #[cold]
    pub(crate) fn offer_room(&self) {
        let mut locked = self.lock();
        let first = locked.room_waiters.take_first();
        // Room that is of no use to a lane's next task may be of use to the submitter behind it.
        let others = (!locked.lanes.is_empty()).then(|| locked.room_waiters.take_all());
        locked.flag_room_waiters();
        drop(locked);
        wake(first.into_iter().chain(others.into_iter().flatten()));
    }

    /// Releases the place of a task whose entry stays in a queue, dead.
    pub(crate) fn release_dead(&self) {
        let removed = self.ledger.remove(1);
        self.report_release();
        if removed.is_multiple_of(SWEEP_INTERVAL)
            && self.queues.may_be_long()
            && self.lock().take_turn_to_sweep()
        {
            drop(self.queues.sweep());
        }
    }

    /// Tells those who wait that a task has left the pool without a worker finishing it.
    pub(crate) fn report_release(&self) {
        let flags = self.flags();
        if flags.any(Flags::ROOM_WANTED) {
            self.offer_room();
        }
        if flags.any(Flags::IDLE_WANTED | Flags::SURPLUS) {
            self.lock().review();
        }
    }
}

impl Drop for Shared {
    fn drop(&mut self) {
        POOLS.remove(self.id);
    }
}
