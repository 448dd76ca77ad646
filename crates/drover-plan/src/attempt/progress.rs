//! What an attempt knows of its guest that no read shows.

use std::collections::BTreeSet;

use super::boot_order::Meant;
use super::{Next, Step};
use crate::config::Config;
use crate::snapshot::Place;

/// Something that is done once, so that a value that Proxmox rewrites cannot keep the loop going.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Milestone {
    Made,
    Adopted,
    Written(String),
    Tagged,
    Detached(String),
    Freed(String),
    Ejected,
    Migrated,
    Moved(String),
    Resized(String),
    Uploaded(String),
    Seeded,
    Swept(String),
    Pool,
    /// The position among all of the job's HA steps.
    Ha(usize),
    Stopped,
    /// Its power state has been read since the mark said that it is to be restarted.
    Checked,
    Started,
    Converted,
    Cleared,
    Taken,
    Discarded,
    Reopened,
    Ready,
    Greeted,
    Bootstrapped(usize),
    Noted {
        steps: usize,
        has_host_key: bool,
    },
}

#[derive(Default)]
pub(super) struct Progress {
    pub(super) reached: BTreeSet<Milestone>,
    /// What the step under way reaches if it succeeds.
    pub(super) underway: Vec<Milestone>,
    /// How many steps have succeeded that only a look shows to be done.
    pub(super) unmarked_steps: usize,
    /// The guest has been seen whole, or was made by this attempt. Any other on its VMID is then someone else's.
    pub(super) is_established: bool,
    /// The task that made it is known not to have died.
    pub(super) is_vouched_for: bool,
    /// A call to make it got no answer.
    pub(super) may_have_made: bool,
    /// A call to make it on this VMID has failed, and may have left a stub.
    pub(super) has_tried: bool,
    pub(super) is_running: bool,
    /// A task that is not this attempt's may change that.
    pub(super) is_in_doubt: bool,
    /// Options of a write that failed. Proxmox takes a VM's one by one, and leaves those before a fault pending.
    pub(super) half_written: BTreeSet<String>,
    /// What the last write should have led to, if it may have upset the boot order.
    pub(super) meant_for_boot: Option<Meant>,
    /// The new boot disk has been seen in its slot.
    pub(super) has_swapped: bool,
    /// How many steps of the bootstrap are done, if this attempt has done the last of them.
    pub(super) steps_done: usize,
    pub(super) host_key: Option<String>,
    /// Where the donor of a new boot disk is or was to be, and its config once it is whole.
    pub(super) donor: Option<(Place, Option<Config>)>,
}

impl Progress {
    pub(super) fn lacks(&self, milestone: &Milestone) -> bool {
        !self.reached.contains(milestone)
    }

    pub(super) fn has_written(&self, option: &str) -> bool {
        self.reached.contains(&Milestone::Written(option.to_owned()))
    }

    pub(super) fn arrive(&mut self) {
        self.unmarked_steps += usize::from(self.underway.is_empty());
        self.reached.extend(self.underway.drain(..));
    }
}

/// The next thing to do, and what its success means.
pub(super) struct Decision {
    pub(super) next: Next,
    pub(super) reaches: Vec<Milestone>,
}

impl From<Next> for Decision {
    fn from(next: Next) -> Self {
        Self { next, reaches: Vec::new() }
    }
}

impl From<Step> for Decision {
    fn from(step: Step) -> Self {
        Next::Do(step).into()
    }
}

impl Step {
    pub(super) fn reaching(self, milestones: impl IntoIterator<Item = Milestone>) -> Decision {
        Decision { next: Next::Do(self), reaches: milestones.into_iter().collect() }
    }
}
