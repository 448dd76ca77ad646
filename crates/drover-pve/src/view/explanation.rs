//! What `explain` says.

use drover_plan::{Explanation, Meaning};
use drover_schema::GuestKind;

use super::text::{BOLD, painted};

pub(super) fn releases(meaning: &Meaning) -> String {
    meaning.releases.iter().map(u32::to_string).collect::<Vec<_>>().join(" and ")
}

pub(super) fn takes(it: &Explanation) -> &str {
    if it.properties.is_empty() { &it.meaning.takes } else { "Proxmox's text, or a map of its properties" }
}

pub(crate) fn explanations(all: &[Explanation]) -> String {
    let one = |it: &Explanation| {
        let noun = if it.kind == GuestKind::Qemu { "a VM" } else { "a container" };
        let restart = if it.restart == "sometimes" {
            "sometimes, by what changes and by `hotplug`; a plan tells"
        } else {
            it.restart
        };
        let facts = [
            ("takes", takes(it)),
            ("default", it.meaning.default.unwrap_or("none")),
            ("releases", &releases(&it.meaning)),
            ("privilege", &it.privilege),
            ("restart", restart),
        ];
        let facts: String = facts.iter().map(|(name, text)| format!("  {name:<11}{text}\n")).collect();
        let property = |part: &Meaning| {
            let default = part.default.map(|text| format!("; by default {text}")).unwrap_or_default();
            let only = if part.releases == it.meaning.releases {
                String::new()
            } else {
                format!("; only in {}", releases(part))
            };
            format!("  {}: {}\n      {}{default}{only}\n", painted(BOLD, &part.name), part.description, part.takes)
        };
        let properties: String = it.properties.iter().map(property).collect();
        format!("{}, of {noun}: {}\n{facts}\n{properties}", painted(BOLD, &it.meaning.name), it.meaning.description)
            .trim_end()
            .to_owned()
    };
    all.iter().map(one).collect::<Vec<_>>().join("\n\n")
}
