//! Migrating a guest to another node.
//!
//! The task tells little: `migration aborted` leaves the guest where it was, and after `migration problems` it may be
//! on either node. The cause is only in the log.

mod blockers;
mod precondition;
mod transfer;

use drover_schema::{GuestKind, Release};
use serde_json::Value;

use self::transfer::{StorageMap, Transfer};
use super::errand::Errand;
use super::{by_kind, date, features, locking, path, power};
use crate::api::ha;
use crate::call::Call;
use crate::cluster::{Config, noun};
use crate::params::Param;
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;

const HANDOVER_TIME: f64 = 1.0;
const MEMORY_COPY_TIME: f64 = 6.0;

pub(super) fn routes(kind: GuestKind) -> [Route; 2] {
    let own = match kind {
        GuestKind::Qemu => vec![
            Param::boolean("force").root_only(),
            Param::formatted("migration_network", "CIDR").root_only(),
            Param::choice("migration_type", ["secure", "insecure"]).root_only(),
            Param::boolean("with-conntrack-state").since(Release::V9),
            Param::boolean("with-local-disks"),
        ],
        GuestKind::Lxc => vec![Param::boolean("restart"), Param::integer("timeout")],
    };
    let target = || Param::formatted("target", "pve-node");
    [
        Route::new("POST", &path(kind, "migrate"), move |call| request(call, kind))
            .params([target().required(), Param::boolean("online"), super::bandwidth_limit(kind)])
            .params([Param::formatted(StorageMap::parameter(kind), "storage-pair-list")])
            .params(own),
        Route::new("GET", &path(kind, "migrate"), move |call| precondition::report(call, kind))
            .params([target()])
            .since(if kind == GuestKind::Qemu { Release::V8 } else { Release::V9 }),
    ]
    .map(|route| route.needs("/vms/{vmid}", &["VM.Migrate"]))
}

async fn request(call: Call, kind: GuestKind) -> Outcome<Value> {
    check_request(&call, kind)?;
    if call.scope().ha.manages(kind, call.vmid()) {
        return Ok(ha::request_migration(&call, kind));
    }
    Ok(fork(&call, kind))
}

fn check_request(call: &Call, kind: GuestKind) -> Outcome {
    let (scope, target) = (call.scope(), call.params.text("target"));
    if target == call.node {
        return Err(Refusal::parameter("target", "target is local node."));
    }
    scope.require_node(target)?;
    let config = scope.config(kind, call.vmid())?;
    if kind == GuestKind::Qemu {
        config.require_unlocked(kind)?;
    }
    if scope.is_running(kind, call.vmid()) && !call.params.flag("online") && !call.params.flag("restart") {
        fail!(
            "can't migrate running {}",
            by_kind(kind, "VM without --online", "container without --online or --restart")
        );
    }
    let map = StorageMap::of(call, kind)?;
    for storage in map.targets() {
        scope.require(&format!("/vms/{}", call.vmid()), "VM.Config.Disk")?;
        let found = scope.storage_on(target, storage)?;
        scope.require_space_on(storage)?;
        if !found.allows(by_kind(kind, "images", "rootdir")) {
            fail!("storage '{storage}' does not support {}", by_kind(kind, "vm images", "CT rootdirs"));
        }
    }
    let missing = features::missing_storages(&scope, kind, &config, target);
    match missing.first().filter(|_| kind == GuestKind::Qemu && map.targets().next().is_none()) {
        Some(storage) => scope.storage_on(target, storage).map(drop),
        None => Ok(()),
    }
}

/// Starts the migration, whether or not HA manages the guest.
pub(crate) fn fork(call: &Call, kind: GuestKind) -> Value {
    call.fork(by_kind(kind, "qmigrate", "vzmigrate"), call.vmid(), |call| async move {
        let began = call.backend.clock.unix_time();
        let outcome = migrate(&call, kind).await;
        let duration = date::duration(call.backend.clock.unix_time().saturating_sub(began));
        match outcome {
            Ok(None) => {
                log(&call, &format!("migration finished successfully (duration {duration})"));
                Ok(())
            }
            Ok(Some(problem)) => {
                log(&call, &format!("ERROR: {problem}"));
                log(&call, &format!("ERROR: migration finished with problems (duration {duration})"));
                fail!("migration problems")
            }
            Err(refusal) => {
                log(&call, &format!("ERROR: migration aborted (duration {duration}): {refusal}"));
                fail!("migration aborted")
            }
        }
    })
}

fn log(call: &Call, text: &str) {
    let (day, time) = date::day_and_time(call.backend.clock.unix_time());
    call.log(format!("{day} {time} {text}"));
}

/// An error aborts. What goes wrong later is returned as a problem.
async fn migrate(call: &Call, kind: GuestKind) -> Outcome<Option<Refusal>> {
    let (vmid, target) = (call.vmid(), call.params.text("target"));
    let _flock = call.lock_config(kind, vmid).await?;
    let mut config = call.scope().config(kind, vmid)?;
    let was_running = call.scope().is_running(kind, vmid);
    blockers::check_guest(call, kind, &config, was_running)?;
    let (is_live, restarts) = (was_running && kind == GuestKind::Qemu, was_running && kind == GuestKind::Lxc);
    if restarts {
        log(call, &format!("shutdown CT {vmid}"));
        call.pause(power::SHUTDOWN_TIME).await;
        call.scope().set_running(vmid, false);
        config = power::apply_pending(call, kind).await?;
    }
    let address = call.scope().require_node(target)?.address.clone();
    log(call, &format!("starting migration of {} {vmid} to node '{target}' ({address})", noun(kind)));
    locking::write_locked(call, kind, &mut config, "migrate")?;

    let mut transfer = Transfer::new(call, kind)?;
    let (sent, is_in_flight) = match send_cold_volumes(call, kind, &config, is_live, &mut transfer).await {
        Ok(hot) if is_live => (send_running_vm(call, &config, &hot, &mut transfer).await, true),
        Ok(_) => (call.work(HANDOVER_TIME).await, false),
        Err(refusal) => (Err(refusal), false),
    };
    if let Err(refusal) = sent {
        transfer.take_back().await;
        locking::release(call, kind)?;
        if restarts {
            log(call, "start container on source node");
            power::boot(call, kind).await?;
        }
        return if is_in_flight { Ok(Some(refusal.after("online migrate failure -"))) } else { Err(refusal) };
    }
    transfer.arrive(config)?;
    let mut tidied = transfer.free_sources().await.and(locking::release(&transfer.there, kind));
    if restarts {
        log(call, "start container on target node");
        let start = Errand { kind, vmid, action: "status/start", params: &[] };
        tidied = tidied.and(start.run(call, power::fork_start).await);
    }
    Ok(tidied.err())
}

/// Returns the local volumes that a running VM is using, which are left for later.
async fn send_cold_volumes(
    call: &Call,
    kind: GuestKind,
    config: &Config,
    is_live: bool,
    transfer: &mut Transfer<'_>,
) -> Outcome<Vec<String>> {
    let mut hot = Vec::new();
    for volume in blockers::movable_volumes(call, kind, config, is_live)? {
        if is_live && volume.is_in_use() {
            hot.push(volume.id);
        } else {
            transfer.send(&volume.id, true).await?;
        }
    }
    Ok(hot)
}

async fn send_running_vm(call: &Call, config: &Config, hot: &[String], transfer: &mut Transfer<'_>) -> Outcome {
    log(call, &format!("starting VM {} on remote node '{}'", call.vmid(), transfer.there.node));
    let bridges = transfer.there.scope().require_bridges_of(GuestKind::Qemu, config);
    if let Err(refusal) = bridges {
        log(call, &format!("[{}] {refusal}", transfer.there.node));
        fail!("remote command failed with exit code 255");
    }
    for volume in hot {
        transfer.send(volume, false).await?;
    }
    call.work(MEMORY_COPY_TIME).await
}
