//! Tells a pool that it is a forked child's copy, which has everything but the threads.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;

use once_cell::sync::OnceCell;

/// How many forks lie between this process and the one that first built a pool. `Relaxed`: it
/// changes only while the process has one thread.
static GENERATION: AtomicU32 = AtomicU32::new(0);

#[derive(Clone, Copy)]
pub(crate) struct Generation(u32);

impl Generation {
    #[inline]
    pub(crate) fn current() -> Self {
        Self(GENERATION.load(Relaxed))
    }

    #[inline]
    pub(crate) fn is_current(self) -> bool {
        self.0 == Self::current().0
    }

    pub(crate) fn advance() {
        GENERATION.fetch_add(1, Relaxed);
    }
}

/// A lazy static for something that owns threads, and so must be made anew in a forked child.
pub(crate) struct PerProcess<T> {
    value: OnceCell<(Generation, T)>,
    in_child: OnceCell<Box<Self>>,
}

impl<T> PerProcess<T> {
    pub(crate) const fn new() -> Self {
        Self { value: OnceCell::new(), in_child: OnceCell::new() }
    }

    #[inline]
    pub(crate) fn get_or_init(&self, init: impl Fn() -> T) -> &T {
        let mut link = self;
        loop {
            match link.value.get_or_init(|| (Generation::current(), init())) {
                (generation, value) if generation.is_current() => return value,
                _ => link = link.in_child.get_or_init(|| Box::new(Self::new())),
            }
        }
    }
}
