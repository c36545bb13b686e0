//! Priorities.

use crate::prelude::*;

#[test]
fn higher_first_and_in_order_within_a_level() {
    let _watchdog = watchdog();
    let mut random = fastrand::Rng::with_seed(1);
    let (pool, order) = (pool(1, 1, 5_000), Journal::new());
    let gate = occupy(&pool, 1);
    let mut tasks: Vec<_> =
        (0..3_000).map(|index| (random.choice([0, 1, 2, 9, u32::MAX]).unwrap(), index)).collect();
    for task in &tasks {
        pool.with_priority(task.0).execute(order.task(*task)).unwrap();
        // These bring on sweeps.
        (0..2).for_each(|_| assert!(pool.with_priority(task.0).submit(|| ()).unwrap().cancel()));
    }
    drop((gate, pool));
    tasks.sort_by_key(|(priority, _)| std::cmp::Reverse(*priority));
    assert_eq!(order.entries(), tasks);
}

#[test]
fn a_priority_goes_ahead_of_a_workers_own_deque() {
    let _watchdog = watchdog();
    let (pool, order) = (pool(2, 2, 100), Journal::new());
    let (_gate, inner, notes) = (occupy(&pool, 1), pool.handle(), order.clone());
    let parent = move || {
        [0, 0, 1]
            .map(|priority| inner.with_priority(priority).submit(notes.task(priority)).unwrap())
    };
    all_of(pool.submit(parent).unwrap().get().unwrap()).get().unwrap();
    assert_eq!(order.entries(), [1, 0, 0]);
}

#[test]
fn the_bound_is_the_same() {
    let _watchdog = watchdog();
    let pool = pool(2, 2, 10);
    let _gate = occupy(&pool, 2);
    assert_eq!(
        (0..100).filter(|index| pool.with_priority(index % 3).execute(|| ()).is_ok()).count(),
        10
    );
    assert_eq!(load(&pool), (2, 2, 10));
}

#[test]
fn discard_oldest_evicts_from_the_lowest_level() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, 4).rejection(RejectionPolicy::DiscardOldest).build().unwrap();
    let _gate = occupy(&pool, 1);
    let mut tasks = Vec::new();
    for (priority, evicted) in [
        (5, None),
        (2, None),
        (0, None),
        (2, None),
        (9, Some(2)),
        (1, Some(5)),
        (2, Some(1)),
        (9, Some(3)),
    ] {
        tasks.push(Some(pool.with_priority(priority).submit(|| ()).unwrap()));
        let done = tasks.iter_mut().position(|task| task.take_if(|task| task.is_done()).is_some());
        assert_eq!(done, evicted);
    }
    assert_eq!(pool.shutdown_now().len(), 4);
}

#[test]
fn the_only_worker_gets_a_task_with_a_priority() {
    let _watchdog = watchdog();
    assert_eq!(
        on_the_only_worker(sized(1, 1, 1), |pool| pool
            .with_priority(3)
            .submit(|| 7)
            .unwrap()
            .get()
            .unwrap()),
        7
    );
}

#[test]
fn a_priority_interrupts_a_run_of_plain_tasks() {
    let _watchdog = watchdog();
    let (pool, order) = (pool(1, 1, 200), Journal::new());
    let (gate, inner, urgent) = (occupy(&pool, 1), pool.handle(), order.task(0));
    pool.execute(move || inner.with_priority(1).execute(urgent).unwrap()).unwrap();
    (1..100).for_each(|index| pool.execute(order.task(index)).unwrap());
    gate.open();
    assert!(pool.wait_idle(FOREVER));
    assert!(order.entries().into_iter().eq(0..100));
}
