//! No task waits while a worker sleeps, or after the last one has left.

use crate::prelude::*;

#[test]
fn submit_against_park() {
    model(3, || {
        let (pool, ran) = (started(sized(1, 1, 4)), Event::default());
        pool.execute(|| ()).unwrap();
        pool.execute(ran.setter()).unwrap();
        ran.waiter()();
        finish(pool);
    });
}

#[test]
fn the_last_searcher_wakes_the_next() {
    model(2, || {
        let (pool, second_ran) =
            (started(sized(2, 2, 4).rejection(RejectionPolicy::DiscardOldest)), Event::default());
        pool.execute(second_ran.waiter()).unwrap();
        pool.execute(second_ran.setter()).unwrap();
        second_ran.waiter()();
        finish(pool);
    });
}

#[test]
fn a_batch_in_transit_against_park() {
    model(1, || {
        let (pool, second_ran) = (started(sized(2, 2, 4)), Event::default());
        // The worker that takes the batch must come from a task, not from a search.
        let release = occupy(&pool);
        // It must find that another has been at the injector, and the batch must lie in one block.
        unexplored(|| pool.submit(|| ()).unwrap().get().unwrap());
        pool.execute(second_ran.waiter()).unwrap();
        pool.execute(second_ran.setter()).unwrap();
        release();
        second_ran.waiter()();
        finish(pool);
    });
}

#[test]
fn a_local_push_against_park() {
    model(2, || {
        let (pool, child_ran) = (started(sized(2, 2, 4)), Event::default());
        let (inner, child, wait) = (pool.handle(), child_ran.setter(), child_ran.waiter());
        let parent = move || {
            inner.execute(child).unwrap();
            wait();
        };
        pool.execute(parent).unwrap();
        child_ran.waiter()();
        finish(pool);
    });
}

#[test]
fn a_spill_against_park() {
    model(2, || {
        let (pool, last_ran) = (started(sized(2, 2, 8)), Event::default());
        let (inner, last, wait) = (pool.handle(), last_ran.setter(), last_ran.waiter());
        let release = occupy(&pool);
        let parent = move || {
            // A modelled deque holds two.
            unexplored(|| (0..2).for_each(|_| inner.execute(|| ()).unwrap()));
            release();
            inner.execute(last).unwrap();
            wait();
        };
        pool.execute(parent).unwrap();
        last_ran.waiter()();
        finish(pool);
    });
}

#[test]
fn two_first_pushes_share_one_block() {
    model(2, || {
        let (pool, ran) = (started(sized(1, 1, 4)), Counter::default());
        let (other, task) = (pool.handle(), ran.task());
        let submitter = thread::spawn(move || other.execute(task).unwrap());
        pool.execute(ran.task()).unwrap();
        submitter.join().unwrap();
        finish(pool);
        assert_eq!(ran.get(), 2);
    });
}

#[test]
fn steal_against_pop() {
    model(2, || {
        let (pool, ran, last_ran) = (started(sized(2, 2, 4)), Counter::default(), Event::default());
        let (inner, first, last) = (pool.handle(), ran.task(), last_ran.setter());
        let parent = move || {
            inner.execute(first).unwrap();
            inner.execute(last).unwrap();
        };
        pool.execute(parent).unwrap();
        last_ran.waiter()();
        finish(pool);
        assert_eq!(ran.get(), 1);
    });
}

#[test]
fn keep_alive_exit_against_submit() {
    model(3, || {
        let (pool, ran) = (started(sized(0, 1, 4).keep_alive(Duration::ZERO)), Event::default());
        pool.execute(|| ()).unwrap();
        pool.execute(ran.setter()).unwrap();
        ran.waiter()();
        finish(pool);
    });
}

#[test]
fn a_blocked_submitter_against_a_release() {
    model(3, || {
        let pool = started(sized(1, 1, 0).rejection(RejectionPolicy::Block));
        pool.execute(|| ()).unwrap();
        pool.execute(|| ()).unwrap();
        finish(pool);
    });
}

#[test]
fn a_blocked_submitter_against_a_release_in_a_run() {
    model(2, || {
        let pool = started(sized(1, 1, 2).rejection(RejectionPolicy::Block));
        let (release, submitted) = (occupy(&pool), Event::default());
        let (arrived, open) = (Event::default(), Event::default());
        unexplored(|| {
            // A run goes on only to the first of a modelled block's two slots.
            let (arrive, wait) = (arrived.setter(), open.waiter());
            pool.execute(move || (arrive(), wait()).1).unwrap();
            pool.execute(submitted.waiter()).unwrap();
            release();
            arrived.waiter()();
            pool.execute(|| ()).unwrap();
        });
        open.setter()();
        pool.execute(|| ()).unwrap();
        submitted.setter()();
        finish(pool);
    });
}

#[test]
fn wait_idle_against_the_last_task() {
    model(3, || {
        let pool = started(sized(1, 1, 1));
        let task = pool.submit(|| ()).unwrap();
        assert!(pool.wait_idle(Duration::MAX) && task.is_done());
        finish(pool);
    });
}
