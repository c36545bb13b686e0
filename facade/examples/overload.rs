//! Overloads the global pool. The warning gives the pool size, the active count and the queue size.

use std::sync::RwLock;
use std::thread;
use std::time::Duration;

use threadpool_utils::ThreadPoolUtils;

/// Stands for a database that has stopped answering.
static DATABASE: RwLock<()> = RwLock::new(());

fn main() {
    tracing_subscriber::fmt().init();
    let outage = DATABASE.write();
    let refused =
        (0..25_000).filter(|_| ThreadPoolUtils::execute(|| drop(DATABASE.read())).is_err()).count();

    // The first rejection was logged at once. The others come as one line, a second later.
    thread::sleep(Duration::from_millis(1_200));
    println!("{refused} tasks were refused; the others run now");
    drop(outage);
}
