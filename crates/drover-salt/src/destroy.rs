//! `-d`, and the destroying that an action or a hard map asks for.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Mutex;

use drover_engine::inventory::Guest;
use drover_engine::{Event, EventKind, Outcome};
use drover_plan::{Diagnostic, Goal, Plan, Wanted};
use serde_json::{Value, json};

use crate::Host;
use crate::actions::{Named, existing};
use crate::minion::{Deployment, keys};
use crate::provider::Dialect;
use crate::reader::boolean;
use crate::session::{Results, Session, Site, unwritten};
use crate::tree::Fields;

const SWITCHES: [&str; 3] = ["force", "purge", "destroy-unreferenced-disks"];

impl<H: Host> Session<'_, H> {
    pub(crate) async fn destroy(&self, profile: Option<&str>) -> Option<Value> {
        let mut names = self.asked()?;
        if let Some(name) = profile.map(unwritten) {
            let provider = self.accept(self.config.machine(&name, &name, &Fields::default()))?.provider;
            names.iter_mut().for_each(|asked| asked.provider = Some(provider));
        }
        let sites = self.sites().await;
        let mut doomed = Vec::new();
        let mut lines = vec!["The following virtual machines are set to be destroyed:".to_owned()];
        for site in &sites {
            let found = names.iter().map(|asked| Ok(asked.at(site, false)?.map(|guest| (asked.name.clone(), guest))));
            let mut guests: Vec<Named> = self.accept(found.filter_map(Result::transpose).collect())?;
            let mut seen = HashSet::new();
            guests.retain(|(_, guest)| seen.insert(guest.vmid));
            if !guests.is_empty() {
                lines.extend([format!("  {}:", site.provider.alias), "    proxmox:".to_owned()]);
                lines.extend(guests.iter().map(|(name, _)| format!("      {name}")));
                doomed.push((site, self.plan_removal(site, &guests).await?, guests));
            }
        }
        if doomed.is_empty() {
            self.is_going_well().then(|| self.host.announce("No machines were found to be destroyed"));
            return None;
        }
        self.confirm(&lines).await?;
        let mut results = Results::default();
        for (site, plan, guests) in &doomed {
            let entries = self.remove(&sites, site, guests, plan).await?;
            guests.iter().zip(entries).for_each(|((name, _), entry)| results.add(site.provider, name, entry));
        }
        Some(results.into_map().into())
    }

    pub(crate) async fn plan_removal(&self, site: &Site<'_>, guests: &[Named<'_>]) -> Option<Plan> {
        let switch = |(key, text): (&String, &String)| match boolean(text).filter(|_| SWITCHES.contains(&key.as_str()))
        {
            Some(is_on) => Ok((key.clone(), u8::from(is_on).to_string())),
            None => Err(Diagnostic::error("invalid-value", format!("a destroy does not take this `{key}`"))
                .help(format!("it takes {}, each true or false", SWITCHES.join(", ")))),
        };
        let arguments: BTreeMap<_, _> = self.accept(self.options.arguments.iter().map(switch).collect())?;
        let mut goal = Goal::destroy();
        goal.hard = true;
        let doomed = |named: &Named| {
            let mut wanted = existing(named);
            wanted.parameters = arguments
                .iter()
                .filter(|(key, _)| *key != "force")
                .map(|(key, it)| (key.clone(), it.clone()))
                .collect();
            wanted
        };
        let plan = self.plan(site, &Wanted::unmarked(guests.iter().map(doomed).collect()), goal).await?;
        let may_stop =
            site.provider.dialect == Dialect::BuiltIn || arguments.get("force").is_some_and(|force| force == "1");
        let running =
            guests.iter().filter(|(_, guest)| !may_stop && !["stopped", "unknown"].contains(&guest.status.as_str()));
        let refusals = running.map(|(name, _)| {
            Diagnostic::error("is-running", format!("`{name}` is running, and the extension destroys no such guest"))
                .help("stop it first with `-a stop`, or use `-a destroy NAME force=1`")
        });
        self.check(refusals.chain(plan.diagnostics.clone()).collect()).map(|()| plan)
    }

    pub(crate) async fn remove(
        &self,
        sites: &[Site<'_>],
        site: &Site<'_>,
        guests: &[Named<'_>],
        plan: &Plan,
    ) -> Option<Vec<Value>> {
        let (begun, events) = (Mutex::new(HashSet::new()), &self.events);
        let tell = |event: &Event| match event.kind {
            EventKind::Step if begun.lock().is_ok_and(|mut begun| begun.insert(event.guest.clone())) => {
                events.fire(&event.guest, "destroying", "destroying instance", json!({"name": event.guest}));
            }
            EventKind::Ended(Outcome::Destroyed) => {
                events.fire(&event.guest, "destroyed", "destroyed instance", json!({"name": event.guest}));
            }
            _ => {}
        };
        let report = self.host.apply(&site.engine, plan, &tell).await;
        let gone = guests
            .iter()
            .zip(&report.guests)
            .filter(|(_, it)| it.outcome == Outcome::Destroyed && !self.options.is_simulated);
        self.host.tell(gone.filter_map(|(named, _)| self.forget(sites, site, named)).collect());
        Some(self.entries(guests, &report, |name| match site.provider.dialect {
            Dialect::BuiltIn => json!({"Destroyed": format!("{name} was destroyed.")}),
            _ => Value::Null,
        }))
    }

    /// Removes a minion's key, unless it may be another's.
    fn forget(&self, sites: &[Site], site: &Site, (name, guest): &Named) -> Option<Diagnostic> {
        let is_other = |other: &&Guest| (other.vmid, &other.node) != (guest.vmid, &guest.node);
        let is_anothers = |id: &str| sites.iter().any(|site| site.called(id).iter().any(is_other));
        let why = match is_anothers(guest.name.as_deref()?) {
            true => "another guest has the same name".to_owned(),
            false => {
                keys::remove(&self.config.pki_folder, &self.possible_ids(site, name), is_anothers).err()?.to_string()
            }
        };
        Some(
            Diagnostic::warning("key-left", format!("no key of `{name}` is removed: {why}"))
                .help("`salt-key -d` removes one"),
        )
    }

    /// Its map says which id a minion has. Without one, it may be of any of its provider's profiles.
    fn possible_ids(&self, site: &Site, name: &str) -> BTreeSet<String> {
        let entry = self.map.iter().flat_map(|map| &map.entries).find(|entry| entry.name.value == name);
        if let Some(machine) =
            entry.and_then(|entry| self.config.machine(&entry.profile, &entry.name, &entry.overrides).ok())
        {
            return [Deployment::id_of(&machine)].into();
        }
        let machines = self
            .config
            .profile_names()
            .filter_map(|profile| self.config.machine(&profile, &unwritten(name), &Fields::default()).ok());
        let ids = machines
            .filter(|machine| std::ptr::eq(machine.provider, site.provider))
            .map(|machine| Deployment::id_of(&machine));
        let ids: BTreeSet<_> = ids.filter(|id| id == name || id.starts_with(&format!("{name}."))).collect();
        if ids.is_empty() { [name.to_owned()].into() } else { ids }
    }
}
