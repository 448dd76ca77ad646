//! Writes that are each valid, but not beside the guest's other options.

use std::collections::HashMap;

use drover_schema::{GuestKind, lookup, split_list};

use super::{Editor, Stage};
use crate::config::properties_of;
use crate::sizing;
use crate::volume::{Backing, Volume};
use crate::{Change, Diagnostic};

impl Editor<'_> {
    pub(super) fn coherence(&mut self) {
        self.show_shorter_boot_order();
        self.show_pinned_machine();
        let problems = match self.kind {
            GuestKind::Qemu => [
                self.boot_device(),
                self.at_most("balloon", "memory", self.memory()),
                self.at_most("vcpus", "sockets and cores", self.cpus()),
            ],
            GuestKind::Lxc => [
                self.shared("mount path", |key| self.property(key, "mp").map(|path| path.trim_matches('/').to_owned())),
                self.shared("interface name", |key| self.property(key, "name").filter(|_| key.starts_with("net"))),
                None,
            ],
        };
        let volume = |key: &str| {
            let spec = lookup(self.kind, key).filter(|it| it.is_volume())?;
            match Volume::stored(spec, self.afterwards(key)?)?.backing {
                Backing::Disk(name) => name,
                Backing::CloudInit => Some("cloudinit".to_owned()),
                _ => None,
            }
        };
        let twice = self.shared("volume", volume);
        self.edit.problems.extend(problems.into_iter().flatten().chain(twice));
        self.hold_back_boot_order();
        self.show_dropped_boot_disk();
    }

    pub(super) fn keeps_boot_order(&self) -> bool {
        self.property("boot", "order").is_some_and(|order| split_list(&order).any(|key| !self.settings.removes(key)))
    }

    fn show_dropped_boot_disk(&mut self) {
        let is_ordered = self.edit.writes.contains_key("boot") && self.property("boot", "order").is_some();
        if let Some(disk) = self.afterwards("bootdisk").filter(|_| is_ordered && self.stage != Stage::Unborn) {
            let change = Change::new("bootdisk", Some(disk), None, self.cold_effect());
            self.edit.changes.push(change.remarking("the boot order takes its place"));
        }
    }

    /// A device that is attached only after a restart cannot be in the boot order before.
    fn hold_back_boot_order(&mut self) {
        let order = self.property("boot", "order").filter(|_| self.edit.is_held_up).unwrap_or_default();
        if split_list(&order).any(|key| self.afterwards(key).is_none()) && self.edit.writes.remove("boot").is_some() {
            self.edit.changes.retain(|change| change.option != "boot");
            self.show_shorter_boot_order();
        }
    }

    /// Proxmox ties a VM that becomes a Windows one to the present version of its machine.
    fn show_pinned_machine(&mut self) {
        let becomes_windows = self.edit.writes.get("ostype").is_some_and(|it| it.starts_with('w'));
        let machine = self.property("machine", "type");
        let is_loose = machine.as_deref().is_none_or(|it| matches!(it, "pc" | "q35" | "virt"));
        let is_untouched = !self.edit.writes.contains_key("machine") && !self.config.is_pending("machine");
        if self.kind == GuestKind::Qemu && self.stage != Stage::Unborn && becomes_windows && is_loose && is_untouched {
            let is_unset = self.settings.removes("machine")
                || self.settings.get("machine").is_some_and(|it| it.removals.contains("type"));
            let (new, remark) = match is_unset {
                true => (None, "Proxmox pins its version for Windows, and `unset` takes that back"),
                false => (machine.as_deref().or(Some("pc")), "Proxmox pins its version for Windows"),
            };
            let change = Change::new("machine", machine.as_deref(), new, self.cold_effect()).remarking(remark);
            self.edit.changes.push(if self.settings.removes("machine") { change } else { change.of_property("type") });
        }
    }

    /// The option's value once the writes are made.
    pub(super) fn afterwards(&self, key: &str) -> Option<&str> {
        self.edit.writes.get(key).map(String::as_str).or_else(|| self.config.get(key)).filter(|text| !text.is_empty())
    }

    pub(super) fn property(&self, key: &str, name: &str) -> Option<String> {
        properties_of(self.kind, key, self.afterwards(key)?)?.remove(name)
    }

    pub(super) fn memory(&self) -> Option<u64> {
        sizing::mebibytes(self.afterwards("memory"))
    }

    fn cpus(&self) -> Option<u64> {
        sizing::cpus(|key| self.afterwards(key))
    }

    fn at_most(&self, key: &str, bound: &str, most: Option<u64>) -> Option<Diagnostic> {
        let (value, most) = (self.afterwards(key)?.parse::<u64>().ok()?, most?);
        let mut involved =
            [key].into_iter().chain(bound.split(" and ")).filter(|key| self.edit.writes.contains_key(*key));
        let written = involved.next().filter(|_| value > most)?;
        let origin = self.origin_of(written)?;
        let problem = Diagnostic::error("invalid-value", format!("`{key}` is too high for the {bound}"));
        Some(problem.at(origin, format!("`{key}` would be {value}, and may be {most} at most")))
    }

    fn boot_device(&self) -> Option<Diagnostic> {
        let setting = self.settings.get("boot")?;
        let order = setting.properties.get("order")?;
        let is_written = self.edit.writes.contains_key("boot") && self.stage != Stage::Unborn;
        let is_lacking = |key: &str| is_written && self.afterwards(key).is_none() && self.settings.get(key).is_none();
        let device = split_list(order).find(|key| self.settings.removes(key) || is_lacking(key))?;
        let why = match self.settings.removes(device) {
            true => format!("`{device}` is unset"),
            false => format!("the VM has no `{device}`"),
        };
        let problem = Diagnostic::error("invalid-value", "invalid value for `boot`");
        Some(problem.at(setting.origin_of("order"), why).help(format!("take `{device}` out of the order")))
    }

    /// The error for a written option that has the same `what` as another.
    pub(super) fn shared(&self, what: &str, of: impl Fn(&str) -> Option<String>) -> Option<Diagnostic> {
        let unwritten = self.config.iter().map(|(key, _)| key).filter(|key| !self.edit.writes.contains_key(*key));
        let mut holders: HashMap<String, &str> = unwritten.filter_map(|key| Some((of(key)?, key))).collect();
        self.edit.writes.keys().find_map(|key| {
            let other = holders.insert(of(key)?, key)?;
            let problem =
                Diagnostic::error("slot-conflict", format!("`{key}` and `{other}` would have the same {what}"));
            Some(
                problem
                    .at(self.settings.get(key)?.origin, format!("`{other}` has it already"))
                    .help(format!("change `{other}` instead")),
            )
        })
    }
}
