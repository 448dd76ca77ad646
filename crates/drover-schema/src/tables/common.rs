//! What virtual machines and containers have in common.

use super::vocabulary::*;
use crate::format::Syntax;

pub(super) static OPTIONS: &[OptionSpec] = &[
    option("description", TEXT.max_length(8192), "Notes about the guest, shown in the web interface"),
    option("hookscript", named("pve-volume-id"), "Snippet that the node runs around each start and stop"),
    option("onboot", OFF_BY_DEFAULT, "Start the guest when its node boots"),
    option("protection", OFF_BY_DEFAULT, "Refuse to delete the guest or its disks"),
    option("startup", made_of(&STARTUP).called("pve-startup-order"), "Its turn when the node starts or stops guests"),
    option("tags", named("pve-tag-list").list(), "Labels for sorting and finding guests"),
    option("template", OFF_BY_DEFAULT, "Mark the guest as a source for clones, which cannot itself run"),
    option("digest", TEXT.max_length(40), "Checksum of the config as last read").with_role(Role::Managed),
    record("parent", named("pve-configid").max_length(40), "Snapshot that the present state descends from"),
    record("snaptime", INTEGER.at_least(0), "When a snapshot was taken, in Unix time"),
    action("delete", named("pve-configid-list").list(), "Keys to take out of the config"),
    action("ha-managed", OFF_BY_DEFAULT, "Put the new guest under high availability").since(V9),
    action("pool", named("pve-poolid"), "Resource pool that the new guest joins"),
    action("revert", named("pve-configid-list").list(), "Keys whose pending changes are to be dropped"),
    action("start", OFF_BY_DEFAULT, "Power the guest on once it exists"),
    action("unique", BOOLEAN, "Give a restored guest fresh MAC addresses"),
];

static STARTUP: Format = Format::of(&[&[
    property("order", INTEGER.at_least(0), "Lower numbers start sooner and stop later").bare(),
    property("up", INTEGER.at_least(0), "Seconds to pause before the next guest starts"),
    property("down", INTEGER.at_least(0), "Seconds that the guest gets to shut down"),
]])
.written_in(Syntax::Startup);

/// What the network cards of both types share.
pub(super) static LINK: &[PropertySpec] = &[
    property("firewall", OFF_BY_DEFAULT, "Pass its traffic through Proxmox's firewall"),
    property("link_down", OFF_BY_DEFAULT, "Leave the virtual cable unplugged"),
    property("tag", INTEGER.within(1, 4094), "VLAN that its untagged traffic belongs to"),
];

/// What the disks of both types share.
pub(super) static PLACEMENT: &[PropertySpec] = &[
    property("replicate", ON_BY_DEFAULT, "Let replication jobs copy it"),
    property("shared", OFF_BY_DEFAULT, "Promise that every node can already reach it"),
];

pub(super) const SIZE: PropertySpec = property("size", DISK_SIZE, "How large it is; it can grow, and never shrink");
