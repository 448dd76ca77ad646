//! The difference between what is wanted of a guest's options and what it has, and the writes that close it.
//!
//! Planning, creating and updating all use this one comparison, so what is shown is what is done.

mod cloud_init;
mod coherence;
mod disks;
mod displacement;
mod moves;
mod properties;
mod removals;
mod seed;
mod starting;

use std::borrow::Cow;
use std::collections::BTreeMap;

use drover_schema::{DiskSize, GuestKind, OptionSpec, Role, split_list};

pub(crate) use self::disks::shrinking;
pub(crate) use self::moves::Move;
pub(crate) use self::removals::Freeing;
pub(crate) use self::seed::Seeding;
use crate::compare::{satisfies, satisfies_unknown, shown};
use crate::config::Config;
use crate::mark::{CONFIGURE, SECRETS};
use crate::settings::{Setting, Settings, noun};
use crate::table::{Transition, traits};
use crate::target::{Leave, Target};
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

/// What it takes to bring one guest's options to what is wanted. The lists are in the order in which they are done.
#[derive(Default)]
pub(crate) struct Edit {
    /// The slots that are emptied, each with the disk that the guest then keeps. All else counts on that.
    pub(crate) detaches: BTreeMap<String, Option<String>>,
    pub(crate) frees: Vec<Freeing>,
    pub(crate) moves: Vec<Move>,
    /// Whole values by option. An empty one deletes the option.
    pub(crate) writes: BTreeMap<String, String>,
    pub(crate) resizes: Vec<(String, DiskSize)>,
    pub(crate) seeding: Option<Seeding>,
    /// Whether some of what is wanted cannot be done while the guest runs, nor be left pending.
    pub(crate) is_held_up: bool,
    pub(crate) changes: Vec<Change>,
    pub(crate) misplaced: Vec<Difference>,
    pub(crate) problems: Vec<Diagnostic>,
    /// The storages on which the writes make volumes.
    pub(crate) allocates_on: Vec<String>,
    /// The bridges that cards are newly plugged into.
    pub(crate) bridges: Vec<Sourced<String>>,
    /// The mappings that are newly used, each with its type.
    pub(crate) mappings: Vec<(&'static str, Sourced<String>)>,
    /// Files that must be on the node.
    pub(crate) files: Vec<NeededFile>,
}

impl Edit {
    /// The config that it leads to, as far as a clone would inherit it.
    pub(crate) fn outcome(&self, kind: GuestKind, config: &Config) -> Config {
        let mut config = config.after(&self.writes);
        self.detaches.keys().for_each(|slot| config.remove(slot));
        self.moves.iter().for_each(|moved| config.move_volume(kind, &moved.slot, &moved.storage));
        let imported = self.files.iter().filter_map(|file| file.wanted_size.as_ref());
        for (slot, size) in
            self.resizes.iter().map(|(slot, size)| (slot, *size)).chain(imported.map(|(slot, size)| (slot, size.value)))
        {
            config.resize_volume(kind, slot, size);
        }
        config
    }
}

/// An ISO or an image that a write refers to.
pub(crate) struct NeededFile {
    pub(crate) volume: Sourced<String>,
    /// For an image that is imported, the slot and the size that is wanted of it.
    pub(crate) wanted_size: Option<(String, Sourced<DiskSize>)>,
}

impl Target {
    pub(crate) fn edit(&self, config: &Config, stage: Stage) -> Edit {
        self.edit_with(config, stage, self.leave)
    }

    pub(crate) fn edit_with(&self, config: &Config, stage: Stage, leave: Leave) -> Edit {
        let (settings, kind) = (&self.settings, self.settings.kind);
        // A clone that is yet to be made is foreseen with its source's mark.
        let mark = config
            .remembered
            .as_deref()
            .cloned()
            .or_else(|| config.mark().ok()?)
            .filter(|_| config.get("digest").is_some());
        let config = Cow::Borrowed(config);
        let mut editor = Editor { target: self, settings, config, mark, stage, leave, kind, edit: Edit::default() };
        editor.removals();
        let held_back = editor.displacements();
        let kept = settings.iter().filter(|(key, setting)| editor.keep_from_leaving(key, setting));
        let kept: Vec<&str> = kept.map(|(key, _)| key).collect();
        for (key, setting) in settings.iter() {
            let is_unborn = stage == Stage::Unborn;
            match key {
                _ if held_back.contains(&key) => {}
                _ if setting.spec.role() == Role::CreateOnly && !is_unborn => {}
                _ if traits(kind, setting.spec).follows_creation && is_unborn => {}
                _ if setting.only_removes() && editor.config.get(key).is_none() => {}
                // Proxmox ignores it beside a boot order, and drops it whenever that is written.
                "bootdisk" if !is_unborn && editor.keeps_boot_order() => {}
                _ if setting.spec.is_volume() => editor.volume(key, setting),
                _ if setting.spec.format().is_some() => editor.properties(key, setting, &setting.properties),
                "description" => editor.notes(&setting.text, setting.origin),
                "tags" => editor.tags(setting.spec, &setting.text),
                _ => editor.scalar(key, setting),
            }
            if kept.contains(&key) {
                editor.resend(key);
                editor.warn_if_unbootable(key, setting.origin);
            }
        }
        editor.foreign();
        editor.inherited_disks();
        editor.cloud_init();
        editor.coherence();
        editor.starting();
        editor.edit
    }
}

struct Editor<'a> {
    target: &'a Target,
    settings: &'a Settings,
    /// As it is once the detaches are done.
    config: Cow<'a, Config>,
    /// That of a guest that exists.
    mark: Option<Mark>,
    stage: Stage,
    leave: Leave,
    kind: GuestKind,
    edit: Edit,
}

impl Editor<'_> {
    fn is_running(&self) -> bool {
        self.stage == Stage::Grown { is_running: true }
    }

    /// Where an option was written or unset.
    fn origin_of(&self, key: &str) -> Option<Origin> {
        self.settings.get(key).map(|it| it.origin).or(self.settings.removals.get(key).copied())
    }

    /// What it costs to write `new`, or with an empty one to remove the option.
    fn effect(&self, key: &str, spec: &OptionSpec, new: &str) -> Effect {
        if !self.is_running() {
            return Effect::Live;
        }
        let old = self.config.active(key);
        let split = |text: &str| spec.format().and_then(|format| format.split(text).ok());
        let (before, after) = (old.and_then(split).unwrap_or_default(), split(new).unwrap_or_default());
        let names = before.iter().chain(after.iter()).map(|(name, _)| name);
        let changed: Vec<String> = names.filter(|name| before.get(name) != after.get(name)).map(Into::into).collect();
        let undoes_pending =
            old.unwrap_or_default() == new || (old.is_some() && !after.is_empty() && changed.is_empty());
        let transition = Transition { config: &self.config, old, new, changed: &changed };
        if undoes_pending || (traits(self.kind, spec).is_live)(&transition) { Effect::Live } else { Effect::Restart }
    }

    /// The cost of a change that Proxmox never makes to a running guest.
    fn cold_effect(&self) -> Effect {
        if self.is_running() { Effect::Restart } else { Effect::Live }
    }

    /// Writes a whole option, as one change.
    fn replace(&mut self, key: &str, setting: &Setting, old: Option<&str>, new: String) {
        let effect = self.effect(key, setting.spec, &new);
        let (old, shown_new) = (old.map(|text| shown(key, text)), shown(key, &new));
        self.edit.changes.push(Change::new(key, old.as_deref(), Some(&shown_new), effect));
        self.edit.writes.insert(key.to_owned(), new);
    }

    fn scalar(&mut self, key: &str, setting: &Setting) {
        let traits = traits(self.kind, setting.spec);
        let stored = self.config.get(key);
        let is_settled = match self.stage {
            Stage::Unborn => false,
            Stage::New { owes_secrets: true } if traits.is_write_only => false,
            _ if traits.is_write_only => stored.is_some() && !self.leave.rotates_secrets,
            _ => satisfies((setting.spec.name(), None), setting.spec.value(), stored, &setting.text),
        };
        let old = stored.or(setting.spec.value().default()).filter(|_| self.stage != Stage::Unborn).map(str::to_owned);
        match old {
            _ if is_settled => {}
            Some(old) if traits.is_fixed => self.fixed(key, &old, setting.origin),
            _ => self.replace(key, setting, old.as_deref(), setting.text.clone()),
        }
    }

    fn foreign(&mut self) {
        for (key, wanted) in &self.settings.foreign {
            let stored = self.config.get(key);
            if !stored.is_some_and(|stored| satisfies_unknown(stored, &wanted.value)) {
                self.edit.changes.push(Change::new(key, stored, Some(&wanted.value), self.cold_effect()));
                self.edit.writes.insert(key.clone(), wanted.value.clone());
            }
        }
    }

    fn fixed(&mut self, path: &str, stored: &str, origin: Origin) {
        let (holder, otherwise) = match self.stage {
            Stage::New { .. } if self.target.is_clone => ("template", "clone another template"),
            _ if path.contains('.') => ("volume", "`unset` the option in one run, and write it anew in the next"),
            _ => (noun(self.kind), "destroy the guest, which loses its data, and apply again"),
        };
        let problem = Diagnostic::error("fixed-option", format!("`{path}` cannot change"))
            .at(origin, format!("the {holder} was made with `{path}: {stored}`"))
            .help(format!("write that, or {otherwise}"));
        self.edit.problems.push(problem);
    }

    /// The notes are the user's, and the mark beside them is not.
    fn notes(&mut self, wanted: &str, origin: Origin) {
        let stored = Mark::notes(self.config.description());
        let lines = |text: &'_ str| text.lines().map(str::trim_end).map(str::to_owned).collect::<Vec<_>>();
        if lines(&stored) == lines(wanted) {
            return;
        }
        let description = match self.config.mark() {
            Ok(Some(mark)) => mark.below(wanted),
            _ => wanted.to_owned(),
        };
        self.edit.problems.extend(too_long(&description, origin));
        let [old, new] = [stored.as_str(), wanted].map(|notes| Some(notes).filter(|notes| !notes.is_empty()));
        self.edit.changes.push(Change::new("description", old, new, Effect::Live));
        self.edit.writes.insert("description".to_owned(), description);
    }

    /// The fleet's index tag is neither wanted nor unwanted: it stays if it is there.
    fn tags(&mut self, spec: &OptionSpec, wanted: &str) {
        let is_index = |tag: &&str| tag.eq_ignore_ascii_case(&self.target.index_tag);
        let (index, stored): (Vec<&str>, Vec<&str>) = self.config.tags().partition(is_index);
        let wanted: Vec<&str> = split_list(wanted).filter(|tag| !is_index(tag)).collect();
        let (old, new) = (stored.join(";"), wanted.join(";"));
        if !satisfies(("tags", None), spec.value(), Some(&old), &new) {
            let [old, new] = [&old, &new].map(|tags| Some(tags.as_str()).filter(|tags| !tags.is_empty()));
            self.edit.changes.push(Change::new("tags", old, new, Effect::Live));
            self.edit.writes.insert("tags".to_owned(), [wanted, index].concat().join(";"));
        }
    }
}

/// The error for notes that leave no room for the mark.
pub(crate) fn too_long(description: &str, origin: Origin) -> Option<Diagnostic> {
    let excess = description.chars().count().checked_sub(LONGEST_DESCRIPTION).filter(|&excess| excess > 0)?;
    let problem = Diagnostic::error("description-too-long", "the notes leave no room for drover's mark");
    Some(problem.at(origin, format!("{excess} characters too many")).help("give a shorter `description`"))
}
