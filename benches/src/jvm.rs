//! Drives a JVM that stays up, and warm, between its turns.

use std::io::{BufRead, BufReader, Write};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::sync::LazyLock;
use std::time::Duration;

/// A running `java/Peers.java`.
pub struct Jvm {
    process: Child,
    replies: BufReader<ChildStdout>,
}

/// The folder of the compiled classes, beside this program.
fn compiled() -> Option<&'static str> {
    static CLASSES: LazyLock<Option<String>> = LazyLock::new(|| {
        let classes = std::env::current_exe().ok()?.with_file_name("java-classes");
        let sources = std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/java")).ok()?;
        let mut javac = Command::new("javac");
        let status = javac
            .arg("-d")
            .arg(&classes)
            .args(sources.flatten().map(|file| file.path()))
            .status()
            .ok()?;
        assert!(status.success(), "the JDK must be 17 or later");
        classes.into_os_string().into_string().ok()
    });
    CLASSES.as_deref()
}

impl Jvm {
    /// `None` if no JDK is on the `PATH`. Each pool gets a JVM to itself, so that the JIT
    /// compiles the workloads for that pool alone.
    pub fn start(pool: &str, threads: usize) -> Option<Self> {
        let mut process = Command::new("java")
            .args(["-Xms1g", "-Xmx1g", "-XX:+AlwaysPreTouch", "-XX:+UseParallelGC"])
            .args(["-cp", compiled()?, "Peers"])
            .args([pool, &threads.to_string()])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .spawn()
            .ok()?;
        let replies = BufReader::new(process.stdout.take()?);
        let mut jvm = Self { process, replies };
        assert_eq!(jvm.reply(), "ready");
        Some(jvm)
    }

    /// Runs one workload, which the JVM times itself.
    pub fn run(&mut self, command: &str, tasks: usize, size: usize) -> Duration {
        writeln!(self.process.stdin.as_mut().unwrap(), "{command} {tasks} {size}").unwrap();
        Duration::from_nanos(self.reply().parse().expect("the JVM answers in nanoseconds"))
    }

    fn reply(&mut self) -> String {
        let mut line = String::new();
        self.replies.read_line(&mut line).unwrap();
        line.trim().to_owned()
    }
}

impl Drop for Jvm {
    fn drop(&mut self) {
        // This closes its input, at which it exits.
        self.process.wait().unwrap();
    }
}
