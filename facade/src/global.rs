//! The global pool.

use threadpool_engine::{PoolHandle, Rejected, TaskHandle, ThreadPoolBuilder};

use crate::error::ManagerError;
use crate::manager::{MANAGER, Manager};

/// The global pool, built on first use.
///
/// Its threads are `myPool-0`, `myPool-1` and so on, and it has a new [`ThreadPool`](crate::ThreadPool)'s defaults:
/// twice as many core threads as CPUs, one more at most, and a queue of 20,000. A rejection is
/// logged as a `tracing` warning, at most once a second. Its tasks finish before the process exits.
///
/// ```
/// # use threadpool_utils::ThreadPoolUtils;
/// let length = ThreadPoolUtils::submit(|| "blocking work".len())?;
/// assert_eq!(length.get()?, 13);
/// assert_eq!(ThreadPoolUtils::thread_pool().status().completed_count, 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[derive(Debug)]
#[non_exhaustive]
pub struct ThreadPoolUtils;

impl ThreadPoolUtils {
    /// [`PoolHandle::execute`] on the global pool.
    #[inline(always)]
    pub fn execute(work: impl FnOnce() + Send + 'static) -> Result<(), Rejected> {
        Self::thread_pool().execute(work)
    }

    /// [`PoolHandle::submit`] on the global pool.
    #[inline]
    pub fn submit<T: Send + 'static>(
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<TaskHandle<T>, Rejected> {
        Self::thread_pool().submit(work)
    }

    /// The global pool itself, for its status, adjustments and everything else.
    #[inline]
    pub fn thread_pool() -> &'static PoolHandle {
        MANAGER.global()
    }

    /// Builds the global pool from `builder` in place of the defaults. Rejections are still logged.
    ///
    /// ```
    /// # use threadpool_utils::{ThreadPool, ThreadPoolUtils};
    /// ThreadPoolUtils::init(ThreadPool::builder("app").max_threads(64))?;
    /// assert_eq!(ThreadPoolUtils::thread_pool().status().max_threads, 64);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a setting breaks a rule, or the global pool exists already. Nothing has changed then.
    pub fn init(builder: ThreadPoolBuilder) -> Result<(), ManagerError> {
        MANAGER.init_global(builder)
    }

    /// Builds a pool that lives until the process exits, and is known by its builder's name. What a
    /// configuration file says about that name goes on top. Its rejections are logged.
    ///
    /// ```
    /// # use threadpool_utils::{ThreadPool, ThreadPoolUtils};
    /// ThreadPoolUtils::register(ThreadPool::builder("mail").max_threads(4))?;
    /// ThreadPoolUtils::pool("mail")?.execute(|| println!("sent"))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If a setting breaks a rule, or the name is taken. A file's pool takes it once it is used.
    pub fn register(builder: ThreadPoolBuilder) -> Result<PoolHandle, ManagerError> {
        MANAGER.register(builder)
    }

    /// The pool of this name: a registered one, one from a file, or the global one.
    ///
    /// # Errors
    ///
    /// If there is none. The error lists the names that there are.
    pub fn pool(name: &str) -> Result<PoolHandle, ManagerError> {
        Ok(MANAGER.in_use(name)?.pool.handle())
    }

    /// Lists, adjusts and monitors the named pools.
    pub fn manager() -> &'static Manager {
        &MANAGER
    }

    /// Drains and shuts down every managed pool, the global one included. Get the handle or await
    /// it, but not on one of their workers.
    ///
    /// The exit would drain them too, but this does it while logging and the async runtime are still
    /// alive. Their tasks may submit to each other meanwhile. The handle fails if a backlog stopped
    /// shrinking for its `shutdown_timeout`.
    pub fn shutdown_all() -> TaskHandle<()> {
        MANAGER.shutdown_all()
    }
}
