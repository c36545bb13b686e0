//! Finishes every live pool's tasks before the process exits.

use std::sync::Arc;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::{process, thread};

use once_cell::sync::Lazy;

use crate::attention::Flags;
use crate::context::{current_worker, leave_worker};
use crate::control::Intake;
use crate::drain::{Drain, finish_together};
use crate::fork::Generation;
use crate::raw::os;
use crate::shared::{POOLS, Shared};
use crate::sync::Mutex;

#[derive(Default)]
struct Exit {
    hooked: bool,
    /// What a pool that is built now may accept, once the exit has begun.
    intake: Option<Intake>,
}

static EXIT: Lazy<Mutex<Exit>> = Lazy::new(Mutex::default);

/// The process that last built a pool. A forked child that has built none must not take the
/// locks, which it may have inherited locked. `Relaxed`: it guards no other data.
static OWNER: AtomicU32 = AtomicU32::new(0);

pub(crate) fn register(pool: &Arc<Shared>) {
    OWNER.store(process::id(), Relaxed);
    let mut exit = EXIT.lock();
    if !exit.hooked {
        exit.hooked = os::in_forked_child(on_fork) && os::at_exit(on_exit);
    }
    let intake = exit.intake;
    drop(exit);
    intake.inspect(|intake| pool.restrict_intake(*intake));
}

extern "C" fn on_fork() {
    Generation::advance();
    if let Some(worker) = current_worker() {
        worker.pool.queues.attention.set(Flags::FORKED, true);
    }
}

extern "C" fn on_exit() {
    if OWNER.load(Relaxed) != process::id() {
        return;
    }
    let deserter = leave_worker().filter(|worker| !worker.pool.is_in_forked_child());
    let deserted =
        deserter.inspect(|worker| worker.desert()).map(|worker| Arc::clone(&worker.pool));
    let drain = move || {
        deserted.inspect(Shared::replace_worker);
        drain_all();
    };
    // This thread's thread-locals are gone, and the drain may run a spawner or a destructor.
    match thread::Builder::new().name("pool-exit".into()).spawn(drain.clone()) {
        Ok(thread) => drop(thread.join()),
        Err(_) => drain(),
    }
}

/// The pools that the exit waits for, after restricting them and any that are built later.
fn restrict_all(intake: Intake) -> Vec<Arc<Shared>> {
    EXIT.lock().intake = Some(intake);
    let mut pools = POOLS.all();
    pools.retain(|pool| !pool.is_in_forked_child() && !pool.lock().abandoned);
    pools.iter().for_each(|pool| pool.restrict_intake(intake));
    pools
}

fn drain_all() {
    loop {
        finish_together(&restrict_all(Intake::Workers));
        // A task may also have built a pool.
        if restrict_all(Intake::Workers).iter().all(|pool| pool.lock().backlog() == 0) {
            Drain::new(&restrict_all(Intake::Nobody)).terminate();
            return;
        }
    }
}
