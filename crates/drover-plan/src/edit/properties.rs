//! Options that are made of properties. A write replaces them all, so it starts from those that are stored.

use drover_schema::Properties;

use super::{Editor, Stage};
use crate::compare::satisfies;
use crate::settings::Setting;
use crate::table::{self, traits};
use crate::volume::{Backing, Volume};
use crate::{Change, Diagnostic, Origin, Sourced};

impl Editor<'_> {
    /// Merges the `wanted` properties into the stored ones, so that a MAC or a volume stays.
    pub(super) fn properties(&mut self, key: &str, setting: &Setting, wanted: &Properties) {
        let (spec, traits) = (setting.spec, traits(self.kind, setting.spec));
        let Some(format) = spec.format() else { return };
        let stored_text = self.config.get(key).filter(|text| !text.trim().is_empty());
        let implied = || spec.value().default().or(traits.absent_means_defaults.then_some(""));
        let stored = match stored_text.or_else(implied).filter(|_| self.stage != Stage::Unborn) {
            None => return self.add(key, setting, wanted),
            Some(text) => match format.split(text) {
                Ok(stored) => stored,
                Err(fault) => return self.unreadable(key, setting.origin, &fault.to_string()),
            },
        };
        let differs = |(name, value): &(&str, &str)| {
            let satisfied = |property: &_| satisfies((spec.name(), Some(name)), property, stored.get(name), value);
            format.property(name).map_or(stored.get(name) != Some(value), |property| !satisfied(property.value()))
        };
        let mut differing: Properties =
            wanted.iter().filter(differs).map(|(name, value)| (name.into(), value.into())).collect();
        let stored_or_default = |name: &str| stored.get(name).or_else(|| format.property(name)?.value().default());
        let removed: Vec<&str> =
            setting.removals.iter().map(String::as_str).filter(|it| stored.get(it).is_some()).collect();
        let touched: Vec<&str> = differing.iter().map(|(name, _)| name).chain(removed.iter().copied()).collect();
        if let Some(name) = touched.into_iter().find(|name| traits.fixed_properties.contains(name)) {
            let path = format!("{key}.{name}");
            return self.fixed(&path, stored_or_default(name).unwrap_or("none"), setting.origin_of(name));
        }
        if differing.is_empty() && removed.is_empty() {
            return;
        }
        let mut merged = stored.clone();
        table::overlay(spec, &mut merged, &differing);
        removed.iter().for_each(|name| drop(merged.remove(name)));
        // What is wanted stays, though it only repeats defaults.
        if merged.is_empty() && !traits.absent_means_defaults {
            (merged, differing) = (wanted.clone(), wanted.clone());
        }
        let text = if merged.is_empty() { Some(String::new()) } else { self.checked_text(key, setting, &merged) };
        let Some(text) = text else { return };
        let effect = self.effect(key, spec, &text);
        let dropped = stored.iter().filter(|(name, _)| merged.get(name).is_none() && *name != "size");
        for (name, _) in differing.iter().chain(dropped) {
            let change = Change::new(key, stored_or_default(name), merged.get(name), effect);
            // `memory` reads better than `memory.current`.
            let is_whole = format.default_key().is_some_and(|bare| bare.name() == name) && merged.iter().count() == 1;
            self.edit.changes.push(if is_whole { change } else { change.of_property(name) });
        }
        self.note_supplies(setting, &differing);
        self.edit.writes.insert(key.to_owned(), text);
    }

    /// Sets an option that the guest lacks.
    pub(super) fn add(&mut self, key: &str, setting: &Setting, wanted: &Properties) {
        let mut properties = table::required_defaults(self.kind, key);
        wanted.iter().for_each(|(name, value)| properties.set(name, value));
        if properties.is_empty() {
            return;
        }
        if let Some(text) = self.checked_text(key, setting, &properties) {
            self.note_supplies(setting, wanted);
            self.replace(key, setting, None, text);
        }
    }

    fn note_supplies(&mut self, setting: &Setting, written: &Properties) {
        let named = |property| Some(Sourced::new(written.get(property)?.to_owned(), setting.origin_of(property)));
        self.edit.bridges.extend(named("bridge"));
        let mapping = traits(self.kind, setting.spec).mapping;
        self.edit.mappings.extend(mapping.and_then(|(kind, property)| Some((kind, named(property)?))));
    }

    /// The option's text, if its properties are valid together. Those that only a newer cluster knows pass unjudged.
    fn checked_text(&mut self, key: &str, setting: &Setting, properties: &Properties) -> Option<String> {
        let spec = setting.spec;
        if setting.is_unchecked {
            return Some(spec.print(properties));
        }
        let is_known = |(name, _): &(&str, &str)| spec.format().is_some_and(|format| format.property(name).is_some());
        let mut known: Properties =
            properties.iter().filter(is_known).map(|(name, value)| (name.into(), value.into())).collect();
        // Proxmox adds this after its own check, and could then not read what it had stored.
        if spec.is_volume() && Volume::of(spec, &known).backing == Backing::CloudInit {
            known.set("media", "cdrom");
        }
        let known = spec.print(&known);
        let for_release = self.target.release.map_or(Ok(()), |release| spec.validate(key, &known, release));
        let Err(fault) = for_release.and_then(|()| spec.interpret(key, &known)) else {
            return Some(spec.print(properties));
        };
        let problem = Diagnostic::error("invalid-value", format!("invalid value for `{key}`"));
        let required = spec.format().into_iter().flat_map(|format| format.properties()).filter(|it| it.is_required());
        self.edit.problems.push(match required.into_iter().find(|it| properties.get(it.name()).is_none()) {
            Some(missing) => problem.at(setting.origin, format!("it needs the property `{}`", missing.name())).help(
                match missing.name() {
                    "mp" => "add the path inside the container, as in `mp: /srv`".to_owned(),
                    name => format!("`{name}`: {}", missing.description()),
                },
            ),
            None => {
                let words = fault.to_string().replace("invalid format - ", "").replace("format error\n", "");
                let origin = fault.property().map_or(setting.origin, |name| setting.origin_of(name));
                problem.at(origin, words.trim_end().replace('\n', "; "))
            }
        });
        None
    }

    pub(super) fn unreadable(&mut self, key: &str, origin: Origin, why: &str) {
        let problem = Diagnostic::error("unreadable-option", format!("the guest's present `{key}` cannot be read"));
        self.edit.problems.push(problem.at(origin, why.trim_end()).help("correct it in Proxmox, or leave it out here"));
    }
}
