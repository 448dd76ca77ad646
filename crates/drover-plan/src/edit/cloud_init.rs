//! Cloud-init options reach a VM only through a drive, and a change to them has a side effect.

use drover_schema::GuestKind;

use super::{Editor, Stage};
use crate::settings::Setting;
use crate::table::traits;
use crate::volume::Backing;
use crate::{Diagnostic, Origin, Sourced};

impl Editor<'_> {
    pub(super) fn cloud_init(&mut self) {
        if self.kind != GuestKind::Qemu {
            return;
        }
        let settings = self.settings;
        let mut options = settings.iter().filter(|(_, setting)| traits(settings.kind, setting.spec).is_cloud_init);
        let wants_drive = settings.volumes().iter().any(|(_, setting)| setting.volume().backing == Backing::CloudInit);
        if self.config.cloud_init_slot().is_some() {
            let is_changed = |key: &str| self.edit.writes.contains_key(key);
            let renamed = || settings.get("name").filter(|_| is_changed("name"));
            let changed = options.find(|(key, _)| is_changed(key)).map(|(_, setting)| setting).or_else(renamed);
            if let Some(setting) = changed.filter(|_| matches!(self.around.stage, Stage::Grown { .. })) {
                self.edit.problems.push(first_boot_warning(setting.origin));
            }
        } else if let Some((_, setting)) = options.next().filter(|_| !wants_drive) {
            self.add_cloud_init_drive(setting.origin);
        }
    }

    fn add_cloud_init_drive(&mut self, origin: Origin) {
        let value = |key: &str| self.afterwards(key);
        // The slim kernels of cloud images have no driver for the controller that a q35 board puts IDE drives on.
        let avoids_ide =
            value("bios") == Some("ovmf") || value("machine").is_some_and(|machine| machine.contains("q35"));
        let ide = ["ide2", "ide0", "ide1", "ide3"].map(str::to_owned).into_iter().filter(|_| !avoids_ide);
        // From the far end, so that it is not in the way of a disk that is added later.
        let scsi = (1..=13).rev().map(|number| format!("scsi{number}"));
        let is_free = |key: &String| self.config.get(key).is_none() && self.settings.get(key).is_none();
        let Some(key) = ide.chain(scsi).find(is_free) else {
            let problem = Diagnostic::error("no-free-slot", "no slot is free for the cloud-init drive");
            return self
                .edit
                .problems
                .push(problem.at(origin, "this needs one").help("name one, as in `sata5: cloudinit`"));
        };
        let (Some(setting), Some(volume)) =
            (Setting::unwritten(self.kind, &key, origin), self.cloud_init_volume(None, origin))
        else {
            return;
        };
        self.replace(&key, &setting, None, volume);
    }

    /// The request for a new cloud-init drive. Unless a storage is named, it goes beside the first disk.
    pub(super) fn cloud_init_volume(&mut self, named: Option<Sourced<String>>, origin: Origin) -> Option<String> {
        let volumes = self.settings.volumes().into_iter().map(|(_, setting)| setting.volume());
        let wanted_disk = volumes.filter(|volume| volume.is_disk()).find_map(|volume| volume.storage);
        let beside_disk = self.first_disk_storage().or(wanted_disk).map(|id| Sourced::new(id, origin));
        let named = named.or_else(|| self.around.storage.cloned()).or(beside_disk);
        Some(format!("{}:cloudinit", self.storage_for_new_volume(named, origin)?))
    }
}

fn first_boot_warning(origin: Origin) -> Diagnostic {
    Diagnostic::warning("first-boot-reruns", "cloud-init will run its first-boot steps again")
        .at(origin, "the guest sees this change at its next boot")
        .help("it then takes itself for a new instance, and most images make new SSH host keys")
}
