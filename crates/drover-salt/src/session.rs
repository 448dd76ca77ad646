//! One command: its providers' clusters, and how it is going.

use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use drover_engine::inventory::{self, Guest, Listing};
use drover_engine::{Engine, GuestReport};
use drover_plan::{Diagnostic, Goal, Origin, Plan, Sourced, Wanted};
use futures_util::future::join_all;
use serde_json::{Map, Value, json};

use crate::config::{Config, Machine};
use crate::events::Events;
use crate::provider::Provider;
use crate::{Answer, Cloud, Command, Host, Options, Verdict};

pub(crate) struct Session<'a, H> {
    pub(crate) config: &'a Config,
    pub(crate) map: Option<&'a crate::map::Map>,
    pub(crate) options: &'a Options,
    pub(crate) host: &'a H,
    pub(crate) events: Arc<Events>,
    verdict: Cell<Verdict>,
}

/// A provider's cluster, and its guests.
pub(crate) struct Site<'a> {
    pub(crate) provider: &'a Provider,
    pub(crate) engine: Engine,
    pub(crate) listing: Listing<Guest>,
    /// The positions in the listing, by name.
    by_name: HashMap<String, Vec<usize>>,
}

impl Site<'_> {
    pub(crate) fn called(&self, name: &str) -> Vec<&Guest> {
        self.by_name.get(name).into_iter().flatten().filter_map(|&at| self.listing.items.get(at)).collect()
    }

    pub(crate) fn with_vmid(&self, vmid: u32) -> Option<&Guest> {
        self.listing.items.get(self.listing.items.binary_search_by_key(&vmid, |guest| guest.vmid).ok()?)
    }

    /// Its name, with its VMID where that is not enough.
    pub(crate) fn key(&self, guest: &Guest) -> String {
        match &guest.name {
            Some(name) if self.called(name).len() == 1 => name.clone(),
            Some(name) => format!("{name} ({})", guest.vmid),
            None => guest.vmid.to_string(),
        }
    }

    /// The one guest of this name. Its VMID will do if `takes_vmid`, or if its name is not enough.
    fn find(&self, name: &str, takes_vmid: bool) -> Result<Option<&Guest>, Diagnostic> {
        match self.called(name).as_slice() {
            [] => Ok(name
                .parse()
                .ok()
                .and_then(|vmid| self.with_vmid(vmid))
                .filter(|it| takes_vmid || it.name != Some(self.key(it)))),
            [only] => Ok(Some(only)),
            several => {
                let ids = several.iter().map(|guest| guest.vmid.to_string()).collect::<Vec<_>>().join(" and ");
                Err(Diagnostic::error("ambiguous-guest", format!("`{name}` is the name of {ids}"))
                    .help("give one of those"))
            }
        }
    }
}

/// A guest that a command is about.
pub(crate) struct Asked<'a> {
    pub(crate) name: String,
    pub(crate) guest_name: String,
    /// A map's guest is looked for only under its own.
    pub(crate) provider: Option<&'a Provider>,
}

impl Asked<'_> {
    pub(crate) fn at<'s>(&self, site: &'s Site, takes_vmid: bool) -> Result<Option<&'s Guest>, Diagnostic> {
        let is_here = self.provider.is_none_or(|provider| std::ptr::eq(provider, site.provider));
        if is_here { site.find(&self.guest_name, takes_vmid && self.provider.is_none()) } else { Ok(None) }
    }
}

/// Results under `alias` and `proxmox`, as most commands give them.
#[derive(Default)]
pub(crate) struct Results(BTreeMap<String, Map<String, Value>>);

impl Results {
    pub(crate) fn add(&mut self, provider: &Provider, name: &str, result: Value) {
        self.0.entry(provider.alias.clone()).or_default().insert(name.to_owned(), result);
    }

    pub(crate) fn into_map(self) -> Map<String, Value> {
        self.0.into_iter().map(|(alias, guests)| (alias, json!({"proxmox": guests}))).collect()
    }
}

pub(crate) fn unwritten(text: &str) -> Sourced<String> {
    Sourced::new(text.to_owned(), Origin::NONE)
}

/// The entry of a guest that is not as it was asked for.
pub(crate) fn failure(report: &GuestReport) -> Value {
    let step = report.step.as_ref().map(|step| format!("failed while {step}"));
    let parts: Vec<_> =
        [step, report.reason.clone(), report.error.as_ref().map(ToString::to_string)].into_iter().flatten().collect();
    json!({"Error": if parts.is_empty() { "interrupted".to_owned() } else { parts.join(": ") }})
}

impl Cloud {
    /// Carries out a command.
    pub async fn run(&self, command: &Command, mut options: Options, host: &impl Host) -> Answer {
        let events = Arc::new(Events::new(&self.config, options.event_file.take(), options.is_simulated));
        let (config, map, verdict) = (&self.config, self.map.as_ref(), Cell::new(Verdict::Done));
        let session = Session { config, map, options: &options, host, events, verdict };
        let value = match command {
            Command::ListProviders => Some(session.list_providers()),
            Command::ListProfiles(provider) => session.list_profiles(provider),
            Command::Query(function) => session.query(function).await,
            Command::List(function, provider) => session.list(function, provider).await,
            Command::Destroy(profile) => session.destroy(profile.as_deref()).await,
            Command::Action(action) => session.act(action).await,
            Command::Function(function, provider) => session.call(function, provider).await,
            Command::Profile(profile) => session.run_profile(profile).await,
            Command::Map(is_hard) => session.run_map(*is_hard).await,
        };
        host.tell(session.events.close().await);
        Answer { value, verdict: session.verdict.get() }
    }
}

impl<'a, H: Host> Session<'a, H> {
    pub(crate) fn note(&self, verdict: Verdict) {
        self.verdict.set(self.verdict.get().max(verdict));
    }

    pub(crate) fn is_going_well(&self) -> bool {
        self.verdict.get() == Verdict::Done
    }

    /// Shows problems, and gives `None` if an error is among them.
    pub(crate) fn check(&self, problems: Vec<Diagnostic>) -> Option<()> {
        let has_errors = problems.iter().any(Diagnostic::is_error);
        self.host.tell(problems);
        has_errors.then(|| self.note(Verdict::Refused)).xor(Some(()))
    }

    pub(crate) fn accept<T>(&self, outcome: Result<T, Diagnostic>) -> Option<T> {
        outcome.map_err(|problem| self.check(vec![problem])).ok()
    }

    pub(crate) fn answered<T>(&self, provider: &Provider, answer: Result<T, drover_api::Error>) -> Option<T> {
        use drover_api::ErrorKind::{Certificate, SecondFactor, Unauthenticated};
        let fail = |error: drover_api::Error| {
            self.host.blame(&provider.alias, &error);
            self.note(if matches!(error.kind(), Certificate | Unauthenticated | SecondFactor) {
                Verdict::Refused
            } else {
                Verdict::Failed
            });
        };
        answer.map_err(fail).ok()
    }

    pub(crate) async fn confirm(&self, lines: &[String]) -> Option<()> {
        let answer = self.host.confirm(lines).await;
        answer.is_none().then(|| self.note(Verdict::Refused));
        answer?.then_some(())
    }

    pub(crate) fn engine(&self, provider: &Provider) -> Option<Engine> {
        self.accept(provider.is_proxmox().then_some(()).ok_or_else(|| provider.other_driver()))?;
        let connection = provider.connection(&self.options.trust).map_err(|problems| self.check(problems)).ok()?;
        self.accept(self.host.connect(connection))
    }

    pub(crate) async fn site(&self, provider: &'a Provider) -> Option<Site<'a>> {
        let engine = self.engine(provider)?;
        let listing = self.answered(provider, inventory::guests(engine.client()).await)?;
        let unread =
            |gap| Diagnostic::warning("unread", format!("`{}`: {gap}, so names there may be unknown", provider.alias));
        self.host.tell(listing.gaps.iter().map(unread).collect());
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (position, guest) in listing.items.iter().enumerate() {
            guest.name.iter().for_each(|name| by_name.entry(name.clone()).or_default().push(position));
        }
        Some(Site { provider, engine, listing, by_name })
    }

    /// Those of all Proxmox providers that answer.
    pub(crate) async fn sites(&self) -> Vec<Site<'a>> {
        let providers = self.config.providers.iter().filter(|provider| provider.is_proxmox());
        if providers.clone().next().is_none() {
            self.check(self.config.providers.iter().map(Provider::other_driver).collect());
        }
        join_all(providers.map(|provider| self.site(provider))).await.into_iter().flatten().collect()
    }

    /// The same, but one that is not `needed` may fail to answer, as in Salt.
    pub(crate) async fn sites_for(&self, needed: &[&Provider]) -> Option<Vec<Site<'a>>> {
        let before = self.verdict.get();
        let sites = self.sites().await;
        needed.iter().all(|it| sites.iter().any(|site| std::ptr::eq(site.provider, *it))).then_some(())?;
        self.verdict.set(before);
        Some(sites)
    }

    /// The map's guests, or those of them that are named. Those of other drivers are left out, with a warning.
    pub(crate) fn mapped(&self) -> Option<Vec<Machine<'a>>> {
        let (names, entries) = (&self.options.names, &self.map?.entries);
        let unmapped = names.iter().filter(|name| entries.iter().all(|entry| entry.name.value != **name));
        let mut problems: Vec<_> =
            unmapped.map(|name| Diagnostic::error("no-such-guest", format!("the map has no `{name}`"))).collect();
        let mut machines = Vec::new();
        for entry in entries.iter().filter(|entry| names.is_empty() || names.contains(&entry.name.value)) {
            match self.config.machine(&entry.profile, &entry.name, &entry.overrides) {
                Ok(machine) if machine.provider.is_proxmox() => machines.push(machine),
                Ok(machine) => problems.push(machine.provider.other_driver().guest(&entry.name.value)),
                Err(problem) => problems.push(problem),
            }
        }
        let is_mixed = names.is_empty() && !machines.is_empty();
        let others = problems.iter_mut().filter(|problem| problem.code == "other-driver" && is_mixed);
        others.for_each(|problem| problem.severity = drover_plan::Severity::Warning);
        problems.extend(entries.is_empty().then(|| Diagnostic::error("no-such-guest", "the map has no guests")));
        self.check(problems).map(|()| machines)
    }

    /// The guests that the map or else the command line names.
    pub(crate) fn asked(&self) -> Option<Vec<Asked<'a>>> {
        let of_machine = |it: Machine<'a>| Asked {
            guest_name: it.guest_name().value,
            provider: Some(it.provider),
            name: it.name.value,
        };
        Some(match self.map {
            Some(_) => self.mapped()?.into_iter().map(of_machine).collect(),
            None => self
                .options
                .names
                .iter()
                .map(|name| Asked { name: name.clone(), guest_name: name.clone(), provider: None })
                .collect(),
        })
    }

    pub(crate) async fn plan(&self, site: &Site<'_>, wanted: &Wanted, mut goal: Goal) -> Option<Plan> {
        goal.at_once = self.config.main.text("pool_size").and_then(|size| size.parse().ok());
        self.answered(site.provider, site.engine.plan(wanted, &goal).await)
    }
}
