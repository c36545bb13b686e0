//! Keeps a window of pages in flight, between the ledger and the pool.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, RecvTimeoutError, Sender, SyncSender};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::thread::{self, Scope};
use std::time::{Duration, Instant};

use threadpool_engine::{CancelToken, Canceller, PoolHandle, RejectReason};

use super::flight::{Conditions, Flight, Work};
use super::{Batch, BatchError, BatchProgress, Page};
use crate::ledger::{Outcome, Plan, Shift};
use crate::managed::lock;

/// How often to look for what sends no signal: a cancellation, and other processes' progress.
const TICK: Duration = Duration::from_millis(50);

/// The last counts, the pages brought to an outcome, and whether it was cancelled.
type Ending = (BatchProgress, u64, bool);

pub(super) fn drive(
    batch: &Batch<'_>,
    pool: &PoolHandle,
    plan: &Plan,
    shift: &dyn Shift,
    work: Work,
) -> Result<Ending, BatchError> {
    let (held, running_here, token) =
        (&Mutex::default(), &Mutex::default(), CancelToken::current());
    let is_cancelled = &|| token.is_cancelled() || (batch.is_cancelled)();
    thread::scope(|scope| {
        // These have threads of their own, because this one may be inside a page for long.
        let renew = || {
            let pages: Vec<_> = BTreeSet::iter(&lock(held)).copied().collect();
            // What makes this fail makes the next step fail too.
            drop(shift.renew(&pages));
        };
        let _renewing = shift.lease().map(|lease| repeat(scope, lease / 3, renew)).transpose()?;
        let pass_on = || {
            _ = Option::as_ref(&lock(running_here))
                .filter(|_| is_cancelled())
                .map(Canceller::cancel)
        };
        let _passing_on =
            pool.is_current_thread_a_worker().then(|| repeat(scope, TICK, pass_on)).transpose()?;
        Driver {
            batch,
            plan,
            shift,
            work,
            held,
            running_here,
            flights: Vec::new(),
            progress: None,
            ran: 0,
            is_over: false,
            asked: None,
        }
        .run(pool, is_cancelled)
    })
}

/// Calls `chore` on another thread at each interval, until the result is dropped.
fn repeat<'scope>(
    scope: &'scope Scope<'scope, '_>,
    interval: Duration,
    chore: impl Fn() + Send + 'scope,
) -> Result<Sender<()>, BatchError> {
    let (running, ended) = mpsc::channel();
    let run = move || {
        while ended.recv_timeout(interval) == Err(RecvTimeoutError::Timeout) {
            chore();
        }
    };
    let spawned = thread::Builder::new().name("batch-keeper".into()).spawn_scoped(scope, run);
    spawned.map(|_| running).map_err(|_| BatchError::Pool(RejectReason::SpawnFailed))
}

struct Nudge(SyncSender<()>);

impl Wake for Nudge {
    fn wake(self: Arc<Self>) {
        // If the channel is full, there is a nudge in it already.
        let _ = self.0.try_send(());
    }
}

struct Driver<'a> {
    batch: &'a Batch<'a>,
    plan: &'a Plan,
    shift: &'a dyn Shift,
    work: Work,
    /// The pages that are taken and not yet recorded.
    held: &'a Mutex<BTreeSet<u64>>,
    /// The last page that this thread ran itself.
    running_here: &'a Mutex<Option<Canceller>>,
    flights: Vec<Flight<'a>>,
    progress: Option<BatchProgress>,
    ran: u64,
    is_over: bool,
    asked: Option<Instant>,
}

impl<'a> Driver<'a> {
    fn run(
        mut self,
        pool: &'a PoolHandle,
        is_cancelled: &dyn Fn() -> bool,
    ) -> Result<Ending, BatchError> {
        let (nudge, nudged) = mpsc::sync_channel(1);
        let waker = Waker::from(Arc::new(Nudge(nudge)));
        let mut conditions = Conditions {
            batch: self.batch,
            pool,
            context: Context::from_waker(&waker),
            is_stopping: false,
            refusal: None,
            is_full: false,
        };
        let mut ledger = Ok(());
        loop {
            conditions.is_stopping |=
                ledger.is_err() || conditions.refusal.is_some() || is_cancelled();
            conditions.is_full = false;
            let mut outcomes = Vec::new();
            self.flights.retain_mut(|flight| {
                flight
                    .advance(&mut conditions)
                    .map(|outcome| outcomes.push((flight.index(), outcome)))
                    .is_none()
            });

            let wanted =
                if conditions.is_stopping { 0 } else { self.batch.in_flight - self.flights.len() };
            let is_due = self.asked.is_none_or(|asked| wanted > 0 && asked.elapsed() >= TICK);
            if ledger.is_ok() && (is_due || !outcomes.is_empty()) {
                ledger = self.exchange(&outcomes, wanted);
            } else if self.flights.is_empty() && (self.is_over || conditions.is_stopping) {
                ledger?;
                let ending =
                    (self.progress.expect("the ledger has answered"), self.ran, !self.is_over);
                return conditions
                    .refusal
                    .map_or(Ok(ending), |reason| Err(BatchError::Pool(reason)));
            } else if !self.stand_in_for_a_worker(pool) {
                let pause =
                    self.flights.iter().filter_map(Flight::pause_left).fold(TICK, Duration::min);
                // A timeout is as good as a nudge.
                let _ = nudged.recv_timeout(pause);
            }
        }
    }

    /// Records outcomes and takes more pages. All that ended since the last time share one commit.
    fn exchange(&mut self, outcomes: &[(u64, Outcome)], wanted: usize) -> Result<(), BatchError> {
        let step = self.shift.step(outcomes, wanted)?;
        (self.asked, self.is_over) = (Some(Instant::now()), step.is_over);
        let mut held = lock(self.held);
        for (page, outcome) in outcomes {
            held.remove(page);
            self.ran += u64::from(*outcome != Outcome::Released);
        }
        // If its own lease ran out, a process can be handed a page that it is still running.
        let new = step.taken.into_iter().filter(|page| held.insert(*page));
        self.flights
            .extend(new.map(|page| Flight::new(Page::new(self.plan, page), self.work.clone())));
        drop(held);

        let progress =
            BatchProgress { pages: self.plan.pages(), done: step.done, failed: step.failed };
        if self.progress.replace(progress) != Some(progress) {
            (self.batch.on_progress)(progress);
        }
        Ok(())
    }

    /// On a worker of the pages' own pool, waiting could be waiting for itself. So it runs a page if
    /// none is running and no other worker is free.
    fn stand_in_for_a_worker(&mut self, pool: &PoolHandle) -> bool {
        let all_busy =
            || Some(pool.status()).is_some_and(|status| status.active_count >= status.pool_size);
        pool.is_current_thread_a_worker()
            && !self.flights.iter().any(Flight::is_running)
            && all_busy()
            && self.flights.iter_mut().any(|flight| flight.run_here(self.running_here))
    }
}
