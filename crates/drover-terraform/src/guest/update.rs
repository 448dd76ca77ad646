//! Brings a guest that exists to what is planned.

use drover_bootstrap::node::Chore;
use drover_engine::inventory::Guest;
use drover_engine::orders::Order;
use drover_plan::{Goal, Plan, Presence, State, Written};
use drover_schema::GuestKind;

use super::changes::Changes;
use super::job::Job;
use super::seen::Seen;
use super::{addresses, reading};
use crate::problem::{Outcome, Problem};
use crate::value::Value;

impl Job<'_> {
    pub(super) fn may_restart(&self) -> bool {
        self.kind == GuestKind::Lxc || self.value.is_on("reboot_after_update")
    }

    pub(super) fn is_to_run(&self) -> bool {
        self.value.is_on("started") && !self.value.is_on("template")
    }

    /// What the engine makes of the changes. It restarts only for these, and not for what was pending before.
    pub(super) async fn plan_changes(&self, prior: &Value, guest: &Guest, changes: &Changes) -> Outcome<Plan> {
        let (planned, origins) = (self.value, &self.origins);
        let changed = |name: &str| {
            (prior.get(name) != planned.get(name) && !planned.text(name).is_empty())
                .then(|| origins.at(name, planned.text(name).to_owned()))
        };
        let mut wanted = self.wanted(Presence::Existing, Some(guest.vmid));
        (wanted.options, wanted.renewed_slots) = (changes.written(origins), changes.displaced.clone());
        if !prior.is_null() {
            (wanted.nodes, wanted.pool) = (Vec::from_iter(changed("node_name")), changed("pool_id"));
        }
        if planned.is_on("template") && !prior.is_on("template") {
            wanted.options.push(origins.option("template", "template", Written::Text("1".to_owned())));
        } else if !planned.get("started").is_unknown()
            && !planned.is_on("template")
            && (guest.status == "stopped") == self.is_to_run()
        {
            wanted.state = Some(origins.at("started", if self.is_to_run() { State::Running } else { State::Stopped }));
        }
        let mut goal = Goal::apply();
        goal.force_after = Some(self.shutdown_time());
        (goal.migrate, goal.rotate_secrets) = (true, !prior.is_null() && changes.options.contains_key("cipassword"));
        goal.restart_for_changes = self.may_restart();
        let plan = self.plan(&wanted, &goal).await?;
        if !self.may_restart() && plan.guests.iter().any(|it| it.restarts || it.is_held_up) {
            return Err(needs_a_stop());
        }
        Ok(plan)
    }

    pub(super) async fn update(&self, prior: &Value) -> Outcome<Value> {
        self.refuse_without_ssh(prior)?;
        self.call.provider.forget_guests();
        let vmid = super::job::vmid_at(prior, "id").unwrap_or_default();
        let (guest, seen) = self.look_for(prior).await?.needed(vmid)?;
        if let Err(problem) = self.converge(prior, guest, seen).await {
            let found = self.look_again(vmid).await.ok();
            self.call.partial.replace(found.map(|(guest, seen)| reading::state(&self.schema, &guest, &seen, prior)));
            return Err(problem);
        }
        self.conclude(vmid).await
    }

    /// `prior` is null for a guest that has just been made.
    pub(super) async fn converge(&self, prior: &Value, mut guest: Guest, mut seen: Seen) -> Outcome {
        let changes = |seen: &Seen| Changes::new(&self.schema, seen, prior, self.value, false);
        let first = changes(&seen);
        if !first.by_hand.is_empty() {
            // Nothing is touched until the rest has passed its checks.
            self.check(&self.plan_changes(prior, &guest, &changes(&seen).possible()).await?)?;
            self.make_way(&guest, &first.in_the_way()).await?;
            self.import_by_hand(&guest, &first).await?;
            (guest, seen) = self.look_again(guest.vmid).await?;
        }
        let maps = id_maps(self.value);
        let remaps = maps != id_maps(prior);
        if remaps {
            self.call.provider.on_node(&guest.node, Chore::MapIds { vmid: guest.vmid, lines: &maps }).await?;
        }
        let plan = self.plan_changes(prior, &guest, &changes(&seen)).await?;
        let report = self.attempt(&plan).await?;
        self.judge(plan.guests.first(), &report)?;
        if remaps && guest.status != "stopped" && self.is_to_run() && plan.guests.iter().all(|it| !it.restarts) {
            self.order(&guest, Order::Reboot).await?;
        } else if !report.pending.is_empty() {
            let options: Vec<&str> = report.pending.iter().map(|it| it.option.as_str()).collect();
            self.call.say(awaiting_restart(&options));
        }
        Ok(())
    }

    /// The engine leaves the guest stopped, and starts it in its next run.
    async fn make_way(&self, guest: &Guest, slots: &[&String]) -> Outcome {
        if slots.is_empty() {
            return Ok(());
        }
        let (mut wanted, mut goal) = (self.wanted(Presence::Existing, Some(guest.vmid)), Goal::apply());
        wanted.options.extend(slots.iter().map(|slot| self.origins.option("disk", slot, Written::Unset)));
        (wanted.state, goal.force_after) = (Some(self.origins.at("disk", State::Stopped)), Some(self.shutdown_time()));
        self.apply(&self.plan(&wanted, &goal).await?).await
    }

    async fn import_by_hand(&self, guest: &Guest, changes: &Changes) -> Outcome {
        for (slot, disk) in &changes.by_hand {
            let [image, storage, format] = ["file_id", "datastore_id", "file_format"].map(|name| disk.text(name));
            self.call
                .provider
                .on_node(&guest.node, Chore::ImportDisk { vmid: guest.vmid, slot, image, storage, format })
                .await?;
        }
        Ok(())
    }

    pub(super) fn refuse_without_ssh(&self, prior: &Value) -> Outcome {
        let disks = self.schema.block("disk").map(|it| it.counterparts(prior, self.value)).unwrap_or_default();
        let imports = self
            .value
            .get("disk")
            .items()
            .iter()
            .zip(disks)
            .any(|(disk, held)| held.is_null() && !disk.get("file_id").is_zero());
        let (path, what) = match imports {
            true => ("disk", "import a disk from a `file_id`, though it can from `import_from`"),
            false if id_maps(self.value) != id_maps(prior) => ("idmap", "set a container's id maps"),
            false => return Ok(()),
        };
        self.call.provider.ssh_user(what).map(drop).map_err(|problem| problem.at(path))
    }

    /// The guest as it is in the end, with its addresses.
    pub(super) async fn conclude(&self, vmid: u32) -> Outcome<Value> {
        let (guest, seen) = self.look_again(vmid).await?;
        let mut state = reading::state(&self.schema, &guest, &seen, self.value);
        self.call.memory.borrow_mut().identity = Some(seen.identity());
        if ["ipv4_addresses", "mac_addresses", "ipv4"].iter().any(|name| self.value.get(name).is_unknown()) {
            addresses::add(self.call, &guest, &seen, true, &mut state).await?;
        }
        Ok(state)
    }
}

fn id_maps(guest: &Value) -> Vec<String> {
    let line = |map: &Value| {
        let numbers = ["container_id", "host_id", "size"].map(|name| map.count(name).unwrap_or_default().to_string());
        format!("{} {}", if map.text("type") == "gid" { "g" } else { "u" }, numbers.join(" "))
    };
    guest.get("idmap").items().iter().map(line).collect()
}

pub(super) fn needs_a_stop() -> Problem {
    Problem::error("This change needs the VM to be stopped", "Set `reboot_after_update`, or `started = false`.")
        .at("reboot_after_update")
}

pub(super) fn awaiting_restart(options: &[&str]) -> Problem {
    Problem::warning(
        "Changes wait for a restart",
        format!("These take effect when the guest is next restarted: {}.", options.join(", ")),
    )
}
