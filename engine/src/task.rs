//! A task outside any queue, and the error that brings one back.

use std::error::Error;
use std::sync::Arc;
use std::{fmt, io};

use crate::error::{Abort, RejectReason, TaskError};
use crate::raw::cell::{CellRef, Ended, Intent, Notice};
use crate::raw::closure::Closure;
use crate::raw::entry::Entry;

impl Entry {
    pub(crate) fn is_live(&self) -> bool {
        !matches!(self, Self::Cell(cell) if cell.is_claimed())
    }

    /// Takes a live task away from its handle, which will say `reason`.
    pub(crate) fn detach(self, reason: RejectReason) -> Option<Detached> {
        match self {
            Self::Call(closure) => Some(Detached { closure, ended: None, had_place: true }),
            Self::Cell(cell) => {
                let claim = cell.claim(Intent::Abort)?;
                let had_place = claim.cell().is_placed();
                let (closure, ended) = claim.detach(Abort::Rejected(reason));
                Some(Detached { closure, ended: Some(ended), had_place })
            }
        }
    }

    /// Turns a refused entry into a task that still answers to its handle.
    pub(crate) fn into_linked_task(self) -> Task {
        Task(match self {
            Self::Call(closure) => closure,
            Self::Cell(cell) => {
                cell.unplace();
                let link = Link(cell);
                Closure::new(move || link.run())
            }
        })
    }
}

/// A task taken from a handle that has not been told yet. Making one runs no user code.
pub(crate) struct Detached {
    closure: Closure,
    ended: Option<Ended>,
    pub(crate) had_place: bool,
}

impl Detached {
    pub(crate) fn tell_handle(self) -> Task {
        if let Some(ended) = self.ended {
            ended.publish();
        }
        Task(self.closure)
    }

    /// Every handle is done before any waker runs, because a waker may wait for the others.
    pub(crate) fn tell_handles(tasks: Vec<Self>) -> Vec<Task> {
        let reveal = |Self { closure, ended, .. }| (Task(closure), ended.map(Ended::reveal));
        let (tasks, notices): (_, Vec<Option<Notice>>) = tasks.into_iter().map(reveal).unzip();
        notices.into_iter().flatten().for_each(|notice| drop(notice.deliver()));
        tasks
    }
}

/// Completes a handle, whether its task is run or dropped.
struct Link(CellRef);

impl Link {
    fn run(self) {
        if let Some(claim) = self.0.claim_shared(Intent::Run) {
            claim.run(|_| {}).publish();
        }
    }
}

impl Drop for Link {
    fn drop(&mut self) {
        if let Some(claim) = self.0.claim_shared(Intent::Abort) {
            claim.fail(Abort::Rejected(RejectReason::Saturated)).publish();
        }
    }
}

/// A task that a pool handed back. Run it, pass it on, or drop it.
pub struct Task(Closure);

impl Task {
    /// Runs the task on this thread.
    ///
    /// A submitted task that came through a
    /// [`rejection_handler`](crate::ThreadPoolBuilder::rejection_handler) gives its value or its
    /// panic to its handle. Any other discards its value, and panics like a function call.
    pub fn run(self) {
        self.0.call();
    }
}

impl fmt::Debug for Task {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Task").finish_non_exhaustive()
    }
}

/// A pool refused a task. The task has not run, and is inside.
///
/// ```
/// # use threadpool_engine::{RejectReason, ThreadPool};
/// let pool = ThreadPool::builder("io").build()?;
/// pool.shutdown();
/// let rejected = pool.execute(|| println!("still done")).unwrap_err();
/// assert_eq!(rejected.reason(), RejectReason::ShutDown);
/// rejected.into_task().run();
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Rejected(Box<Refusal>);

struct Refusal {
    pool: Arc<str>,
    reason: RejectReason,
    cause: Option<io::Error>,
    task: Task,
}

impl Rejected {
    pub(crate) fn new(
        pool: Arc<str>,
        reason: RejectReason,
        cause: Option<io::Error>,
        task: Task,
    ) -> Self {
        Self(Box::new(Refusal { pool, reason, cause, task }))
    }

    /// Why the task was refused.
    pub fn reason(&self) -> RejectReason {
        self.0.reason
    }

    /// The refused task.
    pub fn into_task(self) -> Task {
        self.0.task
    }
}

impl fmt::Debug for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Rejected")
            .field("pool", &self.0.pool)
            .field("reason", &self.0.reason)
            .field("cause", &self.0.cause)
            .finish_non_exhaustive()
    }
}

impl fmt::Display for Rejected {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pool {:?} refused the task: {}", self.0.pool, self.0.reason)
    }
}

impl Error for Rejected {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        self.0.cause.as_ref().map(|cause| cause as _)
    }
}

impl From<Rejected> for TaskError {
    fn from(rejected: Rejected) -> Self {
        Self::Rejected(rejected.reason())
    }
}
