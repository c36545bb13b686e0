//! The handle of a submitted task.

use std::fmt;
use std::mem::ManuallyDrop;
use std::pin::Pin;
use std::task::{Context, Poll};
use std::time::Duration;

use crate::cancel::{Canceller, cancel, cancel_tied};
use crate::error::TaskError;
use crate::raw::cell::{Borrowed, Output, Ties, Work};
use crate::sync::Deadline;
use crate::wait::Ticket;
use crate::{block, help};

/// The outcome of a submitted task: [`get`](Self::get) it, or `.await` it on any runtime.
///
/// Dropping the handle does not cancel the task.
///
/// ```
/// # use std::time::Duration;
/// # use threadpool_engine::ThreadPool;
/// let pool = ThreadPool::builder("io").build()?;
/// let task = pool.submit(|| 6 * 7)?;
/// if !task.wait_timeout(Duration::from_secs(60)) {
///     task.cancel();
/// }
/// assert_eq!(task.get()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use = "the task runs anyway; use `execute` if its outcome does not matter"]
pub struct TaskHandle<T> {
    /// `None` only while the handle is being consumed.
    output: Option<Output<T>>,
    /// Where the waker of the last poll waits.
    polled: Option<Ticket>,
}

impl<T> TaskHandle<T> {
    #[inline]
    pub(crate) fn new(output: Output<T>) -> Self {
        Self { output: Some(output), polled: None }
    }

    #[inline]
    pub(crate) fn cell(&self) -> Borrowed<'_> {
        self.output.as_ref().expect("a handle has its output").cell()
    }

    #[inline]
    pub(crate) fn output(&mut self) -> &mut Output<T> {
        self.output.as_mut().expect("a handle has its output")
    }

    #[inline(always)]
    pub(crate) fn into_output(self) -> Output<T> {
        let mut this = ManuallyDrop::new(self);
        this.forget_waker();
        this.output.take().expect("a handle has its output")
    }

    /// The handle of some work that waits for this task, and takes over its pool and its ties.
    #[inline]
    pub(crate) fn derive<W: Work + 'static>(
        self,
        work: impl FnOnce(Output<T>) -> W,
    ) -> TaskHandle<W::Value> {
        let (pool, ties) = (self.cell().pool(), self.cell().ties());
        TaskHandle::new(Output::dependent(pool, ties, work(self.into_output())))
    }

    /// Waits for the task, and returns its value or why there is none.
    ///
    /// On a worker of the task's own pool, a task that has not started runs right here, like a
    /// function call. So a task may wait for its children even on a pool of one thread.
    #[inline(always)]
    pub fn get(self) -> Result<T, TaskError> {
        let output = self.into_output();
        if !output.cell().is_done() {
            help::until_done(output.cell())?;
        }
        output.into_outcome()
    }

    /// Waits at most `timeout`, and returns whether the task is done. It never runs the task.
    pub fn wait_timeout(&self, timeout: Duration) -> bool {
        block::until_done(&self.cell(), Deadline::after(timeout))
    }

    /// Whether [`get`](Self::get) would return at once.
    #[inline]
    pub fn is_done(&self) -> bool {
        self.cell().is_done()
    }

    /// Returns true if the task will never start. Its closure has then been dropped and its place
    /// in the queue is free.
    ///
    /// A task that is running is asked to stop through its [`CancelToken`](crate::CancelToken). The
    /// handle still gets whatever it returns.
    ///
    /// On a chain or a group, this cancels every part, and the answer is about the last.
    pub fn cancel(&self) -> bool {
        cancel(&self.cell())
    }

    /// A way to cancel the task while another thread has the handle.
    pub fn canceller(&self) -> Canceller {
        Canceller(self.cell().clone())
    }

    /// Makes dropping this handle, or that of a chain built on it, [`cancel`](Self::cancel) it.
    /// This ties a task to a request that may go away.
    pub fn cancel_on_drop(self) -> Self {
        self.cell().tie();
        self
    }

    #[inline(always)]
    pub(crate) fn forget_waker(&mut self) {
        #[cold]
        fn remove(cell: Borrowed<'_>, ticket: Ticket) {
            let _dropped_after_the_lock = cell.watchers().lock().remove(ticket);
        }
        if let Some(ticket) = self.polled.take() {
            remove(self.cell(), ticket);
        }
    }
}

impl<T> Future for TaskHandle<T> {
    type Output = Result<T, TaskError>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        if !self.is_done() {
            self.forget_waker();
            let ticket = self.cell().watch(context.waker().clone());
            self.polled = Some(ticket);
            if !self.is_done() {
                return Poll::Pending;
            }
        }
        Poll::Ready(self.output().take().expect("the handle was already awaited to its end"))
    }
}

// The value lives in the cell, not in the handle.
impl<T> Unpin for TaskHandle<T> {}

impl<T> Drop for TaskHandle<T> {
    #[inline]
    fn drop(&mut self) {
        self.forget_waker();
        if self.cell().ties() != Ties::NONE && !self.is_done() {
            cancel_tied(&self.cell());
        }
    }
}

impl<T> fmt::Debug for TaskHandle<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("TaskHandle").field("is_done", &self.is_done()).finish_non_exhaustive()
    }
}
