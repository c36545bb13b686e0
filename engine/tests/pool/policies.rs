//! What happens when the pool is full.

use crate::prelude::*;

/// One gated worker and a full queue. The gate comes last, so that it is dropped first.
fn full(builder: ThreadPoolBuilder) -> (ThreadPool, Vec<TaskHandle<usize>>, Gate) {
    let pool = builder.build().unwrap();
    let gate = occupy(&pool, 1);
    let capacity = pool.status().queue_capacity.unwrap();
    let waiting = (0..capacity).map(|index| pool.submit(move || index).unwrap()).collect();
    (pool, waiting, gate)
}

#[test]
fn abort_hands_the_task_back() {
    let _watchdog = watchdog();
    let (pool, _waiting, _gate) = full(sized(1, 1, 1));
    let ran = Counter::default();
    for rejected in [pool.execute(ran.task()).unwrap_err(), pool.submit(ran.task()).unwrap_err()] {
        assert_eq!(
            rejected.to_string(),
            "pool \"test\" refused the task: every thread is busy and the queue is full"
        );
        let before = ran.get();
        rejected.into_task().run();
        assert_eq!(ran.get(), before + 1);
    }
    assert_eq!((ran.get(), pool.status().rejected_count), (2, 2));
}

#[test]
fn a_discarded_task_is_dropped_and_its_handle_says_so() {
    let _watchdog = watchdog();
    use RejectionPolicy::{Discard, DiscardOldest};
    for (policy, capacity) in [(Discard, 2), (Discard, 0), (DiscardOldest, 0)] {
        let (pool, _waiting, _gate) = full(sized(1, 1, capacity).rejection(policy));
        let dropped = Counter::default();
        let held = dropped.on_drop();
        assert_eq!(
            rejection(pool.submit(move || drop(held)).unwrap()),
            Some(RejectReason::Saturated)
        );
        assert_eq!((dropped.get(), pool.status().rejected_count), (1, 1));
        assert_eq!(load(&pool), (1, 1, capacity));
    }
}

#[test]
fn discard_oldest_evicts_one_live_task_for_each_submit() {
    let _watchdog = watchdog();
    let (pool, mut waiting, gate) = full(sized(1, 1, 3).rejection(RejectionPolicy::DiscardOldest));
    assert!(waiting.remove(0).cancel());
    waiting.extend((3..6).map(|index| pool.submit(move || index).unwrap()));
    assert_eq!((load(&pool), pool.status().rejected_count), ((1, 1, 3), 2));
    for evicted in waiting.drain(..2) {
        assert_eq!(rejection(evicted), Some(RejectReason::Saturated));
    }
    gate.open();
    assert!(waiting.into_iter().map(|task| task.get().unwrap()).eq(3..6));
}

#[test]
fn discard_oldest_reaches_a_workers_deque() {
    let _watchdog = watchdog();
    let pool = pool(2, 2, 2);
    let _gate = occupy(&pool, 1);
    let inner = pool.handle();
    let parent = move || {
        let [oldest, next] = [(); 2].map(|()| inner.submit(|| ()).unwrap());
        inner.adjust(Adjustment::new().rejection(RejectionPolicy::DiscardOldest)).unwrap();
        inner.execute(|| ()).unwrap();
        (rejection(oldest), next.is_done())
    };
    assert_eq!(pool.submit(parent).unwrap().get().unwrap(), (Some(RejectReason::Saturated), false));
}

#[test]
fn caller_runs_on_the_submitting_thread() {
    let _watchdog = watchdog();
    let (pool, _waiting, _gate) = full(sized(1, 1, 1).rejection(RejectionPolicy::CallerRuns));
    assert_eq!(pool.submit(thread_name).unwrap().get().unwrap(), thread_name());
    assert!(matches!(pool.submit(|| explode("boom")).unwrap().get(), Err(TaskError::Panicked(_))));
    pool.execute(|| explode("boom")).unwrap();
    let status = pool.status();
    assert_eq!((status.rejected_count, status.completed_count), (3, 0));
}

#[test]
fn a_panic_under_caller_runs_leaves_the_callers_span() {
    let _watchdog = watchdog();
    let _subscriber = tracing::subscriber::set_default(tracing_subscriber::registry());
    let builder = sized(1, 1, 0).rejection(RejectionPolicy::CallerRuns).propagate_span(true);
    let (pool, _waiting, _gate) = full(builder);
    let span = tracing::info_span!("request").entered();
    pool.execute(|| explode("boom")).unwrap();
    assert_eq!(tracing::Span::current().id(), Some(span.id().unwrap()));
    drop(span);
    assert_eq!(tracing::Span::current().id(), None);
}

/// Runs `release` while a submitter is blocked, and returns what that submitter then gets.
fn blocked_until(
    release: impl FnOnce(&PoolHandle, &TaskHandle<usize>, &Gate),
) -> Result<(), RejectReason> {
    let (pool, waiting, gate) = full(sized(1, 1, 1).rejection(RejectionPolicy::Block));
    let (inner, (sender, answer)) = (pool.handle(), mpsc::channel());
    thread::spawn(move || sender.send(inner.execute(|| ()).map_err(|rejected| rejected.reason())));
    assert!(answer.recv_timeout(MOMENT).is_err());
    assert_eq!(pool.status().rejected_count, 0);
    release(&pool, &waiting[0], &gate);
    answer.recv().unwrap()
}

#[test]
fn a_blocked_submitter_uses_any_new_room() {
    let _watchdog = watchdog();
    assert_eq!(blocked_until(|_, _, gate| gate.open()), Ok(()));
    assert_eq!(blocked_until(|_, waiting, _| assert!(waiting.cancel())), Ok(()));
    for change in [Adjustment::new().queue_capacity(2), Adjustment::new().max_threads(2)] {
        assert_eq!(blocked_until(|pool, _, _| pool.adjust(change).unwrap()), Ok(()));
    }
}

#[test]
fn a_blocked_submitter_wakes_for_a_shutdown_or_a_new_policy() {
    let _watchdog = watchdog();
    assert_eq!(blocked_until(|pool, _, _| pool.shutdown()), Err(RejectReason::ShutDown));
    assert_eq!(blocked_until(|pool, _, _| drop(pool.shutdown_now())), Err(RejectReason::ShutDown));
    let abort = Adjustment::new().rejection(RejectionPolicy::Abort);
    assert_eq!(
        blocked_until(|pool, _, _| pool.adjust(abort).unwrap()),
        Err(RejectReason::Saturated)
    );
}

#[test]
fn many_blocked_submitters_lose_nothing() {
    let _watchdog = watchdog();
    for capacity in [0, 1, 50] {
        let pool = sized(2, 2, capacity).rejection(RejectionPolicy::Block).build().unwrap();
        let ran = Counter::default();
        thread::scope(|scope| {
            for _ in 0..8 {
                scope.spawn(|| (0..2_000).for_each(|_| pool.execute(ran.task()).unwrap()));
            }
        });
        drop(pool);
        assert_eq!(ran.get(), 16_000);
    }
}

#[test]
fn the_hook_sees_the_reason_and_the_status() {
    let _watchdog = watchdog();
    let seen = Journal::new();
    let notes = seen.clone();
    let hook = move |reason, status: &PoolStatus| {
        notes.note((reason, status.queue_size, status.rejected_count))
    };
    let (pool, _waiting, _gate) = full(sized(1, 1, 2).on_rejection(hook));
    pool.execute(|| ()).unwrap_err();
    pool.shutdown();
    pool.execute(|| ()).unwrap_err();
    assert_eq!(seen.entries(), [(RejectReason::Saturated, 2, 1), (RejectReason::ShutDown, 2, 2)]);
}

#[test]
fn a_handler_sends_the_task_to_another_pool() {
    let _watchdog = watchdog();
    let spare = ThreadPool::single("spare").build().unwrap();
    let overflow = spare.handle();
    let (pool, _waiting, _gate) =
        full(sized(1, 1, 1).rejection_handler(move |task| overflow.execute(|| task.run())));
    assert_eq!(pool.submit(thread_name).unwrap().get().unwrap(), "spare-0");

    let spare_gate = occupy(&spare, 1);
    assert!(pool.submit(|| ()).unwrap().cancel());
    assert_eq!(load(&pool), (1, 1, 1), "a task that was passed on has no place to free");
    let taken_back = pool.submit(|| ()).unwrap();
    drop((spare.shutdown_now(), spare_gate));
    assert_eq!(rejection(taken_back), Some(RejectReason::Saturated));
    assert_eq!(pool.execute(|| ()).unwrap_err().reason(), RejectReason::ShutDown);
}
