//! Posts pages of users to another system, remembers the pages that failed, and resumes after a crash.

mod support {
    pub mod receiver;
}

use std::error::Error;
use std::process::ExitCode;
use std::time::Duration;

use indicatif::{ProgressBar, ProgressStyle};
use serde_json::{Value, json};
use threadpool_utils::ledger::{Ledger, RedisLedger, SqliteLedger};
use threadpool_utils::{Batch, BatchError, Page, ThreadPool};

const USAGE: &str = "usage: user_sync [--users N] [--page-size N] [--ledger FILE | --redis URL] [--endpoint URL] [--retry | --restart]";
const PARALLEL: usize = 8;

#[derive(Default)]
struct Options {
    users: Option<u64>,
    page_size: Option<u64>,
    ledger: Option<String>,
    redis: Option<String>,
    endpoint: Option<String>,
    retry: bool,
    restart: bool,
}

fn parse_options() -> Result<Options, String> {
    let (mut options, mut args) = (Options::default(), std::env::args().skip(1));
    while let Some(arg) = args.next() {
        let mut value = || args.next().ok_or(format!("{arg} needs a value"));
        let number = |text: String| {
            text.parse().map_err(|_| format!("{arg} is {text:?}, but it must be a whole number"))
        };
        match arg.as_str() {
            "--users" => options.users = Some(number(value()?)?),
            "--page-size" => options.page_size = Some(number(value()?)?),
            "--ledger" => options.ledger = Some(value()?),
            "--redis" => options.redis = Some(value()?),
            "--endpoint" => options.endpoint = Some(value()?),
            "--retry" => options.retry = true,
            "--restart" => options.restart = true,
            _ => return Err(format!("{arg} is not an option\n{USAGE}")),
        }
    }
    if (options.ledger.is_some() && options.redis.is_some()) || (options.retry && options.restart) {
        return Err(USAGE.into());
    }
    match &options.endpoint {
        Some(url) if !url.starts_with("http://") => {
            Err(format!("--endpoint is {url:?}, but this example speaks only http://"))
        }
        _ => Ok(options),
    }
}

fn main() -> ExitCode {
    parse_options().map_err(Box::from).and_then(sync).unwrap_or_else(|error| {
        eprintln!("error: {error}");
        ExitCode::from(2)
    })
}

fn sync(options: Options) -> Result<ExitCode, Box<dyn Error>> {
    let ledger: Box<dyn Ledger> = match &options.redis {
        Some(url) => Box::new(RedisLedger::open(url)?.lease(Duration::from_secs(5))),
        None => Box::new(SqliteLedger::open(options.ledger.as_deref().unwrap_or("user_sync.db"))?),
    };
    let endpoint = options.endpoint.map_or_else(|| support::receiver::start(!options.retry), Ok)?;
    let client = ureq::Agent::config_builder()
        .timeout_global(Some(Duration::from_secs(30)))
        .proxy(None)
        .http_status_as_error(false);
    let client =
        client.max_redirects(0).max_idle_connections_per_host(PARALLEL).build().new_agent();
    let post = move |page: &Page| post_page(&client, &endpoint, page);

    // It draws only on a terminal.
    let bar = ProgressBar::no_length()
        .with_style(ProgressStyle::with_template("{wide_bar} {pos}/{len} pages{msg}")?);
    let pool = ThreadPool::fixed("sync", PARALLEL).build()?;
    let batch =
        Batch::new(&*ledger, "user-sync").pool(&pool).in_flight(PARALLEL).on_progress(|progress| {
            bar.set_length(progress.pages);
            bar.set_position(progress.done + progress.failed);
            bar.set_message(format!(", {} failed", progress.failed));
        });
    let (users, page_size) = (options.users.unwrap_or(100_000), options.page_size.unwrap_or(1_000));
    let result = if options.retry {
        batch.retry(post)
    } else if options.restart {
        batch.restart(users, page_size, post)
    } else {
        batch.run(users, page_size, post)
    };
    bar.finish_and_clear();

    let report = match result {
        Err(nothing @ BatchError::NothingToRetry) => {
            println!("{nothing}");
            return Ok(ExitCode::SUCCESS);
        }
        result => result?,
    };
    report.failed.iter().for_each(|page| println!("page {} failed: {}", page.index, page.error));
    println!(
        "{} of {} pages are done, {} failed; {} were sent now",
        report.done,
        report.pages,
        report.failed.len(),
        report.ran
    );
    if !report.failed.is_empty() {
        println!("run again with --retry to send only the failed ones");
    }
    Ok(if report.is_success() { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

fn post_page(client: &ureq::Agent, endpoint: &str, page: &Page) -> Result<(), Box<dyn Error>> {
    let users: Value =
        page.records.clone().map(|id| json!({ "id": id, "name": format!("user-{id}") })).collect();
    let request =
        client.post(endpoint).content_type("application/json").header("Idempotency-Key", &page.key);
    let mut response = request.send(users.to_string())?;
    // Reading the body lets the connection be used again.
    drop(response.body_mut().read_to_vec());
    if response.status().is_success() {
        Ok(())
    } else {
        Err(format!("HTTP {}", response.status()).into())
    }
}
