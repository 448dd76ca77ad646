//! The plan for destroying a guest.

use std::collections::BTreeSet;

use super::refusals::{lasting_lock, protected};
use crate::census::Found;
use crate::draft::{Context, Draft};
use crate::job::Work;
use crate::volume::{Backing, with_size_in_words};
use crate::{Action, Change, Effect, Origin};

pub(crate) fn destroy(context: &Context, found: &Found, key: &str, origin: Origin) -> Draft {
    let Found { listed, config, mark } = found;
    let mut draft = Draft::new(key, Action::Destroy).at(&listed.place);
    let mut volumes = BTreeSet::new();
    for (slot, name, size) in config.owned_volumes(listed.place.kind) {
        draft.plan.changes.push(Change::new(&slot, Some(&with_size_in_words(&name, size)), None, Effect::Destructive));
        volumes.insert(name);
    }
    // The shutdown makes the volume of a mount point that waits for one.
    let unmade = config.volumes(listed.place.kind).into_iter().filter(|(_, it)| it.backing == Backing::Disk(None));
    volumes.extend(unmade.map(|(slot, _)| slot.to_owned()));
    draft.problems.extend(protected(found, "Proxmox would refuse to destroy it", origin));
    draft.problems.extend(lasting_lock(found, origin));
    let hard = context.goal.hard;
    let was_running = hard && context.view.live(listed).running == Some(true);
    draft.assign(mark, &listed.place, Work::Destroy { hard, grace: context.goal.force_after, was_running, volumes });
    draft
}
