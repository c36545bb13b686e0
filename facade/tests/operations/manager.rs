//! Named pools.

use crate::prelude::*;

#[test]
fn pools_are_registered_found_and_listed() {
    in_own_process(|| {
        register("mail", 1, 2, 3);
        let name = || thread::current().name().unwrap().to_owned();
        assert_eq!(
            ThreadPoolUtils::pool("mail").unwrap().submit(name).unwrap().get().unwrap(),
            "mail-0"
        );
        assert_eq!(
            ThreadPoolUtils::pool("mial").unwrap_err().to_string(),
            r#"no pool is named "mial"; the pools are ["mail", "myPool"]"#
        );
        for taken in ["mail", "myPool"] {
            let error = ThreadPoolUtils::register(ThreadPool::builder(taken)).unwrap_err();
            assert_eq!(
                error.to_string(),
                format!(r#"the name "{taken}" is taken; the pools are ["mail", "myPool"]"#)
            );
        }
        assert!(ThreadPoolUtils::init(ThreadPool::builder("mail")).is_err());
        assert!(manager().statuses().iter().map(|status| &status.name).eq(["mail", "myPool"]));
    });
}

#[test]
fn adjusting_twice_and_resetting_is_logged() {
    in_own_process(|| {
        let (log, _pool) = (capture_log(), register("orders", 10, 20, 100));
        for (core, max) in [(30, 40), (2, 5)] {
            manager()
                .adjust(
                    "orders",
                    Adjustment::new().core_threads(core).max_threads(max).queue_capacity(7),
                )
                .unwrap();
            assert_eq!(sizes("orders"), (core, max, Some(7)));
        }
        assert!(manager().adjust("orders", Adjustment::new().max_threads(1)).is_err());
        manager().reset("orders").unwrap();
        assert_eq!(sizes("orders"), (10, 20, Some(100)));
        assert_eq!(
            lines_with(
                &log,
                "core_threads: 2 -> 10, max_threads: 5 -> 20, queue_capacity: Some(7) -> Some(100)"
            ),
            1
        );
        assert_eq!(lines_with(&log, "pool changed"), 3);
    });
}

#[test]
fn shutdown_all_lets_pools_hand_work_to_each_other() {
    in_own_process(|| {
        let (first, last, ran) =
            (register("z", 1, 1, 10), register("a", 1, 1, 10), Counter::default());
        let (task, watched) = (ran.task(), last.clone());
        let hand_on = move || {
            until(|| watched.status().state != PoolState::Running);
            watched.execute(|| ThreadPoolUtils::execute(task).unwrap()).unwrap();
        };
        first.execute(hand_on).unwrap();
        ThreadPoolUtils::shutdown_all().get().unwrap();
        assert_eq!(ran.get(), 1);
        assert!(manager().statuses().iter().all(|status| status.state == PoolState::Terminated));
    });
}

#[test]
fn shutdown_all_says_when_it_gave_up() {
    in_own_process(|| {
        let pool = ThreadPoolUtils::register(ThreadPool::single("stuck").shutdown_timeout(MOMENT))
            .unwrap();
        pool.execute(|| thread::sleep(FOREVER)).unwrap();
        assert!(
            ThreadPoolUtils::shutdown_all().get().unwrap_err().to_string().contains("abandoned")
        );
    });
}

#[cfg(unix)]
#[test]
#[allow(unsafe_code)]
fn the_example_service_finishes_its_tasks_on_sigterm() {
    let _watchdog = watchdog();
    let (mut service, mut lines) =
        Running::with_lines(example("graceful_shutdown").arg("127.0.0.1:0"));
    let url = lines.next().unwrap() + "/mail";
    (0..5).for_each(|_| assert_eq!(request("POST", &url, &[], "").status, 202));
    // SAFETY: it signals this test's own child.
    unsafe { libc::kill(service.0.id() as i32, libc::SIGTERM) };
    let lines: Vec<_> = lines.collect();
    assert!(
        lines[..5].iter().all(|line| line.ends_with("mail sent")) && lines[5].ends_with("drained"),
        "{lines:?}"
    );
    assert!(service.0.wait().unwrap().success());
}
