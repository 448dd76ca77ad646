//! The types of storage, and what each can do.

use serde::{Deserialize, Serialize};

use super::{MIB, VolumeName};

pub(crate) const LVM_EXTENT: u64 = 4 * MIB;
pub(crate) const CONTENT_TYPES: [&str; 7] = ["images", "rootdir", "vztmpl", "iso", "backup", "snippets", "import"];

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum StorageKind {
    Dir,
    Nfs,
    Cifs,
    Btrfs,
    CephFs,
    Lvm,
    LvmThin,
    Rbd,
    ZfsPool,
}

impl StorageKind {
    pub(crate) const ALL: [Self; 9] = [
        Self::Dir,
        Self::Nfs,
        Self::Cifs,
        Self::Btrfs,
        Self::CephFs,
        Self::Lvm,
        Self::LvmThin,
        Self::Rbd,
        Self::ZfsPool,
    ];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Dir => "dir",
            Self::Nfs => "nfs",
            Self::Cifs => "cifs",
            Self::Btrfs => "btrfs",
            Self::CephFs => "cephfs",
            Self::Lvm => "lvm",
            Self::LvmThin => "lvmthin",
            Self::Rbd => "rbd",
            Self::ZfsPool => "zfspool",
        }
    }

    pub(crate) fn holds_files(self) -> bool {
        matches!(self, Self::Dir | Self::Nfs | Self::Cifs | Self::Btrfs | Self::CephFs)
    }

    pub(crate) fn is_shared(self) -> bool {
        matches!(self, Self::Nfs | Self::Cifs | Self::CephFs | Self::Rbd)
    }

    /// Whether a volume takes up its whole size from the start.
    pub(crate) fn is_thick(self) -> bool {
        self == Self::Lvm
    }

    pub(crate) fn can_hold(self, content: &str) -> bool {
        if matches!(content, "images" | "rootdir") { self != Self::CephFs } else { self.holds_files() }
    }

    pub(crate) fn supports_format(self, format: &str) -> bool {
        match format {
            "raw" => true,
            "qcow2" | "vmdk" => matches!(self, Self::Dir | Self::Nfs | Self::Cifs),
            "subvol" => matches!(self, Self::Dir | Self::Btrfs | Self::ZfsPool),
            _ => false,
        }
    }

    /// The format of a container's new volume.
    pub(crate) fn container_format(self, size: u64) -> &'static str {
        if self == Self::ZfsPool || (size == 0 && self.holds_files()) { "subvol" } else { "raw" }
    }

    /// How large a volume comes out when this many bytes are asked for.
    pub(crate) fn round_up(self, size: u64) -> u64 {
        let step = match self {
            Self::Lvm | Self::LvmThin => LVM_EXTENT,
            Self::Rbd | Self::ZfsPool => MIB,
            _ => 1024,
        };
        size.checked_next_multiple_of(step).unwrap_or(size)
    }

    pub(crate) fn can_snapshot(self, name: VolumeName<'_>) -> bool {
        match self {
            Self::LvmThin | Self::Rbd | Self::ZfsPool => !name.is_base(),
            Self::Btrfs => !name.is_base() && name.format() != "vmdk",
            _ => !name.is_base() && name.format() == "qcow2",
        }
    }

    pub(crate) fn can_link_clone(self, name: VolumeName<'_>, from_snapshot: bool) -> bool {
        match self {
            Self::Lvm => false,
            Self::LvmThin | Self::Rbd => from_snapshot || name.is_base(),
            Self::Btrfs if name.format() == "raw" => true,
            Self::Btrfs | Self::ZfsPool => !from_snapshot && name.is_base(),
            _ => !from_snapshot && name.is_base() && name.format() != "subvol",
        }
    }

    /// Whether a full clone can be made from a snapshot.
    pub(crate) fn can_copy_snapshot(self, name: VolumeName<'_>) -> bool {
        match self {
            Self::LvmThin | Self::Rbd | Self::Btrfs => true,
            _ => name.format() == "qcow2",
        }
    }

    /// The name that a volume's file takes in a template, where it can be part of one.
    pub(crate) fn base_name(self, file: &str) -> Option<String> {
        match (self, file.split_once('-')?) {
            (Self::Lvm, _) => None,
            (Self::ZfsPool, ("subvol", rest)) => Some(format!("basevol-{rest}")),
            (Self::Btrfs, ("subvol", rest)) | (_, ("vm", rest)) => Some(format!("base-{rest}")),
            _ => None,
        }
    }

    /// Whether a linked clone goes on needing its base, whose name is then part of its own.
    pub(crate) fn clones_name_their_base(self) -> bool {
        !matches!(self, Self::LvmThin | Self::Btrfs)
    }

    /// What Proxmox's messages call this type's volumes.
    pub(super) fn volume_noun(self) -> &'static str {
        match self {
            Self::Lvm | Self::LvmThin => "lvm",
            Self::Rbd => "rbd",
            Self::ZfsPool => "zfs",
            _ => "directory",
        }
    }

    pub(super) fn accepts_name(self, name: &str) -> bool {
        let starts = |prefixes: &[&str]| prefixes.iter().any(|prefix| name.starts_with(prefix));
        match self {
            Self::Lvm => starts(&["vm-"]),
            Self::LvmThin => starts(&["vm-", "base-"]) && !name.contains('/'),
            Self::Rbd => starts(&["vm-", "base-"]),
            Self::ZfsPool => starts(&["vm-", "base-", "subvol-", "basevol-"]),
            _ => name.contains('/') && !starts(&["base"]),
        }
    }
}
