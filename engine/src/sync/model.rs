//! The primitives under loom.

use std::sync::LazyLock;
use std::time::Instant;

pub(crate) use loom::cell::UnsafeCell;
pub(crate) use loom::sync::{Condvar, Mutex, MutexGuard, atomic};
pub(crate) use loom::thread;

macro_rules! per_thread {
    ($(#[$doc:meta])* static $name:ident: $kind:ty = $first:expr;) => {
        loom::thread_local!($(#[$doc])* static $name: $kind = $first);
    };
}
pub(crate) use per_thread;

/// Time stands still: a timeout of zero has always passed, and any other never does.
pub(crate) fn now() -> Instant {
    static START: LazyLock<Instant> = LazyLock::new(Instant::now);
    *START
}

pub(crate) fn pause(_spins: u32) {}

/// loom weakens `SeqCst` accesses to acquire and release, but models this fence.
pub(crate) fn fence_after_rmw() {
    atomic::fence(atomic::Ordering::SeqCst);
}

/// loom cannot see inside crossbeam-deque. This stand-in orders no more than the real one.
pub(crate) mod deque {
    use std::sync::{Arc, Mutex};

    pub(crate) use crossbeam_deque::Steal;
    use loom::sync::atomic::AtomicUsize;
    use loom::sync::atomic::Ordering::{Acquire, Relaxed, Release};

    struct Buffer<T> {
        front: AtomicUsize,
        back: AtomicUsize,
        // `std`'s mutex is invisible to loom, so it orders nothing.
        items: Mutex<Vec<Option<T>>>,
    }

    pub(crate) struct Stealer<T>(Arc<Buffer<T>>);

    impl<T> Stealer<T> {
        pub(crate) fn is_empty(&self) -> bool {
            self.0.front.load(Acquire) >= self.0.back.load(Acquire)
        }

        pub(crate) fn steal(&self) -> Steal<T> {
            let front = self.0.front.load(Acquire);
            if front >= self.0.back.load(Acquire) {
                return Steal::Empty;
            }
            let claim = self.0.front.compare_exchange(front, front + 1, Relaxed, Relaxed);
            match claim {
                Ok(_) => Steal::Success(self.0.items.lock().unwrap()[front].take().unwrap()),
                Err(_) => Steal::Retry,
            }
        }

        pub(crate) fn steal_batch_and_pop(&self, into: &Worker<T>) -> Steal<T> {
            let first = self.steal();
            if first.is_success()
                && let Steal::Success(second) = self.steal()
            {
                into.push(second);
            }
            first
        }
    }

    pub(crate) struct Worker<T>(Stealer<T>);

    impl<T> Worker<T> {
        pub(crate) fn new_fifo() -> Self {
            Self(Stealer(Arc::new(Buffer {
                front: AtomicUsize::new(0),
                back: AtomicUsize::new(0),
                items: Mutex::default(),
            })))
        }

        pub(crate) fn stealer(&self) -> Stealer<T> {
            Stealer(Arc::clone(&self.0.0))
        }

        pub(crate) fn len(&self) -> usize {
            self.0.0.back.load(Relaxed) - self.0.0.front.load(Relaxed)
        }

        pub(crate) fn is_empty(&self) -> bool {
            self.len() == 0
        }

        pub(crate) fn push(&self, item: T) {
            let mut items = self.0.0.items.lock().unwrap();
            items.push(Some(item));
            let back = items.len();
            drop(items);
            self.0.0.back.store(back, Release);
        }

        pub(crate) fn pop(&self) -> Option<T> {
            loop {
                match self.0.steal() {
                    Steal::Retry => {}
                    other => return other.success(),
                }
            }
        }
    }
}
