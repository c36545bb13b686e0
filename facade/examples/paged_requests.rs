//! Fans out paged requests, combines them, and times out the slow one.

use std::time::Duration;

use threadpool_utils::{CancelToken, TaskError, ThreadPool, all_of};

/// Stands for a request to another service. Page 3 would take a minute.
fn fetch_page(page: u32) -> Result<Vec<u32>, TaskError> {
    CancelToken::current().sleep(Duration::from_millis(if page == 3 { 60_000 } else { 50 }))?;
    Ok((page * 10..page * 10 + 10).collect())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let pool = ThreadPool::fixed("pages", 8).build()?;
    let mut pages = Vec::new();
    for page in 0..6 {
        let request = pool.submit(move || fetch_page(page))?.fail_on_err();
        pages.push(request.or_timeout(Duration::from_millis(500)).recover(move |error| {
            println!("page {page} is left out: {error}");
            Vec::new()
        }));
    }
    let rows = all_of(pages).then_apply(|pages| pages.concat()).get()?;
    println!("{} rows, from {} to {}", rows.len(), rows[0], rows[rows.len() - 1]);
    Ok(())
}
