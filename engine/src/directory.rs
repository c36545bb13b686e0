//! Finds a live pool by its id.
//!
//! A handle names its pool by id. A counted reference would cost two atomic updates for each task,
//! on a cache line that all submitters share, and would keep the pool's hooks alive.

use std::collections::BTreeMap;
use std::sync::{Arc, PoisonError, RwLock, Weak};

/// Never used twice. Its six bytes share a word with something else in a cell.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
#[repr(C, packed(2))]
pub(crate) struct PoolId {
    high: u32,
    /// Its lowest bit says whether the pool propagates spans.
    low: u16,
}

impl PoolId {
    /// That of a promise, which belongs to no pool.
    pub(crate) const NONE: Self = Self { high: 0, low: 0 };

    #[inline]
    pub(crate) fn propagates_span(self) -> bool {
        self.low & 1 != 0
    }
}

pub(crate) struct Directory<P>(RwLock<Listing<P>>);

struct Listing<P> {
    pools: BTreeMap<PoolId, Weak<P>>,
    ever_listed: u64,
}

impl<P> Directory<P> {
    pub(crate) const fn new() -> Self {
        Self(RwLock::new(Listing { pools: BTreeMap::new(), ever_listed: 0 }))
    }

    pub(crate) fn add(&self, propagates_span: bool, build: impl FnOnce(PoolId) -> P) -> Arc<P> {
        let mut listing = self.0.write().unwrap_or_else(PoisonError::into_inner);
        listing.ever_listed += 1;
        let number = listing.ever_listed << 1 | u64::from(propagates_span);
        let id = PoolId { high: (number >> 16) as u32, low: number as u16 };
        let pool = Arc::new(build(id));
        listing.pools.insert(id, Arc::downgrade(&pool));
        pool
    }

    pub(crate) fn remove(&self, id: PoolId) {
        self.0.write().unwrap_or_else(PoisonError::into_inner).pools.remove(&id);
    }

    pub(crate) fn find(&self, id: PoolId) -> Option<Arc<P>> {
        self.0.read().unwrap_or_else(PoisonError::into_inner).pools.get(&id)?.upgrade()
    }

    pub(crate) fn all(&self) -> Vec<Arc<P>> {
        self.0
            .read()
            .unwrap_or_else(PoisonError::into_inner)
            .pools
            .values()
            .filter_map(Weak::upgrade)
            .collect()
    }
}
