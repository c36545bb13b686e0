//! Waits for tasks. On a worker it runs, meanwhile, those of its own pool's tasks that they depend
//! on, and no others.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::block;
use crate::context::current_worker;
use crate::deadlock::{Suspicion, is_behind_this_thread};
use crate::error::TaskError;
use crate::lanes::is_inside_a_lane;
use crate::raw::cell::{Borrowed, CellRef, Intent};
use crate::shared::Shared;
use crate::sync::{Condvar, Deadline, Mutex};
use crate::wait::{Registration, Ticket};

/// The pool whose tasks this thread may run.
fn own_pool() -> Option<Arc<Shared>> {
    current_worker()
        .map(|worker| Arc::clone(&worker.pool))
        .filter(|pool| !pool.is_in_forked_child())
}

/// Runs a task here, if it waits in the queue of this thread's pool.
pub(crate) fn run_if_queued(cell: &CellRef) {
    if let Some(worker) = current_worker()
        && let pool = &worker.pool
        && cell.pool() == pool.id
        && cell.is_placed()
        && !pool.is_in_forked_child()
        && let Some(claim) = cell.claim_shared(Intent::Run)
    {
        pool.release_dead();
        pool.run_nested_claim(claim);
    }
}

/// Fails if the wait could never end.
pub(crate) fn until_done(cell: Borrowed<'_>) -> Result<(), TaskError> {
    run_if_queued(&cell);
    if is_waiting(&cell) && (current_worker().is_some() || is_inside_a_lane()) {
        Waiter::new([cell.clone()]).next_done();
    } else {
        // It may have got its place just now.
        run_if_queued(&cell);
        block::until_done(&cell, Deadline::NEVER);
    }
    let stuck = || TaskError::Failed("a task cannot wait for a later task of its own lane".into());
    cell.is_done().then_some(()).ok_or_else(stuck)
}

/// For its inputs, its time or its turn.
fn is_waiting(cell: &CellRef) -> bool {
    !cell.is_placed() && !cell.is_claimed()
}

/// The numbers of the nodes that have changed.
#[derive(Default)]
struct Inbox {
    changed: Mutex<VecDeque<usize>>,
    arrived: Condvar,
}

struct NodeWaker(Arc<Inbox>, usize);

impl Wake for NodeWaker {
    fn wake(self: Arc<Self>) {
        let mut changed = self.0.changed.lock();
        changed.push_back(self.1);
        let was_empty = changed.len() == 1;
        drop(changed);
        if was_empty {
            self.0.arrived.notify_all();
        }
    }
}

struct Node {
    cell: CellRef,
    /// Set while the cell has this node's waker.
    ticket: Option<Ticket>,
}

impl Drop for Node {
    fn drop(&mut self) {
        drop(self.ticket.map(|ticket| Registration::new(self.cell.followers(), ticket)));
    }
}

/// Waits for several tasks, its roots, in time that is linear in all that they depend on.
pub(crate) struct Waiter {
    /// The roots have the lowest numbers. A node leaves when there is no more to do for it.
    nodes: BTreeMap<usize, Node>,
    next_number: usize,
    roots: usize,
    known: HashSet<usize>,
    /// A stack, so that inputs come before what waits for them.
    to_visit: Vec<usize>,
    inbox: Arc<Inbox>,
    suspicion: Suspicion,
    stuck: Vec<usize>,
}

impl Waiter {
    pub(crate) fn new(roots: impl IntoIterator<Item = CellRef>) -> Self {
        let nodes: BTreeMap<_, _> =
            roots.into_iter().map(|cell| Node { cell, ticket: None }).enumerate().collect();
        let roots = nodes.len();
        let mut waiter = Self {
            nodes,
            next_number: roots,
            roots,
            known: HashSet::new(),
            to_visit: (0..roots).rev().collect(),
            inbox: Arc::default(),
            suspicion: Suspicion::default(),
            stuck: Vec::new(),
        };
        // From now on, so that the roots are reported in the order in which they finish.
        for root in 0..roots {
            waiter.watch(root);
        }
        waiter
    }

    /// The number of another root that is done, or that is stuck. There must be one left.
    pub(crate) fn next_done(&mut self) -> usize {
        let (pool, in_lane) = (own_pool(), is_inside_a_lane());
        loop {
            let Some(number) = self.next_to_visit() else {
                match self.take_stuck() {
                    Some(root) => return root,
                    None => self.wait_for_news(),
                }
                continue;
            };
            match self.nodes.get(&number) {
                Some(node) if number < self.roots && node.cell.is_done() => {
                    self.nodes.remove(&number);
                    return number;
                }
                Some(_) => self.visit(number, pool.as_deref(), in_lane),
                None => {}
            }
        }
    }

    /// News comes first: a root may be done before all that it could have used has run.
    fn next_to_visit(&mut self) -> Option<usize> {
        let changed = self.inbox.changed.lock().pop_front();
        if let Some(node) = changed.and_then(|number| self.nodes.get_mut(&number)) {
            node.ticket = None;
        }
        changed.or_else(|| self.to_visit.pop())
    }

    fn wait_for_news(&self) {
        let mut changed = self.inbox.changed.lock();
        while changed.is_empty() {
            changed = self.inbox.arrived.wait(changed, Deadline::NEVER);
        }
    }

    fn take_stuck(&mut self) -> Option<usize> {
        if self.stuck.is_empty() && self.suspicion.take_turn_to_look() {
            let stuck =
                self.nodes.extract_if(..self.roots, |_, node| self.suspicion.is_stuck(&node.cell));
            self.stuck.extend(stuck.map(|(root, _)| root));
            self.stuck.reverse();
        }
        self.stuck.pop()
    }

    /// Makes sure that the node's next change is heard of. The caller then looks again.
    fn watch(&mut self, number: usize) {
        if let Some(Node { cell, ticket: ticket @ None }) = self.nodes.get_mut(&number) {
            if cell.is_done() {
                self.inbox.changed.lock().push_back(number);
            } else {
                let waker = Waker::from(Arc::new(NodeWaker(Arc::clone(&self.inbox), number)));
                *ticket = Some(cell.follow(waker));
            }
        }
    }

    /// Inside a lane it follows every node to its end, since that may have been a root's
    /// last hope.
    fn visit(&mut self, number: usize, pool: Option<&Shared>, in_lane: bool) {
        let Some(Node { cell, .. }) = self.nodes.get(&number) else { return };
        let cell = cell.clone();
        let is_of_interest = |cell: &CellRef| !cell.is_claimed() || (in_lane && !cell.is_done());
        if number < self.roots || is_waiting(&cell) || (in_lane && !cell.is_done()) {
            self.watch(number);
        }
        if number < self.roots && cell.is_done() {
            return self.to_visit.push(number);
        }
        if pool.is_none() && !in_lane {
            return;
        }
        if !is_waiting(&cell) {
            if number >= self.roots && (!in_lane || cell.is_done()) {
                self.known.remove(&cell.address());
                self.nodes.remove(&number);
            }
            return run_if_queued(&cell);
        }
        if in_lane && is_behind_this_thread(&cell) {
            return self.suspicion.raise();
        }
        let mut behind = cell.inputs();
        behind.reverse();
        if let Some((pool, turn)) = pool.filter(|pool| cell.pool() == pool.id).zip(cell.turn()) {
            // All that is ahead of a known task is known too.
            let is_new = |ahead: &&CellRef| !self.known.contains(&ahead.address());
            behind.extend(pool.lock().lanes.ahead_of(&turn).take_while(is_new).cloned());
        }
        for cell in behind.into_iter().filter(is_of_interest) {
            // The node keeps the cell, so that its address is not used again.
            if self.known.insert(cell.address()) {
                self.to_visit.push(self.next_number);
                self.nodes.insert(self.next_number, Node { cell, ticket: None });
                self.next_number += 1;
            }
        }
    }
}
