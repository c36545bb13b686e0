//! Shutting down, and dropping a pool.

use crate::prelude::*;

#[test]
fn shutdown_finishes_what_was_accepted() {
    let _watchdog = watchdog();
    let (pool, ran) = (pool(2, 2, 100), Counter::default());
    let gate = occupy(&pool, 2);
    (0..100).for_each(|_| pool.execute(ran.task()).unwrap());
    assert!(!pool.await_termination(Duration::ZERO));
    pool.shutdown();
    assert!(!pool.await_termination(MOMENT));
    assert_eq!(pool.status().state, PoolState::ShuttingDown);
    gate.open();
    // Nobody needs to wait for the state to change.
    until(|| pool.status().state == PoolState::Terminated);
    assert_eq!((ran.get(), load(&pool), pool.prestart_core_threads()), (100, (0, 0, 0), 0));
}

#[test]
fn ten_thousand_pools_terminate() {
    let _watchdog = watchdog();
    for tasks in [0, 1].repeat(5_000) {
        let pool = pool(1, 2, 1);
        (0..tasks).for_each(|_| pool.execute(|| ()).unwrap());
        pool.shutdown();
        assert!(pool.await_termination(FOREVER));
        assert_eq!(pool.status().completed_count, tasks);
    }
}

#[test]
fn submitters_race_a_shutdown_under_each_policy() {
    let _watchdog = watchdog();
    for policy in POLICIES.repeat(30) {
        let (pool, ran) = (sized(1, 2, 4).rejection(policy).build().unwrap(), Counter::default());
        let submit_until_shut_down = || {
            let attempts = std::iter::repeat_with(|| {
                pool.submit(ran.task()).map_err(|rejected| rejected.reason())
            });
            attempts
                .take_while(|attempt| !matches!(attempt, Err(RejectReason::ShutDown)))
                .flatten()
                .collect::<Vec<_>>()
        };
        let handles = thread::scope(|scope| {
            let submitters = [(); 3].map(|()| scope.spawn(submit_until_shut_down));
            until(|| ran.get() > 10);
            pool.shutdown();
            submitters.map(|submitter| submitter.join().unwrap())
        });
        assert!(pool.await_termination(FOREVER));
        assert_eq!(
            handles
                .into_iter()
                .flatten()
                .filter_map(|task| rejection(task).is_none().then_some(()))
                .count(),
            ran.get()
        );
    }
}

#[test]
fn shutdown_now_takes_back_the_injector_and_the_deques() {
    let _watchdog = watchdog();
    let (pool, ran) = (pool(2, 2, 1_000), Counter::default());
    let (sender, handles) = mpsc::channel();
    let both_running = Arc::new(Barrier::new(2));
    let parents = [(); 2].map(|()| {
        let (inner, ran, sender, both_running) =
            (pool.handle(), ran.clone(), sender.clone(), both_running.clone());
        let parent = move || {
            both_running.wait();
            (0..100).for_each(|_| sender.send(inner.submit(ran.task()).unwrap()).unwrap());
            CancelToken::current().sleep(FOREVER).is_err()
        };
        pool.submit(parent).unwrap()
    });
    let mut waiting: Vec<_> = handles.iter().take(200).collect();
    (0..50).for_each(|_| pool.execute(ran.task()).unwrap());
    assert!(waiting.pop().unwrap().cancel());
    let awaited = waiting.pop().unwrap();
    let waiter = thread::spawn(|| awaited.get());

    let tasks = pool.shutdown_now();
    assert!(waiting.into_iter().all(|task| rejection(task) == Some(RejectReason::ShutDown)));
    assert!(matches!(waiter.join().unwrap(), Err(TaskError::Rejected(RejectReason::ShutDown))));
    assert_eq!(parents.map(|parent| parent.get().unwrap()), [true; 2]);
    assert!(pool.await_termination(FOREVER));
    assert_eq!((tasks.len(), ran.get()), (249, 0));
    tasks.into_iter().for_each(Task::run);
    assert_eq!(ran.get(), 249);
}

#[test]
fn shutdown_now_leaves_nothing_waiting_in_a_busy_pool() {
    let _watchdog = watchdog();
    for _ in 0..200 {
        let (pool, ran) = (pool(3, 3, 5_000), Counter::default());
        (0..5_000).for_each(|_| pool.execute(ran.task()).unwrap());
        let taken = pool.shutdown_now().len();
        assert!(ran.get() + taken + 3 >= 5_000);
        drop(pool);
        assert_eq!(ran.get() + taken, 5_000);
    }
}

#[test]
fn a_task_may_call_shutdown_now() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 10);
    let inner = pool.handle();
    let task = move || {
        inner.execute(|| ()).unwrap();
        (inner.shutdown_now().len(), CancelToken::current().is_cancelled())
    };
    assert_eq!(pool.submit(task).unwrap().get().unwrap(), (1, true));
}

thread_local!(static LOCAL: std::cell::OnceCell<OnDrop> = const { std::cell::OnceCell::new() });

#[test]
fn termination_includes_thread_local_destructors() {
    let _watchdog = watchdog();
    let (pool, gate) = (pool(1, 1, 1), Gate::default());
    let value = OnDrop::new(gate.task());
    pool.execute(|| LOCAL.with(|local| drop(local.set(value)))).unwrap();
    pool.shutdown();
    gate.await_arrivals(1);
    assert!(!pool.await_termination(MOMENT));
    assert_eq!(pool.status().state, PoolState::ShuttingDown);
    gate.open();
    assert!(pool.await_termination(FOREVER));
}

#[test]
fn dropping_waits_and_frees_the_hooks() {
    let _watchdog = watchdog();
    let (ran, dropped) = (Counter::default(), Counter::default());
    let held = Mutex::new(dropped.on_drop());
    let pool = sized(2, 2, 1_000).after_task(move || drop(held.lock())).build().unwrap();
    (0..1_000).for_each(|_| pool.execute(ran.task()).unwrap());
    drop(pool);
    assert_eq!((ran.get(), dropped.get()), (1_000, 1));
}

#[test]
fn a_pool_is_dropped_on_its_own_worker() {
    let _watchdog = watchdog();
    let (pool, ran) = (pool(1, 1, 10), Counter::default());
    let (handle, gate) = (pool.handle(), occupy(&pool, 1));
    handle.execute(move || drop(pool)).unwrap();
    handle.execute(ran.task()).unwrap();
    gate.open();
    assert!(handle.await_termination(FOREVER));
    assert_eq!(ran.get(), 1);
}

#[test]
fn a_drop_that_gives_up_sets_the_tokens() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, 1).shutdown_timeout(MOMENT).build().unwrap();
    let task = pool.submit(|| CancelToken::current().sleep(FOREVER).is_err()).unwrap();
    drop(pool);
    assert!(task.get().unwrap());
}
