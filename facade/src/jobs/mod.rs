//! Background jobs that run once for each key.

mod state;
mod table;

use std::error::Error;
use std::fmt;
use std::pin::Pin;
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::task::{Context, Poll, Wake, Waker};
use std::time::Duration;

use threadpool_engine::{PoolHandle, Rejected, TaskError};

pub use state::{JobId, JobState, Progress};

use crate::managed::lock;
use table::Table;

/// Runs work in the background, once for each key, so that a request that is sent again does not
/// repeat it. Clones share their jobs.
///
/// ```
/// # use std::time::Duration;
/// # use threadpool_utils::{JobState, Jobs, ThreadPoolUtils};
/// let jobs = Jobs::new(ThreadPoolUtils::thread_pool());
/// let id = jobs.start("report for May", |_progress| "42".parse::<u32>())?;
/// assert_eq!(jobs.start("report for May", |_progress| "43".parse::<u32>())?, id);
/// assert!(matches!(jobs.wait(id, Duration::from_secs(60)), Some(JobState::Succeeded(42))));
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Jobs<T>(Arc<Shared<T>>);

struct Shared<T> {
    pool: PoolHandle,
    table: Mutex<Table<T>>,
}

impl<T: Clone + Send + Sync + 'static> Jobs<T> {
    /// Jobs that run on `pool`. Finished ones are kept for ten minutes, up to 10,000 of each kind.
    pub fn new(pool: &PoolHandle) -> Self {
        Self(Arc::new(Shared { pool: pool.clone(), table: Mutex::new(Table::new()) }))
    }

    /// How long a finished job is known by its id and, if it succeeded, answers for its key.
    #[must_use]
    pub fn keep_for(self, time: Duration) -> Self {
        lock(&self.0.table).keep_for = time;
        self
    }

    /// How many succeeded jobs are kept, and how many failed ones. The oldest are forgotten first.
    #[must_use]
    pub fn keep_at_most(self, jobs: usize) -> Self {
        lock(&self.0.table).keep_at_most = jobs;
        self
    }

    /// Starts `work` and returns its id at once. If a job of this key is queued, running or has
    /// succeeded, it returns that id and starts nothing.
    ///
    /// # Errors
    ///
    /// If the pool is shut down, or is full, whatever its policy: the caller is never held up. The
    /// key is free again then.
    pub fn start<E: Into<Box<dyn Error + Send + Sync>> + Send + 'static>(
        &self,
        key: &str,
        work: impl FnOnce(Progress) -> Result<T, E> + Send + 'static,
    ) -> Result<JobId, Rejected> {
        let (id, progress) = match self.0.with_table(|table| {
            table.by_key.get(key).copied().map_or_else(|| Ok(table.add(key)), Err)
        }) {
            Ok(added) => added,
            Err(existing) => return Ok(existing),
        };
        let run = move || {
            progress.set(0, 0);
            work(progress)
        };
        let handle = self.0.pool.try_submit(run).inspect_err(|rejected| {
            self.0
                .with_table(|table| table.finish(id, Err(TaskError::Rejected(rejected.reason()))));
        })?;
        // The task's own, so that a job that runs on keeps its key and its result.
        let (canceller, handle) = (handle.canceller(), handle.fail_on_err());
        let is_cancelled = self.0.with_table(|table| {
            let job = table.jobs.get_mut(&id).expect("only finished jobs are forgotten");
            (job.handle, job.canceller) = (Some(handle), Some(canceller));
            job.cancel_requested
        });
        Arc::new(Settler(Arc::downgrade(&self.0), id)).wake();
        if is_cancelled {
            self.cancel(id);
        }
        Ok(id)
    }

    /// `None` if the job is unknown or has been forgotten.
    pub fn state(&self, id: JobId) -> Option<JobState<T>> {
        self.wait(id, Duration::ZERO)
    }

    /// The job's state once it has finished, or else when `timeout` has passed.
    pub fn wait(&self, id: JobId, timeout: Duration) -> Option<JobState<T>> {
        let is_pending =
            |table: &mut Table<T>| table.jobs.get(&id).is_some_and(|job| job.outcome.is_none());
        // Declared first, so that it is dropped after the lock.
        let _forgotten;
        let mut table = lock(&self.0.table);
        _forgotten = table.forget_old();
        if !timeout.is_zero() && is_pending(&mut table) {
            let finished = Arc::clone(table.jobs.get_mut(&id)?.finished.get_or_insert_default());
            table = finished
                .wait_timeout_while(table, timeout, is_pending)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
        let job = table.jobs.get(&id)?;
        let (outcome, progress) = (job.outcome.clone(), *lock(&job.progress.0));
        drop(table);
        Some(match (outcome, progress) {
            (Some(Ok(value)), _) => JobState::Succeeded(T::clone(&value)),
            (Some(Err(error)), _) => JobState::Failed(error),
            (None, Some((done, total))) => JobState::Running { done, total },
            (None, None) => JobState::Queued,
        })
    }

    /// Fails a queued job. A running one is asked to stop through its
    /// [`CancelToken`](crate::CancelToken), and keeps its key until it has. False if the job is
    /// finished or unknown.
    pub fn cancel(&self, id: JobId) -> bool {
        let unfinished = self.0.with_table(|table| {
            let job = table.jobs.get_mut(&id).filter(|job| job.outcome.is_none())?;
            job.cancel_requested = true;
            Some(job.canceller.clone())
        });
        unfinished.map(|canceller| canceller.map(|canceller| canceller.cancel())).is_some()
    }
}

impl<T> Shared<T> {
    fn with_table<R>(&self, action: impl FnOnce(&mut Table<T>) -> R) -> R {
        let mut table = lock(&self.table);
        let _forgotten = table.forget_old();
        let result = action(&mut table);
        drop(table);
        result
    }
}

/// Records a job's outcome on whichever thread ends it, so also when it is evicted or taken back.
struct Settler<T>(Weak<Shared<T>>, JobId);

impl<T: Send + Sync + 'static> Wake for Settler<T> {
    fn wake(self: Arc<Self>) {
        let (Some(shared), id) = (self.0.upgrade(), self.1) else { return };
        let waker = Waker::from(self);
        shared.with_table(|table| {
            let handle = table.jobs.get_mut(&id)?.handle.as_mut()?;
            let Poll::Ready(outcome) = Pin::new(handle).poll(&mut Context::from_waker(&waker))
            else {
                return None;
            };
            table.finish(id, outcome);
            Some(())
        });
    }
}

impl<T> Clone for Jobs<T> {
    fn clone(&self) -> Self {
        Self(Arc::clone(&self.0))
    }
}

impl<T> fmt::Debug for Jobs<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Jobs").field("pool", &self.0.pool).finish_non_exhaustive()
    }
}
