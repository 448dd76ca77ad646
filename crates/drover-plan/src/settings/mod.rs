//! A guest's options once they have a meaning: merged, checked, and spelled as Proxmox wants them.

mod kind;
mod read;

use std::collections::BTreeMap;
use std::fmt;

use drover_schema::{GuestKind, OptionSpec, Properties, lookup};

pub(crate) use self::kind::{infer_kind, stated_kind};
pub(crate) use self::read::read;
use crate::config::slot_rank;
use crate::volume::Volume;
use crate::{Origin, table};

/// What is wanted of one guest's options.
#[derive(Clone)]
pub(crate) struct Settings {
    pub(crate) kind: GuestKind,
    pub(crate) entries: BTreeMap<String, Setting>,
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
    origins: BTreeMap<String, Origin>,
}

impl Setting {
    fn new(spec: &'static OptionSpec, origin: Origin) -> Self {
        Self { spec, origin, text: String::new(), properties: Properties::new(), origins: BTreeMap::new() }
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

    /// Lays a stronger layer over this one.
    fn absorb(&mut self, stronger: Self) {
        table::overlay(self.spec, &mut self.properties, &stronger.properties);
        self.origins.extend(stronger.origins);
        (self.text, self.origin) = (stronger.text, stronger.origin);
    }
}

impl Settings {
    pub(crate) fn get(&self, key: &str) -> Option<&Setting> {
        self.entries.get(key)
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

    /// Those that the call that creates a guest leaves out.
    pub(crate) fn following_creation(&self) -> Self {
        let mut later = self.clone();
        later.entries.retain(|_, setting| table::traits(self.kind, setting.spec).follows_creation);
        later
    }

    /// The option's setting, which starts as `default` if the user gave none.
    pub(crate) fn or_default(&mut self, key: &str, default: &str, origin: Origin) -> Option<&mut Setting> {
        let spec = lookup(self.kind, key)?;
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

/// The option that holds a guest's name.
pub(crate) fn name_key(kind: GuestKind) -> &'static str {
    match kind {
        GuestKind::Qemu => "name",
        GuestKind::Lxc => "hostname",
    }
}

/// What people call this type of guest.
pub(crate) fn noun(kind: GuestKind) -> &'static str {
    match kind {
        GuestKind::Qemu => "VM",
        GuestKind::Lxc => "container",
    }
}
