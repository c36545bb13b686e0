//! Background jobs, and batches on each ledger.

#[path = "../outside/mod.rs"]
mod outside;
#[path = "../../../engine/tests/support/mod.rs"]
mod support;

mod jobs;
#[cfg(all(feature = "redis", feature = "sqlite"))]
mod processes;
#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "sqlite")]
mod sqlite;
#[cfg(any(feature = "redis", feature = "sqlite"))]
mod suite;

mod prelude {
    pub use std::sync::Barrier;
    pub use std::thread;
    pub use std::time::Duration;

    pub use threadpool_utils::*;

    pub use crate::outside::*;
    pub use crate::support::*;
}
