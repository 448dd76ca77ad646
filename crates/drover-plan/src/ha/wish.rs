//! Reads a guest's `ha`.

use std::collections::BTreeMap;

use drover_schema::{Release, check_format, split_list};

use crate::scalar::boolean;
use crate::snapshot::Section;
use crate::{Diagnostic, Origin, Sourced, State, WantedGuest, Written, WrittenOption, nearest};

/// What `ha` takes as a map.
pub const HA_OPTIONS: [&str; 8] =
    ["comment", "failback", "group", "max_relocate", "max_restart", "nodes", "state", "strict"];

/// What is wanted of a guest's HA resource.
pub(crate) struct Wish {
    pub(crate) origin: Origin,
    pub(crate) is_managed: bool,
    /// Those of the resource itself.
    pub(crate) options: Section,
    /// Each node that it is kept on, with its priority.
    pub(crate) nodes: BTreeMap<String, u32>,
    pub(crate) is_strict: bool,
    /// What the resource's `state` says of the guest's.
    pub(crate) should_run: Option<bool>,
    /// Where the guest has a `spread`.
    pub(crate) spread: Option<Origin>,
    origins: BTreeMap<String, Origin>,
}

pub(crate) fn is_wanted(guest: &WantedGuest) -> bool {
    guest.ha.as_ref().is_some_and(|ha| !matches!(&ha.value, Written::Text(text) if boolean(text.trim()) != Some(true)))
}

pub(crate) fn priorities(text: &str) -> Option<BTreeMap<String, u32>> {
    let entries = split_list(text).map(|entry| entry.split_once(':').unwrap_or((entry, "0")));
    entries.map(|(node, priority)| Some((node.to_owned(), priority.parse().ok()?))).collect()
}

impl Wish {
    /// `unset` is where `unset` names `ha`.
    pub(crate) fn read(
        guest: &WantedGuest,
        unset: Option<Origin>,
        release: Option<Release>,
        problems: &mut Vec<Diagnostic>,
    ) -> Option<Self> {
        let origin = guest.ha.as_ref().map(|ha| ha.origin).or(unset)?;
        let spread = guest.spread.as_ref().map(|group| group.origin);
        let mut wish = Self { is_managed: is_wanted(guest), spread, ..Self::to_stay_managed(origin) };
        match guest.ha.as_ref().map(|ha| &ha.value) {
            None => {}
            Some(Written::Text(text)) if boolean(text.trim()).is_some() => {}
            Some(Written::Map(options)) => {
                problems.extend(options.iter().filter_map(|it| wish.take(it, release).err()))
            }
            Some(_) => problems.push(invalid("ha", origin, "`true`, `false` or a map, such as {max_restart: 2}")),
        }
        problems.extend(wish.contradiction(guest));
        Some(wish)
    }

    /// The wish that asks for no change.
    pub(crate) fn to_stay_managed(origin: Origin) -> Self {
        let (options, nodes, origins) = Default::default();
        Self { origin, is_managed: true, options, nodes, is_strict: false, should_run: None, spread: None, origins }
    }

    pub(crate) fn origin_of(&self, option: &str) -> Origin {
        self.origins.get(option).copied().unwrap_or(self.origin)
    }

    /// The nodes in Proxmox's text.
    pub(crate) fn nodes_text(&self) -> String {
        let entry = |(node, &priority): (&String, &u32)| {
            if priority == 0 { node.clone() } else { format!("{node}:{priority}") }
        };
        self.nodes.iter().map(entry).collect::<Vec<_>>().join(",")
    }

    fn take(&mut self, option: &WrittenOption, release: Option<Release>) -> Result<(), Diagnostic> {
        let (name, Sourced { value, origin }) = (option.key.value.as_str(), &option.value);
        let expected = |what: &str| invalid(&format!("ha.{name}"), *origin, what);
        let text = match value {
            Written::Text(text) => text.trim().to_owned(),
            Written::List(items) if name == "nodes" => {
                items.iter().map(|it| it.value.as_str()).collect::<Vec<_>>().join(",")
            }
            _ => return Err(expected("a single value")),
        };
        let switch = || boolean(&text).ok_or_else(|| expected("`true` or `false`"));
        self.origins.insert(name.to_owned(), *origin);
        let stored = match name {
            "comment" if text.contains('\n') || text.len() > 4096 => return Err(expected("one line")),
            "comment" => text,
            "group" => {
                check_format("pve-configid", &text).map(|()| text).map_err(|_| expected("an HA group's name"))?
            }
            "max_relocate" | "max_restart" => text.parse::<u32>().map_err(|_| expected("a whole number"))?.to_string(),
            "failback" if release == Some(Release::V8) => {
                let problem = Diagnostic::error("not-in-release", "Proxmox VE 8 has no `ha.failback`");
                return Err(problem.at(option.key.origin, "there it is an option of the group, `nofailback`"));
            }
            "failback" => u8::from(switch()?).to_string(),
            "strict" => {
                self.is_strict = switch()?;
                return Ok(());
            }
            "nodes" => {
                let nodes = priorities(&text).filter(|nodes| !nodes.is_empty() && nodes.values().all(|&it| it <= 1000));
                self.nodes =
                    nodes.ok_or_else(|| expected("nodes, each perhaps with a priority, as in [pve1:2, pve2]"))?;
                return Ok(());
            }
            "state" => {
                self.should_run = match text.as_str() {
                    "started" | "enabled" => Some(true),
                    "stopped" | "disabled" => Some(false),
                    "ignored" => None,
                    _ => return Err(expected("`started`, `stopped`, `disabled` or `ignored`")),
                };
                text.replace("enabled", "started")
            }
            _ => {
                let help = nearest(name, HA_OPTIONS)
                    .map_or(format!("it has {}", HA_OPTIONS.join(", ")), |it| format!("did you mean `{it}`?"));
                let problem = Diagnostic::error("unknown-property", format!("unknown property `{name}` of `ha`"));
                return Err(problem.at(option.key.origin, "an HA resource has no such option").help(help));
            }
        };
        self.options.insert(name.to_owned(), stored);
        Ok(())
    }

    fn contradiction(&self, guest: &WantedGuest) -> Option<Diagnostic> {
        let is_opposed = |runs: bool| guest.wants(if runs { State::Stopped } else { State::Running });
        let (option, why) = match () {
            () if self.should_run.is_some_and(is_opposed) => ("state", "the guest's `state` says otherwise"),
            () if !self.nodes.is_empty() && self.options.contains_key("group") => ("nodes", "`group` names nodes too"),
            () if self.is_strict && !self.origins.contains_key("nodes") => ("strict", "this counts only with `nodes`"),
            () => return None,
        };
        let problem = Diagnostic::error("invalid-value", format!("invalid value for `ha.{option}`"));
        Some(problem.at(self.origin_of(option), why).help(format!("take `{option}` out")))
    }
}

fn invalid(path: &str, origin: Origin, expected: &str) -> Diagnostic {
    Diagnostic::error("invalid-value", format!("invalid value for `{path}`")).at(origin, format!("expected {expected}"))
}
