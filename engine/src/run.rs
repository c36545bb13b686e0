//! Runs one task: its hooks, its panic and its count.

use crate::error::Panic;
use crate::raw::cell::{Claim, Ended, Intent};
use crate::raw::entry::Entry;
use crate::shared::Shared;
use crate::unwind::{catch, log_unseen};

impl Shared {
    #[inline(always)]
    pub(crate) fn run_closure(&self, call: impl FnOnce()) {
        self.hooks.before_task.call();
        if let Err(panic) = catch(call) {
            self.report(&panic);
            log_unseen("a task", panic);
        }
        self.hooks.after_task.call();
    }

    /// The caller counts the task, and only then publishes the outcome.
    #[inline(always)]
    pub(crate) fn run_claim(&self, claim: Claim) -> Ended {
        self.hooks.before_task.call();
        let ended = claim.run(|panic| self.report(panic));
        ended.discard_if_orphaned();
        self.hooks.after_task.call();
        ended
    }

    #[cold]
    fn report(&self, panic: &Panic) {
        self.lock().panicked += 1;
        self.hooks.panic.call_each(|hook| hook(panic));
    }

    /// Runs a task that holds no place, on a worker that is inside another task.
    pub(crate) fn run_nested(&self, entry: Entry) {
        match entry {
            Entry::Call(closure) => {
                self.run_closure(|| closure.call());
                self.ledger.count_nested();
            }
            Entry::Cell(cell) => {
                if let Some(claim) = cell.claim(Intent::Run) {
                    self.run_nested_claim(claim);
                }
            }
        }
    }

    pub(crate) fn run_nested_claim(&self, claim: Claim) {
        let ended = self.run_claim(claim);
        self.ledger.count_nested();
        ended.publish();
    }
}
