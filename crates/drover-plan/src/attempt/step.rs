//! What the engine is shown, and what it is told to do.

use std::collections::{BTreeMap, BTreeSet};

use drover_schema::DiskSize;

use super::Duty;
use crate::config::Config;
use crate::job::{Job, Journey, Original};
use crate::seed::Seed;
use crate::snapshot::{Place, Section};

/// What is on the attempt's VMID.
pub enum Sight {
    Nothing,
    /// A guest that this login may not read.
    Hidden,
    Guest(Place, Config),
}

/// What to do about a [`Sight`].
pub enum Next {
    Do(Step),
    /// Look again, at another VMID.
    MoveOn,
    /// Look again once Proxmox has lifted this lock.
    Await {
        lock: String,
        is_half_made: bool,
    },
    /// Go on only if the task that made this container did not die, then call `Attempt::vouch`. Proxmox writes a
    /// container's config, with no lock, before it sets its password and keys.
    Vouch,
    /// Let the tasks that are at work on the guest end, then call `Attempt::settled`.
    Settle,
    /// Look at the guest that is to be cloned, then call `Attempt::surveyed`.
    Survey(Place),
    /// Do this work on another guest, then call `Attempt::delegated`.
    Delegate(Box<Job>),
    /// Do this at the guest's door, then call `Attempt::attended`.
    Attend(Box<Duty>),
    /// The work is done, though perhaps with these warnings.
    Done(Vec<String>),
    /// Going on could harm a guest, or would go beyond the plan.
    GiveUp(String),
}

/// One operation on the attempt's guest. `storages` are those on which it makes or frees volumes.
pub enum Step {
    Create {
        parameters: BTreeMap<String, String>,
        storages: Vec<String>,
    },
    Clone {
        source: Original,
        parameters: BTreeMap<String, String>,
        storages: Vec<String>,
    },
    /// An empty value deletes its option.
    Configure {
        writes: BTreeMap<String, String>,
        digest: Option<String>,
        storages: Vec<String>,
    },
    /// Rewrites the mark.
    Record {
        description: String,
        digest: Option<String>,
    },
    Resize {
        disk: String,
        size: DiskSize,
        digest: Option<String>,
    },
    /// Destroys the detached volume at `slot`.
    Free {
        slot: String,
        volume: String,
        digest: Option<String>,
    },
    MoveDisk {
        slot: String,
        storage: String,
        frees_source: bool,
        digest: Option<String>,
    },
    /// Takes the disk in another guest's slot into `slot`.
    TakeDisk {
        giver: Place,
        given: String,
        giver_digest: Option<String>,
        slot: String,
        digest: Option<String>,
    },
    Migrate {
        journey: Journey,
        is_running: bool,
    },
    UploadSeed {
        storage: String,
        seed: Seed,
    },
    /// Deletes the guest's other seed images from its node. Unless it `is_final`, snapshots keep them all.
    SweepSeeds {
        kept: Vec<String>,
        is_final: bool,
    },
    JoinPool(String),
    LeavePool(String),
    Ha(HaStep),
    MakeTemplate,
    Start,
    Resume,
    /// `forcing` pulls the plug if the guest ignores the request.
    Shutdown {
        forcing: bool,
        timeout: Option<std::time::Duration>,
    },
    /// Unless the guest `was_running` when last seen, it is asked first.
    Stop {
        was_running: bool,
    },
    Destroy {
        storages: Vec<String>,
        parameters: BTreeMap<String, String>,
    },
}

/// One thing that the HA manager is told.
#[derive(Clone)]
pub enum HaStep {
    /// `should_run` is the state of a new resource whose options name none.
    Manage {
        options: Section,
        should_run: bool,
    },
    Release,
    /// Sets the guest's own rule.
    Confine {
        nodes: String,
        is_strict: bool,
    },
    /// Joins a rule, of which these other services are members too.
    KeepApart {
        rule: String,
        others: BTreeSet<String>,
    },
    /// Leaves such a rule.
    Mingle {
        rule: String,
    },
}
