//! Finds the guest of each key. A key counts as missing only when every guest that could be its own has been read.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::config::Config;
use crate::draft::Context;
use crate::snapshot::{Listed, Observed, Place};
use crate::vmid::{Candidates, LONGEST_WALK};
use crate::{Diagnostic, Mark, MarkError, Wanted, WantedGuest};

/// How many of a key's ids are looked at even past a free one, since the guests on those before may have gone.
const ALWAYS_SEARCHED: usize = 32;

/// A guest with the fleet's mark.
#[derive(Clone)]
pub(crate) struct Found<'a> {
    pub(crate) listed: &'a Listed,
    pub(crate) config: &'a Config,
    pub(crate) mark: Mark,
}

/// What has become of one key.
pub(crate) enum Whereabouts<'a> {
    Found(Found<'a>),
    /// `namesakes` are the guests of nobody's with the wanted name.
    Missing {
        namesakes: Vec<&'a Listed>,
    },
    /// `place` is given when the guest that cannot be read is very likely the key's.
    Blocked {
        reason: String,
        place: Option<&'a Place>,
    },
    Twice(Vec<Found<'a>>),
}

impl Whereabouts<'_> {
    pub(crate) fn node(&self) -> Option<&str> {
        match self {
            Self::Found(found) => Some(&found.listed.place.node),
            Self::Blocked { place, .. } => place.map(|place| place.node.as_str()),
            Self::Missing { .. } | Self::Twice(_) => None,
        }
    }
}

/// What one guest's config says of its owner.
pub(crate) enum Owner<'a> {
    Fleet(Found<'a>),
    OtherFleet(Mark),
    /// It has no mark, or a copy of one.
    Nobody,
    /// Proxmox is making or removing it, and has written no mark.
    Stub,
    Doubtful(MarkError, &'a Config),
    Unreachable,
    Unread,
}

pub(crate) struct Census<'a> {
    /// In the order of the fleet's guests.
    pub(crate) whereabouts: Vec<Whereabouts<'a>>,
    pub(crate) strays: Vec<Found<'a>>,
    pub(crate) problems: Vec<Diagnostic>,
}

impl<'a> Context<'a> {
    pub(crate) fn owner(&self, listed: &'a Listed) -> Owner<'a> {
        let config = match self.view.config(&listed.place) {
            Observed::Known(config) => config,
            Observed::NotRead => return Owner::Unread,
            Observed::Absent | Observed::Forbidden | Observed::Unreachable => return Owner::Unreachable,
        };
        match config.mark() {
            Ok(Some(mark)) if mark.owns(listed.place.vmid) && mark.fleet == self.wanted.fleet.value => {
                Owner::Fleet(Found { listed, config, mark })
            }
            Ok(Some(mark)) if mark.owns(listed.place.vmid) => Owner::OtherFleet(mark),
            _ if config.making_lock().is_some() => Owner::Stub,
            Ok(_) => Owner::Nobody,
            Err(fault) => Owner::Doubtful(fault, config),
        }
    }

    pub(crate) fn candidates(&self, key: &str) -> Candidates {
        Candidates::new(&self.wanted.fleet.value, key, &self.wanted.vmid_range)
    }

    fn is_tagged(&self, listed: &Listed) -> bool {
        listed.tags.iter().any(|tag| tag.eq_ignore_ascii_case(&self.index_tag))
    }
}

/// The guests that may be a key's although they lack the fleet's tag.
struct Suspects<'a> {
    namesakes: Vec<&'a Listed>,
    /// Those with its name or fixed id.
    likely: Vec<&'a Listed>,
    /// Those on the ids that it tries, up to the first free one.
    in_its_way: Vec<&'a Listed>,
    remote: Vec<&'a Listed>,
}

impl<'a> Suspects<'a> {
    fn of(context: &Context<'a>, guest: &WantedGuest, by_name: &HashMap<&str, Vec<&'a Listed>>) -> Self {
        let guests = &context.view.snapshot.guests;
        let namesakes = by_name.get(guest.name()).cloned().unwrap_or_default();
        let pinned = guest.vmid.as_ref().and_then(|vmid| guests.get(&vmid.value));
        let former = guest.renamed_from.iter().flat_map(|key| by_name.get(key.value.as_str())).flatten();
        let likely = pinned.into_iter().chain(namesakes.iter().chain(former).copied()).collect();
        let mut suspects = Self { namesakes, likely, in_its_way: Vec::new(), remote: Vec::new() };
        for key in [&guest.key].into_iter().chain(&guest.renamed_from) {
            let candidates = context.candidates(&key.value);
            let taken: Vec<_> = candidates.clone().take(LONGEST_WALK).map_while(|vmid| guests.get(&vmid)).collect();
            suspects
                .remote
                .extend(candidates.take(ALWAYS_SEARCHED).skip(taken.len()).filter_map(|vmid| guests.get(&vmid)));
            suspects.in_its_way.extend(taken);
        }
        suspects
    }

    fn all(&self) -> impl Iterator<Item = &'a Listed> {
        self.likely.iter().chain(&self.in_its_way).chain(&self.remote).copied()
    }
}

/// `None` until the configs that it depends on have been read.
pub(crate) fn take<'a>(context: &Context<'a>) -> Option<Census<'a>> {
    let (view, wanted) = (context.view, context.wanted);
    let tagged: Vec<_> = view.snapshot.guests.values().filter(|listed| context.is_tagged(listed)).collect();
    let mut owners: BTreeMap<u32, Owner> = tagged.iter().map(|it| (it.place.vmid, context.owner(it))).collect();
    // Names and power states are wanted in any case, and asking now saves a round.
    let mut by_name: HashMap<&str, Vec<&Listed>> = HashMap::new();
    for listed in view.snapshot.guests.values() {
        if let Some(name) = &view.live(listed).name {
            by_name.entry(name).or_default().push(listed);
        }
    }
    if view.lacks_reads() {
        return None;
    }

    let tagged_keys = by_key(wanted, &owners);
    let sought = wanted.guests.iter().filter(|guest| !tagged_keys.contains_key(&guest.key.value));
    let mut suspects: HashMap<&str, Suspects> =
        sought.map(|guest| (guest.key.value.as_str(), Suspects::of(context, guest, &by_name))).collect();
    for listed in suspects.values().flat_map(Suspects::all) {
        owners.entry(listed.place.vmid).or_insert_with(|| context.owner(listed));
    }
    if view.lacks_reads() {
        return None;
    }

    let mut ours = by_key(wanted, &owners);
    suspects.retain(|key, _| !ours.contains_key(*key));
    let explained = suspects.values().flat_map(|it| it.likely.iter().chain(&it.in_its_way));
    let explained: BTreeSet<u32> = explained.map(|listed| listed.place.vmid).collect();
    let mut problems = Vec::new();
    let mut anyones = None;
    for listed in tagged.into_iter().filter(|listed| !explained.contains(&listed.place.vmid)) {
        match owners.get(&listed.place.vmid) {
            Some(Owner::Unreachable) => anyones = anyones.or(Some(&listed.place)),
            Some(Owner::Doubtful(fault, _)) => {
                problems.push(Diagnostic::warning("doubtful-mark", format!("{} is left alone: {fault}", listed.place)));
            }
            _ => {}
        }
    }

    problems.extend(respelled_fleet(wanted, &owners).into_iter().chain(remains(context, &owners)));

    let whereabouts = |guest: &WantedGuest| {
        let mut found = ours.remove(&guest.key.value).unwrap_or_default();
        match (found.len(), suspects.get(guest.key.value.as_str())) {
            (0, Some(suspects)) => not_found(context, &guest.key.value, suspects, &owners, anyones),
            (1, _) => Whereabouts::Found(found.remove(0)),
            _ => Whereabouts::Twice(found),
        }
    };
    let whereabouts = wanted.guests.iter().map(whereabouts).collect();
    wanted.unreadable.iter().for_each(|key| drop(ours.remove(key)));
    Some(Census { whereabouts, strays: ours.into_values().flatten().collect(), problems })
}

/// Warns of what a dead worker may have left with no mark, where no step of this run would meet it.
fn remains<'a>(context: &Context<'a>, owners: &BTreeMap<u32, Owner>) -> Vec<Diagnostic> {
    let warning = |listed: &'a Listed| {
        let (place, lock) = (&listed.place, context.view.live(listed).lock.as_deref()?);
        let is_half_made = context.goal.destroys() && matches!(owners.get(&place.vmid), Some(Owner::Stub));
        let warning = Diagnostic::warning("remains", format!("{place} is locked ({lock}), and has no mark"));
        let help = format!("if no task is at work on it, it is what a dead worker left: {}", place.removal_advice());
        (is_half_made || lock == "destroyed").then(|| warning.help(help))
    };
    context.view.snapshot.guests.values().filter_map(warning).collect()
}

/// A fleet whose name was retyped would make all its guests a second time.
fn respelled_fleet(wanted: &Wanted, owners: &BTreeMap<u32, Owner>) -> Option<Diagnostic> {
    let letters = |name: &str| name.to_lowercase().replace(|c: char| !c.is_alphanumeric(), "");
    let other = owners.values().find_map(|owner| match owner {
        Owner::OtherFleet(mark) if letters(&mark.fleet) == letters(&wanted.fleet.value) => Some(&mark.fleet),
        _ => None,
    })?;
    let warning = Diagnostic::warning("similar-fleet", format!("the cluster has guests of a fleet called `{other}`"));
    Some(warning.at(wanted.fleet.origin, "this is another fleet").help(format!("if they are meant, write `{other}`")))
}

/// A guest that still has a former key counts as the new key's, unless that has a guest of its own.
fn by_key<'a>(wanted: &Wanted, owners: &BTreeMap<u32, Owner<'a>>) -> BTreeMap<String, Vec<Found<'a>>> {
    let mut ours: BTreeMap<String, Vec<Found>> = BTreeMap::new();
    for owner in owners.values() {
        if let Owner::Fleet(found) = owner {
            ours.entry(found.mark.guest.clone()).or_default().push(found.clone());
        }
    }
    let keys: BTreeSet<&String> =
        wanted.guests.iter().map(|guest| &guest.key.value).chain(&wanted.unreadable).collect();
    for guest in &wanted.guests {
        let former =
            guest.renamed_from.as_ref().filter(|it| !keys.contains(&it.value) && !ours.contains_key(&guest.key.value));
        if let Some(found) = former.and_then(|former| ours.remove(&former.value)) {
            ours.insert(guest.key.value.clone(), found);
        }
    }
    ours
}

/// Tells a key that has no guest from one whose guest may merely be out of sight. `anyones` could be any key's.
fn not_found<'a>(
    context: &Context<'a>,
    key: &str,
    suspects: &Suspects<'a>,
    owners: &BTreeMap<u32, Owner<'a>>,
    anyones: Option<&'a Place>,
) -> Whereabouts<'a> {
    let out_of_reach = |place: &Place| format!("{place} may be this guest, and {} cannot be reached", place.node);
    for (position, listed) in suspects.all().enumerate() {
        let is_named = position < suspects.likely.len();
        let is_likely =
            is_named || position < suspects.likely.len() + suspects.in_its_way.len() && context.is_tagged(listed);
        let reason = match owners.get(&listed.place.vmid) {
            Some(Owner::Unreachable) => out_of_reach(&listed.place),
            Some(Owner::Doubtful(fault, config)) if is_likely || config.description().contains(key) => {
                format!("{} may be this guest, but {fault}", listed.place)
            }
            _ => continue,
        };
        return Whereabouts::Blocked { reason, place: Some(&listed.place).filter(|_| is_likely) };
    }
    if let Some(place) = anyones {
        return Whereabouts::Blocked { reason: out_of_reach(place), place: None };
    }
    let is_nobodys = |listed: &&Listed| matches!(owners.get(&listed.place.vmid), Some(Owner::Nobody));
    Whereabouts::Missing { namesakes: suspects.namesakes.iter().copied().filter(is_nobodys).collect() }
}
