//! The plan for a guest that does not exist: its id, its node, and the call that makes it.

pub(crate) mod blueprint;
mod clone;
mod image;
mod placement;

use drover_schema::GuestKind;

use self::clone::Templates;
pub(crate) use self::clone::template_of;
pub(crate) use self::image::{problems as image_problems, public_url};
use self::placement::Placement;
use crate::census::Whereabouts;
use crate::config::Config;
use crate::draft::{Context, Draft};
use crate::edit::{Stage, too_long};
use crate::job::{Birth, Convergence, Target, Work};
use crate::mark::{CONFIGURE, SECRETS, START};
use crate::numbering::Numbering;
use crate::settings::{Settings, infer_kind, name_key, read};
use crate::snapshot::{Listed, Observed, Place};
use crate::supplies::{missing_file, provide_pool, review};
use crate::{Action, Change, Diagnostic, Effect, Mark, Source, Sourced, State, WantedGuest};

/// Plans new guests in turn, each in the light of those before it.
pub(crate) struct Creator<'a> {
    context: &'a Context<'a>,
    numbering: Numbering<'a>,
    placement: Placement<'a>,
    templates: Templates<'a>,
}

/// How a guest would be made on one node.
struct Proposal {
    draft: Draft,
    target: Target,
    birth: Birth,
    /// In bytes.
    memory: u64,
}

impl Proposal {
    fn new(guest: &WantedGuest, target: Target) -> Self {
        let notes = target.settings.text("description").unwrap_or_default().to_owned();
        let (parameters, storages, todo) = (Default::default(), Vec::new(), vec![CONFIGURE.to_owned()]);
        let birth = Birth { source: None, parameters, storages, notes, from: None, todo, fallback: None };
        Self { draft: Draft::new(&guest.key.value, Action::Create), target, birth, memory: 0 }
    }
}

impl<'a> Creator<'a> {
    pub(crate) fn new(context: &'a Context<'a>, whereabouts: &[Whereabouts]) -> Self {
        let (placement, templates) = (Placement::new(context.view), Templates::new(context));
        Self { context, numbering: Numbering::new(context, whereabouts), placement, templates }
    }

    pub(crate) fn create(&mut self, guest: &WantedGuest, namesake: Option<&Listed>) -> Draft {
        let (context, key) = (self.context, guest.key.value.as_str());
        let mut problems = Vec::new();
        let templates = match &guest.source {
            Some(Sourced { value: Source::Clone(name), origin, .. }) => match self.templates.find(guest, name, *origin)
            {
                Ok(templates) => Some(templates),
                Err(clone::Lack::OutOfReach(reason)) => return Draft::blocked(key, reason),
                Err(clone::Lack::Refused(problem)) => {
                    problems.push(problem);
                    Some(Vec::new())
                }
            },
            _ => None,
        };
        let kind = templates.iter().flatten().next().map_or_else(|| infer_kind(guest), |it| it.place.kind);
        let (mut settings, faults) = read(guest, kind, Some(context.view.snapshot.release));
        problems.extend(faults.into_iter().chain(blueprint::complete(guest, &mut settings)));
        let number = self.numbering.of(context, guest).map_err(|problem| problems.push(problem)).ok();
        // A namesake on the fixed id has been reported as its holder.
        let namesake = namesake.filter(|it| guest.vmid.as_ref().is_none_or(|pinned| pinned.value != it.place.vmid));
        problems.extend(namesake.map(|namesake| name_taken(guest, kind, namesake)));
        let nodes = self.placement.nodes(guest, &settings, &mut problems);

        let has_source = templates.as_ref().is_none_or(|templates| !templates.is_empty());
        let proposal = has_source.then(|| self.best(guest, &settings, &nodes, templates.as_deref())).flatten();
        let mut draft = match proposal {
            Some(proposal) => self.settle(guest, proposal, number),
            None if problems.iter().any(Diagnostic::is_error) => Draft::new(key, Action::Create),
            None => Draft::blocked(key, "no node that it may go on can be reached".to_owned()),
        };
        draft.problems.splice(..0, problems);
        draft
    }

    /// The first node that suits, or else the one that comes closest.
    fn best(
        &self,
        guest: &WantedGuest,
        settings: &Settings,
        nodes: &[&str],
        templates: Option<&[&Listed]>,
    ) -> Option<Proposal> {
        let view = self.context.view;
        // All are asked about at once, so that trying one after another takes no further rounds.
        let storages: Vec<_> = nodes.iter().map(|node| view.storages(node)).collect();
        let mut best: Option<(usize, Proposal)> = None;
        for (node, storages) in nodes.iter().zip(storages).filter(|(_, it)| !matches!(it, Observed::Unreachable)) {
            let target = Target { storages: storages.known(), ..self.context.target(guest, settings.clone(), node) };
            let proposal = match templates {
                Some(templates) => clone::propose(self.context, guest, target, templates),
                None => Some(self.without_template(guest, target)),
            };
            let Some(proposal) = proposal else { continue };
            // A node that the template cannot get to says the least about what is wrong.
            let is_cut_off = proposal.draft.problems.iter().any(|problem| problem.code == clone::CUT_OFF);
            let faults = if is_cut_off { usize::MAX } else { proposal.draft.errors() };
            if faults == 0 {
                return Some(proposal);
            }
            best = best.filter(|(fewest, _)| *fewest <= faults).or(Some((faults, proposal)));
        }
        best.map(|(_, proposal)| proposal)
    }

    fn without_template(&self, guest: &WantedGuest, target: Target) -> Proposal {
        let view = self.context.view;
        let mut proposal = Proposal::new(guest, target);
        let Proposal { draft, target, birth, memory } = &mut proposal;
        birth.from = origin_in_mark(guest, &target.settings);
        let template = target.settings.get("ostemplate").map(|it| Sourced::new(it.text.clone(), it.origin));
        let volume = match guest.source.as_ref().map(|source| &source.value) {
            Some(Source::Image(image)) => {
                let volume = image::provide(view, target, image, draft);
                // The other options are still worth checking when the image is not to be had.
                let name = volume.as_ref().map_or("/unknown", |volume| &volume.value);
                blueprint::use_image(&mut target.settings, name, image.source.origin);
                volume
            }
            _ => template,
        };
        if target.settings.kind == GuestKind::Lxc && draft.needs.is_empty() {
            draft.problems.extend(volume.as_ref().and_then(|volume| missing_file(view, target, volume)));
        }
        draft.plan.source = volume.map(|volume| volume.value);

        let mut edit = target.edit(&Config::default(), Stage::Unborn);
        edit.changes.retain(|change| change.option != "ostemplate");
        review(view, target, &mut edit, draft);
        let later = target.settings.following_creation();
        let mut later =
            Target { settings: later, ..target.clone() }.edit(&Config::default(), Stage::New { owes_secrets: false });
        review(view, target, &mut later, draft);
        *memory = placement::memory(edit.writes.get("memory").map(String::as_str));
        (birth.parameters, birth.storages) = (edit.writes, edit.allocates_on);
        proposal
    }

    /// Adds what does not depend on the node.
    fn settle(
        &mut self,
        guest: &WantedGuest,
        proposal: Proposal,
        number: Option<(u32, Option<crate::job::Fallback>)>,
    ) -> Draft {
        let context = self.context;
        let Proposal { mut draft, target, mut birth, memory } = proposal;
        self.placement.add(&target.node, memory);
        let pool = guest.pool.as_ref().and_then(|pool| {
            birth.parameters.insert("pool".to_owned(), pool.value.clone());
            draft.plan.changes.push(Change::new("pool", None, Some(&pool.value), Effect::Live));
            provide_pool(context.view, pool, &mut draft).then(|| pool.value.clone())
        });
        if target.is_clone && target.settings.get("cipassword").is_some() {
            birth.todo.push(SECRETS.to_owned());
        }
        if !guest.wants(State::Stopped) {
            birth.todo.push(START.to_owned());
        }
        draft.plan.changes.push(Change::of_state(None, !guest.wants(State::Stopped)));
        let Some((vmid, fallback)) = number else { return draft };
        birth.fallback = fallback;
        let longest_mark =
            birth.mark(&context.wanted.fleet.value, &guest.key.value, u32::MAX, &"0".repeat(Mark::BORN_LENGTH));
        let origin = target.settings.get("description").map_or(guest.key.origin, |setting| setting.origin);
        draft.problems.retain(|problem| problem.code != "description-too-long");
        draft.problems.extend(too_long(&longest_mark.below(&birth.notes), origin));

        let place = Place { node: target.node.clone(), kind: target.settings.kind, vmid };
        let state = guest.state.as_ref().map(|state| state.value);
        let convergence =
            Convergence { target, birth: Some(birth), approved: None, pool, state, was_running: false, resumes: false };
        draft.assign(context, &place, None, Work::Converge(Box::new(convergence)));
        draft.at(&place)
    }
}

fn name_taken(guest: &WantedGuest, kind: GuestKind, namesake: &Listed) -> Diagnostic {
    Diagnostic::error("name-taken", format!("a guest called `{}` exists already", guest.name()))
        .at(guest.key.origin, format!("drover did not make {}, and will not touch it", namesake.place))
        .help(format!("rename that one, or give this one another key or `{}`", name_key(kind)))
}

/// The mark's `from` for a guest that is no clone. It leaves the storage out, since that may differ from node to node.
fn origin_in_mark(guest: &WantedGuest, settings: &Settings) -> Option<String> {
    let file = match guest.source.as_ref().map(|source| &source.value) {
        Some(Source::Image(image)) => image::file_name(image, settings.kind)?,
        Some(Source::Clone(_)) => return None,
        None => image::without_storage(settings.text("ostemplate")?).to_owned(),
    };
    Some(format!("file:{file}"))
}

/// Whether the guest is known to come from another source than today's.
pub(crate) fn is_outdated(context: &Context, guest: &WantedGuest, settings: &Settings, mark: &Mark) -> bool {
    match (guest.source.as_ref().map(|source| &source.value), &mark.from) {
        (_, None) => false,
        (Some(Source::Clone(name)), _) => template_of(mark).is_none_or(|vmid| !clone::may_be(context, vmid, name)),
        (_, Some(from)) => origin_in_mark(guest, settings).is_some_and(|today| today != *from),
    }
}
