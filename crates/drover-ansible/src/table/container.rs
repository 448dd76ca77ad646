//! The arguments of `proxmox`.

use super::Type::{Integer, Loose, Path, Properties, Record, Records, Slots, Switch, Text, Texts};
use super::{Argument, option, own};
use crate::Generation;

const STORAGE: Argument = own("storage", Text, "The storage of its volume. It needs size.");
const VOLUME: Argument = own("volume", Text, "The name of a volume that is on that storage already.");
const SIZE: Argument =
    own("size", Integer, "Its size in GiB. A smaller volume is grown, and a larger one is an error.");
const HOST_PATH: Argument = own("host_path", Path, "A path of the node, in the place of a volume.");
const OPTIONS: Argument = own("options", Properties, "Further properties, by Proxmox's names.");
const ROOT: &[Argument] = &[STORAGE, VOLUME, SIZE, HOST_PATH, OPTIONS];
const MOUNT: &[Argument] = &[
    own("id", Text, "Its slot, such as mp0.").required(),
    own("mountpoint", Path, "Its path inside the container.").required(),
    STORAGE,
    VOLUME,
    SIZE,
    HOST_PATH,
    OPTIONS,
];
const SYSTEMS: &[&str] = &[
    "auto",
    "debian",
    "devuan",
    "ubuntu",
    "centos",
    "fedora",
    "opensuse",
    "archlinux",
    "alpine",
    "gentoo",
    "nixos",
    "unmanaged",
];

pub(super) fn arguments(generation: Generation) -> Vec<Argument> {
    vec![
        own("state", Text, "What the container is to be. present does not start it, and absent spares one that runs.")
            .among(&["present", "absent", "stopped", "started", "restarted", "template"])
            .or("present"),
        own("vmid", Integer, "The container's id. Without it, hostname finds the container, and a new one gets the next free id."),
        own("update", Switch, "Whether an existing container is changed to match. A clone never is.")
            .or(if generation >= Generation::Proxmox1 { "true" } else { "false" }),
        own("force", Switch, "With present, destroys a stopped container and makes it anew. Otherwise it stops one that does not shut down.")
            .or("false"),
        own("clone", Integer, "The VMID of a container to clone. The clone takes only hostname, pool, description and storage."),
        own("clone_type", Text, "opportunistic is linked for a template, and else full.")
            .among(&["full", "linked", "opportunistic"])
            .or("opportunistic"),
        own("storage", Text, "Where a full clone goes, and a new volume that names no storage.").or("local"),
        own("disk", Loose, "The root volume: GiB, or Proxmox's text such as local-lvm:8."),
        own("disk_volume", Record(ROOT), "The root volume, in parts."),
        own("mounts", Slots("mp"), "Proxmox's text for each mount point, by its slot.").sets("mp"),
        own("mount_volumes", Records(MOUNT), "The mount points, in parts."),
        own("netif", Slots("net"), "Proxmox's text for each card, by its slot. A card keeps its MAC.").sets("net"),
        own("delete", Texts, "Options that an update removes. A mount point is only detached, and unusedN is freed."),
        own("ip_address", Text, "It has no effect. An address goes in netif."),
        own("proxmox_default_behavior", Text, "It has no effect.").among(&["compatibility", "no_defaults"]),
        option("cmode", Text).among(&["tty", "console", "shell"]),
        option("cores", Integer),
        option("cpus", Integer).sets("cpulimit"),
        option("cpuunits", Integer),
        option("description", Text),
        option("features", Texts),
        option("hookscript", Text),
        option("hostname", Text),
        option("memory", Integer),
        option("nameserver", Text),
        option("onboot", Switch),
        option("ostemplate", Text),
        option("ostype", Text).among(SYSTEMS).or("auto"),
        option("password", Text).secret(),
        option("pubkey", Text).sets("ssh-public-keys"),
        option("searchdomain", Text),
        option("startup", Texts),
        option("swap", Integer),
        option("tags", Texts),
        option("timezone", Text),
        option("unprivileged", Switch).or("true"),
    ]
}
