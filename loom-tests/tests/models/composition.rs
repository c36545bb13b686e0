//! Stages, groups, scopes and lanes.

use crate::prelude::*;

use loom::cell::UnsafeCell;

/// Plain data, so that loom reports any two uses that nothing orders.
struct Unguarded(UnsafeCell<Vec<u8>>);

#[allow(unsafe_code)]
// SAFETY: loom panics before an access that could race.
unsafe impl Sync for Unguarded {}

#[allow(unsafe_code)]
impl Unguarded {
    fn new() -> Self {
        Self(UnsafeCell::new(Vec::new()))
    }

    fn push(&self, value: u8) -> Vec<u8> {
        // SAFETY: loom panics before an access that could race.
        let values = |values: *mut Vec<u8>| unsafe { &mut *values };
        self.0.with_mut(|pointer| {
            values(pointer).push(value);
            values(pointer).clone()
        })
    }
}

#[test]
fn attaching_a_stage_against_completion() {
    model(2, || {
        let pool = started(sized(1, 1, 4));
        assert_eq!(pool.submit(|| 1).unwrap().then_apply(|number| number + 1).get().unwrap(), 2);
        finish(pool);
    });
}

#[test]
fn attaching_a_stage_against_cancellation() {
    model(2, || {
        let pool = started(sized(1, 1, 1));
        let release = occupy(&pool);
        let task = pool.submit(|| ()).unwrap();
        let canceller = task.canceller();
        let other = thread::spawn(move || canceller.cancel());
        assert!(matches!(task.then_apply(|()| ()).get(), Err(TaskError::Cancelled)));
        assert!(other.join().unwrap());
        release();
        finish(pool);
    });
}

#[test]
fn cancelling_a_chain_against_completion() {
    model(2, || {
        let (pool, ran) = (started(sized(1, 1, 4)), Counter::default());
        let release = occupy(&pool);
        let stage = ran.task();
        let chain = unexplored(|| pool.submit(|| ()).unwrap().then_apply(move |()| stage()));
        release();
        let cancelled = chain.cancel();
        let handle = pool.handle();
        finish(pool);
        assert_eq!(
            (ran.get(), handle.status().state),
            (usize::from(!cancelled), PoolState::Terminated)
        );
    });
}

#[test]
fn a_stage_against_shutdown() {
    model(2, || {
        let pool = started(sized(1, 1, 4));
        let release = occupy(&pool);
        let chain = unexplored(|| pool.submit(|| ()).unwrap().then_apply(|()| ()));
        release();
        drop(pool);
        assert!(chain.is_done() && chain.get().is_ok());
    });
}

#[test]
fn a_group_against_its_members() {
    model(1, || {
        let ((first, one), (second, two)) = (promise(), promise());
        let others = [(first, 1), (second, 2)]
            .map(|(completer, value)| thread::spawn(move || completer.complete(value)));
        let all = all_of([one, two]);
        others.into_iter().for_each(|other| other.join().unwrap());
        assert_eq!(all.get().unwrap(), [1, 2]);
    });
}

#[test]
fn a_worker_in_get_against_its_stage_becoming_ready() {
    model(1, || {
        let (pool, finished) = (started(sized(1, 1, 4)), Event::default());
        let (completer, later) = promise();
        unexplored(|| {
            let first = pool.submit(|| ()).unwrap();
            first.wait_timeout(Duration::MAX);
            let (chain, finish_up) = (first.zip(later), finished.setter());
            let chain = chain.then_apply(move |_| finish_up());
            pool.wait_idle(Duration::MAX);
            pool.execute(|| chain.get().unwrap()).unwrap();
        });
        completer.complete(());
        loom::skip_branch();
        finished.waiter()();
        finish(pool);
    });
}

#[test]
fn a_priority_against_park() {
    model(3, || {
        let (pool, ran) = (started(sized(1, 1, 4)), Event::default());
        pool.with_priority(1).execute(|| ()).unwrap();
        pool.with_priority(1).execute(ran.setter()).unwrap();
        ran.waiter()();
        finish(pool);
    });
}

#[test]
fn a_priority_goes_first_while_it_is_sorted() {
    model(2, || {
        let (pool, plain_ran) = (started(sized(2, 2, 4)), Counter::default());
        let releases = [occupy(&pool), occupy(&pool)];
        // Each worker must take one of the two urgent tasks, and is held there.
        let (arrived, open) = ([(); 2].map(|()| Event::default()), Event::default());
        unexplored(|| {
            pool.execute(plain_ran.task()).unwrap();
            for arrived in &arrived {
                let (arrive, wait) = (arrived.setter(), open.waiter());
                pool.with_priority(1).execute(move || (arrive(), wait()).1).unwrap();
            }
        });
        releases.iter().for_each(|release| release());
        arrived.iter().for_each(|arrived| arrived.waiter()());
        assert_eq!(plain_ran.get(), 0);
        loom::skip_branch();
        open.setter()();
        finish(pool);
    });
}

#[test]
fn the_end_of_a_scope() {
    model(2, || {
        let (pool, borrowed) = (started(sized(1, 1, 4)), Unguarded::new());
        pool.scope(|scope| scope.execute(|| scope.execute(|| drop(borrowed.push(1)))));
        assert_eq!(borrowed.push(2), [1, 2]);
        finish(pool);
    });
}

#[test]
fn the_hand_over_in_a_lane() {
    model(1, || {
        let (pool, lane) = (started(sized(2, 2, 4)), Arc::new(Unguarded::new()));
        let (first, second) = (Arc::clone(&lane), lane);
        pool.ordered_by(0).execute(move || drop(first.push(1))).unwrap();
        let last = pool.ordered_by(0).submit(move || second.push(2)).unwrap();
        assert_eq!(last.get().unwrap(), [1, 2]);
        finish(pool);
    });
}

#[test]
fn the_hand_over_against_cancel() {
    model(2, || {
        let (pool, ran) = (started(sized(1, 1, 4)), Counter::default());
        let (gate, last_ran) = (Event::default(), Event::default());
        let second = unexplored(|| {
            pool.ordered_by(0).execute(gate.waiter()).unwrap();
            let second = pool.ordered_by(0).submit(ran.task()).unwrap();
            pool.ordered_by(0).execute(last_ran.setter()).unwrap();
            second
        });
        gate.setter()();
        let cancelled = second.cancel();
        finish(pool);
        last_ran.waiter()();
        assert_eq!(ran.get(), usize::from(!cancelled));
    });
}
