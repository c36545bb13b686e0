//! Flattens each format into dotted keys and their values.

use std::fmt;
use std::path::Path;

use java_properties::{LineContent, PropertiesIter};
use serde::de::{
    Deserialize, DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor,
};

use crate::manager::plain;

/// What makes a document apply only in some deployments. `spring.profiles.active` does not.
const CONDITIONS: [&str; 3] = [
    "spring.profiles",
    "spring.config.activate.onprofile",
    "spring.config.activate.oncloudplatform",
];
const ROOT: &str = "thread.pool";
const MOST_KEYS: usize = 10_000;
const LONGEST_TEXT: usize = 1_000;

pub(super) enum Value {
    Text(String),
    /// A key with nothing after it, or an empty table.
    Nothing,
    List,
}

#[derive(Default)]
pub(super) struct Document {
    /// Only those under `thread.pool`.
    pub(super) keys: Vec<(String, Value)>,
    pub(super) is_conditional: bool,
}

fn is_within(key: &str, table: &str) -> bool {
    key.strip_prefix(table).is_some_and(|rest| rest.is_empty() || rest.starts_with('.'))
}

impl Document {
    fn add(&mut self, key: &str, value: Value) -> Result<(), String> {
        let plain = plain(key.split('[').next().unwrap_or(key));
        self.is_conditional |=
            CONDITIONS.contains(&plain.as_str()) && !matches!(value, Value::Nothing);
        if is_within(&plain, ROOT) {
            if self.keys.len() == MOST_KEYS {
                return Err(format!("more than {MOST_KEYS} keys are under {ROOT}"));
            }
            check_length(key)?;
            if let Value::Text(text) = &value {
                check_length(text).map_err(|problem| format!("{key}: {problem}"))?;
            }
            self.keys.push((key.to_owned(), value));
        }
        Ok(())
    }
}

fn check_length(text: &str) -> Result<(), String> {
    if text.len() > LONGEST_TEXT {
        Err(format!("{text:.40}… is longer than {LONGEST_TEXT} bytes"))
    } else {
        Ok(())
    }
}

/// An error gives the line's number but not its text, which may hold a password.
pub(super) fn parse(path: &Path, text: &str) -> Result<Vec<Document>, String> {
    match path.extension().unwrap_or_default().to_string_lossy().to_lowercase().as_str() {
        "yml" | "yaml" => yaml(text).map_err(|error| error.to_string()),
        "toml" => toml(text),
        "properties" => properties(text),
        _ => Err("its name must end in .yml, .yaml, .toml or .properties".into()),
    }
}

fn yaml(text: &str) -> Result<Vec<Document>, serde_saphyr::Error> {
    // The defaults let a few hundred bytes of aliases take hundreds of megabytes.
    let options = serde_saphyr::options! {
        duplicate_keys: serde_saphyr::DuplicateKeyPolicy::PassThrough,
        with_snippet: false,
        strict_booleans: true,
        leading_zero_numbers_as_strings: true,
        budget: serde_saphyr::budget! {
            max_depth: 64,
            max_aliases: 2_000,
            max_anchors: 2_000,
            max_documents: 100,
            max_recorded_anchor_events: 50_000,
            max_recorded_anchor_bytes: 2 << 20,
            max_total_scalar_bytes: 4 << 20,
        },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: 50_000 },
    };
    serde_saphyr::from_multiple_with_options(text, options)
}

fn toml(text: &str) -> Result<Vec<Document>, String> {
    toml::from_str(text).map(|document| vec![document]).map_err(|error| {
        let line = text
            .bytes()
            .take(error.span().unwrap_or_default().start)
            .filter(|byte| *byte == b'\n')
            .count()
            + 1;
        format!("{} at line {line}", error.message())
    })
}

fn properties(text: &str) -> Result<Vec<Document>, String> {
    let (mut documents, mut current) = (Vec::new(), Document::default());
    for line in PropertiesIter::new_with_encoding(text.as_bytes(), encoding_rs::UTF_8) {
        match line.map_err(|error| error.to_string())?.consume_content() {
            LineContent::Comment(comment)
                if comment == "---" && (current.is_conditional || !current.keys.is_empty()) =>
            {
                documents.push(std::mem::take(&mut current));
            }
            LineContent::Comment(_) => {}
            LineContent::KVPair(key, value) => current.add(&key, Value::Text(value))?,
        }
    }
    documents.push(current);
    Ok(documents)
}

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut document = Self::default();
        Node { key: "", document: &mut document }.deserialize(deserializer)?;
        Ok(document)
    }
}

/// The value of `key`. What cannot lead to a key of ours is skipped, not built.
struct Node<'a> {
    key: &'a str,
    document: &'a mut Document,
}

impl Node<'_> {
    fn add<E: Error>(self, value: Value) -> Result<(), E> {
        if self.key.is_empty() && !matches!(value, Value::Nothing) {
            return Err(E::custom("the file must hold keys and their values"));
        }
        self.document.add(self.key, value).map_err(E::custom)
    }
}

impl<'de> DeserializeSeed<'de> for Node<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<(), D::Error> {
        deserializer.deserialize_any(self)
    }
}

macro_rules! as_text {
    ($($visit:ident: $kind:ty),+) => {$(
        fn $visit<E: Error>(self, value: $kind) -> Result<(), E> {
            self.add(Value::Text(value.to_string()))
        }
    )+};
}

impl<'de> Visitor<'de> for Node<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "text, a number or more keys under {}", self.key)
    }

    as_text!(visit_bool: bool, visit_i64: i64, visit_u64: u64, visit_i128: i128, visit_u128: u128, visit_f64: f64, visit_str: &str);

    fn visit_unit<E: Error>(self) -> Result<(), E> {
        self.add(Value::Nothing)
    }

    fn visit_none<E: Error>(self) -> Result<(), E> {
        self.add(Value::Nothing)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, items: A) -> Result<(), A::Error> {
        IgnoredAny.visit_seq(items)?;
        self.add(Value::List)
    }

    fn visit_map<A: MapAccess<'de>>(self, mut entries: A) -> Result<(), A::Error> {
        let mut is_empty = true;
        while let Some(name) = entries.next_key::<String>()? {
            is_empty = false;
            let key = if self.key.is_empty() { name } else { format!("{}.{name}", self.key) };
            let plain = plain(&key);
            if is_within(&plain, ROOT)
                || CONDITIONS.iter().chain([&ROOT]).any(|wanted| is_within(wanted, &plain))
            {
                check_length(&key).map_err(A::Error::custom)?;
                entries.next_value_seed(Node { key: &key, document: self.document })?;
            } else {
                entries.next_value::<IgnoredAny>()?;
            }
        }
        if is_empty { self.add(Value::Nothing) } else { Ok(()) }
    }
}
