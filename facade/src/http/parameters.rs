//! A request's parameters, from its query and its form.

use std::collections::BTreeMap;
use std::time::Duration;

use threadpool_engine::Adjustment;

use crate::names::{POLICIES, parse_policy};

const MOST_THREADS: usize = 4_096;
const LARGEST_QUEUE: usize = 10_000_000;

pub(super) const NAME: &[&str] = &["name"];
pub(super) const NAME_AND_SETTINGS: &[&str] =
    &["name", "corePoolSize", "maxPoolSize", "queueCapacity", "keepAliveSeconds", "policy"];

pub(super) struct Parameters(BTreeMap<String, String>);

impl Parameters {
    pub(super) fn parse(
        query: Option<&str>,
        form: &[u8],
        allowed: &[&str],
    ) -> Result<Self, String> {
        let mut parameters = BTreeMap::new();
        for (name, value) in form_urlencoded::parse(query.unwrap_or_default().as_bytes())
            .chain(form_urlencoded::parse(form))
        {
            if !allowed.contains(&&*name) {
                return Err(format!(
                    "{name:?} is not a parameter; give {} as a query or a form",
                    allowed.join(", ")
                ));
            }
            if parameters
                .insert(name.to_string(), value.to_string())
                .is_some_and(|earlier| earlier != value)
            {
                return Err(format!("{name} is given twice, with different values"));
            }
        }
        Ok(Self(parameters))
    }

    pub(super) fn name(&self) -> Result<&str, String> {
        self.0.get("name").map(String::as_str).ok_or_else(|| "name is missing".into())
    }

    pub(super) fn adjustment(&self) -> Result<Adjustment, String> {
        let mut change = Adjustment::new();
        for (name, value) in &self.0 {
            let invalid = |allowed: &str| format!("{name} is {value:?}, but it must be {allowed}");
            let text = value.trim();
            let size = |most: usize| {
                text.parse()
                    .ok()
                    .filter(|size| *size <= most)
                    .ok_or_else(|| invalid(&format!("a whole number up to {most}")))
            };
            let seconds = || Duration::try_from_secs_f64(text.parse().ok()?).ok();
            change = match name.as_str() {
                "corePoolSize" => change.core_threads(size(MOST_THREADS)?),
                "maxPoolSize" => change.max_threads(size(MOST_THREADS)?),
                "queueCapacity" => change.queue_capacity(size(LARGEST_QUEUE)?),
                "keepAliveSeconds" => {
                    change.keep_alive(seconds().ok_or_else(|| invalid("a number of seconds"))?)
                }
                "policy" => change.rejection(parse_policy(text).ok_or_else(|| invalid(POLICIES))?),
                _ => change,
            };
        }
        if change == Adjustment::new() {
            return Err(format!(
                "nothing to change: give any of {}",
                NAME_AND_SETTINGS[1..].join(", ")
            ));
        }
        Ok(change)
    }
}
