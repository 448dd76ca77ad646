//! What `unset` asks for. A disk is only detached; freeing it is a step of its own, and needs leave.

use drover_schema::{GuestKind, OptionSpec, lookup, split_list};

use super::{Editor, Stage};
use crate::compare::shown;
use crate::mark::Detached;
use crate::settings::Setting;
use crate::volume::{Volume, owner, with_size_in_words};
use crate::{Change, Diagnostic, Effect, Origin};

/// A detached volume that is destroyed.
pub(crate) struct Freeing {
    pub(crate) volume: String,
    pub(crate) origin: Origin,
}

impl Editor<'_> {
    pub(super) fn removals(&mut self) {
        if self.stage == Stage::Unborn {
            return;
        }
        for (key, &origin) in &self.settings.removals {
            match (key.as_str(), lookup(self.kind, key)) {
                ("pool", _) => {}
                ("description", _) => self.notes("", origin),
                ("tags", Some(spec)) => self.tags(spec, ""),
                _ if key.starts_with("unused") => self.remove_unused(key, origin),
                (_, Some(spec)) if spec.is_volume() => self.vacate(key, spec, origin),
                (_, spec) => self.remove_option(key, spec),
            }
        }
        if self.leave.restarts {
            self.foresee_detaches();
        }
    }

    /// The restart also completes what an earlier run, or someone else, began to detach.
    fn foresee_detaches(&mut self) {
        let in_effect = self.config.inherited();
        for (key, volume) in in_effect.volumes(self.kind) {
            if self.config.is_leaving(key) && !self.settings.wants(key) {
                let kept = volume.disk_name().filter(|name| self.owns(name));
                self.config.to_mut().remove(key);
                kept.into_iter().for_each(|name| self.config.to_mut().add_unused(name));
            }
        }
    }

    fn owns(&self, volume: &str) -> bool {
        self.mark.as_ref().is_none_or(|mark| owner(volume) == Some(mark.vmid))
    }

    fn remove_option(&mut self, key: &str, spec: Option<&OptionSpec>) {
        let Some(old) = self.config.get(key).map(|text| shown(key, text)) else { return };
        let effect = spec.map_or(self.cold_effect(), |spec| self.effect(key, spec, ""));
        self.edit.changes.push(Change::new(key, Some(&old), None, effect));
        self.edit.writes.insert(key.to_owned(), String::new());
    }

    fn remove_unused(&mut self, key: &str, origin: Origin) {
        let Some(volume) = self.config.get(key).map(str::to_owned) else { return };
        // To Proxmox, and so to other tools, removing this entry means freeing its volume.
        if self.leave.deletes_disks || !self.target.is_marked {
            return self.free(key, &volume, &volume, origin);
        }
        let note = Diagnostic::note("disk-kept", format!("`{key}` is kept")).at(origin, format!("it holds {volume}"));
        self.edit.problems.push(note.help("`--delete-disks` frees it, and its data is then lost"));
    }

    pub(super) fn vacate(&mut self, key: &str, spec: &OptionSpec, origin: Origin) {
        let earlier =
            self.mark.iter().flat_map(|mark| mark.detached()).filter(|it| it.slot == key && self.leave.deletes_disks);
        for Detached { size, volume, .. } in earlier.collect::<Vec<_>>() {
            let Some(unused) = self.config.unused_slot_of(&volume) else { continue };
            self.free(key, &volume, &format!("{}, now {unused}", with_size_in_words(&volume, size)), origin);
        }
        let Some(text) = self.config.get(key).or(self.config.active(key)).map(str::to_owned) else { return };
        let volume = Volume::stored(spec, &text);
        let name = volume.as_ref().and_then(Volume::disk_name);
        let kept = name.filter(|name| self.owns(name));
        let frees = kept.filter(|name| self.leave.deletes_disks && !self.is_named(name));
        let effect = if self.config.is_leaving(key) { self.cold_effect() } else { self.effect(key, spec, "") };
        let waits = effect == Effect::Restart && !self.leave.restarts;
        if !self.config.is_leaving(key) {
            let change = Change::new(key, Some(&text), None, effect);
            self.edit.changes.push(match (kept, name) {
                (Some(_), _) if frees.is_some() && !waits => change,
                (Some(_), _) => change.remarking("detached; the volume is kept"),
                (None, Some(_)) => change.remarking("detached; the volume is another guest's"),
                (None, None) => change,
            });
            self.edit.detaches.insert(key.to_owned(), kept.map(str::to_owned));
            self.refuse_if_protected(key, origin);
        }
        if waits {
            self.config.to_mut().remove(key);
            self.config.to_mut().set_pending(key, Some(text.clone()), None);
            if frees.is_some() {
                self.hold_up(&format!("the volume of `{key}` cannot be freed"), key, origin);
            }
            return;
        }
        self.config.to_mut().remove(key);
        kept.into_iter().for_each(|name| self.config.to_mut().add_unused(name));
        if let Some(name) = frees {
            self.free(key, name, &with_size_in_words(name, volume.as_ref().and_then(|it| it.size)), origin);
        }
    }

    /// Whether a slot is to get this volume.
    fn is_named(&self, name: &str) -> bool {
        self.settings.volumes().iter().any(|(_, setting)| setting.volume().disk_name() == Some(name))
    }

    fn free(&mut self, key: &str, volume: &str, shown: &str, origin: Origin) {
        let Some(unused) = self.config.unused_slot_of(volume).map(str::to_owned) else { return };
        if self.is_named(volume) {
            return;
        }
        self.config.to_mut().remove(&unused);
        let change = Change::new(key, Some(shown), None, Effect::Destructive).of_property("volume");
        self.edit.changes.push(change.remarking("freed; its data is lost"));
        self.edit.frees.push(Freeing { volume: volume.to_owned(), origin });
        self.refuse_if_protected(key, origin);
    }

    /// Notes that something can be done only once the slot `key` is really empty.
    pub(super) fn hold_up(&mut self, what: &str, key: &str, origin: Origin) {
        let warning = Diagnostic::warning("waits-for-restart", format!("{what} yet"))
            .at(origin, format!("`{key}` is detached only when the guest restarts"))
            .help("add `--restart`, or apply again after a restart");
        self.edit.problems.push(warning);
        self.edit.is_held_up = true;
    }

    pub(super) fn refuse_if_protected(&mut self, key: &str, origin: Origin) {
        if self.config.is_on("protection") {
            let problem = Diagnostic::error("protected", format!("`protection` forbids a change to `{key}`"))
                .at(origin, "Proxmox would refuse this")
                .help("apply `protection: false` by itself first");
            self.edit.problems.push(problem);
        }
    }

    /// Builds on the value in effect of an option that is wanted but waits to be removed, so that its volume or MAC
    /// stays. Says whether it is such an option.
    pub(super) fn keep_from_leaving(&mut self, key: &str, setting: &Setting) -> bool {
        let active = self.config.active(key).filter(|_| self.config.is_leaving(key) && !setting.only_removes());
        let Some(active) = active.map(str::to_owned) else { return false };
        self.config.to_mut().remove(key);
        self.config.to_mut().set(key, &active);
        true
    }

    /// Writing an option again is what calls off its removal.
    pub(super) fn resend(&mut self, key: &str) {
        let Some(active) = self.config.get(key).filter(|_| !self.edit.writes.contains_key(key)) else { return };
        let change = Change::new(key, None, Some(&shown(key, active)), Effect::Live);
        self.edit.changes.push(change.remarking("no longer to be removed"));
        self.edit.writes.insert(key.to_owned(), active.to_owned());
    }

    /// The order that waits for a restart may be meant as it is, so it is not changed unasked.
    pub(super) fn warn_if_unbootable(&mut self, key: &str, origin: Origin) {
        let lists = |order: Option<String>| order.is_some_and(|order| split_list(&order).any(|it| it == key));
        let is_named = self.settings.get("boot").is_some() || self.settings.removes("boot");
        if !is_named && lists(self.config.inherited().boot_order()) && !lists(self.config.boot_order()) {
            let warning = Diagnostic::warning("not-bootable", format!("`{key}` stays, but leaves the boot order"))
                .at(origin, "it was taken out of the order when it was to be removed")
                .help(format!("to boot from it again, write `boot: [{key}]`"));
            self.edit.problems.push(warning);
        }
    }

    /// Proxmox takes a device that is removed out of the boot order.
    pub(super) fn show_shorter_boot_order(&mut self) {
        let is_unnamed = self.kind == GuestKind::Qemu && !self.edit.writes.contains_key("boot");
        let Some(order) = self.config.boot_order().filter(|_| is_unnamed) else { return };
        let goes =
            |key: &str| self.edit.detaches.contains_key(key) || self.edit.writes.get(key).is_some_and(String::is_empty);
        if split_list(&order).any(goes) {
            let rest = split_list(&order).filter(|key| !goes(key)).collect::<Vec<_>>().join(";");
            let text = format!("order={rest}");
            let effect = lookup(self.kind, "boot").map_or(self.cold_effect(), |spec| self.effect("boot", spec, &text));
            let rest = Some(rest.as_str()).filter(|rest| !rest.is_empty());
            self.edit.changes.push(Change::new("boot", Some(&order), rest, effect).of_property("order"));
        }
    }
}
