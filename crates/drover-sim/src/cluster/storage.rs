//! Storages, their volumes, and what a volume's name says about it.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Cluster, MIB, Vmid};
use crate::refusal::{Outcome, Refusal, fail};

/// The one place that holds a shared storage's volumes.
const EVERYWHERE: &str = "*";
const LVM_EXTENT: u64 = 4 * MIB;
/// Each folder of files, with the content type that it holds.
const FOLDERS: [(&str, &str); 5] =
    [("iso", "iso"), ("vztmpl", "vztmpl"), ("import", "import"), ("backup", "backup"), ("snippets", "snippets")];

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum StorageKind {
    Dir,
    Nfs,
    LvmThin,
}

impl StorageKind {
    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Dir => "dir",
            Self::Nfs => "nfs",
            Self::LvmThin => "lvmthin",
        }
    }

    pub(crate) fn holds_files(self) -> bool {
        self != Self::LvmThin
    }

    pub(crate) fn is_shared(self) -> bool {
        self == Self::Nfs
    }

    pub(crate) fn supports_format(self, format: &str) -> bool {
        format == "raw" || (self.holds_files() && matches!(format, "qcow2" | "vmdk" | "subvol"))
    }

    /// How large a volume comes out when this many bytes are asked for.
    pub(crate) fn round_up(self, size: u64) -> u64 {
        size.checked_next_multiple_of(if self.holds_files() { 1024 } else { LVM_EXTENT }).unwrap_or(size)
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Storage {
    #[serde(rename = "type")]
    pub(crate) kind: StorageKind,
    pub(crate) content: Vec<String>,
    pub(crate) capacity: u64,
    /// By node, and then by name.
    volumes: BTreeMap<String, BTreeMap<String, Volume>>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Volume {
    /// As a guest would see it.
    pub(crate) size: u64,
    /// The space that it takes up.
    pub(crate) used: u64,
    pub(crate) created: u64,
    /// Those known of a downloaded file, by algorithm.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) checksums: BTreeMap<String, String>,
    /// No config has named it yet, so it goes if its worker is killed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub(crate) provisional: bool,
}

impl Storage {
    pub(crate) fn new(kind: StorageKind, content: &[&str], capacity: u64) -> Self {
        Self {
            kind,
            content: content.iter().map(|&name| name.to_owned()).collect(),
            capacity,
            volumes: BTreeMap::new(),
        }
    }

    pub(crate) fn allows(&self, content: &str) -> bool {
        self.content.iter().any(|allowed| allowed == content)
    }

    fn place<'a>(&self, node: &'a str) -> &'a str {
        if self.kind.is_shared() { EVERYWHERE } else { node }
    }

    pub(crate) fn volumes(&self, node: &str) -> impl Iterator<Item = (&String, &Volume)> + use<'_> {
        self.volumes.get(self.place(node)).into_iter().flatten()
    }

    pub(crate) fn volumes_mut(&mut self, node: &str) -> &mut BTreeMap<String, Volume> {
        self.volumes.entry(self.place(node).to_owned()).or_default()
    }

    pub(crate) fn used(&self, node: &str) -> u64 {
        self.volumes(node).map(|(_, volume)| volume.used).fold(0, u64::saturating_add).min(self.capacity)
    }

    pub(super) fn drop_provisional_volumes(&mut self) {
        self.volumes.values_mut().for_each(|volumes| volumes.retain(|_, volume| !volume.provisional));
    }

    /// The name of a guest's volume here, given its stem such as `vm-100-disk-0`.
    pub(crate) fn volume_name(&self, vmid: Vmid, stem: &str, format: &str) -> String {
        if self.kind.holds_files() { format!("{vmid}/{stem}.{format}") } else { stem.to_owned() }
    }

    /// The lowest disk number that this guest does not use here.
    pub(crate) fn free_disk_number(&self, node: &str, vmid: Vmid) -> u32 {
        let marker = format!("-{vmid}-disk-");
        let number = |name: &str| name.rsplit('/').next()?.split_once(&marker)?.1.split('.').next()?.parse().ok();
        let taken: Vec<u32> = self.volumes(node).filter_map(|(name, _)| number(name)).collect();
        (0..u32::MAX).find(|number| !taken.contains(number)).unwrap_or_default()
    }
}

/// A volume's name, taken apart.
#[derive(Clone, Copy)]
pub(crate) struct VolumeName<'a> {
    /// `images` for every guest's volume.
    pub(crate) content: &'static str,
    pub(crate) owner: Option<Vmid>,
    /// The last part of the name.
    pub(crate) file: &'a str,
    /// The name of the volume that a linked clone reads through to.
    pub(crate) base: Option<&'a str>,
}

impl<'a> VolumeName<'a> {
    pub(crate) fn parse(name: &'a str) -> Option<Self> {
        let parts: Vec<&str> = name.split('/').collect();
        let image =
            |owner: &str, file, base| Some(Self { content: "images", owner: Some(owner.parse().ok()?), file, base });
        match *parts.as_slice() {
            [file] => image(file.strip_prefix("vm-").or(file.strip_prefix("base-"))?.split_once('-')?.0, file, None),
            [folder, file] if !file.is_empty() => match FOLDERS.iter().find(|(name, _)| *name == folder) {
                Some(&(_, content)) => Some(Self { content, owner: None, file, base: None }),
                None => image(folder, file, None),
            },
            [_, _, owner, file] => image(owner, file, name.rsplitn(3, '/').nth(2)),
            _ => None,
        }
    }

    pub(crate) fn is_base(&self) -> bool {
        self.owner.is_some() && self.file.starts_with("base-")
    }

    pub(crate) fn format(&self) -> &'a str {
        match (self.content, self.file.rsplit_once('.').map(|(_, extension)| extension)) {
            ("iso", _) => "iso",
            ("vztmpl", Some("gz")) => "tgz",
            ("vztmpl", Some("xz")) => "txz",
            ("vztmpl", Some("zst")) => "tzst",
            ("vztmpl", Some("bz2")) => "tbz2",
            (_, extension) => extension.unwrap_or("raw"),
        }
    }
}

/// The storage and the name. A path, `none` and `cdrom` have neither.
pub(crate) fn split_volume_id(id: &str) -> Option<(&str, &str)> {
    id.split_once(':').filter(|(storage, name)| !storage.contains('/') && !name.is_empty())
}

impl Cluster {
    pub(crate) fn storage(&self, id: &str) -> Outcome<&Storage> {
        self.storages.get(id).ok_or_else(|| no_such_storage(id))
    }

    pub(crate) fn storage_mut(&mut self, id: &str) -> Outcome<&mut Storage> {
        self.storages.get_mut(id).ok_or_else(|| no_such_storage(id))
    }

    /// The storage's id, its kind and the volume's name, whether or not such a volume exists.
    pub(crate) fn parse_volume<'a>(&self, id: &'a str) -> Outcome<(&'a str, StorageKind, VolumeName<'a>)> {
        let Some((storage, name)) = split_volume_id(id) else { fail!("unable to parse volume ID '{id}'") };
        let kind = self.storage(storage)?.kind;
        match VolumeName::parse(name).filter(|_| name.contains('/') == kind.holds_files()) {
            Some(name) => Ok((storage, kind, name)),
            None if kind.holds_files() => fail!("unable to parse directory volume name '{name}'"),
            None => fail!("unable to parse lvm volume name '{name}'"),
        }
    }

    pub(crate) fn volume(&self, node: &str, id: &str) -> Option<&Volume> {
        let (storage, name) = split_volume_id(id)?;
        let storage = self.storages.get(storage)?;
        storage.volumes.get(storage.place(node))?.get(name)
    }

    pub(crate) fn volume_mut(&mut self, node: &str, id: &str) -> Option<&mut Volume> {
        let (storage, name) = split_volume_id(id)?;
        self.storages.get_mut(storage)?.volumes_mut(node).get_mut(name)
    }

    pub(crate) fn remove_volume(&mut self, node: &str, id: &str) -> Option<Volume> {
        let (storage, name) = split_volume_id(id)?;
        self.storages.get_mut(storage)?.volumes_mut(node).remove(name)
    }

    /// A thin LVM clone does not count: it needs its base no longer.
    pub(crate) fn has_linked_clones(&self, node: &str, id: &str) -> bool {
        let Ok((storage, _, name)) = self.parse_volume(id) else { return false };
        let reads_through = |other: &str| VolumeName::parse(other)?.base.map(|base| id == format!("{storage}:{base}"));
        name.is_base()
            && self
                .storage(storage)
                .is_ok_and(|it| it.volumes(node).any(|(other, _)| reads_through(other) == Some(true)))
    }

    /// Where a node would find the volume.
    pub(crate) fn volume_path(&self, id: &str) -> Outcome<String> {
        let (storage, kind, name) = self.parse_volume(id)?;
        let folder = match (name.owner, name.content) {
            (Some(owner), _) => format!("images/{owner}"),
            (_, "iso") => "template/iso".to_owned(),
            (_, "vztmpl") => "template/cache".to_owned(),
            (_, "backup") => "dump".to_owned(),
            (_, content) => content.to_owned(),
        };
        Ok(match kind {
            StorageKind::Dir => format!("/var/lib/vz/{folder}/{}", name.file),
            StorageKind::Nfs => format!("/mnt/pve/{storage}/{folder}/{}", name.file),
            StorageKind::LvmThin => format!("/dev/pve/{}", name.file),
        })
    }
}

fn no_such_storage(id: &str) -> Refusal {
    Refusal::failure(format!("storage '{id}' does not exist"))
}
