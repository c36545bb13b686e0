//! A handle that other code completes.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

use crate::directory::PoolId;
use crate::error::TaskError;
use crate::handle::TaskHandle;
use crate::raw::cell::{self, CellRef, Intent, Work};
use crate::sync::Mutex;
use crate::trampoline::without_recursion;

/// A handle, and the one way to complete it. The stages of its chain run on a shared spare pool.
///
/// ```
/// # use threadpool_engine::promise;
/// let (completer, handle) = promise();
/// std::thread::spawn(|| completer.complete(21));
/// assert_eq!(handle.then_apply(|number| number * 2).get()?, 42);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub fn promise<T: Send + 'static>() -> (Completer<T>, TaskHandle<T>) {
    let outcome = Arc::new(Mutex::new(None));
    let (cell, output) = cell::waiting(PoolId::NONE, Kept(Arc::clone(&outcome)));
    (Completer { cell, outcome }, TaskHandle::new(output))
}

type Outcome<T> = Arc<Mutex<Option<Result<T, TaskError>>>>;

struct Kept<T>(Outcome<T>);

impl<T: Send> Work for Kept<T> {
    type Value = T;

    fn run(self) -> Result<T, TaskError> {
        let outcome = self.0.lock().take();
        outcome.unwrap_or_else(|| Err(TaskError::Failed("the promise was dropped".into())))
    }
}

/// Completes the handle of a [`promise`]. Dropping it fails the handle with [`TaskError::Failed`].
pub struct Completer<T> {
    cell: CellRef,
    outcome: Outcome<T>,
}

impl<T> Completer<T> {
    /// Gives the handle its value, unless it has been cancelled.
    pub fn complete(self, value: T) {
        *self.outcome.lock() = Some(Ok(value));
    }

    /// Fails the handle with [`TaskError::Failed`], unless it has been cancelled.
    pub fn fail(self, error: impl Into<Box<dyn Error + Send + Sync>>) {
        let error = TaskError::Failed(error.into());
        *self.outcome.lock() = Some(Err(error));
    }

    /// Whether the handle was cancelled, or its chain timed out, so that no value is wanted.
    pub fn is_cancelled(&self) -> bool {
        self.cell.is_aborted()
    }
}

impl<T> Drop for Completer<T> {
    fn drop(&mut self) {
        if let Some(claim) = self.cell.claim_shared(Intent::Run) {
            let notice = claim.run(|_| {}).reveal();
            // A stage that is skipped may hold the next promise's completer, and so on.
            without_recursion(|| drop(notice.deliver()));
        }
    }
}

impl<T> fmt::Debug for Completer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Completer").field("is_cancelled", &self.is_cancelled()).finish()
    }
}
