//! Tasks that take turns.

use std::cell::RefCell;
use std::hash::{BuildHasher, Hash, RandomState};
use std::sync::{Arc, LazyLock};

use crate::admission::Route;
use crate::context::with_pool;
use crate::directory::PoolId;
use crate::error::TaskError;
use crate::handle::TaskHandle;
use crate::lanes::Turn;
use crate::owed::rehome;
use crate::pool::PoolHandle;
use crate::raw::cell::{self, CellRef, Work};
use crate::raw::entry::Entry;
use crate::shared::Shared;
use crate::span::Carried;
use crate::sync::per_thread;
use crate::task::Rejected;

impl PoolHandle {
    /// A way to submit tasks that run one at a time, in the order of their submits. Other keys run
    /// in parallel. Keys are told apart by a 64-bit hash, so use one type for them.
    ///
    /// A key holds one worker at most, its waiting tasks count towards the queue's capacity, and it
    /// takes no memory while it has no task.
    ///
    /// A task never overtakes its lane. So where `CallerRuns` would make it, the submitter waits for
    /// room instead; and a worker of the pool, which may not wait, gets [`Rejected`].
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
    /// [`TaskError::Failed`] at once instead, and the later task runs in its turn.
    pub fn submit<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        let (pool, turn) = (self.pool.shared(), Turn::new(self.key));
        let span = Carried::current_if(pool.id.propagates_span());
        let in_lane = InLane {
            work: move || span.run(work),
            place: Place { pool: pool.id, turn: turn.clone() },
        };
        let (cell, output) = cell::waiting(pool.id, in_lane);
        // A task that is refused after it has joined must not hold its lane up from inside the error.
        pool.admit(Entry::Cell(cell), Route::Lane(&turn)).inspect_err(|_| pool.end_turn(&turn))?;
        Ok(TaskHandle::new(output))
    }
}

per_thread! {
    /// The lanes whose tasks are on this thread's stack.
    static INSIDE: RefCell<Vec<(PoolId, u64)>> = RefCell::new(Vec::new());
}

/// Whether the cell is parked behind a task that this thread is inside.
pub(crate) fn is_behind_this_thread(cell: &CellRef) -> bool {
    let is_inside =
        |lane| INSIDE.try_with(|inside| inside.borrow().contains(&lane)).unwrap_or(false);
    !cell.is_placed() && cell.turn().is_some_and(|turn| is_inside((cell.pool(), turn.key)))
}

struct InLane<F> {
    /// First, so that it is dropped before the next task can start.
    work: F,
    place: Place,
}

impl<F: FnOnce() -> T + Send, T: Send> Work for InLane<F> {
    type Value = T;

    fn run(self) -> Result<T, TaskError> {
        struct Leave;
        impl Drop for Leave {
            fn drop(&mut self) {
                INSIDE.with(|inside| inside.borrow_mut().pop());
            }
        }
        let lane = (self.place.pool, self.place.turn.key);
        let _leave = INSIDE.try_with(|inside| inside.borrow_mut().push(lane)).map(|()| Leave);
        Ok((self.work)())
    }

    fn turn(&self) -> Option<Turn> {
        Some(self.place.turn.clone())
    }
}

/// Hands the lane on, however its task ends.
struct Place {
    pool: PoolId,
    turn: Turn,
}

impl Drop for Place {
    fn drop(&mut self) {
        with_pool(self.pool, |pool| pool.inspect(|pool| pool.end_turn(&self.turn)).is_some());
    }
}

impl Shared {
    fn end_turn(self: &Arc<Self>, turn: &Turn) {
        if self.is_in_forked_child() {
            return;
        }
        let mut locked = self.lock();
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
