//! The primitives of a real build.

pub(crate) use crossbeam_deque as deque;
pub(crate) use std::sync::{Condvar, Mutex, MutexGuard, atomic};
pub(crate) use std::thread;

/// A thread-local with a constant first value, which needs no lazy set-up.
macro_rules! per_thread {
    ($(#[$doc:meta])* static $name:ident: $kind:ty = $first:expr;) => {
        std::thread_local!($(#[$doc])* static $name: $kind = const { $first });
    };
}
pub(crate) use per_thread;

#[inline]
pub(crate) fn now() -> std::time::Instant {
    std::time::Instant::now()
}

#[inline]
pub(crate) fn pause(spins: u32) {
    for _ in 0..spins {
        std::hint::spin_loop();
    }
}

/// Stands between a `SeqCst` read-modify-write and a `SeqCst` load. The language already orders
/// that pair against another thread's `SeqCst` fence; only loom needs an instruction here.
#[inline]
pub(crate) fn fence_after_rmw() {}

/// `std`'s cell behind loom's interface, which shows each access to the checker.
pub(crate) struct UnsafeCell<T>(std::cell::UnsafeCell<T>);

impl<T> UnsafeCell<T> {
    #[inline]
    pub(crate) fn new(value: T) -> Self {
        Self(std::cell::UnsafeCell::new(value))
    }

    #[inline]
    pub(crate) fn with<R>(&self, access: impl FnOnce(*const T) -> R) -> R {
        access(self.0.get())
    }

    #[inline]
    pub(crate) fn with_mut<R>(&self, access: impl FnOnce(*mut T) -> R) -> R {
        access(self.0.get())
    }
}
