//! What callers rely on, by example, and what every row of the tables must have.
#![cfg(test)]

use std::collections::HashSet;

use drover_schema::{DiskSize, GuestKind, OptionSpec, Release, Role, ValueSpec, lookup, options, split_list};

use self::GuestKind::{Lxc, Qemu};

fn spec(kind: GuestKind, key: &str) -> &'static OptionSpec {
    lookup(kind, key).unwrap()
}

/// The name, description and value of every option and property.
fn rows() -> Vec<(String, &'static str, &'static ValueSpec)> {
    let mut rows = Vec::new();
    for (kind, option) in [Qemu, Lxc].into_iter().flat_map(|kind| options(kind).map(move |option| (kind, option))) {
        let name = format!("{kind} {}{}", option.name(), if option.slots().is_some() { "N" } else { "" });
        for property in option.format().into_iter().flat_map(|format| format.properties()) {
            rows.push((format!("{name}.{}", property.name()), property.description(), property.value()));
        }
        rows.push((name, option.description(), option.value()));
    }
    rows
}

#[test]
fn every_row_is_unique_and_described_in_one_line() {
    let mut seen = HashSet::new();
    for (name, description, _) in rows() {
        assert!(!description.is_empty() && !description.contains('\n') && !description.ends_with('.'), "{name}");
        assert!(seen.insert(name.clone()), "{name}");
    }
}

#[test]
fn every_default_is_valid() {
    for (name, _, value) in rows() {
        let Some(default) = value.default() else { continue };
        assert_eq!([Release::V8, Release::V9].map(|r| value.validate(default, r)), [Ok(()), Ok(())], "{name}");
    }
}

#[test]
fn every_format_name_stands_for_a_check() {
    for (name, _, value) in rows().into_iter().filter(|(.., value)| value.format_name().is_some()) {
        assert!(!value.expected().starts_with("text"), "{name}");
    }
}

#[test]
fn a_numbered_key_needs_a_plain_number_within_its_family() {
    assert_eq!((spec(Qemu, "numa").slots(), spec(Qemu, "numa7").slots()), (None, Some(8)));
    for key in ["net", "net32", "net01", "net+1", "net-0", "net٣", "net99999999999", "Net0", "cores0", "rootfs", ""] {
        assert!(lookup(Qemu, key).is_none(), "{key}");
    }
}

#[test]
fn keys_know_their_part() {
    assert_eq!(spec(Qemu, "cdrom").alias_of(), Some("ide2"));
    let roles = ["memory", "password", "unused0", "force"].map(|key| spec(Lxc, key).role());
    assert_eq!(roles, [Role::Config, Role::CreateOnly, Role::Managed, Role::Action]);
    let volumes = ["scsi0", "efidisk0", "unused0", "scsihw"].map(|key| spec(Qemu, key).is_volume());
    assert_eq!(volumes, [true, true, false, false]);
}

#[test]
fn each_release_judges_by_its_own_rules() {
    for (kind, key, text, verdicts) in [
        (Qemu, "allow-ksm", "0", [false, true]),
        (Qemu, "scsi0", "local:8,cyls=100", [true, false]),
        (Qemu, "cpu", "EPYC-Turin", [false, true]),
        (Qemu, "cpu", "host,flags=+nested-virt", [false, true]),
        (Qemu, "agent", "yes", [false, true]),
        (Qemu, "agent", "1,freeze-fs=0", [false, true]),
        (Qemu, "agent", "1,freeze-fs-on-backup=0", [true, true]),
        (Qemu, "serial0", "/dev/a,b", [true, false]),
        (Qemu, "meta", "ctime=1", [false, false]),
        (Lxc, "net0", "name=eth0,host-managed=1", [false, true]),
    ] {
        let found = [Release::V8, Release::V9].map(|release| spec(kind, key).validate(key, text, release).is_ok());
        assert_eq!(found, verdicts, "{key}: {text}");
    }
}

#[test]
fn printing_gives_one_spelling_that_every_release_takes() {
    for (kind, key, written, printed) in [
        (Qemu, "scsi0", "ssd=on,size=2048M,volume=local:8", "local:8,size=2G,ssd=1"),
        (Qemu, "ide2", "media=cdrom,file=local:iso/a=b.iso", "file=local:iso/a=b.iso,media=cdrom"),
        (Qemu, "agent", "freeze-fs=no,enabled=true", "1,freeze-fs-on-backup=0"),
        (Qemu, "startup", "up=5,0", "order=0,up=5"),
        (Lxc, "mp0", "backup=1,mp=/srv,local:8", "local:8,mp=/srv,backup=1"),
    ] {
        let option = spec(kind, key);
        assert_eq!(option.print(&option.parse(written).unwrap()), printed);
        assert_eq!([Release::V8, Release::V9].map(|r| option.validate(key, printed, r)), [Ok(()), Ok(())]);
    }
}

#[test]
fn a_refusal_names_the_property_at_fault() {
    for (key, text, property) in [
        ("net0", "virtio,tag=0", "tag"),
        ("net0", "virtio,brigde=vmbr0", "brigde"),
        ("net0", "bridge=vmbr0", "model"),
        ("net0", "virtio,tag=1,tag=2", "tag"),
        ("ipconfig0", "gw=192.0.2.1", "ip"),
        ("cpu", "hots", "cputype"),
    ] {
        assert_eq!(spec(Qemu, key).parse(text).unwrap_err().property(), Some(property), "{text}");
    }
}

#[test]
fn properties_of_a_newer_release_survive_an_edit() {
    let net = spec(Qemu, "net0");
    let mut card = net.format().unwrap().split("virtio=02:00:00:00:00:01,novelty=a=b").unwrap();
    card.set("tag", "7");
    assert_eq!(net.print(&card), "virtio=02:00:00:00:00:01,novelty=a=b,tag=7");
}

#[test]
fn values_say_what_they_expect() {
    assert_eq!(spec(Lxc, "tty").value().expected(), "a whole number from 0 to 6");
    assert_eq!(spec(Qemu, "bios").value().expected(), "one of seabios, ovmf");
    assert_eq!(spec(Lxc, "password").value().expected(), "text (at least 5 characters)");
}

#[test]
fn sizes_are_powers_of_two_and_fit_64_bits() {
    let bytes = |text| DiskSize::parse(text).map(DiskSize::bytes);
    assert_eq!(["512", "1.5K", "2GiB"].map(bytes), [Some(512), Some(1536), Some(2 << 30)]);
    assert_eq!(["", "G", "8GB", "8g", "-1G", "1.G", "1e3", "16777216T", "16777216.5T"].map(bytes), [None; 9]);
}

#[test]
fn lists_split_at_nul_if_they_have_one() {
    assert_eq!(split_list(" a,b;;c d,").collect::<Vec<_>>(), ["a", "b", "c", "d"]);
    assert_eq!(split_list("a b\0c,d").collect::<Vec<_>>(), ["a b", "c,d"]);
}
