//! Errors, warnings and notes, each at the line that caused it.

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use drover_fleet::{Location, Sources};
use drover_plan::{Diagnostic, Severity};

use super::text::{escaped, escaped_lines};
use crate::failure::Problem;

/// A mistake in a profile may concern hundreds of guests.
const MOST_GUESTS_NAMED: usize = 5;

pub(crate) fn problem(Problem { diagnostic, notes }: &Problem, sources: Option<&Sources>) -> String {
    let level = match diagnostic.severity {
        Severity::Error => Level::ERROR,
        Severity::Warning => Level::WARNING,
        _ => Level::NOTE,
    };
    let mut lines: Vec<(Location, Vec<Annotation>)> = Vec::new();
    let mut remarks = Vec::new();
    for label in &diagnostic.labels {
        let Some(place) = sources.and_then(|sources| sources.locate(label.origin)) else {
            remarks.extend(Some(label.text.clone()).filter(|text| !text.is_empty()));
            continue;
        };
        let kind = if lines.is_empty() { AnnotationKind::Primary } else { AnnotationKind::Context };
        let shifted = |offset| place.text.get(..offset).map_or(0, |before| source_text(before).len());
        let annotation = kind.span(shifted(place.span.start)..shifted(place.span.end)).label(escaped(&label.text));
        let is_same_line =
            |other: &Location| (&other.file, other.line, &other.text) == (&place.file, place.line, &place.text);
        match lines.iter_mut().find(|(other, _)| is_same_line(other)) {
            Some((_, annotations)) => annotations.push(annotation),
            None => lines.push((place, vec![annotation])),
        }
    }
    remarks.extend(concerned_guests(diagnostic).into_iter().chain(notes.iter().cloned()));

    let is_one_line = lines.is_empty() && remarks.is_empty() && diagnostic.help.is_none();
    let snippets = lines.into_iter().map(|(place, annotations)| {
        let snippet = Snippet::source(source_text(&place.text)).line_start(place.line);
        snippet.path(escaped(&place.file.display().to_string())).annotations(annotations)
    });
    let group = Group::with_title(level.primary_title(escaped(&diagnostic.summary)))
        .elements(snippets)
        .elements(remarks.iter().map(|remark| Level::NOTE.message(escaped_lines(remark))))
        .elements(diagnostic.help.iter().map(|help| Level::HELP.message(escaped_lines(help))));
    Renderer::styled().render(&[group]) + if is_one_line { "\n" } else { "\n\n" }
}

/// The renderer lines up tabs itself, but lets some control characters through.
fn source_text(line: &str) -> String {
    line.split('\t').map(escaped).collect::<Vec<_>>().join("\t")
}

/// Names the guests, unless the only one is named already.
fn concerned_guests(diagnostic: &Diagnostic) -> Option<String> {
    let mut texts = diagnostic.labels.iter().map(|label| &label.text).chain([&diagnostic.summary]);
    match diagnostic.guests.as_slice() {
        [] => None,
        [only] if texts.any(|text| text.contains(&format!("`{only}`"))) => None,
        guests => {
            let named: Vec<_> =
                guests.iter().take(MOST_GUESTS_NAMED).map(|key| format!("`{}`", escaped(key))).collect();
            let rest =
                Some(guests.len() - named.len()).filter(|rest| *rest > 0).map(|rest| format!(" and {rest} more"));
            Some(format!("this concerns {}{}", named.join(", "), rest.unwrap_or_default()))
        }
    }
}
