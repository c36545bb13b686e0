//! Delayed and periodic tasks, and timeouts.

mod agenda;
mod clock;
mod delay;
mod periodic;
mod timeout;
