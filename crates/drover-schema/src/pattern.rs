//! Regular expressions for the tables, each with words that a user can be shown.

use std::sync::OnceLock;

use regex::Regex;

/// A shape that a whole value must have.
#[derive(Debug)]
pub(crate) struct Pattern {
    source: &'static str,
    expected: &'static str,
    compiled: OnceLock<Option<Regex>>,
}

impl Pattern {
    pub(crate) const fn new(source: &'static str, expected: &'static str) -> Self {
        Self { source, expected, compiled: OnceLock::new() }
    }

    /// Like Proxmox, this lets one final newline through.
    pub(crate) fn matches(&self, text: &str) -> bool {
        self.regex().is_some_and(|regex| regex.is_match(text))
    }

    pub(crate) fn expected(&self) -> &'static str {
        self.expected
    }

    pub(crate) fn regex(&self) -> Option<&Regex> {
        self.compiled.get_or_init(|| Regex::new(&format!(r"\A(?:{})\n?\z", self.source)).ok()).as_ref()
    }
}
