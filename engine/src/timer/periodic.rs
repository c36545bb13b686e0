//! Tasks that repeat. Each run is a delayed task, which the end of the last one sets up.

use std::sync::Arc;
use std::time::Duration;

use super::clock::{Setting, Time};
use super::delay::{delayed, off_the_timer_thread};
use crate::admission::Route;
use crate::cancel::abort;
use crate::carried::Carried;
use crate::context::with_pool;
use crate::error::{Abort, RejectReason, TaskError};
use crate::handle::TaskHandle;
use crate::owed::on_behalf_of_the_timer;
use crate::pool::PoolHandle;
use crate::raw::cell::{CellRef, Link, Next, Output, Ties, Work};
use crate::raw::entry::Entry;
use crate::shared::Shared;
use crate::sync::Mutex;
use crate::task::Rejected;
use crate::unwind::contain;

/// Keeps a task with a tiny period from spinning against a full pool.
const SHORTEST_RETRY: Duration = Duration::from_millis(1);

/// Runs of one periodic task never overlap. A run that panics is logged; one that finds the pool
/// full is skipped, whatever the policy, and counted as rejected. Either way the task goes on.
///
/// The handle is done only when the task has ended: by its `cancel`, which also sets the token of a
/// run in progress, or by a shutdown. Dropping the handle does not end it.
impl PoolHandle {
    /// Runs `work` after `delay`, and then every `period`. If it falls behind, one run follows at
    /// once, and not one for each period that was missed.
    ///
    /// ```
    /// # use std::{sync::mpsc, time::Duration};
    /// # use threadpool_engine::ThreadPool;
    /// let pool = ThreadPool::builder("ticks").build()?;
    /// let (tick, ticks) = mpsc::channel();
    /// let period = Duration::from_millis(2);
    /// let ticker = pool.schedule_at_fixed_rate(Duration::ZERO, period, move || _ = tick.send(()))?;
    /// assert_eq!(ticks.iter().take(3).count(), 3);
    /// ticker.cancel();
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule).
    pub fn schedule_at_fixed_rate(
        &self,
        delay: Duration,
        period: Duration,
        work: impl FnMut() + Send + 'static,
    ) -> Result<TaskHandle<()>, Rejected> {
        self.shared().repeat(delay, Rhythm::Rate(period), Box::new(work))
    }

    /// Runs `work` after `delay`, and then `pause` after the end of each run.
    ///
    /// # Errors
    ///
    /// As for [`schedule`](Self::schedule).
    pub fn schedule_with_fixed_delay(
        &self,
        delay: Duration,
        pause: Duration,
        work: impl FnMut() + Send + 'static,
    ) -> Result<TaskHandle<()>, Rejected> {
        self.shared().repeat(delay, Rhythm::Delay(pause), Box::new(work))
    }
}

#[derive(Clone, Copy)]
enum Rhythm {
    Rate(Duration),
    Delay(Duration),
}

type Job = Box<dyn FnMut() + Send>;
/// A run takes the job out, so that it is not called under the lock.
type SharedJob = Arc<Mutex<Option<Job>>>;

impl Shared {
    fn repeat(
        &self,
        delay: Duration,
        rhythm: Rhythm,
        mut work: Job,
    ) -> Result<TaskHandle<()>, Rejected> {
        let span = Carried::span_if(self.id.propagates_span());
        let job: Job = Box::new(move || span.run(&mut work));
        let due = Time::now().plus(delay);
        let setting = match Setting::begin(Some(self)) {
            Ok(setting) => setting,
            Err(refusal) => return Err(self.refuse_timer(refusal, job)),
        };
        let job = Arc::new(Mutex::new(Some(job)));
        let run = self.start_at(setting, due, ring, one_run(&job));
        Ok(TaskHandle::new(Output::dependent(
            self.id,
            Ties::NONE,
            Series { job, rhythm, due, run },
        )))
    }
}

fn one_run(job: &SharedJob) -> impl FnOnce() + Send + use<> {
    struct PutBack(SharedJob, Option<Job>);
    impl Drop for PutBack {
        fn drop(&mut self) {
            *self.0.lock() = self.1.take();
        }
    }
    let shared = Arc::clone(job);
    move || {
        let job = shared.lock().take();
        PutBack(shared, job).1.as_mut().into_iter().for_each(|job| job());
    }
}

fn ring(run: CellRef) {
    off_the_timer_thread(run, |run| {
        let mut task = Some(Entry::Cell(run.clone()));
        with_pool(run.pool(), |pool| {
            pool.map(|pool| drop(pool.accept_waiting(&mut task, Route::PLAIN, |_| false)))
        });
        if task.is_some() {
            on_behalf_of_the_timer(move || skip(&run));
        }
    });
}

fn skip(run: &CellRef) {
    with_pool(run.pool(), |pool| {
        if let Some(pool) = pool.filter(|pool| !pool.closing.is_raised()) {
            pool.count_rejection(pool.lock(), RejectReason::Saturated, || ());
            let warn = || {
                tracing::warn!(
                    pool = &*pool.name,
                    "a run of a periodic task was skipped: the pool could not take it"
                )
            };
            contain("a subscriber", warn);
        }
    });
    abort(run, Abort::Rejected(RejectReason::Saturated));
}

/// The work behind the handle. It runs only to say that the pool was shut down.
struct Series {
    job: SharedJob,
    rhythm: Rhythm,
    due: Time,
    run: Output<()>,
}

impl Series {
    fn next_due(&self, skipped: bool) -> Time {
        let now = Time::now();
        let earliest = if skipped { now.plus(SHORTEST_RETRY) } else { now };
        earliest.max(match self.rhythm {
            Rhythm::Rate(period) => self.due.plus(period),
            Rhythm::Delay(pause) => now.plus(pause),
        })
    }
}

impl Work for Series {
    type Value = ();

    fn run(self) -> Result<(), TaskError> {
        Err(TaskError::Rejected(RejectReason::ShutDown))
    }

    fn link(&mut self, this: &CellRef) -> Next {
        match self.run.link(this) {
            Link::Made => Next::Wait,
            Link::AlreadyDone { failed } => self.input_done(this, failed),
        }
    }

    fn input_done(&mut self, this: &CellRef, _: bool) -> Next {
        self.due = self.next_due(self.run.cell().is_aborted());
        let next = with_pool(this.pool(), |pool| {
            let (pool, setting) = pool.zip(Setting::begin(Some(pool?)).ok())?;
            // Linked before the timer thread can see it, so it cannot be done yet.
            Some(setting.set(self.due, ring, |armed| {
                let (cell, mut run) = delayed(pool, armed, one_run(&self.job));
                run.link(this);
                (cell, run)
            }))
        });
        match next.map(|next| std::mem::replace(&mut self.run, next).into_outcome()) {
            None => Next::RunHere,
            Some(Err(TaskError::Panicked(panic))) => Next::WaitForAnother(Some(panic)),
            Some(_) => Next::WaitForAnother(None),
        }
    }

    fn inputs(&self, inputs: &mut Vec<CellRef>) {
        inputs.push(self.run.cell().clone());
    }
}
