//! Changing a running pool.

use crate::prelude::*;

fn sizes(core: usize, max: usize) -> Adjustment {
    Adjustment::new().core_threads(core).max_threads(max)
}

#[test]
fn an_adjustment_applies_whole_or_not_at_all() {
    let _watchdog = watchdog();
    let pool = pool(2, 4, 10);
    for (core, max) in [(8, 16), (1, 1)] {
        pool.adjust(sizes(core, max)).unwrap();
        assert_eq!((pool.status().core_threads, pool.status().max_threads), (core, max));
    }
    let before = pool.status();
    let error = pool.adjust(sizes(9, 3).keep_alive(MOMENT)).unwrap_err();
    assert_eq!(error.to_string(), "core_threads is 9, but it must be at most max_threads (3)");
    assert_eq!(pool.status(), before);
}

#[test]
fn a_larger_core_starts_threads_for_the_backlog_only() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 10);
    let gate = occupy(&pool, 1);
    (0..3).for_each(|_| pool.execute(gate.task()).unwrap());
    pool.adjust(sizes(8, 8)).unwrap();
    gate.await_arrivals(4);
    assert_eq!(load(&pool), (4, 4, 0));
}

#[test]
fn a_smaller_max_retires_idle_workers_at_once() {
    let _watchdog = watchdog();
    let stopped = Counter::default();
    let pool = sized(6, 6, 1).on_thread_stop(stopped.task()).build().unwrap();
    assert_eq!(pool.prestart_core_threads(), 6);
    let _gate = occupy(&pool, 1);
    pool.adjust(sizes(1, 1)).unwrap();
    assert_eq!(load(&pool), (1, 1, 0));
    pool.execute(|| ()).unwrap();
    until(|| stopped.get() == 5);
    assert_eq!(load(&pool), (1, 1, 1));
    assert!(pool.execute(|| ()).is_err());
}

#[test]
fn a_smaller_max_retires_busy_workers_as_their_tasks_end() {
    let _watchdog = watchdog();
    let pool = pool(3, 3, 2);
    let gates = [(); 3].map(|()| occupy(&pool, 1));
    let later = Gate::default();
    pool.adjust(sizes(1, 1)).unwrap();
    (0..2).for_each(|_| pool.execute(later.task()).unwrap());
    assert_eq!(load(&pool), (3, 3, 2));
    for (gate, left) in gates.iter().zip([2, 1]) {
        gate.open();
        until(|| pool.status().pool_size == left);
        assert_eq!((load(&pool), later.arrivals()), ((left, left, 2), 0));
        assert!(pool.execute(|| ()).is_err());
    }
}

#[test]
fn a_smaller_queue_keeps_what_it_holds() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 10);
    let mut gates = vec![occupy(&pool, 1)];
    gates.extend(
        std::iter::repeat_with(Gate::default)
            .take(10)
            .inspect(|gate| pool.execute(gate.task()).unwrap()),
    );
    pool.adjust(Adjustment::new().queue_capacity(3)).unwrap();
    for (index, gate) in gates.iter().enumerate() {
        gate.await_arrivals(1);
        assert_eq!(load(&pool), (1, 1, 10 - index));
        assert_eq!(pool.submit(|| ()).is_ok_and(|task| task.cancel()), 10 - index < 3);
        gate.open();
    }
}

#[test]
fn sleeping_workers_notice_a_new_keep_alive_or_core_size() {
    let _watchdog = watchdog();
    let pool = pool(4, 4, 0);
    pool.prestart_core_threads();
    pool.adjust(sizes(3, 4)).unwrap();
    for (change, before, after) in [
        (Adjustment::new().keep_alive(MOMENT), 4, 3),
        (Adjustment::new().core_threads(1), 3, 1),
        (Adjustment::new().allow_core_timeout(true), 1, 0),
    ] {
        assert_eq!(pool.status().pool_size, before);
        pool.adjust(change).unwrap();
        until(|| pool.status().pool_size == after);
    }
}

#[test]
fn a_larger_core_allows_for_a_spawn_in_progress() {
    let _watchdog = watchdog();
    let (spawn_gate, tasks, spawns) = (Gate::default(), Gate::default(), Counter::default());
    let wait = spawn_gate.task();
    let second_is_slow = move |builder: thread::Builder, body| {
        if spawns.add() == 1 {
            wait();
        }
        builder.spawn(body)
    };
    let pool = sized(2, 2, 1).spawner(second_is_slow).build().unwrap();
    pool.execute(tasks.task()).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| pool.execute(tasks.task()).unwrap());
        spawn_gate.await_arrivals(1);
        pool.execute(tasks.task()).unwrap();
        pool.adjust(sizes(3, 3)).unwrap();
        spawn_gate.open();
    });
    tasks.await_arrivals(3);
    tasks.open();
}
