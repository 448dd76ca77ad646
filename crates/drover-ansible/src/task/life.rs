//! The steps of a guest's life that are the same for both types.

use drover_engine::inventory::{Guest, GuestDetails};
use drover_engine::orders::Order;
use drover_plan::{Goal, Plan, Presence, Source, State, WantedGuest, Written};

use super::{Refusal, Status, Task};

impl Task<'_> {
    /// A new guest that stays stopped, or the one that an earlier run began.
    pub(crate) fn newborn(&self, vmid: Option<u32>, begun: Option<&Guest>) -> WantedGuest {
        let arguments = self.arguments;
        let mut guest =
            begun.map_or_else(|| self.wanted(Presence::New, vmid), |it| self.wanted(Presence::Resumed, Some(it.vmid)));
        guest.maker = Some(crate::MAKER);
        guest.state = begun.is_none().then(|| arguments.sourced("state", State::Stopped));
        (guest.nodes, guest.pool) = (Vec::from_iter(arguments.sourced_text("node")), arguments.sourced_text("pool"));
        guest
    }

    pub(crate) fn make_clone(&self, guest: &mut WantedGuest, source: &Guest, is_full: bool) {
        let arguments = self.arguments;
        guest.source = Some(arguments.sourced("clone", Source::Clone(source.vmid.to_string())));
        guest.full = Some(arguments.sourced(if arguments.has("clone_type") { "clone_type" } else { "full" }, is_full));
        guest.storage = is_full.then(|| arguments.sourced_text("storage")).flatten();
    }

    pub(crate) fn existing(&self, guest: &Guest) -> WantedGuest {
        self.wanted(Presence::Existing, Some(guest.vmid))
    }

    /// Warns of the arguments that count only for a new guest, if this one is otherwise.
    pub(crate) fn compare_fixed(&self, GuestDetails { guest, .. }: &GuestDetails, others: &[(&str, &str)]) {
        let facts = [("node", guest.node.as_str()), ("pool", guest.pool.as_deref().unwrap_or("none"))];
        for (name, present) in facts.iter().chain(others).filter(|(name, _)| self.arguments.has(name)) {
            let wanted =
                self.arguments.get(name).map(|value| value.as_str().map_or_else(|| value.to_string(), str::to_owned));
            if wanted.is_some_and(|wanted| wanted != *present && wanted != "auto") {
                self.warn(format!("`{name}` counts only for a new guest, and stays {present}."));
            }
        }
    }

    pub(crate) fn removals(&self, keys: &str) -> impl Iterator<Item = drover_plan::WrittenOption> {
        drover_schema::split_list(keys).map(|key| self.arguments.option("delete", key, Written::Unset))
    }

    pub(crate) async fn shut_down(&self, guest: &Guest) -> Result<(), Refusal> {
        let order = Order::Shutdown { timeout: Some(self.timeout()), forces: self.arguments.is_on("force") };
        self.order(guest, order, ["state", "running", "stopped"]).await
    }

    pub(crate) async fn start(&self, guest: &Guest, status: &Status) -> Result<(), Refusal> {
        self.order(guest, Order::Start, ["state", if status.is_paused { "paused" } else { "stopped" }, "running"]).await
    }

    pub(crate) async fn plan_removal(&self, guest: &Guest, shuts_down: bool) -> Result<Plan, Refusal> {
        let (mut wanted, mut goal) = (self.existing(guest), Goal::destroy());
        (goal.hard, goal.force_after) = (!shuts_down, Some(self.timeout()));
        let is_absent = self.arguments.text("state") == Some("absent");
        for (name, key) in [("purge", "purge"), ("destroy_unreferenced_disks", "destroy-unreferenced-disks")] {
            wanted.parameters.insert(key.to_owned(), u8::from(is_absent && self.arguments.is_on(name)).to_string());
        }
        let plan = self.plan(&wanted, &goal).await?;
        self.check(&plan)?;
        self.outcome.borrow_mut().differ("state", Some("present"), Some("absent"));
        Ok(plan)
    }

    pub(crate) async fn make_template(&self, guest: &Guest, status: &Status) -> Result<(), Refusal> {
        if status.is_running && !self.arguments.is_on("force") {
            return Err(Refusal(format!("VM {} is running. Stop it first, or use force=true.", guest.vmid)));
        }
        let mut wanted = self.existing(guest);
        wanted.options.push(self.arguments.option("state", "template", Written::Text("1".to_owned())));
        let mut goal = Goal::apply();
        goal.force_after = Some(self.timeout());
        self.apply(&self.plan(&wanted, &goal).await?).await.map(drop)
    }
}
