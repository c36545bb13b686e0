//! Who gets a thread, who waits, and the exact bound.

use crate::prelude::*;

#[test]
fn core_then_queue_then_max_then_policy() {
    let _watchdog = watchdog();
    let pool = pool(2, 4, 3);
    assert_eq!(load(&pool), (0, 0, 0));
    let gate = Gate::default();
    for expected in [(1, 1, 0), (2, 2, 0), (2, 2, 1), (2, 2, 2), (2, 2, 3), (3, 3, 3), (4, 4, 3)] {
        pool.execute(gate.task()).unwrap();
        assert_eq!(load(&pool), expected);
    }
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::Saturated);
    let status = pool.status();
    assert_eq!((status.task_count, status.rejected_count, status.largest_pool_size), (7, 1, 4));
}

#[test]
fn below_core_a_thread_starts_although_one_is_idle() {
    let _watchdog = watchdog();
    let pool = pool(3, 3, 10);
    let names: Vec<_> = (0..3).map(|_| pool.submit(thread_name).unwrap().get().unwrap()).collect();
    assert_eq!(names, ["test-0", "test-1", "test-2"]);
}

#[test]
fn the_thread_that_a_full_queue_starts_runs_the_new_task() {
    let _watchdog = watchdog();
    let pool = pool(1, 2, 1);
    let _gate = occupy(&pool, 1);
    let order = Journal::new();
    pool.execute(order.task("queued")).unwrap();
    pool.execute(order.task("new")).unwrap();
    until(|| order.entries().len() == 2);
    assert_eq!(order.entries(), ["new", "queued"]);
}

#[test]
fn threads_first_grows_only_when_no_worker_is_free() {
    let _watchdog = watchdog();
    let pool = sized(1, 3, 1).growth(Growth::ThreadsFirst).build().unwrap();
    (0..1_000).for_each(|_| pool.submit(|| ()).unwrap().get().unwrap());
    assert_eq!(pool.status().largest_pool_size, 1);
    let _gate = occupy(&pool, 3);
    assert_eq!(load(&pool), (3, 3, 0));
    pool.execute(|| ()).unwrap();
    assert!(pool.execute(|| ()).is_err());
}

fn accepted_of_ten_thousand(pool: &PoolHandle) -> usize {
    (0..10_000).filter(|_| pool.execute(|| ()).is_ok()).count()
}

#[test]
fn exactly_the_capacity_waits_from_outside() {
    let _watchdog = watchdog();
    let pool = pool(3, 3, 100);
    let _gate = occupy(&pool, 3);
    let accepted = thread::scope(|scope| {
        let submitters = [(); 4].map(|()| scope.spawn(|| accepted_of_ten_thousand(&pool)));
        submitters.map(|submitter| submitter.join().unwrap())
    });
    assert_eq!(accepted.iter().sum::<usize>(), 100);
    assert_eq!(load(&pool), (3, 3, 100));
}

#[test]
fn exactly_the_capacity_waits_from_a_task() {
    let _watchdog = watchdog();
    let pool = pool(3, 3, 100);
    let _gate = occupy(&pool, 2);
    let inner = pool.handle();
    let task = pool.submit(move || (accepted_of_ten_thousand(&inner), load(&inner))).unwrap();
    assert_eq!(task.get().unwrap(), (100, (3, 3, 100)));
}

#[test]
fn an_idle_worker_is_not_promised_twice() {
    let _watchdog = watchdog();
    for _ in 0..200 {
        let pool = pool(1, 2, 0);
        pool.submit(|| ()).unwrap().get().unwrap();
        meet(&pool, 2);
    }
}

#[test]
fn a_hand_off_never_refuses_while_its_worker_is_free() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 0);
    for value in 0..100_000 {
        assert_eq!(pool.submit(move || value).unwrap().get().unwrap(), value);
    }
}

#[test]
fn a_result_is_counted_before_it_is_seen() {
    let _watchdog = watchdog();
    let pool = pool(2, 2, 10);
    for done in 1..=100_000 {
        pool.submit(|| ()).unwrap().get().unwrap();
        let status = pool.status();
        assert_eq!((status.completed_count, status.task_count), (done, done));
        assert_eq!((status.active_count, status.queue_size), (0, 0));
    }
}

#[test]
fn a_stampede_on_a_cold_pool_stays_within_max() {
    let _watchdog = watchdog();
    for (core, capacity) in [(0, 0), (0, 8), (2, 8), (4, 0)].repeat(10) {
        let started = Counter::default();
        let pool = sized(core, 4, capacity).on_thread_start(started.task()).build().unwrap();
        let (gate, ready) = (Gate::default(), Barrier::new(32));
        thread::scope(|scope| {
            for _ in 0..32 {
                scope.spawn(|| {
                    ready.wait();
                    drop(pool.execute(gate.task()));
                });
            }
        });
        gate.await_arrivals(4);
        assert_eq!(load(&pool), (4, 4, capacity));
        assert_eq!((started.get(), gate.arrivals()), (4, 4));
    }
}
