//! Paged batches that resume.

mod driver;
mod error;
mod flight;
mod page;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use threadpool_engine::PoolHandle;

pub use error::BatchError;
pub use page::{BatchProgress, FailedPage, Page, Report};

use crate::global::ThreadPoolUtils;
use crate::ledger::{Existing, Ledger, Pass, Plan};

const LONGEST_ID: usize = 1_024;
const MOST_IN_FLIGHT: usize = 10_000;
/// It keeps every count exact in each ledger's numbers.
const LARGEST_COUNT: u64 = 1 << 52;

/// Works through some records a page at a time, in parallel, and records each page's outcome in a
/// [`Ledger`]. After a crash the same call goes on where it stopped.
///
/// A page that was in flight at the crash runs again: see [`Page::key`].
///
/// Each call returns when the batch is done. It may be made from a task or a
/// [job](crate::Jobs), also on the batch's own pool, and then stops if that is cancelled.
///
#[cfg_attr(feature = "sqlite", doc = "```")]
#[cfg_attr(not(feature = "sqlite"), doc = "```ignore")]
/// # use threadpool_utils::{Batch, Page, ledger::SqliteLedger};
/// # let folder = tempfile::tempdir()?;
/// let ledger = SqliteLedger::open(folder.path().join("sync.db"))?;
/// let batch = Batch::new(&ledger, "users").in_flight(8);
/// let report = batch.run(1_000, 100, |page: &Page| if page.index == 3 { Err("timeout") } else { Ok(()) })?;
/// assert_eq!((report.done, report.failed[0].index), (9, 3));
///
/// let report = batch.retry(|_page| Ok::<_, String>(()))?;
/// assert!(report.is_success() && report.ran == 1);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
#[must_use]
pub struct Batch<'a> {
    ledger: &'a dyn Ledger,
    id: String,
    pool: Option<PoolHandle>,
    in_flight: usize,
    retries: u32,
    backoff: Duration,
    expiry: Option<Duration>,
    on_restart: Existing,
    on_progress: Box<dyn Fn(BatchProgress) + Send + Sync + 'a>,
    is_cancelled: Box<dyn Fn() -> bool + Send + Sync + 'a>,
}

impl<'a> Batch<'a> {
    /// The batch that `ledger` knows by `id`, which is any text of 1 to 1,024 bytes.
    pub fn new(ledger: &'a dyn Ledger, id: impl Into<String>) -> Self {
        Self {
            ledger,
            id: id.into(),
            pool: None,
            in_flight: 16,
            retries: 0,
            backoff: Duration::ZERO,
            expiry: None,
            on_restart: Existing::ReplaceUnlessFailed,
            on_progress: Box::new(|_| ()),
            is_cancelled: Box::new(|| false),
        }
    }

    /// Where the pages run; by default the global pool. They wait for room, whatever its policy.
    pub fn pool(self, pool: &PoolHandle) -> Self {
        Self { pool: Some(pool.clone()), ..self }
    }

    /// How many pages may be taken and not yet recorded, from 1 to 10,000; by default 16.
    pub fn in_flight(self, pages: usize) -> Self {
        Self { in_flight: pages, ..self }
    }

    /// Tries a page up to `retries` more times before it counts as failed. The pause starts at
    /// `backoff` and doubles. Meanwhile the page is in flight, but holds no worker.
    pub fn retries(self, retries: u32, backoff: Duration) -> Self {
        Self { retries, backoff, ..self }
    }

    /// Has the ledger forget the batch this long after every page has succeeded. Redis keeps it
    /// for at least a lease, so that the other processes see it finish.
    pub fn expire_after(self, delay: Duration) -> Self {
        Self { expiry: Some(delay), ..self }
    }

    /// Lets [`restart`](Self::restart) throw outstanding failures away.
    pub fn discard_failures(self) -> Self {
        Self { on_restart: Existing::Replace, ..self }
    }

    /// Called on the calling thread whenever the counts have changed.
    pub fn on_progress(self, report: impl Fn(BatchProgress) + Send + Sync + 'a) -> Self {
        Self { on_progress: Box::new(report), ..self }
    }

    /// Asked about 20 times a second, not always on the calling thread. Once it says so, no page starts, the running ones are asked
    /// to stop through their [`CancelToken`](crate::CancelToken), and the call returns when they
    /// have. Pages that did not succeed are left for a later call.
    pub fn cancel_when(self, is_cancelled: impl Fn() -> bool + Send + Sync + 'a) -> Self {
        Self { is_cancelled: Box::new(is_cancelled), ..self }
    }

    /// Runs the pages that have no outcome yet: all of a new batch, and none of a finished one. An
    /// error or a panic fails that page alone.
    ///
    /// # Errors
    ///
    /// If the batch was begun with another total or page size, or the ledger or the pool fails.
    pub fn run<E: fmt::Display>(
        &self,
        total: u64,
        page_size: u64,
        work: impl Fn(&Page) -> Result<(), E> + Send + Sync + 'static,
    ) -> Result<Report, BatchError> {
        let recorded =
            self.ledger.begin(&self.id, &self.plan(total, page_size)?, Existing::Keep)?.plan;
        if (recorded.total, recorded.page_size) != (total, page_size) {
            return Err(BatchError::Mismatch { recorded });
        }
        self.pass(&recorded, Pass::First, work)
    }

    /// Runs each failed page once more, and no other.
    ///
    /// # Errors
    ///
    /// [`BatchError::NothingToRetry`] if there is none; otherwise as [`run`](Self::run).
    pub fn retry<E: fmt::Display>(
        &self,
        work: impl Fn(&Page) -> Result<(), E> + Send + Sync + 'static,
    ) -> Result<Report, BatchError> {
        self.check()?;
        let summary = self.ledger.summary(&self.id)?.filter(|summary| summary.failed > 0);
        self.pass(&summary.ok_or(BatchError::NothingToRetry)?.plan, Pass::Retry, work)
    }

    /// Begins again from the first page, with new keys. To resume this, use [`run`](Self::run).
    ///
    /// # Errors
    ///
    /// If the batch is running, or has failures that are not [discarded](Self::discard_failures).
    pub fn restart<E: fmt::Display>(
        &self,
        total: u64,
        page_size: u64,
        work: impl Fn(&Page) -> Result<(), E> + Send + Sync + 'static,
    ) -> Result<Report, BatchError> {
        let plan = self.plan(total, page_size)?;
        match self.ledger.begin(&self.id, &plan, self.on_restart)? {
            kept if kept.plan != plan => Err(BatchError::FailuresOutstanding(kept.failed)),
            _ => self.pass(&plan, Pass::First, work),
        }
    }

    fn check(&self) -> Result<(), BatchError> {
        within("the length of the batch's id", self.id.len() as u64, 1, LONGEST_ID as u64)?;
        within("in_flight", self.in_flight as u64, 1, MOST_IN_FLIGHT as u64)
    }

    fn plan(&self, total: u64, page_size: u64) -> Result<Plan, BatchError> {
        self.check()?;
        within("the total", total, 0, LARGEST_COUNT)?;
        within("the page size", page_size, 1, LARGEST_COUNT)?;
        Ok(Plan { run: format!("{:032x}", crate::random::unique()), total, page_size })
    }

    fn pass<E: fmt::Display>(
        &self,
        plan: &Plan,
        pass: Pass,
        work: impl Fn(&Page) -> Result<(), E> + Send + Sync + 'static,
    ) -> Result<Report, BatchError> {
        let pool = self.pool.as_ref().unwrap_or_else(|| ThreadPoolUtils::thread_pool());
        // The alternate form has the causes of an `anyhow` error.
        let work = Arc::new(move |page: &Page| work(page).map_err(|error| format!("{error:#}")));
        let (progress, ran, cancelled) =
            driver::drive(self, pool, plan, &*self.ledger.join(&self.id, plan, pass)?, work)?;
        let failed = if progress.failed > 0 { self.ledger.failures(&self.id)? } else { Vec::new() };
        let report = Report { pages: progress.pages, done: progress.done, failed, ran, cancelled };
        if let Some(delay) = self.expiry.filter(|_| report.is_success()) {
            self.ledger.expire(&self.id, plan, delay)?;
        }
        Ok(report)
    }
}

fn within(what: &str, value: u64, least: u64, most: u64) -> Result<(), BatchError> {
    let broken =
        || BatchError::Invalid(format!("{what} is {value}, but it must be from {least} to {most}"));
    (least..=most).contains(&value).then_some(()).ok_or_else(broken)
}

impl fmt::Debug for Batch<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Batch").field("id", &self.id).finish_non_exhaustive()
    }
}
