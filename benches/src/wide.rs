//! Sizes and uses that nothing was tuned to. `java/Wide.java` has the twins.

use std::cell::RefCell;
use std::hint::black_box;
use std::sync::OnceLock;
use std::time::Duration;

use threadpool_utils::RejectionPolicy::{Abort, Block, CallerRuns, Discard, DiscardOldest};
use threadpool_utils::{Adjustment, PoolHandle, RejectionPolicy};

use crate::jvm::Jvm;
use crate::latch::Latch;
use crate::options::Options;
use crate::pools::{Global, Pool, leak, sized};
use crate::table::{Scalable, print_duel_head, row, timed};
use crate::workloads::{Workload, counted, counting, yielding};

/// Prints the table.
pub fn compare(options: &Options) {
    print_duel_head();
    let (ours, peer) =
        (leak::<PoolHandle>(options.threads), leak::<rusty_pool::ThreadPool>(options.threads));
    let against_peer = |label: &str, tasks, ours: Scalable, theirs: Scalable| {
        row(options, label, tasks, ours, options.peers.then_some(("rusty_pool", theirs)));
    };
    macro_rules! closures {
        ($pool:expr, $prefix:literal, $($bytes:literal),+) => {$(
            let label = format!("{}closures of {} bytes", $prefix, $bytes);
            against_peer(&label, 100_000, &|tasks| of_size::<$bytes>($pool, tasks), &|tasks| of_size::<$bytes>(peer, tasks));
        )+};
    }
    let global = leak::<Global>(options.threads);
    closures!(ours, "", 0, 40, 48, 512, 4096);
    closures!(global, "static functions: ", 0, 4096);

    let jvm = |threads| {
        options.peers.then(|| Jvm::start("ThreadPoolExecutor", threads).map(RefCell::new)).flatten()
    };
    let against_jdk =
        |label: &str, tasks, ours: Scalable, jvm: &Option<RefCell<Jvm>>, (command, size)| {
            let theirs =
                jvm.as_ref().map(|jvm| move |tasks| jvm.borrow_mut().run(command, tasks, size));
            row(
                options,
                label,
                tasks,
                ours,
                theirs.as_ref().map(|theirs| ("ThreadPoolExecutor", theirs as Scalable)),
            );
        };
    let usual = jvm(options.threads);
    let plain = |label: &str, tasks, workload: Workload, pool: &'static PoolHandle, jvm| {
        against_jdk(label, tasks, &|tasks| workload.run(pool, tasks), jvm, workload.jvm_command());
    };
    for count in [2, 16, 64] {
        plain(&format!("{count} producers"), 500_000, Workload::Producers(count), ours, &usual);
    }
    let crowd = Workload::Producers(64);
    let label = "static functions: 64 producers";
    against_jdk(label, 500_000, &|tasks| crowd.run(global, tasks), &usual, crowd.jvm_command());
    for (workload, label, tasks) in
        Workload::ALL.into_iter().filter(|(workload, ..)| !matches!(workload, Workload::RoundTrip))
    {
        plain(&format!("ten times the size: {label}"), tasks * 10, workload, ours, &usual);
    }
    for (index, policy) in
        [Abort, Discard, DiscardOldest, CallerRuns, Block].into_iter().enumerate()
    {
        against_jdk(
            &format!("a full queue, {policy:?}"),
            50_000,
            &|tasks| always_full(options.threads, policy, tasks),
            &usual,
            ("full", index),
        );
    }
    against_jdk(
        "submit and cancel",
        200_000,
        &|tasks| cancelling(ours, tasks),
        &usual,
        ("cancel", 0),
    );
    against_jdk(
        "adjusted every 1,000 tasks",
        500_000,
        &|tasks| adjusted(ours, options.threads, tasks),
        &usual,
        ("adjusted", 0),
    );
    for threads in [1, 16, 256] {
        let (pool, jvm) = (leak::<PoolHandle>(threads), jvm(threads));
        for (workload, label, tasks) in [Workload::ALL[0], Workload::ALL[3], Workload::ALL[4]] {
            against_jdk(
                &format!("{threads} threads: {label}"),
                tasks / 2,
                &|tasks| workload.run(pool, tasks),
                &jvm,
                workload.jvm_command(),
            );
        }
    }
}

/// The latch is reached through a static, so that a closure can be empty.
fn of_size<const BYTES: usize>(pool: &impl Pool, tasks: usize) -> Duration {
    static COUNTS: OnceLock<(&Latch, std::sync::Mutex<std::sync::mpsc::Receiver<()>>)> =
        OnceLock::new();
    let (latch, finished) = COUNTS.get_or_init(|| {
        Some(Latch::new(0)).map(|(latch, finished)| (latch, finished.into())).unwrap()
    });
    latch.reset(tasks);
    timed(|| {
        for index in 0..tasks {
            let payload = [index as u8; BYTES];
            pool.execute(move || (black_box(&payload), COUNTS.get().unwrap().0.count_down()).1);
        }
        finished.lock().unwrap().recv().unwrap();
    })
}

/// The time for each submit, with a queue of 16 and tasks that are slower than their submitter.
fn always_full(threads: usize, policy: RejectionPolicy, tasks: usize) -> Duration {
    let pool = sized(threads).queue_capacity(16).rejection(policy).build().unwrap();
    pool.prestart_core_threads();
    let busy = || {
        let began = std::time::Instant::now();
        while began.elapsed() < Duration::from_micros(2) {}
    };
    timed(|| (0..tasks).for_each(|_| drop(PoolHandle::execute(&pool, busy))))
}

fn cancelling(pool: &PoolHandle, tasks: usize) -> Duration {
    timed(|| (0..tasks).for_each(|index| _ = pool.submit(yielding(index)).unwrap().cancel()))
}

fn adjusted(pool: &PoolHandle, threads: usize, tasks: usize) -> Duration {
    let took = counted(tasks, |latch| {
        for index in 0..tasks {
            if index % 1_000 == 0 {
                pool.adjust(Adjustment::new().max_threads(threads + index / 1_000 % 2)).unwrap();
            }
            Pool::execute(pool, counting(latch, index));
        }
    });
    pool.adjust(Adjustment::new().max_threads(threads)).unwrap();
    took
}
