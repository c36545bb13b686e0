//! A parallel map with a window.

use std::collections::VecDeque;
use std::iter::Fuse;
use std::sync::Arc;

use crate::admission::{Obstacle, Route};
use crate::error::TaskError;
use crate::handle::TaskHandle;
use crate::pool::PoolHandle;
use crate::raw::cell::{CellRef, Output};
use crate::raw::entry::Entry;
use crate::shared::Shared;

impl PoolHandle {
    /// Runs `work` on each item, at most `in_flight` at a time, and yields the outcomes in the
    /// items' order. Memory does not grow with their number.
    ///
    /// It is lazy, like any iterator, and waits as [`TaskHandle::get`] does. On a full pool it
    /// waits for room whatever the policy. Dropping it leaves the tasks in flight to finish.
    ///
    /// ```
    /// # use threadpool_engine::ThreadPool;
    /// let pool = ThreadPool::builder("io").build()?;
    /// let squares: Result<Vec<_>, _> = pool.map_bounded(1_u32.., 16, |n| n * n).take(4).collect();
    /// assert_eq!(squares?, [1, 4, 9, 16]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Panics
    ///
    /// If `in_flight` is 0.
    pub fn map_bounded<I, U, F>(
        &self,
        items: I,
        in_flight: usize,
        work: F,
    ) -> impl Iterator<Item = Result<U, TaskError>> + use<I, U, F>
    where
        I: IntoIterator<Item: Send + 'static>,
        U: Send + 'static,
        F: Fn(I::Item) -> U + Send + Sync + 'static,
    {
        let (pool, work) = (Arc::clone(self.shared()), Arc::new(work));
        let tasks = items.into_iter().map(move |item| {
            let work = Arc::clone(&work);
            pool.new_cell(move || work(item))
        });
        BoundedMap::new(self.shared(), tasks, in_flight)
    }
}

pub(super) struct BoundedMap<I, U> {
    pool: Arc<Shared>,
    tasks: Fuse<I>,
    limit: usize,
    window: VecDeque<Output<U>>,
    /// The window's last task, if the pool had no room for it yet.
    held_back: Option<CellRef>,
}

impl<I: Iterator, U> BoundedMap<I, U> {
    pub(super) fn new(pool: &Arc<Shared>, tasks: I, limit: usize) -> Self {
        assert!(limit > 0, "in_flight is 0, but it must be at least 1");
        Self {
            pool: Arc::clone(pool),
            tasks: tasks.fuse(),
            limit,
            window: VecDeque::new(),
            held_back: None,
        }
    }
}

impl<I: Iterator<Item = (CellRef, Output<U>)>, U> Iterator for BoundedMap<I, U> {
    type Item = Result<U, TaskError>;

    fn next(&mut self) -> Option<Self::Item> {
        loop {
            if let Some(cell) = self.held_back.take() {
                // While there is a result to wait for instead, the task can stay here.
                self.held_back = self.pool.start_mapped(cell, self.window.len() == 1);
            }
            if self.held_back.is_some() || self.window.len() == self.limit {
                break;
            }
            let Some((cell, output)) = self.tasks.next() else { break };
            self.window.push_back(output);
            self.held_back = Some(cell);
        }
        self.window.pop_front().map(|output| TaskHandle::new(output).get())
    }
}

impl Shared {
    /// The task comes back if there is no room, and it is not `urgent`.
    fn start_mapped(self: &Arc<Self>, cell: CellRef, urgent: bool) -> Option<CellRef> {
        let cell = self.enqueue_with_permit(cell, false)?;
        let mut task = Some(Entry::Cell(cell.clone()));
        let refusal = match self.accept_waiting(&mut task, Route::PLAIN, |_| urgent).err()? {
            Obstacle::Saturated(_) => None,
            Obstacle::Refused(reason, cause) => Some((reason, cause)),
        };
        match refusal {
            None if !urgent => return Some(cell),
            Some((reason, cause)) if !cell.is_pinned() => drop(self.refuse(task?, reason, cause)),
            _ => self.run_on_submitter(task?),
        }
        None
    }
}
