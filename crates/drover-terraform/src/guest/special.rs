//! The blocks whose attributes are not one property each. Most of them name a volume.

use drover_schema::{DiskSize, split_list};

use super::seen::Seen;
use super::wishes::Wishes;
use crate::problem::Path;
use crate::schema::{Block, Special};
use crate::value::Value;

const GIB: u64 = 1 << 30;
/// What a disk with no `size` has at least.
const USUAL_DISK: u64 = 8;
const USUAL_ROOT: u64 = 4;

/// Whether it is like `local-lvm:vm-100-disk-0`, and no storage, path or `local-lvm:8`.
pub(super) fn is_volume_name(text: &str) -> bool {
    !text.starts_with('/')
        && text.split_once(':').is_some_and(|(_, name)| !name.is_empty() && name.parse::<f64>().is_err())
}

/// A path of the node has no storage.
pub(super) fn split(volume: &str) -> (&str, &str) {
    volume.split_once(':').filter(|_| !volume.starts_with('/')).unwrap_or(("", volume))
}

fn format_of(volume: &str) -> &str {
    ["qcow2", "vmdk"].into_iter().find(|format| volume.ends_with(&format!(".{format}"))).unwrap_or("raw")
}

pub(super) fn read(special: Special, block: &Block, seen: &Seen, prior: &Value, slot: &str, entry: &mut Value) {
    let option = match special {
        Special::CloudInit => seen.cloud_init().unwrap_or_default().to_owned(),
        Special::RootDisk => "rootfs".to_owned(),
        _ => block.anchor.unwrap_or_default().replace("{}", slot),
    };
    let (volume, size) = (seen.volume(&option).unwrap_or_default(), seen.size(&option));
    let (storage, name) = split(&volume);
    let whole_gib = size.map(|size| size.bytes() / GIB).filter(|size| *size > 0 || prior.get("size").is_zero());
    let fields: Vec<(&str, Value)> = match special {
        Special::Disk => vec![
            ("datastore_id", storage.into()),
            ("path_in_datastore", name.into()),
            ("file_format", format_of(name).into()),
        ],
        Special::RootDisk => {
            let replicates = seen.get("rootfs.replicate").map_or(prior.is_on("replicate"), |it| it == "1");
            vec![
                ("datastore_id", storage.into()),
                ("path_in_datastore", volume.as_str().into()),
                ("replicate", replicates.into()),
            ]
        }
        Special::Cdrom => vec![("file_id", volume.as_str().into())],
        Special::Firmware => {
            let has_keys = seen.get("efidisk0.pre-enrolled-keys").is_some_and(|it| it == "1");
            vec![
                ("datastore_id", storage.into()),
                ("file_format", format_of(name).into()),
                ("pre_enrolled_keys", has_keys.into()),
            ]
        }
        Special::CloudInit if option.is_empty() && prior.is_null() => Vec::new(),
        Special::CloudInit => vec![
            ("datastore_id", storage.into()),
            ("interface", option.as_str().into()),
            ("file_format", format_of(name).into()),
        ],
        Special::Mount => {
            // A path of the node has none, whatever is written.
            let size = size.map_or_else(|| prior.text("size").to_owned(), |size| size.to_string());
            vec![
                ("volume", volume.as_str().into()),
                ("path_in_datastore", volume.as_str().into()),
                ("size", size.into()),
            ]
        }
        Special::Dns => match seen.get("nameserver").unwrap_or_default() {
            servers if prior.get("server").is_zero() => vec![("servers", split_list(&servers).collect())],
            servers if prior.get("servers").is_zero() => vec![("server", servers.into())],
            servers => vec![("servers", split_list(&servers).collect())],
        },
        Special::Smbios | Special::Memory => Vec::new(),
    };
    let size =
        whole_gib.filter(|_| matches!(special, Special::Disk | Special::RootDisk)).map(|size| ("size", size.into()));
    fields
        .into_iter()
        .chain(size)
        .filter(|(name, _)| block.attribute(name).is_some())
        .for_each(|(name, value)| entry.set(name, value));
}

/// One entry, on its way to becoming wishes.
pub(super) struct Writer<'a> {
    pub(super) wishes: &'a mut Wishes,
    pub(super) seen: &'a Seen,
    pub(super) guest: &'a Value,
    pub(super) entry: &'a Value,
    pub(super) path: &'a Path,
}

impl Writer<'_> {
    pub(super) fn write(mut self, special: Special, option: &str) {
        let entry = self.entry;
        match special {
            Special::Disk => self.disk(option),
            Special::Mount => self.mount(option),
            Special::CloudInit => self.cloud_init(),
            Special::Cdrom => {
                self.put(
                    option,
                    "file",
                    Some(entry.text("file_id")).filter(|it| !it.is_empty()).unwrap_or("cdrom"),
                    "file_id",
                );
                self.put(option, "media", "cdrom", "interface");
            }
            Special::Firmware => {
                self.put(option, "storage", entry.text("datastore_id"), "datastore_id");
                if !self.seen.has(option) {
                    self.put(option, "format", entry.text("file_format"), "file_format");
                    self.put(
                        option,
                        "pre-enrolled-keys",
                        if entry.is_on("pre_enrolled_keys") { "1" } else { "" },
                        "pre_enrolled_keys",
                    );
                }
            }
            Special::RootDisk => {
                self.put("rootfs", "storage", entry.text("datastore_id"), "datastore_id");
                // bpg's default is false, and yet leaves a new container's replication on.
                if !self.wishes.is_new {
                    self.put("rootfs", "replicate", &entry.get("replicate").spelled(), "replicate");
                }
                // As in bpg, the usual size asks nothing of a larger one.
                let is_larger = self.seen.size("rootfs").is_some_and(|size| size.bytes() > USUAL_ROOT * GIB);
                if entry.count("size") != Some(USUAL_ROOT) || !is_larger || !self.wishes.is_new {
                    self.put("rootfs", "size", &format!("{}G", entry.get("size").spelled()), "size");
                }
            }
            Special::Dns => {
                let servers = Some(entry.texts("servers").join(" "))
                    .filter(|it| !it.is_empty())
                    .unwrap_or(entry.text("server").to_owned());
                self.wishes.put(
                    "nameserver",
                    Some(servers).filter(|it| !it.is_empty()),
                    false,
                    self.path.then("servers"),
                );
                self.wishes.doubtful.extend(entry.is_unknown().then(|| "nameserver".to_owned()));
            }
            Special::Smbios if self.wishes.says_anything_of("smbios1") => {
                self.wishes.put("smbios1.base64", Some("1".to_owned()), false, self.path.clone())
            }
            Special::Memory if entry.count("shared").is_some() => {
                let name = self.guest.count("vm_id").map(|vmid| format!("vm-{vmid}-ivshmem"));
                name.into_iter()
                    .for_each(|name| self.wishes.put("ivshmem.name", Some(name), true, self.path.then("shared")));
            }
            Special::Smbios | Special::Memory => {}
        }
    }

    /// A property that says which volume is meant, and so is never taken out.
    fn put(&mut self, option: &str, property: &str, text: &str, attribute: &str) {
        if self.entry.get(attribute).is_unknown() && !["file_format", "path_in_datastore", "size"].contains(&attribute)
        {
            self.wishes.doubtful.insert(option.to_owned());
        } else if !text.is_empty() {
            self.wishes.put(&format!("{option}.{property}"), Some(text.to_owned()), true, self.path.then(attribute));
        }
    }

    fn disk(&mut self, slot: &str) {
        let (entry, held) = (self.entry, self.seen.volume(slot));
        let (storage, name) = (entry.text("datastore_id"), entry.text("path_in_datastore"));
        match (storage, name) {
            (_, "") => self.put(slot, "storage", storage, "datastore_id"),
            ("", path) => return self.put(slot, "file", path, "path_in_datastore"),
            _ => self.put(slot, "file", &format!("{storage}:{name}"), "path_in_datastore"),
        }
        let is_imported =
            held.is_none() && name.is_empty() && ["import_from", "file_id"].iter().any(|it| !entry.get(it).is_zero());
        let is_small =
            self.seen.size(slot).map_or(!is_imported && name.is_empty(), |size| size.bytes() < USUAL_DISK * GIB);
        let size = entry.count("size").or((entry.get("size").is_unknown() && is_small).then_some(USUAL_DISK));
        self.put(slot, "size", &size.map(|size| format!("{size}G")).unwrap_or_default(), "size");
        // A linked clone has its source's format, whatever is asked.
        let is_copied = |held: &String| {
            self.wishes.is_new && self.guest.is_on("clone.full") && format_of(held) != entry.text("file_format")
        };
        if name.is_empty() && held.as_ref().is_none_or(is_copied) {
            self.put(slot, "format", entry.text("file_format"), "file_format");
        }
        match is_imported {
            true if entry.get("file_id").is_zero() => {
                self.put(slot, "import-from", entry.text("import_from"), "import_from")
            }
            true => self.wishes.by_hand.push((slot.to_owned(), entry.clone())),
            false => {}
        }
    }

    fn mount(&mut self, slot: &str) {
        let (volume, size) = (self.entry.text("volume"), self.entry.text("size"));
        // Beside a `size`, the one in `local-lvm:8` does not count.
        let volume = if size.is_empty() || is_volume_name(volume) {
            volume
        } else {
            Some(split(volume).0).filter(|it| !it.is_empty()).unwrap_or(volume)
        };
        let is_storage = !volume.contains([':', '/']);
        self.put(slot, if is_storage { "storage" } else { "volume" }, volume, "volume");
        if is_storage || is_volume_name(volume) {
            self.put(
                slot,
                "size",
                &DiskSize::parse(size).filter(|it| it.bytes() >= GIB).map_or(size.to_owned(), |it| it.to_string()),
                "size",
            );
        }
        self.wishes.doubtful.extend(self.entry.get("size").is_unknown().then(|| slot.to_owned()));
    }

    fn cloud_init(&mut self) {
        let (entry, named) = (self.entry, self.entry.text("interface"));
        let slot = if named.is_empty() { self.seen.cloud_init().unwrap_or("ide2") } else { named };
        if entry.text("datastore_id").is_empty() && !entry.get("datastore_id").is_unknown() {
            return;
        }
        self.wishes.anchors.insert(slot.to_owned());
        self.put(slot, "file", &format!("{}:cloudinit", entry.text("datastore_id")), "datastore_id");
        if !self.seen.has(slot) {
            self.put(slot, "format", entry.text("file_format"), "file_format");
        }
    }
}
