//! The privilege that each of a VM's options needs.

use drover_schema::Release;

use super::KIND;
use crate::api::guest::edit::Values;
use crate::cluster::Vmid;
use crate::disk::{Disk, is_disk_key};
use crate::options;
use crate::refusal::{Outcome, Refusal, fail};
use crate::scope::Scope;

/// Any one of the privileges allows the keys beside it. `#` stands for a slot's number.
const BY_KEY: [(&[&str], &str); 9] = [
    (&["VM.Config.CPU"], "cores cpu cpulimit cpuunits numa numa# smp sockets vcpus"),
    (&["VM.Config.Memory"], "allow-ksm balloon memory shares"),
    (&["VM.Config.HWType"], "acpi audio# hotplug kvm machine rng# scsihw smbios# tablet vga watchdog"),
    (&["VM.Config.Options"], "agent autostart bios description keyboard localtime migrate_downtime migrate_speed name"),
    (&["VM.Config.Options"], "onboot ostype protection reboot startdate startup tdf template"),
    (&["VM.PowerMgmt"], "freeze"),
    (&["VM.Config.Disk"], "boot bootdisk vmstatestorage"),
    (&["VM.Config.Network"], "net#"),
    (
        &["VM.Config.Cloudinit", "VM.Config.Network"],
        "cicustom cipassword citype ciupgrade ciuser ipconfig# nameserver searchdomain sshkeys",
    ),
];

/// These are judged by their value and not by their key.
const BY_VALUE: [&str; 6] = ["hostpci#", "serial#", "tags", "unused#", "usb#", "virtiofs#"];

/// The guest whose options are at stake, with the pool that it is about to join.
#[derive(Clone, Copy)]
pub(super) struct Subject<'a> {
    pub(super) vmid: Vmid,
    pub(super) pool: Option<&'a str>,
}

impl Subject<'_> {
    fn require(self, scope: &Scope<'_>, privilege: &str) -> Outcome {
        scope.require_on_guest(self.vmid, self.pool, &[privilege])
    }

    pub(super) fn require_key(self, scope: &Scope<'_>, key: &str) -> Outcome {
        let family = options::family(key);
        if scope.is_root() || is_disk_key(KIND, key) || BY_VALUE.contains(&family.as_str()) {
            return Ok(());
        }
        if key == "vmstate" {
            return self.require(scope, "VM.Config.Disk").and(self.require(scope, "VM.PowerMgmt"));
        }
        let Some((privileges, _)) = BY_KEY.iter().find(|(_, keys)| keys.split(' ').any(|listed| listed == family))
        else {
            fail!("only root can set '{key}' config")
        };
        scope.require_on_guest(self.vmid, self.pool, privileges)?;
        if key == "startup" { scope.require("/", "Sys.Modify") } else { Ok(()) }
    }

    /// The right to add or remove a device of the host. `verb` is for the message about a serial port.
    pub(super) fn require_device(self, scope: &Scope<'_>, key: &str, text: &str, verb: &str) -> Outcome {
        match options::family(key).as_str() {
            _ if scope.is_root() => return Ok(()),
            "serial#" if text != "socket" => fail!("only root can {verb} '{key}' config for real devices"),
            "serial#" | "usb#" | "hostpci#" | "rng#" => self.require(scope, "VM.Config.HWType")?,
            "virtiofs#" => self.require(scope, "VM.Config.Disk")?,
            _ => {}
        }
        require_mapping(scope, key, text)
    }

    pub(super) fn require_drive(self, scope: &Scope<'_>, drive: &Disk) -> Outcome {
        if drive.is_cloud_init() {
            self.require(scope, "VM.Config.Cloudinit")?;
            return self.require(scope, "VM.Config.CDROM");
        }
        self.require(scope, if drive.is_cdrom() { "VM.Config.CDROM" } else { "VM.Config.Disk" })
    }
}

/// A custom CPU model needs a privilege, unless the VM has that model already.
pub(super) fn require_cpu_model(scope: &Scope<'_>, old: Option<&str>, values: &Values) -> Outcome {
    let [old, new] = [old, values.get("cpu").map(String::as_str)].map(|text| options::properties(KIND, "cpu", text));
    let changed = new.get("cputype").filter(|model| old.get("cputype") != Some(model));
    match changed.and_then(|model| model.strip_prefix("custom-")) {
        Some(name) if scope.release >= Release::V9 => scope.require(&format!("/mapping/cpu/{name}"), "Mapping.Use"),
        Some(_) => scope.require("/nodes", "Sys.Audit"),
        None => Ok(()),
    }
}

/// The right to the host's side of a device, which a clone needs too.
pub(super) fn require_mappings(scope: &Scope<'_>, values: &Values) -> Outcome {
    values.iter().filter(|_| !scope.is_root()).try_for_each(|(key, text)| require_mapping(scope, key, text))
}

fn require_mapping(scope: &Scope<'_>, key: &str, text: &str) -> Outcome {
    let device = options::properties(KIND, key, Some(text));
    let path = match (options::family(key).as_str(), device.get("host"), device.get("mapping")) {
        ("usb#", Some(host), _) if host.eq_ignore_ascii_case("spice") => return Ok(()),
        ("usb#", Some(_), _) => fail!("only root can set '{key}' config for real devices"),
        ("hostpci#", Some(_), _) => fail!("only root can set '{key}' config for non-mapped devices"),
        ("usb#" | "hostpci#", _, None) => fail!("either 'host' or 'mapping' must be set."),
        ("hostpci#", ..) if device.get("romfile").is_some() => {
            return Err(Refusal::parameter(key, "only root@pam can set 'romfile' option"));
        }
        ("usb#", _, Some(name)) => format!("/mapping/usb/{name}"),
        ("hostpci#", _, Some(name)) => format!("/mapping/pci/{name}"),
        ("virtiofs#", ..) => format!("/mapping/dir/{}", device.get("dirid").unwrap_or_default()),
        ("rng#", ..) if device.get("source") == Some("/dev/hwrng") => "/mapping/hwrng".to_owned(),
        _ => return Ok(()),
    };
    scope.require(&path, "Mapping.Use")
}
