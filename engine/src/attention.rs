//! One word that tells workers when to leave their fast path. It is read for each task and seldom
//! written, so it stays in every core's cache.

use std::ops::BitOr;

use crossbeam_utils::CachePadded;

use crate::sync::atomic::Ordering::{Relaxed, SeqCst};
use crate::sync::atomic::{AtomicU32, fence};

#[derive(Clone, Copy)]
pub(crate) struct Flags(u32);

impl Flags {
    /// The side queue has tasks, or a sweep is filling it.
    pub(crate) const SIDE_QUEUE: Self = Self(1);
    /// Tasks must pass through the shared injector, one at a time.
    pub(crate) const EXACT_ORDER: Self = Self(1 << 1);
    /// Some workers are no longer counted, and must leave without taking a task.
    pub(crate) const DISMISSAL: Self = Self(1 << 2);
    /// There are more busy workers than the maximum: each must ask to leave as its task ends.
    pub(crate) const SURPLUS: Self = Self(1 << 3);
    /// A submitter waits for room: report each release.
    pub(crate) const ROOM_WANTED: Self = Self(1 << 4);
    /// Someone waits for the pool to run out of work: report when a worker does.
    pub(crate) const IDLE_WANTED: Self = Self(1 << 5);
    /// This is the child of a `fork`, and the queued tasks are its parent's.
    pub(crate) const FORKED: Self = Self(1 << 6);

    /// Tasks with a priority have come, and are not in the side queue yet.
    pub(crate) const ARRIVALS: Self = Self(1 << 7);

    /// Some tasks must go before those in the injectors and the deques.
    pub(crate) const URGENT: Self = Self(Self::SIDE_QUEUE.0 | Self::ARRIVALS.0);

    /// A worker must take nothing from the injectors or the deques.
    pub(crate) const PAUSE: Self = Self(Self::URGENT.0 | Self::DISMISSAL.0 | Self::FORKED.0);

    #[inline]
    pub(crate) fn any(self, of: Self) -> bool {
        self.0 & of.0 != 0
    }
}

impl BitOr for Flags {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

#[derive(Default)]
pub(crate) struct Attention(CachePadded<AtomicU32>);

impl Attention {
    #[inline]
    pub(crate) fn flags(&self) -> Flags {
        // SeqCst: ordered after the release or the change of state that the reader just made.
        Flags(self.0.load(SeqCst))
    }

    /// Each flag has one lock, which the caller holds. After raising a flag the caller sees every
    /// `SeqCst` update by a thread that has missed it.
    pub(crate) fn set(&self, flag: Flags, raised: bool) {
        // Relaxed: the flag's lock orders its writers, and the fence orders the rest.
        match (Flags(self.0.load(Relaxed)).any(flag), raised) {
            (false, true) => {
                self.0.fetch_or(flag.0, Relaxed);
                fence(SeqCst);
            }
            (true, false) => drop(self.0.fetch_and(!flag.0, Relaxed)),
            _ => {}
        }
    }
}
