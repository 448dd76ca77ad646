//! A VM's board, firmware, memory and clock.

use crate::tables::vocabulary::*;

pub(in crate::tables) static OPTIONS: &[OptionSpec] = &[
    option("acpi", ON_BY_DEFAULT, "Offer ACPI, which an orderly shutdown relies on"),
    option("allow-ksm", ON_BY_DEFAULT, "Let the node merge its memory pages with identical ones").since(V9),
    option("amd-sev", made_of(&AMD_SEV).called("pve-qemu-sev-fmt"), "Memory encryption on AMD processors"),
    option("arch", one_of(&["x86_64", "aarch64"]), "Processor architecture; the node's if unset"),
    option("args", TEXT, "Extra words for QEMU's command line"),
    option("balloon", INTEGER.at_least(0), "Least memory in MiB that ballooning leaves it; 0 turns ballooning off"),
    option("bios", one_of(&["seabios", "ovmf"]).or("seabios"), "Firmware: a classic BIOS, or UEFI with ovmf"),
    option("boot", made_of(&BOOT).called("pve-qm-boot"), "Which devices the firmware tries to start from"),
    option("bootdisk", matching(&BUS_DRIVE).called("pve-qm-bootdisk"), "Disk that the old style of boot calls c"),
    option("hugepages", one_of(&["any", "2", "1024"]), "Back its memory with huge pages of this many MiB"),
    option("intel-tdx", made_of(&INTEL_TDX).called("pve-qemu-tdx-fmt"), "Memory encryption on Intel processors")
        .since(V9),
    option("keephugepages", OFF_BY_DEFAULT, "Leave its huge pages reserved after it stops"),
    option("kvm", ON_BY_DEFAULT, "Run on the processor itself rather than in emulation"),
    // No default: it follows `ostype`.
    option("localtime", BOOLEAN, "Run its clock on local time rather than UTC"),
    option("machine", made_of(&MACHINE), "The emulated board"),
    option("memory", made_of(&MEMORY).or("512"), "Memory in MiB"),
    option("ostype", one_of(SYSTEMS).or("other"), "Family of the guest's system, which Proxmox tunes the VM for"),
    option("shares", INTEGER.within(0, 50_000).or("1000"), "Its claim on spare memory when ballooning shares it out"),
    option("smbios1", made_of(&SMBIOS).called("pve-qm-smbios1").max_length(512), "How the machine identifies itself"),
    option("startdate", matching(&START_DATE).or("now"), "What its clock shows at power-on"),
    option("tdf", OFF_BY_DEFAULT, "Make up for timer ticks that the guest missed"),
    // No default: create draws one, and a VM without the key has none.
    option("vmgenid", matching(&GENERATION), "Id by which the guest notices a rollback; 1 draws one, 0 gives none"),
];

const SYSTEMS: &[&str] =
    &["other", "wxp", "w2k", "w2k3", "w2k8", "wvista", "win7", "win8", "win10", "win11", "l24", "l26", "solaris"];

static BUS_DRIVE: Pattern = Pattern::new("(ide|sata|scsi|virtio)[0-9]+", "the key of a drive, such as scsi0");
static START_DATE: Pattern = Pattern::new(
    "now|[0-9]{4}(-[0-9]{1,2}){2}(T[0-9]{1,2}(:[0-9]{1,2}){2})?",
    "now, a date such as 2030-01-31, or a time such as 2030-01-31T12:00:00",
);
static GENERATION: Pattern =
    Pattern::new("[01]|[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}", "0, 1 or a UUID");

static MEMORY: Format =
    Format::of(&[&[property("current", INTEGER.at_least(16).or("512"), "Memory in MiB").bare().required()]]);

static BOOT: Format = Format::of(&[&[
    // No default: beside `order`, leaving it out is not the same as `cdn`.
    property("legacy", matching(&BOOT_LETTERS), "Old style of order, with a letter for each kind of device").bare(),
    property("order", named("pve-qm-bootdev-list").list(), "Keys of the devices to try, first to last"),
]]);
static BOOT_LETTERS: Pattern =
    Pattern::new("[acdn]{1,4}", "up to four of the letters a, c, d and n, or order= and a list of devices");

pub(super) static MACHINE: Format = Format::of(&[&[
    property("type", matching(&BOARD).max_length(40), "Chipset, and perhaps the version to stay at").bare(),
    property("aw-bits", NUMBER.within(32, 64), "Address width of the virtual IOMMU").since(V9),
    // No defaults for these two: they follow the machine's version.
    property("enable-s3", BOOLEAN, "Let the guest suspend to memory"),
    property("enable-s4", BOOLEAN, "Let the guest suspend to disk"),
    property("viommu", one_of(&["intel", "virtio"]), "Kind of virtual IOMMU to add"),
]]);
static BOARD: Pattern = Pattern::new(
    r"pc|q35|pc(-i440fx|-q35)?-[0-9]+(\.[0-9]+)+(\+pve[0-9]+)?(\.pxe)?|virt(-[0-9]+(\.[0-9]+)+)?(\+pve[0-9]+)?",
    "pc, q35, virt, or a version of one, such as pc-q35-9.2",
);

static SMBIOS: Format = Format::of(&[&[
    property("base64", OFF_BY_DEFAULT, "Decode the other values, except the UUID, from Base64"),
    property("family", matching(&BASE64), "Product line that the guest sees"),
    property("manufacturer", matching(&BASE64), "Maker's name that the guest sees"),
    property("product", matching(&BASE64), "Product name that the guest sees"),
    property("serial", matching(&BASE64), "Serial number that the guest sees"),
    property("sku", matching(&BASE64), "Stock number that the guest sees"),
    property("uuid", matching(&UUID), "Machine id that the guest sees"),
    property("version", matching(&BASE64), "Product version that the guest sees"),
]]);
static BASE64: Pattern = Pattern::new("[[:alnum:]+/]+={0,2}", "letters and digits, or Base64 together with base64=1");
static UUID: Pattern = Pattern::new("[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}", "a UUID");

static AMD_SEV: Format = Format::of(&[&[
    property("type", one_of(&["std", "es", "snp"]).max_length(3), "Generation of SEV").bare().required(),
    property("allow-smt", ON_BY_DEFAULT, "Let it run on a node with simultaneous multithreading"),
    property("kernel-hashes", OFF_BY_DEFAULT, "Include the kernel in what is measured at launch"),
    property("no-debug", OFF_BY_DEFAULT, "Forbid the node to debug it"),
    property("no-key-sharing", OFF_BY_DEFAULT, "Forbid other guests to have its key"),
]]);

static INTEL_TDX: Format = Format::of(&[&[
    property("type", one_of(&["tdx"]), "Generation of TDX").bare().required(),
    property("attestation", BOOLEAN, "Connect it to the service that signs its reports").required(),
    property("vsock-cid", INTEGER.at_least(2).or("2"), "Vsock address of that service"),
    property("vsock-port", INTEGER.at_least(0).or("4050"), "Vsock port of that service"),
]]);
