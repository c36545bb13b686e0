//! Stages, promises and timeouts.

use crate::prelude::*;

#[test]
fn stages_run_in_order_on_the_first_tasks_pool() {
    let _watchdog = watchdog();
    let (pool, other) = (pool(1, 1, 10), ThreadPool::single("other").build().unwrap());
    let here = |mut trail: Vec<String>| {
        trail.push(thread_name());
        trail
    };
    let io = other.handle();
    let early = pool.submit(move || here(Vec::new())).unwrap();
    assert!(early.wait_timeout(FOREVER));
    let chain = early
        .then_apply(here)
        .then_compose(move |trail| io.submit(move || here(trail)))
        .then_apply(here);
    assert_eq!(chain.get().unwrap(), ["test-0", "test-0", "other-0", "test-0"]);
    assert_eq!((pool.status().completed_count, load(&pool)), (4, (1, 0, 0)));
}

#[test]
fn a_failure_skips_to_the_next_recover() {
    let _watchdog = watchdog();
    let (pool, skipped, closed) = (pool(1, 1, 10), Counter::default(), pool(1, 1, 1));
    closed.shutdown();
    let closed = closed.handle();
    let start = || pool.submit(|| ()).unwrap();
    for (failing, message) in [
        (start().then_apply(|()| explode("boom")), "the task panicked: boom"),
        (
            start().then_apply(|()| Err::<(), _>("no rows")).fail_on_err(),
            "the task failed: no rows",
        ),
        (
            start().then_compose(move |()| closed.submit(|| ())),
            "the task was rejected: the pool is shut down",
        ),
    ] {
        let (skip, skip_too) = (skipped.clone(), skipped.clone());
        let chain =
            failing.then_apply(move |()| skip.add().to_string()).recover(|error| error.to_string());
        assert_eq!(chain.recover(move |_| skip_too.add().to_string()).get().unwrap(), message);
    }
    assert_eq!(skipped.get(), 0);
}

#[test]
fn fail_on_err_keeps_the_error() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 1);
    let parse =
        |text: &'static str| pool.submit(|| text.parse::<u8>()).unwrap().fail_on_err().get();
    assert_eq!(parse("7").unwrap(), 7);
    let Err(TaskError::Failed(error)) = parse("x") else { panic!("it should have failed") };
    assert_eq!(error.downcast_ref(), "x".parse::<u8>().err().as_ref());
}

#[test]
fn a_promise_is_completed_failed_dropped_or_cancelled() {
    let _watchdog = watchdog();
    let (completer, handle) = promise();
    let doubled = handle.then_apply(|number| number * 2);
    completer.complete(21);
    assert_eq!(doubled.get().unwrap(), 42);

    let (completer, handle) = promise::<()>();
    completer.fail("no route");
    assert_eq!(failure(handle), "the task failed: no route");
    let (_, dropped) = promise::<()>();
    assert_eq!(failure(dropped), "the task failed: the promise was dropped");

    let (completer, handle) = promise();
    let chain = handle.then_apply(|()| ());
    assert!(!completer.is_cancelled() && chain.cancel() && completer.is_cancelled());
    completer.complete(());
    assert_eq!(failure(chain), "the task was cancelled");
}

#[test]
fn no_stage_holds_a_worker_while_it_waits() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 0);
    let (completer, later) = promise();
    let chain =
        pool.submit(|| ()).unwrap().then_compose(|()| Ok(later)).then_apply(|number| number + 1);
    assert!(pool.wait_idle(FOREVER));
    pool.execute(|| completer.complete(1)).unwrap();
    assert_eq!(chain.get().unwrap(), 2);
}

#[test]
fn a_stage_gets_into_a_full_pool_and_is_not_evicted() {
    let _watchdog = watchdog();
    for policy in POLICIES {
        let pool = sized(1, 1, 1).rejection(policy).build().unwrap();
        let load = pool.submit(|| ()).unwrap();
        assert!(load.wait_timeout(FOREVER));
        let gate = occupy(&pool, 1);
        pool.execute(|| ()).unwrap();
        let store = load.then_apply(|()| thread_name());
        if policy == RejectionPolicy::DiscardOldest {
            (0..5).for_each(|_| pool.execute(|| ()).unwrap());
        }
        gate.open();
        assert_eq!(store.get().unwrap(), "test-0");
    }
}

#[test]
fn a_chain_outlasts_a_shutdown() {
    let _watchdog = watchdog();
    for now in [false, true].repeat(100) {
        let (pool, gate) = (pool(2, 2, 1), Gate::default());
        let chain = pool
            .submit(gate.task())
            .unwrap()
            .then_apply(|()| 1)
            .then_apply(|number| (number, thread_name()));
        gate.await_arrivals(1);
        if now {
            assert!(pool.shutdown_now().is_empty())
        } else {
            pool.shutdown()
        }
        gate.open();
        assert!(pool.await_termination(FOREVER) && chain.is_done());
        // Even one that is added after the pool has gone.
        drop(pool);
        assert!(
            matches!(chain.then_apply(|seen| seen).get().unwrap(), (1, name) if name.starts_with("test-"))
        );
    }
}

#[test]
fn a_chain_whose_task_is_taken_back_recovers() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 1);
    let gate = occupy(&pool, 1);
    let chain = pool
        .submit(String::new)
        .unwrap()
        .then_apply(|text| text)
        .recover(|error| error.to_string());
    let _held = pool.shutdown_now();
    gate.open();
    assert_eq!(chain.get().unwrap(), "the task was rejected: the pool is shut down");
}

const ENDINGS: [fn(TaskHandle<()>) -> String; 3] = [
    |chain| failure(chain.or_timeout(MOMENT)),
    |chain| {
        assert!(chain.cancel());
        failure(chain)
    },
    |chain| {
        drop(chain.cancel_on_drop().then_apply(|()| ()));
        String::new()
    },
];

#[test]
fn ending_a_chain_keeps_its_queued_task_from_starting() {
    let _watchdog = watchdog();
    for (end, message) in
        ENDINGS.into_iter().zip(["the task timed out", "the task was cancelled", ""])
    {
        let (pool, ran) = (pool(1, 1, 1), Counter::default());
        let (gate, recover) = (occupy(&pool, 1), ran.task());
        assert_eq!(
            end(pool.submit(ran.task()).unwrap().recover(move |_| recover()).then_apply(|()| ())),
            message
        );
        assert_eq!(load(&pool), (1, 1, 0));
        drop((gate, pool));
        assert_eq!(ran.get(), 0);
    }
}

#[test]
fn ending_a_chain_reaches_its_running_task_on_another_pool() {
    let _watchdog = watchdog();
    for end in ENDINGS {
        let (pool, other) = (pool(1, 1, 1), pool(1, 1, 1));
        let (io, (started, has_started)) = (other.handle(), mpsc::channel());
        let sleeper = move || {
            started.send(()).unwrap();
            CancelToken::current().sleep(FOREVER).unwrap_err();
        };
        let chain = pool
            .submit(|| ())
            .unwrap()
            .then_compose(move |()| io.submit(sleeper))
            .then_apply(|()| ());
        has_started.recv().unwrap();
        end(chain);
        assert!(other.wait_idle(FOREVER));
    }
}

#[test]
fn a_task_that_a_cancelled_stage_goes_on_to_start_is_cancelled() {
    let _watchdog = watchdog();
    let (pool, gate) = (pool(1, 1, 1), Gate::default());
    let ((completer, later), wait) = (promise::<()>(), gate.task());
    let stage = move |()| {
        wait();
        Ok(later)
    };
    let chain = pool.submit(|| ()).unwrap().then_compose(stage);
    gate.await_arrivals(1);
    chain.cancel();
    gate.open();
    assert!(pool.wait_idle(FOREVER) && completer.is_cancelled());
}

#[test]
fn a_timeout_that_is_not_reached_changes_nothing() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 10);
    for limit in [HOUR, FOREVER] {
        assert_eq!(pool.submit(|| 7).unwrap().or_timeout(limit).get().unwrap(), 7);
    }
    let (_kept, never) = promise::<()>();
    assert_eq!(failure(never.or_timeout(Duration::ZERO)), "the task timed out");
}

const DEPTH: usize = 100_000;

#[test]
fn very_long_chains_need_little_stack() {
    let _watchdog = watchdog();
    type Extend = fn(TaskHandle<usize>) -> TaskHandle<usize>;
    let extensions: [Extend; 3] = [
        |chain| chain.then_apply(|count| count + 1),
        |chain| {
            any_of([chain.cancel_on_drop()])
                .then_apply(|count| Ok::<_, String>(count + 1))
                .fail_on_err()
        },
        |chain| chain.or_timeout(HOUR).then_apply(|count| count + 1),
    ];
    for extend in extensions {
        on_the_only_worker(sized(1, 1, 1).stack_size(256 << 10), move |pool| {
            let chain = || {
                let (completer, later) = promise();
                let start = pool.submit(|| ()).unwrap().then_compose(|()| Ok(later));
                (completer, (0..DEPTH).fold(start, |chain, _| extend(chain)))
            };
            let (completer, completed) = chain();
            completer.complete(0);
            assert_eq!(completed.get().unwrap(), DEPTH);
            let (completer, failed) = chain();
            completer.fail("early");
            assert_eq!(failure(failed), "the task failed: early");
            assert!(chain().1.cancel());
            drop(chain());
        });
    }
}

#[test]
fn a_chain_that_composes_itself_needs_little_stack() {
    let _watchdog = watchdog();
    fn count_down(pool: PoolHandle, left: usize) -> Result<TaskHandle<usize>, Rejected> {
        let task = pool.submit(move || left)?;
        Ok(if left == 0 { task } else { task.then_compose(|left| count_down(pool, left - 1)) })
    }
    let builder = sized(1, 1, 10).stack_size(256 << 10);
    assert_eq!(
        on_the_only_worker(builder, |pool| count_down(pool, DEPTH).unwrap().get().unwrap()),
        0
    );
}

#[test]
fn the_only_worker_gets_a_chain_that_visits_another_pool() {
    let _watchdog = watchdog();
    let other = pool(1, 1, 10);
    let io = other.handle();
    on_the_only_worker(sized(1, 1, 10), move |pool| {
        let unrelated = pool.submit(|| ()).unwrap();
        for value in 0..2_000 {
            let io = io.clone();
            let away = pool
                .submit(move || value)
                .unwrap()
                .then_compose(move |value| io.submit(move || value));
            assert_eq!(away.then_apply(|value| value + 1).get().unwrap(), value + 1);
        }
        assert!(!unrelated.is_done());
    });
}

#[test]
fn every_way_in_carries_the_span() {
    let _watchdog = watchdog();
    in_own_process(|| {
        capture_log();
        let pool = sized(1, 1, 10).propagate_span(true).build().unwrap();
        let (span, current) =
            (tracing::info_span!("request").entered(), || tracing::Span::current().id());
        let (sender, ticks) = mpsc::channel();
        let _ticker = pool.schedule_with_fixed_delay(Duration::ZERO, HOUR, move || {
            sender.send(current()).unwrap()
        });
        let mut seen = vec![
            ticks.recv().unwrap(),
            pool.submit(|| ()).unwrap().then_apply(move |()| current()).get().unwrap(),
            pool.with_priority(1).submit(current).unwrap().get().unwrap(),
            pool.ordered_by(1).submit(current).unwrap().get().unwrap(),
            pool.schedule(MOMENT, current).unwrap().get().unwrap(),
            block_on(pool.submit_async(current)).unwrap().get().unwrap(),
            pool.map_bounded([()], 1, move |()| current()).next().unwrap().unwrap(),
            pool.scope(|scope| scope.map_bounded([()], 1, |()| current()).next().unwrap().unwrap()),
        ];
        pool.scope(|scope| scope.execute(|| seen.push(current())));
        assert_eq!(seen, vec![Some(span.id().unwrap()); 9]);
    });
}

#[test]
fn a_failure_passes_through_many_relayed_promises() {
    let _watchdog = watchdog();
    let (first, mut last) = promise::<()>();
    for _ in 0..DEPTH {
        let (completer, next) = promise();
        drop(std::mem::replace(&mut last, next).then_apply(|()| completer.complete(())));
    }
    drop(first);
    assert_eq!(failure(last), "the task failed: the promise was dropped");
}

#[test]
fn a_pool_that_is_shut_down_starts_no_thread_for_each_stage_or_turn() {
    let _watchdog = watchdog();
    let started = Counter::default();
    let pool = sized(4, 4, 10_000).on_thread_start(started.task()).build().unwrap();
    let gate = Gate::default();
    let chain =
        (0..2_000).fold(pool.submit(gate.task()).unwrap(), |chain, _| chain.then_apply(|()| ()));
    pool.ordered_by(0).execute(gate.task()).unwrap();
    (0..2_000).for_each(|_| pool.ordered_by(0).execute(|| ()).unwrap());
    pool.shutdown();
    drop((gate, pool));
    assert_eq!((chain.is_done(), started.get()), (true, 2));
}

#[test]
fn stages_that_block_do_not_hold_up_their_own_timeouts() {
    let _watchdog = watchdog();
    let sleeper = |_| {
        let (completer, handle) = promise();
        completer.complete(());
        handle.then_apply(|()| CancelToken::current().sleep(FOREVER)).or_timeout(MOMENT * 10)
    };
    let outcomes = all_settled((0..300).map(sleeper)).get().unwrap();
    assert!(outcomes.iter().all(|outcome| matches!(outcome, Err(TaskError::TimedOut))));
}

#[test]
fn stages_that_fill_the_queue_leave_no_room_for_plain_tasks() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 100);
    let done: Vec<_> = (0..100).map(|_| pool.submit(|| ()).unwrap()).collect();
    assert!(pool.wait_idle(FOREVER));
    let _gate = occupy(&pool, 1);
    thread::spawn(|| done.into_iter().for_each(|task| drop(task.then_apply(|()| ()))))
        .join()
        .unwrap();
    assert!(pool.execute(|| ()).is_err());
}
