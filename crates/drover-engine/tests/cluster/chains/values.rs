//! Every option and property that a config can hold, and values for them.

use std::fmt;

use drover_schema::{GuestKind, OptionSpec, PropertySpec, Release, Role, ValueSpec, ValueType, options};
use fastrand::Rng;

/// What is never drawn by itself. A name stands for an option, or for a property of any option.
const LEFT_OUT: &[&str] = &[
    // Proxmox's own to set.
    "lock",
    "uuid",
    "reported-model",
    // A template takes hardly any edit.
    "template",
    // Proxmox drops these, so drover refuses them.
    "bps",
    "bps_rd",
    "bps_wr",
    // These say which volume a slot holds, and the author has edits of their own for that.
    "file",
    "volume",
    "media",
    "format",
    "import-from",
];

const KEYS: &[&str] = &[
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPvvv//777//+++///vvv//777//+++///vvv//777// ann@example.org",
    "ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIPvvv//777//+++///vvv//777//+++///vvv//777// bob at 100%",
];
const SNIPPETS: &[&str] = &["local:snippets/a", "local:snippets/b"];

/// Values that a spec alone does not suggest, by path or by the last part of one. A release uses those that it takes.
const SAMPLES: &[(&[&str], &[&str])] = &[
    (&["hostpci.host"], &["0000:0b:00.0", "0c:00", "0d:00.0;0d:00.1"]),
    (&["hostpci.mapping"], &["gpu"]),
    (&["usb.host"], &["1234:abcd", "1-2.3", "spice"]),
    (&["usb.mapping"], &["stick"]),
    (&["net.name"], &["eth7", "lan", "wan"]),
    (&["net.mtu"], &["1", "1400", "1500"]),
    (&["numa.cpus", "hostnodes"], &["0", "0-1", "0;2-3"]),
    (&["smbios1.serial", "smbios1.product", "smbios1.version", "family", "manufacturer", "sku"], &["QUJD", "eA=="]),
    (&["cicustom.meta", "cicustom.network", "cicustom.user", "cicustom.vendor", "hookscript"], SNIPPETS),
    (&["machine.type"], &["q35", "pc", "pc-q35-8.1", "pc-i440fx-7.0"]),
    (&["memory.current"], &["512", "1024", "1500", "2048", "4096"]),
    (&["affinity"], &["0-3", "1,4-5"]),
    (&["args"], &["-no-hpet", "-smbios type=0,vendor=x"]),
    (&["balloon", "swap"], &["0", "256", "1024"]),
    (&["bootdisk"], &["scsi0", "sata1"]),
    (&["bridge"], &["vmbr0", "vmbr1"]),
    (&["cipassword"], &["first secret", "second"]),
    (&["ciuser", "serial", "model", "product", "vendor", "hv-vendor-id", "mdev", "romfile"], &["abc", "X1"]),
    (&["cores", "sockets", "smp", "vcpus"], &["1", "2", "4"]),
    (&["cputype"], &["host", "x86-64-v2-AES", "kvm64"]),
    (&["description"], &["Notes", "Two\n\n  lines: 100% #1 é"]),
    (&["device-id", "sub-device-id", "sub-vendor-id", "vendor-id"], &["0x10de", "0x8086"]),
    (&["dirid"], &["media"]),
    (&["down"], &["60", "300"]),
    (&["entrypoint"], &["/sbin/init", "/bin/app --port 80"]),
    (&["env"], &["A=1", "PATH=/bin:/usr/bin"]),
    (&["flags"], &["+aes", "-pcid;+aes"]),
    (&["gw"], &["192.0.2.1", "192.0.2.254"]),
    (&["gw6"], &["2001:db8::1", "2001:db8::fe"]),
    (&["hotplug"], &["0", "1", "disk", "network,usb", "disk,network,usb,cpu", "memory,disk", "cloudinit,network"]),
    (&["idmap"], &["passthrough", "u:0:1000:1;g:0:1000:1"]),
    (&["ip"], &["dhcp", "192.0.2.10/24", "192.0.2.11/24"]),
    (&["ip6"], &["auto", "2001:db8::10/64", "2001:db8::11/64"]),
    (&["legacy"], &["cdn", "c"]),
    (&["macaddr", "hwaddr"], &["02:00:00:00:00:0A", "02:00:00:00:00:0B"]),
    (&["mode"], &["0660", "0666"]),
    (&["mount"], &["nfs", "nfs;cifs"]),
    (&["mountoptions"], &["noatime", "nosuid;discard"]),
    (&["mp"], &["/srv/a", "/srv/b", "/srv/c", "/srv/d", "/srv/e", "/data", "/var/lib/db"]),
    (&["name", "hostname"], &["alpha", "beta-2"]),
    (&["nameserver"], &["192.0.2.53", "192.0.2.54 2001:db8::53"]),
    (&["parallel"], &["/dev/parport0", "/dev/usb/lp0"]),
    (&["path"], &["/dev/net/tun", "/dev/dri/card0"]),
    (&["phys-bits"], &["host", "40"]),
    (&["searchdomain"], &["example.org", "a.example b.example"]),
    (&["sshkeys"], KEYS),
    (&["startdate"], &["now", "2030-01-31"]),
    (&["tags"], &["web", "db;prod", "b;a"]),
    (&["timezone"], &["host", "Europe/Vienna"]),
    (&["trunks"], &["10", "10;20"]),
    (&["vmgenid"], &["0", "1"]),
    (&["vmstatestorage"], &["shared", "local-lvm"]),
    (&["wwn"], &["0x5000c500a1b2c3d4", "0x5000c500a1b2c3d5"]),
];

/// An option, or one property of it.
#[derive(Clone, Copy)]
pub(super) struct Path {
    pub(super) option: &'static OptionSpec,
    pub(super) property: Option<&'static PropertySpec>,
}

impl fmt::Debug for Path {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let property = self.property.map(|property| format!(".{}", property.name()));
        write!(formatter, "{}{}", self.option.name(), property.unwrap_or_default())
    }
}

pub(super) fn paths(kind: GuestKind, release: Release) -> Vec<Path> {
    let is_drawn =
        |it: &&OptionSpec| it.role() == Role::Config && it.exists_in(release) && !LEFT_OUT.contains(&it.name());
    options(kind).filter(is_drawn).flat_map(|option| paths_of(option, release)).collect()
}

pub(super) fn paths_of(option: &'static OptionSpec, release: Release) -> Vec<Path> {
    let Some(format) = option.format() else { return vec![Path { option, property: None }] };
    let properties = format.properties().filter(|it| it.exists_in(release) && !LEFT_OUT.contains(&it.name()));
    // An alias shares its properties with the option that it stands for, so one will do.
    let properties = properties.filter(|it| option.alias_of().is_none() || it.name() == "serial");
    properties.map(|property| Path { option, property: Some(property) }).collect()
}

impl Path {
    pub(super) fn name(self) -> &'static str {
        self.property.map_or(self.option.name(), PropertySpec::name)
    }

    pub(super) fn value(self) -> &'static ValueSpec {
        self.property.map_or(self.option.value(), PropertySpec::value)
    }

    pub(super) fn draw(self, release: Release, random: &mut Rng) -> String {
        let (spec, path) = (self.value(), format!("{self:?}"));
        let listed = |name: &str| SAMPLES.iter().find(|(names, _)| names.contains(&name)).map(|(_, values)| *values);
        let owned = |values: &[&str]| values.iter().map(|value| (*value).to_owned()).collect();
        let least = spec.minimum().unwrap_or(1);
        let mut values: Vec<String> = match (spec.value_type(), listed(&path).or_else(|| listed(self.name()))) {
            (ValueType::Boolean, _) => owned(&["0", "1"]),
            (ValueType::Choice(choices), _) => owned(choices),
            _ if path == "serial" => owned(&["socket", "/dev/ttyS0"]),
            (_, Some(values)) => owned(values),
            (ValueType::Integer | ValueType::Number, _) => {
                let whole = [least, least + 1, least + 100, spec.maximum().unwrap_or(least + 2000)];
                whole.map(|number| number.to_string()).into_iter().chain([format!("{least}.5")]).collect()
            }
            _ => Vec::new(),
        };
        values.extend(spec.default().map(str::to_owned));
        values.retain(|value| path == "sshkeys" || spec.validate(value, release).is_ok());
        random.choice(values).unwrap_or_else(|| panic!("`{path}` needs a row in SAMPLES"))
    }
}
