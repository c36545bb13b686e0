//! Tells a pool that it is a forked child's copy, which has everything but the threads.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

/// How many forks lie between this process and the one that first built a pool. `Relaxed`: it
/// changes only while the process has one thread.
static GENERATION: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
pub(crate) struct Generation(u32);

impl Generation {
    #[inline]
    pub(crate) fn current() -> Self {
        Self(GENERATION.load(Relaxed))
    }

    #[inline]
    pub(crate) fn is_current(self) -> bool {
        self.0 == Self::current().0
    }

    pub(crate) fn advance() {
        GENERATION.fetch_add(1, Relaxed);
    }
}
