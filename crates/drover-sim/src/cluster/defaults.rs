//! The cluster that a new simulator starts with.

use std::collections::BTreeMap;

use drover_schema::{GuestKind, Release};

use super::{
    Access, Cluster, Config, Datacenter, GIB, Guest, MIB, Mapping, MappingKind, Mappings, Node, ROOT, Storage,
    StorageKind, Token, User, Volume,
};
use crate::secrets;

pub(crate) const ADMIN_TOKEN: &str = "root@pam!sim";
pub(super) const NODE_CPUS: u32 = 32;
const NODES: [&str; 3] = ["pve1", "pve2", "pve3"];

impl Cluster {
    pub(crate) fn with_defaults(release: Release, now: u64) -> Self {
        let nodes = NODES.into_iter().zip(1..).map(|(name, number)| (name.to_owned(), Node::new(number, now)));
        Self { mappings: mappings(), ..Self::with_nodes(release, nodes.collect(), now) }
    }

    /// The default storages and template, on these nodes.
    pub(crate) fn with_nodes(release: Release, nodes: BTreeMap<String, Node>, now: u64) -> Self {
        let first = nodes.keys().next().cloned().unwrap_or_default();
        Self {
            release,
            revision: 0,
            last_content: 0,
            has_lost_quorum: false,
            cut_short: 0,
            datacenter: Datacenter::default(),
            storages: storages(&nodes, now),
            nodes,
            guests: BTreeMap::from([(9000, template(release, &first, now))]),
            access: Access { users: BTreeMap::from([(ROOT.to_owned(), root())]), ..Access::default() },
            ha: Default::default(),
            backups: BTreeMap::new(),
            mappings: Mappings::new(),
            vnets: BTreeMap::new(),
        }
    }
}

impl Node {
    pub(crate) fn new(number: usize, now: u64) -> Self {
        Self {
            // A range reserved for documentation, so that it leads nowhere.
            address: format!("198.51.100.{number}"),
            cpus: NODE_CPUS,
            memory: 128 * GIB,
            booted: now.saturating_sub(86_400),
            bridges: ["vmbr0", "vmbr1"].map(str::to_owned).into(),
            pci_users: BTreeMap::new(),
            offline_since: None,
        }
    }
}

fn storages(nodes: &BTreeMap<String, Node>, now: u64) -> BTreeMap<String, Storage> {
    let volume = |name: &str, size, used| (name.to_owned(), Volume { size, used, created: now, ..Volume::default() });
    let mut local = Storage::new(StorageKind::Dir, &["iso", "vztmpl", "backup", "import"], 100 * GIB);
    for node in nodes.keys() {
        local.volumes_mut(node).extend([
            volume("vztmpl/debian-12-standard_12.7-1_amd64.tar.zst", 120 * MIB, 120 * MIB),
            volume("import/debian-13-genericcloud-amd64.qcow2", 3 * GIB, 320 * MIB),
        ]);
    }
    let thin = Storage::new(StorageKind::LvmThin, &["images", "rootdir"], 2048 * GIB);
    let everything = ["images", "rootdir", "iso", "vztmpl", "backup", "import", "snippets"];
    let mut shared = Storage::new(StorageKind::Nfs, &everything, 8192 * GIB);
    shared.volumes_mut("pve1").extend([
        volume("9000/base-9000-disk-0.qcow2", 3 * GIB, GIB),
        volume("9000/vm-9000-cloudinit.qcow2", 4 * MIB, 0),
    ]);
    [("local", local), ("local-lvm", thin), ("shared", shared)].map(|(id, storage)| (id.to_owned(), storage)).into()
}

fn mappings() -> Mappings {
    let one = |id: &str, description: &str, map: Vec<String>| {
        BTreeMap::from([(
            id.to_owned(),
            Mapping { map, description: Some(description.to_owned()), ..Mapping::default() },
        )])
    };
    let card = "id=10de:2684,iommugroup=14,node=pve2,path=0000:01:00,subsystem-id=10de:167c";
    let folders = NODES.map(|node| format!("node={node},path=/srv/media"));
    Mappings::from([
        (MappingKind::Pci, one("gpu", "A graphics card", vec![card.to_owned()])),
        (MappingKind::Usb, one("zigbee", "A radio stick", vec!["id=10c4:ea60,node=pve1".to_owned()])),
        (MappingKind::Dir, one("media", "Films and music", folders.into())),
    ])
}

fn template(release: Release, node: &str, now: u64) -> Guest {
    let config = Config::of([
        ("agent", "1"),
        ("boot", "order=scsi0"),
        ("cores", "1"),
        ("ide2", "shared:9000/vm-9000-cloudinit.qcow2,media=cdrom"),
        ("memory", "1024"),
        ("meta", &crate::options::creation_record(release, now)),
        ("name", "debian-13"),
        ("net0", "virtio=BC:24:11:00:90:00,bridge=vmbr0"),
        ("ostype", "l26"),
        ("scsi0", "shared:9000/base-9000-disk-0.qcow2,size=3G"),
        ("scsihw", "virtio-scsi-single"),
        ("serial0", "socket"),
        ("smbios1", "uuid=5d1f6c0e-8a34-4b7d-9c21-000000009000"),
        ("template", "1"),
        ("vga", "serial0"),
        ("vmgenid", "b7e2a940-3c5f-4e18-a6d3-000000009000"),
    ]);
    Guest { config, ..Guest::new(GuestKind::Qemu, node) }
}

fn root() -> User {
    let token = Token { secret: secrets::new_token_secret(), separated: false, expires: 0, comment: None };
    let name = ADMIN_TOKEN.rsplit('!').next().unwrap_or_default().to_owned();
    User { tokens: BTreeMap::from([(name, token)]), ..User::new(Some(secrets::new_password())) }
}
