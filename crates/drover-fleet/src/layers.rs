//! Orders what applies to a guest, weakest first: defaults, profiles, its range and its refinement.

use std::collections::{BTreeMap, HashMap};

use drover_plan::{Diagnostic, Sourced};

use crate::declarations::{Declarations, by_name};
use crate::evaluate::Scope;
use crate::item::Item;
use crate::jinja::is_template;
use crate::limits::VALUE_WEIGHT;
use crate::members::Member;
use crate::reader::Reader;
use crate::report::{Outcome, Reported, all};

/// A map of guest keys.
pub(crate) struct Layer {
    pub(crate) body: Item,
    /// Whether it is a profile or `defaults`, and not the guest's own entry.
    pub(crate) is_inherited: bool,
    pub(crate) profile: Option<String>,
}

pub(crate) struct Profiles {
    defaults: Vec<Item>,
    named: BTreeMap<String, Outcome<Item>>,
    /// What is wrong with a profile for every guest, and has been reported once.
    broken: HashMap<String, Reported>,
}

/// A search through `extends`.
struct Walk<'w> {
    profiles: &'w Profiles,
    /// Without a guest, a name that depends on one is passed over.
    scope: Option<&'w Scope>,
    chain: Vec<String>,
    visited: HashMap<String, Outcome<()>>,
    layers: Vec<Layer>,
}

impl Profiles {
    /// Checks how the profiles extend each other, whether a guest uses them or not.
    pub(crate) fn read(reader: &mut Reader<'_>, declared: &Declarations) -> Self {
        let named = by_name(reader, &declared.profiles, "a profile");
        let mut profiles = Self { defaults: declared.defaults.clone(), named, broken: HashMap::new() };
        let mut walk = Walk::new(&profiles, None);
        for (name, body) in &profiles.named {
            if let Ok(body) = body {
                _ = walk.profile(reader, &Sourced::new(name.clone(), body.origin));
            }
        }
        profiles.broken = walk.visited.into_iter().filter_map(|(name, outcome)| Some((name, outcome.err()?))).collect();
        profiles
    }

    /// The layers that could be found, and whether those are all.
    pub(crate) fn layers(&self, reader: &mut Reader<'_>, member: &Member) -> (Vec<Layer>, Outcome<()>) {
        let mut walk = Walk::new(self, Some(&member.scope));
        let defaults = all(self.defaults.iter().map(|body| walk.inherit(reader, body, "`defaults`")));
        let own = all(member.bodies.iter().map(|body| walk.parents(reader, body, "a guest")));
        walk.layers.extend(member.bodies.iter().map(|body| Layer {
            body: body.clone(),
            is_inherited: false,
            profile: None,
        }));
        (walk.layers, defaults.and(own).map(drop))
    }
}

impl<'w> Walk<'w> {
    fn new(profiles: &'w Profiles, scope: Option<&'w Scope>) -> Self {
        Self { profiles, scope, chain: Vec::new(), visited: HashMap::new(), layers: Vec::new() }
    }

    fn inherit(&mut self, reader: &mut Reader<'_>, body: &Item, what: &str) -> Outcome<()> {
        reader.report.spend(VALUE_WEIGHT, body.origin)?;
        let parents = self.parents(reader, body, what);
        self.layers.push(Layer { body: body.clone(), is_inherited: true, profile: self.chain.last().cloned() });
        parents
    }

    fn parents(&mut self, reader: &mut Reader<'_>, body: &Item, what: &str) -> Outcome<()> {
        reader.map(body, what)?;
        let Some(extends) = body.field("extends") else { return Ok(()) };
        if extends.is_blank() {
            return Err(reader.missing_value(extends.key.origin, "`extends`"));
        }
        let is_fixed = |name: &Item| name.text().is_some_and(|name| !is_template(name));
        let names = match self.scope {
            Some(scope) => reader.evaluate(&extends.value, scope)?,
            None if extends.value.one_or_many().iter().all(is_fixed) => extends.value.clone(),
            None => return Ok(()),
        };
        all(reader.words(&names, "`extends`")?.iter().map(|name| self.profile(reader, name))).map(drop)
    }

    /// Adds a profile after its parents. One that is reached twice keeps its first, weaker place.
    fn profile(&mut self, reader: &mut Reader<'_>, name: &Sourced<String>) -> Outcome<()> {
        if let Some(reported) = self.profiles.broken.get(&name.value) {
            return Err(*reported);
        }
        if let Some(outcome) = self.visited.get(&name.value) {
            return *outcome;
        }
        let Some(body) = self.profiles.named.get(&name.value) else {
            let known = self.profiles.named.keys().map(String::as_str);
            let help = reader.report.suggest(
                &name.value,
                known,
                "define it under `profiles`; several are written `[first, second]`",
            );
            let diagnostic =
                Diagnostic::error("unknown-profile", format!("there is no profile {}", reader.quote(name)));
            return Err(reader.report.add(diagnostic.at(name.origin, "not in `profiles`").help(help)));
        };
        reader.check_link(&self.chain, &name.value, "profiles", name.origin)?;
        self.chain.push(name.value.clone());
        let outcome = body.clone().and_then(|body| self.inherit(reader, &body, "a profile"));
        self.chain.pop();
        self.visited.insert(name.value.clone(), outcome);
        outcome
    }
}
