//! Clones: which template, whether linked, and what the copy will look like before it is configured.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use drover_schema::GuestKind;

use super::{Proposal, placement};
use crate::config::Config;
use crate::draft::Context;
use crate::edit::Stage;
use crate::job::Target;
use crate::settings::{name_key, noun};
use crate::snapshot::{Listed, Observed};
use crate::storage::{Storages, disk_content};
use crate::supplies::{offer, review};
use crate::volume::{Backing, Volume};
use crate::{Diagnostic, Mark, Origin, Sourced, WantedGuest};

/// The code of the error that a template cannot be cloned to a node.
pub(super) const CUT_OFF: &str = "template-elsewhere";
const FROM_CLONE: &str = "clone:";

/// The VMID of the template that a mark says its guest is a clone of.
pub(crate) fn template_of(mark: &Mark) -> Option<u32> {
    mark.from.as_ref()?.strip_prefix(FROM_CLONE)?.parse().ok()
}

/// Whether `name` may mean the guest `vmid`. One whose name cannot be read now may be anything.
pub(super) fn may_be(context: &Context, vmid: u32, name: &str) -> bool {
    let listed = context.view.snapshot.guests.get(&vmid).map(|listed| context.view.live(listed));
    name.parse() == Ok(vmid) || listed.is_some_and(|listed| listed.name.as_ref().is_none_or(|own| own == name))
}

pub(super) enum Lack {
    OutOfReach(String),
    Refused(Diagnostic),
}

/// The cluster's templates, by name.
pub(super) struct Templates<'a> {
    context: &'a Context<'a>,
    by_name: BTreeMap<String, Vec<&'a Listed>>,
    keys: HashSet<&'a str>,
}

impl<'a> Templates<'a> {
    pub(super) fn new(context: &'a Context<'a>) -> Self {
        let mut by_name: BTreeMap<String, Vec<&Listed>> = BTreeMap::new();
        for listed in context.view.snapshot.guests.values().map(|it| context.view.live(it)).filter(|it| it.template) {
            by_name
                .entry(listed.name.clone().unwrap_or_else(|| listed.place.vmid.to_string()))
                .or_default()
                .push(listed);
        }
        Self { context, by_name, keys: context.wanted.guests.iter().map(|guest| guest.key.value.as_str()).collect() }
    }

    /// The templates that `name` means: at most one on each node, and all of one type.
    pub(super) fn find(&self, guest: &WantedGuest, name: &str, origin: Origin) -> Result<Vec<&'a Listed>, Lack> {
        let view = self.context.view;
        if self.keys.contains(name) && name != guest.key.value {
            return Err(Lack::Refused(Diagnostic::not_built("cloning a guest of the same fleet", origin)));
        }
        let by_vmid = name.parse().ok().and_then(|vmid| view.snapshot.guests.get(&vmid)).map(|it| vec![view.live(it)]);
        let mut found =
            by_vmid.or_else(|| self.by_name.get(name).cloned()).ok_or_else(|| self.unknown(name, origin))?;
        let refuse = |code, summary: String, label: String| {
            Err(Lack::Refused(Diagnostic::error(code, summary).at(origin, label)))
        };
        if let Some(stated) = &guest.kind {
            found.retain(|listed| listed.place.kind == stated.value);
            if found.is_empty() {
                return refuse(
                    "other-type",
                    format!("`{name}` is no {}", noun(stated.value)),
                    "a clone has its template's type".into(),
                );
            }
        }
        let nodes: BTreeSet<&str> = found.iter().map(|listed| listed.place.node.as_str()).collect();
        if nodes.len() < found.len()
            || found.windows(2).any(|pair| matches!(pair, [a, b] if a.place.kind != b.place.kind))
        {
            let ids = found.iter().map(|listed| listed.place.vmid.to_string()).collect::<Vec<_>>().join(" or ");
            return refuse(
                "ambiguous-template",
                format!("several templates are called `{name}`"),
                format!("write {ids}"),
            );
        }
        let configs: Vec<_> = found.iter().map(|listed| (listed, view.config(&listed.place))).collect();
        if let Some((listed, _)) =
            configs.iter().find(|(_, config)| config.known().is_some_and(|it| !it.is_on("template")))
        {
            return refuse(
                "not-a-template",
                format!("{} is no template", listed.place),
                "only a template is cloned".into(),
            );
        }
        if configs.iter().all(|(_, config)| !matches!(config, Observed::Known(_) | Observed::NotRead)) {
            let nodes = nodes.into_iter().collect::<Vec<_>>().join(" and ");
            return Err(Lack::OutOfReach(format!("its template is on {nodes}, which cannot be reached")));
        }
        Ok(found)
    }

    fn unknown(&self, name: &str, origin: Origin) -> Lack {
        let view = self.context.view;
        let mut guests = view.snapshot.guests.values().map(|listed| view.live(listed));
        let is_nameless = |listed: &&Listed| listed.name.is_none() && !view.is_online(&listed.place.node);
        if let Some(listed) = guests.clone().find(is_nameless).filter(|_| name.parse::<u32>().is_err()) {
            return Lack::OutOfReach(format!(
                "its template `{name}` may be on {}, which cannot be reached",
                listed.place.node
            ));
        }
        let label = match guests.find(|listed| listed.name.as_deref() == Some(name)) {
            Some(listed) => format!("{} has this name, but is no template", listed.place),
            None => "none that this login may see has this name or VMID".to_owned(),
        };
        let problem = Diagnostic::error("unknown-template", format!("template `{name}` was not found"));
        Lack::Refused(problem.at(origin, label).help(offer(self.by_name.keys(), name)))
    }
}

/// How the guest would be cloned to the target's node. `None` while its template has not been read.
pub(super) fn propose(
    context: &Context,
    guest: &WantedGuest,
    target: Target,
    templates: &[&Listed],
) -> Option<Proposal> {
    let view = context.view;
    let origin = guest.source.as_ref()?.origin;
    let mut proposal = Proposal::new(guest, target);
    let Proposal { draft, target, birth, memory } = &mut proposal;
    let template = match (templates.iter().find(|listed| listed.place.node == target.node), templates) {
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
    let (kind, config) = (template.place.kind, view.config(&template.place).known()?);
    let at_source = view.storages(&template.place.node).known()?;
    let copy = Copying {
        template,
        volumes: config.volumes(kind),
        at_source: Storages { node: &template.place.node, list: Some(&at_source) },
        origin,
    };
    let storage = copy.destination(guest, target);
    let format = copy.asked(target, "format");
    let is_full = copy.is_full(guest, storage.as_ref(), format.is_some()).unwrap_or_else(|problem| {
        draft.problems.push(problem);
        true
    });
    if !is_full {
        let unused =
            storage.as_ref().and_then(|it| target.storages().check(&it.value, disk_content(kind), it.origin).err());
        draft.problems.extend(unused.into_iter().chain(format.as_ref().map(|format| {
            Diagnostic::error("cannot-link", "a linked clone has its template's format")
                .at(format.origin, "this needs a full clone")
        })));
    }
    draft.problems.extend(copy.asked(target, "import-from").map(|import| {
        Diagnostic::error("slot-conflict", "an image cannot take the place of a template's disk")
            .at(import.origin, "the clone inherits a disk in this slot")
            .help("use a free slot")
    }));
    let storage = storage.filter(|_| is_full);
    draft.problems.extend(
        storage.as_ref().and_then(|it| target.storages().check(&it.value, disk_content(kind), it.origin).err()),
    );
    draft.problems.extend(copy.cut_off(target, storage.as_ref()).into_iter().chain(copy.bind_mount()));

    let mut predicted = config.inherited();
    if let Some(storage) = &storage {
        predicted.move_volumes(kind, &storage.value);
    }
    if target.settings.get("description").is_none() {
        birth.notes = Mark::notes(config.description());
    }
    let mut edit = target.edit(&predicted, Stage::New { owes_secrets: true });
    for misplaced in std::mem::take(&mut edit.misplaced) {
        let origin = target.settings.get(&misplaced.option).map_or(origin, |setting| setting.origin_of("storage"));
        draft.problems.push(Diagnostic::not_built("moving one disk of a new clone to another storage", origin));
    }
    edit.problems.retain(|problem| problem.code != "other-storage");
    review(view, target, &mut edit, draft);
    *memory = placement::memory(edit.writes.get("memory").map(String::as_str).or(predicted.get("memory")));

    let name = target.settings.text(name_key(kind)).unwrap_or_default();
    let elsewhere = Some(target.node.as_str()).filter(|node| *node != template.place.node);
    let parameters = [
        (name_key(kind), Some(name)),
        ("full", Some(if is_full { "1" } else { "0" })),
        ("storage", storage.as_ref().map(|storage| storage.value.as_str())),
        ("format", format.as_ref().map(|format| format.value.as_str())),
        ("target", elsewhere),
    ];
    birth.parameters = parameters.into_iter().filter_map(|(name, value)| Some((name.into(), value?.into()))).collect();
    birth.storages = storages_of(&predicted, kind);
    birth.source = Some(template.place.clone());
    birth.from = Some(format!("{FROM_CLONE}{}", template.place.vmid));
    let (how, name) = (if is_full { "full" } else { "linked" }, config.name().unwrap_or("template"));
    draft.plan.source = Some(format!("{how} clone of {name} ({})", template.place.vmid));
    Some(proposal)
}

fn storages_of(config: &Config, kind: GuestKind) -> Vec<String> {
    config.volumes(kind).into_iter().filter(|(_, volume)| volume.is_disk()).filter_map(|(_, it)| it.storage).collect()
}

/// A template's volumes, and where they are.
struct Copying<'a> {
    template: &'a Listed,
    volumes: Vec<(&'a str, Volume)>,
    at_source: Storages<'a>,
    origin: Origin,
}

impl Copying<'_> {
    fn disks(&self) -> impl Iterator<Item = (&str, &str)> {
        self.volumes
            .iter()
            .filter(|(_, it)| it.is_disk())
            .filter_map(|(slot, it)| Some((*slot, it.storage.as_deref()?)))
    }

    /// The storage that a full copy goes to: the first that an inherited disk names, else the guest's.
    fn destination(&self, guest: &WantedGuest, target: &Target) -> Option<Sourced<String>> {
        let named = |(slot, _)| {
            let setting = target.settings.get(slot)?;
            Some(Sourced::new(setting.volume().storage?, setting.origin_of("storage")))
        };
        let stays = |(slot, present)| named((slot, present)).is_some_and(|wanted| wanted.value == present);
        if self.disks().all(stays) { None } else { self.disks().find_map(named).or_else(|| guest.storage.clone()) }
    }

    /// The first value of this property among the options for the inherited disks.
    fn asked(&self, target: &Target, property: &str) -> Option<Sourced<String>> {
        let mut settings = self.disks().filter_map(|(slot, _)| target.settings.get(slot));
        settings.find_map(|it| Some(Sourced::new(it.properties.get(property)?.to_owned(), it.origin_of(property))))
    }

    fn is_full(
        &self,
        guest: &WantedGuest,
        destination: Option<&Sourced<String>>,
        converts: bool,
    ) -> Result<bool, Diagnostic> {
        let can_link =
            |id: &str| self.at_source.find(id).is_some_and(|storage| storage.can_link(self.template.place.kind));
        let unfit = self.disks().find(|(_, storage)| !can_link(storage));
        let moves = destination.is_some_and(|wanted| self.disks().any(|(_, storage)| storage != wanted.value));
        match (&guest.full, unfit) {
            (None, _) => Ok(unfit.is_some() || moves || converts),
            (Some(full), Some((slot, storage))) if !full.value => {
                Err(Diagnostic::error("cannot-link", "this clone cannot be linked")
                    .at(full.origin, format!("the template's `{slot}` is on `{storage}`, which cannot do that"))
                    .help("leave `full` out"))
            }
            (Some(full), _) => Ok(full.value),
        }
    }

    /// Proxmox clones to another node only from shared storage to shared storage.
    fn cut_off(&self, target: &Target, destination: Option<&Sourced<String>>) -> Option<Diagnostic> {
        let home = &self.template.place.node;
        let is_shared = |id: &&str| {
            [self.at_source, target.storages()]
                .iter()
                .all(|it| it.find(id).is_some_and(|it| it.is_shared && it.is_usable))
        };
        let used = self.volumes.iter().filter_map(|(_, volume)| volume.storage.as_deref());
        let local = used
            .chain(destination.map(|it| it.value.as_str()))
            .find(|id| !is_shared(id))
            .filter(|_| *home != target.node)?;
        let problem = Diagnostic::error(CUT_OFF, format!("the template on {home} cannot be cloned to {}", target.node))
            .at(self.origin, format!("the two nodes do not share the storage `{local}`"))
            .help(format!(
                "write `node: {home}`, use a shared storage, or put a template of the same name on {}",
                target.node
            ));
        Some(problem)
    }

    fn bind_mount(&self) -> Option<Diagnostic> {
        let mut paths = self.volumes.iter().filter(|(_, volume)| matches!(volume.backing, Backing::Host(_)));
        let (slot, _) = paths.next().filter(|_| self.template.place.kind == GuestKind::Lxc)?;
        let problem = Diagnostic::error("cannot-clone", format!("Proxmox cannot clone {}", self.template.place));
        Some(
            problem
                .at(self.origin, format!("its `{slot}` is a path of the node"))
                .help("take that out of the template"),
        )
    }
}
