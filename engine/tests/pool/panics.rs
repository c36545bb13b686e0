//! Panics stay in their task.

use crate::prelude::*;

fn panic_of<T>(task: TaskHandle<T>) -> Panic {
    match task.get() {
        Err(TaskError::Panicked(panic)) => panic,
        _ => panic!("the task should have panicked"),
    }
}

#[test]
fn the_handle_gets_the_message_and_the_payload() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 1);
    let throw = |payload| panic_of(pool.submit(|| std::panic::resume_unwind(payload)).unwrap());
    assert_eq!(throw(Box::new("static")).message(), "static");
    assert_eq!(throw(Box::new(String::from("formatted"))).message(), "formatted");
    assert_eq!(throw(Box::new(7_u8)).into_payload().downcast_ref(), Some(&7_u8));
}

#[test]
fn workers_survive_tasks_and_hooks_that_panic() {
    let _watchdog = watchdog();
    let plain = sized(2, 2, 200);
    let hostile =
        (plain.clone().on_thread_start(|| explode("start")).on_thread_stop(|| explode("stop")))
            .before_task(|| explode("before"))
            .after_task(|| explode("after"))
            .on_panic(|_| explode("panic"))
            .on_rejection(|_, _| explode("rejection"));
    for builder in [plain, hostile] {
        let seen = Journal::new();
        let notes = seen.clone();
        let pool =
            builder.on_panic(move |panic| notes.note(panic.message().to_owned())).build().unwrap();
        for _ in 0..50 {
            pool.execute(|| explode("boom")).unwrap();
            drop(pool.submit(|| explode("boom")).unwrap());
        }
        meet(&pool, 2);
        pool.shutdown();
        assert!(pool.execute(|| ()).is_err() && pool.await_termination(FOREVER));
        let status = pool.status();
        assert_eq!(
            (status.panicked_count, status.completed_count, status.largest_pool_size),
            (100, 102, 2)
        );
        assert_eq!(seen.entries(), ["boom"; 100]);
    }
}

/// Its destructor panics with another of its kind.
struct Bomb;

impl Drop for Bomb {
    fn drop(&mut self) {
        std::panic::resume_unwind(Box::new(Bomb));
    }
}

#[test]
fn destructors_that_panic_are_contained() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, 3).rejection(RejectionPolicy::DiscardOldest).build().unwrap();
    let gate = occupy(&pool, 1);
    let holding_a_bomb = || {
        let bomb = Bomb;
        pool.submit(move || drop(bomb)).unwrap()
    };
    assert!(holding_a_bomb().cancel());
    let evicted = holding_a_bomb();
    drop(pool.submit(|| Bomb).unwrap());
    pool.execute(|| std::panic::resume_unwind(Box::new(Bomb))).unwrap();
    let last = pool.submit(thread_name).unwrap();
    gate.open();
    assert_eq!(rejection(evicted), Some(RejectReason::Saturated));
    assert_eq!(last.get().unwrap(), "test-0");
}

#[test]
fn a_waker_that_panics_is_contained() {
    let _watchdog = watchdog();
    struct Hostile;
    impl std::task::Wake for Hostile {
        fn wake(self: Arc<Self>) {
            explode("wake");
        }
    }
    let (pool, gate) = (pool(1, 1, 1), Gate::default());
    let mut task = std::pin::pin!(pool.submit(gate.task()).unwrap());
    let waker = Arc::new(Hostile).into();
    assert!(task.as_mut().poll(&mut std::task::Context::from_waker(&waker)).is_pending());
    gate.open();
    assert_eq!(pool.submit(thread_name).unwrap().get().unwrap(), "test-0");
}

#[test]
fn only_a_panic_that_no_handle_sees_is_logged() {
    let _watchdog = watchdog();
    in_own_process(|| {
        let (log, pool) = (capture_log(), pool(1, 1, 10));
        let gate = occupy(&pool, 1);
        pool.execute(|| explode("executed")).unwrap();
        drop(pool.submit(|| explode("dropped early")).unwrap());
        let late = pool.submit(|| explode("dropped late")).unwrap();
        gate.open();
        panic_of(pool.submit(|| explode("seen")).unwrap());
        drop(late);
        let lines = log.entries();
        assert_eq!(lines.len(), 3, "{lines:?}");
        for (line, message) in lines.iter().zip(["executed", "dropped early", "dropped late"]) {
            assert!(line.contains("ERROR") && line.contains(message), "{line}");
        }
    });
}

#[test]
fn a_hook_whose_destructor_panics_on_the_last_worker_is_contained() {
    let _watchdog = watchdog();
    let (dropped, gate) = (Counter::default(), Gate::default());
    let held = Mutex::new((Bomb, dropped.on_drop()));
    let pool = sized(1, 1, 1).after_task(move || drop(held.lock())).build().unwrap();
    let (handle, wait) = (pool.handle(), gate.task());
    handle.execute(move || drop((wait(), pool))).unwrap();
    drop((handle, gate));
    until(|| dropped.get() == 1);
}
