//! A task's arguments, converted and checked, and which of them have had an effect.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use drover_plan::{Origin, Sourced, Written, WrittenOption};
use serde_json::Value;

use crate::conversion::{Values, add_defaults, convert_all};
use crate::table::{self, Argument, Type};
use crate::{Identity, Module};

/// These are shared among tasks, or say which guest is meant, and so are never idle.
const ALWAYS_OF_USE: &str = "state vmid name hostname node timeout force purge update update_unsafe migrate \
    with_local_disks proxmox_default_behavior ca_path validate_certs";

pub(crate) struct Arguments {
    pub(crate) identity: Identity,
    pub(crate) is_check: bool,
    pub(crate) shows_diff: bool,
    table: Vec<Argument>,
    values: Values,
    written: BTreeSet<String>,
    used: RefCell<BTreeSet<String>>,
}

impl Arguments {
    pub(crate) fn read(
        identity: Identity,
        input: &Value,
        environment: &BTreeMap<String, String>,
    ) -> Result<Self, Vec<String>> {
        let mut given = input.get("ANSIBLE_MODULE_ARGS").unwrap_or(input).as_object().cloned().unwrap_or_default();
        let (table, mut faults) = (table::arguments(identity), Vec::new());
        for argument in &table {
            let fallback = argument.variable.and_then(|name| environment.get(name));
            if let Some(text) = fallback.filter(|_| given.get(argument.name).is_none_or(Value::is_null)) {
                given.insert(argument.name.to_owned(), text.clone().into());
            }
        }
        let mut values = convert_all(&table, &given, "", &mut faults);
        let written: BTreeSet<String> = values.keys().cloned().collect();
        let clashes =
            table::exclusions(identity).into_iter().filter(|pair| pair.iter().all(|name| written.contains(*name)));
        faults.extend(clashes.map(|pair| format!("parameters are mutually exclusive: {}", pair.join("|"))));
        add_defaults(&table, &mut values);
        let is_on = |name| given.get(name) == Some(&Value::Bool(true));
        let (is_check, shows_diff) = (is_on("_ansible_check_mode"), is_on("_ansible_diff"));
        let arguments = Self { identity, is_check, shows_diff, table, values, written, used: RefCell::default() };
        if faults.is_empty() {
            faults.extend(arguments.lacks());
        }
        if faults.is_empty() { Ok(arguments) } else { Err(faults) }
    }

    fn lacks(&self) -> Vec<String> {
        let (name, is_present) = (self.name_key(), self.text("state") == Some("present"));
        let needed: &[_] = if self.identity.module == Module::Container { &["node", "hostname"] } else { &["node"] };
        let missing = needed.iter().filter(|name| is_present && !self.has(name));
        let mut lacks: Vec<_> = missing.map(|name| format!("state is present, and so `{name}` is required")).collect();
        lacks.extend(
            (!self.has("vmid") && !self.has(name)).then(|| format!("one of the following is required: {name}, vmid")),
        );
        let is_vmid = |key: &&&str| {
            self.values
                .get(**key)
                .and_then(Value::as_i64)
                .is_none_or(|it| it == 0 || u32::try_from(it).is_ok_and(|it| drover_schema::VMIDS.contains(&it)))
        };
        lacks.extend(
            ["vmid", "newid", "clone"]
                .iter()
                .filter(|key| !is_vmid(key))
                .map(|key| format!("`{key}` must be from 100 to 999999999")),
        );
        lacks
    }

    pub(crate) fn name_key(&self) -> &'static str {
        if self.identity.module == Module::Container { "hostname" } else { "name" }
    }

    /// Whether the task has it, and not only a default.
    pub(crate) fn has(&self, name: &str) -> bool {
        self.written.contains(name)
    }

    pub(crate) fn get(&self, name: &str) -> Option<&Value> {
        self.used.borrow_mut().insert(name.to_owned());
        self.values.get(name)
    }

    pub(crate) fn text(&self, name: &str) -> Option<&str> {
        self.get(name)?.as_str()
    }

    pub(crate) fn is_on(&self, name: &str) -> bool {
        self.get(name) == Some(&Value::Bool(true))
    }

    /// To the originals, 0 is none.
    pub(crate) fn number(&self, name: &str) -> Option<u32> {
        self.get(name)?.as_u64()?.try_into().ok().filter(|number| *number > 0)
    }

    pub(crate) fn sourced<T>(&self, name: &str, value: T) -> Sourced<T> {
        let position = self.table.iter().zip(0..).find(|(argument, _)| argument.name == name);
        Sourced::new(value, position.map_or(Origin::NONE, |(_, position)| Origin::new(position)))
    }

    pub(crate) fn sourced_text(&self, name: &str) -> Option<Sourced<String>> {
        Some(self.sourced(name, self.text(name)?.to_owned()))
    }

    pub(crate) fn name_at(&self, origin: Origin) -> Option<&'static str> {
        Some(self.table.get(usize::try_from(origin.id()).ok()?)?.name)
    }

    /// An option of Proxmox's, as the argument `name` has asked for it.
    pub(crate) fn option(&self, name: &str, key: &str, value: Written) -> WrittenOption {
        WrittenOption::new(self.sourced(name, key.to_owned()), self.sourced(name, value))
    }

    /// The options that stand for arguments, each in Proxmox's text.
    pub(crate) fn options(&self, is_wanted: impl Fn(&str) -> bool) -> Vec<WrittenOption> {
        let mut options = Vec::new();
        for (argument, key) in self.table.iter().filter(|it| is_wanted(it.name)).filter_map(|it| Some((it, it.option?)))
        {
            let mut add = |key: &str, value: &Value| {
                options.push(self.option(argument.name, key, Written::Whole(spelled(key, value))))
            };
            match (argument.kind, self.get(argument.name)) {
                (Type::Slots(_), Some(Value::Object(slots))) => slots.iter().for_each(|(slot, text)| add(slot, text)),
                (_, Some(value)) if value != "auto" || key != "ostype" => add(key, value),
                _ => {}
            }
        }
        options
    }

    /// For a guest that is there and is left as it is, which is all that such a task asks.
    pub(crate) fn use_all(&self) {
        self.used.borrow_mut().extend(self.written.iter().cloned());
    }

    pub(crate) fn idle(&self) -> Vec<&str> {
        let is_idle = |name: &&str| {
            !self.used.borrow().contains(*name)
                && !name.starts_with("api_")
                && ALWAYS_OF_USE.split(' ').all(|it| it != *name)
        };
        self.written.iter().map(String::as_str).filter(is_idle).collect()
    }

    pub(crate) fn secrets(&self) -> Vec<&str> {
        self.table.iter().filter(|it| it.is_secret).filter_map(|it| self.values.get(it.name)?.as_str()).collect()
    }
}

fn spelled(key: &str, value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Bool(is_on) => u8::from(*is_on).to_string(),
        Value::Array(items) => {
            let items = items.iter().filter_map(Value::as_str).flat_map(|item| item.split(',')).map(str::trim);
            items.fold(String::new(), |text, item| match key {
                _ if text.is_empty() => item.to_owned(),
                "nameserver" | "searchdomain" => format!("{text} {item}"),
                // As in `mount=cifs,nfs`.
                "features" if !item.contains('=') => format!("{text};{item}"),
                _ => format!("{text},{item}"),
            })
        }
        other => other.to_string(),
    }
}
