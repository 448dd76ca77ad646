//! What a call on a managed guest does instead: its task asks `ha-manager`, and ends before anything has happened.

use drover_schema::GuestKind;
use serde_json::Value;

use super::{manager, placement};
use crate::call::Call;
use crate::cluster::ha::{Command, State, service_id};
use crate::cluster::noun;
use crate::refusal::{Outcome, fail};
use crate::scope::Scope;

const COMMAND_TIME: f64 = 0.5;

pub(super) fn require_no_error(scope: &Scope<'_>, sid: &str) -> Outcome {
    if scope.ha.services.get(sid).is_some_and(|service| service.state == State::Error) {
        fail!("service '{sid}' in error state, must be disabled and fixed first");
    }
    Ok(())
}

/// Those bound to the service go with it. The manager drops a move to a node that a rule forbids.
pub(super) fn queue_move(scope: &mut Scope<'_>, sid: &str, command: Command) -> Outcome {
    require_no_error(scope, sid)?;
    if placement::blocking_resources(scope, sid, command.target().unwrap_or_default()).is_empty() {
        let moving: Vec<String> =
            scope.ha.bound_to(sid, "positive").into_iter().chain([sid]).map(str::to_owned).collect();
        scope.ha.commands.extend(moving.into_iter().map(|sid| (sid, command.clone())));
    }
    Ok(())
}

/// `line` is the command line, with `#` for the service's id.
fn fork(
    call: &Call,
    kind: GuestKind,
    (task_type, announcement): (&'static str, String),
    line: String,
    request: impl FnOnce(&mut Scope<'_>, &str) -> Outcome + Send + 'static,
) -> Value {
    let sid = service_id(kind, call.vmid());
    call.fork(task_type, call.vmid(), |call| async move {
        call.log(format!("Requesting HA {announcement}"));
        call.work(COMMAND_TIME).await?;
        let requested = {
            let mut scope = call.scope();
            if !scope.ha.resources.contains_key(&sid) {
                fail!("no such resource '{sid}'");
            }
            require_no_error(&scope, &sid).and_then(|()| request(&mut scope, &sid))
        };
        if let Err(refusal) = requested {
            call.log(refusal.message);
            fail!("command 'ha-manager {}' failed: exit code 255", line.replace('#', &sid));
        }
        manager::wake(&call, kind);
        Ok(())
    })
}

pub(crate) fn request_start(call: &Call, kind: GuestKind) -> Value {
    let task = ("hastart", format!("start for {} {}", noun(kind), call.vmid()));
    fork(call, kind, task, "set # --state started".to_owned(), |scope, sid| {
        scope.ha.set_requested_state(sid, "started");
        Ok(())
    })
}

pub(crate) fn request_stop(call: &Call, kind: GuestKind, timeout: u64) -> Value {
    let task = ("hastop", format!("stop for {} {}", noun(kind), call.vmid()));
    fork(call, kind, task, format!("crm-command stop # {timeout}"), move |scope, sid| {
        scope.ha.commands.insert(sid.to_owned(), Command::Stop(timeout));
        Ok(())
    })
}

/// Only the target is passed on.
pub(crate) fn request_migration(call: &Call, kind: GuestKind) -> Value {
    let target = call.params.text("target").to_owned();
    let task = ("hamigrate", format!("migration for {} {} to node {target}", noun(kind), call.vmid()));
    fork(call, kind, task, format!("migrate # {target}"), move |scope, sid| {
        if !placement::blocking_resources(scope, sid, &target).is_empty() {
            fail!("cannot migrate resource '{sid}' to node '{target}'");
        }
        queue_move(scope, sid, Command::Migrate(target))
    })
}

/// Puts a new guest under HA, if its create asked for that.
pub(crate) fn enrol(call: &Call, kind: GuestKind) {
    if call.params.flag("ha-managed") {
        call.log("Add as HA resource");
        let state = if call.params.flag("start") { "started" } else { "stopped" };
        call.scope().ha.set_requested_state(&service_id(kind, call.vmid()), state);
        manager::wake(call, kind);
    }
}
