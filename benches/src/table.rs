//! Runs contenders in turn, and prints their medians.

use std::thread;
use std::time::Duration;

const WARM_UP_ROUNDS: usize = 3;
/// Lets the last contender's threads go to sleep.
const REST: Duration = Duration::from_millis(5);

/// One pool's way through one workload.
pub type Run<'a> = Box<dyn FnMut() -> Duration + 'a>;

/// The median time of each run, in nanoseconds per task. Each round starts with another contender.
pub fn race(runs: &mut [Run<'_>], tasks: usize, rounds: usize) -> Vec<f64> {
    let mut samples = vec![Vec::new(); runs.len()];
    for round in 0..WARM_UP_ROUNDS + rounds {
        for turn in 0..runs.len() {
            let index = (round + turn) % runs.len();
            thread::sleep(REST);
            let took = runs[index]();
            if round >= WARM_UP_ROUNDS {
                samples[index].push(took);
            }
        }
    }
    let median = |mut times: Vec<Duration>| *times.select_nth_unstable(rounds / 2).1;
    samples.into_iter().map(|times| median(times).as_nanos() as f64 / tasks as f64).collect()
}

/// Prints the head of a Markdown table.
pub fn print_head(columns: &[&str]) {
    println!("\n| {} |\n|---|{}", columns.join(" | "), "--:|".repeat(columns.len() - 1));
}

/// Prints times in nanoseconds, and then ratios.
pub fn print_row(label: &str, times: &[f64], ratios: &[f64]) {
    let times = times.iter().map(|time| format!(" {time:.*} |", usize::from(*time < 100.0)));
    let ratios = ratios.iter().map(|ratio| format!(" {ratio:.2}x |"));
    println!("| {label} |{}", times.chain(ratios).collect::<String>());
}
