//! Carries the submitter's `tracing` span to a task.

use tracing::Span;

pub(crate) struct Carried(Span);

impl Carried {
    pub(crate) fn current() -> Self {
        Self(Span::current())
    }

    /// For tasks that are not worth a second copy of their code for pools without spans.
    pub(crate) fn current_if(propagates: bool) -> Self {
        Self(if propagates { Span::current() } else { Span::none() })
    }

    /// Runs `work` in the span, reporting to that span's subscriber.
    pub(crate) fn run<T>(&self, work: impl FnOnce() -> T) -> T {
        match self.0.with_subscriber(|(_, subscriber)| subscriber.clone()) {
            Some(subscriber) => {
                tracing::dispatcher::with_default(&subscriber, || self.0.in_scope(work))
            }
            None => work(),
        }
    }
}

pub(crate) fn in_current_span<T>(work: impl FnOnce() -> T) -> impl FnOnce() -> T {
    let span = Carried::current();
    move || span.run(work)
}
