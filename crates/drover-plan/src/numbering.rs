//! Gives each missing guest its VMID. All keys take part, selected or not, so that a selection changes no id.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use crate::census::{Found, Owner, Whereabouts};
use crate::draft::Context;
use crate::job::Fallback;
use crate::snapshot::Observed;
use crate::vmid::{Candidates, LONGEST_WALK};
use crate::{Diagnostic, Sourced, State, WantedGuest};

const FIRST_VMID: u32 = 100;

/// A VMID, and the others to try if it is not fixed.
pub(crate) type Number = (u32, Option<Fallback>);

pub(crate) struct Numbering<'a> {
    /// Each key's id, and those that it has yet to try.
    drawn: HashMap<&'a str, (u32, Candidates)>,
    reserved: Arc<BTreeSet<u32>>,
}

impl<'a> Numbering<'a> {
    pub(crate) fn new(context: &Context<'a>, whereabouts: &[Whereabouts]) -> Self {
        let guests = &context.wanted.guests;
        let mut reserved: BTreeSet<u32> = guests.iter().filter_map(|guest| Some(guest.vmid.as_ref()?.value)).collect();
        let mut drawn = HashMap::new();
        let mut in_order = None;
        reserved.extend(context.view.snapshot.guests.keys().filter(|_| !context.wanted.is_marked()));
        for (guest, whereabouts) in guests.iter().zip(whereabouts) {
            if guest.vmid.is_some() || guest.wants(State::Absent) || !matches!(whereabouts, Whereabouts::Missing { .. })
            {
                continue;
            }
            if !guest.is_marked() {
                let first = || Candidates::ascending(context.view.next_vmid().known().unwrap_or(FIRST_VMID));
                let candidates = in_order.get_or_insert_with(first);
                if let Some(vmid) = candidates.find(|vmid| reserved.insert(*vmid)) {
                    drawn.insert(guest.key.value.as_str(), (vmid, candidates.clone()));
                }
                continue;
            }
            // A stub may be this very guest, which a killed run began. Going past it would make a second.
            let is_open = |vmid: &u32| {
                let listed = context.view.snapshot.guests.get(vmid);
                !reserved.contains(vmid) && listed.is_none_or(|listed| matches!(context.owner(listed), Owner::Stub))
            };
            let mut candidates = context.candidates(&guest.key.value);
            if let Some(vmid) = candidates.by_ref().take(LONGEST_WALK).find(is_open) {
                reserved.insert(vmid);
                drawn.insert(guest.key.value.as_str(), (vmid, candidates));
            }
        }
        Self { drawn, reserved: Arc::new(reserved) }
    }

    /// The id for a guest that the fleet does not name, and the guest that has that key already.
    pub(crate) fn of_extra(&self, context: &Context<'a>, key: &str) -> (Option<Number>, Option<Found<'a>>) {
        let mut candidates = context.candidates(key);
        let open =
            candidates.by_ref().take(LONGEST_WALK).filter(|vmid| !self.reserved.contains(vmid)).find_map(|vmid| {
                match context.view.snapshot.guests.get(&vmid).map(|listed| context.owner(listed)) {
                    Some(Owner::Fleet(found)) if found.mark.guest == key => Some((vmid, Some(found))),
                    // One that cannot be read may be another run's. The run looks again, and moves on if it is not.
                    None | Some(Owner::Stub | Owner::Unread | Owner::Unreachable) => Some((vmid, None)),
                    _ => None,
                }
            });
        let Some((vmid, found)) = open else { return (None, None) };
        (Some((vmid, Some(Fallback { candidates, reserved: self.reserved.clone() }))), found)
    }

    pub(crate) fn of(&self, context: &Context, guest: &WantedGuest) -> Result<Number, Diagnostic> {
        if let Some(pinned) = &guest.vmid {
            return match holder(context, pinned.value) {
                None => Ok((pinned.value, None)),
                Some(holder) => Err(Diagnostic::error("vmid-taken", format!("VMID {} is taken", pinned.value))
                    .at(pinned.origin, format!("it belongs to {holder}"))
                    .help("give another `vmid`, or none; if that guest is the one meant, `drover adopt` marks it")),
            };
        }
        let Some((vmid, candidates)) = self.drawn.get(guest.key.value.as_str()) else {
            return Err(range_is_full(context));
        };
        Ok((*vmid, Some(Fallback { candidates: candidates.clone(), reserved: self.reserved.clone() })))
    }
}

pub(crate) fn range_is_full(context: &Context) -> Diagnostic {
    let problem = Diagnostic::error("no-free-vmid", "no free VMID was found");
    problem.at(context.wanted.fleet.origin, "this fleet's range is full").help("widen `vmid_range`")
}

/// The warning that a destroy spares the guest on a key's fixed id.
pub(crate) fn spared(context: &Context, pinned: &Sourced<u32>) -> Option<Diagnostic> {
    let holder = holder(context, pinned.value)?;
    let warning = Diagnostic::warning("vmid-taken", format!("VMID {} is left alone", pinned.value));
    Some(warning.at(pinned.origin, format!("it belongs to {holder}")))
}

/// In words, who has an id that a key with no guest asks for.
pub(crate) fn holder(context: &Context, vmid: u32) -> Option<String> {
    let Some(listed) = context.view.snapshot.guests.get(&vmid) else {
        let is_hidden = matches!(context.view.vmid(vmid), Observed::Known(()));
        return is_hidden.then(|| "a guest that this login may not see".to_owned());
    };
    let name = context.view.live(listed).name.as_deref().unwrap_or("a guest with no name");
    let whose = match context.owner(listed) {
        Owner::Stub if context.wanted.is_marked() => return None,
        _ if !context.wanted.is_marked() => return Some(format!("`{name}` on {}", listed.place.node)),
        Owner::Fleet(found) => format!("this fleet's guest `{}`", found.mark.guest),
        Owner::OtherFleet(mark) => format!("a guest of the fleet `{}`", mark.fleet),
        _ => "which drover did not make".to_owned(),
    };
    Some(format!("`{name}` on {}, {whose}", listed.place.node))
}
