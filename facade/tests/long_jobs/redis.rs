//! The Redis ledger. Each test starts a server of its own on loopback.

use crate::prelude::*;

use std::process::Command;

use tempfile::TempDir;
use threadpool_utils::ledger::{Ledger, RedisLedger};

use crate::suite::*;

pub struct Server {
    process: Option<Running>,
    port: u16,
    folder: TempDir,
}

impl Server {
    pub fn new() -> Self {
        let mut server =
            Self { process: None, port: free_port(), folder: tempfile::tempdir().unwrap() };
        server.start();
        server
    }

    pub fn url(&self) -> String {
        format!("redis://127.0.0.1:{}", self.port)
    }

    pub fn start(&mut self) {
        let options =
            format!("--bind 127.0.0.1 --port {} --appendonly yes --appendfsync always", self.port);
        self.process = Some(Running::start_quietly(
            Command::new("redis-server").args(options.split(' ')).current_dir(self.folder.path()),
        ));
        eventually(|| self.send("DBSIZE").ok());
    }

    pub fn kill(&mut self) {
        self.process = None;
    }

    /// A tab stands for a space within a word.
    fn send(&self, command: &str) -> ::redis::RedisResult<()> {
        let words: Vec<_> = command.split(' ').map(|word| word.replace('\t', " ")).collect();
        ::redis::Cmd::new()
            .arg(words)
            .exec(&mut ::redis::Client::open(self.url())?.get_connection()?)
    }
}

fn open() -> (RedisLedger, Server) {
    let server = Server::new();
    (RedisLedger::open(&server.url()).unwrap().lease(Duration::from_secs(2)), server)
}

run_the_suite!(open(), ignore = "needs Redis");

#[test]
#[ignore = "needs Redis"]
fn version_1_keys_open_whole_and_newer_ones_are_refused() {
    let _watchdog = watchdog();
    let (ledger, server) = open();
    include_str!("../data/ledger-v1.redis")
        .lines()
        .for_each(|command| server.send(command).unwrap());
    the_version_1_sample_resumes(&ledger);
    server.send("HSET threadpool:batch:{73616d706c65}:meta format 2").unwrap();
    assert!(matches!(
        Batch::new(&ledger, "sample").run(95, 10, succeed),
        Err(BatchError::NewerFormat { found: 2 })
    ));
    assert!(ledger.forget("sample").is_err());
}

#[test]
#[ignore = "needs Redis"]
fn a_page_that_outlasts_its_lease_stays_with_its_holder_and_both_wait_for_it() {
    let _watchdog = watchdog();
    let (server, gate, seen) = (Server::new(), Gate::default(), Journal::new());
    let lease = Duration::from_secs(1);
    let share = || {
        let (ledger, wait, work) = (
            RedisLedger::open(&server.url()).unwrap().lease(lease),
            gate.task(),
            noting(&seen, &[]),
        );
        let pool = ThreadPool::fixed("pages", 2).build().unwrap();
        Batch::new(&ledger, "shared")
            .pool(&pool)
            .run(500, 1, move |page| (work(page), (page.index == 0).then(&wait)).0)
            .unwrap()
    };
    let (reports, ended_early) = thread::scope(|scope| {
        let sharers = [(); 2].map(|()| scope.spawn(share));
        gate.await_arrivals(1);
        thread::sleep(lease * 3);
        let ended_early = sharers.iter().any(|sharer| sharer.is_finished());
        gate.open();
        (sharers.map(|sharer| sharer.join().unwrap()), ended_early)
    });
    assert!(
        !ended_early
            && reports.iter().all(Report::is_success)
            && reports[0].ran + reports[1].ran == 500
    );
    assert!(sorted(&seen).iter().map(|page| page.index).eq(0..500));
}

#[test]
#[ignore = "needs Redis"]
fn a_server_that_refuses_writes_is_flushed_or_is_gone_stops_the_batch() {
    let _watchdog = watchdog();
    type Fault = fn(&mut Server);
    let faults: [(Fault, &str); 3] = [
        (
            |server| server.send("CONFIG SET min-replicas-to-write 1").unwrap(),
            "the ledger cannot be read or written: Redis: ",
        ),
        (|server| server.send("FLUSHALL").unwrap(), "restarted, forgotten or lost"),
        (Server::kill, "the ledger cannot be read or written: Redis: "),
    ];
    for (fault, message) in faults {
        let ((ledger, mut server), seen) = (open(), Journal::new());
        let ledger = ledger.reconnect_for(MOMENT);
        let error = thread::scope(|scope| {
            let endless =
                scope.spawn(|| Batch::new(&ledger, "users").run(1 << 40, 1, noting(&seen, &[])));
            eventually(|| seen.entries().get(100).cloned());
            fault(&mut server);
            endless.join().unwrap().unwrap_err().to_string()
        });
        assert!(error.contains(message), "{error}");
    }
}
