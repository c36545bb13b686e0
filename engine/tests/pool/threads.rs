//! Threads come and go; their names, stacks and hooks.

use crate::prelude::*;

#[test]
fn a_thread_that_is_leaving_strands_no_task() {
    let _watchdog = watchdog();
    let pool = sized(0, 1, 10).keep_alive(Duration::from_micros(1)).build().unwrap();
    for value in 0..100_000 {
        assert_eq!(pool.submit(move || value).unwrap().get().unwrap(), value);
    }
}

#[test]
fn extra_threads_leave_under_a_trickle() {
    let _watchdog = watchdog();
    let pool = sized(0, 8, 0).keep_alive(Duration::from_millis(200)).build().unwrap();
    meet(&pool, 8);
    while pool.status().pool_size > 1 {
        pool.submit(|| ()).unwrap().get().unwrap();
        // The trickle: far more often than each of the eight would need a task to stay.
        thread::sleep(Duration::from_millis(5));
    }
    assert_eq!(pool.status().largest_pool_size, 8);
}

/// A pool whose spawner fails on the attempts that `fails` picks, and the count of attempts.
fn flaky(builder: ThreadPoolBuilder, fails: fn(usize) -> bool) -> (ThreadPool, Counter) {
    let attempts = Counter::default();
    let counted = attempts.clone();
    let spawner = move |builder: thread::Builder, body| {
        if fails(counted.add()) {
            Err(std::io::Error::other("no more threads"))
        } else {
            builder.spawn(body)
        }
    };
    (builder.spawner(spawner).build().unwrap(), attempts)
}

#[test]
fn the_first_spawn_fails_and_the_next_works() {
    let _watchdog = watchdog();
    let (pool, _) = flaky(sized(1, 1, 10), |attempt| attempt == 0);
    let rejected = pool.execute(|| ()).unwrap_err();
    assert_eq!(rejected.reason(), RejectReason::SpawnFailed);
    assert_eq!(std::error::Error::source(&rejected).unwrap().to_string(), "no more threads");
    assert_eq!((load(&pool), pool.status().task_count), ((0, 0, 0), 0));
    assert_eq!(pool.submit(|| 7).unwrap().get().unwrap(), 7);
}

#[test]
fn a_failed_spawn_queues_the_task_for_another_worker() {
    let _watchdog = watchdog();
    let (pool, _) = flaky(sized(2, 3, 1), |attempt| attempt > 0);
    let gate = occupy(&pool, 1);
    let queued = pool.submit(thread_name).unwrap();
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::SpawnFailed);
    gate.open();
    assert_eq!(queued.get().unwrap(), "test-0");
}

#[test]
fn a_spawner_that_always_fails_is_asked_once_for_each_submit() {
    let _watchdog = watchdog();
    for policy in POLICIES {
        let (pool, attempts) = flaky(sized(1, 4, 10).rejection(policy), |_| true);
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| {
                    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::SpawnFailed)
                });
            }
        });
        assert_eq!((attempts.get(), pool.prestart_core_threads()), (8, 0));
    }
}

#[test]
fn every_broken_way_to_start_a_thread_is_a_failed_spawn() {
    let _watchdog = watchdog();
    for builder in [
        sized(1, 1, 1).spawner(|_, _| explode("spawner")),
        sized(1, 1, 1).spawner(|builder, body| builder.spawn(move || drop(body))),
        sized(1, 1, 1).thread_name(|_| "nul\0".into()),
        sized(1, 1, 1).thread_name(|_| explode("name")),
        sized(1, 1, 1).stack_size(1 << 60),
    ] {
        let pool = builder.build().unwrap();
        assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::SpawnFailed);
        assert_eq!(load(&pool), (0, 0, 0));
    }
}

#[test]
fn threads_are_named_by_a_prefix_or_a_function() {
    let _watchdog = watchdog();
    let name = |builder: ThreadPoolBuilder| {
        builder.build().unwrap().submit(thread_name).unwrap().get().unwrap()
    };
    assert_eq!(name(ThreadPool::builder("线程池")), "线程池-0");
    assert_eq!(name(sized(1, 1, 1).thread_name_prefix("db#")), "db#0");
    assert_eq!(name(sized(1, 1, 1).thread_name(|number| format!("w{}", number + 1))), "w1");
}

#[test]
fn the_stack_has_the_size_that_was_asked_for() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, 1).stack_size(64 << 20).build().unwrap();
    assert_eq!(
        pool.submit(|| std::hint::black_box([1_u8; 8 << 20])[77]).unwrap().get().unwrap(),
        1
    );
}

#[test]
fn hooks_run_in_order() {
    let _watchdog = watchdog();
    let order = Journal::new();
    let note = |event| {
        let order = order.clone();
        move || order.note(event)
    };
    let on_panic = note("panic");
    let pool = (sized(1, 1, 1).on_thread_start(note("start")).on_thread_stop(note("stop")))
        .before_task(note("before"))
        .before_task(note("before too"))
        .after_task(note("after"))
        .on_panic(move |_| on_panic())
        .build()
        .unwrap();
    pool.execute(note("task")).unwrap();
    pool.execute(|| explode("boom")).unwrap();
    drop(pool);
    let expected = [
        "start",
        "before",
        "before too",
        "task",
        "after",
        "before",
        "before too",
        "panic",
        "after",
        "stop",
    ];
    assert_eq!(order.entries(), expected);
}

#[test]
fn a_span_is_propagated_only_on_request() {
    let _watchdog = watchdog();
    in_own_process(|| {
        capture_log();
        let span = tracing::info_span!("request").entered();
        for (propagate, expected) in [(true, Some(span.id().unwrap())), (false, None)] {
            let (pool, seen) =
                (sized(1, 1, 2).propagate_span(propagate).build().unwrap(), Journal::new());
            let notes = seen.clone();
            let task = move || notes.note(tracing::Span::current().id());
            pool.execute(task.clone()).unwrap();
            pool.submit(task).unwrap().get().unwrap();
            assert_eq!(seen.entries(), [expected.clone(), expected]);
        }
    });
}

#[test]
fn a_worker_whose_first_task_is_cancelled_while_it_starts_is_idle() {
    let _watchdog = watchdog();
    let spawning = Gate::default();
    let wait = spawning.task();
    let pool = sized(1, 1, 1)
        .spawner(move |builder: thread::Builder, body| (wait(), builder.spawn(body)).1);
    let pool = pool.build().unwrap();
    let task = pool.schedule(Duration::ZERO, || ()).unwrap();
    spawning.await_arrivals(1);
    assert!(task.cancel());
    spawning.open();
    assert!(pool.wait_idle(FOREVER));
    assert_eq!((load(&pool), pool.running_tasks().len()), ((1, 0, 0), 0));
}
