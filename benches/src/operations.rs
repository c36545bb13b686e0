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

const REQUEST_INTERVAL: Duration = Duration::from_millis(100);
const TOKEN: &str = "only for this benchmark";

/// Prints the table.
pub fn compare(options: &Options) {
    let register = |name| {
        &*Box::leak(Box::new(ThreadPoolUtils::register(named(name, options.threads)).unwrap()))
    };
    let (plain, registered, sampled) =
        (leak::<PoolHandle>(options.threads), register("registered"), register("timed"));
    ThreadPoolUtils::manager().monitor("timed", Monitoring::new().timing()).unwrap();
    let address = Admin::new().token(TOKEN).serve("127.0.0.1:0").unwrap().address();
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

    let adjust = || {
        let url = format!("http://{address}/pool/adjust?name=timed&keepAliveSeconds=61");
        let request = agent.post(url).header("Authorization", format!("Bearer {TOKEN}"));
        black_box(request.send_empty().unwrap().body_mut().read_to_vec().unwrap());
    };
    let disturbed_by = |request: &(dyn Fn() + Sync), tasks| {
        let (running, ended) = channel::<()>();
        thread::scope(|scope| {
            scope.spawn(move || {
                while ended.recv_timeout(REQUEST_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                    request();
                }
            });
            (executing(sampled)(tasks), drop(running)).0
        })
    };
    let scraped = |tasks| disturbed_by(&|| fetch("/metrics"), tasks);
    row("scraped ten times a second", 20_000_000, &scraped, "not scraped", &executing(sampled));
    let adjusted = |tasks| disturbed_by(&adjust, tasks);
    row("adjusted ten times a second", 20_000_000, &adjusted, "left alone", &executing(sampled));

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
    row(
        "POST /pool/adjust, per request",
        500,
        &|requests| timed(|| (0..requests).for_each(|_| adjust())),
        "the static page",
        &requesting("/pool/"),
    );
}
