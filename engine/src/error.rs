//! What can go wrong with a setting or a task.

use std::any::Any;
use std::error::Error;
use std::fmt;
use std::sync::{Mutex, PoisonError};

/// A setting that a pool cannot take. Nothing was built or changed.
///
/// ```
/// # use threadpool_engine::ThreadPool;
/// let error = ThreadPool::builder("io").max_threads(0).build().unwrap_err();
/// assert_eq!(error.to_string(), "max_threads is 0, but it must be at least 1");
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigError {
    setting: &'static str,
    value: String,
    rule: String,
}

impl ConfigError {
    pub(crate) fn new(
        setting: &'static str,
        value: impl fmt::Debug,
        rule: impl Into<String>,
    ) -> Self {
        Self { setting, value: format!("{value:?}"), rule: rule.into() }
    }

    /// The setting at fault, by the name of its builder method.
    pub fn setting(&self) -> &'static str {
        self.setting
    }
}

impl fmt::Display for ConfigError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} is {}, but it must {}", self.setting, self.value, self.rule)
    }
}

impl Error for ConfigError {}

/// Why a pool did not take a task, or gave it up before it started.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum RejectReason {
    /// Every thread was busy and the queue was full.
    Saturated,
    /// The pool was shut down, the process is exiting, or the pool is a forked child's copy.
    ShutDown,
    /// The task needed a new thread, and none could be started.
    SpawnFailed,
}

impl fmt::Display for RejectReason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Saturated => "every thread is busy and the queue is full",
            Self::ShutDown => "the pool is shut down",
            Self::SpawnFailed => "a thread could not be started",
        })
    }
}

impl Error for RejectReason {}

/// Why a [`TaskHandle`](crate::TaskHandle) has no value.
#[derive(Debug)]
#[non_exhaustive]
pub enum TaskError {
    /// The task panicked.
    Panicked(Panic),
    /// The task reported an error of its own.
    Failed(Box<dyn Error + Send + Sync>),
    /// The task was cancelled.
    Cancelled,
    /// The task was refused, discarded, evicted or taken back.
    Rejected(RejectReason),
    /// The task did not finish in the time that it was given.
    TimedOut,
}

impl fmt::Display for TaskError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Panicked(panic) => panic.fmt(f),
            Self::Failed(error) => write!(f, "the task failed: {error}"),
            Self::Cancelled => f.write_str("the task was cancelled"),
            Self::Rejected(reason) => write!(f, "the task was rejected: {reason}"),
            Self::TimedOut => f.write_str("the task timed out"),
        }
    }
}

impl Error for TaskError {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        match self {
            Self::Failed(error) => Some(&**error),
            _ => None,
        }
    }
}

/// Why a task will never start. Unlike a [`TaskError`], it fits in a register.
#[derive(Clone, Copy)]
pub(crate) enum Abort {
    Cancelled,
    Rejected(RejectReason),
    TimedOut,
}

impl From<Abort> for TaskError {
    #[inline(always)]
    fn from(abort: Abort) -> Self {
        match abort {
            Abort::Cancelled => Self::Cancelled,
            Abort::Rejected(reason) => Self::Rejected(reason),
            Abort::TimedOut => Self::TimedOut,
        }
    }
}

/// A panic that was caught in a task.
pub struct Panic(Box<Caught>);

struct Caught {
    message: String,
    // A payload need not be `Sync`, but an error must be.
    payload: Mutex<Box<dyn Any + Send>>,
}

impl Panic {
    pub(crate) fn new(payload: Box<dyn Any + Send>) -> Self {
        let formatted = || payload.downcast_ref::<String>().map(String::as_str);
        let text = payload.downcast_ref::<&str>().copied().or_else(formatted);
        let message = text.unwrap_or("a payload that is not text").to_owned();
        Self(Box::new(Caught { message, payload: Mutex::new(payload) }))
    }

    /// The text that was given to `panic!`.
    pub fn message(&self) -> &str {
        &self.0.message
    }

    /// The payload, to downcast or to pass to [`std::panic::resume_unwind`].
    pub fn into_payload(self) -> Box<dyn Any + Send> {
        self.0.payload.into_inner().unwrap_or_else(PoisonError::into_inner)
    }
}

impl From<Box<dyn Any + Send>> for Panic {
    /// From what [`std::panic::catch_unwind`] caught.
    fn from(payload: Box<dyn Any + Send>) -> Self {
        Self::new(payload)
    }
}

impl fmt::Debug for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Panic").field(&self.message()).finish()
    }
}

impl fmt::Display for Panic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the task panicked: {}", self.message())
    }
}

impl Error for Panic {}
