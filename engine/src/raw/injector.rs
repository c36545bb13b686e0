//! A queue that is unbounded and first in, first out, for many producers and consumers.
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
//! Unlike crossbeam's injector, it neither copies nor writes to the slots that it hands out.

use std::ptr;

use crossbeam_utils::CachePadded;

use super::block::{Block, SLOTS, Stored, Vacancy};
use super::entry::Entry;
use super::tail::{FIRST_POSITION, Fare, MOST_PERMITS, STEP, Tail};
use crate::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release, SeqCst};
use crate::sync::atomic::{AtomicPtr, AtomicU64};
use crate::sync::{Snooze, pause, thread};

const LAP: u64 = SLOTS as u64 + 1;

/// How long the loser of a race stays away. The winner keeps the cache line and makes a run of
/// uncontended updates, which is far quicker than taking turns.
const BACK_OFF: u32 = 256;

/// This many pushes during one back-off are about all that the tail can take.
const STREAM: u64 = 64;

struct End {
    /// A position at the head, and a [`Tail`] at the tail.
    word: AtomicU64,
    /// Null until the first push.
    block: AtomicPtr<Block>,
}

impl End {
    fn new(word: u64) -> CachePadded<Self> {
        CachePadded::new(Self {
            word: AtomicU64::new(word),
            block: AtomicPtr::new(ptr::null_mut()),
        })
    }

    /// Moves an end that rests between two laps to the start of `block`, by adding `step`.
    fn enter(&self, block: *mut Block, step: u64) {
        // Release: whoever sees either value may go on to use the block.
        self.block.store(block, Release);
        self.word.fetch_add(step, Release);
    }
}

#[inline]
fn offset(position: u64) -> usize {
    (position % LAP) as usize
}

pub(crate) struct Injector {
    head: CachePadded<End>,
    tail: CachePadded<End>,
}

/// What one consumer knows of one injector. With another injector it would make the consumer wait
/// for slots that nobody has reserved, but is not unsound.
#[derive(Clone, Copy, Default)]
pub(crate) struct Bookmark {
    /// A position that the tail has reached.
    tail: u64,
    /// Where this consumer left the head.
    head: u64,
}

/// The producers' side.
impl Injector {
    pub(crate) fn new() -> Self {
        Self { head: End::new(FIRST_POSITION), tail: End::new(Tail::FIRST.0) }
    }

    /// Takes the next slot with a `SeqCst` update, which the sleep handshake relies on. `None` if
    /// there is no permit for the fare. It is apart from [`Vacancy::fill`] so that the item is
    /// built in place.
    #[inline(always)]
    pub(crate) fn reserve(&self, fare: Fare) -> Option<Vacancy> {
        match self.try_reserve(SLOTS - 1, fare) {
            // SAFETY: the swap won this slot.
            Some((block, index)) => Some(unsafe { Vacancy::new(block, index) }),
            None => self.reserve_slowly(fare),
        }
    }

    /// Takes the slot at the tail, if its offset is below `limit` and nobody else is quicker.
    #[inline(always)]
    fn try_reserve(&self, limit: usize, fare: Fare) -> Option<(*mut Block, usize)> {
        // Acquire, both: pairs with `End::enter` and `start`.
        let tail = Tail(self.tail.word.load(Acquire));
        let block = self.tail.block.load(Acquire);
        let (index, next) = (offset(tail.wrapped_position()), tail.after_push(fare));
        (index < limit
            && tail.can_pay(fare)
            && !block.is_null()
            && self.tail.word.compare_exchange(tail.0, next.0, SeqCst, Relaxed).is_ok())
        .then_some((block, index))
    }

    #[cold]
    fn reserve_slowly(&self, fare: Fare) -> Option<Vacancy> {
        let mut snooze = Snooze::default();
        let mut spare = None;
        loop {
            // Relaxed, both: `try_reserve` looks again, and a missed permit only costs a lock.
            let tail = Tail(self.tail.word.load(Relaxed));
            match offset(tail.wrapped_position()) {
                _ if !tail.can_pay(fare) => return None,
                _ if self.tail.block.load(Relaxed).is_null() => self.start(),
                SLOTS => snooze.wait(),
                // Allocate first: others wait from the swap until the block is linked.
                last if last == SLOTS - 1 => drop(spare.get_or_insert_with(Block::new)),
                _ => self.give_way(tail),
            }
            let limit = if spare.is_some() { SLOTS } else { SLOTS - 1 };
            let Some((block, index)) = self.try_reserve(limit, fare) else { continue };
            if let Some(next) = spare.filter(|_| index == SLOTS - 1) {
                let next = Box::into_raw(next);
                // SAFETY: this thread's unfilled slot keeps the block alive.
                // Relaxed: filling that slot publishes the link.
                unsafe { (*block).next.store(next, Relaxed) };
                self.tail.enter(next, STEP);
            }
            // SAFETY: the swap won this slot.
            return Some(unsafe { Vacancy::new(block, index) });
        }
    }

    /// Gives both ends their first block. The head moves on only once the tail has one.
    fn start(&self) {
        let own = Box::into_raw(Block::new());
        // Release and acquire: whoever sees the block at either end may use it.
        let install =
            |end: &End, block| end.block.compare_exchange(ptr::null_mut(), block, AcqRel, Acquire);
        let first = install(&self.head, own).err().unwrap_or(own);
        _ = install(&self.tail, first);
        if first != own {
            // SAFETY: nobody else has seen this block.
            drop(unsafe { Box::from_raw(own) });
        }
    }

    fn give_way(&self, before: Tail) {
        pause(BACK_OFF);
        // Relaxed: it only steers a heuristic.
        if Tail(self.tail.word.load(Relaxed)).lead_over(before.wrapped_position()) >= STREAM {
            // A second producer adds nothing to such a stream, but a worker could use this CPU.
            thread::yield_now();
        }
    }
}

/// The permits. `Relaxed`: a permit carries no data, and the updates of one word are totally ordered.
impl Injector {
    /// For a task that goes elsewhere.
    #[inline]
    pub(crate) fn take_permit(&self) -> bool {
        let take = |word| Tail(word).can_pay(Fare::OnePermit).then(|| word - 1);
        self.tail.word.fetch_update(Relaxed, Relaxed, take).is_ok()
    }

    /// Returns how many it could hold. The caller holds the lock under which all permits appear.
    pub(crate) fn add_permits(&self, wanted: u64) -> u64 {
        let added = wanted.min(MOST_PERMITS - Tail(self.tail.word.load(Relaxed)).permits());
        self.tail.word.fetch_add(added, Relaxed);
        added
    }

    /// The caller holds that lock, so a zero cannot be stale.
    #[inline]
    pub(crate) fn take_all_permits(&self) -> u64 {
        match Tail(self.tail.word.load(Relaxed)).permits() {
            0 => 0,
            _ => Tail(self.tail.word.fetch_and(!MOST_PERMITS, Relaxed)).permits(),
        }
    }
}

/// The consumers' side.
impl Injector {
    /// Reads the tail, which takes a cache line away from the producers. Returns how many items
    /// lie before it: reserved slots too, and one more for each end of a lap.
    #[inline]
    pub(crate) fn look(&self, bookmark: &mut Bookmark) -> u64 {
        // Acquire: the tail that is read next is not behind this head.
        let head = self.head.word.load(Acquire);
        // Acquire: orders the call of `allowed` in `take`.
        let lead = Tail(self.tail.word.load(Acquire)).lead_over(head);
        bookmark.tail = head + lead;
        // A head between two laps is about to step over the gap.
        lead.saturating_sub(u64::from(offset(head) == SLOTS))
    }

    /// Of this and a consumer's take, the later one sees all that came before the other.
    pub(crate) fn meet_consumers(&self) {
        // AcqRel: as each take, it continues the head's release sequence.
        self.head.word.fetch_add(0, AcqRel);
    }

    /// Whether some of what the bookmark's look found is still here, or was a moment ago.
    pub(crate) fn has_items_of(&self, bookmark: Bookmark) -> bool {
        // Relaxed: a stale head only makes the consumer try again.
        self.head.word.load(Relaxed) < bookmark.tail
    }

    /// Whether nobody else has taken an item since the bookmark's owner did.
    pub(crate) fn is_left_to(&self, bookmark: Bookmark) -> bool {
        // Relaxed: it only steers a heuristic.
        self.head.word.load(Relaxed) == bookmark.head
    }

    /// Takes up to `limit` items: returns the oldest and passes the others to `rest`, in order.
    ///
    /// It takes nothing that came after the bookmark's look. `allowed` has the last word: it is
    /// asked after both ends were read, so it sees whatever was written before the chosen items
    /// were pushed or others were taken.
    #[inline]
    pub(crate) fn take(
        &self,
        bookmark: &mut Bookmark,
        limit: usize,
        allowed: impl Fn() -> bool,
        rest: impl FnMut(Stored),
    ) -> Option<Stored> {
        let (block, position, count) = self.claim(bookmark.tail, limit, allowed)?;
        let (start, end) = (offset(position), offset(position) + count);
        bookmark.head = position + count as u64 + u64::from(end == SLOTS);
        // SAFETY: the swap won these slots, and each is taken once.
        let take = |index| unsafe { Stored::when_filled(block, index, 0) };
        let last = (end == SLOTS).then(|| {
            let last = take(SLOTS - 1);
            // SAFETY: that slot keeps the block alive.
            // Relaxed: the link was written before the slot was filled.
            self.head.enter(unsafe { (*block).next.load(Relaxed) }, 1);
            last
        });
        let mut items = (start..end.min(SLOTS - 1)).map(take).chain(last);
        let oldest = items.next();
        items.for_each(rest);
        oldest
    }

    /// A quicker [`take`](Self::take) of one item, which gives up if another consumer has been here
    /// or the block is at its end.
    #[inline(always)]
    pub(crate) fn take_alone(
        &self,
        bookmark: &mut Bookmark,
        allowed: impl Fn() -> bool,
    ) -> Option<Stored> {
        // The orderings are those of `claim`.
        let position = self.head.word.load(Acquire);
        let block = self.head.block.load(Acquire);
        let is_next =
            position == bookmark.head && position < bookmark.tail && offset(position) < SLOTS - 1;
        if !is_next || !allowed() {
            return None;
        }
        self.head.word.compare_exchange(position, position + 1, AcqRel, Relaxed).ok()?;
        bookmark.head = position + 1;
        let ahead = (bookmark.tail - bookmark.head) as usize;
        // SAFETY: the swap won this slot.
        Some(unsafe { Stored::when_filled(block, offset(position), ahead) })
    }

    /// The items that are here now, in order. Producers that go on pushing cannot prolong it.
    pub(crate) fn take_present(&self) -> impl Iterator<Item = Entry> {
        let mut bookmark = Bookmark::default();
        self.look(&mut bookmark);
        std::iter::from_fn(move || Some(self.take(&mut bookmark, 1, || true, drop)?.into_inner()))
    }

    /// Moves the head over at least one slot of one block. Returns the block, the first position
    /// and the number of slots.
    #[inline]
    fn claim(
        &self,
        seen_tail: u64,
        limit: usize,
        allowed: impl Fn() -> bool,
    ) -> Option<(*mut Block, u64, usize)> {
        let mut snooze = Snooze::default();
        loop {
            // Acquire, both: pairs with `End::enter`, and orders the call of `allowed`.
            let position = self.head.word.load(Acquire);
            let block = self.head.block.load(Acquire);
            if offset(position) == SLOTS {
                snooze.wait();
                continue;
            }
            let wanted = limit.min(SLOTS - offset(position)) as u64;
            let count = wanted.min(seen_tail.saturating_sub(position));
            if count == 0 || block.is_null() || !allowed() {
                return None;
            }
            // Release: the next consumer's `allowed` sees what this one wrote.
            match self.head.word.compare_exchange(position, position + count, AcqRel, Relaxed) {
                Ok(_) => return Some((block, position, count as usize)),
                Err(_) => pause(BACK_OFF),
            }
        }
    }
}

impl Drop for Injector {
    fn drop(&mut self) {
        self.take_present().for_each(drop);
        // Relaxed, both: the queue is unshared.
        let (position, block) = (self.head.word.load(Relaxed), self.head.block.load(Relaxed));
        if !block.is_null() {
            // SAFETY: the queue is empty, so nobody will fill the rest of this block.
            unsafe { Block::spend(block, SLOTS - offset(position)) };
        }
    }
}
