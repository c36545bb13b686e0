//! What a task takes along from its submitter: the `tracing` span, and the time if it is sampled.

use tracing::Span;

use crate::shared::Shared;
use crate::timing::Sample;

pub(crate) struct Carried {
    span: Span,
    sample: Option<Box<Sample>>,
}

impl Carried {
    /// For work that does not wait in the queue from now on, and so is not timed.
    pub(crate) fn span_if(propagates: bool) -> Self {
        Self { span: if propagates { Span::current() } else { Span::none() }, sample: None }
    }

    /// Runs `work` in the span, reporting to that span's subscriber.
    pub(crate) fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        let _stopwatch = self.sample.as_deref().map(Sample::start);
        match self.span.with_subscriber(|(_, subscriber)| subscriber.clone()) {
            Some(subscriber) => {
                tracing::dispatcher::with_default(&subscriber, || self.span.in_scope(work))
            }
            None => work(),
        }
    }

    pub(crate) fn wrap<T>(self, work: impl FnOnce() -> T) -> impl FnOnce() -> T {
        move || self.run(work)
    }
}

impl Shared {
    /// Whether the next task has something to carry, and if so how many tasks it is a sample of.
    #[inline(always)]
    pub(crate) fn needs_carrying(&self) -> Option<u32> {
        if self.timing.is_on_or_spans() { self.draw() } else { None }
    }

    #[inline(never)]
    fn draw(&self) -> Option<u32> {
        let weight = self.timing.draw();
        (weight > 0 || self.id.propagates_span()).then_some(weight)
    }

    pub(crate) fn carried(&self, weight: u32) -> Carried {
        Carried {
            sample: self.timing.sample(weight),
            ..Carried::span_if(self.id.propagates_span())
        }
    }

    /// For tasks that are not worth a second copy of their code for pools that carry nothing.
    pub(crate) fn carried_if_any(&self) -> Carried {
        self.carried(self.needs_carrying().unwrap_or(0))
    }
}
