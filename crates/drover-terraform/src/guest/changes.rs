//! What the engine is asked for: only the options in which a plan differs from its state.

use std::collections::BTreeMap;

use drover_plan::{Origin, Sourced, Written, WrittenOption};
use drover_schema::{GuestKind, lookup};

use super::seen::Seen;
use super::slots::Slots;
use super::special::{is_volume_name, split};
use super::wishes::{Properties, Wish, Wishes};
use crate::problem::Path;
use crate::schema::Block;
use crate::value::{NULL, Value};

/// Where each value that the engine gets was written.
#[derive(Default)]
pub(super) struct Origins(std::cell::RefCell<Vec<Path>>);

impl Origins {
    pub(super) fn at<T>(&self, path: impl Into<Path>, value: T) -> Sourced<T> {
        let mut paths = self.0.borrow_mut();
        paths.push(path.into());
        Sourced::new(value, (paths.len() - 1).try_into().map_or(Origin::NONE, Origin::new))
    }

    pub(super) fn path(&self, origin: Origin) -> Path {
        usize::try_from(origin.id()).ok().and_then(|at| self.0.borrow().get(at).cloned()).unwrap_or_default()
    }

    pub(super) fn option(&self, path: impl Into<Path> + Clone, key: &str, value: Written) -> WrittenOption {
        WrittenOption::new(self.at(path.clone(), key.to_owned()), self.at(path, value))
    }
}

pub(super) struct Changes {
    /// One with no properties is removed.
    pub(super) options: BTreeMap<String, Properties>,
    /// The slots that must be emptied before they can get what is wanted. Their volumes are kept.
    pub(super) displaced: Vec<String>,
    pub(super) by_hand: Vec<(String, Value)>,
    pub(super) doubtful: Vec<String>,
    kind: GuestKind,
}

impl Changes {
    /// `prior` is null for a new guest, and `seen` may then be its source.
    pub(super) fn new(schema: &Block, seen: &Seen, prior: &Value, planned: &Value, is_source: bool) -> Self {
        let first = Self::between(schema, seen, prior, planned, is_source);
        if first.displaced.is_empty() {
            return first;
        }
        // A slot that is emptied first is told all that a new one is.
        let mut then = Self::between(schema, &seen.clone().without(&first.displaced), prior, planned, is_source);
        first.displaced.iter().for_each(|slot| _ = then.options.entry(slot.clone()).or_default());
        Self { displaced: first.displaced, ..then }
    }

    fn between(schema: &Block, seen: &Seen, prior: &Value, planned: &Value, is_source: bool) -> Self {
        let inherits = !planned.get("clone").is_zero() || !prior.get("clone").is_zero();
        let wishes = |value, inherits| Wishes::new(&Slots { schema, seen, prior, value, is_source }, inherits);
        let before = if prior.is_null() { Wishes::default() } else { wishes(prior, inherits) };
        let (spoken, after) = (wishes(planned, inherits), wishes(planned, false));
        let mut options = BTreeMap::new();
        for option in before.options.keys().chain(spoken.options.keys()) {
            let of = |wishes: &Wishes| wishes.options.get(option).cloned().unwrap_or_default();
            let is_gone = before.anchors.contains(option) && !after.anchors.contains(option);
            // What another kind of device had in the slot is not to be unset in the new one.
            let was =
                if is_gone || holding(&of(&before)) == holding(&of(&after)) { of(&before) } else { Properties::new() };
            let wanted = if is_gone {
                Some(Properties::new())
            } else {
                difference(seen, option, &was, &of(&spoken), of(&after))
            };
            options.extend(wanted.map(|wanted| (option.clone(), wanted)));
        }
        let has_cloud_init = spoken.options.values().any(|it| holding(it) == Some(Holding::CloudInit));
        let moved = seen.cloud_init().filter(|slot| has_cloud_init && !after.anchors.contains(*slot));
        let surplus = [("net", "network_device"), ("net", "network_interface"), ("serial", "serial_device")]
            .into_iter()
            .filter(|(_, block)| {
                is_source
                    && matches!(planned.get(block), Value::List(it) if !it.is_empty() || *block == "network_device")
            })
            .flat_map(|(family, _)| seen.numbers(family).into_iter().map(move |number| format!("{family}{number}")))
            .filter(|option| !after.anchors.contains(option));
        options.extend(surplus.chain(moved.map(str::to_owned)).map(|option| (option, Properties::new())));
        let may_go = |slot: &String| before.anchors.contains(slot) || seen.is_drive(slot);
        let displaced = options
            .iter()
            .filter(|(slot, wanted)| may_go(slot) && displaces(seen, slot, wanted))
            .map(|(slot, _)| slot.clone());
        let doubtful = after.doubtful.into_iter().collect();
        Self { displaced: displaced.collect(), options, by_hand: after.by_hand, doubtful, kind: seen.kind }
    }

    pub(super) fn of_new(schema: &Block, seen: &Seen, planned: &Value, is_source: bool) -> Self {
        Self::new(schema, seen, &NULL, planned, is_source)
    }

    /// The slots that must be emptied before a disk can be imported into them by hand.
    pub(super) fn in_the_way(&self) -> Vec<&String> {
        self.by_hand.iter().map(|(slot, _)| slot).filter(|slot| self.displaced.contains(slot)).collect()
    }

    /// Leaves out what cannot be asked for yet.
    pub(super) fn possible(self) -> Self {
        let later: Vec<String> = self.by_hand.iter().map(|(slot, _)| slot).chain(&self.doubtful).cloned().collect();
        self.without(&later)
    }

    /// A clone's slots can be emptied only once it exists.
    pub(super) fn possible_at_birth(self) -> Self {
        let later = self.displaced.clone();
        self.possible().without(&later)
    }

    fn without(mut self, slots: &[String]) -> Self {
        self.options.retain(|option, _| !slots.contains(option) && (option != "boot" || slots.is_empty()));
        self.displaced.retain(|slot| !slots.contains(slot));
        self
    }

    pub(super) fn written(&self, origins: &Origins) -> Vec<WrittenOption> {
        let text = |wish: &Wish, as_text: fn(String) -> Written| wish.text.clone().map_or(Written::Unset, as_text);
        let option = |(key, properties): (&String, &Properties)| {
            let format = lookup(self.kind, key).and_then(|spec| spec.format());
            let is_needed = |name: &str| format.and_then(|it| it.property(name)).is_some_and(|it| it.is_required());
            let path = properties.values().next().map(|it| it.path.clone()).unwrap_or_default();
            if let Some(whole) = properties.get("") {
                return origins.option(path, key, text(whole, Written::Whole));
            }
            let is_gone =
                properties.is_empty() || properties.iter().any(|(name, it)| it.text.is_none() && is_needed(name));
            let map =
                properties.iter().map(|(name, it)| origins.option(it.path.clone(), name, text(it, Written::Text)));
            let block = Path(path.0.rsplit_once('.').map_or(path.0.clone(), |(block, _)| block.to_owned()));
            origins.option(block, key, if is_gone { Written::Unset } else { Written::Map(map.collect()) })
        };
        self.options.iter().map(option).collect()
    }
}

/// The properties to send, if any differs. One that Proxmox lacks already need not be taken out.
fn difference(
    seen: &Seen,
    option: &str,
    before: &Properties,
    spoken: &Properties,
    mut after: Properties,
) -> Option<Properties> {
    after.retain(|name, _| before.contains_key(name) || spoken.contains_key(name));
    for (name, wish) in before.iter().filter(|(_, wish)| !wish.is_lasting) {
        after.entry(name.clone()).or_insert_with(|| Wish { text: None, ..wish.clone() });
    }
    let has =
        |name: &str| if name.is_empty() { seen.has(option) } else { seen.get(&format!("{option}.{name}")).is_some() };
    after.retain(|name, wish| wish.text.is_some() || has(name));
    let differs = |name: &String, wish: &Wish| before.get(name).is_none_or(|was| was.text != wish.text);
    after.iter().any(|(name, wish)| differs(name, wish)).then_some(())?;
    after.retain(|name, wish| !wish.is_lasting || differs(name, wish) || !seen.has(option));
    Some(after)
}

#[derive(PartialEq)]
enum Holding {
    Disk,
    Path,
    Cd,
    CloudInit,
}

fn wished<'a>(properties: &'a Properties, name: &str) -> Option<&'a str> {
    properties.get(name)?.text.as_deref()
}

fn holding(properties: &Properties) -> Option<Holding> {
    Some(match wished(properties, "file").or(wished(properties, "volume")) {
        _ if wished(properties, "media").is_some() => Holding::Cd,
        Some(volume) if volume.ends_with(":cloudinit") => Holding::CloudInit,
        Some(volume) if volume.starts_with('/') => Holding::Path,
        volume => volume.or(wished(properties, "storage")).map(|_| Holding::Disk)?,
    })
}

fn displaces(seen: &Seen, slot: &str, wanted: &Properties) -> bool {
    let Some(held) = seen.volume(slot) else { return false };
    let volume = wished(wanted, "file").or(wished(wanted, "volume")).unwrap_or_default();
    let is_other = |(name, usual): (&str, &str)| {
        wished(wanted, name).is_some_and(|it| it != seen.get(&format!("{slot}.{name}")).as_deref().unwrap_or(usual))
    };
    let is_cloud_init = seen.cloud_init() == Some(slot);
    [("efitype", "2m"), ("version", "v1.2")].into_iter().any(is_other)
        || match holding(wanted) {
            None => false,
            Some(Holding::CloudInit) => !is_cloud_init || split(&held).0 != split(volume).0,
            Some(Holding::Cd) => is_cloud_init || !seen.is_drive(slot),
            Some(Holding::Path) => held != volume && (seen.kind == GuestKind::Qemu || !held.starts_with('/')),
            Some(Holding::Disk) => {
                seen.is_drive(slot) || held.starts_with('/') || is_volume_name(volume) && held != volume
            }
        }
}
