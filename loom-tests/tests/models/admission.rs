//! What is accepted runs, and no more than the bound is accepted.

use crate::prelude::*;

fn race_a_submit_with_dropping(pool: ThreadPool) {
    let ran = Counter::default();
    let (inner, task) = (pool.handle(), ran.task());
    let submitter = thread::spawn(move || inner.execute(task).is_ok());
    drop(pool);
    let ran_by_termination = ran.get();
    assert_eq!(ran_by_termination, usize::from(submitter.join().unwrap()));
}

#[test]
fn submit_against_shutdown() {
    model(2, || {
        let pool = started(sized(1, 1, 4));
        // This leaves permits out, so that the race is with the fast path.
        unexplored(|| pool.submit(|| ()).unwrap().get().unwrap());
        race_a_submit_with_dropping(pool);
    });
}

#[test]
fn the_first_submit_against_shutdown() {
    model(3, || race_a_submit_with_dropping(sized(1, 1, 4).build().unwrap()));
}

#[test]
fn submit_against_shutdown_now() {
    // A plain task gets its permit and its slot in one step, and one with a priority in two.
    for priority in [0, 1] {
        model(3, move || {
            let pool = started(sized(1, 1, 4));
            let release = occupy(&pool);
            let inner = pool.handle();
            let submitter =
                thread::spawn(move || inner.with_priority(priority).execute(|| ()).is_ok());
            let taken = pool.shutdown_now().len();
            assert_eq!(taken, usize::from(submitter.join().unwrap()));
            release();
            finish(pool);
        });
    }
}

#[test]
fn the_bound_is_exact() {
    model(3, || {
        let (pool, ran) = (started(sized(1, 1, 3)), Counter::default());
        let release = occupy(&pool);
        let submit_two = |pool: PoolHandle, ran: Counter| {
            move || (0..2).filter(|_| pool.execute(ran.task()).is_ok()).count()
        };
        let other = thread::spawn(submit_two(pool.handle(), ran.clone()));
        let accepted = submit_two(pool.handle(), ran.clone())() + other.join().unwrap();
        assert_eq!(accepted, 3);
        loom::skip_branch();
        release();
        drop(pool);
        assert_eq!(ran.get(), 3);
    });
}

#[test]
fn a_smaller_queue_against_submit() {
    model(3, || {
        let pool = started(sized(1, 1, 8));
        let release = occupy(&pool);
        let inner = pool.handle();
        let submitter = thread::spawn(move || inner.execute(|| ()).is_ok());
        pool.adjust(Adjustment::new().queue_capacity(0)).unwrap();
        assert!(pool.execute(|| ()).is_err());
        assert_eq!(usize::from(submitter.join().unwrap()), pool.status().queue_size);
        release();
        finish(pool);
    });
}

#[test]
fn a_smaller_max_against_submit() {
    model(2, || {
        let (pool, ran) = (started(sized(2, 2, 0)), Event::default());
        let release = occupy(&pool);
        let (inner, task, wait) = (pool.handle(), ran.setter(), ran.waiter());
        // With no queue, a task that is accepted must run although the other worker stays busy.
        let submitter = thread::spawn(move || inner.execute(task).map(|()| wait()).is_ok());
        pool.adjust(Adjustment::new().core_threads(1).max_threads(1)).unwrap();
        submitter.join().unwrap();
        loom::skip_branch();
        release();
        drop(pool);
    });
}

#[test]
fn a_sweep_against_the_only_worker() {
    model(2, || {
        let (pool, first_ran) = (started(sized(1, 1, 8)), Counter::default());
        let release = occupy(&pool);
        let seen = first_ran.clone();
        let (second, dead) = unexplored(|| {
            pool.execute(first_ran.task()).unwrap();
            let second = pool.submit(move || seen.get()).unwrap();
            assert!(pool.submit(|| ()).unwrap().cancel() && pool.submit(|| ()).unwrap().cancel());
            (second, pool.submit(|| ()).unwrap())
        });
        release();
        // Lets the worker start without spending a preemption.
        thread::yield_now();
        dead.cancel();
        loom::skip_branch();
        assert_eq!(second.get().unwrap(), 1);
        finish(pool);
    });
}

#[test]
fn producers_against_a_consumer_across_blocks() {
    model(2, || {
        let (pool, ran) = (started(sized(1, 1, 8)), Counter::default());
        unexplored(|| pool.submit(|| ()).unwrap().get().unwrap());
        let (inner, task) = (pool.handle(), ran.task());
        let other = thread::spawn(move || inner.execute(task).unwrap());
        pool.execute(ran.task()).unwrap();
        other.join().unwrap();
        finish(pool);
        assert_eq!(ran.get(), 2);
    });
}
