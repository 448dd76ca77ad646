//! The options of containers.

use super::common::{LINK, PLACEMENT, SIZE};
use super::vocabulary::*;

pub(super) static OPTIONS: &[OptionSpec] = &[
    // No default: create detects it from the image.
    option("arch", one_of(ARCHITECTURES), "Processor architecture of the container's programs"),
    option("cmode", one_of(&["shell", "console", "tty"]).or("tty"), "What opening the console connects to"),
    option("console", ON_BY_DEFAULT, "Give the container a /dev/console"),
    option("cores", INTEGER.within(1, 8192), "How many of the node's cores it may run on; all if unset"),
    option("cpulimit", NUMBER.within(0, 8192).or("0"), "Cap on processor time, in cores; 0 for none"),
    option("cpuunits", INTEGER.within(0, 500_000), "Its share of processor time when guests compete"),
    option("debug", OFF_BY_DEFAULT, "Log in more detail while it starts"),
    family("dev", 256, made_of(&DEVICE), "Device node of the host that it may use").read_as(Parser::ContainerDevice),
    option("entrypoint", matching(&COMMAND).or("/sbin/init"), "Command line of its first process").since(V9),
    option("env", matching(&ENVIRONMENT), "Environment variables of its first process").since(V9),
    option("features", made_of(&FEATURES), "Kernel facilities that containers do not get unasked"),
    option("hostname", named("dns-name").max_length(255), "The container's name, also set inside it"),
    option("lock", one_of(LOCKS), "Operation that keeps others away from the container"),
    option("memory", INTEGER.at_least(16).or("512"), "Memory limit in MiB"),
    family("mp", 256, made_of(&MOUNT_POINT), "Further volume or host directory").read_as(Parser::MountPoint),
    option("nameserver", named("lxc-ip-with-ll-iface-list").list(), "DNS servers to use in place of the node's"),
    family("net", 32, made_of(&NET), "Network interface").read_as(Parser::ContainerNet),
    option("ostype", one_of(DISTRIBUTIONS), "Distribution, which decides how Proxmox edits files inside"),
    option("rootfs", made_of(&ROOT_DISK), "Volume that is mounted at /").read_as(Parser::RootDisk),
    option("searchdomain", named("dns-name-list").list(), "DNS search domains to use in place of the node's"),
    // No default: create stores 512, but a container without the key starts with no swap.
    option("swap", INTEGER.at_least(0), "Swap limit in MiB"),
    option("timezone", named("pve-ct-timezone"), "Time zone set inside; host copies the node's"),
    option("tty", INTEGER.within(0, 6).or("2"), "How many terminals it gets"),
    // This is what a config without the key means. Release 9 adds `unprivileged: 1` to new containers.
    option("unprivileged", OFF_BY_DEFAULT, "Map its users to powerless ids on the node; fixed at creation"),
    option("ostemplate", TEXT.max_length(255), "Image or backup that fills it").with_role(Role::CreateOnly),
    option("password", TEXT.min_length(5), "First password of root").with_role(Role::CreateOnly),
    option("ssh-public-keys", TEXT, "Keys that may log in as root, one to a line").with_role(Role::CreateOnly),
    family("unused", 256, made_of(&UNUSED), "Volume that it owns but does not mount")
        .read_as(Parser::MountPoint)
        .with_role(Role::Managed),
    record("lxc", TEXT, "Raw LXC settings, which only an edit of the file can change"),
    action("bwlimit", NUMBER.at_least(0), "Cap on a restore's speed in KiB/s"),
    action("force", BOOLEAN, "Replace a container that has the same id"),
    action("ignore-unpack-errors", BOOLEAN, "Carry on if the image does not unpack cleanly"),
    action("restore", BOOLEAN, "Treat ostemplate as a backup"),
    action("storage", named("pve-storage-id").or("local"), "Where volumes go that name no storage"),
];

const ARCHITECTURES: &[&str] = &["amd64", "i386", "arm64", "armhf", "riscv32", "riscv64"];

#[rustfmt::skip]
const DISTRIBUTIONS: &[&str] = &[
    "debian", "devuan", "ubuntu", "centos", "fedora", "opensuse", "archlinux", "alpine", "gentoo", "nixos", "unmanaged",
];

#[rustfmt::skip]
const LOCKS: &[&str] = &[
    "backup", "create", "destroyed", "disk", "fstrim", "migrate", "mounted", "rollback", "snapshot", "snapshot-delete",
];

static COMMAND: Pattern = Pattern::new(r"[\t[^[:cntrl:]]]+", "a command on one line");
static ENVIRONMENT: Pattern = Pattern::new(
    r"\w+=[\t[^[:cntrl:]]]*(\x00\w+=[\t[^[:cntrl:]]]*)*",
    "NAME=value entries with a NUL character between them",
);

static FEATURES: Format = Format::of(&[&[
    property("force_rw_sys", OFF_BY_DEFAULT, "Make /sys writable although the container is unprivileged"),
    property("fuse", OFF_BY_DEFAULT, "Let it mount FUSE file systems"),
    property("keyctl", OFF_BY_DEFAULT, "Let an unprivileged container use kernel keyrings"),
    property("mknod", OFF_BY_DEFAULT, "Let an unprivileged container make some device nodes"),
    property("mount", matching(&FILE_SYSTEMS).list(), "Types of file system that it may mount"),
    property("nesting", OFF_BY_DEFAULT, "Let it run containers of its own, as systemd's sandboxes also need"),
]]);
static FILE_SYSTEMS: Pattern = Pattern::new("[[:word:]; ]+", "a list of file system types, such as nfs;cifs");

static DEVICE: Format = Format::of(&[&[
    property("path", named("pve-lxc-dev-string"), "Where the device is on the node").bare(),
    property("deny-write", OFF_BY_DEFAULT, "Allow reading only"),
    property("gid", INTEGER.at_least(0), "Group that owns the device inside"),
    property("mode", matching(&FILE_MODE), "Permissions of the device inside"),
    property("uid", INTEGER.at_least(0), "User who owns the device inside"),
]]);
static FILE_MODE: Pattern = Pattern::new("0[0-7]{3}", "four octal digits that start with 0, such as 0660");

static NET: Format = Format::of(&[
    &[
        property("name", matching(&INTERFACE), "What the interface is called inside").required(),
        property("bridge", matching(&INTERFACE), "Bridge or virtual network that it plugs into"),
        property("gw", named("ipv4"), "Router for IPv4"),
        property("gw6", named("ipv6"), "Router for IPv6"),
        property("host-managed", OFF_BY_DEFAULT, "Have the node set its addresses, not the container").since(V9),
        property("hwaddr", named("mac-addr"), "Its MAC address; one is drawn at first, and then kept"),
        property("ip", named("pve-ipv4-config"), "Its IPv4 address, or how it gets one"),
        property("ip6", named("pve-ipv6-config"), "Its IPv6 address, or how it gets one"),
        property("mtu", INTEGER.within(64, 65535), "Largest packet in bytes"),
        property("rate", NUMBER, "Speed cap in MB/s"),
        property("trunks", matching(&VLANS).list(), "VLANs that reach it with their tags on"),
        property("type", one_of(&["veth"]).or("veth"), "Kind of virtual link"),
    ],
    LINK,
]);
static INTERFACE: Pattern = Pattern::new(r"[\w.-]+", "a name of letters, digits, dots, hyphens and underscores");
static VLANS: Pattern = Pattern::new("[0-9]+(;[0-9]+)*", "a list of VLAN numbers without ranges, such as 10;20");

static ROOT_DISK: Format = Format::of(&[MOUNT, PLACEMENT]);

static MOUNT_POINT: Format = Format::of(&[
    MOUNT,
    &[
        property("mp", named("pve-lxc-mp-string").hint(INNER_PATH), "Where it appears inside").required(),
        property("backup", OFF_BY_DEFAULT, "Include it in backups"),
        property("keepattrs", OFF_BY_DEFAULT, "Take owner and mode from the directory it covers").since(V9),
    ],
    PLACEMENT,
]);
const INNER_PATH: &str = "a path that has no . or .. in it, such as /srv/data";

static MOUNT: &[PropertySpec] = &[
    property("volume", named("pve-lxc-mp-string"), "What to mount; storage:GiB makes a new volume").bare().required(),
    property("acl", BOOLEAN, "Turn POSIX access lists on or off; the file system decides if unset"),
    property("idmap", matching(&ID_MAP).list(), "How ids inside correspond to ids on the disk").since(V9),
    property("mountoptions", matching(&MOUNT_FLAGS).list(), "Flags to mount it with"),
    property("quota", OFF_BY_DEFAULT, "Let the container keep disk quotas for its users"),
    property("ro", OFF_BY_DEFAULT, "Mount it without write access"),
    SIZE,
];
static ID_MAP: Pattern = Pattern::new(
    "passthrough|[ug](:[0-9]+){2}:[1-9][0-9]*(;[ug](:[0-9]+){2}:[1-9][0-9]*)*",
    "passthrough, or a list of u or g, id inside, id on disk and count, such as u:0:1000:1;g:0:1000:1",
);
static MOUNT_FLAGS: Pattern = Pattern::new(
    "(discard|lazytime|no(atime|dev|exec|suid))(;(discard|lazytime|no(atime|dev|exec|suid)))*",
    "a list drawn from discard, lazytime, noatime, nodev, noexec, nosuid",
);

static UNUSED: Format =
    Format::of(&[&[property("volume", named("pve-volume-id"), "The detached volume").bare().required()]]);
