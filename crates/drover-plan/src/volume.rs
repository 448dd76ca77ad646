//! Drives and mount points. Proxmox packs where a volume is, how large, and whether it exists yet into one text.

use drover_schema::{DiskSize, GuestKind, OptionSpec, Properties, lookup};

use crate::scalar::size_with_unit;

pub(crate) const GIB: u64 = 1 << 30;
/// Storages round a volume up, LVM by the most.
pub(crate) const ROUNDING: u64 = 4 << 20;

/// What is behind a drive or mount point.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Backing {
    /// A disk of the guest's own, named if it exists somewhere.
    Disk(Option<String>),
    /// The drive that Proxmox fills with cloud-init data.
    CloudInit,
    /// An ISO, `none` or `cdrom`.
    Media(String),
    /// A path on the node.
    Host(String),
}

/// A drive or mount point, taken apart.
#[derive(Clone, Debug)]
pub(crate) struct Volume {
    pub(crate) backing: Backing,
    pub(crate) storage: Option<String>,
    pub(crate) size: Option<DiskSize>,
}

impl Volume {
    /// Reads what a guest's config holds.
    pub(crate) fn stored(spec: &OptionSpec, text: &str) -> Option<Self> {
        let mut properties = spec.format()?.split(text).ok()?;
        let key = volume_key(spec);
        if let Some((storage, size)) = properties.get(key).and_then(allocation) {
            // A pending mount point is not allocated until it takes effect.
            properties = [("storage", storage.unwrap_or_default()), ("size", &size.to_string())]
                .into_iter()
                .map(|(name, value)| (name.to_owned(), value.to_owned()))
                .collect();
        }
        Some(Self::of(spec, &properties))
    }

    /// Reads properties in which an allocation is spelled as `storage` and `size`.
    pub(crate) fn of(spec: &OptionSpec, properties: &Properties) -> Self {
        let named = properties.get(volume_key(spec));
        let is_cdrom = properties.get("media") == Some("cdrom");
        let backing = match named {
            Some(name) if is_cloud_init(name) => Backing::CloudInit,
            Some(name)
                if is_cdrom || matches!(name, "none" | "cdrom") || name.contains(":iso/") && name.ends_with(".iso") =>
            {
                Backing::Media(name.to_owned())
            }
            Some(path) if path.starts_with('/') => Backing::Host(path.to_owned()),
            named => Backing::Disk(named.map(str::to_owned)),
        };
        let storage = properties.get("storage").or_else(|| storage_of(named?)).map(str::to_owned);
        Self { backing, storage, size: properties.get("size").and_then(DiskSize::parse) }
    }

    pub(crate) fn is_disk(&self) -> bool {
        matches!(self.backing, Backing::Disk(_))
    }

    pub(crate) fn is_empty_drive(&self) -> bool {
        matches!(&self.backing, Backing::Media(name) if name == "none")
    }

    pub(crate) fn disk_name(&self) -> Option<&str> {
        if let Backing::Disk(name) = &self.backing { name.as_deref() } else { None }
    }
}

/// `file` for a drive and `volume` for a mount point.
pub(crate) fn volume_key(spec: &OptionSpec) -> &'static str {
    spec.format().and_then(|format| format.default_key()).map_or("file", |property| property.name())
}

pub(crate) fn storage_of(volume: &str) -> Option<&str> {
    volume.split_once(':').map(|(storage, _)| storage).filter(|_| !volume.starts_with('/'))
}

/// The storage and size of a request for a new volume: `store:8`, and more kindly `8`, `8G` or `store:8G`.
pub(crate) fn allocation(text: &str) -> Option<(Option<&str>, DiskSize)> {
    let (storage, size) = text.split_once(':').map_or((None, text), |(storage, size)| (Some(storage), size));
    Some((storage, size_with_unit(size).or_else(|| DiskSize::parse(&format!("{size}G")))?))
}

/// The request for a new volume. Proxmox takes the size in GiB, with a fraction if need be.
pub(crate) fn allocation_text(storage: &str, size: DiskSize) -> String {
    format!("{storage}:{}", size.bytes() as f64 / GIB as f64)
}

/// A drive's text with these properties set or, for `None`, taken out.
pub(crate) fn rewritten(kind: GuestKind, key: &str, text: &str, changes: &[(&str, Option<&str>)]) -> Option<String> {
    let spec = lookup(kind, key)?;
    let mut properties = spec.format()?.split(text).ok()?;
    for (name, value) in changes {
        match value {
            Some(value) => properties.set(*name, *value),
            None => drop(properties.remove(name)),
        }
    }
    Some(spec.print(&properties))
}

/// The VMID in a disk's name. Proxmox keeps or frees a disk only for that guest.
pub(crate) fn owner(volume: &str) -> Option<u32> {
    let (_, name) = volume.split_once(':')?;
    let mut parts = name.rsplit('/');
    let (file, directory) = (parts.next()?, parts.next());
    directory.and_then(|it| it.parse().ok()).or_else(|| file.split('-').nth(1)?.parse().ok())
}

/// Whether a disk rests on a template's.
pub(crate) fn is_linked(volume: &str) -> bool {
    base_of(volume).is_some()
}

/// The file name of the template's disk that it rests on.
pub(crate) fn base_of(volume: &str) -> Option<&str> {
    volume.split_once(':').map_or(volume, |(_, name)| name).rsplit('/').skip(1).find(|part| part.starts_with("base"))
}

/// What [`base_of`] gives for the clones of a template's disk, which may be a linked clone itself.
pub(crate) fn as_base(volume: &str) -> &str {
    volume.rsplit([':', '/']).next().unwrap_or(volume)
}

/// A volume as a plan shows it.
pub(crate) fn with_size_in_words(volume: &str, size: Option<DiskSize>) -> String {
    size.map_or_else(|| volume.to_owned(), |size| format!("{volume} ({size})"))
}

/// Whether an option's text names a disk that exists, and does not ask for a new one.
pub fn names_a_disk(kind: GuestKind, key: &str, text: &str) -> bool {
    let volume = lookup(kind, key).filter(|spec| spec.is_volume()).and_then(|spec| Volume::stored(spec, text));
    volume.is_some_and(|volume| volume.disk_name().is_some())
}

/// Whether a volume's name is that of a cloud-init drive, or asks for one.
pub fn is_cloud_init(volume: &str) -> bool {
    let name = volume.rsplit([':', '/']).next().unwrap_or_default();
    let stem = name.split('.').next().unwrap_or_default();
    !volume.starts_with('/') && (name == "cloudinit" || stem.starts_with("vm-") && stem.ends_with("-cloudinit"))
}

/// Whether Proxmox decides the size, whatever is asked.
pub(crate) fn is_firmware(key: &str) -> bool {
    matches!(key, "efidisk0" | "tpmstate0")
}
