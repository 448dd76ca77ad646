//! How a type's arguments are declared. A guest's also say which of Proxmox's options they stand for.

mod attribute;
mod proposal;
mod validation;

pub(crate) use self::attribute::{Attribute, Spelling, Type, Wire, integer, list, map, number, of, switch, text};
pub(crate) use self::proposal::{Proposal, Rules};
use crate::value::{NULL, Value};

/// How the entries of a list of blocks find the `{}` in the names of their options.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Slot {
    /// They have none, or that of the block that they are in.
    #[default]
    Inherited,
    /// It is their position.
    Position,
    /// It is in this attribute, and begins with one of these.
    Named(&'static str, &'static [&'static str]),
    /// It is wherever the guest has the device that these attributes describe, so that removing one moves no other.
    Sought(&'static [&'static str]),
    /// It is that of the network interface in the same position.
    OfInterface,
}

/// A block that takes more than one option or property for each attribute.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Special {
    Disk,
    Cdrom,
    Firmware,
    CloudInit,
    Smbios,
    Memory,
    RootDisk,
    Mount,
    Dns,
}

/// When a read adds an entry that the state does not have.
#[derive(Clone, Copy, Default, PartialEq)]
pub(crate) enum Discovery {
    #[default]
    UnlessCloned,
    OnImport,
    Always,
}

#[derive(Clone, Default)]
pub(crate) struct Block {
    pub(crate) name: &'static str,
    pub(crate) attributes: Vec<Attribute>,
    pub(crate) blocks: Vec<Block>,
    /// 0 is no limit.
    pub(crate) most: usize,
    pub(crate) is_deprecated: bool,
    /// To Terraform it is an attribute, which may be written as blocks.
    pub(crate) is_attribute: bool,
    /// Leaving it out keeps it as it is.
    pub(crate) is_computed: bool,
    pub(crate) slot: Slot,
    /// The option that exists for as long as an entry does. With none, a missing block means its defaults.
    pub(crate) anchor: Option<&'static str>,
    pub(crate) special: Option<Special>,
    pub(crate) discovery: Discovery,
}

pub(crate) fn root(attributes: impl Into<Vec<Attribute>>) -> Block {
    Block { attributes: attributes.into(), ..Block::default() }
}

/// A block that is written once at most.
pub(crate) fn single(name: &'static str, attributes: impl Into<Vec<Attribute>>) -> Block {
    several(name, 1, attributes)
}

pub(crate) fn several(name: &'static str, most: usize, attributes: impl Into<Vec<Attribute>>) -> Block {
    Block { name, most, ..root(attributes) }
}

impl Block {
    pub(crate) fn holding(self, blocks: impl Into<Vec<Self>>) -> Self {
        Self { blocks: blocks.into(), ..self }
    }

    pub(crate) fn device(self, anchor: &'static str, slot: Slot) -> Self {
        Self { anchor: Some(anchor), slot, ..self }
    }

    pub(crate) fn special(self, special: Special) -> Self {
        Self { special: Some(special), ..self }
    }

    pub(crate) fn found(self, discovery: Discovery) -> Self {
        Self { discovery, ..self }
    }

    pub(crate) fn attribute(&self, name: &str) -> Option<&Attribute> {
        self.attributes.iter().find(|it| it.name == name)
    }

    pub(crate) fn block(&self, name: &str) -> Option<&Self> {
        self.blocks.iter().find(|it| it.name == name)
    }

    /// An entry in which nothing is written.
    pub(crate) fn defaults(&self) -> Value {
        Value::Map(self.attributes.iter().map(|it| (it.name.to_owned(), it.default.clone())).collect())
    }

    /// Whether an entry says no more than its absence would.
    pub(crate) fn is_plain(&self, entry: &Value) -> bool {
        let is_plain = |it: &Attribute| {
            it.is_computed || it.is_sticky && it.wire.is_some() || it.satisfies(entry.get(it.name), &it.default)
        };
        let are_plain = |block: &Self| entry.get(block.name).items().iter().all(|it| block.is_plain(it));
        self.anchor.is_none() && self.attributes.iter().all(is_plain) && self.blocks.iter().all(are_plain)
    }

    /// Whether an entry is there, and its device is not.
    pub(crate) fn is_disabled(&self, entry: &Value) -> bool {
        self.has_switch() && *entry.get("enabled") == Value::Bool(false)
    }

    pub(crate) fn has_switch(&self) -> bool {
        self.anchor.is_some()
            && self.attribute("enabled").is_some_and(|it| it.deprecation.is_none() || self.is_attribute)
    }

    /// The value with exactly this block's fields, each of its type.
    pub(crate) fn conformed(&self, value: &Value) -> Value {
        let Value::Map(_) = value else { return if *value == Value::Unknown { Value::Unknown } else { Value::Null } };
        let attributes = self.attributes.iter().map(|it| (it.name.to_owned(), it.kind.conformed(value.get(it.name))));
        let entries = |block: &Self| match value.get(block.name) {
            Value::Unknown => Value::Unknown,
            Value::Null if block.is_attribute => Value::Null,
            entries => entries.items().iter().map(|it| block.conformed(it)).collect(),
        };
        Value::Map(attributes.chain(self.blocks.iter().map(|it| (it.name.to_owned(), entries(it)))).collect())
    }

    fn identifiers(&self) -> &[&'static str] {
        match &self.slot {
            Slot::Named(name, _) if self.most != 1 => std::slice::from_ref(name),
            Slot::Sought(names) => names,
            _ => &[],
        }
    }

    pub(crate) fn are_alike(&self, stored: &Value, wanted: &Value) -> bool {
        self.agree_in(self.identifiers(), stored, wanted)
    }

    fn agree_in(&self, names: &[&str], stored: &Value, wanted: &Value) -> bool {
        let attributes = names.iter().filter_map(|name| self.attribute(name));
        attributes.into_iter().all(|it| it.satisfies(stored.get(it.name), wanted.get(it.name)))
    }

    /// For each of `wanted`, the position of the entry of `stored` that it is.
    pub(crate) fn pairs(&self, stored: &[Value], wanted: &[Value]) -> Vec<Option<usize>> {
        let mut free: Vec<usize> = (0..stored.len()).collect();
        let mut take = |is_it: &dyn Fn(usize) -> bool| Some(free.remove(free.iter().position(|at| is_it(*at))?));
        let alike: Vec<_> =
            wanted.iter().map(|entry| take(&|at| stored.get(at).is_some_and(|it| self.are_alike(it, entry)))).collect();
        // One that has only been renamed is still in its place.
        let may_be_renamed = |at: usize, entry: &Value| match self.special {
            _ if self.identifiers().iter().any(|name| entry.get(name).is_unknown()) => true,
            // A wrong guess would mount one's data in the other's place.
            Some(Special::Mount) => {
                stored.len() == wanted.len()
                    && stored.get(at).is_some_and(|it| self.agree_in(&["volume", "size"], it, entry))
            }
            _ => matches!(self.slot, Slot::Sought(_)),
        };
        let entries = alike.into_iter().zip(wanted).enumerate();
        entries
            .map(|(position, (found, entry))| found.or_else(|| take(&|at| at == position && may_be_renamed(at, entry))))
            .collect()
    }

    /// The entry of `stored` that each of `wanted` is, or null.
    pub(crate) fn counterparts<'a>(&self, stored: &'a Value, wanted: &Value) -> Vec<&'a Value> {
        let stored = stored.get(self.name).items();
        let pairs = self.pairs(stored, wanted.get(self.name).items());
        pairs.into_iter().map(|at| at.and_then(|at| stored.get(at)).unwrap_or(&NULL)).collect()
    }

    /// What tells an entry from the others of its list.
    fn label(&self, entry: &Value, position: usize) -> String {
        let label: String = self.identifiers().iter().map(|name| entry.text(name)).collect();
        format!("{}[{}]", self.name, if label.is_empty() { position.to_string() } else { label })
    }
}
