//! `-p` and `-m`: makes the guests that are missing, and finishes those that an earlier run left half done.

mod hard;
mod order;
mod run;

use std::collections::HashSet;

use drover_engine::inventory::{self, Guest};
use drover_plan::{Diagnostic, Goal, Origin, Presence, Sourced, State, Wanted, WantedGuest};
use drover_schema::GuestKind;
use futures_util::future::join_all;
use serde_json::{Map, Value, json};

use self::hard::unmapped;
use crate::config::Machine;
use crate::minion::{Deployment, Setup, resolve_name};
use crate::provider::Provider;
use crate::reader::Reader;
use crate::recipe::{Recipe, is_flat, of_clone_block};
use crate::session::{Session, Site, failure, unwritten};
use crate::tree::{Fields, Tree};
use crate::{Host, Verdict};

/// A guest that is to be made or finished.
struct Birth<'a> {
    machine: &'a Machine<'a>,
    site: &'a Site<'a>,
    wanted: WantedGuest,
    /// What the `requesting` event says of it.
    request: Option<Value>,
    deployment: Option<std::sync::Arc<Deployment>>,
    result: Value,
}

/// What a run has before it.
#[derive(Default)]
struct Work<'a> {
    births: Vec<Birth<'a>>,
    /// The guests that are there already, each with its provider.
    existing: Vec<(&'a str, &'a Provider)>,
    problems: Vec<Diagnostic>,
}

impl<'a, H: Host> Session<'a, H> {
    pub(crate) async fn run_profile(&self, profile: &str) -> Option<Value> {
        let mut names = self.options.names.clone();
        names.sort();
        names.dedup();
        let machine = |name: &String| self.config.machine(&unwritten(profile), &unwritten(name), &Fields::default());
        let Some(mut machines) = self.accept(names.iter().map(machine).collect::<Result<Vec<_>, _>>()) else {
            let is_defined = self.config.profile_names().any(|name| name.value == profile);
            return (!is_defined).then(|| json!({"Error": format!("Profile {profile} is not defined")}));
        };
        let provider = machines.first()?.provider;
        self.accept(provider.is_proxmox().then_some(()).ok_or_else(|| provider.other_driver()))?;
        let (sites, warnings) = self.prepare(&mut machines, false).await?;
        let work = self.work(&machines, &sites, warnings).await?;
        let called = |name: &str| {
            machines.iter().find(|it| it.name.value == name).map(|it| it.guest_name().value).unwrap_or_default()
        };
        let taken = work.existing.iter().map(|(name, it)| {
            ((*name).to_owned(), json!({"Error": format!("{} already exists under {}", called(name), it.full_name())}))
        });
        let mut results: Map<String, Value> = taken.collect();
        results.extend(match self.plan_births(&work).await? {
            Ok(plans) => self.bear(&work, plans).await,
            Err(refusals) => refusals,
        });
        Some(results.into())
    }

    pub(crate) async fn run_map(&self, is_hard: bool) -> Option<Value> {
        if is_hard && !Reader::default().is_on(&self.config.main, "enable_hard_maps", false) {
            let problem = Diagnostic::error("hard-map", "`--hard` destroys every guest that the map does not name");
            return self.accept(Err(problem.help("it needs `enable_hard_maps: true` in the main file")));
        }
        let recipes = if is_hard { self.whole_map()? } else { Vec::new() };
        let mut machines = self.mapped()?;
        let (sites, warnings) = self.prepare(&mut machines, is_hard).await?;
        let work = self.work(&machines, &sites, warnings).await?;
        let plans = match self.plan_births(&work).await? {
            Ok(plans) => plans,
            Err(refusals) => return Some(refusals.into()),
        };
        let mut doomed = Vec::new();
        for site in sites.iter().filter(|_| is_hard) {
            let guests = unmapped(site, &recipes);
            if !guests.is_empty() {
                doomed.push((site, self.plan_removal(site, &guests).await?, guests));
            }
        }
        let lists: [(_, Vec<&str>); 3] = [
            ("already exist", work.existing.iter().map(|(name, _)| *name).collect()),
            ("are set to be created", work.births.iter().map(|birth| birth.machine.name.value.as_str()).collect()),
            (
                "are set to be destroyed",
                doomed.iter().flat_map(|(.., guests)| guests).map(|(name, _)| name.as_str()).collect(),
            ),
        ];
        let mut lines = Vec::new();
        for (words, names) in lists.iter().filter(|(_, names)| !names.is_empty()) {
            lines.push(format!("The following virtual machines {words}:"));
            lines.extend(names.iter().map(|name| format!("  {name}")));
        }
        if !work.births.is_empty() || !doomed.is_empty() {
            self.confirm(&lines).await?;
        }
        let mut results = self.bear(&work, plans).await;
        results
            .extend(work.existing.iter().map(|(name, _)| ((*name).to_owned(), json!({"Message": "Already running."}))));
        // The guests that go may be those whose place the new ones were to take.
        let may_destroy = self.is_going_well();
        for (site, plan, guests) in &doomed {
            let entries = if may_destroy { self.remove(&sites, site, guests, plan).await? } else { Vec::new() };
            let spared = std::iter::repeat(json!({"Error": "not destroyed, since another guest has failed"}));
            results.extend(guests.iter().map(|(name, _)| name.clone()).zip(entries.into_iter().chain(spared)));
        }
        Some(results.into())
    }

    async fn prepare(&self, machines: &mut [Machine<'a>], needs_all: bool) -> Option<(Vec<Site<'a>>, Vec<Diagnostic>)> {
        let warnings = join_all(machines.iter_mut().map(resolve_name)).await.concat();
        let all = self.config.providers.iter().filter(|provider| needs_all && provider.is_proxmox());
        let needed: Vec<_> = machines.iter().map(|machine| machine.provider).chain(all).collect();
        Some((self.sites_for(&needed).await?, warnings))
    }

    async fn work<'s>(
        &self,
        machines: &'s [Machine<'s>],
        sites: &'s [Site<'s>],
        problems: Vec<Diagnostic>,
    ) -> Option<Work<'s>> {
        let mut work = Work { problems, ..Work::default() };
        let mut names = HashSet::new();
        for name in machines.iter().map(Machine::guest_name).filter(|name| !names.insert(name.value.clone())) {
            let problem =
                Diagnostic::error("name-taken", format!("more than one guest would be called `{}`", name.value));
            work.problems.push(problem.at(name.origin, "this gives each the same name"));
        }
        let sought = async |machine: &'s Machine<'s>| {
            let mut reader = Reader::default();
            let recipe = Recipe::read(machine, &mut reader);
            let name = recipe.as_ref().and_then(|it| it.name.as_ref()).unwrap_or(&machine.name).value.clone();
            let own = sites.iter().filter(|site| std::ptr::eq(site.provider, machine.provider));
            let found = own.clone().chain(sites).find_map(|site| Some((site, *site.called(&name).first()?)));
            let is_unfinished = match found.filter(|(site, _)| std::ptr::eq(site.provider, machine.provider)) {
                Some((site, guest)) if guest.status != "unknown" => self
                    .answered(site.provider, inventory::details(site.engine.client(), guest).await)?
                    .is_unfinished_work_of(crate::MAKER),
                _ => false,
            };
            Some((machine, own.clone().next()?, recipe, reader, found, is_unfinished))
        };
        for one in join_all(machines.iter().map(sought)).await {
            let (machine, site, recipe, mut reader, found, is_unfinished) = one?;
            if let Some((site, _)) = found.filter(|_| !is_unfinished) {
                work.existing.push((&machine.name.value, site.provider));
                continue;
            }
            let birth =
                recipe.map(|recipe| self.birth(machine, site, recipe, found.map(|(_, guest)| guest), &mut reader));
            work.births.extend(birth);
            work.problems.extend(reader.problems.into_iter().map(|problem| problem.guest(&machine.name.value)));
        }
        Some(work)
    }

    fn birth<'s>(
        &self,
        machine: &'s Machine,
        site: &'s Site,
        mut recipe: Recipe,
        begun: Option<&Guest>,
        reader: &mut Reader,
    ) -> Birth<'s> {
        let kind = locate_source(site, &mut recipe);
        let mut wanted = recipe.wanted(&machine.name, kind, begun.map_or(Presence::New, |_| Presence::Resumed), reader);
        wanted.maker = Some(crate::MAKER);
        wanted.vmid = begun.map(|guest| Sourced::new(guest.vmid, Origin::NONE)).or(wanted.vmid);
        wanted.after = reader.list(&machine.settings, "requires").into_iter().filter(|_| self.map.is_some()).collect();
        let Setup { readiness, deployment, result } = Setup::read(self.config, machine, self.options, reader);
        wanted.readiness = readiness.into();
        let mut options = recipe.options;
        options.0.retain(|key, _| !crate::files::is_secret_key(key));
        recipe.name.iter().for_each(|name| options.set(kind.name_option(), Tree::unwritten(&name.value)));
        let request = is_flat(machine).then(|| options.to_json());
        Birth { machine, site, wanted, request, deployment: deployment.map(Into::into), result }
    }

    /// `-f clone`, which makes a guest and leaves it stopped.
    pub(crate) async fn clone_guest(&self, provider: &'a Provider) -> Option<Value> {
        let (mut block, mut reader) = (Fields::default(), Reader::default());
        self.options.arguments.iter().for_each(|(key, text)| block.set(key, Tree::unwritten(text)));
        if block.get("vmid").is_none() {
            reader.problems.push(Diagnostic::error("missing-value", "`clone` needs `vmid=`, the guest to clone"));
        }
        let recipe = of_clone_block(&block, &mut reader);
        self.check(std::mem::take(&mut reader.problems))?;
        let (site, mut recipe) = (self.site(provider).await?, recipe?);
        let kind = locate_source(&site, &mut recipe);
        let key = recipe.name.clone().unwrap_or_else(|| unwritten("the clone"));
        let mut guest = recipe.wanted(&key, kind, Presence::New, &mut reader);
        guest.state = Some(Sourced::new(State::Stopped, Origin::NONE));
        let plan = self.plan(&site, &Wanted::unmarked(vec![guest]), Goal::apply()).await?;
        self.check([reader.problems, plan.diagnostics.clone()].concat())?;
        let report = self.host.apply(&site.engine, &plan, &|_| {}).await;
        let failed = report.guests.iter().find(|guest| !guest.outcome.is_success());
        Some(failed.inspect(|_| self.note(Verdict::Failed)).map_or(Value::Null, failure))
    }
}

/// A clone that names no node stays on its source's. Gives the guest's type.
fn locate_source(site: &Site, recipe: &mut Recipe) -> GuestKind {
    let source = recipe.source.as_ref().and_then(|vmid| Some((site.with_vmid(vmid.value)?, vmid.origin)));
    recipe.node = recipe.node.take().or(source.map(|(guest, origin)| Sourced::new(guest.node.clone(), origin)));
    recipe.kind.as_ref().map(|kind| kind.value).or(source.map(|(guest, _)| guest.kind)).unwrap_or(GuestKind::Qemu)
}
