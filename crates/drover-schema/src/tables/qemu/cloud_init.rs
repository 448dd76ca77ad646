//! What Proxmox puts on a VM's cloud-init drive.

use crate::tables::vocabulary::*;

pub(in crate::tables) static OPTIONS: &[OptionSpec] = &[
    option("cicustom", made_of(&SNIPPETS).called("pve-qm-cicustom"), "Snippets to use in place of generated data"),
    option("cipassword", TEXT, "Password of the cloud-init user, which cannot be read back"),
    // No default: it follows `ostype`.
    option("citype", one_of(&["configdrive2", "nocloud", "opennebula"]), "Layout of the cloud-init drive"),
    option("ciupgrade", ON_BY_DEFAULT, "Have cloud-init update the packages at first boot"),
    option("ciuser", TEXT, "Account that cloud-init sets up in place of the image's usual one"),
    family("ipconfig", 32, made_of(&ADDRESSES).called("pve-qm-ipconfig"), "Addresses of the card with this number"),
    option("nameserver", named("address-list").list(), "DNS servers that cloud-init sets in place of the node's"),
    option("searchdomain", TEXT, "DNS search domains that cloud-init sets in place of the node's"),
    option("sshkeys", named("urlencoded"), "Keys that may log in as the cloud-init user, one to a line"),
];

static SNIPPETS: Format = Format::of(&[&[
    property("meta", named("pve-volume-id"), "Snippet with the instance's metadata"),
    property("network", named("pve-volume-id"), "Snippet with the network settings"),
    property("user", named("pve-volume-id"), "Snippet with the user data"),
    property("vendor", named("pve-volume-id"), "Snippet with the vendor data"),
]]);

// No defaults: an address family that is left out gets DHCP only if the other is left out too.
static ADDRESSES: Format = Format::of(&[&[
    property("gw", named("ipv4"), "Router for IPv4").needs("ip"),
    property("gw6", named("ipv6"), "Router for IPv6").needs("ip6"),
    property("ip", named("pve-ipv4-config"), "The card's IPv4 address, or how it gets one"),
    property("ip6", named("pve-ipv6-config"), "The card's IPv6 address, or how it gets one"),
]]);
