//! The users' callbacks of one pool.

use std::sync::Arc;

use crate::error::{Panic, RejectReason};
use crate::status::PoolStatus;
use crate::task::{Rejected, Task};
use crate::unwind::contain;

type Plain = dyn Fn() + Send + Sync;
type OnPanic = dyn Fn(&Panic) + Send + Sync;
type OnRejection = dyn Fn(RejectReason, &PoolStatus) + Send + Sync;
type Handler = dyn Fn(Task) -> Result<(), Rejected> + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct Hooks {
    pub(crate) thread_start: HookList<Plain>,
    pub(crate) thread_stop: HookList<Plain>,
    pub(crate) before_task: HookList<Plain>,
    pub(crate) after_task: HookList<Plain>,
    pub(crate) panic: HookList<OnPanic>,
    pub(crate) rejection: HookList<OnRejection>,
    pub(crate) rejection_handler: Option<Arc<Handler>>,
}

/// The hooks for one event, in the order in which they were added.
pub(crate) struct HookList<H: ?Sized>(Vec<Arc<H>>);

impl<H: ?Sized> HookList<H> {
    pub(crate) fn add(&mut self, hook: Arc<H>) {
        self.0.push(hook);
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    #[inline(never)]
    pub(crate) fn call_each(&self, call: impl Fn(&H)) {
        for hook in &self.0 {
            contain("a hook", || call(hook));
        }
    }
}

impl HookList<Plain> {
    #[inline]
    pub(crate) fn call(&self) {
        if !self.is_empty() {
            self.call_each(|hook| hook());
        }
    }
}

impl<H: ?Sized> Default for HookList<H> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<H: ?Sized> Clone for HookList<H> {
    fn clone(&self) -> Self {
        Self(self.0.clone())
    }
}
