//! Works out what must change on a Proxmox VE cluster, as a pure function: no network, clock or randomness.
//!
//! A front end fills in a [`Wanted`]. The engine turns it into a [`Plan`], and [`check`] judges it with no cluster.

#[allow(missing_docs, reason = "public only through `internal`")]
mod attempt;
mod census;
mod check;
mod compare;
mod config;
mod creation;
mod diagnostic;
mod draft;
mod edit;
mod existing;
#[allow(missing_docs, reason = "public only through `internal`")]
mod job;
mod mark;
mod numbering;
mod order;
mod origin;
mod plan;
mod planner;
mod scalar;
#[allow(missing_docs, dead_code, reason = "public only through `internal`")]
mod seed;
mod selection;
mod selector;
mod settings;
#[allow(missing_docs, reason = "public only through `internal`")]
mod snapshot;
mod ssh_keys;
#[allow(missing_docs, reason = "public only through `internal`")]
mod storage;
mod supplies;
mod table;
mod vmid;
mod volume;
mod wanted;

pub use check::check;
pub use diagnostic::{Diagnostic, Label, Severity, nearest};
pub use mark::{Mark, MarkError};
pub use origin::{Origin, Sourced};
pub use plan::{Action, Change, Difference, Effect, GuestPlan, Plan, Prerequisite, Stray};
pub use selector::{Goal, Selector};
pub use wanted::{
    GUEST_KEYS, Image, ImageSource, Source, State, UserData, Wanted, WantedGuest, Written, WrittenOption,
    is_secret_option,
};

/// For `drover-engine` of the same version alone. Nothing here is promised to last.
#[doc(hidden)]
pub mod internal {
    pub use crate::attempt::{Attempt, Next, Sight, Step};
    pub use crate::compare::MASK;
    pub use crate::config::Config;
    pub use crate::job::{Download, Gate, Job, Need};
    pub use crate::mark::INDEX_TAG_PREFIX;
    pub use crate::planner::plan;
    pub use crate::seed::Seed;
    pub use crate::snapshot::{Fact, Listed, Observed, Place, Read, Snapshot};
    pub use crate::storage::Storage;
}
