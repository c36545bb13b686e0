//! Whether speed is paid for elsewhere: with real tasks, in latency, in CPU or in memory.

use std::hint::black_box;
use std::sync::{RwLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use threadpool_utils::PoolHandle;

use crate::options::Options;
use crate::pools::{Pool, leak};
use crate::table::{Run, duel, print_duel_head, print_head, print_row, race, timed};
use crate::usage::{cpu_time, resident};
use crate::workloads::{counted, yielding};

const TRICKLE: usize = 30;

/// Prints the tables.
pub fn compare(options: &Options) {
    if options.wants("memory") {
        memory();
    }
    print_duel_head();
    if options.wants("1 µs") {
        microsecond_tasks(options);
    }
    if options.wants("1 ms") {
        sleeping_tasks(options);
    }

    print_head(&[
        "one task every 10 ms",
        "ours",
        "rayon",
        "threadpool",
        "rusty_pool",
        "tokio",
        "vs best peer",
    ]);
    for (label, measure) in [
        ("from submit to start", Measure::Latency),
        ("CPU, execute", Measure::Cpu),
        ("CPU, submit and get", Measure::CpuWithGet),
    ] {
        let mut runs = [
            measure.on::<PoolHandle>(options),
            measure.on::<rayon::ThreadPool>(options),
            measure.on::<threadpool::ThreadPool>(options),
            measure.on::<rusty_pool::ThreadPool>(options),
            measure.on::<tokio::runtime::Runtime>(options),
        ];
        if options.wants(label) {
            let times = race(&mut runs, TRICKLE, options.rounds);
            print_row(
                label,
                &times,
                &[times[1..].iter().copied().fold(f64::MAX, f64::min) / times[0]],
            );
        }
    }
}

/// One copy, that works in registers. Copies that went through memory differed twofold in speed.
#[inline(never)]
fn compute(rounds: u64) {
    black_box((0..rounds).fold(black_box(1_u64), |state, _| (state ^ state >> 7).wrapping_mul(3)));
}

/// The ideal is one bare thread for each CPU, each doing its share in a loop.
fn microsecond_tasks(options: &Options) {
    let (pool, tasks) = (leak::<PoolHandle>(options.threads), options.scaled(200_000));
    let cpus = thread::available_parallelism().unwrap().get().min(options.threads);
    let rounds = 20_000_000
        / timed(|| (0..20_000).for_each(|_| compute(black_box(1_000)))).as_micros() as u64;
    let ours = || {
        timed(|| {
            (0..tasks).for_each(|_| Pool::execute(pool, move || compute(rounds)));
            pool.wait_idle(Duration::MAX);
        })
    };
    let ideal = || {
        timed(|| on_threads(cpus, || (0..tasks / cpus).for_each(|_| compute(black_box(rounds)))))
    };
    duel(options, "tasks of 1 µs", tasks, Box::new(ours), Some(("bare threads", Box::new(ideal))));
}

fn sleeping_tasks(options: &Options) {
    const THREADS: usize = 200;
    let (pool, each) = (leak::<PoolHandle>(THREADS), options.scaled(200));
    let sleep = || thread::sleep(Duration::from_millis(1));
    let ours = || {
        counted(THREADS * each, |latch| {
            (0..THREADS * each)
                .for_each(|_| Pool::execute(pool, move || (sleep(), latch.count_down()).1))
        })
    };
    // One thread's share, with no other thread in its way.
    let ideal = || timed(|| (0..each).for_each(|_| sleep()));
    duel(
        options,
        "1 ms sleeps on 200 threads",
        THREADS * each,
        Box::new(ours),
        Some(("the ideal", Box::new(ideal))),
    );
}

fn on_threads(count: usize, work: impl Fn() + Sync) {
    thread::scope(|scope| (0..count).for_each(|_| drop(scope.spawn(&work))));
}

#[derive(Clone, Copy)]
enum Measure {
    Latency,
    Cpu,
    CpuWithGet,
}

impl Measure {
    fn on<P: Pool>(self, options: &Options) -> Run<'static> {
        let pool = leak::<P>(options.threads);
        let trickle = |task: &dyn Fn()| {
            (0..TRICKLE).for_each(|_| (thread::sleep(Duration::from_millis(10)), task()).1)
        };
        Box::new(move || {
            let (before, (sender, latencies)) = (cpu_time(), mpsc::channel());
            match self {
                Self::Cpu => trickle(&|| pool.execute(|| ())),
                Self::CpuWithGet => trickle(&|| _ = pool.submit(yielding(1))()),
                Self::Latency => {
                    trickle(&|| {
                        let (sender, submitted) = (sender.clone(), Instant::now());
                        pool.execute(move || sender.send(submitted.elapsed()).unwrap());
                    });
                    thread::sleep(Duration::from_millis(1));
                    return latencies.iter().take(TRICKLE).sum();
                }
            }
            cpu_time().saturating_sub(before)
        })
    }
}

fn memory() {
    const TASKS: usize = 2_000_000;
    static GATE: RwLock<()> = RwLock::new(());
    let (pool, closed) = (leak::<PoolHandle>(1), GATE.write());
    Pool::execute(pool, || drop(GATE.read()));
    let before = resident();
    (0..TASKS).map(yielding).for_each(|task| Pool::execute(pool, || _ = task()));
    let each = (resident() - before) as f64 * 1_024.0 / TASKS as f64;
    drop(closed);
    pool.wait_idle(Duration::MAX);
    thread::sleep(Duration::from_secs(4));
    let kept = resident().saturating_sub(before);
    println!(
        "\nEach of {TASKS} waiting tasks takes {each:.1} resident bytes; {kept} KiB are still resident 4 s after the burst."
    );
}
