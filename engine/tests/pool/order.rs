//! First in, first out, and nothing starves.

use crate::prelude::*;

#[test]
fn one_thread_starts_tasks_in_order() {
    let _watchdog = watchdog();
    let pool = ThreadPool::single("test").build().unwrap();
    let order = Journal::new();
    (0..50_000).for_each(|index| pool.execute(order.task(index)).unwrap());
    drop(pool);
    assert!(order.entries().into_iter().eq(0..50_000));
}

#[test]
fn one_thread_puts_a_child_behind_the_queue() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 10);
    let (order, gate) = (Journal::new(), occupy(&pool, 1));
    let (inner, child) = (pool.handle(), order.task("child"));
    pool.execute(move || inner.execute(child).unwrap()).unwrap();
    pool.execute(order.task("queued")).unwrap();
    gate.open();
    assert!(pool.wait_idle(FOREVER));
    assert_eq!(order.entries(), ["queued", "child"]);
}

#[test]
fn sweeping_cancelled_tasks_keeps_the_order() {
    let _watchdog = watchdog();
    let pool = ThreadPool::single("test").build().unwrap();
    let order = Journal::new();
    for index in 0..20_000 {
        pool.execute(order.task(index)).unwrap();
        (0..8).for_each(|_| _ = pool.submit(|| ()).unwrap().cancel());
    }
    drop(pool);
    assert!(order.entries().into_iter().eq(0..20_000));
}

/// Resubmits itself until `stop` is above zero.
fn churn(pool: PoolHandle, stop: Counter) {
    if stop.get() == 0 {
        pool.clone().execute(move || churn(pool, stop)).unwrap();
    }
}

#[test]
fn tasks_that_respawn_do_not_starve_the_queue() {
    let _watchdog = watchdog();
    let (pool, stop) = (pool(2, 2, 1_000), Counter::default());
    (0..200).for_each(|_| churn(pool.handle(), stop.clone()));
    pool.execute(stop.task()).unwrap();
    assert!(pool.wait_idle(FOREVER));
}

#[test]
fn a_busy_worker_does_not_starve_a_blocked_workers_children() {
    let _watchdog = watchdog();
    let (pool, stop) = (pool(2, 2, 1_000), Counter::default());
    pool.prestart_core_threads();
    churn(pool.handle(), stop.clone());
    let inner = pool.handle();
    let parent = move || {
        let (sender, receiver) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, 20) {
            inner.execute(move || sender.send(()).unwrap()).unwrap();
        }
        receiver.iter().count()
    };
    assert_eq!(pool.submit(parent).unwrap().get().unwrap(), 20);
    stop.add();
    assert!(pool.wait_idle(FOREVER));
}

/// More children than a worker's deque holds.
const BROOD: usize = 1_000;

#[test]
fn a_brood_that_respawns_does_not_starve_the_queue() {
    let _watchdog = watchdog();
    let (pool, stop) = (pool(2, 2, 2 * BROOD), Counter::default());
    let (_gate, inner, inner_stop) = (occupy(&pool, 1), pool.handle(), stop.clone());
    let parent = move || (0..BROOD).for_each(|_| churn(inner.clone(), inner_stop.clone()));
    pool.submit(parent).unwrap().get().unwrap();
    // Several in a row, because the first may slip in before the brood has settled.
    (0..20).for_each(|_| pool.submit(|| ()).unwrap().get().unwrap());
    stop.add();
}

#[test]
fn tasks_that_respawn_do_not_starve_a_blocked_workers_brood() {
    let _watchdog = watchdog();
    let (pool, stop) = (pool(2, 2, 4 * BROOD), Counter::default());
    pool.prestart_core_threads();
    (0..BROOD).for_each(|_| churn(pool.handle(), stop.clone()));
    let inner = pool.handle();
    let parent = move || {
        let (sender, receiver) = mpsc::channel();
        for sender in std::iter::repeat_n(sender, BROOD) {
            inner.execute(move || sender.send(()).unwrap()).unwrap();
        }
        receiver.iter().count()
    };
    assert_eq!(pool.submit(parent).unwrap().get().unwrap(), BROOD);
    stop.add();
}

#[test]
fn a_brood_outlives_the_worker_that_it_came_from() {
    let _watchdog = watchdog();
    let (pool, ran) = (pool(2, 2, BROOD), Counter::default());
    let (gate, inner, child) = (occupy(&pool, 1), pool.handle(), ran.task());
    let parent = move || {
        (0..BROOD).for_each(|_| inner.execute(child.clone()).unwrap());
        inner.adjust(Adjustment::new().core_threads(1).max_threads(1)).unwrap();
    };
    pool.submit(parent).unwrap().get().unwrap();
    assert_eq!(load(&pool), (1, 1, BROOD));
    gate.open();
    drop(pool);
    assert_eq!(ran.get(), BROOD);
}

#[test]
fn a_brood_can_be_evicted_and_taken_back() {
    let _watchdog = watchdog();
    let (pool, ran, gate) = (pool(2, 2, BROOD), Counter::default(), Gate::default());
    let (_other, inner, child, wait) = (occupy(&pool, 1), pool.handle(), ran.task(), gate.task());
    let parent = move || {
        (0..BROOD).for_each(|_| inner.execute(child.clone()).unwrap());
        wait();
    };
    pool.execute(parent).unwrap();
    gate.await_arrivals(1);
    pool.adjust(Adjustment::new().rejection(RejectionPolicy::DiscardOldest)).unwrap();
    (0..BROOD / 2).for_each(|_| pool.execute(|| ()).unwrap());
    let taken_back = pool.shutdown_now();
    assert_eq!((taken_back.len(), ran.get()), (BROOD, 0));
    taken_back.into_iter().for_each(Task::run);
    assert_eq!(ran.get(), BROOD / 2);
}
