//! Defaults, presets and bad settings.

use crate::prelude::*;

fn shape(builder: ThreadPoolBuilder) -> (usize, usize, Option<usize>) {
    let status = builder.build().unwrap().status();
    (status.core_threads, status.max_threads, status.queue_capacity)
}

#[test]
fn the_defaults() {
    let _watchdog = watchdog();
    let (builder, core) = (ThreadPool::builder("io"), num_cpus::get() * 2);
    assert_eq!(shape(builder.clone()), (core, core + 1, Some(20_000)));
    let status = builder.build().unwrap().status();
    assert_eq!((status.name.as_str(), status.thread_name_prefix.as_str()), ("io", "io-"));
    assert_eq!((status.keep_alive.as_secs(), status.shutdown_timeout.as_secs()), (60, 60));
    assert_eq!((status.rejection, status.growth), (RejectionPolicy::Abort, Growth::QueueFirst));
    assert_eq!(
        (status.state, status.pool_size, status.allow_core_timeout),
        (PoolState::Running, 0, false)
    );
}

#[test]
fn an_unset_size_yields_to_the_one_that_is_set() {
    let _watchdog = watchdog();
    assert_eq!(shape(ThreadPool::builder("io").max_threads(1)), (1, 1, Some(20_000)));
    assert_eq!(shape(ThreadPool::builder("io").core_threads(6_400)), (6_400, 6_400, Some(20_000)));
}

#[test]
fn the_presets() {
    let _watchdog = watchdog();
    assert_eq!(shape(ThreadPool::fixed("io", 3)), (3, 3, None));
    assert_eq!(shape(ThreadPool::single("io")), (1, 1, None));
    let cached = ThreadPool::cached("io").build().unwrap();
    meet(&cached, 50);
    meet(&cached, 50);
    assert_eq!((cached.status().core_threads, cached.status().largest_pool_size), (0, 50));
}

#[test]
fn an_error_names_the_setting_its_value_and_the_rule() {
    let _watchdog = watchdog();
    let io = || ThreadPool::builder("io");
    for (builder, message) in [
        (io().max_threads(0), "max_threads is 0, but it must be at least 1"),
        (sized(5, 4, 1), "core_threads is 5, but it must be at most max_threads (4)"),
        (ThreadPool::builder("a\0b"), r#"name is "a\0b", but it must not contain a NUL character"#),
        (
            io().thread_name_prefix("\0"),
            r#"thread_name_prefix is "\0", but it must not contain a NUL character"#,
        ),
        (io().stack_size(64), "stack_size is 64, but it must be at least 16384 bytes"),
        (
            io().rejection(RejectionPolicy::Custom),
            "rejection is Custom, but it must be another policy: the pool has no rejection_handler",
        ),
    ] {
        let error = builder.build().unwrap_err();
        assert_eq!(error.to_string(), message);
        assert!(message.starts_with(error.setting()));
    }
    let error = pool(4, 4, 1).adjust(Adjustment::new().max_threads(2)).unwrap_err();
    assert_eq!(error.to_string(), "max_threads is 2, but it must be at least core_threads (4)");
}

#[test]
fn extreme_sizes_and_durations_are_safe() {
    let _watchdog = watchdog();
    for duration in [
        Duration::ZERO,
        Duration::from_nanos(1),
        Duration::from_secs(i64::MAX as u64 / 2),
        Duration::MAX,
    ] {
        let builder =
            sized(0, usize::MAX, usize::MAX).keep_alive(duration).shutdown_timeout(duration);
        let pool = builder.allow_core_timeout(true).build().unwrap();
        for _ in 0..100 {
            let task = pool.submit(|| 7).unwrap();
            task.wait_timeout(duration);
            pool.wait_idle(duration);
            assert_eq!(task.get().unwrap(), 7);
        }
        pool.shutdown();
        pool.await_termination(duration);
    }
}
