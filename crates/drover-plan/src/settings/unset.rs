//! Reads what `unset` names.

use std::collections::BTreeSet;

use drover_schema::{OptionSpec, PropertySpec, Role, lookup};

use super::read::{Reader, unknown_option, unknown_property};
use super::{Setting, Settings};
use crate::table::traits;
use crate::volume::volume_key;
use crate::{Diagnostic, Origin, Sourced, WrittenOption};

/// Those of drover's own keys that leave something on the cluster.
const OWN_KEYS: [&str; 4] = ["ha", "pool", "spread", "user_data"];

impl Reader {
    pub(super) fn removal(&mut self, written: &Sourced<String>, settings: &mut Settings) -> Option<()> {
        let (name, origin) = (written.value.as_str(), written.origin);
        let key = match lookup(self.kind, name) {
            _ if OWN_KEYS.contains(&name) || name.starts_with("lxc.") || settings.foreign.contains_key(name) => name,
            None => {
                let otherwise = format!("if your Proxmox has it all the same, `raw: {{{name}: ''}}` removes it");
                return self.refuse(unknown_option(self.kind, written, &otherwise));
            }
            Some(_) if name.starts_with("unused") => name,
            Some(spec) if spec.role() == Role::CreateOnly => {
                let help = format!("to take back a profile's value, write `{name}: null`");
                return self.refuse(kept(name, origin, "it counts only when a guest is made").help(help));
            }
            Some(spec) if spec.role() != Role::Config || matches!(name, "lock" | "template") => {
                return self.refuse(kept(name, origin, "Proxmox keeps this itself").help("take it out of `unset`"));
            }
            Some(spec) if traits(self.kind, spec).is_required => {
                return self.refuse(kept(name, origin, "a guest needs one").help("give it another value instead"));
            }
            Some(spec) => spec.alias_of().unwrap_or(name),
        };
        settings.entries.remove(key);
        settings.foreign.remove(key);
        if name.starts_with("lxc.") {
            settings.raw_lines.insert(key.to_owned(), Sourced::new(Vec::new(), origin));
        } else {
            settings.removals.insert(key.to_owned(), origin);
        }
        Some(())
    }

    pub(super) fn property_removal(
        &mut self,
        key: &str,
        property: Option<&PropertySpec>,
        pair: &WrittenOption,
        into: &mut Setting,
    ) -> Option<()> {
        let (spec, origin) = (into.spec, pair.key.origin);
        let Some(property) = property else {
            return self.refuse(unknown_property(key, spec.format()?, &[], &pair.key));
        };
        let (name, path) = (property.name(), format!("{key}.{}", pair.key.value));
        if is_essential(spec, property) {
            let help = format!("give it another value, or unset all of `{key}`");
            return self.refuse(kept(&path, origin, &format!("`{key}` needs it")).help(help));
        }
        if self.is_drawn(spec, name) {
            return self
                .refuse(kept(&path, origin, "Proxmox would fill it in anew").help("give the value that you want"));
        }
        into.properties.remove(name);
        into.removals.insert(name.to_owned());
        into.origins.insert(name.to_owned(), origin);
        Some(())
    }

    fn is_drawn(&self, spec: &OptionSpec, property: &str) -> bool {
        traits(self.kind, spec).drawn_properties.contains(&property) || property == "uuid"
    }

    /// The properties that a setting leaves out, and that can be removed.
    pub(super) fn unnamed(&self, setting: &Setting) -> BTreeSet<String> {
        let spec = setting.spec;
        let all = spec.format().into_iter().flat_map(|format| format.properties());
        let names = all.filter(|property| !is_essential(spec, property)).map(PropertySpec::name);
        let is_fixed = |name: &str| traits(self.kind, spec).fixed_properties.contains(&name);
        let goes =
            |name: &&str| setting.properties.get(name).is_none() && !self.is_drawn(spec, name) && !is_fixed(name);
        names.filter(goes).map(str::to_owned).collect()
    }
}

fn is_essential(spec: &OptionSpec, property: &PropertySpec) -> bool {
    let names_volume = spec.is_volume() && [volume_key(spec), "size", "media", "format"].contains(&property.name());
    names_volume || property.is_required()
}

fn kept(path: &str, origin: Origin, why: &str) -> Diagnostic {
    Diagnostic::error("cannot-unset", format!("`{path}` cannot be unset")).at(origin, why)
}
