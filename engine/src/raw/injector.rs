//! The pool's shared queue: unbounded, first in first out, for many producers and consumers.
//!
//! Items lie in a linked list of blocks. Each end is a position that only grows, and the block
//! that holds that position. The rules that make it sound:
//!
//! - A thread owns the slots that its compare-and-swap moved a position over. It reads the block
//!   pointer first, but follows it only after the swap has shown that the two belong together.
//! - The last position of each lap has no slot. While an end rests there, the thread that took the
//!   block's last slot is moving that end to the next block, and the others wait.
//! - The head never passes the tail, and a consumer takes a slot only once it is filled.
//!
//! Unlike crossbeam's injector, it neither copies nor writes to the slots of a batch.

use crossbeam_utils::CachePadded;

use super::block::{Block, SLOTS, Stored, Vacancy};
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicPtr, AtomicU64};
use crate::sync::{Snooze, pause};

const LAP: u64 = SLOTS as u64 + 1;

/// How long the loser of a race stays away. The winner keeps the cache line and makes a run of
/// uncontended updates, which is far quicker than taking turns.
const BACK_OFF: u32 = 256;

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
    #[inline(always)]
    pub(crate) fn reserve(&self) -> Vacancy<T> {
        match self.try_reserve(SLOTS - 1) {
            // SAFETY: the swap won this slot.
            Some((block, position)) => unsafe { Vacancy::new(block, offset(position)) },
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
    fn reserve_slowly(&self) -> Vacancy<T> {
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
            // SAFETY: the swap won this slot.
            return unsafe { Vacancy::new(block, offset(position)) };
        }
    }

    /// Reads the tail, which takes a cache line away from the producers. Also returns roughly how
    /// many items lie before it.
    pub(crate) fn look(&self) -> (SeenTail, u64) {
        // Acquire: orders the call of `allowed` in `take`. Relaxed: the count is only a hint.
        let tail = self.tail.position.load(Acquire);
        (SeenTail(tail), tail.saturating_sub(self.head.position.load(Relaxed)))
    }

    /// Takes up to `limit` items: returns the oldest and passes the others to `rest`, in order.
    ///
    /// It takes nothing that came after `seen_tail`. `allowed` has the last word: it is asked after
    /// both ends were read, so it sees whatever was written before the chosen items were pushed or
    /// others were taken.
    #[inline]
    pub(crate) fn take(
        &self,
        seen_tail: SeenTail,
        limit: usize,
        allowed: impl Fn() -> bool,
        rest: impl FnMut(Stored<T>),
    ) -> Option<Stored<T>> {
        let (block, position, count) = self.claim(seen_tail, limit, allowed)?;
        let (start, end) = (offset(position), offset(position) + count);
        // SAFETY: the swap won these slots, and each is taken once.
        let take = |index| unsafe { Stored::when_filled(block, index) };
        let last = (end == SLOTS).then(|| {
            let last = take(SLOTS - 1);
            // SAFETY: that slot keeps the block alive.
            // Relaxed: the link was written before the slot was filled.
            self.head.enter(unsafe { (*block).next.load(Relaxed) }, position + count as u64);
            last
        });
        let mut items = (start..end.min(SLOTS - 1)).map(take).chain(last);
        let oldest = items.next();
        items.for_each(rest);
        oldest
    }

    /// Takes what is here now, in order. Producers that go on pushing cannot prolong it.
    pub(crate) fn take_present(&self, mut each: impl FnMut(T)) {
        let (end, _) = self.look();
        while let Some(item) = self.take(end, 1, || true, drop) {
            each(item.into_inner());
        }
    }

    /// Moves the head over at least one slot of one block. Returns the block, the first position
    /// and the number of slots.
    #[inline]
    fn claim(
        &self,
        seen_tail: SeenTail,
        limit: usize,
        allowed: impl Fn() -> bool,
    ) -> Option<(*mut Block<T>, u64, usize)> {
        let mut snooze = Snooze::default();
        loop {
            // Acquire, both: pairs with `End::enter`, and orders the call of `allowed`.
            let position = self.head.position.load(Acquire);
            let block = self.head.block.load(Acquire);
            if offset(position) == SLOTS {
                snooze.wait();
                continue;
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

impl<T: Send> Drop for Injector<T> {
    fn drop(&mut self) {
        self.take_present(drop);
        let unused = SLOTS - offset(self.head.position.load(Relaxed));
        // SAFETY: the queue is empty and unshared, so nobody will fill the rest of this block.
        unsafe { Block::spend(self.head.block.load(Relaxed), unused) };
    }
}
