//! Prometheus metrics, with the names that Micrometer gives an executor.

use std::fmt;

use axum::http::header::CONTENT_TYPE;
use axum::response::IntoResponse;
use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, NoLabelSet, prometheus_text};
use prometheus_client::metrics::MetricType::{self, Counter, Gauge};
use prometheus_client::registry::Registry;
use threadpool_engine::PoolStatus;

use super::api::off_the_runtime;
use crate::manager::MANAGER;
use crate::monitor::{Histogram, Timings};

type Figure = (&'static str, &'static str, MetricType, fn(&PoolStatus) -> u64);
type Distribution = (&'static str, &'static str, fn(&Timings) -> &Histogram);

/// The encoder adds `_total` to a counter's name.
const FIGURES: [Figure; 9] = [
    ("executor_active_threads", "Threads that have a task", Gauge, |pool| pool.active_count as u64),
    ("executor_queued_tasks", "Tasks that wait for a thread", Gauge, |pool| pool.queue_size as u64),
    // Dashboards made for Java expect its figure for a queue with no bound.
    ("executor_queue_remaining_tasks", "Free places in the queue", Gauge, |pool| {
        pool.queue_capacity.unwrap_or(i32::MAX as usize).saturating_sub(pool.queue_size) as u64
    }),
    ("executor_completed_tasks", "Tasks that the pool ran", Counter, |pool| pool.completed_count),
    ("executor_pool_size_threads", "Threads that the pool has", Gauge, |pool| {
        pool.pool_size as u64
    }),
    ("executor_pool_core_threads", "Threads that stay without work", Gauge, |pool| {
        pool.core_threads as u64
    }),
    ("executor_pool_max_threads", "The most threads that may run", Gauge, |pool| {
        pool.max_threads as u64
    }),
    ("executor_rejected_tasks", "Submits that were rejected", Counter, |pool| pool.rejected_count),
    ("executor_panicked_tasks", "Tasks that panicked", Counter, |pool| pool.panicked_count),
];

const DISTRIBUTIONS: [Distribution; 2] = [
    ("executor_idle_seconds", "Time that tasks waited, from a sample", |timings| {
        &timings.queue_wait
    }),
    ("executor_seconds", "Time that tasks ran, from a sample", |timings| &timings.run_time),
];

pub(super) async fn scrape() -> impl IntoResponse {
    off_the_runtime(|| Ok(([(CONTENT_TYPE, "text/plain; version=0.0.4; charset=utf-8")], encode())))
        .await
}

fn encode() -> String {
    let (mut registry, mut text) = (Registry::default(), String::new());
    registry.register_collector(Box::new(Pools));
    prometheus_text::encode(&mut text, &registry).expect("writing to a string cannot fail");
    text
}

#[derive(Debug)]
struct Pools;

impl Collector for Pools {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> fmt::Result {
        let pools = MANAGER.statuses();
        for (name, help, kind, read) in FIGURES {
            let mut family = encoder.encode_descriptor(name, help, None, kind)?;
            for pool in &pools {
                let labels = [("name", pool.name.as_str())];
                let mut metric = family.encode_family(&labels)?;
                match kind {
                    Counter => metric.encode_counter::<NoLabelSet, _, u64>(&read(pool), None)?,
                    _ => metric.encode_gauge(&(read(pool) as f64))?,
                }
            }
        }
        let timed: Vec<_> = pools
            .iter()
            .filter_map(|pool| Some((pool.name.as_str(), MANAGER.timings(&pool.name).ok()??)))
            .collect();
        for (name, help, pick) in DISTRIBUTIONS.into_iter().filter(|_| !timed.is_empty()) {
            let mut family = encoder.encode_descriptor(name, help, None, MetricType::Histogram)?;
            for (pool, timings) in &timed {
                let histogram = pick(timings);
                let buckets: Vec<_> = histogram
                    .buckets()
                    .map(|(bound, count)| (bound.as_secs_f64(), count))
                    .collect();
                let (sum, count) = (histogram.sum().as_secs_f64(), histogram.count());
                family
                    .encode_family(&[("name", *pool)])?
                    .encode_histogram::<NoLabelSet>(sum, count, &buckets, None)?;
            }
        }
        Ok(())
    }
}
