//! Starting, stopping and rebooting. A container refuses in the request what a VM refuses, or allows, in the task.

use drover_schema::GuestKind;
use serde_json::Value;

use super::{by_kind, path, skiplock};
use crate::api::{ha, lxc, qemu};
use crate::backend::lock;
use crate::call::Call;
use crate::cluster::guest::Session;
use crate::cluster::{Config, ROOT, noun};
use crate::options;
use crate::params::Param;
use crate::refusal::{Outcome, Refusal, fail};
use crate::route::Route;

const STOP_TIME: f64 = 1.0;
pub(super) const SHUTDOWN_TIME: f64 = 4.0;
const DEFAULT_TIMEOUT: f64 = 60.0;

pub(super) fn routes(kind: GuestKind) -> Vec<Route> {
    let is_vm = kind == GuestKind::Qemu;
    let timeout = || Param::integer("timeout").min(0);
    let for_vm = |params: Vec<Param>| params.into_iter().filter(move |_| is_vm);
    let keep_active = || Param::boolean("keepActive").root_only();
    let routes = [
        Route::new("POST", &path(kind, "status/start"), move |call| start(call, kind))
            .params([skiplock(), if is_vm { timeout() } else { Param::boolean("debug") }]),
        Route::new("POST", &path(kind, "status/stop"), move |call| stop(call, kind))
            .params([skiplock(), Param::boolean("overrule-shutdown")])
            .params(for_vm(vec![timeout(), keep_active()])),
        Route::new("POST", &path(kind, "status/shutdown"), move |call| shut_down(call, kind))
            .params([timeout(), Param::boolean("forceStop")])
            .params(for_vm(vec![skiplock(), keep_active()])),
        Route::new("POST", &path(kind, "status/reboot"), move |call| reboot(call, kind)).params([timeout()]),
    ];
    routes.map(|route| route.needs("/vms/{vmid}", &["VM.PowerMgmt"])).into()
}

/// Fails if the guest is not on this node.
fn is_running(call: &Call, kind: GuestKind) -> Outcome<bool> {
    Ok(call.scope().guest(kind, call.vmid())?.running_since.is_some())
}

fn require_running_container(call: &Call, kind: GuestKind) -> Outcome {
    if !is_running(call, kind)? && kind == GuestKind::Lxc {
        fail!("CT {} not running", call.vmid());
    }
    Ok(())
}

fn unlocked_config(call: &Call, kind: GuestKind) -> Outcome<Config> {
    let config = call.scope().config(kind, call.vmid())?;
    if !call.params.flag("skiplock") && !matches!(config.get("lock"), Some("mounted" | "suspended")) {
        config.require_unlocked(kind)?;
    }
    Ok(config)
}

async fn halt(call: &Call, kind: GuestKind) -> Outcome {
    {
        let mut scope = call.scope();
        scope.set_running(call.vmid(), false);
        call.commit();
    }
    apply_pending(call, kind).await.map(drop)
}

/// What has waited for a guest to stop. A change that fails is only logged.
pub(super) async fn apply_pending(call: &Call, kind: GuestKind) -> Outcome<Config> {
    let mut config = call.scope().config(kind, call.vmid())?;
    let failures = match kind {
        GuestKind::Qemu => qemu::pending::apply(call, &mut config).await,
        GuestKind::Lxc => lxc::pending::apply(call, &mut config, false, |_| true).await,
    };
    failures.into_values().for_each(|reason| call.log(reason));
    call.scope().write_config(kind, call.vmid(), &config).map(|()| config)
}

pub(crate) fn change_session(call: &Call, change: impl FnOnce(&mut Session)) {
    let (mut scope, vmid) = (call.scope(), call.vmid());
    let state = &mut *scope.state;
    state.statistics.before_change(vmid, state.cluster.guests.get(&vmid), &call.backend.clock);
    if let Some(guest) = state.cluster.guests.get_mut(&vmid) {
        change(&mut guest.session);
    }
    call.commit();
}

/// Starts a guest whose flock the caller holds.
pub(crate) async fn boot(call: &Call, kind: GuestKind) -> Outcome {
    let (vmid, config) = (call.vmid(), call.scope().config(kind, call.vmid())?);
    let is_resumed = config.has("vmstate");
    match kind {
        GuestKind::Qemu => qemu::boot(call, config).await?,
        GuestKind::Lxc => lxc::boot(call, config).await?,
    }
    let mut scope = call.scope();
    scope.set_running(vmid, true);
    match scope.guests.get_mut(&vmid) {
        Some(guest) if is_resumed => guest.session.is_paused = false,
        Some(guest) => guest.session.begin(&guest.config),
        None => {}
    }
    call.commit();
    Ok(())
}

fn is_managed(call: &Call, kind: GuestKind) -> bool {
    call.scope().ha.manages(kind, call.vmid())
}

async fn start(call: Call, kind: GuestKind) -> Outcome<Value> {
    let vmid = call.vmid();
    if call.scope().is_running(GuestKind::Lxc, vmid) && kind == GuestKind::Lxc {
        fail!("CT {vmid} already running");
    }
    Ok(if is_managed(&call, kind) { ha::request_start(&call, kind) } else { fork_start(&call, kind) })
}

pub(crate) fn fork_start(call: &Call, kind: GuestKind) -> Value {
    call.fork(by_kind(kind, "qmstart", "vzstart"), call.vmid(), |call| run_start(call, kind))
}

pub(crate) async fn run_start(call: Call, kind: GuestKind) -> Outcome {
    let vmid = call.vmid();
    let _lock = call.lock_config(kind, vmid).await?;
    let config = call.scope().config(kind, vmid)?;
    if config.is_template() {
        fail!("you can't start a {} if it's a template", by_kind(kind, "vm", "CT"));
    }
    if config.get("lock") == Some("backup") && is_running(&call, kind)? {
        change_session(&call, |session| session.is_paused = false);
        return Ok(());
    }
    unlocked_config(&call, kind)?;
    if is_running(&call, kind)? {
        fail!("{} {vmid} already running", noun(kind));
    }
    boot(&call, kind).await
}

async fn stop(call: Call, kind: GuestKind) -> Outcome<Value> {
    require_running_container(&call, kind)?;
    match is_managed(&call, kind) {
        true if call.params.flag("overrule-shutdown") => {
            Err(Refusal::parameter("overrule-shutdown", "Not applicable for HA resources."))
        }
        true => Ok(ha::request_stop(&call, kind, 0)),
        false => Ok(fork_stop(&call, kind)),
    }
}

pub(crate) fn fork_stop(call: &Call, kind: GuestKind) -> Value {
    call.fork(by_kind(kind, "qmstop", "vzstop"), call.vmid(), |call| async move {
        if call.params.flag("overrule-shutdown") {
            overrule_shutdowns(&call, by_kind(kind, "qmshutdown", "vzshutdown")).await;
        }
        let _lock = call.lock_config(kind, call.vmid()).await?;
        if is_running(&call, kind)? {
            unlocked_config(&call, kind)?;
            call.work(STOP_TIME).await?;
            halt(&call, kind).await?;
        }
        Ok(())
    })
}

/// Interrupts the guest's shutdown tasks, and waits for them to let go of its lock.
async fn overrule_shutdowns(call: &Call, task_type: &str) {
    let may_stop_any = call.scope().may(&format!("/nodes/{}", call.node), "Sys.Modify");
    let interrupted: Vec<_> = {
        let tasks = lock(&call.backend.tasks);
        let shutdowns =
            tasks.running().filter(|task| task.task_type == task_type && task.id == call.vmid().to_string());
        let stoppable = shutdowns.filter(|task| may_stop_any || task.belongs_to(&call.user));
        stoppable.inspect(|task| tasks.interrupt(task.pid)).filter_map(|task| tasks.watch(task.pid)).collect()
    };
    for mut task in interrupted {
        while task.changed().await.is_ok() {}
    }
}

async fn shut_down(call: Call, kind: GuestKind) -> Outcome<Value> {
    require_running_container(&call, kind)?;
    if !call.params.flag("forceStop") {
        require_awake(&call, kind)?;
    }
    if is_managed(&call, kind) {
        return Ok(ha::request_stop(&call, kind, call.params.number("timeout").unwrap_or(DEFAULT_TIMEOUT as u64)));
    }
    Ok(fork_shutdown(&call, kind))
}

fn require_awake(call: &Call, kind: GuestKind) -> Outcome {
    if call.scope().guest(kind, call.vmid())?.is_paused() {
        fail!("VM is paused - cannot shutdown");
    }
    Ok(())
}

pub(crate) fn fork_shutdown(call: &Call, kind: GuestKind) -> Value {
    call.fork(by_kind(kind, "qmshutdown", "vzshutdown"), call.vmid(), |call| async move {
        let _lock = call.lock_config(kind, call.vmid()).await?;
        if is_running(&call, kind)? {
            ask_to_halt(&call, kind, call.params.flag("forceStop")).await?;
            halt(&call, kind).await?;
        }
        Ok(())
    })
}

/// Waits for the guest to halt by itself. A VM with neither ACPI nor an agent never hears the request.
async fn ask_to_halt(call: &Call, kind: GuestKind, forces: bool) -> Outcome {
    let config = unlocked_config(call, kind)?;
    if call.scope().guest(kind, call.vmid())?.is_paused() && forces {
        return call.work(STOP_TIME).await;
    }
    let startup = options::properties(kind, "startup", config.get("startup").filter(|_| kind == GuestKind::Qemu));
    let configured = startup.get("down").and_then(|seconds| seconds.parse().ok()).filter(|seconds| *seconds > 0.0);
    let timeout = call.params.number("timeout").or(configured).unwrap_or(DEFAULT_TIMEOUT);
    let halts = timeout >= SHUTDOWN_TIME && (config.get("acpi") != Some("0") || config.has_agent());
    call.work(if halts { SHUTDOWN_TIME } else { timeout }).await?;
    match kind {
        _ if halts || forces => Ok(()),
        GuestKind::Qemu => fail!("VM quit/powerdown failed - got timeout"),
        GuestKind::Lxc => fail!("container did not stop"),
    }
}

/// A VM's task ends once it is down, and another task starts it. A container's task does both.
async fn reboot(call: Call, kind: GuestKind) -> Outcome<Value> {
    let vmid = call.vmid();
    require_awake(&call, kind)?;
    if !is_running(&call, kind)? {
        fail!("VM {vmid} not running");
    }
    Ok(call.fork(by_kind(kind, "qmreboot", "vzreboot"), vmid, |call| async move {
        let _lock = call.lock_config(kind, vmid).await?;
        if !is_running(&call, kind)? {
            return Ok(());
        }
        ask_to_halt(&call, kind, kind == GuestKind::Lxc).await?;
        {
            let mut scope = call.scope();
            scope.set_running(vmid, false);
            call.commit_but_start(kind);
        }
        if kind == GuestKind::Qemu {
            call.commit();
            return call.request_start(ROOT, kind, vmid).await;
        }
        boot(&call, kind).await
    }))
}
