//! Free chunks of the arena. A thread gathers what it frees into a batch, and leaves that in a depot
//! for any thread to take.

use std::ptr::{self, NonNull};

use super::depot::Depot;

pub(super) const BATCH: usize = 16;

static BATCHES: Depot<u8, 4> = Depot::new();

/// Free chunks, each of which begins with a pointer to the next.
#[derive(Clone, Copy)]
pub(super) struct Spares {
    first: *mut u8,
    pub(super) count: usize,
}

impl Spares {
    pub(super) const NONE: Self = Self { first: ptr::null_mut(), count: 0 };

    /// The list becomes the only owner of `chunk`, which must be able to hold a pointer.
    pub(super) unsafe fn push(&mut self, chunk: *mut u8) {
        // SAFETY: passed on to the caller.
        unsafe { chunk.cast::<*mut u8>().write(self.first) };
        (self.first, self.count) = (chunk, self.count + 1);
    }

    /// The caller must have the only copy of the list.
    pub(super) unsafe fn pop(&mut self) -> Option<NonNull<u8>> {
        let chunk = NonNull::new(self.first)?;
        // SAFETY: `push` wrote this pointer.
        (self.first, self.count) = (unsafe { chunk.cast::<*mut u8>().read() }, self.count - 1);
        Some(chunk)
    }

    /// Leaves a full batch for another thread, if there is room for it.
    pub(super) fn offer(&mut self) {
        if self.count == BATCH && BATCHES.leave(self.first) {
            *self = Self::NONE;
        }
    }

    pub(super) fn take_batch() -> Self {
        BATCHES.take().map_or(Self::NONE, |first| Self { first: first.as_ptr(), count: BATCH })
    }
}
