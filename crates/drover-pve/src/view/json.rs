//! JSON output. Fields may be added, but none is ever renamed or removed.

use drover_engine::Report;
use drover_fleet::Sources;
use drover_plan::{Label, Plan, Severity};
use serde::Serialize;

use super::text::is_active;
use crate::failure::{Failure, Problem};

/// The document of the commands that check a fleet file, plan, or change guests.
#[derive(Serialize)]
pub(crate) struct RunJson<'a> {
    pub(crate) simulated: bool,
    pub(crate) diagnostics: Vec<ProblemJson<'a>>,
    pub(crate) plan: Option<&'a Plan>,
    pub(crate) report: Option<&'a Report>,
}

#[derive(Serialize)]
pub(crate) struct ProblemJson<'a> {
    severity: Severity,
    code: &'a str,
    summary: &'a str,
    guests: &'a [String],
    labels: Vec<LabelJson<'a>>,
    notes: &'a [String],
    help: Option<&'a str>,
}

#[derive(Serialize)]
struct LabelJson<'a> {
    file: Option<String>,
    line: Option<usize>,
    column: Option<usize>,
    text: &'a str,
}

impl<'a> ProblemJson<'a> {
    pub(crate) fn new(Problem { diagnostic, notes }: &'a Problem, sources: &Sources) -> Self {
        let located = |label: &'a Label| {
            let place = sources.locate(label.origin);
            LabelJson {
                file: place.as_ref().map(|place| place.file.display().to_string()),
                line: place.as_ref().map(|place| place.line),
                column: place.as_ref().map(|place| place.column),
                text: &label.text,
            }
        };
        Self {
            severity: diagnostic.severity,
            code: diagnostic.code,
            summary: &diagnostic.summary,
            guests: &diagnostic.guests,
            labels: diagnostic.labels.iter().map(located).collect(),
            notes,
            help: diagnostic.help.as_deref(),
        }
    }
}

pub(crate) fn json(value: &(impl Serialize + ?Sized)) -> Result<String, Failure> {
    let text = serde_json::to_string_pretty(value).map_err(|error| Failure::system("cannot write JSON", &error))?;
    Ok(harmless(&text))
}

pub(super) fn harmless(text: &str) -> String {
    // JSON lets some characters that a terminal acts on stand bare. They can only be inside strings.
    let mut harmless = String::with_capacity(text.len());
    for character in text.chars() {
        if character != '\n' && is_active(character) {
            harmless.push_str(&format!("\\u{:04x}", u32::from(character)));
        } else {
            harmless.push(character);
        }
    }
    harmless
}
