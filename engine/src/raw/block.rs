//! Blocks of slots, in which a task lies from its submit until it runs.
//!
//! Queues pass on a [`Stored`], which points to a slot. Moving the task itself from queue to queue cost
//! more than everything else together. The rules that make it sound:
//!
//! - Each slot has one [`Vacancy`], which writes it, and then one [`Stored`], which reads it.
//! - A slot is counted as spent after its last use, and once. Whoever counts the last slot of a
//!   block frees the block. So a slot that has not been counted keeps its block alive.

use std::marker::PhantomData;
use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;

use super::os::{prefetch, prefetch_to_write};
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use crate::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use crate::sync::{Snooze, UnsafeCell, real_or_modelled};

pub(super) const SLOTS: usize = real_or_modelled(255, 2);

/// How many slots ahead a producer or a consumer asks for memory. An atomic update waits for every
/// cache miss before it, so without this each task would pay for one in full.
const AHEAD: usize = 16;

type Slot<T> = UnsafeCell<MaybeUninit<T>>;

#[repr(C)]
pub(super) struct Block<T> {
    /// Apart from the slots, so that only these need clearing and a batch is checked in one read.
    filled: [AtomicBool; SLOTS],
    slots: [Slot<T>; SLOTS],
    pub(super) next: AtomicPtr<Block<T>>,
    spent: AtomicUsize,
}

impl<T> Block<T> {
    pub(super) fn new() -> Box<Self> {
        let mut block = Box::<Self>::new_uninit();
        let fields = block.as_mut_ptr();
        // SAFETY: it writes every field, but for real slots, which may hold any bytes.
        unsafe {
            (0..AHEAD).for_each(|index| prefetch_to_write(Self::slot(fields, index)));
            (&raw mut (*fields).filled).write(std::array::from_fn(|_| AtomicBool::new(false)));
            #[cfg(loom)]
            (&raw mut (*fields).slots)
                .write(std::array::from_fn(|_| UnsafeCell::new(MaybeUninit::uninit())));
            (&raw mut (*fields).next).write(AtomicPtr::new(std::ptr::null_mut()));
            (&raw mut (*fields).spent).write(AtomicUsize::new(0));
            block.assume_init()
        }
    }

    /// The block must be alive. An index past its end gives an address that is only fit to prefetch.
    #[inline(always)]
    unsafe fn slot(block: *mut Self, index: usize) -> *const Slot<T> {
        // SAFETY: passed on to the caller.
        unsafe { (&raw const (*block).slots).cast::<Slot<T>>().wrapping_add(index) }
    }

    /// The block must be alive, and `index` below `SLOTS`.
    #[inline(always)]
    unsafe fn filled<'a>(block: *mut Self, index: usize) -> &'a AtomicBool {
        // SAFETY: passed on to the caller.
        unsafe { &*(&raw const (*block).filled).cast::<AtomicBool>().add(index) }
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
pub(crate) struct Vacancy<T> {
    block: NonNull<Block<T>>,
    index: usize,
}

impl<T> Vacancy<T> {
    /// The caller must have the sole right to fill slot `index`, which nobody has counted.
    #[inline]
    pub(super) unsafe fn new(block: *mut Block<T>, index: usize) -> Self {
        // SAFETY: the slot keeps its block alive.
        Self { block: unsafe { NonNull::new_unchecked(block) }, index }
    }

    #[inline(always)]
    pub(crate) fn fill(self, item: T) {
        let (block, index) = (self.block.as_ptr(), self.index);
        // SAFETY: nobody reads or counts the slot before it is marked, so it keeps its block alive.
        unsafe {
            prefetch_to_write(Block::slot(block, (index + AHEAD).min(SLOTS - 1)));
            (*Block::slot(block, index)).with_mut(|place| place.cast::<T>().write(item));
            // Release: publishes the item.
            Block::filled(block, index).store(true, Release);
        }
    }
}

/// Owns the item in a filled slot, as a `Box` would.
pub(crate) struct Stored<T> {
    block: NonNull<Block<T>>,
    index: usize,
    item: PhantomData<T>,
}

// SAFETY: it owns its item, and shares only the block's atomic count.
unsafe impl<T: Send> Send for Stored<T> {}

impl<T> Stored<T> {
    /// The slot must be filled, and the caller must have the sole right to read it.
    #[inline(always)]
    unsafe fn new(block: *mut Block<T>, index: usize) -> Self {
        // SAFETY: the slot keeps its block alive.
        Self { block: unsafe { NonNull::new_unchecked(block) }, index, item: PhantomData }
    }

    /// Waits until the slot is filled. The caller must have the sole right to read it, and expects to
    /// read up to `ahead` more.
    #[inline(always)]
    pub(super) unsafe fn when_filled(block: *mut Block<T>, index: usize, ahead: usize) -> Self {
        let mut snooze = Snooze::default();
        // SAFETY: the slot keeps its block alive. Acquire: pairs with `Vacancy::fill`.
        unsafe {
            prefetch(Block::slot(block, (index + ahead.min(AHEAD)).min(SLOTS - 1)));
            while !Block::filled(block, index).load(Acquire) {
                snooze.wait();
            }
            Self::new(block, index)
        }
    }

    /// Hands the item over where it lies. The slot is counted later, with its neighbours.
    #[inline(always)]
    pub(super) fn lend(self, receipts: &mut Receipts<T>) -> &mut ManuallyDrop<T> {
        let Self { block, index, .. } = *ManuallyDrop::new(self);
        receipts.add(block.as_ptr());
        // SAFETY: the slot is filled, and this is its only reader. The borrowed receipts keep the
        // block alive.
        unsafe { (*Block::slot(block.as_ptr(), index)).with_mut(|item| &mut *item.cast()) }
    }

    pub(crate) fn into_inner(self) -> T {
        // SAFETY: the lent item is not used again.
        unsafe { ManuallyDrop::take(self.lend(&mut Receipts::default())) }
    }
}

impl<T> Drop for Stored<T> {
    fn drop(&mut self) {
        drop(Self { ..*self }.into_inner());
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
        unsafe {
            Vacancy::new(block, index).fill(item());
            Stored::new(block, index)
        }
    }

    #[cold]
    fn restock(&mut self) {
        self.0 = Receipts { block: Box::into_raw(Block::new()), count: SLOTS };
    }
}
