//! What can be known about a job.

use std::fmt;
use std::num::ParseIntError;
use std::str::FromStr;
use std::sync::{Arc, Mutex};

use threadpool_engine::TaskError;

use crate::managed::lock;

/// Names one job. It is random, so one from before a restart names no other job. Its text is 32
/// hexadecimal digits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct JobId(pub(super) u128);

impl fmt::Display for JobId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:032x}", self.0)
    }
}

impl FromStr for JobId {
    type Err = ParseIntError;

    fn from_str(text: &str) -> Result<Self, ParseIntError> {
        u128::from_str_radix(text, 16).map(Self)
    }
}

/// Where a job stands.
#[derive(Clone, Debug)]
pub enum JobState<T> {
    /// It waits for a worker.
    Queued,
    /// It is running, and last reported this [`Progress`].
    Running {
        /// How much is done.
        done: u64,
        /// Out of how much; 0 until the job says.
        total: u64,
    },
    /// It returned this value.
    Succeeded(T),
    /// It returned an error, panicked, or was cancelled, refused or evicted.
    Failed(Arc<TaskError>),
}

impl<T> JobState<T> {
    /// Whether it has succeeded or failed.
    pub fn is_finished(&self) -> bool {
        matches!(self, Self::Succeeded(_) | Self::Failed(_))
    }
}

/// Lets a running job say how far it is.
#[derive(Clone, Debug)]
pub struct Progress(pub(super) Arc<Mutex<Option<(u64, u64)>>>);

impl Progress {
    /// Sets what [`JobState::Running`] shows.
    pub fn set(&self, done: u64, total: u64) {
        *lock(&self.0) = Some((done, total));
    }
}
