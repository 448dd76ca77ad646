//! What there is to know of one option, with no cluster.

use drover_schema::{Format, GuestKind, OptionSpec, Release, Role, ValueSpec, lookup};
use serde::Serialize;

use crate::config::Config;
use crate::keys::added_properties;
use crate::privileges::of_any_value;
use crate::scalar::is_mebibytes;
use crate::settings::unknown_option;
use crate::table::{Transition, traits};
use crate::{Diagnostic, Origin, Sourced};

/// One option, or one of its properties.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Meaning {
    /// Such as `memory`, or `net0..31` for a family.
    pub name: String,
    /// What it is for.
    pub description: &'static str,
    /// What it takes, in words.
    pub takes: String,
    /// The value that means the same as leaving it out.
    pub default: Option<&'static str>,
    /// The major releases of Proxmox VE that have it.
    pub releases: Vec<u32>,
}

/// An option of one type of guest.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Explanation {
    /// The type.
    #[serde(rename = "type")]
    pub kind: GuestKind,
    /// The option itself.
    #[serde(flatten)]
    pub meaning: Meaning,
    /// What it takes to set it, in words.
    pub privilege: String,
    /// Whether a change to a running guest waits for a restart: `yes`, `no`, `sometimes` or `never changes`.
    pub restart: &'static str,
    /// Its parts.
    pub properties: Vec<Meaning>,
}

const KINDS: [GuestKind; 2] = [GuestKind::Qemu, GuestKind::Lxc];

/// Explains an option for each type of guest that has it. A family may be named without a number, and `net0.tag` leaves
/// out the other properties.
pub fn explain(path: &str) -> Result<Vec<Explanation>, Box<Diagnostic>> {
    let (name, property) = path.split_once('.').map_or((path, None), |(name, property)| (name, Some(property)));
    let find =
        |kind| [name.to_owned(), format!("{name}0")].into_iter().find_map(|key| Some((kind, lookup(kind, &key)?, key)));
    let known: Vec<_> = KINDS.into_iter().filter_map(find).collect();
    let settable = known.iter().filter(|(_, spec, _)| matches!(spec.role(), Role::Config | Role::CreateOnly));
    let mut found: Vec<_> = settable.map(|(kind, spec, key)| explanation(*kind, key, spec)).collect();
    if found.is_empty() {
        return Err(unexplained(name, !known.is_empty()).into());
    }
    if let Some(property) = property {
        found.iter_mut().for_each(|it| it.properties.retain(|part| part.name == property));
        found.retain(|it| !it.properties.is_empty());
    }
    if found.is_empty() {
        let problem = Diagnostic::error("unknown-property", format!("unknown property in `{path}`"));
        return Err(problem.help(format!("`drover explain {name}` lists those that it has")).into());
    }
    Ok(found)
}

fn unexplained(name: &str, is_known: bool) -> Diagnostic {
    if is_known || name == "lxc" {
        return Diagnostic::error(
            "unknown-option",
            format!("`{name}` is Proxmox's own, and no setting that drover writes"),
        );
    }
    let unknown = |kind| unknown_option(kind, &Sourced::new(name.to_owned(), Origin::NONE), "");
    let help = KINDS.into_iter().find_map(|kind| unknown(kind).help.filter(|it| !it.is_empty()));
    Diagnostic { labels: Vec::new(), help, ..unknown(GuestKind::Qemu) }
}

fn takes(name: &str, value: &ValueSpec) -> String {
    value.expected() + if is_mebibytes(name) { ", or a size such as 2G" } else { "" }
}

/// An option whose first property is all that most people write is told by that.
fn takes_properties(spec: &OptionSpec, format: &Format) -> String {
    match format.default_key().filter(|_| format.properties().count() <= 2 && !spec.is_volume()) {
        Some(bare) => format!("{}; or a map of its properties", takes(bare.name(), bare.value())),
        None => "Proxmox's text, or a map of its properties".to_owned(),
    }
}

fn meaning(name: String, description: &'static str, value: &ValueSpec, exists_in: impl Fn(Release) -> bool) -> Meaning {
    let releases = [Release::V8, Release::V9].into_iter().filter(|it| exists_in(*it)).map(Release::major).collect();
    Meaning { takes: takes(&name, value), name, description, default: value.default(), releases }
}

fn explanation(kind: GuestKind, key: &str, spec: &'static OptionSpec) -> Explanation {
    let name = spec.slots().map_or(spec.name().to_owned(), |slots| format!("{}0..{}", spec.name(), slots - 1));
    let properties = spec.format().into_iter().flat_map(|format| format.properties());
    let mut whole = meaning(name, spec.description(), spec.value(), |release| spec.exists_in(release));
    whole.takes = spec.format().map_or(whole.takes, |format| takes_properties(spec, format));
    let added =
        added_properties(spec).iter().filter(|it| it.name != "image" || kind == GuestKind::Qemu).map(|it| Meaning {
            name: it.name.to_owned(),
            description: it.description,
            takes: format!("a name, such as {}", it.example),
            default: None,
            releases: whole.releases.clone(),
        });
    let added: Vec<_> = added.collect();
    Explanation {
        kind,
        meaning: whole,
        privilege: of_any_value(kind, key, spec),
        restart: restart(kind, spec),
        properties: properties
            .map(|it| meaning(it.name().to_owned(), it.description(), it.value(), |release| it.exists_in(release)))
            .chain(added)
            .collect(),
    }
}

/// Asks the table itself, about the easiest and the hardest of changes.
fn restart(kind: GuestKind, spec: &OptionSpec) -> &'static str {
    let (traits, mut answers) = (traits(kind, spec), Vec::new());
    for hotplug in ["0", "network,disk,usb,cpu,memory"] {
        let mut config = Config::default();
        [("hotplug", hotplug), ("ostype", "l26")].into_iter().for_each(|(key, value)| config.set(key, value));
        for (old, new) in [(None, "1"), (Some("1"), "2"), (Some("cpu"), "0")] {
            answers.push((traits.is_live)(&Transition { config: &config, old, new, changed: &[] }));
        }
    }
    match (answers.contains(&true), answers.contains(&false)) {
        _ if traits.is_fixed || spec.role() == Role::CreateOnly => "never changes",
        (true, true) => "sometimes",
        (true, false) => "no",
        (false, _) => "yes",
    }
}
