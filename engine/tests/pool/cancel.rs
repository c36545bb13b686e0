//! Cancelling, and the token of a running task.

use crate::prelude::*;

#[test]
fn cancel_drops_the_closure_and_frees_the_place() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 1);
    let _gate = occupy(&pool, 1);
    let dropped = Counter::default();
    for round in 1..=2_000 {
        let held = dropped.on_drop();
        let task = pool.submit(move || drop(held)).unwrap();
        assert!(task.cancel() && task.is_done());
        assert_eq!((dropped.get(), load(&pool)), (round, (1, 1, 0)));
        assert!(task.cancel(), "it will still never start");
        assert!(matches!(task.get(), Err(TaskError::Cancelled)));
    }
}

#[test]
fn another_thread_cancels_while_one_waits() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 1);
    let _gate = occupy(&pool, 1);
    for wait in [TaskHandle::get, block_on] {
        let task = pool.submit(|| ()).unwrap();
        let canceller = task.canceller();
        let waiter = thread::spawn(move || wait(task));
        assert!(canceller.clone().cancel());
        assert!(matches!(waiter.join().unwrap(), Err(TaskError::Cancelled)));
    }
}

#[test]
fn a_running_task_is_asked_to_stop_and_the_next_is_not() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 1);
    let (started, has_started) = mpsc::channel();
    let sleeper = move || {
        let token = CancelToken::current();
        started.send(token.sleep(Duration::from_millis(1)).is_ok()).unwrap();
        token.sleep(FOREVER).is_err() && token.is_cancelled()
    };
    let task = pool.submit(sleeper).unwrap();
    assert!(has_started.recv().unwrap());
    assert!(!task.cancel());
    assert!(task.get().unwrap());
    assert!(!pool.submit(|| CancelToken::current().is_cancelled()).unwrap().get().unwrap());
    assert!(!CancelToken::current().is_cancelled());
}

#[test]
fn a_task_run_by_its_waiter_has_its_own_token() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 1);
    let (inner, gate) = (pool.handle(), Gate::default());
    let wait = gate.task();
    let cancelled = || CancelToken::current().is_cancelled();
    let parent = move || {
        wait();
        (inner.submit(cancelled).unwrap().get().unwrap(), cancelled())
    };
    let task = pool.submit(parent).unwrap();
    gate.await_arrivals(1);
    task.cancel();
    gate.open();
    assert_eq!(task.get().unwrap(), (false, true));
}

#[test]
fn a_finished_task_keeps_its_value() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 1);
    let task = pool.submit(|| 7).unwrap();
    assert!(task.wait_timeout(FOREVER) && !task.cancel());
    assert_eq!(task.get().unwrap(), 7);
}

#[test]
fn dropping_a_handle_cancels_nothing() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 1);
    let (gate, ran) = (occupy(&pool, 1), Counter::default());
    drop((pool.submit(ran.task()).unwrap(), gate, pool));
    assert_eq!(ran.get(), 1);
}

#[test]
fn a_cancelled_closures_destructor_may_use_the_pool() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 1);
    let _gate = occupy(&pool, 1);
    let (inner, seen) = (pool.handle(), Journal::new());
    let (notes, (sender, own_canceller)) = (seen.clone(), mpsc::channel::<Canceller>());
    let held = OnDrop::new(move || {
        notes.note((own_canceller.recv().unwrap().cancel(), inner.execute(|| ()).is_ok()))
    });
    let task = pool.submit(move || drop(held)).unwrap();
    sender.send(task.canceller()).unwrap();
    assert!(task.cancel());
    assert_eq!(seen.entries(), [(true, true)]);
}

#[test]
fn a_rejection_hook_may_cancel_the_evicted_task() {
    let _watchdog = watchdog();
    let (victim, answers) = (Arc::new(std::sync::OnceLock::<Canceller>::new()), Journal::new());
    let (known, notes) = (Arc::clone(&victim), answers.clone());
    let builder = sized(1, 1, 1).rejection(RejectionPolicy::DiscardOldest);
    let pool = builder
        .on_rejection(move |_, _| notes.note(known.get().unwrap().cancel()))
        .build()
        .unwrap();
    let _gate = occupy(&pool, 1);
    victim.set(pool.submit(|| ()).unwrap().canceller()).unwrap();
    pool.execute(|| ()).unwrap();
    assert_eq!(answers.entries(), [true]);
}

#[test]
fn a_waker_may_cancel_another_task_that_was_taken_back() {
    let _watchdog = watchdog();
    struct Cancels(Canceller, Journal<bool>);
    impl std::task::Wake for Cancels {
        fn wake(self: Arc<Self>) {
            self.1.note(self.0.cancel());
        }
    }
    let (pool, answers) = (pool(1, 1, 2), Journal::new());
    let _gate = occupy(&pool, 1);
    let [mut first, second] = [(); 2].map(|()| pool.submit(|| ()).unwrap());
    let waker = Arc::new(Cancels(second.canceller(), answers.clone())).into();
    assert!(
        std::pin::Pin::new(&mut first)
            .poll(&mut std::task::Context::from_waker(&waker))
            .is_pending()
    );
    assert_eq!((pool.shutdown_now().len(), answers.entries()), (2, vec![true]));
}
