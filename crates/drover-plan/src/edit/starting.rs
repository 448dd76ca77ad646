//! Options that Proxmox may store, but with which it does not start the guest. A restart would leave it down.

use drover_schema::{GuestKind, split_list};

use super::Editor;
use crate::Diagnostic;

/// In MiB: what a VM with memory hot-plug boots with, and the smallest module that can be added to it.
const STATIC_MEMORY: u64 = 1024;
const MEMORY_MODULE: u64 = 512;

impl Editor<'_> {
    pub(super) fn starting(&mut self) {
        let problems = match self.kind {
            GuestKind::Qemu => [self.memory_rules(), self.machine_rules(), self.device_rules()].concat(),
            GuestKind::Lxc => self.quota_rules(),
        };
        self.edit.problems.extend(problems.into_iter().flatten());
    }

    fn memory_rules(&self) -> Vec<Option<Diagnostic>> {
        let plugs = |features: Option<&str>| split_list(features.unwrap_or_default()).any(|it| it == "memory");
        let (will_plug, lacks_numa) = (plugs(self.afterwards("hotplug")), self.afterwards("numa") != Some("1"));
        let plugs_now =
            self.is_running() && plugs(self.config.active("hotplug")) && self.edit.writes.contains_key("memory");
        let is_odd = self.memory().is_some_and(|size| size < STATIC_MEMORY || !size.is_multiple_of(MEMORY_MODULE));
        let mut problems = vec![
            self.clash(will_plug && lacks_numa, &["hotplug", "numa"], "memory hot-plug needs `numa: true`"),
            self.clash(
                (will_plug || plugs_now) && is_odd,
                &["memory", "hotplug"],
                "memory hot-plug needs a `memory` of 1G or more, in steps of 512M",
            ),
            self.clash(
                self.afterwards("hugepages").is_some() && lacks_numa,
                &["hugepages", "numa"],
                "`hugepages` needs `numa: true`",
            ),
        ];
        for key in self.family("numa").into_iter().chain(self.family("virtiofs")) {
            problems.push(self.clash(will_plug, &[key, "hotplug"], &format!("memory hot-plug rules out `{key}`")));
        }
        problems
    }

    fn machine_rules(&self) -> Vec<Option<Diagnostic>> {
        let [iommu, width] = ["viommu", "aw-bits"].map(|name| self.property("machine", name));
        let is_intel = iommu.as_deref() == Some("intel");
        let is_odd = width.as_deref().is_some_and(|bits| !matches!(bits, "39" | "48"));
        vec![
            self.clash(is_intel && !self.is_q35(), &["machine"], "`viommu: intel` needs `type: q35`"),
            self.clash(is_intel && is_odd, &["machine"], "`viommu: intel` needs an `aw-bits` of 39 or 48"),
            self.clash(iommu.is_none() && width.is_some(), &["machine"], "`aw-bits` needs a `viommu`"),
        ]
    }

    fn device_rules(&self) -> Vec<Option<Diagnostic>> {
        let mut problems = Vec::new();
        for key in self.family("hostpci").into_iter().chain(self.family("usb")) {
            let is_unclear = self.property(key, "host").is_some() == self.property(key, "mapping").is_some();
            problems.push(self.clash(is_unclear, &[key], &format!("`{key}` needs either `host` or `mapping`")));
            let lacks_bus = self.has_on(key, "pcie") && !self.is_q35();
            problems.push(self.clash(lacks_bus, &[key, "machine"], &format!("`{key}.pcie` needs `machine: q35`")));
        }
        let is_windows = self.afterwards("ostype").is_some_and(|it| it.starts_with('w'));
        for key in self.family("virtiofs") {
            let why = format!("Windows cannot mount `{key}` with `expose-acl`");
            problems.push(self.clash(is_windows && self.has_on(key, "expose-acl"), &[key, "ostype"], &why));
        }
        let whole_device = |key: &str| {
            self.property(key, "host").filter(|_| key.starts_with("hostpci") && self.property(key, "mdev").is_none())
        };
        problems.push(self.shared("device", whole_device));
        problems
    }

    fn quota_rules(&self) -> Vec<Option<Diagnostic>> {
        let is_unprivileged = self.afterwards("unprivileged") == Some("1");
        let rule = |key| {
            self.clash(is_unprivileged && self.has_on(key, "quota"), &[key], "`quota` needs a privileged container")
        };
        self.family("mp").into_iter().chain(["rootfs"]).map(rule).collect()
    }

    fn is_q35(&self) -> bool {
        self.property("machine", "type").is_some_and(|machine| machine.contains("q35"))
    }

    fn has_on(&self, key: &str, property: &str) -> bool {
        self.property(key, property).as_deref() == Some("1")
    }

    /// The numbered keys that the guest has once the writes are made.
    fn family(&self, name: &str) -> Vec<&str> {
        let unwritten = self.config.iter().map(|(key, _)| key).filter(|key| !self.edit.writes.contains_key(*key));
        let is_member = |key: &str| key.strip_prefix(name).is_some_and(|slot| slot.parse::<u32>().is_ok());
        let keys = unwritten.chain(self.edit.writes.keys().map(String::as_str));
        keys.filter(|key| is_member(key) && self.afterwards(key).is_some()).collect()
    }

    /// A clash that this edit has no part in is left alone, and so is one with an option under `raw`.
    fn clash(&self, clashes: bool, keys: &[&str], why: &str) -> Option<Diagnostic> {
        let is_unchecked = |key: &&str| self.settings.get(key).is_some_and(|setting| setting.is_unchecked);
        let written = keys.iter().find(|key| clashes && self.edit.writes.contains_key(**key))?;
        let origin = self.origin_of(written).filter(|_| !keys.iter().any(is_unchecked))?;
        let problem =
            Diagnostic::error("would-not-start", format!("Proxmox would not run the guest with this `{written}`"));
        Some(problem.at(origin, why))
    }
}
