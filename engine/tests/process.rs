//! Exit, fork, CPU time and memory: each test has a process to itself.

#![cfg(target_os = "linux")]
// The C library's hooks and a counting allocator cannot be had without it.
#![allow(unsafe_code)]

mod support;

use std::alloc::{GlobalAlloc, Layout, System};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{OnceLock, mpsc};
use std::thread;
use std::time::{Duration, Instant};

use support::*;
use threadpool_engine::*;

fn immortal(builder: ThreadPoolBuilder) -> &'static ThreadPool {
    static POOLS: [OnceLock<ThreadPool>; 2] = [const { OnceLock::new() }; 2];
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
            let late = Box::leak(Box::new(ThreadPool::single("late").build().unwrap()));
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
    let scenario = || {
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
            assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::ShutDown);
            dropped = None;
            std::process::exit(5);
        };
        assert_eq!(fork(exits), Some(5 << 8));
        gate.open();
        assert_eq!(worker.get().unwrap(), Some(0));
    };
    in_own_process(scenario).inspect(assert_all_ran);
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

struct Counting;

static LIVE_BYTES: AtomicUsize = AtomicUsize::new(0);

// SAFETY: it passes every call on to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        LIVE_BYTES.fetch_add(layout.size(), Relaxed);
        // SAFETY: the same contract as this method's.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        LIVE_BYTES.fetch_sub(layout.size(), Relaxed);
        // SAFETY: the same contract as this method's.
        unsafe { System.dealloc(pointer, layout) }
    }
}

#[global_allocator]
static ALLOCATOR: Counting = Counting;

/// Returns a function that gives the bytes allocated since this call and not freed.
fn heap_growth() -> impl Fn() -> usize {
    let start = LIVE_BYTES.load(Relaxed);
    move || LIVE_BYTES.load(Relaxed).saturating_sub(start)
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
