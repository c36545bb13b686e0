//! The one place that names threads, locks, atomics and the clock, so that loom can replace them.

#[cfg(loom)]
#[path = "model.rs"]
mod imp;
#[cfg(not(loom))]
#[path = "real.rs"]
mod imp;

use std::cell::Cell;
use std::sync::PoisonError;
use std::time::{Duration, Instant};

pub(crate) use imp::{
    MutexGuard, UnsafeCell, atomic, deque, fence_after_rmw, now, pause, per_thread, thread,
};

/// Picks `real`, or `modelled` under loom, which needs small sizes to reach the edge cases.
pub(crate) const fn real_or_modelled<T: Copy>(real: T, modelled: T) -> T {
    if cfg!(loom) { modelled } else { real }
}

/// A mutex that ignores poison: no user code runs under the engine's locks.
#[derive(Default)]
pub(crate) struct Mutex<T>(imp::Mutex<T>);

impl<T> Mutex<T> {
    pub(crate) fn new(value: T) -> Self {
        Self(imp::Mutex::new(value))
    }

    pub(crate) fn lock(&self) -> MutexGuard<'_, T> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// For a lock that is taken for each task. A thread that finds it taken stays away for a while,
    /// so that the holder gets a run of turns with the data in its cache.
    #[inline]
    pub(crate) fn lock_in_runs(&self) -> MutexGuard<'_, T> {
        self.lock_after(&[128, 256, 512])
    }

    /// For the side that should give way. If it has found a lock taken within its last few turns, it
    /// stays away for eight times as long.
    #[inline]
    pub(crate) fn lock_giving_way(&self) -> MutexGuard<'_, T> {
        per_thread!(
            static WARY_TURNS: Cell<u8> = Cell::new(0);
        );
        let wary_turns = WARY_TURNS.with(|turns| turns.replace(turns.get().saturating_sub(1)));
        if !cfg!(loom)
            && let Ok(guard) = self.0.try_lock()
        {
            return guard;
        }
        WARY_TURNS.with(|turns| turns.set(8));
        pause(if wary_turns > 0 { 1_024 } else { 128 });
        self.lock_after(&[1_024, 1_024])
    }

    #[inline]
    fn lock_after(&self, pauses: &[u32]) -> MutexGuard<'_, T> {
        for spins in real_or_modelled(pauses, &[]) {
            match self.0.try_lock() {
                Ok(guard) => return guard,
                Err(_) => pause(*spins),
            }
        }
        self.lock()
    }
}

#[derive(Default)]
pub(crate) struct Condvar(imp::Condvar);

impl Condvar {
    /// Waits once. The caller looks at its condition and at the deadline again.
    pub(crate) fn wait<'a, T>(
        &self,
        guard: MutexGuard<'a, T>,
        deadline: Deadline,
    ) -> MutexGuard<'a, T> {
        match deadline.remaining() {
            None => self.0.wait(guard).unwrap_or_else(PoisonError::into_inner),
            Some(remaining) => {
                let woken = self.0.wait_timeout(guard, remaining);
                woken.unwrap_or_else(PoisonError::into_inner).0
            }
        }
    }

    pub(crate) fn notify_all(&self) {
        self.0.notify_all();
    }
}

/// A moment on the monotonic clock. One too far away to represent never comes.
#[derive(Clone, Copy)]
pub(crate) struct Deadline(Option<Instant>);

impl Deadline {
    pub(crate) const NEVER: Self = Self(None);

    pub(crate) fn after(timeout: Duration) -> Self {
        Self::since(now(), timeout)
    }

    pub(crate) fn since(start: Instant, timeout: Duration) -> Self {
        Self(start.checked_add(timeout))
    }

    pub(crate) fn has_passed(self) -> bool {
        self.remaining() == Some(Duration::ZERO)
    }

    fn remaining(self) -> Option<Duration> {
        self.0.map(|end| end.saturating_duration_since(now()))
    }
}

/// Waits for another thread to finish a step of a few instructions.
#[derive(Default)]
pub(crate) struct Snooze(u32);

impl Snooze {
    #[cold]
    pub(crate) fn wait(&mut self) {
        // A step that takes longer than this was preempted, and needs the CPU.
        if self.0 < real_or_modelled(6, 0) {
            pause(1 << self.0);
            self.0 += 1;
        } else {
            thread::yield_now();
        }
    }
}
