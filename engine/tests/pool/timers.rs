//! Delayed and periodic tasks. Times are checked only from below, which load cannot break.

use crate::prelude::*;

use std::time::Instant;

const TICK: Duration = Duration::from_millis(2);

#[test]
fn timers_run_in_order_of_time_and_not_early() {
    let _watchdog = watchdog();
    let (pool, order) = (pool(1, 1, 0), Journal::new());
    let _far = pool.schedule(HOUR, || ()).unwrap();
    let timers = [30, 10, 20, 10, 0].map(|millis| {
        let (delay, order, earliest) =
            (Duration::from_millis(millis), order.clone(), Instant::now());
        let task =
            pool.schedule(delay, move || order.note((earliest + delay, Instant::now()))).unwrap();
        (earliest + delay, Instant::now() + delay, task)
    });
    let windows =
        timers.map(|(earliest, latest, task)| task.get().map(|()| (earliest, latest)).unwrap());
    let runs = order.entries();
    assert!(runs.iter().all(|(due, ran)| ran >= due));
    let latest_due = |due| windows.iter().find(|window| window.0 == due).unwrap().1;
    assert!(runs.windows(2).all(|pair| pair[0].0 <= latest_due(pair[1].0)));
}

#[test]
fn a_due_timer_gets_into_a_full_pool_and_user_code_stays_off_the_timer_thread() {
    let _watchdog = watchdog();
    for policy in POLICIES {
        let spawned_by = Journal::new();
        let notes = spawned_by.clone();
        let name = move |number| {
            notes.note(thread_name());
            format!("test-{number}")
        };
        let pool = sized(1, 1, 0).rejection(policy).thread_name(name).build().unwrap();
        pool.schedule(TICK, || ()).unwrap().get().unwrap();
        assert_ne!(spawned_by.entries(), ["pool-timer"]);

        let gate = occupy(&pool, 1);
        let timer = pool.schedule(TICK, thread_name).unwrap();
        until(|| pool.status().queue_size == 1);
        gate.open();
        assert_eq!(timer.get().unwrap(), "test-0");
    }
}

#[test]
fn a_timeout_drops_closures_off_the_timer_thread() {
    let _watchdog = watchdog();
    let (dropped_on, (_kept, never)) = (Journal::new(), promise::<()>());
    let notes = dropped_on.clone();
    let held = OnDrop::new(move || notes.note(thread_name()));
    failure(never.then_apply(|()| drop(held)).or_timeout(TICK));
    assert!(dropped_on.entries()[0].starts_with("pool-alarm-"));
}

#[test]
fn cancelling_frees_a_timer_at_once() {
    let _watchdog = watchdog();
    let (pool, dropped) = (pool(1, 1, 1), Counter::default());
    let (once, repeated) = (dropped.on_drop(), dropped.on_drop());
    let timers = [
        pool.schedule(FOREVER, || drop(once)).unwrap(),
        pool.schedule_at_fixed_rate(HOUR, FOREVER, move || _ = &repeated).unwrap(),
    ];
    assert!(pool.wait_idle(FOREVER) && timers.iter().all(TaskHandle::cancel));
    assert_eq!(dropped.get(), 2);
    assert_eq!(timers.map(failure), ["the task was cancelled"; 2]);
}

#[test]
fn a_shutdown_drops_only_its_own_timers_that_are_not_due() {
    let _watchdog = watchdog();
    let (pool, other, ran) = (pool(1, 1, 1), pool(1, 1, 1), Counter::default());
    let foreign = other.schedule(HOUR, || ()).unwrap();
    let pending = [
        pool.schedule(HOUR, ran.task()).unwrap(),
        pool.schedule_with_fixed_delay(HOUR, TICK, ran.task()).unwrap(),
    ];
    (0..100).for_each(|_| drop(pool.schedule(Duration::ZERO, ran.task()).unwrap()));
    pool.shutdown();
    assert_eq!(pending.map(rejection), [Some(RejectReason::ShutDown); 2]);
    assert!(pool.await_termination(FOREVER) && !foreign.is_done());
    assert_eq!(ran.get(), 100);
    pool.schedule(TICK, ran.task()).unwrap_err().into_task().run();
    pool.schedule_at_fixed_rate(TICK, TICK, ran.task()).unwrap_err().into_task().run();
    assert_eq!(ran.get(), 102);
}

#[test]
fn runs_never_overlap_and_keep_their_rhythm() {
    let _watchdog = watchdog();
    let pool = pool(4, 4, 10);
    for fixed_rate in [true, false] {
        let (sender, runs) = mpsc::channel();
        let run = move || {
            let began = Instant::now();
            thread::sleep(TICK * 2);
            sender.send((began, Instant::now())).unwrap();
        };
        let ticker = if fixed_rate {
            pool.schedule_at_fixed_rate(TICK, TICK, run)
        } else {
            pool.schedule_with_fixed_delay(TICK, TICK, run)
        };
        let seen: Vec<_> = runs.iter().take(10).collect();
        let pause = if fixed_rate { Duration::ZERO } else { TICK };
        assert!(seen.windows(2).all(|pair| pair[1].0 >= pair[0].1 + pause));
        assert!(ticker.unwrap().cancel());
        // The channel closes when the closure is dropped.
        runs.iter().for_each(drop);
    }
}

#[test]
fn a_run_that_was_held_up_is_followed_by_one_and_not_a_burst() {
    let _watchdog = watchdog();
    let (pool, (sender, runs), count) = (pool(1, 1, 10), mpsc::channel(), Counter::default());
    let run = move || {
        if count.add() == 0 {
            thread::sleep(TICK * 100);
        }
        _ = sender.send(Instant::now());
    };
    let _ticker = pool.schedule_at_fixed_rate(Duration::ZERO, TICK, run).unwrap();
    let ends: Vec<_> = runs.iter().take(12).collect();
    assert!(ends[11] - ends[0] >= TICK * 10);
}

#[test]
fn a_panic_and_a_refused_run_are_reported_and_the_task_goes_on() {
    let _watchdog = watchdog();
    in_own_process(|| {
        let log = capture_log();
        for policy in POLICIES {
            let (runs, hooked_on) = (Counter::default(), Journal::new());
            let (counted, notes) = (runs.clone(), hooked_on.clone());
            let pool = sized(1, 1, 0)
                .rejection(policy)
                .on_rejection(move |_, _| notes.note(thread_name()))
                .build()
                .unwrap();
            let gate = occupy(&pool, 1);
            let ticker = pool
                .schedule_at_fixed_rate(TICK, TICK, move || {
                    _ = (counted.add() == 1).then(|| explode("second run"))
                })
                .unwrap();
            until(|| hooked_on.entries().len() > 1);
            assert_eq!(runs.get(), 0);
            gate.open();
            until(|| runs.get() > 3);
            assert_eq!(pool.status().panicked_count, 1);
            assert!(hooked_on.entries().iter().all(|name| name.starts_with("pool-alarm-")));
            drop(pool);
            assert!(matches!(ticker.get(), Err(TaskError::Rejected(RejectReason::ShutDown))));
        }
        let lines_with = |text| log.entries().iter().filter(|line| line.contains(text)).count();
        assert!(lines_with("second run") == 5 && lines_with("was skipped") >= 5);
    });
}

#[test]
fn cancelling_a_periodic_task_reaches_the_run_in_progress() {
    let _watchdog = watchdog();
    let (pool, (sender, started)) = (pool(1, 1, 1), mpsc::channel());
    let run = move || {
        sender.send(()).unwrap();
        CancelToken::current().sleep(FOREVER).unwrap_err();
    };
    let ticker = pool.schedule_with_fixed_delay(Duration::ZERO, Duration::ZERO, run).unwrap();
    started.recv().unwrap();
    ticker.cancel();
    assert_eq!(started.iter().count(), 0);
}

#[test]
fn the_only_worker_gets_a_timer() {
    let _watchdog = watchdog();
    assert_eq!(
        on_the_only_worker(sized(1, 1, 1), |pool| pool
            .schedule(TICK, || 7)
            .unwrap()
            .get()
            .unwrap()),
        7
    );
}
