//! How Proxmox reads plain text: lists, numbers, booleans, and the habits of Perl that show through.

/// Splits a list as Proxmox does: at NUL characters if there are any, else at commas, semicolons and white space.
pub fn split_list(text: &str) -> impl Iterator<Item = &str> {
    let by_nul = text.contains('\0');
    let is_separator = move |c: char| if by_nul { c == '\0' } else { c == ',' || c == ';' || c.is_whitespace() };
    text.trim_end_matches(is_separator).split_terminator(is_separator).filter(move |item| by_nul || !item.is_empty())
}

/// Drops one final newline, which Perl's `$` lets through in nearly every check.
pub(crate) fn chomp(text: &str) -> &str {
    text.strip_suffix('\n').unwrap_or(text)
}

/// Perl's truth, in which `0` is false but `00` and `0.0` are true.
pub(crate) fn is_truthy(text: &str) -> bool {
    !matches!(text, "" | "0")
}

pub(crate) fn is_blank(text: &str) -> bool {
    text.trim().is_empty()
}

/// Whether the text is one line with something on it.
pub(crate) fn is_one_line(text: &str) -> bool {
    !text.is_empty() && !text.contains('\n')
}

pub(crate) fn is_digits(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

/// An unsigned whole number of any length.
pub(crate) fn read_digits(text: &str) -> Option<f64> {
    text.parse().ok().filter(|_| is_digits(text))
}

pub(crate) fn read_integer(text: &str) -> Option<f64> {
    let text = chomp(text);
    read_number(text).filter(|_| is_digits(text.strip_prefix(['+', '-']).unwrap_or(text)))
}

pub(crate) fn read_number(text: &str) -> Option<f64> {
    let text = chomp(text);
    // Rust's syntax is Proxmox's plus the words `inf` and `nan`.
    text.parse().ok().filter(|_| text.bytes().any(|byte| byte.is_ascii_digit()))
}

/// Turns the words that a property string takes for a boolean into `0` or `1`, and leaves anything else.
pub(crate) fn normalise_boolean(text: &str) -> &str {
    let is_among = |words: [&str; 4]| words.iter().any(|word| word.eq_ignore_ascii_case(chomp(text)));
    if is_among(["1", "on", "yes", "true"]) {
        "1"
    } else if is_among(["0", "off", "no", "false"]) {
        "0"
    } else {
        text
    }
}
