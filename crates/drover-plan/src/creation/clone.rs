//! Clones: whether linked, by which way a copy gets to its node and storage, and what it looks like on arrival.

use drover_schema::GuestKind;

use super::Proposal;
use super::sources::Model;
use crate::config::Config;
use crate::edit::Stage;
use crate::images::insert_isos;
use crate::journey::Departure;
use crate::mark::{Memo, PLACE};
use crate::privileges::{Claim, Weight, of_cloning, of_handling};
use crate::snapshot::View;
use crate::storage::{Storages, disk_content};
use crate::supplies::enter_edit;
use crate::target::{Leave, Target};
use crate::volume::{Backing, Volume};
use crate::{Diagnostic, Mark, Origin, Sourced, WantedGuest};

/// The code of the error that a template cannot be cloned to a node.
pub(super) const CUT_OFF: &str = "template-elsewhere";

/// How the guest would be cloned to the target's node. `None` while something has not been read.
pub(super) fn propose(view: &View, guest: &WantedGuest, target: Target, models: &[Model]) -> Option<Proposal> {
    let origin = guest.source.as_ref()?.origin;
    let mut proposal = Proposal::new(guest, target);
    let Proposal { draft, target, birth, journey, landing, shared, outcome } = &mut proposal;
    let model = match (models.iter().find(|model| model.original.place.node == target.node), models) {
        (Some(local), _) | (None, [local]) => local,
        (None, _) => {
            let problem =
                Diagnostic::error(CUT_OFF, format!("none of the templates of this name is on {}", target.node));
            draft
                .problems
                .push(problem.at(origin, "several nodes have one").help("name one of those nodes, or give a VMID"));
            return Some(proposal);
        }
    };
    let (source, kind) = (&model.original.place, model.original.place.kind);
    let mut predicted = model.config.inherited();
    let (inherited, at_source) = (predicted.clone(), view.storages(&source.node).known()?);
    let at_source = Storages { node: &source.node, list: Some(&at_source), is_whole: target.sees_all_storages };
    let copy = Copying { model, volumes: inherited.volumes(kind), at_source, target, origin };
    let route = copy.route(guest, &mut draft.problems);
    draft.problems.extend(copy.faults());
    let home = route.home.as_deref();
    route.storage.iter().for_each(|storage| predicted.move_volumes(kind, storage));
    birth.storages =
        predicted.volumes(kind).into_iter().filter(|(_, it)| it.is_disk()).filter_map(|(_, it)| it.storage).collect();
    if !route.is_direct {
        let (place, config) = (source, &predicted);
        let departure = Departure {
            view,
            place,
            config,
            target,
            home,
            is_running: false,
            is_managed: false,
            is_copy: true,
            origin,
        };
        *journey = Some(departure.plan(&mut draft.problems));
        landing.clone_from(&source.node);
        birth.memos.push((Memo::Node, target.node.clone()));
    }
    for (slot, volume) in predicted.clone().volumes(kind) {
        let carried = journey.as_ref().zip(volume.storage.as_ref()).and_then(|(journey, id)| journey.storages.get(id));
        let storage = home.filter(|_| volume.is_disk() && copy.named(slot).is_none()).or(carried.map(String::as_str));
        storage.into_iter().for_each(|storage| predicted.move_volume(kind, slot, storage));
    }
    if target.settings.get("description").is_none() && !target.settings.removes("description") {
        birth.notes = Mark::notes(inherited.description());
    }
    insert_isos(view, target, &predicted, draft);
    let mut edit =
        target.edit_with(&predicted, Stage::New { owes_secrets: true }, Leave { moves_disks: true, ..target.leave });
    enter_edit(view, target, &predicted, &mut edit, draft);
    let mut claims = of_cloning(view, &model.original, &inherited, route.storage.as_deref(), &target.node);
    claims.extend(home.into_iter().flat_map(|id| of_handling(Some(id), "moving its disks")));
    claims.extend(target.storage.iter().map(|it| Claim::of_reading(&it.value, "`storage`").weighing(Weight::Known)));
    draft.claims.extend(claims.into_iter().map(|claim| claim.at(origin)));
    if !route.is_copied && route.home.is_none() {
        *shared = inherited.clone();
    }
    *outcome = edit.outcome(kind, &predicted);

    birth.memos.extend(route.home.clone().map(|storage| (Memo::Storage, storage)));
    birth.todo.extend((!birth.memos.is_empty() || !edit.moves.is_empty()).then(|| PLACE.to_owned()));
    let parameters = [
        (kind.name_option(), target.settings.text(kind.name_option())),
        ("full", Some(if route.is_copied { "1" } else { "0" })),
        ("storage", route.storage.as_deref()),
        ("format", route.format.as_deref()),
    ];
    birth.parameters = parameters.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
    (birth.source, birth.from) = (Some(model.original.clone()), Some(model.original.in_mark()));
    let how = if route.is_copied || route.home.is_some() { "full" } else { "linked" };
    let way = if route.is_direct { String::new() } else { format!(", by way of {}", source.node) };
    draft.plan.source =
        Some(format!("{how} clone of {} ({}){way}", inherited.name().unwrap_or("template"), source.vmid));
    Some(proposal)
}

/// How a copy gets to where it is wanted.
struct Route {
    /// Whether the call that clones can put it on its node.
    is_direct: bool,
    /// Whether that call copies the disks, and to which storage and format.
    is_copied: bool,
    storage: Option<String>,
    format: Option<String>,
    /// The storage that the disks move to afterwards, because that call cannot reach it.
    home: Option<String>,
}

/// A source's volumes, and where they are.
struct Copying<'a> {
    model: &'a Model,
    volumes: Vec<(&'a str, Volume)>,
    at_source: Storages<'a>,
    target: &'a Target,
    origin: Origin,
}

impl Copying<'_> {
    fn kind(&self) -> GuestKind {
        self.model.original.place.kind
    }

    fn disks(&self) -> impl Iterator<Item = (&str, &str)> {
        let disks = self.volumes.iter().filter(|(_, it)| it.is_disk());
        disks.filter_map(|(slot, it)| Some((*slot, it.storage.as_deref()?)))
    }

    fn named(&self, slot: &str) -> Option<Sourced<String>> {
        let setting = self.target.settings.get(slot)?;
        Some(Sourced::new(setting.volume().storage?, setting.origin_of("storage")))
    }

    /// The first value of this property among the options for the inherited disks.
    fn asked(&self, property: &str) -> Option<Sourced<String>> {
        let mut settings = self.disks().filter_map(|(slot, _)| self.target.settings.get(slot));
        settings.find_map(|it| Some(Sourced::new(it.properties.get(property)?.to_owned(), it.origin_of(property))))
    }

    /// The storage that a full copy goes to. A disk that names another moves on from there.
    fn destination(&self) -> Option<Sourced<String>> {
        let wanted: Option<Vec<_>> = self.disks().map(|(slot, _)| self.named(slot)).collect();
        let Some(wanted) = wanted else { return self.target.storage.clone() };
        let all_stay = wanted.iter().zip(self.disks()).all(|(wanted, (_, present))| wanted.value == present);
        wanted.into_iter().next().filter(|_| !all_stay)
    }

    fn is_shared(&self, id: &str) -> bool {
        let ends = [self.at_source, self.target.storages()];
        ends.iter().all(|it| it.find(id).is_some_and(|it| it.is_shared && it.is_usable))
    }

    /// Why no linked clone can be made.
    fn against_linking(&self, is_direct: bool) -> Option<String> {
        let can_link = |id: &str| self.at_source.find(id).is_some_and(|storage| storage.can_link(self.kind()));
        match self.disks().find(|(_, storage)| !can_link(storage)) {
            _ if !self.model.original.is_template => Some("its source is no template".to_owned()),
            Some((slot, id)) => Some(format!("the template's `{slot}` is on `{id}`, which cannot do that")),
            None if !is_direct => Some(format!("the template's disks are on {} alone", self.at_source.node)),
            None => self.asked("format").map(|_| "a linked clone has its template's `format`".to_owned()),
        }
    }

    /// Proxmox clones to another node only from shared storage to shared storage.
    fn route(&self, guest: &WantedGuest, problems: &mut Vec<Diagnostic>) -> Route {
        let (content, is_local) = (disk_content(self.kind()), self.at_source.node == self.target.node);
        let is_direct =
            is_local || self.volumes.iter().filter_map(|(_, it)| it.storage.as_deref()).all(|id| self.is_shared(id));
        let destination = self.destination();
        problems.extend(
            destination.as_ref().and_then(|it| self.target.storages().check(&it.value, content, it.origin).err()),
        );
        let destination = destination.map(|storage| storage.value);
        let moves = destination.as_ref().is_some_and(|wanted| self.disks().any(|(_, storage)| storage != wanted));
        let obstacle = self.against_linking(is_direct);
        if let Some((full, why)) = guest.full.as_ref().filter(|full| !full.value).zip(obstacle.as_ref()) {
            let problem = Diagnostic::error("cannot-link", "this clone cannot be linked");
            problems.push(problem.at(full.origin, why).help("leave `full` out"));
        }
        let is_full = obstacle.is_some() || guest.full.as_ref().map_or(moves, |full| full.value);
        let is_in_reach = |id: &String| match is_direct {
            true => is_local || self.is_shared(id),
            false => self.at_source.check(id, content, self.origin).is_ok(),
        };
        let (storage, home) = match destination.filter(|_| is_full) {
            Some(id) if is_in_reach(&id) => (Some(id), None),
            destination => (None, destination),
        };
        // Moving a linked clone's disks copies them, so they need not be copied twice.
        let all_move =
            home.is_some() && self.disks().all(|(slot, id)| self.named(slot).is_none_or(|it| it.value != id));
        let is_copied = is_full && (obstacle.is_some() || !all_move);
        Route { is_direct, is_copied, storage, format: self.asked("format").map(|it| it.value), home }
    }

    fn faults(&self) -> Vec<Diagnostic> {
        let import = self.asked("import-from").map(|import| {
            Diagnostic::error("slot-conflict", "an image cannot take the place of a template's disk")
                .at(import.origin, "the clone inherits a disk in this slot")
                .help("use a free slot")
        });
        let path = self.volumes.iter().find(|(_, volume)| matches!(volume.backing, Backing::Host(_)));
        let obstacle = match path {
            _ if self.kind() == GuestKind::Qemu => None,
            Some((slot, _)) => Some((format!("its `{slot}` is a path of the node"), "take that out of the template")),
            None if self.model.is_running => {
                Some(("it is running".to_owned(), "give it `template: true` or `state: stopped`"))
            }
            None => None,
        };
        let summary = format!("Proxmox cannot clone {}", self.model.original.place);
        let refusal =
            obstacle.map(|(why, help)| Diagnostic::error("cannot-clone", summary).at(self.origin, why).help(help));
        import.into_iter().chain(refusal).collect()
    }
}

/// The slot that a clone of these would boot from.
pub(super) fn boot_slot(models: &[Model], node: &str) -> Option<String> {
    let model = models.iter().find(|model| model.original.place.node == node).or(models.first())?;
    Config::boot_slot(&model.config, model.original.place.kind).map(str::to_owned)
}
