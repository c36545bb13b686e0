//! The named pools.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::{fmt, thread};

use once_cell::sync::OnceCell;
use threadpool_engine::{
    Adjustment, PoolHandle, PoolStatus, TaskHandle, ThreadPool, ThreadPoolBuilder, promise,
};

use crate::error::ManagerError;
use crate::managed::{Managed, Overlay, lock};

pub(crate) const GLOBAL_NAME: &str = "myPool";

pub(crate) static MANAGER: Manager = Manager {
    global: OnceCell::new(),
    pools: Mutex::new(BTreeMap::new()),
    overlays: Mutex::new(Overlays { global: None, named: BTreeMap::new() }),
};

/// The named pools, the global one included. See
/// [`ThreadPoolUtils::manager`](crate::ThreadPoolUtils::manager).
///
/// Every change is logged through `tracing`, with its old and new values.
///
/// ```
/// # use threadpool_utils::{Adjustment, ThreadPool, ThreadPoolUtils};
/// ThreadPoolUtils::register(ThreadPool::builder("mail").core_threads(2).max_threads(4))?;
/// let manager = ThreadPoolUtils::manager();
/// assert_eq!(manager.adjust("mail", Adjustment::new().max_threads(16))?.max_threads, 16);
/// assert_eq!(manager.reset("mail")?.max_threads, 4);
/// assert_eq!(manager.statuses().len(), 2);
/// # Ok::<(), Box<dyn std::error::Error>>(())
/// ```
pub struct Manager {
    pub(crate) global: OnceCell<PoolHandle>,
    /// Held only for a moment.
    pub(crate) pools: Mutex<BTreeMap<String, Arc<Managed>>>,
    /// Held throughout by whatever adds a pool or loads a file.
    pub(crate) overlays: Mutex<Overlays>,
}

/// What the last file said.
pub(crate) struct Overlays {
    pub(crate) global: Option<Overlay>,
    /// By [`plain`] name, because an environment variable cannot spell one exactly. With each
    /// comes the exact name, if the file has it.
    pub(crate) named: BTreeMap<String, (Option<String>, Overlay)>,
}

/// A key or a name without its case, dashes and underscores.
pub(crate) fn plain(text: &str) -> String {
    text.to_lowercase().replace(['-', '_'], "")
}

impl Overlays {
    pub(crate) fn of(&self, name: &str, is_global: bool) -> Overlay {
        let named = self
            .named
            .get(&plain(name))
            .filter(|(exact, _)| exact.as_ref().is_none_or(|exact| exact == name));
        let own = named.map(|(_, overlay)| overlay.clone()).unwrap_or_default();
        let global = self.global.clone().filter(|_| is_global).unwrap_or_default();
        global.and(own)
    }
}

impl Manager {
    #[inline]
    pub(crate) fn global(&self) -> &PoolHandle {
        self.global.get().unwrap_or_else(|| self.build_global())
    }

    #[cold]
    fn build_global(&self) -> &PoolHandle {
        // Another thread may be quicker. A file's values were checked when it was loaded.
        drop(self.init_global(ThreadPool::builder(GLOBAL_NAME)));
        self.global.get().expect("the defaults are valid, and the name is kept free")
    }

    pub(crate) fn init_global(&self, builder: ThreadPoolBuilder) -> Result<(), ManagerError> {
        let overlays = lock(&self.overlays);
        if self.global.get().is_some() {
            return Err(ManagerError::AlreadyInitialized);
        }
        let pool = self.add(builder, &overlays, true)?;
        self.global.get_or_init(|| pool);
        Ok(())
    }

    pub(crate) fn register(&self, builder: ThreadPoolBuilder) -> Result<PoolHandle, ManagerError> {
        self.add(builder, &lock(&self.overlays), false)
    }

    fn add(
        &self,
        builder: ThreadPoolBuilder,
        overlays: &Overlays,
        is_global: bool,
    ) -> Result<PoolHandle, ManagerError> {
        let name = builder.name().to_owned();
        let is_reserved = name == GLOBAL_NAME && !is_global && self.global.get().is_none();
        let from_file = self.get(&name);
        if is_reserved || from_file.as_ref().is_some_and(|managed| managed.in_use.load(Relaxed)) {
            return Err(ManagerError::NameTaken { name, known: self.names() });
        }
        let pool = overlays.of(&name, is_global).build(&builder)?;
        let handle = pool.handle();
        lock(&self.pools).insert(name, Managed::new(builder, pool, true));
        Ok(handle)
    }

    pub(crate) fn get(&self, name: &str) -> Option<Arc<Managed>> {
        lock(&self.pools).get(name).cloned()
    }

    /// The pools that have been built.
    pub(crate) fn all(&self) -> Vec<Arc<Managed>> {
        lock(&self.pools).values().cloned().collect()
    }

    fn names(&self) -> Vec<String> {
        let mut names: Vec<_> = lock(&self.pools).keys().cloned().collect();
        names.extend(self.global.get().is_none().then(|| GLOBAL_NAME.to_owned()));
        names.sort();
        names
    }

    pub(crate) fn find(&self, name: &str) -> Result<Arc<Managed>, ManagerError> {
        if name == GLOBAL_NAME {
            self.global();
        }
        self.get(name)
            .ok_or_else(|| ManagerError::UnknownPool { name: name.to_owned(), known: self.names() })
    }

    /// As `find`, for a caller that will hold on to the pool.
    pub(crate) fn in_use(&self, name: &str) -> Result<Arc<Managed>, ManagerError> {
        let managed = self.find(name)?;
        if managed.in_use.load(Relaxed) {
            return Ok(managed);
        }
        let _no_registering = lock(&self.overlays);
        let current = self.get(name).unwrap_or(managed);
        current.in_use.store(true, Relaxed);
        Ok(current)
    }

    /// The status of every pool, in the order of their names. This builds the global pool.
    pub fn statuses(&self) -> Vec<PoolStatus> {
        self.global();
        self.all().iter().map(|managed| managed.pool.status()).collect()
    }

    /// The status of one pool.
    ///
    /// # Errors
    ///
    /// If the name is unknown.
    pub fn status(&self, name: &str) -> Result<PoolStatus, ManagerError> {
        Ok(self.find(name)?.pool.status())
    }

    /// Adjusts a pool, and returns its new status. Setting the core size switches its
    /// [autoscaling](Self::autoscale) off until a reset.
    ///
    /// # Errors
    ///
    /// If the name is unknown or the result would break a rule. Nothing has changed then.
    pub fn adjust(&self, name: &str, change: Adjustment) -> Result<PoolStatus, ManagerError> {
        let managed = self.find(name)?;
        let mut tuning = lock(&managed.tuning);
        let status = managed.apply(change.clone(), "adjust")?;
        if change.clone().core_threads(status.core_threads) == change {
            tuning.watch.suspend_autoscaling();
        }
        Ok(status)
    }

    /// Gives a pool the settings that it was registered with, a file's values included, and
    /// returns its new status.
    ///
    /// # Errors
    ///
    /// If the name is unknown.
    pub fn reset(&self, name: &str) -> Result<PoolStatus, ManagerError> {
        let managed = self.find(name)?;
        let mut tuning = lock(&managed.tuning);
        let status = managed.apply(tuning.baseline.clone(), "reset")?;
        tuning.watch.resume_autoscaling(status.core_threads);
        Ok(status)
    }

    pub(crate) fn shutdown_all(&self) -> TaskHandle<()> {
        self.global();
        let pools: Vec<_> = self.all().iter().map(|managed| managed.pool.handle()).collect();
        let (completer, drained) = promise();
        let drain = move || {
            if PoolHandle::drain_together(&pools) {
                completer.complete(());
            } else {
                completer.fail("a pool's backlog stopped shrinking, and its tasks were abandoned");
            }
        };
        // Without a thread the completer is dropped, which fails the handle.
        drop(thread::Builder::new().name("pool-shutdown".into()).spawn(drain));
        drained
    }
}

impl fmt::Debug for Manager {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Manager").field("pools", &self.names()).finish()
    }
}
