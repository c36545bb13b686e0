//! Submitting from async code.

use std::future::poll_fn;
use std::sync::Arc;
use std::task::{Poll, Waker};

use crate::admission::{Obstacle, Route};
use crate::handle::TaskHandle;
use crate::policy::left_over;
use crate::pool::PoolHandle;
use crate::raw::entry::Entry;
use crate::shared::Shared;
use crate::task::Rejected;
use crate::wait::Ticket;

impl PoolHandle {
    /// As [`submit`](Self::submit), but on a full pool it awaits room, whatever the policy, and
    /// holds no thread meanwhile. If the future is dropped first, the task is dropped too.
    ///
    /// ```
    /// # use threadpool_engine::{PoolHandle, TaskError};
    /// async fn handle_request(pool: &PoolHandle) -> Result<u32, TaskError> {
    ///     // If the client goes away, so does the task.
    ///     pool.submit_async(|| 6 * 7).await?.cancel_on_drop().await
    /// }
    /// ```
    ///
    /// # Errors
    ///
    /// If the pool is shut down, or needs a thread and cannot start one.
    pub async fn submit_async<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        let pool = self.shared();
        let (cell, output) = pool.new_cell(work);
        if let Some(cell) = pool.offer(0, cell, Entry::Cell) {
            let mut applicant = Applicant { pool, task: Some(Entry::Cell(cell)), ticket: None };
            poll_fn(|context| applicant.poll(context.waker())).await?;
        }
        Ok(TaskHandle::new(output))
    }
}

struct Applicant<'a> {
    pool: &'a Arc<Shared>,
    task: Option<Entry>,
    ticket: Option<Ticket>,
}

impl Applicant<'_> {
    fn poll(&mut self, waker: &Waker) -> Poll<Result<(), Rejected>> {
        self.leave_line();
        loop {
            // Wakers are users' code, so this one is copied and dropped outside the lock.
            let waker = waker.clone();
            let waiting = match self.pool.accept_waiting(&mut self.task, Route::PLAIN, |_| false) {
                Ok(()) => return Poll::Ready(Ok(())),
                Err(Obstacle::Saturated(mut locked)) => locked.wait_for_room(Route::PLAIN, waker),
                Err(Obstacle::Refused(reason, cause)) => {
                    let entry = left_over(&mut self.task);
                    return Poll::Ready(Err(self.pool.refuse(entry, reason, cause)));
                }
            };
            if let Ok(ticket) = waiting {
                self.ticket = Some(ticket);
                return Poll::Pending;
            }
        }
    }

    /// Returns whether it had been called already.
    fn leave_line(&mut self) -> bool {
        let Some(ticket) = self.ticket.take() else { return false };
        let mut locked = self.pool.lock();
        let waker = locked.room_waiters.remove(ticket);
        locked.flag_room_waiters();
        drop(locked);
        waker.is_none()
    }
}

impl Drop for Applicant<'_> {
    fn drop(&mut self) {
        if self.leave_line() {
            // The room that it was called for goes to the next in line.
            self.pool.offer_room();
        }
    }
}
