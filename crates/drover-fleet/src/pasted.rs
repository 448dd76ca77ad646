//! What `qm config` and `pct config` print, where that is not YAML.

use drover_yaml::Span;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

use crate::sources::lines;

/// What those commands escape in a description, besides all that is not ASCII.
const ESCAPED: &AsciiSet = &CONTROLS.add(b':').add(b'%');

/// The notes that `text` stands for, if it has an escape and is just what Proxmox would print for them.
pub(crate) fn decoded_notes(text: &str) -> Option<String> {
    let notes = percent_decode_str(text).decode_utf8().ok().filter(|notes| notes != text)?;
    // `%10` in `{{ index %10 }}` is no escape.
    let is_text = !notes.contains(|each: char| each.is_control() && !each.is_whitespace());
    (is_text && utf8_percent_encode(&notes, ESCAPED).to_string() == text).then(|| notes.into_owned())
}

/// Where `text` has such notes. They run to the end of their line, whatever YAML would make of their `#` or `*`.
pub(crate) fn encoded_notes(text: &str) -> Vec<Span> {
    let in_line = |(start, line): (usize, &str)| {
        let line = line.trim_end();
        let value = line.trim_start().strip_prefix("description: ")?.trim_start();
        let is_quoted_by = |quote: &str| {
            value.strip_prefix(quote).is_some_and(|rest| rest.ends_with(quote) || rest.contains(&format!("{quote} #")))
        };
        let is_pasted = !is_quoted_by("'") && !is_quoted_by("\"") && decoded_notes(value).is_some();
        is_pasted.then(|| start + line.len() - value.len()..start + line.len())
    };
    lines(text).filter_map(in_line).collect()
}

/// What the section that `line` opens in a guest's `.conf` file holds.
pub(crate) fn section(line: &str) -> Option<&'static str> {
    let name = line.trim().strip_prefix('[')?.strip_suffix(']')?.to_ascii_lowercase();
    let is_name = !name.is_empty() && name.chars().all(|each| each.is_ascii_alphanumeric() || "_-:".contains(each));
    is_name.then(|| match name.as_str() {
        "pending" | "pve:pending" => "changes that wait for a restart",
        _ if name.starts_with("special:") => "Proxmox's own records",
        _ => "a snapshot",
    })
}
