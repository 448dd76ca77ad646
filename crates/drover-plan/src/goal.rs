//! What a run is for, and what it has leave to do.

use std::num::NonZeroUsize;

use crate::Selector;

/// What a run is for.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Goal {
    /// The guests that it covers. None means all those of the fleet.
    pub selection: Vec<Selector>,
    /// Whether a guest that is destroyed or rebuilt is stopped at once, without a shutdown.
    pub hard: bool,
    /// Whether a running guest is restarted for the changes that need it.
    pub restart: bool,
    /// Whether it is restarted for the changes of this run, though not for those alone that were pending before.
    pub restart_for_changes: bool,
    /// How long a shutdown may take before the plug is pulled. With none it has Proxmox's minute, after which a destroy
    /// pulls the plug and an apply fails.
    pub force_after: Option<std::time::Duration>,
    /// Whether guests and disks are moved to where they are wanted.
    pub migrate: bool,
    /// Whether the disks that `unset` names are freed, and not only detached.
    pub delete_disks: bool,
    /// Whether `cipassword` is sent even to a guest that has one.
    pub rotate_secrets: bool,
    /// Whether a guest's bootstrap is run from its first step, even if it was finished.
    pub bootstrap: bool,
    /// Whether a guest's recorded host key is forgotten, so that the next one is trusted.
    pub new_host_key: bool,
    /// Whether a rebuild passes over the guests that are not outdated.
    pub outdated_only: bool,
    /// How many guests are restarted, moved or rebuilt at once.
    pub batch: NonZeroUsize,
    /// How many guests are worked on at once, if that is to be fewer than the cluster bears.
    pub at_once: Option<NonZeroUsize>,
    /// Whether the plan lists the privileges that it needs, and is not refused for the login's lack of them.
    pub lists_privileges: bool,
    pub(crate) aim: Aim,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Aim {
    Apply,
    Destroy,
    Rebuild,
    Adopt,
}

impl Goal {
    /// Make the guests as the fleet wants them.
    pub fn apply() -> Self {
        Self {
            selection: Vec::new(),
            hard: false,
            restart: false,
            restart_for_changes: false,
            force_after: None,
            migrate: false,
            delete_disks: false,
            rotate_secrets: false,
            bootstrap: false,
            new_host_key: false,
            outdated_only: false,
            batch: NonZeroUsize::MIN,
            at_once: None,
            lists_privileges: false,
            aim: Aim::Apply,
        }
    }

    /// Remove the guests. A stray goes only when it is selected by its key, name or VMID.
    pub fn destroy() -> Self {
        Self { aim: Aim::Destroy, ..Self::apply() }
    }

    /// Give each selected guest a new boot disk from today's source. With neither a selection nor
    /// `outdated_only` it is refused.
    pub fn rebuild() -> Self {
        Self { aim: Aim::Rebuild, ..Self::apply() }
    }

    /// Mark the unmarked guests that the fleet names by `vmid` or by name, and change nothing else.
    pub fn adopt() -> Self {
        Self { aim: Aim::Adopt, ..Self::apply() }
    }

    /// Whether it is [`Goal::destroy`].
    pub fn destroys(&self) -> bool {
        self.aim == Aim::Destroy
    }
}
