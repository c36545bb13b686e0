//! The keys of one pool, and what their values may be.

use std::time::Duration;

use threadpool_engine::{Adjustment, Growth};

use crate::managed::Overlay;
use crate::manager::plain;
use crate::names::{POLICIES, parse_policy};

const COUNT: &str = "a whole number";
const DURATION: &str = "a number of seconds, or a duration such as 5s or 500ms";
const FLAG: &str = "true or false";

pub(super) struct Key {
    pub(super) name: &'static str,
    /// The builder's method, whose name is a key too.
    pub(super) setting: &'static str,
    pub(super) allowed: &'static str,
    /// `None` if the value is not allowed.
    pub(super) parse: fn(&str) -> Option<Overlay>,
}

const fn key(
    name: &'static str,
    setting: &'static str,
    allowed: &'static str,
    parse: fn(&str) -> Option<Overlay>,
) -> Key {
    Key { name, setting, allowed, parse }
}

fn set<T>(value: Option<T>, setter: fn(Adjustment, T) -> Adjustment) -> Option<Overlay> {
    Some(Overlay { settings: setter(Adjustment::new(), value?), propagate_span: None })
}

pub(super) static KEYS: [Key; 11] =
    [
        key("core-pool-size", "core_threads", COUNT, |text| {
            set(text.parse().ok(), Adjustment::core_threads)
        }),
        key("max-pool-size", "max_threads", COUNT, |text| {
            set(text.parse().ok(), Adjustment::max_threads)
        }),
        key("block-queue-size", "queue_capacity", "a whole number, or unbounded", |text| {
            match plain(text).as_str() {
                "unbounded" => set(Some(()), |settings, ()| settings.unbounded_queue()),
                _ => set(text.parse().ok(), Adjustment::queue_capacity),
            }
        }),
        key("keep-alive-time", "keep_alive", DURATION, |text| {
            set(duration(text), Adjustment::keep_alive)
        }),
        key("allow-core-thread-timeout", "allow_core_timeout", FLAG, |text| {
            set(flag(text), Adjustment::allow_core_timeout)
        }),
        key("growth", "growth", "queue-first or threads-first", |text| {
            let is_named = |growth: &Growth| plain(&format!("{growth:?}")) == plain(text);
            set(
                [Growth::QueueFirst, Growth::ThreadsFirst].into_iter().find(is_named),
                Adjustment::growth,
            )
        }),
        key("policy", "rejection", POLICIES, |text| set(parse_policy(text), Adjustment::rejection)),
        key("shutdown-timeout", "shutdown_timeout", DURATION, |text| {
            set(duration(text), Adjustment::shutdown_timeout)
        }),
        key("thread-name-prefix", "thread_name_prefix", "text in UTF-8", |text| {
            set(
                Some(text.to_owned()).filter(|text| !text.contains(char::REPLACEMENT_CHARACTER)),
                Adjustment::thread_name_prefix,
            )
        }),
        key("stack-size", "stack_size", "a whole number of bytes", |text| {
            set(text.parse().ok(), Adjustment::stack_size)
        }),
        key("propagate-span", "propagate_span", FLAG, |text| {
            Some(Overlay { propagate_span: Some(flag(text)?), ..Overlay::default() })
        }),
    ];

impl Key {
    /// Its two names, as [`plain`] makes them.
    pub(super) fn spellings(&self) -> [String; 2] {
        [plain(self.name), plain(self.setting)]
    }

    pub(super) fn named(name: &str) -> Option<&'static Self> {
        let name = plain(name);
        KEYS.iter().find(|key| key.spellings().contains(&name))
    }
}

pub(super) fn all_keys() -> String {
    KEYS.each_ref().map(|key| key.name).join(", ")
}

fn duration(text: &str) -> Option<Duration> {
    match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        // Spring reads 5M as five minutes, and humantime as five months.
        Err(_) => humantime::parse_duration(&text.to_lowercase()).ok(),
    }
}

fn flag(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "yes" | "on" => Some(true),
        "false" | "no" | "off" => Some(false),
        _ => None,
    }
}
