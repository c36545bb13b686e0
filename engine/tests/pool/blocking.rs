//! Tasks that block, and tasks that wait for tasks.

use crate::prelude::*;

#[test]
fn as_many_tasks_as_threads_meet_at_a_barrier() {
    let _watchdog = watchdog();
    for threads in [2, 3, 8, 40] {
        let pool = pool(threads, threads, 1_000);
        for _ in 0..100 {
            // Quick tasks first, so that the workers take batches.
            (0..200).for_each(|_| pool.execute(|| ()).unwrap());
            meet(&pool, threads);
        }
    }
}

#[test]
fn tasks_from_a_worker_meet_at_a_barrier() {
    let _watchdog = watchdog();
    let pool = pool(6, 6, 100);
    pool.prestart_core_threads();
    for _ in 0..300 {
        let (inner, barrier) = (pool.handle(), Arc::new(Barrier::new(6)));
        let parent = move || {
            for barrier in vec![barrier.clone(); 5] {
                inner.execute(move || _ = barrier.wait()).unwrap();
            }
            barrier.wait();
        };
        pool.submit(parent).unwrap().get().unwrap();
    }
}

#[test]
fn a_parked_worker_runs_the_child_of_a_blocked_task() {
    let _watchdog = watchdog();
    let pool = pool(2, 2, 10);
    pool.prestart_core_threads();
    for _ in 0..5_000 {
        let inner = pool.handle();
        let parent = move || {
            let (sender, receiver) = mpsc::channel();
            inner.execute(move || sender.send(thread_name()).unwrap()).unwrap();
            receiver.recv().unwrap() != thread_name()
        };
        assert!(pool.submit(parent).unwrap().get().unwrap());
    }
}

fn fibonacci(pool: PoolHandle, n: u64) -> u64 {
    let child = |n, inner: PoolHandle| pool.submit(move || fibonacci(inner, n)).unwrap();
    if n < 2 {
        n
    } else {
        [child(n - 1, pool.clone()), child(n - 2, pool.clone())]
            .map(|task| task.get().unwrap())
            .iter()
            .sum()
    }
}

#[test]
fn a_task_gets_its_children() {
    let _watchdog = watchdog();
    for (threads, capacity) in [(1, 1_000), (1, 1), (1, 0), (3, 1_000), (3, 2)] {
        let pool =
            sized(threads, threads, capacity).rejection(RejectionPolicy::Block).build().unwrap();
        let inner = pool.handle();
        assert_eq!(pool.submit(|| fibonacci(inner, 18)).unwrap().get().unwrap(), 2_584);
        let status = pool.status();
        assert_eq!(
            (status.completed_count, status.task_count, status.rejected_count),
            (8_361, 8_361, 0)
        );
    }
}

#[test]
fn get_runs_no_unrelated_task() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 10);
    let (inner, mutex, order) = (pool.handle(), Arc::new(Mutex::new(())), Journal::new());
    let notes = order.clone();
    let parent = move || {
        let _held = mutex.lock().unwrap();
        let (rival, note) = (Arc::clone(&mutex), notes.task("rival"));
        inner.execute(move || rival.lock().map(|_held| note()).unwrap()).unwrap();
        inner.submit(notes.task("child")).unwrap().get().unwrap();
    };
    pool.execute(parent).unwrap();
    assert!(pool.wait_idle(FOREVER));
    assert_eq!(order.entries(), ["child", "rival"]);
}

#[test]
fn get_leaves_another_pools_task_to_that_pool() {
    let _watchdog = watchdog();
    let (pool, other) = (pool(1, 1, 1), ThreadPool::single("other").build().unwrap());
    let gate = occupy(&other, 1);
    let child = other.submit(thread_name).unwrap();
    let parent = pool.submit(|| child.get().unwrap()).unwrap();
    assert!(!parent.wait_timeout(MOMENT));
    gate.open();
    assert_eq!(parent.get().unwrap(), "other-0");
}

#[test]
fn a_worker_does_not_wait_for_its_own_pool() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 1);
    let inner = pool.handle();
    let task = pool.submit(move || (inner.wait_idle(FOREVER), inner.await_termination(FOREVER)));
    assert_eq!(task.unwrap().get().unwrap(), (false, false));
}

#[test]
fn an_idle_pool_has_completed_its_handles() {
    let _watchdog = watchdog();
    let pool = pool(2, 2, 10);
    for _ in 0..20_000 {
        let task = pool.submit(|| ()).unwrap();
        assert!(pool.wait_idle(FOREVER) && task.is_done());
    }
    let _gate = occupy(&pool, 1);
    assert!(!pool.wait_idle(MOMENT));
}
