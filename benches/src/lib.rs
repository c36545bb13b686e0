//! Workloads and peers, shared by the criterion benchmarks and the `compare` command.

#![forbid(unsafe_code)]

pub mod batches;
pub mod chart;
pub mod composition;
pub mod costs;
pub mod jvm;
pub mod latch;
pub mod operations;
pub mod options;
pub mod plain;
pub mod pools;
pub mod table;
pub mod usage;
pub mod wide;
pub mod workloads;
