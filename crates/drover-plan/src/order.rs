//! Turns `after`, and clones of the fleet's own guests, into gates.
//! Guests that name one pattern share a gate, so many after many costs their sum.

use std::collections::{BTreeMap, HashMap};

use wildmatch::WildMatch;

use crate::draft::Draft;
use crate::ha;
use crate::job::Gate;
use crate::{Diagnostic, Sourced, Wanted, nearest};

/// A gate whose guests are positions in the fleet, and the first `after` entry that asked for it.
pub(crate) struct Ordering<'a> {
    pub(crate) gate: Gate,
    pub(crate) pattern: Sourced<&'a str>,
    pub(crate) tie: Tie,
}

/// Why guests wait for others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Tie {
    After,
    Clone,
    /// HA moves no guest to a node that another of its `spread` group is on.
    Room,
}

/// The fleet's gates. There are none if they would wait for each other.
pub(crate) fn orderings<'a>(wanted: &'a Wanted, problems: &mut Vec<Diagnostic>) -> Vec<Ordering<'a>> {
    let keys: BTreeMap<&str, usize> = wanted.guests.iter().map(|guest| guest.key.value.as_str()).zip(0..).collect();
    let mut orderings: Vec<Ordering> = Vec::new();
    let mut known: HashMap<(&str, bool), usize> = HashMap::new();
    for (position, guest) in wanted.guests.iter().enumerate() {
        for pattern in &guest.after {
            // `after: "*"` means all the others. A second guest that says so is among the first one's others: a cycle.
            let spares_itself = is_glob(&pattern.value) && WildMatch::new(&pattern.value).matches(&guest.key.value);
            let index = *known.entry((&pattern.value, spares_itself)).or_insert_with(|| {
                let mut members = matching(&keys, &pattern.value);
                if members.is_empty() && wanted.unreadable.is_empty() {
                    problems.push(no_match(pattern, &keys).guest(&guest.key.value));
                }
                members.retain(|&member| !spares_itself || member != position);
                let pattern = Sourced::new(pattern.value.as_str(), pattern.origin);
                orderings.push(Ordering { gate: Gate { waiters: Vec::new(), members }, pattern, tie: Tie::After });
                orderings.len() - 1
            });
            orderings.get_mut(index).into_iter().for_each(|ordering| ordering.gate.waiters.push(position));
        }
    }
    let mut clones: BTreeMap<usize, Ordering> = BTreeMap::new();
    for (position, guest) in wanted.guests.iter().enumerate() {
        let (Some(key), Some(source)) = (guest.cloned_key(), &guest.source) else { continue };
        let Some(&original) = keys.get(key) else { continue };
        let (gate, pattern) = (Gate { waiters: Vec::new(), members: vec![original] }, Sourced::new(key, source.origin));
        clones.entry(original).or_insert(Ordering { gate, pattern, tie: Tie::Clone }).gate.waiters.push(position);
    }
    orderings.extend(clones.into_values());
    match cycle(wanted, &orderings) {
        Some(problem) => {
            problems.push(problem);
            Vec::new()
        }
        None => orderings,
    }
}

/// Lets each guest under HA that moves wait for the one of its group that leaves that node.
pub(crate) fn add_moves<'a>(
    wanted: &'a Wanted,
    orderings: &mut Vec<Ordering<'a>>,
    drafts: &[Option<Draft>],
) -> Option<Diagnostic> {
    let moves = wanted.guests.iter().zip(drafts).enumerate().filter_map(|(position, (guest, draft))| {
        let change = draft.as_ref()?.plan.changes.iter().find(|change| change.option == "node")?;
        Some((position, guest.spread.as_ref().filter(|_| ha::is_wanted(guest))?, change))
    });
    let leavers: HashMap<_, _> =
        moves.clone().map(|(position, group, change)| ((&group.value, &change.old), position)).collect();
    let before = orderings.len();
    orderings.extend(moves.filter_map(|(position, group, change)| {
        let gate = Gate { waiters: vec![position], members: vec![*leavers.get(&(&group.value, &change.new))?] };
        Some(Ordering { gate, pattern: Sourced::new(group.value.as_str(), group.origin), tie: Tie::Room })
    }));
    (orderings.len() > before).then(|| cycle(wanted, orderings))?
}

fn is_glob(pattern: &str) -> bool {
    pattern.contains(['*', '?'])
}

fn matching(keys: &BTreeMap<&str, usize>, pattern: &str) -> Vec<usize> {
    let Some((prefix, _)) = pattern.split_once(['*', '?']) else {
        return keys.get(pattern).copied().into_iter().collect();
    };
    let glob = WildMatch::new(pattern);
    let near = keys.range(prefix..).take_while(|(key, _)| key.starts_with(prefix));
    near.filter(|(key, _)| glob.matches(key)).map(|(_, &position)| position).collect()
}

fn no_match(pattern: &Sourced<String>, keys: &BTreeMap<&str, usize>) -> Diagnostic {
    let problem = Diagnostic::error("unknown-guest", format!("`after` names no guest: `{}`", pattern.value))
        .at(pattern.origin, "no key of this fleet matches");
    match nearest(&pattern.value, keys.keys().copied()) {
        Some(meant) => problem.help(format!("did you mean `{meant}`?")),
        None => problem,
    }
}

/// A depth-first search over guests and gates, with a stack of its own since a chain may be long.
fn cycle(wanted: &Wanted, orderings: &[Ordering]) -> Option<Diagnostic> {
    let guests = wanted.guests.len();
    let mut edges: Vec<Vec<usize>> = vec![Vec::new(); guests];
    for (index, ordering) in orderings.iter().enumerate() {
        for &waiter in &ordering.gate.waiters {
            edges.get_mut(waiter)?.push(guests + index);
        }
    }
    edges.extend(orderings.iter().map(|ordering| ordering.gate.members.clone()));
    let mut is_on_path = vec![false; edges.len()];
    for root in 0..guests {
        let mut path = vec![root];
        while let Some(&vertex) = path.last() {
            *is_on_path.get_mut(vertex)? = true;
            match edges.get_mut(vertex)?.pop() {
                Some(next) if *is_on_path.get(next)? => {
                    let ring: Vec<usize> = path.into_iter().skip_while(|&vertex| vertex != next).collect();
                    let ordering = ring.iter().find_map(|vertex| orderings.get(vertex.checked_sub(guests)?))?;
                    let keys = ring.iter().filter_map(|&vertex| Some(wanted.guests.get(vertex)?.key.value.as_str()));
                    let chain = keys.clone().chain(keys.take(1)).collect::<Vec<_>>().join(" after ");
                    let problem = Diagnostic::error("after-cycle", "guests wait for each other");
                    let help = match ordering.tie {
                        Tie::After => "take out one `after`",
                        Tie::Clone => "a clone comes after its source",
                        Tie::Room => "HA lets no two of a group share a node; first move one of them to a free one",
                    };
                    return Some(problem.at(ordering.pattern.origin, chain).help(help));
                }
                Some(next) => path.push(next),
                None => *is_on_path.get_mut(path.pop()?)? = false,
            }
        }
    }
    None
}
