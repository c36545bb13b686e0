//! Reloads a file when it changes.
//!
//! It reads the file each second. File system events miss a replacement by rename or by symbolic
//! link, which is how editors and Kubernetes write.

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use super::sections::Sections;
use super::{FileError, LOADS, load, read};
use crate::manager::MANAGER;

const INTERVAL: Duration = Duration::from_secs(1);

pub(super) fn start(path: &Path) -> Result<(), FileError> {
    let failed = |error: std::io::Error| FileError::new(path, error.to_string());
    // The thread comes first, so that nothing is applied if there is none to be had.
    let (sender, loaded) = mpsc::channel::<Watcher>();
    thread::Builder::new()
        .name("pool-config".into())
        .spawn(move || loaded.recv().map(Watcher::run))
        .map_err(failed)?;
    // Links are not resolved: it is they that change.
    let absolute = std::path::absolute(path).map_err(failed)?;
    let (text, keys, load) = load(path)?;
    sender.send(Watcher { path: absolute, text, keys, load }).expect("the thread is waiting");
    Ok(())
}

struct Watcher {
    path: PathBuf,
    /// What was last applied, and how many keys it has.
    text: String,
    keys: usize,
    /// A later load takes this one's place, and ends the watch.
    load: u64,
}

impl Watcher {
    fn run(mut self) {
        let mut handled = Ok(self.text.clone());
        let mut previous = handled.clone();
        loop {
            thread::sleep(INTERVAL);
            if LOADS.load(Relaxed) != self.load {
                return;
            }
            let reading = read(&self.path);
            // Two equal readings show that the writer has finished.
            if reading == previous && reading != handled {
                handled = reading.clone();
                match reading.clone().and_then(|text| self.reload(text)) {
                    Ok(()) => tracing::info!(file = ?self.path, "thread pool settings reloaded"),
                    Err(problem) => {
                        tracing::error!(file = ?self.path, problem, "thread pool settings not reloaded")
                    }
                }
            }
            previous = reading;
        }
    }

    fn reload(&mut self, text: String) -> Result<(), String> {
        let sections = Sections::parse(&self.path, &text)?;
        let keys = sections.keys_in_file;
        if keys == 0 {
            return Err("it has no key under thread.pool".into());
        }
        // A writer that died or stalled leaves a file that may well parse, with 50 cut to 5.
        let got_shorter = keys < self.keys || text.len() < self.text.len();
        let was_cut = self.text.starts_with(&text) || (got_shorter && self.text.ends_with('\n'));
        if was_cut && !text.ends_with('\n') {
            return Err(
                "it looks half-written: it has got shorter, and its last line has no end".into()
            );
        }
        MANAGER.apply(sections)?;
        (self.text, self.keys) = (text, keys);
        Ok(())
    }
}
