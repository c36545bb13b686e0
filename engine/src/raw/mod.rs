//! All of the engine's `unsafe` code. Each file offers a safe interface; every other module
//! forbids `unsafe`. All lie below the rest of the engine but `scope`, which has to wait for a pool.

mod arena;
pub(crate) mod block;
pub(crate) mod cell;
pub(crate) mod closure;
mod depot;
pub(crate) mod entry;
pub(crate) mod injector;
pub(crate) mod os;
pub(crate) mod scope;
mod spares;
pub(crate) mod tail;
