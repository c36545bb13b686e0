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

#![forbid(unsafe_code)]

mod global;
mod rejection_log;

pub use global::{InitError, ThreadPoolUtils};
pub use threadpool_engine::*;

#[cfg(doctest)]
#[doc = include_str!("../../README.md")]
struct Readme;
