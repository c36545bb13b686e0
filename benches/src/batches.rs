//! Empty pages on each ledger, beside a plain loop that commits once for each page.

use std::net::TcpListener;
use std::process::{Child, Command, Stdio};
use std::thread;
use std::time::Duration;

use threadpool_utils::ledger::{Existing, Ledger, Outcome, Pass, Plan, RedisLedger, SqliteLedger};
use threadpool_utils::{Batch, Jobs, PoolHandle};

use crate::options::Options;
use crate::pools::{Pool, leak};
use crate::table::{duel, print_duel_head, timed};
use crate::usage::peak_resident;

/// Prints the table, and the memory that a batch takes.
pub fn compare(options: &Options) {
    let (folder, pool) = (tempfile::tempdir().unwrap(), leak::<PoolHandle>(options.threads));
    let sqlite = SqliteLedger::open(folder.path().join("ledger.db")).unwrap();
    let servers = [("Redis", "no"), ("Redis, appendfsync always", "yes")]
        .map(|(name, durable)| (name, Redis::start(folder.path(), durable)));
    let mut ledgers: Vec<(&str, &dyn Ledger)> = vec![("SQLite", &sqlite)];
    ledgers.extend(
        servers.iter().filter_map(|(name, server)| Some((*name, &server.as_ref()?.ledger as _))),
    );

    let run = |ledger: &dyn Ledger, in_flight: usize, pages: usize| {
        let batch = Batch::new(ledger, "batch").pool(pool).in_flight(in_flight);
        timed(|| {
            assert!(batch.restart(pages as u64, 1, |_| Ok::<_, String>(())).unwrap().is_success())
        })
    };
    print_duel_head();
    for ((name, ledger), in_flight) in
        ledgers.iter().flat_map(|ledger| [(ledger, 16), (ledger, 1_000)])
    {
        let (label, pages) =
            (format!("pages on {name}, {in_flight} in flight"), options.scaled(2_000));
        if options.wants(&label) {
            duel(
                options,
                &label,
                pages,
                Box::new(|| run(*ledger, in_flight, pages)),
                Some(("a commit for each", Box::new(|| one_by_one(*ledger, pages)))),
            );
        }
    }
    let tasks = options.scaled(50_000);
    let start_and_wait = || {
        let jobs = Jobs::new(pool).keep_at_most(tasks);
        let ids: Vec<_> = (0..tasks)
            .map(|key| jobs.start(&key.to_string(), move |_| Ok::<_, String>(key)).unwrap())
            .collect();
        assert!(ids.into_iter().all(|id| jobs.wait(id, Duration::MAX).is_some()));
    };
    let bare = || {
        (0..tasks)
            .map(|key| Pool::submit(pool, move || key as u64))
            .collect::<Vec<_>>()
            .into_iter()
            .for_each(|get| _ = get())
    };
    if options.wants("jobs") {
        duel(
            options,
            "jobs: start, then wait for all",
            tasks,
            Box::new(|| timed(start_and_wait)),
            Some(("bare tasks", Box::new(|| timed(bare)))),
        );
    }
    if options.wants("memory") {
        let [small, large] =
            [10_000, 1_000_000].map(|pages| peak_resident(|| _ = run(&sqlite, 16, pages)));
        println!(
            "\nA batch on SQLite: the process peaks at {small} KiB for 10,000 pages, and at {large} KiB for 1,000,000."
        );
    }
}

fn one_by_one(ledger: &dyn Ledger, pages: usize) -> Duration {
    let plan = Plan { run: "loop".into(), total: pages as u64, page_size: 1 };
    ledger.forget("loop").unwrap();
    timed(|| {
        ledger.begin("loop", &plan, Existing::Keep).unwrap();
        let shift = ledger.join("loop", &plan, Pass::First).unwrap();
        let mut step = shift.step(&[], 1).unwrap();
        while let [page] = step.taken[..] {
            step = shift.step(&[(page, Outcome::Done)], 1).unwrap();
        }
        assert_eq!(step.done, plan.total);
    })
}

struct Redis {
    process: Child,
    ledger: RedisLedger,
}

impl Redis {
    /// `None` if `redis-server` is not on the `PATH`.
    fn start(folder: &std::path::Path, durable: &str) -> Option<Self> {
        let port = TcpListener::bind("127.0.0.1:0").ok()?.local_addr().ok()?.port();
        let options =
            format!("--bind 127.0.0.1 --port {port} --appendonly {durable} --appendfsync always");
        let mut process = Command::new("redis-server")
            .args(options.split(' '))
            .current_dir(folder)
            .stdout(Stdio::null())
            .spawn()
            .ok()?;
        while process.try_wait().ok()?.is_none() {
            match RedisLedger::open(&format!("redis://127.0.0.1:{port}")) {
                Ok(ledger) => return Some(Self { process, ledger }),
                Err(_) => thread::sleep(Duration::from_millis(10)),
            }
        }
        None
    }
}

impl Drop for Redis {
    fn drop(&mut self) {
        drop((self.process.kill(), self.process.wait()));
    }
}
