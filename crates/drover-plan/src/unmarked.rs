//! Guests of no fleet, which salt-cloud, Ansible and Terraform know by name or VMID.
//!
//! A new one gets a provisional mark, so that a lost answer or a rerun can tell it from a stranger, and loses that when
//! it is finished. For an existing one the run keeps a mark in mind, which is never written.

use crate::census::{Census, Found, Whereabouts};
use crate::config::Config;
use crate::draft::{Context, Draft};
use crate::job::{Job, Work};
use crate::need::Need;
use crate::snapshot::Observed;
use crate::{Action, Diagnostic, Mark, Presence, WantedGuest};

/// What advice holds that only a fleet file's user could follow.
const FLEET_WORDS: [&str; 11] = [
    "apply again",
    "`unset",
    "`raw",
    "`--",
    "`drover ",
    "from_file",
    "`state:",
    "`type:",
    "`image`",
    "`full`",
    ": null`",
];

pub(crate) const SKIP_LOCK: &str = "skiplock";

/// How a run knows a guest that has no mark of its own.
#[derive(Clone)]
pub(crate) struct Likeness {
    pub(crate) mark: Mark,
    /// Options that tell it from a later guest on its VMID, as the plan saw them.
    features: Vec<(&'static str, Option<String>)>,
}

impl Likeness {
    pub(crate) fn of_mark(mark: Mark) -> Self {
        Self { mark, features: Vec::new() }
    }

    pub(crate) fn fits(&self, config: &Config) -> bool {
        self.features.iter().all(|(option, value)| config.get(option) == value.as_deref())
    }
}

/// `None` until the configs have been read.
pub(crate) fn census<'a>(context: &Context<'a>) -> Option<Census<'a>> {
    let whereabouts = context.wanted.guests.iter().map(|guest| whereabouts(context, guest)).collect();
    let census = Census { whereabouts, strays: Vec::new(), problems: Vec::new() };
    // Placing asks for these in any case, and asking now saves a round.
    context.view.snapshot.guests.values().for_each(|listed| _ = context.view.live(listed));
    if context.wanted.guests.iter().any(|guest| guest.vmid.is_none()) {
        context.view.next_vmid();
    }
    (!context.view.lacks_reads()).then_some(census)
}

fn whereabouts<'a>(context: &Context<'a>, guest: &WantedGuest) -> Whereabouts<'a> {
    let vmid = guest.vmid.as_ref().filter(|_| guest.presence != Some(Presence::New));
    let Some(listed) = vmid.and_then(|vmid| context.view.snapshot.guests.get(&vmid.value)) else {
        return Whereabouts::Missing { namesakes: Vec::new() };
    };
    let place = &listed.place;
    let Observed::Known(config) = context.view.config(place) else {
        return Whereabouts::Blocked { reason: format!("{place} cannot be reached"), place: Some(place) };
    };
    let is_own = |mark: &Mark| mark.is_provisional() && mark.vmid == place.vmid;
    let written = config.mark().ok().flatten().filter(|mark| is_own(mark) && guest.presence == Some(Presence::Resumed));
    let mark = written.unwrap_or_else(|| Mark::new("", &guest.key.value, place.vmid, ""));
    Whereabouts::Found(Found { listed, config, mark })
}

/// The plan for a guest that was to be changed, and is not there.
pub(crate) fn gone(guest: &WantedGuest) -> Draft {
    let problem = Diagnostic::error("no-such-guest", format!("`{}` does not exist", guest.key.value));
    Draft::new(&guest.key.value, Action::Unchanged).refusing(problem.at(guest.key.origin, "it may just have gone"))
}

/// Makes a draft one for a guest of no fleet.
pub(crate) fn adapt(guest: &WantedGuest, whereabouts: &Whereabouts, draft: &mut Draft) {
    if let (Some(digest), Whereabouts::Found(found)) = (guest.parameters.get("digest"), whereabouts) {
        let problem = Diagnostic::error("stale-digest", "its config has changed since that `digest` was read");
        draft.problems.extend((found.config.digest().as_ref() != Some(digest)).then_some(problem));
    }
    let other_source = Diagnostic::error("other-source", "an earlier run began this guest from another source");
    draft.problems.extend(draft.plan.outdated.then(|| other_source.at(guest.key.origin, "").help("destroy it first")));
    draft.problems.retain(|problem| problem.code != "locked" || !guest.parameters.contains_key(SKIP_LOCK));
    let Some(job) = &mut draft.plan.job else { return };
    job.parameters.clone_from(&guest.parameters);
    if let Whereabouts::Found(found) = whereabouts {
        job.likeness = found.mark.born.is_empty().then(|| likeness(job, found));
    }
    if let Some(pool) = guest.pool.as_ref().filter(|_| job.needs.iter().any(|need| matches!(need, Need::Pool(_)))) {
        let problem = Diagnostic::error("unknown-pool", format!("the cluster has no pool `{}`", pool.value));
        let help = format!("`pveum pool add {}` on a node makes it", pool.value);
        draft.problems.push(problem.at(pool.origin, "no pool has this name").help(help));
    }
}

/// A VM's `meta` holds the time of its making. A container has no such thing.
fn likeness(job: &Job, Found { config, mark, .. }: &Found) -> Likeness {
    let is_doomed = matches!(job.work, Work::Destroy { .. });
    let options: &[_] = if is_doomed { &["meta", "name", "hostname"] } else { &["meta"] };
    let features = options.iter().map(|option| (*option, config.get(option).map(str::to_owned))).collect();
    Likeness { mark: mark.clone(), features }
}

pub(crate) fn drop_fleet_advice(problem: &mut Diagnostic) {
    problem.help.take_if(|help| FLEET_WORDS.iter().any(|word| help.contains(word)));
}
