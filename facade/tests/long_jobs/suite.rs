//! What a batch does on any ledger.

use std::sync::Arc;
use std::time::Instant;

use threadpool_utils::ledger::Ledger;

use crate::prelude::*;

pub type AnyLedger = Arc<dyn Ledger>;

/// Makes a test of each case. `$open` gives a new ledger, and whatever must outlive it.
macro_rules! run_the_suite {
    ($open:expr $(, $attribute:meta)?) => {
        $crate::suite::run_the_suite! { @cases $open, [$($attribute)?],
            every_record_is_in_one_page failures_stay_until_their_pages_succeed a_restart_needs_its_failures_discarded
            bad_arguments_are_refused the_window_is_bounded_and_the_pool_is_never_flooded retries_back_off_without_a_worker
            a_cancelled_batch_resumes a_batch_is_a_job_on_its_own_single_thread an_evicted_page_runs_and_a_closed_pool_stops_it
            a_page_that_is_told_to_stop_has_not_failed
            ids_are_data batches_are_forgotten_and_expire a_running_batch_is_not_replaced
        }
    };
    (@cases $open:expr, $attributes:tt, $($case:ident)+) => {
        $($crate::suite::run_the_suite!(@case $open, $attributes, $case);)+
    };
    (@case $open:expr, [$($attribute:meta)?], $case:ident) => {
        #[test]
        $(#[$attribute])?
        fn $case() {
            let _watchdog = watchdog();
            let (ledger, _home) = $open;
            $crate::suite::$case(&(std::sync::Arc::new(ledger) as $crate::suite::AnyLedger));
        }
    };
}
pub(crate) use run_the_suite;

/// A page function that notes its pages in `seen`, and fails those in `failing`.
pub fn noting(
    seen: &Journal<Page>,
    failing: &'static [u64],
) -> impl Fn(&Page) -> Result<(), String> + use<> {
    let seen = seen.clone();
    move |page| {
        seen.note(page.clone());
        if failing.contains(&page.index) { Err(format!("no \0 {}", page.index)) } else { Ok(()) }
    }
}

pub fn succeed(_: &Page) -> Result<(), String> {
    Ok(())
}

pub fn sorted(seen: &Journal<Page>) -> Vec<Page> {
    let mut pages = seen.entries();
    pages.sort_by_key(|page| page.index);
    pages
}

pub fn failed(report: &Report) -> Vec<u64> {
    report.failed.iter().map(|page| page.index).collect()
}

pub fn every_record_is_in_one_page(ledger: &AnyLedger) {
    for (total, page_size, pages) in
        [(0, 10, 0), (1, 10, 1), (1_000, 10, 100), (1_001, 10, 101), (5, 1 << 52, 1)]
    {
        let (seen, progress) = (Journal::new(), Journal::new());
        let batch =
            Batch::new(&**ledger, format!("of {total}")).on_progress(|now| progress.note(now.done));
        let report = batch.run(total, page_size, noting(&seen, &[])).unwrap();
        assert_eq!(
            (report.pages, report.done, report.ran, report.cancelled),
            (pages, pages, pages, false)
        );
        assert!(sorted(&seen).into_iter().flat_map(|page| page.records).eq(0..total));
        assert!(progress.entries().is_sorted() && progress.entries().last() == Some(&pages));
        assert_eq!(batch.run(total, page_size, noting(&seen, &[])).unwrap().ran, 0);
    }
}

pub fn failures_stay_until_their_pages_succeed(ledger: &AnyLedger) {
    let (batch, first, second) = (Batch::new(&**ledger, "users"), Journal::new(), Journal::new());
    assert!(matches!(batch.retry(succeed), Err(BatchError::NothingToRetry)));
    let work = noting(&first, &[2, 49]);
    let report = batch
        .run(500, 10, move |page| if page.index == 7 { explode("boom") } else { work(page) })
        .unwrap();
    let errors: Vec<_> =
        report.failed.iter().map(|page| (page.index, page.error.as_str())).collect();
    assert_eq!(
        (report.done, errors),
        (47, vec![(2, "no \0 2"), (7, "the task panicked: boom"), (49, "no \0 49")])
    );
    assert_eq!(failed(&batch.run(500, 10, succeed).unwrap()), [2, 7, 49]);

    let report = Batch::new(&**ledger, "users").retry(noting(&second, &[49])).unwrap();
    assert_eq!(
        (report.done, report.ran, failed(&report), &sorted(&second)[0]),
        (49, 3, vec![49], &sorted(&first)[2])
    );
    assert!(batch.retry(succeed).unwrap().is_success());
    assert!(matches!(batch.retry(succeed), Err(BatchError::NothingToRetry)));

    let all_fail =
        Batch::new(&**ledger, "all fail").run(2_500, 1, |_| Err("é".repeat(5_000))).unwrap();
    assert!(failed(&all_fail).into_iter().eq(0..2_500) && all_fail.failed[0].error.len() == 2_000);
}

pub fn a_restart_needs_its_failures_discarded(ledger: &AnyLedger) {
    let (batch, first, second) = (Batch::new(&**ledger, "users"), Journal::new(), Journal::new());
    drop(batch.run(50, 10, noting(&first, &[1])).unwrap());
    for (total, page_size) in [(51, 10), (50, 5)] {
        assert!(
            batch
                .run(total, page_size, succeed)
                .unwrap_err()
                .to_string()
                .contains("a total of 50 and a page size of 10")
        );
    }
    assert!(matches!(batch.restart(80, 10, succeed), Err(BatchError::FailuresOutstanding(1))));
    let report = batch.discard_failures().restart(80, 10, noting(&second, &[])).unwrap();
    assert!(
        report.is_success() && report.ran == 8 && sorted(&first)[0].key != sorted(&second)[0].key
    );
    assert_eq!(Batch::new(&**ledger, "users").restart(30, 10, succeed).unwrap().ran, 3);
}

pub fn bad_arguments_are_refused(ledger: &AnyLedger) {
    let batch = |id: &str| Batch::new(&**ledger, id);
    for (result, message) in [
        (batch("a").run(5, 0, succeed), "the page size is 0, but it must be from 1"),
        (batch("a").run(u64::MAX, 1, succeed), "the total is 18446744073709551615"),
        (batch("a").in_flight(0).run(5, 1, succeed), "in_flight is 0"),
        (batch("").retry(succeed), "the length of the batch's id is 0"),
    ] {
        assert!(result.unwrap_err().to_string().starts_with(message));
    }
    assert_eq!(ledger.summary("a").unwrap(), None);
}

pub fn the_window_is_bounded_and_the_pool_is_never_flooded(ledger: &AnyLedger) {
    for (threads, at_once) in [(20, 5), (2, 2)] {
        let (pool, gate) = (
            ThreadPool::fixed("pages", threads).queue_capacity(0).build().unwrap(),
            Gate::default(),
        );
        let (batch, wait) =
            (Batch::new(&**ledger, threads.to_string()).pool(&pool).in_flight(5), gate.task());
        thread::scope(|scope| {
            scope.spawn(|| {
                assert!(
                    batch.run(300, 1, move |page| (wait(), succeed(page)).1).unwrap().is_success()
                )
            });
            gate.await_arrivals(at_once);
            thread::sleep(MOMENT);
            let in_flight = pool.status().task_count;
            gate.open();
            assert_eq!(in_flight, at_once as u64);
        });
        assert_eq!(pool.status().rejected_count, 0);
    }
}

pub fn retries_back_off_without_a_worker(ledger: &AnyLedger) {
    let (pool, attempts, flaky) =
        (ThreadPool::single("pages").build().unwrap(), Journal::new(), Counter::default());
    let notes = attempts.clone();
    let work = move |page: &Page| {
        notes.note((page.index, Instant::now()));
        if page.index == 0 || (page.index == 1 && flaky.add() == 0) { Err("again") } else { Ok(()) }
    };
    let report =
        Batch::new(&**ledger, "flaky").pool(&pool).retries(2, MOMENT).run(3, 1, work).unwrap();
    let attempts = attempts.entries();
    let times: Vec<_> =
        attempts.iter().filter(|(page, _)| *page == 0).map(|(_, time)| *time).collect();
    assert_eq!((failed(&report), attempts.len(), attempts[1].0, attempts[2].0), (vec![0], 6, 1, 2));
    assert!(times[1] - times[0] >= MOMENT && times[2] - times[1] >= MOMENT * 2);
}

pub fn a_cancelled_batch_resumes(ledger: &AnyLedger) {
    let (pool, stuck, seen) =
        (ThreadPool::fixed("pages", 2).build().unwrap(), Counter::default(), Journal::new());
    let (arrive, work) = (stuck.task(), noting(&seen, &[]));
    let sticks = move |page: &Page| match page.index {
        20.. => {
            (arrive(), CancelToken::current().sleep(FOREVER).map_err(|error| error.to_string())).1
        }
        _ => work(page),
    };
    let batch = || Batch::new(&**ledger, "users").pool(&pool);
    let report = batch().cancel_when(|| stuck.get() == 2).run(100, 1, sticks).unwrap();
    assert_eq!(
        (report.cancelled, report.done, report.failed.len()),
        (true, seen.entries().len() as u64, 0)
    );
    assert!(batch().run(100, 1, noting(&seen, &[])).unwrap().is_success());
    assert!(sorted(&seen).iter().map(|page| page.index).eq(0..100));
}

pub fn a_batch_is_a_job_on_its_own_single_thread(ledger: &AnyLedger) {
    for (capacity, pages) in [(0, 200), (100, 200), (100, 1 << 40)] {
        let pool = ThreadPool::single("jobs").queue_capacity(capacity).build().unwrap();
        let (jobs, ledger, own, key) =
            (Jobs::new(&pool), ledger.clone(), pool.handle(), format!("{capacity} {pages}"));
        let job = move |progress: Progress| {
            Batch::new(&*ledger, key)
                .pool(&own)
                .on_progress(|now| progress.set(now.done, now.pages))
                .run(pages, 1, succeed)
        };
        let id = jobs.start("sync", job).unwrap();
        if pages > 200 {
            until(
                || matches!(jobs.state(id), Some(JobState::Running { done: 1.., total }) if total == pages),
            );
            jobs.cancel(id);
        }
        assert!(
            matches!(jobs.wait(id, FOREVER), Some(JobState::Succeeded(report)) if report.is_success() != report.cancelled)
        );
    }
}

pub fn an_evicted_page_runs_and_a_closed_pool_stops_it(ledger: &AnyLedger) {
    let pool = ThreadPool::single("pages")
        .queue_capacity(1)
        .rejection(RejectionPolicy::DiscardOldest)
        .build()
        .unwrap();
    let gate = Gate::default();
    pool.execute(gate.task()).unwrap();
    thread::scope(|scope| {
        scope.spawn(|| {
            assert!(
                Batch::new(&**ledger, "evicted")
                    .pool(&pool)
                    .run(1, 1, succeed)
                    .unwrap()
                    .is_success()
            )
        });
        until(|| pool.status().task_count == 2);
        pool.execute(|| ()).unwrap();
        gate.open();
    });
    pool.shutdown();
    let error = Batch::new(&**ledger, "closed").pool(&pool).run(5, 1, succeed).unwrap_err();
    assert_eq!(error.to_string(), "the batch stopped: the pool is shut down");
    assert_eq!(Batch::new(&**ledger, "closed").run(5, 1, succeed).unwrap().ran, 5);
}

pub fn a_page_that_is_told_to_stop_has_not_failed(ledger: &AnyLedger) {
    for (is_a_job, capacity) in [(true, 10), (true, 0), (false, 10)] {
        let pool = ThreadPool::single("pages").queue_capacity(capacity).build().unwrap();
        let (jobs, asleep, id) =
            (Jobs::new(&pool), Counter::default(), format!("{is_a_job} {capacity}"));
        let (own, kept, batch_id, arrive) =
            (pool.handle(), ledger.clone(), id.clone(), asleep.task());
        let sleeps = move |_: &Page| (arrive(), CancelToken::current().sleep(FOREVER)).1;
        let run = move || Batch::new(&*kept, batch_id).pool(&own).run(3, 1, sleeps);
        if is_a_job {
            let job = jobs.start("key", |_| run()).unwrap();
            until(|| asleep.get() == 1);
            assert!(
                jobs.cancel(job)
                    && matches!(jobs.wait(job, FOREVER), Some(JobState::Succeeded(report)) if report.cancelled)
            );
            assert_ne!(jobs.start("key", |_| Err("the key is free")).unwrap(), job);
        } else {
            let driver = thread::spawn(run);
            until(|| asleep.get() == 1);
            drop(pool.shutdown_now());
            assert!(matches!(driver.join().unwrap(), Err(BatchError::Pool(_))));
        }
        assert!(Batch::new(&**ledger, id).run(3, 1, succeed).unwrap().is_success());
    }
}

pub fn ids_are_data(ledger: &AnyLedger) {
    let ids = [
        "a",
        "A",
        "a ",
        "a\0b",
        "a\0c",
        "a}:meta",
        "*",
        "%",
        "'; DROP TABLE batches; --",
        "../../x",
        "用户\r\n",
        "1",
        "01",
    ];
    for (total, id) in (1..).zip(ids) {
        assert_eq!(Batch::new(&**ledger, id).run(total, 1, succeed).unwrap().ran, total);
    }
    assert!(ids.iter().all(|id| ledger.forget(id).unwrap()));
}

pub fn batches_are_forgotten_and_expire(ledger: &AnyLedger) {
    let run = |id, expiry, failing| {
        Batch::new(&**ledger, id)
            .expire_after(expiry)
            .run(5, 1, noting(&Journal::new(), failing))
            .unwrap()
            .ran
    };
    assert_eq!(
        [run("failed", MOMENT, &[1]), run("kept", FOREVER, &[]), run("brief", MOMENT, &[])],
        [5; 3]
    );
    eventually(|| ledger.summary("brief").unwrap().is_none().then_some(()));
    assert_eq!(
        [run("failed", MOMENT, &[]), run("kept", FOREVER, &[]), run("brief", MOMENT, &[])],
        [0, 0, 5]
    );
    assert!(ledger.forget("failed").unwrap() && !ledger.forget("failed").unwrap());
    assert_eq!((ledger.failures("failed").unwrap(), run("failed", MOMENT, &[])), (vec![], 5));
}

pub fn a_running_batch_is_not_replaced(ledger: &AnyLedger) {
    let (pool, gate) = (ThreadPool::single("pages").build().unwrap(), Gate::default());
    let (batch, wait) = (Batch::new(&**ledger, "users").pool(&pool), gate.task());
    let (restart, forget) = thread::scope(|scope| {
        scope.spawn(|| {
            assert!(batch.run(3, 1, move |page| (wait(), succeed(page)).1).unwrap().is_success())
        });
        gate.await_arrivals(1);
        ((batch.restart(3, 1, succeed), ledger.forget("users")), gate.open()).0
    });
    assert!(matches!((restart, forget), (Err(BatchError::Busy), Err(BatchError::Busy))));
}

/// The version 1 samples hold a batch of ten pages, which was killed with pages 4 and 5 in flight
/// after page 3 had failed.
pub fn the_version_1_sample_resumes(ledger: &dyn Ledger) {
    let (batch, seen) = (Batch::new(ledger, "sample"), Journal::new());
    let report = batch.run(95, 10, noting(&seen, &[])).unwrap();
    assert!(sorted(&seen).iter().map(|page| page.index).eq(4..10));
    assert_eq!(sorted(&seen)[0].key, "0123456789abcdef0123456789abcdef-4");
    assert_eq!(
        (report.done, report.failed),
        (9, vec![FailedPage { index: 3, error: "HTTP 503".into() }])
    );
    assert!(batch.retry(succeed).unwrap().is_success());
}
