//! Problems, as data that any front end can show.

use std::collections::HashMap;

use serde::Serialize;

use crate::Origin;

/// How much a [`Diagnostic`] matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Severity {
    /// Nothing is written while this stands.
    Error,
    /// The run goes on, but may not do what its user expects.
    Warning,
    /// For information.
    Note,
}

/// A remark on one place in the input.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Label {
    /// The place.
    pub origin: Origin,
    /// What is the matter there.
    pub text: String,
}

/// One problem: what is wrong, where, and what to do. It never holds a secret.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// A stable name for this kind of problem, such as `unknown-option`.
    pub code: &'static str,
    /// One short line, in lower case and with no full stop.
    pub summary: String,
    /// The keys of the guests that it concerns.
    pub guests: Vec<String>,
    /// The places involved, the main one first.
    pub labels: Vec<Label>,
    /// The fix.
    pub help: Option<String>,
}

impl Diagnostic {
    /// A problem that stops the run before any write.
    pub fn error(code: &'static str, summary: impl Into<String>) -> Self {
        let summary = summary.into();
        Self { severity: Severity::Error, code, summary, guests: Vec::new(), labels: Vec::new(), help: None }
    }

    /// A problem that lets the run go on.
    pub fn warning(code: &'static str, summary: impl Into<String>) -> Self {
        Self { severity: Severity::Warning, ..Self::error(code, summary) }
    }

    /// A remark.
    pub fn note(code: &'static str, summary: impl Into<String>) -> Self {
        Self { severity: Severity::Note, ..Self::error(code, summary) }
    }

    /// The error for input that is valid, but whose behaviour this release lacks.
    pub fn not_built(what: &str, origin: Origin) -> Self {
        Self::error("not-built", format!("{what} is not built yet")).at(origin, "this release of drover cannot do this")
    }

    /// Adds a place.
    #[must_use]
    pub fn at(mut self, origin: Origin, text: impl Into<String>) -> Self {
        self.labels.push(Label { origin, text: text.into() });
        self
    }

    /// Sets the fix.
    #[must_use]
    pub fn help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }

    /// Names a guest that it concerns.
    #[must_use]
    pub fn guest(mut self, key: impl Into<String>) -> Self {
        self.guests.push(key.into());
        self
    }

    /// Whether it stops the run.
    pub fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }

    /// Folds together those that differ only in their guests, as a mistake in a shared profile does. Keeps the order.
    pub fn merged(diagnostics: impl IntoIterator<Item = Self>) -> Vec<Self> {
        let mut merged: Vec<Self> = Vec::new();
        let mut seen = HashMap::new();
        for mut next in diagnostics {
            let identity = (next.severity, next.code, next.summary.clone(), next.labels.clone(), next.help.clone());
            let position = *seen.entry(identity).or_insert(merged.len());
            match merged.get_mut(position) {
                Some(earlier) if earlier.guests.ends_with(&next.guests) => {}
                Some(earlier) => earlier.guests.append(&mut next.guests),
                None => merged.push(next),
            }
        }
        merged
    }
}

/// The candidate that `typed` is most likely a slip for.
pub fn nearest<'a>(typed: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    // No name is this long, and the distance costs the product of the two lengths.
    const LONGEST_NAME: usize = 256;
    if typed.len() > LONGEST_NAME {
        return None;
    }
    let typed = typed.to_lowercase();
    let tolerance = (typed.chars().count() / 3).max(1);
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&typed, &candidate.to_lowercase()), candidate))
        .filter(|(distance, _)| *distance <= tolerance)
        .min()
        .map(|(_, candidate)| candidate)
}

/// A hint that names what there is instead.
pub(crate) fn offer<'a>(names: impl Iterator<Item = &'a String> + Clone, typed: &str) -> String {
    // More names than this make a hint hard to read.
    const MOST_LISTED: usize = 8;
    let names = names.map(String::as_str);
    let listed: Vec<&str> = names.clone().take(MOST_LISTED + 1).collect();
    match nearest(typed, names) {
        _ if listed.is_empty() => "there are none to choose from".to_owned(),
        _ if listed.len() <= MOST_LISTED => format!("choose from: {}", listed.join(", ")),
        Some(meant) => format!("did you mean `{meant}`?"),
        None => format!("choose from: {}, and more", listed.join(", ")),
    }
}
