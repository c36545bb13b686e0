//! Stages that follow one task.

use std::error::Error;

use crate::cancel::abort;
use crate::carried::Carried;
use crate::error::{Abort, TaskError};
use crate::handle::TaskHandle;
use crate::owed::schedule;
use crate::raw::cell::NeedsWorker::{self, Never, OnFailure, OnSuccess};
use crate::raw::cell::{CellRef, Link, Next, Output, Scheduler, Work};
use crate::task::Rejected;

/// Each of these consumes the handle and returns that of the whole chain. No stage holds a worker
/// while it waits. The closures run on the first task's pool, even if that is full or shut down.
impl<T: Send + 'static> TaskHandle<T> {
    /// Runs `stage` on the value. A failure skips it.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use threadpool_engine::ThreadPool;
    /// let (pool, disk) = (ThreadPool::builder("cpu").build()?, ThreadPool::single("disk").build()?);
    /// let io = disk.handle();
    /// let stored = pool
    ///     .submit(|| "21".parse::<u32>())?
    ///     .fail_on_err()
    ///     .then_apply(|number| number * 2)
    ///     .then_compose(move |number| io.submit(move || format!("stored {number}")))
    ///     .or_timeout(Duration::from_secs(60))
    ///     .recover(|error| error.to_string());
    /// assert_eq!(stored.get()?, "stored 42");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    #[inline]
    pub fn then_apply<U: Send + 'static>(
        self,
        stage: impl FnOnce(T) -> U + Send + 'static,
    ) -> TaskHandle<U> {
        self.then_run(OnSuccess, |outcome| outcome.map(stage))
    }

    /// Runs `stage` on the value, and goes on with the task that it starts. A failure skips it.
    pub fn then_compose<U: Send + 'static>(
        self,
        stage: impl FnOnce(T) -> Result<TaskHandle<U>, Rejected> + Send + 'static,
    ) -> TaskHandle<U> {
        let starting =
            self.then_run(OnSuccess, |outcome| Ok(Started(Some(stage(outcome?)?.into_output()))));
        starting.derive(Flatten::Starting)
    }

    /// Runs `stage` on a failure, whose place its value takes. A success skips it.
    pub fn recover(self, stage: impl FnOnce(TaskError) -> T + Send + 'static) -> Self {
        self.then_run(OnFailure, |outcome| Ok(outcome.unwrap_or_else(stage)))
    }

    #[inline(always)]
    fn then_run<U: Send + 'static>(
        self,
        needs_worker: NeedsWorker,
        stage: impl FnOnce(Result<T, TaskError>) -> Result<U, TaskError> + Send + 'static,
    ) -> TaskHandle<U> {
        let input = self.into_output();
        TaskHandle::new(if input.cell().pool().propagates_span() {
            let span = Carried::span_if(true);
            input.then(needs_worker, OwnPool, move |outcome| span.run(|| stage(outcome)))
        } else {
            input.then(needs_worker, OwnPool, stage)
        })
    }
}

impl<T: Send + 'static, E: Into<Box<dyn Error + Send + Sync>> + Send + 'static>
    TaskHandle<Result<T, E>>
{
    /// Turns the task's own `Err` into [`TaskError::Failed`], from which it can be downcast.
    pub fn fail_on_err(self) -> TaskHandle<T> {
        self.then_run(Never, |outcome| outcome?.map_err(|error| TaskError::Failed(error.into())))
    }
}

struct OwnPool;

impl Scheduler for OwnPool {
    fn schedule(stage: CellRef) {
        schedule(stage);
    }
}

/// The task that a stage has started. It is cancelled if the chain was while that stage ran.
struct Started<T>(Option<Output<T>>);

impl<T> Drop for Started<T> {
    fn drop(&mut self) {
        self.0.as_ref().inspect(|task| _ = abort(&task.cell(), Abort::Cancelled));
    }
}

/// Waits for a stage that starts a task, and then for that task.
enum Flatten<T> {
    Starting(Output<Started<T>>),
    Started(Output<T>),
}

impl<T: Send> Work for Flatten<T> {
    type Value = T;

    fn run(self) -> Result<T, TaskError> {
        match self {
            Self::Starting(failed) => {
                failed.into_outcome().map(|_| unreachable!("it would have started"))
            }
            Self::Started(task) => task.into_outcome(),
        }
    }

    fn link(&mut self, this: &CellRef) -> Next {
        let link = match self {
            Self::Starting(stage) => stage.link(this),
            Self::Started(task) => task.link(this),
        };
        match link {
            Link::Made => Next::WaitForAnother(None),
            Link::AlreadyDone { failed } => self.input_done(this, failed),
        }
    }

    fn input_done(&mut self, this: &CellRef, failed: bool) -> Next {
        if let Self::Starting(stage) = self
            && !failed
            && let Some(Ok(mut started)) = stage.take()
            && let Some(task) = started.0.take()
        {
            *self = Self::Started(task);
            return self.link(this);
        }
        Next::RunHere
    }

    fn inputs(&self, inputs: &mut Vec<CellRef>) {
        inputs.push(match self {
            Self::Starting(stage) => stage.cell().clone(),
            Self::Started(task) => task.cell().clone(),
        });
    }
}
