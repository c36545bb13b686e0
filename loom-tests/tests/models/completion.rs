//! A task's end against everything that its handle can do. loom checks each access to the cell.

use crate::prelude::*;

/// Counts its drop.
struct Value(Counter);

impl Drop for Value {
    fn drop(&mut self) {
        self.0.task()();
    }
}

#[test]
fn completion_against_get() {
    model(3, || {
        let pool = started(sized(1, 1, 0));
        assert_eq!(pool.submit(|| 7).unwrap().get().unwrap(), 7);
        assert_eq!(pool.status().completed_count, 1);
        finish(pool);
    });
}

#[test]
fn completion_against_await() {
    model(3, || {
        let pool = started(sized(1, 1, 0));
        assert_eq!(loom::future::block_on(pool.submit(|| 7).unwrap()).unwrap(), 7);
        finish(pool);
    });
}

#[test]
fn completion_against_cancel() {
    model(2, || {
        let (pool, ran) = (started(sized(1, 1, 0)), Counter::default());
        let task = pool.submit(ran.task()).unwrap();
        let cancelled = task.cancel();
        assert_eq!(
            (task.get().is_err(), pool.status().task_count),
            (cancelled, u64::from(!cancelled))
        );
        finish(pool);
        assert_eq!(ran.get(), usize::from(!cancelled));
    });
}

#[test]
fn cancel_against_get_and_cancel() {
    model(2, || {
        let (pool, dropped) = (started(sized(1, 1, 1)), Counter::default());
        let (release, value) = (occupy(&pool), Value(dropped.clone()));
        let task = pool.submit(|| drop(value)).unwrap();
        let canceller = task.canceller();
        let other = thread::spawn(move || canceller.cancel());
        assert!(task.cancel() && dropped.get() == 1);
        assert!(matches!(task.get(), Err(TaskError::Cancelled)) && other.join().unwrap());
        release();
        finish(pool);
    });
}

#[test]
fn completion_against_dropping_the_handle() {
    model(3, || {
        let (pool, dropped) = (started(sized(1, 1, 0)), Counter::default());
        let value = Value(dropped.clone());
        let task = pool.submit(|| value).unwrap();
        // This keeps the cell, so freeing it cannot be what drops the value.
        let _canceller = task.canceller();
        drop(task);
        finish(pool);
        assert_eq!(dropped.get(), 1);
    });
}

#[test]
fn cancel_against_a_sleep_on_the_token() {
    model(2, || {
        let pool = started(sized(1, 1, 0));
        let task = pool.submit(|| CancelToken::current().sleep(Duration::MAX)).unwrap();
        task.cancel();
        assert!(matches!(task.get(), Ok(Err(TaskError::Cancelled)) | Err(TaskError::Cancelled)));
        finish(pool);
    });
}
