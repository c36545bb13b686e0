//! The bounded map.

use crate::prelude::*;

#[test]
fn results_come_in_order_and_a_panic_fails_one() {
    let _watchdog = watchdog();
    let pool = pool(3, 3, 100);
    let results =
        pool.map_bounded(0..5_000, 16, |item| if item == 77 { explode("boom") } else { item });
    assert!(results.map(Result::ok).eq((0..5_000).map(|item| (item != 77).then_some(item))));
}

#[test]
fn exactly_the_window_is_in_flight() {
    let _watchdog = watchdog();
    let (pool, gate, pulled) = (pool(8, 8, 100), Gate::default(), Counter::default());
    let (items, wait) = (std::iter::repeat_with(pulled.task()), gate.task());
    let results = pool.map_bounded(items, 5, move |()| wait());
    let consumer = thread::spawn(|| results.take(10).count());
    gate.await_arrivals(5);
    assert_eq!((pulled.get(), pool.status().task_count), (5, 5));
    gate.open();
    assert_eq!((consumer.join().unwrap(), pulled.get()), (10, 14));
}

#[test]
fn its_own_backlog_is_never_rejected() {
    let _watchdog = watchdog();
    for (policy, capacity) in POLICIES.into_iter().flat_map(|policy| [(policy, 0), (policy, 2)]) {
        let builder = sized(2, 2, capacity).rejection(policy);
        let check = |pool: PoolHandle| {
            assert!(pool.map_bounded(0..2_000, 64, |item| item).map(Result::unwrap).eq(0..2_000));
            assert_eq!(pool.status().rejected_count, 0);
        };
        check(builder.clone().build().unwrap().handle());
        on_the_only_worker(builder, check);
    }
}

#[test]
fn a_result_does_not_wait_for_the_window_to_fill() {
    let _watchdog = watchdog();
    let (pool, gate) = (pool(1, 1, 1), Gate::default());
    let wait = gate.task();
    let mut results =
        pool.map_bounded(0..10, 10, move |item| (item > 0).then(&wait).map_or(item, |()| item));
    assert_eq!(results.next().unwrap().unwrap(), 0);
    gate.open();
    assert_eq!(results.count(), 9);
}

#[test]
fn after_a_shutdown_each_item_says_so() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 1);
    pool.shutdown();
    let results: Vec<_> = pool.map_bounded(0..3, 2, |item| item).collect();
    assert!(matches!(
        results[..],
        [Err(TaskError::Rejected(RejectReason::ShutDown)), Err(_), Err(_)]
    ));
}

#[test]
#[should_panic = "in_flight is 0, but it must be at least 1"]
fn a_window_of_zero_is_refused() {
    drop(pool(1, 1, 1).map_bounded(0..3, 0, |item| item));
}
