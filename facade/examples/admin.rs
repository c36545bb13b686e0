//! Puts pools under a demonstration load, and serves the admin API and the dashboard.
//!
//! `admin [CONFIG] [--listen ADDR]`, with the token in `POOL_ADMIN_TOKEN` or made up here.

use std::error::Error;
use std::process::ExitCode;
use std::thread;
use std::time::{Duration, Instant};

use threadpool_utils::{Admin, Monitoring, PoolHandle, ThreadPool, ThreadPoolUtils};

fn main() -> ExitCode {
    tracing_subscriber::fmt().with_writer(std::io::stderr).init();
    let Err(error) = run();
    eprintln!("error: {error}");
    ExitCode::FAILURE
}

fn run() -> Result<std::convert::Infallible, Box<dyn Error>> {
    let (mut config, mut listen) = (None, "127.0.0.1:8080".to_owned());
    let mut args = std::env::args().skip(1);
    while let Some(arg) = args.next() {
        match arg.as_str() {
            "--listen" => listen = args.next().ok_or("--listen needs an address")?,
            _ if config.is_none() && !arg.starts_with('-') => config = Some(arg),
            _ => return Err("usage: admin [CONFIG] [--listen ADDR]".into()),
        }
    }
    match config {
        Some(path) => ThreadPoolUtils::init_from_file_and_watch(path)?,
        None => drop(ThreadPoolUtils::register(
            ThreadPool::builder("mail").core_threads(2).max_threads(6).queue_capacity(50),
        )?),
    }

    let given = std::env::var("POOL_ADMIN_TOKEN").ok().filter(|token| !token.trim().is_empty());
    let token = match &given {
        Some(token) => token.clone(),
        None => format!("{:016x}{:016x}", getrandom::u64()?, getrandom::u64()?),
    };
    let server = Admin::new()
        .token(&token)
        .serve(&listen)
        .map_err(|error| format!("cannot listen at {listen}: {error}"))?;

    let manager = ThreadPoolUtils::manager();
    for status in manager.statuses() {
        manager
            .monitor(&status.name, Monitoring::new().timing().queue_alarm(80).rejection_alarm())?;
        let pool = ThreadPoolUtils::pool(&status.name)?;
        thread::spawn(move || load(&pool, status.max_threads.min(200)));
    }
    if given.is_none() {
        println!("token: {token}");
    }
    println!("dashboard: http://{}/pool/", server.address());
    loop {
        thread::park();
    }
}

/// Comes in waves, whose crests are more than `threads` threads can take.
fn load(pool: &PoolHandle, threads: usize) {
    const TASK: Duration = Duration::from_millis(100);
    let start = Instant::now();
    loop {
        let wave = 0.75 + 0.7 * (start.elapsed().as_secs_f64() / 3.0).sin();
        for _ in 0..(wave * threads as f64).ceil() as usize {
            // Rejections are part of the show.
            drop(pool.execute(|| thread::sleep(TASK)));
        }
        thread::sleep(TASK);
    }
}
