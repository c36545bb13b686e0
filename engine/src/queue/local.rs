//! One worker's deque, and the order in which that worker looks for its next task.

use std::sync::Arc;

use super::deques::{Victim, Victims, persist};
use super::inlets::Inlet;
use super::pace::Pace;
use super::sources::Sources;
use super::{Queues, spill};
use crate::attention::Flags;
use crate::raw::block::{Shelf, Stored};
use crate::raw::entry::Entry;
use crate::sync::{deque, real_or_modelled};

/// A crossbeam deque starts with this much room, so it never reallocates. More is spilled.
pub(super) const CAPACITY: usize = real_or_modelled(64, 2);

/// Tasks that are taken one by one stay within everyone's reach, so a round may have more of them.
const ALONE_PER_BATCH: usize = real_or_modelled(4, 1);

/// A backlog of more than ten megabytes.
const BURST: u64 = 200_000;

pub(crate) struct Local {
    deque: deque::Worker<Stored>,
    shelf: Shelf,
    /// Set while thieves can reach the deque.
    listed_as: Option<Victim>,
    stocked: bool,
    victims: Victims,
    next_victim: usize,
    own_inlet: Inlet,
    has_spilled: bool,
    sources: Sources,
    /// An injector, and how many tasks to take from it one by one before looking elsewhere.
    source: Inlet,
    turns_alone: usize,
    pace: Pace,
    /// How many tasks to take from the deque before looking elsewhere.
    turns: usize,
    has_seen_a_burst: bool,
}

impl Local {
    pub(crate) fn new(own_inlet: Inlet) -> Self {
        Self {
            deque: deque::Worker::new_fifo(),
            shelf: Shelf::default(),
            listed_as: None,
            stocked: false,
            victims: Victims::default(),
            next_victim: 0,
            own_inlet,
            has_spilled: false,
            sources: Sources::new(),
            source: Inlet::SHARED,
            turns_alone: 0,
            pace: Pace::new(),
            turns: 0,
            has_seen_a_burst: false,
        }
    }

    pub(crate) fn open(&mut self, queues: &Queues) {
        let victim = Arc::new(self.deque.stealer());
        queues.deques.add(Arc::clone(&victim));
        self.listed_as = Some(victim);
    }

    /// Leaves the deque's tasks to the other workers. Later pushes are spilled.
    pub(crate) fn close(&mut self, queues: &Queues) {
        if !self.deque.is_empty() {
            queues.edit_side(|side| {
                std::iter::from_fn(|| self.deque.pop())
                    .for_each(|entry| side.push(entry.into_inner()))
            });
        }
        spill::end();
        self.set_stocked(queues, false);
        if let Some(victim) = self.listed_as.take() {
            queues.deques.remove(&victim);
        }
    }

    #[inline]
    fn set_stocked(&mut self, queues: &Queues, stocked: bool) {
        if self.stocked != stocked {
            self.stocked = stocked;
            queues.deques.mark_stocked(stocked);
        }
    }

    /// Whether the next child can go to the deque. If not, it is spilled.
    #[inline(always)]
    pub(crate) fn make_room(&mut self, queues: &Queues) -> bool {
        let has_room = self.deque.len() < CAPACITY && self.listed_as.is_some();
        if !has_room {
            self.start_spilling(queues);
        }
        has_room
    }

    #[cold]
    fn start_spilling(&mut self, queues: &Queues) {
        if !std::mem::replace(&mut self.has_spilled, true) {
            queues.inlets.start_using(self.own_inlet);
        }
        // These children come next, while they are in the cache and before more parents add theirs.
        self.end_run();
        if self.listed_as.is_some() {
            spill::begin(queues, self.own_inlet);
        }
    }

    /// Keeps an entry outside the deque, for this worker to run next.
    #[inline(always)]
    pub(crate) fn hold(&mut self, entry: Entry) -> Stored {
        self.shelf.store(|| entry)
    }

    #[inline(always)]
    pub(crate) fn push(&mut self, queues: &Queues, entry: impl FnOnce() -> Entry) {
        let stored = self.shelf.store(entry);
        self.push_stored(queues, stored);
    }

    #[inline]
    fn push_stored(&mut self, queues: &Queues, stored: Stored) {
        self.set_stocked(queues, true);
        self.deque.push(stored);
        // The task that is running may block, so another worker has to know.
        queues.announce();
    }

    /// The next entry of a run from one injector. Taking it orders this thread against a caller of
    /// [`meet_consumers`](super::inlets::Inlets::meet_consumers), as a fence would.
    #[inline(always)]
    pub(crate) fn next_of_run(&mut self, queues: &Queues) -> Option<Stored> {
        let allowed = || !queues.attention.flags().any(Flags::PAUSE | Flags::ROOM_WANTED);
        if self.turns_alone > 0
            && let Some(entry) =
                queues.inlets[self.source].take_alone(self.sources.bookmark(self.source), allowed)
        {
            self.turns_alone -= 1;
            return Some(entry);
        }
        self.end_run();
        None
    }

    #[inline]
    pub(crate) fn end_run(&mut self) {
        self.turns_alone = 0;
    }

    /// The next entry. `None` if there is none, or if a flag needs the worker's attention first.
    #[inline(always)]
    pub(crate) fn next(&mut self, queues: &Queues) -> Option<Stored> {
        if self.turns > 0
            && !must_pause(queues)
            && let Some(entry) = self.deque.pop()
        {
            self.turns -= 1;
            return Some(entry);
        }
        self.look_around(queues)
    }

    #[inline(never)]
    fn look_around(&mut self, queues: &Queues) -> Option<Stored> {
        let flags = queues.attention.flags();
        if flags.any(Flags::DISMISSAL | Flags::FORKED) {
            return None;
        }
        if flags.any(Flags::ARRIVALS) && !flags.any(Flags::SIDE_QUEUE) {
            self.pace.let_gather();
        }
        if flags.any(Flags::URGENT)
            && let Some(entry) = queues.take_from_side(|entry| self.hold(entry))
        {
            return Some(entry);
        }
        if self.deque.is_empty() {
            self.set_stocked(queues, false);
        }
        if flags.any(Flags::EXACT_ORDER) {
            return self.next_in_exact_order(queues);
        }
        let round = self.pace.next_round();
        if round.patrol
            && let Some(entry) = self.steal(queues)
        {
            return Some(entry);
        }
        self.turns = round.batch;
        if queues.spill_inlet().is_some() && self.pace.may_favour_own() {
            self.sources.look_out_of_turn(&queues.inlets, self.own_inlet);
            if let Some(entry) = self.take_from(queues, self.own_inlet, round.batch) {
                return Some(entry);
            }
        }
        spill::end();
        self.take_injected(queues, round.batch, Sources::next_in_turn)
            .or_else(|| self.deque.pop())
            .or_else(|| self.steal(queues))
    }

    /// All but the shared injector hold only what was there before the pool was adjusted.
    fn next_in_exact_order(&mut self, queues: &Queues) -> Option<Stored> {
        self.deque.pop().or_else(|| self.steal(queues)).or_else(|| {
            let entry = self.take_injected(queues, 1, Sources::oldest);
            self.turns_alone = if entry.is_some() { CAPACITY * ALONE_PER_BATCH } else { 0 };
            entry
        })
    }

    /// It looks for new tasks only when all those that it has seen are gone, so older ones go first.
    fn take_injected(
        &mut self,
        queues: &Queues,
        batch: usize,
        choose: fn(&mut Sources) -> Option<Inlet>,
    ) -> Option<Stored> {
        let take_seen = |this: &mut Self| loop {
            let inlet = choose(&mut this.sources)?;
            match this.take_from(queues, inlet, batch) {
                // Not after a mere pause, or newer tasks would overtake these.
                None if !queues.inlets[inlet].has_items_of(*this.sources.bookmark(inlet)) => {
                    this.sources.pass_over(inlet)
                }
                entry => return entry,
            }
        };
        let entry = take_seen(self);
        if entry.is_some() || !self.pace.may_look() {
            return entry;
        }
        let mut sources = self.sources;
        let found = sources.look_at_all(&queues.inlets);
        self.note_burst(found > BURST);
        if self.pace.looked(found) {
            self.sources = sources;
        }
        take_seen(self)
    }

    /// Waits a few microseconds at most, until it is worth looking at the injectors again. False
    /// if there was no need to.
    pub(crate) fn linger(&mut self) -> bool {
        self.pace.linger()
    }

    /// A worker that has an injector to itself takes tasks one by one. A batch pays only when the
    /// head would travel between cores.
    fn take_from(&mut self, queues: &Queues, inlet: Inlet, batch: usize) -> Option<Stored> {
        let (injector, bookmark) = (&queues.inlets[inlet], self.sources.bookmark(inlet));
        let is_alone = injector.is_left_to(*bookmark);
        let limit = if is_alone { 1 } else { batch.min(CAPACITY + 1 - self.deque.len()) };
        let mut pushed = false;
        let keep = |entry| {
            if !self.stocked {
                self.stocked = true;
                queues.deques.mark_stocked(true);
            }
            self.deque.push(entry);
            pushed = true;
        };
        let entry = injector.take(bookmark, limit, || !must_pause(queues), keep)?;
        self.source = inlet;
        self.turns_alone = if is_alone { (batch - 1) * ALONE_PER_BATCH } else { 0 };
        if pushed {
            // The batch was in no queue for a moment, and a worker may have gone to sleep over that.
            queues.announce();
        }
        Some(entry)
    }

    fn steal(&mut self, queues: &Queues) -> Option<Stored> {
        let victims = queues.deques.victims(&mut self.victims);
        let is_own = |victim| self.listed_as.as_ref().is_some_and(|own| Arc::ptr_eq(own, victim));
        let (earlier, later) = victims.split_at(self.next_victim % victims.len().max(1));
        let (skipped, victim) = later
            .iter()
            .chain(earlier)
            .enumerate()
            .find(|(_, victim)| !victim.is_empty() && !is_own(victim))?;
        self.next_victim = earlier.len() + skipped + 1;
        // A batch goes only into an empty deque, so being stolen never moves a task further back.
        if !self.deque.is_empty() {
            return persist(|| victim.steal());
        }
        let victim = Arc::clone(victim);
        self.set_stocked(queues, true);
        let entry = persist(|| victim.steal_batch_and_pop(&self.deque));
        queues.announce();
        entry
    }

    /// Whether [`next`](Self::next) is worth calling. After a fence it misses nothing.
    pub(crate) fn has_work(&mut self, queues: &Queues) -> bool {
        if self.deque.is_empty() {
            self.set_stocked(queues, false);
        }
        let has_work = must_pause(queues)
            || queues.inlets.len() > 0
            || queues.deques.victims(&mut self.victims).iter().any(|victim| !victim.is_empty());
        if !has_work {
            self.pace.ran_dry();
        }
        has_work
    }

    pub(crate) fn note_burst(&mut self, is_burst: bool) {
        self.has_seen_a_burst |= is_burst;
    }

    pub(crate) fn take_burst(&mut self) -> bool {
        std::mem::take(&mut self.has_seen_a_burst)
    }

    /// A sleeper's copy of the list would keep the deques of departed workers alive.
    pub(crate) fn forget_victims(&mut self) {
        self.victims = Victims::default();
    }
}

#[inline]
fn must_pause(queues: &Queues) -> bool {
    queues.attention.flags().any(Flags::PAUSE)
}
