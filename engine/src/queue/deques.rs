//! The stealing ends of all the workers' deques.

use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::raw::block::Stored;
use crate::raw::entry::Entry;
use crate::sync::Mutex;
use crate::sync::atomic::AtomicUsize;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::deque::{Steal, Stealer};

pub(super) type Victim = Arc<Stealer<Stored>>;

/// `Relaxed` is enough for both counters: a worker changes them before it pushes, and the fences of
/// the sleep handshake publish them along with the task.
#[derive(Default)]
pub(super) struct Deques {
    /// Copied on write, so that thieves keep a list of their own and take no lock.
    list: Mutex<Arc<Vec<Victim>>>,
    version: AtomicUsize,
    /// How many deques may hold tasks. While it is zero, a search does not grow with the workers.
    stocked: CachePadded<AtomicUsize>,
}

/// A thief's copy of the list.
#[derive(Default)]
pub(super) struct Victims(Option<(usize, Arc<Vec<Victim>>)>);

impl Deques {
    pub(super) fn add(&self, victim: Victim) {
        self.edit(|list| list.push(victim));
    }

    pub(super) fn remove(&self, victim: &Victim) {
        self.edit(|list| list.retain(|other| !Arc::ptr_eq(other, victim)));
    }

    fn edit(&self, edit: impl FnOnce(&mut Vec<Victim>)) {
        let mut list = self.list.lock();
        edit(Arc::make_mut(&mut list));
        self.version.fetch_add(1, Relaxed);
    }

    pub(super) fn mark_stocked(&self, stocked: bool) {
        if stocked {
            self.stocked.fetch_add(1, Relaxed);
        } else {
            self.stocked.fetch_sub(1, Relaxed);
        }
    }

    /// The deques that are worth a look.
    pub(super) fn victims<'a>(&self, copy: &'a mut Victims) -> &'a [Victim] {
        if self.stocked.load(Relaxed) == 0 {
            return &[];
        }
        let version = self.version.load(Relaxed);
        copy.0.take_if(|(copied, _)| *copied != version);
        &copy.0.get_or_insert_with(|| (version, Arc::clone(&self.list.lock()))).1
    }

    pub(super) fn steal_any(&self) -> Option<Entry> {
        self.victims(&mut Victims::default())
            .iter()
            .find_map(|victim| persist(|| victim.steal()))
            .map(Stored::into_inner)
    }

    /// Takes what the deques hold now. An owner that goes on pushing cannot prolong it.
    pub(super) fn steal_all(&self, mut each: impl FnMut(Entry)) {
        for victim in self.victims(&mut Victims::default()) {
            std::iter::from_fn(|| persist(|| victim.steal()))
                .take(super::local::CAPACITY)
                .map(Stored::into_inner)
                .for_each(&mut each);
        }
    }
}

/// Steals until the answer is certain. A retry means that another thread took something.
pub(super) fn persist(steal: impl Fn() -> Steal<Stored>) -> Option<Stored> {
    std::iter::repeat_with(steal).find(|attempt| !attempt.is_retry())?.success()
}
