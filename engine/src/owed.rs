//! Runs what an accepted task is still owed: its stages, its timers and the rest of its lane.

use std::sync::Arc;
use std::time::Duration;

use crate::admission::Route;
use crate::cancel::abort;
use crate::context::with_pool;
use crate::error::{Abort, RejectReason};
use crate::fork::PerProcess;
use crate::pool::ThreadPool;
use crate::raw::cell::{CellRef, Intent, Ready};
use crate::raw::closure::Closure;
use crate::raw::entry::Entry;
use crate::settings::Growth;
use crate::shared::Shared;
use crate::trampoline::without_recursion;

fn internal_pool(slot: &'static PerProcess<ThreadPool>, name: &str) -> &'static Arc<Shared> {
    let build = || {
        let builder = ThreadPool::builder(name).core_threads(0).max_threads(256).unbounded_queue();
        builder
            .growth(Growth::ThreadsFirst)
            .keep_alive(Duration::from_secs(5))
            .build()
            .expect("these settings are valid")
    };
    slot.get_or_init(build).shared()
}

/// For stages that have no pool: those of a promise, and those that outlive their pool.
fn spare_pool() -> &'static Arc<Shared> {
    static POOL: PerProcess<ThreadPool> = PerProcess::new();
    internal_pool(&POOL, "pool-spare")
}

/// For what the timer thread must not do itself. It runs no stages, which could hold up the very
/// timeouts that would end them.
pub(crate) fn alarm_pool() -> &'static Arc<Shared> {
    static POOL: PerProcess<ThreadPool> = PerProcess::new();
    internal_pool(&POOL, "pool-alarm")
}

/// Runs `job` on the alarm pool, or here if there is no thread to be had.
pub(crate) fn on_behalf_of_the_timer(job: impl FnOnce() + Send + 'static) {
    if let Some(Entry::Call(job)) = alarm_pool().accept_owed(Entry::Call(Closure::new(job))) {
        job.call();
    }
}

/// Gives a cell that is ready to its pool.
pub(crate) fn schedule(cell: CellRef) {
    let refused = with_pool(cell.pool(), |pool| match pool {
        Some(pool) => pool.accept_owed(Entry::Cell(pool.enqueue_with_permit(cell, true)?)),
        None => Some(Entry::Cell(cell)),
    });
    if let Some(Entry::Cell(cell)) = refused {
        rehome(cell);
    }
}

/// Runs on the spare pool a cell that its own pool cannot take.
pub(crate) fn rehome(cell: CellRef) {
    let guest = cell.clone();
    if spare_pool().accept_owed(Entry::Call(Closure::new(|| run_as_guest(guest)))).is_some() {
        // That may make the next stage ready, which comes here too.
        without_recursion(move || _ = abort(&cell, Abort::Rejected(RejectReason::SpawnFailed)));
    }
}

fn run_as_guest(cell: CellRef) {
    let pool = cell.pool();
    let mut next = Some(cell);
    while let Some(claim) = next.and_then(|cell| cell.claim(Intent::Run)) {
        // The next stage would only come back here.
        next =
            claim.run(|_| {}).publish().filter(|ready| ready.pool() == pool).map(Ready::into_cell);
    }
}

impl Shared {
    /// The entry comes back if the pool has terminated, or has no thread and cannot start one.
    fn accept_owed(self: &Arc<Self>, entry: Entry) -> Option<Entry> {
        let mut task = Some(entry);
        drop(self.accept_waiting(&mut task, Route::Owed, |_| false));
        task
    }
}
