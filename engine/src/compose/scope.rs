//! Tasks that borrow.

use std::fmt;
use std::sync::Arc;

use super::map::BoundedMap;
use crate::admission::Route;
use crate::error::TaskError;
use crate::help::run_if_queued;
use crate::pool::PoolHandle;
use crate::raw::cell::{CellRef, Intent};
use crate::raw::entry::Entry;
use crate::raw::scope::Scope;
use crate::settings::RejectionPolicy;
use crate::shared::Shared;

impl PoolHandle {
    /// Runs `body`, whose tasks may borrow from the caller's stack, and waits for all of them.
    ///
    /// Every such task runs: on its submitter if the pool refuses it, and in spite of
    /// `DiscardOldest` and `shutdown_now`. On a worker, the wait runs them as
    /// [`get`](crate::TaskHandle::get) would.
    ///
    /// ```
    /// # use threadpool_engine::ThreadPool;
    /// let pool = ThreadPool::builder("io").build()?;
    /// let mut numbers = [1, 2, 3, 4];
    /// pool.scope(|scope| {
    ///     for number in &mut numbers {
    ///         scope.execute(|| *number *= 10);
    ///     }
    /// });
    /// assert_eq!(numbers, [10, 20, 30, 40]);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// A task cannot borrow what ends before the scope does:
    ///
    /// ```compile_fail,E0597
    /// # let pool = threadpool_engine::ThreadPool::builder("io").build().unwrap();
    /// pool.scope(|scope| {
    ///     let short_lived = 1;
    ///     let borrowed = &short_lived;
    ///     scope.execute(move || println!("{borrowed}"));
    /// });
    /// ```
    ///
    /// # Panics
    ///
    /// With the panic of `body` or of a task, once all the tasks are done.
    pub fn scope<'env, R>(
        &'env self,
        body: impl for<'scope> FnOnce(&'scope Scope<'scope, 'env>) -> R,
    ) -> R {
        Scope::enter(self.shared(), body)
    }
}

impl<'scope> Scope<'scope, '_> {
    /// Runs `work` on the pool, or here if the pool refuses it. Under `Block` it waits for room.
    #[inline]
    pub fn execute(&'scope self, work: impl FnOnce() + Send + 'scope) {
        let pool = self.pool;
        if let Some(weight) = pool.needs_carrying() {
            pool.admit_scoped(self.task(pool.carried(weight).wrap(work), false));
        } else if pool.take_permit() {
            let cell = self.task(work, true);
            pool.enqueue(Entry::Cell(cell));
        } else {
            pool.admit_scoped(self.task(work, false));
        }
    }

    /// [`PoolHandle::map_bounded`], with items, results and a function that may borrow.
    ///
    /// # Panics
    ///
    /// If `in_flight` is 0.
    pub fn map_bounded<I, U, F>(
        &'scope self,
        items: I,
        in_flight: usize,
        work: F,
    ) -> impl Iterator<Item = Result<U, TaskError>>
    where
        I: IntoIterator<Item: Send + 'scope>,
        U: Send + 'scope,
        F: Fn(I::Item) -> U + Send + Sync + 'scope,
    {
        let work = Arc::new(work);
        let tasks = items.into_iter().map(move |item| {
            let (work, carried) = (Arc::clone(&work), self.pool.carried_if_any());
            self.task_with_output(move || carried.run(|| work(item)))
        });
        BoundedMap::new(self.pool, tasks, in_flight)
    }
}

impl fmt::Debug for Scope<'_, '_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Scope").field("pool", &self.pool.name).finish_non_exhaustive()
    }
}

impl Shared {
    /// Runs a task of a scope that is ending, if this thread may. One that has no place was held
    /// back by a map that has been dropped or forgotten, or its submitter is waiting for room.
    pub(crate) fn help_with(&self, cell: &CellRef) {
        if cell.is_placed() {
            return run_if_queued(cell);
        }
        if let Some(claim) = cell.claim_shared(Intent::Run) {
            if claim.cell().is_placed() {
                self.release_dead();
            }
            claim.run(|_| {}).publish();
        }
    }

    fn admit_scoped(self: &Arc<Self>, cell: CellRef) {
        let Some(cell) = self.enqueue_with_permit(cell, false) else { return };
        let mut task = Some(Entry::Cell(cell));
        drop(self.accept_waiting(&mut task, Route::PLAIN, |locked| {
            locked.settings.rejection == RejectionPolicy::Block
        }));
        task.into_iter().for_each(|entry| self.run_on_submitter(entry));
    }

    pub(super) fn run_on_submitter(&self, entry: Entry) {
        if self.owns_current_thread() {
            self.run_nested(entry)
        } else {
            entry.into_linked_task().run()
        }
    }
}
