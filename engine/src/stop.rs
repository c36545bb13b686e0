//! A pool's request that all its running tasks stop.

use crate::sync::Mutex;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::{Acquire, Release};
use crate::wait::{Registration, WaitList, wake};

#[derive(Default)]
pub(crate) struct Stop {
    requested: AtomicBool,
    sleepers: Mutex<WaitList>,
}

impl Stop {
    pub(crate) fn is_requested(&self) -> bool {
        // Acquire: a task that stops sees what its canceller did before.
        self.requested.load(Acquire)
    }

    pub(crate) fn request(&self) {
        // Release: pairs with `is_requested`. The lock orders it against `watch`.
        self.requested.store(true, Release);
        let sleepers = self.sleepers.lock().take_all();
        wake(sleepers);
    }

    /// The caller then looks again.
    pub(crate) fn watch(&self, waker: std::task::Waker) -> Registration<'_> {
        Registration::new(&self.sleepers, self.sleepers.lock().push(waker))
    }
}
