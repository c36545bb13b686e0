//! Histograms, alarms and autoscaling.

use crate::prelude::*;

#[test]
fn histograms_show_waiting_and_running() {
    in_own_process(|| {
        let pool = register("timed", 1, 1, 1_000_000);
        assert_eq!(manager().timings("timed").unwrap(), None);
        manager().monitor("timed", Monitoring::new().timing()).unwrap();
        let timings = || {
            pool.wait_idle(FOREVER).then(|| manager().timings("timed").unwrap().unwrap()).unwrap()
        };

        let gate = Gate::default();
        (0..2).for_each(|_| pool.execute(gate.task()).unwrap());
        gate.await_arrivals(1);
        thread::sleep(MOMENT);
        gate.open();
        for histogram in [timings().queue_wait, timings().run_time] {
            let long: u64 = histogram
                .buckets()
                .filter(|(bound, _)| *bound >= MOMENT)
                .map(|(_, count)| count)
                .sum();
            assert!(
                histogram.count() == 2 && long >= 1 && histogram.sum() >= MOMENT,
                "{histogram:?}"
            );
        }

        // From here on it samples, and scales the counts up.
        (0..200_000).for_each(|_| pool.execute(|| ()).unwrap());
        assert!((180_000..220_000).contains(&timings().run_time.count()));
        manager().monitor("timed", Monitoring::new()).unwrap();
        assert_eq!(manager().timings("timed").unwrap(), None);
    });
}

fn alarms(name: &str, monitoring: Monitoring) -> Journal<AlarmKind> {
    let raised = Journal::new();
    let notes = raised.clone();
    let callback = move |alarm: &Alarm| {
        // A callback may use the manager.
        manager().reset(&alarm.status.name).unwrap();
        notes.note(alarm.kind.clone());
    };
    manager().monitor(name, monitoring.on_alarm(callback)).unwrap();
    raised
}

#[test]
fn each_alarm_is_raised_once_in_its_quiet_period() {
    in_own_process(|| {
        let (log, quiet, loud) =
            (capture_log(), register("quiet", 1, 1, 10), register("loud", 1, 1, 10));
        let all = Monitoring::new().queue_alarm(100).rejection_alarm().slow_task_alarm(MOMENT);
        let (once, often) = (
            alarms("quiet", all.clone()),
            alarms("loud", all.clone().quiet_period(Duration::ZERO)),
        );
        let (_idle, never) = (register("idle", 1, 1, 10), alarms("idle", all));
        let _gates = (saturate(&quiet), saturate(&loud));
        eventually(|| (often.entries().len() > 10 && once.entries().len() >= 3).then_some(()));

        let raised = once.entries();
        assert_eq!(
            (raised.len(), never.entries().len(), lines_with(&log, "pool \"quiet\": ")),
            (3, 0, 3)
        );
        assert!(
            raised.contains(&AlarmKind::QueueUse { percent: 100 })
                && raised.contains(&AlarmKind::Rejections { count: 1 })
        );
        let is_slow = |kind: &AlarmKind| matches!(kind, AlarmKind::SlowTask { thread_name, running_for } if thread_name == "quiet-0" && *running_for >= MOMENT);
        assert!(raised.iter().any(is_slow));
        assert_eq!(
            often
                .entries()
                .iter()
                .filter(|kind| matches!(kind, AlarmKind::Rejections { .. }))
                .count(),
            1
        );
    });
}

#[test]
fn a_worker_that_goes_from_task_to_task_is_not_taken_for_a_slow_one() {
    in_own_process(|| {
        let pool = register("busy", 1, 1, 10);
        let reading = || {
            let inner = pool.clone();
            pool.submit(move || [inner.running_tasks(), inner.running_tasks()])
                .unwrap()
                .get()
                .unwrap()
        };
        let ([first, same], [second, _]) = (reading(), reading());
        assert!(
            first.len() == 1 && first == same && first != second && pool.running_tasks().is_empty()
        );
    });
}

#[test]
fn autoscaling_follows_the_backlog_until_the_core_is_set_by_hand() {
    in_own_process(|| {
        let pool = register("scaled", 1, 8, 100);
        manager()
            .autoscale("scaled", Autoscale::between(2, 4).at_backlog(5).cool_down(MOMENT))
            .unwrap();
        let reaches = |core| eventually(|| (sizes("scaled").0 == core).then_some(()));
        let is_on = || manager().is_autoscaling("scaled").unwrap();
        assert_eq!(sizes("scaled").0, 2);
        let gate = Gate::default();
        (0..20).for_each(|_| pool.execute(gate.task()).unwrap());
        gate.await_arrivals(4);
        gate.open();
        reaches(2);

        manager().adjust("scaled", Adjustment::new().queue_capacity(50)).unwrap();
        assert!(is_on());
        manager().adjust("scaled", Adjustment::new().core_threads(2)).unwrap();
        assert!(!is_on());
        manager().reset("scaled").unwrap();
        reaches(2);
        pool.adjust(Adjustment::new().core_threads(7)).unwrap();
        eventually(|| (!is_on()).then_some(()));
        assert_eq!(sizes("scaled").0, 7);
    });
}

#[test]
fn limits_that_make_no_sense_are_refused() {
    in_own_process(|| {
        register("small", 1, 4, 1);
        for rule in [
            Autoscale::between(3, 2),
            Autoscale::between(2, 5),
            Autoscale::between(1, 2).at_backlog(0),
        ] {
            assert!(matches!(
                manager().autoscale("small", rule),
                Err(ManagerError::InvalidLimit(_))
            ));
        }
        let error = manager().monitor("small", Monitoring::new().queue_alarm(101)).unwrap_err();
        assert_eq!(error.to_string(), "queue_alarm is 101, but it must be from 1 to 100");
    });
}
