//! Logs from `myPool-N` without waiting. No line is lost, although `main` returns first.

use std::thread;
use std::time::Duration;

use threadpool_utils::{Rejected, ThreadPoolUtils};

fn main() -> Result<(), Rejected> {
    tracing_subscriber::fmt().with_thread_names(true).init();
    for order in 1..=8 {
        ThreadPoolUtils::execute(move || {
            thread::sleep(Duration::from_millis(50));
            tracing::info!(order, "receipt sent");
        })?;
    }
    tracing::info!("main returns");
    Ok(())
}
