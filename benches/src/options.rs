//! The command line of `compare`.

use std::error::Error;
use std::num::NonZeroUsize;

/// What to run, and how.
pub struct Options {
    /// The tables to print.
    pub suites: Vec<String>,
    /// Whether other pools take part.
    pub peers: bool,
    /// The size of every pool.
    pub threads: usize,
    /// How many times each contender is measured.
    pub rounds: usize,
    /// Where to draw the plain table as SVG.
    pub chart: Option<String>,
    scale: f64,
    rows: String,
}

impl Options {
    /// Reads this process's arguments.
    pub fn parse() -> Result<Self, Box<dyn Error>> {
        let mut options = Self {
            suites: Vec::new(),
            peers: true,
            threads: 4,
            rounds: 11,
            chart: None,
            scale: 1.0,
            rows: String::new(),
        };
        let mut args = std::env::args().skip(1);
        while let Some(arg) = args.next() {
            let mut value = || args.next().ok_or(format!("{arg} needs a value"));
            match arg.as_str() {
                "--ours" => options.peers = false,
                "--threads" => options.threads = value()?.parse::<NonZeroUsize>()?.get(),
                "--rounds" => options.rounds = value()?.parse::<NonZeroUsize>()?.get(),
                "--scale" => options.scale = value()?.parse()?,
                "--chart" => options.chart = Some(value()?),
                "--rows" => options.rows = value()?,
                _ => options.suites.push(arg),
            }
        }
        Ok(options)
    }

    /// Whether the row with this label was asked for.
    pub fn wants(&self, label: &str) -> bool {
        label.contains(&self.rows)
    }

    /// A workload's number of tasks in this run.
    pub fn scaled(&self, tasks: usize) -> usize {
        ((tasks as f64 * self.scale) as usize).max(1)
    }
}
