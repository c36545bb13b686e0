//! A reading of a pool's sizes and totals.

use std::time::Duration;

use crate::settings::{Growth, RejectionPolicy};

/// Where a pool is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum PoolState {
    /// It accepts tasks.
    Running,
    /// It refuses new tasks, and is finishing the accepted ones.
    ShuttingDown,
    /// Its tasks are finished and its threads are gone.
    Terminated,
}

/// A pool's settings, sizes and totals, from [`PoolHandle::status`](crate::PoolHandle::status).
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct PoolStatus {
    /// The name that the builder was given.
    pub name: String,
    /// Where the pool is in its life.
    pub state: PoolState,
    /// The number of threads that stay when there is no work.
    pub core_threads: usize,
    /// The most threads that may run.
    pub max_threads: usize,
    /// The threads that the pool has now.
    pub pool_size: usize,
    /// The threads that have a task.
    pub active_count: usize,
    /// The most threads that the pool has had at once.
    pub largest_pool_size: usize,
    /// The tasks that wait for a thread.
    pub queue_size: usize,
    /// How many tasks may wait; `None` if there is no bound.
    pub queue_capacity: Option<usize>,
    /// How long a thread beyond the core size stays without work.
    pub keep_alive: Duration,
    /// Whether core threads also leave after the keep-alive.
    pub allow_core_timeout: bool,
    /// When threads beyond the core size start.
    pub growth: Growth,
    /// What happens to a task when the pool is full.
    pub rejection: RejectionPolicy,
    /// How long a drop or an exit waits for a backlog that has stopped shrinking.
    pub shutdown_timeout: Duration,
    /// What stands before the number in a thread's name, such as `io-`.
    pub thread_name_prefix: String,
    /// The threads' stack in bytes; `None` for `std`'s default.
    pub stack_size: Option<usize>,
    /// Whether tasks run in their submitter's `tracing` span.
    pub propagates_span: bool,
    /// Completed, active and queued tasks together.
    pub task_count: u64,
    /// The tasks that the pool ran, including those that panicked.
    pub completed_count: u64,
    /// The completed tasks that panicked.
    pub panicked_count: u64,
    /// The submits that met a rejection policy other than `Block`, or were refused because of a
    /// shutdown or a failed spawn.
    pub rejected_count: u64,
}

/// A task that a worker is running, from
/// [`PoolHandle::running_tasks`](crate::PoolHandle::running_tasks). Two readings are equal only if
/// they are of the same run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct RunningTask {
    /// The name of the worker's thread.
    pub thread_name: String,
    pub(crate) worker: usize,
    pub(crate) serial: u64,
}
