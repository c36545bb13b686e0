//! Warns of a filling queue, rejections and stuck tasks.

use std::collections::HashMap;
use std::fmt;
use std::mem::{Discriminant, discriminant};
use std::sync::Arc;
use std::time::{Duration, Instant};

use threadpool_engine::{PoolHandle, PoolStatus, RunningTask};

type Callback = Arc<dyn Fn(&Alarm) + Send + Sync>;

/// What [`Manager::monitor`](crate::Manager::monitor) switches on. Each alarm is a `tracing`
/// warning, and goes to the callback if there is one.
#[derive(Clone)]
#[must_use]
pub struct Monitoring {
    pub(super) timing: bool,
    queue_percent: Option<u8>,
    rejections: bool,
    slow_task: Option<Duration>,
    quiet_period: Duration,
    callback: Option<Callback>,
}

impl Monitoring {
    /// Nothing is on yet.
    pub fn new() -> Self {
        Self {
            timing: false,
            queue_percent: None,
            rejections: false,
            slow_task: None,
            quiet_period: Duration::from_secs(60),
            callback: None,
        }
    }

    /// Histograms of queue wait and run time, from a sample of the tasks.
    pub fn timing(self) -> Self {
        Self { timing: true, ..self }
    }

    /// An alarm while a bounded queue is at least this full, from 1 to 100.
    pub fn queue_alarm(self, percent: u8) -> Self {
        Self { queue_percent: Some(percent), ..self }
    }

    /// An alarm when tasks have been rejected.
    pub fn rejection_alarm(self) -> Self {
        Self { rejections: true, ..self }
    }

    /// An alarm while a task is still running after `limit`.
    pub fn slow_task_alarm(self, limit: Duration) -> Self {
        Self { slow_task: Some(limit), ..self }
    }

    /// How long each kind of alarm stays silent after it was raised; by default a minute.
    pub fn quiet_period(self, quiet_period: Duration) -> Self {
        Self { quiet_period, ..self }
    }

    /// Called on the monitor's thread, which all pools share, so it should not block.
    pub fn on_alarm(self, callback: impl Fn(&Alarm) + Send + Sync + 'static) -> Self {
        Self { callback: Some(Arc::new(callback)), ..self }
    }

    pub(super) fn check(&self) -> Result<(), String> {
        match self.queue_percent {
            Some(percent @ (0 | 101..)) => {
                Err(format!("queue_alarm is {percent}, but it must be from 1 to 100"))
            }
            _ => Ok(()),
        }
    }
}

impl Default for Monitoring {
    fn default() -> Self {
        Self::new()
    }
}

impl fmt::Debug for Monitoring {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitoring").finish_non_exhaustive()
    }
}

/// Something about a pool that needs a look.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Alarm {
    /// What it is.
    pub kind: AlarmKind,
    /// The pool at that moment.
    pub status: PoolStatus,
}

/// What an [`Alarm`] is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum AlarmKind {
    /// The queue is filling up.
    QueueUse {
        /// How full it is.
        percent: usize,
    },
    /// Tasks were rejected.
    Rejections {
        /// How many, since the last such alarm.
        count: u64,
    },
    /// A task is still running. If there are several, this is the oldest.
    SlowTask {
        /// Its worker.
        thread_name: String,
        /// For at least how long.
        running_for: Duration,
    },
}

impl fmt::Display for Alarm {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "pool {:?}: ", self.status.name)?;
        match &self.kind {
            AlarmKind::QueueUse { percent } => write!(f, "the queue is {percent}% full"),
            AlarmKind::Rejections { count } => write!(f, "{count} more rejected"),
            AlarmKind::SlowTask { thread_name, running_for } => {
                write!(f, "a task has been running on {thread_name:?} for {running_for:.1?}")
            }
        }
    }
}

pub(super) struct Alarms {
    settings: Monitoring,
    last_raised: HashMap<Discriminant<AlarmKind>, Instant>,
    rejections_reported: u64,
    first_seen: HashMap<RunningTask, Instant>,
}

impl Alarms {
    pub(super) fn new(settings: Monitoring, status: &PoolStatus) -> Self {
        Self {
            settings,
            last_raised: HashMap::new(),
            rejections_reported: status.rejected_count,
            first_seen: HashMap::new(),
        }
    }

    /// Returns what raises the alarms that are due.
    pub(super) fn check(
        &mut self,
        pool: &PoolHandle,
        status: PoolStatus,
        now: Instant,
    ) -> impl FnOnce() + use<> {
        let found = [self.queue_use(&status), self.rejections(&status), self.slow_task(pool, now)];
        let mut due = Vec::new();
        for kind in found.into_iter().flatten() {
            let last = self.last_raised.get(&discriminant(&kind));
            if last.is_none_or(|last| now - *last >= self.settings.quiet_period) {
                self.last_raised.insert(discriminant(&kind), now);
                if let AlarmKind::Rejections { count } = kind {
                    self.rejections_reported += count;
                }
                due.push(Alarm { kind, status: status.clone() });
            }
        }
        let callback = self.settings.callback.clone();
        move || {
            due.iter().for_each(|alarm| tracing::warn!("{alarm}"));
            callback.inspect(|callback| due.iter().for_each(&**callback));
        }
    }

    fn queue_use(&self, status: &PoolStatus) -> Option<AlarmKind> {
        let percent = (status.queue_size * 100).checked_div(status.queue_capacity?)?;
        (percent >= self.settings.queue_percent?.into()).then_some(AlarmKind::QueueUse { percent })
    }

    fn rejections(&self, status: &PoolStatus) -> Option<AlarmKind> {
        let count = status.rejected_count - self.rejections_reported;
        (self.settings.rejections && count > 0).then_some(AlarmKind::Rejections { count })
    }

    fn slow_task(&mut self, pool: &PoolHandle, now: Instant) -> Option<AlarmKind> {
        let limit = self.settings.slow_task?;
        let with_start = |task| {
            let since = self.first_seen.get(&task).copied().unwrap_or(now);
            (task, since)
        };
        self.first_seen = pool.running_tasks().into_iter().map(with_start).collect();
        let (oldest, since) = self.first_seen.iter().min_by_key(|(_, since)| **since)?;
        let running_for = now - *since;
        (running_for >= limit)
            .then(|| AlarmKind::SlowTask { thread_name: oldest.thread_name.clone(), running_for })
    }
}
