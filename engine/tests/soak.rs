//! Seeded chaos on the real deques: resizes, cancels, panics, evictions, failed spawns and shutdowns.
//!
//! `SOAK_TASKS` sets how many tasks, and `SOAK_SEED` the first round's seed.

#[path = "support/heap.rs"]
mod heap;
mod support;

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex};
use std::time::Duration;
use std::{io, thread};

use fastrand::Rng;
use support::*;
use threadpool_engine::RejectionPolicy::{Abort, Block, CallerRuns, Discard, DiscardOldest};
use threadpool_engine::*;

const ROUND: usize = 25_000;

#[derive(Default)]
struct Record {
    runs: AtomicU8,
    drops: AtomicU8,
}

struct Round {
    pool: PoolHandle,
    records: Vec<Record>,
    next: Counter,
    /// Each handle with its task's number, and whether `cancel` returned true.
    handles: Mutex<Vec<(usize, TaskHandle<()>, bool)>>,
}

struct Probe(Arc<Round>, usize);

impl Drop for Probe {
    fn drop(&mut self) {
        self.0.records[self.1].drops.fetch_add(1, Relaxed);
    }
}

impl Round {
    /// Starts one task in some way. False once there are enough.
    fn launch(self: &Arc<Self>, random: &mut Rng, depth: u8) -> bool {
        let number = self.next.add();
        if number >= ROUND {
            return false;
        }
        let (probe, mut own) = (Probe(Arc::clone(self), number), random.fork());
        let task = move || {
            let Probe(round, number) = &probe;
            round.records[*number].runs.fetch_add(1, Relaxed);
            match own.u16(..1_000) {
                0..2 => explode("chaos"),
                2..5 if depth < 3 => (0..100).for_each(|_| _ = round.launch(&mut own, depth + 1)),
                5..150 if depth < 3 => _ = round.launch(&mut own, depth + 1),
                150 => thread::yield_now(),
                _ => {}
            }
        };
        let way = random.u8(..100);
        let submitted = match way {
            0..40 => self.pool.execute(task).map(|()| None),
            40 => self.pool.submit(task).map(|handle| handle.get().ok().and(None)),
            41..48 => self.pool.with_priority(random.u32(..3)).submit(task).map(Some),
            48..55 => self.pool.ordered_by(random.u8(..8)).submit(task).map(Some),
            _ => self.pool.submit(task).map(Some),
        };
        if let Ok(Some(handle)) = submitted {
            let cancelled = random.u8(..4) == 0 && handle.cancel();
            self.handles.lock().unwrap().push((number, handle, cancelled));
        }
        true
    }
}

fn random_settings(random: &mut Rng, policy: RejectionPolicy) -> Adjustment {
    let max = random.usize(1..7);
    (Adjustment::new().max_threads(max).core_threads(random.usize(..=max)).rejection(policy))
        .queue_capacity(random.choice([0, 3, 100, 1_000, 10_000, 10_000, 10_000, 10_000]).unwrap())
        .keep_alive(Duration::from_micros(random.choice([0, 50, 1_000_000]).unwrap()))
        .growth(random.choice([Growth::QueueFirst, Growth::ThreadsFirst]).unwrap())
}

/// Returns how many tasks completed, panicked, were rejected, were cancelled and were taken back.
fn run_round(seed: u64) -> [u64; 5] {
    let _watchdog = watchdog();
    let mut random = Rng::with_seed(seed);
    let policy = [Abort, Discard, DiscardOldest, CallerRuns, Block][seed as usize % 5];
    let (started, panicked, spawns) = (Counter::default(), Counter::default(), Counter::default());
    let (on_panic, fails_every) = (panicked.task(), random.choice([3, 20, usize::MAX]).unwrap());
    let spawner = move |builder: thread::Builder, body| match spawns.add() % fails_every {
        1 if fails_every < usize::MAX => Err(io::Error::other("chaos")),
        _ => builder.spawn(body),
    };
    let builder = ThreadPool::builder("soak")
        .before_task(started.task())
        .on_panic(move |_| on_panic())
        .spawner(spawner);
    let pool = builder.with(random_settings(&mut random, policy)).build().unwrap();
    let records = std::iter::repeat_with(Record::default).take(ROUND).collect();
    let round = Arc::new(Round {
        pool: pool.handle(),
        records,
        next: Counter::default(),
        handles: Mutex::default(),
    });

    let taken_back = thread::scope(|scope| {
        for mut random in [(); 3].map(|()| random.fork()) {
            let round = &round;
            scope.spawn(move || while round.launch(&mut random, 0) {});
        }
        for progress in (0..ROUND * 9 / 10).step_by(1_000) {
            until(|| round.next.get() > progress);
            pool.adjust(random_settings(&mut random, policy)).unwrap();
        }
        match random.u8(..3) {
            0 => return pool.shutdown_now().len() as u64,
            1 => pool.shutdown(),
            _ => {}
        }
        0
    });
    drop(pool);

    let mut cancelled = 0;
    for (number, handle, cancel_succeeded) in round.handles.lock().unwrap().drain(..) {
        assert!(handle.is_done(), "seed {seed}, task {number}");
        let outcome = handle.get();
        let ran = matches!(outcome, Ok(()) | Err(TaskError::Panicked(_)));
        assert!(
            round.records[number].runs.load(Relaxed) == u8::from(ran) && !(ran && cancel_succeeded),
            "seed {seed}, task {number}"
        );
        cancelled += u64::from(matches!(outcome, Err(TaskError::Cancelled)));
    }
    let mut runs = 0;
    for (number, record) in round.records.iter().enumerate() {
        assert!(
            record.drops.load(Relaxed) == 1 && record.runs.load(Relaxed) <= 1,
            "seed {seed}, task {number}"
        );
        runs += u64::from(record.runs.load(Relaxed));
    }
    let PoolStatus { state, task_count, completed_count, panicked_count, rejected_count, .. } =
        round.pool.status();
    assert_eq!((state, task_count), (PoolState::Terminated, completed_count), "seed {seed}");
    assert_eq!(
        (completed_count, panicked_count),
        (started.get() as u64, panicked.get() as u64),
        "seed {seed}"
    );
    assert_eq!(
        completed_count + rejected_count + cancelled + taken_back,
        ROUND as u64,
        "seed {seed}"
    );
    assert!(
        runs == completed_count || (policy == CallerRuns && runs > completed_count),
        "seed {seed}"
    );
    [completed_count, panicked_count, rejected_count, cancelled, taken_back]
}

/// `None` where there is no `/proc`.
fn threads() -> Option<usize> {
    Some(std::fs::read_dir("/proc/self/task").ok()?.count())
}

#[test]
fn each_task_has_one_outcome_and_nothing_is_left() {
    let setting = |name, default| std::env::var(name).map_or(default, |text| text.parse().unwrap());
    let (first, rounds) =
        (setting("SOAK_SEED", 0), setting("SOAK_TASKS", 1_000_000_u64).div_ceil(ROUND as u64));
    let (threads_before, grown) = (threads(), heap::heap_growth());
    let mut totals = [0; 5];
    for seed in first..first + rounds {
        totals.iter_mut().zip(run_round(seed)).for_each(|(total, count)| *total += count);
    }
    let _watchdog = watchdog();
    until(|| threads() <= threads_before.map(|count| count + 1));
    let [completed, panicked, rejected, cancelled, taken_back] = totals;
    println!(
        "{completed} completed ({panicked} panicked), {rejected} rejected, {cancelled} cancelled, {taken_back} taken back; heap grew by {} bytes",
        grown()
    );
    // Spare chunks and crossbeam's uncollected garbage are bounded, and stay.
    assert!(grown() < 1 << 20);
}
