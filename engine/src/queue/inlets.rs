//! A pool's injectors. One is for the submitters outside the pool, so that their tasks keep one
//! order. The others take what workers' deques have no room for, so that workers share no tail.

use std::ops::Index;

use crate::raw::entry::Entry;
use crate::raw::injector::{Bookmark, Injector};
use crate::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sync::atomic::{AtomicU8, fence};
use crate::sync::real_or_modelled;

/// Few, because an exact count visits them all. An [`InletSet`] holds eight.
pub(super) const INLETS: usize = real_or_modelled(8, 2);

/// The number of an injector.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Inlet(usize);

impl Inlet {
    pub(crate) const SHARED: Self = Self(0);

    pub(crate) fn of_worker(number: usize) -> Self {
        Self(1 + number % (INLETS - 1))
    }

    #[inline(always)]
    pub(super) fn index(self) -> usize {
        // Cheaper than a bounds check.
        self.0 % INLETS
    }
}

#[derive(Clone, Copy)]
pub(super) struct InletSet(u8);

impl InletSet {
    pub(super) const NONE: Self = Self(0);

    pub(super) fn set(&mut self, inlet: Inlet, is_in: bool) {
        self.0 = self.0 & !(1 << inlet.0) | u8::from(is_in) << inlet.0;
    }

    /// It goes round, and comes to `last` itself at the end.
    pub(super) fn next_after(self, last: Inlet) -> Option<Inlet> {
        let skipped = self.0.rotate_right(last.0 as u32 + 1).trailing_zeros() as usize;
        (self.0 != 0).then_some(Inlet((last.0 + 1 + skipped) % u8::BITS as usize))
    }
}

/// The shared inlet comes last.
impl Iterator for InletSet {
    type Item = Inlet;

    fn next(&mut self) -> Option<Inlet> {
        self.next_after(Inlet::SHARED).inspect(|inlet| self.set(*inlet, false))
    }
}

pub(crate) struct Inlets {
    injectors: [Injector; INLETS],
    /// Those that may ever have held a task, so that a pool whose workers never spill has one.
    used: AtomicU8,
}

impl Inlets {
    pub(super) fn new() -> Self {
        let injectors = std::array::from_fn(|_| Injector::new());
        Self { injectors, used: AtomicU8::new(1 << Inlet::SHARED.0) }
    }

    /// Comes before a thread's first push to a worker's injector.
    #[cold]
    pub(super) fn start_using(&self, inlet: Inlet) {
        // Relaxed: the fence orders it. A searcher whose own fence follows the push sees this too.
        self.used.fetch_or(1 << inlet.0, Relaxed);
        fence(SeqCst);
    }

    pub(super) fn used(&self) -> InletSet {
        // Relaxed: as in `start_using`.
        InletSet(self.used.load(Relaxed))
    }

    /// About how many entries they hold, but zero only if there is none. Reserved slots count too.
    pub(super) fn len(&self) -> u64 {
        self.used().map(|inlet| self[inlet].look(&mut Bookmark::default())).sum()
    }

    pub(crate) fn meet_consumers(&self) {
        self.injectors.iter().for_each(Injector::meet_consumers);
    }

    pub(crate) fn take_all_permits(&self) -> u64 {
        self.injectors.iter().map(Injector::take_all_permits).sum()
    }

    /// What they hold now. The workers' come first: a pool that keeps an exact order has only old
    /// tasks there.
    pub(super) fn take_present(&self) -> impl Iterator<Item = Entry> {
        self.used().flat_map(|inlet| self[inlet].take_present())
    }
}

impl Index<Inlet> for Inlets {
    type Output = Injector;

    #[inline(always)]
    fn index(&self, inlet: Inlet) -> &Injector {
        &self.injectors[inlet.index()]
    }
}
