//! Prints this pool beside its peers. `docs/benchmarks.md` explains the tables and the options.

use std::error::Error;

use threadpool_benches::options::Options;
use threadpool_benches::{batches, composition, costs, operations, plain, wide};

type Suite = fn(&Options);

const SUITES: [(&str, Suite); 6] = [
    ("plain", plain::compare),
    ("costs", costs::compare),
    ("wide", wide::compare),
    ("composition", composition::compare),
    ("operations", operations::compare),
    ("batches", batches::compare),
];

fn main() -> Result<(), Box<dyn Error>> {
    let mut options = Options::parse()?;
    if options.suites.is_empty() {
        options.suites.push("plain".into());
    }
    let find = |name: &String| {
        let suite = SUITES.iter().find(|(known, _)| known == name);
        suite.ok_or(format!(
            "{name} is no option, and none of the tables {:?}",
            SUITES.map(|(name, _)| name)
        ))
    };
    let suites: Vec<_> = options.suites.iter().map(find).collect::<Result<_, _>>()?;
    let Options { threads, rounds, .. } = options;
    println!(
        "{threads} threads; nanoseconds per task, median of {rounds} interleaved rounds; then how many times faster ours is"
    );
    suites.iter().for_each(|(_, compare)| compare(&options));
    Ok(())
}
