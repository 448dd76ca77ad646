//! A VM's drive or a container's mount point, as a config names it.

use drover_schema::{GuestKind, OptionSpec, Properties, lookup};

use crate::cluster::{GIB, Vmid, VolumeName, split_volume_id};
use crate::options;
use crate::params::is_decimal;
use crate::refusal::Outcome;

pub(crate) fn is_disk_key(kind: GuestKind, key: &str) -> bool {
    key != "cdrom" && lookup(kind, key).is_some_and(OptionSpec::is_volume)
}

pub(crate) fn is_unused_key(key: &str) -> bool {
    options::is_in(key, "unused")
}

/// The guest that a volume is named after, which is all that ownership means.
pub(crate) fn owner(volume: &str) -> Option<Vmid> {
    VolumeName::parse(split_volume_id(volume)?.1)?.owner
}

#[derive(Clone)]
pub(crate) struct Disk {
    kind: GuestKind,
    pub(crate) key: String,
    pub(crate) properties: Properties,
}

impl Disk {
    pub(crate) fn parse(kind: GuestKind, key: &str, text: &str) -> Outcome<Self> {
        Ok(Self { kind, key: key.to_owned(), properties: options::interpret(kind, key, text)? })
    }

    pub(crate) fn print(&self) -> String {
        options::reprint(self.kind, &self.key, &self.properties)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&str> {
        self.properties.get(name)
    }

    fn volume_property(&self) -> &'static str {
        if self.kind == GuestKind::Qemu { "file" } else { "volume" }
    }

    /// A volume id, a path, or a word such as `none`.
    pub(crate) fn volume(&self) -> &str {
        self.get(self.volume_property()).unwrap_or_default()
    }

    pub(crate) fn set_volume(&mut self, volume: &str) {
        self.properties.set(self.volume_property(), volume);
    }

    pub(crate) fn storage(&self) -> Option<&str> {
        split_volume_id(self.volume()).map(|(storage, _)| storage)
    }

    pub(crate) fn size(&self) -> Option<u64> {
        self.get("size")?.parse().ok()
    }

    pub(crate) fn set_size(&mut self, bytes: u64) {
        self.properties.set("size", bytes.to_string());
    }

    /// For `storage:size`: the storage, and the size in bytes.
    pub(crate) fn to_allocate(&self) -> Option<(&str, u64)> {
        let (storage, size) = split_volume_id(self.volume())?;
        let gibibytes: f64 = size.parse().ok().filter(|_| is_decimal(size))?;
        Some((storage, (gibibytes * GIB as f64) as u64))
    }

    pub(crate) fn is_cdrom(&self) -> bool {
        self.get("media") == Some("cdrom")
    }

    /// An existing cloud-init drive, or the request for one.
    pub(crate) fn is_cloud_init(&self) -> bool {
        let name = self.volume().rsplit([':', '/']).next().unwrap_or_default();
        let stem = name.split('.').next().unwrap_or_default();
        self.kind == GuestKind::Qemu
            && self.storage().is_some()
            && (name == "cloudinit" || (stem.starts_with("vm-") && stem.ends_with("-cloudinit")))
    }

    /// A CD-ROM that is not the cloud-init drive.
    pub(crate) fn is_removable(&self) -> bool {
        self.is_cdrom() && !self.is_cloud_init()
    }
}
