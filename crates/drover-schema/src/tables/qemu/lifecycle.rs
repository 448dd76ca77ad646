//! Creating, running, migrating and snapshotting a VM.

use super::machine::MACHINE;
use crate::interpret::DEFAULT_HOTPLUG;
use crate::tables::vocabulary::*;

pub(in crate::tables) static OPTIONS: &[OptionSpec] = &[
    option("autostart", OFF_BY_DEFAULT, "Meant to restart the VM after a crash, but has no effect"),
    option("freeze", OFF_BY_DEFAULT, "Start with the processors paused"),
    option("hotplug", named("pve-hotplug-features").or(DEFAULT_HOTPLUG), "What may be changed while the VM runs")
        .read_as(Parser::Hotplug),
    option("lock", one_of(LOCKS), "Operation that keeps others away from the VM"),
    option("migrate_downtime", NUMBER.at_least(0).or("0.1"), "Longest pause in seconds that a live migration aims for"),
    option("migrate_speed", INTEGER.at_least(0).or("0"), "Cap on a migration's speed in MB/s; 0 for none"),
    option("name", named("dns-name"), "The VM's name, which cloud-init also makes its host name"),
    option("reboot", ON_BY_DEFAULT, "Let the guest restart itself; otherwise a restart powers it off"),
    option("vmstatestorage", named("pve-storage-id"), "Where memory is saved for snapshots and hibernation"),
    record("meta", made_of(&ORIGIN), "When and with what the VM was made"),
    record("running-nets-host-mtu", matching(&CARD_MTUS), "MTUs of the cards when memory was saved").since(V9),
    record("runningcpu", matching(&CPU_ARGUMENT), "QEMU's CPU argument when memory was saved"),
    record("runningmachine", made_of(&MACHINE), "Machine version when memory was saved"),
    record("vmstate", named("pve-volume-id"), "Volume that holds the saved memory"),
    action("archive", TEXT.max_length(255), "Backup to restore the VM from"),
    action("background_delay", INTEGER.within(1, 30), "Seconds to wait for the update before answering with a task"),
    action("bwlimit", INTEGER.at_least(0), "Cap on a restore's speed in KiB/s"),
    action("force", BOOLEAN, "Let a restore replace a VM, or let delete destroy the volumes it detaches"),
    action("import-working-storage", named("pve-storage-id"), "Where images are unpacked on their way in"),
    action("live-restore", BOOLEAN, "Run the VM while its disks are still being filled"),
    action("skiplock", BOOLEAN, "Go ahead despite a lock, which only root@pam may ask"),
    action("storage", named("pve-storage-id"), "Where volumes go that name no storage"),
];

#[rustfmt::skip]
const LOCKS: &[&str] = &[
    "backup", "clone", "create", "migrate", "rollback", "snapshot", "snapshot-delete", "suspending", "suspended",
];

static ORIGIN: Format = Format::of(&[&[
    property("creation-qemu", matching(&VERSION), "Version of QEMU at the time"),
    property("ctime", INTEGER.at_least(0), "Moment of creation, in Unix time"),
]]);
static VERSION: Pattern = Pattern::new(r"[0-9]+(\.[0-9]+)+", "a version such as 9.2.0");

static CARD_MTUS: Pattern =
    Pattern::new("net[0-9]+=[0-9]+(,net[0-9]+=[0-9]+)*", "cards with their MTUs, such as net0=1500,net1=9000");
static CPU_ARGUMENT: Pattern = Pattern::new(r"(\+?[\w.=-]+,?)+", "a CPU model and its flags, such as kvm64,+aes");
