//! What a config update asks for: values to set, keys to delete, and pending changes to revert.

use std::collections::BTreeMap;

use drover_schema::GuestKind;

use crate::call::Call;
use crate::options;
use crate::params::Param;
use crate::refusal::{Outcome, Refusal, fail};

pub(crate) type Values = BTreeMap<String, String>;

pub(crate) struct Edit {
    pub(crate) set: Values,
    pub(crate) delete: Vec<String>,
    pub(crate) revert: Vec<String>,
}

pub(crate) fn params() -> [Param; 3] {
    [Param::formatted("delete", "pve-configid-list"), Param::formatted("revert", "pve-configid-list"), super::digest()]
}

/// The guest options that a create or an update was sent, under the keys that they are stored by.
pub(crate) fn sent_values(call: &Call) -> Values {
    let mut values = call.params.options().clone();
    if let Some(units) = values.get_mut("cpuunits") {
        *units = options::clamp_cpu_units(units);
    }
    if let Some(drive) = values.remove("cdrom") {
        values.insert("ide2".to_owned(), if drive.contains("media=") { drive } else { format!("{drive},media=cdrom") });
    }
    values
}

impl Edit {
    pub(crate) fn of(call: &Call, kind: GuestKind) -> Outcome<Self> {
        let stored_key = |key: String| if key == "cdrom" && kind == GuestKind::Qemu { "ide2".to_owned() } else { key };
        // `unlink` has its own name for the list.
        let delete = ["delete", "idlist"].into_iter().flat_map(|name| call.params.list(name)).map(stored_key).collect();
        let edit = Self { set: sent_values(call), delete, revert: call.params.list("revert") };
        if edit.set.is_empty() && edit.delete.is_empty() && edit.revert.is_empty() {
            fail!("no options specified");
        }
        for (name, keys) in [("revert", &edit.revert), ("delete", &edit.delete)] {
            if let Some(key) = keys.iter().find(|key| !options::exists(kind, key, call.backend.release)) {
                return Err(Refusal::parameter(name, format!("unknown option '{key}'")));
            }
            if let Some(key) = keys.iter().find(|key| edit.set.contains_key(*key)) {
                return Err(Refusal::parameter(
                    name,
                    format!("you can't use '-{key}' and -{name} {key}' at the same time"),
                ));
            }
        }
        if let Some(key) = edit.delete.iter().find(|key| edit.revert.contains(key)) {
            return Err(Refusal::parameter(
                "revert",
                format!("you can't use '-delete {key}' and -revert {key}' at the same time"),
            ));
        }
        Ok(edit)
    }

    pub(crate) fn touches(&self, key: &str) -> bool {
        self.set.contains_key(key) || self.delete.iter().any(|deleted| deleted == key)
    }
}
