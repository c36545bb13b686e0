//! The example `user_sync`, as real processes that are killed.

use crate::prelude::*;

use std::collections::BTreeMap;
use std::process::Command;
use std::sync::{Arc, Mutex};

use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router};
use serde_json::Value;

use crate::redis::Server;

const PAGES: usize = 2_000;
/// As in the example.
const IN_FLIGHT: usize = 8;

/// Accepts pages of five users.
struct Receiver {
    url: String,
    /// The key and the first id of each request.
    received: Arc<Mutex<Vec<(String, u64)>>>,
}

impl Receiver {
    fn new() -> Self {
        let received = Arc::<Mutex<Vec<_>>>::default();
        let notes = Arc::clone(&received);
        let receive = move |headers: HeaderMap, Json(users): Json<Vec<Value>>| async move {
            let first = users[0]["id"].as_u64().unwrap();
            assert!(users.iter().map(|user| user["id"].as_u64().unwrap()).eq(first..first + 5));
            notes
                .lock()
                .unwrap()
                .push((headers["Idempotency-Key"].to_str().unwrap().to_owned(), first));
            StatusCode::CREATED
        };
        Self { url: serve_router(Router::new().fallback(receive)), received }
    }

    fn count(&self) -> usize {
        self.received.lock().unwrap().len()
    }

    fn await_count(&self, count: usize) {
        until(|| self.count() >= count);
    }

    fn sync(&self, ledger: [&str; 2]) -> Running {
        let users = (PAGES * 5).to_string();
        Running::start_quietly(example("user_sync").args(ledger).args([
            "--endpoint",
            &self.url,
            "--page-size",
            "5",
            "--users",
            &users,
        ]))
    }

    /// Every page came, each under one key, and at most `repeats` came twice.
    fn assert_complete(&self, repeats: usize) {
        let by_key: BTreeMap<_, _> = self.received.lock().unwrap().iter().cloned().collect();
        let mut firsts: Vec<_> = by_key.into_values().collect();
        firsts.sort_unstable();
        assert!(firsts.into_iter().eq((0..PAGES as u64).map(|page| page * 5)));
        assert!(self.count() <= PAGES + repeats, "{} requests", self.count());
    }
}

fn succeeds(mut process: Running) -> bool {
    process.0.wait().unwrap().success()
}

fn survive_kills(ledger: [&str; 2]) {
    const KILLS: usize = 12;
    let (receiver, mut random) = (Receiver::new(), fastrand::Rng::with_seed(9));
    for kill in 0..KILLS {
        let _killed = receiver.sync(ledger);
        // Some die as they start, and the others in mid-run.
        if kill % 3 == 0 {
            thread::sleep(Duration::from_micros(random.u64(..15_000)));
        } else {
            receiver.await_count(
                (receiver.count() + random.usize(1..100)).min(PAGES - KILLS * IN_FLIGHT),
            );
        }
    }
    assert!(succeeds(receiver.sync(ledger)));
    receiver.assert_complete(KILLS * IN_FLIGHT);
    let before = receiver.count();
    assert!(succeeds(receiver.sync(ledger)) && receiver.count() == before);
}

#[test]
fn sqlite_survives_kills() {
    let _watchdog = watchdog();
    let folder = tempfile::tempdir().unwrap();
    survive_kills(["--ledger", folder.path().join("sync.db").to_str().unwrap()]);
}

#[test]
#[ignore = "needs Redis"]
fn redis_survives_kills() {
    let _watchdog = watchdog();
    let server = Server::new();
    survive_kills(["--redis", &server.url()]);
}

#[test]
#[ignore = "needs Redis"]
fn redis_is_shared_by_two_processes() {
    let _watchdog = watchdog();
    let (server, receiver) = (Server::new(), Receiver::new());
    assert_eq!(
        [(); 2].map(|()| receiver.sync(["--redis", &server.url()])).map(succeeds),
        [true; 2]
    );
    receiver.assert_complete(0);
}

#[test]
#[ignore = "needs Redis"]
fn redis_restarts_in_mid_run() {
    let _watchdog = watchdog();
    let (mut server, receiver) = (Server::new(), Receiver::new());
    let process = receiver.sync(["--redis", &server.url()]);
    for count in [200, 600] {
        receiver.await_count(count);
        server.kill();
        server.start();
    }
    assert!(succeeds(process));
    receiver.assert_complete(0);
}

#[test]
fn the_example_fails_until_its_failures_are_retried() {
    let _watchdog = watchdog();
    let folder = tempfile::tempdir().unwrap();
    let run = |args: &str| {
        let mut command: Command = example("user_sync");
        let output = command.args(args.split(' ')).current_dir(folder.path()).output().unwrap();
        (
            output.status.code().unwrap(),
            String::from_utf8([output.stdout, output.stderr].concat()).unwrap(),
        )
    };
    for (args, code, text) in [
        (
            "--users 20000",
            1,
            "page 13 failed: HTTP 503 Service Unavailable\n18 of 20 pages are done, 2 failed; 20 were sent now",
        ),
        ("--users 20000", 1, "2 failed; 0 were sent now"),
        ("--users 30000", 2, "begun with a total of 20000"),
        ("--restart", 2, "has failed pages (2)"),
        ("--retry", 0, "20 of 20 pages are done, 0 failed; 2 were sent now"),
        ("--retry", 0, "nothing to retry"),
        ("--page-size 0", 2, "the page size is 0"),
        ("--users many", 2, "--users is \"many\""),
    ] {
        let (actual, output) = run(args);
        assert!(actual == code && output.contains(text), "{args}: {actual} {output}");
    }
}
