//! Explains why a file is not YAML.

use drover_plan::{Diagnostic, Origin};
use drover_yaml::{Error, ErrorKind, Span};

use crate::pasted;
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

/// The line that opens a section of a guest's `.conf` file, if that is what the parser stopped at, and what it holds.
pub(crate) fn section_at(error: &Error, text: &str) -> Option<(Span, &'static str)> {
    let so_far = lines(text).take_while(|(start, _)| *start <= error.span.start);
    let written = so_far.filter(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with('#'));
    let last_two = written.fold([None, None], |[_, last], line| [last, Some(line)]);
    last_two.into_iter().flatten().filter(|_| !error.kind.is_limit()).find_map(|(start, line)| {
        Some((start + line.len() - line.trim_start().len()..start + line.trim_end().len(), pasted::section(line)?))
    })
}

pub(crate) fn pasted_section(content: &str, header: Origin) -> Diagnostic {
    Diagnostic::error("pasted-section", "a section of a Proxmox config is no part of the guest's options")
        .at(header, format!("the lines from here on hold {content}"))
        .help("remove this section and any after it, or paste what `qm config` or `pct config` prints")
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
    } else if either(|line| line.trim_start().starts_with("lxc.") && !line.contains(": ") && !line.ends_with(':')) {
        "write a raw line as `lxc.key: value`, as `pct config` prints it"
    } else if line.contains(':') && before.trim_start().starts_with(char::is_alphabetic) && !before.contains(':') {
        "the line above has no `: ` after its key"
    } else {
        return None;
    })
}
