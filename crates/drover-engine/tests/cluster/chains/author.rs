//! Edits a fleet file at random, much as someone who can see the guest would.

use drover_schema::{DiskSize, GuestKind, OptionSpec, Release, lookup, options};
use fastrand::Rng;

use super::file::{File, WHOLE};
use super::site::{DISCS, STORAGES};
use super::values::{Path, paths, paths_of};
use super::view::{View, volume_of};
use crate::lab::IMAGE;

/// Few, so that edits often meet in one slot.
const SLOTS_USED: u32 = 3;
/// To unset one is refused, which would waste many of a container's edits.
const CONTAINER_NEEDS: [&str; 5] = ["arch", "hostname", "memory", "ostype", "unprivileged"];

pub(super) struct Author<'a> {
    pub(super) kind: GuestKind,
    pub(super) release: Release,
    pub(super) random: &'a mut Rng,
    pub(super) guest: &'a View,
    pub(super) file: File,
}

impl Author<'_> {
    /// The file after a few edits, some of which are taken from `due`. Each refusal in a row halves their number.
    pub(super) fn edit(mut self, due: &[Path], refusals: u32) -> File {
        self.tidy();
        if self.guest.get("protection", WHOLE) == Some("1") && self.random.u8(..3) == 0 {
            self.file = File::default();
            self.file.set("protection", WHOLE, "0");
            return self.file;
        }
        // It can be chosen only now.
        if !self.guest.exists && self.kind == GuestKind::Lxc {
            self.file.set("unprivileged", WHOLE, if self.random.bool() { "1" } else { "0" });
        }
        for _ in 0..self.random.usize(1..=8 >> refusals.min(3)) {
            self.random.choice(due).into_iter().for_each(|path| self.set(*path, None));
        }
        for _ in 0..self.random.usize(1..=6 >> refusals.min(2)) {
            match self.random.u8(..20) {
                0..2 => self.set_any(),
                2..6 => self.change_present(),
                6..8 => self.add_device(),
                8..10 => self.unset_option(),
                10..12 => self.unset_property(),
                12..14 => self.unset_disk(),
                14..16 => self.grow_or_move(),
                16..18 => self.attach(),
                18 => self.recall(),
                _ => {
                    self.file.state = self.pick([None, None, Some("running"), Some("stopped")]).flatten();
                    Some(())
                }
            };
        }
        self.file
    }

    fn pick<T>(&mut self, items: impl IntoIterator<Item = T>) -> Option<T> {
        self.random.choice(Vec::from_iter(items))
    }

    fn spec(&self, key: &str) -> &'static OptionSpec {
        lookup(self.kind, key).unwrap()
    }

    /// One of the guest's options that a file can name.
    fn present(&mut self, suits: impl Fn(&str, &OptionSpec) -> bool) -> Option<String> {
        let (guest, kind) = (self.guest, self.kind);
        let keys = guest.next.keys().filter(|key| *key != "meta" && !key.starts_with("unused"));
        self.pick(keys.filter(|key| suits(key, lookup(kind, key).unwrap()))).cloned()
    }

    /// Leaves some lines out, which must leave their options alone.
    fn tidy(&mut self) {
        let named = self.file.options.keys().chain(&self.file.unset);
        for key in named.map(|path| path.split('.').next().unwrap().to_owned()).collect::<Vec<_>>() {
            // The number of an `unusedN` is given out again.
            if self.random.u8(..4) == 0 || key.starts_with("unused") {
                self.file.forget(&key);
            }
        }
    }

    fn set_any(&mut self) -> Option<()> {
        self.pick(paths(self.kind, self.release)).map(|path| self.set(path, None))
    }

    fn change_present(&mut self) -> Option<()> {
        let key = self.present(|_, _| true)?;
        self.pick(paths_of(self.spec(&key), self.release)).map(|path| self.set(path, Some(key)))
    }

    /// Draws from the options on which data, addresses and hot-plugging depend.
    fn add_device(&mut self) -> Option<()> {
        let matters = |it: &&OptionSpec| {
            it.is_volume() || matches!(it.name(), "net" | "hotplug" | "boot" | "ostype" | "memory" | "ciuser")
        };
        let option = self.pick(options(self.kind).filter(matters))?;
        self.pick(paths_of(option, self.release)).map(|path| self.set(path, None))
    }

    fn key_of(&mut self, option: &OptionSpec) -> String {
        let slot = option.slots().map(|slots| self.random.u32(..slots.min(SLOTS_USED)).to_string());
        option.alias_of().map_or_else(|| format!("{}{}", option.name(), slot.unwrap_or_default()), str::to_owned)
    }

    fn has(&self, key: &str, name: &str) -> bool {
        self.value(key, name).is_some()
    }

    fn value(&self, key: &str, name: &str) -> Option<&str> {
        let is_unset = self.file.unset.contains(key) || self.file.unset.contains(&format!("{key}.{name}"));
        self.file.get(key, name).or(self.guest.get(key, name).filter(|_| !is_unset))
    }

    fn set(&mut self, path: Path, key: Option<String>) {
        let key = key.unwrap_or_else(|| self.key_of(path.option));
        // Mostly refused, so now and then is enough.
        if key == "protection" && self.random.u8(..4) > 0 {
            return self.file.set(&key, WHOLE, "0");
        }
        let holds_disc = || self.guest.get(&key, "file").is_none_or(|file| DISCS.contains(&file));
        if path.option.name() == "cdrom" && !holds_disc() {
            return self.unset(key);
        }
        self.file.unset.remove(&key);
        if path.option.alias_of().is_some() {
            self.file.aliases.insert(key.clone(), path.option.name());
        }
        if path.option.name() == "cdrom" {
            let disc = self.pick(DISCS).unwrap();
            self.file.options.remove(&key);
            self.file.set(&key, "file", disc);
        } else if path.option.is_volume() && !self.guest.next.contains_key(&key) {
            self.fill(&key);
        }
        self.set_part(&key, path);
        self.complete(&key, path.option);
    }

    fn set_part(&mut self, key: &str, path: Path) {
        let name = path.property.map_or(WHOLE, |property| property.name());
        let value = match (key, name) {
            (_, "size") if path.option.is_volume() => self.larger(key),
            ("boot", "order") => self.boot_order(),
            _ => path.draw(self.release, self.random),
        };
        let rivals: &[&str] = match name {
            "host" | "mapping" => &["host", "mapping"],
            "order" | "legacy" => &["order", "legacy"],
            "ip" if !value.contains('/') => &["gw"],
            "ip6" if !value.contains('/') => &["gw6"],
            _ => &[],
        };
        rivals.iter().for_each(|rival| self.file.forget_part(key, rival));
        self.file.set(key, name, &value);
        self.support(key, name);
    }

    /// Sets what a part rests on, and takes out what it rules out.
    fn support(&mut self, key: &str, name: &str) {
        let base = name.strip_suffix("_length").or(name.strip_suffix("_max")).map(|it| it.replace("mbps", "bps"));
        if let Some(base) = base.map(|it| it.replace("bps", "mbps")) {
            self.file.set(key, &base, "50");
            return self.support(key, &base);
        }
        let (needs, rivals): (&[_], &[_]) = match name {
            "gw" => (&[(key, "ip", "192.0.2.10/24")], &[]),
            "gw6" => (&[(key, "ip6", "2001:db8::10/64")], &[]),
            "aw-bits" => (&[(key, "viommu", "virtio")], &[]),
            "pcie" => (&[("machine", "type", "q35")], &[]),
            "mbps" => (&[], &["mbps_rd", "mbps_wr"]),
            "iops" => (&[], &["iops_rd", "iops_wr"]),
            "mbps_rd" | "mbps_wr" => (&[], &["mbps"]),
            "iops_rd" | "iops_wr" => (&[], &["iops"]),
            WHOLE if key == "hugepages" => (&[("numa", WHOLE, "1")], &[]),
            WHOLE if key == "hotplug" && self.random.bool() => {
                (&[("numa", WHOLE, "1"), ("memory", "current", "2048")], &[])
            }
            _ => (&[], &[]),
        };
        needs.iter().for_each(|(key, name, value)| self.file.set(key, name, value));
        for rival in rivals.iter().filter(|rival| self.has(key, rival)).collect::<Vec<_>>() {
            let bursts = [format!("{rival}_max"), format!("{}_max_length", rival.replace("mbps", "bps"))];
            for name in bursts.iter().map(String::as_str).chain([*rival]) {
                self.file.forget_part(key, name);
                self.file.unset.insert(format!("{key}.{name}"));
            }
        }
    }

    /// Adds the properties that the option cannot do without.
    fn complete(&mut self, key: &str, option: &'static OptionSpec) {
        for path in paths_of(option, self.release) {
            let is_needed = match path.name() {
                "host" => !self.has(key, "mapping"),
                "cputype" | "path" | "bridge" => true,
                _ => path.property.is_some_and(|property| property.is_required()),
            };
            let is_card_name = path.option.name() == "net" && path.name() == "name";
            if is_needed && !is_card_name && !self.has(key, path.name()) {
                self.set_part(key, path);
            }
        }
    }

    fn boot_order(&mut self) -> String {
        let keys = self.guest.next.keys().chain(self.file.options.keys()).filter(|key| !self.file.unset.contains(*key));
        let is_device = |key: &&String| matches!(self.spec(key).name(), "scsi" | "sata" | "ide" | "virtio" | "net");
        let mut devices: Vec<_> = keys.filter(is_device).cloned().collect();
        devices.sort();
        devices.dedup();
        self.random.shuffle(&mut devices);
        devices.truncate(self.random.usize(1..4));
        if devices.is_empty() { "net0".to_owned() } else { devices.join(";") }
    }

    fn larger(&mut self, key: &str) -> String {
        let size = self.value(key, "size").and_then(DiskSize::parse).map_or(3 << 30, DiskSize::bytes);
        DiskSize::from_bytes(size + self.pick([1 << 29, 1 << 30, 5 << 30]).unwrap()).to_string()
    }

    fn volume_name(&self) -> &'static str {
        if self.kind == GuestKind::Qemu { "file" } else { "volume" }
    }

    /// Says what goes into an empty slot.
    fn fill(&mut self, key: &str) {
        if self.file.options.contains_key(key) {
            return;
        }
        let (family, name, size) = (self.spec(key).name(), self.volume_name(), self.larger(key));
        let (disc, storage) = (self.pick(DISCS).unwrap(), self.pick(STORAGES).unwrap());
        let parts: &[(&str, &str)] = match (family, self.random.u8(..10)) {
            ("ide" | "sata" | "scsi", 0) => &[(name, disc), ("media", "cdrom")],
            ("ide" | "sata" | "scsi", 1) => &[(name, "cloudinit")],
            ("sata" | "scsi" | "virtio", 2) => &[("import-from", IMAGE), ("size", &size)],
            ("ide" | "scsi" | "virtio" | "efidisk0", 3) => {
                &[("storage", "shared"), ("format", "qcow2"), ("size", &size)]
            }
            ("scsi", 4) => &[(name, "/dev/disk/by-id/ata-a")],
            ("mp", 0 | 1) => &[(name, "/mnt/host")],
            (_, 5..8) => &[("storage", storage), ("size", &size)],
            _ => &[("size", &size)],
        };
        parts.iter().for_each(|(name, value)| self.file.set(key, name, value));
    }

    fn unset(&mut self, key: String) {
        self.file.forget(&key);
        if self.file.get("boot", "order").is_some_and(|order| order.contains(&key)) {
            self.file.forget("boot");
        }
        self.file.unset.insert(key);
    }

    fn unset_option(&mut self) -> Option<()> {
        let is_container = self.kind == GuestKind::Lxc;
        self.present(|key, spec| !(spec.is_volume() || is_container && CONTAINER_NEEDS.contains(&key)))
            .map(|key| self.unset(key))
    }

    fn unset_property(&mut self) -> Option<()> {
        let key = self.present(|_, spec| spec.format().is_some()).filter(|key| !self.file.unset.contains(key))?;
        let is_optional = |path: &Path| {
            !matches!(path.name(), "size" | "hwaddr") && path.property.is_some_and(|it| !it.is_required())
        };
        let paths = paths_of(self.spec(&key), self.release).into_iter().filter(is_optional);
        let name =
            self.pick(paths.map(Path::name).filter(|name| self.guest.get(&key, name).is_some()).collect::<Vec<_>>())?;
        self.file.forget_part(&key, name);
        self.file.unset.insert(format!("{key}.{name}"));
        Some(())
    }

    fn unset_disk(&mut self) -> Option<()> {
        let holds_one = |key: &&String| *key != "rootfs" && volume_of(&self.guest.next[*key]).is_some();
        self.pick(self.guest.next.keys().filter(holds_one).cloned().collect::<Vec<_>>()).map(|key| self.unset(key))
    }

    fn grow_or_move(&mut self) -> Option<()> {
        let guest = self.guest;
        let key = self.present(|key, _| guest.disk(key).is_some()).filter(|key| !self.file.unset.contains(key))?;
        let (name, value) = match self.random.u8(..11) {
            0 => ("size", "1G".to_owned()),
            1..6 => ("size", self.larger(&key)),
            _ => ("storage", self.pick(STORAGES)?.to_owned()),
        };
        self.file.forget_part(&key, self.volume_name());
        self.file.set(&key, name, &value);
        Some(())
    }

    /// Gives a free slot one of the guest's volumes, and unsets the slot that has it.
    fn attach(&mut self) -> Option<()> {
        let guest = self.guest;
        let holder = |volid: &str| guest.next.iter().find(|(_, parts)| volume_of(parts) == Some(volid)).map(|it| it.0);
        let is_data = |volid: &&String| holder(volid).is_none_or(|key| key != "rootfs");
        let volumes = guest.volumes.iter().filter(|volume| volume.size >= 1 << 30).map(|volume| &volume.volid);
        let volid = self.pick(volumes.filter(is_data))?;
        let option = self.pick(options(self.kind).filter(|it| it.is_volume() && it.slots().is_some()))?;
        let key = Some(self.key_of(option)).filter(|key| !guest.next.contains_key(key))?;
        holder(volid).filter(|key| !key.starts_with("unused")).into_iter().for_each(|key| self.unset(key.clone()));
        self.file.forget(&key);
        self.file.set(&key, self.volume_name(), volid);
        if self.random.u8(..3) == 0 {
            let size = DiskSize::from_bytes(guest.named(volid)?.size + (1 << 30));
            self.file.set(&key, "size", &size.to_string());
        }
        self.complete(&key, option);
        Some(())
    }

    /// Takes back a change that is pending.
    fn recall(&mut self) -> Option<()> {
        let guest = self.guest;
        let key = self.pick(&guest.pending)?;
        let Some(active) = guest.active.get(key) else {
            self.unset(key.clone());
            return Some(());
        };
        self.file.forget(key);
        for (name, value) in active.iter().filter(|(name, _)| *name != "uuid" && key != "vmgenid") {
            self.file.set(key, name, value);
        }
        Some(())
    }
}
