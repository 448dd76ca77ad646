//! Storages, their volumes, and what a volume's name says about it.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::shelf::Shelf;
use super::{Cluster, Content, StorageKind, Vmid};
use crate::refusal::{Outcome, Refusal, fail};

/// The one place that holds a shared storage's volumes.
const EVERYWHERE: &str = "*";
/// Each folder of files, with the content type that it holds.
const FOLDERS: [(&str, &str); 5] =
    [("iso", "iso"), ("vztmpl", "vztmpl"), ("import", "import"), ("backup", "backup"), ("snippets", "snippets")];

#[derive(Serialize, Deserialize)]
pub(crate) struct Storage {
    #[serde(rename = "type")]
    pub(crate) kind: StorageKind,
    pub(crate) content: Vec<String>,
    pub(crate) capacity: u64,
    /// The nodes that have it. Empty is all.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(crate) nodes: BTreeSet<String>,
    /// By node.
    volumes: BTreeMap<String, Shelf>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
pub(crate) struct Volume {
    /// As a guest would see it.
    pub(crate) size: u64,
    /// The space that it takes up.
    pub(crate) used: u64,
    pub(crate) created: u64,
    #[serde(default)]
    pub(crate) content: Content,
    /// What it held at each of its guest's snapshots, by name.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) snapshots: BTreeMap<String, Content>,
    /// Those of a small file. They may be secret, so they are not stored.
    #[serde(skip)]
    pub(crate) bytes: Option<Arc<[u8]>>,
    /// Those known of a downloaded file, by algorithm.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(crate) checksums: BTreeMap<String, String>,
    /// Those of a backup.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub(crate) notes: Option<String>,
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
            nodes: BTreeSet::new(),
            volumes: BTreeMap::new(),
        }
    }

    pub(crate) fn allows(&self, content: &str) -> bool {
        self.content.iter().any(|allowed| allowed == content)
    }

    fn place<'a>(&self, node: &'a str) -> &'a str {
        if self.kind.is_shared() { EVERYWHERE } else { node }
    }

    pub(crate) fn is_on(&self, node: &str) -> bool {
        self.nodes.is_empty() || self.nodes.contains(node)
    }

    fn shelf(&self, node: &str) -> Option<&Shelf> {
        self.volumes.get(self.place(node))
    }

    pub(crate) fn volumes(&self, node: &str) -> impl Iterator<Item = (&String, &Volume)> + use<'_> {
        self.shelf(node).into_iter().flat_map(Shelf::iter)
    }

    pub(crate) fn volumes_of(&self, node: &str, vmid: Vmid) -> impl Iterator<Item = (&String, &Volume)> + use<'_> {
        self.shelf(node).into_iter().flat_map(move |shelf| shelf.owned_by(vmid))
    }

    /// Each with its node, unless the storage is shared, and its name.
    pub(crate) fn all_volumes(&self) -> impl Iterator<Item = (Option<&str>, &String, &Volume)> {
        self.volumes.iter().flat_map(|(place, shelf)| {
            shelf.iter().map(move |(name, volume)| ((place != EVERYWHERE).then_some(place.as_str()), name, volume))
        })
    }

    pub(super) fn contents_mut(&mut self) -> impl Iterator<Item = &mut Content> {
        self.volumes.values_mut().flat_map(Shelf::contents_mut)
    }

    pub(crate) fn volumes_mut(&mut self, node: &str) -> &mut Shelf {
        self.volumes.entry(self.place(node).to_owned()).or_default()
    }

    pub(crate) fn used(&self, node: &str) -> u64 {
        let (size, used) = self.shelf(node).map(Shelf::totals).unwrap_or_default();
        u64::try_from(if self.kind.is_thick() { size } else { used }).unwrap_or(u64::MAX).min(self.capacity)
    }

    pub(crate) fn free_space(&self, node: &str) -> u64 {
        self.capacity - self.used(node)
    }

    pub(super) fn drop_provisional_volumes(&mut self) {
        self.volumes.values_mut().for_each(Shelf::drop_provisional);
    }

    /// The folder of a storage that holds files.
    pub(crate) fn folder(&self, id: &str) -> String {
        if id == "local" && self.kind == StorageKind::Dir { "/var/lib/vz".to_owned() } else { format!("/mnt/pve/{id}") }
    }

    /// The name of a guest's next volume here.
    pub(crate) fn next_volume_name(&self, node: &str, vmid: Vmid, format: &str) -> String {
        let prefix = if format == "subvol" { "subvol" } else { "vm" };
        self.volume_name(vmid, &format!("{prefix}-{vmid}-disk-{}", self.free_disk_number(node, vmid)), format)
    }

    /// The name of a guest's volume here, given its stem such as `vm-100-disk-0`.
    pub(crate) fn volume_name(&self, vmid: Vmid, stem: &str, format: &str) -> String {
        if self.kind.holds_files() { format!("{vmid}/{stem}.{format}") } else { stem.to_owned() }
    }

    /// The lowest disk number that this guest does not use here.
    pub(crate) fn free_disk_number(&self, node: &str, vmid: Vmid) -> u32 {
        let marker = format!("-{vmid}-disk-");
        let number = |name: &str| name.rsplit('/').next()?.split_once(&marker)?.1.split('.').next()?.parse().ok();
        let taken: BTreeSet<u32> = self.volumes_of(node, vmid).filter_map(|(name, _)| number(name)).collect();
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
            [file] => image(named_owner(file)?, file, None),
            [base, file] if base.starts_with("base") => image(named_owner(file)?, file, Some(base)),
            [folder, file] if !file.is_empty() => match FOLDERS.iter().find(|(name, _)| *name == folder) {
                Some(&(_, content)) => Some(Self { content, owner: None, file, base: None }),
                None => image(folder, file, None),
            },
            [_, _, owner, file] => image(owner, file, name.rsplitn(3, '/').nth(2)),
            _ => None,
        }
    }

    pub(crate) fn is_base(&self) -> bool {
        self.owner.is_some() && (self.file.starts_with("base-") || self.file.starts_with("basevol-"))
    }

    /// The type and the VMID of the guest in a backup.
    pub(crate) fn backup_of(&self) -> Option<(&'a str, Vmid)> {
        let (kind, rest) = self.file.strip_prefix("vzdump-").filter(|_| self.content == "backup")?.split_once('-')?;
        Some((kind, rest.split_once('-')?.0.parse().ok()?))
    }

    pub(crate) fn format(&self) -> &'a str {
        match (self.content, self.file.rsplit_once('.').map(|(_, extension)| extension)) {
            ("iso", _) => "iso",
            ("vztmpl", Some("gz")) => "tgz",
            ("vztmpl", Some("xz")) => "txz",
            ("vztmpl", Some("zst")) => "tzst",
            ("vztmpl", Some("bz2")) => "tbz2",
            ("backup", _) => self.file.split_once('.').map_or("", |(_, extensions)| extensions),
            ("snippets", _) => "snippet",
            (_, None) if self.file.starts_with("subvol-") || self.file.starts_with("basevol-") => "subvol",
            (_, extension) => extension.unwrap_or("raw"),
        }
    }
}

fn named_owner(file: &str) -> Option<&str> {
    let (prefix, rest) = file.split_once('-')?;
    matches!(prefix, "vm" | "base" | "subvol" | "basevol").then_some(rest.split_once('-')?.0)
}

/// The storage and the name. A path, `none` and `cdrom` have neither.
pub(crate) fn split_volume_id(id: &str) -> Option<(&str, &str)> {
    id.split_once(':').filter(|(storage, name)| !storage.contains('/') && !name.is_empty())
}

impl Cluster {
    pub(crate) fn storage(&self, id: &str) -> Outcome<&Storage> {
        self.storages.get(id).ok_or_else(|| no_such_storage(id))
    }

    pub(crate) fn storage_on(&self, node: &str, id: &str) -> Outcome<&Storage> {
        let storage = self.storage(id)?;
        if !storage.is_on(node) {
            fail!("storage '{id}' is not available on node '{node}'");
        }
        Ok(storage)
    }

    pub(crate) fn storage_mut(&mut self, id: &str) -> Outcome<&mut Storage> {
        self.storages.get_mut(id).ok_or_else(|| no_such_storage(id))
    }

    /// The storage's id, its kind and the volume's name, whether or not such a volume exists.
    pub(crate) fn parse_volume<'a>(&self, id: &'a str) -> Outcome<(&'a str, StorageKind, VolumeName<'a>)> {
        let Some((storage, name)) = split_volume_id(id) else { fail!("unable to parse volume ID '{id}'") };
        let kind = self.storage(storage)?.kind;
        match VolumeName::parse(name).filter(|_| kind.accepts_name(name)) {
            Some(name) => Ok((storage, kind, name)),
            None => fail!("unable to parse {} volume name '{name}'", kind.volume_noun()),
        }
    }

    pub(crate) fn volume(&self, node: &str, id: &str) -> Option<&Volume> {
        let (storage, name) = split_volume_id(id)?;
        self.storages.get(storage)?.shelf(node)?.get(name)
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
        let Some((storage, name)) = split_volume_id(id) else { return false };
        self.storages.get(storage).and_then(|storage| storage.shelf(node)).is_some_and(|it| it.has_clones_of(name))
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
            StorageKind::Lvm | StorageKind::LvmThin => format!("/dev/pve/{}", name.file),
            StorageKind::Rbd => format!("rbd:{storage}/{}", name.file),
            StorageKind::ZfsPool if name.format() == "subvol" => format!("/{storage}/{}", name.file),
            StorageKind::ZfsPool => format!("/dev/zvol/{storage}/{}", name.file),
            _ => format!("{}/{folder}/{}", self.storage(storage)?.folder(storage), name.file),
        })
    }
}

fn no_such_storage(id: &str) -> Refusal {
    Refusal::failure(format!("storage '{id}' does not exist"))
}
