//! What can be said against a fleet with no cluster to look at.

use std::collections::{HashMap, HashSet};

use crate::addresses::Networks;
use crate::config::Config;
use crate::creation::blueprint;
use crate::edit::Stage;
use crate::existing::reserved_key;
use crate::ha::Wish;
use crate::images::{self, Usage};
use crate::mark::index_tag;
use crate::order::orderings;
use crate::settings::{infer_kind, read};
use crate::target::Target;
use crate::{Diagnostic, Severity, Source, State, Wanted, WantedGuest, templating};

/// Every problem that shows without a cluster. What would stop a guest only from being made is a warning, since the
/// guest may exist.
pub fn check(wanted: &Wanted) -> Vec<Diagnostic> {
    let mut problems = fleet_problems(wanted);
    orderings(wanted, &mut problems);
    // One with no source, as `export` writes it, is there already.
    let has_source =
        |it: &&WantedGuest| it.source.is_some() || it.options.iter().any(|option| option.key.value == "ostemplate");
    let new: HashSet<&str> = wanted.guests.iter().filter(has_source).map(|guest| guest.key.value.as_str()).collect();
    problems.extend(Networks::of(wanted).problems(|key, _| new.contains(key)));
    for guest in wanted.guests.iter().filter(|guest| !guest.wants(State::Absent)) {
        problems.extend(guest_problems(wanted, guest).into_iter().map(|problem| problem.guest(&guest.key.value)));
    }
    Diagnostic::merged(problems)
}

/// Problems that no one guest has alone.
pub(crate) fn fleet_problems(wanted: &Wanted) -> Vec<Diagnostic> {
    let mut holders = HashMap::new();
    let twice = |guest: &'_ WantedGuest| {
        let vmid = guest.vmid.as_ref().filter(|_| !guest.wants(State::Absent))?;
        let (first, origin) = holders.entry(vmid.value).or_insert_with(|| (guest.key.value.clone(), vmid.origin));
        let problem = Diagnostic::error("vmid-twice", format!("VMID {} is given to more than one guest", vmid.value));
        let problem = problem.at(vmid.origin, format!("`{first}` has it too")).guest(&guest.key.value);
        let problem = if *origin == vmid.origin { problem } else { problem.at(*origin, "here") };
        (*first != guest.key.value).then(|| problem.help("give each its own, or none"))
    };
    wanted
        .guests
        .iter()
        .filter_map(twice)
        .chain(renaming_problems(wanted))
        .chain(wanted.guests.iter().filter_map(reserved_key))
        .collect()
}

fn renaming_problems(wanted: &Wanted) -> Vec<Diagnostic> {
    let mut claims: HashMap<&str, String> = wanted
        .guests
        .iter()
        .map(|guest| (guest.key.value.as_str(), "the file still has that key".to_owned()))
        .collect();
    let mut problems = Vec::new();
    for (key, former) in wanted.guests.iter().filter_map(|guest| Some((&guest.key.value, guest.renamed_from.as_ref()?)))
    {
        if let Some(why) = claims.insert(&former.value, format!("`{key}` is renamed from it too")) {
            let problem = Diagnostic::error("renamed-twice", format!("two keys claim the guest `{}`", former.value));
            problems.push(problem.at(former.origin, why).help("take one of the two out").guest(key));
        }
    }
    problems
}

fn guest_problems(wanted: &Wanted, guest: &WantedGuest) -> Vec<Diagnostic> {
    let (mut settings, mut problems) = read(guest, infer_kind(guest), None);
    if guest.is_incomplete {
        return problems;
    }
    let mut unless_it_exists = blueprint::complete(guest, &mut settings);
    let is_clone = guest.is_clone();
    if let Some(Source::Image(image)) = guest.source.as_ref().map(|source| &source.value) {
        problems.extend(images::problems(image, Usage::Source(settings.kind)));
        blueprint::use_image(&mut settings, "unknown:import/unknown.raw", image.source.origin);
    }
    let isos = settings.iter().filter_map(|(_, setting)| setting.image.as_ref());
    problems.extend(isos.flat_map(|image| images::problems(image, Usage::Iso)));
    problems.extend(templating::contradiction(guest, &settings));
    Wish::read(guest, None, None, &mut problems);
    let target = Target::new(guest, settings, "", &index_tag(&wanted.fleet.value));
    for problem in target.edit(&Config::default(), Stage::Unborn).problems {
        match problem.code {
            "missing-size" if is_clone => {}
            // A template may supply what is missing from a value.
            code if is_clone || code == "missing-size" => unless_it_exists.push(problem),
            _ => problems.push(problem),
        }
    }
    let softened = |problem: Diagnostic| match problem.code {
        "no-source" | "missing-size" | "invalid-value" => Diagnostic { severity: Severity::Warning, ..problem },
        _ => problem,
    };
    problems.extend(unless_it_exists.into_iter().map(softened));
    problems
}
