//! Names that no other process or run will have.

use std::hash::{BuildHasher, RandomState};
use std::time::SystemTime;

/// `std` seeds each `RandomState` differently, from the operating system's randomness. The time
/// sets a forked child apart, which has its parent's seed.
pub(crate) fn unique() -> u128 {
    let now = SystemTime::now();
    let half = || u128::from(RandomState::new().hash_one(now));
    half() << 64 | half()
}
