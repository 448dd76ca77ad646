//! Which properties a property string may have.

use crate::invalid::Invalid;
use crate::platform::{Lifetime, Release, Rules};
use crate::properties::Properties;
use crate::value::{ValueSpec, ValueType};

/// One property of a property string.
#[derive(Clone, Copy, Debug)]
pub struct PropertySpec {
    name: &'static str,
    value: ValueSpec,
    description: &'static str,
    lifetime: Lifetime,
    is_required: bool,
    is_default_key: bool,
    aliases: &'static [&'static str],
    pub(crate) name_in_v8: Option<&'static str>,
    pub(crate) requires: Option<&'static str>,
    /// The property whose value follows when one of this one's choices is used as a key, as in `virtio=<MAC>`.
    pub(crate) key_for: Option<&'static str>,
}

impl PropertySpec {
    /// Its name in the newest release.
    pub fn name(&self) -> &'static str {
        self.name
    }

    /// What its value may be.
    pub fn value(&self) -> &ValueSpec {
        &self.value
    }

    /// Whether the property string is invalid without it.
    pub fn is_required(&self) -> bool {
        self.is_required
    }

    /// Whether that release has it.
    pub fn exists_in(&self, release: Release) -> bool {
        self.lifetime.includes(release)
    }

    /// What it is for, in one line.
    pub fn description(&self) -> &'static str {
        self.description
    }

    /// Its other names, in any release.
    pub fn aliases(&self) -> impl Iterator<Item = &'static str> + use<> {
        self.name_in_v8.into_iter().chain(self.aliases.iter().copied())
    }

    /// The property that must be given along with this one.
    pub fn requires(&self) -> Option<&'static str> {
        self.requires
    }

    pub(crate) fn name_under(&self, rules: Rules) -> &'static str {
        self.name_in_v8.filter(|_| rules.are_v8()).unwrap_or(self.name)
    }

    fn answers_to(&self, name: &str, rules: Rules) -> bool {
        let is_its_name = match self.name_in_v8 {
            Some(old) if rules.are_v8() => old == name,
            old => self.name == name || old == Some(name) || self.aliases.contains(&name),
        };
        is_its_name && rules.allow(self.lifetime)
    }
}

/// A row of a table: an optional property that every release has.
pub(crate) const fn property(name: &'static str, value: ValueSpec, description: &'static str) -> PropertySpec {
    PropertySpec {
        name,
        value,
        description,
        lifetime: Lifetime::ALWAYS,
        is_required: false,
        is_default_key: false,
        aliases: &[],
        name_in_v8: None,
        requires: None,
        key_for: None,
    }
}

impl PropertySpec {
    pub(crate) const fn required(self) -> Self {
        Self { is_required: true, ..self }
    }

    /// Makes it the default key, whose value may be written without its name.
    pub(crate) const fn bare(self) -> Self {
        Self { is_default_key: true, ..self }
    }

    pub(crate) const fn since(self, first: Release) -> Self {
        Self { lifetime: Lifetime { first, ..self.lifetime }, ..self }
    }

    pub(crate) const fn until(self, last: Release) -> Self {
        Self { lifetime: Lifetime { last, ..self.lifetime }, ..self }
    }

    pub(crate) const fn also(self, aliases: &'static [&'static str]) -> Self {
        Self { aliases, ..self }
    }

    /// Gives the only name that release 8 knows. Later ones take it as an alias.
    pub(crate) const fn in_v8_called(self, name: &'static str) -> Self {
        Self { name_in_v8: Some(name), ..self }
    }

    pub(crate) const fn needs(self, other: &'static str) -> Self {
        Self { requires: Some(other), ..self }
    }

    pub(crate) const fn key_for(self, other: &'static str) -> Self {
        Self { key_for: Some(other), ..self }
    }
}

/// A check across the properties of one string, made after each has passed its own.
pub(crate) type CrossCheck = fn(&Properties, Rules) -> Result<(), Invalid>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Syntax {
    Standard,
    /// `startup` looks like a property string, but has a parser of its own.
    Startup,
}

/// The properties that one kind of property string may have.
#[derive(Debug)]
pub struct Format {
    groups: &'static [&'static [PropertySpec]],
    pub(crate) cross_check: Option<CrossCheck>,
    pub(crate) syntax: Syntax,
}

impl Format {
    /// Every property of every release, without aliases.
    pub fn properties(&self) -> impl Iterator<Item = &'static PropertySpec> + use<> {
        self.groups.iter().copied().flatten()
    }

    /// The property with this name or alias.
    pub fn property(&self, name: &str) -> Option<&'static PropertySpec> {
        self.find(name, Rules::AnyRelease)
    }

    /// The property whose value may be written without its name.
    pub fn default_key(&self) -> Option<&'static PropertySpec> {
        self.properties().find(|property| property.is_default_key)
    }

    /// For a key that is itself a value, the property it is a value of and the property that its own value sets:
    /// `virtio` gives `model` and `macaddr`.
    pub fn key_alias(&self, name: &str) -> Option<(&'static PropertySpec, &'static PropertySpec)> {
        self.properties().find_map(|property| match (property.key_for, property.value.value_type()) {
            (Some(other), ValueType::Choice(keys)) if keys.contains(&name) => Some((property, self.property(other)?)),
            _ => None,
        })
    }

    pub(crate) fn find(&self, name: &str, rules: Rules) -> Option<&'static PropertySpec> {
        self.properties().find(|property| property.answers_to(name, rules))
    }

    pub(crate) const EMPTY: Self = Self::of(&[]);

    /// Properties come in groups so that formats can share them.
    pub(crate) const fn of(groups: &'static [&'static [PropertySpec]]) -> Self {
        Self { groups, cross_check: None, syntax: Syntax::Standard }
    }

    pub(crate) const fn checked_by(self, check: CrossCheck) -> Self {
        Self { cross_check: Some(check), ..self }
    }

    pub(crate) const fn written_in(self, syntax: Syntax) -> Self {
        Self { syntax, ..self }
    }
}
