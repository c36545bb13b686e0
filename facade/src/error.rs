//! What the manager refuses.

use std::error::Error;
use std::{fmt, io};

use threadpool_engine::ConfigError;

/// Why the manager changed nothing.
#[derive(Debug)]
#[non_exhaustive]
pub enum ManagerError {
    /// A setting breaks a rule.
    Invalid(ConfigError),
    /// The global pool has been used or initialized before.
    AlreadyInitialized,
    /// No pool has this name.
    UnknownPool {
        /// The name that was asked for.
        name: String,
        /// The names that there are.
        known: Vec<String>,
    },
    /// A pool has this name already.
    NameTaken {
        /// The name that was asked for.
        name: String,
        /// The names that there are.
        known: Vec<String>,
    },
    /// A limit for monitoring or autoscaling breaks the rule given.
    InvalidLimit(String),
    /// The monitor's thread could not be started.
    NoThread(io::Error),
}

impl fmt::Display for ManagerError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Invalid(error) => error.fmt(f),
            Self::AlreadyInitialized => f.write_str(
                "the global pool exists already: call init before its first use, or change it with \
                 ThreadPoolUtils::thread_pool().adjust(..)",
            ),
            Self::UnknownPool { name, known } => {
                write!(f, "no pool is named {name:?}; the pools are {known:?}")
            }
            Self::NameTaken { name, known } => {
                write!(f, "the name {name:?} is taken; the pools are {known:?}")
            }
            Self::InvalidLimit(rule) => f.write_str(rule),
            Self::NoThread(error) => {
                write!(f, "the monitor's thread could not be started: {error}")
            }
        }
    }
}

impl Error for ManagerError {}

impl From<ConfigError> for ManagerError {
    fn from(error: ConfigError) -> Self {
        Self::Invalid(error)
    }
}
