//! How long a thread keeps looking before it pays for a sleep and a wake-up.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use crate::sync::{now, pause, thread};

/// Longer than a wake-up takes, so that two threads that answer each other find their way back to
/// spinning after one of them has slept.
const LIMIT: Duration = Duration::from_micros(40);
/// After this long the awaited thread may be waiting for this very CPU.
const YIELD_AFTER: Duration = Duration::from_micros(10);
/// A wait this long would not have been saved by spinning.
const HOPELESS: Duration = Duration::from_micros(400);

static ONE_CPU: LazyLock<bool> = LazyLock::new(|| num_cpus::get() == 1);

/// Remembers whether spinning would have paid last time. Under a trickle of work, or with long
/// tasks, it never does, and so costs nothing.
#[derive(Clone, Copy)]
pub(crate) struct Spinner {
    hopeful: bool,
    /// When the last wait ended, if that was a sleep.
    woke: Option<Instant>,
}

impl Spinner {
    pub(crate) const fn new() -> Self {
        Self { hopeful: true, woke: None }
    }

    /// Looks at `ready` with `gap` spins before each look. False if the caller should sleep.
    /// One that is not the first to look for the same thing gives its CPU up sooner.
    pub(crate) fn spin(
        &mut self,
        since: Instant,
        gap: u32,
        is_first: bool,
        mut ready: impl FnMut() -> bool,
    ) -> bool {
        // After a sleep and a long silence, the other side is asleep too.
        let is_cold = self.woke.take().is_some_and(|woke| since - woke > HOPELESS);
        if cfg!(loom) || !self.hopeful || is_cold {
            return false;
        }
        let yield_after = if is_first { YIELD_AFTER } else { YIELD_AFTER / 6 };
        loop {
            pause(gap);
            if ready() {
                return true;
            }
            match now() - since {
                waited if waited > LIMIT => return false,
                waited if waited > yield_after || *ONE_CPU => thread::yield_now(),
                _ => {}
            }
        }
    }

    pub(crate) fn slept(&mut self, since: Instant) {
        let woke = now();
        *self = Self { hopeful: woke - since < HOPELESS, woke: Some(woke) };
    }
}

/// Stays awake until `end`, but lets any other thread have the CPU.
pub(crate) fn yield_until(end: Instant) {
    while now() < end {
        thread::yield_now();
    }
}
