//! This process's memory and CPU time, as Linux reports them.

use std::time::Duration;

fn kibibytes(field: &str) -> usize {
    let status = std::fs::read_to_string("/proc/self/status").expect("this needs Linux");
    status
        .split(field)
        .nth(1)
        .and_then(|rest| rest.split_whitespace().next()?.parse().ok())
        .unwrap()
}

/// The most memory that the process had resident while `work` ran, in KiB.
pub fn peak_resident(work: impl FnOnce()) -> usize {
    std::fs::write("/proc/self/clear_refs", "5").expect("this needs Linux");
    work();
    kibibytes("VmHWM:")
}

/// The memory that the process has resident now, in KiB.
pub fn resident() -> usize {
    kibibytes("VmRSS:")
}

/// The CPU time of all the threads that the process has now.
pub fn cpu_time() -> Duration {
    let threads = std::fs::read_dir("/proc/self/task").expect("this needs Linux").flatten();
    let statistics =
        threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("schedstat")));
    Duration::from_nanos(
        statistics.filter_map(|line| line.split(' ').next()?.parse::<u64>().ok()).sum(),
    )
}
