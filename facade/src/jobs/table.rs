//! The jobs that are known, by id and by key.

use std::collections::{HashMap, VecDeque};
use std::sync::{Arc, Condvar};
use std::time::{Duration, Instant};

use threadpool_engine::{Canceller, TaskError, TaskHandle};

use super::state::{JobId, Progress};

pub(super) type Outcome<T> = Result<Arc<T>, Arc<TaskError>>;

pub(super) struct Job<T> {
    key: Arc<str>,
    pub(super) progress: Progress,
    /// From the end of its submit until it has finished.
    pub(super) handle: Option<TaskHandle<T>>,
    pub(super) canceller: Option<Canceller>,
    pub(super) cancel_requested: bool,
    /// Set by the first thread to wait for it.
    pub(super) finished: Option<Arc<Condvar>>,
    pub(super) outcome: Option<Outcome<T>>,
}

pub(super) struct Table<T> {
    pub(super) keep_for: Duration,
    pub(super) keep_at_most: usize,
    pub(super) jobs: HashMap<JobId, Job<T>>,
    /// A failed job is not in here, so that it can be started again.
    pub(super) by_key: HashMap<Arc<str>, JobId>,
    /// The succeeded and the failed are bounded apart, so that a storm of refusals cannot make a
    /// job that succeeded run again.
    finished: [VecDeque<(Instant, JobId)>; 2],
}

impl<T> Table<T> {
    pub(super) fn new() -> Self {
        let (jobs, by_key, finished) = Default::default();
        Self { keep_for: Duration::from_secs(600), keep_at_most: 10_000, jobs, by_key, finished }
    }

    pub(super) fn add(&mut self, key: &str) -> (JobId, Progress) {
        let (id, key, progress) =
            (JobId(crate::random::unique()), Arc::<str>::from(key), Progress(Arc::default()));
        self.by_key.insert(Arc::clone(&key), id);
        self.jobs.insert(
            id,
            Job {
                key,
                progress: progress.clone(),
                handle: None,
                canceller: None,
                cancel_requested: false,
                finished: None,
                outcome: None,
            },
        );
        (id, progress)
    }

    pub(super) fn finish(&mut self, id: JobId, outcome: Result<T, TaskError>) {
        let job = self.jobs.get_mut(&id).expect("only finished jobs are forgotten");
        let finished = &mut self.finished[usize::from(outcome.is_err())];
        // A job that was asked to stop may return `Ok` with its work half done.
        if outcome.is_err() || job.cancel_requested {
            self.by_key.remove(&job.key);
        }
        (job.handle, job.canceller) = (None, None);
        job.outcome = Some(outcome.map(Arc::new).map_err(Arc::new));
        job.finished.take().inspect(|finished| finished.notify_all());
        finished.push_back((Instant::now(), id));
    }

    /// Returns the jobs that are too old or too many, to be dropped outside the lock.
    pub(super) fn forget_old(&mut self) -> Vec<Job<T>> {
        let mut forgotten = Vec::new();
        for finished in &mut self.finished {
            while let Some(&(ended, id)) = finished.front()
                && (finished.len() > self.keep_at_most || ended.elapsed() >= self.keep_for)
            {
                finished.pop_front();
                let job = self.jobs.remove(&id).expect("a finished job is listed once");
                if self.by_key.get(&job.key) == Some(&id) {
                    self.by_key.remove(&job.key);
                }
                forgotten.push(job);
            }
        }
        forgotten
    }
}
