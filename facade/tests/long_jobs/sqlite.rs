//! The SQLite ledger.

use crate::prelude::*;

use tempfile::TempDir;
use threadpool_utils::ledger::{Ledger, SqliteLedger};

use crate::suite::*;

fn open() -> (SqliteLedger, TempDir) {
    let folder = tempfile::tempdir().unwrap();
    (SqliteLedger::open(folder.path().join("ledger.db")).unwrap(), folder)
}

fn execute(folder: &TempDir, name: &str, sql: &str) {
    rusqlite::Connection::open(folder.path().join(name)).unwrap().execute_batch(sql).unwrap();
}

run_the_suite!(open());

#[test]
fn a_version_1_file_opens_whole() {
    let _watchdog = watchdog();
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("v1.db"), include_bytes!("../data/ledger-v1.db")).unwrap();
    the_version_1_sample_resumes(&SqliteLedger::open(folder.path().join("v1.db")).unwrap());
}

#[test]
fn a_newer_or_foreign_file_is_refused_and_left_as_it_is() {
    let _watchdog = watchdog();
    let (_, folder) = open();
    execute(&folder, "ledger.db", "PRAGMA user_version = 2");
    execute(&folder, "other.db", "CREATE TABLE orders (id)");
    std::fs::write(
        folder.path().join("notes.txt"),
        "not a database, but long enough to be taken for one",
    )
    .unwrap();
    for (name, message) in [
        ("ledger.db", "format version 2"),
        ("other.db", "not a ledger"),
        ("notes.txt", "not a database"),
    ] {
        let path = folder.path().join(name);
        let before = std::fs::read(&path).unwrap();
        assert!(SqliteLedger::open(&path).unwrap_err().to_string().contains(message));
        assert_eq!(std::fs::read(&path).unwrap(), before);
    }
    assert!(
        SqliteLedger::open(folder.path().join("missing/a.db"))
            .unwrap_err()
            .to_string()
            .contains("missing/a.db")
    );
}

#[test]
fn a_ledger_that_cannot_be_written_stops_the_batch() {
    let _watchdog = watchdog();
    let ((ledger, folder), seen) = (open(), Journal::new());
    let full = "CREATE TRIGGER full BEFORE INSERT ON open_pages WHEN new.page = 50 BEGIN SELECT RAISE(FAIL, 'disk is full'); END";
    execute(&folder, "ledger.db", full);
    let error = Batch::new(&ledger, "users").run(1_000, 1, noting(&seen, &[])).unwrap_err();
    assert_eq!(error.to_string(), "the ledger cannot be read or written: disk is full");
    assert!(seen.entries().len() <= 50);
    execute(&folder, "ledger.db", "DROP TRIGGER full");
    let recorded = ledger.summary("users").unwrap().unwrap().done;
    assert_eq!(Batch::new(&ledger, "users").run(1_000, 1, succeed).unwrap().ran, 1_000 - recorded);
}

#[test]
fn one_batch_runs_in_one_place_and_leaves_no_lock_file() {
    let _watchdog = watchdog();
    let ((ledger, folder), gate) = (open(), Gate::default());
    let (second, wait) =
        (SqliteLedger::open(folder.path().join("ledger.db")).unwrap(), gate.task());
    let pool = ThreadPool::single("pages").build().unwrap();
    let (same, other) = thread::scope(|scope| {
        scope.spawn(|| {
            Batch::new(&ledger, "users")
                .pool(&pool)
                .run(1, 1, move |page| (wait(), succeed(page)).1)
                .unwrap()
        });
        gate.await_arrivals(1);
        (
            (
                Batch::new(&second, "users").run(1, 1, succeed),
                Batch::new(&second, "orders").run(1, 1, succeed),
            ),
            gate.open(),
        )
            .0
    });
    assert!(matches!(same, Err(BatchError::Busy)) && other.is_ok());
    drop((ledger, second));
    assert_eq!(folder.path().read_dir().unwrap().count(), 1);
}

#[test]
fn several_openers_race_to_create_the_file() {
    let _watchdog = watchdog();
    for _ in 0..10 {
        let folder = tempfile::tempdir().unwrap();
        let open = || SqliteLedger::open(folder.path().join("ledger.db")).map(drop).unwrap();
        thread::scope(|scope| (0..4).for_each(|_| drop(scope.spawn(open))));
    }
}
