//! Explains why a file is not YAML.

use drover_plan::{Diagnostic, Origin};
use drover_yaml::{Error, ErrorKind};

use crate::sources::lines;

pub(crate) fn explain(error: &Error, text: &str, origin: Origin) -> Diagnostic {
    if error.kind.is_limit() {
        return Diagnostic::error("limit", error.to_string())
            .at(origin, "the limit is passed here")
            .help(error.kind.help());
    }
    let help = likely_cause(error, text).unwrap_or(error.kind.help());
    Diagnostic::error("yaml-syntax", "this is not valid YAML").at(origin, error.to_string()).help(help)
}

/// To YAML a no-break space is a letter, so the key silently moves out of the map that it seems to be in.
pub(crate) fn no_break_indentation(key: Origin) -> Diagnostic {
    Diagnostic::error("yaml-syntax", "a no-break space is used to indent")
        .at(key, "as text from a web page may be")
        .help("type plain spaces")
}

/// The parser often notices a mistake one line late, so the line before counts too.
fn likely_cause(error: &Error, text: &str) -> Option<&'static str> {
    let so_far = lines(text).take_while(|(start, _)| *start <= error.span.start).map(|(_, line)| line);
    let (before, line) = so_far.filter(|line| !line.trim().is_empty()).fold(("", ""), |(_, last), line| (last, line));
    let either = |test: fn(&str) -> bool| test(line) || test(before);

    Some(if either(|line| line.contains('\0')) {
        "the file holds NUL bytes, as UTF-16 without a byte-order mark does; save it as UTF-8"
    } else if either(|line| line.trim_start().starts_with("```")) {
        "a line of backticks is Markdown's, and no part of the file; remove it"
    } else if either(|line| line.contains("qm config ") || line.contains("pct config ")) {
        "if the command was pasted with its output, remove its line"
    } else if either(|line| line.trim_start().starts_with("{%")) {
        "Jinja is rendered one value at a time, so `{% %}` cannot go around keys; repeat a guest with a range, as in \
         `web-(1..3)`, or with `each`"
    } else if error.kind == ErrorKind::Tab || either(|line| line.trim_start_matches(' ').starts_with('\t')) {
        "YAML does not take tabs for indentation; indent with spaces"
    } else if either(|line| line.contains('\u{a0}')) {
        "this line or the one above has a no-break space, as text from a web page may; type plain spaces"
    } else if either(|line| line.contains(": {{")) {
        "to YAML, a `{` at the start of a value opens a map; put the whole value in quotes, as in `\"{{ name }}\"`"
    } else if line.starts_with('[') || line.trim_start().starts_with('[') && line.ends_with(']') {
        "if this is a `[section]` of a Proxmox config, it holds a snapshot or pending changes: remove it and its lines"
    } else if line.contains(':') && before.trim_start().starts_with(char::is_alphabetic) && !before.contains(':') {
        "the line above has no `: ` after its key"
    } else {
        return None;
    })
}
