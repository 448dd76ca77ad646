//! The outcome of a run, fit to attach to a bug: it holds neither the login nor the cluster's address.

use std::collections::BTreeMap;

use crate::drover::{Checked, Finding};

/// A transcript's end is what explains a failure.
const MOST_LINES: usize = 200;

pub(crate) struct Report {
    pub(crate) facts: Vec<(&'static str, String)>,
    pub(crate) outcomes: Vec<(String, Checked)>,
    transcripts: Vec<String>,
    /// Text to leave out, each with what stands in its place.
    private: Vec<(String, &'static str)>,
}

impl Report {
    pub(crate) fn new(given: &BTreeMap<String, String>) -> Self {
        let given = |name: &str| given.get(name).map_or("", |value| value.trim());
        let (login, secret) = given("TOKEN").rsplit_once('=').unwrap_or(("", given("TOKEN")));
        let address = given("URL").trim_start_matches("https://").split('/').next().unwrap_or_default();
        let host = address.rsplit_once(':').map_or(address, |(host, _)| host);
        let private =
            [(secret, "SECRET"), (login, "LOGIN"), (host, "HOST")].into_iter().filter(|(text, _)| !text.is_empty());
        let system = format!("{} {}", std::env::consts::OS, std::env::consts::ARCH);
        Self {
            facts: vec![("Drover", env!("CARGO_PKG_VERSION").to_owned()), ("System", system)],
            outcomes: Vec::new(),
            transcripts: Vec::new(),
            private: private.map(|(text, instead)| (text.to_owned(), instead)).collect(),
        }
    }

    /// Gives the line that tells of it.
    pub(crate) fn add(&mut self, name: &str, outcome: Checked, transcript: &str) -> String {
        if let Err(Finding::Failed(why)) = &outcome {
            let lines: Vec<&str> = why.lines().chain([""]).chain(tail(transcript)).collect();
            // Indented, so that nothing in it can end the block.
            self.transcripts.push(format!("\n## {name}\n\n    {}\n", lines.join("\n    ")));
        }
        let line = format!("{:<8} {name}", verdict(&outcome));
        self.outcomes.push((name.to_owned(), outcome));
        line
    }

    pub(crate) fn is_success(&self) -> bool {
        self.transcripts.is_empty()
    }

    pub(crate) fn summary(&self) -> String {
        let count = |word| format!("{} {word}", self.outcomes.iter().filter(|(_, it)| verdict(it) == word).count());
        format!("{}.", ["passed", "FAILED", "not run"].map(count).join(", ").to_lowercase())
    }

    pub(crate) fn to_markdown(&self) -> String {
        let facts: String = self.facts.iter().map(|(name, value)| format!("- {name}: {value}\n")).collect();
        let row = |(name, outcome): &(String, Checked)| match outcome {
            Err(Finding::NotRun(why)) => format!("| {name} | not run: {why} |\n"),
            _ => format!("| {name} | {} |\n", verdict(outcome)),
        };
        let (rows, summary) = (self.outcomes.iter().map(row).collect::<String>(), self.summary());
        let failures = self.transcripts.concat();
        let text =
            format!("# Drover on a cluster\n\n{facts}\n{summary}\n\n| Check | Result |\n|---|---|\n{rows}{failures}");
        self.private.iter().fold(text, |text, (private, instead)| text.replace(private, instead))
    }
}

fn verdict(outcome: &Checked) -> &'static str {
    match outcome {
        Ok(()) => "passed",
        Err(Finding::Failed(_)) => "FAILED",
        Err(Finding::NotRun(_)) => "not run",
    }
}

/// The end of a transcript, without the requests that only watch a task.
fn tail(transcript: &str) -> Vec<&str> {
    let mut lines: Vec<&str> =
        transcript.lines().filter(|line| !(line.contains("GET /") && line.contains("/tasks"))).collect();
    lines.split_off(lines.len().saturating_sub(MOST_LINES))
}
