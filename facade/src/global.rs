//! The global pool.

use std::error::Error;
use std::fmt;

use once_cell::sync::OnceCell;
use threadpool_engine::{
    ConfigError, PoolHandle, Rejected, TaskHandle, ThreadPool, ThreadPoolBuilder,
};

use crate::rejection_log::with_rejection_log;

static GLOBAL: OnceCell<ThreadPool> = OnceCell::new();

/// The global pool, built on first use.
///
/// Its threads are `myPool-0`, `myPool-1` and so on, and it has a new [`ThreadPool`]'s defaults:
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
    #[inline]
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
        GLOBAL.get_or_init(|| {
            with_rejection_log(ThreadPool::builder("myPool"))
                .build()
                .expect("the defaults are valid")
        })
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
    pub fn init(builder: ThreadPoolBuilder) -> Result<(), InitError> {
        let pool = with_rejection_log(builder).build()?;
        GLOBAL.set(pool).map_err(|_| InitError::AlreadyInitialized)
    }
}

/// Why [`ThreadPoolUtils::init`] changed nothing.
#[derive(Debug)]
#[non_exhaustive]
pub enum InitError {
    /// A setting breaks a rule.
    Invalid(ConfigError),
    /// The global pool has been used or initialized before.
    AlreadyInitialized,
}

impl fmt::Display for InitError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(error) => error.fmt(f),
            Self::AlreadyInitialized => f.write_str(
                "the global pool exists already: call init before its first use, or change it with \
                 ThreadPoolUtils::thread_pool().adjust(..)",
            ),
        }
    }
}

impl Error for InitError {}

impl From<ConfigError> for InitError {
    fn from(error: ConfigError) -> Self {
        Self::Invalid(error)
    }
}
