//! Prometheus metrics.

use crate::prelude::*;

use std::io::Write;
use std::process::{Command, Stdio};

use crate::admin::serve;

const AWKWARD: &str = "a\"b\\c\n} 1 线程";

fn serve_a_timed_pool() -> String {
    let pool = register(AWKWARD, 1, 2, 5);
    manager().monitor(AWKWARD, Monitoring::new().timing()).unwrap();
    (0..3).for_each(|_| pool.submit(|| ()).unwrap().get().unwrap());
    serve(Admin::new())
}

#[test]
fn the_names_are_micrometers_and_a_pools_name_stays_a_label() {
    in_own_process(|| {
        let text = get(&(serve_a_timed_pool() + "/metrics")).text;
        let value = |name: &str| {
            let start = format!(r#"{name}{{name="a\"b\\c\n}} 1 线程"}} "#);
            text.lines().find_map(|line| line.strip_prefix(&start)?.parse::<f64>().ok())
        };
        for (name, expected) in [
            ("executor_active_threads", 0.0),
            ("executor_queued_tasks", 0.0),
            ("executor_queue_remaining_tasks", 5.0),
            ("executor_completed_tasks_total", 3.0),
            ("executor_pool_size_threads", 1.0),
            ("executor_pool_core_threads", 1.0),
            ("executor_pool_max_threads", 2.0),
            ("executor_seconds_count", 3.0),
            ("executor_idle_seconds_count", 3.0),
        ] {
            assert_eq!(value(name), Some(expected), "{name} in {text}");
        }
    });
}

#[test]
#[ignore = "needs Prometheus"]
fn promtool_accepts_them() {
    in_own_process(|| {
        let text = get(&(serve_a_timed_pool() + "/metrics")).text;
        let mut promtool = Command::new("promtool")
            .args(["check", "metrics"])
            .stdin(Stdio::piped())
            .spawn()
            .unwrap();
        promtool.stdin.take().unwrap().write_all(text.as_bytes()).unwrap();
        assert!(promtool.wait().unwrap().success());
    });
}

#[test]
#[ignore = "needs Prometheus"]
fn prometheus_scrapes_them() {
    in_own_process(|| {
        let (target, folder) =
            (serve_a_timed_pool().replace("http://", ""), tempfile::tempdir().unwrap());
        let config = format!(
            "scrape_configs: [{{ job_name: pools, scrape_interval: 1s, static_configs: [{{ targets: ['{target}'] }}] }}]"
        );
        std::fs::write(folder.path().join("config.yml"), config).unwrap();
        let address = format!("127.0.0.1:{}", free_port());
        let options = [
            "--config.file=config.yml",
            "--storage.tsdb.path=data",
            &format!("--web.listen-address={address}"),
        ];
        let _prometheus = Running::start_quietly(
            Command::new("prometheus").args(options).current_dir(folder.path()),
        );
        for query in
            ["executor_completed_tasks_total%3E0", "executor_seconds_bucket%7Ble=%22%2BInf%22%7D"]
        {
            let url = format!("http://{address}/api/v1/query?query={query}");
            let answer = || try_request("GET", &url, &[], "").filter(|reply| reply.status == 200);
            let series = eventually(|| answer()?.json()["data"]["result"].get(0).cloned());
            assert_eq!(
                (series["metric"]["name"].as_str(), series["value"][1].as_str()),
                (Some(AWKWARD), Some("3"))
            );
        }
    });
}
