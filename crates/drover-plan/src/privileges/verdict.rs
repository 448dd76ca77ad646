//! Says which of a plan's claims the login cannot meet.

use std::collections::BTreeMap;

use super::{Claim, Held, Pools, Scope, Weight};
use crate::draft::Draft;
use crate::snapshot::View;
use crate::{Diagnostic, Origin};

const LISTING_HELP: &str = "`drover plan --privileges` prints the commands that grant what a plan needs";

/// Adds each guest's lacks to its draft, and gives the problem of a login that may change nothing at all.
pub(crate) fn judge(view: &View, drafts: &mut [Draft]) -> Option<Diagnostic> {
    let held = Held::of(view);
    let pools = Pools::of(drafts);
    let problems: Vec<_> = drafts.iter().map(|draft| lacks(held, &pools, draft)).collect();
    if held.only_audits() && problems.iter().flatten().any(Diagnostic::is_error) {
        let summary = format!("{} may only read, and cannot carry out this plan", view.snapshot.login);
        return Some(Diagnostic::error("read-only-login", summary).help(LISTING_HELP));
    }
    drafts.iter_mut().zip(problems).for_each(|(draft, problems)| draft.problems.extend(problems));
    None
}

fn lacks(held: Held, pools: &Pools, draft: &Draft) -> Vec<Diagnostic> {
    let is_met = |claim: &Claim| {
        let choices = || {
            claim
                .choices
                .iter()
                .flat_map(|(scope, it)| pools.paths(scope, draft).into_iter().map(move |path| (path, it)))
        };
        let has_no_id = !claim.choices.is_empty() && choices().next().is_none();
        held.is_root()
            || has_no_id
            || choices().any(|(path, it)| held.surely_has(&path, it))
            || choices().any(|(path, it)| held.has(&path, it))
    };
    let mut by_scope: BTreeMap<(Weight, &Scope), BTreeMap<&str, &Claim>> = BTreeMap::new();
    let mut problems = Vec::new();
    for claim in draft.claims.iter().filter(|claim| claim.weight != Weight::Known && !is_met(claim)) {
        match claim.choices.first() {
            Some((scope, privilege)) => {
                _ = by_scope.entry((claim.weight, scope)).or_default().entry(privilege).or_insert(claim);
            }
            None => problems.push(only_root(claim, draft.origin)),
        }
    }
    for ((weight, scope), claims) in by_scope {
        // The guest's own id is left out, so that guests which lack the same are told of once.
        let path = pools
            .paths(scope, draft)
            .into_iter()
            .next()
            .filter(|path| *scope != Scope::Own || path.starts_with("/pool"));
        let privileges = claims.keys().copied().collect::<Vec<_>>().join(", ");
        let summary = format!("this login lacks {privileges} on {}", path.as_deref().unwrap_or("the guest"));
        let problem = if weight == Weight::Refusal {
            Diagnostic::error("forbidden", summary)
        } else {
            Diagnostic::warning("forbidden", summary)
        };
        let label = |problem: Diagnostic, (privilege, claim): (&str, &Claim)| {
            problem.at(claim.origin.unwrap_or(draft.origin), format!("{} needs {privilege}", claim.what))
        };
        problems.push(claims.into_iter().fold(problem, label).help(LISTING_HELP));
    }
    problems
}

fn only_root(claim: &Claim, guest: Origin) -> Diagnostic {
    Diagnostic::error("root-only", format!("{} needs root@pam with a password", claim.what))
        .at(claim.origin.unwrap_or(guest), "Proxmox allows this to no other login, nor to a token of root's")
        .help("log in as root@pam with its password for this run; once it is set, any login can keep it so")
}
