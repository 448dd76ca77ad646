//! Lists of public keys, which Proxmox stores percent-encoded for a VM and takes as they are for a container.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, utf8_percent_encode};

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// One key a line, from plain or encoded text. Plain text has spaces in it, and encoded text has none.
pub(crate) fn lines(text: &str) -> Vec<String> {
    let text = text.trim();
    let plain =
        if text.contains(char::is_whitespace) { text.into() } else { percent_decode_str(text).decode_utf8_lossy() };
    plain.lines().map(str::trim).filter(|line| !line.is_empty() && !line.starts_with('#')).map(Into::into).collect()
}

pub(crate) fn encoded(text: &str) -> String {
    utf8_percent_encode(text, ESCAPED).to_string()
}

/// What is wrong with these keys, in words that repeat none of them.
pub(crate) fn fault(lines: &[String]) -> Option<String> {
    if lines.iter().any(|line| line.contains("PRIVATE KEY")) {
        return Some("this is a private key; give the public one, from the file that ends in .pub".to_owned());
    }
    lines.iter().zip(1..).find_map(|(line, number)| match parts(line) {
        None => Some(format!("line {number} is no public key, such as `ssh-ed25519 AAAA... you@host`")),
        Some((kind, body, _)) => {
            (!is_whole(kind, body)).then(|| format!("the key on line {number} is cut off or damaged"))
        }
    })
}

/// A key's body is a row of fields, each behind its length, and the first repeats its type.
fn is_whole(kind: &str, body: &str) -> bool {
    let bytes = STANDARD.decode(body).unwrap_or_default();
    let mut rest = bytes.as_slice();
    let mut fields = std::iter::from_fn(|| {
        let (length, tail) = rest.split_first_chunk()?;
        let field;
        (field, rest) = tail.split_at_checked(u32::from_be_bytes(*length).try_into().ok()?)?;
        Some(field)
    });
    // A certificate has plain numbers among its fields.
    fields.next() == Some(kind.as_bytes()) && (kind.contains("-cert-") || fields.count() > 0 && rest.is_empty())
}

/// Enough of each key to recognise it.
pub(crate) fn abridged(text: &str) -> String {
    let abridge = |line: &String| match parts(line) {
        Some((kind, body, comment)) => {
            let tail = body.get(body.len().saturating_sub(8)..).unwrap_or_default();
            format!("{kind} ...{tail} {comment}").trim_end().to_owned()
        }
        None => line.clone(),
    };
    lines(text).iter().map(abridge).collect::<Vec<_>>().join(", ")
}

/// A key's type, body and comment. Options may come before them.
fn parts(line: &str) -> Option<(&str, &str, String)> {
    let is_type = |word: &&str| ["ssh-", "ecdsa-", "sk-"].iter().any(|prefix| word.starts_with(prefix));
    let mut words = line.split_whitespace().skip_while(|word| !is_type(word));
    let (kind, body) = (words.next()?, words.next()?);
    let is_base64 = body.starts_with("AAAA") && body.chars().all(|c| c.is_ascii_alphanumeric() || "+/=".contains(c));
    is_base64.then(|| (kind, body, words.collect::<Vec<_>>().join(" ")))
}
