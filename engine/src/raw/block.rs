//! Blocks of slots, in which a task lies from its submit until it runs.
//!
//! Queues pass on a [`Stored`], which is one word. Moving the task itself from queue to queue cost
//! more than everything else together. The rules that make it sound:
//!
//! - Each slot has one [`Vacancy`], which writes it, and then one [`Stored`], which reads it.
//! - A slot is counted as spent after its last use, and once. Whoever counts the last slot of a
//!   block frees the block. So a slot that has not been counted keeps its block alive.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit, offset_of};
use std::ptr::NonNull;

use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use crate::sync::atomic::{AtomicPtr, AtomicU8, AtomicUsize};
use crate::sync::{Snooze, UnsafeCell, real_or_modelled};

pub(super) const SLOTS: usize = real_or_modelled(255, 2);

#[repr(C)]
struct Slot<T> {
    item: UnsafeCell<MaybeUninit<T>>,
    /// Zero until the slot is filled, and then its index plus one.
    mark: AtomicU8,
}

pub(super) struct Block<T> {
    slots: [Slot<T>; SLOTS],
    pub(super) next: AtomicPtr<Block<T>>,
    spent: AtomicUsize,
}

impl<T> Block<T> {
    #[cfg(not(loom))]
    pub(super) fn new() -> Box<Self> {
        // SAFETY: zero bytes are an empty slot, a null pointer and a count of none.
        unsafe { Box::new_zeroed().assume_init() }
    }

    #[cfg(loom)]
    pub(super) fn new() -> Box<Self> {
        let slot =
            |_| Slot { item: UnsafeCell::new(MaybeUninit::uninit()), mark: AtomicU8::new(0) };
        let next = AtomicPtr::new(std::ptr::null_mut());
        Box::new(Self { slots: std::array::from_fn(slot), next, spent: AtomicUsize::new(0) })
    }

    /// The block must be alive, and `index` below `SLOTS`.
    #[inline]
    unsafe fn slot(block: *mut Self, index: usize) -> NonNull<Slot<T>> {
        // SAFETY: passed on to the caller. The pointer may still reach the whole block.
        unsafe { NonNull::new_unchecked((&raw mut (*block).slots).cast::<Slot<T>>().add(index)) }
    }

    /// The caller gives up `count` of the block's slots, at least one, which hold nothing.
    pub(super) unsafe fn spend(block: *mut Self, count: usize) {
        // SAFETY: those slots keep the block alive, and whoever completes the count is its last
        // user. AcqRel: every use comes before the block is freed.
        unsafe {
            if (*block).spent.fetch_add(count, AcqRel) + count == SLOTS {
                drop(Box::from_raw(block));
            }
        }
    }
}

/// The sole right to fill a slot. A consumer may be waiting for it, so it must be used at once.
pub(crate) struct Vacancy<T>(NonNull<Slot<T>>, u8);

impl<T> Vacancy<T> {
    /// The caller must have the sole right to fill slot `index`, which nobody has counted.
    #[inline]
    pub(super) unsafe fn new(block: *mut Block<T>, index: usize) -> Self {
        // SAFETY: the slot keeps its block alive.
        Self(unsafe { Block::slot(block, index) }, index as u8 + 1)
    }

    #[inline(always)]
    pub(crate) fn fill(self, item: T) {
        let slot = self.0.as_ptr();
        // SAFETY: nobody reads or counts the slot before it is marked.
        unsafe {
            (*slot).item.with_mut(|place| place.cast::<T>().write(item));
            // Release: publishes the item.
            (*slot).mark.store(self.1, Release);
        }
    }
}

/// Owns the item in a filled slot, as a `Box` would.
pub(crate) struct Stored<T>(NonNull<Slot<T>>, PhantomData<T>);

// SAFETY: it owns its item, and shares only the block's atomic count.
unsafe impl<T: Send> Send for Stored<T> {}

impl<T> Stored<T> {
    /// Waits until the slot is filled. The caller must have the sole right to read it.
    #[inline]
    pub(super) unsafe fn when_filled(block: *mut Block<T>, index: usize) -> Self {
        // SAFETY: the slot keeps its block alive.
        let slot = unsafe { Block::slot(block, index) };
        let mut snooze = Snooze::default();
        // SAFETY: as above. Acquire: pairs with `Vacancy::fill`.
        while unsafe { slot.as_ref() }.mark.load(Acquire) == 0 {
            snooze.wait();
        }
        Self(slot, PhantomData)
    }

    /// Hands the item over where it lies. The slot is counted later, with its neighbours.
    #[inline(always)]
    pub(super) fn lend(self, receipts: &mut Receipts<T>) -> &mut ManuallyDrop<T> {
        let slot = ManuallyDrop::new(self).0.as_ptr();
        // SAFETY: the slot is filled, and this is its only reader. Its mark says how far into the
        // block it lies, and the borrowed receipts keep the block alive.
        // Relaxed: whoever made this `Stored` saw the mark, and has handed it on.
        unsafe {
            let index = usize::from((*slot).mark.load(Relaxed)) - 1;
            receipts.add(slot.sub(index).byte_sub(offset_of!(Block<T>, slots)).cast());
            (*slot).item.with_mut(|item| &mut *item.cast())
        }
    }

    pub(crate) fn into_inner(self) -> T {
        // SAFETY: the lent item is not used again.
        unsafe { ManuallyDrop::take(self.lend(&mut Receipts::default())) }
    }
}

impl<T> Drop for Stored<T> {
    fn drop(&mut self) {
        drop(Self(self.0, PhantomData).into_inner());
    }
}

/// Slots of one block that have been read and not yet counted.
pub(crate) struct Receipts<T> {
    block: *mut Block<T>,
    count: usize,
}

impl<T> Receipts<T> {
    #[inline(always)]
    fn add(&mut self, block: *mut Block<T>) {
        if self.block != block {
            *self = Self { block, count: 0 };
        }
        self.count += 1;
    }
}

impl<T> Default for Receipts<T> {
    fn default() -> Self {
        Self { block: std::ptr::null_mut(), count: 0 }
    }
}

impl<T> Drop for Receipts<T> {
    fn drop(&mut self) {
        if self.count > 0 {
            // SAFETY: each receipt is for an emptied slot of this block.
            unsafe { Block::spend(self.block, self.count) };
        }
    }
}

/// One thread's supply of slots, for the tasks in its own deque.
pub(crate) struct Shelf<T>(Receipts<T>);

impl<T> Default for Shelf<T> {
    /// The receipts stand for the slots that have not been used: the last `count` of the block.
    fn default() -> Self {
        Self(Receipts::default())
    }
}

impl<T> Shelf<T> {
    #[inline(always)]
    pub(crate) fn store(&mut self, item: impl FnOnce() -> T) -> Stored<T> {
        if self.0.count == 0 {
            self.restock();
        }
        let (block, index) = (self.0.block, SLOTS - self.0.count);
        self.0.count -= 1;
        // SAFETY: the slot was unused, and has just left the shelf's receipts.
        let vacancy = unsafe { Vacancy::new(block, index) };
        let slot = vacancy.0;
        vacancy.fill(item());
        Stored(slot, PhantomData)
    }

    #[cold]
    fn restock(&mut self) {
        self.0 = Receipts { block: Box::into_raw(Block::new()), count: SLOTS };
    }
}
