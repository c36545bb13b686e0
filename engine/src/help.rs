//! Waits for tasks. On a worker it runs, meanwhile, those of its own pool's tasks that they depend
//! on, and no others.

use std::collections::{BTreeMap, HashSet, VecDeque};
use std::sync::Arc;
use std::task::{Wake, Waker};

use crate::block;
use crate::context::current_worker;
use crate::raw::cell::{CellRef, Intent};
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
        && let Some(claim) = cell.clone().claim(Intent::Run)
    {
        pool.release_dead();
        pool.run_nested_claim(claim);
    }
}

pub(crate) fn until_done(cell: &CellRef) {
    run_if_queued(cell);
    if !cell.is_claimed() && !cell.is_placed() && current_worker().is_some() {
        Waiter::new([cell.clone()]).next_done();
    } else {
        // It may have got its place just now.
        run_if_queued(cell);
        block::until_done(cell, Deadline::NEVER);
    }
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
        };
        // From now on, so that the roots are reported in the order in which they finish.
        for root in 0..roots {
            waiter.watch(root);
        }
        waiter
    }

    /// The number of another root that is done. There must be one left.
    pub(crate) fn next_done(&mut self) -> usize {
        let pool = own_pool();
        loop {
            let number = self.next_to_visit();
            match self.nodes.get(&number) {
                Some(node) if number < self.roots && node.cell.is_done() => {
                    self.nodes.remove(&number);
                    return number;
                }
                Some(_) => self.visit(number, pool.as_deref()),
                None => {}
            }
        }
    }

    /// News comes first: a root may be done before all that it could have used has run.
    fn next_to_visit(&mut self) -> usize {
        let mut changed = self.inbox.changed.lock();
        loop {
            if let Some(number) = changed.pop_front() {
                self.nodes.get_mut(&number).into_iter().for_each(|node| node.ticket = None);
                return number;
            }
            match self.to_visit.pop() {
                Some(number) => return number,
                None => changed = self.inbox.arrived.wait(changed, Deadline::NEVER),
            }
        }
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

    fn visit(&mut self, number: usize, pool: Option<&Shared>) {
        let Some(Node { cell, .. }) = self.nodes.get(&number) else { return };
        let cell = cell.clone();
        let is_waiting = || !cell.is_placed() && !cell.is_claimed();
        if number < self.roots || is_waiting() {
            self.watch(number);
        }
        if number < self.roots && cell.is_done() {
            return self.to_visit.push(number);
        }
        let Some(pool) = pool else { return };
        if !is_waiting() {
            if number >= self.roots {
                self.known.remove(&cell.address());
                self.nodes.remove(&number);
            }
            return run_if_queued(&cell);
        }
        let mut behind = cell.inputs();
        behind.reverse();
        if let Some(turn) = cell.turn().filter(|_| cell.pool() == pool.id) {
            // All that is ahead of a known task is known too.
            let is_new = |ahead: &&CellRef| !self.known.contains(&ahead.address());
            behind.extend(pool.lock().lanes.ahead_of(&turn).take_while(is_new).cloned());
        }
        for cell in behind.into_iter().filter(|cell| !cell.is_claimed()) {
            // The node keeps the cell, so that its address is not used again.
            if self.known.insert(cell.address()) {
                self.to_visit.push(self.next_number);
                self.nodes.insert(self.next_number, Node { cell, ticket: None });
                self.next_number += 1;
            }
        }
    }
}
