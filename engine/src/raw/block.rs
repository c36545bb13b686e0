//! Blocks of slots, in which a task lies from its submit until it runs.
//!
//! Queues pass on a [`Stored`], which points to a slot. Moving the task itself from queue to queue cost
//! more than everything else together. The rules that make it sound:
//!
//! - Each slot has one [`Vacancy`], which writes it, and then one [`Stored`], which reads it.
//! - A slot is counted as spent after its last use, and once. Whoever counts the last slot of a
//!   block frees the block. So a slot that has not been counted keeps its block alive.

use std::mem::{ManuallyDrop, MaybeUninit};
use std::ptr::NonNull;

use super::closure::InPlace;
use super::depot::Depot;
use super::entry::{Entry, Opened};
use super::os::{prefetch, prefetch_to_write};
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Release};
use crate::sync::atomic::{AtomicBool, AtomicPtr, AtomicUsize};
use crate::sync::{Snooze, UnsafeCell, real_or_modelled};

pub(super) const SLOTS: usize = real_or_modelled(255, 2);

/// How many slots ahead a producer or a consumer asks for memory. An atomic update waits for every
/// cache miss before it, so without this each task would pay for one in full.
const AHEAD: usize = 16;

static SPARE_BLOCKS: Depot<MaybeUninit<Block>, 4> = Depot::new();

type Slot = UnsafeCell<MaybeUninit<Entry>>;

#[repr(C)]
pub(super) struct Block {
    /// Apart from the slots, so that only these need clearing and a batch is checked in one read.
    filled: [AtomicBool; SLOTS],
    slots: [Slot; SLOTS],
    pub(super) next: AtomicPtr<Block>,
    spent: AtomicUsize,
}

impl Block {
    pub(super) fn new() -> Box<Self> {
        // SAFETY: a spare is the memory of a box that nobody uses any more.
        let reuse = |spare: NonNull<_>| unsafe { Box::from_raw(spare.as_ptr()) };
        let mut block = SPARE_BLOCKS.take().map_or_else(Box::new_uninit, reuse);
        let fields = block.as_mut_ptr();
        // SAFETY: it writes every field, but for real slots, which may hold any bytes.
        unsafe {
            (0..AHEAD.min(SLOTS)).for_each(|index| prefetch_to_write(Self::slot(fields, index)));
            (&raw mut (*fields).filled).write(std::array::from_fn(|_| AtomicBool::new(false)));
            #[cfg(loom)]
            (&raw mut (*fields).slots)
                .write(std::array::from_fn(|_| UnsafeCell::new(MaybeUninit::uninit())));
            (&raw mut (*fields).next).write(AtomicPtr::new(std::ptr::null_mut()));
            (&raw mut (*fields).spent).write(AtomicUsize::new(0));
            block.assume_init()
        }
    }

    /// The block must be alive, and `index` below `SLOTS`.
    #[inline(always)]
    unsafe fn slot(block: *mut Self, index: usize) -> *const Slot {
        // SAFETY: passed on to the caller.
        unsafe { (&raw const (*block).slots).cast::<Slot>().add(index) }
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
            let is_last = (*block).spent.fetch_add(count, AcqRel) + count == SLOTS;
            if is_last && !SPARE_BLOCKS.leave(block.cast()) {
                drop(Box::from_raw(block));
            }
        }
    }
}

/// The sole right to fill a slot. A consumer may be waiting for it, so it must be used at once.
pub(crate) struct Vacancy {
    block: NonNull<Block>,
    index: usize,
}

impl Vacancy {
    /// The caller must have the sole right to fill slot `index`, which nobody has counted.
    #[inline]
    pub(super) unsafe fn new(block: *mut Block, index: usize) -> Self {
        // SAFETY: the slot keeps its block alive.
        Self { block: unsafe { NonNull::new_unchecked(block) }, index }
    }

    #[inline(always)]
    pub(crate) fn fill(self, item: Entry) {
        let (block, index) = (self.block.as_ptr(), self.index);
        // SAFETY: nobody reads or counts the slot before it is marked, so it keeps its block alive.
        unsafe {
            prefetch_to_write(Block::slot(block, (index + AHEAD).min(SLOTS - 1)));
            (*Block::slot(block, index)).with_mut(|place| place.cast::<Entry>().write(item));
            // Release: publishes the item.
            Block::filled(block, index).store(true, Release);
        }
    }
}

/// Owns the item in a filled slot, as a `Box` would.
pub(crate) struct Stored {
    block: NonNull<Block>,
    index: usize,
}

// SAFETY: it owns its item, and shares only the block's atomic count.
unsafe impl Send for Stored {}

impl Stored {
    /// The slot must be filled, and the caller must have the sole right to read it.
    #[inline(always)]
    unsafe fn new(block: *mut Block, index: usize) -> Self {
        // SAFETY: the slot keeps its block alive.
        Self { block: unsafe { NonNull::new_unchecked(block) }, index }
    }

    /// Waits until the slot is filled. The caller must have the sole right to read it, and expects to
    /// read up to `ahead` more.
    #[inline(always)]
    pub(super) unsafe fn when_filled(block: *mut Block, index: usize, ahead: usize) -> Self {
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
    fn lend(self, receipts: &mut Receipts) -> &mut ManuallyDrop<Entry> {
        let Self { block, index } = *ManuallyDrop::new(self);
        receipts.add(block.as_ptr());
        // SAFETY: the slot is filled, and this is its only reader. The borrowed receipts keep the
        // block alive.
        unsafe { (*Block::slot(block.as_ptr(), index)).with_mut(|item| &mut *item.cast()) }
    }

    #[inline(always)]
    pub(crate) fn open(self, receipts: &mut Receipts) -> Opened<'_> {
        match &mut **self.lend(receipts) {
            // SAFETY: nothing else uses or drops the lent entry.
            Entry::Call(closure) => Opened::Call(unsafe { InPlace::new(closure) }),
            // SAFETY: nothing else uses or drops the lent entry.
            Entry::Cell(cell) => Opened::Cell(unsafe { std::ptr::read(cell) }),
        }
    }

    pub(crate) fn into_inner(self) -> Entry {
        // SAFETY: the lent item is not used again.
        unsafe { ManuallyDrop::take(self.lend(&mut Receipts::default())) }
    }
}

impl Drop for Stored {
    fn drop(&mut self) {
        drop(Self { block: self.block, index: self.index }.into_inner());
    }
}

/// Slots of one block that have been read and not yet counted.
pub(crate) struct Receipts {
    block: *mut Block,
    count: usize,
}

impl Receipts {
    #[inline(always)]
    fn add(&mut self, block: *mut Block) {
        if self.block != block {
            *self = Self { block, count: 0 };
        }
        self.count += 1;
    }
}

impl Default for Receipts {
    fn default() -> Self {
        Self { block: std::ptr::null_mut(), count: 0 }
    }
}

impl Drop for Receipts {
    fn drop(&mut self) {
        if self.count > 0 {
            // SAFETY: each receipt is for an emptied slot of this block.
            unsafe { Block::spend(self.block, self.count) };
        }
    }
}

/// One thread's supply of slots, for the tasks in its own deque.
/// The receipts stand for the slots that have not been used: the last `count` of the block.
#[derive(Default)]
pub(crate) struct Shelf(Receipts);

impl Shelf {
    #[inline(always)]
    pub(crate) fn store(&mut self, item: impl FnOnce() -> Entry) -> Stored {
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
