//! Names that no other process or run will have.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

/// `std` seeds each `RandomState` differently, from the operating system's randomness.
pub(crate) fn unique() -> u128 {
    let half = || u128::from(RandomState::new().hash_one((SystemTime::now(), std::process::id())));
    half() << 64 | half()
}
