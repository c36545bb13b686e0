//! What managing, timing and scraping a pool cost it.

use std::hint::black_box;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::thread;
use std::time::Duration;

use threadpool_utils::{Admin, Monitoring, PoolHandle, ThreadPoolUtils};

use crate::options::Options;
use crate::pools::{leak, named};
use crate::table::{Scalable, print_duel_head, row, timed};
use crate::workloads::Workload;

const SCRAPE_INTERVAL: Duration = Duration::from_millis(100);

/// Prints the table.
pub fn compare(options: &Options) {
    let register = |name| {
        &*Box::leak(Box::new(ThreadPoolUtils::register(named(name, options.threads)).unwrap()))
    };
    let (plain, registered, sampled) =
        (leak::<PoolHandle>(options.threads), register("registered"), register("timed"));
    ThreadPoolUtils::manager().monitor("timed", Monitoring::new().timing()).unwrap();
    let address = Admin::new().serve("127.0.0.1:0").unwrap().address();
    let agent = ureq::Agent::config_builder().proxy(None).build().new_agent();
    let fetch = |path: &str| {
        drop(black_box(
            agent.get(format!("http://{address}{path}")).call().unwrap().body_mut().read_to_vec(),
        ))
    };

    print_duel_head();
    let row = |label, tasks, ours: Scalable, rival, theirs: Scalable| {
        row(options, label, tasks, ours, Some((rival, theirs)))
    };
    let executing =
        |pool: &'static PoolHandle| move |tasks| Workload::Producers(1).run(pool, tasks);
    let submitting =
        |pool: &'static PoolHandle| move |tasks| Workload::SubmitThenGet.run(pool, tasks);
    row("a registered pool", 2_000_000, &executing(registered), "a plain pool", &executing(plain));
    row(
        "histograms on, execute",
        2_000_000,
        &executing(sampled),
        "histograms off",
        &executing(registered),
    );
    row(
        "histograms on, submit",
        200_000,
        &submitting(sampled),
        "histograms off",
        &submitting(registered),
    );

    let scraped = |tasks| {
        let (running, ended) = channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(SCRAPE_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    fetch("/metrics");
                }
            });
            (executing(sampled)(tasks), drop(running)).0
        })
    };
    row("scraped ten times a second", 20_000_000, &scraped, "not scraped", &executing(sampled));

    let requesting = |path| move |requests| timed(|| (0..requests).for_each(|_| fetch(path)));
    row(
        "GET /metrics, per request",
        500,
        &requesting("/metrics"),
        "the static page",
        &requesting("/pool/"),
    );
    row(
        "GET /pool/getStatus, per request",
        500,
        &requesting("/pool/getStatus"),
        "the static page",
        &requesting("/pool/"),
    );
}
