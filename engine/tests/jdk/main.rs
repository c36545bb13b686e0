//! Drives a real `ThreadPoolExecutor` and this pool with the same seeded scripts, and compares their
//! state after each step. It allows for three differences, which `docs/java.md` lists: the answer
//! after a shutdown, `DiscardOldest` on a hand-off queue, and the order among several workers.

#[path = "../support/mod.rs"]
mod support;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Lines, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::mpsc::{Sender, channel};
use std::sync::{Arc, Mutex};
use std::thread;

use support::*;
use threadpool_engine::RejectionPolicy::{Abort, CallerRuns, Discard, DiscardOldest};
use threadpool_engine::*;

#[derive(Clone, Copy)]
enum Step {
    Sizes(usize, usize),
    Policy(RejectionPolicy),
    Submit,
    /// By its rank among the running tasks.
    Release(usize),
    Prestart,
    Shutdown,
    ShutdownNow,
}

struct Jdk(Child, Lines<BufReader<ChildStdout>>);

impl Jdk {
    fn send(&mut self, command: &str) -> String {
        self.0.stdin.as_mut().unwrap().write_all(format!("{command}\n").as_bytes()).unwrap();
        self.1.next().expect("the JVM has died").unwrap()
    }

    fn apply(&mut self, step: Step) -> String {
        self.send(&match step {
            Step::Sizes(core, max) => format!("sizes {core} {max}"),
            Step::Policy(policy) => format!("policy {policy:?}"),
            Step::Submit => "submit".into(),
            Step::Release(rank) => format!("release {rank}"),
            Step::Prestart => "prestart".into(),
            Step::Shutdown => "shutdown".into(),
            Step::ShutdownNow => "shutdown-now".into(),
        })
    }
}

struct Ours {
    /// Dropping a task's sender releases it.
    running: Arc<Mutex<BTreeMap<usize, Sender<()>>>>,
    pool: ThreadPool,
    ran_on_caller: Counter,
    submitted: usize,
    released: u64,
    taken_back: usize,
}

impl Ours {
    fn new(capacity: Option<usize>) -> Self {
        let pool = capacity
            .into_iter()
            .fold(ThreadPool::single("ours"), ThreadPoolBuilder::queue_capacity);
        let pool = pool.shutdown_timeout(MOMENT).build().unwrap();
        Self {
            running: Arc::default(),
            pool,
            ran_on_caller: Counter::default(),
            submitted: 0,
            released: 0,
            taken_back: 0,
        }
    }

    fn running(&self) -> Vec<usize> {
        self.running.lock().unwrap().keys().copied().collect()
    }

    fn gated(&mut self) -> impl FnOnce() + Send + use<> {
        let (number, running, on_caller) =
            (self.submitted, Arc::clone(&self.running), self.ran_on_caller.task());
        let driver = thread::current().id();
        self.submitted += 1;
        move || {
            if thread::current().id() == driver {
                return on_caller();
            }
            let (gate, released) = channel();
            running.lock().unwrap().insert(number, gate);
            released.recv().unwrap_err();
        }
    }

    fn apply(&mut self, step: Step) -> String {
        let mut answer = String::from("ok");
        match step {
            Step::Sizes(core, max) => {
                self.pool.adjust(Adjustment::new().core_threads(core).max_threads(max)).unwrap()
            }
            Step::Policy(policy) => self.pool.adjust(Adjustment::new().rejection(policy)).unwrap(),
            Step::Submit => {
                let task = self.gated();
                let is_silent_in_java = |reason| {
                    reason == RejectReason::ShutDown && self.pool.status().rejection != Abort
                };
                if self
                    .pool
                    .execute(task)
                    .is_err_and(|rejected| !is_silent_in_java(rejected.reason()))
                {
                    answer = "refused".into();
                }
            }
            Step::Release(rank) => {
                let number = self.running()[rank];
                self.running.lock().unwrap().remove(&number);
                self.released += 1;
            }
            Step::Prestart => answer = self.pool.prestart_core_threads().to_string(),
            Step::Shutdown => self.pool.shutdown(),
            Step::ShutdownNow => self.taken_back += self.pool.shutdown_now().len(),
        }
        until(|| self.is_settled());
        let status = self.pool.status();
        let sizes = [
            status.core_threads,
            status.max_threads,
            status.pool_size,
            status.largest_pool_size,
            status.active_count,
            status.queue_size,
        ];
        let totals = [status.task_count, status.completed_count, status.rejected_count]
            .map(|total| total as usize);
        let figures = [&sizes[..], &totals, &[self.ran_on_caller.get(), self.taken_back]].concat();
        format!("{answer} {:?} {figures:?} running {:?}", status.state, self.running())
    }

    fn is_settled(&self) -> bool {
        let (status, busy) = (self.pool.status(), self.running().len());
        status.completed_count == self.released
            && status.active_count == busy
            && (status.queue_size == 0 || busy == status.pool_size)
            && (status.state != PoolState::ShuttingDown || (busy == status.pool_size && busy > 0))
    }
}

fn run_script(seed: u64, jdk: &mut Jdk) {
    let _watchdog = watchdog();
    let mut random = fastrand::Rng::with_seed(seed);
    let capacity = random.choice([None, Some(0), Some(1), Some(2), Some(5)]).unwrap();
    let policies = if capacity == Some(0) {
        &[Abort, Discard, CallerRuns][..]
    } else {
        &[Abort, Discard, CallerRuns, DiscardOldest]
    };
    let (mut ours, mut order_is_exact, most_threads) =
        (Ours::new(capacity), true, random.usize(1..7));
    jdk.send(&format!("new {}", capacity.map_or(-1, |capacity| capacity as isize)));

    for index in 0.. {
        let (busy, status) = (ours.running().len(), ours.pool.status());
        let max = random.usize(1..=most_threads);
        let step = match (index, random.u8(..100)) {
            (0, _) | (2..40, 0..4) => Step::Policy(*random.choice(policies).unwrap()),
            (1, _) | (2..40, 4..14) => Step::Sizes(random.usize(..=max), max),
            (..40, 14..16) => Step::Prestart,
            (20..40, 16) => Step::ShutdownNow,
            (20..40, 17) | (40, _) => Step::Shutdown,
            (..40, 18..48) | (41.., _) if busy > 0 => Step::Release(random.usize(..busy)),
            (..40, _) => Step::Submit,
            _ => return assert_eq!(status.state, PoolState::Terminated),
        };
        let states = [jdk.apply(step), ours.apply(step)];
        let status = ours.pool.status();
        order_is_exact &= status.max_threads == 1 || status.rejection == DiscardOldest;
        let [theirs, ours] = states.each_ref().map(|state| {
            if order_is_exact { state } else { state.split(" running").next().unwrap() }
        });
        assert_eq!(ours, theirs, "seed {seed}, step {index}");
    }
}

#[test]
#[ignore = "needs a JDK"]
fn a_thousand_scripts_agree() {
    let mut java = Command::new("java");
    java.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/jdk/Reference.java"));
    let mut process = java.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let replies = BufReader::new(process.stdout.take().unwrap()).lines();
    let mut jdk = Jdk(process, replies);
    (0..1_000).for_each(|seed| run_script(seed, &mut jdk));
    assert!(jdk.0.wait().unwrap().success());
}
