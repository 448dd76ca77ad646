//! Finds secrets by the look of a line, where the tree cannot show them.

use drover_plan::is_secret_option;
use drover_yaml::Span;

use crate::secrets::looks_secret;
use crate::sources::lines;

/// What is hidden in the lines that are indented under a key.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Hidden {
    Everything,
    Values,
}

/// All that might be a secret in a text that is not YAML: what follows a secret's key, and whatever a template or an
/// alias could bring into one.
pub(crate) fn in_broken_file(text: &str, is_list_of_items: bool) -> Vec<Span> {
    let mut spans = Vec::new();
    let (mut secret_block, mut data_block) = (None, None);
    for (start, line) in lines(text).filter(|(_, line)| !line.trim().is_empty()) {
        let content = line.trim_start();
        let indentation = line.len() - content.len();
        // A list may be level with its key, and a tab may stand for any depth.
        let is_under = |key_indentation: &usize| {
            indentation > *key_indentation || content.starts_with(['-', '#']) || line.starts_with('\t')
        };
        secret_block = secret_block.filter(is_under);
        data_block = data_block.filter(is_under);

        let opening = first_opening(line);
        let from = if secret_block.is_some() {
            Some(0)
        } else if data_block.is_some() || is_list_of_items {
            let value = line.find(": ").map_or(if line.ends_with(':') { line.len() } else { 0 }, |colon| colon + 2);
            Some(opening.map_or(value, |(at, _)| at.min(value)))
        } else {
            opening.map(|(at, _)| at)
        };
        spans.extend(from.map(|from| start + from..start + line.len()));
        match opening {
            Some((_, Hidden::Everything)) => _ = secret_block.get_or_insert(indentation),
            Some((_, Hidden::Values)) => _ = data_block.get_or_insert(indentation),
            None => {}
        }
    }
    spans
}

/// What YAML reads as something else than its writer meant: `password:abc`, `password=abc`, `password: #abc`,
/// `password: &abc`.
pub(crate) fn in_any_file(text: &str) -> Vec<Span> {
    let in_line = |(start, line): (usize, &str)| {
        let content = line.trim_start();
        let value = words(line).find_map(|(word, end)| {
            let rest = line.get(end..).filter(|_| word.ends_with("password"))?;
            let from = value_start(line, end);
            let value = line.get(from..)?;
            let is_misread = match rest.trim_start_matches(['"', '\'', ' ', '\t']).strip_prefix(':') {
                // Only after a quoted key, as in JSON, does a value need no space before it.
                Some(after) => {
                    value.starts_with(['#', '&']) || (rest.starts_with([':', ' ']) && after.len() == value.len())
                }
                None => rest.trim_start().starts_with('=') || (is_secret_option(word) && content.starts_with(word)),
            };
            is_misread.then_some(from)
        })?;
        Some(start + value..start + line.len())
    };
    if text.contains("password") { lines(text).filter_map(in_line).collect() } else { Vec::new() }
}

/// The parts of URLs that let their holder in: a login, and a query, which may be signed.
pub(crate) fn in_urls(text: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    let mut start = 0;
    for word in text.split([' ', '\t', '\r', '\n', '"', '\'']) {
        if let Some((scheme, address)) = word.split_once("://") {
            let at = start + scheme.len() + "://".len();
            spans.extend(address.rfind('@').map(|end| at..at + end));
            spans.extend(address.find('?').map(|query| at + query + 1..at + address.len()));
        }
        start += word.len() + 1;
    }
    spans
}

/// The comment after the secret that ends at `end`, which may be the rest of `password: abc #def`.
pub(crate) fn comment_after(text: &str, end: usize) -> Option<Span> {
    let rest = text.get(end..)?;
    let (_, comment) =
        lines(Some(rest).filter(|rest| rest.trim_start_matches([' ', '\t']).starts_with('#'))?).next()?;
    Some(end..end + comment.len())
}

/// Where the first thing to hide starts.
fn first_opening(line: &str) -> Option<(usize, Hidden)> {
    words(line).find_map(|(word, end)| {
        let is_anchor = line.get(..end - word.len())?.ends_with(" &");
        let is_key = line.get(end..)?.trim_start_matches(['"', '\'', ' ']).starts_with(':');
        let value = value_start(line, end);
        let hidden = match word {
            _ if is_secret_option(word) => Hidden::Everything,
            _ if value < line.len() && (is_anchor || looks_secret(word)) => Hidden::Everything,
            "url" if is_key && line.get(value..)?.contains(['@', '?']) => Hidden::Everything,
            "vars" | "each" | "user_data" if is_key => Hidden::Values,
            _ if is_anchor => Hidden::Values,
            _ => return None,
        };
        Some((value, hidden))
    })
}

/// Where the value starts, after a key that ends at `key_end`.
fn value_start(line: &str, key_end: usize) -> usize {
    let rest = line.get(key_end..).unwrap_or_default();
    let value = rest.trim_start_matches(['"', '\'']).trim_start().strip_prefix([':', '=']).unwrap_or(rest);
    line.len() - value.trim_start().len()
}

/// Each word, and where it ends.
fn words(line: &str) -> impl Iterator<Item = (&str, usize)> {
    let is_separator = |character: char| !character.is_ascii_alphanumeric() && !matches!(character, '_' | '-');
    let mut start = 0;
    line.split_inclusive(is_separator).filter_map(move |piece| {
        let word = piece.trim_end_matches(is_separator);
        let end = start + word.len();
        start += piece.len();
        (!word.is_empty()).then_some((word, end))
    })
}
