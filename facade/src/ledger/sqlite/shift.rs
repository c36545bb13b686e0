//! One pass over a batch in SQLite. It holds the batch's lock, so it can count in memory.

use std::fs::File;
use std::sync::Mutex;

use rusqlite::{Transaction, params};

use super::{Row, SqliteLedger};
use crate::batch::BatchError;
use crate::ledger::{Outcome, Pass, Shift, Step};
use crate::managed::lock;

pub(super) struct SqliteShift<'a> {
    pub(super) ledger: &'a SqliteLedger,
    pub(super) lock: Option<File>,
    pub(super) number: i64,
    pub(super) pages: u64,
    pub(super) pass: Pass,
    pub(super) position: Mutex<Position>,
}

#[derive(Clone)]
pub(super) struct Position {
    /// The pass has taken every page below this.
    cursor: u64,
    /// Those of them that it is to take again, the lowest last.
    again: Vec<u64>,
    held: u64,
    done: u64,
    failed: u64,
}

impl Position {
    pub(super) fn read(
        database: &Transaction<'_>,
        row: &Row,
        pass: Pass,
    ) -> rusqlite::Result<Self> {
        let mut position = Self {
            cursor: 0,
            again: Vec::new(),
            held: 0,
            done: row.summary.done,
            failed: row.summary.failed,
        };
        if pass == Pass::First {
            let mut open = database
                .prepare("SELECT page FROM open_pages WHERE batch = ? ORDER BY page DESC")?;
            position.again =
                open.query_map([row.number], |row| row.get(0))?.collect::<Result<_, _>>()?;
            position.cursor = row.cursor;
        }
        Ok(position)
    }
}

impl SqliteShift<'_> {
    fn record(
        &self,
        database: &Transaction<'_>,
        position: &mut Position,
        page: u64,
        outcome: &Outcome,
    ) -> rusqlite::Result<()> {
        let run =
            |statement| database.prepare_cached(statement)?.execute(params![self.number, page]);
        position.held -= 1;
        if *outcome == Outcome::Released {
            position.again.push(page);
            return Ok(());
        }
        match self.pass {
            Pass::First => drop(run("DELETE FROM open_pages WHERE batch = ? AND page = ?")?),
            Pass::Retry => {
                position.failed -=
                    run("DELETE FROM failed_pages WHERE batch = ? AND page = ?")? as u64
            }
        }
        if let Outcome::Failed(error) = outcome {
            database
                .prepare_cached("INSERT INTO failed_pages VALUES (?, ?, ?)")?
                .execute(params![self.number, page, error])?;
            position.failed += 1;
        } else {
            position.done += 1;
        }
        Ok(())
    }

    /// Up to `wanted` pages from the cursor on, and whether there are more after those.
    fn advance(
        &self,
        database: &Transaction<'_>,
        cursor: u64,
        wanted: usize,
    ) -> rusqlite::Result<(Vec<u64>, bool)> {
        let mut pages: Vec<u64> = if self.pass == Pass::First {
            (cursor..self.pages).take(wanted + 1).collect()
        } else {
            let mut next = database.prepare_cached(
                "SELECT page FROM failed_pages WHERE batch = ? AND page >= ? ORDER BY page LIMIT ?",
            )?;
            next.query_map(params![self.number, cursor, wanted + 1], |row| row.get(0))?
                .collect::<Result<_, _>>()?
        };
        let has_more = pages.len() > wanted;
        pages.truncate(wanted);
        if let (Pass::First, Some(last)) = (self.pass, pages.last()) {
            let mut open = database.prepare_cached("INSERT INTO open_pages VALUES (?, ?)")?;
            pages.iter().try_for_each(|page| open.execute(params![self.number, page]).map(drop))?;
            database
                .prepare_cached("UPDATE batches SET cursor = ? WHERE number = ?")?
                .execute(params![last + 1, self.number])?;
        }
        Ok((pages, has_more))
    }
}

impl Shift for SqliteShift<'_> {
    fn step(&self, outcomes: &[(u64, Outcome)], wanted: usize) -> Result<Step, BatchError> {
        let mut committed = lock(&self.position);
        let mut position = committed.clone();
        let step = self.ledger.transaction(|database| {
            outcomes.iter().try_for_each(|(page, outcome)| {
                self.record(database, &mut position, *page, outcome)
            })?;
            let mut taken: Vec<_> =
                std::iter::from_fn(|| position.again.pop()).take(wanted).collect();
            let (fresh, has_more) =
                self.advance(database, position.cursor, wanted - taken.len())?;
            position.cursor = fresh.last().map_or(position.cursor, |last| last + 1);
            taken.extend(fresh);
            position.held += taken.len() as u64;
            let is_over = !has_more && position.held == 0 && position.again.is_empty();
            Ok(Step { taken, is_over, done: position.done, failed: position.failed })
        })?;
        *committed = position;
        Ok(step)
    }
}

impl Drop for SqliteShift<'_> {
    fn drop(&mut self) {
        let file = self.lock.take().expect("it is dropped once");
        // If there is no transaction to be had, closing the file still unlocks it.
        drop(self.ledger.transaction(|database| {
            self.ledger.unlock_batch(database, self.number, file);
            Ok(())
        }));
    }
}
