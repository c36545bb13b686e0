//! Lists of waiting threads and futures, and the signal that a thread sleeps on.

use std::collections::BTreeMap;
use std::num::NonZeroU64;
use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::sync::{Condvar, Deadline, Mutex};
use crate::unwind::contain;

/// A waiter's place in a [`WaitList`].
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Ticket(NonZeroU64);

/// Waiters in order of arrival. Wakers are users' code, so every method hands them out, to be
/// woken or dropped once the list's lock is released.
#[derive(Default)]
pub(crate) struct WaitList {
    waiters: BTreeMap<Ticket, Waker>,
    issued: u64,
}

impl WaitList {
    pub(crate) fn is_empty(&self) -> bool {
        self.waiters.is_empty()
    }

    pub(crate) fn push(&mut self, waker: Waker) -> Ticket {
        let ticket = Ticket(NonZeroU64::MIN.saturating_add(self.issued));
        self.issued += 1;
        self.waiters.insert(ticket, waker);
        ticket
    }

    pub(crate) fn remove(&mut self, ticket: Ticket) -> Option<Waker> {
        self.waiters.remove(&ticket)
    }

    pub(crate) fn take_first(&mut self) -> Option<Waker> {
        self.waiters.pop_first().map(|(_, waker)| waker)
    }

    pub(crate) fn take_all(&mut self) -> impl Iterator<Item = Waker> + use<> {
        std::mem::take(&mut self.waiters).into_values()
    }
}

pub(crate) fn wake(wakers: impl IntoIterator<Item = Waker>) {
    for waker in wakers {
        contain("a waker", || waker.wake());
    }
}

/// A place in a list that has a lock to itself. Dropping it leaves the list.
pub(crate) struct Registration<'a>(&'a Mutex<WaitList>, Ticket);

impl<'a> Registration<'a> {
    pub(crate) fn new(list: &'a Mutex<WaitList>, ticket: Ticket) -> Self {
        Self(list, ticket)
    }
}

impl Drop for Registration<'_> {
    fn drop(&mut self) {
        let _dropped_after_the_lock = self.0.lock().remove(self.1);
    }
}

/// Lets a thread wait in a [`WaitList`]. Unlike `thread::park`, it leaves users' own unpark tokens
/// alone and needs no thread-local, so it works in an exit hook.
#[derive(Default)]
pub(crate) struct Signal {
    raised: Mutex<bool>,
    changed: Condvar,
}

impl Signal {
    pub(crate) fn with_waker() -> (Arc<Self>, Waker) {
        let signal = Arc::<Self>::default();
        (Arc::clone(&signal), Waker::from(signal))
    }

    pub(crate) fn wait(&self, deadline: Deadline) {
        let mut raised = self.raised.lock();
        while !*raised && !deadline.has_passed() {
            raised = self.changed.wait(raised, deadline);
        }
    }
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        *self.raised.lock() = true;
        self.changed.notify_all();
    }
}
