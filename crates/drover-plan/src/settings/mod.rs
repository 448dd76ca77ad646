//! A guest's options once they have a meaning: merged, checked, and spelled as Proxmox wants them.

mod hints;
mod kind;
mod read;
mod unchecked;
mod unset;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use drover_schema::{GuestKind, OptionSpec, Properties, lookup};

pub(crate) use self::kind::{infer_kind, read_network, stated_kind};
pub(crate) use self::read::{read, unknown_option};
use crate::config::slot_rank;
use crate::volume::{Volume, volume_key};
use crate::{Image, Origin, Sourced, table};

/// What is wanted of one guest's options.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) kind: GuestKind,
    pub(crate) entries: BTreeMap<String, Setting>,
    /// The options that are to go, and those of drover's own keys that `unset` names.
    pub(crate) removals: BTreeMap<String, Origin>,
    /// Options that drover does not know.
    pub(crate) foreign: BTreeMap<String, Sourced<String>>,
    /// A container's `lxc.*` lines, which the API can only read.
    pub(crate) raw_lines: BTreeMap<String, Sourced<Vec<String>>>,
    pub(crate) template: Option<Sourced<bool>>,
    /// Whether a disk may be larger than its size says.
    pub(crate) sizes_are_floors: bool,
}

/// What is wanted of one option.
#[derive(Clone)]
pub(crate) struct Setting {
    pub(crate) spec: &'static OptionSpec,
    pub(crate) origin: Origin,
    /// The value of an option that has no properties.
    pub(crate) text: String,
    /// Only the properties that were asked for. A new volume is spelled as `storage` and `size`.
    pub(crate) properties: Properties,
    /// The properties that are to go.
    pub(crate) removals: BTreeSet<String>,
    /// The ISO for a drive, until it is known where that is on the guest's node.
    pub(crate) image: Option<Image>,
    /// Whether Proxmox alone is to judge it.
    pub(crate) is_unchecked: bool,
    origins: BTreeMap<String, Origin>,
}

impl Setting {
    fn new(spec: &'static OptionSpec, origin: Origin) -> Self {
        let (text, properties, removals, origins) = Default::default();
        Self { spec, origin, text, properties, removals, image: None, is_unchecked: false, origins }
    }

    /// A setting for an option that drover adds because of what was written at `origin`.
    pub(crate) fn unwritten(kind: GuestKind, key: &str, origin: Origin) -> Option<Self> {
        Some(Self::new(lookup(kind, key)?, origin))
    }

    pub(crate) fn origin_of(&self, property: &str) -> Origin {
        self.origins.get(property).copied().unwrap_or(self.origin)
    }

    pub(crate) fn set(&mut self, property: &str, value: &str, origin: Origin) {
        self.properties.set(property, value);
        self.origins.insert(property.to_owned(), origin);
    }

    pub(crate) fn volume(&self) -> Volume {
        Volume::of(self.spec, &self.properties)
    }

    /// Whether it asks nothing of a guest that lacks the option.
    pub(crate) fn only_removes(&self) -> bool {
        self.properties.is_empty() && !self.removals.is_empty()
    }

    /// Lays a stronger layer over this one.
    fn absorb(&mut self, stronger: Self) {
        table::overlay(self.spec, &mut self.properties, &stronger.properties);
        self.removals.retain(|name| stronger.properties.get(name).is_none());
        for name in stronger.removals {
            self.properties.remove(&name);
            self.removals.insert(name);
        }
        let names_volume = [volume_key(self.spec), "storage"].iter().any(|it| stronger.properties.get(it).is_some());
        self.image = stronger.image.or(self.image.take().filter(|_| !names_volume));
        self.is_unchecked |= stronger.is_unchecked;
        self.origins.extend(stronger.origins);
        (self.text, self.origin) = (stronger.text, stronger.origin);
    }
}

impl Settings {
    fn new(kind: GuestKind) -> Self {
        let (entries, removals, foreign, raw_lines) = Default::default();
        Self { kind, entries, removals, foreign, raw_lines, template: None, sizes_are_floors: false }
    }

    pub(crate) fn removes(&self, key: &str) -> bool {
        self.removals.contains_key(key)
    }

    /// Whether the guest is to have this option.
    pub(crate) fn wants(&self, key: &str) -> bool {
        self.get(key).is_some_and(|setting| !setting.only_removes())
    }

    /// Where it is asked that the guest be a template.
    pub(crate) fn wants_template(&self) -> Option<Origin> {
        self.template.as_ref().filter(|template| template.value).map(|template| template.origin)
    }

    pub(crate) fn get(&self, key: &str) -> Option<&Setting> {
        self.entries.get(key)
    }

    /// Where an option was set or unset.
    pub(crate) fn origin_of(&self, option: &str) -> Option<Origin> {
        let foreign = || self.foreign.get(option).map(|text| text.origin);
        self.get(option).map(|it| it.origin).or_else(foreign).or_else(|| self.removals.get(option).copied())
    }

    pub(crate) fn text(&self, key: &str) -> Option<&str> {
        self.get(key).map(|setting| setting.text.as_str())
    }

    pub(crate) fn iter(&self) -> impl Iterator<Item = (&str, &Setting)> {
        self.entries.iter().map(|(key, setting)| (key.as_str(), setting))
    }

    /// Every drive and mount point, the likeliest boot disk first.
    pub(crate) fn volumes(&self) -> Vec<(&str, &Setting)> {
        let mut volumes: Vec<_> = self.iter().filter(|(_, setting)| setting.spec.is_volume()).collect();
        volumes.sort_by_key(|(key, _)| slot_rank(key));
        volumes
    }

    /// Keeps of a slot's named volume only its storage.
    pub(crate) fn forget_volume_name(&mut self, slot: &str) {
        let Some(setting) = self.entries.get_mut(slot) else { return };
        if let Some(storage) = setting.volume().storage {
            setting.properties.remove(volume_key(setting.spec));
            setting.set("storage", &storage, setting.origin_of("storage"));
        }
    }

    /// Those that the call that creates a guest leaves out.
    pub(crate) fn following_creation(&self) -> Self {
        self.only(|_, setting| table::traits(self.kind, setting.spec).follows_creation)
    }

    /// Some of the options, and nothing else.
    pub(crate) fn only(&self, is_kept: impl Fn(&str, &Setting) -> bool) -> Self {
        let kept = self.entries.iter().filter(|(key, setting)| is_kept(key, setting));
        Self { entries: kept.map(|(key, setting)| (key.clone(), setting.clone())).collect(), ..Self::new(self.kind) }
    }

    /// The option's setting, which starts as `default` if the user gave none.
    pub(crate) fn or_default(&mut self, key: &str, default: &str, origin: Origin) -> Option<&mut Setting> {
        let spec = lookup(self.kind, key).filter(|_| !self.removes(key))?;
        Some(self.entries.entry(key.to_owned()).or_insert_with(|| match spec.format() {
            Some(format) => {
                Setting { properties: format.split(default).unwrap_or_default(), ..Setting::new(spec, origin) }
            }
            None => Setting { text: default.to_owned(), ..Setting::new(spec, origin) },
        }))
    }
}

/// Shows no value, since some are secrets.
impl fmt::Debug for Settings {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_set().entries(self.entries.keys()).finish()
    }
}

/// What people call this type of guest.
pub(crate) fn noun(kind: GuestKind) -> &'static str {
    match kind {
        GuestKind::Qemu => "VM",
        GuestKind::Lxc => "container",
    }
}
