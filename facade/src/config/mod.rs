//! Sizes pools from a file.

mod apply;
mod error;
mod formats;
mod keys;
mod sections;
mod watch;

use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

pub use error::FileError;

use crate::global::ThreadPoolUtils;
use crate::manager::MANAGER;
use sections::Sections;

const LARGEST_FILE: u64 = 1 << 20;

/// How many files have been loaded. `Relaxed`: it guards no other data.
static LOADS: AtomicU64 = AtomicU64::new(0);

impl ThreadPoolUtils {
    /// Configures the global pool and named pools from a `.yml`, `.yaml`, `.toml` or `.properties`
    /// file, with environment variables on top. It takes the place of any earlier file.
    ///
    /// ```yaml
    /// thread:
    ///   pool:
    ///     executor:
    ///       config: { core-pool-size: 20, max-pool-size: 50, policy: CallerRunsPolicy }
    ///     executors:
    ///       mail: { max-pool-size: 4, keep-alive-time: 30s }
    /// ```
    ///
    /// # Errors
    ///
    /// If anything under `thread.pool` is wrong, or the file is over 1 MiB. Nothing is applied then.
    pub fn init_from_file(path: impl AsRef<Path>) -> Result<(), FileError> {
        load(path.as_ref()).map(drop)
    }

    /// As [`init_from_file`](Self::init_from_file), and from then on applies each change of the
    /// file within about two seconds. A bad, empty or half-written file is logged and ignored.
    ///
    /// # Errors
    ///
    /// As `init_from_file`, for the file as it is now.
    pub fn init_from_file_and_watch(path: impl AsRef<Path>) -> Result<(), FileError> {
        watch::start(path.as_ref())
    }
}

/// Returns the text that it applied, how many keys that has, and the number of this load.
fn load(path: &Path) -> Result<(String, usize, u64), FileError> {
    let loaded = read(path).and_then(|text| {
        let sections = Sections::parse(path, &text)?;
        let keys = sections.keys_in_file;
        MANAGER.apply(sections).map(|()| (text, keys, LOADS.fetch_add(1, Relaxed) + 1))
    });
    loaded.map_err(|problem| FileError::new(path, problem))
}

fn read(path: &Path) -> Result<String, String> {
    let mut bytes = Vec::new();
    // Opening a pipe could wait for ever.
    if !path.metadata().map_err(|error| error.to_string())?.is_file() {
        return Err("it is not a regular file".into());
    }
    File::open(path)
        .and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes))
        .map_err(|error| error.to_string())?;
    if bytes.len() as u64 > LARGEST_FILE {
        return Err("it is larger than the limit of 1 MiB".into());
    }
    // This follows a byte order mark, of UTF-16 too.
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}
