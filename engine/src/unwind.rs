//! Keeps a panic in users' code from unwinding through the pool.

use std::panic::{AssertUnwindSafe, catch_unwind};

use crate::error::Panic;

/// Runs users' code. The pool's own state is whole at every call, so unwinding cannot break it.
#[inline]
pub(crate) fn catch<R>(code: impl FnOnce() -> R) -> Result<R, Panic> {
    catch_unwind(AssertUnwindSafe(code)).map_err(Panic::new)
}

/// Runs users' code that has nobody to report to. `what` names it in the log.
#[inline]
pub(crate) fn contain(what: &'static str, code: impl FnOnce()) {
    if let Err(panic) = catch(code) {
        log_unseen(what, panic);
    }
}

/// Logs a panic that no handle will see.
#[cold]
pub(crate) fn log_unseen(what: &'static str, panic: Panic) {
    // The subscriber and the payload's destructor are users' code too.
    let logged = catch(|| tracing::error!(panic = panic.message(), "{what} panicked"));
    for caught in [Some(panic), logged.err()] {
        if let Err(again) = catch(|| drop(caught)) {
            // Dropping this one might panic in turn, without end.
            std::mem::forget(again.into_payload());
        }
    }
}
