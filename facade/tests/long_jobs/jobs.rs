//! Background jobs.

use crate::prelude::*;

fn returning<T>(value: T) -> impl FnOnce(Progress) -> Result<T, String> {
    |_| Ok(value)
}

fn gated(gate: &Gate) -> impl FnOnce(Progress) -> Result<u32, String> + use<> {
    let wait = gate.task();
    move |progress| {
        progress.set(3, 10);
        wait();
        Ok(7)
    }
}

fn shown(jobs: &Jobs<u32>, id: JobId, timeout: Duration) -> String {
    match jobs.wait(id, timeout) {
        Some(JobState::Failed(error)) => error.to_string(),
        state => format!("{state:?}"),
    }
}

#[test]
fn thirty_two_racers_start_one_job() {
    let _watchdog = watchdog();
    let pool = ThreadPool::fixed("jobs", 2).build().unwrap();
    let (jobs, ran, ready) = (Jobs::new(&pool), Counter::default(), Barrier::new(32));
    let race = || {
        let start = |round: usize| {
            let ran = ran.clone();
            ready.wait();
            jobs.start(&round.to_string(), move |_| Ok::<_, String>(ran.add())).unwrap()
        };
        (0..100).map(start).collect::<Vec<_>>()
    };
    let ids = thread::scope(|scope| {
        [(); 32].map(|()| scope.spawn(race)).map(|racer| racer.join().unwrap())
    });
    assert!(ids.iter().all(|seen| *seen == ids[0]) && pool.wait_idle(FOREVER));
    assert_eq!(ran.get(), 100);
}

#[test]
fn a_job_goes_from_queued_through_running_to_its_result() {
    let _watchdog = watchdog();
    let (pool, gate) = (ThreadPool::single("jobs").build().unwrap(), Gate::default());
    let jobs = Jobs::new(&pool);
    let (first, second) =
        (jobs.start("a", gated(&gate)).unwrap(), jobs.start("b", returning(8)).unwrap());
    gate.await_arrivals(1);
    assert_eq!(
        [first, second].map(|id| shown(&jobs, id, MOMENT)),
        ["Some(Running { done: 3, total: 10 })", "Some(Queued)"]
    );
    gate.open();
    assert_eq!(
        [first, second].map(|id| shown(&jobs, id, FOREVER)),
        ["Some(Succeeded(7))", "Some(Succeeded(8))"]
    );
    assert_eq!(
        (jobs.start("a", returning(9)).unwrap(), first.to_string().parse()),
        (first, Ok(first))
    );
}

#[test]
fn a_failed_job_keeps_its_reason_and_may_start_again() {
    let _watchdog = watchdog();
    let pool = ThreadPool::single("jobs").build().unwrap();
    let jobs = Jobs::new(&pool);
    let failed = jobs.start("key", |_| Err("no rows")).unwrap();
    assert_eq!(shown(&jobs, failed, FOREVER), "the task failed: no rows");
    let panicked = jobs.start("key", |_| -> Result<u32, String> { explode("boom") }).unwrap();
    assert_eq!(shown(&jobs, panicked, FOREVER), "the task panicked: boom");
    assert_eq!(
        shown(&jobs, jobs.start("key", returning(1)).unwrap(), FOREVER),
        "Some(Succeeded(1))"
    );
    assert!(jobs.state(failed).unwrap().is_finished());
}

#[test]
fn cancelling_frees_a_queued_jobs_key_and_asks_a_running_one() {
    let _watchdog = watchdog();
    let (pool, gate) = (ThreadPool::single("jobs").build().unwrap(), Gate::default());
    let (jobs, wait) = (Jobs::new(&pool), gate.task());
    let slow_to_notice = move |_| {
        wait();
        CancelToken::current().sleep(FOREVER).map(|()| 0)
    };
    let (running, queued) =
        (jobs.start("a", slow_to_notice).unwrap(), jobs.start("b", returning(1)).unwrap());
    gate.await_arrivals(1);
    assert!(jobs.cancel(running) && jobs.cancel(queued) && !jobs.cancel(queued));
    assert_eq!(shown(&jobs, queued, Duration::ZERO), "the task was cancelled");
    assert_ne!(jobs.start("b", returning(1)).unwrap(), queued);
    assert_eq!(jobs.start("a", returning(1)).unwrap(), running);
    gate.open();
    assert_eq!(shown(&jobs, running, FOREVER), "the task failed: the task was cancelled");
}

#[test]
fn a_job_that_is_refused_evicted_or_taken_back_frees_its_key() {
    let _watchdog = watchdog();
    for policy in [RejectionPolicy::Block, RejectionPolicy::CallerRuns, RejectionPolicy::Discard] {
        let pool = ThreadPool::single("jobs").queue_capacity(1).rejection(policy).build().unwrap();
        let (jobs, gate) = (Jobs::new(&pool), Gate::default());
        jobs.start("running", gated(&gate)).unwrap();
        let evicted = jobs.start("evicted", returning(1)).unwrap();
        assert_eq!(
            jobs.start("refused", returning(1)).unwrap_err().reason(),
            RejectReason::Saturated
        );

        pool.adjust(Adjustment::new().rejection(RejectionPolicy::DiscardOldest)).unwrap();
        pool.execute(|| ()).unwrap();
        assert!(shown(&jobs, evicted, Duration::ZERO).starts_with("the task was rejected"));

        pool.adjust(Adjustment::new().queue_capacity(3)).unwrap();
        let again = ["evicted", "refused"].map(|key| jobs.start(key, returning(1)).unwrap());
        let _held = pool.shutdown_now();
        assert_eq!(
            again.map(|id| shown(&jobs, id, Duration::ZERO)),
            ["the task was rejected: the pool is shut down"; 2]
        );
    }
}

#[test]
fn finished_jobs_are_forgotten_by_age_and_by_number() {
    let _watchdog = watchdog();
    let (pool, gate) = (ThreadPool::fixed("jobs", 2).build().unwrap(), Gate::default());
    let jobs = Jobs::new(&pool).keep_at_most(3).keep_for(FOREVER);
    let running = jobs.start("running", gated(&gate)).unwrap();
    let finish = |key: u32| {
        jobs.start(&key.to_string(), returning(key))
            .inspect(|id| drop(jobs.wait(*id, FOREVER)))
            .unwrap()
    };
    let ids: Vec<_> = (0..5).map(finish).collect();
    assert!(ids.iter().map(|id| jobs.state(*id).is_some()).eq([false, false, true, true, true]));
    assert!(finish(4) == ids[4] && finish(0) != ids[0]);

    let jobs = jobs.keep_for(MOMENT);
    eventually(|| jobs.state(ids[4]).is_none().then_some(()));
    assert!(jobs.start("4", returning(4)).unwrap() != ids[4] && jobs.state(running).is_some());
}

#[test]
fn the_example_service_answers_at_once_and_serves_the_state() {
    let _watchdog = watchdog();
    let (_service, mut lines) = Running::with_lines(example("job_service").arg("127.0.0.1:0"));
    let url = lines.next().unwrap();
    let [first, again] =
        [(); 2].map(|()| request("POST", &format!("{url}/reports/May"), &[], "").json());
    assert_eq!(first, again);
    let job = format!("{url}{}", first["job"].as_str().unwrap());
    assert_eq!(eventually(|| get(&job).json().get("result").cloned()), "ten chapters on May");
    assert_eq!(get(&format!("{url}/jobs/7")).status, 404);
}

#[test]
fn a_storm_of_refusals_does_not_make_a_job_run_again() {
    let _watchdog = watchdog();
    let pool = ThreadPool::single("jobs").build().unwrap();
    let jobs = Jobs::new(&pool).keep_at_most(3);
    let done = jobs.start("done", returning(1)).unwrap();
    jobs.wait(done, FOREVER);
    pool.shutdown();
    assert!((0..10).all(|_| jobs.start("refused", returning(1)).is_err()));
    assert_eq!(jobs.start("done", returning(2)).unwrap(), done);
}
