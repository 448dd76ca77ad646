//! Checks on a value that its schema cannot make.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;

use crate::refusal::{Outcome, fail};
use crate::scope::Scope;

/// Proxmox asks `ssh-keygen` about each line that is not blank.
pub(crate) fn require_ssh_keys(keys: &str) -> Outcome {
    if !keys.lines().filter(|line| !line.trim().is_empty()).all(is_ssh_key) {
        fail!("SSH public key validation error");
    }
    Ok(())
}

/// Somewhere in the line, a type is followed by base64 whose first field names that type again.
fn is_ssh_key(line: &str) -> bool {
    let words: Vec<&str> = line.split_whitespace().collect();
    let is_key = |(key_type, encoded): (&&str, &&str)| {
        let blob = STANDARD.decode(encoded).unwrap_or_default();
        fields(&blob).is_some_and(|fields| fields.len() > 1 && fields.first() == Some(&key_type.as_bytes()))
    };
    !line.trim_start().starts_with('#') && words.iter().zip(words.iter().skip(1)).any(is_key)
}

/// Each field of a key comes after its length. None, if the key is cut short.
fn fields(mut blob: &[u8]) -> Option<Vec<&[u8]>> {
    let mut fields = Vec::new();
    while !blob.is_empty() {
        let (length, rest) = blob.split_first_chunk()?;
        let (field, rest) = rest.split_at_checked(u32::from_be_bytes(*length).try_into().ok()?)?;
        fields.push(field);
        blob = rest;
    }
    Some(fields)
}

pub(crate) fn require_hookscript(scope: &Scope<'_>, volume: &str) -> Outcome {
    if scope.parse_volume(volume)?.2.content != "snippets" {
        fail!("'{volume}' is not in the snippets directory");
    }
    if scope.volume(scope.node, volume).is_none() {
        fail!("script '{volume}' does not exist");
    }
    Ok(())
}
