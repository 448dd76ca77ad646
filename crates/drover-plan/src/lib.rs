//! Works out what must change on a Proxmox VE cluster, as a pure function: no network, clock or randomness.
//!
//! A front end fills in a [`Wanted`]. The engine turns it into a [`Plan`], and [`check`] judges it with no cluster.

mod addresses;
mod adoption;
#[allow(missing_docs, reason = "public only through `internal`")]
mod attempt;
mod cause;
mod census;
mod check;
mod compare;
mod config;
mod creation;
mod diagnostic;
mod disbanding;
mod draft;
mod edit;
mod existing;
mod explanation;
mod fitness;
mod goal;
mod ha;
mod images;
mod incomplete;
#[allow(missing_docs, reason = "public only through `internal`")]
mod job;
mod journey;
#[allow(missing_docs, reason = "public only through `internal`")]
mod keys;
mod mark;

#[allow(missing_docs, reason = "public only through `internal`")]
mod need;
mod numbering;
mod order;
mod origin;
mod placement;
mod plan;
mod planner;
mod pools;
mod privileges;
mod raw_lines;
mod readiness;
mod review;
mod routing;
mod scalar;
#[allow(missing_docs, reason = "public only through `internal`")]
mod seed;
mod selection;
mod selector;
mod settings;
mod sizing;
#[allow(missing_docs, reason = "public only through `internal`")]
mod snapshot;
mod space;
mod ssh_keys;
#[allow(missing_docs, reason = "public only through `internal`")]
mod storage;
mod supplies;
mod table;
mod target;
mod templating;
mod unmarked;
mod vmid;
mod volume;
mod wanted;

pub use check::check;
pub use diagnostic::{Diagnostic, Label, Severity, nearest};
pub use explanation::{Explanation, Meaning, explain};
pub use goal::Goal;
pub use mark::{Mark, MarkError};
pub use origin::{Origin, Sourced};
pub use plan::{Action, Change, Difference, Effect, GuestPlan, Plan, Prerequisite, Stray};
pub use privileges::{Grant, Privileges};
pub use readiness::{
    Access, Act, AddressChoice, BootstrapStep, Condition, Jump, Payload, Protocol, Readiness, Wait, is_plain_word,
    is_reachable,
};
pub use selector::Selector;
pub use wanted::{
    Image, ImageSource, Presence, Source, State, UserData, Wanted, WantedGuest, Written, WrittenOption,
    is_secret_option,
};

/// For drover's other crates of the same version alone. Nothing here is promised to last.
#[doc(hidden)]
pub mod internal {
    pub use crate::attempt::{Attempt, Chore, Duty, HaStep, Next, Sight, Step};
    pub use crate::cause::Cause;
    pub use crate::compare::MASK;
    pub use crate::config::Config;
    pub use crate::disbanding::disband;
    pub use crate::ha::HA_OPTIONS;
    pub use crate::job::{Gate, Job, Journey, Original};
    pub use crate::keys::{GUEST_KEYS, Key, added_properties, is_guest_key};
    pub use crate::mark::{INDEX_TAG_PREFIX, index_tag};
    pub use crate::need::{Fetch, Need, Supplier};
    pub use crate::planner::plan;
    pub use crate::privileges::RightsByPath;
    pub use crate::readiness::Reported;
    pub use crate::routing::route;
    pub use crate::scalar::{boolean, is_mebibytes};
    pub use crate::seed::Seed;
    pub use crate::snapshot::{Fact, HaList, Hardware, Listed, Observed, Place, Read, Section, Snapshot};
    pub use crate::storage::Storage;
    pub use crate::volume::{is_cloud_init, names_a_disk};
}
