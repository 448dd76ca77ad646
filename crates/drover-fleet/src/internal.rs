//! What other front ends of the same version share with this one: reading files, showing their lines, and Jinja.

use std::path::Path;

use drover_plan::{Diagnostic, Origin};
use drover_yaml::Span;

use crate::jinja::Jinja;
use crate::{Sources, outside, secret_lines, secrets, syntax};

pub fn read_text(path: &Path, named_at: Origin) -> Result<String, Diagnostic> {
    let problem = |failure: Box<outside::Failure>| {
        let mut problem = failure.at(named_at);
        problem.help.take_if(|_| problem.code == "unreadable-file");
        problem
    };
    outside::read_file(path, drover_yaml::MAX_BYTES).map_err(problem)
}

pub fn looks_secret(key: &str) -> bool {
    secrets::looks_secret(key)
}

/// Adds a file, and gives its number. With no `secrets`, it has no tree, and all that might be one is masked.
pub fn add_file(sources: &mut Sources, path: &Path, text: &str, secrets: Option<Vec<Span>>) -> usize {
    let mut spans = secrets.unwrap_or_else(|| secret_lines::in_broken_file(text, false));
    let comments: Vec<Span> = spans.iter().filter_map(|span| secret_lines::comment_after(text, span.end)).collect();
    spans.extend(comments.into_iter().chain(secret_lines::in_any_file(text)).chain(secret_lines::in_urls(text)));
    let file = sources.add_file(path, text.to_owned());
    sources.mask(file, spans);
    file
}

pub fn add_place(sources: &mut Sources, file: usize, span: Span) -> Origin {
    sources.add_place(file, span)
}

pub fn syntax_error(error: &drover_yaml::Error, text: &str, origin: Origin) -> Diagnostic {
    syntax::explain(error, text, origin)
}

/// Renders a whole file. Unless it `is_strict`, what is undefined is empty. An error is in words, and has its place.
pub fn render(source: &str, variables: &serde_json::Value, is_strict: bool) -> Result<String, (String, Span)> {
    Jinja::new().render_file(source, variables, is_strict)
}

/// Text that a fleet file gives back as it is, whatever braces it holds.
pub fn literal(text: &str) -> drover_yaml::Data {
    crate::export::literal(text)
}

pub use crate::declarations::FILE_KEYS;
pub use crate::export::json;
pub use crate::limits::listed as limits;
