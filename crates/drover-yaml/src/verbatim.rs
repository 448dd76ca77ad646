//! Hides unquoted text that the parser would misread: `{{ node }}` as a map inside a map, and a masked password as an
//! alias.

use crate::Span;

/// What Proxmox prints in place of a password.
const MASK: &str = "**********";

/// What [`find`] gives and the `kept` pieces, in order. Of two that overlap, the one that starts first counts.
pub(crate) fn with(text: &str, kept: &[Span]) -> Vec<Span> {
    let is_usable = |piece: &&Span| text.get((*piece).clone()).is_some_and(|piece| !piece.contains(['\r', '\n']));
    let mut pieces: Vec<_> = kept.iter().filter(is_usable).cloned().chain(find(text)).collect();
    pieces.sort_by_key(|piece| piece.start);
    pieces.dedup_by(|next, earlier| next.start < earlier.end);
    pieces
}

/// Where `text` has a `{{ ... }}` or `{% ... %}` on one line, or a [`MASK`], in order.
fn find(text: &str) -> Vec<Span> {
    let mut found = Vec::new();
    let mut open = None;
    for (at, pair) in text.as_bytes().windows(2).enumerate() {
        match (pair, open) {
            // The last opening wins: in `{{{ key }}: 1}` the first brace is YAML's.
            (b"{{", _) => open = Some((at, b"}}")),
            (b"{%", _) => open = Some((at, b"%}")),
            ([b'\n' | b'\r', _], _) => open = None,
            (b" *", None) if text.get(at + 1..).is_some_and(|rest| rest.starts_with(MASK)) => {
                found.push(at + 1..at + 1 + MASK.len());
            }
            (_, Some((start, closing))) if pair == closing => {
                open = None;
                let span = start..at + closing.len();
                if text.get(span.clone()).is_some_and(has_paired_quotes) {
                    found.push(span);
                }
            }
            _ => {}
        }
    }
    found
}

/// An odd quote may be YAML's own, and end the scalar that the braces opened in.
fn has_paired_quotes(template: &str) -> bool {
    ['"', '\''].iter().all(|quote| template.matches(*quote).count().is_multiple_of(2))
}

/// `text` with a letter in place of each byte of `pieces`, so that every offset holds for both.
pub(crate) fn hide(text: &str, pieces: &[Span]) -> String {
    let mut hidden = String::with_capacity(text.len());
    for piece in pieces {
        hidden.push_str(text.get(hidden.len()..piece.start).unwrap_or_default());
        hidden.extend(std::iter::repeat_n('x', piece.len()));
    }
    hidden.push_str(text.get(hidden.len()..).unwrap_or_default());
    hidden
}

/// Puts what was hidden back into a plain scalar that the parser read from `hidden` as `folded`.
pub(crate) fn restore(folded: &str, hidden: &str, written: &str) -> String {
    // Folding changes only white space, so all other bytes still pair up.
    let mut originals = hidden.bytes().zip(written.bytes()).filter(|(byte, _)| !byte.is_ascii_whitespace());
    let restore = |byte: u8| match byte.is_ascii_whitespace() {
        true => byte,
        false => originals.next().map_or(byte, |(_, original)| original),
    };
    String::from_utf8_lossy(&folded.bytes().map(restore).collect::<Vec<_>>()).into_owned()
}
