//! A module's result.

use serde_json::{Map, Value, json};

const MASK: &str = "********";
/// Masking shorter text would hit ordinary words.
const SHORTEST_MASKED: usize = 4;

#[derive(Default)]
pub(crate) struct Outcome {
    pub(crate) is_changed: bool,
    pub(crate) is_failed: bool,
    pub(crate) fields: Map<String, Value>,
    pub(crate) warnings: Vec<String>,
    before: Map<String, Value>,
    after: Map<String, Value>,
}

impl Outcome {
    pub(crate) fn failed(message: String) -> Self {
        Self { is_failed: true, fields: Map::from_iter([("msg".to_owned(), message.into())]), ..Self::default() }
    }

    pub(crate) fn differ(&mut self, path: &str, old: Option<&str>, new: Option<&str>) {
        if !self.before.contains_key(path) {
            self.before.extend(old.map(|old| (path.to_owned(), old.into())));
        }
        self.after.remove(path);
        self.after.extend(new.map(|new| (path.to_owned(), new.into())));
    }

    /// Ansible masks nothing that a program like this one prints.
    pub(crate) fn into_json(mut self, shows_diff: bool, secrets: &[&str]) -> Value {
        let masked = |text: &str| {
            secrets
                .iter()
                .filter(|it| it.len() >= SHORTEST_MASKED)
                .fold(text.to_owned(), |text, it| text.replace(it, MASK))
        };
        if let Some(Value::String(message)) = self.fields.get_mut("msg").filter(|_| self.is_failed) {
            *message = masked(message);
        }
        let warnings: Vec<String> = self.warnings.iter().map(|warning| masked(warning)).collect();
        let own = [
            Some(("changed", self.is_changed.into())),
            Some(("drover", env!("CARGO_PKG_VERSION").into())),
            self.is_failed.then(|| ("failed", true.into())),
            (!warnings.is_empty()).then(|| ("warnings", warnings.into())),
            (shows_diff && self.is_changed).then(|| ("diff", json!({"before": self.before, "after": self.after}))),
        ];
        self.fields
            .into_iter()
            .chain(own.into_iter().flatten().map(|(key, value): (_, Value)| (key.to_owned(), value)))
            .collect()
    }
}
