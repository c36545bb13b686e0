//! The global pool, and a pool of your own.

use threadpool_utils::{RejectionPolicy, ThreadPool, ThreadPoolUtils};

fn main() -> Result<(), Box<dyn std::error::Error>> {
    // The global pool needs no set-up, and finishes its tasks before the process exits.
    ThreadPoolUtils::execute(|| println!("hello from the global pool"))?;
    let answer = ThreadPoolUtils::submit(|| 6 * 7)?.get()?;
    println!("the answer is {answer}");

    // Two threads, four when the queue is full; beyond that, submitters wait.
    let pool = ThreadPool::builder("io")
        .core_threads(2)
        .max_threads(4)
        .queue_capacity(100)
        .rejection(RejectionPolicy::Block)
        .build()?;
    let squares: Vec<_> =
        (1..=1_000_u64).map(|n| pool.submit(move || n * n)).collect::<Result<_, _>>()?;
    let sum: u64 = squares.into_iter().map(|square| square.get()).sum::<Result<_, _>>()?;
    println!("{} tasks added up to {sum}", pool.status().completed_count);
    Ok(())
}
