//! The global pool. Each test has a process to itself.

#[path = "../../engine/tests/support/mod.rs"]
mod support;

use std::thread;
use std::time::{Duration, Instant};

use support::*;
use threadpool_utils::*;

#[test]
fn ten_threads_share_one_pool_that_needs_no_set_up() {
    in_own_process(|| {
        let name = || {
            ThreadPoolUtils::submit(|| thread::current().name().unwrap().to_owned())
                .unwrap()
                .get()
                .unwrap()
        };
        let names = [(); 10].map(|()| thread::spawn(name)).map(|thread| thread.join().unwrap());
        assert!(
            names.iter().all(|name| name.starts_with("myPool-"))
                && names.contains(&"myPool-0".into())
        );
        let status = ThreadPoolUtils::thread_pool().status();
        assert_eq!((status.completed_count, status.max_threads), (10, status.core_threads + 1));
        assert_eq!(
            (status.queue_capacity, status.keep_alive),
            (Some(20_000), Duration::from_secs(60))
        );
    });
}

#[test]
fn init_works_once_and_a_bad_one_does_not_count() {
    in_own_process(|| {
        let error = ThreadPoolUtils::init(ThreadPool::builder("app").max_threads(0)).unwrap_err();
        assert_eq!(error.to_string(), "max_threads is 0, but it must be at least 1");
        ThreadPoolUtils::init(ThreadPool::single("app")).unwrap();
        assert!(
            ThreadPoolUtils::init(ThreadPool::single("again"))
                .unwrap_err()
                .to_string()
                .contains("adjust")
        );
        assert_eq!(ThreadPoolUtils::thread_pool().status().name, "app");
    });
}

#[test]
fn init_after_first_use_is_an_error() {
    in_own_process(|| {
        ThreadPoolUtils::execute(|| ()).unwrap();
        assert!(matches!(
            ThreadPoolUtils::init(ThreadPool::single("app")),
            Err(ManagerError::AlreadyInitialized)
        ));
    });
}

#[test]
fn a_storm_of_rejections_is_one_line_at_once_and_then_one_a_second() {
    in_own_process(|| {
        let (log, gate) = (capture_log(), Gate::default());
        let max = ThreadPoolUtils::thread_pool().status().max_threads;
        (0..max + 20_000).for_each(|_| ThreadPoolUtils::execute(gate.task()).unwrap());
        let reject = || {
            assert_eq!(
                ThreadPoolUtils::execute(|| ()).unwrap_err().reason(),
                RejectReason::Saturated
            )
        };

        let began = Instant::now();
        reject();
        let first = &log.entries()[0];
        let figures = format!("pool_size={max} active_count={max} queue_size=20000 count=1");
        assert!(first.contains("WARN") && first.contains(&figures), "{first}");

        (1..50_000).for_each(|_| reject());
        let count =
            |line: &String| line.rsplit("count=").next().unwrap().trim().parse::<u64>().unwrap();
        until(|| log.entries().iter().map(count).sum::<u64>() == 50_000);
        assert!(log.entries().len() as u64 <= 1 + began.elapsed().as_secs());
    });
}

#[test]
fn tasks_finish_before_the_process_exits() {
    let last_words = || {
        until(|| ThreadPoolUtils::thread_pool().status().state != PoolState::Running);
        println!("<ran>");
    };
    let ended =
        in_own_process(|| (0..100).for_each(|_| ThreadPoolUtils::execute(last_words).unwrap()));
    ended.inspect(|ended| assert_eq!(ended.stdout.matches("<ran>").count(), 100));
}

#[cfg(target_os = "linux")]
#[allow(unsafe_code)]
mod linux {
    use super::*;

    #[test]
    fn one_cpu_gives_two_core_threads_and_three_at_most() {
        in_own_process(|| {
            // SAFETY: all zeros are an empty set, and the pointer is to a live one of that size.
            unsafe {
                let mut cpus = std::mem::zeroed();
                libc::CPU_SET(libc::sched_getcpu() as usize, &mut cpus);
                assert_eq!(libc::sched_setaffinity(0, size_of_val(&cpus), &cpus), 0);
            }
            let status = ThreadPoolUtils::thread_pool().status();
            assert_eq!((status.core_threads, status.max_threads), (2, 3));
        });
    }

    /// Returns what an exit hook printed that was the first to use the global pool.
    fn first_use_in_an_exit_hook(then: fn()) -> Option<String> {
        extern "C" fn hook() {
            match ThreadPoolUtils::submit(|| "<ran>") {
                Ok(task) => println!("{}", task.get().unwrap()),
                Err(rejected) => println!("<{:?}>", rejected.reason()),
            }
        }
        let scenario = || {
            capture_log();
            // This gives the thread a buffer in the subscriber, which is gone when the hook runs.
            tracing::warn!("before the exit");
            // SAFETY: the hook is a plain function.
            unsafe { libc::atexit(hook) };
            then();
            std::process::exit(0);
        };
        in_own_process(scenario).map(|ended| ended.stdout + &ended.stderr)
    }

    #[test]
    fn an_exit_hook_may_be_the_first_user() {
        first_use_in_an_exit_hook(|| ())
            .inspect(|output| assert!(output.ends_with("<ran>\n"), "{output}"));
    }

    #[test]
    fn an_exit_hook_that_runs_after_the_drain_is_refused() {
        let output = first_use_in_an_exit_hook(|| drop(ThreadPool::single("earlier").build()));
        output.inspect(|output| assert!(output.ends_with("<ShutDown>\n"), "{output}"));
    }
}
