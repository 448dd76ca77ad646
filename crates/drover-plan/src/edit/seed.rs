//! `user_data` reaches a VM on a seed image, which takes the place of Proxmox's cloud-init drive.

use drover_schema::{GuestKind, lookup};

use super::{Editor, Stage};
use crate::mark::Memo;
use crate::seed::{self, Seed};
use crate::volume::storage_of;
use crate::{Change, Diagnostic, Origin, Sourced, UserData};

/// A seed image that is uploaded and put in a drive.
pub(crate) struct Seeding {
    pub(crate) slot: String,
    pub(crate) storage: String,
}

/// Stands for a storage while no cluster has been read.
const UNKNOWN: &str = "unknown";

impl Editor<'_> {
    pub(super) fn seed(&mut self, user_data: &Sourced<UserData>) {
        let origin = user_data.origin;
        self.edit.problems.extend(seed::problems(user_data));
        if let Some(problem) = self.unfit_for_a_seed(origin) {
            return self.edit.problems.push(problem);
        }
        let present = self.config.seed().map(|(slot, volume)| (slot.to_owned(), volume));
        let (Some(slot), Some(storage)) = (self.seed_slot(origin), self.seed_storage(origin)) else { return };
        let is_right = self.wanted_seed(user_data).is_some_and(|seed| {
            present.as_ref().is_some_and(|(_, volume)| *volume == format!("{storage}:iso/{}", seed.name))
        });
        let has_new_password = self.edit.writes.contains_key("cipassword");
        if is_right && !self.leave.reseeds && !has_new_password {
            return;
        }
        let old = match (&present, self.config.cloud_init_slot()) {
            (Some((_, volume)), _) => Some(volume.as_str()),
            (None, drive) => drive.map(|_| "Proxmox's cloud-init drive"),
        };
        let Some(spec) = lookup(self.kind, &slot) else { return };
        let effect = self.effect(&slot, spec, "seed,media=cdrom");
        let new = format!("a new seed image on {storage}, at {slot}");
        self.edit.changes.push(Change::new("user_data", old, Some(&new), effect));
        if !is_right {
            self.warn_of_first_boot(self.changed_cloud_init_option().or(Some(origin)));
        }
        let has_password = self.settings.get("cipassword").is_some();
        self.edit.problems.extend(seed::warnings(&self.config.after(&self.edit.writes), user_data, has_password));
        if seed::holds_secret(&user_data.value) || has_password {
            let spot = if storage == UNKNOWN { "the cluster".to_owned() } else { format!("`{storage}`") };
            let warning = Diagnostic::warning("seed-secret", format!("a secret will be stored on {spot}"))
                .at(origin, "the seed image holds it, or a password's hash")
                .help("whoever may read or attach that storage's ISO images can read it");
            self.edit.problems.push(warning);
        }
        self.edit.seeding = Some(Seeding { slot, storage });
    }

    /// `None` for a guest that has no VMID or MACs yet.
    fn wanted_seed(&self, user_data: &Sourced<UserData>) -> Option<Seed> {
        let config = self.config.after(&self.edit.writes);
        Some(Seed::of(self.mark.as_ref()?.vmid, &config, &user_data.value, self.settings.text("cipassword")))
    }

    fn unfit_for_a_seed(&self, origin: Origin) -> Option<Diagnostic> {
        let (why, help) = match self.settings.get("cicustom") {
            _ if self.kind == GuestKind::Lxc => {
                ("Proxmox gives a container no cloud-init", "take it out, or make a VM")
            }
            _ if self.settings.wants_template().is_some() || self.config.is_on("template") => {
                ("a template never boots", "give it to the clones instead, and write `user_data: null` here")
            }
            Some(_) => ("`cicustom` is set too, and would not be read", "keep one of the two"),
            None => return None,
        };
        Some(Diagnostic::error("unfit-user-data", "this guest cannot take `user_data`").at(origin, why).help(help))
    }

    fn seed_slot(&mut self, origin: Origin) -> Option<String> {
        let taken = self.config.seed().map(|(slot, _)| slot).or(self.config.cloud_init_slot()).map(str::to_owned);
        let emptied =
            self.mark.as_ref().and_then(|mark| mark.memo(Memo::Seed)).filter(|slot| self.is_empty_drive(slot));
        let named = self.named_cloud_init_slot().map(str::to_owned);
        let named = named.filter(|slot| self.config.get(slot).is_none() || self.is_empty_drive(slot));
        let slot = taken.or(emptied).or(named).or_else(|| self.free_slot(origin))?;
        let rival =
            self.settings.get(&slot).filter(|it| self.named_cloud_init_slot() != Some(&slot) && !it.only_removes());
        let Some(rival) = rival.map(|setting| setting.origin) else { return Some(slot) };
        let problem = Diagnostic::error("slot-conflict", format!("`{slot}` cannot be set as written"));
        self.edit.problems.push(problem.at(rival, "the slot is for the seed of `user_data`").help("use a free slot"));
        None
    }

    fn is_empty_drive(&self, slot: &str) -> bool {
        self.config.volume(self.kind, slot).is_some_and(|drive| drive.is_empty_drive())
    }

    /// Where the seed is already, if that will do; otherwise shared storage, if there is any.
    fn seed_storage(&mut self, origin: Origin) -> Option<String> {
        let storages = self.target.storages();
        let present = self.config.seed().map(|(_, volume)| volume);
        let present = present.as_deref().and_then(storage_of);
        if storages.list.is_none() || present.is_some_and(|id| !storages.is_whole && storages.find(id).is_none()) {
            return Some(present.unwrap_or(UNKNOWN).to_owned());
        }
        let suiting = storages.suiting("iso").into_iter().filter(|it| it.is_shared || !self.target.is_under_ha);
        let best = suiting.min_by_key(|storage| (Some(storage.id.as_str()) != present, !storage.is_shared));
        let why = match self.target.is_under_ha {
            true => "under HA it needs a shared one with the content type `iso`",
            false => "it needs one with the content type `iso`",
        };
        let problem = Diagnostic::error("no-storage", storages.lack("the seed image"))
            .at(origin, why)
            .help("add that type to a storage, under Datacenter > Storage");
        self.edit.problems.extend(best.is_none().then_some(problem));
        best.map(|storage| storage.id.clone())
    }

    /// Whether a seed is to go although none takes its place: it is unset, or a new clone has inherited it.
    pub(super) fn drops_seed(&self, volume: &str) -> bool {
        let is_inherited =
            |owner| matches!(self.stage, Stage::New { .. }) && self.mark.as_ref().is_none_or(|it| it.vmid != owner);
        Seed::owner(volume).is_some_and(|owner| self.settings.removes("user_data") || is_inherited(owner))
    }

    /// Deals with the seed of a guest whose `user_data` is not given. Says whether it has one.
    pub(super) fn leftover_seed(&mut self) -> bool {
        let Some((slot, volume)) = self.config.seed().map(|(slot, volume)| (slot.to_owned(), volume)) else {
            return false;
        };
        if !self.drops_seed(&volume) {
            if let Some(origin) = self.changed_cloud_init_option() {
                let warning = Diagnostic::warning("stale-seed", "cloud-init will not see this change")
                    .at(origin, "the guest reads a seed image that was made from `user_data`")
                    .help("give `user_data` again, or write `unset: [user_data]` for Proxmox's own drive");
                self.edit.problems.push(warning);
            }
            return true;
        }
        let origin =
            self.settings.removals.get("user_data").copied().or(self.cloud_init_option()).unwrap_or(Origin::NONE);
        match (self.named_cloud_init_slot(), self.cloud_init_option(), lookup(self.kind, &slot)) {
            _ if self.edit.writes.contains_key(&slot) => {}
            (None, Some(_), _) => self.add_cloud_init_drive(&slot, origin),
            (.., Some(spec)) => {
                self.edit.changes.push(Change::new(&slot, Some(&volume), None, self.effect(&slot, spec, "")));
                self.edit.detaches.insert(slot, None);
            }
            (.., None) => {}
        }
        self.warn_of_first_boot(self.cloud_init_option().and(Some(origin)));
        true
    }
}
