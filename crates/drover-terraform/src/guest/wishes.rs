//! A state or a plan as Proxmox's options.

use std::collections::{BTreeMap, BTreeSet};

use super::reading::is_inherited;
use super::slots::Slots;
use super::special::Writer;
use super::spelling;
use crate::problem::Path;
use crate::schema::{Block, Discovery, Slot};
use crate::value::Value;

#[derive(Clone)]
pub(super) struct Wish {
    /// `None` if Proxmox is to have nothing there.
    pub(super) text: Option<String>,
    /// It is sent only when it changes, and stays when nothing speaks of it.
    pub(super) is_lasting: bool,
    pub(super) path: Path,
}

/// By property. A whole option is under the empty name.
pub(super) type Properties = BTreeMap<String, Wish>;

#[derive(Default)]
pub(super) struct Wishes {
    pub(super) options: BTreeMap<String, Properties>,
    /// The options that are devices, and go when their blocks do.
    pub(super) anchors: BTreeSet<String>,
    /// The options of which a part is not known until the apply.
    pub(super) doubtful: BTreeSet<String>,
    /// The disks that only the node itself can import, by slot.
    pub(super) by_hand: Vec<(String, Value)>,
    pub(super) is_new: bool,
}

impl Wishes {
    /// If it `inherits`, as a clone does, what is left out is not spoken of. Otherwise that has its default.
    pub(super) fn new(slots: &Slots, inherits: bool) -> Self {
        let mut wishes = Self { is_new: slots.prior.is_null(), ..Self::default() };
        wishes.object(slots, inherits, slots.schema, slots.value, "", &Path::default());
        wishes
    }

    pub(super) fn put(&mut self, target: &str, text: Option<String>, is_lasting: bool, path: Path) {
        let (option, property) = target.split_once('.').unwrap_or((target, ""));
        self.options.entry(option.to_owned()).or_default().insert(property.to_owned(), Wish { text, is_lasting, path });
    }

    pub(super) fn says_anything_of(&self, option: &str) -> bool {
        self.options.get(option).is_some_and(|it| it.values().any(|wish| wish.text.is_some() && !wish.is_lasting))
    }

    fn object(&mut self, slots: &Slots, inherits: bool, block: &Block, entry: &Value, slot: &str, path: &Path) {
        for attribute in block.attributes.iter().filter(|it| (it.counts)(entry)) {
            let (Some(wire), value) = (&attribute.wire, entry.get(attribute.name)) else { continue };
            let (target, text) = (wire.target.replace("{}", slot), spelling::write(wire, value));
            let is_left_open = attribute.is_computed && value.is_null();
            match () {
                () if value.is_unknown() && attribute.is_computed => {}
                () if value.is_unknown() => self.doubtful.extend(target.split('.').next().map(str::to_owned)),
                () if inherits && is_inherited(block, attribute, value) => {}
                () if attribute.is_sticky && text.is_none() => {}
                () => self.put(&target, text.filter(|_| !is_left_open), attribute.is_sticky, path.then(attribute.name)),
            }
        }
        for inner in &block.blocks {
            let (entries, path) = (entry.get(inner.name).items(), path.then(inner.name));
            let has_defaults = inner.anchor.is_none()
                && inner.slot == Slot::Inherited
                && !inner.is_computed
                && inner.discovery != Discovery::OnImport;
            if entries.is_empty() && has_defaults && (!inherits || !slot.is_empty()) {
                self.object(slots, inherits, inner, &inner.defaults(), slot, &path);
            }
            for ((entry, slot), position) in entries.iter().zip(slots.of(inner, entries, slot)).zip(0..) {
                let Some(slot) = slot.filter(|_| !inner.is_disabled(entry)) else { continue };
                let (path, anchor) = (path.then(position), inner.anchor.map(|anchor| anchor.replace("{}", &slot)));
                self.object(slots, inherits, inner, entry, &slot, &path);
                if let Some(special) = inner.special {
                    let writer = Writer { wishes: self, seen: slots.seen, guest: slots.value, entry, path: &path };
                    writer.write(special, anchor.as_deref().unwrap_or_default());
                }
                self.anchors.extend(anchor);
            }
        }
    }
}
