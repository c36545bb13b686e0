//! Tasks that go ahead of others.

use crate::handle::TaskHandle;
use crate::pool::PoolHandle;
use crate::task::Rejected;

impl PoolHandle {
    /// A way to submit tasks that start before any waiting task of a lower priority. A plain task
    /// has 0. Within a level they start in the order of their submits.
    ///
    /// The bound and the policies are the same. `DiscardOldest` evicts from the lowest level, which
    /// may be the new task's.
    ///
    /// ```
    /// # use threadpool_engine::ThreadPool;
    /// let pool = ThreadPool::builder("io").build()?;
    /// assert_eq!(pool.with_priority(5).submit(|| "urgent")?.get()?, "urgent");
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn with_priority(&self, priority: u32) -> Prioritized<'_> {
        Prioritized { pool: self, priority }
    }
}

/// Submits with one priority. See [`PoolHandle::with_priority`].
#[derive(Clone, Copy, Debug)]
#[must_use]
pub struct Prioritized<'a> {
    pool: &'a PoolHandle,
    priority: u32,
}

impl Prioritized<'_> {
    /// As [`PoolHandle::execute`].
    pub fn execute(&self, work: impl FnOnce() + Send + 'static) -> Result<(), Rejected> {
        self.pool.shared().execute(self.priority, work)
    }

    /// As [`PoolHandle::submit`].
    pub fn submit<T: Send + 'static>(
        &self,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        self.pool.shared().submit(self.priority, work).map(TaskHandle::new)
    }
}
