//! Writes the fleet file that asks for guests just as they are.

mod entry;
mod keys;
mod options;
mod vetting;

use std::collections::{BTreeMap, BTreeSet};

use drover_plan::{Diagnostic, Mark, MarkError};
use drover_schema::GuestKind;
use drover_yaml::{Data, Line};
use serde_json::Value;

use crate::jinja::{from_plain, is_template};

/// The name of a fleet whose guests suggest none.
const DEFAULT_FLEET: &str = "main";

/// A guest as its cluster holds it.
#[derive(Clone)]
#[non_exhaustive]
pub struct ExistingGuest {
    /// Its type.
    pub kind: GuestKind,
    /// Its id.
    pub vmid: u32,
    /// Its node.
    pub node: String,
    /// Its pool.
    pub pool: Option<String>,
    /// Its options as Proxmox spells them, with pending changes made.
    pub options: BTreeMap<String, String>,
    /// A container's `lxc.*` lines, in order.
    pub raw_lines: Vec<(String, String)>,
    /// The options of its HA resource, if it is one.
    pub ha: Option<BTreeMap<String, String>>,
    /// The names of the HA rules that it is in.
    pub ha_rules: Vec<String>,
}

impl ExistingGuest {
    /// A guest with no options yet.
    pub fn new(kind: GuestKind, vmid: u32, node: String) -> Self {
        Self {
            kind,
            vmid,
            node,
            pool: None,
            options: BTreeMap::new(),
            raw_lines: Vec::new(),
            ha: None,
            ha_rules: Vec::new(),
        }
    }

    /// A mark that was copied from another guest does not count.
    fn mark(&self) -> Result<Option<Mark>, MarkError> {
        let mark = Mark::find(self.options.get("description").map_or("", String::as_str))?;
        Ok(mark.filter(|mark| mark.owns(self.vmid)))
    }

    fn fleet(&self) -> Option<String> {
        Some(self.mark().ok()??.fleet)
    }
}

/// A fleet file, and what its user should know of it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Exported {
    /// The file.
    pub yaml: String,
    /// The same file, without its comments.
    pub json: Value,
    /// Why some of its guests cannot be adopted.
    pub warnings: Vec<Diagnostic>,
}

/// The file of a fleet that has `guests`. With no name for it, that of the only fleet that owns any of them is taken.
pub fn export(fleet: Option<&str>, guests: &[ExistingGuest]) -> Exported {
    let owners: BTreeSet<String> = guests.iter().filter_map(ExistingGuest::fleet).collect();
    let only_owner = owners.first().filter(|_| owners.len() == 1).map(String::as_str);
    let fleet = fleet.or(only_owner).unwrap_or(DEFAULT_FLEET);

    let mut keyed: Vec<_> = keys::choose(fleet, guests).into_iter().zip(guests).collect();
    keyed.sort_by_key(|(_, guest)| guest.vmid);
    let mut entries = Vec::new();
    for (key, guest) in &keyed {
        entries.extend((!entries.is_empty()).then_some(Line::Gap));
        entries.push(Line::Entry(key.clone(), Data::Map(entry::lines(fleet, key, guest))));
    }
    let lines = vec![
        Line::Entry("fleet".to_owned(), literal(fleet)),
        Line::Gap,
        Line::Entry("guests".to_owned(), Data::Map(entries)),
    ];
    Exported { yaml: drover_yaml::write(&lines), json: json(&Data::Map(lines)), warnings: warnings(fleet, &keyed) }
}

fn warnings(fleet: &str, keyed: &[(String, &ExistingGuest)]) -> Vec<Diagnostic> {
    let warning = |(key, guest): &(String, &ExistingGuest)| {
        let warning = match guest.mark() {
            Ok(mark) => {
                let owner = mark.filter(|mark| mark.fleet != fleet)?.fleet;
                Diagnostic::warning("other-fleet", format!("the fleet `{fleet}` cannot adopt guests of `{owner}`"))
                    .help("take them out of the file, or export one fleet's guests at a time, without --fleet")
            }
            Err(fault) => Diagnostic::warning("bad-mark", format!("guest {} cannot be adopted: {fault}", guest.vmid))
                .help("if no fleet needs it, remove `<!-- drover:... -->` from the guest's notes"),
        };
        Some(warning.guest(key))
    };
    Diagnostic::merged(keyed.iter().filter_map(warning))
}

/// The value that the loader reads as just this text.
pub(crate) fn literal(text: &str) -> Data {
    if is_template(text) {
        let text = text.replace("endraw", "end{% endraw %}{% raw %}raw");
        Data::Text(format!("{{% raw %}}{text}{{% endraw %}}"))
    } else if text.parse::<u32>().is_ok() && from_plain(text).is_number() || text.contains([':', '=']) {
        Data::Bare(text.to_owned())
    } else {
        Data::Text(text.to_owned())
    }
}

fn switch(is_on: bool) -> Data {
    Data::Bare(is_on.to_string())
}

/// A file's data as JSON, without its comments.
pub fn json(data: &Data) -> Value {
    match data {
        Data::Bare(text) => match (text.parse::<bool>(), text.parse::<u32>()) {
            (Ok(is_on), _) => is_on.into(),
            (_, Ok(number)) => number.into(),
            _ => text.as_str().into(),
        },
        Data::Text(text) => text.as_str().into(),
        Data::List(items) => items.iter().map(json).collect(),
        Data::Map(lines) => {
            let member = |line: &Line| match line {
                Line::Entry(key, value) => Some((key.clone(), json(value))),
                _ => None,
            };
            lines.iter().filter_map(member).collect()
        }
        _ => Value::Null,
    }
}
