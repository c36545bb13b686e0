//! Takes one page to its outcome: into the pool, and through its retries.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::pin::Pin;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::task::{Context, Poll};
use std::time::{Duration, Instant};

use threadpool_engine::{
    CancelToken, Canceller, PoolHandle, RejectReason, Rejected, TaskError, TaskHandle,
};

use super::{Batch, Page};
use crate::ledger::Outcome;
use crate::managed::lock;

const LONGEST_ERROR: usize = 1_000;

pub(super) type Work = Arc<dyn Fn(&Page) -> Result<(), String> + Send + Sync>;
/// `None` if it gave an error after it was asked to stop.
type Verdict = Option<Result<(), String>>;
type Attempt = TaskHandle<Verdict>;

enum State<'a> {
    /// It is to be submitted once this much time has passed since then.
    Pausing(Instant, Duration),
    AwaitingRoom(Pin<Box<dyn Future<Output = Result<Attempt, Rejected>> + 'a>>),
    /// With whether it has been polled, and so will send a nudge.
    Submitted(Attempt, bool),
    /// The driver ran it, or waited for it.
    Ended(Result<Verdict, TaskError>),
}

pub(super) struct Flight<'a> {
    page: Arc<Page>,
    work: Work,
    failures: u32,
    /// Whether this attempt has begun. `Relaxed`: it only steers a choice.
    started: Arc<AtomicBool>,
    state: State<'a>,
}

/// What all the flights of a call share.
pub(super) struct Conditions<'a, 'b> {
    pub(super) batch: &'a Batch<'a>,
    pub(super) pool: &'a PoolHandle,
    pub(super) context: Context<'b>,
    pub(super) is_stopping: bool,
    /// Why the pool takes no more, once it has said so.
    pub(super) refusal: Option<RejectReason>,
    /// A page is waiting for room, so the others need not ask.
    pub(super) is_full: bool,
}

impl<'a> Flight<'a> {
    pub(super) fn new(page: Page, work: Work) -> Self {
        let state = State::Pausing(Instant::now(), Duration::ZERO);
        Self { page: Arc::new(page), work, failures: 0, started: Arc::default(), state }
    }

    pub(super) fn index(&self) -> u64 {
        self.page.index
    }

    pub(super) fn is_running(&self) -> bool {
        matches!(self.state, State::Submitted(..)) && self.started.load(Relaxed)
    }

    /// How long it will go on pausing.
    pub(super) fn pause_left(&self) -> Option<Duration> {
        let State::Pausing(since, pause) = self.state else { return None };
        pause.checked_sub(since.elapsed())
    }

    /// Does what can be done without waiting.
    pub(super) fn advance(&mut self, conditions: &mut Conditions<'a, '_>) -> Option<Outcome> {
        loop {
            self.state = match &mut self.state {
                State::Pausing(..) | State::AwaitingRoom(_) if conditions.is_stopping => {
                    return Some(Outcome::Released);
                }
                State::Pausing(since, pause) if conditions.is_full || since.elapsed() < *pause => {
                    return None;
                }
                State::Pausing(..) => {
                    self.started.store(false, Relaxed);
                    let (page, work, started) =
                        (self.page.clone(), self.work.clone(), self.started.clone());
                    State::AwaitingRoom(Box::pin(conditions.pool.submit_async(move || {
                        started.store(true, Relaxed);
                        attempt(&work, &page)
                    })))
                }
                State::AwaitingRoom(submit) => {
                    match submit.as_mut().poll(&mut conditions.context) {
                        Poll::Ready(Ok(attempt)) => {
                            State::Submitted(attempt.cancel_on_drop(), false)
                        }
                        Poll::Ready(Err(rejected)) => State::Ended(Err(rejected.into())),
                        Poll::Pending => {
                            conditions.is_full = true;
                            return None;
                        }
                    }
                }
                State::Submitted(attempt, is_polled) => {
                    if conditions.is_stopping {
                        attempt.cancel();
                    } else if std::mem::replace(is_polled, true) && !attempt.is_done() {
                        return None;
                    }
                    let Poll::Ready(ending) = Pin::new(attempt).poll(&mut conditions.context)
                    else {
                        return None;
                    };
                    State::Ended(ending)
                }
                State::Ended(ending) => {
                    let error = match ending {
                        Ok(Some(Ok(()))) => return Some(Outcome::Done),
                        _ if conditions.is_stopping => return Some(Outcome::Released),
                        // Another submitter evicted it, which is not the page's fault.
                        Err(TaskError::Rejected(RejectReason::Saturated)) => None,
                        Err(TaskError::Rejected(reason)) => {
                            conditions.refusal = Some(*reason);
                            return Some(Outcome::Released);
                        }
                        Ok(None) => {
                            conditions.refusal = Some(RejectReason::ShutDown);
                            return Some(Outcome::Released);
                        }
                        Ok(Some(Err(error))) => Some(std::mem::take(error)),
                        Err(panic) => Some(panic.to_string()),
                    };
                    let pause = match error {
                        None => Duration::ZERO,
                        Some(error) if self.failures == conditions.batch.retries => {
                            return Some(Outcome::Failed(
                                error.chars().take(LONGEST_ERROR).collect(),
                            ));
                        }
                        Some(_) => {
                            self.failures += 1;
                            conditions
                                .batch
                                .backoff
                                .saturating_mul(2_u32.saturating_pow(self.failures - 1))
                        }
                    };
                    State::Pausing(Instant::now(), pause)
                }
            };
        }
    }

    /// Runs it on this thread, which is a worker of its pool. False if it is not ready to run.
    pub(super) fn run_here(&mut self, running_here: &Mutex<Option<Canceller>>) -> bool {
        let ending = match std::mem::replace(&mut self.state, State::Ended(Ok(None))) {
            State::Submitted(attempt, _) => {
                *lock(running_here) = Some(attempt.canceller());
                attempt.get()
            }
            // With no place in the pool it is no task, and shares the token of this thread's.
            State::AwaitingRoom(submit) => {
                drop(submit);
                let ending = catch_unwind(AssertUnwindSafe(|| attempt(&self.work, &self.page)));
                ending.map_err(|payload| TaskError::Panicked(payload.into()))
            }
            other => {
                self.state = other;
                return false;
            }
        };
        self.state = State::Ended(ending);
        true
    }
}

fn attempt(work: &Work, page: &Page) -> Verdict {
    Some(work(page)).filter(|result| result.is_ok() || !CancelToken::current().is_cancelled())
}
