//! The privileges that writing an option needs.

use std::collections::BTreeSet;

use drover_schema::{GuestKind, OptionSpec, Properties, Release, Role, lookup, split_list};

use super::held::LOCAL_ZONE;
use super::{Claim, Held, Scope, Weight};
use crate::Goal;
use crate::config::{Config, properties_of};
use crate::edit::Edit;
use crate::images::UNKNOWN_IMAGE;
use crate::snapshot::{Snapshot, View};
use crate::table::traits;
use crate::target::Target;
use crate::volume::{Backing, Volume, allocation, owner, storage_of, volume_key};

/// A trunk of more VLANs than this is granted with its whole bridge.
const MOST_VLANS: usize = 8;

/// Options by name, or by a family's name without its number.
type Table = &'static [(&'static str, &'static [&'static str])];

/// Only root may set any other.
const QEMU: Table = &[
    ("VM.Config.CPU", &["cores", "cpu", "cpulimit", "cpuunits", "numa", "smp", "sockets", "vcpus"]),
    ("VM.Config.Memory", &["allow-ksm", "balloon", "memory", "shares"]),
    (
        "VM.Config.HWType",
        &["acpi", "audio0", "hotplug", "kvm", "machine", "rng0", "scsihw", "smbios1", "tablet", "vga"],
    ),
    ("VM.Config.HWType", &["watchdog", "hostpci", "serial", "usb"]),
    ("VM.Config.Options", &["agent", "autostart", "bios", "description", "keyboard", "localtime", "migrate_downtime"]),
    ("VM.Config.Options", &["migrate_speed", "name", "onboot", "ostype", "protection", "reboot", "startdate"]),
    ("VM.Config.Options", &["startup", "tags", "tdf"]),
    ("VM.Config.Disk", &["boot", "bootdisk", "virtiofs", "vmstatestorage"]),
    ("VM.Config.Network", &["net"]),
    ("VM.PowerMgmt", &["freeze"]),
];

/// Any other needs `VM.Config.Options`.
const LXC: Table = &[
    ("VM.Config.CPU", &["cores", "cpulimit", "cpuunits"]),
    ("VM.Config.Memory", &["memory", "swap"]),
    ("VM.Config.Network", &["hostname", "nameserver", "net", "searchdomain"]),
    ("VM.Config.Disk", &["mp", "rootfs"]),
];

/// One option's change.
struct Write<'a> {
    view: &'a View<'a>,
    kind: GuestKind,
    key: &'a str,
    old: Option<&'a str>,
    new: Option<&'a str>,
    is_unprivileged: bool,
}

pub(crate) fn of_edit(view: &View, target: &Target, config: &Config, edit: &Edit) -> Vec<Claim> {
    let (kind, settings) = (target.settings.kind, &target.settings);
    let is_unprivileged = edit.writes.get("unprivileged").map_or(config.is_on("unprivileged"), |it| it == "1");
    let at_its_line = |key: &str, claims: Vec<Claim>| {
        let origin = settings.origin_of(key);
        claims.into_iter().map(move |claim| Claim { origin, ..claim })
    };
    let storage_in = |slot: &str| config.volume(kind, slot)?.storage;
    let mut claims = Vec::new();
    let writes = edit.writes.iter().map(|(key, text)| (key, Some(text.as_str()).filter(|text| !text.is_empty())));
    for (key, new) in writes.chain(edit.detaches.keys().map(|key| (key, None))) {
        let old = config.active(key).or(config.get(key));
        claims.extend(at_its_line(key, Write { view, kind, key, old, new, is_unprivileged }.claims()));
        let is_drive = new.is_some_and(|text| text.contains("media=cdrom") && !text.contains(":cloudinit"));
        claims.extend(keeping_boot_order(key, config.boot_order().filter(|_| is_drive)));
    }
    let resizes = edit.resizes.iter().map(|(slot, _)| (slot, storage_in(slot), "growing"));
    for (slot, storage, verb) in
        resizes.chain(edit.moves.iter().map(|it| (&it.slot, Some(it.storage.clone()), "moving")))
    {
        claims.extend(at_its_line(slot, of_handling(storage.as_deref(), &format!("{verb} `{slot}`"))));
    }
    for freeing in &edit.frees {
        claims.extend(of_freeing(kind, &freeing.volume).into_iter().map(|claim| claim.at(freeing.origin)));
    }
    if let Some((seeding, user_data)) = edit.seeding.as_ref().zip(target.user_data.as_ref()) {
        let (key, what) = (seeding.slot.as_str(), "the seed image");
        let new = format!("{}:iso/seed.iso,media=cdrom", seeding.storage);
        let mut own = Write { view, kind, key, old: config.get(key), new: Some(&new), is_unprivileged }.claims();
        own.push(Claim::new(Scope::storage(&seeding.storage), "Datastore.AllocateTemplate", what));
        own.extend(keeping_boot_order(key, config.boot_order().or(config.get("name").is_none().then(String::new))));
        claims.extend(own.into_iter().map(|claim| Claim { what: what.to_owned(), ..claim }.at(user_data.origin)));
    }
    let seed = config.seed().filter(|(slot, _)| {
        edit.seeding.is_some() || edit.writes.contains_key(*slot) || edit.detaches.contains_key(*slot)
    });
    claims.extend(seed.filter(|_| config.digest().is_some()).and_then(|(_, volume)| of_sweeping(&volume)));
    claims
}

/// Proxmox adds a CD-ROM drive that is written to the boot order, which then has to be put right.
pub(super) fn keeping_boot_order(slot: &str, order: Option<String>) -> Vec<Claim> {
    let is_added = order.is_some_and(|order| !split_list(&order).any(|device| device == slot));
    let claim = |privilege| Claim::new(Scope::Own, privilege, format!("keeping `{slot}` out of the boot order"));
    ["VM.Config.Disk", "VM.Config.Options"].into_iter().filter(|_| is_added).map(claim).collect()
}

pub(crate) fn of_handling(storage: Option<&str>, what: &str) -> Vec<Claim> {
    let space = storage.map(|id| Claim::of_space(id, what));
    [Claim::new(Scope::Own, "VM.Config.Disk", what)].into_iter().chain(space).collect()
}

pub(super) fn of_freeing(kind: GuestKind, volume: &str) -> Vec<Claim> {
    match kind {
        GuestKind::Qemu => of_handling(storage_of(volume), "freeing a disk"),
        GuestKind::Lxc => vec![Claim::new(Scope::Own, "VM.Config.Options", "freeing a volume")],
    }
}

pub(super) fn of_sweeping(seed: &str) -> Option<Claim> {
    let claim = Claim::new(Scope::storage(storage_of(seed)?), "Datastore.Allocate", "deleting its old seed image");
    Some(claim.weighing(Weight::Warning))
}

/// What a clone needs for the bridges and devices that it inherits.
pub(super) fn of_inheriting(view: &View, kind: GuestKind, config: &Config) -> Vec<Claim> {
    let inherited = config.iter().flat_map(|(key, text)| {
        let write = Write { view, kind, key, old: None, new: Some(text), is_unprivileged: true };
        let claims = match lookup(kind, key).map(|spec| spec.name()) {
            Some("net") => write.bridge(text),
            Some("hostpci" | "usb" | "virtiofs" | "rng0") => write.device(text).into_iter().collect(),
            _ => Vec::new(),
        };
        claims.into_iter().map(move |claim| Claim { what: format!("inheriting `{key}`"), ..claim })
    });
    inherited.collect()
}

/// What an option needs whatever its value, and what some values need besides, in words.
pub(crate) fn of_any_value(kind: GuestKind, key: &str, spec: &OptionSpec) -> String {
    // This is a call of its own, and no write of the option.
    if spec.name() == "template" {
        return "VM.Allocate".to_owned();
    }
    let (login, nodes, hardware, guests, facts) = Default::default();
    let snapshot = Snapshot { release: Release::LATEST, login, nodes, hardware, guests, facts };
    let view = &View::new(&snapshot, &Goal::apply());
    let (old, new) = (None, (spec.name() == "features").then_some("nesting=1"));
    let named = |claim: &Claim| claim.choices.iter().map(|(_, name)| *name).collect::<Vec<_>>().join(" or ");
    let claims = Write { view, kind, key, old, new, is_unprivileged: true }.claims();
    let always = claims
        .iter()
        .map(named)
        .map(|names| if names.is_empty() { "root@pam, with its password".to_owned() } else { names });
    let besides = match spec.name() {
        "net" => "SDN.Use on its bridge",
        "ostemplate" => "Datastore.Audit on its storage",
        "hostpci" | "usb" | "virtiofs" => "Mapping.Use on its mapping, or root@pam with none",
        "serial" => "root@pam for a port of the node",
        "features" => "root@pam for all but nesting",
        _ if spec.is_volume() && kind == GuestKind::Qemu => {
            "VM.Config.Disk or, for a CD, VM.Config.CDROM; Datastore.AllocateSpace on its storage"
        }
        _ if spec.is_volume() => "Datastore.AllocateSpace on its storage, or root@pam for a path of the node",
        _ if claims.is_empty() => "VM.Allocate",
        _ => "",
    };
    always.chain([besides.to_owned()]).filter(|it| !it.is_empty()).collect::<Vec<_>>().join("; ")
}

impl Write<'_> {
    fn own(&self, privilege: &'static str) -> Claim {
        Claim::new(Scope::Own, privilege, self.what())
    }

    fn what(&self) -> String {
        format!("`{}`", self.key)
    }

    fn properties(&self, text: Option<&str>) -> Properties {
        text.and_then(|text| properties_of(self.kind, self.key, text)).unwrap_or_default()
    }

    fn claims(&self) -> Vec<Claim> {
        // What an option that drover does not know needs is for Proxmox to say.
        let Some(spec) = lookup(self.kind, self.key) else { return Vec::new() };
        let (name, values) = (spec.name(), || self.old.into_iter().chain(self.new));
        let table = if self.kind == GuestKind::Qemu { QEMU } else { LXC };
        let listed = table.iter().find(|(_, names)| names.contains(&name)).map(|(privilege, _)| self.own(privilege));
        let mut claims = Vec::from_iter(listed);
        let on_cluster = |privilege| Claim::new(Scope::cluster(), privilege, self.what());
        match (self.kind, name) {
            (_, "net") => claims.extend(values().flat_map(|text| self.bridge(text))),
            (_, "ostemplate" | "vmstatestorage") => {
                let storage = self.new.map(|text| storage_of(text).unwrap_or(text));
                let claim = if name == "ostemplate" { Claim::of_reading } else { Claim::of_space };
                claims.extend(storage.map(|id| claim(id, self.what())));
            }
            _ if spec.role() == Role::CreateOnly => {}
            _ if spec.is_volume() => claims.extend(self.volume()),
            (GuestKind::Qemu, "hostpci" | "usb" | "serial" | "virtiofs" | "rng0") => {
                claims.extend(values().filter_map(|text| self.device(text)));
            }
            (GuestKind::Qemu, "startup") => claims.push(on_cluster("Sys.Modify")),
            (GuestKind::Qemu, "cpu") => claims.extend(self.cpu_model()),
            _ if traits(self.kind, spec).is_cloud_init => {
                claims.push(self.own("VM.Config.Cloudinit").or(Scope::Own, "VM.Config.Network"));
            }
            (GuestKind::Lxc, "features") => claims.extend(self.features()),
            (GuestKind::Lxc, "unprivileged") if !self.is_unprivileged && self.view.snapshot.release != Release::V8 => {
                claims.push(Claim { what: "a privileged container".to_owned(), ..on_cluster("Sys.Modify") });
            }
            _ if !claims.is_empty() => {}
            (GuestKind::Qemu, _) | (_, "dev" | "hookscript") => claims.push(Claim::of_root(self.what())),
            (GuestKind::Lxc, _) => claims.push(self.own("VM.Config.Options")),
        }
        claims
    }

    fn bridge(&self, text: &str) -> Vec<Claim> {
        let card = self.properties(Some(text));
        let Some(bridge) = card.get("bridge") else { return Vec::new() };
        // The zone matters only to a login whose rights differ from zone to zone, and to a list of rights.
        let is_moot = !self.view.lists_privileges && Held::of(self.view).covers("/sdn/zones", &["SDN.Use"]);
        let vnets = (!is_moot).then(|| self.view.vnets().known()).flatten();
        let listed = vnets.and_then(|vnets| vnets.get(bridge)?.get("zone")).map(String::as_str);
        // Using a VNet takes no right to list it.
        let zone = listed.or_else(|| Held::of(self.view).zone_with(bridge).filter(|_| !is_moot)).unwrap_or(LOCAL_ZONE);
        let path = format!("/sdn/zones/{zone}/{bridge}");
        let ranges = card.get("tag").into_iter().chain(card.get("trunks").into_iter().flat_map(split_list));
        let bounds = |range: &str| {
            let (first, last) = range.split_once('-').unwrap_or((range, range));
            Some(first.parse::<u16>().ok()?..=last.parse().ok()?)
        };
        let vlans: BTreeSet<u16> = ranges.filter_map(bounds).flatten().take(MOST_VLANS + 1).collect();
        let claim = |scope| Claim::new(scope, "SDN.Use", self.what());
        match vlans.first() {
            None => vec![claim(Scope::Path(path))],
            Some(first) if vlans.len() > MOST_VLANS => {
                vec![claim(Scope::Tree(path.clone())).or(Scope::Path(format!("{path}/{first}")), "SDN.Use")]
            }
            Some(_) => vlans.iter().map(|vlan| claim(Scope::Path(format!("{path}/{vlan}")))).collect(),
        }
    }

    /// The right to the node's side of a VM's device.
    fn device(&self, text: &str) -> Option<Claim> {
        let (spec, device) = (lookup(self.kind, self.key)?, self.properties(Some(text)));
        let mapping = traits(self.kind, spec)
            .mapping
            .and_then(|(kind, name)| Some(format!("/mapping/{kind}/{}", device.get(name)?)));
        let is_raw = device.get("host").is_some_and(|host| !host.eq_ignore_ascii_case("spice"));
        let path = match spec.name() {
            "serial" if text != "socket" => {
                return Some(Claim::of_root(format!("`{}`, a port of the node,", self.key)));
            }
            _ if is_raw => return Some(Claim::of_root(format!("`{}` with no `mapping`", self.key))),
            _ if device.get("romfile").is_some() => return Some(Claim::of_root(format!("`{}.romfile`", self.key))),
            "rng0" => (device.get("source") == Some("/dev/hwrng")).then(|| "/mapping/hwrng".to_owned())?,
            _ => mapping?,
        };
        Some(Claim::new(Scope::Path(path), "Mapping.Use", self.what()))
    }

    fn cpu_model(&self) -> Option<Claim> {
        let (old, new) = (self.properties(self.old), self.properties(self.new));
        let model = new.get("cputype").filter(|model| old.get("cputype") != Some(model))?.strip_prefix("custom-")?;
        let (early, what) = (Scope::Path("/nodes".to_owned()), "a custom CPU model");
        Some(match self.view.snapshot.release {
            Release::V8 => Claim::new(early, "Sys.Audit", what),
            // The first versions of release 9 still ask as 8 does.
            _ => Claim::new(Scope::Path(format!("/mapping/cpu/{model}")), "Mapping.Use", what).or(early, "Sys.Audit"),
        })
    }

    fn features(&self) -> Option<Claim> {
        let (old, new) = (self.properties(self.old), self.properties(self.new));
        let mut changed =
            old.iter().chain(new.iter()).map(|(name, _)| name).filter(|name| old.get(name) != new.get(name)).peekable();
        let is_changed = changed.peek().is_some();
        match changed.find(|name| *name != "nesting") {
            _ if !self.is_unprivileged => Some(Claim::of_root("`features` of a privileged container")),
            Some(name) => Some(Claim::of_root(format!("`features.{name}`"))),
            None => is_changed.then(|| self.own("VM.Allocate")),
        }
    }

    fn volume(&self) -> Vec<Claim> {
        let Some(spec) = lookup(self.kind, self.key) else { return Vec::new() };
        let mut claims = Vec::new();
        let drives = self.old.into_iter().chain(self.new).filter(|_| self.kind == GuestKind::Qemu);
        for drive in drives.filter_map(|text| Volume::stored(spec, text)) {
            claims.extend((drive.backing == Backing::CloudInit).then(|| self.own("VM.Config.Cloudinit")));
            let is_cdrom = matches!(drive.backing, Backing::CloudInit | Backing::Media(_));
            claims.push(self.own(if is_cdrom { "VM.Config.CDROM" } else { "VM.Config.Disk" }));
        }
        let properties = self.properties(self.new);
        let is_new = properties.get(volume_key(spec)).and_then(allocation).is_some();
        let Some(volume) = self.new.and_then(|text| Volume::stored(spec, text)) else { return claims };
        claims.extend(match (&volume.backing, volume.storage.as_deref()) {
            (Backing::Host(_), _) => Some(Claim::of_root(format!("`{}`, a path of the node,", self.key))),
            (Backing::Media(name), _) if name.starts_with('/') => Some(Claim::of_root(self.what())),
            (Backing::Media(name), _) if name == "cdrom" => {
                Some(Claim::new(Scope::cluster(), "Sys.Console", self.what()))
            }
            (Backing::Media(_), Some(id)) => Some(Claim::of_reading(id, self.what())),
            (Backing::CloudInit, Some(id)) if self.old.is_none() => {
                Some(Claim::of_reading(id, self.what()).weighing(Weight::Known))
            }
            (Backing::Disk(_), Some(id)) if is_new => Some(Claim::of_space(id, self.what())),
            _ => None,
        });
        claims.extend(properties.get("import-from").filter(|source| *source != UNKNOWN_IMAGE).map(|source| {
            match storage_of(source) {
                None => Claim::of_root("importing from a path of the node"),
                Some(id) => match owner(source).filter(|_| !source.contains(":import/")) {
                    Some(vmid) => Claim::new(Scope::Guest(vmid), "VM.Clone", "importing its disk"),
                    None => Claim::of_reading(id, "the image"),
                },
            }
        }));
        claims
    }
}
