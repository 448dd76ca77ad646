//! Disks that are on another storage than is wanted.

use drover_schema::GuestKind;

use super::Editor;
use crate::mark::{Memo, PLACE};
use crate::storage::disk_content;
use crate::volume::Volume;
use crate::{Change, Diagnostic, Difference, Effect, Origin, Sourced};

/// A disk that goes to another storage.
pub(crate) struct Move {
    pub(crate) slot: String,
    pub(crate) storage: String,
    pub(crate) origin: Origin,
    /// Whether Proxmox moves it only while the guest is stopped.
    pub(crate) is_cold: bool,
}

impl Editor<'_> {
    fn is_being_placed(&self) -> bool {
        self.mark.as_ref().is_some_and(|mark| mark.owes(PLACE))
    }

    pub(super) fn compare_storage(&mut self, key: &str, wanted: &Sourced<String>, present: &Volume) {
        let Some(from) = present.storage.as_deref().filter(|from| *from != wanted.value) else { return };
        let is_cold = self.is_running() && (self.kind == GuestKind::Lxc || key == "tpmstate0");
        // A pending value names the volume that the move would free.
        let is_pending = self.is_running() && self.config.is_pending(key);
        let needs_restart = (is_pending || is_cold) && self.kind == GuestKind::Qemu;
        let has_leave = self.leave.moves_disks || self.is_being_placed();
        let is_template = self.config.is_on("template");
        self.edit.is_held_up |= has_leave && (is_cold || is_pending);
        if !has_leave || is_template || needs_restart && !self.leave.restarts {
            let help = match () {
                () if is_template => "a template's disk stays where it is, since clones may rest on it",
                () if needs_restart => "`--migrate --restart` moves it; that cannot be done while the guest runs",
                () if is_cold => "`--migrate` moves it, and restarts the container for that",
                () => "`--migrate` moves it",
            };
            let warning = Diagnostic::warning("other-storage", format!("`{key}` stays on `{from}`"));
            self.edit.problems.push(warning.at(wanted.origin, format!("this names `{}`", wanted.value)).help(help));
            return self.edit.misplaced.push(Difference::new(key, Some(from), Some(&wanted.value)));
        }
        if let Err(problem) = self.target.storages().check(&wanted.value, disk_content(self.kind), wanted.origin) {
            return self.edit.problems.push(problem);
        }
        let is_cold = is_cold || is_pending;
        let effect = if is_cold { Effect::Restart } else { Effect::Live };
        self.edit.changes.push(Change::new(key, Some(from), Some(&wanted.value), effect).of_property("storage"));
        let (slot, storage) = (key.to_owned(), wanted.value.clone());
        self.edit.moves.push(Move { slot, storage, origin: wanted.origin, is_cold });
    }

    /// The disks of a new clone that could not be copied straight to its storage.
    pub(super) fn inherited_disks(&mut self) {
        let home = self.mark.as_ref().filter(|_| self.is_being_placed()).and_then(|mark| mark.memo(Memo::Storage));
        let Some(home) = home.map(|id| Sourced::new(id, Origin::NONE)) else { return };
        let is_unnamed = |key: &str| self.settings.get(key).is_none_or(|setting| setting.volume().storage.is_none());
        let disks = self.config.volumes(self.kind).into_iter().filter(|(key, it)| it.is_disk() && is_unnamed(key));
        for (key, volume) in disks.map(|(key, volume)| (key.to_owned(), volume)).collect::<Vec<_>>() {
            self.compare_storage(&key, &home, &volume);
        }
    }
}
