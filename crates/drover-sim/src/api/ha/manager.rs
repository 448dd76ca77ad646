//! The cluster's manager and each node's agent, which take one step for a service in each round.
//!
//! Nothing runs while there is nothing to do. A change or a look at the status wakes them.

use drover_schema::GuestKind;

use super::placement;
use crate::api::guest::errand::Errand;
use crate::api::guest::{migration, power};
use crate::call::Call;
use crate::cluster::ha::{Command, Service, State, guest_of, members, service_id};
use crate::scope::Scope;

/// On average, half of a round of 10 seconds passes before a change is seen.
const UNTIL_NEXT_ROUND: f64 = 5.0;
/// Seconds from the loss of a node until its services are fenced, and until they may be recovered.
const FENCE_DELAY: f64 = 60.0;
const RECOVERY_DELAY: f64 = 120.0;
const SHUTDOWN_TIMEOUT: u64 = 60;
/// A bound on `max_restart` and `max_relocate`, because instant time would spend any number at once.
const MOST_RETRIES: usize = 10;

enum Step {
    Wait,
    Forget,
    Enter(State, Option<Command>),
    DropCommand,
    Start,
    Stop,
    Move,
    Recover(String),
}

pub(crate) fn wake_all(call: &Call) {
    let sids: Vec<String> = call.scope().ha.resources.keys().cloned().collect();
    sids.iter().for_each(|sid| wake_service(call, sid));
}

/// Wakes them for the guest that the call names.
pub(crate) fn wake(call: &Call, kind: GuestKind) {
    wake_service(call, &service_id(kind, call.vmid()));
}

/// And for those that a rule binds to it, which may have to follow or to give way.
pub(super) fn wake_service(call: &Call, sid: &str) {
    let mut scope = call.scope();
    let affected = scope.ha.rules_of(sid).filter(|rule| rule.contains_key("affinity")).flat_map(members).chain([sid]);
    let due: Vec<String> = affected.filter(|sid| next_step(&scope, sid).is_some()).map(str::to_owned).collect();
    for sid in due {
        if scope.ha.attended.insert(sid.clone()) {
            tokio::spawn(attend(call.clone(), sid));
        }
    }
}

async fn attend(call: Call, sid: String) {
    loop {
        call.backend.clock.sleep(UNTIL_NEXT_ROUND).await;
        let step = {
            let mut scope = call.scope();
            let Some(step) = next_step(&scope, &sid) else {
                scope.ha.attended.remove(&sid);
                return;
            };
            record(&mut scope, &sid, &step);
            step
        };
        match step {
            Step::Start => start(&call, &sid).await,
            Step::Stop => stop(&call, &sid).await,
            Step::Move => relocate(&call, &sid).await,
            _ => {}
        }
        call.backend.mark_unsaved();
    }
}

fn next_step(scope: &Scope<'_>, sid: &str) -> Option<Step> {
    let wanted = scope.ha.requested_state(sid).filter(|_| scope.has_quorum())?;
    let (kind, vmid) = guest_of(sid)?;
    let guest = scope.guests.get(&vmid).filter(|guest| guest.kind == kind && wanted != "ignored");
    let enter = |state| Some(Step::Enter(state, None));
    let (guest, service) = match (guest, scope.ha.services.get(sid)) {
        (None, service) => return service.map(|_| Step::Forget),
        (Some(_), None) => return enter(if wanted == "started" { State::RequestStart } else { State::RequestStop }),
        (Some(guest), Some(service)) => (guest, service),
    };
    let lost_for = scope.nodes.get(&guest.node)?.offline_since.map(|since| scope.clock.seconds_since(since));
    match (service.state, lost_for) {
        (State::Error | State::Recovery, _) if wanted == "disabled" => return enter(State::Stopped),
        (State::Error, _) => return None,
        (State::Stopped, Some(_)) if wanted == "disabled" => return None,
        (State::Recovery, _) => return placement::choose(scope, sid, "", |_| false).map(Step::Recover),
        (State::Fence, Some(seconds)) if seconds < RECOVERY_DELAY => return Some(Step::Wait),
        (State::Fence, _) => return enter(State::Recovery),
        (_, Some(seconds)) => return if seconds < FENCE_DELAY { Some(Step::Wait) } else { enter(State::Fence) },
        (State::RequestStart, _) => return enter(State::Started),
        (State::RequestStop, _) => return Some(Step::Stop),
        (State::Migrate | State::Relocate, _) => return Some(Step::Move),
        (State::Started, _) if wanted != "started" => return enter(State::RequestStop),
        // A node's agent enforces `stopped` too, as after an error.
        (State::Stopped, None) if wanted != "started" && guest.running_since.is_some() => return Some(Step::Stop),
        (State::Started | State::Stopped, None) => {}
    }
    if let Some(command) = scope.ha.commands.get(sid) {
        let can_go = |node: &str| node != guest.node && scope.nodes.get(node).is_some_and(|node| node.is_online());
        let state = match command {
            Command::Stop(_) if service.state == State::Started => State::RequestStop,
            Command::Migrate(node) if can_go(node) => State::Migrate,
            Command::Relocate(node) if can_go(node) => State::Relocate,
            _ => return Some(Step::DropCommand),
        };
        return Some(Step::Enter(state, Some(command.clone())));
    }
    if service.state == State::Stopped {
        return enter(State::RequestStart).filter(|_| wanted == "started");
    }
    let is_excluded =
        |node: &str| service.failed_nodes.iter().any(|failed| failed == node) || service.shunned_nodes.contains(node);
    match placement::choose(scope, sid, &guest.node, is_excluded).filter(|node| *node != guest.node) {
        _ if guest.unfinished.is_some() => None,
        Some(node) if kind == GuestKind::Qemu => Some(Step::Enter(State::Migrate, Some(Command::Migrate(node)))),
        Some(node) => Some(Step::Enter(State::Relocate, Some(Command::Relocate(node)))),
        None => guest.running_since.is_none().then_some(Step::Start),
    }
}

/// The manager's own part of a step, which takes no time.
fn record(scope: &mut Scope<'_>, sid: &str, step: &Step) {
    let vmid = guest_of(sid).map_or(0, |(_, vmid)| vmid);
    match step {
        Step::Forget => {
            scope.ha.services.remove(sid);
            scope.ha.commands.remove(sid);
        }
        Step::DropCommand => drop(scope.ha.commands.remove(sid)),
        Step::Enter(state, command) => {
            if command.is_some() {
                scope.ha.commands.remove(sid);
            }
            if matches!(command, Some(Command::Stop(_))) {
                scope.ha.set_requested_state(sid, "stopped");
            }
            if *state == State::Fence {
                scope.set_running(vmid, false);
            }
            enter(scope, sid, *state, command.clone());
        }
        // Only the config moves, so a guest with local disks will fail to start.
        Step::Recover(node) => {
            scope.move_guest(vmid, node);
            enter_requested(scope, sid);
        }
        Step::Wait | Step::Start | Step::Stop | Step::Move => {}
    }
}

fn enter(scope: &mut Scope<'_>, sid: &str, state: State, command: Option<Command>) {
    if !scope.ha.resources.contains_key(sid) {
        return;
    }
    let blank = Service { state, command: None, failed_nodes: Vec::new(), shunned_nodes: Default::default() };
    let service = scope.ha.services.entry(sid.to_owned()).or_insert(blank);
    (service.state, service.command) = (state, command);
    if state == State::Stopped {
        service.failed_nodes.clear();
        service.shunned_nodes.clear();
    }
}

fn enter_requested(scope: &mut Scope<'_>, sid: &str) {
    let state = if scope.ha.requested_state(sid) == Some("started") { State::Started } else { State::RequestStop };
    enter(scope, sid, state, None);
}

/// The guest's node, and whether it runs.
fn whereabouts(call: &Call, sid: &str) -> (String, bool) {
    let scope = call.scope();
    let guest = guest_of(sid).and_then(|(_, vmid)| scope.guests.get(&vmid));
    guest.map(|guest| (guest.node.clone(), guest.running_since.is_some())).unwrap_or_default()
}

fn command_of(call: &Call, sid: &str) -> Option<Command> {
    call.scope().ha.services.get(sid)?.command.clone()
}

/// The agent judges by the guest's state afterwards, and not by how the task ended.
async fn run(call: &Call, sid: &str, action: &str, params: &[(&'static str, &str)]) {
    let Some((kind, vmid)) = guest_of(sid) else { return };
    let fork = match action {
        "status/start" => power::fork_start,
        "status/stop" => power::fork_stop,
        "status/shutdown" => power::fork_shutdown,
        _ => migration::fork,
    };
    let _ = Errand { kind, vmid, action, params }.run(call, fork).await;
}

async fn start(call: &Call, sid: &str) {
    let limit = |name| {
        let configured = call.scope().ha.resources.get(sid).and_then(|resource| resource.get(name)?.parse().ok());
        configured.unwrap_or(1).min(MOST_RETRIES)
    };
    let (restarts, relocations) = (limit("max_restart"), limit("max_relocate"));
    for _ in 0..=restarts {
        if !whereabouts(call, sid).1 {
            run(call, sid, "status/start", &[]).await;
        }
    }
    let (node, is_running) = whereabouts(call, sid);
    let mut scope = call.scope();
    let Some(service) = scope.ha.services.get_mut(sid) else { return };
    if is_running {
        service.shunned_nodes.remove(&node);
        return service.failed_nodes.clear();
    }
    service.shunned_nodes.insert(node.clone());
    service.failed_nodes.push(node);
    if service.failed_nodes.len() > relocations {
        service.state = State::Error;
    }
}

async fn halt(call: &Call, sid: &str, timeout: u64) {
    match timeout {
        _ if !whereabouts(call, sid).1 => {}
        0 => run(call, sid, "status/stop", &[]).await,
        _ => run(call, sid, "status/shutdown", &[("timeout", &timeout.to_string()), ("forceStop", "1")]).await,
    }
}

async fn stop(call: &Call, sid: &str) {
    let timeout = if let Some(Command::Stop(timeout)) = command_of(call, sid) { timeout } else { SHUTDOWN_TIMEOUT };
    halt(call, sid, timeout).await;
    let state = if whereabouts(call, sid).1 { State::Error } else { State::Stopped };
    enter(&mut call.scope(), sid, state, None);
}

/// A container cannot move while it runs, so it is always stopped first.
async fn relocate(call: &Call, sid: &str) {
    let command = command_of(call, sid);
    let target = command.as_ref().and_then(Command::target).unwrap_or_default();
    if matches!(command, Some(Command::Relocate(_))) || sid.starts_with("ct:") {
        halt(call, sid, SHUTDOWN_TIMEOUT).await;
    }
    if whereabouts(call, sid).0 != target {
        run(call, sid, "migrate", &[("target", target), ("online", "1"), ("force", "1"), ("with-local-disks", "1")])
            .await;
    }
    let has_arrived = whereabouts(call, sid).0 == target;
    let mut scope = call.scope();
    match scope.ha.services.get_mut(sid) {
        // Proxmox starts a service where it has arrived, whatever went wrong on the way there before.
        Some(service) if has_arrived => _ = service.shunned_nodes.remove(target),
        Some(service) => _ = service.shunned_nodes.insert(target.to_owned()),
        None => {}
    }
    enter_requested(&mut scope, sid);
}
