//! The difference between what is wanted of a guest's options and what it has, and the writes that close it.
//!
//! Planning, creating and updating all use this one comparison, so what is shown is what is done.

mod cloud_init;
mod coherence;
mod disks;

use std::collections::BTreeMap;

use drover_schema::{DiskSize, GuestKind, Properties, Release, Role, split_list};

pub(crate) use self::disks::shrinking;
use crate::compare::{satisfies, shown};
use crate::config::Config;
use crate::mark::{CONFIGURE, SECRETS};
use crate::settings::{Setting, Settings, noun};
use crate::storage::Storages;
use crate::table::{self, Transition, traits};
use crate::{Change, Diagnostic, Difference, Effect, Mark, Origin, Sourced};

const LONGEST_DESCRIPTION: usize = 8192;

/// How far a guest is in its life.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Stage {
    /// It does not exist, and the writes are those of the call that creates it.
    Unborn,
    /// It exists, and has yet to get what only a new guest gets.
    New { owes_secrets: bool },
    /// It was finished once.
    Grown { is_running: bool },
}

impl Stage {
    pub(crate) fn of(mark: &Mark, is_running: bool) -> Self {
        let is_new = mark.owes(SECRETS) || mark.owes(CONFIGURE) && !is_running;
        if is_new { Self::New { owes_secrets: mark.owes(SECRETS) } } else { Self::Grown { is_running } }
    }
}

/// All that the comparison depends on, besides the two sides.
#[derive(Clone, Copy)]
pub(crate) struct Surroundings<'a> {
    pub(crate) stage: Stage,
    pub(crate) release: Option<Release>,
    pub(crate) storages: Storages<'a>,
    /// The guest's `storage`.
    pub(crate) storage: Option<&'a Sourced<String>>,
    pub(crate) is_clone: bool,
    pub(crate) index_tag: &'a str,
}

/// What it takes to bring one guest's options to what is wanted.
#[derive(Default)]
pub(crate) struct Edit {
    /// Whole values by option. An empty one deletes the option.
    pub(crate) writes: BTreeMap<String, String>,
    pub(crate) resizes: Vec<(String, DiskSize)>,
    pub(crate) changes: Vec<Change>,
    pub(crate) misplaced: Vec<Difference>,
    pub(crate) problems: Vec<Diagnostic>,
    /// The storages on which the writes make volumes.
    pub(crate) allocates_on: Vec<String>,
    /// The bridges that cards are newly plugged into.
    pub(crate) bridges: Vec<Sourced<String>>,
    /// Files that must be on the node.
    pub(crate) files: Vec<NeededFile>,
}

/// An ISO or an image that a write refers to.
pub(crate) struct NeededFile {
    pub(crate) volume: Sourced<String>,
    /// For an image that is imported, the slot and the size that is wanted of it.
    pub(crate) wanted_size: Option<(String, Sourced<DiskSize>)>,
}

pub(crate) fn edit(settings: &Settings, config: &Config, around: Surroundings) -> Edit {
    let mut editor = Editor { settings, config, around, kind: settings.kind, edit: Edit::default() };
    for (key, setting) in settings.iter() {
        let is_unborn = around.stage == Stage::Unborn;
        match key {
            _ if setting.spec.role() == Role::CreateOnly && !is_unborn => {}
            _ if traits(settings.kind, setting.spec).follows_creation && is_unborn => {}
            _ if setting.spec.is_volume() => editor.volume(key, setting),
            _ if setting.spec.format().is_some() => editor.properties(key, setting, &setting.properties),
            "description" => editor.notes(setting),
            "tags" => editor.tags(setting),
            _ => editor.scalar(key, setting),
        }
    }
    editor.cloud_init();
    editor.coherence();
    editor.edit
}

struct Editor<'a> {
    settings: &'a Settings,
    config: &'a Config,
    around: Surroundings<'a>,
    kind: GuestKind,
    edit: Edit,
}

impl Editor<'_> {
    fn effect(&self, key: &str, setting: &Setting, new: &str) -> Effect {
        if self.around.stage != (Stage::Grown { is_running: true }) {
            return Effect::Live;
        }
        let old = self.config.active(key);
        let split = |text: &str| setting.spec.format().and_then(|format| format.split(text).ok());
        let (before, after) = (old.and_then(split).unwrap_or_default(), split(new).unwrap_or_default());
        let names = before.iter().chain(after.iter()).map(|(name, _)| name);
        let changed: Vec<String> = names.filter(|name| before.get(name) != after.get(name)).map(Into::into).collect();
        let undoes_pending = old == Some(new) || (old.is_some() && !after.is_empty() && changed.is_empty());
        let transition = Transition { config: self.config, old, new, changed: &changed };
        if undoes_pending || (traits(self.kind, setting.spec).is_live)(&transition) {
            Effect::Live
        } else {
            Effect::Restart
        }
    }

    /// Writes a whole option, as one change.
    fn replace(&mut self, key: &str, setting: &Setting, old: Option<&str>, new: String) {
        let effect = self.effect(key, setting, &new);
        let (old, shown_new) = (old.map(|text| shown(key, text)), shown(key, &new));
        self.edit.changes.push(Change::new(key, old.as_deref(), Some(&shown_new), effect));
        self.edit.writes.insert(key.to_owned(), new);
    }

    fn scalar(&mut self, key: &str, setting: &Setting) {
        let traits = traits(self.kind, setting.spec);
        let stored = self.config.get(key);
        let is_settled = match self.around.stage {
            Stage::Unborn => false,
            Stage::New { owes_secrets: true } if traits.is_write_only => false,
            _ if traits.is_write_only => stored.is_some(),
            _ => satisfies((setting.spec.name(), None), setting.spec.value(), stored, &setting.text),
        };
        let old = stored.or(setting.spec.value().default()).filter(|_| self.around.stage != Stage::Unborn);
        match old {
            _ if is_settled => {}
            Some(old) if traits.is_fixed => self.fixed(key, old, setting.origin),
            _ => self.replace(key, setting, old, setting.text.clone()),
        }
    }

    fn fixed(&mut self, path: &str, stored: &str, origin: Origin) {
        let (holder, otherwise) = match self.around.stage {
            Stage::New { .. } if self.around.is_clone => ("template", "clone another template"),
            _ => (noun(self.kind), "destroy the guest, which loses its data, and apply again"),
        };
        let problem = Diagnostic::error("fixed-option", format!("`{path}` cannot change"))
            .at(origin, format!("the {holder} was made with {stored}"))
            .help(format!("write {stored}, or {otherwise}"));
        self.edit.problems.push(problem);
    }

    /// The notes are the user's, and the mark beside them is not.
    fn notes(&mut self, setting: &Setting) {
        let stored = Mark::notes(self.config.description());
        let lines = |text: &'_ str| text.lines().map(str::trim_end).map(str::to_owned).collect::<Vec<_>>();
        if lines(&stored) == lines(&setting.text) {
            return;
        }
        let description = match self.config.mark() {
            Ok(Some(mark)) => mark.below(&setting.text),
            _ => setting.text.clone(),
        };
        self.edit.problems.extend(too_long(&description, setting.origin));
        self.replace("description", setting, Some(stored.as_str()).filter(|notes| !notes.is_empty()), description);
    }

    /// The fleet's index tag is neither wanted nor unwanted: it stays if it is there.
    fn tags(&mut self, setting: &Setting) {
        let is_index = |tag: &&str| tag.eq_ignore_ascii_case(self.around.index_tag);
        let (index, stored): (Vec<&str>, Vec<&str>) = self.config.tags().partition(is_index);
        let wanted: Vec<&str> = split_list(&setting.text).filter(|tag| !is_index(tag)).collect();
        let (old, new) = (stored.join(";"), wanted.join(";"));
        if !satisfies(("tags", None), setting.spec.value(), Some(&old), &new) {
            let [old, new] = [&old, &new].map(|tags| Some(tags.as_str()).filter(|tags| !tags.is_empty()));
            self.edit.changes.push(Change::new("tags", old, new, Effect::Live));
            self.edit.writes.insert("tags".to_owned(), [wanted, index].concat().join(";"));
        }
    }

    /// Merges the `wanted` properties into the stored ones, so that a MAC or a volume stays.
    fn properties(&mut self, key: &str, setting: &Setting, wanted: &Properties) {
        let (spec, traits) = (setting.spec, traits(self.kind, setting.spec));
        let Some(format) = spec.format() else { return };
        let stored_text = self.config.get(key).filter(|text| !text.trim().is_empty());
        let implied = || spec.value().default().or(traits.absent_means_defaults.then_some(""));
        let stored = match stored_text.or_else(implied).filter(|_| self.around.stage != Stage::Unborn) {
            None => return self.add(key, setting, wanted),
            Some(text) => match format.split(text) {
                Ok(stored) => stored,
                Err(fault) => return self.unreadable(key, setting.origin, &fault.to_string()),
            },
        };
        let differs = |(name, value): &(&str, &str)| {
            let satisfied = |property: &_| satisfies((spec.name(), Some(name)), property, stored.get(name), value);
            !format.property(name).is_some_and(|property| satisfied(property.value()))
        };
        let differing: Properties =
            wanted.iter().filter(differs).map(|(name, value)| (name.into(), value.into())).collect();
        let stored_or_default = |name: &str| stored.get(name).or_else(|| format.property(name)?.value().default());
        if let Some((name, _)) = differing.iter().find(|(name, _)| traits.fixed_properties.contains(name)) {
            let path = format!("{key}.{name}");
            return self.fixed(&path, stored_or_default(name).unwrap_or("none"), setting.origin_of(name));
        }
        if differing.is_empty() {
            return;
        }
        let mut merged = stored.clone();
        table::overlay(spec, &mut merged, &differing);
        let Some(text) = self.checked_text(key, setting, &merged) else { return };
        let effect = self.effect(key, setting, &text);
        let dropped = stored.iter().filter(|(name, _)| merged.get(name).is_none() && *name != "size");
        for (name, _) in differing.iter().chain(dropped) {
            let change = Change::new(key, stored_or_default(name), merged.get(name), effect);
            // `memory` reads better than `memory.current`.
            let is_whole = format.default_key().is_some_and(|bare| bare.name() == name) && merged.iter().count() == 1;
            self.edit.changes.push(if is_whole { change } else { change.of_property(name) });
        }
        self.note_bridge(setting, &differing);
        self.edit.writes.insert(key.to_owned(), text);
    }

    /// Sets an option that the guest lacks.
    fn add(&mut self, key: &str, setting: &Setting, wanted: &Properties) {
        let mut properties = table::required_defaults(self.kind, key);
        wanted.iter().for_each(|(name, value)| properties.set(name, value));
        if properties.is_empty() {
            return;
        }
        if let Some(text) = self.checked_text(key, setting, &properties) {
            self.note_bridge(setting, wanted);
            self.replace(key, setting, None, text);
        }
    }

    fn note_bridge(&mut self, setting: &Setting, written: &Properties) {
        let bridge = written.get("bridge").map(|bridge| Sourced::new(bridge.to_owned(), setting.origin_of("bridge")));
        self.edit.bridges.extend(bridge);
    }

    /// The option's text, if its properties are valid together. Those that only a newer cluster knows pass unjudged.
    fn checked_text(&mut self, key: &str, setting: &Setting, properties: &Properties) -> Option<String> {
        let spec = setting.spec;
        let is_known = |(name, _): &(&str, &str)| spec.format().is_some_and(|format| format.property(name).is_some());
        let known =
            spec.print(&properties.iter().filter(is_known).map(|(name, value)| (name.into(), value.into())).collect());
        let for_release = self.around.release.map_or(Ok(()), |release| spec.validate(key, &known, release));
        let Err(fault) = for_release.and_then(|()| spec.interpret(key, &known)) else {
            return Some(spec.print(properties));
        };
        let problem = Diagnostic::error("invalid-value", format!("invalid value for `{key}`"));
        let required = spec.format().into_iter().flat_map(|format| format.properties()).filter(|it| it.is_required());
        self.edit.problems.push(match required.into_iter().find(|it| properties.get(it.name()).is_none()) {
            Some(missing) => problem
                .at(setting.origin, format!("it needs the property `{}`", missing.name()))
                .help(format!("`{}`: {}", missing.name(), missing.description())),
            None => {
                let words = fault.to_string().replace("invalid format - ", "").replace("format error\n", "");
                let origin = fault.property().map_or(setting.origin, |name| setting.origin_of(name));
                problem.at(origin, words.trim_end().replace('\n', "; "))
            }
        });
        None
    }

    fn unreadable(&mut self, key: &str, origin: Origin, why: &str) {
        let problem = Diagnostic::error("unreadable-option", format!("the guest's present `{key}` cannot be read"));
        self.edit.problems.push(problem.at(origin, why.trim_end()).help("correct it in Proxmox, or leave it out here"));
    }
}

/// The error for notes that leave no room for the mark.
pub(crate) fn too_long(description: &str, origin: Origin) -> Option<Diagnostic> {
    let excess = description.chars().count().checked_sub(LONGEST_DESCRIPTION).filter(|&excess| excess > 0)?;
    let problem = Diagnostic::error("description-too-long", "the notes leave no room for drover's mark");
    Some(problem.at(origin, format!("{excess} characters too many")).help("give a shorter `description`"))
}
