//! What a guest's plan has beyond its schema: what stays, what becomes unknown, and all that its reader should be told.

use drover_engine::inventory::Guest;
use drover_plan::internal::Cause;
use drover_plan::{Effect, Goal, Plan, Presence, Severity, State};
use drover_schema::GuestKind;

use super::changes::Changes;
use super::job::{Job, vmid_at};
use super::seen::{Seen, Sight};
use super::{addresses, replacement, update};
use crate::call::Call;
use crate::problem::{Outcome, Problem};
use crate::schema::{Block, Proposal};
use crate::value::Value;

/// A change to one of these leaves a guest's addresses as they are, unless it restarts.
const AWAY_FROM_THE_NETWORK: [&str; 8] =
    ["tags", "description", "onboot", "startup", "protection", "hookscript", "cpulimit", "cpuunits"];

pub(super) async fn of_new(call: &Call<'_>, kind: GuestKind, planned: &mut Value) -> Outcome {
    addresses::agent_timeout(planned)?;
    planned.set("id", Value::Unknown);
    if planned.get("vm_id").is_zero() || *planned.get("vm_id") == (-1).into() {
        planned.set("vm_id", Value::Unknown);
    }
    call.provider.foreseen.borrow_mut().extend(vmid_at(planned, "vm_id").map(|it| it.to_string()));
    let forerunner = call.memory.take();
    let is_replacing = !forerunner.nodes.is_empty();
    if forerunner.is_protected {
        return Err(Problem::error(
            "The guest is protected, and is not replaced",
            "If this really is meant, turn `protection` off first.",
        ));
    }
    call.memory.borrow_mut().nodes = [planned.text("node_name").to_owned()].into();
    let job = Job::new(call, kind, planned);
    let source = planned.get("clone.vm_id").spelled();
    let is_foreseen = |it: &String| call.provider.foreseen.borrow().contains(it);
    if call.provider.engine().is_err()
        || planned.get("node_name").is_unknown()
        || planned.get("clone").is_unknown()
        || is_foreseen(&source)
        || has_unknown_blocks(&job.schema, planned)
    {
        return Ok(());
    }
    job.refuse_without_ssh(&Value::Null)?;
    let (mut guest, is_doubtful) = job.newborn(Presence::New, vmid_at(planned, "vm_id")).await?;
    guest.state = guest.state.filter(|_| !job.is_to_run()).or(Some(job.origins.at("started", State::Running)));
    let mut plan = job.plan(&guest, &Goal::apply()).await?;
    // The guest that is replaced is still there.
    plan.diagnostics.retain(|it| !(is_replacing && Cause::Rival.explains(it)));
    job.forewarn(&plan, is_doubtful || planned.get("operating_system").is_unknown());
    Ok(())
}

fn has_unknown_blocks(block: &Block, value: &Value) -> bool {
    let is_unknown = |inner: &Block| match value.get(inner.name) {
        Value::Unknown => !inner.is_attribute,
        entries => entries.items().iter().any(|it| *it == Value::Unknown || has_unknown_blocks(inner, it)),
    };
    block.blocks.iter().any(is_unknown)
}

pub(super) async fn of_existing(
    call: &Call<'_>,
    kind: GuestKind,
    prior: &Value,
    config: &Value,
    proposal: &mut Proposal,
) -> Outcome {
    let schema = super::tables::schema(kind);
    let planned = &mut proposal.planned;
    addresses::agent_timeout(planned)?;
    keep_what_is_fixed(call, &schema, prior, planned);
    if planned == prior {
        return Ok(());
    }
    let sight = Job::new(call, kind, prior).look_for(prior).await?;
    let (guest, seen) = match sight {
        Sight::Guest(guest, seen) => (guest, seen),
        other => return other.needed(vmid_at(prior, "id").unwrap_or_default()).map(drop),
    };
    keep_its_node(call, &guest, prior, planned).await?;
    let [causes, doubts] =
        [false, true].map(|doubts| replacement::causes(kind, &schema, &call.memory.borrow(), prior, planned, doubts));
    call.memory.borrow_mut().nodes = [config.text("node_name").to_owned()].into();
    if !causes.is_empty() {
        proposal.replaces = causes.iter().map(|(name, _)| *name).collect();
        return warn_of_replacement(call, &guest, &seen, &causes);
    }
    for (name, _) in doubts {
        let detail = "The guest is kept. If the value turns out to take a new one, the apply stops here, and the next plan shows that.";
        call.say(Problem::warning(format!("`{name}` is not known yet"), detail).at(name));
    }
    // A clone that no longer says so must not lose what it has inherited.
    call.memory.borrow_mut().is_imported |= !prior.get("clone").is_zero() && planned.get("clone").is_zero();
    forget_volume_names(&schema, prior, config, planned);
    let is_disturbed =
        has_unknown_blocks(&schema, planned) || Job::new(call, kind, planned).foresee(prior, &guest, &seen).await?;
    if is_disturbed
        || ["started", "template", "agent", "wait_for_ip"].iter().any(|name| prior.get(name) != planned.get(name))
    {
        addresses::RESULTS
            .into_iter()
            .filter(|name| config.get(name).is_null())
            .for_each(|name| planned.set(name, Value::Unknown));
    }
    Ok(())
}

/// Such a difference would otherwise never settle.
fn keep_what_is_fixed(call: &Call, schema: &Block, prior: &Value, planned: &mut Value) {
    let fixed = [
        ("disk", "file_format"),
        ("efi_disk", "file_format"),
        ("efi_disk", "pre_enrolled_keys"),
        ("initialization", "file_format"),
    ];
    for (block, name) in fixed
        .into_iter()
        .filter_map(|(block, name)| Some((schema.block(block).filter(|it| it.attribute(name).is_some())?, name)))
    {
        let held = block.counterparts(prior, planned);
        for ((entry, held), position) in planned.items_mut(block.name).iter_mut().zip(held).zip(0..) {
            let is_same_volume = ["type", "path_in_datastore"].iter().all(|it| entry.get(it) == held.get(it));
            if !held.get(name).is_null() && is_same_volume && entry.get(name) != held.get(name) {
                entry.set(name, held.get(name).clone());
                let detail =
                    format!("It stays {}, since it counts only when the volume is made.", held.get(name).spelled());
                call.say(
                    Problem::warning(format!("`{name}` has no effect"), detail).at(format!(
                        "{}.{position}.{name}",
                        block.name
                    )
                    .as_str()),
                );
            }
        }
    }
}

/// A guest that HA or a person has moved goes back only by `migrate`, and one under HA is never replaced for its node.
async fn keep_its_node(call: &Call<'_>, guest: &Guest, prior: &Value, planned: &mut Value) -> Outcome {
    let wanted = planned.text("node_name").to_owned();
    if wanted.is_empty() || wanted == prior.text("node_name") || planned.is_on("migrate") {
        return Ok(());
    }
    let memory = call.memory.borrow().clone();
    let is_edited = !memory.nodes.contains(&wanted) && (!memory.is_imported || !memory.named.is_empty());
    let is_managed = call.client()?.status(&guest.reference()).await?.is_managed();
    if !is_edited || is_managed && guest.kind == GuestKind::Qemu {
        planned.set("node_name", prior.get("node_name").clone());
        let advice =
            if guest.kind == GuestKind::Qemu { "`migrate = true` moves it" } else { "`drover migrate` moves it" };
        let warning =
            Problem::warning(format!("Guest {} stays on {}", guest.vmid, guest.node), format!("{advice} to {wanted}."));
        (is_edited || !is_managed).then(|| call.say(warning.at("node_name")));
    }
    Ok(())
}

fn warn_of_replacement(call: &Call, guest: &Guest, seen: &Seen, causes: &[(&str, &str)]) -> Outcome {
    let reasons: String = causes.iter().map(|(name, why)| format!("`{name}` takes a new guest: {why}.\n")).collect();
    let path = causes.first().map_or("", |(name, _)| name);
    if seen.get("protection").is_some_and(|it| it == "1") {
        let detail = format!("{reasons}If this really is meant, first apply `protection = false` by itself.");
        return Err(Problem::error(format!("Guest {} is protected, and is not replaced", guest.vmid), detail).at(path));
    }
    let volumes: String = seen.volumes().iter().map(|volume| format!("\n  {volume}")).collect();
    let loss = if volumes.is_empty() {
        "It has no volumes.".to_owned()
    } else {
        format!("These volumes are lost, with all their data:{volumes}")
    };
    call.say(
        Problem::warning(format!("Guest {} is destroyed and made anew", guest.vmid), format!("{reasons}{loss}"))
            .at(path),
    );
    Ok(())
}

/// Proxmox names a volume anew when it moves it, or makes a template of its guest.
fn forget_volume_names(schema: &Block, prior: &Value, config: &Value, planned: &mut Value) {
    let all_change = ["node_name", "template"].iter().any(|name| prior.get(name) != planned.get(name));
    for block in ["disk", "mount_point", "efi_disk", "initialization"].into_iter().filter_map(|name| schema.block(name))
    {
        let (held, written) = (block.counterparts(prior, planned), block.counterparts(config, planned));
        for ((entry, held), written) in planned.items_mut(block.name).iter_mut().zip(held).zip(written) {
            let moves = ["datastore_id", "volume"].iter().any(|name| entry.get(name) != held.get(name));
            let stale = [("path_in_datastore", moves || all_change), ("file_format", moves)];
            for (name, _) in stale
                .into_iter()
                .filter(|(name, is_stale)| {
                    *is_stale && written.get(name).is_null() && !entry.text("path_in_datastore").starts_with("/dev")
                })
                .collect::<Vec<_>>()
            {
                entry.set(name, Value::Unknown);
            }
        }
    }
}

impl Job<'_> {
    /// Says what an update would cost, and whether the guest's addresses may change.
    async fn foresee(&self, prior: &Value, guest: &Guest, seen: &Seen) -> Outcome<bool> {
        self.refuse_without_ssh(prior)?;
        let changes = Changes::new(&self.schema, seen, prior, self.value, false);
        let is_near_network = changes.options.keys().any(|it| !AWAY_FROM_THE_NETWORK.contains(&it.as_str()))
            || !changes.doubtful.is_empty();
        let is_gone = |slot: &&String| {
            changes.options.get(*slot).is_some_and(|it| it.is_empty()) || changes.displaced.contains(slot)
        };
        for slot in changes.options.keys().filter(is_gone).filter(|slot| !seen.is_drive(slot)) {
            let Some(volume) = seen.volume(slot).filter(|it| !it.starts_with('/')) else { continue };
            let path =
                seen.get(&format!("{slot}.mp")).map(|path| format!(", which was at {path},")).unwrap_or_default();
            self.call.say(Problem::warning(
                format!("`{slot}` is detached"),
                format!("{volume}{path} is kept as an unused volume, until you free it or destroy the guest."),
            ));
        }
        let (is_doubtful, remaps) = (!changes.doubtful.is_empty(), prior.get("idmap") != self.value.get("idmap"));
        let (runs, makes_way) = (guest.status != "stopped" && self.is_to_run(), !changes.in_the_way().is_empty());
        if runs && makes_way && !self.may_restart() {
            return Err(update::needs_a_stop());
        }
        let plan = self.plan_changes(prior, guest, &changes.possible()).await?;
        self.forewarn(&plan, is_doubtful);
        let restarts = runs && (remaps || makes_way || plan.guests.iter().any(|it| it.restarts));
        let mut cold: Vec<&str> = plan
            .guests
            .iter()
            .flat_map(|it| &it.changes)
            .filter(|it| it.effect == Effect::Restart)
            .map(|it| it.option.as_str())
            .collect();
        cold.dedup();
        if restarts {
            let cause = if cold.is_empty() { "a change of its devices".to_owned() } else { cold.join(", ") };
            self.call.say(Problem::warning(
                format!("Guest {} is restarted", guest.vmid),
                format!("Proxmox needs that for {cause}."),
            ));
        } else if !cold.is_empty() {
            self.call.say(update::awaiting_restart(&cold));
        }
        Ok(restarts || is_near_network)
    }

    fn forewarn(&self, plan: &Plan, is_doubtful: bool) {
        let foreseen = self.call.provider.foreseen.borrow();
        for diagnostic in plan.diagnostics.iter().filter(|it| it.severity != Severity::Note) {
            let problem = self.problem(diagnostic);
            let is_coming = Cause::Absence.explains(diagnostic)
                && foreseen.iter().any(|it| problem.summary.contains(&format!("`{it}`")));
            match () {
                () if is_coming || is_doubtful && Cause::Omission.explains(diagnostic) => {}
                () if !problem.is_error || Cause::Lasting.explains(diagnostic) => self.call.say(problem),
                () => {
                    let detail =
                        format!("{} The apply will fail, unless an earlier step of it changes this.", problem.detail);
                    self.call.say(Problem { is_error: false, detail, ..problem });
                }
            }
        }
    }
}
