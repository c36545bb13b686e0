//! What can be switched on for a managed pool: histograms, alarms and autoscaling. One thread reads
//! those pools ten times a second, so their tasks pay nothing for the last two.

mod alarms;
mod autoscale;
mod histogram;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use once_cell::sync::OnceCell;
use threadpool_engine::{Adjustment, PoolState, TaskTiming};

pub use alarms::{Alarm, AlarmKind, Monitoring};
pub use autoscale::Autoscale;
pub use histogram::{Histogram, Timings};

use crate::error::ManagerError;
use crate::managed::{Managed, lock};
use crate::manager::{MANAGER, Manager};
use alarms::Alarms;
use autoscale::Autoscaler;

const INTERVAL: Duration = Duration::from_millis(100);

#[derive(Default)]
pub(crate) struct Watch {
    timings: Option<Arc<Mutex<Timings>>>,
    alarms: Option<Alarms>,
    autoscaler: Option<Autoscaler>,
}

impl Watch {
    pub(crate) fn is_autoscaling(&self) -> bool {
        self.autoscaler.as_ref().is_some_and(Autoscaler::is_on)
    }

    pub(crate) fn suspend_autoscaling(&mut self) {
        self.autoscaler.iter_mut().for_each(Autoscaler::suspend);
    }

    pub(crate) fn resume_autoscaling(&mut self, core_threads: usize) {
        self.autoscaler.iter_mut().for_each(|autoscaler| autoscaler.resume(core_threads));
    }
}

impl Manager {
    /// Sets a pool's histograms and alarms, in place of any that it had.
    ///
    /// ```
    /// # use std::time::Duration;
    /// # use threadpool_utils::{Monitoring, ThreadPoolUtils};
    /// let monitoring = Monitoring::new()
    ///     .timing()
    ///     .queue_alarm(80)
    ///     .rejection_alarm()
    ///     .slow_task_alarm(Duration::from_secs(30))
    ///     .on_alarm(|alarm| eprintln!("{alarm}"));
    /// ThreadPoolUtils::manager().monitor("myPool", monitoring)?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the name is unknown or a limit makes no sense.
    pub fn monitor(&self, name: &str, monitoring: Monitoring) -> Result<(), ManagerError> {
        monitoring.check().map_err(ManagerError::InvalidLimit)?;
        let managed = self.in_use(name)?;
        start_thread()?;
        let watch = &mut lock(&managed.tuning).watch;
        watch.timings = monitoring.timing.then(|| watch.timings.take().unwrap_or_default());
        match watch.timings.clone() {
            Some(timings) => {
                managed.pool.time_tasks(move |timing: TaskTiming| lock(&timings).record(timing))
            }
            None => managed.pool.stop_timing_tasks(),
        }
        watch.alarms = Some(Alarms::new(monitoring, &managed.pool.status()));
        Ok(())
    }

    /// A pool's histograms so far; `None` unless [`Monitoring::timing`] is on.
    ///
    /// # Errors
    ///
    /// If the name is unknown.
    pub fn timings(&self, name: &str) -> Result<Option<Timings>, ManagerError> {
        let timings = lock(&self.find(name)?.tuning).watch.timings.clone();
        Ok(timings.map(|timings| lock(&timings).clone()))
    }

    /// Has a pool's core size follow its backlog. Setting the core size by hand switches this off
    /// until a [`reset`](Self::reset).
    ///
    /// ```
    /// # use threadpool_utils::{Autoscale, ThreadPool, ThreadPoolUtils};
    /// ThreadPoolUtils::register(ThreadPool::builder("orders").max_threads(40))?;
    /// // 20 threads while fewer than 20 tasks wait, and 40 from there on.
    /// ThreadPoolUtils::manager().autoscale("orders", Autoscale::between(20, 40).at_backlog(20))?;
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    ///
    /// # Errors
    ///
    /// If the name is unknown, or the limits are out of order or above the pool's maximum.
    pub fn autoscale(&self, name: &str, rule: Autoscale) -> Result<(), ManagerError> {
        let managed = self.in_use(name)?;
        let mut tuning = lock(&managed.tuning);
        rule.check(managed.pool.status().max_threads).map_err(ManagerError::InvalidLimit)?;
        start_thread()?;
        let status = managed.apply(Adjustment::new().core_threads(rule.low), "autoscale")?;
        tuning.watch.autoscaler = Some(Autoscaler::new(rule, status.core_threads));
        Ok(())
    }

    /// Whether a pool is being autoscaled now.
    ///
    /// # Errors
    ///
    /// If the name is unknown.
    pub fn is_autoscaling(&self, name: &str) -> Result<bool, ManagerError> {
        Ok(lock(&self.find(name)?.tuning).watch.is_autoscaling())
    }
}

fn start_thread() -> Result<(), ManagerError> {
    static STARTED: OnceCell<()> = OnceCell::new();
    let run = || {
        loop {
            thread::sleep(INTERVAL);
            // Callbacks and subscribers may panic; the panic hook has then said so.
            MANAGER
                .all()
                .iter()
                .for_each(|managed| drop(catch_unwind(AssertUnwindSafe(|| inspect(managed)))));
        }
    };
    let spawn = || thread::Builder::new().name("pool-monitor".into()).spawn(run).map(drop);
    STARTED.get_or_try_init(spawn).copied().map_err(ManagerError::NoThread)
}

fn inspect(managed: &Managed) {
    let mut tuning = lock(&managed.tuning);
    let Watch { alarms, autoscaler, .. } = &mut tuning.watch;
    if alarms.is_none() && autoscaler.is_none() {
        return;
    }
    let (status, now) = (managed.pool.status(), Instant::now());
    if status.state == PoolState::Running
        && let Some(core) =
            autoscaler.as_mut().and_then(|autoscaler| autoscaler.next_core(&status, now))
    {
        // It fails only if the maximum was lowered just now, which the next reading shows.
        drop(managed.apply(Adjustment::new().core_threads(core), "autoscale"));
    }
    let raise = alarms.as_mut().map(|alarms| alarms.check(&managed.pool, status, now));
    // A callback may use the manager.
    drop(tuning);
    raise.into_iter().for_each(|raise| raise());
}
