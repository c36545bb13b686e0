//! Seeded chaos on the real deques, counting each task's runs and drops.

use crate::prelude::*;

use std::sync::atomic::AtomicU8;
use std::sync::atomic::Ordering::Relaxed;

const TASKS: usize = 20_000;

#[derive(Default)]
struct Record {
    made: AtomicU8,
    runs: AtomicU8,
    drops: AtomicU8,
}

struct Trial {
    pool: PoolHandle,
    records: Vec<Record>,
    next: Counter,
    /// Each handle with its task's number, and whether `cancel` returned true.
    handles: Mutex<Vec<(usize, TaskHandle<()>, bool)>>,
}

struct Probe(Arc<Trial>, usize);

impl Drop for Probe {
    fn drop(&mut self) {
        self.0.records[self.1].drops.fetch_add(1, Relaxed);
    }
}

impl Trial {
    /// Starts one task in some way. False once there are enough.
    fn launch(self: &Arc<Self>, random: &mut fastrand::Rng, depth: u8) -> bool {
        let number = self.next.add();
        let Some(record) = self.records.get(number) else { return false };
        record.made.store(1, Relaxed);
        let (probe, mut own) = (Probe(Arc::clone(self), number), random.fork());
        let task = move || {
            let Probe(trial, number) = &probe;
            trial.records[*number].runs.fetch_add(1, Relaxed);
            match own.u8(..100) {
                0 => explode("chaos"),
                1 if depth < 3 => (0..100).for_each(|_| _ = trial.launch(&mut own, depth + 1)),
                2..20 if depth < 3 => _ = trial.launch(&mut own, depth + 1),
                20 => thread::yield_now(),
                _ => {}
            }
        };
        match random.u8(..10) {
            0..4 => drop(self.pool.execute(task)),
            4 => drop(self.pool.submit(task).map(TaskHandle::get)),
            way => {
                if let Ok(handle) = self.pool.submit(task) {
                    let cancelled = way > 7 && handle.cancel();
                    self.handles.lock().unwrap().push((number, handle, cancelled));
                }
            }
        }
        true
    }
}

fn random_settings(random: &mut fastrand::Rng, policy: RejectionPolicy) -> Adjustment {
    let max = random.usize(1..7);
    (Adjustment::new().max_threads(max).core_threads(random.usize(..=max)).rejection(policy))
        .queue_capacity(random.choice([0, 3, 100, 10_000]).unwrap())
        .keep_alive(Duration::from_micros(random.choice([0, 50, 1_000_000]).unwrap()))
        .growth(random.choice([Growth::QueueFirst, Growth::ThreadsFirst]).unwrap())
}

fn run_trial(seed: u64) {
    let mut random = fastrand::Rng::with_seed(seed);
    let policy = POLICIES[seed as usize % POLICIES.len()];
    let on_pool = Counter::default();
    let pool = ThreadPool::builder("stress").before_task(on_pool.task()).build().unwrap();
    pool.adjust(random_settings(&mut random, policy)).unwrap();
    let records = std::iter::repeat_with(Record::default).take(TASKS).collect();
    let trial = Arc::new(Trial {
        pool: pool.handle(),
        records,
        next: Counter::default(),
        handles: Mutex::default(),
    });

    let shuts_down = random.bool();
    thread::scope(|scope| {
        for mut random in [(); 3].map(|()| random.fork()) {
            let trial = &trial;
            scope.spawn(move || while trial.launch(&mut random, 0) {});
        }
        for progress in (0..TASKS * 9 / 10).step_by(500) {
            until(|| trial.next.get() > progress);
            pool.adjust(random_settings(&mut random, policy)).unwrap();
        }
        if shuts_down {
            drop(pool.shutdown_now());
        }
    });
    assert!(pool.wait_idle(FOREVER));
    drop(pool);

    let status = trial.pool.status();
    assert_eq!(
        (status.state, status.task_count),
        (PoolState::Terminated, on_pool.get() as u64),
        "seed {seed}"
    );
    let lossless =
        !shuts_down && matches!(policy, RejectionPolicy::Block | RejectionPolicy::CallerRuns);
    let mut cancels = 0;
    for (number, handle, cancelled) in trial.handles.lock().unwrap().drain(..) {
        assert!(handle.is_done(), "seed {seed}, task {number}");
        let ran = matches!(handle.get(), Ok(()) | Err(TaskError::Panicked(_)));
        assert_eq!(
            trial.records[number].runs.load(Relaxed),
            u8::from(ran),
            "seed {seed}, task {number}"
        );
        assert!(!(ran && cancelled), "seed {seed}, task {number}");
        cancels += usize::from(cancelled);
    }
    let mut runs = 0;
    for record in &trial.records {
        assert_eq!((record.made.load(Relaxed), record.drops.load(Relaxed)), (1, 1), "seed {seed}");
        assert!(record.runs.load(Relaxed) <= 1, "seed {seed}");
        runs += usize::from(record.runs.load(Relaxed));
    }
    assert!(!lossless || runs + cancels == TASKS, "seed {seed}");
}

#[test]
fn each_task_has_one_outcome() {
    let _watchdog = watchdog();
    (0..40).for_each(run_trial);
}
