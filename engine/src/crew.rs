//! Which threads a pool has, from their spawn until their thread-locals are gone.

use std::collections::BTreeMap;
use std::sync::Arc;

use crossbeam_utils::CachePadded;

use crate::status::RunningTask;
use crate::sync::atomic::AtomicU64;
use crate::sync::atomic::Ordering::Relaxed;
use crate::sync::thread::JoinHandle;

/// Counts one worker's starts and ends of tasks, so it is odd inside a task. `Relaxed` is enough:
/// the worker writes it before it releases the task's place, and readers look at the ledger first.
#[derive(Default)]
pub(crate) struct Activity(CachePadded<AtomicU64>);

impl Activity {
    #[inline]
    pub(crate) fn set_busy(&self, busy: bool) {
        let count = self.0.load(Relaxed);
        self.0.store(if busy { count | 1 } else { (count + 1) & !1 }, Relaxed);
    }

    pub(crate) fn is_busy(&self) -> bool {
        self.0.load(Relaxed) % 2 == 1
    }
}

struct Member {
    activity: Arc<Activity>,
    thread: JoinHandle<()>,
}

#[derive(Default)]
pub(crate) struct Crew {
    /// The workers that add to the pool's room. This is the pool's size.
    size: usize,
    /// Workers that were taken off the size and have not noticed yet. Any worker may be the one.
    dismissed: usize,
    /// Spawns that have not returned. They count towards the limits, but add no room.
    starting: usize,
    /// Those of them that bring a task, which is not in the ledger yet.
    starting_with_task: usize,
    largest: usize,
    next_number: usize,
    members: BTreeMap<usize, Member>,
    /// Threads that ended after the shutdown, for its waiters to join.
    departed: Vec<JoinHandle<()>>,
}

impl Crew {
    pub(crate) fn size(&self) -> usize {
        self.size
    }

    /// The size once every spawn in progress has succeeded.
    pub(crate) fn planned(&self) -> usize {
        self.size + self.starting
    }

    /// The workers, present and starting, that the tasks in the ledger can count on.
    pub(crate) fn planned_for_backlog(&self) -> usize {
        self.planned() - self.starting_with_task
    }

    /// The workers that may still look for a task.
    pub(crate) fn working(&self) -> usize {
        self.size + self.dismissed
    }

    pub(crate) fn largest(&self) -> usize {
        self.largest
    }

    pub(crate) fn busy(&self) -> usize {
        self.members.values().filter(|member| member.activity.is_busy()).count()
    }

    pub(crate) fn running_tasks(&self) -> Vec<RunningTask> {
        let running = |(worker, member): (&usize, &Member)| {
            let (worker, serial) = (*worker, member.activity.0.load(Relaxed));
            let name = member.thread.thread().name().unwrap_or_default();
            (serial % 2 == 1).then(|| RunningTask { thread_name: name.to_owned(), worker, serial })
        };
        self.members.iter().filter_map(running).collect()
    }

    pub(crate) fn has_dismissed(&self) -> bool {
        self.dismissed > 0
    }

    pub(crate) fn is_gone(&self) -> bool {
        self.starting == 0 && self.members.is_empty()
    }

    /// Reserves a place for a thread, and returns its number.
    pub(crate) fn begin_spawn(&mut self, with_task: bool) -> usize {
        self.starting_with_task += usize::from(with_task);
        self.starting += 1;
        self.next_number += 1;
        self.next_number - 1
    }

    pub(crate) fn end_spawn(&mut self, with_task: bool) {
        self.starting_with_task -= usize::from(with_task);
        self.starting -= 1;
    }

    pub(crate) fn spawned(
        &mut self,
        number: usize,
        activity: Arc<Activity>,
        thread: JoinHandle<()>,
    ) {
        self.size += 1;
        self.largest = self.largest.max(self.size);
        self.members.insert(number, Member { activity, thread });
    }

    pub(crate) fn dismiss_down_to(&mut self, size: usize) {
        self.dismissed += self.size.saturating_sub(size);
        self.size = self.size.min(size);
    }

    pub(crate) fn reinstate(&mut self) {
        self.dismissed -= 1;
        self.size += 1;
    }

    /// Lets the calling worker go if `is_spare`, or else if one is dismissed. The other way round, a
    /// dismissed worker would take the spare one's place, and a task beyond the maximum.
    pub(crate) fn retire(&mut self, is_spare: bool) -> bool {
        if is_spare {
            self.size -= 1;
        } else if self.dismissed > 0 {
            self.dismissed -= 1;
        } else {
            return false;
        }
        true
    }

    /// Strikes a retired worker off. Unless it is to be joined, its thread is detached.
    pub(crate) fn remove(&mut self, number: usize, to_be_joined: bool) {
        let member = self.members.remove(&number);
        self.departed.extend(member.filter(|_| to_be_joined).map(|member| member.thread));
    }

    pub(crate) fn take_departed(&mut self) -> Vec<JoinHandle<()>> {
        std::mem::take(&mut self.departed)
    }
}
