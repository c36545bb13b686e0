//! Stages that follow one task.

use std::error::Error;

use crate::error::TaskError;
use crate::handle::TaskHandle;
use crate::owed::schedule;
use crate::raw::cell::{CellRef, Link, Next, Output, Work};
use crate::span::Carried;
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
    pub fn then_apply<U: Send + 'static>(
        self,
        stage: impl FnOnce(T) -> U + Send + 'static,
    ) -> TaskHandle<U> {
        self.then_run::<ON_SUCCESS, _>(|outcome| outcome.map(stage))
    }

    /// Runs `stage` on the value, and goes on with the task that it starts. A failure skips it.
    pub fn then_compose<U: Send + 'static>(
        self,
        stage: impl FnOnce(T) -> Result<TaskHandle<U>, Rejected> + Send + 'static,
    ) -> TaskHandle<U> {
        // If the chain is cancelled while the stage runs, dropping its result must reach that task.
        let starting =
            self.then_run::<ON_SUCCESS, _>(|outcome| Ok(stage(outcome?)?.cancel_on_drop()));
        starting.derive(Flatten::Starting)
    }

    /// Runs `stage` on a failure, whose place its value takes. A success skips it.
    pub fn recover(self, stage: impl FnOnce(TaskError) -> T + Send + 'static) -> Self {
        self.then_run::<ON_FAILURE, _>(|outcome| Ok(outcome.unwrap_or_else(stage)))
    }

    #[inline]
    fn then_run<const WHEN: u8, U: Send + 'static>(
        self,
        stage: impl FnOnce(Result<T, TaskError>) -> Result<U, TaskError> + Send + 'static,
    ) -> TaskHandle<U> {
        if self.cell().pool().propagates_span() {
            let span = Carried::current();
            self.derive(|input| Stage::<WHEN, _, _> {
                input,
                stage: move |outcome| span.run(|| stage(outcome)),
            })
        } else {
            self.derive(|input| Stage::<WHEN, _, _> { input, stage })
        }
    }
}

impl<T: Send + 'static, E: Into<Box<dyn Error + Send + Sync>> + Send + 'static>
    TaskHandle<Result<T, E>>
{
    /// Turns the task's own `Err` into [`TaskError::Failed`], from which it can be downcast.
    pub fn fail_on_err(self) -> TaskHandle<T> {
        self.then_run::<NEVER, _>(|outcome| {
            outcome?.map_err(|error| TaskError::Failed(error.into()))
        })
    }
}

// When a stage calls users' code, and so needs a worker.
const ON_SUCCESS: u8 = 0;
const ON_FAILURE: u8 = 1;
const NEVER: u8 = 2;

struct Stage<const WHEN: u8, T, F> {
    input: Output<T>,
    stage: F,
}

impl<const WHEN: u8, T, U: Send, F> Work for Stage<WHEN, T, F>
where
    F: FnOnce(Result<T, TaskError>) -> Result<U, TaskError> + Send,
{
    type Value = U;

    fn run(self) -> Result<U, TaskError> {
        (self.stage)(self.input.into_outcome())
    }

    fn link(&mut self, this: &CellRef) -> Next {
        match self.input.link(this) {
            Link::Made => Next::Wait,
            Link::AlreadyDone { failed } => self.input_done(this, failed),
        }
    }

    fn input_done(&mut self, _: &CellRef, failed: bool) -> Next {
        let needs_worker = WHEN == if failed { ON_FAILURE } else { ON_SUCCESS };
        if needs_worker { Next::Schedule(schedule) } else { Next::RunHere }
    }

    fn inputs(&self, inputs: &mut Vec<CellRef>) {
        inputs.push(self.input.cell().clone());
    }
}

/// Waits for a stage that starts a task, and then for that task.
enum Flatten<T> {
    Starting(Output<TaskHandle<T>>),
    Started(Output<T>),
}

impl<T: Send> Work for Flatten<T> {
    type Value = T;

    fn run(self) -> Result<T, TaskError> {
        match self {
            Self::Starting(failed) => failed.into_outcome()?.get(),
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
            && let Some(Ok(task)) = stage.take()
        {
            *self = Self::Started(task.into_output());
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
