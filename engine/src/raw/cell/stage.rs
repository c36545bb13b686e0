//! The common kind of dependent: a function of one input. Its flags say all that there is to
//! decide, so it is linked and made ready without being locked.

use std::marker::PhantomData;
use std::mem::ManuallyDrop;

use super::*;
use crate::error::TaskError;

/// When a stage calls users' code, and so needs a worker.
#[derive(Clone, Copy)]
pub(crate) enum NeedsWorker {
    OnSuccess,
    OnFailure,
    Never,
}

/// Where a stage goes when it does.
pub(crate) trait Scheduler: Send + 'static {
    fn schedule(stage: CellRef);
}

struct Stage<T, F, S> {
    input: Output<T>,
    function: F,
    scheduler: PhantomData<S>,
}

impl<T, U: Send, F, S: Scheduler> Work for Stage<T, F, S>
where
    F: FnOnce(Result<T, TaskError>) -> Result<U, TaskError> + Send,
{
    type Value = U;

    const SCHEDULE: fn(CellRef) = S::schedule;

    #[inline(always)]
    fn run(self) -> Result<U, TaskError> {
        (self.function)(self.input.into_outcome())
    }

    fn inputs(&self, inputs: &mut Vec<CellRef>) {
        inputs.push(self.input.cell().clone());
    }
}

impl<T: 'static> Output<T> {
    /// A stage that takes over this task's pool and ties.
    #[inline(always)]
    pub(crate) fn then<U: Send, S: Scheduler>(
        self,
        needs_worker: NeedsWorker,
        _: S,
        function: impl FnOnce(Result<T, TaskError>) -> Result<U, TaskError> + Send + 'static,
    ) -> Output<U> {
        let input = ManuallyDrop::new(CellRef(self.0));
        let flags = match needs_worker {
            NeedsWorker::OnSuccess => STAGE | WORKER_ON_SUCCESS,
            NeedsWorker::OnFailure => STAGE | WORKER_ON_FAILURE,
            NeedsWorker::Never => STAGE,
        };
        let work = Stage { input: self, function, scheduler: PhantomData::<S> };
        // SAFETY: the work borrows nothing.
        let (stage, output) =
            unsafe { new(input.pool(), work, flags | input.ties().0 | (2 * REF)) };
        // SAFETY: the input's output is in the new cell, which nothing else can reach before this.
        if let Err(stage) = unsafe { input.link(stage) } {
            stage.tell(input.has_failed());
        }
        output
    }
}

impl CellRef {
    /// `None` if this is another kind of dependent.
    #[inline(always)]
    pub(super) fn stage_needs_worker(&self, input_failed: bool) -> Option<bool> {
        // Relaxed: these flags never change.
        let state = self.word().load(Relaxed);
        let flag = if input_failed { WORKER_ON_FAILURE } else { WORKER_ON_SUCCESS };
        (state & STAGE != 0).then_some(state & flag != 0)
    }
}
