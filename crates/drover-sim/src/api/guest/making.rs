//! The steps that creating and cloning share: reserving a VMID, and then keeping or undoing the new guest.

use drover_schema::{GuestKind, Release};

use crate::api::qemu;
use crate::call::Call;
use crate::cluster::{Config, Unfinished, Vmid, noun};
use crate::locks::Mode;
use crate::params::Param;
use crate::refusal::{Outcome, Refusal};
use crate::route::Route;
use crate::scope::Scope;

const RESERVATION_WAIT: f64 = 5.0;

/// Declares what the create calls of both types take.
pub(crate) fn for_create(route: Route, kind: GuestKind) -> Route {
    route.options_of(kind).params([
        Param::vmid("vmid").required(),
        Param::formatted("pool", "pve-poolid"),
        Param::formatted("storage", "pve-storage-id"),
        super::bandwidth_limit(kind),
        Param::boolean("start"),
        Param::boolean("ha-managed").since(Release::V9),
    ])
}

/// Declares what the clone calls of both types take and need.
pub(crate) fn for_clone(route: Route, kind: GuestKind) -> Route {
    let params = [
        Param::vmid("newid").required(),
        Param::formatted("pool", "pve-poolid"),
        super::snapshots::name(),
        Param::formatted("storage", "pve-storage-id"),
        Param::formatted("target", "pve-node"),
        super::bandwidth_limit(kind),
        Param::text("description"),
        Param::boolean("full"),
    ];
    route.params(params).needs("/vms/{vmid}", &["VM.Clone"]).guard(|scope, params| {
        let through_pool = params.get("pool").is_some() && scope.may(&params.path("/pool/{pool}"), "VM.Allocate");
        let may_allocate = through_pool || scope.may(&params.path("/vms/{newid}"), "VM.Allocate");
        if may_allocate { Ok(()) } else { Err(Refusal::denied_without_detail()) }
    })
}

/// What a create needs whatever its options are.
pub(crate) fn require_may_create(call: &Call, scope: &Scope<'_>, kind: GuestKind) -> Outcome {
    let pool = call.params.get("pool");
    scope.require_pool(pool)?;
    if call.params.flag("ha-managed") {
        scope.require("/", "Sys.Console")?;
    }
    if overwrites(call, scope, kind) && scope.may(&format!("/vms/{}", call.vmid()), "VM.Backup") {
        return Ok(());
    }
    scope.require_on_guest(call.vmid(), pool, &["VM.Allocate"]).map_err(|_| Refusal::denied_without_detail())
}

pub(crate) fn is_restore(call: &Call) -> bool {
    call.params.flag("archive") || call.params.flag("restore")
}

/// Whether the call restores a backup over a guest that is here.
pub(crate) fn overwrites(call: &Call, scope: &Scope<'_>, kind: GuestKind) -> bool {
    is_restore(call) && call.params.flag("force") && scope.guest(kind, call.vmid()).is_ok()
}

/// Locks the guest that is to be overwritten, or else takes the VMID.
pub(crate) async fn claim(call: &Call, kind: GuestKind) -> Outcome {
    if overwrites(call, &call.scope(), kind) {
        return super::locking::set(call, kind, "create").await.map(drop);
    }
    reserve(call, kind, call.vmid()).await
}

/// What a failure of a create or a restore is told after.
pub(crate) fn context(call: &Call, kind: GuestKind) -> String {
    format!("unable to {} {} {} -", if is_restore(call) { "restore" } else { "create" }, noun(kind), call.vmid())
}

pub(crate) fn new_id(call: &Call) -> Vmid {
    call.params.number("newid").unwrap_or_default()
}

/// The node that a clone is to end up on, unless that is the source's.
pub(crate) fn target(call: &Call) -> Option<&str> {
    call.params.given("target").filter(|target| *target != call.node && *target != "localhost")
}

/// Checks a clone's pool, node and storage.
pub(crate) fn require_destination(call: &Call, scope: &Scope<'_>) -> Outcome {
    scope.require_pool(call.params.get("pool"))?;
    target(call).map(|node| scope.require_node(node)).transpose()?;
    match call.params.given("storage") {
        Some(id) if !scope.storage(id)?.kind.is_shared() && target(call).is_some() => {
            Err(Refusal::failure(format!("can't clone to non-shared storage '{id}'")))
        }
        _ => Ok(()),
    }
}

/// Whether a clone of this guest copies its disks, or else links to them.
pub(crate) fn is_full_clone(call: &Call, source: &Config) -> Outcome<bool> {
    source.at(call.params.given("snapname"))?;
    let is_full = call.params.flag_or("full", !source.is_template());
    match ["storage", "format"].into_iter().find(|name| !is_full && call.params.get(name).is_some()) {
        Some(name) => Err(Refusal::failure(format!("parameter '{name}' not allowed for linked clones"))),
        None => Ok(is_full),
    }
}

/// The values that a clone starts from: its source's or a snapshot's, less what belongs to snapshots.
pub(crate) fn origin(call: &Call, source: &Config) -> Outcome<Config> {
    let mut values = source.at(call.params.given("snapname"))?.values.clone();
    values.retain(|key, _| {
        !matches!(key.as_str(), "parent" | "snaptime" | "snapstate") && !qemu::memory::KEYS.contains(&key.as_str())
    });
    Ok(Config { values, ..Config::default() })
}

/// Takes a VMID by writing a config that holds only `lock: create`.
pub(crate) async fn reserve(call: &Call, kind: GuestKind, vmid: Vmid) -> Outcome {
    let _lock = call.lock(call.config_lock(kind, vmid), Mode::Exclusive, RESERVATION_WAIT).await?;
    let mut scope = call.scope();
    scope.require_free_vmid(vmid)?;
    write_stub(&mut scope, kind, vmid, &Config::of([("lock", "create")]))
}

pub(crate) fn write_stub(scope: &mut Scope<'_>, kind: GuestKind, vmid: Vmid, stub: &Config) -> Outcome {
    scope.write_config(kind, vmid, stub)?;
    scope.set_unfinished(vmid, Some(Unfinished::Making));
    Ok(())
}

/// From here on the new guest survives the death of this process.
pub(crate) fn keep(call: &Call, vmid: Vmid) {
    let mut scope = call.scope();
    scope.set_unfinished(vmid, None);
    call.commit();
}

pub(crate) async fn undo(call: &Call, vmid: Vmid, volumes: &[String]) {
    call.discard(volumes).await;
    call.scope().remove_guest(vmid);
}
