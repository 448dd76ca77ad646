//! What a configuration makes of a state, as far as the schema tells.

use std::collections::BTreeSet;

use super::{Attribute, Block};
use crate::call::Memory;
use crate::value::{NULL, Value};

#[derive(Default)]
pub(crate) struct Proposal {
    pub(crate) planned: Value,
    /// The arguments, at the top, whose change takes a new resource.
    pub(crate) replaces: Vec<&'static str>,
    /// All that the configuration has written.
    pub(crate) named: BTreeSet<String>,
}

pub(crate) struct Rules<'a> {
    pub(crate) is_legacy: bool,
    pub(crate) is_clone: bool,
    pub(crate) memory: &'a Memory,
}

impl Proposal {
    pub(crate) fn new(block: &Block, rules: &Rules, prior: &Value, config: &Value) -> Self {
        let mut proposal = Self::default();
        let planned = proposal.object(block, rules, prior, config, "");
        let differs = |it: &&Attribute| {
            let is_first_told = rules.memory.is_imported && prior.get(it.name).is_null();
            it.replaces && !prior.is_null() && !is_first_told && prior.get(it.name) != planned.get(it.name)
        };
        Self { replaces: block.attributes.iter().filter(differs).map(|it| it.name).collect(), planned, ..proposal }
    }

    fn object(&mut self, block: &Block, rules: &Rules, prior: &Value, config: &Value, path: &str) -> Value {
        if !matches!(config, Value::Map(_)) {
            return config.clone();
        }
        let mut planned = Value::object([]);
        for attribute in &block.attributes {
            let (held, path) = (prior.get(attribute.name), format!("{path}{}", attribute.name));
            let is_open = attribute.is_computed && attribute.default.is_null();
            let value = match config.get(attribute.name) {
                Value::Null if !prior.is_null() && (is_open || attribute.is_sticky || rules.spares(&path)) => held,
                Value::Null if is_open => &Value::Unknown,
                Value::Null => &attribute.default,
                written => {
                    self.named.insert(path);
                    written
                }
            };
            let is_as_held = rules.is_legacy && !prior.is_null() && attribute.satisfies(held, value);
            planned.set(attribute.name, if is_as_held { held } else { value }.clone());
        }
        for idle in block.attributes.iter().filter(|it| !prior.is_null() && !(it.counts)(&planned)).collect::<Vec<_>>()
        {
            planned.set(idle.name, prior.get(idle.name).clone());
        }
        for inner in &block.blocks {
            let entries = match config.get(inner.name) {
                Value::Null if prior.is_null() => Value::Unknown,
                Value::Null => prior.get(inner.name).clone(),
                Value::List(written) => self.entries(inner, rules, prior.get(inner.name).items(), written, path),
                other => other.clone(),
            };
            planned.set(inner.name, entries);
        }
        planned
    }

    fn entries(&mut self, block: &Block, rules: &Rules, held: &[Value], written: &[Value], path: &str) -> Value {
        let is_spared = |position, entry: &Value| rules.spares(&format!("{path}{}.", block.label(entry, position)));
        let may_be = |at: usize, entry| held.get(at).is_some_and(|it| block.are_alike(it, entry) || !is_spared(at, it));
        let pairs: Vec<_> = block
            .pairs(held, written)
            .into_iter()
            .zip(written)
            .map(|(pair, entry)| pair.filter(|at| may_be(*at, entry)))
            .collect();
        let mut entries = Vec::new();
        for (position, (entry, pair)) in written.iter().zip(&pairs).enumerate() {
            let path = format!("{path}{}.", block.label(entry, position));
            entries.push(self.object(block, rules, pair.and_then(|at| held.get(at)).unwrap_or(&NULL), entry, &path));
            self.named.insert(path);
        }
        let stays = |&(position, entry): &(usize, &Value)| match written {
            _ if pairs.contains(&Some(position)) => false,
            [] if block.is_attribute => false,
            [] if block.is_computed || !rules.is_clone && held.iter().all(|it| block.is_plain(it)) => true,
            _ => is_spared(position, entry),
        };
        entries.extend(held.iter().enumerate().filter(stays).map(|(_, entry)| entry.clone()));
        let is_only_reordered = entries.len() == held.len() && held.iter().all(|entry| entries.contains(entry));
        let is_order_idle =
            matches!(block.slot, super::Slot::Named(..)) || block.special == Some(super::Special::Mount);
        Value::List(if is_only_reordered && is_order_idle { held.to_vec() } else { entries })
    }
}

impl Rules<'_> {
    /// An imported guest keeps what its configuration has never spoken of.
    fn spares(&self, path: &str) -> bool {
        self.is_legacy && self.memory.is_imported && !self.memory.named.contains(path)
    }
}
