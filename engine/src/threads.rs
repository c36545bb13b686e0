//! How a pool's threads are named and created.

use std::io;
use std::sync::Arc;

use crate::error::ConfigError;
use crate::sync::thread::{Builder, JoinHandle};
use crate::unwind::catch;

/// The least stack that POSIX systems give a thread.
const SMALLEST_STACK: usize = 16 * 1024;

pub(crate) type Body = Box<dyn FnOnce() + Send>;
type Spawner = dyn Fn(Builder, Body) -> io::Result<JoinHandle<()>> + Send + Sync;
type Namer = dyn Fn(usize) -> String + Send + Sync;

#[derive(Clone)]
pub(crate) struct ThreadFactory {
    pub(crate) prefix: String,
    pub(crate) namer: Option<Arc<Namer>>,
    pub(crate) stack_size: Option<usize>,
    pub(crate) spawner: Option<Arc<Spawner>>,
}

impl ThreadFactory {
    pub(crate) fn new(pool_name: &str) -> Self {
        Self { prefix: format!("{pool_name}-"), namer: None, stack_size: None, spawner: None }
    }

    pub(crate) fn check(&self) -> Result<(), ConfigError> {
        check_name("thread_name_prefix", &self.prefix)?;
        match self.stack_size {
            Some(bytes) if bytes < SMALLEST_STACK => Err(ConfigError::new(
                "stack_size",
                bytes,
                format!("be at least {SMALLEST_STACK} bytes"),
            )),
            _ => Ok(()),
        }
    }

    pub(crate) fn runs_users_code(&self) -> bool {
        self.namer.is_some() || self.spawner.is_some()
    }

    /// Runs users' code, so the caller holds no lock.
    pub(crate) fn spawn(&self, number: usize, body: Body) -> io::Result<JoinHandle<()>> {
        let spawned = catch(|| {
            let name = match &self.namer {
                Some(namer) => namer(number),
                None => format!("{}{number}", self.prefix),
            };
            check_name("thread_name", &name).map_err(io::Error::other)?;
            let mut builder = Builder::new().name(name);
            if let Some(bytes) = self.stack_size {
                builder = builder.stack_size(bytes);
            }
            match &self.spawner {
                Some(spawner) => spawner(builder, body),
                None => builder.spawn(body),
            }
        });
        spawned.unwrap_or_else(|panic| {
            let error =
                io::Error::other(format!("naming or spawning it panicked: {}", panic.message()));
            crate::unwind::log_unseen("a spawner", panic);
            Err(error)
        })
    }
}

pub(crate) fn check_name(setting: &'static str, name: &str) -> Result<(), ConfigError> {
    if name.contains('\0') {
        Err(ConfigError::new(setting, name, "not contain a NUL character"))
    } else {
        Ok(())
    }
}
