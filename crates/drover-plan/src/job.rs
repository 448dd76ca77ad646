//! The part of a plan that the engine carries out. Unlike the rest, it may hold secrets, and is never shown.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use drover_schema::GuestKind;

use crate::attempt::HaStep;
use crate::mark::Memo;
use crate::need::Need;
use crate::readiness::planning::Attendance;
use crate::snapshot::Place;
use crate::target::Target;
use crate::unmarked::Likeness;
use crate::vmid::Candidates;
use crate::{Mark, Origin};

/// The work on one guest.
#[derive(Clone)]
pub struct Job {
    pub(crate) fleet: String,
    pub(crate) key: String,
    /// The key that the guest's mark may still have.
    pub(crate) former_key: Option<String>,
    pub(crate) place: Place,
    /// From the mark of the guest that the plan saw. No other guest is written to.
    pub(crate) born: Option<String>,
    /// What the guest is known by instead, if it has no mark.
    pub(crate) likeness: Option<Likeness>,
    /// Further parameters of the call that makes or destroys it.
    pub(crate) parameters: BTreeMap<String, String>,
    pub(crate) work: Work,
    /// What must be there first, in order.
    pub needs: Vec<Need>,
    /// Whether it restarts, moves or rebuilds a guest, and so takes its turn in a roll.
    pub is_disruptive: bool,
}

#[derive(Clone)]
pub(crate) enum Work {
    Converge(Box<Convergence>),
    /// `volumes` are those that the plan said would be freed, and the slots of those that are yet to be made.
    Destroy {
        hard: bool,
        grace: Option<std::time::Duration>,
        was_running: bool,
        volumes: BTreeSet<String>,
    },
    /// Destroys a guest that was made only for its boot disk.
    Discard,
    /// `digest` is of the config that the plan saw, since there is no mark yet to know the guest by.
    Adopt {
        digest: Option<String>,
    },
}

/// How a guest is brought to what is wanted of it.
#[derive(Clone)]
pub(crate) struct Convergence {
    pub(crate) target: Target,
    pub(crate) birth: Option<Birth>,
    /// The options and properties that the plan showed. A guest that is still being made may get all that is wanted.
    pub(crate) approved: Option<BTreeSet<(String, Option<String>)>>,
    /// The volumes that the plan said would be freed.
    pub(crate) doomed: BTreeSet<String>,
    /// The slots whose present volumes a snapshot needs, so that a move leaves those behind.
    pub(crate) snapshotted: BTreeSet<String>,
    pub(crate) pool: Option<Membership>,
    pub(crate) power: Power,
    pub(crate) journey: Option<Journey>,
    /// What the HA manager is told before the guest moves, and once it is as wanted.
    pub(crate) ha_first: Vec<HaStep>,
    pub(crate) ha_last: Vec<HaStep>,
    pub(crate) rebuild: Option<Rebuild>,
    /// Whether the guest is made only for its boot disk.
    pub(crate) is_donor: bool,
    pub(crate) attendance: Attendance,
}

impl Convergence {
    pub(crate) fn new(target: Target, power: Power) -> Self {
        Self {
            target,
            birth: None,
            approved: None,
            doomed: BTreeSet::new(),
            snapshotted: BTreeSet::new(),
            pool: None,
            power,
            journey: None,
            ha_first: Vec::new(),
            ha_last: Vec::new(),
            rebuild: None,
            is_donor: false,
            attendance: Attendance::default(),
        }
    }

    pub(crate) fn approves(&self, option: &str, property: Option<&str>) -> bool {
        // Proxmox drops `boot` with its last device, and what was a change of its order is then one of the whole.
        if option == "boot" {
            return self.approves_part_of(option);
        }
        self.approved.as_ref().is_none_or(|it| it.contains(&(option.to_owned(), property.map(str::to_owned))))
    }

    pub(crate) fn approves_part_of(&self, option: &str) -> bool {
        self.approved.as_ref().is_none_or(|approved| approved.iter().any(|(it, _)| it == option))
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Power {
    pub(crate) was_running: bool,
    /// `None` leaves it as it is, or as its mark says that it was.
    pub(crate) wanted: Option<bool>,
    pub(crate) resumes: bool,
    /// Whether it may be shut down for a while.
    pub(crate) restarts: bool,
    /// An earlier run may have left a shutdown under way.
    pub(crate) is_in_doubt: bool,
    pub(crate) is_hard: bool,
    /// How long a shutdown may take before the plug is pulled. With none, it never is.
    pub(crate) grace: Option<std::time::Duration>,
}

#[derive(Clone)]
pub(crate) enum Membership {
    Join(String),
    Leave(String),
}

/// A migration.
#[derive(Clone)]
pub struct Journey {
    pub node: String,
    /// Where the volumes of each local storage go, if not to one of the same name.
    pub storages: BTreeMap<String, String>,
    /// Whether the guest is shut down for it.
    pub(crate) is_cold: bool,
    /// The drives whose media cannot come along.
    pub(crate) ejects: Vec<String>,
}

/// A new boot disk is made in a guest of its own, the donor, while the old one is still in use.
#[derive(Clone)]
pub(crate) struct Rebuild {
    pub(crate) slot: String,
    /// The volume that the plan said would be freed.
    pub(crate) old: String,
    /// Discards the donor that an earlier run left.
    pub(crate) leftover: Option<Box<Job>>,
    /// Makes the donor, and names the slot of its boot disk. There is none if the guest has the disk already.
    pub(crate) donor: Option<(Box<Job>, String)>,
}

/// The call that makes a guest, but for its VMID and mark.
#[derive(Clone, Default)]
pub(crate) struct Birth {
    /// What a clone is made from.
    pub(crate) source: Option<Original>,
    pub(crate) parameters: BTreeMap<String, String>,
    pub(crate) storages: Vec<String>,
    pub(crate) notes: String,
    pub(crate) from: Option<String>,
    pub(crate) todo: Vec<String>,
    pub(crate) memos: Vec<(Memo, String)>,
    pub(crate) maker: Option<&'static str>,
    pub(crate) fallback: Option<Fallback>,
}

impl Birth {
    pub(crate) fn mark(&self, fleet: &str, key: &str, vmid: u32, born: &str) -> Mark {
        let mark = Mark { from: self.from.clone(), todo: self.todo.clone(), ..Mark::new(fleet, key, vmid, born) };
        self.memos.iter().fold(mark.with(Memo::Maker, self.maker), |mark, (memo, value)| mark.with(*memo, Some(value)))
    }
}

/// A guest that is cloned.
#[derive(Clone)]
pub struct Original {
    pub place: Place,
    pub is_template: bool,
    /// Its key, if it is of the same fleet. It may then end up elsewhere than planned.
    pub(crate) key: Option<String>,
    pub(crate) born: Option<String>,
}

impl Original {
    const PREFIX: &str = "clone:";

    /// The `from` of its clones. A fleet's template that is made anew gets the same VMID, so that is not enough.
    pub(crate) fn in_mark(&self) -> String {
        let born = self.born.as_ref().map(|born| format!("/{born}")).unwrap_or_default();
        format!("{}{}{born}", Self::PREFIX, self.place.vmid)
    }

    /// The VMID, and perhaps the `born`, of the guest that a mark says its own is a clone of.
    pub(crate) fn of_mark(mark: &Mark) -> Option<(u32, Option<&str>)> {
        let text = mark.from.as_ref()?.strip_prefix(Self::PREFIX)?;
        let (vmid, born) = text.split_once('/').map_or((text, None), |(vmid, born)| (vmid, Some(born)));
        Some((vmid.parse().ok()?, born))
    }
}

/// The ids to try if the planned one is taken meanwhile.
#[derive(Clone)]
pub(crate) struct Fallback {
    pub(crate) candidates: Candidates,
    /// Those that the fleet's other guests are to get.
    pub(crate) reserved: Arc<BTreeSet<u32>>,
}

impl Job {
    pub(crate) fn new(mark: &Mark, place: &Place, work: Work) -> Self {
        Self {
            fleet: mark.fleet.clone(),
            key: mark.guest.clone(),
            former_key: None,
            place: place.clone(),
            born: Some(mark.born.clone()).filter(|born| !born.is_empty()),
            likeness: None,
            parameters: BTreeMap::new(),
            work,
            needs: Vec::new(),
            is_disruptive: false,
        }
    }

    pub(crate) fn is_marked(&self) -> bool {
        !self.fleet.is_empty()
    }

    pub(crate) fn convergence(&self) -> Option<&Convergence> {
        if let Work::Converge(convergence) = &self.work { Some(convergence) } else { None }
    }

    pub(crate) fn birth(&self) -> Option<&Birth> {
        self.convergence()?.birth.as_ref()
    }

    /// The key of the fleet's guest that this one is cloned from.
    pub fn original_key(&self) -> Option<&str> {
        self.birth()?.source.as_ref()?.key.as_deref()
    }

    /// Whether one call makes a container with one volume, on a storage of its node's own. That holds the storage's
    /// lock only for a moment, and leaves nothing behind if it cannot get it.
    pub fn is_light_to_make(&self) -> bool {
        let Some(Convergence { birth: Some(birth), target, .. }) = self.convergence() else { return false };
        let is_local =
            |id: &String| target.storages.iter().flat_map(|all| all.iter()).any(|it| it.id == *id && !it.is_shared);
        self.place.kind == GuestKind::Lxc
            && birth.source.is_none()
            && matches!(&*birth.storages, [only] if is_local(only))
    }

    pub(crate) fn origin_of(&self, option: &str) -> Option<Origin> {
        let target = &self.convergence()?.target;
        let storage = target.storage.as_ref().filter(|_| option == "storage");
        target.settings.origin_of(option).or(storage.map(|storage| storage.origin))
    }
}

impl fmt::Debug for Job {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.debug_struct("Job").field("place", &self.place).finish_non_exhaustive()
    }
}

/// Guests that begin only once others are done, by their positions in the plan.
#[derive(Clone, Debug, Default)]
pub struct Gate {
    pub waiters: Vec<usize>,
    pub members: Vec<usize>,
}
