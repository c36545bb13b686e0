//! A thread pool for blocking work, with the behaviour of Java's `ThreadPoolExecutor` on a
//! work-stealing core. Start at [`ThreadPool`].
//!
//! Most programs depend on `threadpool-utils`, which re-exports this crate and adds a global pool.

// A modelled pool has one shard, and no exit hook.
#![cfg_attr(loom, allow(dead_code, clippy::modulo_one))]

#[allow(unsafe_code)]
mod raw;

#[forbid(unsafe_code)]
mod admission;
#[forbid(unsafe_code)]
mod alert;
#[forbid(unsafe_code)]
mod attention;
#[forbid(unsafe_code)]
mod block;
#[forbid(unsafe_code)]
mod builder;
#[forbid(unsafe_code)]
mod cancel;
#[forbid(unsafe_code)]
mod carried;
#[forbid(unsafe_code)]
mod compose;
#[forbid(unsafe_code)]
mod context;
#[forbid(unsafe_code)]
mod control;
#[forbid(unsafe_code)]
mod crew;
#[forbid(unsafe_code)]
mod crowding;
#[forbid(unsafe_code)]
mod deadlock;
#[forbid(unsafe_code)]
mod directory;
#[forbid(unsafe_code)]
mod drain;
#[forbid(unsafe_code)]
mod error;
#[cfg(not(loom))]
#[forbid(unsafe_code)]
mod exit;
#[forbid(unsafe_code)]
mod fork;
#[forbid(unsafe_code)]
mod handle;
#[forbid(unsafe_code)]
mod help;
#[forbid(unsafe_code)]
mod hooks;
#[forbid(unsafe_code)]
mod idle;
#[forbid(unsafe_code)]
mod lanes;
#[forbid(unsafe_code)]
mod ledger;
#[forbid(unsafe_code)]
mod lifecycle;
#[forbid(unsafe_code)]
mod owed;
#[forbid(unsafe_code)]
mod policy;
#[forbid(unsafe_code)]
mod pool;
#[forbid(unsafe_code)]
mod queue;
#[forbid(unsafe_code)]
mod run;
#[forbid(unsafe_code)]
mod settings;
#[forbid(unsafe_code)]
mod shared;
#[forbid(unsafe_code)]
mod spawn;
#[forbid(unsafe_code)]
mod spin;
#[forbid(unsafe_code)]
mod status;
#[forbid(unsafe_code)]
mod submit;
#[forbid(unsafe_code)]
mod sync;
#[forbid(unsafe_code)]
mod task;
#[forbid(unsafe_code)]
mod threads;
#[forbid(unsafe_code)]
mod timer;
#[forbid(unsafe_code)]
mod timing;
#[forbid(unsafe_code)]
mod trampoline;
#[forbid(unsafe_code)]
mod unwind;
#[forbid(unsafe_code)]
mod wait;
#[forbid(unsafe_code)]
mod worker;

pub use builder::ThreadPoolBuilder;
pub use cancel::{CancelToken, Canceller};
pub use compose::{
    Completer, Ordered, Prioritized, all_of, all_settled, any_of, as_completed, promise,
};
pub use error::{ConfigError, Panic, RejectReason, TaskError};
pub use handle::TaskHandle;
pub use pool::{PoolHandle, ThreadPool};
pub use raw::scope::Scope;
pub use settings::{Adjustment, Growth, RejectionPolicy};
pub use status::{PoolState, PoolStatus, RunningTask};
pub use task::{Rejected, Task};
pub use timing::TaskTiming;
