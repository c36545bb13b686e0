//! Chains, groups, maps, scopes, priorities and lanes. A program that uses none pays for none.

mod chain;
mod finishing;
mod group;
mod map;
mod ordered;
mod priority;
mod promise;
mod scope;
mod submit_async;

pub use finishing::as_completed;
pub use group::{all_of, all_settled, any_of};
pub use ordered::Ordered;
pub use priority::Prioritized;
pub use promise::{Completer, promise};
