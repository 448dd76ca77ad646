//! The options of a guest, and finding one by its key.

use crate::format::Format;
use crate::interpret::Parser;
use crate::invalid::{Invalid, UNDEFINED};
use crate::platform::{GuestKind, Lifetime, Release, Rules};
use crate::print::Style;
use crate::properties::Properties;
use crate::tables;
use crate::text::is_digits;
use crate::value::ValueSpec;

/// The option that a key such as `memory` or `net3` belongs to, in any release.
pub fn lookup(kind: GuestKind, key: &str) -> Option<&'static OptionSpec> {
    options(kind).find(|option| option.owns(key))
}

/// Every option of every release.
pub fn options(kind: GuestKind) -> impl Iterator<Item = &'static OptionSpec> {
    tables::of(kind).iter().copied().flatten()
}

/// What part a key plays.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Role {
    /// It can be set, and is stored in the guest's config.
    Config,
    /// Create takes it, and it is never stored.
    CreateOnly,
    /// Proxmox's own bookkeeping, seen in configs.
    Managed,
    /// It steers a create or update call, and is no setting of the guest.
    Action,
}

/// An option, or a family of numbered ones such as `net0` to `net31`.
#[derive(Clone, Copy, Debug)]
pub struct OptionSpec {
    name: &'static str,
    slots: Option<u32>,
    value: ValueSpec,
    description: &'static str,
    role: Role,
    lifetime: Lifetime,
    alias_of: Option<&'static str>,
    is_parameter: bool,
    parser: Parser,
}

impl OptionSpec {
    /// Its key, or for a family the part before the number. QEMU has both `numa` and a family of that name.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// How many keys a family has. They are numbered from 0.
    pub fn slots(&self) -> Option<u32> {
        self.slots
    }

    /// What part it plays.
    pub fn role(&self) -> Role {
        self.role
    }

    /// What it is for, in one line.
    pub fn description(&self) -> &'static str {
        self.description
    }

    /// Whether that release has it.
    pub fn exists_in(&self, release: Release) -> bool {
        self.lifetime.includes(release)
    }

    /// The key under which Proxmox stores it, if that is another.
    pub fn alias_of(&self) -> Option<&'static str> {
        self.alias_of
    }

    /// What its value may be.
    pub fn value(&self) -> &ValueSpec {
        &self.value
    }

    /// Its properties, if its value is a property string.
    pub fn format(&self) -> Option<&'static Format> {
        self.value.format()
    }

    /// Whether it attaches a volume to the guest.
    pub fn is_volume(&self) -> bool {
        self.role == Role::Config && matches!(self.parser, Parser::Drive | Parser::RootDisk | Parser::MountPoint)
    }

    /// Judges a parameter as the create and update calls do before their handlers run. `key` appears in messages.
    ///
    /// An option that the release lacks, or that only Proxmox writes, is refused as undefined.
    pub fn validate(&self, key: &str, text: &str, release: Release) -> Result<(), Invalid> {
        if !self.is_parameter || !self.exists_in(release) {
            return Err(Invalid::new(UNDEFINED));
        }
        self.value.check(key, text, Rules::Of(release))
    }

    /// Takes a property string apart and judges it, allowing what any release allows.
    ///
    /// Aliases are resolved and booleans become `0` or `1`. Nothing is added, and other values stay as written. A
    /// valid value that is no property string has no properties.
    pub fn parse(&self, text: &str) -> Result<Properties, Invalid> {
        match self.format() {
            Some(format) => format.parse("", text, Rules::AnyRelease),
            None => self.value.check("", text, Rules::AnyRelease).map(|()| Properties::new()),
        }
    }

    /// Writes properties, known or not, in Proxmox's order and in a spelling that every release accepts.
    ///
    /// The grammar has no quoting: a value with a comma in it reads back as several items. No properties give
    /// the empty text, which Proxmox may refuse: delete the option instead.
    pub fn print(&self, properties: &Properties) -> String {
        self.format().unwrap_or(&Format::EMPTY).print(properties, Style::Lossless)
    }

    /// What Proxmox's own parser for this option makes of a value. It refuses some that [`Self::validate`] accepts.
    ///
    /// Sizes become bytes. A drive gains `interface` and `index`, a container's volume or network card gains `type`,
    /// and `hotplug` gives each feature the value `1`. No MAC address is made up. Where Proxmox refuses a drive
    /// without a word, the message is ours.
    pub fn interpret(&self, key: &str, text: &str) -> Result<Properties, Invalid> {
        self.parser.refine(key, text, self.parse(text)?)
    }

    /// What Proxmox's own printer makes of the result of [`Self::interpret`].
    pub fn reprint(&self, properties: &Properties) -> String {
        self.parser.reprint(self.format().unwrap_or(&Format::EMPTY), properties)
    }

    fn owns(&self, key: &str) -> bool {
        let Some(suffix) = key.strip_prefix(self.name) else { return false };
        let Some(slots) = self.slots else { return suffix.is_empty() };
        let is_plain_number = is_digits(suffix) && (suffix == "0" || !suffix.starts_with('0'));
        is_plain_number && suffix.parse().is_ok_and(|slot: u32| slot < slots)
    }
}

/// A row of a table: a stored option that every release has.
pub(crate) const fn option(name: &'static str, value: ValueSpec, description: &'static str) -> OptionSpec {
    OptionSpec {
        name,
        slots: None,
        value,
        description,
        role: Role::Config,
        lifetime: Lifetime::ALWAYS,
        alias_of: None,
        is_parameter: true,
        parser: Parser::Plain,
    }
}

/// A row for the keys `<name>0` up to, but not including, `<name><slots>`.
pub(crate) const fn family(name: &'static str, slots: u32, value: ValueSpec, description: &'static str) -> OptionSpec {
    OptionSpec { slots: Some(slots), ..option(name, value, description) }
}

/// A row for a parameter that steers a call.
pub(crate) const fn action(name: &'static str, value: ValueSpec, description: &'static str) -> OptionSpec {
    option(name, value, description).with_role(Role::Action)
}

/// A row for a key that Proxmox writes and no call takes.
pub(crate) const fn record(name: &'static str, value: ValueSpec, description: &'static str) -> OptionSpec {
    OptionSpec { role: Role::Managed, is_parameter: false, ..option(name, value, description) }
}

impl OptionSpec {
    pub(crate) const fn with_role(self, role: Role) -> Self {
        Self { role, ..self }
    }

    pub(crate) const fn since(self, first: Release) -> Self {
        Self { lifetime: Lifetime { first, ..self.lifetime }, ..self }
    }

    pub(crate) const fn stored_as(self, key: &'static str) -> Self {
        Self { alias_of: Some(key), ..self }
    }

    pub(crate) const fn read_as(self, parser: Parser) -> Self {
        Self { parser, ..self }
    }
}
