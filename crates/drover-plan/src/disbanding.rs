//! The plan for destroying whole fleets with no file. Every config is read, since a guest may lack its index tag.

use std::collections::BTreeSet;

use crate::census::Found;
use crate::draft::{Context, Draft};
use crate::mark::{INDEX_TAG_PREFIX, index_tag};
use crate::review::{clones_first, conclude};
use crate::snapshot::{Listed, Observed, Read, Snapshot, View};
use crate::{Diagnostic, Goal, Origin, Plan, Selector, Sourced, Wanted, existing};

/// `born_before` is in seconds since 1970.
pub fn disband(
    fleets: &Selector,
    born_before: Option<u64>,
    goal: &Goal,
    snapshot: &Snapshot,
) -> Result<Plan, Vec<Read>> {
    let (view, glob) = (View::new(snapshot, goal), fleets.to_string());
    let wanted = Wanted::new(Sourced::new(glob.clone(), Origin::NONE));
    let context = Context { view: &view, wanted: &wanted, goal, sees_all_storages: true, index_tag: String::new() };
    let tags = tag_pattern(&glob);
    let is_tagged = |listed: &Listed| listed.tags.iter().any(|tag| tags.matches(&[&tag.to_lowercase()], None, &[]));
    let (mut members, mut drafts, mut problems) = (Vec::new(), Vec::new(), Vec::new());
    for listed in snapshot.guests.values() {
        let place = &listed.place;
        match view.config(place) {
            Observed::Known(config) => match config.mark() {
                Ok(mark) => members.extend(
                    mark.filter(|mark| mark.owns(place.vmid) && fleets.matches(&[&mark.fleet], None, &[]))
                        .filter(|mark| {
                            born_before.is_none_or(|limit| mark.birth_time().is_some_and(|born| born <= limit))
                        })
                        .map(|mark| Found { listed, config, mark }),
                ),
                Err(fault) => problems.extend(
                    is_tagged(listed)
                        .then(|| Diagnostic::warning("doubtful-mark", format!("{place} is left alone: {fault}"))),
                ),
            },
            Observed::Unreachable | Observed::Forbidden if is_tagged(listed) => {
                let reason = format!("it has the tag of such a fleet, and {} cannot be reached", place.node);
                drafts.push(Draft::blocked(&place.vmid.to_string(), reason).at(place));
            }
            _ => {}
        }
    }
    let is_picked = |selector: &Selector, Found { listed, config, mark }: &Found| {
        selector.matches(&[&mark.guest, config.name().unwrap_or(&mark.guest)], Some(mark.vmid), &listed.tags)
    };
    for selector in goal.selection.iter().filter(|selector| !members.iter().any(|found| is_picked(selector, found))) {
        problems.push(Diagnostic::error("no-such-guest", format!("no guest of `{glob}` matches `{selector}`")));
    }
    members.retain(|found| goal.selection.is_empty() || goal.selection.iter().any(|it| is_picked(it, found)));
    members.sort_by(|a, b| (&a.mark.fleet, &a.mark.guest).cmp(&(&b.mark.fleet, &b.mark.guest)));
    let mut keys = BTreeSet::new();
    for found in &members {
        let mark = &found.mark;
        let key = if fleets.is_exact() { mark.guest.clone() } else { format!("{}/{}", mark.fleet, mark.guest) };
        let key = if keys.insert(key.clone()) { key } else { format!("{key} ({})", mark.vmid) };
        drafts.push(existing::destroy(&context, found, &key, Origin::NONE));
    }

    let plan = Plan { gates: clones_first(&view, &drafts), ..conclude(&context, drafts, problems) };
    if view.lacks_reads() { Err(view.missing()) } else { Ok(plan) }
}

/// What the index tags of the fleets that match `glob` match.
fn tag_pattern(glob: &str) -> Selector {
    let tag = index_tag(glob);
    let spelled = glob.chars().zip(tag.chars().skip(INDEX_TAG_PREFIX.len()));
    let pattern: String = spelled.map(|(typed, in_tag)| if "*?".contains(typed) { typed } else { in_tag }).collect();
    Selector::new(&format!("{INDEX_TAG_PREFIX}{pattern}"))
}
