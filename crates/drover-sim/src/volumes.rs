//! Allocating, cloning and freeing volumes under their storage's lock, and who may use one.

use crate::call::{Call, LOCK_WAIT};
use crate::cluster::{GIB, Vmid, Volume, split_volume_id};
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
    async fn lock_storage(&self, id: &str) -> Outcome<LockGuard> {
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
        let kind = storage.kind;
        if !kind.supports_format(format) {
            fail!("unsupported format '{format}'");
        }
        let stem = match format {
            _ if is_cloud_init => format!("vm-{owner}-cloudinit"),
            "subvol" => format!("subvol-{owner}-disk-{}", storage.free_disk_number(&self.node, owner)),
            _ => format!("vm-{owner}-disk-{}", storage.free_disk_number(&self.node, owner)),
        };
        let name = storage.volume_name(owner, &stem, format);
        let volume = format!("{id}:{name}");
        match (scope.volume(&self.node, &volume), kind.holds_files()) {
            (Some(_), true) => fail!("disk image '{}' already exists", scope.volume_path(&volume)?),
            (Some(_), false) => {
                fail!("lvcreate 'pve/{name}' error:   Logical Volume \"{name}\" already exists in volume group \"pve\"")
            }
            (None, false) if size == 0 => fail!("lvcreate 'pve/{name}' error:   --virtualsize may not be zero."),
            (None, _) => scope.add_volume(id, name, kind.round_up(size), made),
        }
    }

    /// A new volume that shares its data with a template's.
    pub(crate) async fn link_clone(&self, base: &str, owner: Vmid, made: &mut Vec<String>) -> Outcome<String> {
        let (id, kind, _) = self.scope().parse_volume(base)?;
        let _lock = self.lock_storage(id).await?;
        let mut scope = self.scope();
        let size = scope.volume_size(base)?;
        let storage = scope.storage(id)?;
        let stem = format!("vm-{owner}-disk-{}", storage.free_disk_number(&self.node, owner));
        let name = storage.volume_name(owner, &stem, "qcow2");
        match split_volume_id(base).filter(|_| kind.holds_files()) {
            Some((_, base_name)) => scope.add_volume(id, format!("{base_name}/{name}"), size, made),
            None => scope.add_volume(id, name, size, made),
        }
    }

    pub(crate) async fn copy_data(&self, from: &str, to: &str) -> Outcome {
        let Volume { size, used, .. } = self.scope().volume(&self.node, from).cloned().unwrap_or_default();
        self.work(copy_time(size)).await?;
        if let Some(copy) = self.scope().volume_mut(&self.node, to) {
            copy.used = used;
        }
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
    fn add_volume(&mut self, storage: &str, name: String, size: u64, made: &mut Vec<String>) -> Outcome<String> {
        let id = format!("{storage}:{name}");
        let volume = Volume { size, created: self.clock.unix_time(), provisional: true, ..Volume::default() };
        let node = self.node;
        self.storage_mut(storage)?.volumes_mut(node).insert(name, volume);
        made.push(id.clone());
        Ok(id)
    }

    pub(crate) fn volume_size(&self, id: &str) -> Outcome<u64> {
        let (_, kind, name) = self.parse_volume(id)?;
        match self.volume(self.node, id) {
            Some(volume) => Ok(volume.size),
            None if kind.holds_files() => fail!("volume '{id}' does not exist"),
            None => fail!("no such logical volume pve/{}", name.file),
        }
    }

    /// Whether a guest's volume can become a template's.
    pub(crate) fn can_become_base(&self, id: &str) -> bool {
        self.parse_volume(id).is_ok_and(|(_, _, name)| name.file.starts_with("vm-")) && self.volume_size(id).is_ok()
    }

    /// Renames a volume to a template's, and returns its new id.
    pub(crate) fn make_base(&mut self, id: &str) -> Outcome<String> {
        let (storage, kind, name) = self.parse_volume(id)?;
        let (node, file) = (self.node, name.file.replacen("vm-", "base-", 1));
        let Some(volume) = self.remove_volume(node, id) else { fail!("volume '{id}' does not exist") };
        let renamed = match name.owner.filter(|_| kind.holds_files()) {
            Some(owner) => {
                name.base.into_iter().chain([format!("{owner}/{file}").as_str()]).collect::<Vec<_>>().join("/")
            }
            None => file,
        };
        self.storage_mut(storage)?.volumes_mut(node).insert(renamed.clone(), volume);
        Ok(format!("{storage}:{renamed}"))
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
            _ => fail!("missing privileges to access {id}"),
        }
    }
}
