//! How a test looks inside a simulator's volumes, which no call of the API can.

use crate::backend::lock;
use crate::cluster::{Cluster, Content, VolumeName};
use crate::disk::{Disk, is_disk_key, is_unused_key};
use crate::simulator::Simulator;

/// A guest's volume, or a file, on a storage.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct StoredVolume {
    /// Such as `local-lvm:vm-100-disk-0`.
    pub volid: String,
    /// There is none on shared storage.
    pub node: Option<String>,
    /// The guest that it is named after. A file has none.
    pub owner: Option<u32>,
    /// In bytes, as a guest would see it.
    pub size: u64,
    /// What it holds.
    pub content: Content,
}

impl Simulator {
    /// Every volume and file in the cluster, whether or not a guest uses it, by storage, node and name.
    pub fn volumes(&self) -> Vec<StoredVolume> {
        let cluster = &lock(&self.backend.state).cluster;
        let volumes = cluster.storages.iter().flat_map(|(id, storage)| {
            storage.all_volumes().map(move |(node, name, volume)| StoredVolume {
                volid: format!("{id}:{name}"),
                node: node.map(str::to_owned),
                owner: VolumeName::parse(name).and_then(|name| name.owner),
                size: volume.size,
                content: volume.content,
            })
        });
        volumes.collect()
    }

    /// How often an operation has failed where Proxmox does not clean up: on losing the quorum, or in the middle of a
    /// container's migration. The simulator may then leave a lock, or a volume that no config names.
    pub fn operations_cut_short(&self) -> usize {
        lock(&self.backend.state).cluster.cut_short
    }

    /// Does what `qm unlock` or `pct unlock` does on the guest's node.
    pub fn unlock(&self, vmid: u32) {
        if let Some(guest) = lock(&self.backend.state).cluster.guests.get_mut(&vmid) {
            guest.config.values.remove("lock");
            guest.unfinished = None;
        }
        self.backend.mark_unsaved();
    }

    /// What the volume in a slot such as `scsi0`, `rootfs` or `unused0` holds. A pending change does not count.
    pub fn content_of(&self, vmid: u32, slot: &str) -> Option<Content> {
        let cluster = &lock(&self.backend.state).cluster;
        let (node, volume) = in_slot(cluster, vmid, slot)?;
        cluster.content(&node, &volume)
    }

    /// Changes the data in that volume, as its guest would, and returns the new content.
    ///
    /// ```
    /// # use drover_sim::{Settings, Simulator};
    /// # tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
    /// let simulator = Simulator::new(Settings::default());
    /// simulator.call("POST", "/nodes/pve1/qemu", &[("vmid", "100"), ("scsi0", "local-lvm:8")]).await.unwrap();
    /// let data = simulator.write_to(100, "scsi0").unwrap();
    ///
    /// simulator.call("POST", "/nodes/pve1/qemu/100/migrate", &[("target", "pve2")]).await.unwrap();
    /// assert_eq!(simulator.content_of(100, "scsi0"), Some(data));
    /// # });
    /// ```
    #[must_use = "nothing is written if the slot has no volume"]
    pub fn write_to(&self, vmid: u32, slot: &str) -> Option<Content> {
        let cluster = &mut lock(&self.backend.state).cluster;
        let (node, volume) = in_slot(cluster, vmid, slot)?;
        let content = cluster.new_content();
        cluster.volume_mut(&node, &volume)?.content = content;
        self.backend.mark_unsaved();
        Some(content)
    }

    /// A file of up to 1 MiB that was uploaded or fetched, as `node` sees it.
    ///
    /// It may hold secrets, so a stored cluster forgets the bytes when it is closed.
    pub fn bytes_of(&self, node: &str, volid: &str) -> Option<Vec<u8>> {
        lock(&self.backend.state).cluster.volume(node, volid)?.bytes.as_deref().map(<[u8]>::to_vec)
    }
}

/// The guest's node, and the volume.
fn in_slot(cluster: &Cluster, vmid: u32, slot: &str) -> Option<(String, String)> {
    let guest = cluster.guests.get(&vmid).filter(|guest| is_disk_key(guest.kind, slot) || is_unused_key(slot))?;
    let disk = Disk::parse(guest.kind, slot, guest.config.get(slot)?).ok()?;
    Some((guest.node.clone(), disk.volume().to_owned()))
}
