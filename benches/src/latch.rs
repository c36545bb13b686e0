//! Tells the measuring thread that the last task has run, in the same way for every pool.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::AcqRel;
use std::sync::mpsc::{Receiver, SyncSender, sync_channel};

/// A count of tasks to go, alone on its cache line.
#[repr(align(128))]
pub struct Latch {
    left: AtomicUsize,
    done: SyncSender<()>,
}

impl Latch {
    /// The latch is leaked, so that a task needs no reference count to reach it.
    pub fn new(tasks: usize) -> (&'static Self, Receiver<()>) {
        let (done, finished) = sync_channel(1);
        (Box::leak(Box::new(Self { left: AtomicUsize::new(tasks), done })), finished)
    }

    /// Starts another count.
    pub fn reset(&self, tasks: usize) {
        self.left.swap(tasks, AcqRel);
    }

    /// Counts one task.
    #[inline]
    pub fn count_down(&self) {
        // AcqRel: the last task hands everyone's work on to the waiter.
        if self.left.fetch_sub(1, AcqRel) == 1 {
            self.done.send(()).expect("the measuring thread is waiting");
        }
    }
}
