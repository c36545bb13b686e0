//! Warns of rejections: the first at once, and then one line a second for as long as they go on.

use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use threadpool_engine::{PoolStatus, RejectReason, ThreadPoolBuilder};

use crate::managed::lock;

const QUIET_PERIOD: Duration = Duration::from_secs(1);

pub(crate) fn with_rejection_log(builder: ThreadPoolBuilder) -> ThreadPoolBuilder {
    let log = Arc::<Log>::default();
    builder.on_rejection(move |reason, status| log.record(reason, status))
}

/// One warning. The figures are those of the first rejection that it stands for.
struct Line {
    reason: RejectReason,
    status: PoolStatus,
    count: u64,
}

impl Line {
    fn write(&self) {
        let Self { reason, status, count } = self;
        tracing::warn!(
            pool = status.name,
            pool_size = status.pool_size,
            active_count = status.active_count,
            queue_size = status.queue_size,
            count,
            "task rejected: {reason}",
        );
    }
}

#[derive(Default)]
struct State {
    quiet_until: Option<Instant>,
    held_back: Option<Line>,
    /// Whether a thread will write that line when the quiet period ends.
    flush_pending: bool,
}

impl State {
    fn take_line(&mut self) -> Option<Line> {
        self.quiet_until = Some(Instant::now() + QUIET_PERIOD);
        self.held_back.take()
    }

    fn quiet_for(&self) -> Duration {
        self.quiet_until.map_or(Duration::ZERO, |end| end.saturating_duration_since(Instant::now()))
    }
}

#[derive(Default)]
struct Log(Mutex<State>);

impl Log {
    fn record(self: &Arc<Self>, reason: RejectReason, status: &PoolStatus) {
        let mut state = lock(&self.0);
        state
            .held_back
            .get_or_insert_with(|| Line { reason, status: status.clone(), count: 0 })
            .count += 1;
        if state.flush_pending {
            return;
        }
        let quiet_for = state.quiet_for();
        if quiet_for.is_zero() && reason == RejectReason::ShutDown {
            // This may be an exit hook, where the subscriber's thread-locals are gone.
            let writer = Arc::clone(self).flush_after(quiet_for);
            state.flush_pending = writer.is_ok();
            drop(state);
            drop(writer.map(thread::JoinHandle::join));
        } else if quiet_for.is_zero() {
            let line = state.take_line();
            drop(state);
            line.inspect(Line::write);
        } else {
            // Without a thread, the first rejection after the quiet period writes the line.
            state.flush_pending = Arc::clone(self).flush_after(quiet_for).is_ok();
        }
    }

    /// The pool is full, so this needs a thread of its own.
    fn flush_after(self: Arc<Self>, delay: Duration) -> std::io::Result<thread::JoinHandle<()>> {
        let subscriber = tracing::dispatcher::get_default(Clone::clone);
        thread::Builder::new().name("pool-reject-log".into()).spawn(move || {
            thread::sleep(delay);
            let mut state = lock(&self.0);
            state.flush_pending = false;
            let line = state.take_line();
            drop(state);
            tracing::dispatcher::with_default(&subscriber, || line.inspect(Line::write));
        })
    }
}
