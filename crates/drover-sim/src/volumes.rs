//! Allocating, cloning and freeing volumes under their storage's lock, and who may use one.

use crate::call::{Call, LOCK_WAIT};
use crate::cluster::{GIB, LVM_EXTENT, Storage, StorageKind, Vmid, Volume, split_volume_id};
use crate::locks::{LockGuard, LockName, Mode};
use crate::refusal::{Outcome, Refusal, fail};
use crate::scope::Scope;

const UNDER_STORAGE_LOCK: f64 = 0.3;

/// Seconds that it takes to copy a volume of this size.
fn copy_time(size: u64) -> f64 {
    (2.0 + size as f64 / GIB as f64).min(60.0)
}

pub(crate) struct NewVolume<'a> {
    pub(crate) storage: &'a str,
    pub(crate) owner: Vmid,
    pub(crate) format: &'a str,
    pub(crate) size: u64,
    pub(crate) is_cloud_init: bool,
}

impl Call {
    pub(crate) async fn lock_storage(&self, id: &str) -> Outcome<LockGuard> {
        let is_shared = self.scope().storage(id)?.kind.is_shared();
        let name = if is_shared {
            LockName::SharedStorage(id.to_owned())
        } else {
            LockName::LocalStorage { node: self.node.clone(), storage: id.to_owned() }
        };
        let lock = self.lock(name, Mode::Exclusive, LOCK_WAIT).await?;
        self.pause(UNDER_STORAGE_LOCK).await;
        Ok(lock)
    }

    /// Returns the new volume's id, and adds it to `made`, for the caller to discard after a failure.
    pub(crate) async fn allocate(&self, new: NewVolume<'_>, made: &mut Vec<String>) -> Outcome<String> {
        let NewVolume { storage: id, owner, format, size, is_cloud_init } = new;
        let _lock = self.lock_storage(id).await?;
        let mut scope = self.scope();
        let storage = scope.storage(id)?;
        let name = if is_cloud_init {
            storage.volume_name(owner, &format!("vm-{owner}-cloudinit"), format)
        } else {
            storage.next_volume_name(&self.node, owner, format)
        };
        scope.create_volume(id, name, format, size, made)
    }

    /// A new volume that shares its data with a template's, or with a snapshot of `base`.
    pub(crate) async fn link_clone(&self, base: &str, owner: Vmid, made: &mut Vec<String>) -> Outcome<String> {
        let (id, kind, source) = self.scope().parse_volume(base)?;
        let _lock = self.lock_storage(id).await?;
        let mut scope = self.scope();
        let size = scope.volume_size(base)?;
        let format = if kind.supports_format("qcow2") { "qcow2" } else { source.format() };
        let name = scope.storage(id)?.next_volume_name(&self.node, owner, format);
        let name = match source.owner.filter(|_| source.is_base() && kind.clones_name_their_base()) {
            Some(template) if kind.holds_files() => format!("{template}/{}/{name}", source.file),
            Some(_) => format!("{}/{name}", source.file),
            None => name,
        };
        let clone = scope.add_volume(id, name, size, made)?;
        scope.copy_content(&self.node, base, self.source_snapshot(), &clone);
        Ok(clone)
    }

    /// The snapshot that a clone reads from.
    fn source_snapshot(&self) -> Option<&str> {
        self.params.given("snapname")
    }

    pub(crate) async fn copy_data(&self, from: &str, to: &str) -> Outcome {
        let Volume { size, used, .. } = self.scope().volume(&self.node, from).cloned().unwrap_or_default();
        self.work(copy_time(size)).await?;
        let mut scope = self.scope();
        let storage = split_volume_id(to).and_then(|(id, _)| scope.storages.get(id));
        if storage.is_some_and(|storage| !storage.kind.is_thick() && storage.free_space(&self.node) < used) {
            fail!("copy failed: error while writing to '{}': No space left on device", scope.volume_path(to)?);
        }
        if let Some(copy) = scope.volume_mut(&self.node, to) {
            copy.used = used;
        }
        scope.copy_content(&self.node, from, self.source_snapshot(), to);
        Ok(())
    }

    pub(crate) async fn free(&self, volume: &str) -> Outcome {
        let (id, _, _) = self.scope().parse_volume(volume)?;
        let _lock = self.lock_storage(id).await?;
        let mut scope = self.scope();
        if scope.has_linked_clones(&self.node, volume) {
            fail!("base volume '{}' is still in use by linked clones", split_volume_id(volume).unwrap_or_default().1);
        }
        scope.remove_volume(&self.node, volume);
        Ok(())
    }

    /// Cleans up after a failure, which a second one must not hide.
    pub(crate) async fn discard(&self, volumes: &[String]) {
        for volume in volumes {
            if let Err(refusal) = self.free(volume).await {
                self.log(refusal.to_string());
            }
        }
    }
}

impl Scope<'_> {
    /// The storage, if this node has it.
    pub(crate) fn storage(&self, id: &str) -> Outcome<&Storage> {
        self.storage_on(self.node, id)
    }

    /// Makes an empty volume, or fails as the storage's own tools would.
    pub(crate) fn create_volume(
        &mut self,
        id: &str,
        name: String,
        format: &str,
        size: u64,
        made: &mut Vec<String>,
    ) -> Outcome<String> {
        use StorageKind::{Btrfs, Lvm, LvmThin, Rbd, ZfsPool};
        let storage = self.storage(id)?;
        let (kind, volume, free) = (storage.kind, format!("{id}:{name}"), storage.free_space(self.node));
        let (exists, rounded) = (self.volume(self.node, &volume).is_some(), kind.round_up(size));
        let lvm = format!("lvcreate 'pve/{name}' error:  ");
        match kind {
            _ if !kind.supports_format(format) && !kind.holds_files() => fail!("unsupported format '{format}'"),
            Lvm | LvmThin if exists => fail!("{lvm} Logical Volume \"{name}\" already exists in volume group \"pve\""),
            Rbd if exists => fail!("rbd create '{name}' error: rbd: create error: (17) File exists"),
            ZfsPool if exists => fail!("zfs error: cannot create '{id}/{name}': dataset already exists"),
            _ if exists => fail!("disk image '{}' already exists", self.volume_path(&volume)?),
            LvmThin if size == 0 => fail!("{lvm} --virtualsize may not be zero."),
            Lvm if size == 0 => fail!("{lvm} --size may not be zero."),
            // Proxmox compares the free bytes with the KiB asked for, so it is nearly always LVM that refuses.
            Lvm if free < size / 1024 => fail!("not enough free space ({free} < {})", size / 1024),
            Lvm if free < rounded => {
                let (free, needed) = (free / LVM_EXTENT, rounded / LVM_EXTENT);
                fail!("{lvm} Volume group \"pve\" has insufficient free space ({free} extents): {needed} required.")
            }
            ZfsPool if free == 0 => fail!("zfs error: cannot create '{id}/{name}': out of space"),
            ZfsPool if format == "subvol" => self.add_volume(id, name, size, made),
            Btrfs if format == "subvol" && size > 0 => {
                fail!("btrfs quotas are currently not supported, use an unsized subvolume or a raw file")
            }
            _ if format == "subvol" && size > 0 => fail!("storage does not support subvol quotas"),
            _ => self.add_volume(id, name, rounded, made),
        }
    }

    fn add_volume(&mut self, storage: &str, name: String, size: u64, made: &mut Vec<String>) -> Outcome<String> {
        let id = format!("{storage}:{name}");
        let (created, content) = (self.clock.unix_time(), self.new_content());
        let volume = Volume { size, created, content, provisional: true, ..Volume::default() };
        let node = self.node;
        self.storage_mut(storage)?.volumes_mut(node).insert(name, volume);
        made.push(id.clone());
        Ok(id)
    }

    pub(crate) fn volume_size(&self, id: &str) -> Outcome<u64> {
        let (_, kind, name) = self.parse_volume(id)?;
        match self.volume(self.node, id) {
            Some(volume) => Ok(volume.size),
            None if matches!(kind, StorageKind::Lvm | StorageKind::LvmThin) => {
                fail!("no such logical volume pve/{}", name.file)
            }
            None => fail!("volume '{id}' does not exist"),
        }
    }

    /// Whether a guest's volume can become a template's.
    pub(crate) fn can_become_base(&self, id: &str) -> bool {
        self.parse_volume(id).is_ok_and(|(_, kind, name)| kind.base_name(name.file).is_some())
            && self.volume_size(id).is_ok()
    }

    pub(crate) fn can_snapshot(&self, id: &str) -> bool {
        self.parse_volume(id).is_ok_and(|(_, kind, name)| kind.can_snapshot(name))
    }

    pub(crate) fn can_link_clone(&self, id: &str, from_snapshot: bool) -> bool {
        self.parse_volume(id).is_ok_and(|(_, kind, name)| kind.can_link_clone(name, from_snapshot))
    }

    pub(crate) fn can_copy_snapshot(&self, id: &str) -> bool {
        self.parse_volume(id).is_ok_and(|(_, kind, name)| kind.can_copy_snapshot(name))
    }

    pub(crate) fn container_format(&self, storage: &str, size: u64) -> &'static str {
        self.storages.get(storage).map_or("raw", |storage| storage.kind.container_format(size))
    }

    /// Renames a volume to a template's, and returns its new id.
    pub(crate) fn make_base(&mut self, id: &str) -> Outcome<String> {
        let (storage, kind, name) = self.parse_volume(id)?;
        let Some(file) = kind.base_name(name.file) else { fail!("can't create base images in lvm storage") };
        let node = self.node;
        let Some(volume) = self.remove_volume(node, id) else { fail!("volume '{id}' does not exist") };
        let renamed = format!("{}{file}", id.strip_suffix(name.file).unwrap_or_default());
        let (_, new_name) = split_volume_id(&renamed).unwrap_or_default();
        self.storage_mut(storage)?.volumes_mut(node).insert(new_name.to_owned(), volume);
        Ok(renamed)
    }

    /// The right to use a volume for the guest `vmid`, or to look at it.
    pub(crate) fn require_volume(&self, id: &str, vmid: Option<Vmid>, content: Option<&str>) -> Outcome {
        if split_volume_id(id).is_none() {
            return if self.is_root() {
                Ok(())
            } else {
                Err(Refusal::failure("Only root can pass arbitrary filesystem paths."))
            };
        }
        let (storage, _, name) = self.parse_volume(id)?;
        if let Some(content) =
            content.filter(|&wanted| wanted != name.content && (wanted, name.content) != ("rootdir", "images"))
        {
            fail!("unable to use volume {id} - content type needs to be '{content}'");
        }
        let path = format!("/storage/{storage}");
        match (name.content, name.owner) {
            _ if self.may(&path, "Datastore.Allocate") => Ok(()),
            ("iso" | "vztmpl" | "import", _) => {
                self.require_any(&path, &["Datastore.AllocateSpace", "Datastore.Audit"])
            }
            (_, Some(owner)) if Some(owner) == vmid => Ok(()),
            (_, Some(owner)) => {
                self.require(&path, "Datastore.Audit")?;
                self.require(&format!("/vms/{owner}"), "VM.Config.Disk")
            }
            _ if let Some((_, owner)) = name.backup_of() => {
                self.require(&path, "Datastore.AllocateSpace")?;
                self.require(&format!("/vms/{owner}"), "VM.Backup")
            }
            _ => fail!("missing privileges to access {id}"),
        }
    }
}
