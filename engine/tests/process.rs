//! Exit, fork, CPU time and memory: each test has a process to itself.

#![cfg(target_os = "linux")]
// The C library's hooks cannot be had without it.
#![allow(unsafe_code)]

#[path = "support/heap.rs"]
mod heap;
mod support;

use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use heap::heap_growth;
use support::*;
use threadpool_engine::*;

fn immortal(builder: ThreadPoolBuilder) -> &'static ThreadPool {
    static POOLS: [OnceLock<ThreadPool>; 3] = [const { OnceLock::new() }; 3];
    POOLS.iter().find(|slot| slot.get().is_none()).unwrap().get_or_init(|| builder.build().unwrap())
}

/// A task that holds its worker until the process has begun to exit.
fn until_exit(pool: &PoolHandle) -> impl FnOnce() + Send + use<> {
    let pool = pool.clone();
    move || until(|| pool.status().state != PoolState::Running)
}

fn a_hundred_tasks_behind_the_exit() -> &'static ThreadPool {
    let pool = immortal(ThreadPool::single("static").on_thread_stop(|| println!("<stopped>")));
    pool.execute(until_exit(pool)).unwrap();
    (0..100).for_each(|_| pool.execute(|| println!("<ran>")).unwrap());
    pool
}

fn assert_all_ran(ended: &Ended) {
    assert_eq!((ended.stdout.matches("<ran>").count(), ended.stderr.as_str()), (100, ""));
}

#[test]
fn a_static_pool_finishes_when_main_returns() {
    let Some(ended) = in_own_process(|| _ = a_hundred_tasks_behind_the_exit()) else { return };
    assert_all_ran(&ended);
    assert!(ended.stdout.ends_with("<stopped>\n"));
}

#[test]
fn a_pool_finishes_when_exit_is_called() {
    let scenario = || {
        a_hundred_tasks_behind_the_exit();
        std::process::exit(3);
    };
    let Some(ended) = observe_process(scenario) else { return };
    assert_all_ran(&ended);
    assert_eq!(ended.code, Some(3));
}

#[test]
fn a_worker_that_calls_exit_is_replaced() {
    let scenario = || {
        let pool = immortal(ThreadPool::fixed("static", 1).max_threads(2));
        let exit = move || {
            (0..100).for_each(|_| pool.execute(|| println!("<ran>")).unwrap());
            std::process::exit(4);
        };
        pool.submit(exit).unwrap().get().unwrap();
    };
    let Some(ended) = observe_process(scenario) else { return };
    assert_all_ran(&ended);
    assert_eq!(ended.code, Some(4));
}

#[test]
fn pools_drain_together_and_accept_only_from_workers() {
    fn rally(from: &'static ThreadPool, to: &'static ThreadPool, left: usize) {
        println!("<ran>");
        if left > 1 {
            to.execute(move || rally(to, from, left - 1)).unwrap();
        } else {
            let outsider = thread::spawn(|| to.execute(|| ()).unwrap_err().reason());
            println!("<outsider: {:?}>", outsider.join().unwrap());
            let late = immortal(ThreadPool::single("late"));
            late.execute(|| println!("<late>")).unwrap();
        }
    }
    let scenario = || {
        let (cold, busy) =
            (immortal(ThreadPool::single("cold")), immortal(ThreadPool::single("busy")));
        busy.execute(until_exit(busy)).unwrap();
        busy.execute(|| rally(busy, cold, 100)).unwrap();
    };
    let Some(ended) = in_own_process(scenario) else { return };
    assert_all_ran(&ended);
    assert!(ended.stdout.ends_with("<outsider: ShutDown>\n<late>\n"), "{}", ended.stdout);
}

fn stuck(pool: &PoolHandle) {
    pool.execute(|| thread::sleep(FOREVER)).unwrap();
    pool.execute(|| println!("<ran>")).unwrap();
}

const ABANDONED: &str =
    "thread pool \"stuck\": abandoning 2 tasks: the backlog has not shrunk for 100ms\n";

#[test]
fn a_stuck_pool_that_was_dropped_is_not_waited_for_again() {
    let scenario = || {
        let pool = ThreadPool::single("stuck")
            .shutdown_timeout(Duration::from_millis(100))
            .build()
            .unwrap();
        stuck(&pool);
        let began = Instant::now();
        drop(pool);
        assert!(began.elapsed() >= Duration::from_millis(100));
    };
    in_own_process(scenario).inspect(|ended| assert_eq!(ended.stderr, ABANDONED));
}

#[test]
fn the_exit_gives_up_on_a_stuck_pool_by_that_pools_timeout() {
    let scenario = || {
        immortal(ThreadPool::single("idle").shutdown_timeout(FOREVER)).prestart_core_threads();
        stuck(immortal(ThreadPool::single("stuck").shutdown_timeout(Duration::from_millis(100))));
    };
    in_own_process(scenario).inspect(|ended| assert_eq!(ended.stderr, ABANDONED));
}

#[test]
fn the_exit_gives_up_although_stderr_is_locked() {
    let scenario = || {
        stuck(immortal(ThreadPool::single("stuck").shutdown_timeout(Duration::from_millis(100))));
        let _locked = std::io::stderr().lock();
        std::process::exit(0);
    };
    in_own_process(scenario).inspect(|ended| assert_eq!(ended.stderr, ABANDONED));
}

#[test]
fn the_wait_outlasts_the_timeout_while_the_backlog_shrinks() {
    let scenario = || {
        let pool = immortal(ThreadPool::single("slow").shutdown_timeout(Duration::from_secs(1)));
        let slow = || {
            thread::sleep(Duration::from_millis(25));
            println!("<ran>");
        };
        (0..100).for_each(|_| pool.execute(slow).unwrap());
    };
    in_own_process(scenario).inspect(assert_all_ran);
}

/// Forks. The child calls `in_child`, and gets `None`; the parent gets the child's wait status.
fn fork(in_child: impl FnOnce()) -> Option<i32> {
    // SAFETY: the children here only exit, or return to code that is meant for a forked child.
    let child = unsafe { libc::fork() };
    if child == 0 {
        in_child();
        return None;
    }
    let mut status = -1;
    // SAFETY: the pointer is to a live integer.
    unsafe { libc::waitpid(child, &mut status, 0) };
    Some(status)
}

#[test]
fn a_forked_child_runs_none_of_its_parents_tasks() {
    /// Runs after the pools' hook. A leak checker's would take the other threads' data for leaks.
    extern "C" fn skip_earlier_hooks() {
        // SAFETY: it ends the process.
        unsafe { libc::_exit(0) }
    }
    let scenario = || {
        // SAFETY: the hook is a plain function.
        unsafe { libc::atexit(skip_earlier_hooks) };
        let mut dropped =
            Some(ThreadPool::single("dropped").shutdown_timeout(FOREVER).build().unwrap());
        let (gate, pool) =
            (Gate::default(), immortal(ThreadPool::single("static").shutdown_timeout(FOREVER)));
        dropped.as_ref().unwrap().execute(gate.task()).unwrap();
        let wait = gate.task();
        let forks_and_returns = move || {
            wait();
            fork(|| ())
        };
        let worker = pool.submit(forks_and_returns).unwrap();
        (0..100).for_each(|_| pool.execute(|| println!("<ran>")).unwrap());
        gate.await_arrivals(2);
        let exits = || {
            if pool.execute(|| ()).is_ok() {
                std::process::abort();
            }
            dropped = None;
            std::process::exit(0);
        };
        assert_eq!(fork(exits), Some(0));
        gate.open();
        assert_eq!(worker.get().unwrap(), Some(0));
        println!("<checked>");
    };
    let Some(ended) = in_own_process(scenario) else { return };
    assert_all_ran(&ended);
    assert!(ended.stdout.contains("<checked>"));
}

/// How often this process's threads have gone to sleep, and the CPU time that they have used.
fn usage() -> (i64, Duration) {
    // SAFETY: all zeros are a valid `rusage`, and the pointer is to a live one.
    let usage = unsafe {
        let mut usage = std::mem::zeroed();
        libc::getrusage(libc::RUSAGE_SELF, &mut usage);
        usage
    };
    let time = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1_000);
    (usage.ru_nvcsw, time(usage.ru_utime) + time(usage.ru_stime))
}

#[test]
fn idle_workers_and_a_blocked_submitter_use_no_cpu() {
    in_own_process(|| {
        let idle = ThreadPool::fixed("idle", 16).build().unwrap();
        idle.prestart_core_threads();
        let full = ThreadPool::single("full")
            .queue_capacity(0)
            .rejection(RejectionPolicy::Block)
            .build()
            .unwrap();
        let (gate, blocked) = (Gate::default(), full.handle());
        full.execute(gate.task()).unwrap();
        let submitter = thread::spawn(move || blocked.execute(|| ()));
        assert!(idle.wait_idle(FOREVER));

        let before = usage();
        thread::sleep(Duration::from_secs(1));
        let after = usage();
        // Each thread may still have been on its way to sleep. Polling or spinning would be far more.
        assert!(
            after.0 - before.0 < 60 && after.1 - before.1 < Duration::from_millis(50),
            "{before:?} {after:?}"
        );
        gate.open();
        submitter.join().unwrap().unwrap();
    });
}

#[test]
fn a_trickle_wakes_one_worker_however_many_there_are() {
    in_own_process(|| {
        for workers in [2, 32] {
            let pool = ThreadPool::fixed("trickle", workers).build().unwrap();
            pool.prestart_core_threads();
            assert!(pool.wait_idle(FOREVER));
            let before = usage().0;
            for _ in 0..100 {
                pool.execute(|| ()).unwrap();
                thread::sleep(Duration::from_millis(10));
            }
            // This thread and one worker sleep once for each task.
            let sleeps = usage().0 - before;
            assert!(sleeps < 300, "{sleeps} sleeps with {workers} workers");
        }
    });
}

const SMALL_CHANGE: usize = 200 << 10;

#[test]
fn memory_follows_the_tasks_that_wait() {
    in_own_process(|| {
        const TASKS: usize = 500_000;
        let grown = heap_growth();
        let pool = ThreadPool::fixed("burst", 2).queue_capacity(1 << 40).build().unwrap();
        let fill = |pool: &PoolHandle| {
            (0..TASKS)
                .map(|index| [index; 5])
                .for_each(|words| pool.execute(move || assert!(words[4] < TASKS)).unwrap())
        };
        for from_a_worker in [false, true] {
            let (gate, (filled, is_filled)) = (Gate::default(), mpsc::channel());
            let (inner, wait) = (pool.handle(), gate.task());
            pool.execute(gate.task()).unwrap();
            gate.await_arrivals(1);
            let second = move || {
                filled.send(from_a_worker.then(|| fill(&inner))).unwrap();
                wait();
            };
            pool.execute(second).unwrap();
            is_filled.recv().unwrap().unwrap_or_else(|| fill(&pool));
            assert!((40 * TASKS..=64 * TASKS).contains(&grown()), "{}", grown());
            gate.open();
            assert!(pool.wait_idle(FOREVER));
            assert!(grown() < SMALL_CHANGE, "{}", grown());
        }
    });
}

#[test]
fn tasks_that_leave_the_queue_early_do_not_pile_up() {
    in_own_process(|| {
        let grown = heap_growth();
        let pool = ThreadPool::single("dead").queue_capacity(10).build().unwrap();
        let inner = pool.handle();
        let churn = move || {
            inner.execute(|| ()).unwrap();
            for _ in 0..200_000 {
                assert!(inner.submit(|| ()).unwrap().cancel());
                inner.submit(|| ()).unwrap().get().unwrap();
            }
            grown()
        };
        let growth = pool.submit(churn).unwrap().get().unwrap();
        assert!(growth < SMALL_CHANGE, "{growth}");
    });
}

#[test]
fn threads_pools_and_waits_that_have_ended_leave_nothing() {
    in_own_process(|| {
        let grown = heap_growth();
        let pool = ThreadPool::cached("churn").keep_alive(Duration::ZERO).build().unwrap();
        let gate = Gate::default();
        let pending = pool.submit(gate.task()).unwrap();
        for _ in 0..3_000 {
            pool.submit(|| ()).unwrap().get().unwrap();
            until(|| pool.status().pool_size == 1);
            assert!(!pending.wait_timeout(Duration::from_micros(1)));
            thread::spawn(|| drop(ThreadPool::single("brief").build().unwrap().submit(|| ())))
                .join()
                .unwrap();
        }
        assert!(grown() < SMALL_CHANGE, "{}", grown());
    });
}

const HOUR: Duration = Duration::from_secs(3_600);

#[test]
fn timeouts_timers_maps_scopes_and_lanes_that_have_ended_leave_nothing() {
    in_own_process(|| {
        let pool = ThreadPool::fixed("compose", 2).build().unwrap();
        let _one_stays = pool.schedule(HOUR, || ()).unwrap();
        let grown = heap_growth();
        let check = |what| assert!(grown() < 2 * SMALL_CHANGE, "{what}: {}", grown());

        for _ in 0..1_000 {
            let gate = Gate::default();
            let limited = |_| pool.submit(gate.task()).unwrap().or_timeout(HOUR);
            let tasks = all_of((0..1_000).map(limited));
            gate.open();
            tasks.get().unwrap();
        }
        check("timeouts");

        let timers: Vec<_> = (0..200_000).map(|_| pool.schedule(HOUR, || ()).unwrap()).collect();
        assert!(timers.into_iter().all(|timer| timer.cancel()));
        check("timers");

        pool.map_bounded(0..200_000, 16, |item| [item; 8])
            .step_by(1_000)
            .for_each(|_| check("map"));

        (0..100_000).for_each(|key| pool.ordered_by(key / 2).execute(|| ()).unwrap());
        assert!(pool.wait_idle(FOREVER));
        check("lanes");

        pool.adjust(Adjustment::new().queue_capacity(100)).unwrap();
        pool.scope(|scope| {
            (0..200_000).for_each(|_| scope.execute(|| ()));
            check("scope");
        });
    });
}

#[test]
fn a_promise_that_lost_a_race_keeps_nothing_of_it() {
    in_own_process(|| {
        let pool = ThreadPool::single("race").build().unwrap();
        let (_kept, never) = promise();
        let grown = heap_growth();
        // Both the closure, which stays in its cell, and the value are large.
        let ballast = [1_u8; 64 << 10];
        let race = any_of([never, pool.submit(move || vec![ballast[7]; 8 << 20]).unwrap()]);
        assert!(race.wait_timeout(FOREVER) && pool.wait_idle(FOREVER) && grown() > 8 << 20);
        drop(race);
        assert!(grown() < 64 << 10, "{}", grown());
    });
}

#[test]
fn the_timer_thread_starts_on_first_use_and_there_is_one() {
    in_own_process(|| {
        let timer_threads = || {
            let name = |task: std::fs::DirEntry| std::fs::read_to_string(task.path().join("comm"));
            let tasks = std::fs::read_dir("/proc/self/task").unwrap().flatten();
            tasks.flat_map(name).filter(|name| name == "pool-timer\n").count()
        };
        let pools = [(); 2].map(|()| ThreadPool::single("timed").build().unwrap());
        pools[0].submit(|| ()).unwrap().then_apply(|()| ()).get().unwrap();
        assert_eq!(timer_threads(), 0);
        pools.iter().for_each(|pool| pool.schedule(MOMENT, || ()).unwrap().get().unwrap());
        assert_eq!(timer_threads(), 1);
    });
}

#[test]
fn the_exit_drops_timers_and_finishes_chains() {
    let scenario = || {
        let pool = immortal(ThreadPool::single("static"));
        drop(
            pool.schedule(HOUR, || println!("<too early>"))
                .unwrap()
                .recover(|error| println!("<{error}>")),
        );
        drop(pool.schedule_at_fixed_rate(Duration::ZERO, MOMENT, || ()).unwrap());
        let first = pool.submit(until_exit(pool)).unwrap();
        drop((0..100).fold(first, |chain, _| chain.then_apply(|()| println!("<ran>"))));
    };
    let Some(ended) = in_own_process(scenario) else { return };
    assert_all_ran(&ended);
    assert!(
        ended.stdout.contains("<the task was rejected: the pool is shut down>")
            && !ended.stdout.contains("early")
    );
}

#[test]
fn two_million_rejections_with_timing_on_leave_nothing() {
    in_own_process(|| {
        let (pool, gate) =
            (ThreadPool::single("timed").queue_capacity(0).build().unwrap(), Gate::default());
        pool.time_tasks(|_| ());
        pool.execute(gate.task()).unwrap();
        let grown = heap_growth();
        assert!(
            (0..1_000_000).all(|_| pool.execute(|| ()).is_err() && pool.submit(|| ()).is_err())
        );
        assert!(grown() < SMALL_CHANGE, "{}", grown());
    });
}
