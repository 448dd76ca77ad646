//! Which of a guest's options each entry of a list of blocks stands for.

use super::seen::Seen;
use super::spelling;
use crate::schema::{Block, Slot, Special};
use crate::value::{NULL, Value};

pub(super) struct Slots<'a> {
    pub(super) schema: &'a Block,
    pub(super) seen: &'a Seen,
    /// The state that the guest was last seen in, or null.
    pub(super) prior: &'a Value,
    pub(super) value: &'a Value,
    /// Whether `seen` is a clone's source, whose devices make way. Its mount points never do.
    pub(super) is_source: bool,
}

impl Slots<'_> {
    /// One for each entry, unless it can have none.
    pub(super) fn of(&self, block: &Block, entries: &[Value], inherited: &str) -> Vec<Option<String>> {
        let positions = 0..entries.len();
        match block.slot {
            Slot::Inherited => positions.map(|_| Some(inherited.to_owned())).collect(),
            Slot::Position => positions.map(|position| Some(position.to_string())).collect(),
            Slot::Named(name, _) => {
                entries.iter().map(|it| Some(it.text(name).to_owned()).filter(|it| !it.is_empty())).collect()
            }
            Slot::Sought(_) => self.sought(block).into_iter().map(|number| Some(number?.to_string())).collect(),
            Slot::OfInterface => {
                let cards = self.interfaces();
                positions.map(|position| cards.get(position).cloned().flatten()).collect()
            }
        }
    }

    /// A clone that declares none has those that it inherits.
    pub(super) fn interfaces(&self) -> Vec<Option<String>> {
        let declared = self.schema.block("network_interface").map(|block| self.sought(block)).unwrap_or_default();
        let is_inheriting =
            declared.is_empty() && !self.value.get("clone").is_zero() && self.prior.get("network_interface").is_zero();
        let numbers = if is_inheriting { self.seen.numbers("net").into_iter().map(Some).collect() } else { declared };
        numbers.into_iter().map(|number| Some(number?.to_string())).collect()
    }

    fn sought(&self, block: &Block) -> Vec<Option<u32>> {
        let present = self.seen.numbers(family(block));
        let mut devices: Vec<(u32, Value)> =
            present.iter().map(|&number| (number, self.device(block, number))).collect();
        let mut take = |entry: &Value| {
            let position = devices.iter().position(|(_, device)| {
                !entry.is_null() && !block.is_disabled(entry) && block.are_alike(device, entry)
            })?;
            Some(devices.remove(position).0)
        };
        let (held, entries) = (self.prior.get(block.name).items(), self.value.get(block.name).items());
        let held_at: Vec<Option<u32>> = held.iter().map(&mut take).collect();
        let pairs = block.pairs(held, entries);
        let found: Vec<Option<u32>> = entries
            .iter()
            .zip(pairs)
            .map(|(entry, pair)| pair.and_then(|at| *held_at.get(at)?).or_else(|| take(entry)))
            .collect();
        let makes_way = self.is_source && block.special != Some(Special::Mount);
        let mut free =
            (0..).filter(|number| !found.contains(&Some(*number)) && (makes_way || !present.contains(number)));
        entries
            .iter()
            .zip(&found)
            .map(|(entry, found)| found.or_else(|| free.next()).filter(|_| !block.is_disabled(entry)))
            .collect()
    }

    fn device(&self, block: &Block, number: u32) -> Value {
        let field = |it: &crate::schema::Attribute| {
            (it.name.to_owned(), spelling::read(it, self.seen, &number.to_string()).unwrap_or(NULL.clone()))
        };
        Value::Map(block.attributes.iter().map(field).collect())
    }
}

/// Such as `net`.
pub(super) fn family(block: &Block) -> &'static str {
    block.anchor.unwrap_or("ipconfig").trim_end_matches("{}")
}
