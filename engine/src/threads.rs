//! How a pool's threads are named and created.

use std::io;
use std::sync::Arc;

use crate::settings::{Settings, check_name};
use crate::sync::thread::{Builder, JoinHandle};
use crate::unwind::{catch, log_unseen};

pub(crate) type Body = Box<dyn FnOnce() + Send>;
type Spawner = dyn Fn(Builder, Body) -> io::Result<JoinHandle<()>> + Send + Sync;
type Namer = dyn Fn(usize) -> String + Send + Sync;

#[derive(Clone, Default)]
pub(crate) struct ThreadFactory {
    pub(crate) namer: Option<Arc<Namer>>,
    pub(crate) spawner: Option<Arc<Spawner>>,
}

impl ThreadFactory {
    pub(crate) fn runs_users_code(&self) -> bool {
        self.namer.is_some() || self.spawner.is_some()
    }

    /// Runs users' code, so the caller holds no lock.
    pub(crate) fn spawn(
        &self,
        settings: &Settings,
        number: usize,
        body: Body,
    ) -> io::Result<JoinHandle<()>> {
        let spawned = catch(|| {
            let name = match &self.namer {
                Some(namer) => namer(number),
                None => format!("{}{number}", settings.thread_name_prefix),
            };
            check_name("thread_name", &name).map_err(io::Error::other)?;
            let mut builder = Builder::new().name(name);
            if let Some(bytes) = settings.stack_size {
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
            log_unseen("a spawner", panic);
            Err(error)
        })
    }
}
