//! A fleet file with one guest, in a form that is easy to edit.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use drover_plan::Wanted;
use drover_schema::{GuestKind, lookup};
use serde_json::{Value, json};

use super::site::VMID;
use super::values::Path;
use crate::lab::{OSTEMPLATE, fleet};

/// The name under which an option without properties has its value.
pub(super) const WHOLE: &str = "";

pub(super) type Parts = BTreeMap<String, String>;

#[derive(Clone, Default)]
pub(super) struct File {
    /// By the key that Proxmox stores each under.
    pub(super) options: BTreeMap<String, Parts>,
    pub(super) unset: BTreeSet<String>,
    /// The keys that are written by their other name.
    pub(super) aliases: BTreeMap<String, &'static str>,
    pub(super) state: Option<&'static str>,
}

impl File {
    pub(super) fn get(&self, key: &str, name: &str) -> Option<&str> {
        self.options.get(key)?.get(name).map(String::as_str)
    }

    pub(super) fn set(&mut self, key: &str, name: &str, value: &str) {
        self.unset.retain(|path| path != key && *path != format!("{key}.{name}"));
        self.options.entry(key.to_owned()).or_default().insert(name.to_owned(), value.to_owned());
    }

    pub(super) fn forget_part(&mut self, key: &str, name: &str) {
        self.options.get_mut(key).map(|parts| parts.remove(name));
        self.options.retain(|_, parts| !parts.is_empty());
    }

    pub(super) fn forget(&mut self, key: &str) {
        self.options.remove(key);
        self.aliases.remove(key);
        self.unset.retain(|path| path.split('.').next() != Some(key));
    }

    pub(super) fn names(&self, kind: GuestKind, path: &Path) -> bool {
        self.options.iter().any(|(key, parts)| {
            lookup(kind, self.written_key(key)).is_some_and(|spec| std::ptr::eq(spec, path.option))
                && path.property.is_none_or(|property| parts.contains_key(property.name()))
        })
    }

    fn written_key<'a>(&self, key: &'a str) -> &'a str {
        self.aliases.get(key).copied().unwrap_or(key)
    }

    pub(super) fn wanted(&self, kind: GuestKind) -> Wanted {
        let source = if kind == GuestKind::Lxc { format!("ostemplate: '{OSTEMPLATE}', ") } else { String::new() };
        fleet(&format!("a: {{type: {kind}, vmid: {VMID}, node: pve1, storage: local-lvm, {source}{self}}}"))
    }
}

impl fmt::Display for File {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (key, parts) in &self.options {
            let value: Value = parts.get(WHOLE).map_or_else(|| json!(parts), |text| json!(text));
            write!(formatter, "{}: {value}, ", self.written_key(key))?;
        }
        self.state.map_or(Ok(()), |state| write!(formatter, "state: {state}, "))?;
        write!(formatter, "unset: {}", json!(self.unset))
    }
}
