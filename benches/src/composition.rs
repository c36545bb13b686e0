//! Each way of composing work beside its usual rival. `java/Composition.java` has the twins.
//!
//! A workload does its tasks in groups of a given size, one group after another.

use std::cell::RefCell;
use std::hint::black_box;
use std::iter::Zip;
use std::ops::Range;
use std::slice::IterMut;
use std::time::Duration;

use threadpool_utils::{PoolHandle, TaskHandle, all_of, any_of, as_completed};
use tokio::runtime::Runtime;

use crate::jvm::Jvm;
use crate::options::Options;
use crate::pools::leak;
use crate::table::{Run, duel, print_duel_head, timed};
use crate::workloads::{counted, counting, summed, yielding};

const HOUR: Duration = Duration::from_secs(3_600);

/// Takes the pool, the number of tasks and the size of a group.
pub type Workload<P> = fn(&'static P, usize, usize) -> Duration;

/// Who else can do a workload.
pub enum Rival {
    /// The JDK's pool, what the table calls it, and the command for the twin.
    Jdk(&'static str, &'static str, &'static str),
    /// Rayon's pool.
    Rayon(Workload<rayon::ThreadPool>),
    /// Tokio's blocking pool.
    Tokio(Workload<Runtime>),
}

const fn completable(command: &'static str) -> Rival {
    Rival::Jdk("ThreadPoolExecutor", "CompletableFuture", command)
}

const fn scheduler(command: &'static str) -> Rival {
    Rival::Jdk("Scheduled", "ScheduledThreadPoolExecutor", command)
}

/// A label with `#` for the size, the small and the large size, the number of tasks, and who runs.
pub type Row = (&'static str, [usize; 2], usize, Workload<PoolHandle>, Rival);

/// Every workload.
pub const ROWS: [Row; 13] = [
    ("chains of # stages", [4, 100_000], 200_000, chains, completable("chains")),
    ("chains of # stages, awaited", [4, 100_000], 200_000, awaited_chains, completable("chains")),
    ("all_of #", [10, 100_000], 100_000, all, completable("all-of")),
    ("all_of #, awaited", [10, 100_000], 100_000, awaited_all, completable("all-of")),
    ("any_of #", [10, 10_000], 100_000, any, completable("any-of")),
    (
        "as_completed #",
        [10, 100_000],
        100_000,
        completed,
        Rival::Jdk("ThreadPoolExecutor", "ExecutorCompletionService", "completed"),
    ),
    (
        "map_bounded, window #",
        [16, 1_024],
        100_000,
        map,
        Rival::Jdk("ThreadPoolExecutor", "a window of futures", "map"),
    ),
    ("scope of #", [10, 100_000], 100_000, scope, Rival::Rayon(rayon_scope)),
    (
        "priorities, # levels",
        [2, 1_000],
        200_000,
        priorities,
        Rival::Jdk("Priority", "PriorityBlockingQueue", "priorities"),
    ),
    ("ordered lanes, # keys", [4, 10_000], 100_000, lanes, completable("lanes")),
    (
        "schedule and cancel, # pending",
        [100, 1_000_000],
        1_000_000,
        cancelled_timers,
        scheduler("cancelled-timers"),
    ),
    ("timers that fire, # at once", [100, 100_000], 100_000, due_timers, scheduler("due-timers")),
    (
        "submit_async and await, # at once",
        [1, 100_000],
        100_000,
        awaited,
        Rival::Tokio(tokio_awaited),
    ),
];

/// Prints the table.
pub fn compare(options: &Options) {
    let Options { threads, peers, .. } = *options;
    let (ours, rayon, tokio) = (leak(threads), leak(threads), leak(threads));
    print_duel_head();
    for (label, sizes, tasks, workload, rival) in
        ROWS.into_iter().filter(|row| options.wants(row.0))
    {
        let tasks = options.scaled(tasks);
        let jvm = match rival {
            Rival::Jdk(pool, ..) if peers => Jvm::start(pool, threads).map(RefCell::new),
            _ => None,
        };
        for size in sizes.map(|size| size.min(tasks)) {
            let rival: Option<(&str, Run)> = match (&rival, &jvm) {
                (Rival::Jdk(_, name, command), Some(jvm)) => {
                    Some((name, Box::new(move || jvm.borrow_mut().run(command, tasks, size))))
                }
                (Rival::Rayon(run), _) if peers => {
                    Some(("rayon", Box::new(move || run(rayon, tasks, size))))
                }
                (Rival::Tokio(run), _) if peers => {
                    Some(("tokio", Box::new(move || run(tokio, tasks, size))))
                }
                _ => None,
            };
            duel(
                options,
                &label.replace('#', &size.to_string()),
                tasks,
                Box::new(|| workload(ours, tasks, size)),
                rival,
            );
        }
    }
}

fn groups(tasks: usize, size: usize) -> impl Iterator<Item = Range<usize>> {
    (0..tasks).step_by(size).map(move |first| first..tasks.min(first + size))
}

fn chain(pool: &PoolHandle, mut stages: Range<usize>) -> TaskHandle<u64> {
    let first = pool.submit(yielding(stages.next().unwrap())).unwrap();
    stages.fold(first, |chain, index| chain.then_apply(move |sum| sum + index as u64))
}

/// Builds all the chains, and then gets them all.
fn chains(pool: &PoolHandle, tasks: usize, size: usize) -> Duration {
    summed(tasks, || {
        let chains: Vec<_> = groups(tasks, size).map(|stages| chain(pool, stages)).collect();
        chains.into_iter().map(|chain| chain.get().unwrap()).sum()
    })
}

/// Times `sum` on an async runtime.
fn summed_async(tasks: usize, sum: impl Future<Output = u64>) -> Duration {
    let runtime = tokio::runtime::Builder::new_current_thread().build().unwrap();
    summed(tasks, || runtime.block_on(sum))
}

fn awaited_chains(pool: &PoolHandle, tasks: usize, size: usize) -> Duration {
    summed_async(tasks, async {
        let chains: Vec<_> = groups(tasks, size).map(|stages| chain(pool, stages)).collect();
        let mut sum = 0;
        for chain in chains {
            sum += chain.await.unwrap();
        }
        sum
    })
}

fn awaited_all(pool: &PoolHandle, tasks: usize, size: usize) -> Duration {
    summed_async(tasks, async {
        let mut sum = 0;
        for group in groups(tasks, size) {
            sum += all_of(submitted(pool, group)).await.unwrap().iter().sum::<u64>();
        }
        sum
    })
}

fn submitted(pool: &PoolHandle, group: Range<usize>) -> impl Iterator<Item = TaskHandle<u64>> {
    group.map(|index| pool.submit(yielding(index)).unwrap())
}

fn all(pool: &PoolHandle, tasks: usize, size: usize) -> Duration {
    summed(tasks, || {
        groups(tasks, size).flat_map(|group| all_of(submitted(pool, group)).get().unwrap()).sum()
    })
}

fn any(pool: &PoolHandle, tasks: usize, size: usize) -> Duration {
    counted(tasks, |latch| {
        for group in groups(tasks, size) {
            any_of(group.map(|index| pool.submit(counting(latch, index)).unwrap())).get().unwrap();
        }
    })
}

fn completed(pool: &PoolHandle, tasks: usize, size: usize) -> Duration {
    summed(tasks, || {
        groups(tasks, size)
            .flat_map(|group| as_completed(submitted(pool, group)))
            .map(|(_, value)| value.unwrap())
            .sum()
    })
}

fn map(pool: &PoolHandle, tasks: usize, size: usize) -> Duration {
    summed(tasks, || {
        pool.map_bounded(0..tasks, size, |index| yielding(index)()).map(Result::unwrap).sum()
    })
}

/// Has `fill` write each number's index to it, a group at a time.
fn filled(
    tasks: usize,
    size: usize,
    fill: impl Fn(Zip<Range<usize>, IterMut<'_, u64>>),
) -> Duration {
    let mut numbers = vec![1; tasks];
    summed(tasks, || {
        groups(tasks, size)
            .zip(numbers.chunks_mut(size))
            .for_each(|(group, numbers)| fill(group.zip(numbers)));
        numbers.iter().sum()
    })
}

fn scope(pool: &PoolHandle, tasks: usize, size: usize) -> Duration {
    filled(tasks, size, |group| {
        pool.scope(|scope| {
            group.for_each(|(index, number)| scope.execute(move || *number = index as u64))
        })
    })
}

fn rayon_scope(pool: &rayon::ThreadPool, tasks: usize, size: usize) -> Duration {
    filled(tasks, size, |group| {
        pool.scope(|scope| {
            group.for_each(|(index, number)| scope.spawn(move |_| *number = index as u64))
        })
    })
}

/// A number below `limit` that looks random.
fn scatter(index: usize, limit: usize) -> usize {
    (index * 7_919) % limit
}

fn priorities(pool: &PoolHandle, tasks: usize, levels: usize) -> Duration {
    counted(tasks, |latch| {
        for index in 0..tasks {
            pool.with_priority(1 + scatter(index, levels) as u32)
                .execute(counting(latch, index))
                .unwrap();
        }
    })
}

fn lanes(pool: &PoolHandle, tasks: usize, keys: usize) -> Duration {
    counted(tasks, |latch| {
        (0..tasks).for_each(|index| {
            pool.ordered_by(scatter(index, keys)).execute(counting(latch, index)).unwrap()
        })
    })
}

fn cancelled_timers(pool: &PoolHandle, tasks: usize, size: usize) -> Duration {
    timed(|| {
        for group in groups(tasks, size) {
            let delay = |index| HOUR + Duration::from_millis(scatter(index, 1_000_000) as u64);
            let timers: Vec<_> =
                group.map(|index| pool.schedule(delay(index), yielding(index)).unwrap()).collect();
            assert!(black_box(timers).into_iter().all(|timer| timer.cancel()));
        }
    })
}

fn due_timers(pool: &PoolHandle, tasks: usize, size: usize) -> Duration {
    summed(tasks, || {
        let group = |group: Range<usize>| {
            let timers: Vec<_> = group
                .map(|index| pool.schedule(Duration::from_micros(1), yielding(index)).unwrap())
                .collect();
            timers.into_iter().map(|timer| timer.get().unwrap())
        };
        groups(tasks, size).flat_map(group).sum()
    })
}

/// Starts each group from async code, and then awaits it.
fn in_async_code<H: Future<Output = Result<u64, impl std::fmt::Debug>>>(
    tasks: usize,
    size: usize,
    start: impl AsyncFn(usize) -> H,
) -> Duration {
    summed_async(tasks, async {
        let (mut sum, mut handles) = (0, Vec::new());
        for group in groups(tasks, size) {
            for index in group {
                handles.push(start(index).await);
            }
            for handle in handles.drain(..) {
                sum += handle.await.unwrap();
            }
        }
        sum
    })
}

fn awaited(pool: &PoolHandle, tasks: usize, size: usize) -> Duration {
    in_async_code(tasks, size, async |index| pool.submit_async(yielding(index)).await.unwrap())
}

#[allow(clippy::async_yields_async)]
fn tokio_awaited(pool: &Runtime, tasks: usize, size: usize) -> Duration {
    in_async_code(tasks, size, async |index| pool.spawn_blocking(yielding(index)))
}
