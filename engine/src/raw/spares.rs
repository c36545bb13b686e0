//! A few spare chunks, on their way from the threads that free them to those that allocate.
//!
//! Handing each back to the allocator makes the two sides fight over its lock. So a thread gathers
//! what it frees into a batch, and leaves that here for any thread to take.

use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub(super) const BATCH: usize = 16;

static BATCHES: [AtomicPtr<u8>; 4] = [const { AtomicPtr::new(ptr::null_mut()) }; 4];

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
        // Release: hands the chunks over.
        let leave = |slot: &AtomicPtr<u8>| {
            slot.load(Relaxed).is_null()
                && slot.compare_exchange(ptr::null_mut(), self.first, Release, Relaxed).is_ok()
        };
        if self.count == BATCH && BATCHES.iter().any(leave) {
            *self = Self::NONE;
        }
    }

    pub(super) fn take_batch() -> Self {
        let stocked = BATCHES.iter().filter(|slot| !slot.load(Relaxed).is_null());
        // Acquire: pairs with `offer`.
        let first =
            stocked.map(|slot| slot.swap(ptr::null_mut(), Acquire)).find(|first| !first.is_null());
        first.map_or(Self::NONE, |first| Self { first, count: BATCH })
    }
}
