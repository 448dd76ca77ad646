//! `-a`: one action on the guests that are named, or on a map's.

use drover_api::Method;
use drover_engine::Report;
use drover_engine::inventory::Guest;
use drover_engine::orders::Order;
use drover_plan::{Diagnostic, Goal, Origin, Presence, Sourced, Wanted, WantedGuest, Written, WrittenOption};
use drover_schema::split_list;
use serde_json::{Value, json};

use crate::provider::Dialect;
use crate::reader::boolean;
use crate::session::{Results, Session, Site, failure, unwritten};
use crate::{Host, Verdict, queries};

const ACTIONS: [&str; 5] = ["start", "stop", "shutdown", "destroy", "show_instance"];

/// A guest, and what its result goes under.
pub(crate) type Named<'a> = (String, &'a Guest);

pub(crate) fn existing((name, guest): &Named) -> WantedGuest {
    let mut wanted = WantedGuest::unmarked(unwritten(name), Presence::Existing);
    wanted.vmid = Some(Sourced::new(guest.vmid, Origin::NONE));
    wanted
}

fn actions_of(dialect: Dialect) -> Vec<&'static str> {
    let own: &[_] = if dialect == Dialect::BuiltIn { &["get_vm_status", "get_vmconfig"] } else { &["reconfigure"] };
    [&ACTIONS, own].concat()
}

impl<H: Host> Session<'_, H> {
    pub(crate) async fn act(&self, action: &str) -> Option<Value> {
        let mut names = self.asked()?;
        let sites = self.sites().await;
        let (mut chosen, mut invalid) = (Vec::new(), Vec::new());
        for site in &sites {
            let mut guests: Vec<Named> = Vec::new();
            for asked in std::mem::take(&mut names) {
                let name = asked.name.clone();
                match self.accept(asked.at(site, true))? {
                    None => names.push(asked),
                    Some(guest) if guests.iter().any(|(_, other)| other.vmid == guest.vmid) => {}
                    Some(guest) if self.map.is_some() && is_in_state(action, guest) => {}
                    Some(_) if !actions_of(site.provider.dialect).contains(&action) => {
                        invalid.push((name, site.provider.dialect))
                    }
                    Some(guest) => guests.push((name, guest)),
                }
            }
            chosen.extend((!guests.is_empty()).then_some((site, guests)));
        }
        (self.is_going_well() || !sites.is_empty()).then_some(())?;
        if !chosen.is_empty() {
            let heading = format!("The following virtual machines are set to be actioned with \"{action}\":");
            let lines = chosen.iter().flat_map(|(_, guests)| guests).map(|(name, _)| format!("  {name}"));
            self.confirm(&[heading].into_iter().chain(lines).collect::<Vec<_>>()).await?;
        }
        let mut results = Results::default();
        for (site, guests) in &chosen {
            let entries = self.act_at(&sites, site, guests, action).await.into_iter().flatten();
            guests.iter().zip(entries).for_each(|((name, _), entry)| results.add(site.provider, name, entry));
        }
        let mut all = results.into_map();
        if let Some((_, dialect)) = invalid.first() {
            let problem = Diagnostic::error("unknown-name", format!("the driver has no action `{action}`"));
            self.check(vec![problem.help(format!("it has {}", actions_of(*dialect).join(", ")))]);
            let names: Vec<_> = invalid.iter().map(|(name, _)| name).collect();
            all.insert("Invalid Actions".into(), json!({format!("proxmox.{action}"): names}));
        }
        if self.map.is_none() && !names.is_empty() {
            let names: Vec<_> = names.iter().map(|asked| &asked.name).collect();
            all.extend(["Not Found", "Not Actioned/Not Running"].map(|key| (key.into(), json!(names))));
        }
        (self.is_going_well() || !all.is_empty()).then_some(all.into())
    }

    /// A result for each guest.
    async fn act_at(
        &self,
        sites: &[Site<'_>],
        site: &Site<'_>,
        guests: &[Named<'_>],
        action: &str,
    ) -> Option<Vec<Value>> {
        let (order, state, word, past) = match action {
            "start" => (Order::Start, "running", "Started", "started"),
            "stop" => (Order::Stop, "stopped", "Stopped", "stopped"),
            "shutdown" => (Order::Shutdown { timeout: None, forces: false }, "stopped", "Shutdown", "shutdown"),
            "destroy" => return self.remove(sites, site, guests, &self.plan_removal(site, guests).await?).await,
            "reconfigure" => return self.reconfigure(site, guests).await,
            _ => return self.read(site, guests, action).await,
        };
        let report = self.order(site, guests, order).await?;
        Some(self.entries(guests, &report, |name| match site.provider.dialect {
            Dialect::BuiltIn => json!({word: format!("{name} was {past}.")}),
            _ => json!({"success": true, "state": state, "action": action}),
        }))
    }

    async fn order(&self, site: &Site<'_>, guests: &[Named<'_>], order: Order) -> Option<Report> {
        let guests = guests.iter().map(|(_, guest)| (*guest).clone()).collect();
        let mut orders = self.answered(site.provider, site.engine.prepare(order, guests).await)?;
        let spelled = |text: &String| boolean(text).map_or_else(|| text.clone(), |is_on| u8::from(is_on).to_string());
        orders.parameters = self.options.arguments.iter().map(|(key, text)| (key.clone(), spelled(text))).collect();
        Some(self.host.carry_out(&site.engine, &orders).await)
    }

    pub(crate) fn entries(&self, guests: &[Named], report: &Report, success: impl Fn(&str) -> Value) -> Vec<Value> {
        (!report.is_success()).then(|| self.note(Verdict::Failed));
        let entry = |((name, _), it): (&Named, &drover_engine::GuestReport)| {
            if it.outcome.is_success() { success(name) } else { failure(it) }
        };
        guests.iter().zip(&report.guests).map(entry).collect()
    }

    async fn read(&self, site: &Site<'_>, guests: &[Named<'_>], action: &str) -> Option<Vec<Value>> {
        if action == "show_instance" {
            let mut entries =
                self.describe(site, guests.iter().map(|(_, guest)| *guest).collect(), "list_nodes_full").await?;
            return guests.iter().map(|(_, guest)| entries.remove(&site.key(guest))).collect();
        }
        let read = async |(_, guest): &Named| match action {
            "get_vmconfig" => queries::config(site, guest).await,
            _ => site.engine.client().call(&guest.reference().request(Method::Get, &["status", "current"])).await,
        };
        self.answered(site.provider, futures_util::future::try_join_all(guests.iter().map(read)).await)
    }

    async fn reconfigure(&self, site: &Site<'_>, guests: &[Named<'_>]) -> Option<Vec<Value>> {
        let arguments = &self.options.arguments;
        let option = |key: &str, value| WrittenOption::new(unwritten(key), Sourced::new(value, Origin::NONE));
        let options = arguments.iter().flat_map(|(key, text)| match key.as_str() {
            "revert" => Vec::new(),
            "delete" => split_list(text).map(|key| option(key, Written::Unset)).collect(),
            _ => vec![option(key, Written::Whole(text.clone()))],
        });
        let changed = |guest| {
            let mut wanted = existing(guest);
            wanted.options.extend(options.clone());
            wanted
        };
        let wanted = Wanted::unmarked(guests.iter().map(changed).collect());
        let mut goal = Goal::apply();
        goal.rotate_secrets = true;
        let mut plan = self.plan(site, &wanted, goal.clone()).await?;
        self.check(plan.diagnostics.clone())?;
        let done = |_: &str| json!({"success": true, "action": "reconfigure"});
        if let Some(keys) = arguments.get("revert") {
            let report = self.order(site, guests, Order::Revert(split_list(keys).map(Into::into).collect())).await?;
            if !report.is_success() {
                return Some(self.entries(guests, &report, done));
            }
            plan = self.plan(site, &wanted, goal).await?;
        }
        Some(self.entries(guests, &self.host.apply(&site.engine, &plan, &|_| {}).await, done))
    }
}

/// With a map, Salt passes over the guests that are so already.
fn is_in_state(action: &str, guest: &Guest) -> bool {
    matches!((action, guest.status == "stopped"), ("start", false) | ("stop" | "shutdown", true))
}
