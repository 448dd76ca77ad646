//! The guest that is made only so that another can have its boot disk.

use drover_schema::{DiskSize, GuestKind};

use super::sources::Lack;
use super::{blueprint, clone};
use crate::census::Found;
use crate::draft::Draft;
use crate::existing::donor_key;
use crate::job::{Job, Work};
use crate::numbering::{Number, range_is_full};
use crate::planner::Planner;
use crate::privileges::of_job;
use crate::settings::{Settings, read};
use crate::{Action, Diagnostic, Sourced, State, WantedGuest};

/// A DNS label has 63 characters at most.
const LONGEST_STEM: usize = 48;

pub(crate) struct Donor {
    pub(crate) job: Job,
    /// Where it has its boot disk.
    pub(crate) slot: String,
    pub(crate) storage: String,
    /// The size that the file gives that disk.
    pub(crate) size: Option<DiskSize>,
}

impl<'a> Planner<'a> {
    /// Plans a new volume for the guest's `slot`. What stands in the way of that is added to its draft.
    pub(crate) fn donor(
        &mut self,
        guest: &WantedGuest,
        found: &Found,
        slot: &str,
        number: Option<Number>,
        draft: &mut Draft,
    ) -> Option<Donor> {
        let (context, place, origin) = (self.context, &found.listed.place, guest.key.origin);
        let (wanted, _) = read(guest, place.kind, Some(context.view.snapshot.release));
        let has_import = wanted.get(slot).is_some_and(|disk| disk.properties.get("import-from").is_some());
        if guest.source.is_none() && wanted.get("ostemplate").is_none() && !has_import {
            let problem = Diagnostic::error("no-source", "a rebuild needs something to make the new disk from");
            draft.problems.push(problem.at(origin, "this has no source").help("give `image`, `clone` or `ostemplate`"));
            return None;
        }
        let mut stand_in = WantedGuest::new(Sourced::new(donor_key(&guest.key.value), origin));
        (stand_in.source, stand_in.kind) = (guest.source.clone(), Some(Sourced::new(place.kind, origin)));
        (stand_in.state, stand_in.full) =
            (Some(Sourced::new(State::Stopped, origin)), Some(Sourced::new(true, origin)));
        stand_in.pool = found.listed.pool.clone().map(|pool| Sourced::new(pool, origin));
        let models = match self.models(&stand_in) {
            Ok(models) => models,
            Err(Lack::Unknown) => return None,
            Err(Lack::Refused(problem)) => return refuse(draft, problem),
            Err(Lack::OutOfReach(reason)) => {
                (draft.plan.action, draft.plan.reason) = (Action::Blocked, Some(reason));
                return None;
            }
        };
        let given = match (models.as_deref(), place.kind) {
            (Some(models), _) => clone::boot_slot(models, &place.node),
            (None, GuestKind::Qemu) => Some(format!("{}0", slot.trim_end_matches(char::is_numeric))),
            (None, GuestKind::Lxc) => Some(slot.to_owned()),
        };
        let Some(given) = given else {
            let problem = Diagnostic::error("cannot-rebuild", "which disk the template boots from is unclear");
            return refuse(draft, problem.at(guest.source.as_ref()?.origin, "it has no `boot` order that names one"));
        };
        let (settings, storage) = settings(&wanted, found, slot, &given, guest)?;
        stand_in.storage = Some(Sourced::new(storage.clone(), origin));
        let Some(number) = number else { return refuse(draft, range_is_full(context)) };
        let proposal = self.best(&stand_in, &settings, &[&place.node], models.as_deref())?;
        let mut made = self.settle(&stand_in, proposal, Some(number), None);
        draft.problems.extend(made.problems.into_iter().filter(Diagnostic::is_error));
        draft.plan.source = made.plan.source.take();
        let mut job = made.plan.job.take()?;
        draft.needs.append(&mut job.needs);
        if let Work::Converge(work) = &mut job.work {
            (work.is_donor, work.target.leave) = (true, Default::default());
        }
        let claims = made.claims.into_iter().chain(of_job(context.view, &made.plan, &job));
        draft.claims.extend(claims.map(|claim| claim.for_guest(job.place.vmid)));
        draft.pooled.append(&mut made.pooled);
        Some(Donor { job, slot: given, storage, size: wanted.get(slot).and_then(|disk| disk.volume().size) })
    }
}

fn refuse<T>(draft: &mut Draft, problem: Diagnostic) -> Option<T> {
    draft.problems.push(problem);
    None
}

/// The few options that shape a boot disk, and its storage. Unless told otherwise it is where the old one is, and at
/// least as large.
fn settings(
    wanted: &Settings,
    found: &Found,
    slot: &str,
    given: &str,
    guest: &WantedGuest,
) -> Option<(Settings, String)> {
    let (kind, origin) = (wanted.kind, guest.key.origin);
    let old = found.config.volume(kind, slot)?;
    let kept: &[&str] =
        if guest.is_clone() { &[] } else { &["ostemplate", "password", "ssh-public-keys", "ostype", "arch"] };
    let mut settings = wanted.only(|key, _| kind == GuestKind::Lxc && kept.contains(&key));
    let name = found.config.name().and_then(|name| name.split('.').next()).unwrap_or("guest");
    let name = format!("{}-rebuild", name.chars().take(LONGEST_STEM).collect::<String>());
    settings.or_default(kind.name_option(), if blueprint::is_a_name(kind, &name) { &name } else { "rebuild" }, origin);
    for switch in ["onboot", "protection"] {
        settings.or_default(switch, "0", origin);
    }
    if kind == GuestKind::Lxc {
        settings.or_default("unprivileged", found.config.get("unprivileged").unwrap_or("0"), origin);
    }
    let written = wanted.get(slot);
    let stated = written.map(|disk| disk.volume());
    let storage = stated.as_ref().and_then(|disk| disk.storage.clone()).or(old.storage)?;
    let size = stated.and_then(|disk| disk.size);
    settings.sizes_are_floors = size.is_none();
    let disk = settings.or_default(given, "", origin)?;
    let origin_of = |property| written.map_or(origin, |disk| disk.origin_of(property));
    disk.set("storage", &storage, origin_of("storage"));
    size.or(old.size).into_iter().for_each(|size| disk.set("size", &size.to_string(), origin_of("size")));
    for name in ["format", "import-from"] {
        written
            .and_then(|it| it.properties.get(name))
            .into_iter()
            .for_each(|text| disk.set(name, text, origin_of(name)));
    }
    Some((settings, storage))
}
