//! What `explain` says.

use drover_plan::internal::Key;
use drover_plan::{Explanation, Meaning};
use drover_schema::GuestKind;

use super::text::{BOLD, painted};

const WIDEST: usize = 120;

pub(super) fn releases(meaning: &Meaning) -> String {
    meaning.releases.iter().map(u32::to_string).collect::<Vec<_>>().join(" and ")
}

/// A paragraph that fits the terminal. `lead` stands before its first line, and as many spaces before the others.
fn hanging(lead: &str, text: &str) -> String {
    let indent = " ".repeat(lead.len());
    let options =
        textwrap::Options::new(textwrap::termwidth().min(WIDEST)).initial_indent(lead).subsequent_indent(&indent);
    textwrap::fill(text, options.word_splitter(textwrap::WordSplitter::NoHyphenation)) + "\n"
}

fn entry(name: &str, place: &str, description: &str, facts: &[(&str, &str)]) -> String {
    let facts = facts.iter().map(|(name, text)| hanging(&format!("  {name:<11}"), text));
    hanging("", &format!("{}, {place}: {description}", painted(BOLD, name))) + &facts.collect::<String>()
}

pub(crate) fn own_key(key: &Key, place: &str) -> String {
    let example = format!("{}: {}", key.name, key.example);
    entry(key.name, &format!("drover's own key {place}"), key.description, &[("example", &example)])
}

pub(crate) fn explanations(all: &[Explanation]) -> String {
    all.iter().map(explanation).collect::<Vec<_>>().join("\n")
}

fn explanation(it: &Explanation) -> String {
    let place = if it.kind == GuestKind::Qemu { "of a VM" } else { "of a container" };
    let restart = match it.restart {
        "sometimes" => "sometimes, by what changes and by `hotplug`; a plan tells",
        other => other,
    };
    let facts = [
        ("takes", it.meaning.takes.as_str()),
        ("default", it.meaning.default.unwrap_or("none")),
        ("releases", &releases(&it.meaning)),
        ("privilege", &it.privilege),
        ("restart", restart),
    ];
    let property = |part: &Meaning| {
        let default = part.default.map(|text| format!("; by default {text}")).unwrap_or_default();
        let only = (part.releases != it.meaning.releases).then(|| format!("; only in {}", releases(part)));
        hanging("  ", &format!("{}: {}", painted(BOLD, &part.name), part.description))
            + &hanging("      ", &format!("{}{default}{}", part.takes, only.unwrap_or_default()))
    };
    let properties: String = it.properties.iter().map(property).collect();
    let gap = if properties.is_empty() { "" } else { "\n" };
    entry(&it.meaning.name, place, it.meaning.description, &facts) + gap + &properties
}
