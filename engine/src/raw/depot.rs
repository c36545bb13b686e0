//! A few pieces of memory, on their way from the threads that free them to those that allocate.
//!
//! Handing each back to the allocator makes the two sides fight over its lock.

use std::ptr::{self, NonNull};
use std::sync::atomic::AtomicPtr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

pub(super) struct Depot<T, const SIZE: usize>([AtomicPtr<T>; SIZE]);

impl<T, const SIZE: usize> Depot<T, SIZE> {
    pub(super) const fn new() -> Self {
        Self([const { AtomicPtr::new(ptr::null_mut()) }; SIZE])
    }

    /// False if there is no room. There never is under loom, which cannot see these atomics.
    pub(super) fn leave(&self, piece: *mut T) -> bool {
        // Release: hands the memory over.
        let leave = |place: &AtomicPtr<T>| {
            place.load(Relaxed).is_null()
                && place.compare_exchange(ptr::null_mut(), piece, Release, Relaxed).is_ok()
        };
        !cfg!(loom) && self.0.iter().any(leave)
    }

    pub(super) fn take(&self) -> Option<NonNull<T>> {
        let mut stocked = self.0.iter().filter(|place| !place.load(Relaxed).is_null());
        // Acquire: pairs with `leave`.
        stocked.find_map(|place| NonNull::new(place.swap(ptr::null_mut(), Acquire)))
    }
}
