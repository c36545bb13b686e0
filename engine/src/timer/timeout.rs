//! Gives a chain a time limit.

use std::time::Duration;

use super::clock::{Armed, Setting, Time};
use crate::cancel::abort;
use crate::error::{Abort, RejectReason, TaskError};
use crate::handle::TaskHandle;
use crate::owed::on_behalf_of_the_timer;
use crate::raw::cell::{CellRef, Link, Needs, Next, Output, Work};

impl<T: Send + 'static> TaskHandle<T> {
    /// Fails with [`TaskError::TimedOut`] unless the chain so far is done within `limit`, and then
    /// cancels it: a queued task never starts, and a running one sees its token.
    ///
    /// It works while the pool is full or stuck. But a `get` on a worker that is itself running
    /// the task returns only when the task does.
    pub fn or_timeout(self, limit: Duration) -> Self {
        if self.is_done() {
            return self;
        }
        let time = Time::now().plus(limit);
        self.derive(|input| Timeout { input, time, armed: None, refused: false })
    }
}

struct Timeout<T> {
    input: Output<T>,
    time: Time,
    armed: Option<Armed>,
    /// There is no timer thread, and none could be started.
    refused: bool,
}

impl<T: Send> Work for Timeout<T> {
    type Value = T;

    fn run(self) -> Result<T, TaskError> {
        if self.refused {
            let refusal = Abort::Rejected(RejectReason::SpawnFailed);
            abort(&self.input.cell(), refusal);
            return Err(refusal.into());
        }
        self.input.into_outcome()
    }

    fn link(&mut self, this: &CellRef) -> Next {
        if let Link::AlreadyDone { .. } = self.input.link(this) {
            return Next::RunHere;
        }
        // Aborting drops closures and calls wakers, which the timer thread must not.
        let expire = |cell| on_behalf_of_the_timer(move || _ = abort(&cell, Abort::TimedOut));
        self.armed = Setting::begin(None)
            .ok()
            .map(|setting| setting.set(self.time, expire, |armed| (this.clone(), armed)));
        self.refused = self.armed.is_none();
        if self.refused { Next::RunHere } else { Next::Wait }
    }

    fn input_done(&mut self, _: &CellRef, _: bool) -> Next {
        Next::RunHere
    }

    fn inputs(&self, inputs: &mut Vec<CellRef>) {
        inputs.push(self.input.cell().clone());
    }

    fn needs(&self) -> Needs {
        Needs::Nothing
    }
}
