//! A flag that is raised once, and wakes those that watch it.

use std::sync::Once;
use std::task::Waker;

use crate::sync::Mutex;
use crate::sync::atomic::AtomicBool;
use crate::sync::atomic::Ordering::{Acquire, Release};
use crate::wait::{Registration, WaitList, wake};

pub(crate) struct Alert {
    raised: AtomicBool,
    watchers: Mutex<WaitList>,
    has_lasting_watcher: Once,
}

impl Alert {
    pub(crate) fn new() -> Self {
        Self {
            raised: AtomicBool::new(false),
            watchers: Mutex::default(),
            has_lasting_watcher: Once::new(),
        }
    }

    pub(crate) fn is_raised(&self) -> bool {
        // Acquire: whoever acts on it sees what came before it.
        self.raised.load(Acquire)
    }

    pub(crate) fn raise(&self) {
        // Release: pairs with `is_raised`. The lock orders it against a new watcher.
        self.raised.store(true, Release);
        let watchers = self.watchers.lock().take_all();
        wake(watchers);
    }

    /// The caller then looks again.
    pub(crate) fn watch(&self, waker: Waker) -> Registration<'_> {
        Registration::new(&self.watchers, self.watchers.lock().push(waker))
    }

    /// Adds a watcher that stays, unless this has been called before. The caller then looks again.
    pub(crate) fn watch_once(&self, waker: impl FnOnce() -> Waker) {
        self.has_lasting_watcher.call_once(|| _ = self.watchers.lock().push(waker()));
    }
}
