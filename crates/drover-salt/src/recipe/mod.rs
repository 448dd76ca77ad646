//! How a guest is made, from a profile of either shape.

mod blocks;
mod flat;

use std::collections::BTreeMap;

use drover_plan::{Diagnostic, Origin, Presence, Source, Sourced, State, WantedGuest, Written, WrittenOption};
use drover_schema::{GuestKind, lookup};

use crate::config::Machine;
use crate::reader::{Reader, boolean};
use crate::tree::{Content, Field, Fields, Tree};

pub(crate) use self::blocks::of_clone_block;

/// Parameters that steer the making of a guest, and are passed on as they are.
const PASSED_ON: [&str; 7] =
    ["archive", "live-restore", "bwlimit", "ha-managed", "ignore-unpack-errors", "import-working-storage", "unique"];

#[derive(Clone, Default)]
pub(crate) struct Recipe {
    pub(crate) kind: Option<Sourced<GuestKind>>,
    pub(crate) node: Option<Sourced<String>>,
    pub(crate) vmid: Option<Sourced<u32>>,
    pub(crate) pool: Option<Sourced<String>>,
    pub(crate) storage: Option<Sourced<String>>,
    /// The VMID of the guest that it is a clone of.
    pub(crate) source: Option<Sourced<u32>>,
    pub(crate) full: Option<Sourced<bool>>,
    /// Its `name` or `hostname`.
    pub(crate) name: Option<Sourced<String>>,
    /// Proxmox's other options.
    pub(crate) options: Fields,
    pub(crate) parameters: BTreeMap<String, String>,
}

pub(crate) fn is_flat(machine: &Machine) -> bool {
    machine.settings.map("create").or(machine.settings.map("clone")).is_none()
}

impl Recipe {
    /// `None` always comes with an error, since a hard map destroys the guests that have no recipe.
    pub(crate) fn read(machine: &Machine, reader: &mut Reader) -> Option<Self> {
        let earlier = reader.problems.len();
        let recipe = if is_flat(machine) { flat::read(machine, reader) } else { blocks::read(machine, reader) };
        if recipe.is_none() && !reader.problems.iter().skip(earlier).any(Diagnostic::is_error) {
            return reader.refuse(left_empty(machine));
        }
        let mut recipe = recipe?;
        recipe.name.get_or_insert_with(|| machine.name.clone());
        Some(recipe)
    }

    /// Takes one parameter of Proxmox's create call, and says whether it is one.
    fn take(&mut self, kind: GuestKind, all: &Fields, key: &str, reader: &mut Reader) -> bool {
        let Some(field) = all.0.get(key) else { return false };
        match key {
            "vmid" => self.vmid = reader.vmid(all, key),
            "pool" => self.pool = reader.text(all, key),
            "storage" => self.storage = reader.text(all, key),
            "start" => {}
            _ if key == kind.name_option() => self.name = reader.text(all, key),
            _ if lookup(kind, key).is_none() => return false,
            "restore" | "force" => match field.value.text().and_then(boolean) {
                Some(false) => {}
                _ if key == "force" => reader.ignore(key, field.key, "no guest is overwritten"),
                _ => reader.problems.push(Diagnostic::not_built("making a container from a backup", field.key)),
            },
            _ if PASSED_ON.contains(&key) => self.pass_on(all, key, reader),
            _ => drop(self.options.0.insert(key.to_owned(), field.clone())),
        }
        true
    }

    fn pass_on(&mut self, all: &Fields, key: &str, reader: &mut Reader) {
        let is_switch = !["archive", "bwlimit", "import-working-storage", "format", "snapname"].contains(&key);
        let spelled = |text: String| boolean(&text).filter(|_| is_switch).map_or(text, |it| u8::from(it).to_string());
        self.parameters.extend(reader.string(all, key).map(|text| (key.to_owned(), spelled(text))));
    }

    /// `kind` is its type, which for a clone may be known only from the cluster.
    pub(crate) fn wanted(
        &self,
        key: &Sourced<String>,
        kind: GuestKind,
        presence: Presence,
        reader: &mut Reader,
    ) -> WantedGuest {
        let mut guest = WantedGuest::unmarked(key.clone(), presence);
        guest.kind = self.kind.clone();
        (guest.vmid, guest.pool, guest.storage) = (self.vmid.clone(), self.pool.clone(), self.storage.clone());
        guest.nodes.extend(self.node.clone());
        guest.source = self.source.as_ref().map(|it| Sourced::new(Source::Clone(it.value.to_string()), it.origin));
        (guest.full, guest.parameters) = (self.full.clone(), self.parameters.clone());
        let restored_to = self.storage.as_ref().filter(|_| self.parameters.contains_key("archive"));
        guest.parameters.extend(restored_to.map(|storage| ("storage".to_owned(), storage.value.clone())));
        let is_template = self.options.text("template").and_then(boolean) == Some(true);
        guest.state = (!is_template).then(|| Sourced::new(State::Running, Origin::NONE));
        let named = |name: &Sourced<String>| {
            let value = Sourced::new(Written::Text(name.value.clone()), name.origin);
            WrittenOption::new(Sourced::new(kind.name_option().to_owned(), name.origin), value)
        };
        guest.options.extend(self.name.as_ref().map(named));
        for (key, field) in self.options.in_order() {
            // What a clone inherits is replaced, but for its cards and disks.
            let is_merged = key.starts_with("net") || lookup(kind, key).is_some_and(|spec| spec.is_volume());
            guest.options.extend(option(key, field, self.source.is_some() && !is_merged, reader));
        }
        guest
    }
}

fn option(key: &str, field: &Field, is_whole: bool, reader: &mut Reader) -> Option<WrittenOption> {
    let value = match &field.value.content {
        Content::Null => Written::Text(String::new()),
        Content::List(items) => Written::List(items.iter().filter_map(|item| reader.scalar(key, item)).collect()),
        Content::Map(fields) => {
            Written::Map(fields.0.iter().filter_map(|(name, field)| option(name, field, false, reader)).collect())
        }
        _ if is_whole => Written::Whole(reader.scalar(key, &field.value)?.value),
        _ => Written::Text(reader.scalar(key, &field.value)?.value),
    };
    Some(WrittenOption::new(Sourced::new(key.to_owned(), field.key), field.value.sourced(value)))
}

/// `None` also when it is invalid, which has then been reported.
fn technology(settings: &Fields, reader: &mut Reader) -> Option<Sourced<GuestKind>> {
    let text = reader.text(settings, "technology")?;
    match text.value.trim().to_ascii_lowercase().as_str() {
        "lxc" => Some(Sourced::new(GuestKind::Lxc, text.origin)),
        "qemu" => Some(Sourced::new(GuestKind::Qemu, text.origin)),
        "openvz" => reader.refuse(
            Diagnostic::error("openvz", "no supported Proxmox VE has OpenVZ")
                .at(text.origin, "LXC took its place in release 4")
                .help("write `technology: lxc`, with an LXC template as `image` and a size in `rootfs`"),
        ),
        _ => reader.invalid("technology", text.origin, "lxc or qemu"),
    }
}

/// Empty text counts as none, which will not do for these.
fn left_empty(machine: &Machine) -> Diagnostic {
    let settings = &machine.settings;
    let needed = [("technology", Some(settings)), ("clone_from", Some(settings)), ("vmid", settings.map("clone"))];
    let mut values = needed.into_iter().filter_map(|(key, fields)| Some((key, fields?.get(key)?)));
    match values.find(|(_, value)| value.text().is_some_and(|text| text.trim().is_empty())) {
        Some((key, value)) => {
            Diagnostic::error("missing-value", format!("`{key}` is empty")).at(value.origin, "a value is needed")
        }
        None => Diagnostic::error("missing-value", format!("how to make `{}` cannot be read", machine.name.value)),
    }
}

fn missing(machine: &Machine, key: &str, help: &str) -> Diagnostic {
    let origin = machine.own.in_order().first().map_or(machine.name.origin, |(_, field)| field.key);
    Diagnostic::error("missing-value", format!("the profile `{}` has no `{key}`", machine.profile))
        .at(origin, "in here")
        .help(help)
}

fn written_at(text: String, origin: Origin) -> Tree {
    Tree { origin, ..Tree::unwritten(&text) }
}
