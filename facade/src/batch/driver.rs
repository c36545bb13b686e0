//! Keeps a window of pages in flight, between the ledger and the pool.

use std::collections::BTreeSet;
use std::sync::mpsc::{self, RecvTimeoutError, SyncSender};
use std::sync::{Arc, Mutex};
use std::task::{Context, Wake, Waker};
use std::thread;
use std::time::{Duration, Instant};

use threadpool_engine::{CancelToken, PoolHandle};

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
    let held = &Mutex::default();
    thread::scope(|scope| {
        let (_driving, ended) = mpsc::channel::<()>();
        // On a thread of its own, because this one may be inside a page for longer than a lease.
        if let Some(lease) = shift.lease() {
            let renew = move || {
                while ended.recv_timeout(lease / 3) == Err(RecvTimeoutError::Timeout) {
                    let pages: Vec<_> = BTreeSet::iter(&lock(held)).copied().collect();
                    // What makes this fail makes the next step fail too.
                    drop(shift.renew(&pages));
                }
            };
            thread::Builder::new()
                .name("batch-lease".into())
                .spawn_scoped(scope, renew)
                .map_err(BatchError::ledger)?;
        }
        Driver {
            batch,
            plan,
            shift,
            work,
            held,
            flights: Vec::new(),
            progress: None,
            ran: 0,
            is_over: false,
            asked: None,
        }
        .run(pool)
    })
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
    flights: Vec<Flight<'a>>,
    progress: Option<BatchProgress>,
    ran: u64,
    is_over: bool,
    asked: Option<Instant>,
}

impl<'a> Driver<'a> {
    fn run(mut self, pool: &'a PoolHandle) -> Result<Ending, BatchError> {
        let (nudge, nudged) = mpsc::sync_channel(1);
        let (waker, token) = (Waker::from(Arc::new(Nudge(nudge))), CancelToken::current());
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
            conditions.is_stopping |= ledger.is_err()
                || conditions.refusal.is_some()
                || token.is_cancelled()
                || (self.batch.is_cancelled)();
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
            && self.flights.iter_mut().any(|flight| flight.run_here(pool))
    }
}
