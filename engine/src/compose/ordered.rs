//! Tasks that take turns.

use std::cell::Cell;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, LazyLock};

use crate::admission::Route;
use crate::context::with_pool;
use crate::error::TaskError;
use crate::handle::TaskHandle;
use crate::lanes::Turn;
use crate::owed::rehome;
use crate::pool::PoolHandle;
use crate::raw::cell::{self, Work};
use crate::raw::entry::Entry;
use crate::shared::Shared;
use crate::task::Rejected;

impl PoolHandle {
    /// A way to submit tasks that run one at a time, in the order of their submits. Other keys run
    /// in parallel. Keys are told apart by a 64-bit hash, so use one type for them.
    ///
    /// A key holds one worker at most, its waiting tasks count towards the queue's capacity, and it
    /// takes no memory while it has no task.
    ///
    /// A task never overtakes its lane. So where `CallerRuns` would make it, the submitter waits for
    /// room instead. It gets [`Rejected`] where a rejection handler would, and where it may not
    /// wait because it is a worker of the pool or inside one of its lanes.
    ///
    /// ```
    /// # use std::sync::mpsc;
    /// # use threadpool_engine::ThreadPool;
    /// let pool = ThreadPool::builder("events").build()?;
    /// let (log, logged) = mpsc::channel();
    /// for (event, log) in [("opened", log.clone()), ("paid", log)] {
    ///     pool.ordered_by("account 7").execute(move || log.send(event).unwrap())?;
    /// }
    /// assert!(logged.iter().eq(["opened", "paid"]));
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn ordered_by(&self, key: impl Hash) -> Ordered<'_> {
        static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::new);
        Ordered { pool: self, key: HASHER.hash_one(key) }
    }
}

/// Submits to one lane. See [`PoolHandle::ordered_by`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Ordered<'a> {
    pool: &'a PoolHandle,
    key: u64,
}

impl Ordered<'_> {
    /// As [`PoolHandle::execute`].
    pub fn execute(&self, work: impl FnOnce() + Send + 'static) -> Result<(), Rejected> {
        self.submit(work).map(drop)
    }

    /// As [`PoolHandle::submit`]. On a worker, `get` also runs the tasks ahead in the lane.
    ///
    /// A task that gets a later task of its own lane would wait for itself. It has
    /// [`TaskError::Failed`] at once instead, and the later task runs in its turn. The same goes
    /// for a chain or a group that cannot end without the later task.
    pub fn submit<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        let pool = self.pool.shared();
        match pool.needs_carrying() {
            None => self.join(work),
            Some(weight) => self.join(pool.carried(weight).wrap(work)),
        }
    }

    #[inline(always)]
    fn join<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        let pool = self.pool.shared();
        let turn = Cell::new(Turn::new(pool.id, self.key));
        let place = Place(turn.get());
        let (cell, output) = cell::waiting(pool.id, InLane { work, place });
        // A task that is refused after it has joined must not hold its lane up from inside the error.
        pool.admit(Entry::Cell(cell), Route::Lane(&turn))
            .inspect_err(|_| pool.end_turn(&turn.get()))?;
        Ok(TaskHandle::new(output))
    }
}

struct InLane<F> {
    /// First, so that it is dropped before the next task can start.
    work: F,
    place: Place,
}

impl<F: FnOnce() -> T + Send, T: Send> Work for InLane<F> {
    type Value = T;

    #[inline(always)]
    fn run(self) -> Result<T, TaskError> {
        Ok(self.place.0.take(self.work))
    }

    fn turn(&mut self) -> Option<&mut Turn> {
        Some(&mut self.place.0)
    }
}

/// Hands the lane on, however its task ends.
struct Place(Turn);

impl Drop for Place {
    fn drop(&mut self) {
        with_pool(self.0.pool, |pool| pool.inspect(|pool| pool.end_turn(&self.0)).is_some());
    }
}

impl Shared {
    fn end_turn(self: &Arc<Self>, turn: &Turn) {
        if self.is_in_forked_child() {
            return;
        }
        let mut locked = self.lock_giving_way();
        let mut next = locked.lanes.leave(turn).map(Entry::Cell);
        if next.is_some() {
            // Under the same lock, so that the pool is never seen without the task.
            drop(self.try_accept(locked, &mut next, Route::Promoted));
        } else {
            drop(locked);
        }
        if let Some(Entry::Cell(threadless)) = next {
            rehome(threadless);
        }
        self.report_release();
    }
}
