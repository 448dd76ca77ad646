//! The formats that Proxmox's schema only names, because code checks them.

mod shapes;

use self::shapes::*;
use crate::disk_size::is_disk_size;
use crate::interpret::parse_hotplug;
use crate::invalid::Invalid;
use crate::parse::parse_startup;
use crate::platform::Rules;
use crate::text::{chomp, split_list};

/// Judges a parameter by the name of its format, such as `dns-name` or `pve-storage-id-list`, as the newest release
/// does. An unknown format refuses everything.
pub fn check_format(name: &str, text: &str) -> Result<(), Invalid> {
    check(name, text, Rules::AnyRelease).map_err(Invalid::in_format)
}

pub(crate) fn check(name: &str, text: &str, rules: Rules) -> Result<(), Invalid> {
    match find(name) {
        Some((format, Count::One)) => format.check(text, rules),
        Some((format, Count::List)) => split_list(text).try_for_each(|item| format.check(item, rules)),
        None => Err(Invalid::new(format!("undefined format '{name}'\n"))),
    }
}

/// What a value of this format should be, in words for a user.
pub(crate) fn expected(name: &str) -> Option<String> {
    Some(match find(name)? {
        (format, Count::One) => format.expected.to_owned(),
        (format, Count::List) => format!("a list in which each item is {}", format.expected),
    })
}

enum Count {
    One,
    List,
}

fn find(name: &str) -> Option<(&'static Named, Count)> {
    let (name, count) = name.strip_suffix("-list").map_or((name, Count::One), |item| (item, Count::List));
    Some((FORMATS.iter().find(|format| format.name == name)?, count))
}

struct Named {
    name: &'static str,
    test: Test,
    expected: &'static str,
}

enum Test {
    /// A predicate and the one message for what fails it, in which `{}` stands for the value.
    Shape(fn(&str) -> bool, &'static str),
    /// A check with several messages.
    Code(fn(&str, Rules) -> Result<(), Invalid>),
}

impl Named {
    fn check(&self, text: &str, rules: Rules) -> Result<(), Invalid> {
        match self.test {
            Test::Shape(accepts, _) if accepts(text) => Ok(()),
            Test::Shape(_, refusal) => Err(Invalid::new(refusal.replace("{}", text) + "\n")),
            Test::Code(check) => check(text, rules),
        }
    }
}

const BAD_IP: &str = "value does not look like a valid IP address";
const BAD_VOLUME: &str = "unable to parse volume ID '{}'";

static FORMATS: &[Named] = &[
    Named {
        name: "address",
        test: Test::Shape(|text| is_ip(text) || is_dns_name(text), "value does not look like a valid address: {}"),
        expected: "an IP address or a DNS name",
    },
    Named {
        name: "disk-size",
        test: Test::Shape(is_disk_size, "value does not look like a valid disk size: {}"),
        expected: "a size such as 512M, 32G or 2T",
    },
    Named {
        name: "dns-name",
        test: Test::Shape(is_dns_name, "value does not look like a valid DNS name"),
        expected: "a DNS name of letters, digits, hyphens and dots, such as web-1",
    },
    Named { name: "ip", test: Test::Shape(is_ip, BAD_IP), expected: "an IPv4 or IPv6 address" },
    Named {
        name: "ipv4",
        test: Test::Shape(is_ipv4, "value does not look like a valid IPv4 address"),
        expected: "an IPv4 address without a prefix length, such as 192.0.2.1",
    },
    Named {
        name: "ipv6",
        test: Test::Shape(is_ipv6, "value does not look like a valid IPv6 address"),
        expected: "an IPv6 address without a prefix length, such as 2001:db8::1",
    },
    Named {
        name: "lxc-ip-with-ll-iface",
        test: Test::Shape(|text| is_ip(text) || is_link_local_with_interface(text), BAD_IP),
        expected: "an IP address, such as 192.0.2.53 or fe80::1%eth0",
    },
    Named {
        name: "mac-addr",
        test: Test::Shape(is_unicast_mac, "value does not look like a valid unicast MAC address"),
        expected: "a unicast MAC address, such as 02:00:00:12:34:56",
    },
    Named {
        name: "pve-bridge-id",
        test: Test::Shape(is_bridge_id, "invalid bridge ID '{}'"),
        expected: "the name of a bridge, such as vmbr0",
    },
    Named {
        name: "pve-configid",
        test: Test::Shape(is_config_id, "invalid configuration ID '{}'"),
        expected: "a letter followed by one or more letters, digits, hyphens or underscores",
    },
    Named {
        name: "pve-cpuset",
        test: Test::Shape(is_cpu_set, "unable to parse cpuset option"),
        expected: "CPU numbers and rising ranges joined by commas, such as 0-3,8",
    },
    Named {
        name: "pve-ct-timezone",
        test: Test::Shape(|text| text == "host" || is_time_zone(text), "invalid time zone '{}'"),
        expected: "host, UTC, or the time zone of a place, such as Europe/Vienna",
    },
    Named {
        name: "pve-hotplug-features",
        test: Test::Code(|text, _| parse_hotplug(text).map(drop)),
        expected: "0, 1, or a list drawn from network, disk, cpu, memory, usb, cloudinit",
    },
    Named {
        name: "pve-ipv4-config",
        test: Test::Shape(is_ipv4_config, "value does not look like a valid ipv4 network configuration"),
        expected: "an IPv4 address with its prefix length, such as 192.0.2.10/24, or dhcp or manual",
    },
    Named {
        name: "pve-ipv6-config",
        test: Test::Shape(is_ipv6_config, "value does not look like a valid ipv6 network configuration"),
        expected: "an IPv6 address with its prefix length, such as 2001:db8::10/64, or auto, dhcp or manual",
    },
    Named {
        name: "pve-lxc-dev-string",
        test: Test::Shape(|text| text.starts_with("/dev/") && !has_dot_step(text), "{} is not a valid device path"),
        expected: "a path below /dev/ that has no . or .. in it",
    },
    Named {
        name: "pve-lxc-mp-string",
        test: Test::Shape(
            |text| !text.starts_with("../") && !has_dot_step(text),
            "{} contains illegal character sequences",
        ),
        expected: "a volume or a path that has no . or .. in it",
    },
    Named {
        name: "pve-node",
        test: Test::Shape(|text| is_dns_label(chomp(text)), "value does not look like a valid node name"),
        expected: "a node's name of letters, digits and hyphens",
    },
    Named {
        name: "pve-phys-bits",
        test: Test::Shape(is_address_width, "value must be an integer between 8 and 64 or 'host'"),
        expected: "a whole number from 8 to 64, or host",
    },
    Named {
        name: "pve-poolid",
        test: Test::Code(check_pool_id),
        expected: "a pool's name of letters, digits, dots, hyphens and underscores, with up to two slashes",
    },
    Named {
        name: "pve-qm-bootdev",
        test: Test::Shape(is_boot_device, "invalid boot device '{}'"),
        expected: "the key of a drive, network card, USB or PCI device, such as scsi0 or net0",
    },
    Named {
        name: "pve-qm-bootdisk",
        test: Test::Shape(is_drive_key, "invalid boot disk '{}'"),
        expected: "the key of a drive, such as scsi0",
    },
    Named {
        name: "pve-startup-order",
        test: Test::Code(|text, _| parse_startup(text).map(drop)),
        expected: "whole numbers for order, up and down, such as order=1,up=30",
    },
    Named {
        name: "pve-storage-id",
        test: Test::Code(check_storage_id),
        expected: "the name of a storage, such as local-lvm",
    },
    Named {
        name: "pve-tag",
        test: Test::Shape(is_tag, "invalid characters in tag"),
        expected: "a tag of letters, digits and underscores, which after its first character may also have - + and .",
    },
    Named {
        name: "pve-vmid",
        test: Test::Shape(is_vmid, "value does not look like a valid VM ID"),
        expected: "a whole number from 100 to 999999999",
    },
    Named {
        name: "pve-volume-id",
        test: Test::Shape(is_volume_id, BAD_VOLUME),
        expected: "a volume written as storage:name",
    },
    Named {
        name: "pve-volume-id-or-absolute-path",
        test: Test::Shape(is_volume_or_path, BAD_VOLUME),
        expected: "a volume written as storage:name, or an absolute path",
    },
    Named {
        name: "pve-volume-id-or-qm-path",
        test: Test::Shape(|text| matches!(text, "none" | "cdrom") || is_volume_or_path(text), BAD_VOLUME),
        expected: "a volume written as storage:name, an absolute path, none or cdrom",
    },
    Named { name: "string", test: Test::Code(|_, _| Ok(())), expected: "text" },
    Named {
        name: "urlencoded",
        test: Test::Shape(is_url_encoded, "invalid urlencoded string: {}"),
        expected: "percent-encoded text, in which a space is %20",
    },
];

fn check_storage_id(id: &str, rules: Rules) -> Result<(), Invalid> {
    if id.chars().count() < 2 && !rules.are_v8() {
        Err(Invalid::new(format!("storage ID '{id}' cannot be shorter than 2 characters\n")))
    } else if !is_storage_id(chomp(id)) {
        Err(Invalid::new(format!("storage ID '{id}' contains illegal characters\n")))
    } else {
        Ok(())
    }
}

fn check_pool_id(id: &str, _: Rules) -> Result<(), Invalid> {
    if id.trim_end_matches('/').split('/').count() > 3 {
        Err(Invalid::new(format!("pool name '{id}' nested too deeply (max levels = 3)\n")))
    } else if !chomp(id).split('/').all(|level| is_made_of(level, ".-_")) {
        Err(Invalid::new(format!("pool name '{id}' contains invalid characters\n")))
    } else {
        Ok(())
    }
}
