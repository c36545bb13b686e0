//! The pool's shared queue: unbounded, first in first out, for many producers and consumers.
//!
//! Items lie in a linked list of blocks. Each end is a position that only grows, and the block
//! that holds that position. The rules that make it sound:
//!
//! - A thread owns the slots that its compare-and-swap moved a position over. It reads the block
//!   pointer first, but follows it only after the swap has shown that the two belong together.
//! - The last position of each lap has no slot. While an end rests there, the thread that took the
//!   block's last slot is moving that end to the next block, and the others wait.
//! - The head never passes the tail, and a consumer reads a slot only once it is marked as filled.
//! - A block is freed by the consumer that counts its last slot as read. By then every producer
//!   has filled its slot, which is the last thing that a producer does to a block.
//!
//! Unlike crossbeam's injector, consumers never write to a slot: a batch costs two atomic updates.

use std::mem::MaybeUninit;
use std::ptr;

use crossbeam_utils::CachePadded;

use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicBool, AtomicPtr, AtomicU64, AtomicUsize};
use crate::sync::{Snooze, UnsafeCell, pause, real_or_modelled};

const SLOTS: usize = real_or_modelled(127, 2);
const LAP: u64 = SLOTS as u64 + 1;

/// How long the loser of a race stays away. The winner keeps the cache line and makes a run of
/// uncontended updates, which is far quicker than taking turns.
const BACK_OFF: u32 = 64;

struct Slot<T> {
    item: UnsafeCell<MaybeUninit<T>>,
    filled: AtomicBool,
}

struct Block<T> {
    slots: [Slot<T>; SLOTS],
    next: AtomicPtr<Block<T>>,
    read: AtomicUsize,
}

impl<T> Block<T> {
    #[cfg(not(loom))]
    fn new() -> Box<Self> {
        // SAFETY: zero bytes are an unset flag, a null pointer, a count of none and an absent item.
        unsafe { Box::new_zeroed().assume_init() }
    }

    #[cfg(loom)]
    fn new() -> Box<Self> {
        let slot = |_| Slot {
            item: UnsafeCell::new(MaybeUninit::uninit()),
            filled: AtomicBool::new(false),
        };
        let next = AtomicPtr::new(ptr::null_mut());
        Box::new(Self { slots: std::array::from_fn(slot), next, read: AtomicUsize::new(0) })
    }
}

struct End<T> {
    position: AtomicU64,
    block: AtomicPtr<Block<T>>,
}

impl<T> End<T> {
    /// Moves an end that rests at `gap` to the start of `block`.
    fn enter(&self, block: *mut Block<T>, gap: u64) {
        // Release: whoever sees either value may go on to use the block.
        self.block.store(block, Release);
        self.position.store(gap + 1, Release);
    }
}

#[inline]
fn offset(position: u64) -> usize {
    (position % LAP) as usize
}

pub(crate) struct Injector<T: Send> {
    head: CachePadded<End<T>>,
    tail: CachePadded<End<T>>,
}

/// A slot that one producer owns. Consumers wait for it, so it must be filled at once.
pub(crate) struct Vacancy<'a, T>(ptr::NonNull<Slot<T>>, std::marker::PhantomData<&'a End<T>>);

impl<T> Vacancy<'_, T> {
    #[inline]
    pub(crate) fn fill(self, item: T) {
        let slot = self.0.as_ptr();
        // SAFETY: this producer alone owns the slot, and its block lives until it has been read.
        unsafe {
            (*slot).item.with_mut(|place| place.write(MaybeUninit::new(item)));
            // Release: publishes the item.
            (*slot).filled.store(true, Release);
        }
    }
}

impl<T: Send> Injector<T> {
    pub(crate) fn new() -> Self {
        let block = Box::into_raw(Block::new());
        let end =
            || CachePadded::new(End { position: AtomicU64::new(0), block: AtomicPtr::new(block) });
        Self { head: end(), tail: end() }
    }

    /// Counts reserved slots too. The caller orders it with a fence.
    pub(crate) fn is_empty(&self) -> bool {
        let head = self.head.position.load(Relaxed);
        let tail = self.tail.position.load(Relaxed);
        // A head in the gap is about to step over it.
        head + u64::from(offset(head) == SLOTS) >= tail
    }

    /// Takes the next slot with a `SeqCst` update, which the sleep handshake relies on. It is apart
    /// from [`Vacancy::fill`] so that the item is built in place.
    #[inline]
    pub(crate) fn reserve(&self) -> Vacancy<'_, T> {
        match self.try_reserve(SLOTS - 1) {
            Some((block, position)) => Self::vacancy(block, position),
            None => self.reserve_slowly(),
        }
    }

    /// Takes the slot at the tail, if its offset is below `limit` and nobody else is quicker.
    #[inline]
    fn try_reserve(&self, limit: usize) -> Option<(*mut Block<T>, u64)> {
        // Acquire, both: pairs with `End::enter`.
        let position = self.tail.position.load(Acquire);
        let block = self.tail.block.load(Acquire);
        let tail = &self.tail.position;
        (offset(position) < limit
            && tail.compare_exchange(position, position + 1, SeqCst, Relaxed).is_ok())
        .then_some((block, position))
    }

    #[cold]
    fn reserve_slowly(&self) -> Vacancy<'_, T> {
        let mut snooze = Snooze::default();
        let mut spare = None;
        loop {
            match offset(self.tail.position.load(Relaxed)) {
                SLOTS => snooze.wait(),
                // Allocate first: others wait from the swap until the block is linked.
                last if last == SLOTS - 1 => drop(spare.get_or_insert_with(Block::new)),
                _ => pause(BACK_OFF),
            }
            let limit = if spare.is_some() { SLOTS } else { SLOTS - 1 };
            let Some((block, position)) = self.try_reserve(limit) else { continue };
            if let Some(next) = spare.filter(|_| offset(position) == SLOTS - 1) {
                let next = Box::into_raw(next);
                // SAFETY: this thread's unfilled slot keeps the block alive.
                // Relaxed: filling that slot publishes the link.
                unsafe { (*block).next.store(next, Relaxed) };
                self.tail.enter(next, position + 1);
            }
            return Self::vacancy(block, position);
        }
    }

    #[inline]
    fn vacancy<'a>(block: *mut Block<T>, position: u64) -> Vacancy<'a, T> {
        // SAFETY: both callers own the unfilled slot at `position`, which keeps its block alive.
        let slot = unsafe { (*block).slots.get_unchecked(offset(position)) };
        Vacancy(ptr::NonNull::from(slot), std::marker::PhantomData)
    }

    /// Takes up to `limit` items: returns the oldest and passes the others to `rest`, in order.
    ///
    /// `seen_tail` is this consumer's last reading of the tail, which saves it most visits to the
    /// producers' cache line. `allowed` has the last word: it is asked after both ends were read,
    /// so it sees whatever was written before the chosen items were pushed or others were taken.
    #[inline]
    pub(crate) fn take(
        &self,
        seen_tail: &mut SeenTail,
        limit: usize,
        allowed: impl Fn() -> bool,
        mut rest: impl FnMut(T),
    ) -> Option<T> {
        let (block, position, count) = self.claim(seen_tail, limit, allowed)?;
        let start = offset(position);
        // SAFETY: the claimed slots keep the block alive until they are counted as read below.
        let claimed = unsafe { &(&(*block).slots)[start..start + count] };
        if start + count == SLOTS {
            wait_until_filled(&claimed[count - 1]);
            // SAFETY: as above. Relaxed: the link was written before that slot was filled.
            let next = unsafe { (*block).next.load(Relaxed) };
            self.head.enter(next, position + count as u64);
        }
        let mut items = claimed.iter().map(|slot| {
            wait_until_filled(slot);
            // SAFETY: the slot is filled, this consumer alone owns it, and reads it once.
            slot.item.with_mut(|item| unsafe { item.read().assume_init() })
        });
        let oldest = items.next();
        items.for_each(&mut rest);
        // SAFETY: this is the consumer's last use of the block, and the one that completes the
        // count is the last user of all. AcqRel: every read comes before the block is freed.
        unsafe {
            if (*block).read.fetch_add(count, AcqRel) + count == SLOTS {
                drop(Box::from_raw(block));
            }
        }
        oldest
    }

    /// Takes what is here now, in order. Producers that go on pushing cannot prolong it.
    pub(crate) fn take_present(&self, mut each: impl FnMut(T)) {
        // Relaxed, both: the positions only decide when to stop.
        let end = self.tail.position.load(Relaxed);
        let mut seen_tail = SeenTail(end);
        while self.head.position.load(Relaxed) < end
            && let Some(item) = self.take(&mut seen_tail, 1, || true, drop)
        {
            each(item);
        }
    }

    /// Moves the head over at least one slot of one block. Returns the block, the first position
    /// and the number of slots.
    #[inline]
    fn claim(
        &self,
        seen_tail: &mut SeenTail,
        limit: usize,
        allowed: impl Fn() -> bool,
    ) -> Option<(*mut Block<T>, u64, usize)> {
        let mut snooze = Snooze::default();
        loop {
            // Acquire, all three: pairs with `End::enter`, and orders the call of `allowed`.
            let position = self.head.position.load(Acquire);
            let block = self.head.block.load(Acquire);
            if offset(position) == SLOTS {
                snooze.wait();
                continue;
            }
            if seen_tail.0 <= position {
                seen_tail.0 = self.tail.position.load(Acquire);
            }
            let wanted = limit.min(SLOTS - offset(position)) as u64;
            let count = wanted.min(seen_tail.0.saturating_sub(position));
            if count == 0 || !allowed() {
                return None;
            }
            // Release: the next consumer's `allowed` sees what this one wrote.
            match self.head.position.compare_exchange(position, position + count, AcqRel, Relaxed) {
                Ok(_) => return Some((block, position, count as usize)),
                Err(_) => pause(BACK_OFF),
            }
        }
    }
}

/// A position that the tail has reached. One from another injector would make a consumer wait for
/// slots that nobody has reserved, but is not unsound.
#[derive(Clone, Copy, Default)]
pub(crate) struct SeenTail(u64);

#[inline]
fn wait_until_filled<T>(slot: &Slot<T>) {
    let mut snooze = Snooze::default();
    // Acquire: pairs with `Vacancy::fill`.
    while !slot.filled.load(Acquire) {
        snooze.wait();
    }
}

impl<T: Send> Drop for Injector<T> {
    fn drop(&mut self) {
        self.take_present(drop);
        // SAFETY: the queue is empty and unshared, so only the block that both ends rest in is left.
        drop(unsafe { Box::from_raw(self.head.block.load(Relaxed)) });
    }
}
