//! The wait of a drop or an exit, which lasts for as long as the backlog shrinks.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crate::control::Intake;
use crate::raw::os;
use crate::shared::Shared;
use crate::sync::{Deadline, now};

/// How often the backlog is read within one timeout. The end of the work is signalled, not polled.
const READINGS: u32 = 16;
const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);

/// Lets only workers submit, and waits until none of the pools has a task, or gives them up.
pub(crate) fn finish_together(pools: &[Arc<Shared>]) -> bool {
    pools.iter().for_each(|pool| pool.restrict_intake(Intake::Workers));
    let accepted = || pools.iter().map(|pool| pool.lock().granted.total()).sum::<u64>();
    let mut drain = Drain::new(pools);
    // Tasks may submit to each other's pools, so all must be idle in one undisturbed pass.
    loop {
        let before = accepted();
        if !drain.wait_for_all(Shared::wait_until_quiet) {
            pools.iter().for_each(|pool| pool.restrict_intake(Intake::Nobody));
            return false;
        }
        if accepted() == before {
            return true;
        }
    }
}

pub(crate) struct Drain<'a> {
    pools: &'a [Arc<Shared>],
    /// The lowest backlog so far of each pool, and then of all together.
    lows: Vec<usize>,
    last_low: Instant,
}

impl<'a> Drain<'a> {
    pub(crate) fn new(pools: &'a [Arc<Shared>]) -> Self {
        Self { pools, lows: vec![usize::MAX; pools.len() + 1], last_low: now() }
    }

    /// Shuts the pools down and waits until they have terminated, or gives them up.
    pub(crate) fn terminate(mut self) -> bool {
        self.pools.iter().for_each(|pool| pool.restrict_intake(Intake::Nobody));
        self.wait_for_all(Shared::await_termination)
    }

    fn wait_for_all(&mut self, wait: fn(&Shared, Deadline) -> bool) -> bool {
        let succeeded = self.pools.iter().all(|pool| self.wait(pool, wait));
        if !succeeded {
            self.abandon();
        }
        succeeded
    }

    /// Calls `wait` until it succeeds, or until the backlog has stopped shrinking.
    fn wait(&mut self, pool: &Shared, wait: impl Fn(&Shared, Deadline) -> bool) -> bool {
        // With many pools most are done already, and need no reading of all the others.
        if wait(pool, Deadline::after(Duration::ZERO)) {
            return true;
        }
        loop {
            let own_timeout = pool.lock().settings.shutdown_timeout;
            let timeout = self.read_backlogs().unwrap_or(own_timeout);
            let left = timeout.saturating_sub(now() - self.last_low);
            if wait(pool, Deadline::after(left.min((timeout / READINGS).max(SHORTEST_INTERVAL)))) {
                return true;
            }
            if left.is_zero() {
                return false;
            }
        }
    }

    /// Notes any new low. Returns the longest timeout among the pools that have a backlog.
    fn read_backlogs(&mut self) -> Option<Duration> {
        let mut timeout = None;
        let mut backlogs = Vec::with_capacity(self.lows.len());
        for pool in self.pools {
            let mut locked = pool.lock();
            let backlog = locked.backlog();
            timeout = timeout.max((backlog > 0).then_some(locked.settings.shutdown_timeout));
            backlogs.push(backlog);
        }
        backlogs.push(backlogs.iter().sum());
        for (low, backlog) in self.lows.iter_mut().zip(backlogs) {
            if backlog < *low {
                (*low, self.last_low) = (backlog, now());
            }
        }
        timeout
    }

    fn abandon(&self) {
        for pool in self.pools {
            let mut locked = pool.lock();
            locked.abandoned = true;
            let (tasks, timeout) = (locked.backlog(), locked.settings.shutdown_timeout);
            drop(locked);
            pool.stop.raise();
            if tasks > 0 {
                let (name, plural) = (&pool.name, if tasks == 1 { "" } else { "s" });
                os::write_to_stderr(&format!(
                    "thread pool {name:?}: abandoning {tasks} task{plural}: the backlog has not shrunk for {timeout:?}\n"
                ));
            }
        }
    }
}
