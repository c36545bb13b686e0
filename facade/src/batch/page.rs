//! A page, and the reports on all of them.

use std::ops::Range;

use crate::ledger::Plan;

/// The records that one call of a batch's function deals with.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// Its number, from 0.
    pub index: u64,
    /// Its records' numbers, from 0.
    pub records: Range<u64>,
    /// The same on every attempt, resume and retry, and new after a restart. A page that was in
    /// flight when its process died runs again, so give this to the receiver to drop repeats. It has
    /// only hexadecimal digits and a dash.
    pub key: String,
}

impl Page {
    pub(super) fn new(plan: &Plan, index: u64) -> Self {
        let first = index * plan.page_size;
        Self {
            index,
            records: first..plan.total.min(first + plan.page_size),
            key: format!("{}-{index}", plan.run),
        }
    }
}

/// A page whose last attempt failed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct FailedPage {
    /// Its number.
    pub index: u64,
    /// The first 1,000 characters of its error or panic.
    pub error: String,
}

/// How far a batch is, counting earlier runs and other processes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct BatchProgress {
    /// All its pages.
    pub pages: u64,
    /// Those that have succeeded.
    pub done: u64,
    /// Those whose failure is outstanding.
    pub failed: u64,
}

/// Where a batch stands at the end of a call, counting earlier runs and other processes.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[must_use = "pages may have failed"]
pub struct Report {
    /// All its pages.
    pub pages: u64,
    /// Those that have succeeded.
    pub done: u64,
    /// Those whose failure is outstanding, in order.
    pub failed: Vec<FailedPage>,
    /// How many pages this call brought to an outcome.
    pub ran: u64,
    /// Whether this call was cancelled before it had finished.
    pub cancelled: bool,
}

impl Report {
    /// Whether every page has succeeded.
    pub fn is_success(&self) -> bool {
        self.done == self.pages
    }
}
