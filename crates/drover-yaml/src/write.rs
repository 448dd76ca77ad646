//! Writes YAML that this crate and YAML 1.1 readers take alike.
//!
//! The text of user data is hashed into a seed's name, so the same data must give the same text in every release.

use std::fmt::Write as _;

const INDENT: usize = 2;

/// The longest list that is written on one line.
const SHORT_LIST_BYTES: usize = 72;

/// A value to write.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Data {
    /// `null`.
    Null,
    /// A scalar that is quoted only if it must be, so that a reader may take it for a number or a boolean.
    Bare(String),
    /// A scalar that every reader takes for text.
    Text(String),
    /// A list.
    List(Vec<Data>),
    /// A map.
    Map(Vec<Line>),
}

/// A part of a map.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Line {
    /// A key, which is always text, and its value.
    Entry(String, Data),
    /// A comment of one line.
    Comment(String),
    /// An empty line.
    Gap,
}

/// The document that holds the map of `lines`.
pub fn write(lines: &[Line]) -> String {
    let mut out = String::new();
    map(&mut out, lines, 0);
    if !has_entries(lines) {
        out.push_str("{}\n");
    }
    out
}

fn has_entries(lines: &[Line]) -> bool {
    lines.iter().any(|line| matches!(line, Line::Entry(..)))
}

fn map(out: &mut String, lines: &[Line], depth: usize) {
    for line in lines {
        match line {
            Line::Entry(key, data) => {
                _ = write!(out, "{:depth$}{}:", "", if is_plain_text(key) { key.clone() } else { quoted(key) });
                value(out, data, depth + INDENT);
            }
            Line::Comment(text) => {
                let text: String = text.chars().map(|each| if is_printable(each) { each } else { ' ' }).collect();
                _ = writeln!(out, "{:depth$}# {}", "", text.trim_end());
            }
            Line::Gap => out.push('\n'),
        }
    }
}

/// Writes what follows a `:` or a `-`.
fn value(out: &mut String, data: &Data, depth: usize) {
    match data {
        Data::Null => out.push_str(" null\n"),
        Data::Bare(text) | Data::Text(text) if fits_block(text) => {
            out.push_str(if text.ends_with('\n') { " |\n" } else { " |-\n" });
            for line in text.lines() {
                _ = writeln!(out, "{:1$}{line}", "", if line.is_empty() { 0 } else { depth });
            }
        }
        Data::Bare(text) | Data::Text(text) => {
            _ = writeln!(out, " {}", plain(data).map_or_else(|| quoted(text), str::to_owned));
        }
        Data::List(items) => match short_list(items) {
            Some(line) => _ = writeln!(out, " [{line}]"),
            None => {
                out.push('\n');
                items.iter().for_each(|data| item(out, data, depth));
            }
        },
        Data::Map(lines) => {
            out.push_str(if has_entries(lines) { "\n" } else { " {}\n" });
            map(out, lines, depth);
        }
    }
}

fn item(out: &mut String, data: &Data, depth: usize) {
    _ = write!(out, "{:depth$}-", "");
    let start = out.len();
    value(out, data, depth + INDENT);
    if matches!(data, Data::Map(lines) if matches!(lines.first(), Some(Line::Entry(..)))) {
        // The first key moves up beside the dash.
        out.replace_range(start..start + 1 + depth + INDENT, " ");
    }
}

fn short_list(items: &[Data]) -> Option<String> {
    let is_word = |text: &&str| text.chars().all(|each| each.is_alphanumeric() || "-_.+/".contains(each));
    let words: Option<Vec<_>> = items.iter().map(|item| plain(item).filter(is_word)).collect();
    Some(words?.join(", ")).filter(|line| line.len() <= SHORT_LIST_BYTES)
}

/// The scalar's text, if it needs no quotes.
fn plain(data: &Data) -> Option<&str> {
    match data {
        Data::Bare(text) if is_plain(text) => Some(text),
        Data::Text(text) if is_plain_text(text) => Some(text),
        _ => None,
    }
}

fn is_plain(text: &str) -> bool {
    text.trim_start_matches('-').starts_with(|first: char| first.is_alphanumeric() || first == '/')
        && text.chars().all(is_printable)
        && !text.ends_with([' ', ':'])
        && ![": ", " #", "{{", "%"].iter().any(|mark| text.contains(mark))
        && !text.eq_ignore_ascii_case("null")
}

/// To YAML 1.1, much that starts with a digit or a sign is a number or a date.
fn is_plain_text(text: &str) -> bool {
    const BOOLEANS: [&str; 8] = ["true", "false", "yes", "no", "on", "off", "y", "n"];
    is_plain(text)
        && text.starts_with(|first: char| first.is_alphabetic() || first == '/')
        && !BOOLEANS.iter().any(|word| text.eq_ignore_ascii_case(word))
}

/// Whether a `|` block holds the text with nothing for an editor to trim.
fn fits_block(text: &str) -> bool {
    text.trim_end_matches('\n').contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| !line.ends_with([' ', '\t']))
        && text.chars().all(|each| is_printable(each) || matches!(each, '\n' | '\t'))
}

fn quoted(text: &str) -> String {
    if text.chars().all(is_printable) {
        return format!("'{}'", text.replace('\'', "''"));
    }
    let escaped = text.chars().map(|each| match each {
        '"' | '\\' => format!("\\{each}"),
        '\n' => "\\n".to_owned(),
        '\r' => "\\r".to_owned(),
        '\t' => "\\t".to_owned(),
        _ if is_printable(each) => each.to_string(),
        _ => format!("\\u{:04x}", u32::from(each)),
    });
    format!("\"{}\"", escaped.collect::<String>())
}

/// Line ends of any kind are not, nor what a terminal obeys or an editor hides.
fn is_printable(character: char) -> bool {
    let is_hidden = matches!(character, '\u{a0}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' | '\u{feff}');
    let is_mark = matches!(character, '\u{61c}' | '\u{200e}' | '\u{200f}' | '\u{fffe}' | '\u{ffff}');
    !character.is_control() && !is_hidden && !is_mark
}
