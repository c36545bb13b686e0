//! Prints this pool beside its peers.
//!
//! `compare [--ours] [--threads N] [--rounds N] [--scale FACTOR] [TEXT]`
//!
//! `--ours` leaves the peers out, `--scale` multiplies the number of tasks, and `TEXT` picks the
//! rows whose labels contain it.

use std::cell::RefCell;
use std::error::Error;
use std::time::Duration;

use threadpool_benches::jvm::Jvm;
use threadpool_benches::pools::{Global, Pool, leak};
use threadpool_benches::table::{Run, print_head, print_row, race};
use threadpool_benches::workloads::Workload;
use threadpool_utils::ThreadPool;

struct Options {
    peers: bool,
    threads: usize,
    rounds: usize,
    scale: f64,
    filter: String,
}

fn parse_options() -> Result<Options, Box<dyn Error>> {
    let mut options =
        Options { peers: true, threads: 4, rounds: 11, scale: 1.0, filter: String::new() };
    let mut args = std::env::args().skip(1);
    while let Some(arg) = args.next() {
        let mut value = || args.next().ok_or(format!("{arg} needs a value"));
        match arg.as_str() {
            "--ours" => options.peers = false,
            "--threads" => options.threads = value()?.parse::<std::num::NonZeroUsize>()?.get(),
            "--rounds" => options.rounds = value()?.parse::<std::num::NonZeroUsize>()?.get(),
            "--scale" => options.scale = value()?.parse()?,
            unknown if unknown.starts_with('-') => {
                return Err(format!("unknown option {unknown}").into());
            }
            _ => options.filter = arg,
        }
    }
    Ok(options)
}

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
        run: Box::new(move |workload, tasks| jvm.borrow_mut().run(&workload.jvm_command(), tasks)),
    })
}

fn main() -> Result<(), Box<dyn Error>> {
    let Options { peers, threads, rounds, scale, filter } = parse_options()?;
    let ours = [rust::<ThreadPool>(threads), rust::<Global>(threads)];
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

    println!(
        "{threads} threads; nanoseconds per task, median of {rounds} interleaved rounds; then how many times faster ours is"
    );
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

    for (workload, label, tasks) in
        Workload::ALL.into_iter().filter(|(_, label, _)| label.contains(&filter))
    {
        let tasks = ((tasks as f64 * scale) as usize).max(1);
        let runs = contenders
            .iter()
            .map(|contender| Box::new(move || (contender.run)(workload, tasks)) as Run);
        let times = race(&mut runs.collect::<Vec<_>>(), tasks, rounds);
        let (rust_times, java_times) = times[ours.len()..].split_at(rusts.len());
        let best_rust = rust_times.iter().copied().reduce(f64::min);
        let ratios: Vec<_> =
            best_rust.iter().chain(java_times).map(|time| time / times[0]).collect();
        print_row(label, &times, &ratios);
    }
    Ok(())
}
