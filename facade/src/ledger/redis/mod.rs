//! A ledger in Redis, which processes share through leases. `ledger.lua` has the logic.

use std::sync::{LazyLock, Mutex};
use std::time::{Duration, Instant};
use std::{fmt, thread};

use redis::{
    Client, Connection, ErrorKind, RedisError, RedisResult, Script, ServerErrorKind, ToRedisArgs,
};

use super::{Existing, FORMAT_VERSION, Ledger, Outcome, Pass, Plan, Shift, Step, Summary};
use crate::batch::{BatchError, FailedPage};
use crate::managed::lock;

const KEYS: [&str; 6] = ["meta", "failed", "errors", "holders", "first", "retry"];
const REPLY_TIMEOUT: Duration = Duration::from_secs(5);
const RECONNECT_PAUSE: Duration = Duration::from_millis(50);
/// Far beyond any use, and still exact in Lua.
const LONGEST_MILLISECONDS: u128 = 1 << 50;

/// A ledger that several processes or machines share. Each takes pages of a batch on a lease, which
/// it renews; the pages of one that died are taken over when their leases end.
///
/// It is durable only if Redis has `appendonly yes`, `appendfsync always` and
/// `maxmemory-policy noeviction`.
pub struct RedisLedger {
    client: Client,
    idle: Mutex<Vec<Connection>>,
    lease: Duration,
    patience: Duration,
}

impl RedisLedger {
    /// Connects to a URL such as `redis://127.0.0.1:6379/0`.
    ///
    /// # Errors
    ///
    /// If the URL is bad, or the server cannot be reached now.
    pub fn open(url: &str) -> Result<Self, BatchError> {
        let client = Client::open(url).map_err(failure)?;
        let idle = Mutex::new(vec![connect(&client).map_err(failure)?]);
        Ok(Self { client, idle, lease: Duration::from_secs(10), patience: Duration::from_secs(15) })
    }

    /// How long a dead process's pages wait to be taken over; by default 10 s, and at least 100 ms.
    /// A process that stalls for longer may find that another has run its pages too.
    #[must_use]
    pub fn lease(self, lease: Duration) -> Self {
        Self { lease: lease.max(Duration::from_millis(100)), ..self }
    }

    /// How long to keep trying while Redis is away, as in a restart; by default 15 s.
    #[must_use]
    pub fn reconnect_for(self, patience: Duration) -> Self {
        Self { patience, ..self }
    }

    /// Every operation may be repeated, so one whose reply was lost is sent again.
    fn call(
        &self,
        batch: &str,
        operation: &str,
        arguments: impl ToRedisArgs,
    ) -> Result<Vec<String>, BatchError> {
        static SCRIPT: LazyLock<Script> = LazyLock::new(|| Script::new(include_str!("ledger.lua")));
        // In hexadecimal no id can spell another's key.
        let id: String = batch.bytes().map(|byte| format!("{byte:02x}")).collect();
        let mut script = SCRIPT.prepare_invoke();
        script
            .key(&KEYS.map(|key| format!("threadpool:batch:{{{id}}}:{key}")))
            .arg(FORMAT_VERSION)
            .arg(operation)
            .arg(arguments);
        let attempt = || -> RedisResult<Vec<String>> {
            let idle = lock(&self.idle).pop();
            let mut connection = idle.map_or_else(|| connect(&self.client), Ok)?;
            let reply = script.invoke(&mut connection)?;
            lock(&self.idle).push(connection);
            Ok(reply)
        };
        let began = Instant::now();
        let mut reply = loop {
            match attempt() {
                Err(error) if will_pass(&error) && began.elapsed() < self.patience => {
                    thread::sleep(RECONNECT_PAUSE)
                }
                result => break result.map_err(failure)?,
            }
        };
        match reply.remove(0).as_str() {
            "ok" => Ok(reply),
            "busy" => Err(BatchError::Busy),
            "replaced" => Err(BatchError::Replaced),
            _ => Err(BatchError::NewerFormat { found: number(&reply[0])? }),
        }
    }
}

fn connect(client: &Client) -> RedisResult<Connection> {
    let connection = client.get_connection_with_timeout(REPLY_TIMEOUT)?;
    connection.set_read_timeout(Some(REPLY_TIMEOUT))?;
    connection.set_write_timeout(Some(REPLY_TIMEOUT))?;
    Ok(connection)
}

fn will_pass(error: &RedisError) -> bool {
    error.is_io_error()
        || error.is_connection_dropped()
        || error.kind() == ErrorKind::Server(ServerErrorKind::BusyLoading)
}

fn failure(error: RedisError) -> BatchError {
    BatchError::ledger(format!("Redis: {error}"))
}

fn number(text: &str) -> Result<u64, BatchError> {
    text.parse()
        .map_err(|_| BatchError::ledger(format!("Redis holds {text:?} where a count should be")))
}

fn milliseconds(duration: Duration) -> u64 {
    duration.as_millis().min(LONGEST_MILLISECONDS) as u64
}

fn summary(reply: Vec<String>) -> Result<Option<Summary>, BatchError> {
    let Ok([run, total, page_size, done, failed]) = <[String; 5]>::try_from(reply) else {
        return Ok(None);
    };
    let plan = Plan { run, total: number(&total)?, page_size: number(&page_size)? };
    Ok(Some(Summary { plan, done: number(&done)?, failed: number(&failed)? }))
}

impl Ledger for RedisLedger {
    fn summary(&self, batch: &str) -> Result<Option<Summary>, BatchError> {
        summary(self.call(batch, "summary", None::<u8>)?)
    }

    fn failures(&self, batch: &str) -> Result<Vec<FailedPage>, BatchError> {
        // A thousand at a time, so that Redis can serve others in between.
        let mut failures = Vec::<FailedPage>::new();
        loop {
            let reply =
                self.call(batch, "failures", failures.last().map_or(0, |last| last.index + 1))?;
            if reply.is_empty() {
                return Ok(failures);
            }
            for [index, error] in reply.as_chunks().0 {
                failures.push(FailedPage { index: number(index)?, error: error.clone() });
            }
        }
    }

    fn forget(&self, batch: &str) -> Result<bool, BatchError> {
        Ok(self.call(batch, "forget", None::<u8>)? != ["0"])
    }

    fn begin(&self, batch: &str, plan: &Plan, existing: Existing) -> Result<Summary, BatchError> {
        let arguments =
            (format!("{existing:?}"), &plan.run, plan.total, plan.page_size, plan.pages());
        summary(self.call(batch, "begin", arguments)?)?.ok_or(BatchError::Replaced)
    }

    fn join<'a>(
        &'a self,
        batch: &'a str,
        plan: &Plan,
        pass: Pass,
    ) -> Result<Box<dyn Shift + 'a>, BatchError> {
        let pass = if pass == Pass::First { "first" } else { "retry" };
        self.call(batch, "join", (&plan.run, pass))?;
        let holder = format!("{:x}", crate::random::unique());
        Ok(Box::new(RedisShift {
            ledger: self,
            batch,
            identity: (plan.run.clone(), pass, holder, milliseconds(self.lease)),
        }))
    }

    fn expire(&self, batch: &str, plan: &Plan, delay: Duration) -> Result<(), BatchError> {
        // The other processes have yet to see that the batch is done.
        self.call(batch, "expire", (&plan.run, milliseconds(delay.max(self.lease)))).map(drop)
    }
}

struct RedisShift<'a> {
    ledger: &'a RedisLedger,
    batch: &'a str,
    /// The run, the pass, the holder and the lease: how each of its operations begins.
    identity: (String, &'static str, String, u64),
}

impl Shift for RedisShift<'_> {
    fn step(&self, outcomes: &[(u64, Outcome)], wanted: usize) -> Result<Step, BatchError> {
        let outcomes: Vec<_> = (outcomes.iter())
            .map(|(page, outcome)| match outcome {
                Outcome::Done => (page, "done", ""),
                Outcome::Failed(error) => (page, "failed", error.as_str()),
                Outcome::Released => (page, "released", ""),
            })
            .collect();
        let reply = self.ledger.call(self.batch, "step", (&self.identity, wanted, outcomes))?;
        let numbers: Vec<_> = reply.iter().map(|text| number(text)).collect::<Result<_, _>>()?;
        Ok(Step {
            is_over: numbers[0] == 1,
            done: numbers[1],
            failed: numbers[2],
            taken: numbers[3..].to_vec(),
        })
    }

    fn lease(&self) -> Option<Duration> {
        Some(self.ledger.lease)
    }

    fn renew(&self, pages: &[u64]) -> Result<(), BatchError> {
        self.ledger.call(self.batch, "renew", (&self.identity, pages)).map(drop)
    }
}

impl fmt::Debug for RedisLedger {
    /// The URL may hold a password.
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("RedisLedger").field("lease", &self.lease).finish_non_exhaustive()
    }
}
