//! The workloads on this pool alone, small and large, to compare one commit with another.

use criterion::{BenchmarkId, Criterion, Throughput};
use threadpool_benches::composition::ROWS;
use threadpool_benches::pools::leak;
use threadpool_benches::workloads::Workload;
use threadpool_utils::PoolHandle;

fn main() {
    let mut criterion = Criterion::default().sample_size(20).configure_from_args();
    let pool = leak::<PoolHandle>(4);
    for (workload, label, usual) in Workload::ALL {
        let mut group = criterion.benchmark_group(label);
        for tasks in [usual / 100, usual] {
            group.throughput(Throughput::Elements(tasks as u64));
            group.bench_function(BenchmarkId::from_parameter(tasks), |bencher| {
                bencher.iter_custom(|runs| (0..runs).map(|_| workload.run(pool, tasks)).sum());
            });
        }
    }
    for (label, sizes, tasks, workload, _) in ROWS {
        let mut group = criterion.benchmark_group(label.replace('#', "N"));
        group.throughput(Throughput::Elements(tasks as u64));
        for size in sizes {
            group.bench_function(BenchmarkId::from_parameter(size), |bencher| {
                bencher.iter_custom(|runs| (0..runs).map(|_| workload(pool, tasks, size)).sum());
            });
        }
    }
    criterion.final_summary();
}
