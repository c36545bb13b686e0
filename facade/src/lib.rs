//! A fast thread pool for blocking work, with the behaviour of Java's `ThreadPoolExecutor`.
//!
//! [`ThreadPoolUtils`] is a global pool that needs no set-up. [`ThreadPool`] is one of your own.
//!
//! ```
//! use threadpool_utils::ThreadPoolUtils;
//!
//! ThreadPoolUtils::execute(|| println!("in the background"))?;
//! assert_eq!(ThreadPoolUtils::submit(|| 6 * 7)?.get()?, 42);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! | Feature | Adds |
//! |---|---|
//! | `config` | Sizing pools from a YAML, TOML or `.properties` file |
//! | `http` | An admin API, Prometheus metrics and a dashboard |
//! | `sqlite` | An embedded [ledger] for a [`Batch`] |
//! | `redis` | A ledger that several machines share |

#![forbid(unsafe_code)]

mod batch;
#[cfg(feature = "config")]
mod config;
mod error;
mod global;
#[cfg(feature = "http")]
mod http;
mod jobs;
pub mod ledger;
mod managed;
mod manager;
mod monitor;
#[cfg(any(feature = "config", feature = "http"))]
mod names;
mod random;
mod rejection_log;

pub use batch::{Batch, BatchError, BatchProgress, FailedPage, Page, Report};
#[cfg(feature = "config")]
pub use config::FileError;
pub use error::ManagerError;
pub use global::ThreadPoolUtils;
#[cfg(feature = "http")]
pub use http::{Admin, AdminServer};
pub use jobs::{JobId, JobState, Jobs, Progress};
pub use manager::Manager;
pub use monitor::{Alarm, AlarmKind, Autoscale, Histogram, Monitoring, Timings};
pub use threadpool_engine::*;

#[cfg(doctest)]
#[doc = include_str!(concat!("../", env!("CARGO_PKG_README")))]
struct Readme;
