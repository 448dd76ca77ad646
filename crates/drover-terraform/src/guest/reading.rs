//! A guest's options as a state. What the last state spelled otherwise, and still holds, keeps its spelling.

use drover_engine::inventory::Guest;

use super::seen::Seen;
use super::slots::{Slots, family};
use super::{special, spelling};
use crate::schema::{Attribute, Block, Discovery, Slot, Special};
use crate::value::{NULL, Value};

struct Reader<'a> {
    schema: &'a Block,
    seen: &'a Seen,
    prior: &'a Value,
    is_clone: bool,
    is_import: bool,
}

/// With a `prior` that has no `node_name`, it is an import, and all is read.
pub(super) fn state(schema: &Block, guest: &Guest, seen: &Seen, prior: &Value) -> Value {
    let (is_clone, is_import) = (!prior.get("clone").is_zero(), prior.get("node_name").is_null());
    let mut state = Reader { schema, seen, prior, is_clone, is_import }.object(schema, prior, "");
    let is_template = seen.get("template").is_some_and(|it| it == "1");
    if !is_template {
        state.set("started", guest.status != "stopped");
    }
    if schema.block("idmap").is_some() {
        state.set("idmap", seen.id_maps.iter().filter_map(|line| id_map(line)).collect::<Value>());
    }
    let state = state.with("id", guest.vmid.to_string()).with("vm_id", guest.vmid).with("template", is_template);
    state.with("node_name", guest.node.as_str()).with("pool_id", guest.pool.as_deref().unwrap_or_default())
}

fn id_map(line: &str) -> Option<Value> {
    let [kind, inside, outside, size] = line.split_whitespace().collect::<Vec<_>>().try_into().ok()?;
    let [inside, outside, size] = [inside, outside, size].map(|it| it.parse::<u64>().ok().into());
    Some(Value::object([
        ("type", format!("{kind}id").into()),
        ("container_id", inside),
        ("host_id", outside),
        ("size", size),
    ]))
}

/// Whether a clone's argument leaves the option as its source had it. bpg writes `on_boot` in any case.
pub(super) fn is_inherited(block: &Block, attribute: &Attribute, value: &Value) -> bool {
    let is_default = value.is_null()
        || attribute.satisfies(value, &attribute.default) && attribute.satisfies(&attribute.default, value);
    ["", "user_account", "dns"].contains(&block.name)
        && is_default
        && !attribute.is_computed
        && !attribute.name.ends_with("on_boot")
}

impl Reader<'_> {
    fn object(&self, block: &Block, prior: &Value, slot: &str) -> Value {
        let kept =
            |it: &Attribute| Some(prior.get(it.name)).filter(|held| !held.is_null()).unwrap_or(&it.default).clone();
        let mut entry = Value::object([]);
        for attribute in &block.attributes {
            let is_unread = self.is_clone && is_inherited(block, attribute, prior.get(attribute.name));
            entry.set(
                attribute.name,
                spelling::read(attribute, self.seen, slot).filter(|_| !is_unread).unwrap_or_else(|| kept(attribute)),
            );
        }
        if let Slot::Named(name, _) = block.slot {
            entry.set(name, slot);
        }
        block.special.into_iter().for_each(|special| special::read(special, block, self.seen, prior, slot, &mut entry));
        for attribute in &block.attributes {
            let (found, held) = (entry.get(attribute.name), prior.get(attribute.name));
            // A zero satisfies only because it asks for nothing.
            let is_as_held = !prior.is_null()
                && attribute.satisfies(found, held)
                && (!held.is_zero() || found.is_zero() && !attribute.is_computed);
            if !(attribute.counts)(&entry) {
                entry.set(attribute.name, kept(attribute));
            } else if attribute.is_computed && held.is_null() && [Value::from(""), 0.into()].contains(found) {
                // A configuration that is generated from this must be valid.
                entry.set(attribute.name, Value::Null);
            } else if is_as_held && !(held.is_null() && (self.is_import || !attribute.default.is_null())) {
                entry.set(attribute.name, held.clone());
            }
        }
        block
            .blocks
            .iter()
            .for_each(|inner| entry.set(inner.name, self.entries(inner, prior.get(inner.name).items(), slot)));
        entry
    }

    fn entries(&self, block: &Block, held: &[Value], inherited: &str) -> Value {
        let slots = Slots { schema: self.schema, seen: self.seen, prior: &NULL, value: self.prior, is_source: false };
        let known = slots.of(block, held, inherited);
        let others = self.others(block, &slots, &known, inherited);
        let is_placed = matches!(block.slot, Slot::Position | Slot::OfInterface);
        let mut entries: Vec<(Value, bool)> = Vec::new();
        for (prior, slot) in held.iter().zip(known).chain(others.into_iter().map(|slot| (&NULL, slot))) {
            let Some(slot) = slot else {
                entries.push((if prior.is_null() { block.defaults() } else { prior.clone() }, !prior.is_null()));
                continue;
            };
            let exists = block.anchor.is_none_or(|anchor| self.holds(block, &anchor.replace("{}", &slot)));
            let entry =
                if !exists && block.is_disabled(prior) { prior.clone() } else { self.object(block, prior, &slot) };
            let entry = if block.has_switch() { entry.with("enabled", exists) } else { entry };
            let counts = if exists { !prior.is_null() || !block.is_plain(&entry) } else { block.is_disabled(prior) };
            entries.push((entry, counts));
        }
        // Where the position is the slot, a gap keeps its entry.
        let length = entries.iter().rposition(|(_, counts)| *counts).map_or(0, |last| last + 1);
        entries.into_iter().take(length).filter(|(_, counts)| *counts || is_placed).map(|(entry, _)| entry).collect()
    }

    /// The slots that the state has no entry for, and may get one for.
    fn others(&self, block: &Block, slots: &Slots, known: &[Option<String>], inherited: &str) -> Vec<Option<String>> {
        let is_sought = match block.discovery {
            Discovery::UnlessCloned => !self.is_clone || !inherited.is_empty(),
            Discovery::OnImport => self.is_import,
            Discovery::Always => true,
        };
        let numbers = || self.seen.numbers(family(block)).into_iter();
        let all: Vec<String> = match block.slot {
            _ if !is_sought => return Vec::new(),
            Slot::OfInterface => {
                let (declared, all) =
                    (slots.interfaces(), self.seen.numbers("net").into_iter().map(|it| Some(it.to_string())));
                return declared
                    .iter()
                    .cloned()
                    .chain(all.filter(|it| !declared.contains(it)))
                    .skip(known.len())
                    .collect();
            }
            Slot::Inherited => vec![inherited.to_owned()],
            Slot::Position => {
                numbers().last().into_iter().flat_map(|last| 0..=last.min(255)).map(|it| it.to_string()).collect()
            }
            Slot::Sought(_) => numbers().map(|it| it.to_string()).collect(),
            Slot::Named(_, families) => {
                let slots = families
                    .iter()
                    .flat_map(|it| self.seen.numbers(it).into_iter().map(move |number| format!("{it}{number}")));
                slots
                    .filter(|slot| self.holds(block, slot))
                    .take(if block.most == 1 { 1 } else { usize::MAX })
                    .collect()
            }
        };
        all.into_iter().map(Some).filter(|slot| !known.contains(slot)).collect()
    }

    fn holds(&self, block: &Block, option: &str) -> bool {
        let fits = match block.special {
            Some(Special::Disk) => !self.seen.is_drive(option),
            Some(Special::Cdrom) => self.seen.is_drive(option) && self.seen.cloud_init() != Some(option),
            _ => true,
        };
        fits && self.seen.has(option)
    }
}
