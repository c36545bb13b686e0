//! Ten threads share the global pool. Whichever comes first builds it.

use std::thread;

use threadpool_utils::{TaskError, ThreadPoolUtils};

fn main() -> Result<(), TaskError> {
    let callers: Vec<_> = (0..10).map(|caller| thread::spawn(move || call(caller))).collect();
    for caller in callers {
        caller.join().expect("a caller does not panic")?;
    }
    let status = ThreadPoolUtils::thread_pool().status();
    println!("{} tasks ran on {} threads", status.completed_count, status.largest_pool_size);
    Ok(())
}

fn call(caller: usize) -> Result<(), TaskError> {
    let worker = ThreadPoolUtils::submit(thread::current)?.get()?;
    println!("caller {caller} was served by {}", worker.name().unwrap_or_default());
    Ok(())
}
