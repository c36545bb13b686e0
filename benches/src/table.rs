//! Runs contenders in turn, and prints their medians.

use std::thread;
use std::time::Duration;

use crate::options::Options;

const WARM_UP_ROUNDS: usize = 3;
/// Lets the last contender's threads go to sleep.
const REST: Duration = Duration::from_millis(5);

/// One pool's way through one workload.
pub type Run<'a> = Box<dyn FnMut() -> Duration + 'a>;

/// The median time of each run, in nanoseconds per task. Each round has another order, so that
/// no contender always inherits the same one's caches and background threads.
pub fn race(runs: &mut [Run<'_>], tasks: usize, rounds: usize) -> Vec<f64> {
    let mut samples = vec![Vec::new(); runs.len()];
    let (mut order, mut random) = (Vec::from_iter(0..runs.len()), fastrand::Rng::with_seed(1));
    for round in 0..WARM_UP_ROUNDS + rounds {
        random.shuffle(&mut order);
        for &index in &order {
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

/// Prints the head of a table of [`duel`]s.
pub fn print_duel_head() {
    print_head(&["workload", "rival", "ours", "theirs", "vs rival"]);
}

/// Measures ours beside one rival, if there is one, and prints the row.
pub fn duel(
    options: &Options,
    label: &str,
    tasks: usize,
    ours: Run<'_>,
    rival: Option<(&str, Run<'_>)>,
) {
    let (name, theirs) = rival.unzip();
    let mut runs: Vec<Run<'_>> = vec![Box::new(ours)];
    runs.extend(theirs.map(|theirs| Box::new(theirs) as Run<'_>));
    let times = race(&mut runs, tasks, options.rounds);
    let ratio = times.get(1).map(|theirs| theirs / times[0]);
    print_row(&format!("{label} | {}", name.unwrap_or("none")), &times, ratio.as_slice());
}

/// How long `work` takes.
pub fn timed(work: impl FnOnce()) -> Duration {
    let began = std::time::Instant::now();
    work();
    began.elapsed()
}

/// One way through a workload of any number of tasks.
pub type Scalable<'a> = &'a dyn Fn(usize) -> Duration;

/// A [`duel`] on the scaled number of tasks, if its row was asked for.
pub fn row(
    options: &Options,
    label: &str,
    tasks: usize,
    ours: Scalable<'_>,
    rival: Option<(&str, Scalable<'_>)>,
) {
    let tasks = options.scaled(tasks);
    if options.wants(label) {
        let rival = rival.map(|(name, theirs)| (name, Box::new(move || theirs(tasks)) as Run));
        duel(options, label, tasks, Box::new(|| ours(tasks)), rival);
    }
}
