//! The plan for taking an existing guest into a fleet. Only its mark and the fleet's tag are written.

use std::collections::HashMap;

use crate::census::Owner;
use crate::draft::{Context, Draft};
use crate::edit::too_long;
use crate::existing::other_type;
use crate::job::Work;
use crate::numbering::holder;
use crate::snapshot::Listed;
use crate::{Action, Change, Diagnostic, Effect, Mark, State, WantedGuest};

pub(crate) fn adopt(context: &Context, guest: &WantedGuest, namesakes: &[&Listed]) -> Draft {
    let (view, key) = (context.view, &guest.key.value);
    let mut draft = Draft::new(key, Action::Unchanged);
    // Its mark would get it destroyed by the next run.
    if guest.wants(State::Absent) {
        return draft;
    }
    let listed = match choose(context, guest, namesakes) {
        Ok(listed) => listed,
        Err(problem) => return draft.refusing(problem),
    };
    let Some(config) = view.config(&listed.place).known() else { return draft };
    let place = &listed.place;
    draft = Draft::new(key, Action::Adopt).at(place);
    draft
        .problems
        .extend(other_type(guest, place).map(|problem| problem.help("correct the type, or name another guest")));
    draft.problems.extend(config.get("lock").map(|lock| crate::existing::locked(place, lock, guest.key.origin)));
    let longest = Mark::new(&context.wanted.fleet.value, key, place.vmid, &"0".repeat(Mark::BORN_LENGTH));
    let problem = too_long(&longest.below(&Mark::notes(config.description())), guest.key.origin);
    draft.problems.extend(problem.map(|problem| problem.help("shorten its notes in Proxmox")));
    let remark = config.name().map_or("it has no name".to_owned(), |name| format!("it is called {name}"));
    let change = Change::new("key", None, Some(key), Effect::Live);
    draft.plan.changes.push(if config.name() == Some(key) { change } else { change.remarking(remark) });
    draft.assign(&Mark { born: String::new(), ..longest }, place, Work::Adopt { digest: config.digest() });
    draft
}

/// Refuses all but the first key that would adopt one guest.
pub(crate) fn refuse_rivals(guests: &[WantedGuest], drafts: &mut [Option<Draft>]) {
    let mut takers = HashMap::new();
    for (guest, draft) in guests.iter().zip(drafts) {
        let Some(draft) = draft.as_mut().filter(|draft| draft.plan.action == Action::Adopt) else { continue };
        if let Some(first) = takers.insert(draft.plan.vmid, &guest.key.value) {
            let problem = Diagnostic::error("ambiguous-guest", "two keys would adopt one guest");
            draft
                .problems
                .push(problem.at(guest.key.origin, format!("`{first}` names it too")).help("give each its `vmid`"));
        }
    }
}

fn choose<'a>(context: &Context<'a>, guest: &WantedGuest, namesakes: &[&'a Listed]) -> Result<&'a Listed, Diagnostic> {
    let missing = |origin, why: String| {
        let warning =
            Diagnostic::warning("nothing-to-adopt", format!("there is no guest to adopt as `{}`", guest.key.value));
        warning.at(origin, why).help("`drover apply` would make a new one")
    };
    let Some(pinned) = &guest.vmid else {
        return match namesakes {
            [only] => Ok(only),
            [] => Err(missing(guest.key.origin, format!("no unmarked guest is called `{}`", guest.name()))),
            several => {
                let ids = several.iter().map(|listed| listed.place.vmid.to_string()).collect::<Vec<_>>().join(" and ");
                let problem = Diagnostic::error("ambiguous-guest", format!("`{}` is the name of {ids}", guest.name()));
                Err(problem.at(guest.key.origin, "either may be meant").help("give the `vmid` of one"))
            }
        };
    };
    let listed = context.view.snapshot.guests.get(&pinned.value);
    match (listed.filter(|listed| matches!(context.owner(listed), Owner::Nobody)), holder(context, pinned.value)) {
        (Some(listed), _) => Ok(listed),
        (None, None) => Err(missing(pinned.origin, "no guest has this VMID".to_owned())),
        (None, Some(holder)) => Err(Diagnostic::error(
            "vmid-taken",
            format!("VMID {} cannot be adopted", pinned.value),
        )
        .at(pinned.origin, format!("it belongs to {holder}"))
        .help("a fleet's own guest gets a new key by `renamed_from`, and leaves its fleet when its mark is taken out")),
    }
}
