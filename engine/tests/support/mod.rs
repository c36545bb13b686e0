//! Gates, a watchdog and a way to run a test in a process of its own. The facade's tests use it too.

#![allow(dead_code)]

use std::io::Write;
use std::process::{Command, Output};
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, Condvar, Mutex, mpsc};
use std::thread;
use std::time::Duration;

/// A wait that is expected to succeed. The watchdog ends it if it does not.
pub const FOREVER: Duration = Duration::MAX;
/// A wait that is expected to time out.
pub const MOMENT: Duration = Duration::from_millis(20);

fn test_name() -> String {
    thread::current().name().expect("a test's thread has the test's name").to_owned()
}

/// Aborts the process unless the returned guard is dropped in time.
#[must_use]
pub fn watchdog() -> Box<dyn Send> {
    let (guard, dropped) = mpsc::channel::<()>();
    let name = test_name();
    thread::spawn(move || {
        if dropped.recv_timeout(Duration::from_secs(120)) == Err(mpsc::RecvTimeoutError::Timeout) {
            // `eprintln!` would be captured, and lost in the abort.
            let _ = writeln!(std::io::stderr(), "watchdog: {name} hangs");
            std::process::abort();
        }
    });
    Box::new(guard)
}

/// Waits for a state that nothing signals.
pub fn until(mut reached: impl FnMut() -> bool) {
    while !reached() {
        thread::yield_now();
    }
}

/// Holds tasks until the test lets them go. It opens when dropped, so a failed test does not hang.
#[derive(Default)]
pub struct Gate(Arc<GateState>);

#[derive(Default)]
struct GateState {
    /// How many have arrived, and whether it is open.
    state: Mutex<(usize, bool)>,
    changed: Condvar,
}

impl Gate {
    /// A task that waits at the gate.
    pub fn task(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let gate = Arc::clone(&self.0);
        move || {
            let mut state = gate.state.lock().unwrap();
            state.0 += 1;
            gate.changed.notify_all();
            drop(gate.changed.wait_while(state, |state| !state.1).unwrap());
        }
    }

    pub fn await_arrivals(&self, count: usize) {
        drop(
            self.0
                .changed
                .wait_while(self.0.state.lock().unwrap(), |state| state.0 < count)
                .unwrap(),
        );
    }

    pub fn arrivals(&self) -> usize {
        self.0.state.lock().unwrap().0
    }

    pub fn open(&self) {
        self.0.state.lock().unwrap().1 = true;
        self.0.changed.notify_all();
    }
}

impl Drop for Gate {
    fn drop(&mut self) {
        self.open();
    }
}

#[derive(Clone, Default)]
pub struct Counter(Arc<AtomicUsize>);

impl Counter {
    /// Returns the count before.
    pub fn add(&self) -> usize {
        self.0.fetch_add(1, SeqCst)
    }

    pub fn get(&self) -> usize {
        self.0.load(SeqCst)
    }

    /// A task that adds one.
    pub fn task(&self) -> impl Fn() + Clone + Send + Sync + use<> {
        let counter = self.clone();
        move || _ = counter.add()
    }

    /// A value that adds one when it is dropped.
    pub fn on_drop(&self) -> OnDrop {
        OnDrop::new(self.task())
    }
}

pub struct OnDrop(Option<Box<dyn FnOnce() + Send>>);

impl OnDrop {
    pub fn new(action: impl FnOnce() + Send + 'static) -> Self {
        Self(Some(Box::new(action)))
    }
}

impl Drop for OnDrop {
    fn drop(&mut self) {
        self.0.take().unwrap()();
    }
}

/// Records values in the order in which they come.
#[derive(Clone)]
pub struct Journal<T>(Arc<Mutex<Vec<T>>>);

impl<T: Clone + Send> Journal<T> {
    pub fn new() -> Self {
        Self(Arc::default())
    }

    pub fn note(&self, value: T) {
        self.0.lock().unwrap().push(value);
    }

    /// A task that notes `value`.
    pub fn task(&self, value: T) -> impl FnOnce() + Send + use<T> {
        let journal = self.clone();
        move || journal.note(value)
    }

    pub fn entries(&self) -> Vec<T> {
        self.0.lock().unwrap().clone()
    }
}

/// Panics without the noise of the panic hook.
pub fn explode(message: &'static str) -> ! {
    std::panic::resume_unwind(Box::new(message))
}

/// What a test's own process left behind.
pub struct Ended {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

/// Runs the current test again in a new process, where it calls `scenario` and returns `None`, so
/// that `main` returns too. Here it returns how that process ended.
pub fn observe_process(scenario: impl FnOnce()) -> Option<Ended> {
    const MARK: &str = "THREADPOOL_TEST_CHILD";
    if std::env::var_os(MARK).is_some() {
        // It stays on guard through the exit.
        static GUARD: Mutex<Option<Box<dyn Send>>> = Mutex::new(None);
        *GUARD.lock().unwrap() = Some(watchdog());
        scenario();
        return None;
    }
    let Output { status, stdout, stderr } = Command::new(std::env::current_exe().unwrap())
        .args([&test_name(), "--exact", "--nocapture", "--include-ignored"])
        .env(MARK, "1")
        .output()
        .unwrap();
    let (stdout, stderr) = (String::from_utf8(stdout).unwrap(), String::from_utf8(stderr).unwrap());
    assert!(stdout.contains("running 1 test"), "the test was not found: {stdout}{stderr}");
    Some(Ended { code: status.code(), stdout, stderr })
}

/// As [`observe_process`], for a process that must succeed.
pub fn in_own_process(scenario: impl FnOnce()) -> Option<Ended> {
    observe_process(scenario)
        .inspect(|ended| assert_eq!(ended.code, Some(0), "{}{}", ended.stdout, ended.stderr))
}

/// Sends this process's `tracing` events to the returned journal, one line each.
pub fn capture_log() -> Journal<String> {
    struct Lines(Journal<String>);
    impl Write for Lines {
        fn write(&mut self, line: &[u8]) -> std::io::Result<usize> {
            self.0.note(String::from_utf8_lossy(line).into_owned());
            Ok(line.len())
        }
        fn flush(&mut self) -> std::io::Result<()> {
            Ok(())
        }
    }
    let journal = Journal::new();
    let lines = journal.clone();
    tracing_subscriber::fmt().with_ansi(false).with_writer(move || Lines(lines.clone())).init();
    journal
}
