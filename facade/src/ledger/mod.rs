//! Where a [`Batch`](crate::Batch) records its pages.
//!
//! A ledger does not list the pages that succeeded. It keeps a cursor, below which every page has
//! been handed out; the few of those that are still open; and the failures. So its size does not
//! grow with the batch.
//!
//! Programs need only [`Ledger::summary`], [`Ledger::failures`] and [`Ledger::forget`]. The rest is
//! for writing a ledger.

#[cfg(feature = "redis")]
mod redis;
#[cfg(feature = "sqlite")]
mod sqlite;

use std::time::Duration;

#[cfg(feature = "redis")]
pub use self::redis::RedisLedger;
#[cfg(feature = "sqlite")]
pub use sqlite::SqliteLedger;

use crate::batch::{BatchError, FailedPage};

/// The version of what the ledgers here store. They refuse a higher one.
pub const FORMAT_VERSION: u64 = 1;

/// The durable record of some batches. Each method is atomic. A batch's id is any text.
pub trait Ledger: Send + Sync {
    /// `None` if the batch is unknown, forgotten or expired.
    fn summary(&self, batch: &str) -> Result<Option<Summary>, BatchError>;

    /// The pages that have failed and not succeeded since, in order.
    fn failures(&self, batch: &str) -> Result<Vec<FailedPage>, BatchError>;

    /// Removes a batch, and returns whether there was one. [`BatchError::Busy`] while it runs.
    fn forget(&self, batch: &str) -> Result<bool, BatchError>;

    /// Records `plan` if the batch is unknown or may be replaced, and returns what is recorded then.
    /// Replacing a batch that is running is [`BatchError::Busy`].
    fn begin(&self, batch: &str, plan: &Plan, existing: Existing) -> Result<Summary, BatchError>;

    /// Starts to take pages. [`BatchError::Busy`] if the ledger cannot share a batch that runs.
    fn join<'a>(
        &'a self,
        batch: &'a str,
        plan: &Plan,
        pass: Pass,
    ) -> Result<Box<dyn Shift + 'a>, BatchError>;

    /// Has this run of the batch removed once `delay` has passed, unless a time is set already.
    fn expire(&self, batch: &str, plan: &Plan, delay: Duration) -> Result<(), BatchError>;
}

/// One process's part in one pass over a batch.
pub trait Shift: Sync {
    /// Records outcomes and takes up to `wanted` more pages, in one atomic step. It is
    /// [`BatchError::Replaced`] if the batch is no longer this run.
    fn step(&self, outcomes: &[(u64, Outcome)], wanted: usize) -> Result<Step, BatchError>;

    /// How long a page stays this process's unless it is renewed; `None` if there is no limit.
    fn lease(&self) -> Option<Duration> {
        None
    }

    /// Extends the leases of those of `pages` that this process still holds.
    fn renew(&self, _pages: &[u64]) -> Result<(), BatchError> {
        Ok(())
    }
}

/// What one run of a batch is to do.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Plan {
    /// Tells this run from any other of the same batch.
    pub run: String,
    /// The number of records.
    pub total: u64,
    /// The records of a page, at least 1.
    pub page_size: u64,
}

impl Plan {
    /// The number of pages.
    pub fn pages(&self) -> u64 {
        self.total.div_ceil(self.page_size.max(1))
    }
}

/// What a ledger has on a batch.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Summary {
    /// Its present run.
    pub plan: Plan,
    /// The pages that have succeeded.
    pub done: u64,
    /// The pages whose failure is outstanding.
    pub failed: u64,
}

/// What [`Ledger::begin`] does with a batch that it knows.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Existing {
    /// Keep it.
    Keep,
    /// Replace it, unless it has failures.
    ReplaceUnlessFailed,
    /// Replace it.
    Replace,
}

/// Which pages a [`Shift`] takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pass {
    /// Those with no outcome.
    First,
    /// Those that have failed, once each.
    Retry,
}

/// What became of a page that was taken.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Outcome {
    /// It succeeded, which clears any failure.
    Done,
    /// It failed, with this error.
    Failed(String),
    /// It is given back as it was.
    Released,
}

/// The answer to [`Shift::step`].
#[derive(Clone, Debug)]
pub struct Step {
    /// The pages that this process now holds, besides those that it had.
    pub taken: Vec<u64>,
    /// Whether the pass has no page left, to take or in any process's hands.
    pub is_over: bool,
    /// As in [`Summary`].
    pub done: u64,
    /// As in [`Summary`].
    pub failed: u64,
}
