//! The template from which `vzdump` writes a backup's notes.

use crate::cluster::{CLUSTER_NAME, Vmid};
use crate::refusal::{Outcome, Refusal};

pub(super) const PARAMETER: &str = "notes-template";
const VARIABLES: [&str; 4] = ["cluster", "guestname", "node", "vmid"];

pub(super) fn verify(template: &str) -> Outcome {
    if template.contains('\n') {
        return Err(Refusal::parameter(PARAMETER, "contains a line feed\n"));
    }
    let (mut unknown, mut letters) = (Vec::new(), template.chars().enumerate());
    while let Some((place, _)) = letters.find(|(_, letter)| *letter == '\\') {
        if let Some((_, letter)) = letters.next().filter(|(_, letter)| !matches!(letter, 'n' | '\\')) {
            unknown.push(format!("escape sequence '\\{letter}' at char {place}"));
        }
    }
    for (place, (offset, _)) in template.char_indices().enumerate() {
        if let Some(name) = template.get(offset..).and_then(variable).filter(|name| !VARIABLES.contains(name)) {
            // Proxmox counts back from the closing braces, and so points two letters into the name.
            unknown.push(format!("variable '{name}' at char {}", place + 4));
        }
    }
    if unknown.is_empty() {
        return Ok(());
    }
    Err(Refusal::parameter(PARAMETER, format!("found unknown: {}\n", unknown.join(", "))))
}

/// The variable that `text` starts with.
fn variable(text: &str) -> Option<&str> {
    let (name, _) = text.strip_prefix("{{")?.split_once("}}")?;
    (!name.is_empty() && !name.contains(|letter: char| letter.is_whitespace() || "{}".contains(letter))).then_some(name)
}

pub(super) fn render(template: &str, guest_name: &str, node: &str, vmid: Vmid) -> String {
    let text = Vec::from_iter(template.split("\\\\").map(|part| part.replace("\\n", "\n"))).join("\\");
    let values = [CLUSTER_NAME, guest_name, node, &vmid.to_string()];
    VARIABLES.iter().zip(values).fold(text, |text, (name, value)| text.replace(&format!("{{{{{name}}}}}"), value))
}
