//! Times a sample of a pool's tasks, on request.

use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

use crate::sync::{Mutex, now, per_thread};
use crate::unwind::contain;

/// Each thread times its first tasks in full, so that a quiet pool shows something…
const IN_FULL: u32 = 256;
/// …and then one in this many, at random.
const ONE_IN: u32 = 64;

/// How long one task waited and ran. See [`PoolHandle::time_tasks`](crate::PoolHandle::time_tasks).
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct TaskTiming {
    /// From its submit to its start.
    pub waited: Duration,
    /// From its start to its end.
    pub ran: Duration,
    /// How many tasks this sample stands for.
    pub weight: u32,
}

type Observer = Arc<dyn Fn(TaskTiming) + Send + Sync>;

const SPANS: u8 = 1;
const ON: u8 = 2;

pub(crate) struct Timing {
    /// One byte for both, so that a plain submit tests once. `Relaxed`: the lock guards the rest.
    flags: AtomicU8,
    observer: Mutex<Option<Observer>>,
}

per_thread! {
    /// How many tasks this thread has timed in full, and the state of its random numbers.
    static DRAWS: Cell<(u32, u32)> = Cell::new((0, 0));
}

impl Timing {
    pub(crate) fn new(propagates_span: bool) -> Self {
        Self {
            flags: AtomicU8::new(if propagates_span { SPANS } else { 0 }),
            observer: Mutex::default(),
        }
    }

    #[inline(always)]
    pub(crate) fn is_on_or_spans(&self) -> bool {
        self.flags.load(Relaxed) != 0
    }

    pub(crate) fn set_observer(&self, observer: Option<Observer>) {
        let mut current = self.observer.lock();
        let spans = self.flags.load(Relaxed) & SPANS;
        self.flags.store(if observer.is_some() { spans | ON } else { spans }, Relaxed);
        let earlier = std::mem::replace(&mut *current, observer);
        drop((current, earlier));
    }

    /// How many tasks the next one stands for; zero if it is not to be timed.
    #[inline]
    pub(crate) fn draw(&self) -> u32 {
        if self.flags.load(Relaxed) & ON == 0 {
            return 0;
        }
        let (in_full, random) = DRAWS.with(Cell::get);
        let random = random.wrapping_mul(1_664_525).wrapping_add(1_013_904_223);
        DRAWS.with(|draws| draws.set(((in_full + 1).min(IN_FULL), random)));
        match (in_full, random) {
            (..IN_FULL, _) => 1,
            _ if random < u32::MAX / ONE_IN => ONE_IN,
            _ => 0,
        }
    }

    pub(crate) fn sample(&self, weight: u32) -> Option<Box<Sample>> {
        let observer = (weight > 0).then(|| self.observer.lock().clone())??;
        Some(Box::new(Sample { submitted: now(), weight, observer }))
    }
}

pub(crate) struct Sample {
    submitted: Instant,
    weight: u32,
    observer: Observer,
}

impl Sample {
    /// The sample is reported when the result is dropped.
    pub(crate) fn start(&self) -> impl Drop {
        Stopwatch(self, now())
    }
}

struct Stopwatch<'a>(&'a Sample, Instant);

impl Drop for Stopwatch<'_> {
    fn drop(&mut self) {
        let Self(Sample { submitted, weight, observer }, started) = *self;
        let timing =
            TaskTiming { waited: started - *submitted, ran: now() - started, weight: *weight };
        contain("a hook", || observer(timing));
    }
}
