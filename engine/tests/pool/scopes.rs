//! Tasks that borrow. Each writes to the heap, so that AddressSanitizer sees one that comes too late.

use crate::prelude::*;

use std::panic::{AssertUnwindSafe, catch_unwind};

/// Has one task add one to each number, calls `meanwhile`, and checks that all have run.
fn add_one_to_each(pool: &PoolHandle, meanwhile: impl FnOnce()) {
    let mut numbers = vec![0_u8; 300];
    pool.scope(|scope| {
        numbers.iter_mut().for_each(|number| scope.execute(|| *number += 1));
        meanwhile();
    });
    assert_eq!(numbers, [1; 300]);
}

#[test]
fn every_task_runs_whatever_the_pool_does() {
    let _watchdog = watchdog();
    for (policy, capacity) in
        POLICIES.into_iter().flat_map(|policy| [(policy, 0), (policy, 3), (policy, 999)])
    {
        let builder = sized(2, 2, capacity).rejection(policy);
        let pool = builder.clone().build().unwrap();
        add_one_to_each(&pool, || ());
        pool.shutdown();
        add_one_to_each(&pool, || ());
        on_the_only_worker(builder, |pool| add_one_to_each(&pool, || ()));
    }
    let threadless =
        sized(1, 1, 1).spawner(|_, _| Err(std::io::Error::other("none"))).build().unwrap();
    add_one_to_each(&threadless, || ());
}

#[test]
fn a_refused_task_runs_on_its_submitter() {
    let _watchdog = watchdog();
    let (pool, mut names) = (pool(1, 1, 0), Vec::new());
    let _gate = occupy(&pool, 1);
    pool.scope(|scope| scope.execute(|| names.push(thread_name())));
    assert_eq!(names, [thread_name()]);
}

#[test]
fn queued_tasks_are_neither_evicted_nor_taken_back() {
    let _watchdog = watchdog();
    let pool = sized(1, 1, 301).rejection(RejectionPolicy::DiscardOldest).build().unwrap();
    let gate = occupy(&pool, 1);
    add_one_to_each(&pool, || {
        (0..10).for_each(|_| pool.execute(|| ()).unwrap());
        assert_eq!(pool.shutdown_now().len(), 1);
        gate.open();
    });
}

#[test]
fn a_panic_comes_out_after_all_the_tasks_are_done() {
    let _watchdog = watchdog();
    let pool = pool(1, 1, 100);
    for (in_body, expected) in [(false, "task"), (true, "body")] {
        let (gate, mut numbers) = (occupy(&pool, 1), vec![0; 50]);
        let caught = catch_unwind(AssertUnwindSafe(|| {
            pool.scope(|scope| {
                let _opens_as_the_body_ends = gate;
                scope.execute(|| explode("task"));
                numbers.iter_mut().for_each(|number| scope.execute(|| *number += 1));
                in_body.then(|| explode("body"));
            });
        }));
        assert_eq!((caught.unwrap_err().downcast_ref(), numbers), (Some(&expected), vec![1; 50]));
    }
}

fn halve<'scope>(scope: &'scope Scope<'scope, '_>, numbers: &'scope mut [u8]) {
    match numbers {
        [number] => *number += 1,
        _ => numbers
            .chunks_mut(numbers.len().div_ceil(2))
            .for_each(|half| scope.execute(|| halve(scope, half))),
    }
}

#[test]
fn tasks_add_tasks_to_their_scope() {
    let _watchdog = watchdog();
    let check = |pool: PoolHandle| {
        let mut numbers = vec![0; 5_000];
        pool.scope(|scope| halve(scope, &mut numbers));
        assert_eq!(numbers, [1; 5_000]);
    };
    for capacity in [2, 10_000] {
        let pool = pool(3, 3, capacity);
        for _ in 0..10 {
            let inner = pool.handle();
            check(pool.handle());
            pool.submit(move || check(inner)).unwrap().get().unwrap();
        }
        assert!(pool.wait_idle(FOREVER));
        on_the_only_worker(sized(1, 1, capacity), check);
    }
}

#[test]
fn a_map_borrows_its_items_and_its_results() {
    let _watchdog = watchdog();
    let (pool, words) = (pool(2, 2, 1), vec![String::from("one"), String::from("three")]);
    let length = 2;
    let starts: Vec<&str> = pool
        .scope(|scope| scope.map_bounded(&words, 8, |word| &word[..length]).flatten().collect());
    assert_eq!(starts, ["on", "th"]);
}

/// Writes through its borrow when it is dropped.
struct Marks<'a>(&'a mut u8);

impl Drop for Marks<'_> {
    fn drop(&mut self) {
        thread::yield_now();
        *self.0 += 1;
    }
}

#[test]
fn a_map_that_is_dropped_or_forgotten_does_not_outlive_its_scope() {
    let _watchdog = watchdog();
    let pool = pool(2, 2, 2);
    for _ in 0..500 {
        let (mut numbers, pulled) = (vec![0_u8; 20], Counter::default());
        pool.scope(|scope| {
            drop(
                scope
                    .map_bounded(numbers.iter_mut().inspect(|_| _ = pulled.add()), 10, Marks)
                    .next(),
            )
        });
        assert_eq!(numbers.iter().filter(|number| **number == 1).count(), pulled.get());
    }

    let (mut numbers, pulled) = (vec![0_u8; 20], Counter::default());
    pool.scope(|scope| {
        let items = numbers.iter_mut().inspect(|_| _ = pulled.add());
        let mut results = scope.map_bounded(items, 10, |number| *number += 1);
        results.next();
        forget(results);
    });
    assert_eq!(numbers.iter().filter(|number| **number == 1).count(), pulled.get());
}

/// `mem::forget`, with the value's bytes kept where a leak checker finds them.
fn forget<T>(value: T) {
    static KEPT: Mutex<Vec<usize>> = Mutex::new(Vec::new());
    KEPT.lock().unwrap().push(Box::into_raw(Box::new(value)).addr());
}
