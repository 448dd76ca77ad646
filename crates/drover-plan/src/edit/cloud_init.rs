//! Cloud-init options reach a VM only through a drive, and a change to them has a side effect.

use drover_schema::{GuestKind, lookup};

use super::{Editor, Stage};
use crate::settings::Setting;
use crate::table::traits;
use crate::volume::{Backing, Volume, rewritten};
use crate::{Diagnostic, Origin, Sourced};

impl Editor<'_> {
    pub(super) fn cloud_init(&mut self) {
        if let Some(user_data) = &self.target.user_data {
            return self.seed(user_data);
        }
        if self.kind != GuestKind::Qemu || self.leftover_seed() {
            return;
        }
        // Many take the drive out once it has done its work. It comes back only when it has news for the guest.
        let has_news =
            !matches!(self.stage, Stage::Grown { .. }) || self.edit.writes.keys().any(|key| is_cloud_init(key));
        let lacks_drive = has_news && self.named_cloud_init_slot().is_none();
        if self.config.cloud_init_slot().is_some() {
            self.warn_of_first_boot(self.changed_cloud_init_option());
        } else if let Some(origin) = self.cloud_init_option().filter(|_| lacks_drive && !self.target.is_marked) {
            let warning = Diagnostic::warning("no-cloud-init-drive", "the VM has no cloud-init drive");
            self.edit.problems.push(
                warning.at(origin, "this has no effect without one").help("add one, as in `ide2: local-lvm:cloudinit`"),
            );
        } else if let Some(origin) = self.cloud_init_option().filter(|_| lacks_drive) {
            match (self.leaving_slot(|volume| volume.backing == Backing::CloudInit), self.free_slot(origin)) {
                (Some(other), _) => {
                    self.edit.is_held_up = true;
                    let problem =
                        Diagnostic::error("slot-conflict", "no cloud-init drive can be added for this change")
                            .at(origin, format!("the old one stays at `{other}` until the guest restarts"))
                            .help("add `--restart`, or keep that drive");
                    self.edit.problems.push(problem);
                }
                (None, Some(key)) => self.add_cloud_init_drive(&key, origin),
                (None, None) => {}
            }
        }
    }

    /// Where the first cloud-init option was written.
    pub(super) fn cloud_init_option(&self) -> Option<Origin> {
        let mut settings = self.settings.iter().map(|(_, setting)| setting);
        settings.find(|it| traits(self.kind, it.spec).is_cloud_init && !it.only_removes()).map(|it| it.origin)
    }

    /// Where a change was asked for that makes cloud-init take the guest for a new one.
    pub(super) fn changed_cloud_init_option(&self) -> Option<Origin> {
        let changes_card = |key: &str| {
            self.edit.changes.iter().any(|it| it.option == key && it.property.as_deref() == Some("macaddr"))
        };
        let mut written = self.edit.writes.keys().map(String::as_str);
        let key = written
            .clone()
            .find(|key| is_cloud_init(key))
            .or_else(|| written.find(|key| *key == "name" || changes_card(key)))?;
        self.origin_of(key)
    }

    pub(super) fn named_cloud_init_slot(&self) -> Option<&str> {
        let mut volumes = self.settings.volumes().into_iter();
        volumes.find(|(_, setting)| setting.volume().backing == Backing::CloudInit).map(|(key, _)| key)
    }

    pub(super) fn warn_of_first_boot(&mut self, cause: Option<Origin>) {
        let Some(origin) = cause.filter(|_| matches!(self.stage, Stage::Grown { .. })) else { return };
        let warning = Diagnostic::warning("first-boot-reruns", "cloud-init will run its first-boot steps again")
            .at(origin, "the guest sees this change at its next boot")
            .help("it then takes itself for a new instance, and most images make new SSH host keys");
        self.edit.problems.extend((!self.config.is_on("template")).then_some(warning));
    }

    /// A slot for a drive that cloud-init can read.
    pub(super) fn free_slot(&mut self, origin: Origin) -> Option<String> {
        let value = |key: &str| self.afterwards(key);
        // The slim kernels of cloud images have no driver for the controller that a q35 board puts IDE drives on.
        let avoids_ide =
            value("bios") == Some("ovmf") || value("machine").is_some_and(|machine| machine.contains("q35"));
        let ide = ["ide2", "ide0", "ide1", "ide3"].map(str::to_owned).into_iter().filter(|_| !avoids_ide);
        // From the far end, so that it is not in the way of a disk that is added later.
        let scsi = (1..=13).rev().map(|number| format!("scsi{number}"));
        let is_empty = |key: &str| self.config.get(key).or(self.config.active(key)).is_none();
        let is_free = |key: &String| is_empty(key) && self.settings.get(key).is_none() && !self.settings.removes(key);
        let slot = ide.chain(scsi).find(is_free);
        let problem = Diagnostic::error("no-free-slot", "no slot is free for the cloud-init drive");
        let problem = problem.at(origin, "this needs one").help("name one, as in `sata5: cloudinit`");
        self.edit.problems.extend(slot.is_none().then_some(problem));
        slot
    }

    pub(super) fn add_cloud_init_drive(&mut self, key: &str, origin: Origin) {
        let (Some(setting), Some(volume)) =
            (Setting::unwritten(self.kind, key, origin), self.cloud_init_volume(None, origin))
        else {
            return;
        };
        let old = self.config.get(key).map(str::to_owned);
        self.replace(key, &setting, old.as_deref(), volume);
    }

    /// Proxmox frees a pending drive whenever its slot is written, so the write has to ask for a new one.
    pub(super) fn renew_cloud_init_drive(&mut self, key: &str, present: &Volume) {
        let request = present.storage.as_ref().map(|storage| format!("{storage}:cloudinit"));
        let changes = [("file", request.as_deref()), ("size", None)];
        let text = self.edit.writes.get(key).and_then(|text| rewritten(self.kind, key, text, &changes));
        self.edit.writes.extend(text.map(|text| (key.to_owned(), text)));
    }

    /// The request for a new cloud-init drive. Unless a storage is named, it goes beside the first disk.
    pub(super) fn cloud_init_volume(&mut self, named: Option<Sourced<String>>, origin: Origin) -> Option<String> {
        let volumes = self.settings.volumes().into_iter().map(|(_, setting)| setting.volume());
        let wanted_disk = volumes.filter(|volume| volume.is_disk()).find_map(|volume| volume.storage);
        let beside_disk = self.first_disk_storage().or(wanted_disk).map(|id| Sourced::new(id, origin));
        let named = named.or_else(|| self.target.storage.clone()).or(beside_disk);
        Some(format!("{}:cloudinit", self.storage_for_new_volume(named, origin)?))
    }
}

fn is_cloud_init(key: &str) -> bool {
    lookup(GuestKind::Qemu, key).is_some_and(|spec| traits(GuestKind::Qemu, spec).is_cloud_init)
}
