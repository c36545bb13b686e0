//! The plain workloads, on every pool.

use std::cell::RefCell;
use std::time::Duration;

use crate::jvm::Jvm;
use crate::pools::{Global, Pool, leak};
use crate::table::{Run, print_head, print_row, race};
use crate::workloads::Workload;
use threadpool_utils::PoolHandle;

use crate::options::Options;

struct Contender {
    name: &'static str,
    run: Box<dyn Fn(Workload, usize) -> Duration>,
}

fn rust<P: Pool>(threads: usize) -> Contender {
    let pool = leak::<P>(threads);
    Contender { name: P::NAME, run: Box::new(move |workload, tasks| workload.run(pool, tasks)) }
}

fn java(name: &'static str, threads: usize) -> Option<Contender> {
    let jvm = RefCell::new(Jvm::start(name, threads)?);
    Some(Contender {
        name,
        run: Box::new(move |workload, tasks| {
            let (command, size) = workload.jvm_command();
            jvm.borrow_mut().run(command, tasks, size)
        }),
    })
}

/// Prints the table.
pub fn compare(options: &Options) {
    let Options { peers, threads, rounds, .. } = *options;
    let ours = [rust::<PoolHandle>(threads), rust::<Global>(threads)];
    let (mut rusts, mut javas) = (Vec::new(), Vec::new());
    if peers {
        rusts = vec![
            rust::<rayon::ThreadPool>(threads),
            rust::<threadpool::ThreadPool>(threads),
            rust::<rusty_pool::ThreadPool>(threads),
            rust::<tokio::runtime::Runtime>(threads),
        ];
        javas.extend(
            ["ThreadPoolExecutor", "ForkJoinPool"]
                .into_iter()
                .filter_map(|name| java(name, threads)),
        );
    }
    let contenders: Vec<_> = ours.iter().chain(&rusts).chain(&javas).collect();

    let rivals =
        peers.then_some("best Rust peer").into_iter().chain(javas.iter().map(|java| java.name));
    let rivals: Vec<_> = rivals.map(|name| format!("vs {name}")).collect();
    let names = contenders.iter().map(|contender| contender.name);
    print_head(
        &["workload"]
            .into_iter()
            .chain(names)
            .chain(rivals.iter().map(String::as_str))
            .collect::<Vec<_>>(),
    );

    let mut drawn = Vec::new();
    for (workload, label, tasks) in
        Workload::ALL.into_iter().filter(|(_, label, _)| options.wants(label))
    {
        let tasks = options.scaled(tasks);
        let runs = contenders
            .iter()
            .map(|contender| Box::new(move || (contender.run)(workload, tasks)) as Run);
        let times = race(&mut runs.collect::<Vec<_>>(), tasks, rounds);
        let (rust_times, java_times) = times[ours.len()..].split_at(rusts.len());
        let best_rust = rust_times.iter().copied().reduce(f64::min);
        let ratios: Vec<_> =
            best_rust.iter().chain(java_times).map(|time| time / times[0]).collect();
        print_row(label, &times, &ratios);
        drawn.push((label, [&times[..1], best_rust.as_slice(), java_times].concat()));
    }
    if let Some(path) = &options.chart {
        let names = ["this pool", "best Rust peer", "JDK ThreadPoolExecutor", "JDK ForkJoinPool"];
        std::fs::write(path, crate::chart::draw(&names, &drawn))
            .expect("the chart cannot be written");
    }
}
