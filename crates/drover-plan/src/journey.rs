//! Whether a guest can be migrated to a node, and where its local volumes go there.

use std::collections::BTreeMap;

use drover_schema::{GuestKind, lookup};

use crate::config::Config;
use crate::job::Journey;
use crate::seed::Seed;
use crate::settings::Settings;
use crate::snapshot::{Place, View};
use crate::storage::{Storages, disk_content};
use crate::supplies::{HIDDEN, missing_bridge, missing_mapping};
use crate::table::traits;
use crate::target::Target;
use crate::volume::{Backing, Volume, is_linked, storage_of};
use crate::{Diagnostic, Origin, Sourced};

/// A guest that is to go to its target's node.
pub(crate) struct Departure<'a> {
    pub(crate) view: &'a View<'a>,
    pub(crate) place: &'a Place,
    pub(crate) config: &'a Config,
    pub(crate) target: &'a Target,
    /// Where disks go that name no storage of their own.
    pub(crate) home: Option<&'a str>,
    pub(crate) is_running: bool,
    /// The HA manager passes on no word about storages.
    pub(crate) is_managed: bool,
    /// Whether the guest is a full clone, and the config that of its source.
    pub(crate) is_copy: bool,
    /// Where the node was asked for.
    pub(crate) origin: Origin,
}

impl Departure<'_> {
    pub(crate) fn plan(&self, problems: &mut Vec<Diagnostic>) -> Journey {
        let mut journey =
            Journey { node: self.target.node.clone(), storages: BTreeMap::new(), is_cold: false, ejects: Vec::new() };
        let at_source = self.view.storages(&self.place.node).known();
        let at_source = Storages { node: &self.place.node, list: at_source.as_deref(), ..self.target.storages() };
        let mut local: BTreeMap<&str, Vec<&str>> = BTreeMap::new();
        let volumes = self.config.volumes(self.place.kind);
        for (slot, volume) in &volumes {
            let is_shared = |id: &&str| at_source.find(id).is_none_or(|storage| storage.is_shared);
            match volume.storage.as_deref() {
                Some(id) if !at_source.is_whole && at_source.find(id).is_none() => {}
                Some(id) if is_shared(&id) && !self.is_dropped(slot, volume) => problems.extend(self.lacking(id, slot)),
                Some(id) if is_shared(&id) => journey.ejects.extend(self.lacking(id, slot).map(|_| (*slot).to_owned())),
                Some(id) if !matches!(volume.backing, Backing::Media(_)) => {
                    local.entry(id).or_default().extend(volume.is_disk().then_some(*slot));
                    problems.extend(
                        volume.disk_name().filter(|name| is_linked(name) && !self.is_copy).map(|_| self.linked(slot)),
                    );
                }
                _ => {
                    let has_media = matches!(volume.backing, Backing::Media(_)) && !volume.is_empty_drive();
                    journey.ejects.extend((has_media && self.is_dropped(slot, volume)).then(|| (*slot).to_owned()));
                    problems.extend(self.tied_drive(slot, volume));
                }
            }
        }
        for id in self.config.unused().filter_map(|(_, volume)| storage_of(volume)) {
            if at_source.find(id).is_some_and(|storage| !storage.is_shared) {
                local.entry(id).or_default();
            }
        }
        for (id, slots) in local {
            match self.destination(id, &slots) {
                Ok(other) => journey.storages.extend(other.map(|other| (id.to_owned(), other))),
                Err(problem) => problems.push(problem),
            }
        }
        for (key, text) in self.config.inherited().iter() {
            journey.is_cold |= self.check_device(key, text, problems);
        }
        let is_live = self.is_running && !journey.is_cold;
        problems.extend(volumes.iter().find_map(|(slot, volume)| self.snapshotted(slot, volume, at_source, is_live)));
        journey
    }

    fn settings(&self) -> &Settings {
        &self.target.settings
    }

    fn refusal(&self, why: String, help: impl Into<String>) -> Diagnostic {
        let summary = format!("the guest cannot move from {} to {}", self.place.node, self.target.node);
        Diagnostic::error("cannot-migrate", summary).at(self.origin, why).help(help)
    }

    fn lacking(&self, id: &str, slot: &str) -> Option<Diagnostic> {
        let storages = self.target.storages();
        (storages.list.is_some() && !storages.find(id).is_some_and(|storage| storage.is_usable)).then(|| {
            let why = format!("its `{slot}` is on `{id}`, which {} lacks", self.target.node);
            self.refusal(why, "first move that disk to a storage that both nodes have")
        })
    }

    fn linked(&self, slot: &str) -> Diagnostic {
        let why = format!("its `{slot}` rests on a template's disk, on local storage");
        self.refusal(why, "first move that disk to another storage, which makes it a full copy")
    }

    /// The error for a local volume whose snapshots cannot come along. On ZFS, replication may have sent them already.
    fn snapshotted(&self, slot: &str, volume: &Volume, at_source: Storages, is_live: bool) -> Option<Diagnostic> {
        let storage =
            at_source.find(volume.storage.as_deref()?).filter(|storage| !storage.is_shared && !self.is_copy)?;
        let name = volume.disk_name()?;
        let can_travel = match (storage.plugin.as_str(), self.place.kind) {
            ("zfspool", _) | ("btrfs", GuestKind::Lxc) => true,
            (plugin, GuestKind::Qemu) => !is_live && (plugin == "btrfs" || name.ends_with(".qcow2")),
            (_, GuestKind::Lxc) => false,
        };
        let snapshot = *(!can_travel).then(|| self.view.snapshots_of(self.place, name))?.first()?;
        Some(self.refusal(
            format!("its `{slot}` is on local storage, and in the snapshot `{snapshot}`"),
            "delete its snapshots first",
        ))
    }

    /// Whether a drive's media or path is out of the way before the guest moves.
    fn is_dropped(&self, slot: &str, volume: &Volume) -> bool {
        let is_replaced = |name: &str| {
            let wanted = self.settings().get(slot).map(|setting| setting.volume().backing);
            let has_new_seed = self.target.user_data.is_some() || self.settings().removes("user_data") || self.is_copy;
            matches!(wanted, Some(Backing::Media(other)) if other != name)
                || Seed::owner(name).is_some() && has_new_seed
        };
        match &volume.backing {
            Backing::Media(name) => name == "none" || is_replaced(name) || self.is_removed(slot),
            Backing::Host(_) => self.is_removed(slot),
            Backing::Disk(_) | Backing::CloudInit => false,
        }
    }

    fn is_removed(&self, key: &str) -> bool {
        let leave = self.target.leave;
        let takes_effect = !self.is_running || leave.restarts;
        self.settings().removes(key) && (takes_effect || leave.restarts_for_changes)
            || self.config.is_leaving(key) && takes_effect
    }

    fn tied_drive(&self, slot: &str, volume: &Volume) -> Option<Diagnostic> {
        let is_everywhere = self.config.get(slot)?.split(',').any(|item| item == "shared=1");
        match &volume.backing {
            _ if is_everywhere || self.is_dropped(slot, volume) => None,
            Backing::Media(name) => Some(self.refusal(
                format!("its `{slot}` holds {name}, which only {} has", self.place.node),
                format!("write `{slot}: none`, or put the ISO on shared storage"),
            )),
            _ => Some(self.refusal(
                format!("its `{slot}` is a path of {}", self.place.node),
                "if every node has that path, first apply `shared: true` for it",
            )),
        }
    }

    /// The other storage that the volumes on the local storage `id` go to. Proxmox sends them all to one.
    fn destination(&self, id: &str, slots: &[&str]) -> Result<Option<String>, Diagnostic> {
        let (storages, content) = (self.target.storages(), disk_content(self.place.kind));
        let named =
            |slot: &&str| self.settings().get(slot).and_then(|it| it.volume().storage).or(self.home.map(Into::into));
        let wanted: Vec<Option<String>> = slots.iter().map(named).collect();
        let is_there = storages.check(id, content, self.origin).is_ok();
        let other = match wanted.first() {
            _ if self.is_managed => None,
            Some(Some(first)) if wanted.iter().all(|it| it.as_ref() == Some(first)) => Some(first.clone()),
            None if self.home.is_some() => self.home.map(Into::into),
            _ if is_there => None,
            _ => wanted.into_iter().flatten().next().or(self.target.storage.as_ref().map(|it| it.value.clone())),
        };
        match other.filter(|other| other != id) {
            Some(other) => storages.check(&other, content, self.origin).map(|()| Some(other)),
            None if is_there => Ok(None),
            None => {
                let why = format!("it has volumes on `{id}`, which {} lacks", self.target.node);
                Err(self.refusal(
                    why,
                    match self.is_managed {
                        true => "under HA, first move them to shared storage".to_owned(),
                        false => format!("set `storage`; {}", storages.choices(content)),
                    },
                ))
            }
        }
    }

    /// Checks a card or device against the node, and says whether the guest has to be shut down for its sake.
    fn check_device(&self, key: &str, text: &str, problems: &mut Vec<Diagnostic>) -> bool {
        let (kind, node) = (self.place.kind, &self.target.node);
        let Some(spec) = lookup(kind, key) else { return false };
        let properties = spec.format().and_then(|format| format.split(text).ok()).unwrap_or_default();
        let named = |name: &str| Some(Sourced::new(properties.get(name)?.to_owned(), self.origin));
        let is_changed = |name: &str| {
            let wanted = self.settings().get(key).and_then(|setting| setting.properties.get(name));
            self.settings().removes(key) || wanted.is_some_and(|wanted| Some(wanted) != properties.get(name))
        };
        // A running guest arrives with its cards plugged in as they are.
        let bridge = named("bridge").filter(|_| self.is_running || !is_changed("bridge"));
        // Migrating takes no right to a bridge or mapping, so one that cannot be seen is no obstacle.
        let is_missing = |problem: &Diagnostic| problem.code != HIDDEN;
        problems.extend(bridge.and_then(|bridge| missing_bridge(self.view, node, &bridge)).filter(is_missing));
        let mapping_kind = traits(kind, spec).mapping;
        let mapping = mapping_kind.and_then(|(kind, name)| Some((kind, named(name)?)));
        let is_raw = match spec.name() {
            "hostpci" | "usb" => properties.get("host").is_some_and(|host| host != "spice"),
            "serial" | "parallel" => text.starts_with('/'),
            name => matches!(name, "dev" | "ivshmem"),
        };
        if !is_raw && mapping.is_none() {
            return false;
        }
        let goes = self.settings().removes(key) || self.config.is_leaving(key);
        if is_raw && !goes {
            let why = format!("its `{key}` is a device of {}", self.place.node);
            let mapped =
                if mapping_kind.is_some() { "first give it a `mapping` that both nodes have, or " } else { "" };
            problems.push(self.refusal(why, format!("{mapped}unset `{key}`")));
        } else if self.is_running && !self.target.leave.restarts && !self.target.leave.restarts_for_changes {
            let why = format!("a running guest cannot take its `{key}` along");
            problems.push(self.refusal(why, "add `--restart`, which shuts it down for the move"));
        }
        problems.extend(
            mapping
                .filter(|_| !goes)
                .and_then(|(kind, id)| missing_mapping(self.view, node, kind, &id))
                .filter(is_missing),
        );
        self.is_running
    }
}
