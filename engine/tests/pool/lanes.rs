//! Ordered lanes.

use crate::prelude::*;

fn hold_lane(pool: &PoolHandle, key: &str) -> Gate {
    let gate = Gate::default();
    pool.ordered_by(key).execute(gate.task()).unwrap();
    gate.await_arrivals(1);
    gate
}

#[test]
fn each_key_runs_one_at_a_time_in_order() {
    let _watchdog = watchdog();
    for (policy, capacity) in [
        (RejectionPolicy::Abort, 99_999),
        (RejectionPolicy::Block, 3),
        (RejectionPolicy::CallerRuns, 3),
        (RejectionPolicy::Block, 0),
    ] {
        let pool = sized(3, 4, capacity).rejection(policy).build().unwrap();
        let lanes: [_; 6] = std::array::from_fn(|_| Arc::new(Mutex::new(Vec::new())));
        thread::scope(|scope| {
            for (first, own) in lanes.chunks(2).enumerate() {
                let pool = &pool;
                scope.spawn(move || {
                    for index in 0..4_000 {
                        let lane = Arc::clone(&own[index % 2]);
                        let task = move || lane.try_lock().unwrap().push(index / 2);
                        pool.ordered_by((first, index % 2)).execute(task).unwrap();
                    }
                });
            }
        });
        drop(pool);
        assert!(lanes.iter().all(|lane| lane.lock().unwrap().iter().copied().eq(0..2_000)));
    }
}

#[test]
fn a_slow_key_uses_capacity_but_leaves_the_other_workers_free() {
    let _watchdog = watchdog();
    let pool = pool(3, 3, 5);
    let _slow = hold_lane(&pool, "slow");
    assert_eq!((0..100).filter(|_| pool.ordered_by("slow").execute(|| ()).is_ok()).count(), 5);
    assert_eq!((load(&pool), pool.status().task_count), ((1, 1, 5), 6));
    let _others = (hold_lane(&pool, "other"), occupy(&pool, 1));
    assert!(pool.execute(|| ()).is_err());
    assert_eq!(load(&pool), (3, 3, 5));
}

#[test]
fn the_lane_goes_on_after_a_panic_or_a_cancel() {
    let _watchdog = watchdog();
    let (pool, order) = (pool(1, 1, 4), Journal::new());
    let (gate, lane) = (occupy(&pool, 1), pool.ordered_by("key"));
    let [first, _, parked, last] =
        [0, 1, 2, 3].map(|index| lane.submit(order.task(index)).unwrap());
    assert!(first.cancel() && parked.cancel());
    assert_eq!(load(&pool), (1, 1, 2));
    lane.execute(|| explode("boom")).unwrap();
    lane.execute(order.task(4)).unwrap();
    pool.shutdown();
    gate.open();
    assert!(pool.await_termination(FOREVER) && last.is_done());
    assert_eq!((order.entries(), pool.status().panicked_count), (vec![1, 3, 4], 1));
}

#[test]
fn discard_oldest_evicts_the_oldest_of_lanes_and_queue() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, 3).rejection(RejectionPolicy::DiscardOldest).build().unwrap();
    let gate = hold_lane(&pool, "key");
    let submit = |keyed| {
        if keyed { pool.ordered_by("key").submit(|| ()) } else { pool.submit(|| ()) }.unwrap()
    };
    let mut tasks = Vec::from([true, false, true].map(submit));
    for keyed in [false, true, true, false] {
        tasks.push(submit(keyed));
        assert_eq!(
            (rejection(tasks.remove(0)), load(&pool)),
            (Some(RejectReason::Saturated), (1, 1, 3))
        );
    }
    gate.open();
    all_of(tasks).get().unwrap();
}

#[test]
fn shutdown_now_takes_back_a_lane_in_order() {
    let _watchdog = watchdog();
    let (pool, order) = (pool(1, 1, 10), Journal::new());
    let gate = occupy(&pool, 1);
    let handles = [0, 1, 2].map(|index| pool.ordered_by("key").submit(order.task(index)).unwrap());
    let tasks = pool.shutdown_now();
    assert_eq!(handles.map(rejection), [Some(RejectReason::ShutDown); 3]);
    gate.open();
    assert!(pool.await_termination(FOREVER));
    tasks.into_iter().for_each(Task::run);
    assert_eq!(order.entries(), [0, 1, 2]);
}

#[test]
fn a_refused_task_does_not_hold_up_its_lane() {
    let _watchdog = watchdog();
    let attempts = Counter::default();
    let spawner = move |builder: thread::Builder, body| match attempts.add() {
        0 => Err(std::io::Error::other("none")),
        _ => builder.spawn(body),
    };
    let pool = sized(1, 1, 1).spawner(spawner).build().unwrap();
    let _kept = pool.ordered_by("key").execute(|| ()).unwrap_err();
    pool.ordered_by("key").submit(|| ()).unwrap().get().unwrap();
}

#[test]
fn the_only_worker_gets_the_end_of_a_lane() {
    let _watchdog = watchdog();
    on_the_only_worker(ThreadPool::single("test"), |pool| {
        let (order, unrelated) = (Journal::new(), pool.ordered_by("other").submit(|| ()).unwrap());
        let mut tasks: Vec<_> = (0..20_000)
            .map(|index| pool.ordered_by("key").submit(order.task(index)).unwrap())
            .collect();
        tasks.remove(10_000).get().unwrap();
        all_of(tasks.into_iter().rev()).get().unwrap();
        assert!(order.entries().into_iter().eq(0..20_000) && !unrelated.is_done());
    });
}

#[test]
fn a_task_neither_waits_for_nor_overtakes_its_own_lane() {
    let _watchdog = watchdog();
    let (pool, ran) =
        (sized(1, 1, 1).rejection(RejectionPolicy::Block).build().unwrap(), Counter::default());
    let (inner, later) = (pool.handle(), ran.task());
    let task = move || {
        let lane = inner.ordered_by("key");
        (failure(lane.submit(later).unwrap()), lane.execute(|| ()).unwrap_err().reason())
    };
    let (message, reason) = pool.ordered_by("key").submit(task).unwrap().get().unwrap();
    assert_eq!(message, STUCK);
    drop(pool);
    assert_eq!((reason, ran.get()), (RejectReason::Saturated, 1));
}

const STUCK: &str = "the task failed: a task cannot wait for a later task of its own lane";

/// Runs `scenario` as a task of the lane "key": on a worker, and then on its submitter.
fn inside_a_lane(scenario: fn(&PoolHandle)) {
    let pool = sized(1, 1, 1).rejection(RejectionPolicy::CallerRuns).build().unwrap();
    let task = |filler: Option<(Gate, TaskHandle<()>)>| {
        let inner = pool.handle();
        move || {
            inner.adjust(Adjustment::new().queue_capacity(100)).unwrap();
            drop(filler);
            scenario(&inner);
            thread_name()
        }
    };
    assert_eq!(pool.ordered_by("key").submit(task(None)).unwrap().get().unwrap(), "test-0");
    assert!(pool.wait_idle(FOREVER));
    pool.adjust(Adjustment::new().queue_capacity(1)).unwrap();
    let filler = Some((occupy(&pool, 1), pool.submit(|| ()).unwrap()));
    assert_eq!(pool.ordered_by("key").submit(task(filler)).unwrap().get().unwrap(), thread_name());
}

fn later(pool: &PoolHandle) -> TaskHandle<u32> {
    pool.ordered_by("key").submit(|| 1).unwrap()
}

#[test]
fn a_wait_that_needs_a_later_task_of_its_own_lane_fails() {
    let _watchdog = watchdog();
    inside_a_lane(|pool| {
        let chain = (0..100_000).fold(later(pool), |chain, _| chain.then_apply(|sum| sum + 1));
        let inner = pool.clone();
        let joins_late = move |()| inner.ordered_by("key").submit(|| 1);
        assert_eq!(failure(chain), STUCK);
        assert_eq!(failure(later(pool).recover(|_| 0)), STUCK);
        assert_eq!(failure(pool.submit(|| 2).unwrap().zip(later(pool))), STUCK);
        assert_eq!(failure(all_settled([later(pool), pool.submit(|| 2).unwrap()])), STUCK);
        assert_eq!(failure(pool.submit(|| ()).unwrap().then_compose(joins_late)), STUCK);

        let results = as_completed([later(pool), pool.submit(|| 2).unwrap(), later(pool)]);
        let mut results: Vec<_> = results.map(|(index, outcome)| (index, outcome.ok())).collect();
        results.sort_unstable();
        assert_eq!(results, [(0, None), (1, Some(2)), (2, None)]);
    });
}

#[test]
fn a_wait_that_can_do_without_the_later_task_goes_on() {
    let _watchdog = watchdog();
    inside_a_lane(|pool| {
        let elsewhere = ThreadPool::single("elsewhere").build().unwrap();
        let rival = |outcome: Result<u32, &'static str>| {
            elsewhere.schedule(MOMENT, move || outcome).unwrap().fail_on_err()
        };
        assert_eq!(any_of([later(pool), rival(Ok(2))]).get().unwrap(), 2);
        assert_eq!(failure(any_of([later(pool), rival(Err("lost"))])), STUCK);
        let recovered = later(pool).zip(rival(Err("lost"))).recover(|_| (7, 7));
        assert_eq!(recovered.get().unwrap(), (7, 7));
        assert_eq!(failure(all_of([rival(Ok(2)), later(pool), rival(Ok(3))])), STUCK);
        assert!(matches!(later(pool).or_timeout(MOMENT).get(), Err(TaskError::TimedOut)));
    });
}

#[test]
fn a_refused_task_that_is_run_by_hand_may_wait_for_its_lane() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 1);
    let (gate, lane) = (hold_lane(&pool, "key"), pool.ordered_by("key"));
    let (earlier, elsewhere) =
        (lane.submit(|| 1).unwrap(), ThreadPool::single("elsewhere").build().unwrap());
    let refused = lane.execute(move || {
        drop(elsewhere.schedule(MOMENT, move || gate.open()).unwrap());
        assert_eq!(earlier.get().unwrap(), 1);
    });
    refused.unwrap_err().into_task().run();
}

#[test]
fn a_task_on_its_caller_does_not_wait_for_room_behind_itself() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, 0).rejection(RejectionPolicy::CallerRuns).build().unwrap();
    let (_gate, inner) = (occupy(&pool, 1), pool.handle());
    let task =
        pool.ordered_by("key").submit(move || inner.ordered_by("key").execute(|| ()).is_err());
    assert!(task.unwrap().get().unwrap());
}

#[test]
fn a_rejection_handler_cannot_overtake_a_lane() {
    let _watchdog = watchdog();
    let run_here = |task: Task| {
        task.run();
        Ok(())
    };
    let pool = sized(1, 1, 0).rejection_handler(run_here).build().unwrap();
    let _gate = hold_lane(&pool, "busy");
    assert!(pool.ordered_by("busy").execute(|| ()).is_err());
    assert_eq!(pool.ordered_by("idle").submit(thread_name).unwrap().get().unwrap(), thread_name());
}

#[test]
fn a_task_on_its_caller_does_not_wait_for_room_that_its_lane_holds() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, 1).rejection(RejectionPolicy::CallerRuns).build().unwrap();
    let (_gate, inner, filler) =
        (hold_lane(&pool, "other"), pool.handle(), pool.submit(|| ()).unwrap());
    let task = move || {
        filler.cancel();
        inner.ordered_by("own").execute(|| ()).unwrap();
        inner.ordered_by("other").execute(|| ()).is_err()
    };
    assert!(pool.ordered_by("own").submit(task).unwrap().get().unwrap());
}
