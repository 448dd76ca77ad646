//! A VM's network cards, display, and other emulated or passed-through devices.

use super::cpu::RANGES;
use crate::tables::common::LINK;
use crate::tables::vocabulary::*;

pub(in crate::tables) static OPTIONS: &[OptionSpec] = &[
    option("agent", made_of(&AGENT).or("0"), "Channel to the QEMU guest agent"),
    option("audio0", made_of(&AUDIO), "Sound card"),
    family("hostpci", 16, made_of(&HOST_PCI).called("pve-qm-hostpci"), "PCI device of the node handed to the VM"),
    option("ivshmem", made_of(&SHARED_MEMORY), "Memory that the node and other VMs can also map"),
    option("keyboard", one_of(KEYMAPS), "Key map of the VNC console"),
    family("net", 32, made_of(&NET), "Network card"),
    family("parallel", 3, matching(&PARALLEL_PORT), "Parallel port of the node handed to the VM"),
    option("rng0", made_of(&RANDOMNESS).called("pve-qm-rng"), "Device that feeds the guest random bytes"),
    family("serial", 4, matching(&SERIAL_PORT).in_v8_matching(&SERIAL_PORT_V8), "Serial port and where it leads"),
    option("spice_enhancements", made_of(&SPICE), "Extras for SPICE consoles"),
    option("tablet", ON_BY_DEFAULT, "Add a pointer that follows the console's mouse exactly"),
    family("usb", 14, made_of(&USB), "USB device or port handed to the VM"),
    option("vga", made_of(&DISPLAY), "Graphics card, or a serial port to use as the console"),
    family("virtiofs", 10, made_of(&SHARED_DIRECTORY), "Directory of the node that the guest can mount"),
    option("watchdog", made_of(&WATCHDOG).called("pve-qm-watchdog"), "Timer that acts when the guest hangs"),
];

#[rustfmt::skip]
const KEYMAPS: &[&str] = &[
    "de", "de-ch", "da", "en-gb", "en-us", "es", "fi", "fr", "fr-be", "fr-ca", "fr-ch", "hu", "is", "it", "ja", "lt",
    "mk", "nl", "no", "pl", "pt", "pt-br", "sv", "sl", "tr",
];

// Proxmox anchors the first form only at its start and the second only at its end.
static PARALLEL_PORT: Pattern =
    Pattern::new("(?s)/dev/parport[0-9].*|.*/dev/usb/lp[0-9]+", "a port such as /dev/parport0 or /dev/usb/lp0");
static SERIAL_PORT: Pattern = Pattern::new("socket|/dev/[^,]+", "socket, or a device such as /dev/ttyS0");
static SERIAL_PORT_V8: Pattern = Pattern::new("socket|/dev/.+", "socket, or a device such as /dev/ttyS0");

static AGENT: Format = Format::of(&[&[
    property("enabled", OFF_BY_DEFAULT, "Add the channel and rely on the agent").bare().required(),
    property("freeze-fs", ON_BY_DEFAULT, "Have the agent hold file systems still while disks are copied")
        .in_v8_called("freeze-fs-on-backup")
        .also(&["guest-fsfreeze"]),
    property("fstrim_cloned_disks", OFF_BY_DEFAULT, "Have the agent trim after a disk has moved"),
    property("type", one_of(&["virtio", "isa"]).or("virtio"), "Kind of serial port that carries the channel"),
]]);

static AUDIO: Format = Format::of(&[&[
    property("device", one_of(&["ich9-intel-hda", "intel-hda", "AC97"]), "Card to emulate").required(),
    property("driver", one_of(&["spice", "none"]).or("spice"), "Where the sound goes"),
]]);

static NET: Format = Format::of(&[
    &[
        property("model", one_of(CARD_MODELS), "Card to emulate").bare().required().key_for("macaddr"),
        property("bridge", named("pve-bridge-id"), "Bridge or virtual network that it plugs into"),
        // No default: it follows the machine's version.
        property("host-tunnel", BOOLEAN, "Leave the segmenting of UDP tunnel traffic to the node").since(V9),
        property("macaddr", named("mac-addr"), "Its MAC address; one is drawn at first, and then kept"),
        property("mtu", INTEGER.within(1, 65520), "Largest packet in bytes on a virtio card; 1 follows the bridge"),
        property("queues", INTEGER.within(0, 64), "How many packet queues it has"),
        property("rate", NUMBER.at_least(0), "Speed cap in MB/s"),
        property("trunks", matching(&RANGES).list(), "VLANs that reach it with their tags on"),
    ],
    LINK,
]);
#[rustfmt::skip]
const CARD_MODELS: &[&str] = &[
    "e1000", "e1000-82540em", "e1000-82544gc", "e1000-82545em", "e1000e", "i82551", "i82557b", "i82559er", "ne2k_isa",
    "ne2k_pci", "pcnet", "rtl8139", "virtio", "vmxnet3",
];

static HOST_PCI: Format = Format::of(&[&[
    property("host", matching(&PCI_ADDRESSES).list(), "Addresses of the device's functions on the node").bare(),
    property("device-id", matching(&PCI_ID), "Device id to show the guest"),
    property("driver", one_of(&["vfio", "keep"]).or("vfio"), "Whether the node rebinds it to vfio first").since(V9),
    property("legacy-igd", OFF_BY_DEFAULT, "Hand over Intel's built-in graphics as the only display"),
    property("mapping", named("pve-configid"), "Cluster-wide name of the device, in place of host"),
    property("mdev", matching(&MEDIATED_TYPE), "Type of slice to take of a device that can be divided"),
    property("pcie", OFF_BY_DEFAULT, "Attach it by PCI Express, which needs a q35 machine"),
    property("rombar", ON_BY_DEFAULT, "Let the guest see its option ROM"),
    property("romfile", matching(&ROM_FILE), "File in /usr/share/kvm to use as its ROM"),
    property("sub-device-id", matching(&PCI_ID), "Subsystem device id to show the guest"),
    property("sub-vendor-id", matching(&PCI_ID), "Subsystem vendor id to show the guest"),
    property("vendor-id", matching(&PCI_ID), "Vendor id to show the guest"),
    property("x-vga", OFF_BY_DEFAULT, "Make it the VM's main graphics card"),
]]);
static PCI_ADDRESSES: Pattern = Pattern::new(
    concat!(
        r"([0-9a-f]{4,}:)?[0-9a-f]{2}:[0-9a-f]{2}(\.[0-9a-f])?",
        r"(;([0-9a-f]{4,}:)?[0-9a-f]{2}:[0-9a-f]{2}(\.[0-9a-f])?)*",
    ),
    "one or more PCI addresses in lower case, such as 0000:0b:00.0",
);
static PCI_ID: Pattern = Pattern::new("0x[[:xdigit:]]{4}", "0x followed by 4 hexadecimal digits");
static MEDIATED_TYPE: Pattern = Pattern::new("[^/.:]+", "a name without slashes, dots or colons");
static ROM_FILE: Pattern = Pattern::new("[^,;]+", "a file name without commas or semicolons");

static USB: Format = Format::of(&[&[
    property("host", matching(&USB_SOURCE), "Device or port of the node, or spice for the viewer's").bare(),
    property("mapping", named("pve-configid"), "Cluster-wide name of the device, in place of host"),
    property("usb3", OFF_BY_DEFAULT, "Use a USB 3 controller, as newer machines do anyway"),
]]);
static USB_SOURCE: Pattern = Pattern::new(
    r"(0x)?[[:xdigit:]]{4}:(0x)?[[:xdigit:]]{4}|[0-9]+-[0-9]+(\.[0-9]+)*|(?i-u:spice)",
    "vendor and product ids such as 1234:abcd, a port such as 1-2.3, or spice",
);

static DISPLAY: Format = Format::of(&[&[
    // No default: it is `std` except on ARM and for old versions of Windows.
    property("type", one_of(DISPLAYS), "Card to emulate").bare(),
    property("clipboard", one_of(&["vnc"]), "Share the clipboard over VNC rather than SPICE"),
    property("memory", INTEGER.within(4, 512), "Video memory in MiB"),
]]);
#[rustfmt::skip]
const DISPLAYS: &[&str] = &[
    "cirrus", "qxl", "qxl2", "qxl3", "qxl4", "none", "serial0", "serial1", "serial2", "serial3", "std", "virtio",
    "virtio-gl", "vmware",
];

static SPICE: Format = Format::of(&[&[
    property("foldersharing", OFF_BY_DEFAULT, "Let the viewer share a folder with the guest"),
    property("videostreaming", one_of(&["off", "all", "filter"]).or("off"), "Which moving areas are sent as video"),
]]);

static SHARED_MEMORY: Format = Format::of(&[&[
    property("size", INTEGER.at_least(1), "How large it is, in MiB").required(),
    property("name", matching(&REGION_NAME), "Name that others find it by; the VMID if unset"),
]]);
static REGION_NAME: Pattern = Pattern::new("[[:alnum:]-]+", "a name of letters, digits and hyphens");

static SHARED_DIRECTORY: Format = Format::of(&[&[
    property("dirid", named("pve-configid"), "Cluster-wide name of the directory").bare().required(),
    property("cache", one_of(&["auto", "always", "metadata", "never"]).or("auto"), "What the guest may cache"),
    property("direct-io", OFF_BY_DEFAULT, "Let the guest bypass the node's page cache"),
    property("expose-acl", OFF_BY_DEFAULT, "Pass POSIX access lists through, and extended attributes with them"),
    property("expose-xattr", OFF_BY_DEFAULT, "Pass extended attributes through"),
]]);

static RANDOMNESS: Format = Format::of(&[&[
    property("source", one_of(RANDOM_SOURCES), "Device of the node that the bytes come from").bare().required(),
    property("max_bytes", INTEGER.or("1024"), "Bytes that the guest may draw each period; 0 for no cap"),
    property("period", INTEGER.or("1000"), "Length of that period in milliseconds"),
]]);
const RANDOM_SOURCES: &[&str] = &["/dev/urandom", "/dev/random", "/dev/hwrng"];

static WATCHDOG: Format = Format::of(&[&[
    property("model", one_of(&["i6300esb", "ib700"]).or("i6300esb"), "Timer chip to emulate").bare(),
    property("action", one_of(WATCHDOG_ACTIONS), "What happens when the timer runs out"),
]]);
const WATCHDOG_ACTIONS: &[&str] = &["reset", "shutdown", "poweroff", "pause", "debug", "none"];
