//! Drives and mount points. A new volume goes only into an empty slot, and no write lets go of one.

use drover_schema::{DiskSize, GuestKind, Properties};

use super::{Editor, NeededFile, Stage};
use crate::settings::{Setting, noun};
use crate::storage::disk_content;
use crate::volume::{Backing, GIB, ROUNDING, Volume, allocation_text, is_firmware, volume_key};
use crate::{Change, Diagnostic, Effect, Origin, Sourced};

/// What Proxmox gives a container that names no size.
const DEFAULT_ROOT_SIZE: DiskSize = DiskSize::from_bytes(4 * GIB);

impl Editor<'_> {
    pub(super) fn volume(&mut self, key: &str, setting: &Setting) {
        let wanted = setting.volume();
        // The seed takes its place.
        if wanted.backing == Backing::CloudInit && self.target.user_data.is_some() {
            return;
        }
        match self.config.get(key).map(|text| Volume::stored(setting.spec, text)) {
            None => self.fill_slot(key, setting, &wanted),
            Some(Some(present)) => self.adjust_slot(key, setting, &wanted, &present),
            Some(None) => self.unreadable(key, setting.origin, "it is no list of properties"),
        }
        if self.kind == GuestKind::Lxc && self.edit.writes.contains_key(key) {
            self.refuse_if_protected(key, setting.origin);
        }
    }

    /// The slot that waits to be emptied, and until then holds such a volume.
    pub(super) fn leaving_slot(&self, is_it: impl Fn(&Volume) -> bool) -> Option<String> {
        let in_effect = self.config.inherited();
        let mut volumes = in_effect.volumes(self.kind).into_iter();
        volumes.find(|(key, volume)| self.config.is_leaving(key) && is_it(volume)).map(|(key, _)| key.to_owned())
    }

    fn active_volume(&self, key: &str, setting: &Setting) -> Option<Volume> {
        Volume::stored(setting.spec, self.config.active(key)?)
    }

    fn fill_slot(&mut self, key: &str, setting: &Setting, wanted: &Volume) {
        let mut properties = options_of(setting);
        let named = volume_key(setting.spec);
        let is_unique = wanted.disk_name().is_some() || wanted.backing == Backing::CloudInit;
        if let Some(other) = self.leaving_slot(|volume| is_unique && volume.backing == wanted.backing) {
            return self.hold_up(&format!("`{key}` cannot be attached"), &other, setting.origin);
        }
        match &wanted.backing {
            Backing::Media(name) => {
                properties.set(named, name);
                properties.set("media", "cdrom");
                self.need_media(setting, name);
            }
            Backing::Host(path) => properties.set(named, path),
            Backing::CloudInit => match self.config.cloud_init_slot().map(str::to_owned) {
                Some(other) => return self.refuse_slot(key, setting, &format!("the cloud-init drive is at `{other}`")),
                None => {
                    let storage = wanted.storage.clone().map(|id| Sourced::new(id, setting.origin));
                    let Some(volume) = self.cloud_init_volume(storage, setting.origin) else { return };
                    properties.set(named, volume);
                }
            },
            Backing::Disk(Some(name)) if self.config.unused().any(|(_, unused)| unused == name) => {
                properties.set(named, name);
                self.add(key, setting, &properties);
                return self.grow_once_attached(key, setting, wanted, Sourced::new(name.clone(), setting.origin));
            }
            Backing::Disk(None) if properties.get("media") == Some("cdrom") => properties.set(named, "none"),
            Backing::Disk(name) => match name.as_deref().and_then(|name| self.holder_of(name)) {
                Some(other) => {
                    let problem = Diagnostic::error("slot-conflict", format!("`{key}` cannot be set as written"))
                        .at(setting.origin, format!("this volume is at `{other}`"))
                        .help(format!("to move it here, add `unset: [{other}]`; for a new volume, write only a size"));
                    return self.edit.problems.push(problem);
                }
                None => match name.as_deref().filter(|_| !self.target.is_marked) {
                    Some(name) => {
                        properties.set(named, name);
                        wanted.size.into_iter().for_each(|size| properties.set("size", size.to_string()));
                    }
                    None => return self.allocate(key, setting, wanted, properties),
                },
            },
        }
        self.add(key, setting, &properties);
    }

    fn allocate(&mut self, key: &str, setting: &Setting, wanted: &Volume, mut properties: Properties) {
        let import = setting.properties.get("import-from");
        let size = match wanted.size {
            _ if import.is_some() => DiskSize::from_bytes(0),
            _ if is_firmware(key) => DiskSize::from_bytes(GIB),
            Some(size) if size.bytes() > 0 || self.kind == GuestKind::Lxc => size,
            None if key == "rootfs" => DEFAULT_ROOT_SIZE,
            _ => return self.edit.problems.push(needs_size(key, setting, wanted, self.kind)),
        };
        let named = wanted.storage.clone().map(|id| Sourced::new(id, setting.origin_of("storage")));
        let Some(storage) = self.storage_for_new_volume(named, setting.origin) else { return };
        properties.set(volume_key(setting.spec), allocation_text(&storage, size));
        for name in CREATION_ONLY {
            setting.properties.get(name).into_iter().for_each(|value| properties.set(name, value));
        }
        self.add(key, setting, &properties);
        if let Some(image) = import {
            self.grow_once_attached(
                key,
                setting,
                wanted,
                Sourced::new(image.to_owned(), setting.origin_of("import-from")),
            );
        }
        if let Some((slot, volume)) = self.config.unused().next() {
            let warning = Diagnostic::warning("beside-unused", format!("`{key}` gets a new, empty volume"))
                .at(setting.origin, format!("the guest also has the detached {volume}, at `{slot}`"))
                .help(format!("to attach that one instead, write `{key}: {volume}`"));
            self.edit.problems.push(warning);
        }
    }

    /// For a slot that has just been given a volume, or a copy of one, whose size the config does not tell.
    fn grow_once_attached(&mut self, key: &str, setting: &Setting, wanted: &Volume, volume: Sourced<String>) {
        let size = wanted.size.filter(|_| !is_firmware(key)).map(|size| Sourced::new(size, setting.origin_of("size")));
        let waits = self.edit.changes.last().is_some_and(|it| it.option == key && it.effect == Effect::Restart);
        match &size {
            Some(size) if waits => self.grow_later(key, None, size),
            Some(size) => self.edit.changes.push(growth(key, None, size.value, Effect::Live)),
            None => {}
        }
        let size = size.filter(|_| !self.settings.sizes_are_floors);
        self.edit.files.push(NeededFile { volume, wanted_size: size.map(|size| (key.to_owned(), size)) });
    }

    /// Only a volume that is in use can grow.
    fn grow_later(&mut self, key: &str, present: Option<DiskSize>, size: &Sourced<DiskSize>) {
        if self.leave.restarts {
            return self.edit.changes.push(growth(key, present, size.value, Effect::Restart));
        }
        let warning = Diagnostic::warning("grows-later", format!("`{key}` cannot grow until it is attached"))
            .at(size.origin, "it waits for a restart")
            .help("add `--restart`, or apply again after a restart");
        self.edit.problems.push(warning);
    }

    /// The storage that the volume names, else the guest's, else a clone's own, else the only one that suits.
    pub(super) fn storage_for_new_volume(&mut self, named: Option<Sourced<String>>, origin: Origin) -> Option<String> {
        let (content, storages) = (disk_content(self.kind), self.target.storages());
        let inherited =
            || self.first_disk_storage().filter(|_| self.target.is_clone).map(|id| Sourced::new(id, origin));
        let choice = match named.or_else(|| self.target.storage.clone()).or_else(inherited) {
            Some(named) => storages.check(&named.value, content, named.origin).map(|()| named.value),
            None => storages.only(content, origin),
        };
        // With no storages read, any valid name lets the rest be checked.
        let choice = choice.map(|id| if id.is_empty() { "unknown".to_owned() } else { id });
        let storage = choice.map_err(|problem| self.edit.problems.push(problem)).ok()?;
        self.edit.allocates_on.push(storage.clone());
        Some(storage)
    }

    pub(super) fn first_disk_storage(&self) -> Option<String> {
        self.config.volumes(self.kind).into_iter().find(|(_, volume)| volume.is_disk())?.1.storage
    }

    /// The slot or `unusedN` that has this volume.
    fn holder_of(&self, name: &str) -> Option<String> {
        let holder = self.config.slot_of(self.kind, name).or_else(|| self.config.unused_slot_of(name));
        holder.map(str::to_owned).or_else(|| self.leaving_slot(|volume| volume.disk_name() == Some(name)))
    }

    fn adjust_slot(&mut self, key: &str, setting: &Setting, wanted: &Volume, present: &Volume) {
        let mut properties = options_of(setting);
        let says_only_options =
            wanted.backing == Backing::Disk(None) && wanted.size.is_none() && wanted.storage.is_none();
        match (&wanted.backing, &present.backing) {
            _ if says_only_options => {}
            (Backing::Disk(name), Backing::Disk(_)) => {
                if let Some(other) = name.as_deref().and_then(|name| self.holder_of(name)).filter(|other| other != key)
                {
                    let why = format!("this volume is at `{other}`, and another is here");
                    let is_renumbered =
                        self.settings.wants(&other) && wanted.size.is_none_or(|it| Some(it) == present.size);
                    if !is_renumbered {
                        return self.refuse_slot(key, setting, &why);
                    }
                    let warning =
                        Diagnostic::warning("stale-volume-name", format!("`{key}` keeps the volume that it has"));
                    let help = "Proxmox numbers volumes anew when it moves them; write only the storage and size";
                    self.edit.problems.push(warning.at(setting.origin, why).help(help));
                }
                if let Some(storage) = wanted.storage.clone() {
                    self.compare_storage(key, &Sourced::new(storage, setting.origin_of("storage")), present);
                }
                self.compare_size(key, setting, wanted, present);
            }
            (Backing::CloudInit, Backing::CloudInit) => {
                if let Some(storage) =
                    present.storage.as_ref().filter(|_| wanted.storage.is_some() && wanted.storage != present.storage)
                {
                    let note = Diagnostic::note("ignored-option", format!("the cloud-init drive stays on `{storage}`"));
                    self.edit.problems.push(note.at(setting.origin, "the storage counts only for a new drive"));
                }
            }
            (Backing::Media(name), Backing::Media(old)) => {
                properties.set(volume_key(setting.spec), name);
                if name != old {
                    self.need_media(setting, name);
                }
            }
            (Backing::Host(path), Backing::Host(old)) if path == old || self.kind == GuestKind::Lxc => {
                properties.set(volume_key(setting.spec), path);
            }
            (Backing::CloudInit, Backing::Media(old)) if old == "none" || self.drops_seed(old) => {
                return self.fill_slot(key, setting, wanted);
            }
            (_, backing) => {
                let held = match backing {
                    Backing::Disk(_) => "a disk",
                    Backing::CloudInit => "the cloud-init drive",
                    Backing::Media(_) => "a CD-ROM drive",
                    Backing::Host(_) => "a path of the node",
                };
                return self.refuse_slot(key, setting, &format!("the slot holds {held}, which this would displace"));
            }
        }
        if properties.get("media").is_some_and(|media| (media == "cdrom") == present.is_disk()) {
            return self.refuse_slot(key, setting, "a disk cannot become a CD-ROM drive, nor the other way round");
        }
        self.properties(key, setting, &properties);
        if present.backing == Backing::CloudInit && self.config.is_pending(key) {
            self.renew_cloud_init_drive(key, present);
        }
    }

    fn compare_size(&mut self, key: &str, setting: &Setting, wanted: &Volume, present: &Volume) {
        let Some(size) = wanted.size.filter(|_| !is_firmware(key)) else { return };
        let origin = setting.origin_of("size");
        let is_attached = self.active_volume(key, setting).is_some_and(|active| active.backing == present.backing);
        match present.size {
            Some(present) if present < size && self.config.is_on("template") => {
                let problem = Diagnostic::error("is-a-template", format!("a template's `{key}` cannot grow"))
                    .at(origin, format!("it has {present}, and is read-only"))
                    .help(format!("write {present}, and give its clones the larger size"));
                self.edit.problems.push(problem);
            }
            Some(present) if present < size && !is_attached => {
                self.grow_later(key, Some(present), &Sourced::new(size, origin));
            }
            Some(present) if present < size => {
                // An image that has yet to be imported is foreseen with no size.
                self.edit.changes.push(growth(key, Some(present).filter(|it| it.bytes() > 0), size, Effect::Live));
                self.edit.resizes.push((key.to_owned(), size));
            }
            Some(_) if self.settings.sizes_are_floors => {}
            Some(present) => {
                let is_inherited = matches!(self.stage, Stage::New { .. }) && self.target.is_clone;
                let holder = if is_inherited { "the template" } else { "the guest" };
                self.edit.problems.extend(shrinking(key, holder, present, &Sourced::new(size, origin)));
            }
            None => {
                let warning = Diagnostic::warning("unknown-size", format!("the size of `{key}` cannot be compared"))
                    .at(origin, "Proxmox has not recorded one")
                    .help("run `qm disk rescan` or `pct rescan` on the node");
                self.edit.problems.push(warning);
            }
        }
    }

    fn need_media(&mut self, setting: &Setting, name: &str) {
        let volume = Sourced::new(name.to_owned(), setting.origin_of(volume_key(setting.spec)));
        self.edit.files.push(NeededFile { volume, wanted_size: None });
    }

    fn refuse_slot(&mut self, key: &str, setting: &Setting, why: &str) {
        let problem = Diagnostic::error("slot-conflict", format!("`{key}` cannot be set as written"))
            .at(setting.origin, why)
            .help("use a free slot, or first detach what is in the way with `unset`");
        self.edit.problems.push(problem);
    }
}

/// Properties that say how a volume is made, and that Proxmox does not keep.
const CREATION_ONLY: [&str; 2] = ["format", "import-from"];

/// The properties that say nothing about which volume it is.
fn options_of(setting: &Setting) -> Properties {
    let mut properties = setting.properties.clone();
    for name in [volume_key(setting.spec), "storage", "size"].into_iter().chain(CREATION_ONLY) {
        properties.remove(name);
    }
    properties
}

fn growth(key: &str, present: Option<DiskSize>, size: DiskSize, effect: Effect) -> Change {
    let present = present.map(|size| size.to_string());
    Change::new(key, present.as_deref(), Some(&size.to_string()), effect).of_property("size")
}

fn needs_size(key: &str, setting: &Setting, wanted: &Volume, kind: GuestKind) -> Diagnostic {
    let why = match wanted.backing {
        Backing::Disk(Some(_)) => format!("this volume is not this {}'s, so it would get a new one", noun(kind)),
        _ => "the slot is empty, so it gets a new volume".to_owned(),
    };
    Diagnostic::error("missing-size", format!("`{key}` needs a size"))
        .at(setting.origin, why)
        .help("add one, such as `size: 20G`")
}

/// The error for a wanted size below the present one.
pub(crate) fn shrinking(key: &str, holder: &str, present: DiskSize, wanted: &Sourced<DiskSize>) -> Option<Diagnostic> {
    (present.bytes().saturating_sub(wanted.value.bytes()) >= ROUNDING).then(|| {
        Diagnostic::error("disk-shrink", format!("`{key}` cannot shrink"))
            .at(wanted.origin, format!("{} is less than the {present} that {holder} has", wanted.value))
            .help(format!("Proxmox only grows disks; write {present} or more, or leave the size out"))
    })
}
