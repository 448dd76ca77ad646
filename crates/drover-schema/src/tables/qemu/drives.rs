//! Disks, CD-ROM drives, and the volumes of the firmware and the TPM.

use crate::tables::common::{PLACEMENT, SIZE};
use crate::tables::vocabulary::*;

pub(in crate::tables) static OPTIONS: &[OptionSpec] = &[
    family("ide", 4, made_of(&IDE), "Disk or CD-ROM drive on the IDE bus").read_as(Parser::Drive),
    family("sata", 6, made_of(&SATA), "Disk or CD-ROM drive on the SATA bus").read_as(Parser::Drive),
    family("scsi", 31, made_of(&SCSI), "Disk or CD-ROM drive on the SCSI bus").read_as(Parser::Drive),
    family("virtio", 16, made_of(&VIRTIO), "Disk attached as a VirtIO block device").read_as(Parser::Drive),
    option("efidisk0", made_of(&EFI_DISK), "Volume in which UEFI firmware keeps its settings").read_as(Parser::Drive),
    option("tpmstate0", made_of(&TPM_STATE), "Emulated TPM and the volume behind it").read_as(Parser::Drive),
    option("cdrom", made_of(&CDROM).called("pve-qm-ide"), "Shorthand for a CD-ROM drive at ide2").stored_as("ide2"),
    option("scsihw", one_of(SCSI_CONTROLLERS).or("lsi"), "Controller that the SCSI drives hang on"),
    family("unused", 256, made_of(&UNUSED), "Volume that the VM owns but has not attached")
        .read_as(Parser::Drive)
        .with_role(Role::Managed),
];

const SCSI_CONTROLLERS: &[&str] = &["lsi", "lsi53c810", "virtio-scsi-pci", "virtio-scsi-single", "megasas", "pvscsi"];

static IDE: Format = Format::of(&[DRIVE, &[IMPORT_FROM, MODEL, SSD, WWN], PLACEMENT, LIMITS, GEOMETRY]);
static CDROM: Format = Format::of(&[DRIVE, &[MODEL, SSD, WWN], PLACEMENT, LIMITS, GEOMETRY]);
static SATA: Format = Format::of(&[DRIVE, &[IMPORT_FROM, SSD, WWN], PLACEMENT, LIMITS, GEOMETRY]);
static VIRTIO: Format = Format::of(&[DRIVE, &[IMPORT_FROM, IO_THREAD, READ_ONLY], PLACEMENT, LIMITS, GEOMETRY]);
static SCSI: Format =
    Format::of(&[DRIVE, &[IMPORT_FROM, IO_THREAD, READ_ONLY, SSD, WWN], SCSI_ONLY, PLACEMENT, LIMITS, GEOMETRY]);

static EFI_DISK: Format = Format::of(&[&[
    FILE,
    IMAGE_FORMAT,
    IMPORT_FROM,
    SIZE,
    property("efitype", one_of(&["2m", "4m"]).or("2m"), "Layout of the variable store; Secure Boot needs 4m"),
    property("ms-cert", one_of(&["2011", "2023", "2023w", "2023k"]).or("2011"), "Microsoft's certificates it holds"),
    property("pre-enrolled-keys", OFF_BY_DEFAULT, "Start out with the usual keys and Secure Boot on"),
]]);

static TPM_STATE: Format = Format::of(&[&[
    FILE,
    IMPORT_FROM,
    SIZE,
    property("format", one_of(&["raw", "qcow2", "vmdk"]), "How the volume's data is laid out").since(V9),
    property("version", one_of(&["v1.2", "v2.0"]).or("v1.2"), "TPM standard, which cannot be changed later"),
]]);

static UNUSED: Format = Format::of(&[&[property("file", named("pve-volume-id"), "The detached volume")
    .bare()
    .required()
    .also(&["volume"])]]);

const FILE: PropertySpec = property("file", named("pve-volume-id-or-qm-path"), "Its volume; storage:GiB makes one")
    .bare()
    .required()
    .also(&["volume"]);
const IMAGE_FORMAT: PropertySpec =
    property("format", one_of(&["raw", "qcow", "qed", "qcow2", "vmdk", "cloop"]), "How the volume's data is laid out");
const IMPORT_FROM: PropertySpec =
    property("import-from", named("pve-volume-id-or-absolute-path"), "Image to copy into a new volume of size 0");
const IO_THREAD: PropertySpec = property("iothread", OFF_BY_DEFAULT, "Serve it from a thread of its own");
const MODEL: PropertySpec = property("model", named("urlencoded").max_length(120), "Model name that the guest sees");
const READ_ONLY: PropertySpec = property("ro", OFF_BY_DEFAULT, "Keep the guest from writing to it");
const SSD: PropertySpec = property("ssd", OFF_BY_DEFAULT, "Tell the guest that it is solid-state");
const WWN: PropertySpec = property("wwn", matching(&WORLD_WIDE_NAME), "World Wide Name that the guest sees");
static WORLD_WIDE_NAME: Pattern = Pattern::new("0x[[:xdigit:]]{16}", "0x followed by 16 hexadecimal digits");

static DRIVE: &[PropertySpec] = &[
    FILE,
    IMAGE_FORMAT,
    SIZE,
    // No defaults for these two: the storage decides.
    property("aio", one_of(&["native", "threads", "io_uring"]), "How QEMU hands its I/O to the kernel"),
    property("cache", one_of(CACHE_MODES), "How the node's page cache is used"),
    property("backup", ON_BY_DEFAULT, "Include it in backups"),
    property("detect_zeroes", ON_BY_DEFAULT, "Store runs of zeroes efficiently"),
    property("discard", one_of(&["ignore", "on"]).or("ignore"), "Whether space that the guest frees is given back"),
    property("media", one_of(&["cdrom", "disk"]).or("disk"), "Whether it is a disk or a CD-ROM drive"),
    property("rerror", one_of(&["ignore", "report", "stop"]), "What happens when a read fails"),
    property("serial", named("urlencoded").max_length(60), "Serial number that the guest sees"),
    property("snapshot", OFF_BY_DEFAULT, "Throw its changes away when the VM stops"),
    property("werror", one_of(&["enospc", "ignore", "report", "stop"]), "What happens when a write fails"),
];
const CACHE_MODES: &[&str] = &["none", "writethrough", "writeback", "unsafe", "directsync"];

static SCSI_ONLY: &[PropertySpec] = &[
    property("product", matching(&PRODUCT), "Product name that the guest sees"),
    property("queues", INTEGER.at_least(2), "How many request queues it has"),
    property("scsiblock", OFF_BY_DEFAULT, "Hand SCSI commands straight to a device of the node"),
    property("vendor", matching(&VENDOR), "Maker's name that the guest sees"),
];
static PRODUCT: Pattern = Pattern::new(r"[[:word:]\s-]{0,16}", "up to 16 letters, digits, spaces, - and _");
static VENDOR: Pattern = Pattern::new(r"[[:word:]\s-]{0,8}", "up to 8 letters, digits, spaces, - and _");

static LIMITS: &[PropertySpec] = &[
    property("bps", INTEGER, "Cap on all traffic in bytes a second; Proxmox loses it, so use mbps"),
    property("bps_rd", INTEGER, "Cap on reads in bytes a second; Proxmox loses it, so use mbps_rd"),
    property("bps_wr", INTEGER, "Cap on writes in bytes a second; Proxmox loses it, so use mbps_wr"),
    property("mbps", NUMBER, "Cap on all traffic in MiB/s"),
    property("mbps_rd", NUMBER, "Cap on reads in MiB/s"),
    property("mbps_wr", NUMBER, "Cap on writes in MiB/s"),
    property("mbps_max", NUMBER, "Cap on all traffic during a burst, in MiB/s"),
    property("mbps_rd_max", NUMBER, "Cap on reads during a burst, in MiB/s"),
    property("mbps_wr_max", NUMBER, "Cap on writes during a burst, in MiB/s"),
    property("bps_max_length", INTEGER.at_least(1), "Seconds that mbps_max may last"),
    property("bps_rd_max_length", INTEGER.at_least(1), "Seconds that mbps_rd_max may last").also(&["bps_rd_length"]),
    property("bps_wr_max_length", INTEGER.at_least(1), "Seconds that mbps_wr_max may last").also(&["bps_wr_length"]),
    property("iops", INTEGER, "Cap on all requests a second"),
    property("iops_rd", INTEGER, "Cap on reads a second"),
    property("iops_wr", INTEGER, "Cap on writes a second"),
    property("iops_max", INTEGER, "Cap on all requests a second during a burst"),
    property("iops_rd_max", INTEGER, "Cap on reads a second during a burst"),
    property("iops_wr_max", INTEGER, "Cap on writes a second during a burst"),
    property("iops_max_length", INTEGER.at_least(1), "Seconds that iops_max may last"),
    property("iops_rd_max_length", INTEGER.at_least(1), "Seconds that iops_rd_max may last").also(&["iops_rd_length"]),
    property("iops_wr_max_length", INTEGER.at_least(1), "Seconds that iops_wr_max may last").also(&["iops_wr_length"]),
];

static GEOMETRY: &[PropertySpec] = &[
    property("cyls", INTEGER, "Cylinders that the disk claims to have").until(V8),
    property("heads", INTEGER, "Heads that the disk claims to have").until(V8),
    property("secs", INTEGER, "Sectors a track that the disk claims to have").until(V8),
    property("trans", one_of(&["none", "lba", "auto"]), "How the BIOS maps the claimed geometry").until(V8),
];
