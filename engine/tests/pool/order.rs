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
