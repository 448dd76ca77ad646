//! The plan: what differs, and what would be done about it. Its JSON is a stored format, and holds no secret.

use std::collections::HashSet;

use drover_schema::GuestKind;
use serde::Serialize;

use crate::draft::Draft;
use crate::job::{Gate, Job};
use crate::{Diagnostic, Goal, Origin, Privileges};

/// What one run would do.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Plan {
    /// The version of this format.
    pub version: u32,
    /// The fleet's name.
    pub fleet: String,
    /// The selected guests, in the order in which they were written.
    pub guests: Vec<GuestPlan>,
    /// What several guests may need, and is made once.
    pub prerequisites: Vec<Prerequisite>,
    /// Guests with this fleet's mark whose keys the fleet no longer has. They are left alone.
    pub strays: Vec<Stray>,
    /// The least rights that carry it out, if the goal asks for them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub privileges: Option<Privileges>,
    /// Every problem found. A plan with an error among them cannot be applied.
    #[serde(skip)]
    pub diagnostics: Vec<Diagnostic>,
    #[doc(hidden)]
    #[serde(skip)]
    pub gates: Vec<Gate>,
    #[doc(hidden)]
    #[serde(skip)]
    pub batch: usize,
    #[doc(hidden)]
    #[serde(skip)]
    pub at_once: usize,
}

impl Plan {
    const VERSION: u32 = 1;

    pub(crate) fn new(fleet: &str, goal: &Goal, drafts: Vec<Draft>, mut problems: Vec<Diagnostic>) -> Self {
        let mut guests: Vec<GuestPlan> = Vec::new();
        for Draft { plan, problems: own, .. } in drafts {
            problems.extend(own.into_iter().map(|problem| problem.guest(&plan.key)));
            guests.push(plan);
        }
        let mut seen = HashSet::new();
        let needs = guests.iter().filter_map(|guest| guest.job.as_ref()).flat_map(|job| &job.needs);
        Self {
            version: Self::VERSION,
            fleet: fleet.to_owned(),
            prerequisites: needs.filter(|need| seen.insert(need.identity())).map(|need| need.shown()).collect(),
            guests,
            strays: Vec::new(),
            privileges: None,
            diagnostics: Diagnostic::merged(problems),
            gates: Vec::new(),
            batch: goal.batch.get(),
            at_once: goal.at_once.map_or(usize::MAX, Into::into),
        }
    }

    /// Whether a check failed.
    pub fn has_errors(&self) -> bool {
        self.diagnostics.iter().any(Diagnostic::is_error)
    }

    /// Whether applying it would write to the cluster.
    pub fn has_work(&self) -> bool {
        self.guests.iter().any(|guest| guest.job.is_some())
    }

    /// Whether a guest is out of reach.
    pub fn is_blocked(&self) -> bool {
        self.guests.iter().any(|guest| guest.action == Action::Blocked)
    }

    /// Whether anything differs or is pending. Strays and outdated guests do not count.
    pub fn differs(&self) -> bool {
        let is_settled = |it: &GuestPlan| it.pending.is_empty() && it.misplaced.is_empty() && it.by_hand.is_empty();
        self.has_work() || !self.guests.iter().all(is_settled)
    }
}

/// What happens to one guest.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct GuestPlan {
    /// Its key in the fleet.
    pub key: String,
    /// What is done to it.
    pub action: Action,
    /// Its type, if it exists or will.
    #[serde(rename = "type")]
    pub kind: Option<GuestKind>,
    /// Its VMID. A new guest without a fixed one gets another if this is taken meanwhile.
    pub vmid: Option<u32>,
    /// Its node.
    pub node: Option<String>,
    /// What a new guest is made from, in words, such as `linked clone of debian-13 (9000)`.
    pub source: Option<String>,
    /// Why it is blocked, or what an earlier run left unfinished.
    pub reason: Option<String>,
    /// What changes. For a new clone, `old` is what it inherits. For a destroy, these are the volumes that are freed.
    pub changes: Vec<Change>,
    /// Changes that Proxmox already holds, and that take effect at the guest's next restart.
    pub pending: Vec<Difference>,
    /// Where it, or a disk, is not where the fleet wants it, and this run has no leave to move it.
    pub misplaced: Vec<Difference>,
    /// The `lxc.*` lines that only an administrator on the node can add, change or take out.
    pub by_hand: Vec<Difference>,
    /// Whether this run shuts it down and starts it again.
    pub restarts: bool,
    /// Whether some of what is wanted can neither be done nor left pending, unless the run has leave to restart it.
    #[serde(skip)]
    pub is_held_up: bool,
    /// Whether it was made from another source than today's.
    pub outdated: bool,
    /// The keys and globs that it comes after.
    pub after: Vec<String>,
    /// What this run waits for once it runs, in words.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub wait: Option<String>,
    /// The steps of its bootstrap that this run carries out.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub bootstrap: Vec<String>,
    #[doc(hidden)]
    #[serde(skip)]
    pub job: Option<Job>,
}

impl GuestPlan {
    pub(crate) fn new(key: &str, action: Action) -> Self {
        Self {
            key: key.to_owned(),
            action,
            kind: None,
            vmid: None,
            node: None,
            source: None,
            reason: None,
            changes: Vec::new(),
            pending: Vec::new(),
            misplaced: Vec::new(),
            by_hand: Vec::new(),
            restarts: false,
            is_held_up: false,
            outdated: false,
            after: Vec::new(),
            wait: None,
            bootstrap: Vec::new(),
            job: None,
        }
    }

    /// Where an option was written, so that Proxmox's refusal of a parameter can point at its line.
    pub fn origin_of(&self, option: &str) -> Option<Origin> {
        self.job.as_ref()?.origin_of(option)
    }
}

/// What is done to a guest as a whole.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Action {
    /// Nothing: it is as wanted, or is rightly absent.
    Unchanged,
    /// It is made.
    Create,
    /// An earlier run began to make it, and this one goes on.
    Finish,
    /// It is changed in place.
    Update,
    /// It is shut down and removed, with its volumes.
    Destroy,
    /// It cannot be read now, so nothing is done to it or to the guests that come after it.
    Blocked,
    /// Its boot disk is replaced by a new one.
    Rebuild,
    /// It gets the fleet's mark.
    Adopt,
}

/// One value that changes.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// One of Proxmox's options, or one of drover's guest keys, or `key`.
    pub option: String,
    /// The property, when only one part of the option changes.
    pub property: Option<String>,
    /// The value now, if it is set.
    pub old: Option<String>,
    /// The value afterwards, if it is set.
    pub new: Option<String>,
    /// What the change costs.
    pub effect: Effect,
    /// What the values alone do not tell, such as that a detached volume is kept.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub remark: Option<String>,
}

impl Change {
    pub(crate) fn new(option: &str, old: Option<&str>, new: Option<&str>, effect: Effect) -> Self {
        let (old, new) = (old.map(Into::into), new.map(Into::into));
        Self { option: option.to_owned(), property: None, old, new, effect, remark: None }
    }

    pub(crate) fn remarking(self, remark: impl Into<String>) -> Self {
        Self { remark: Some(remark.into()), ..self }
    }

    pub(crate) fn of_state(was_running: Option<bool>, is_running: bool) -> Self {
        let word = |is_running| if is_running { "running" } else { "stopped" };
        Self::new("state", was_running.map(word), Some(word(is_running)), Effect::Live)
    }

    pub(crate) fn of_property(self, property: &str) -> Self {
        Self { property: Some(property.to_owned()), ..self }
    }

    /// What changes, such as `memory` or `net0.tag`.
    pub fn path(&self) -> String {
        self.property.as_ref().map_or_else(|| self.option.clone(), |property| format!("{}.{property}", self.option))
    }
}

/// What a change costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Effect {
    /// It takes effect at once.
    Live,
    /// It stays pending until the guest is restarted.
    Restart,
    /// Data is lost.
    Destructive,
}

/// A difference that applying the plan leaves as it is.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Difference {
    /// The option, or `node`.
    pub option: String,
    /// The value in effect.
    pub old: Option<String>,
    /// The value that is wanted or waiting.
    pub new: Option<String>,
}

impl Difference {
    pub(crate) fn new(option: &str, old: Option<&str>, new: Option<&str>) -> Self {
        Self { option: option.to_owned(), old: old.map(Into::into), new: new.map(Into::into) }
    }
}

/// Something that is made once for all the guests that need it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Prerequisite {
    /// A pool is created.
    #[non_exhaustive]
    Pool {
        /// Its name.
        name: String,
    },
    /// A node downloads an image.
    #[non_exhaustive]
    Download {
        /// The node.
        node: String,
        /// The volume that it becomes.
        volume: String,
        /// Its URL, without login or query.
        url: String,
    },
    /// A file of this machine is uploaded.
    #[non_exhaustive]
    Upload {
        /// The node.
        node: String,
        /// The volume that it becomes.
        volume: String,
        /// Its path.
        file: String,
    },
    /// An HA group is created.
    #[non_exhaustive]
    HaGroup {
        /// Its name.
        name: String,
        /// Its nodes, in Proxmox's text.
        nodes: String,
    },
}

/// A guest that has the fleet's mark, but whose key the fleet no longer has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Stray {
    /// The key in its mark.
    pub key: String,
    /// Its type.
    #[serde(rename = "type")]
    pub kind: GuestKind,
    /// Its VMID.
    pub vmid: u32,
    /// Its node.
    pub node: String,
}

impl Stray {
    /// Whether it is the temporary guest of a rebuild that was cut short.
    pub fn is_of_rebuild(&self) -> bool {
        self.key.ends_with(crate::existing::DONOR_SUFFIX)
    }
}
