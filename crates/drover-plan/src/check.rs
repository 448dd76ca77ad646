//! What can be said against a fleet with no cluster to look at.

use std::collections::HashMap;

use crate::config::Config;
use crate::creation::blueprint;
use crate::edit::Stage;
use crate::job::Target;
use crate::mark::index_tag;
use crate::order::orderings;
use crate::settings::{infer_kind, read};
use crate::{Diagnostic, Severity, Source, State, Wanted, WantedGuest};

/// Every problem that shows without a cluster. What would stop a guest only from being made is a warning, since the
/// guest may exist.
pub fn check(wanted: &Wanted) -> Vec<Diagnostic> {
    let mut problems = fleet_problems(wanted);
    orderings(wanted, &mut problems);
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
    wanted.guests.iter().filter_map(twice).collect()
}

fn guest_problems(wanted: &Wanted, guest: &WantedGuest) -> Vec<Diagnostic> {
    let (mut settings, mut problems) = read(guest, infer_kind(guest), None);
    let mut unless_it_exists = blueprint::complete(guest, &mut settings);
    let is_clone = guest.is_clone();
    if let Some(Source::Image(image)) = guest.source.as_ref().map(|source| &source.value) {
        problems.extend(crate::creation::image_problems(image, settings.kind));
        blueprint::use_image(&mut settings, "unknown:import/unknown.raw", image.source.origin);
    }
    let index_tag = index_tag(&wanted.fleet.value);
    let storage = guest.storage.clone();
    let target = Target { settings, release: None, node: String::new(), storages: None, storage, is_clone, index_tag };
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
