//! What Proxmox's parsers and printers for single options do beyond the common grammar.

use crate::disk_size::DiskSize;
use crate::format::Format;
use crate::invalid::Invalid;
use crate::print::Style;
use crate::properties::Properties;
use crate::text::{chomp, is_truthy, split_list};

/// What `hotplug` is when it is absent or `1`.
pub(crate) const DEFAULT_HOTPLUG: &str = "network,disk,usb";

/// Each burst setting, with the limit that it builds on. Proxmox does not ask `iops_max` for `iops`.
const BURST_NEEDS: [(&str, &str); 9] = [
    ("mbps_max", "mbps"),
    ("mbps_rd_max", "mbps_rd"),
    ("mbps_wr_max", "mbps_wr"),
    ("bps_max_length", "mbps_max"),
    ("bps_rd_max_length", "mbps_rd_max"),
    ("bps_wr_max_length", "mbps_wr_max"),
    ("iops_max_length", "iops_max"),
    ("iops_rd_max_length", "iops_rd_max"),
    ("iops_wr_max_length", "iops_wr_max"),
];

/// Each limit on one direction, with the limit on both that it excludes.
const LIMIT_CLASHES: [(&str, &str); 4] =
    [("mbps_rd", "mbps"), ("mbps_wr", "mbps"), ("iops_rd", "iops"), ("iops_wr", "iops")];

const NOT_FOR_CDROMS: [&str; 6] = ["snapshot", "format", "cyls", "heads", "secs", "trans"];

/// Which of Proxmox's parsers reads an option.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Parser {
    Plain,
    Drive,
    Hotplug,
    RootDisk,
    MountPoint,
    ContainerNet,
    ContainerDevice,
}

impl Parser {
    /// Carries on from the `properties` that the common grammar found in `text`.
    pub(crate) fn refine(self, key: &str, text: &str, mut properties: Properties) -> Result<Properties, Invalid> {
        match self {
            Self::Plain => {}
            Self::Drive => refine_drive(key, &mut properties)?,
            Self::Hotplug => return parse_hotplug(text),
            Self::RootDisk => {
                refine_mount_point(&mut properties);
                properties.set("mp", "/");
            }
            Self::MountPoint => refine_mount_point(&mut properties),
            Self::ContainerNet => properties.set("type", "veth"),
            Self::ContainerDevice if properties.has("path") => {}
            Self::ContainerDevice => return Err(Invalid::at("path", "Path has to be defined\n")),
        }
        Ok(properties)
    }

    pub(crate) fn reprint(self, format: &Format, properties: &Properties) -> String {
        let derived: &[&str] = match self {
            Self::Hotplug => return print_hotplug(properties),
            Self::Drive => &["interface", "index"],
            Self::RootDisk => &["type", "mp"],
            Self::MountPoint => &["type"],
            Self::Plain | Self::ContainerNet | Self::ContainerDevice => &[],
        };
        let mut stored = properties.clone();
        for name in derived {
            stored.remove(name);
        }
        format.print(&stored, Style::Proxmox)
    }
}

fn refine_drive(key: &str, drive: &mut Properties) -> Result<(), Invalid> {
    let interface = key.trim_end_matches(|c: char| c.is_ascii_digit());
    drive.set("interface", interface);
    drive.set("index", key.strip_prefix(interface).unwrap_or_default());
    convert_byte_limits(drive)?;
    check_limits(drive)?;
    check_cdrom(interface, drive)?;
    size_to_bytes(drive);
    Ok(())
}

fn convert_byte_limits(drive: &mut Properties) -> Result<(), Invalid> {
    for (bytes, megabytes) in [("bps", "mbps"), ("bps_rd", "mbps_rd"), ("bps_wr", "mbps_wr")] {
        if drive.remove(bytes).is_none() {
            continue;
        }
        if drive.has(megabytes) {
            return Err(Invalid::at(bytes, format!("both {bytes} and {megabytes} specified\n")));
        }
        // Proxmox converts whether the limit was given instead of the limit, so every value comes out as this.
        drive.set(megabytes, "0.000");
    }
    Ok(())
}

fn is_set(drive: &Properties, name: &str) -> bool {
    drive.get(name).is_some_and(is_truthy)
}

fn check_limits(drive: &Properties) -> Result<(), Invalid> {
    if let Some((burst, base)) = BURST_NEEDS.iter().find(|(burst, base)| is_set(drive, burst) && !is_set(drive, base)) {
        return Err(Invalid::at(burst, format!("{burst} requires {base}\n")));
    }
    match LIMIT_CLASHES.iter().find(|(one_way, both)| is_set(drive, one_way) && is_set(drive, both)) {
        Some((one_way, both)) => Err(Invalid::at(one_way, format!("{one_way} cannot be combined with {both}\n"))),
        None => Ok(()),
    }
}

fn check_cdrom(interface: &str, drive: &Properties) -> Result<(), Invalid> {
    if drive.get("media") != Some("cdrom") {
        return Ok(());
    }
    if interface == "virtio" {
        return Err(Invalid::at("media", "a virtio drive cannot be a CD-ROM\n"));
    }
    match NOT_FOR_CDROMS.iter().find(|name| is_set(drive, name)) {
        Some(name) => Err(Invalid::at(name, format!("a CD-ROM cannot have {name}\n"))),
        None => Ok(()),
    }
}

fn refine_mount_point(mount: &mut Properties) {
    let kind = match mount.get("volume") {
        Some(path) if path.starts_with("/dev/") => "device",
        Some(path) if path.starts_with('/') => "bind",
        _ => "volume",
    };
    mount.set("type", kind);
    size_to_bytes(mount);
}

fn size_to_bytes(volume: &mut Properties) {
    if let Some(size) = volume.get("size").and_then(DiskSize::parse) {
        volume.set("size", size.bytes().to_string());
    }
}

pub(crate) fn parse_hotplug(text: &str) -> Result<Properties, Invalid> {
    let features = match text {
        "0" => "",
        "1" => DEFAULT_HOTPLUG,
        features => features,
    };
    split_list(features)
        .map(|feature| match chomp(feature) {
            name @ ("network" | "disk" | "cpu" | "memory" | "usb" | "cloudinit") => Ok((name.into(), "1".into())),
            _ => Err(Invalid::new(format!("invalid hotplug feature '{feature}'\n"))),
        })
        .collect()
}

fn print_hotplug(features: &Properties) -> String {
    if features.is_empty() {
        return "0".to_owned();
    }
    features.iter().map(|(name, _)| name).collect::<Vec<_>>().join(",")
}
