//! A ledger in one SQLite file.

mod shift;

use std::fs::{File, TryLockError};
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::{Duration, Instant, SystemTime};

use rusqlite::{
    Connection, ErrorCode, OptionalExtension, Transaction, TransactionBehavior, params,
};

use super::{Existing, FORMAT_VERSION, Ledger, Pass, Plan, Shift, Summary};
use crate::batch::{BatchError, FailedPage};
use crate::managed::lock;

/// "TPLG", in the file's header.
const APPLICATION_ID: u64 = 0x5450_4c47;
/// How long to wait for another process's write.
const PATIENCE: Duration = Duration::from_secs(10);

/// The embedded ledger. Several processes may share the file, but one batch runs in one at a time.
///
/// What it has recorded survives a killed process. After a power cut, the last pages may run again.
#[derive(Debug)]
pub struct SqliteLedger {
    connection: Mutex<Connection>,
    path: PathBuf,
}

impl From<rusqlite::Error> for BatchError {
    fn from(error: rusqlite::Error) -> Self {
        Self::Ledger(error.into())
    }
}

impl SqliteLedger {
    /// Opens the file, or creates it.
    ///
    /// # Errors
    ///
    /// If it cannot be written, is not a ledger or has a newer format. It is left as it is then.
    pub fn open(path: impl AsRef<Path>) -> Result<Self, BatchError> {
        let path = path.as_ref();
        Self::connect(path).map_err(|error| match error {
            BatchError::Ledger(cause) => {
                BatchError::Ledger(format!("{}: {cause}", path.display()).into())
            }
            other => other,
        })
    }

    fn connect(path: &Path) -> Result<Self, BatchError> {
        // An absolute path is a file's name, whatever SQLite would make of `:memory:` or `file:`.
        let path = std::path::absolute(path).map_err(BatchError::ledger)?;
        let mut connection = Connection::open(&path)?;
        connection.busy_timeout(PATIENCE)?;
        let setting_up = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let number = |query| {
            setting_up.query_row(query, [], |row| row.get::<_, i64>(0)).map(|number| number as u64)
        };
        match (
            number("PRAGMA application_id")?,
            number("PRAGMA user_version")?,
            number("SELECT count(*) FROM sqlite_schema")?,
        ) {
            (0, 0, 0) => {
                setting_up.execute_batch(include_str!("schema.sql"))?;
                setting_up.pragma_update(None, "application_id", APPLICATION_ID)?;
                setting_up.pragma_update(None, "user_version", FORMAT_VERSION)?;
            }
            (APPLICATION_ID, FORMAT_VERSION, _) => {}
            (APPLICATION_ID, found, _) if found > FORMAT_VERSION => {
                return Err(BatchError::NewerFormat { found });
            }
            _ => return Err(BatchError::ledger("it is a database, but not a ledger")),
        }
        setting_up.commit()?;
        // SQLite does not wait for this change's lock, which another new user of the file may hold.
        let began = Instant::now();
        while let Err(error) = connection.pragma_update(None, "journal_mode", "WAL") {
            if error.sqlite_error_code() != Some(ErrorCode::DatabaseBusy)
                || began.elapsed() > PATIENCE
            {
                return Err(error.into());
            }
            std::thread::sleep(Duration::from_millis(5));
        }
        connection.execute_batch("PRAGMA synchronous = NORMAL; PRAGMA foreign_keys = ON")?;
        Ok(Self {
            connection: Mutex::new(connection),
            path: path.canonicalize().map_err(BatchError::ledger)?,
        })
    }

    fn transaction<R>(
        &self,
        work: impl FnOnce(&Transaction<'_>) -> Result<R, BatchError>,
    ) -> Result<R, BatchError> {
        let mut connection = lock(&self.connection);
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        let result = work(&transaction)?;
        transaction.commit()?;
        Ok(result)
    }

    /// A transaction that knows the batch's row, if it has one.
    fn with_batch<R>(
        &self,
        batch: &str,
        work: impl FnOnce(&Transaction<'_>, Option<Row>) -> Result<R, BatchError>,
    ) -> Result<R, BatchError> {
        self.transaction(|database| {
            database.execute(
                "DELETE FROM batches WHERE expires_at <= ?",
                [milliseconds_from_now(Duration::ZERO)],
            )?;
            work(database, Row::read(database, batch)?)
        })
    }

    /// Only a transaction makes or removes such a file, so no process locks one that has gone.
    fn lock_path(&self, number: i64) -> PathBuf {
        let mut path = self.path.clone().into_os_string();
        path.push(format!("-running-{number}"));
        path.into()
    }

    /// The system releases the lock when its process dies, so a batch resumes with no wait.
    fn lock_batch(&self, _within: &Transaction<'_>, number: i64) -> Result<File, BatchError> {
        let file = File::create(self.lock_path(number)).map_err(BatchError::ledger)?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => Err(BatchError::Busy),
            Err(TryLockError::Error(error)) => Err(BatchError::ledger(error)),
        }
    }

    fn unlock_batch(&self, _within: &Transaction<'_>, number: i64, file: File) {
        drop(file);
        // A file that stays behind does no harm.
        drop(std::fs::remove_file(self.lock_path(number)));
    }

    fn remove(&self, database: &Transaction<'_>, number: i64) -> Result<(), BatchError> {
        self.unlock_batch(database, number, self.lock_batch(database, number)?);
        Ok(database.execute("DELETE FROM batches WHERE number = ?", [number]).map(drop)?)
    }
}

fn milliseconds_from_now(delay: Duration) -> i64 {
    let since_1970 = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default();
    since_1970.saturating_add(delay).as_millis().try_into().unwrap_or(i64::MAX)
}

struct Row {
    number: i64,
    cursor: u64,
    summary: Summary,
}

impl Row {
    fn read(database: &Transaction<'_>, batch: &str) -> rusqlite::Result<Option<Self>> {
        let query = "SELECT number, cursor, run, total, page_size,
                (SELECT count(*) FROM open_pages WHERE batch = number),
                (SELECT count(*) FROM failed_pages WHERE batch = number)
            FROM batches WHERE id = ?";
        let read = |row: &rusqlite::Row<'_>| {
            let (number, cursor, run, total, page_size, open, failed): (_, u64, _, _, _, u64, _) =
                row.try_into()?;
            let (plan, done) =
                (Plan { run, total, page_size }, cursor.saturating_sub(open + failed));
            Ok(Self { number, cursor, summary: Summary { plan, done, failed } })
        };
        database.query_row(query, [batch], read).optional()
    }
}

impl Ledger for SqliteLedger {
    fn summary(&self, batch: &str) -> Result<Option<Summary>, BatchError> {
        self.with_batch(batch, |_, row| Ok(row.map(|row| row.summary)))
    }

    fn failures(&self, batch: &str) -> Result<Vec<FailedPage>, BatchError> {
        self.with_batch(batch, |database, row| {
            let mut query = database
                .prepare("SELECT page, error FROM failed_pages WHERE batch = ? ORDER BY page")?;
            let failures = query.query_map([row.map(|row| row.number)], |row| {
                Ok(FailedPage { index: row.get(0)?, error: row.get(1)? })
            })?;
            Ok(failures.collect::<Result<_, _>>()?)
        })
    }

    fn forget(&self, batch: &str) -> Result<bool, BatchError> {
        self.with_batch(batch, |database, row| {
            row.map_or(Ok(false), |row| self.remove(database, row.number).map(|()| true))
        })
    }

    fn begin(&self, batch: &str, plan: &Plan, existing: Existing) -> Result<Summary, BatchError> {
        self.with_batch(batch, |database, row| {
            match (row, existing) {
                (None, _) => {}
                (Some(row), Existing::Keep) => return Ok(row.summary),
                (Some(row), Existing::ReplaceUnlessFailed) if row.summary.failed > 0 => {
                    return Ok(row.summary);
                }
                (Some(row), _) => self.remove(database, row.number)?,
            }
            let insert = "INSERT INTO batches (id, run, total, page_size) VALUES (?, ?, ?, ?)";
            database.execute(insert, params![batch, plan.run, plan.total, plan.page_size])?;
            Ok(Summary { plan: plan.clone(), done: 0, failed: 0 })
        })
    }

    fn join<'a>(
        &'a self,
        batch: &'a str,
        plan: &Plan,
        pass: Pass,
    ) -> Result<Box<dyn Shift + 'a>, BatchError> {
        let start = self.with_batch(batch, |database, row| {
            let row = row.filter(|row| row.summary.plan == *plan).ok_or(BatchError::Replaced)?;
            Ok((
                self.lock_batch(database, row.number)?,
                shift::Position::read(database, &row, pass)?,
                row.number,
            ))
        });
        let (lock, position, number) = start?;
        Ok(Box::new(shift::SqliteShift {
            ledger: self,
            lock: Some(lock),
            number,
            pages: plan.pages(),
            pass,
            position: Mutex::new(position),
        }))
    }

    fn expire(&self, batch: &str, plan: &Plan, delay: Duration) -> Result<(), BatchError> {
        let update =
            "UPDATE batches SET expires_at = ? WHERE id = ? AND run = ? AND expires_at IS NULL";
        self.transaction(|database| {
            Ok(database
                .execute(update, params![milliseconds_from_now(delay), batch, plan.run])
                .map(drop)?)
        })
    }
}
