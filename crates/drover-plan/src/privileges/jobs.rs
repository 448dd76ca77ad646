//! The privileges that the work on a guest needs, other than for its options.

use drover_schema::GuestKind;

use super::options::{keeping_boot_order, of_freeing, of_handling, of_inheriting, of_sweeping};
use super::{Claim, Scope, Weight};
use crate::config::Config;
use crate::job::{Convergence, Job, Membership, Original, Work};
use crate::mark::{RESTART, START};
use crate::need::{Need, Supplier};
use crate::snapshot::{Listed, View};
use crate::volume::storage_of;
use crate::{Action, GuestPlan, WantedGuest};

fn own(privilege: &'static str, what: &str) -> Claim {
    Claim::new(Scope::Own, privilege, what)
}

/// What it takes to see that a guest is as drover's own keys want it.
pub(crate) fn of_keys(guest: &WantedGuest) -> impl Iterator<Item = Claim> {
    let ha = guest.ha.as_ref().map(|_| Claim::new(Scope::cluster(), "Sys.Audit", "`ha`"));
    let pool = guest.pool.as_ref().map(|pool| Claim::new(Scope::pool(&pool.value), "Pool.Audit", "`pool`"));
    ha.into_iter().chain(pool).map(|claim| claim.weighing(Weight::Known))
}

/// `storage` is where a full copy goes, if not beside its source.
pub(crate) fn of_cloning(
    view: &View,
    source: &Original,
    config: &Config,
    storage: Option<&str>,
    node: &str,
) -> Vec<Claim> {
    let (kind, what) = (source.place.kind, "cloning it");
    let mut claims = of_inheriting(view, kind, config);
    claims.push(Claim::new(Scope::Guest(source.place.vmid), "VM.Clone", what));
    claims.push(Claim::new(Scope::Guest(source.place.vmid), "VM.Audit", what).weighing(Weight::Known));
    for (_, volume) in config.volumes(kind) {
        let Some(id) = volume.storage.as_deref() else { continue };
        claims.extend(volume.is_disk().then(|| Claim::of_space(storage.unwrap_or(id), what)));
        let sight = Claim::of_reading(id, "seeing whether the nodes share it").weighing(Weight::Warning);
        claims.extend((source.place.node != node).then_some(sight));
    }
    claims
}

pub(crate) fn of_job(view: &View, plan: &GuestPlan, job: &Job) -> Vec<Claim> {
    let listed = view.snapshot.guests.get(&job.place.vmid).filter(|_| job.birth().is_none()).map(|it| view.live(it));
    let config = listed.and_then(|listed| view.config(&listed.place).known());
    let mut claims: Vec<Claim> = job.needs.iter().flat_map(of_need).collect();
    match &job.work {
        Work::Converge(work) => claims.extend(of_converging(plan, job, work, listed, config)),
        Work::Adopt { .. } => claims.push(own("VM.Config.Options", "its mark")),
        Work::Destroy { .. } | Work::Discard => {
            claims.push(own("VM.Allocate", "destroying it"));
            let is_running = listed.is_some_and(|listed| listed.running == Some(true));
            claims.extend(is_running.then(|| own("VM.PowerMgmt", "shutting it down")));
            claims.extend(config.and_then(Config::seed).into_iter().flat_map(|(_, seed)| {
                let sight = storage_of(&seed).map(|id| Claim::of_reading(id, "finding its seed image"));
                of_sweeping(&seed).into_iter().chain(sight.map(|claim| claim.weighing(Weight::Warning)))
            }));
        }
    }
    claims
}

fn of_need(need: &Need) -> Vec<Claim> {
    match need {
        Need::Pool(name) => vec![Claim::new(Scope::pool(name), "Pool.Allocate", "creating the pool")],
        Need::HaGroup { .. } => Vec::new(),
        Need::Image(fetch) => {
            // Which node downloads depends on the guests that a login can see.
            let network = Claim::new(Scope::Tree("/nodes".to_owned()), "Sys.AccessNetwork", "downloading the image")
                .or(Scope::Path(format!("/nodes/{}", fetch.node)), "Sys.AccessNetwork")
                .or(Scope::cluster(), "Sys.Modify");
            let storing = Claim::new(Scope::storage(&fetch.storage), "Datastore.AllocateTemplate", "storing the image");
            [storing].into_iter().chain(matches!(fetch.from, Supplier::Url(_)).then_some(network)).collect()
        }
    }
}

fn of_converging(
    plan: &GuestPlan,
    job: &Job,
    work: &Convergence,
    listed: Option<&Listed>,
    config: Option<&Config>,
) -> Vec<Claim> {
    let (mut claims, mark) = (Vec::new(), config.and_then(|config| config.mark().ok()?));
    let changes = |option: &str| plan.changes.iter().any(|change| change.option == option);
    if job.birth().is_some() {
        claims.extend([own("VM.Allocate", "creating it"), own("VM.Audit", "reading it")]);
    }
    let detaches = plan.changes.iter().any(|change| {
        change.new.is_none() && config.is_some_and(|it| it.volume(job.place.kind, &change.option).is_some())
    });
    let rewrites_mark = plan.action != Action::Update
        || plan.reason.is_some()
        || work.power.restarts
        || work.journey.is_some() && work.power.was_running && job.place.kind == GuestKind::Lxc
        || detaches
        || !work.doomed.is_empty();
    claims.extend(
        (rewrites_mark && job.likeness.is_none() || changes("key") || changes("user_data"))
            .then(|| own("VM.Config.Options", "its mark")),
    );
    let starts = work.birth.as_ref().is_some_and(|birth| birth.todo.iter().any(|step| step == START));
    let is_down = mark.is_some_and(|mark| mark.owes(RESTART)) && !work.power.was_running;
    let is_prepared = changes("template") && !plan.bootstrap.is_empty();
    let switches = starts || is_prepared || is_down || work.power.restarts || work.birth.is_none() && changes("state");
    claims.extend(switches.then(|| own("VM.PowerMgmt", "starting or stopping it")));
    claims.extend(changes("template").then(|| own("VM.Allocate", "becoming a template")));
    if !work.ha_first.is_empty() || !work.ha_last.is_empty() {
        claims.push(Claim::new(Scope::cluster(), "Sys.Console", "a change to HA"));
    }
    if let Some(Membership::Join(pool) | Membership::Leave(pool)) = work.pool.as_ref().filter(|_| listed.is_some()) {
        let pools = [pool].into_iter().chain(listed.and_then(|listed| listed.pool.as_ref()));
        claims.extend(pools.map(|pool| Claim::new(Scope::pool(pool), "Pool.Allocate", "a change of pool")));
        claims.push(own("VM.Allocate", "a change of pool").or(Scope::Own, "Permissions.Modify"));
    }
    if let Some(journey) = &work.journey {
        claims.push(own("VM.Migrate", "moving it"));
        claims.extend(journey.storages.values().flat_map(|id| of_handling(Some(id), "moving its disks")));
        for slot in &journey.ejects {
            claims.push(own("VM.Config.CDROM", &format!("emptying `{slot}`")));
            claims.extend(keeping_boot_order(slot, config.and_then(Config::boot_order)));
        }
    }
    if let Some(rebuild) = &work.rebuild {
        claims.push(own("VM.Config.Disk", "a new boot disk"));
        claims.extend(of_freeing(job.place.kind, &rebuild.old));
        let donors = rebuild.leftover.iter().chain(rebuild.donor.iter().map(|(donor, _)| donor));
        claims.extend(donors.map(|donor| own("VM.Allocate", "the temporary guest").for_guest(donor.place.vmid)));
    }
    claims.extend(work.is_donor.then(|| own("VM.Config.Disk", "handing over its disk")));
    claims
}
