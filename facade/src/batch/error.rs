//! Why a batch did not run, or stopped.

use std::error::Error;
use std::fmt;

use threadpool_engine::RejectReason;

use crate::ledger::{FORMAT_VERSION, Plan};

/// Why a batch did not run, or stopped. A page that fails is no such error: it is in the report.
#[derive(Debug)]
#[non_exhaustive]
pub enum BatchError {
    /// An argument breaks the rule given.
    Invalid(String),
    /// The batch was begun with another total or page size.
    Mismatch {
        /// How it was begun.
        recorded: Plan,
    },
    /// A restart would lose this many failed pages.
    FailuresOutstanding(u64),
    /// The batch is unknown, or has no failed page.
    NothingToRetry,
    /// The batch is running, in this process or another.
    Busy,
    /// The batch was restarted, forgotten or lost while it ran.
    Replaced,
    /// The ledger was written by a later release.
    NewerFormat {
        /// Its format version.
        found: u64,
    },
    /// The ledger could not be read or written. What it had recorded stays.
    Ledger(Box<dyn Error + Send + Sync>),
    /// The pool takes no more tasks.
    Pool(RejectReason),
}

impl BatchError {
    /// A [`BatchError::Ledger`] from any error or text.
    pub fn ledger(cause: impl Into<Box<dyn Error + Send + Sync>>) -> Self {
        Self::Ledger(cause.into())
    }
}

impl fmt::Display for BatchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(rule) => f.write_str(rule),
            Self::Mismatch { recorded: Plan { total, page_size, .. } } => {
                write!(f, "the batch was begun with a total of {total} and a page size of {page_size}: resume it with those, or restart it")
            }
            Self::FailuresOutstanding(pages) => write!(f, "the batch has failed pages ({pages}): retry them, or discard them to restart"),
            Self::NothingToRetry => f.write_str("nothing to retry: the ledger has no failed page of this batch"),
            Self::Busy => f.write_str("the batch is running already"),
            Self::Replaced => f.write_str("the batch stopped: the ledger no longer has this run of it, which was restarted, forgotten or lost"),
            Self::NewerFormat { found } => write!(f, "the ledger has format version {found}, but this release reads up to {FORMAT_VERSION}"),
            Self::Ledger(cause) => write!(f, "the ledger cannot be read or written: {cause}"),
            Self::Pool(reason) => write!(f, "the batch stopped: {reason}"),
        }
    }
}

impl Error for BatchError {}
